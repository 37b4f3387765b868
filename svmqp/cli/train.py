"""svmqp train"""

from argparse import Namespace
from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from svmqp.cli import preparing, scores
from svmqp.cli.arguments import UsageError
from svmqp.cli.fitting import dealt_folds, extended, fit_as_libsvm, fit_one_vs_rest, held_out
from svmqp.cli.messages import warn
from svmqp.cli.options import TUBE, check_model_options
from svmqp.cli.outputs import check_not_input, model_path
from svmqp.cli.report import linear_report, report
from svmqp.cli.steps import FrontEnd, TableSteps
from svmqp.errors import DataError
from svmqp.files.data.array_table import labels_file
from svmqp.files.data.forms import compact, kernel_matrix, shifted, square_width
from svmqp.files.data.table import Columns, Table
from svmqp.files.models.documents import Document, write_document
from svmqp.files.models.libsvm_writer import check_labels, refusal, write_libsvm
from svmqp.files.models.names import KERNELS, KINDS, LINEAR_TYPES
from svmqp.files.models.nodes import Node, fitted_node, pipeline_node
from svmqp.model.fitted import CLASSIFIERS, REGRESSORS, Fitted
from svmqp.model.libsvm import density_marks, laplace_scale
from svmqp.runtime import hardware
from svmqp.runtime.arrays import Array, Rows
from svmqp.runtime.team import Team
from svmqp.training.spec import FORMULATIONS, Spec

PICTURE_C = 10.0  # digits are all but separable by a front-end's features, so errors may cost more
ERROR_FOLDS = 5  # from which a regression learns the spread of its errors, as in libsvm


class Prepared(NamedTuple):
    X: Rows
    by_fold: Rows | Callable[[Array], Rows]  # X, or what gives it from a fold's training rows
    nodes: list[Node]  # of the steps before the SVM
    columns: Columns | None
    serials: Array | None = None  # of a precomputed kernel: each row's column in test files


@preparing.on_chosen_device
def run(options: Namespace) -> None:
    _check_options(options)
    path, sources = "", [labels_file(options.data, options.labels)]
    if not options.folds:
        path = model_path(options.model, options.data, ".model", sources, options.force)
    images, is_matrix = bool(options.features), options.kernel == "precomputed"
    hints = {"images": images, "numbers_only": images or is_matrix}
    table = preparing.read(
        options.data, options, needs_labels=options.kind != "OneClassSVM", **hints
    )
    check_not_input(path, table.files)
    y = preparing.targets(table, options)
    is_libsvm = table.is_libsvm and not images
    plain = is_libsvm and options.kind in KINDS and options.kernel in KERNELS
    plain = plain and not path.endswith(".svmqp")
    as_libsvm = options.format == "libsvm" if options.format else plain
    if as_libsvm and path and table.is_raw:
        raise refusal("it has no place for the encoding of text and gaps")
    if as_libsvm and path and options.kind in CLASSIFIERS:
        check_labels(np.unique(y))

    rows = _prepared(table, y, options)
    spec = _spec(options, table, y)
    with Team(hardware.thread_count(options.threads)) as team:
        if options.folds:
            folds = dealt_folds(y, options.folds, spec.kind in CLASSIFIERS)
            predicted = held_out(spec, rows.by_fold, y, folds, team)
            print(*_cross_validation_lines(spec, predicted, y, table), sep="\n")
            return
        fitted: Any
        if spec.kind in LINEAR_TYPES:
            lines = linear_report(fitted := fit_one_vs_rest(spec, rows.X, y, team))
        else:
            fitted, lines = _fit_with_kernel(spec, rows, y, options, is_libsvm, team)

    if not rows.nodes:
        fitted = replace(fitted, feature_names=table.feature_names)
    if as_libsvm:
        write_libsvm(fitted, path)
    else:
        model = pipeline_node([*rows.nodes, fitted_node(fitted)])
        write_document(Document(model, rows.columns), path)
    if not options.quiet:
        print(*lines, sep="\n")


def _fit_with_kernel(
    spec: Spec, rows: Prepared, y: Array, options: Namespace, is_libsvm: bool, team: Team
) -> tuple[Fitted, list[str]]:
    fitted = fit_as_libsvm(spec, rows.X, y, team)
    if fitted.evidence is None:
        warn("only one class has any weight, so the model predicts it for every row")
    lines = [] if options.quiet else report(fitted, rows.X, y, team, is_libsvm)
    if options.probability and options.kind not in CLASSIFIERS:
        fitted = _with_error_model(fitted, spec, rows, y, lines, team)
    if (serials := rows.serials) is not None and fitted.evidence:
        fitted = replace(fitted, model=replace(fitted.model, support=serials[fitted.model.support]))
        fitted = replace(fitted, shape=(int(serials.max()) + 1,) * 2)
    return extended(fitted, first_index=rows.columns.first_index if rows.columns else 1), lines


