"""svmqp train"""

from argparse import Namespace
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from svmqp.cli import inputs, scores
from svmqp.cli.arguments import UsageError
from svmqp.cli.fitting import FORMULATIONS, Trainer, extended
from svmqp.cli.messages import warn
from svmqp.cli.options import check_ranges
from svmqp.cli.outputs import check_not_input, model_path
from svmqp.cli.report import report
from svmqp.files.data.array_table import labels_file
from svmqp.files.data.forms import compact, kernel_matrix, shifted, square_width
from svmqp.files.data.table import Table
from svmqp.files.errors import DataError
from svmqp.files.models.documents import Document, write_document
from svmqp.files.models.libsvm_writer import check_labels, write_libsvm
from svmqp.files.models.names import CLASSIFIERS, REGRESSORS
from svmqp.files.models.record import Record
from svmqp.files.models.schema import pipeline_node, record_node
from svmqp.model.libsvm import density_marks, laplace_scale
from svmqp.runtime import machine
from svmqp.runtime.arrays import Array, Rows
from svmqp.runtime.team import Team
from svmqp.training.fit import Settings, deadline_after
from svmqp.training.precomputed import check_kernel_matrix


def run(options: Namespace) -> None:
    _check_options(options)
    path, sources = "", [labels_file(options.data, options.labels)]
    if not options.folds:
        path = model_path(options.model, options.data, ".model", sources, options.force)
    needs_labels, images = options.kind != "OneClassSVM", bool(options.features)
    table = inputs.read(options.data, options, needs_labels=needs_labels, images=images)
    check_not_input(path, table.files)
    y = inputs.targets(table, options)
    plain = table.is_libsvm and not options.features and not path.endswith(".svmqp")
    as_libsvm = options.format == "libsvm" if options.format else plain
    if as_libsvm and path and options.kind in CLASSIFIERS:
        check_labels(np.unique(y))

    front_end, serials = None, None
    if options.features:
        from svmqp.cli.front_ends import FrontEnd  # imports scikit-learn

        pixels = shifted(table.X, 0, square_width(table.X)) if table.is_libsvm else table.X
        front_end = FrontEnd(options.features, pixels, y, False if options.quiet else None)
    else:
        X, serials = _rows(table, options)
    features = front_end.features if front_end else lambda used: X

    if not options.folds:
        X = features(np.ones(len(y), bool))
    with Team(machine.thread_count(options.threads)) as team:
        trainer = _trainer(options, table, y, team)
        if options.folds:
            print(*_cross_validation(trainer, features, y, table, options.folds), sep="\n")
            return
        record = trainer.fit(X, y)
        if not record.machines:
            warn("only one class has any weight, so the model predicts it for every row")
        lines = [] if options.quiet else list(report(record, X, y, team))
        if options.probability and options.kind not in CLASSIFIERS:
            record = _with_error_model(record, trainer, X, y, lines)

    if serials is not None and record.machines:  # test files number their kernel values by these
        record = replace(record, model=replace(record.model, support=serials[record.model.support]))
        record = replace(record, shape=(int(serials.max()) + 1,) * 2)
    if table.columns and table.columns.names and not front_end:
        record = replace(record, feature_names=np.array(table.columns.names, object))
    columns = None if serials is not None else table.columns
    record = extended(record, first_index=columns.first_index if columns else 1)
    if as_libsvm:
        write_libsvm(record, path)
    else:
        steps = [*(front_end.nodes() if front_end else []), record_node(record)]
        write_document(Document(pipeline_node(steps), columns), path)
    if not options.quiet:
        print(*lines, sep="\n")


def _check_options(options: Namespace) -> None:
    check_ranges(options)
    if options.features and options.format == "libsvm":
        raise UsageError("libsvm's format has no place for --features; use --format svmqp")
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


def _trainer(options: Namespace, table: Table, y: Array, team: Team) -> Trainer:
    parameters = inputs.parameters(options, y)
    gamma: float | str
    C, gamma = (10.0, "scale") if options.features else (1.0, "auto")
    if table.is_libsvm and not options.features:  # libsvm divides by the highest index
        gamma = 1 / max(1, table.X.shape[1] - 1 + table.first_index)
    given = {"C": options.C or C, "nu": options.nu, "epsilon": options.epsilon}
    parameters |= {name: given[name] for name in FORMULATIONS[options.kind][1]}
    parameters["gamma"] = options.gamma or gamma
    settings = Settings(
        solver=options.solver,
        tol=options.tol,
        deadline=deadline_after(options.time_limit),
        cache_bytes=machine.cache_bytes(parameters["cache_size"]),
        verbose=False if options.quiet else None,
    )
    return Trainer(options.kind, parameters, settings, options.time_limit, team)


def _cross_validation(
    trainer: Trainer, features: Callable[[Array], Rows], y: Array, table: Table, folds: int
) -> list[str]:
    predicted = trainer.held_out(features, y, folds)
    if trainer.kind in REGRESSORS:
        return [f"Cross Validation {line}" for line in scores.regression_lines(predicted, y)]
    right = predicted == y
    if trainer.kind not in CLASSIFIERS and table.y is not None:
        right = scores.matches(table, predicted, scores.INSIDE_OR_OUT)
    return [f"Cross Validation Accuracy = {100 * right.mean():g}%"]


def _with_error_model(
    record: Record, trainer: Trainer, X: Rows, y: Array, lines: list[str]
) -> Record:
    """What -b 1 means where there are no classes."""
    if record.kind in REGRESSORS:
        scale = laplace_scale(y - trainer.held_out(lambda used: X, y, min(5, len(y))))
        lines += scores.laplace_lines(scale, gap=" ")
        return extended(record, laplace_scale=scale)
    model = record.model
    marks = density_marks(model.decisions(X, trainer.team)[:, 0], model.support[model.coef[0] < 1])
    if marks is None:
        warn("fewer than 5 rows lie on one side of the boundary, so there are no probabilities")
    return extended(record, density_marks=marks)
