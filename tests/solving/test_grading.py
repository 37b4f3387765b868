"""`testing.grade`, on solvers that work and on solvers with the usual bugs."""

import signal
import sys
import threading
import time
from collections import namedtuple
from dataclasses import replace
from xml.etree import ElementTree

import cvxopt
import numpy as np
import pandas as pd
import pytest
from sklearn.svm import SVC
from student_solvers import plain_cvxopt, simplified_smo, slsqp, with_w_and_b
from toy_data import overlap

from svmqp import SVM, NotSeparableError, testing

PROBLEMS = {problem.name: problem for problem in testing.problems()}
ALPHA, W, B = np.array([0.25, 0, 0.25]), np.array([0.5, 0.5]), -2.0  # of three_points


def result_of(solver, name="three_points", **options):
    return testing.grade(solver, [PROBLEMS[name]], **options)[name]


def raising(error):
    def solver(problem):
        raise error

    return solver


def ours(problem):
    model = SVM(**problem.params).fit(problem.X, problem.y, problem.sample_weight)
    return model.alpha_, getattr(model, "coef_", None), model.intercept_


def test_a_right_solver_passes_everything():
    report = testing.grade(ours, time_limit=None)
    assert report.passed is True, report
    assert report.tiers == {
        "by hand": (7, 7),
        "homework": (6, 6),
        "awkward": (8, 8),
        "hard": (11, 11),
    }
    assert list(pd.DataFrame(report.results)["name"]) == list(PROBLEMS)


@pytest.mark.parametrize(
    ("solver", "rows"),
    [(plain_cvxopt, 200), (with_w_and_b, 200), (slsqp, 80), (simplified_smo, 50)],
)
def test_textbook_solvers_pass_the_homework(solver, rows):
    report = testing.grade(solver, [p for p in testing.problems("homework") if len(p.y) <= rows])
    assert report.passed, report


def test_the_hard_tier_is_beyond_plain_cvxopt():
    report = testing.grade(plain_cvxopt, testing.problems("hard"))
    assert not report
    assert "the optimum is 1.403952e-07" in report["hard_apart_x1000"].why


@pytest.mark.parametrize(
    ("solver", "says"),
    [
        (lambda p: plain_cvxopt(replace(p, params=p.params | {"C": 1})), "0 <= alpha <= 0.1"),
        (lambda p: plain_cvxopt(replace(p, X=p.X * 2)), "the optimum is 1.542225"),
        (lambda p: ours(p)[0] * p.y, r"not alpha*y"),
        (lambda p: ours(p)[0][ours(p)[0] > 0], "must be 42 numbers"),
        (lambda p: with_w_and_b(p, only_free=False), "alpha is right, but b is"),
        (lambda p: (ours(p)[0], -ours(p)[2]), "f(x) adds b"),
        (lambda p: (ours(p)[0], ours(p)[0] @ p.X, None), "alpha is right, but w is"),
        (lambda p: (ours(p)[0], 1.03 * ours(p)[1], None), "alpha is right, but w is"),
    ],
)
def test_a_usual_bug_is_named(solver, says):
    result = result_of(solver, "bias_mostly_bounded")
    assert (result.passed, says in result.why) == (False, True), result


def test_any_b_of_the_optimal_interval_passes():
    """Both rows are at C, with f = ±0.5 + b."""
    for b, passes in (-0.5, True), (0.3, True), (0.6, False):
        result = result_of(lambda _, b=b: ([0.25, 0.25], b), "two_points_capped")
        assert result.passed == passes
    assert "-0.5 to 0.5" in result.why


@pytest.mark.parametrize(
    "answer",
    [
        list(ALPHA),
        tuple(ALPHA),
        ALPHA[:, None].tolist(),
        ALPHA[None],
        pd.Series(ALPHA),
        cvxopt.matrix(ALPHA),
        {"x": cvxopt.matrix(ALPHA), "status": "unknown"},
        (ALPHA, B),
        [ALPHA, W[None], np.array([B])],
        ({"x": ALPHA}, W, None),
        {"alpha": ALPHA, "b": B},
        namedtuple("Model", "w b alpha")(W, B, ALPHA),
    ],
)
def test_the_forms_of_an_answer(answer):
    assert result_of(lambda _: answer).why == "optimal"


class Unreadable(Exception):
    def __array__(self, *_, **__):
        raise RuntimeError("no")

    __str__ = __array__


