"""The pictures are checked through what they draw, against the model's own numbers."""

import pickle
import subprocess
import sys
import warnings
import weakref

import numpy as np
import pytest
from scipy.sparse import csr_array
from sklearn.datasets import load_digits, make_blobs, make_moons
from sklearn.decomposition import PCA
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from svmqp import SVM, SVMCV, SVR, SVRCV, NuSVC, NuSVR, OneClassSVM, plot
from svmqp.features import CNN, HOG, CenterDigit

matplotlib = pytest.importorskip("matplotlib")
matplotlib.use("agg")

X, Y = make_moons(80, noise=0.25, random_state=0)
LINE = np.linspace(0, 6, 50)[:, None]
WAVE = np.sin(LINE[:, 0]) + np.random.default_rng(0).normal(0, 0.2, 50)
DIGITS = load_digits()
AWKWARD = np.array([r"$\nonsense{$", "$5 to $10", "_hidden"])


@pytest.fixture
def ax():
    from matplotlib.figure import Figure

    return Figure(dpi=40).subplots()


def drawn(ax, name):
    """The points of the artist with this id."""
    (artist,) = ax.findobj(lambda artist: artist.get_gid() == name)
    points = np.asarray(
        artist.get_xydata() if hasattr(artist, "get_xydata") else artist.get_offsets()
    )
    return points[~np.isnan(points[:, 0])]


def texts(ax):
    """Every text, after a real drawing, in which a bad formula would raise."""
    from matplotlib.text import Text

    ax.figure.draw_without_rendering()
    return [text.get_text() for text in ax.findobj(Text)]


def as_set(points):
    return set(map(tuple, points))


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_boundary_margins_and_support_vectors_are_libsvms(ax, kernel):
    assert plot.boundary(SVM(C=2, kernel=kernel).fit(X, Y), X, Y, ax=ax) is ax
    peer = SVC(C=2, kernel=kernel, tol=1e-9).fit(X, Y)
    at_cap = np.abs(peer.dual_coef_[0]) == 2
    np.testing.assert_allclose(peer.decision_function(drawn(ax, "boundary")), 0, atol=2e-3)
    np.testing.assert_allclose(abs(peer.decision_function(drawn(ax, "margins"))), 1, atol=2e-3)
    assert as_set(drawn(ax, "free")) == as_set(peer.support_vectors_[~at_cap])
    assert as_set(drawn(ax, "bounded")) == as_set(peer.support_vectors_[at_cap])


def test_a_linear_slack_is_as_long_as_xi_over_the_norm_of_w(ax):
    model = SVM(C=2, kernel="linear").fit(X, Y)
    starts, ends = (
        drawn(plot.boundary(model, X, Y, ax=ax), "slack").reshape(-1, 2, 2).swapaxes(0, 1)
    )
    expected = model.slack_[model.slack_ > 0] * model.margin_
    lengths = np.linalg.norm(ends - starts, axis=1)
    np.testing.assert_allclose(np.sort(lengths), np.sort(expected), atol=0.01)


@pytest.mark.parametrize("model", [SVM(), NuSVC(nu=0.2), SVM(C=None, kernel="linear")], ids=repr)
def test_several_classes_with_awkward_names(ax, model):
    points, blob = make_blobs(60, centers=[(0, 0), (5, 0), (2, 5)], cluster_std=0.7, random_state=0)
    model.fit(points, AWKWARD[blob])
    assert set(AWKWARD) <= set(texts(plot.boundary(model, points, AWKWARD[blob], ax=ax)))
    assert as_set(drawn(ax, "free")) | as_set(drawn(ax, "bounded")) == as_set(
        points[model.support_]
    )
    # Along the boundary, some pair of classes is undecided.
    f = model.set_params(decision_function_shape="ovo").decision_function(drawn(ax, "boundary"))
    assert np.abs(f).min(axis=1).max() < 0.02


@pytest.mark.filterwarnings("error")
def test_a_search_over_a_pipeline_on_a_table_is_drawn_in_the_tables_units(ax):
    table = pytest.importorskip("pandas").DataFrame(X * [1, 500], columns=AWKWARD[:2])
    search = GridSearchCV(make_pipeline(StandardScaler(), SVM()), {"svm__C": [1, 5]}, cv=2)
    plot.boundary(search.fit(table, Y), table, Y, ax=ax)
    edge = type(table)(drawn(ax, "boundary"), columns=table.columns)
    np.testing.assert_allclose(search.decision_function(edge), 0, atol=2e-3)
    assert set(AWKWARD[:2]) <= set(texts(ax))


