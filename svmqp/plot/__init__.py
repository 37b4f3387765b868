"""Pictures of models, searches and digits. Each draws on `ax`, or a new figure, and returns it.

matplotlib loads on first use.
"""

from svmqp.plot.digits import mistakes, stages
from svmqp.plot.plane import boundary
from svmqp.plot.regression import tube
from svmqp.plot.search import search_map
from svmqp.plot.solver import convergence

__all__ = ["boundary", "convergence", "mistakes", "search_map", "stages", "tube"]
