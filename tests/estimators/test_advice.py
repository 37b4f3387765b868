"""Fits that are valid, but can hardly be what was meant."""

import numpy as np
import pytest
from sklearn.datasets import load_diabetes

from svmqp import SVM, SVMCV, SVR, NuSVC, NuSVR

pytestmark = pytest.mark.filterwarnings("error::UserWarning")
RANDOM = np.random.default_rng(0)


class WorkBeganError(BaseException):
    """No `Exception`, so that it is not taken for a faulty kernel."""


def untouchable(A, B):
    raise WorkBeganError


@pytest.mark.parametrize("kind", [SVM, NuSVC, SVMCV])
@pytest.mark.parametrize(
    "y",
    [
        load_diabetes().target,
        RANDOM.normal(0, 1000, 150).astype(int),
        RANDOM.lognormal(12, 0.5, 20000).round(-2),
        RANDOM.normal(size=10),
    ],
    ids=["diabetes", "signed", "prices", "fractions"],
)
def test_measurements_as_labels_are_questioned_before_any_work(kind, y):
    with pytest.raises((UserWarning, ValueError), match="use SVR"):
        kind(kernel=untouchable).fit(np.ones((len(y), 2)), y)


@pytest.mark.parametrize(
    "y",
    [
        np.arange(5000) // 5,
        np.arange(5000) // 5 * 37 + 10000,
        np.arange(40),
        np.repeat(np.arange(300), 300 // np.arange(1, 301))[::2],
        np.array([10, 200, 3000]),
    ],
    ids=["many", "product numbers", "one of each", "long tail", "few"],
)
def test_many_classes_are_not(y):
    with pytest.raises(WorkBeganError):
        SVM(kernel=untouchable).fit(np.ones((len(y), 2)), y)


def test_a_regression_without_support_vectors_says_why():
    X, y = np.arange(4.0)[:, None], np.array([1, 1.05, 1.1, 1.21])
    assert len(SVR().fit(X, y).support_)
    with pytest.warns(UserWarning, match="span only 0.1.*epsilon = 0.1.*no support vector"):
        assert not len(SVR().fit(X, y, [1, 1, 1, 0]).support_)
    for model in SVR(), NuSVR():
        with pytest.warns(UserWarning, match="Every target is 2"):
            assert not len(model.fit(X, [2] * 4).support_)