def test_a_test_set_is_drawn_with_its_mistakes(ax):
    rows, labels = make_moons(50, noise=0.9, random_state=1)
    model = make_pipeline(StandardScaler(), SVM()).fit(X, AWKWARD[Y])
    plot.boundary(model, X, AWKWARD[Y], test=(rows, AWKWARD[labels]), ax=ax)
    wrong = make_pipeline(StandardScaler(), SVC()).fit(X, Y).predict(rows) != labels
    assert as_set(drawn(ax, "test")) == as_set(rows)
    assert as_set(drawn(ax, "wrong")) == as_set(rows[wrong]) != set()
    assert f"wrong ({wrong.sum()}, {wrong.mean():.1%})" in texts(ax)
    assert ax.get_ylim()[0] < rows[:, 1].min() < X[:, 1].min()


def test_a_test_set_without_labels(ax):
    plot.boundary(OneClassSVM().fit(X), X, test=(X[:5] + 1, None), ax=ax)
    assert as_set(drawn(ax, "test")) == as_set(X[:5] + 1)


def test_one_class_on_sparse_rows(ax):
    model = OneClassSVM(nu=0.2).fit(csr_array(X))
    plot.boundary(model, csr_array(X), ax=ax)
    np.testing.assert_allclose(model.decision_function(drawn(ax, "boundary")), 0, atol=2e-3)
    assert as_set(X[model.predict(X) < 0]) <= as_set(drawn(ax, "bounded"))


@pytest.mark.parametrize("model", [SVR(C=3, epsilon=0.2), NuSVR(C=3, nu=0.3)], ids=repr)
def test_free_rows_lie_on_the_tube_and_slacks_end_on_it(ax, model):
    assert plot.tube(model.fit(LINE, WAVE), LINE, WAVE, ax=ax) is ax
    (band,) = ax.findobj(lambda artist: artist.get_gid() == "tube")
    on_edge = np.vstack([band.get_paths()[0].vertices, drawn(ax, "free"), drawn(ax, "slack")[1::2]])
    distance = np.abs(on_edge[:, 1] - model.predict(on_edge[:, :1]))
    np.testing.assert_allclose(distance, getattr(model, "epsilon", distance[0]), atol=1e-3)
    assert len(drawn(ax, "bounded")) == np.sum(np.abs(model.dual_coef_) == 3) > 0


@pytest.mark.slow
@pytest.mark.parametrize(("classes", "label"), [(3, "0 against 2"), (10, "45 pairs")])
def test_convergence_has_a_line_for_each_pair(ax, classes, label):
    model = SVM().fit(DIGITS.data[:200], DIGITS.target[:200] % classes)
    *lines, limit = plot.convergence(model, ax=ax).lines
    assert [line.get_xdata()[-1] for line in lines] == list(model.n_iter_)
    assert all(0 < line.get_ydata()[-1] <= 1e-3 < line.get_ydata()[0] for line in lines)
    assert limit.get_ydata()[0] == 1e-3
    assert label in texts(ax)


@pytest.mark.parametrize("solver", ["qp", "smo"])
@pytest.mark.parametrize("kind", [SVM, NuSVC, SVR, OneClassSVM])
def test_a_small_fit_is_drawn_step_by_step(ax, kind, solver):
    model = kind(solver=solver).fit(X, Y)
    steps, violations = plot.convergence(model, ax=ax).lines[0].get_xydata().T
    assert len(set(steps)) >= min(20, model.certificate_.iterations) > 5
    assert (steps[0], steps[-1]) == (0, model.certificate_.iterations)
    middle = len(steps) // 2
    with warnings.catch_warnings(action="ignore"):
        stopped = kind(solver=solver, max_iter=int(steps[middle])).fit(X, Y)
    assert violations[middle] == pytest.approx(stopped.certificate_.kkt_violation)


