"""A kernel function as a plain value."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from svmqp.kernels.loops import exp64_in_place, exp_in_place
from svmqp.runtime.arrays import Array, Rows


@dataclass(frozen=True)
class Kernel:
    """
    linear        x·z
    poly          (γ x·z + coef0)^degree
    rbf           exp(−γ‖x − z‖²)
    sigmoid       tanh(γ x·z + coef0)
    precomputed   the rows of X are kernel values already
    callable      function(A, B), the matrix between two sets of rows
    """

    name: str
    gamma: float = 0.0
    degree: int = 3
    coef0: float = 0.0
    function: Callable[[Rows, Rows], Array] | None = None

    @property
    def surely_definite(self) -> bool:
        """Whether every matrix of this kernel is positive semi-definite."""
        return self.name in ("linear", "rbf") or (self.name == "poly" and self.coef0 >= 0)

    @property
    def scale(self) -> float:
        """The factor on each row that turns x·z into the product in the formula."""
        return {"linear": 1.0, "rbf": 2 * self.gamma}.get(self.name, self.gamma) ** 0.5

    def finish(self, inner: Array, compiles: bool) -> Array:
        """Apply the outer function to the bracket of the formula, overwriting it."""
        if self.name == "rbf":
            if inner.dtype == np.float32:
                exp_in_place(inner.reshape(-1))
            elif compiles:
                exp64_in_place(inner.reshape(-1))
            else:
                np.exp(inner, out=inner)
        elif self.name == "sigmoid":
            np.tanh(inner, out=inner)
        elif self.name == "poly":
            return _power(inner, self.degree)
        return inner

    def magnitude(self, squares: Array) -> Array:
        """m such that K[i, j] is at most m[i]·m[j], and is computed to about eps·m[i]·m[j].

        `squares` are the squared lengths of the scaled rows.
        """
        if self.name == "rbf":
            return np.sqrt(1 + squares)  # the exponent is a difference of terms this large
        if self.name == "linear":
            return np.sqrt(squares)
        with np.errstate(over="ignore"):
            power = self.degree if self.name == "poly" else 1
            return (squares + abs(self.coef0)) ** (power / 2)


def _power(base: Array, degree: int) -> Array:
    """By repeated squaring: NumPy's general power is ten times slower."""
    if degree == 0:
        return np.ones_like(base)
    result = base
    for bit in bin(degree)[3:]:
        result = np.multiply(result, result, out=None if result is base else result)
        if bit == "1":
            result *= base
    return result
