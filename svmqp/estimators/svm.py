"""The support vector classifier."""

from typing import Any

import numpy as np
from sklearn.base import clone

from svmqp.estimators.base import public, store
from svmqp.estimators.classifier import BaseClassifier
from svmqp.kernels.choice import exact_gram
from svmqp.kernels.gram import Gram
from svmqp.kernels.loops import NUMPYS
from svmqp.problem.certificate import Certificate
from svmqp.problem.dual import Problem
from svmqp.problem.matrices import DualQP, six_matrices
from svmqp.runtime.arrays import dense
from svmqp.runtime.hardware import memory_bytes
from svmqp.runtime.team import Team
from svmqp.training.judging import Verdict, judge


@public
class SVM(BaseClassifier):
    """A hard- or soft-margin support vector classifier; one-vs-one for several classes.

        maximise  Σα − ½ Σ Σ αᵢ αⱼ yᵢ yⱼ k(xᵢ, xⱼ)    subject to  0 ≤ α ≤ C,  Σ αᵢ yᵢ = 0

    Parameters
    ----------
    C : the price of a unit of slack. None or infinity gives a hard margin, and a
        `NotSeparableError` if there is none.
    kernel : "linear", "poly", "rbf", "sigmoid", "laplacian", "chi2", "precomputed", a function
        k(A, B) that returns the matrix between two sets of rows, or one k(x, z) of two vectors.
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

    def dual_qp(self, X: Any, y: Any, sample_weight: Any = None) -> DualQP:
        """The dual of two classes as P, q, G, h, A, b, ready for `cvxopt.solvers.qp(*result)`.

        There is one α for each row of X, and the second of the sorted classes is +1.
        """
        from cvxopt import matrix

        with self._team() as team:
            problem, gram = self._problem(X, y, sample_weight, team, centre=False)
            n = len(problem)
            if problem.hard and not problem.cap.all():
                raise ValueError("A hard margin has no bound to hold a row of weight 0 out with.")
            needed = 8 * n**2 * (5 if problem.hard else 7)  # K, then P and G in NumPy and cvxopt
            if needed > memory_bytes() // 2:
                raise ValueError(
                    f"dual_qp would need {needed / 2**30:,.1f} GB for the dense matrices of the "
                    f"{n:,} rows of X, over half the memory. Pass fewer rows, or call fit with "
                    'solver="qp", which solves the same problem in blocks.'
                )
            return DualQP(*(matrix(dense(M)) for M in six_matrices(problem, gram.matrix(team))))

    def certify(self, X: Any, y: Any, alpha: Any, sample_weight: Any = None) -> Certificate:
        """The certificate of anyone's multipliers, one for each row, judged by the duality gap."""
        return self._judge(X, y, alpha, sample_weight).certificate

    def _judge(self, X: Any, y: Any, alpha: Any, sample_weight: Any) -> Verdict:
        with self._team() as team:
            return judge(
                *self._problem(X, y, sample_weight, team, centre=True), alpha, self.tol, team
            )

    def _problem(
        self, X: Any, y: Any, sample_weight: Any, team: Team, centre: bool
    ) -> tuple[Problem, Gram]:
        """With a variable for each row of X, in their order."""
        spec = self._spec()
        data = clone(self)._training_set(spec, X, y, sample_weight)  # a fitted self stays as it is
        if (count := len(data.classes)) != 2:
            raise ValueError(f"y has {count} classes, and one dual has two. Pass the rows of two.")
        kernel, columns = spec.kernel_on(data.X, data.sample_weight, team)
        gram = exact_gram(kernel, data.X, team, columns, centre_linear=centre)
        gram.maths = NUMPYS  # so that nothing is compiled
        return spec.formulation.problem(np.arange(len(gram)), 2.0 * data.y - 1, data.weight), gram


@public
class SVC(SVM):
    """`SVM` under scikit-learn's name, from which `make_pipeline` names the step "svc"."""
