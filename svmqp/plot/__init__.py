"""Pictures of models, searches and digits. Each draws on `ax`, or a new figure, and returns it.

matplotlib loads on first use.
"""

from svmqp.plot.digits import mistakes, stages
from svmqp.plot.plane import boundary
from svmqp.plot.score_map import search_map
from svmqp.plot.solver import convergence
from svmqp.plot.tubes import tube

__all__ = ["boundary", "convergence", "mistakes", "search_map", "stages", "tube"]
