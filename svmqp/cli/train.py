"""svmqp train"""

from argparse import Namespace
from dataclasses import replace
from typing import Any

import numpy as np

from svmqp.cli import preparing, scores
from svmqp.cli.arguments import UsageError
from svmqp.cli.fitting import extended, fit_as_libsvm, held_out
from svmqp.cli.messages import warn
from svmqp.cli.options import check_ranges
from svmqp.cli.outputs import check_not_input, model_path
from svmqp.cli.report import report
from svmqp.errors import DataError
from svmqp.files.data.array_table import labels_file
from svmqp.files.data.forms import compact, kernel_matrix, shifted, square_width
from svmqp.files.data.table import Table
from svmqp.files.models.documents import Document, write_document
from svmqp.files.models.libsvm_writer import check_labels, write_libsvm
from svmqp.files.models.names import KERNELS
from svmqp.files.models.nodes import Node, fitted_node, pipeline_node
from svmqp.kernels.given import check_kernel_matrix
from svmqp.model.fitted import CLASSIFIERS, REGRESSORS, Fitted
from svmqp.model.libsvm import density_marks, laplace_scale
from svmqp.runtime import hardware
from svmqp.runtime.arrays import Array, Rows
from svmqp.runtime.team import Team
from svmqp.training.spec import FORMULATIONS, Spec

PICTURE_C = 10.0  # digits are all but separable by a front-end's features, so errors may cost more
ERROR_FOLDS = 5  # from which a regression learns the spread of its errors, as in libsvm


def run(options: Namespace) -> None:
    _check_options(options)
    path, sources = "", [labels_file(options.data, options.labels)]
    if not options.folds:
        path = model_path(options.model, options.data, ".model", sources, options.force)
    needs_labels, images = options.kind != "OneClassSVM", bool(options.features)
    table = preparing.read(options.data, options, needs_labels=needs_labels, images=images)
    check_not_input(path, table.files)
    y = preparing.targets(table, options)
    fits_libsvm = table.is_libsvm and not options.features and options.kernel in KERNELS
    plain = fits_libsvm and not path.endswith(".svmqp")
    as_libsvm = options.format == "libsvm" if options.format else plain
    if as_libsvm and path and options.kind in CLASSIFIERS:
        check_labels(np.unique(y))

    front_end, serials = None, None
    if options.features:
        pixels = shifted(table.X, 0, square_width(table.X)) if table.is_libsvm else table.X
        front_end = FrontEnd(options.features, pixels, y, False if options.quiet else None)
    else:
        X, serials = _rows(table, options)
    if front_end and not options.folds:
        X = front_end.features(np.ones(len(y), bool))

    spec = _spec(options, table, y)
    with Team(hardware.thread_count(options.threads)) as team:
        if options.folds:
            predicted = held_out(
                spec, front_end.features if front_end else X, y, options.folds, team
            )
            print(*_cross_validation_lines(spec, predicted, y, table), sep="\n")
            return
        fitted = fit_as_libsvm(spec, X, y, team)
        if fitted.evidence is None:
            warn("only one class has any weight, so the model predicts it for every row")
        lines = [] if options.quiet else list(report(fitted, X, y, team))
        if options.probability and options.kind not in CLASSIFIERS:
            fitted = _with_error_model(fitted, spec, X, y, lines, team)

    if serials is not None and fitted.evidence:  # test files number their kernel values by these
        fitted = replace(fitted, model=replace(fitted.model, support=serials[fitted.model.support]))
        fitted = replace(fitted, shape=(int(serials.max()) + 1,) * 2)
    if table.columns and table.columns.names and not front_end:
        fitted = replace(fitted, feature_names=np.array(table.columns.names, object))
    columns = None if serials is not None else table.columns
    fitted = extended(fitted, first_index=columns.first_index if columns else 1)
    if as_libsvm:
        write_libsvm(fitted, path)
    else:
        steps = [*(front_end.nodes() if front_end else []), fitted_node(fitted)]
        write_document(Document(pipeline_node(steps), columns), path)
    if not options.quiet:
        print(*lines, sep="\n")


