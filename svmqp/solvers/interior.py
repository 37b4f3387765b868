"""The call of `cvxopt.solvers.qp`, an interior-point method, with our own linear algebra."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import blas, lapack

from svmqp import tuning
from svmqp.runtime.arrays import Array
from svmqp.solvers.run import Run

Product = Callable[[Array], Array]
# Each iteration solves one Newton system. factor(d) returns solve(r, s), which gives the x and y of
#     (P + Gᵀ diag(1/d) G) x + Aᵀ y = r,   A x = s
Factor = Callable[[Array], Callable[[Array, Array], tuple[Array, Array]]]

NO_ABSTOL = 1e-24  # an absolute tolerance would stop early wherever the objective is small
DAMPINGS = (1, 1e2, 1e4, 1e6, 1e9)  # multiples of the rounding, to add to a diagonal in turn


class Optimum(NamedTuple):
    x: Array
    z: Array  # the multipliers of the inequalities
    tight: Array  # which inequalities hold with equality


def minimise(
    matrices: tuple[Any, ...], factor: Factor, accuracy: float, run: Run, start: Array | None = None
) -> Optimum | None:
    """½xᵀPx + qᵀx subject to Gx ≤ h and Ax = b. P and G need only multiply, with `@` and `.T`.

    Returns cvxopt's last iterate, whatever it says of it, or None if it broke down. `start` must
    lie strictly inside the inequalities.
    """
    import cvxopt.solvers
    from cvxopt import matrix

    P, q, G, h, A, b = matrices
    newton = _KKTSolver(G, factor, run, has_start=start is not None)
    initial = {} if start is None else _on_central_path(start, h - G @ start)
    try:
        result = cvxopt.solvers.qp(
            _operator(P, P),
            matrix(q),
            _operator(G, newton.G_transposed),
            matrix(h),
            matrix(A),
            matrix(b),
            kktsolver=newton,
            options=_options(accuracy, run),
            initvals={name: matrix(value) for name, value in initial.items()} or None,
        )
    except (ArithmeticError, ValueError):
        return None
    x, s, z = (_view(result[name]).copy() for name in "xsz")
    if not (np.isfinite(x).all() and np.isfinite(z).all()):
        return None
    # Towards the optimum slack / multiplier goes to 0 for a tight inequality and to ∞ for a
    # loose one. Its trend tells them apart whatever the units; a fixed cut-off would not.
    return Optimum(x, z, tight=s / z < (newton.ratios[0] if newton.ratios else 1))


def _options(accuracy: float, run: Run) -> dict[str, Any]:
    most = max(1, run.steps_left(tuning.QP_ITERATIONS[1]))
    tolerances = {"abstol": NO_ABSTOL, "reltol": accuracy, "feastol": accuracy}
    return tolerances | {"maxiters": most, "show_progress": False}


def _on_central_path(x: Array, slack: Array) -> dict[str, Array]:
    """That is where all products of a slack and its multiplier are equal."""
    return {"x": x, "s": slack, "z": tuning.QP_START * x.mean() / slack}


class _KKTSolver:
    """cvxopt calls it once in each iteration, for a function that solves the Newton system."""

    def __init__(self, G: Any, factor: Factor, run: Run, has_start: bool) -> None:
        self.G, self.G_transposed, self.factor, self.run = G, G.T, factor, run
        self.has_start = has_start  # if not, the first call only finds one
        self.ratios: list[Array] = []  # slack / multiplier of each inequality, in the last two

    def __call__(self, W: dict[str, Any]) -> Callable[[Any, Any, Any], None]:
        run, usable = self.run, self.run.iterations >= tuning.QP_ITERATIONS[0]
        if run.limit_reached() == "time_limit" and (usable or run.overdue()):
            raise ArithmeticError  # which cvxopt takes as a reason to return what it has
        root = _view(W["d"]).copy()
        ratio = root**2
        run.iterations += self.has_start or bool(self.ratios)
        self.ratios = [*self.ratios[-1:], ratio]
        solve = self.factor(ratio)

        def newton(x: Any, y: Any, z: Any) -> None:
            x, y, z = _view(x), _view(y), _view(z)
            x[:], y[:] = solve(x + self.G_transposed @ (z / ratio), y)
            z[:] = (self.G @ x - z) / root

        return newton


def cholesky(matrix: Array, diagonal: Any, rounding: Array, space: Array | None = None) -> Product:
    """A solver for (matrix + diag(diagonal)) x = r, damped by as small a multiple of `rounding` as
    makes that positive definite. The factor goes to `space`, if given."""
    shifted = np.empty(matrix.shape) if space is None else space
    for damping in DAMPINGS:
        shifted[:] = matrix
        shifted.reshape(-1)[:: len(matrix) + 1] += diagonal + damping * rounding
        L, failed = lapack.dpotrf(shifted.T, lower=True, clean=False, overwrite_a=True)
        if not failed:
            break
    else:
        raise ArithmeticError("not positive definite")
    return lambda r: blas.dtrsv(L, blas.dtrsv(L, r, lower=True), lower=True, trans=True)


def _view(vector: Any) -> Array:
    return np.asarray(vector).ravel()


def _operator(M: Any, transposed: Any) -> Callable[..., None]:
    """A product in cvxopt's form, y := alpha·Mx + beta·y."""

    def apply(x: Any, y: Any, alpha: float = 1.0, beta: float = 0.0, trans: str = "N") -> None:
        product, y = (M if trans == "N" else transposed) @ _view(x), _view(y)
        if beta != 1:
            y *= beta
        y += product if alpha == 1 else alpha * product

    return apply