@pytest.mark.parametrize(
    ("solver", "says"),
    [
        (lambda _: 1 / 0, "test_grading.py"),
        (lambda _: sys.exit(3), "SystemExit: 3"),
        (lambda: None, "takes 0 positional arguments"),
        (raising(Unreadable()), "Unreadable"),
        (raising(NotSeparableError()), "NotSeparableError"),
        (lambda _: None, "no alpha"),
        (lambda _: Unreadable(), "cannot be read"),
        (lambda _: "0.25", "is a str"),
        (lambda _: {"alphas": ALPHA}, "is a dict"),
        (lambda _: ALPHA + 1j, "real numbers"),
        (lambda _: [], "shape (0,)"),
        (lambda _: np.eye(3), "shape (3, 3)"),
        (lambda _: ALPHA * np.nan, "alpha holds NaN"),
        (lambda _: ALPHA + np.inf, "alpha holds infinity"),
        (lambda _: ALPHA * 1e300, "the optimum is 0.25"),
        (lambda _: (ALPHA, W), "b has shape (2,)"),
        (lambda _: (ALPHA, B, W), "w has shape ()"),
        (lambda _: (ALPHA, W, np.nan), "b holds NaN"),
        (lambda _: (ALPHA, W * 1e308, B), "w is"),
    ],
)
def test_a_broken_solver_fails_and_says_why(solver, says):
    result = result_of(solver)
    assert (result.passed, says in result.why) == (False, True), result


def test_a_solver_cannot_change_the_problem_that_it_is_judged_on():
    def vandal(problem):
        problem.X[:], problem.K[:], problem.upper[:], problem.params["C"] = 0, 0, 0, 1e-9
        return np.zeros(3)

    assert "the optimum is 0.25" in result_of(vandal).why
    assert result_of(with_w_and_b).passed


@pytest.mark.parametrize(
    ("solver", "passes"),
    [
        (lambda _: None, True),
        (lambda _: (None, None, None), True),
        (lambda _: {"status": "dual infeasible", "x": np.ones(4)}, True),
        (raising(NotSeparableError), True),
        (raising(ValueError("The dual is unbounded")), True),
        (raising(ValueError("domain error")), False),
        (raising(NameError("name 'NotSeparableError' is not defined")), False),
        (plain_cvxopt, False),
    ],
)
def test_inseparable_classes_must_be_reported(solver, passes):
    assert result_of(solver, "xor_linear").passed == passes


def test_never_finding_a_hard_margin_earns_nothing():
    report = testing.grade(
        lambda p: None if np.isinf(p.C) else ours(p), testing.problems("by hand")
    )
    assert [result.name for result in report if result.passed] == [
        "two_points_capped",
        "xor_linear_soft",
    ]


def endless(problem):
    while True:
        try:
            time.sleep(0.001)
        except Exception:
            continue


def test_an_endless_solver_is_stopped():
    before = set(threading.enumerate())
    assert result_of(endless, time_limit=0.05).why == "it did not end within 0.05 s"
    assert set(threading.enumerate()) <= before


@pytest.mark.parametrize("time_limit", [None, 30])
def test_ctrl_c_stops_the_grading_and_the_solver(time_limit):
    def interrupted(problem):
        signal.raise_signal(signal.SIGINT)
        endless(problem)

    before = set(threading.enumerate())
    for solver in interrupted, raising(KeyboardInterrupt):
        with pytest.raises(KeyboardInterrupt):
            testing.grade(solver, time_limit=time_limit)
    assert set(threading.enumerate()) <= before


def test_a_students_text_stays_text():
    text = "<b>$x$</b> & {0} \x1b[2J\nin all: 7 of 7 passed"
    report = testing.grade(raising(ValueError(text)), testing.problems("by hand"))
    lines, page = str(report).splitlines(), ElementTree.fromstring(report._repr_html_())
    assert (len(lines), lines[-1]) == (10, "in all: 0 of 7 passed")
    assert all(map(str.isprintable, lines))
    for shown in lines[2], page.find(".//summary").text, page.find(".//pre").text:
        assert r"<b>$x$</b> & {0} \x1b[2J in all" in shown


def test_a_problem_of_ones_own_data():
    X, y = overlap()
    params = {"C": 3, "class_weight": {"b": 2}}
    labels = np.where(y > 0, "b", "a")
    problem = testing.KnownProblem.from_data("mine", pd.DataFrame(X), labels, **params)
    peer = SVC(**params, tol=1e-9).fit(X, labels)
    np.testing.assert_allclose(problem.decision, peer.decision_function(X), atol=1e-5)
    assert testing.grade(with_w_and_b, [problem]).passed
    assert not testing.KnownProblem.from_data("none", X, y, C=None, kernel="linear").solvable


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: testing.grade(ALPHA), "must be a function"),
        (lambda: testing.grade(ours, []), "one or more KnownProblem"),
        (lambda: testing.grade(ours, "hard"), "one or more KnownProblem"),
        (lambda: testing.grade(ours, time_limit=0), "time_limit must be"),
        (lambda: testing.problems("easy"), "no tier 'easy'"),
    ],
)
def test_bad_arguments_are_refused(call, cause):
    with pytest.raises((TypeError, ValueError), match=cause):
        call()