def test_a_loaded_model_needs_its_data_for_the_steps(ax):
    weight = 1 + np.arange(80) % 2
    model = make_pipeline(StandardScaler(), SVM()).fit(X, Y, svm__sample_weight=weight)
    loaded = pickle.loads(pickle.dumps(model))
    for arguments in [model], [loaded, X, Y, weight], [loaded]:
        plot.convergence(*arguments, ax=ax)
    kept, given, bare = ax.lines[::2]
    np.testing.assert_array_equal(kept.get_xydata(), given.get_xydata())
    assert (bare.get_linestyle(), "pass the training data" in ax.get_title()) == ("None", True)
    with pytest.raises(ValueError, match="do not lead to this model"):
        plot.convergence(loaded, X, Y, ax=ax)


def test_rows_that_changed_after_the_fit_are_not_replayed(ax):
    rows = X.copy()
    model = SVM().fit(rows, Y)
    rows[:, 0] = 0
    assert len(plot.convergence(model, ax=ax).lines[0].get_xdata()) == len(model.history_[0])


def test_a_small_fit_keeps_no_large_array_alive():
    whole = np.resize(X, (10**6, 2)).copy()
    model, alive = SVM().fit(whole[:80], Y), weakref.ref(whole)
    del whole
    assert (alive(), model.fit_status_) == (None, 0)


def test_one_pair_has_its_line_of_the_whole_fit(ax):
    model = SVM(solver="qp").fit(DIGITS.data[:60], DIGITS.target[:60] % 3)
    whole = plot.convergence(model, ax=ax).lines[2].get_xydata()
    alone = plot.convergence(model.pair(1, 2), ax=ax).lines[-2].get_xydata()
    np.testing.assert_array_equal(alone[:-1], whole[:-1])


def test_the_map_of_a_grid_search(ax):
    grid = {"svm__C": [100, 0.01, 1], "svm__gamma": [3, "scale"]}
    search = GridSearchCV(make_pipeline(SVM()), grid, cv=2).fit(X, Y)
    scores = plot.search_map(search, ax=ax).images[0].get_array()
    expected = search.cv_results_["mean_test_score"].reshape(3, 2)[[1, 2, 0]].T
    np.testing.assert_array_equal(scores, expected)
    assert [tick.get_text() for tick in ax.get_xticklabels()] == ["0.01", "1", "100"]
    assert [tick.get_text() for tick in ax.get_yticklabels()] == ["3", "scale"]
    assert f"{search.best_score_:#.4g} at C = {search.best_params_['svm__C']}," in ax.get_title()


@pytest.mark.filterwarnings("ignore:.*on the edge of the grid")
@pytest.mark.parametrize(
    ("search", "rows", "targets", "draw", "shape"),
    [
        (SVMCV(Cs=[1, 10], gammas=[0.1, 1, 3], cv=2), X, Y, plot.boundary, (3, 2)),
        (SVMCV(Cs=[1, 10], kernel="linear", cv=2), X, Y, plot.boundary, (1, 2)),
        (SVRCV(Cs=[1, 10], gammas=[1], cv=2), LINE, WAVE, plot.tube, (1, 2)),
    ],
)
def test_our_own_searches_are_drawn_too(ax, search, rows, targets, draw, shape):
    scores = plot.search_map(search.fit(rows, targets), ax=ax).images[0].get_array()
    assert (scores.shape, scores.max()) == (shape, search.best_score_)
    draw(search, rows, targets, ax=ax)
    assert len(drawn(ax, "free")) + len(drawn(ax, "bounded")) == len(
        search.best_estimator_.support_
    )


def test_a_digit_through_a_pipeline(ax):
    pytest.importorskip("cv2")
    images, labels = DIGITS.images[:100], DIGITS.target[:100]
    model = make_pipeline(CenterDigit(), HOG.multiscale(), PCA(20), SVM()).fit(images, labels)
    panels = plot.stages(model, images[6], ax=ax).child_axes
    assert [panel.get_title().split(". ")[1] for panel in panels] == [
        *("input", "ink", "centred", "upright", "gradients"),
        *("3 × 3 cells", "7 × 7 cells", "13 × 13 cells", "PCA"),
    ]
    centred = CenterDigit().transform(images[6:7]).reshape(28, 28)
    np.testing.assert_array_equal(panels[2].images[0].get_array(), centred)
    assert "read as 6" in texts(ax)


