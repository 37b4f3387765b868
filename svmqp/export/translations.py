"""The outputs of an estimator's graph. Each family of estimators has a class here."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from svmqp.estimators.base import BaseSVM, Estimator
from svmqp.estimators.parameters import calibrates
from svmqp.estimators.search import BaseSearch
from svmqp.export import class_outputs
from svmqp.export.decisions import decisions, linear_decisions
from svmqp.export.graph import Result, Value, in_blocks
from svmqp.kernels.functions import UserKernel
from svmqp.model.fitted import REGRESSORS, Fitted
from svmqp.model.libsvm import LibsvmModel, label_order
from svmqp.runtime.arrays import Array, Rows, shallow_copy


class Output(NamedTuple):
    name: str
    method: str  # of the estimator, which gives the same
    dtype: Any
    shape: tuple[int, ...]  # for one row
    has_votes: bool = False  # whether it jumps where a decision changes its sign


NUMBER = Output("variable", "predict", float, (1,))


class Translation(ABC):
    """A fitted estimator, as the export sees it."""

    estimator: Any  # whose methods the graph must agree with
    outputs: list[Output]

    @abstractmethod
    def graph(self, X: Value) -> list[Value]:
        """The outputs, from rows in float64."""

    @abstractmethod
    def undecided(self, X: Rows, allowed: Callable[[Array], float]) -> Array:
        """The rows so near a tie that the error `allowed` in such values may change their label."""


def translation_of(estimator: Any) -> Translation | None:
    """None if it is no estimator of ours."""
    if isinstance(estimator, BaseSearch):
        return translation_of(estimator._winner())
    if isinstance(estimator, BaseSVM):
        return KernelTranslation(estimator)
    return LinearTranslation(estimator) if isinstance(estimator, Estimator) else None


def _label_output(labels: Array) -> Output:
    dtype = object if labels.dtype.kind == "U" else labels.dtype
    return Output("label", "predict", dtype, (), has_votes=True)


def _lead(scores: Array) -> Array:
    """Of each row's best over its second best."""
    return np.diff(np.sort(scores), prepend=0)[:, -1]


class KernelTranslation(Translation):
    """The five formulations. Several classes vote in pairs."""

    def __init__(self, estimator: Any) -> None:
        fitted = estimator._fitted
        if isinstance(fitted.model.kernel, UserKernel):
            name = getattr(estimator.kernel, "__name__", repr(estimator.kernel))
            raise ValueError(
                f"Cannot export the kernel {name}: ONNX holds no Python function. Use a built-in "
                'kernel, or kernel="precomputed".'
            )
        # A large model may predict in float32, which changes no label. The graph never does.
        self.model = replace(fitted.model, precision="float64")
        self.estimator = shallow_copy(estimator)
        self.estimator._keep(replace(fitted, model=self.model))
        self.classes, functions = len(self.model.counts), len(self.model.intercept)
        self.is_calibrated = calibrates(estimator) and self.model.sigmoids is not None
        self.by_class = self.classes > 2 and estimator.decision_function_shape == "ovr"
        if fitted.kind in REGRESSORS:
            self.labels, self.outputs = None, [NUMBER]
            return
        self.labels = np.array([-1, 1] if fitted.classes is None else fitted.classes.tolist())
        columns = () if functions == 1 else (self.classes if self.by_class else functions,)
        self.outputs = [_label_output(self.labels)]
        if self.is_calibrated:
            self.outputs.append(Output("probabilities", "predict_proba", float, (self.classes,)))
        self.outputs.append(Output("decisions", "decision_function", float, columns, self.by_class))

    def graph(self, X: Value) -> list[Value]:
        X = _refusing(X, negative=self.model.kernel.name == "chi2")
        first, *others = in_blocks(X, self.estimator.n_features_in_, self._of_block)
        return [first if self.labels is None else X.graph("Gather", self.labels, first), *others]

    def _of_block(self, x: Value) -> tuple[list[Result], int]:
        f, widest = decisions(x, self.model)
        if self.labels is None:
            return [(f, float, (1,))], widest
        winner, *others = self._readings(f)
        numbers = [(v, float, out.shape) for v, out in zip(others, self.outputs[1:], strict=True)]
        return [(winner, np.int64, ()), *numbers], max(widest, self.classes**2)

    def _readings(self, f: Value) -> list[Value]:
        """The outputs as `Fitted` reads them off the decisions, with a position for the label."""
        model, classes, order = self.model, self.classes, label_order(self.model)
        shown = f.take(0) if classes <= 2 else f
        if self.by_class:
            shown = class_outputs.class_scores(f, classes)

        def first_best(scores: Value) -> Value:
            return f.graph("Gather", order, scores.take(order).argmax())

        if self.labels is not None and len(self.labels) == 1:  # f is 0, and the class certain
            return [f.argmax(), *[f + 1.0] * self.is_calibrated, shown]
        if self.is_calibrated:
            chances = class_outputs.probabilities(f, model.sigmoids, classes)
            return [first_best(chances), chances, shown]
        break_ties = getattr(self.estimator, "break_ties", True)
        if classes == 2 and isinstance(model, LibsvmModel) and not break_ties:
            return [first_best(class_outputs.votes(f.op("Neg"), order)), shown]
        if classes <= 2:
            return [(shown > 0.0).astype(np.int64), shown]
        if break_ties:
            scores = shown if self.by_class else class_outputs.class_scores(f, classes)
            return [scores.argmax(), shown]
        return [first_best(class_outputs.votes(f, order)), shown]

    def undecided(self, X: Rows, allowed: Callable[[Array], float]) -> Array:
        f = self.estimator._apply(Fitted.decisions, X)
        near = (np.abs(f) < allowed(f)).any(axis=1)
        if self.is_calibrated or (self.classes > 2 and self.estimator.break_ties):
            method = Fitted.probabilities if self.is_calibrated else Fitted.class_scores
            scores = self.estimator._apply(method, X)
            near |= _lead(scores) < allowed(scores)
        return near


