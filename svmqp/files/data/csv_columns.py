"""Which columns of a table are the features, and which is the label."""

from typing import NamedTuple

from svmqp.files.content import FileName
from svmqp.files.data.csv_layout import Layout
from svmqp.files.data.table import Columns, Hints
from svmqp.files.errors import DataError, quoted

LABEL_NAMES = ("label", "class", "target", "y")


class Roles(NamedTuple):
    features: list[int]
    label: int | None
    notes: tuple[str, ...] = ()


def title(layout: Layout, position: int) -> str:
    named = layout.header and position < layout.width and layout.header[position]
    return f"column {position + 1}" + (f" ({quoted(named)})" if named else "")


def assign_roles(layout: Layout, path: FileName, hints: Hints) -> Roles:
    label = None if hints.label is None else _find(hints.label, layout, path)
    ignored = {_find(name, layout, path) for name in hints.ignore}
    if hints.columns and hints.columns.names and layout.header:
        return _by_name(layout, hints.columns, label, path)

    notes = []
    if layout.header and not layout.header[0] and label != 0:
        ignored.add(0)
        notes.append(f"{path}: left out column 1, which has no name, as row numbers")
    if (known := hints.columns) and hints.width and not ignored and label is None:
        in_training = hints.width + len(known.ignored) + (known.label is not None)
        if layout.width == in_training:
            label, ignored = known.label, set(known.ignored)
    rest = [k for k in range(layout.width) if k not in ignored]
    if label is None and hints.labels_file is None and rest and len(rest) != hints.width:
        named = _usual_labels(layout, rest)
        if named or hints.needs_labels or hints.width:
            label = named[0] if named else rest[-1]
            notes.append(f"{path}: took {title(layout, label)} as the label; --label picks another")
    features = [k for k in rest if k != label]
    if not features:
        raise DataError(f"{path} has no columns of features")
    if layout.header:
        _check_distinct([layout.header[k] for k in features], path)
    return Roles(features, label, tuple(notes))


def _usual_labels(layout: Layout, positions: list[int]) -> list[int]:
    header = [name.casefold() for name in layout.header or []]
    names = LABEL_NAMES[:-1] if "x" in header else LABEL_NAMES  # beside x, y is a coordinate
    return [k for name in names for k in positions if header and header[k] == name]


def _by_name(layout: Layout, known: Columns, label: int | None, path: FileName) -> Roles:
    assert layout.header
    assert known.names
    exact = set(known.names) <= set(layout.header)
    key = (lambda name: name) if exact else _loosely
    header, wanted = [key(name) for name in layout.header], [key(name) for name in known.names]
    position = {name: k for k, name in enumerate(header)}
    if missing := [name for name in known.names if key(name) not in position]:
        shown = ", ".join(map(quoted, missing[:5])) + (", …" if len(missing) > 5 else "")
        raise DataError(f"{path} lacks columns that the model was trained on: {shown}")
    needed = set(wanted)
    _check_distinct(wanted, path)
    _check_distinct([name for name in header if name in needed], path)
    features = [position[name] for name in wanted]
    if label is None:
        others = sorted(set(range(layout.width)) - set(features))
        same = [k for k in others if _loosely(header[k]) == _loosely(known.label_name or "\n")]
        label = next(iter(same or _usual_labels(layout, others)), None)
    return Roles(features, label)


def _loosely(name: str) -> str:
    return " ".join(name.casefold().replace("_", " ").split())


def _check_distinct(names: list[str], path: FileName) -> None:
    seen = set()
    for name in names:
        if name in seen:
            raise DataError(f"{path} has two columns named {quoted(name)}; rename or --ignore one")
        seen.add(name)


def _find(column: str, layout: Layout, path: FileName) -> int:
    """A column by its name, or else by its number from 1."""
    header = layout.header or []
    found = [k for k, name in enumerate(header) if name == column] or [
        k for k, name in enumerate(header) if _loosely(name) == _loosely(column)
    ]
    if len(found) > 1:
        raise DataError(f"{path} has two columns named {quoted(column)}; give its number")
    if found:
        return found[0]
    if column.isdecimal() and 1 <= int(column) <= layout.width:
        return int(column) - 1
    names = ", ".join(map(quoted, header[:12])) + (", …" if len(header) > 12 else "")
    raise DataError(
        f"{path} has no column {quoted(column)}; its columns are 1 to {layout.width}"
        + (f": {names}" if header else ", without a header")
    )
