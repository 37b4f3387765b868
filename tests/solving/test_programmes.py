"""Every formulation's matrices, solved by cvxopt, give scikit-learn's model; `certify` agrees."""

import cvxopt
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array
from sklearn import svm as peers
from sklearn.metrics.pairwise import pairwise_kernels
from toy_data import KINDS, blobs, data_for, decisions, overlap

import svmqp
from svmqp import SVM, SVR, LinearSVC, LinearSVR, OneClassSVM

pytestmark = pytest.mark.filterwarnings("ignore:Liblinear failed")

FINE = {"abstol": 1e-11, "reltol": 1e-11, "feastol": 1e-11}
WEIGHT = 1 + np.arange(50) % 3 / 2
LINEAR = [
    ("LinearSVC", {"loss": "hinge", "class_weight": {1: 2}}),
    ("LinearSVC", {"intercept_scaling": 3}),
    ("LinearSVC", {"fit_intercept": False}),
    ("LinearSVR", {"epsilon": 0.1}),
    ("LinearSVR", {"epsilon": 0.1, "loss": "squared_epsilon_insensitive"}),
]


def solved(programme, **options):
    answer = cvxopt.solvers.qp(*programme, options={"show_progress": False, **options})
    return np.ravel(answer["x"]), answer["primal objective"]


def case(kind, seed=0, **params):
    X, y = data_for(kind, 50, seed=seed)
    params |= {"nu": 0.7} if "Nu" in kind else {} if kind == "OneClassSVM" else {"C": 2}
    return getattr(svmqp, kind)(**params), getattr(peers, kind)(**params), X + 1, y


def signed(kind, alpha, y):
    """Each row's coefficient in f(x)."""
    return alpha[:50] - alpha[50:] if "SVR" in kind else alpha * (y if "SVC" in kind else 1)


def multipliers(kind, peer):
    """libsvm's answer as the x of the dual. It has divided those of NuSVC by the margin."""
    coef = np.bincount(peer.support_, peer.dual_coef_[0], 50)
    if "SVR" in kind:
        return np.maximum(np.r_[coef, -coef], 0)
    return abs(coef) * (50 * peer.nu / abs(coef).sum() if kind == "NuSVC" else 1)


@pytest.mark.parametrize("weight", [None, WEIGHT], ids=["plain", "weighted"])
@pytest.mark.parametrize("kernel", ["linear", "rbf"])
@pytest.mark.parametrize("kind", KINDS)
def test_the_dual_gives_libsvms_function(kind, kernel, weight):
    model, peer, X, y = case(kind, kernel=kernel, gamma=0.4)
    alpha, objective = solved(model.dual_qp(X, y, weight), **FINE)
    ours = pairwise_kernels(X, metric=kernel, filter_params=True, gamma=0.4) @ signed(
        kind, alpha, y
    )
    theirs = decisions(peer.set_params(tol=1e-9).fit(X, y, weight), X) - peer.intercept_
    scale = ours @ theirs / (theirs @ theirs) if kind == "NuSVC" else 1
    assert scale > 0
    assert_allclose(ours / scale, theirs, atol=1e-4)

    proof, best = model.certify(X, y, alpha, weight), model.fit(X, y, weight).certificate_
    assert proof.status == "optimal"
    objectives = [proof.dual_objective, proof.primal_objective, best.dual_objective]
    assert_allclose(objectives, -objective, rtol=1e-6)


@pytest.mark.parametrize("kind", KINDS)
def test_the_primal_gives_libsvms_w_and_b(kind):
    model, peer, X, y = case(kind, kernel="linear")
    x, objective = solved(model.primal_qp(csr_array(X), y, WEIGHT), **FINE)
    peer.set_params(tol=1e-9).fit(X, y, WEIGHT)
    margin = x[4] if kind == "NuSVC" else 1
    assert_allclose(x[:4] / margin, np.r_[peer.coef_[0], peer.intercept_], atol=1e-4)
    assert objective == pytest.approx(-solved(model.dual_qp(X, y, WEIGHT), **FINE)[1])
    if "SVC" in kind:  # the slacks are in the order of X
        assert_allclose(x[-50:] / margin, np.maximum(1 - y * decisions(peer, X), 0), atol=1e-4)
    if kind == "NuSVR":
        assert x[4] == pytest.approx(abs(y - peer.predict(X))[peer.support_].min(), abs=1e-4)


@pytest.mark.parametrize("C", [None, 3])
def test_the_primal_matrices_are_the_textbooks(C):
    X, y = overlap(6)
    P, q, G, h, A, _ = map(np.array, SVM(kernel="linear", C=C).primal_qp(X, y))
    margins, size = -y[:, None] * np.c_[X, np.ones(6)], 9 if C else 3
    whole = np.block([[margins, -np.eye(6)], [np.zeros((6, 3)), -np.eye(6)]])
    assert_array_equal(P, np.diag([1, 1] + [0] * (size - 2)))
    assert_array_equal(q[:, 0], [0, 0, 0] + [C] * (size - 3))
    assert_array_equal(G, whole if C else margins)
    assert_array_equal(h[:, 0], [-1] * 6 + [0] * (size - 3))
    assert A.shape == (0, size)


