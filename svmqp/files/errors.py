"""How reading a file fails."""

from collections.abc import Sequence


class DataError(ValueError):
    """A folder or file that the user named is missing, damaged, or holds other data."""


def quoted(text: str | bytes) -> str:
    """A piece of a file, made short and printable for a message."""
    if isinstance(text, bytes):
        text = text.decode(errors="replace")
    return repr(text if len(text) <= 40 else text[:40] + "…")


def listed(words: Sequence[str], most: int = 5) -> str:
    return ", ".join(map(quoted, words[:most])) + (", …" if len(words) > most else "")
