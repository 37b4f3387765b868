"""Seeded random problems: what must hold for every formulation, kernel and solver."""

import numpy as np
import oracle
import pytest
import random_problems
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn import svm as libsvm
from sklearn.base import clone
from toy_data import KINDS, SOLVERS, data_for, decisions

import svmqp


@pytest.mark.slow
@pytest.mark.parametrize("first", range(0, 400, 50))
def test_no_random_problem_gets_a_false_certificate(first):
    endings = [random_problems.audit(seed) for seed in range(first, first + 50)]
    assert endings.count("optimal") >= 25  # giving up would be truthful too


@pytest.mark.slow
@pytest.mark.parametrize(
    "variation", [{"kernel": "laplacian"}, {"kernel": "chi2"}, {"classes": 6}], ids=str
)
def test_nor_does_one_with_another_kernel_or_more_classes(variation):
    endings = [random_problems.audit(seed, **variation) for seed in range(50)]
    assert endings.count("optimal") >= 25


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("kernel", ["linear", "rbf", "poly"])
@pytest.mark.parametrize("kind", KINDS)
def test_what_a_fit_does_not_depend_on(kind, kernel, solver, seed):
    rng = np.random.default_rng([seed, KINDS.index(kind), len(kernel)])
    n = int(rng.integers(30, 80))
    X, y = data_for(kind, n, int(rng.integers(2, 6)), rng)
    X = np.maximum(X + 1 + 0.4 * y[:, None], 0)  # far enough apart for nu to leave a margin
    model = getattr(svmqp, kind)(kernel=kernel, coef0=1, solver=solver)
    drawn = {"C": 10 ** rng.uniform(-1, 1.5), "nu": rng.uniform(0.62, 0.7), "class_weight": None}
    drawn = {name: value for name, value in drawn.items() if name in model.get_params()}
    f = decisions(model.set_params(**drawn).fit(X, y), X)

    def agree(found, expected=f):
        assert_allclose(found, expected, atol=1e-7 * max(1, np.abs(expected).max()))

    def refit(*data, **changes):
        return decisions(clone(model).set_params(**changes).fit(*data), X)

    assert model.certificate_.status == "optimal"
    assert oracle.violation(model, X, y) < 1e-8
    ours = oracle.dual_objective(model, X, y)
    assert_allclose(model.certificate_.dual_objective, ours, rtol=1e-8)
    peer = getattr(libsvm, kind)(kernel=kernel, coef0=1, tol=1e-6, **drawn).fit(X, y)
    theirs = oracle.dual_objective(peer, X, y)
    assert -1e-9 <= (ours - theirs) / abs(ours) <= 1e-4  # libsvm falls short: its K is float32

    order = rng.permutation(n)
    agree(refit(X[order], y[order]))
    agree(refit(sparse.csr_array(X), y))
    if kind != "OneClassSVM":
        agree(-refit(X, -y))
    if kernel != "linear":  # gamma="scale" undoes a change of units
        for unit in 1e-6, 1e6:
            agree(decisions(clone(model).fit(X * unit, y), X * unit))
    weight = rng.integers(0, 4, n)
    balanced = {"class_weight": "balanced"} if "class_weight" in drawn else {}
    repeated = refit(X.repeat(weight, axis=0), y.repeat(weight), **balanced)
    agree(refit(X, y, weight, **balanced), repeated)


@pytest.mark.parametrize("unit", [1e-6, 1e-3, 1e3, 1e6])
@pytest.mark.parametrize("n", [60, 250])
def test_the_units_of_y_only_rescale_a_regression(n, unit, large_beyond_200_rows):
    X, y = data_for("SVR", n)
    expected = svmqp.SVR().fit(X, y).predict(X)
    found = svmqp.SVR(C=unit, epsilon=0.1 * unit).fit(X, unit * y).predict(X)
    assert_allclose(found / unit, expected, atol=1e-8 if n == 60 else 0.01)


def test_rounding_from_an_earlier_point_does_not_pass_for_optimal():
    """An outlier with K = 4e14: one engine leaves it a large multiplier, the next takes it back."""
    assert random_problems.audit(5969) == "optimal"


def test_a_w_of_zero_is_not_rebuilt_from_the_multipliers():
    """With features of 1e7, the rounding in Σβx is a violation of 0.1."""
    assert random_problems.audit(9183, 6000, "linear") == "optimal"