class LinearTranslation(Translation):
    """LinearSVC and LinearSVR. Each class or label has a function, but two classes share one."""

    def __init__(self, estimator: Any) -> None:
        self.estimator, self.fitted = estimator, estimator._fitted
        self.labels, functions = None, len(self.fitted.intercept)
        if self.fitted.classes is None:
            self.outputs = [NUMBER]
            return
        columns = () if functions == 1 else (functions,)
        if self.fitted.multilabel:
            label = Output("label", "predict", np.int64, columns, has_votes=True)
        else:
            self.labels = np.array(self.fitted.classes.tolist())
            label = _label_output(self.labels)
        self.outputs = [label, Output("decisions", "decision_function", float, columns)]
        self.by_sign = self.fitted.multilabel or functions == 1

    def graph(self, X: Value) -> list[Value]:
        X = _refusing(X, negative=False)
        first, *others = in_blocks(X, self.estimator.n_features_in_, self._of_block)
        return [first if self.labels is None else X.graph("Gather", self.labels, first), *others]

    def _of_block(self, x: Value) -> tuple[list[Result], int]:
        f, widest = linear_decisions(x, self.fitted.coef, self.fitted.intercept)
        if self.fitted.classes is None:
            return [(f, float, (1,))], widest
        label, shown = self.outputs
        f = f if shown.shape else f.take(0)
        answer = (f > 0.0).astype(np.int64) if self.by_sign else f.argmax()
        return [(answer, np.int64, label.shape), (f, float, shown.shape)], widest

    def undecided(self, X: Rows, allowed: Callable[[Array], float]) -> Array:
        f = self.estimator._apply(type(self.fitted).decisions, X)
        return (np.abs(f).min(axis=1) if self.by_sign else _lead(f)) < allowed(f)


def _refusing(X: Value, negative: bool) -> Value:
    """X, or an error where `predict` would raise one, since a NaN would pass for a vote.

    ONNX has no assertion. An index out of bounds stands in, and the error shows the node's name.
    """
    Y = X.op("Sqrt") if negative else X
    is_bad = (Y - Y).sum(1).sum(0).op("IsNaN").astype(np.int64)
    name = "X must be finite" + " and not negative" * negative
    return X.op("Reshape", X.graph("Gather", [[0, 0]], is_bad, name=name))
