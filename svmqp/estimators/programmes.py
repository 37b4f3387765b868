"""An estimator's quadratic programmes, for any solver to work on, and the judge of its answer."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from sklearn.base import clone

from svmqp.kernels.choice import exact_gram
from svmqp.kernels.functions import Kernel, Linear
from svmqp.kernels.gram import Gram
from svmqp.kernels.loops import NUMPYS
from svmqp.problem.certificate import Certificate
from svmqp.problem.dual import Problem
from svmqp.problem.formulations import Classification, Formulation, Regression
from svmqp.problem.matrices import DualQP, six_matrices
from svmqp.problem.primal_matrices import PrimalQP, primal_matrices
from svmqp.runtime.arrays import Array, Rows, as_float, dense
from svmqp.runtime.hardware import memory_bytes
from svmqp.runtime.team import Team
from svmqp.training.judging import Verdict, judge
from svmqp.training.spec import FORMULATIONS, Spec


class Posed(NamedTuple):
    """The problem that an estimator poses on some data."""

    spec: Spec
    problem: Problem  # its variables are in the order of X, but a NuSVC's are sorted by class
    X: Rows  # of LinearSVC and LinearSVR, with the constant feature that carries the intercept
    kernel: Kernel
    weight: Array  # of each row of X
    place: Array  # where each variable is among the user's

    @property
    def cost(self) -> Array:
        """The price of each variable's slack. It is also its cap, unless the loss is squared."""
        if not self.spec.loss.startswith("squared"):
            return self.problem.cap
        return self.weight[self.problem.row] * self.spec.C

    @property
    def ridge(self) -> Array | None:
        """The loss Cξ² leaves α without a cap, and adds 1/(2C) to the diagonal of P."""
        if not self.spec.loss.startswith("squared"):
            return None
        return np.divide(0.5, self.cost, out=np.zeros(len(self.cost)), where=self.cost > 0)

    def gram(self, team: Team, centre: bool = False) -> Gram:
        gram = exact_gram(self.kernel, self.X, team, centre_linear=centre)
        gram.maths = NUMPYS  # so that nothing is compiled
        return gram

    def in_users_order(self) -> "Posed":
        """For the matrices alone: a group is then a list of variables, and no slice."""
        problem, order = self.problem, self.place.argsort()
        arrays = {name: getattr(problem, name)[order] for name in ("row", "sign", "cap", "target")}
        groups: Any = tuple(self.place[group] for group in problem.groups)
        problem = replace(problem, groups=groups, **arrays)
        return self._replace(problem=problem, place=self.place[order])


