"""Numbers as spreadsheets write them: with a decimal point or comma, and thousands in groups."""

import re
from collections.abc import Callable
from typing import Any

import numpy as np

from svmqp.errors import DataError, quoted
from svmqp.files.content import FileName
from svmqp.runtime.arrays import Array
from svmqp.spelling import FLAGS, as_number, unquoted

OTHER_MARK = {".": ",", ",": "."}
SIGN, LEAD = "[-+−]?", "[1-9][0-9]{0,2}"  # what stands before the first group of thousands
GAPS = "'’ \xa0\u202f"  # these part thousands beside either decimal mark
GROUPED = {
    mark: re.compile(rf"({SIGN}{LEAD}(?:[{other}{GAPS}][0-9]{{3}})+)([{mark}][0-9]*)?")
    for mark, other in OTHER_MARK.items()
}


def ungrouped(word: str, decimal: str) -> str:
    """1,234.5 as 1234.5. Anything else stays as it is."""
    parts = GROUPED[decimal].fullmatch(word)
    return re.sub(f"[.,{GAPS}]", "", parts[1]) + (parts[2] or "") if parts else word


def cell_number(cell: Any, decimal: str) -> float:
    """NaN if the cell is not a number."""
    if not isinstance(cell, str):
        return as_number(str(cell + 0))
    word = unquoted(cell)
    return FLAGS.get(word.lower(), as_number(ungrouped(word, decimal), decimal))


def column_numbers(column: Any, decimal: str) -> Array:
    if column.dtype.kind in "fiub":
        return column.to_numpy(float)
    position, distinct = column.factorize(use_na_sentinel=False)
    return np.array([cell_number(cell, decimal) for cell in distinct.tolist()])[position]


def count_numbers(cells: str) -> int:
    """`cells` has one cell on each line, here and below."""
    return len(_cell(r"[0-9]*[.,]?[0-9]+(?:[eE][-+]?[0-9]+)?()").findall(cells))


def decimal_mark(cells: str, delimiter: str, as_text: Callable[[], Any], path: FileName) -> str:
    """The mark that the numbers prove: 0,5 does, and 1.234.567 too, but 1,234 could be either.

    Without proof, semicolons suggest commas and other delimiters points. `as_text` gives the
    table with every cell as it was written.
    """
    usual = "," if delimiter == ";" else "."
    other, present = OTHER_MARK[usual], [mark for mark in ".," if mark in cells]
    proofs = {mark: _proof(mark) for mark in (usual, other) if _has_proof(cells, mark, present)}
    if len(proofs) == 2:  # the rarer kind of cell will be named as a fault
        return max(proofs, key=lambda mark: len(proofs[mark].findall(cells)))
    if proofs:
        return next(iter(proofs))
    for mark in present:
        doubtful = _cell(f"{LEAD}[{mark}][0-9]{{3}}").search(cells)
        if doubtful and (mark == other or (delimiter != "," and _mixes(as_text(), mark))):
            raise DataError(
                f"{path}: the {mark!r} in {quoted(doubtful[0].strip())} could mark decimals or "
                f"thousands; use --decimal {mark} for decimals, or --decimal {OTHER_MARK[mark]} "
                "for thousands"
            )
    return usual if usual in present else "."


def _cell(number: str) -> re.Pattern[str]:
    return re.compile(rf"^[ ']*{SIGN}(?:{number})[ ']*$", re.MULTILINE)


def _proof(mark: str) -> re.Pattern[str]:
    other = OTHER_MARK[mark]
    return _cell(
        rf"(?!{LEAD}[{mark}][0-9]{{3}}\b)[0-9]*[{mark}][0-9]+(?:[eE][-+]?[0-9]+)?()"
        rf"|{LEAD}(?:[{other}{GAPS}][0-9]{{3}})+[{mark}][0-9]+|{LEAD}(?:[{other}][0-9]{{3}}){{2,}}"
    )


def _has_proof(cells: str, mark: str, present: list[str]) -> bool:
    """Looking for bare characters first spares most files a search of every cell."""
    millions = f"[{OTHER_MARK[mark]}][0-9]{{3}}[{OTHER_MARK[mark]}]"
    possible = mark in present or (present and re.search(millions, cells))
    return bool(possible and _proof(mark).search(cells))


def _mixes(frame: Any, mark: str) -> bool:
    """Whether a column has 950 beside 1.250. Three decimals would have been given to both."""
    columns = (frame[k].dropna().str.strip() for k in frame)
    return any(
        words.str.fullmatch(f"{SIGN}[0-9]+").any()
        and words.str.fullmatch(f"{SIGN}[0-9]+[{mark}][0-9]+").any()
        for words in columns
    )
