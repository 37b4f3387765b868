"""Our solvers beside the textbook cvxopt call and libsvm: `python -m svmqp.bench`."""

from svmqp.bench.command import main

__all__ = ["main"]
