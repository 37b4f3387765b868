"""svmqp scale"""

import sys
from argparse import Namespace
from collections.abc import Iterator

import numpy as np

from svmqp.cli.arguments import UsageError
from svmqp.cli.messages import warn
from svmqp.cli.outputs import RANGES, SCALED, check_output
from svmqp.errors import DataError
from svmqp.files.atomic import replacing
from svmqp.files.data.forms import shifted
from svmqp.files.data.libsvm_text import format_lines
from svmqp.files.data.reading import read_libsvm
from svmqp.files.range_file import Scaling, read_scaling, write_scaling
from svmqp.preprocessing.ranges import Ranges, measure_ranges
from svmqp.runtime.arrays import Array, Rows, slices

PIECE_VALUES = 2**20  # scaled at a time: about 12 MB of text


def run(options: Namespace) -> None:
    for lower, upper in [(options.lower, options.upper), options.targets or (0, 1)]:
        if not lower < upper:
            raise UsageError(f"the lower limit, {lower:g}, must be below the upper, {upper:g}")
    check_output(options.save, RANGES, [options.data], options.force)
    sources = [options.data, options.save, options.restore]
    check_output(options.output, SCALED, sources, options.force)
    restored = read_scaling(options.restore) if options.restore else None
    table = read_libsvm(options.data, options.encoding)
    if not table.rows and not restored:
        raise DataError(f"{options.data} is empty: it has no rows of data")

    # From here on a column's number is its index in the files.
    y, first = table.targets(), table.first_index
    listed = int(restored.x.columns.max(initial=0)) + 1 if restored else 0
    X = shifted(table.X, first, max(table.X.shape[1] + first, listed))
    x_ranges = restored.x if restored else measure_ranges(X, options.lower, options.upper)
    scaling = Scaling(x_ranges, (restored and restored.y) or _label_ranges(y, options))
    if restored and len(unseen := np.setdiff1d(X.indices[X.data != 0], x_ranges.columns)):
        warn(f"{options.restore} lacks {len(unseen)} features, such as {unseen[0]}; they become 0")
    filled = int(x_ranges.filled.sum())
    if filled * len(y) > 2 * X.nnz and x_ranges.lower != 0:
        warn("scaling fills in the zeros of this sparse file; -l 0 would keep it sparse")

    if options.save:
        write_scaling(scaling, options.save)
    pieces = _scaled_text(X, y, scaling, filled)
    if options.output:
        with replacing(options.output) as stream:
            stream.writelines(pieces)
    else:
        sys.stdout.buffer.writelines(pieces)


def _label_ranges(y: Array, options: Namespace) -> Ranges | None:
    if options.targets and len(np.unique(y)) == 1:
        raise DataError(f"{options.data}: every label is {y[0]:g}, so -y has no range to scale")
    return measure_ranges(y[:, None], *options.targets) if options.targets and len(y) else None


def _scaled_text(X: Rows, y: Array, scaling: Scaling, filled: int) -> Iterator[bytes]:
    """A few rows at a time, because the result may be far larger than X."""
    labels = scaling.y.apply(y[:, None]) if scaling.y else y[:, None]
    for rows in slices(len(y), PIECE_VALUES // (filled + X.nnz // max(1, len(y)) + 1)):
        yield from format_lines(labels[rows], scaling.x.apply(X[rows]), 0, "%g")
