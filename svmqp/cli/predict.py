"""svmqp predict"""

import sys
from argparse import Namespace

from svmqp.cli import preparing, scores
from svmqp.cli.answers import as_text
from svmqp.cli.messages import note
from svmqp.cli.outputs import check_output, predictions_of
from svmqp.cli.predictor import Predictor
from svmqp.files.atomic import replacing
from svmqp.files.data.array_table import labels_file
from svmqp.files.data.table import Table
from svmqp.model.fitted import REGRESSORS
from svmqp.runtime.arrays import Array


@preparing.on_chosen_device
def run(options: Namespace) -> None:
    predictor = Predictor(options.model)
    sources = [options.data, options.model, labels_file(options.data, options.labels)]
    options.output = None if options.output == "-" else options.output
    if options.decisions and (predictor.fitted.kind in REGRESSORS or len(predictor.classes) < 2):
        raise ValueError(f"{options.model} decides between no classes, so it has no --decisions")
    model, lines = predictor.model, []
    if model is None and predictor.fitted.multilabel:
        raise ValueError(f"{options.model} gives a row several labels; apply it with svmqp.load")
    chances = (model.sigmoids, model.laplace_scale, model.density_marks) if model else ()
    offered = any(x is not None for x in chances)
    if options.probability and not offered:
        remedy = "train it with -b 1" if model else "--decisions ranks the rows of a classifier"
        raise ValueError(f"{options.model} gives no probabilities; {remedy}")
    if offered and not options.probability:
        lines = ["Model supports probability estimates, but disabled in prediction."]
    elif model and model.laplace_scale is not None:
        lines = scores.laplace_lines(model.laplace_scale)

    table = predictor.read(options.data, options)
    kind = predictions_of(predictor.classes, [name for name, _ in table.carried])
    check_output(options.output, kind, [*sources, *table.files], options.force)
    text, results = predictions(predictor, table, options.data, options.output, options)
    if options.output is None:
        sys.stdout.buffer.write(text)
    if not options.quiet:
        for line in lines + results:
            print(line, file=sys.stdout if options.output else sys.stderr)


def predictions(
    predictor: Predictor, table: Table, source: str, output: str | None, options: Namespace
) -> tuple[bytes, list[str]]:
    """The predictions as text, written to `output` if there is one, and their scores."""
    found = predictor.answers(table, source, options)
    if not table.rows:
        note(f"{source} has no rows of data", options.quiet)
    if table.gaps:
        note(f"{source}: its empty rows ({len(table.gaps):,}) get empty predictions", options.quiet)
    results = [] if table.y is None else _score_lines(predictor, table, found.values)
    text = as_text(found, table, as_csv=(output or "").lower().endswith(".csv"))
    content = text.encode(errors="surrogateescape")  # file names need not be UTF-8
    if output is not None:
        with replacing(output) as stream:
            stream.write(content)
    return content, results


def _score_lines(predictor: Predictor, table: Table, predicted: Array) -> list[str]:
    if predictor.fitted.kind in REGRESSORS:
        both = predicted[table.labelled], table.targets()
        lines = [f"{line} (regression)" for line in scores.regression_lines(*both)]
        details = scores.regression_details(*both)
    else:
        truth, answer = scores.positions(table, predicted, predictor.classes)
        lines = [scores.accuracy_line(truth == answer)]
        details = scores.class_details(truth, answer, predictor.classes)
    return lines if table.is_libsvm else lines + details
