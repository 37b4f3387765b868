"""svmqp predict"""

import sys
from argparse import Namespace

from svmqp.cli import scores
from svmqp.cli.answers import as_text
from svmqp.cli.messages import note
from svmqp.cli.outputs import check_not_input, check_output, predictions_of
from svmqp.cli.predictor import Predictor
from svmqp.files.atomic import replacing
from svmqp.files.data.array_table import labels_file
from svmqp.files.data.table import Table
from svmqp.model.fitted import REGRESSORS
from svmqp.model.libsvm import with_extras


def run(options: Namespace) -> None:
    predictor = Predictor(options.model)
    sources = [options.data, options.model, labels_file(options.data, options.labels)]
    check_output(options.output, predictions_of(predictor.classes), sources, options.force)
    model, lines = with_extras(predictor.fitted.model), []
    offered = any(x is not None for x in (model.sigmoids, model.laplace_scale, model.density_marks))
    if options.probability and not offered:
        raise ValueError(f"{options.model} gives no probabilities; train it with -b 1")
    if offered and not options.probability:
        lines = ["Model supports probability estimates, but disabled in prediction."]
    elif model.laplace_scale is not None:
        lines = scores.laplace_lines(model.laplace_scale)

    table = predictor.read(options.data, options)
    check_not_input(options.output, table.files)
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
    found = predictor.answers(table, source, options.probability, options.first_index)
    if not table.rows:
        note(f"{source} has no rows of data", options.quiet)
    if table.gaps:
        note(f"{source}: its empty rows ({len(table.gaps):,}) get empty predictions", options.quiet)
    if table.y is None:
        results = []
    elif predictor.fitted.kind in REGRESSORS:
        lines = scores.regression_lines(found.values, table.targets())
        results = [f"{line} (regression)" for line in lines]
    else:
        results = [scores.accuracy_line(scores.matches(table, found.values, predictor.classes))]
    text = as_text(found, table, as_csv=(output or "").lower().endswith(".csv"))
    content = text.encode(errors="surrogateescape")  # file names need not be UTF-8
    if output is not None:
        with replacing(output) as stream:
            stream.write(content)
    return content, results
