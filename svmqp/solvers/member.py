"""One problem of a stack as compiled code sees it, and how its β moves."""

from typing import NamedTuple

from svmqp.operators.shared_rows import add_product
from svmqp.runtime.arrays import Array
from svmqp.runtime.compiler import integer, subroutine
from svmqp.solvers.polish import NEGLIGIBLE

NONE = -1  # in the place of a variable or a slot


class Member(NamedTuple):
    """Its K[i, j] is values[slot[i], column[j]]. The row of i is not known if its slot is NONE."""

    values: Array
    slot: Array
    column: Array
    magnitude: Array
    lower: Array
    upper: Array
    ends: Array  # of the groups
    beta: Array
    g: Array


class Scratch(NamedTuple):
    """Compiled code makes no arrays. It uses the rows of these, which are named below."""

    reals: Array
    singles: Array
    integers: Array
    square: Array  # room for a block of K in float32 or, as `factor`, for a Cholesky factor
    factor: Array


# The rows that last through a round, that `move` uses, and from ENGINE on, that an engine uses.
MAGNITUDE, PULL, TRIAL, STEPS, SUMS = range(5)  # of the reals
SLOT, MOVED = range(2)  # of the integers
ENGINE, SCRATCH_ROWS = 5, 10


@subroutine
def move(member: Member, beta: Array, scratch: Scratch) -> float:
    """Go to another β and update g. Returns the mass of the step.

    A multiplier that is a negligible distance from a bound is put onto it, or it could pass for
    free and decide the intercept.
    """
    values, slot, column, magnitude, lower, upper, _, old, g = member
    slots, steps, count, mass = scratch.integers[MOVED], scratch.reals[STEPS], integer(0), 0.0
    negligible = 0.0
    for k in range(len(old)):
        negligible += NEGLIGIBLE * abs(beta[k])
    for k in range(len(old)):
        new = beta[k]
        if new - lower[k] <= negligible:
            new = lower[k]
        elif upper[k] - new <= negligible:
            new = upper[k]
        if new != old[k]:
            slots[count], steps[count] = slot[k], old[k] - new
            mass += magnitude[k] * abs(old[k] - new)
            count += 1
        old[k] = beta[k] = new
    add_product(g, values, column, slots[:count], steps, scratch.reals[SUMS])
    return mass
