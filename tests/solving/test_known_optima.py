"""Problems whose answers are known: by hand, to a hundred digits, or from the literature."""

import gzip

import cvxopt
import numpy as np
import oracle
import pytest
from numpy.testing import assert_allclose
from sklearn.datasets import load_svmlight_file
from toy_data import SOLVERS, overlap

from svmqp import SVM, NotSeparableError, testing

PROBLEMS = {problem.name: problem for problem in testing.problems()}


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("name", PROBLEMS)
def test_a_known_problem(name, solver):
    problem = PROBLEMS[name]
    model = SVM(solver=solver, **problem.params)
    if not problem.solvable:
        with pytest.raises(NotSeparableError):
            model.fit(problem.X, problem.y, problem.sample_weight)
        return
    f = model.fit(problem.X, problem.y, problem.sample_weight).decision_function(problem.X)
    assert model.certificate_.status == "optimal"
    assert_allclose(model.certificate_.dual_objective, problem.dual_objective, rtol=problem.rtol)
    allowed = problem.rtol * max(1, np.abs(problem.decision).max())
    assert_allclose(f, problem.decision, rtol=0, atol=allowed)
    assert problem.params["C"] or (problem.y * f).min() >= 0.99
    assert problem.upper[model.support_].all()
    testing.assert_optimal(problem, model.alpha_)


@pytest.mark.parametrize("name", [name for name in list(PROBLEMS)[:7] if PROBLEMS[name].solvable])
def test_the_textbook_call_solves_the_hand_sized_problems(name):
    answer = cvxopt.solvers.qp(*PROBLEMS[name].dual_qp(), options={"show_progress": False})
    testing.assert_optimal(PROBLEMS[name], answer["x"])


@pytest.mark.parametrize("name", [name for name in PROBLEMS if PROBLEMS[name].solvable])
def test_multipliers_that_fall_short_are_rejected(name):
    problem = PROBLEMS[name]
    alpha = SVM(**problem.params).fit(problem.X, problem.y, problem.sample_weight).alpha_
    for share in 0, 0.97:
        with pytest.raises(AssertionError, match="is not solved"):
            testing.assert_optimal(problem, share * alpha)


def test_the_textbook_call_falls_short_on_classic_hog_features(classic_hog_file):
    with np.load(classic_hog_file) as data:
        X, y, model = data["X"], data["y"], SVM(kernel="linear")
    answer = cvxopt.solvers.qp(*model.dual_qp(X, y), options={"show_progress": False})
    proof = model.certify(X, y, answer["x"])
    assert proof.status == "not optimal"
    assert proof.dual_objective == pytest.approx(0.97 * 1.086824556264e-06, rel=0.005)


def test_a_failure_is_explained_by_row_and_condition():
    assert len(PROBLEMS) == 32
    problem = PROBLEMS["three_points"]
    assert_allclose(problem.K, problem.X @ problem.X.T)
    testing.assert_optimal(problem, [0.25, 0, 0.25])
    for alpha, says in [
        ([0.2, 0.05, 0.25], r"row 1: alpha > 0 needs y\*f\(x\) <= 1"),
        ([0, 0, 0], r"row \d: alpha < C needs y\*f\(x\) >= 1"),
        ([0.5, -0.25, 0.25], "row 1: 0 <= alpha"),
        ([0.25, 0, 0.5], r"sum\(alpha\*y\) = 0 is required"),
        ([0.25, 0.25], "alpha must be 3 finite numbers"),
    ]:
        with pytest.raises(AssertionError, match=says):
            testing.assert_optimal(problem, alpha)
    with pytest.raises(AssertionError, match="not separable"):
        testing.assert_optimal(PROBLEMS["xor_linear"], np.ones(4))


def thin_slab(n, seed, width):
    """Classes on either side of a tilted plane, with rows `width` from it on both sides."""
    rng = np.random.default_rng(seed)
    X, y = rng.uniform(-1, 1, (n, 3)), np.resize([-1, 1], n)
    X[:, 0] = y * np.where(np.arange(n) < 20, width, np.abs(X[:, 0]) + abs(width))
    return X @ np.linalg.qr(rng.normal(size=(3, 3)))[0], y


