"""Features for a kernel whose matrix has a low rank, as polynomials in few variables have."""

from weakref import WeakKeyDictionary

import numpy as np

from svmqp.kernels.gram import Gram
from svmqp.runtime.arrays import EPS, Array
from svmqp.runtime.team import Team

_known: WeakKeyDictionary[Gram, Array | None] = WeakKeyDictionary()  # a search asks many times


def factor(gram: Gram, team: Team) -> Array | None:
    """Z with ZZᵀ = K up to rounding; None if it needs many columns."""
    if gram not in _known:
        _known[gram] = _pivoted_cholesky(gram, team)
    return _known[gram]


def _pivoted_cholesky(gram: Gram, team: Team) -> Array | None:
    n, first = len(gram), np.zeros(1, np.intp)
    most = min(n // 4, 200, 2**25 // n)
    size = np.square(gram.magnitude)
    left = np.ones(n) if gram.kernel.name == "rbf" else size.copy()  # the diagonal of K − ZZᵀ
    Z = np.empty((most + 1, n))
    for rank in range(most + 1):
        pivot = np.where(left > 8 * EPS * (rank + 1) * size, left, 0).argmax(axis=0, keepdims=True)
        if not left[pivot] > 8 * EPS * (rank + 1) * size[pivot]:
            return Z[:rank].T if rank else None
        gram.sweep(pivot, None, Z, first + rank, team)
        Z[rank] -= Z[:rank, pivot[0]] @ Z[:rank]
        if not Z[rank, pivot] > 0:
            return None
        Z[rank] /= np.sqrt(Z[rank, pivot])
        left -= np.square(Z[rank])
        team.check()
    return None
