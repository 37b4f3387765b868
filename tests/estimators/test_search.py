import pickle

import numpy as np
import pandas as pd
import pytest
import sklearn
from scipy import sparse
from sklearn.datasets import make_classification, make_friedman1
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.metrics import make_scorer
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import (
    GridSearchCV,
    GroupKFold,
    KFold,
    LeaveOneOut,
    ShuffleSplit,
    TimeSeriesSplit,
    cross_validate,
)
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

from svmqp import SVM, SVMCV, SVR, SVRCV

pytestmark = pytest.mark.filterwarnings("ignore:The best")

CS, GAMMAS = [10, 0.1, 1, 1000], [0.02, 0.3, 3]


def classes(count=2, rows=150, features=6, **more):
    return make_classification(
        rows, features, n_informative=4, n_classes=count, flip_y=0.1, random_state=0, **more
    )


def both(X, y, *, kinds=(SVMCV, SVM), Cs=CS, gammas=GAMMAS, cv=3, scoring=None, fit=None, **shared):
    """Our search and scikit-learn's over our estimator, solved so finely that they must agree."""
    shared = {"tol": 1e-8, **shared}
    grid = {"C": Cs} | ({"gamma": gammas} if gammas else {})
    grid |= {name: values for name, values in shared.items() if isinstance(values, list)}
    ours = kinds[0](Cs=Cs, gammas=gammas, cv=cv, scoring=scoring, **shared).fit(X, y, **fit or {})
    theirs = GridSearchCV(kinds[1](**shared), grid, cv=cv, scoring=scoring, error_score="raise")
    return ours, theirs.fit(X, y, **fit or {})


def assert_same(ours, theirs, atol=1e-6):
    assert ours.cv_results_["params"] == theirs.cv_results_["params"]
    for name in theirs.cv_results_:
        if name.endswith("test_score") and not name.startswith("rank"):
            np.testing.assert_allclose(ours.cv_results_[name], theirs.cv_results_[name], atol=atol)
    assert ours.best_score_ == pytest.approx(theirs.best_score_, abs=atol)


@pytest.mark.slow
@pytest.mark.parametrize("count", [2, 3])
@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"solver": "qp"},
        {"kernel": "poly", "coef0": 1, "gammas": [0.02, 0.1]},
        {"kernel": "linear", "gammas": None},
        {"scoring": "f1_macro", "class_weight": "balanced"},
        {"class_weight": {0: 3}},
        {"cv": ShuffleSplit(12, train_size=0.5, test_size=0.2, random_state=0), "Cs": [0.5, 50]},
        {"cv": TimeSeriesSplit(3)},
    ],
    ids=str,
)
def test_scores_are_those_of_a_grid_search(count, settings):
    X, y = classes(count, weights=[0.6, 0.2][: count - 1])
    ours, theirs = both(X, y, **settings)
    assert_same(ours, theirs)
    assert ours.best_params_ == theirs.best_params_
    assert np.array_equal(
        ours.cv_results_["rank_test_score"], theirs.cv_results_["rank_test_score"]
    )
    np.testing.assert_array_equal(ours.decision_function(X), theirs.decision_function(X))


@pytest.mark.slow
@pytest.mark.parametrize("scoring", [None, "neg_mean_absolute_error"])
@pytest.mark.parametrize(
    "settings",
    [
        {"epsilon": [2, 0, 0.3]},
        {"kernel": "linear", "gammas": None, "epsilon": 1},
        {"kernel": "linear", "gammas": None, "epsilon": [0.5, 1]},
    ],
)
def test_regression(scoring, settings):
    X, y = make_friedman1(120, 5, noise=1, random_state=0)
    assert_same(*both(X, y, kinds=(SVRCV, SVR), scoring=scoring, **settings))


@pytest.mark.parametrize("least", [0, 1])
@pytest.mark.parametrize("scoring", [None, "roc_auc"])
def test_weights_groups_and_sparse_rows(least, scoring):
    X, y = classes()
    rng = np.random.default_rng(0)
    weight, groups = rng.integers(least, 4, len(y)), rng.integers(0, 9, len(y))
    splits = list(GroupKFold(3).split(X, y, groups))
    search = SVMCV(Cs=[3], gammas=[0.1], cv=GroupKFold(3), scoring=scoring, class_weight="balanced")
    search.set_params(tol=1e-8).fit(sparse.csr_array(X), y, sample_weight=weight, groups=groups)
    for k, (train, test) in enumerate(splits):
        train, test = np.repeat(train, weight[train]), np.repeat(test, weight[test])
        alone = GridSearchCV(
            SVM(gamma=0.1, class_weight="balanced"), {"C": [3]}, cv=[(train, test)], scoring=scoring
        )
        expected = alone.fit(X, y).best_score_
        assert search.cv_results_[f"split{k}_test_score"][0] == pytest.approx(expected)