def hard_kind(name, n, seed):
    X, y = overlap(n, seed=seed)
    apart = X + 5 * y[:, None]
    linear, poly = {"kernel": "linear"}, {"kernel": "poly", "coef0": 1}
    return {
        "times 1e4": (X * 1e4, y, linear),
        "times 1e8": (X * 1e8, y, linear),
        "offset 1e6": (X + 1e6, y, linear),
        "mixed units": (X * [1e-3, 1e5], y, linear),
        "tiny alphas": (apart * 1e3, y, {**linear, "C": None}),
        "thin margin": (*thin_slab(n, seed, 1e-6), {**linear, "C": None}),
        "degree 4, one feature": (X[:, :1] + 3, y, {**poly, "degree": 4, "gamma": 1.0}),
        "degree 7, offset": (X + 3, y, {**poly, "degree": 7, "gamma": 0.1}),
        "degree 7, gamma 1000": (apart, y, {**poly, "degree": 7, "gamma": 1000}),
        "flat rbf, huge C": (X, y, {"gamma": 1e-4, "C": 1e6}),
        "near duplicates": (X[np.arange(n) // 3] + 1e-7 * X, y[np.arange(n) // 2], {"C": 100}),
        "no free rows": (X, y, {"C": 1e-6}),
    }[name]


@pytest.mark.parametrize("solver", ["auto", "qp"])
@pytest.mark.parametrize(
    ("n", "seed"), [(50, 1), (200, 2), pytest.param(2400, 3, marks=pytest.mark.slow)]
)
@pytest.mark.parametrize(
    "name",
    [
        "times 1e4",
        "times 1e8",
        "offset 1e6",
        "mixed units",
        "tiny alphas",
        "thin margin",
        "degree 4, one feature",
        "degree 7, offset",
        "degree 7, gamma 1000",
        "flat rbf, huge C",
        "near duplicates",
        "no free rows",
    ],
)
def test_the_same_kinds_of_problem_with_other_data(name, n, seed, solver):
    X, y, settings = hard_kind(name, n, seed)
    model = SVM(solver=solver, **settings).fit(X, y)
    assert model.certificate_.status == "optimal"
    assert oracle.violation(model, X, y) <= model.tol
    assert model.C or (y * model.decision_function(X)).min() >= 0.99


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("n", [50, 3000])
def test_a_thin_overlap_has_no_hard_margin(n, solver):
    with pytest.raises(NotSeparableError):
        SVM(C=None, kernel="linear", solver=solver).fit(*thin_slab(n, 0, -1e-6))


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("C", [None, 1])
def test_the_optimum_on_classic_hog_features(classic_hog_file, C, solver):
    with np.load(classic_hog_file) as data:
        model = SVM(C=C, kernel="linear", solver=solver).fit(data["X"], data["y"])
    assert_allclose(model.certificate_.dual_objective, 1.086824556264e-06, rtol=1e-8)
    assert len(model.support_) == 32
    assert model.intercept_[0] == pytest.approx(1.9374277607, abs=1e-8)
    assert model.margin_ == pytest.approx(678.27417, abs=1e-5)


@pytest.fixture(scope="module")
def sixes_and_fours(data_dir):
    def read(name, header):
        packed = (data_dir / "mnist" / f"train-{name}-ubyte.gz").open("rb")
        with packed, gzip.open(packed) as file:
            return np.frombuffer(file.read(header + 784 * 3000), np.uint8, offset=header)

    X, y = read("images-idx3", 16).reshape(-1, 784), read("labels-idx1", 8)
    rows = np.flatnonzero((y == 4) | (y == 6))[:400]
    return X[rows], y[rows]


@pytest.mark.parametrize("solver", SOLVERS)
def test_the_optimum_on_raw_pixels(sixes_and_fours, solver):
    model = SVM(C=None, kernel="linear", solver=solver).fit(*sixes_and_fours)
    assert_allclose(model.certificate_.dual_objective, 1.768394170926e-05, rtol=1e-8)
    assert len(model.support_) == 52
    assert model.intercept_[0] == pytest.approx(-0.6599652673, abs=1e-8)


@pytest.mark.parametrize("solver", SOLVERS)
def test_libsvms_result_on_heart_scale(data_dir, solver):
    if not (path := data_dir / "libsvm" / "heart_scale.gz").exists():
        pytest.skip("needs heart_scale")
    X, y = load_svmlight_file(path)
    model = SVM(gamma="auto", solver=solver).fit(X, y)
    assert model.certificate_.dual_objective == pytest.approx(100.87729, abs=1e-5)
    assert model.intercept_[0] == pytest.approx(-0.4245, abs=1e-4)
    assert (len(model.support_), np.count_nonzero(model.alpha_ == 1)) == (132, 107)
    assert np.count_nonzero(model.predict(X) == y) == 234
