"""Checks a kernel that the user supplies, as a function or as a matrix."""

from collections.abc import Callable
from dataclasses import dataclass
from math import isqrt
from typing import Any

import numpy as np

from svmqp import tuning
from svmqp.kernels.functions import UserKernel
from svmqp.runtime.arrays import Array, Rows, as_float, dense, slices
from svmqp.runtime.device import call, to_host
from svmqp.runtime.team import Team

# Shares of the largest value that count as rounding. Users' kernels have often been in float32.
FUNCTION_SLACK, MATRIX_SLACK = 1e-4, 1e-5


@dataclass(frozen=True)
class OfTwoVectors:
    """Makes a function of two sets of rows from a textbook kernel k(x, z)."""

    function: Callable[[Any, Any], Any]

    def __call__(self, A: Rows, B: Rows) -> Array:
        A, B = dense(to_host(A)), dense(to_host(B))
        K = np.array([[call(self.function, x, z) for z in B] for x in A], dtype=np.float64)
        return K.reshape(len(A), len(B)) if K.size == len(A) * len(B) else K


def user_kernel(function: Callable[..., Any], X: Rows) -> UserKernel:
    """Find out whether `function` takes two sets of rows or two single rows.

    The right shape proves little: `np.dot(x, z)` on matrices can give it by accident. So the
    sets differ in size from each other and from the number of features, and each value must
    not depend on the other rows in the call.
    """
    a, b = (4, 5) if X.shape[-1] in (2, 3) else (2, 3)
    sample = as_float(X[np.linspace(0, X.shape[0] - 1, a + b).astype(int)])
    A, B = sample[:a], sample[a:]
    reasons = []
    for kernel in UserKernel(function=function), UserKernel(function=OfTwoVectors(function)):
        try:
            K = kernel.pairwise(A, B)
            alone = [kernel.pairwise(A[i : i + 1], B[i : i + 1])[0, 0] for i in range(a)]
            slack = FUNCTION_SLACK * np.abs(K).max()
            if np.abs(np.diagonal(K) - alone).max() > slack:
                raise ValueError("its values depend on which other rows are in the call")
            if np.abs(kernel.pairwise(B, A).T - K).max() > slack:
                raise ValueError("it is not symmetric")
            return kernel
        except Exception as error:  # whatever the wrong kind of argument provokes
            reasons.append(error)
    raise ValueError(
        "kernel must be k(A, B), which returns a matrix of shape (len(A), len(B)), or k(x, z), "
        f"which returns one number. As k(A, B): {reasons[0]} As k(x, z): {reasons[1]}"
    ) from reasons[0]


def check_kernel_matrix(K: Array, team: Team) -> None:
    if K.shape[0] != K.shape[1]:
        raise ValueError(
            f'With kernel="precomputed", X must be the square matrix of kernel values between '
            f"the training rows. Its shape is {K.shape}."
        )
    parts = slices(len(K), isqrt(tuning.CACHE_VALUES))
    allowed = MATRIX_SLACK * max(float(np.abs(K.diagonal()).max()), float(np.abs(K[0]).max()))

    def check(k: int) -> None:
        rows = parts[k]
        for columns in parts[k:]:
            difference = np.subtract(K[columns, rows].T, K[rows, columns], dtype=float)
            if np.abs(difference, out=difference).max() > allowed:
                i, j = np.argwhere(difference > allowed)[0] + (rows.start, columns.start)
                raise ValueError(
                    f'With kernel="precomputed", X must be symmetric, but X[{i}, {j}] is '
                    f"{K[i, j]:g} and X[{j}, {i}] is {K[j, i]:g}. Pass the kernel between the "
                    "training rows and themselves, or (X + X.T) / 2."
                )

    team.map(check, range(len(parts)), cost=K.size * tuning.LOOKUP_COST / 2)
