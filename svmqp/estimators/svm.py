"""The support vector classifier."""

from functools import partial
from typing import Any

import numpy as np
from sklearn.base import clone

from svmqp.estimators.base import store
from svmqp.estimators.classifier import BaseClassifier
from svmqp.estimators.parameters import check_parameters
from svmqp.problem import formulations, textbook
from svmqp.problem.certificate import Certificate
from svmqp.problem.dual import Problem
from svmqp.runtime.machine import memory_bytes
from svmqp.runtime.team import Team
from svmqp.training import checking
from svmqp.training.labels import Labelled
from svmqp.training.machine import Formulation


class SVM(BaseClassifier):
    """A hard- or soft-margin support vector classifier; one-vs-one for several classes.

        maximise  Σα − ½ Σ Σ αᵢ αⱼ yᵢ yⱼ k(xᵢ, xⱼ)    subject to  0 ≤ α ≤ C,  Σ αᵢ yᵢ = 0

    Parameters
    ----------
    C : the price of a unit of slack. None or infinity gives a hard margin, and a
        `NotSeparableError` if there is none.
    kernel : "linear", "poly", "rbf", "sigmoid", "precomputed", a function k(A, B) that returns
        the matrix between two sets of rows, or a function k(x, z) of two vectors.
    degree, gamma, coef0 : of the kernel. gamma "scale" is 1/(features·variance), "auto" 1/features.
    shrinking : accepted, as in scikit-learn; the solver decides by itself.
    probability : also calibrate `predict_proba`; `predict` is then the likeliest class.
    tol : the largest violation of the optimality conditions by a pair of rows.
    cache_size : megabytes for kernel rows; "auto" is up to a quarter of the memory.
    class_weight : a factor on C for each class, as a dict, or "balanced".
    verbose : show progress. None shows it for slow fits on a terminal or in a notebook.
    max_iter : the most solver iterations for each pair of classes; -1 for no limit.
    decision_function_shape : "ovr" for a column for each class, "ovo" for each pair.
    break_ties : break tied votes by the decision values, not by the order of the classes.
    random_state : seeds the folds of `probability`.
    solver : "qp" (cvxopt), "smo", or "auto" for the fastest safe route.
    time_limit : seconds after which the fit returns what it has, with a warning.
    warm_start : start from the last fit.
    n_jobs : threads; None for all the cores that this process is allowed.

    Attributes
    ----------
    Those of scikit-learn's SVC, and `certificate_`, `alpha_`, `slack_` and `margin_`.
    """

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

    def _formulation(self, given: Labelled) -> Formulation:
        return partial(formulations.classification, C=np.inf if self.C is None else self.C)

    def dual_qp(self, X: Any, y: Any, sample_weight: Any = None) -> textbook.DualQP:
        """The dual of two classes as P, q, G, h, A, b, ready for `cvxopt.solvers.qp(*result)`.

        There is one α for each row of X, and the second of the sorted classes is +1.
        """
        with self._team() as team:
            problem, given = self._problem(X, y, sample_weight, team)
            n = len(given.labels)
            if problem.hard and not given.weight.all():
                raise ValueError("A hard margin has no bound to hold a row of weight 0 out with.")
            needed = 8 * n**2 * (5 if problem.hard else 7)  # K, then P and G in NumPy and cvxopt
            if needed > memory_bytes() // 2:
                raise ValueError(
                    f"dual_qp would need {needed / 2**30:,.1f} GB for the dense matrices of the "
                    f"{n:,} rows of X, over half the memory. Pass fewer rows, or call fit with "
                    'solver="qp", which solves the same problem in blocks.'
                )
            cap = None if problem.hard else problem.cap
            return textbook.dual_qp(problem.gram.matrix(team), problem.sign, cap)

    def certify(self, X: Any, y: Any, alpha: Any, sample_weight: Any = None) -> Certificate:
        """The certificate of anyone's multipliers, one for each row, judged by the duality gap."""
        return self._judge(X, y, alpha, sample_weight).certificate

    def _judge(self, X: Any, y: Any, alpha: Any, sample_weight: Any) -> checking.Verdict:
        with self._team() as team:
            problem, _ = self._problem(X, y, sample_weight, team, balanced=True)
            return checking.judge(problem, alpha, self.tol, team)

    def _problem(
        self, X: Any, y: Any, sample_weight: Any, team: Team, balanced: bool = False
    ) -> tuple[Problem, Labelled]:
        check_parameters(self)
        given = clone(self)._labelled(X, y, sample_weight)  # a fitted self stays as it is
        if len(given.classes) != 2:
            raise ValueError(
                f"y has {len(given.classes)} classes, and one dual has two. Pass the rows of two."
            )
        gram = self._data(given.X, given.sample_weight, team).gram(team, balanced=balanced)
        return self._formulation(given)(gram, 2.0 * given.labels - 1, given.weight), given


class SVC(SVM):
    """`SVM` under scikit-learn's name, from which `make_pipeline` names the step "svc"."""
