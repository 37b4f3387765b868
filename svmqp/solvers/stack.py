"""Solves a stack of small problems in compiled code, with no Python for each of them.

The answers are judged as any others are. One that is not proven goes to the working-set loop.
"""

from threading import get_ident
from typing import Any

import numpy as np

from svmqp import tuning
from svmqp.operators.linear import Plane
from svmqp.operators.shared_rows import PADDING, SharedRows
from svmqp.runtime.arrays import Array, slices
from svmqp.solvers import plan
from svmqp.solvers.iterate import Iterate
from svmqp.solvers.member import Scratch
from svmqp.solvers.nu_margin import is_resolved, require_some_margin
from svmqp.solvers.rounds import CONVERGED, TALLY, Batch, advance, scratch_for
from svmqp.solvers.run import Goal, Run
from svmqp.solvers.smo import SMO
from svmqp.solvers.solution import Solution, solution_at
from svmqp.solvers.solve import solve

UNLIMITED = 2**31 - 1  # steps


def solve_stack(start: Iterate, run: Run) -> Solution:
    K, goal = start.K, run.goal
    assert isinstance(K, SharedRows)
    point, tally = descend_stack(start, tuning.EXACT if goal.exact else goal.tol, run)
    converged, iterations = tally["state"] == CONVERGED, tally["iterations"]
    limit: Any = ""
    if not converged.all():
        late = run.limit_reached() == "time_limit"
        limit = np.where(iterations >= goal.max_iter, "max_iter", "time_limit" if late else "")
    solution = solution_at(point, goal, limit, "smo", iterations, _history(tally, point))
    solution = solution._replace(plane=K.plane(point.beta))
    done = (converged & _is_final(solution, goal)) | (limit != "")
    return solution if done.all() else _with_the_loop(solution, start.beta, np.argwhere(~done), run)


def _history(tally: Array, point: Iterate) -> Array:
    """Each problem's start and its end."""
    history = np.zeros((tally.size, 2, 3))
    history[..., 0] = np.arange(tally.size)[:, None]
    history[:, 0, 2], history[:, 1, 2] = tally["first_violation"], point.violation
    history[:, 1, 1] = tally["iterations"]
    return history.reshape(-1, 3)


def _is_final(solution: Solution, goal: Goal) -> Any:
    """Whether the loop would have nothing to add."""
    point = solution.point
    tolerance = point.tolerance(goal.tol) if point.K.approximate else goal.tol
    final = point.is_proven(tolerance) & is_resolved(point, goal)
    if solution.plane is not None and goal.exact:  # a linear problem can do better than its K
        return final & (point.error.max(axis=-1) <= tuning.BLURRED_ERROR)
    return final


def descend_stack(start: Iterate, tol: float, run: Run) -> tuple[Iterate, Array]:
    """Move each problem until it is optimal within `tol`, or as far as this solver gets."""
    K, problem, size = start.K, start.problem, len(start.problem)
    assert isinstance(K, SharedRows)
    assert size <= SMO.largest_block
    beta, gradient = start.beta.copy(), start.gradient.copy()
    tally = np.zeros(beta.shape[:-1], TALLY)
    tally["moved_mass"], tally["violation"] = start.moved_mass, np.inf
    tallies, wanted = tally.reshape(-1), np.zeros(len(K.gram), bool)
    rows = [a.reshape(-1, size) for a in (K.column, problem.lower, problem.upper, beta, gradient)]
    ends = np.array([0, *(group.stop for group in problem.groups)])
    # Problems that share rows each ask for fewer.
    fewest, most = tuning.FETCH_ROWS
    count = max(most, tuning.FETCH_COST / K.costs.row) / len(tallies) ** 0.5
    batch = Batch(max(fewest, int(count)), tuning.FETCH_GROWTH, tuning.FETCH_REACH)
    settings = problem.target, ends, tol, run.steps_left(UNLIMITED), batch, wanted
    scratches: dict[int, Scratch] = {}

    def work(arrays: list[Array]) -> int:
        if (thread := get_ident()) not in scratches:
            scratches[thread] = scratch_for(size, run.team)
        return advance(K.store, *arrays, *settings, scratches[thread])

    wanted[:] = size <= tuning.FETCH_ALL_VARIABLES and len(tallies) > size  # few rows have no use
    K.fetch(wanted)
    step = run.team.share(len(tallies), tuning.STACK_COST * size)
    parts = [[array[some] for array in (*rows, tallies)] for some in slices(len(tallies), step)]
    while sum(run.team.map(work, parts)):
        run.record(tallies[0]["violation"], beta)
        if run.limit_reached() and (run.overdue() or tallies["iterations"].all()):
            break
        if run.goal.margin and K.gram.kernel.radial and not wanted.any():  # it is taking long
            require_some_margin(start.but(beta=beta, gradient=gradient), run.goal)
        K.fetch(wanted)
    point = start.but(beta=beta, gradient=gradient, moved_mass=tally["moved_mass"])
    run.record(tallies["violation"].max(), beta)
    return point, tally


def _with_the_loop(solution: Solution, start: Array, members: Array, run: Run) -> Solution:
    """The same solution, with some of its problems solved again, each on its own."""
    point, K, problem = solution.point, solution.point.K, solution.point.problem
    assert isinstance(K, SharedRows)
    beta, gradient, error = point.beta.copy(), point.gradient.copy(), solution.error.copy()
    norms, moved_mass = np.array(solution.squared_norm), np.array(point.moved_mass)
    plane = solution.plane and Plane(*map(np.array, solution.plane))
    histories = [solution.history]
    for member in map(tuple, members):
        variables = (K.column[member] != PADDING).nonzero()[0]
        totals = [np.broadcast_to(total, norms.shape)[member] for total in problem.totals]
        first = plan.at_zero(problem.part(variables, totals, member), K.alone(member, variables))
        if first.K.approximate:  # g is good, and may only need its error measured
            first = first.but(beta=beta[member][variables], gradient=gradient[member][variables])
        else:  # where rounding has swamped an answer, it is a worse start than the first
            swamped = not error[member].max() < run.goal.tol
            first = first.moved((start if swamped else beta)[member][variables])
        steps = int(solution.certificate["iterations"][member])
        found = solve(first, Run(run.goal, run.team, run.progress, run.warm, steps, ["smo"]))

        place: Any = (*member, variables)
        beta[place], gradient[place] = found.point.beta, found.point.gradient
        error[place], norms[member] = found.error, found.squared_norm
        moved_mass[member] = np.inf  # that g may be of a w, and not of K and β
        solution.certificate[member] = found.certificate
        if plane and found.plane:
            plane.w[member], plane.offset[member] = found.plane
        histories.append(found.history + [sum(member), 0, 0])  # noqa: RUF005
    point = point.but(beta=beta, gradient=gradient, moved_mass=moved_mass)
    return Solution(point, error, norms, plane, solution.certificate, np.vstack(histories))