def test_rows_drawn_several_times_count_several_times():
    X, y = classes()
    train = np.random.default_rng(0).integers(0, 100, 100)
    assert_same(*both(X, y, cv=[(train, np.arange(100, 150))]))


def test_a_fold_may_lack_a_class():
    X, y = classes(4)
    order = np.argsort(y != 1, kind="stable")
    assert_same(*both(X[order], np.array(list("abcd"))[y[order]], cv=KFold(3)))


def test_precomputed_and_callable_kernels():
    X, y = classes(3)
    assert_same(*both(rbf_kernel(X), y, kernel="precomputed", gammas=None))
    assert_same(*both(X, y, kernel=rbf_kernel, gammas=None))


@pytest.mark.slow
@pytest.mark.parametrize(("rows", "features"), [(4500, 6), (300, 250), (4200, 210)])
def test_large_and_wide_data_at_the_default_tolerance(rows, features):
    X, y = classes(rows=rows, features=features)
    gammas = [0.01 / features, 0.3 / features, 2 / features]
    ours, theirs = both(X, y, Cs=[0.1, 3, 30], gammas=gammas, cv=2, tol=1e-3)
    assert_same(ours, theirs, atol=2.01 / (rows / 2))  # two rows within tol of the boundary


def test_leave_one_out_refits_only_support_vectors():
    X, y = classes(rows=40, class_sep=2)
    assert_same(*both(X, y, cv=LeaveOneOut(), Cs=[1, 10], gammas=[0.1]))
    steps = SVMCV(Cs=[10], gammas=[0.1], cv=LeaveOneOut(), scoring=lambda m, X, y: m.n_iter_[0])
    table = steps.fit(X, y).cv_results_
    refitted = [row for row in range(40) if table[f"split{row}_test_score"][0] > 0]
    assert set(refitted) == set(steps.best_estimator_.support_)


def test_probabilities_are_calibrated_inside_each_fold():
    X, y = classes(3)
    ours, theirs = both(X, y, probability=True, scoring="neg_log_loss", Cs=[1, 10], gammas=[0.1])
    assert_same(ours, theirs, atol=0.01)  # the inner folds are solved to 0.05
    np.testing.assert_array_equal(ours.predict_proba(X), theirs.predict_proba(X))
    assert not hasattr(SVMCV(), "predict_proba")


@pytest.mark.slow
def test_the_default_grid_follows_the_units():
    X, y = make_friedman1(100, 5, noise=1, random_state=0)
    plain, scaled = SVRCV().fit(X, y), SVRCV().fit(1e4 * X, 1e3 * y)
    assert np.unique(plain.cv_results_["param_epsilon"] / y.std()) == pytest.approx(
        [0.01, 0.1, 0.5]
    )
    assert 1 / (5 * X.var()) == pytest.approx(plain.cv_results_["param_gamma"][3])
    assert scaled.best_index_ == plain.best_index_
    assert scaled.best_score_ == pytest.approx(plain.best_score_, abs=1e-3)


def test_a_winner_on_the_edge_is_pointed_out():
    X, y = classes()
    with pytest.warns(UserWarning, match="best C, 1, is on the edge.*Extend Cs"):
        search = SVMCV(Cs=[1e-3, 1e-2, 1], gammas=[1e-5, 0.2, 100]).fit(X, y)
    assert search.on_edge_ == ["C"]