class Programmes:
    """For every estimator that solves one quadratic programme. None of its methods needs a fit."""

    def dual_qp(self, X: Any, y: Any = None, sample_weight: Any = None) -> DualQP:
        """State the dual problem as the six matrices that `cvxopt.solvers.qp` takes.

        It is: minimise ½αᵀPα + qᵀα subject to Gα ≤ h and Aα = b. There is one multiplier α for
        each row of X. A regression has two: first those for lying above the tube, then below.

        Parameters
        ----------
        X : array, data frame or sparse matrix of shape (rows, features)
            The training rows.
        y : array of shape (rows,)
            The targets, or two classes, of which the later in sorted order is +1.
            `OneClassSVM` ignores it.
        sample_weight : array of shape (rows,), optional
            A factor on each row's upper bound.

        Returns
        -------
        DualQP
            The named tuple `P, q, G, h, A, b` of dense cvxopt matrices.

        Raises
        ------
        ValueError
            If y has more than two classes, or the matrices would take over half the memory.

        Examples
        --------
        >>> import cvxopt
        >>> from svmqp import SVM
        >>> dual = SVM(kernel="linear").dual_qp([[-1], [1]], [0, 1])
        >>> answer = cvxopt.solvers.qp(*dual, options={"show_progress": False})
        >>> [round(alpha, 3) for alpha in answer["x"]]
        [0.5, 0.5]
        """
        posed = pose(self, X, y, sample_weight).in_users_order()
        problem, l1 = posed.problem, posed.spec.penalty == "l1"
        _require_bounds(problem.cap)
        n, features = len(problem), posed.X.shape[-1] if l1 else 0
        _require_memory("dual_qp", posed, n, (1 if problem.hard else 2) * n + 2 * features)

        with Team() as team:  # with ‖w‖₁ the dual has no ½‖Σαyx‖², but |Σαyx| ≤ 1 in each feature
            K = np.zeros((n, n)) if l1 else posed.gram(team).matrix(team)
        K = K if len(K) == n else np.tile(K, (2, 2))
        P, q, G, h, A, b = six_matrices(problem, K)
        if (ridge := posed.ridge) is not None:
            P[np.diag_indices(n)] += ridge
        if l1:
            w = dense(posed.X).T * problem.sign
            G, h = np.vstack([dense(G), w, -w]), np.concatenate([h, np.ones(2 * features)])
        return DualQP(*_for_cvxopt(P, q, G, h, A, b))

    def primal_qp(self, X: Any, y: Any = None, sample_weight: Any = None) -> PrimalQP:
        """State the primal problem of a linear model as the matrices of `cvxopt.solvers.qp`.

        It is: minimise ½xᵀPx + qᵀx subject to Gx ≤ h. The unknowns x are, in this order:

        - w, with one weight for each feature;
        - the intercept b. `LinearSVC` and `LinearSVR` have b / `intercept_scaling` here, if any;
        - of `NuSVC` the margin ρ, and of `NuSVR` the tube ε;
        - one slack ξ for each multiplier of `dual_qp`, unless the margin is hard;
        - with `penalty="l1"`, the absolute value of each weight.

        Parameters
        ----------
        X : array, data frame or sparse matrix of shape (rows, features)
            The training rows.
        y : array of shape (rows,)
            As for `dual_qp`.
        sample_weight : array of shape (rows,), optional
            A factor on the price of each row's slack.

        Returns
        -------
        PrimalQP
            The named tuple `P, q, G, h, A, b` of dense cvxopt matrices. A and b have no rows.

        Raises
        ------
        ValueError
            If the kernel is not "linear", and wherever `dual_qp` does.

        Examples
        --------
        >>> import cvxopt
        >>> from svmqp import SVM
        >>> primal = SVM(kernel="linear", C=None).primal_qp([[1], [5]], [0, 1])
        >>> w, b = cvxopt.solvers.qp(*primal, options={"show_progress": False})["x"]
        >>> round(w, 3), round(b, 3)
        (0.5, -1.5)
        """
        posed = pose(self, X, y, sample_weight).in_users_order()
        if not isinstance(posed.kernel, Linear):
            raise ValueError(
                f'primal_qp needs kernel="linear", for only then is w a vector of the features. '
                f"Got {posed.spec.kernel!r}; dual_qp takes any kernel."
            )
        _require_bounds(posed.cost)
        problem, l1 = posed.problem, posed.spec.penalty == "l1"
        n, d = len(problem), posed.X.shape[1]
        slacks = 0 if posed.cost.max() == np.inf else n
        _require_memory("primal_qp", posed, (1 + l1) * d + slacks, n + slacks + 2 * l1 * d)
        rows = dense(as_float(posed.X[problem.row]))
        matrices = primal_matrices(problem, rows, posed.cost, posed.ridge is not None, l1)
        return PrimalQP(*_for_cvxopt(*matrices))

    def certify(
        self, X: Any, y: Any = None, alpha: Any = None, sample_weight: Any = None
    ) -> Certificate:
        """Judge anyone's multipliers by the duality gap, to within this estimator's `tol`.

        Parameters
        ----------
        X : array, data frame or sparse matrix of shape (rows, features)
            The training rows.
        y : array of shape (rows,)
            As for `dual_qp`.
        alpha : array or cvxopt matrix
            An answer to `dual_qp`: one multiplier for each row, or two in a regression.
        sample_weight : array of shape (rows,), optional
            As for `dual_qp`.

        Returns
        -------
        Certificate
            Its `status` is "optimal", "not optimal" or "infeasible". It is "stationary" for an
            indefinite kernel, and "rounding" where float64 cannot tell.

        Raises
        ------
        ValueError
            If alpha has the wrong length or is not finite; or with `penalty="l1"`, where the
            multipliers do not tell w.

        Examples
        --------
        >>> from svmqp import SVM
        >>> model, X, y = SVM(kernel="linear"), [[-1], [1]], [0, 1]
        >>> model.certify(X, y, [0.5, 0.5]).status
        'optimal'
        >>> model.certify(X, y, [0.3, 0.3]).status
        'not optimal'
        """
        return verdict_on(self, X, y, alpha, sample_weight).certificate


