"""From the columns of a table, with their text and their gaps, to rows of numbers.

A table here is a pandas DataFrame, whose columns are taken by position.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import Any, Literal

import numpy as np

from svmqp.errors import quoted
from svmqp.runtime.arrays import Array
from svmqp.spelling import ANSWERS, class_positions, is_gap, likeness, plain_number, unquoted

GAP = ""  # the category of a text column's gaps: that a cell is missing often says something
SHORT_CODE = 2  # letters; in so few their case may matter, as in the genotypes Aa and aa

FEW_LEVELS = 12  # so many different numbers may be grades, as in 2, 3, 4, "5 or more"
MOST_CATEGORIES = 256  # each becomes a feature; the countries of the world fit
FEWEST_TEXTS = 10  # with fewer, that the cells mostly differ does not show them to be free text

Content = Literal["nothing", "numbers", "categories", "stray words", "free text"]


@dataclass(frozen=True)
class Encoding:
    """A column of numbers stays one feature. A column of text becomes one for each category, which
    is 1 in the rows of that category and else 0. So an unseen category is all zeros.
    """

    categories: tuple[tuple[str, ...] | None, ...]  # of each column; None for numbers
    fill: Array  # of each column of numbers: its median, which stands in for a gap

    @property
    def starts(self) -> list[int]:
        """The first feature of each column, and then the number of features."""
        return [0, *accumulate(1 if known is None else len(known) for known in self.categories)]

    def apply(self, table: Any) -> Array:
        starts = self.starts
        X = np.zeros((len(table), starts[-1]))
        for k, ((_, column), known) in enumerate(zip(table.items(), self.categories, strict=True)):
            if known is None:
                values = _numbers(column)
                X[:, starts[k]] = np.where(np.isnan(values), self.fill[k], values)
            else:
                category = category_positions(column, known)
                X[category >= 0, starts[k] + category[category >= 0]] = 1
        return X


def learn_encoding(table: Any, is_text: Sequence[bool]) -> Encoding:
    categories, fill = [], np.zeros(len(is_text))
    for k, (_, column) in enumerate(table.items()):
        categories.append(_categories(column) if is_text[k] else None)
        if not is_text[k]:
            values = _numbers(column)
            if len(given := values[~np.isnan(values)]):
                fill[k] = np.median(given)
    return Encoding(tuple(categories), fill)


def distinct_cells(column: Any) -> tuple[Array, list[str]]:
    """Each row's position among the column's different cells, and those as text."""
    position, cells = column.factorize()  # −1 where pandas has no value
    words = [GAP if is_gap(word := unquoted(str(cell))) else word for cell in cells.tolist()]
    return position % (len(words) + 1), [*words, GAP]


def category_positions(column: Any, categories: Sequence[str]) -> Array:
    """Each row's category, however it is spelled; −1 if it is none of them."""
    position, words = distinct_cells(column)
    return class_positions(np.array(words, object), categories)[position]


def content_of(position: Array, words: list[str], numbers: Array) -> Content:
    """What a column holds, from its `distinct_cells` and their values, which are NaN for text."""
    rows = np.bincount(position, minlength=len(words)) * (np.array(words, object) != GAP)
    of_numbers, of_words = (
        rows[(rows > 0) & kind] for kind in (~np.isnan(numbers), np.isnan(numbers))
    )
    if not len(of_words):
        return "numbers" if len(of_numbers) else "nothing"
    if of_numbers.sum() > of_words.sum() and len(of_words) <= FEW_LEVELS:
        are_grades = len(of_numbers) <= FEW_LEVELS and of_words.max() > 1
        return "categories" if are_grades else "stray words"
    count = len(of_numbers) + len(of_words)
    if count <= MOST_CATEGORIES and (count < FEWEST_TEXTS or 2 * count <= rows.sum()):
        return "stray words" if len(of_numbers) > max(FEW_LEVELS, len(of_words)) else "categories"
    return "stray words" if len(of_words) <= FEW_LEVELS < len(of_numbers) else "free text"


def _categories(column: Any) -> tuple[str, ...]:
    """The commonest spelling of each, in an order that depends neither on it nor on the rows'."""
    position, words = distinct_cells(column)
    rows: Counter[str] = Counter()
    for word, count in zip(words, np.bincount(position).tolist(), strict=False):
        rows[word] += count
    spelled: dict[tuple[str, str], str] = {}
    for word in sorted(+rows, key=lambda word: (-rows[word], word)):
        is_code = len(word) <= SHORT_CODE and word.isalpha() and word.lower() not in ANSWERS
        spelled.setdefault((str(likeness(word)), word * is_code), word)
    return tuple(spelled[key] for key in sorted(spelled))


def _numbers(column: Any) -> Array:
    """NaN in the gaps."""
    if column.dtype.kind in "fiub":
        values = column.to_numpy(float, na_value=np.nan)
        wrong = np.isinf(values)
    else:
        position, words = distinct_cells(column)
        values = np.array([plain_number(word) for word in words])[position]
        wrong = ~np.isfinite(values) & (np.array(words, object) != GAP)[position]
    if wrong.any():
        row = int(wrong.argmax())
        raise ValueError(
            f"The column {column.name!r} must hold finite numbers or gaps, but row {row} has "
            f"{quoted(str(column.iloc[row]))}."
        )
    return values
