"""svmqp tune: what libsvm's easy.py does, with one model file as the result."""

import warnings
from argparse import Namespace
from typing import Any

import numpy as np
from sklearn.model_selection import KFold

import svmqp
from svmqp.cli import preparing
from svmqp.cli.arguments import UsageError
from svmqp.cli.messages import warn
from svmqp.cli.options import check_ranges
from svmqp.cli.outputs import check_output, model_path, predictions_of
from svmqp.cli.predict import predictions
from svmqp.cli.predictor import Predictor
from svmqp.errors import DataError
from svmqp.files.content import check_size
from svmqp.files.data.forms import compact
from svmqp.files.models.documents import Document, write_document
from svmqp.files.models.nodes import pipeline_node, ranges_node
from svmqp.files.models.objects import to_node
from svmqp.kernels.moments import is_wide
from svmqp.model.ranges import measure_ranges
from svmqp.runtime.arrays import Array


def run(options: Namespace) -> None:
    _check_options(options)
    sources = [options.test, options.labels, options.test_labels]
    path = model_path(options.model, options.data, ".svmqp", sources, options.force)
    table = preparing.read(options.data, options)
    if table.files:
        raise DataError(f"{options.data} holds pictures; use svmqp train --features")
    X, y = compact(table.X), preparing.targets(table, options)
    kind = predictions_of(np.unique(y).tolist() if options.kind == "SVM" else ())
    check_output(options.predictions, kind, [options.data, path, *sources], options.force)
    test = None
    if options.test:  # read now, so that a fault in it does not wait for the search
        known = {"columns": table.columns, "width": X.shape[1], "labels_file": options.test_labels}
        known |= {"label": None, "ignore": (), "keep": ()} if table.columns else {}
        test = preparing.read(options.test, options, part="test", needs_labels=False, **known)

    # 0 keeps sparse data sparse. chi2 takes no negative value, not even from a later, smaller one.
    is_chi2 = options.kernel == "chi2"
    ranges = measure_ranges(X, 0.0 if is_chi2 or is_wide(X) else -1.0, 1.0, clip=is_chi2)
    check_size(24.0 * len(y) * np.count_nonzero(ranges.filled), f"{options.data}, scaled,")
    with warnings.catch_warnings():
        for said_in_our_terms in ".* on the edge of the grid", "The labels look", ".* no support v":
            warnings.filterwarnings("ignore", said_in_our_terms)
        search = _search(options, y).fit(compact(ranges.apply(X)), y)
    for name in search.on_edge_:
        warn(f"the best {name} is on the edge of the grid; --log2{name[0].lower()} can extend it")

    names = table.columns and table.columns.names
    scaler = ranges_node(ranges, X.shape[1], np.array(names, object) if names else None)
    write_document(Document(pipeline_node([scaler, to_node(search)]), table.columns), path)
    lines = [_best_line(search, options), f"Output model: {path}"]
    if test is not None:
        output = options.predictions
        lines += predictions(Predictor(path), test, options.test, output, options)[1]
        lines += [f"Output prediction: {output}"] if output else []
    print(*lines, sep="\n")


def _check_options(options: Namespace) -> None:
    check_ranges(options)
    if options.kind not in ("SVM", "SVR"):
        raise UsageError("tune searches for C, so it takes -s 0 or -s 3")
    if options.kernel == "precomputed":
        raise UsageError("tune scales the features, which a precomputed kernel does not have")
    if options.kind == "SVR" and options.probability:
        raise UsageError("tune takes -b 1 only with -s 0")
    if options.predictions and not options.test:
        raise UsageError("--predictions needs a test file")


def _search(options: Namespace, y: Array) -> Any:
    parameters: dict[str, Any] = preparing.parameters(options, y) | {
        "n_jobs": options.threads,
        "verbose": False if options.quiet else None,
    }
    grid = {"Cs": options.log2c, "gammas": options.log2g}
    parameters |= {name: values for name, values in grid.items() if values}
    if options.kind == "SVM":
        if list((parameters["class_weight"] or {}).values()).count(0) == len(np.unique(y)) - 1:
            raise UsageError("only one class has any weight, so there is nothing to tune")
        return svmqp.SVMCV(cv=options.folds, **parameters)
    if len(y) < 2:
        raise DataError(f"{options.data}: cross-validation needs at least two rows")
    # Unshuffled, a file that is sorted by its target would be scored on extrapolation alone.
    folds = KFold(min(options.folds, len(y)), shuffle=True, random_state=0)
    return svmqp.SVRCV(cv=folds, scoring="neg_mean_squared_error", **parameters)


def _best_line(search: Any, options: Namespace) -> str:
    best, score = search.best_params_, search.best_score_
    tube = f", p={float(best['epsilon'])}" if "epsilon" in best else ""
    gamma = f", g={float(best['gamma'])}" if options.kernel != "linear" else ""
    result = f"rate={100 * score:g}" if options.kind == "SVM" else f"mean squared error={-score:g}"
    return f"Best c={float(best['C'])}{gamma}{tube} CV {result}"
