"""Problems with known optima, for testing any SVM solver.

for problem in svmqp.testing.problems():
    if problem.solvable:
        alpha = my_solver(problem.K, problem.y, problem.upper)
        svmqp.testing.assert_optimal(problem, alpha)
"""

from svmqp.testing.cases import KnownProblem, problems
from svmqp.testing.judge import assert_optimal

__all__ = ["KnownProblem", "assert_optimal", "problems"]
