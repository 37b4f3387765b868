"""Problems with known optima, for testing and grading any SVM solver.

`grade(solver)` runs a solver on all of `problems()`. `assert_optimal` checks one answer.
"""

from svmqp.testing.cases import KnownProblem, problems
from svmqp.testing.grading import grade
from svmqp.testing.judge import assert_optimal
from svmqp.testing.marks import Report, Result

__all__ = ["KnownProblem", "Report", "Result", "assert_optimal", "grade", "problems"]