def test_ctrl_c_keeps_the_finished_cells():
    X, y = classes()
    calls = []

    def interrupted(y, predicted):
        if len(calls) == 20:
            raise KeyboardInterrupt
        calls.append(1)
        return np.mean(y == predicted)

    whole = SVMCV(Cs=CS, gammas=GAMMAS, cv=3).fit(X, y).cv_results_["mean_test_score"]
    search = SVMCV(Cs=CS, gammas=GAMMAS, cv=3, scoring=make_scorer(interrupted), n_jobs=1)
    with pytest.raises(KeyboardInterrupt):
        search.fit(X, y)
    kept = search.cv_results_["mean_test_score"]
    finished = np.isfinite(kept)
    assert 6 <= finished.sum() < len(kept)
    np.testing.assert_allclose(kept[finished], whole[finished])
    assert search.best_score_ == np.nanmax(kept)
    with pytest.raises(NotFittedError):
        search.predict(X)


def test_progress_estimates_the_time_left(capsys, monkeypatch):
    monkeypatch.setattr("svmqp.runtime.progress.QUIET_SECONDS", 0)  # draw every step
    SVMCV(Cs=CS, gammas=GAMMAS, cv=3).fit(*classes())
    assert capsys.readouterr() == ("", "")
    SVMCV(Cs=CS, gammas=GAMMAS, cv=3, verbose=True).fit(*classes())
    shown = capsys.readouterr().err
    assert "s left" in shown
    assert "36/36 fits done" in shown


def test_fits_that_stop_early_are_reported():
    with pytest.warns(ConvergenceWarning) as caught:
        SVMCV(Cs=CS, gammas=GAMMAS, max_iter=3).fit(*classes())
    assert any("fits did not reach tol" in str(warning.message) for warning in caught)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"Cs": []}, "Cs must be"),
        ({"Cs": [1, -1]}, "Cs must be"),
        ({"gammas": ["scale"]}, "gammas must be"),
        ({"scoring": ["accuracy", "f1"]}, "'scoring' parameter"),
        ({"scoring": "no such score"}, "scoring"),
        ({"cv": []}, "no splits"),
        ({"cv": [([0], [1])]}, "Fold 0 of cv"),
    ],
)
def test_bad_settings_leave_the_fitted_search(settings, message):
    X, y = classes()
    search = SVMCV(Cs=[1], gammas=[0.1]).fit(X, y)
    before = search.decision_function(X)
    with pytest.raises(ValueError, match=message):
        search.set_params(**settings).fit(X, y)
    np.testing.assert_array_equal(search.decision_function(X), before)


@pytest.mark.slow
def test_data_frames_and_pickles():
    X, y = classes()
    frame = pd.DataFrame(X, columns=list("abcdef"))
    search = pickle.loads(pickle.dumps(SVMCV(scoring="f1").fit(frame, pd.Series(y))))
    assert list(search.feature_names_in_) == list("abcdef")
    assert search.score(frame, y) == SVM(**search.best_params_).fit(X, y).score(X, y)


