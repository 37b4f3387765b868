"""Numbers as spreadsheets write them: with a decimal point or comma, and thousands in groups."""

import math
import re
from collections.abc import Callable
from typing import Any

from svmqp.errors import DataError, quoted
from svmqp.files.content import FileName
from svmqp.spelling import as_number, plain_number, unquoted

OTHER_MARK = {".": ",", ",": "."}
SIGN, LEAD = "[-+−]?", "[1-9][0-9]{0,2}"  # what stands before the first group of thousands
SPACERS = "'’ \xa0\u202f"  # these part thousands beside either decimal mark
GROUPED = {
    mark: re.compile(rf"({SIGN}{LEAD}(?:[{other}{SPACERS}][0-9]{{3}})+)([{mark}][0-9]*)?")
    for mark, other in OTHER_MARK.items()
}
CURRENCY = "[$€£¥₹]"
BEFORE, AFTER = rf"(?:{CURRENCY}[ \xa0]?)?", rf"(?:[ \xa0]?(?P<unit>%|{CURRENCY}))?"
FORMATTED = re.compile(
    rf"(?P<bracket>\()?(?P<sign>{SIGN}){BEFORE}(?P<digits>{SIGN}[0-9.,{SPACERS}]*[0-9]){AFTER}"
    r"(?(bracket)\)|(?P<minus>-)?)"
)


def ungrouped(word: str, decimal: str) -> str:
    """1,234.5 as 1234.5. Anything else stays as it is."""
    parts = GROUPED[decimal].fullmatch(word)
    return re.sub(f"[.,{SPACERS}]", "", parts[1]) + (parts[2] or "") if parts else word


def cell_number(cell: Any, decimal: str) -> float:
    """NaN if the cell is not a number. $5 is 5, 5% is 0.05, and an accountant's (5) or 5- is −5."""
    word = unquoted(str(cell))
    if math.isnan(number := plain_number(word, decimal)) and (parts := FORMATTED.fullmatch(word)):
        number = as_number(ungrouped(parts["digits"], decimal), decimal)
        is_negative = parts["bracket"] or parts["minus"] or parts["sign"] in ("-", "−")
        return (-number if is_negative else number) / (100 if parts["unit"] == "%" else 1)
    return number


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
    if len(present) == 1 and _proof(present[0]).search(cells):  # spares most files a long search
        return present[0]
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
    return re.compile(rf"^[ '(]*{SIGN}{BEFORE}(?:{number}){AFTER}[ ')]*$", re.MULTILINE)


def _proof(mark: str) -> re.Pattern[str]:
    other = OTHER_MARK[mark]
    return _cell(
        rf"(?!{LEAD}[{mark}][0-9]{{3}}\b)[0-9]*[{mark}][0-9]+(?:[eE][-+]?[0-9]+)?()"
        rf"|{LEAD}(?:[{other}{SPACERS}][0-9]{{3}})+[{mark}][0-9]+|{LEAD}(?:[{other}][0-9]{{3}}){{2,}}"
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