def verdict_on(estimator: Any, X: Any, y: Any, alpha: Any, sample_weight: Any) -> Verdict:
    if alpha is None:
        raise ValueError("certify needs the multipliers. Without a y, write certify(X, alpha=...).")
    posed = pose(estimator, X, y, sample_weight)
    spec, problem = posed.spec, posed.problem
    if spec.penalty == "l1":
        raise ValueError(
            'certify cannot judge penalty="l1": the gap needs w, which does not follow from the '
            "multipliers there. Compare their objective with a fit's certificate_."
        )
    alpha = np.asarray(alpha, dtype=np.float64).ravel()
    if len(alpha) != len(problem) or not np.isfinite(alpha).all():
        layout = "one for each row of X"
        if len(problem) > posed.X.shape[0]:
            layout += " above the tube, then one for each below,"
        raise ValueError(
            f"alpha must be {len(problem)} finite numbers, {layout} and 0 off the support; got "
            f"{len(alpha)} numbers, {np.isfinite(alpha).sum()} of them finite."
        )
    with estimator._team() as team:
        # Where Σβ = 0, centring the features changes only the intercept, and saves digits.
        gram = posed.gram(team, centre=bool(problem.groups) and sum(problem.totals) == 0)
        return judge(problem, gram, alpha[posed.place], spec.tol, team, posed.ridge)


def pose(estimator: Any, X: Any, y: Any, sample_weight: Any) -> Posed:
    spec = estimator._spec()
    data = clone(estimator)._training_set(spec, X, y, sample_weight)  # a fitted one stays as it is
    if data.y.ndim == 2:
        raise ValueError("y has several labels, and one programme has one. Pass one column.")
    if data.class_count > 2:
        raise ValueError(
            f"y has {data.class_count} classes, and one programme has two. Pass the rows of two."
        )
    y, rows = 2.0 * data.y - 1 if spec.has_classes else data.y, np.arange(len(data.y))
    if spec.kind not in FORMULATIONS:
        return _without_equality(spec, data.X, y, data.weight)
    with estimator._team() as team:
        kernel, _ = spec.kernel_on(data.X, data.sample_weight, team)
    if spec.formulation.finds_margin:
        rows = y.argsort(kind="stable")
    problem = spec.formulation.problem(rows, y[rows], data.weight[rows])
    place = rows if len(problem) == len(rows) else np.arange(len(problem))
    return Posed(spec, problem, data.X, kernel, data.weight, place)


def _without_equality(spec: Spec, X: Rows, y: Array, weight: Array) -> Posed:
    """LinearSVC and LinearSVR. Their intercept is the weight of one more feature, so no sum of the
    multipliers is fixed."""
    assert spec.C is not None
    formulation: Formulation = (
        Classification(spec.C) if spec.has_classes else Regression(spec.C, spec.epsilon)
    )
    problem = formulation.problem(np.arange(len(y)), y, weight)
    if spec.loss.startswith("squared"):
        problem = replace(problem, cap=np.where(problem.cap > 0, np.inf, 0))
    if spec.fit_intercept:
        constant = np.full((len(y), 1), float(spec.intercept_scaling))
        X = sparse.hstack([X, constant], "csr") if sparse.issparse(X) else np.hstack([X, constant])
    problem = replace(problem, groups=(), totals=())
    return Posed(spec, problem, X, Linear(), weight, np.arange(len(problem)))


def _require_bounds(cap: Array) -> None:
    if cap.max() == np.inf and not cap.all():
        raise ValueError(
            "A hard margin or a squared loss has no upper bound with which to hold out a row of "
            f"weight 0. Leave out such rows; the first is row {cap.argmin()}."
        )


def _require_memory(method: str, posed: Posed, unknowns: int, inequalities: int) -> None:
    needed = 8 * unknowns * (3 * unknowns + 2 * inequalities)  # K; P and G in NumPy and in cvxopt
    if needed > memory_bytes() // 2:
        instead = ' with solver="qp"' if posed.spec.kind in FORMULATIONS else ""
        raise ValueError(
            f"{method} would need {needed / 2**30:,.1f} GB for the dense matrices of {unknowns:,} "
            f"unknowns, over half the memory. Pass a smaller X, or call fit{instead}, which "
            "solves the same problem in parts."
        )


def _for_cvxopt(*matrices: Any) -> list[Any]:
    from cvxopt import matrix

    return [matrix(np.asarray(dense(M), np.float64)) for M in matrices]
