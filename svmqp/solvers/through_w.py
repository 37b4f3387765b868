"""Hands the problem of SVM or SVR with a linear kernel to the loop for linear problems."""

import numpy as np

from svmqp import tuning
from svmqp.operators.linear import ThroughW
from svmqp.problem.losses import LinearProblem, Losses
from svmqp.problem.optimality import best_intercepts
from svmqp.runtime.arrays import Array
from svmqp.solvers.finishing import better
from svmqp.solvers.iterate import Iterate
from svmqp.solvers.loop import descend
from svmqp.solvers.run import Run
from svmqp.solvers.smo import SMO
from svmqp.solvers.weights_loop import LinearSolver, solve_together


def through_w(point: Iterate, tol: float, run: Run, rounds: float = np.inf) -> Iterate:
    """For a problem with finite caps whose only equality is Σβ = 0, and that holds no β fixed."""
    solver = _Solver(point, tol, run, rounds)
    solve_together([solver])
    found = solver.iterate()
    if run.limit_reached():
        return found
    if not found.is_proven(tol):  # Σβ was not 0. Making it so has parted β from w.
        found = better(found, found.of_beta_alone(), tol)
    if not found.is_proven(tol) or found.has_converged(tol) or found.violation <= tuning.EXACT:
        return found
    # No other method will follow a proof, but tiny decisions call for less than `tol`.
    run.methods.append("smo")
    return better(descend(found, SMO, tol, run), found, tol)


def briefly_through_w(point: Iterate, tol: float, run: Run) -> Iterate:
    """Where another method can take over."""
    return through_w(point, tol, run, tuning.TALL_ROUNDS)


class _Solver(LinearSolver):
    """Its intercept is free, and it is done when the point is proven as any other would be."""

    def __init__(self, start: Iterate, tol: float, run: Run, rounds: float) -> None:
        problem = start.problem
        assert isinstance(start.K, ThroughW)
        Z, row = start.K.for_linear_loop()
        self.start, self.row, self.tol, n = start, row, tol, Z.count
        # A variable that rises holds f above its target, and one that falls holds it below.
        losses = Losses(np.full(n, -np.inf), np.full(n, np.inf), np.zeros(n), squared=False)
        for edge, side in (losses.low, problem.sign > 0), (losses.high, problem.sign < 0):
            edge[row[side]] = problem.target[side]
        losses.cost[row] = problem.cap
        super().__init__(LinearProblem(losses, free_intercept=True), Z, run)
        self.aim, self.last_round = 0.0, run.iterations + rounds
        if start.beta.any():
            self.beta, self.image = np.bincount(row, start.beta, n), np.append(start.w, 0.0)
            self.w = np.append(start.w, start.conditions.intercepts[0] / Z.bias)

    def advance(self, f: Array) -> bool:
        """With no β free, the objective is flat in b up to the next kink, and the engines would
        creep there in steps of Σβ. So b goes straight to its best value for this w."""
        problem, size = self.start.problem, np.abs(self.beta)
        if size.any() and not ((size > 0) & (size < self.problem.losses.cost)).any():
            best = best_intercepts(problem.sign, problem.cap, problem.target - f[self.row])
            step = float(np.clip(0, *best))
            self.w, f = np.append(self.w[:-1], self.w[-1] + step / self.Z.bias), f + step
        return super().advance(f)

    def is_done(self) -> bool:
        if self.run.iterations >= self.last_round:
            return True
        if self.violation > self.tol:
            return False
        point = self.iterate()
        return bool(point.is_proven(self.tol) and point.has_converged(self.tol))

    def iterate(self) -> Iterate:
        problem, f = self.start.problem, self.f[self.row]
        beta: Array = problem.feasible(self.beta[self.row])
        gradient = problem.target - (f - self.Z.bias * self.w[-1])
        return self.start.but(beta=beta, gradient=gradient, w=self.w[:-1])
