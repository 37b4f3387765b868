"""Hands the problem of SVM or SVR with a linear kernel to the loop for linear problems."""

import numpy as np

from svmqp.operators.linear import InPlace
from svmqp.problem.losses import LinearProblem, Losses
from svmqp.runtime.arrays import Array
from svmqp.solvers.iterate import Iterate
from svmqp.solvers.run import Run
from svmqp.solvers.weights_loop import LinearSolver, solve_together


def through_w(point: Iterate, tol: float, run: Run) -> Iterate:
    """For a problem with finite caps whose only equality is Σβ = 0, and that holds no β fixed."""
    solver = _Solver(point, tol, run)
    solve_together([solver])
    return solver.iterate()


class _Solver(LinearSolver):
    """Its intercept is free, and it is done when the point is proven as any other would be."""

    def __init__(self, start: Iterate, tol: float, run: Run) -> None:
        problem, K = start.problem, start.K
        assert isinstance(K, InPlace)
        self.start, self.row, self.tol, n = start, K.row, tol, K.Z.count
        # A variable that rises holds f above its target, and one that falls holds it below.
        losses = Losses(np.full(n, -np.inf), np.full(n, np.inf), np.zeros(n), squared=False)
        for edge, side in (losses.low, problem.sign > 0), (losses.high, problem.sign < 0):
            edge[K.row[side]] = problem.target[side]
        losses.cost[K.row] = problem.cap
        super().__init__(LinearProblem(losses, free_intercept=True), K.Z, run)
        self.aim = 0.0
        if start.beta.any():
            self.beta, self.image = np.bincount(K.row, start.beta, n), np.append(start.w, 0.0)
            self.w = np.append(start.w, start.conditions.intercepts[0] / K.Z.bias)

    def is_done(self) -> bool:
        if self.violation > self.tol:
            return False
        point = self.iterate()
        return bool(point.is_proven(point.tolerance(self.tol)))

    def iterate(self) -> Iterate:
        problem, f = self.start.problem, self.f[self.row]
        beta: Array = problem.feasible(self.beta[self.row])
        gradient = problem.target - (f - self.Z.bias * self.w[-1])
        return self.start.but(beta=beta, gradient=gradient, w=self.w[:-1])
