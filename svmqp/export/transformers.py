"""Our transformers as graphs."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from svmqp.export.graph import Value, side_by_side
from svmqp.preprocessing.encoding import GAP, Encoding, category_positions
from svmqp.preprocessing.ranges import Ranges
from svmqp.spelling import GAPS, as_number


def scaled(X: Value, ranges: Ranges, width: int) -> Value:
    """`Ranges.apply`, operation for operation, so that it rounds alike."""
    low, high, varies = np.zeros(width), np.ones(width), np.zeros(width, bool)
    low[ranges.columns], high[ranges.columns], varies[ranges.columns] = ranges.low, ranges.high, 1
    lower, upper = float(ranges.lower), float(ranges.upper)
    X = X.op("Max", low).op("Min", high) if ranges.clip else X
    inside = (X - low) * (upper - lower) / (high - low) + lower
    return X.graph("Where", varies, X.op("Equal", high).op("Where", upper, inside), 0.0)


def filled(X: Value, missing: Any, fill: Any) -> Value:
    return (X.op("Equal", missing) if missing == missing else X.op("IsNaN")).op("Where", fill, X)


def encoded(columns: Sequence[Value], encoding: Encoding, seen: Sequence[Iterable[str]]) -> Value:
    """`Encoding.apply`. A graph cannot tidy text, so it looks each word up in a list of the usual
    spellings and of those `seen` in its column."""
    features = []
    for column, known, fill, words in zip(
        columns, encoding.categories, encoding.fill, seen, strict=True
    ):
        if known is None:
            features.append(filled(column.astype(float), np.nan, fill))
            continue
        keys = np.array(sorted({*words, *_spellings(known)}), object)
        position = category_positions(pd.Series(keys, dtype=object), known)
        table = {
            "keys_strings": keys[position >= 0].tolist(),
            "values_int64s": position[position >= 0].tolist(),
        }
        category = column.op("LabelEncoder", **table, default_int64=-1)
        features.append(category.op("Equal", np.arange(len(known))).astype(float))
    return side_by_side(features)


def _spellings(categories: Sequence[str]) -> set[str]:
    words = {*categories, *(GAPS | {"NaN"} if GAP in categories else ())}
    numbers = [number for word in categories if (number := as_number(word)) == number]
    words |= {*map(repr, numbers), *(f"{number:.15g}" for number in numbers)}
    cased = {form for word in words for form in (word, word.lower(), word.upper(), word.title())}
    return cased | {f" {word}" for word in cased}
