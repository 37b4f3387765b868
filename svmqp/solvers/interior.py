"""Calls `cvxopt.solvers.qp` with functions in the place of its large matrices."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple

import cvxopt
import cvxopt.solvers
import numpy as np
from scipy.linalg import blas, lapack

from svmqp.runtime.arrays import Array
from svmqp.solvers.run import Run

Product = Callable[[Array], Array]
# factor(d) returns solve(r, s), which gives the x and y of
#     (P + Gᵀ diag(1/d) G) x + Aᵀ y = r,   A x = s
Factor = Callable[[Array], Callable[[Array, Array], tuple[Array, Array]]]


class Programme(NamedTuple):
    """minimise ½xᵀPx + qᵀx subject to Gx ≤ h and Ax = b, and how to solve its Newton system."""

    P: Product
    q: Array
    G: Product
    G_transposed: Product
    h: Array
    A: Array
    b: Array
    factor: Factor


class Optimum(NamedTuple):
    x: Array
    z: Array  # the multipliers of the inequalities
    tight: Array  # which inequalities hold with equality


def minimise(
    programme: Programme, accuracy: float, run: Run, start: Array | None = None
) -> Optimum | None:
    """cvxopt's last iterate, whatever it says of it, or None if it broke down.

    `start` must lie strictly inside the inequalities.
    """
    ratios: list[Array] = []  # slack / multiplier of each inequality, in the last two iterations

    def kktsolver(W: dict[str, Any]) -> Callable[[Any, Any, Any], None]:
        # cvxopt takes this error as a reason to return what it has, which a few steps make usable.
        if run.limit_reached() == "time_limit" and run.iterations >= 6:
            raise ArithmeticError
        root = _view(W["d"]).copy()
        ratio = root**2
        run.iterations += bool(ratios) or start is not None  # else this call only finds a start
        ratios[:] = [*ratios[-1:], ratio]
        solve = programme.factor(ratio)

        def newton(x: Any, y: Any, z: Any) -> None:
            x, y, z = _view(x), _view(y), _view(z)
            x[:], y[:] = solve(x + programme.G_transposed(z / ratio), y)
            z[:] = (programme.G(x) - z) / root

        return newton

    options = {
        "show_progress": False,
        "abstol": 1e-24,  # an absolute tolerance would stop early wherever the objective is small
        "reltol": accuracy,
        "feastol": accuracy,
        "maxiters": max(1, run.steps_left(80)),
    }
    initial = None
    if start is not None:  # equal products of slack and multiplier put it on the central path
        slack = programme.h - programme.G(start)
        values = {"x": start, "s": slack, "z": 0.3 * start.mean() / slack}
        initial = {name: cvxopt.matrix(value) for name, value in values.items()}
    try:
        result = cvxopt.solvers.qp(
            _operator(programme.P, programme.P),
            cvxopt.matrix(programme.q),
            _operator(programme.G, programme.G_transposed),
            cvxopt.matrix(programme.h),
            cvxopt.matrix(programme.A),
            cvxopt.matrix(programme.b),
            kktsolver=kktsolver,
            options=options,
            initvals=initial,
        )
    except (ArithmeticError, ValueError):
        return None
    ratios = ratios or [np.ones(len(programme.h))]
    x, s, z = (_view(result[name]).copy() for name in "xsz")
    if not (np.isfinite(x).all() and np.isfinite(z).all()):
        return None
    # Towards the optimum slack / multiplier goes to 0 for a tight inequality and to ∞ for a
    # loose one. Its trend tells them apart whatever the units; a fixed cut-off would not.
    return Optimum(x, z, tight=s / z < ratios[0])


def cholesky(matrix: Array, ridge: Array, space: Array | None = None) -> Product:
    """A solver for (matrix + diag(ridge)) x = r. The factor goes to `space`, if given."""
    shifted = np.empty(matrix.shape) if space is None else space
    shifted[:] = matrix
    shifted.reshape(-1)[:: len(matrix) + 1] += ridge
    L, failed = lapack.dpotrf(shifted.T, lower=True, clean=False, overwrite_a=True)
    if failed:
        raise ArithmeticError("not positive definite")
    return lambda r: blas.dtrsv(L, blas.dtrsv(L, r, lower=True), lower=True, trans=True)


def damped_cholesky(
    matrix: Array, ridge: Array, dust: Array, space: Array | None = None
) -> Product:
    """`cholesky`, with as small a multiple of `dust` on the diagonal as rounding requires."""
    for multiple in (1, 1e2, 1e4, 1e6):
        with suppress(ArithmeticError):
            return cholesky(matrix, ridge + multiple * dust, space)
    return cholesky(matrix, ridge + 1e9 * dust, space)


def _view(vector: Any) -> Array:
    return np.asarray(vector).ravel()


def _operator(forward: Product, transposed: Product) -> Callable[..., None]:
    """A product in cvxopt's form, y := alpha·Mx + beta·y."""

    def apply(x: Any, y: Any, alpha: float = 1.0, beta: float = 0.0, trans: str = "N") -> None:
        product, y = (forward if trans == "N" else transposed)(_view(x)), _view(y)
        if beta != 1:
            y *= beta
        y += product if alpha == 1 else alpha * product

    return apply