def test_a_flat_row_through_hog_and_the_cnn():
    pytest.importorskip("cv2")
    pytest.importorskip("tensorflow")
    from matplotlib import pyplot

    for front_end in HOG(), CNN(steps=2).fit(DIGITS.data[:50], DIGITS.target[:50]):
        ax = plot.stages(front_end, DIGITS.data[0])
        assert len(ax.child_axes) == 4
        assert "1. input" in texts(ax)
        pyplot.close(ax.figure)


def test_mistakes_shows_the_wrong_images_with_names_as_text(ax):
    images = [DIGITS.images[0], DIGITS.images[1], np.zeros((30, 20, 3), np.uint8), DIGITS.data[3]]
    labels, predicted = ["a", "$^$", "a", "b"], ["a", "b", "b", "a"]
    plot.mistakes(images, labels, predicted, names=["x", *AWKWARD], at_most=2, ax=ax)
    assert [panel.get_title() for panel in ax.child_axes] == ["$^$ → b", "a → b"]
    np.testing.assert_array_equal(ax.child_axes[0].images[0].get_array(), images[1])
    assert set(AWKWARD[:2]) <= set(texts(ax))
    assert ax.get_title().startswith("3 of 4 misread, the first 2 shown")


def test_no_mistakes(ax):
    plot.mistakes(DIGITS.data[:5], DIGITS.target[:5], DIGITS.target[:5], ax=ax)
    assert (ax.get_title(), ax.child_axes) == ("0 of 5 misread", [])


@pytest.mark.parametrize(
    ("call", "error", "cause"),
    [
        (lambda: plot.boundary(SVM(), X, Y), NotFittedError, "not fitted"),
        (lambda: plot.boundary(SVC().fit(X, Y), X, Y), TypeError, "estimator from svmqp"),
        (lambda: plot.boundary(SVM().fit(X, Y), X), ValueError, "needs the training labels"),
        (lambda: plot.boundary(SVM().fit(X, Y), X, Y + 1), ValueError, "80 training labels"),
        (lambda: plot.boundary(SVM().fit(X, Y), X[:9], Y[:9]), ValueError, "80 training rows"),
        (lambda: plot.boundary(SVM().fit(X[:, :1], Y), X[:, :1], Y), ValueError, "2 features"),
        (lambda: plot.boundary(SVM().fit(X, Y), X, Y, test=X), ValueError, "must be a pair"),
        (lambda: plot.boundary(SVM().fit(X, Y), X, Y, test=(X, Y + 1)), ValueError, "each one of"),
        (lambda: plot.boundary(SVR().fit(X, Y), X, Y), TypeError, "plot.tube"),
        (lambda: plot.tube(SVM().fit(X, Y), X, Y), TypeError, "plot.boundary"),
        (lambda: plot.tube(SVR().fit(X, Y), X, Y), ValueError, "1 feature, but X has 2"),
        (lambda: plot.search_map(SVM().fit(X, Y)), ValueError, "fitted search"),
        (lambda: plot.mistakes(DIGITS.images[:3], [1, 2], [1, 2]), ValueError, "differ in length"),
        (lambda: plot.mistakes(DIGITS.images[:2], [1, 2], ["1", "2"]), ValueError, "string"),
    ],
)
def test_bad_input_is_refused_with_the_cause(call, error, cause):
    with pytest.raises(error, match=cause):
        call()


@pytest.mark.slow
def test_matplotlib_loads_on_first_use_and_is_named_when_missing():
    script = """
import sys
from svmqp import plot
assert "matplotlib" not in sys.modules
sys.modules["matplotlib"] = None
plot.mistakes([[[1]]], [0], [1])
"""
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert result.stderr.splitlines()[-1].endswith("pip install matplotlib")


def test_the_map_of_a_regression_shows_each_cells_best_epsilon():
    search = SVRCV(Cs=[1, 10], gammas=[1, 2], epsilon=[0, 0.5], cv=2)
    with warnings.catch_warnings(action="ignore"):
        ax = plot.search_map(search.fit(LINE, WAVE))
    scores = search.cv_results_["mean_test_score"].reshape(2, 2, 2)
    np.testing.assert_allclose(ax.images[0].get_array(), scores.max(axis=1).T)
    assert ax.get_title().endswith(f"epsilon = {search.best_params_['epsilon']:g}")
