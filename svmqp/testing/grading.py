"""Runs a solver on every problem, and marks each answer."""

import copy
import traceback
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from svmqp.estimators.parameters import RULES
from svmqp.runtime.progress import Progress
from svmqp.testing import cases
from svmqp.testing.attempt import Attempt, OutOfTime, attempt, described, read
from svmqp.testing.cases import KnownProblem
from svmqp.testing.judge import faults_of_alpha, faults_of_model
from svmqp.testing.marks import Report, Result, as_text

HOW_TO_SAY_SO = "return None, or raise svmqp.NotSeparableError"


def grade(
    solver: Callable[[KnownProblem], Any],
    problems: Iterable[KnownProblem] | None = None,
    *,
    tol: float = 1e-3,
    time_limit: float | None = 30.0,
) -> Report:
    """Run a solver on problems with known optima, and report on each.

    A solver that raises, never ends or returns nonsense fails that problem, and grading goes on.
    Ctrl-C stops it. This is no sandbox: the solver runs in your process, with your rights.

    Parameters
    ----------
    solver : callable
        Takes a `KnownProblem`, of which it gets its own copy. It returns alpha, with one
        multiplier for each row; or `(alpha, b)`; or `(alpha, w, b)`; or a dict with those names;
        or the result of cvxopt or SciPy. w is checked only for a linear kernel. If the margin is
        hard and the classes are not separable, it returns None or raises `NotSeparableError`.
    problems : iterable of KnownProblem, optional
        By default all of `problems()`.
    tol : float, default=1e-3
        By what share the objective may miss the optimum.
    time_limit : float or None, default=30.0
        Seconds for each problem. With None, the solver runs in your own thread, as a debugger
        needs it to.

    Returns
    -------
    Report
        It prints as a table. Its `passed` is true if every problem was passed.

    Examples
    --------
    >>> import cvxopt
    >>> from svmqp import testing
    >>> def solver(problem):
    ...     return cvxopt.solvers.qp(*problem.dual_qp(), options={"show_progress": False})
    >>> testing.grade(solver, testing.problems("homework")).passed
    True
    """
    if not callable(solver):
        raise TypeError(f"solver must be a function of one problem. Got {type(solver).__name__}.")
    for name, value in ("tol", tol), ("time_limit", time_limit):
        if not RULES[name][0](value):
            raise ValueError(f"{name} must be {RULES[name][1]}. Got {value!r} instead.")
    chosen = list(cases.problems() if problems is None else problems)
    if not chosen or not all(isinstance(problem, KnownProblem) for problem in chosen):
        raise ValueError('problems must be one or more KnownProblem, as from problems("homework").')

    marked = []
    with Progress(None, len(chosen), "problems") as progress:
        for problem in chosen:
            _ = problem.K  # before the clock starts
            outcome = attempt(solver, copy.deepcopy(problem), time_limit)
            # At once, for a solver may use the same array again for its next answer.
            marked.append((problem, outcome.seconds, *_mark(problem, outcome, tol)))
            progress.advance(partial(str, problem.name))

    # A function that lacks its `return` also gives None. That is no insight.
    claims = [claim for problem, _, claim, _ in marked if problem.solvable and np.inf == problem.C]
    results = []
    for problem, seconds, claim, faults in marked:
        if claim and not problem.solvable and claims and all(claims):
            faults = ["it finds no solution here, but none for any separable classes either"]
        why = as_text(faults[0]) if faults else "optimal" if problem.solvable else "not separable"
        details = "\n".join(map(as_text, [problem.why, *faults]))
        results.append(Result(problem.name, problem.tier, not faults, why, seconds, details))
    return Report(tuple(results))


def _mark(problem: KnownProblem, outcome: Attempt, tol: float) -> tuple[bool, list[str]]:
    """Whether the solver says that there is no solution, and its faults: the main one first."""
    error = outcome.raised
    if isinstance(error, OutOfTime):
        return False, [f"it did not end within {outcome.seconds:g} s"]
    try:
        claim = outcome.says_inseparable
        if not problem.solvable:
            if claim:
                return True, []
            fault = f"the classes are not separable: {HOW_TO_SAY_SO}"
            return False, [fault] + ([] if error is None else _crash(error))
        if error is not None:
            return claim, _crash(error)
        if claim:
            return True, ["it returned no alpha, but this problem has an optimum"]
        features = problem.X.shape[1] if problem.params.get("kernel") == "linear" else None
        alpha, w, b = read(outcome.returned, len(problem.y), features)
    except ValueError as fault:
        return False, [str(fault)]
    except Exception as fault:  # what it returned has methods of its own, which may do anything
        return False, [f"its answer cannot be read: {described(fault)}"]
    with np.errstate(all="ignore"):
        faults = faults_of_alpha(problem, alpha, tol)
        return False, faults or faults_of_model(problem, alpha, w, b, tol)


def _crash(error: BaseException) -> list[str]:
    """With the last line that was reached in the solver's own file, and then the traceback."""
    frames = traceback.extract_tb(error.__traceback__)[1:]
    own = [frame for frame in frames if frame.filename == frames[0].filename]
    place = f" at {Path(own[-1].filename).name}:{own[-1].lineno}" if own else ""
    return [f"it raised{place}: {described(error)}", *traceback.format_list(frames)]
