"""svmqp tune: what libsvm's easy.py does, with one model file as the result."""

from argparse import Namespace
from pathlib import Path
from typing import Any

import numpy as np

from svmqp.cli import preparing, scores
from svmqp.cli.arguments import UsageError
from svmqp.cli.fitting import dealt_folds, held_out
from svmqp.cli.fold_search import sampled_rows, scoring_for, searched, searched_linear
from svmqp.cli.messages import note, warn
from svmqp.cli.options import METRICS, TOLERANCE, check_model_options
from svmqp.cli.outputs import MAP, MAP_TITLE, check_output, model_path, predictions_of
from svmqp.cli.predict import predictions
from svmqp.cli.predictor import Predictor
from svmqp.cli.steps import TableSteps
from svmqp.errors import DataError
from svmqp.files.atomic import replacing
from svmqp.files.models.documents import Document, write_document
from svmqp.files.models.names import LINEAR_TYPES
from svmqp.files.models.nodes import pipeline_node
from svmqp.files.models.objects import to_node
from svmqp.model.fitted import CLASSIFIERS
from svmqp.runtime.arrays import Array
from svmqp.runtime.hardware import thread_count
from svmqp.runtime.optional import require
from svmqp.runtime.team import Team
from svmqp.training.spec import Spec

MAP_FORMATS = (".png", ".svg", ".pdf")
# Searched in about a minute. A regression has three tubes to try, and two variables for each row.
SEARCH_ROWS = {"SVM": 10_000, "SVR": 2_000}


@preparing.on_chosen_device
def run(options: Namespace) -> None:
    _check_options(options)
    sources = [options.test, options.labels, options.test_labels]
    path = model_path(options.model, options.data, ".svmqp", sources, options.force)
    sources += [options.data, path]
    check_output(options.map, MAP, [*sources, options.predictions], options.force)
    table = preparing.read(options.data, options)
    if table.files:
        raise DataError(f"{options.data} holds pictures; use svmqp train --features")
    y, steps = preparing.targets(table, options), TableSteps(table, options.data, options.kernel)
    kind = predictions_of(np.unique(y).tolist() if options.kind in CLASSIFIERS else ())
    check_output(options.predictions, kind, sources, options.force)
    preparing.all_features(steps, options)
    nodes, columns = steps.nodes(), steps.columns()
    test = None
    if options.test:  # read now, so that a fault in it does not wait for the search
        known = {"columns": columns, "width": steps.X.shape[1], "labels_file": options.test_labels}
        known |= {"sheet": options.test_sheet or options.sheet}
        known |= {"label": None, "ignore": (), "keep": (), "categorical": ()} if columns else {}
        test = preparing.read(options.test, options, part="test", needs_labels=False, **known)

    parameters, rows = _parameters(options, y), _rows_to_search(y, table.is_libsvm, options)
    is_linear = options.kind in LINEAR_TYPES
    method: Any = searched_linear if is_linear else searched
    search = method(options, parameters, steps.features, y, rows)
    for name in search.on_edge_:
        warn(f"the best {name} is on the edge of the grid; --log2{name[0].lower()} can extend it")
    saved = to_node(search.best_estimator_ if is_linear else search)
    write_document(Document(pipeline_node([*nodes, saved]), columns), path)

    lines = [_best_line(search, options)]
    if not table.is_libsvm:
        lines += _held_out_lines(search.best_estimator_, steps, y, options)
    lines.append(f"Output model: {path}")
    if options.map:
        _draw_map(search, options)
        lines.append(f"Output map: {options.map}")
    if test is not None:
        output = options.predictions
        lines += predictions(Predictor(path), test, options.test, output, options)[1]
        lines += [f"Output prediction: {output}"] if output else []
    print(*lines, sep="\n")