def _check_options(options: Namespace) -> None:
    check_model_options(options)
    if options.epsilon is None and options.kind == "SVR":
        options.epsilon = TUBE
    if options.features and options.format == "libsvm":
        raise UsageError("libsvm's format has no place for --features; use --format svmqp")
    if options.kernel not in KERNELS and options.format == "libsvm":
        raise UsageError(f"libsvm's format has no {options.kernel} kernel; use --format svmqp")
    if options.features and options.kernel == "precomputed":
        raise UsageError("--features needs images, not a precomputed kernel")
    if options.features == "cnn" and options.kind not in CLASSIFIERS:
        raise UsageError("--features cnn learns from classes, so it needs -s 0, -s 1 or linear_svc")
    if options.kind == "NuSVR" and np.inf == options.C:
        raise UsageError("-s 4 needs a finite -c")


def _prepared(table: Table, y: Array, options: Namespace) -> Prepared:
    if options.features:
        pixels = shifted(table.X, 0, square_width(table.X)) if table.is_libsvm else table.X
        front_end = FrontEnd(options.features, pixels, y, False if options.quiet else None)
        if options.folds:  # a CNN of all rows would be trained for nothing
            return Prepared(None, front_end.features, [], None)
        X = front_end.features()
        return Prepared(X, X, front_end.nodes(), table.columns)
    if table.files:
        raise DataError(f"{options.data} holds pictures; add --features hog, multiscale or cnn")
    if options.kernel == "precomputed":
        K, serials = kernel_matrix(table) if table.is_libsvm else (compact(table.X), None)
        return Prepared(K, K, [], None if table.is_libsvm else table.columns, serials)
    steps = TableSteps(table, options.data)
    X = preparing.all_features(steps, options)
    if table.columns and not table.is_libsvm:
        preparing.check_scales(X, options)
    return Prepared(X, steps.features if table.is_raw else X, steps.nodes(), steps.columns())


def _spec(options: Namespace, table: Table, y: Array) -> Spec:
    parameters = preparing.parameters(options, y)
    gamma: float | str
    C, gamma = (PICTURE_C, "scale") if options.features else (1.0, "auto")
    if table.is_libsvm and not options.features:  # libsvm divides by the highest index
        gamma = 1 / max(1, table.X.shape[1] - 1 + table.first_index)
    given = {"C": options.C or C, "nu": options.nu, "epsilon": options.epsilon}
    if options.kind in LINEAR_TYPES:
        parameters["C"] = given["C"]
    else:
        parameters |= {name: given[name] for name in FORMULATIONS[options.kind][1]}
        parameters["gamma"] = options.gamma or gamma
    verbose = False if options.quiet else None
    return Spec.of(options.kind, parameters, time_limit=options.time_limit, verbose=verbose)


def _cross_validation_lines(spec: Spec, predicted: Array, y: Array, table: Table) -> list[str]:
    if spec.kind in CLASSIFIERS or spec.kind in REGRESSORS:
        right, details = predicted == y, scores.held_out_details(spec.kind, predicted, y)
    elif table.y is None:
        right, details = predicted == y, []
    else:
        truth, answer = scores.positions(table, predicted, scores.INSIDE_OR_OUT)
        right, details = truth == answer, scores.class_details(truth, answer, scores.INSIDE_OR_OUT)
    is_number = spec.kind in REGRESSORS
    lines = (
        scores.regression_lines(predicted, y)
        if is_number
        else [f"Accuracy = {100 * right.mean():g}%"]
    )
    return [f"Cross Validation {line}" for line in lines] + details * (not table.is_libsvm)


def _with_error_model(
    fitted: Fitted, spec: Spec, rows: Prepared, y: Array, lines: list[str], team: Team
) -> Fitted:
    """What -b 1 means where there are no classes."""
    if fitted.kind in REGRESSORS:
        folds = dealt_folds(y, min(ERROR_FOLDS, len(y)), are_classes=False)
        scale = laplace_scale(y - held_out(spec, rows.by_fold, y, folds, team))
        lines += scores.laplace_lines(scale, gap=" ")
        return extended(fitted, laplace_scale=scale)
    model = fitted.model
    marks = density_marks(fitted.decisions(rows.X, team)[:, 0], model.support[model.coef[0] < 1])
    if marks is None:
        warn("fewer than 5 rows lie on one side of the boundary, so there are no probabilities")
    return extended(fitted, density_marks=marks)
