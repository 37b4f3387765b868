"""Which columns of a table are the features, and which is the label."""

import math
import unicodedata
from typing import NamedTuple

from svmqp.errors import DataError, listed, quoted
from svmqp.files.content import FileName
from svmqp.files.data.identifiers import COUNTS, could_name_rows, is_suspect, why_identifier
from svmqp.files.data.sheet import Sheet
from svmqp.files.data.table import Columns, Hints
from svmqp.spelling import unquoted

LABEL_NAMES = ("label", "class", "target", "y")


class Roles(NamedTuple):
    features: list[int]
    label: int | None
    notes: list[str]


def assign_roles(sheet: Sheet, hints: Hints) -> Roles:
    label = None if hints.label is None else find_column(hints.label, sheet)
    ignored = {find_column(name, sheet) for name in hints.ignore}
    kept = {find_column(name, sheet) for name in (*hints.keep, *hints.categorical)}
    if both := kept & ignored:
        raise DataError(f"{sheet.path}: {sheet.title(min(both))} has both --keep and --ignore")
    known, width = hints.columns, hints.width
    if known and known.names and sheet.header:
        return _by_name(sheet, known, label)
    if known and hints.images:
        width = math.isqrt(sheet.width) ** 2
    if known and width and not ignored and (roles := _as_in_training(sheet, known, width, label)):
        return roles

    if width and sheet.width > width:
        ignored |= {find_column(name, sheet) for name in hints.carry}
    rest = [k for k in range(sheet.width) if k not in ignored and k != label]
    reasons = {
        k: why_identifier(sheet.header[k] if sheet.header else None, sheet.cells[k], k == 0)
        for k in rest
        if k not in kept
    }
    identifiers = {k: reason for k, reason in reasons.items() if reason}
    notes = []
    if label is None and hints.labels_file is None:
        # An identifier is no label, but a column such as species_id, whose values repeat, may be.
        others = [k for k in rest if k not in identifiers or not could_name_rows(sheet.cells[k])]
        label = _likely_label(sheet, others if len(others) > 1 else rest, rest, width, hints)
        if label is not None:
            rest.remove(label)
            notes.append(f"took {sheet.title(label)} as the label; --label picks another")

    features = [k for k in rest if k not in identifiers]
    if not features or len(rest) == width:  # then they are all there is, or the model takes them
        features = rest
    counters = [k for k in rest if k not in features and identifiers[k] == COUNTS]
    if width and counters and label is None and len(rest) == width + 1 and not hints.labels_file:
        k = counters[0]
        raise DataError(
            f"{sheet.path} has one column more than the model has features; say --ignore {k + 1} "
            f"if {sheet.title(k)} only {COUNTS}, or --keep {k + 1} if the last is the label"
        )
    if not features:
        raise DataError(f"{sheet.path} has no columns of features")
    for k in rest:
        if k not in features:
            notes.append(
                f"left out {sheet.title(k)}, which {identifiers[k]}; --keep {k + 1} uses it"
            )
        elif not (known or k in kept) and len(features) > 1 and is_suspect(sheet.cells[k], k == 0):
            notes.append(f"{sheet.title(k)} may be an identifier; --ignore {k + 1} leaves it out")
    if sheet.header:
        _check_distinct([sheet.header[k] for k in features], sheet.path)
    return Roles(features, label, [f"{sheet.path}: {note}" for note in notes])


def _likely_label(
    sheet: Sheet, candidates: list[int], rest: list[int], width: int | None, hints: Hints
) -> int | None:
    """`width` is the number of features that a model expects among the columns `rest`."""
    if not rest or len(rest) == width:
        return None
    if named := _usual_labels(sheet, rest):
        return named[0]
    if len(candidates) == width or not (hints.needs_labels or width):
        return None
    if hints.images and len(candidates) > 2:  # a corner pixel mostly equals the one beside it
        first, second, *_, before_last, last = (
            sheet.cells[k] for k in [*candidates[:2], *candidates[-2:]]
        )
        if (first != second).sum() > (last != before_last).sum():
            return candidates[0]
    return candidates[-1]


def _usual_labels(sheet: Sheet, positions: list[int]) -> list[int]:
    header = [name.casefold() for name in sheet.header or []]
    names = LABEL_NAMES[:-1] if "x" in header else LABEL_NAMES  # beside x, y is a coordinate
    return [k for name in names for k in positions if header and header[k] == name]


def _as_in_training(sheet: Sheet, known: Columns, width: int, label: int | None) -> Roles | None:
    """By position, if the table has the columns of the training table, or all but its label."""
    ignored, surplus = set(known.ignored), sheet.width - width - len(known.ignored)
    if known.label is not None and surplus == 1 and label in (None, known.label):
        label = known.label
    elif surplus == 0 and label is None:
        if known.label is not None:
            ignored = {k - (k > known.label) for k in ignored}
            # With one more column than features, that one may as well be the label.
            if len(ignored) == 1 and not could_name_rows(sheet.cells[min(ignored)]):
                return None
    else:
        return None
    features = [k for k in range(sheet.width) if k not in ignored and k != label]
    return Roles(features, label, []) if len(features) == width else None


def _by_name(sheet: Sheet, known: Columns, label: int | None) -> Roles:
    assert sheet.header
    assert known.names
    exact = set(known.names) <= set(sheet.header)
    key = (lambda name: name) if exact else _loosely
    header, wanted = [key(name) for name in sheet.header], [key(name) for name in known.names]
    position = {name: k for k, name in enumerate(header)}
    if missing := [name for name in known.names if key(name) not in position]:
        raise DataError(
            f"{sheet.path} lacks columns that the model was trained on: {listed(missing)}"
        )
    needed = set(wanted)
    _check_distinct(wanted, sheet.path)
    _check_distinct([name for name in header if name in needed], sheet.path)
    features = [position[name] for name in wanted]
    if label is None:
        others = sorted(set(range(sheet.width)) - set(features))
        same = [k for k in others if known.label_name and _is_named(header[k], known.label_name)]
        label = next(iter(same or _usual_labels(sheet, others)), None)
    return Roles(features, label, [])


def _loosely(name: str) -> str:
    plain = unicodedata.normalize("NFKC", unquoted(name))
    return " ".join(plain.casefold().replace("_", " ").split())


def _is_named(name: str, wanted: str) -> bool:
    return _loosely(name) == _loosely(wanted)


def _check_distinct(names: list[str], path: FileName) -> None:
    seen = set()
    for name in names:
        if name in seen:
            raise DataError(f"{path} has two columns named {quoted(name)}; rename or --ignore one")
        seen.add(name)


def find_column(column: str, sheet: Sheet) -> int:
    """A column by its name, or else by its number from 1."""
    header = sheet.header or []
    found = [k for k, name in enumerate(header) if name == column] or [
        k for k, name in enumerate(header) if _is_named(name, column)
    ]
    if len(found) > 1:
        raise DataError(f"{sheet.path} has two columns named {quoted(column)}; give its number")
    if found:
        return found[0]
    if column.isdecimal() and 1 <= int(column) <= sheet.width:
        return int(column) - 1
    raise DataError(
        f"{sheet.path} has no column {quoted(column)}; its columns are 1 to {sheet.width}"
        + (f": {listed(header, 12)}" if header else ", without a header")
    )