@pytest.mark.slow
@parametrize_with_checks(
    [kind(Cs=[1, 10], gammas=[0.1], cv=3, tol=1e-9) for kind in (SVMCV, SVRCV)]
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.slow
@pytest.mark.parametrize("kinds", [(SVMCV, SVM), (SVRCV, SVR)])
def test_ill_conditioned_cells_of_a_large_search_are_exact(kinds):
    """Few features, a huge C and a tiny gamma: float32 alone would not get there."""
    X, y = make_classification(1300, 3, n_redundant=0, flip_y=0.05, random_state=0)
    scoring = "roc_auc" if kinds[0] is SVMCV else "neg_mean_squared_error"
    grid = {"Cs": [0.01, 30, 1e4], "gammas": [1e-4, 0.1]}
    grid |= {"epsilon": 0.1} if kinds[0] is SVRCV else {}
    assert_same(*both(X, y, kinds=kinds, cv=2, scoring=scoring, tol=1e-6, **grid), atol=1e-5)


def test_rounding_does_not_grow_along_a_path_from_a_tiny_c():
    X, y = classes()
    error = make_scorer(lambda y, f: np.abs(f - y).mean(), response_method="decision_function")
    assert_same(*both(X, y, Cs=[1e-14, 1e-9, 1e-5, 0.1], scoring=error))


@pytest.mark.slow
@pytest.mark.parametrize("unit", [1e-7, 0.1, 1e5])
def test_epsilon_is_searched_in_the_units_of_the_targets(unit):
    X = np.random.default_rng(0).uniform(size=(40, 1))
    y = unit * (10 + X[:, 0])
    search = SVRCV().fit(X, y)
    assert search.score(X, y) > 0.999
    assert search.best_estimator_.epsilon == search.best_params_["epsilon"] < 0.01 * unit
    assert "epsilon" not in search.on_edge_


def test_a_list_of_epsilons_has_edges_but_none_at_zero():
    X = np.random.default_rng(0).uniform(size=(40, 1))
    search = SVRCV(Cs=[10], kernel="linear", epsilon=[0.1, 0.2])
    with pytest.warns(UserWarning, match="best epsilon, 0.1, is on the edge.*Extend epsilon"):
        search.fit(X, X[:, 0])
    assert search.set_params(epsilon=[0, 0.2]).fit(X, X[:, 0]).on_edge_ == []
    for wrong in -1, [], [0.1, -1], "auto", True:
        with pytest.raises(ValueError, match=r"epsilon.* must be"):
            search.set_params(epsilon=wrong).fit(X, X[:, 0])


def test_ctrl_c_keeps_the_finished_epsilons():
    def score(model, X, y):
        if model.epsilon == 2:
            raise KeyboardInterrupt
        return -model.epsilon

    search = SVRCV(Cs=[1, 10], gammas=[1], epsilon=[1, 2, 3], scoring=score, n_jobs=1)
    with pytest.raises(KeyboardInterrupt):
        search.fit(*make_friedman1(30, 5, random_state=0))
    np.testing.assert_array_equal(search.cv_results_["mean_test_score"], [-1, np.nan, np.nan] * 2)
    assert search.best_params_ == {"C": 1, "epsilon": 1, "gamma": 1}


@pytest.mark.slow
@pytest.mark.filterwarnings("error:The least populated")
@pytest.mark.parametrize(
    ("sizes", "folds"), [((4, 3, 3), 5), ((2, 2), 4), ((9, 1), 5), ((8, 1, 1), 5), ((20, 2), 5)]
)
@pytest.mark.parametrize("probability", [False, True])
def test_classes_may_be_smaller_than_the_number_of_folds(sizes, folds, probability):
    y = np.repeat(range(len(sizes)), sizes)
    X = y[:, None] + np.random.default_rng(0).normal(0, 0.02, (len(y), 2))
    search = SVMCV(probability=probability).fit(X, y)
    assert search.n_splits_ == folds
    assert search.best_score_ == 1 or probability


@pytest.mark.filterwarnings("ignore:The least populated")
def test_a_small_class_leaves_the_folds_of_a_grid_search():
    X, y = classes(3, 60)
    y[[7, 30, 31]] = -1
    assert_same(*both(X, y, cv=5))


@pytest.mark.parametrize(("scoring", "folds"), [(None, 2), ("neg_mean_squared_error", 4)])
def test_regression_on_fewer_rows_than_folds(scoring, folds):
    X = np.arange(4.0)[:, None]
    search = SVRCV(kernel="linear", scoring=scoring).fit(X, 3 * X[:, 0])
    assert search.n_splits_ == folds
    assert search.predict([[5]]) == pytest.approx(15, abs=0.2)


@pytest.mark.parametrize("kind", [SVMCV, SVRCV])
def test_metadata_is_routed_to_the_splitter(kind):
    X, y = classes(rows=60)
    groups, weight, seen = np.arange(60) // 5, 1.0 + np.arange(60) % 3, []

    class Weighing(GroupKFold):
        def split(self, X, y=None, groups=None, sample_weight=None):
            seen.append(sample_weight)
            return super().split(X, y, groups)

    search = kind(Cs=[1], gammas=[0.1], cv=GroupKFold(2))
    expected = search.fit(X, y, weight, groups).best_score_
    with sklearn.config_context(enable_metadata_routing=True):
        for cv in GroupKFold(2), 2:  # only the first asks for the groups
            outer = {"cv": GroupKFold(2), "params": {"groups": groups}, "error_score": "raise"}
            assert len(cross_validate(search.set_params(cv=cv), X, y, **outer)["test_score"]) == 2
        search.set_params(cv=Weighing(2).set_split_request(groups="site", sample_weight=True))
        pipeline = make_pipeline(search.set_fit_request(sample_weight=True))
        assert pipeline.fit(X, y, site=groups, sample_weight=weight)[-1].best_score_ == expected
    np.testing.assert_array_equal(seen, [weight])
    with pytest.raises(TypeError, match="site only with metadata routing"):
        search.fit(X, y, site=groups)
