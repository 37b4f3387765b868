"""The support vector classifier."""

from typing import Any

from svmqp.estimators.base import public, store
from svmqp.estimators.classifier import BaseClassifier
from svmqp.estimators.glossary import documented


@public
@documented
class SVM(BaseClassifier):
    """A support vector classifier, with a soft or a hard margin.

    It finds the boundary with the widest margin between two classes y = ±1, by solving

        maximise  Σα − ½ Σ Σ αᵢ αⱼ yᵢ yⱼ k(xᵢ, xⱼ)    subject to  0 ≤ α ≤ C,  Σ αᵢ yᵢ = 0

    With more classes, each pair gets its own boundary, and they vote.

    Parameters
    ----------
    C : float or None, default=1.0
        The price of a unit of slack, which is how far a row falls short of its margin. None or
        infinity gives a hard margin, and a `NotSeparableError` if there is none.
    <parameters>

    Attributes
    ----------
    <classifier attributes>

    Examples
    --------
    >>> from svmqp import SVM
    >>> model = SVM(kernel="linear", C=None).fit([[3, 3], [4, 3], [1, 1]], ["yes", "yes", "no"])
    >>> model.predict([[0, 0], [5, 5]]).tolist()
    ['no', 'yes']
    >>> model.alpha_.round(6).tolist(), model.certificate_.status
    ([0.25, 0.0, 0.25], 'optimal')
    """

    _kind = "SVM"
    C: float | None

    def __init__(
        self,
        *,
        C: float | None = 1.0,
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


@public
@documented
class SVC(SVM):
    """`SVM` under scikit-learn's name, from which `make_pipeline` names the step "svc".

    Parameters
    ----------
    C : float or None, default=1.0
        The price of a unit of slack, or None for a hard margin.
    <parameters>

    Attributes
    ----------
    <classifier attributes>

    Examples
    --------
    >>> from sklearn.pipeline import make_pipeline
    >>> from svmqp import SVC
    >>> list(make_pipeline(SVC()).named_steps)
    ['svc']
    """