def _check_options(options: Namespace) -> None:
    check_model_options(options)
    if options.kind not in METRICS:
        raise UsageError("tune searches for C, so it takes -s 0 or -s 3, or a linear type")
    if options.kernel == "precomputed":
        raise UsageError("tune scales the features, which a precomputed kernel does not have")
    if options.kind == "SVR" and options.probability:
        raise UsageError("tune takes -b 1 only with -s 0")
    if options.predictions and not options.test:
        raise UsageError("--predictions needs a test file")
    if options.data == options.test == "-":
        raise UsageError("standard input can be read only once; give DATA or TEST as a file")
    metrics = METRICS[options.kind]
    is_balanced = options.balanced and options.kind in CLASSIFIERS
    options.metric = options.metric or ("balanced_accuracy" if is_balanced else metrics[0])
    if options.metric not in metrics:
        raise UsageError(f"the metrics of this type are {', '.join(metrics)}; not {options.metric}")
    if options.map:
        if Path(options.map).suffix.lower() not in MAP_FORMATS:
            raise UsageError(f"the name of the map must end in {', '.join(MAP_FORMATS)}")
        require("matplotlib", package="matplotlib", needed_by="--map")


def _parameters(options: Namespace, y: Array) -> dict[str, Any]:
    parameters: dict[str, Any] = preparing.parameters(options, y) | {
        "scoring": scoring_for(options.metric, y, options.folds),
        "n_jobs": options.threads,
        "verbose": False if options.quiet else None,
    }
    if options.tol is None and options.kind == "SVR":  # it has the unit of the targets
        parameters["tol"] = TOLERANCE * (float(y.std()) or 1)
    weights = parameters.get("class_weight")
    if isinstance(weights, dict) and list(weights.values()).count(0) == len(np.unique(y)) - 1:
        raise UsageError("only one class has any weight, so there is nothing to tune")
    grid = {"Cs": options.log2c, "gammas": options.kind not in LINEAR_TYPES and options.log2g}
    return parameters | {name: values for name, values in grid.items() if values}


def _rows_to_search(y: Array, is_libsvm: bool, options: Namespace) -> Array:
    """A kernel's search takes time as the square of the rows, and its answer hardly changes."""
    is_as_libsvm = is_libsvm or options.log2c or options.log2g
    takes_all = is_as_libsvm or options.kind in LINEAR_TYPES
    most = options.search_rows or (len(y) if takes_all else SEARCH_ROWS[options.kind])
    rows = sampled_rows(y, most, options.kind in CLASSIFIERS)
    if len(rows) < len(y):
        remark = f"searching on {len(rows):,} of the {len(y):,} rows, and training on all"
        note(f"{remark}; --search-rows changes that", options.quiet)
    return rows


def _best_line(search: Any, options: Namespace) -> str:
    best, score = search.best_params_, search.best_score_
    tube = f", p={float(best['epsilon'])}" if "epsilon" in best else ""
    gamma = f", g={float(best['gamma'])}" if options.kernel != "linear" else ""
    result = {
        "accuracy": f"rate={100 * score:g}",
        "mse": f"mean squared error={-score:g}",
        "mae": f"mean absolute error={-score:g}",
    }.get(options.metric, f"{options.metric}={score:g}")
    return f"Best c={float(best['C'])}{gamma}{tube} CV {result}"


def _held_out_lines(winner: Any, steps: TableSteps, y: Array, options: Namespace) -> list[str]:
    folds = dealt_folds(y, min(options.folds, len(y)), options.kind in CLASSIFIERS)
    with Team(thread_count(options.threads)) as team:
        predicted = held_out(
            Spec.of(options.kind, winner.get_params()), steps.features, y, folds, team
        )
    return scores.held_out_details(options.kind, predicted, y)


def _draw_map(search: Any, options: Namespace) -> None:
    from matplotlib.figure import Figure  # unlike pyplot, it needs no screen

    from svmqp.plot import search_map

    figure, format = Figure(layout="constrained"), Path(options.map).suffix[1:].lower()
    search_map(search, ax=figure.subplots())
    is_error = options.metric in ("mse", "mae")
    figure.axes[-1].set_ylabel(f"cross-validated {options.metric}" + ", negated" * is_error)
    with replacing(options.map) as stream:
        figure.savefig(stream, format=format, dpi=150, metadata={"Title": MAP_TITLE})
