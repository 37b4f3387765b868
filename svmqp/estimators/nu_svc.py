"""The support vector classifier with ν in the place of C."""

from typing import Any

from svmqp.estimators.base import public, store
from svmqp.estimators.classifier import BaseClassifier


@public
class NuSVC(BaseClassifier):
    """At most a share `nu` of the rows fall inside the margin, and at least that share are
    support vectors. The other parameters and the attributes are those of `SVM`.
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