@pytest.mark.parametrize(("kind", "params"), [*LINEAR, ("LinearSVC", {"penalty": "l1"})], ids=str)
def test_both_programmes_give_liblinears_weights(kind, params):
    model, peer, X, y = case(kind, **params)
    peer.set_params(tol=1e-9, max_iter=10**6, random_state=0).fit(X, y)
    scaling = model.intercept_scaling
    theirs = np.r_[peer.coef_.ravel(), peer.intercept_ / scaling][: 3 + model.fit_intercept]
    x, primal = solved(model.primal_qp(X, y), **FINE)
    alpha, dual = solved(model.dual_qp(csr_array(X), y), **FINE)
    assert_allclose(x[: len(theirs)], theirs, atol=1e-4)
    assert primal == pytest.approx(-dual)
    if "penalty" not in params:
        w = signed(kind, alpha, y) @ np.c_[X, np.full(50, scaling)]
        assert_allclose(w[: len(theirs)], theirs, atol=1e-4)
        proof = model.certify(X, y, alpha)
        assert_allclose([proof.dual_objective, proof.primal_objective], primal, rtol=1e-6)
        assert proof.kkt_violation < 1e-4


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("kind", "params"), [*((kind, {}) for kind in KINDS), *LINEAR], ids=str)
def test_certify_tells_cvxopts_answer_from_those_to_other_problems(kind, params, seed):
    model, _, X, y = case(kind, seed, **params)
    alpha, objective = solved(model.dual_qp(X, y))
    assert model.certify(X, y, alpha).status == "optimal"
    assert model.certify(X, y, [float(f"{value:.5g}") for value in alpha]).status == "optimal"
    for wrong in 0 * alpha, 0.97 * alpha, 1.03 * alpha, -alpha, 1e200 * alpha:
        assert model.certify(X, y, wrong).status in ("not optimal", "infeasible")

    moved = X + np.random.default_rng(seed).normal(0, 0.2, X.shape)
    proof = model.certify(X, y, solved(model.dual_qp(moved, y))[0])
    assert proof.status == "not optimal"
    assert proof.dual_objective < -objective < proof.primal_objective


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("kernel", ["linear", "rbf"])
@pytest.mark.parametrize("kind", KINDS)
def test_certify_accepts_libsvm_at_its_defaults_but_not_stopped_early(kind, kernel, seed):
    model, peer, X, y = case(kind, seed, kernel=kernel)
    assert model.certify(X, y, multipliers(kind, peer.fit(X, y))).status == "optimal"
    with pytest.warns(match="terminated early"):
        peer.set_params(max_iter=3).fit(X, y)
    assert model.certify(X, y, multipliers(kind, peer)).status != "optimal"


@pytest.mark.parametrize("unit", [1e-6, 1, 1e6])
@pytest.mark.parametrize("C", [1e-4, 1e3, None])
def test_a_regression_is_judged_alike_in_any_unit(C, unit):
    X, y = data_for("SVR", 50)
    alpha = solved(SVR(C=C, gamma=1).dual_qp(X, y), **FINE)[0]
    other = solved(SVR(C=C, gamma=1).dual_qp(X, np.roll(y, 1)), **FINE)[0]
    model = SVR(C=C and C * unit, gamma=1, epsilon=0.1 * unit)
    proof = model.certify(X, unit * y, unit * alpha)
    assert (proof.status, proof.gap < 1e-4) == ("optimal", True)
    for wrong in 0 * alpha, 0.9 * alpha, other:
        assert model.certify(X, unit * y, unit * wrong).status == "not optimal"


def test_one_class_needs_no_y_and_a_flat_kernel_excuses_nothing():
    X, model = overlap(50)[0], OneClassSVM(gamma=1e-5)
    assert model.certify(X, alpha=solved(model.dual_qp(X), **FINE)[0]).status == "optimal"
    assert model.certify(X, alpha=np.full(50, 0.5)).status == "not optimal"


X, Y = overlap(10)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: SVM().primal_qp(X, Y), 'needs kernel="linear"'),
        (lambda: LinearSVC().dual_qp(*blobs()), "y has 4 classes"),
        (lambda: LinearSVC().primal_qp(X, X > 0), "several labels"),
        (lambda: LinearSVC(penalty="l1").certify(X, Y, Y > 0), 'cannot judge penalty="l1"'),
        (lambda: LinearSVC().dual_qp(X, Y, np.arange(10)), "weight 0.*row 0"),
        (lambda: SVR().certify(X, Y, np.zeros(10)), "20 finite numbers.*above the tube"),
        (lambda: OneClassSVM().certify(X, np.ones(10)), r"certify\(X, alpha="),
        (lambda: LinearSVR().primal_qp(*overlap(10**6)), "primal_qp would need .* GB"),
    ],
)
def test_what_cannot_be_stated_is_refused_by_name(call, cause):
    with pytest.raises(ValueError, match=cause):
        call()
