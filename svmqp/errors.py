"""The errors that svmqp raises of its own, and how their messages quote a user's text."""

from collections.abc import Sequence
from typing import Any

import numpy as np

LONGEST_QUOTE = 40  # characters: enough to find the place, and the message stays one line
SHOWN_ROWS = 12


class DataError(ValueError):
    """A folder or file that the user named is missing, damaged, or holds other data.

    Examples
    --------
    >>> from svmqp.datasets import DataError, load_mnist
    >>> try:
    ...     load_mnist(data_dir="no such folder")
    ... except DataError as error:
    ...     print(error)
    the data folder does not exist: no such folder
    """


class NotSeparableError(ValueError):
    """A hard margin was asked for, and none exists. It is a `ValueError`.

    Parameters
    ----------
    rows : sequence of int, optional
        The rows to blame.

    Attributes
    ----------
    rows : ndarray of int
        A few training rows that have no hard margin even on their own.

    Examples
    --------
    >>> from svmqp import SVM, NotSeparableError
    >>> try:
    ...     SVM(kernel="linear", C=None).fit([[0], [1], [2]], ["a", "b", "a"])
    ... except NotSeparableError as error:
    ...     print(error.rows)
    [0 1 2]
    """

    def __init__(self, rows: Sequence[int] | Any = ()) -> None:
        self.rows = np.unique(rows)
        shown = ", ".join(map(str, self.rows[:SHOWN_ROWS])) + ", ..." * (
            len(self.rows) > SHOWN_ROWS
        )
        which = f"the {len(self.rows)} rows [{shown}] (see .rows)" if len(self.rows) else "them"
        super().__init__(
            "The data are not separable in float64 with this kernel: no hard margin fits "
            f"{which}. Use a finite C, or another kernel. If one feature dwarfs the others, "
            "scale the features instead."
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.rows,)


def quoted(text: str | bytes) -> str:
    """A piece of a file, made short and printable for a message."""
    if isinstance(text, bytes):
        text = text.decode(errors="replace")
    return repr(text if len(text) <= LONGEST_QUOTE else text[:LONGEST_QUOTE] + "...")


def listed(words: Sequence[str], most: int = 5) -> str:
    return ", ".join(map(quoted, words[:most])) + (", ..." if len(words) > most else "")
