"""svm-scale's range files: an optional section "y" for the labels, then "x" for the features."""

import math
from typing import NamedTuple

import numpy as np

from svmqp.errors import DataError, quoted
from svmqp.files.atomic import replacing
from svmqp.files.content import FileName, read_content
from svmqp.files.data.libsvm_scan import LARGEST_INDEX
from svmqp.preprocessing.ranges import Ranges
from svmqp.spelling import as_number


class Scaling(NamedTuple):
    x: Ranges  # its columns are the indices as data files spell them
    y: Ranges | None


def write_scaling(scaling: Scaling, path: FileName) -> None:
    x, y = scaling
    lines = []
    if y is not None:
        lines += ["y", f"{y.lower:.17g} {y.upper:.17g}", f"{y.low[0]:.17g} {y.high[0]:.17g}"]
    lines += ["x", f"{x.lower:.17g} {x.upper:.17g}"]
    for index, low, high in zip(x.columns, x.low, x.high, strict=True):
        lines.append(f"{index} {low:.17g} {high:.17g}")
    with replacing(path) as stream:
        stream.write("".join(line + "\n" for line in lines).encode())


def read_scaling(path: FileName) -> Scaling:
    text = read_content(path).decode("utf-8-sig", errors="replace")
    lines = [(n, line.split()) for n, line in enumerate(text.splitlines(), 1) if line.strip()]

    def fault(k: int, wanted: str) -> DataError:
        if k >= len(lines):
            return DataError(f"{path} ends where a range file has {wanted}")
        number, words = lines[k]
        found = quoted(" ".join(words))
        return DataError(f"{path}, line {number}: expected {wanted}, but found {found}")

    def numbers(k: int, count: int, wanted: str) -> list[float]:
        values = [as_number(word) for word in lines[k][1]] if k < len(lines) else []
        if len(values) != count or not 0 <= values[-1] - values[-2] < math.inf:
            raise fault(k, wanted)
        return values

    limits, y, start = "a lower and an upper limit", None, 0
    if lines and lines[0][1] == ["y"]:
        (lower, upper), (low, high) = numbers(1, 2, limits), numbers(2, 2, "the labels' range")
        if low == high:
            raise fault(2, "two different labels")
        y, start = Ranges(lower, upper, np.zeros(1, int), np.array([low]), np.array([high])), 3
    if start == len(lines) or lines[start][1] != ["x"]:
        raise fault(start, '"x"')
    lower, upper = numbers(start + 1, 2, limits)

    features: dict[float, list[float]] = {}
    wanted = "a new index, its least value and its greatest"
    for k in range(start + 2, len(lines)):
        index, low, high = row = numbers(k, 3, wanted)
        if not (index.is_integer() and 0 <= index <= LARGEST_INDEX) or index in features:
            raise fault(k, wanted)
        if low < high:
            features[index] = row
    table = np.array(sorted(features.values())).reshape(-1, 3)
    return Scaling(Ranges(lower, upper, table[:, 0].astype(np.int64), *table[:, 1:].T), y)