def _check_options(options: Namespace) -> None:
    check_ranges(options)
    if options.features and options.format == "libsvm":
        raise UsageError("libsvm's format has no place for --features; use --format svmqp")
    if options.kernel not in KERNELS and options.format == "libsvm":
        raise UsageError(f"libsvm's format has no {options.kernel} kernel; use --format svmqp")
    if options.features and options.kernel == "precomputed":
        raise UsageError("--features needs images, not a precomputed kernel")
    if options.features == "cnn" and options.kind not in CLASSIFIERS:
        raise UsageError("--features cnn learns from classes, so it needs -s 0 or -s 1")
    if options.kind == "NuSVR" and np.inf == options.C:
        raise UsageError("-s 4 needs a finite -c")


def _rows(table: Table, options: Namespace) -> tuple[Rows, Array | None]:
    """X and, for a precomputed kernel in libsvm text, the column that stands for each row."""
    if table.files:
        raise DataError(f"{options.data} holds pictures; add --features hog, multiscale or cnn")
    if options.kernel != "precomputed":
        return compact(table.X), None
    K, serials = kernel_matrix(table) if table.is_libsvm else (compact(table.X), None)
    check_kernel_matrix(K)
    return K, serials


def _spec(options: Namespace, table: Table, y: Array) -> Spec:
    parameters = preparing.parameters(options, y)
    gamma: float | str
    C, gamma = (PICTURE_C, "scale") if options.features else (1.0, "auto")
    if table.is_libsvm and not options.features:  # libsvm divides by the highest index
        gamma = 1 / max(1, table.X.shape[1] - 1 + table.first_index)
    given = {"C": options.C or C, "nu": options.nu, "epsilon": options.epsilon}
    parameters |= {name: given[name] for name in FORMULATIONS[options.kind][1]}
    parameters["gamma"] = options.gamma or gamma
    verbose = False if options.quiet else None
    return Spec.of(options.kind, parameters, time_limit=options.time_limit, verbose=verbose)


def _cross_validation_lines(spec: Spec, predicted: Array, y: Array, table: Table) -> list[str]:
    if spec.kind in REGRESSORS:
        return [f"Cross Validation {line}" for line in scores.regression_lines(predicted, y)]
    right = predicted == y
    if spec.kind not in CLASSIFIERS and table.y is not None:
        right = scores.matches(table, predicted, scores.INSIDE_OR_OUT)
    return [f"Cross Validation Accuracy = {100 * right.mean():g}%"]


def _with_error_model(
    fitted: Fitted, spec: Spec, X: Rows, y: Array, lines: list[str], team: Team
) -> Fitted:
    """What -b 1 means where there are no classes."""
    if fitted.kind in REGRESSORS:
        scale = laplace_scale(y - held_out(spec, X, y, min(ERROR_FOLDS, len(y)), team))
        lines += scores.laplace_lines(scale, gap=" ")
        return extended(fitted, laplace_scale=scale)
    model = fitted.model
    marks = density_marks(fitted.decisions(X, team)[:, 0], model.support[model.coef[0] < 1])
    if marks is None:
        warn("fewer than 5 rows lie on one side of the boundary, so there are no probabilities")
    return extended(fitted, density_marks=marks)


class FrontEnd:
    """The steps that --features puts before the SVM.

    It always centres the digits first, so that a model of MNIST also reads photographs.
    """

    def __init__(self, name: str, images: Any, y: Array, verbose: bool | None) -> None:
        from svmqp.features import CNN, HOG, CenterDigit  # imports scikit-learn

        self.y, self.centring = y, CenterDigit()
        self.digits = self.centring.fit_transform(images)
        self.step: Any = CNN(verbose=verbose)
        self.fixed = None
        if name != "cnn":  # these learn nothing, so every fold has the same features
            self.step = HOG.multiscale() if name == "multiscale" else HOG()
            self.fixed = self.step.transform(self.digits)

    def features(self, used: Array) -> Array:
        """The features of all images, learnt from those that `used` marks."""
        if self.fixed is not None:
            return self.fixed
        return self.step.fit(self.digits[used], self.y[used]).transform(self.digits)

    def nodes(self) -> list[Node]:
        from svmqp.files.models.objects import to_node

        return [to_node(self.centring), to_node(self.step)]
