"""The support vector classifier with ν in the place of C."""

from typing import Any

from svmqp.estimators.base import public, store
from svmqp.estimators.classifier import BaseClassifier
from svmqp.estimators.glossary import documented


@public
@documented
class NuSVC(BaseClassifier):
    """A support vector classifier that is told what share of the rows may miss the margin.

    It finds the same boundaries as `SVM`, with `nu` in the place of C.

    Parameters
    ----------
    nu : float, default=0.5
        At most this share of the rows fall inside the margin, and at least this share are support
        vectors. It is above 0 and at most 1.
    <parameters>

    Attributes
    ----------
    <classifier attributes>

    Examples
    --------
    >>> from sklearn.datasets import make_moons
    >>> from svmqp import NuSVC
    >>> X, y = make_moons(100, noise=0.2, random_state=0)
    >>> model = NuSVC(nu=0.3).fit(X, y)
    >>> int((model.slack_ > 0).sum()) <= 30 <= len(model.support_)
    True
    """

    _kind = "NuSVC"
    nu: float

    def __init__(
        self,
        *,
        nu: float = 0.5,
        kernel: Any = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        shrinking: bool = True,
        probability: bool = False,
        tol: float = 1e-3,
        cache_size: float | str = "auto",
        class_weight: Any = None,
        verbose: bool | int | None = None,
        max_iter: int = -1,
        decision_function_shape: str = "ovr",
        break_ties: bool = True,
        random_state: Any = None,
        solver: str = "auto",
        time_limit: float | None = None,
        warm_start: bool = False,
        n_jobs: int | None = None,
    ) -> None:
        store(self, locals())
