"""The ways in which people spell one number, one label, or a gap."""

import math
import re
import unicodedata
from collections.abc import Sequence
from typing import Any

import numpy as np

from svmqp.runtime.arrays import Array

FLAGS = {"true": 1.0, "false": 0.0}
NUMBER = re.compile(r"[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?")
# In lower case. They include all that pandas reads as missing, so that its tables and ours agree.
GAPS = {"", "?", "-", "--", ".", "na", "n/a", "#n/a", "#na", "<na>", "nan", "-nan", "null", "none"}

# Only these are joined whatever their case: elsewhere case can matter, as in genotypes Aa and aa.
ANSWERS = ("true", "false", "yes", "no")


def unquoted(word: str) -> str:
    """Without padding, and without the single quotes that Weka and Python put around text."""
    word = word.strip()
    return word[1:-1].strip() if len(word) > 1 and word[0] == word[-1] == "'" else word


def as_number(word: str, decimal: str = ".") -> float:
    """NaN if `word` is not a number."""
    word = word.strip().replace("−", "-")
    if decimal == ",":
        word = word.replace(".", "?").replace(",", ".")
    return float(word) if NUMBER.fullmatch(word) else np.nan


def plain_number(word: str, decimal: str = ".") -> float:
    """The same, with true and false as 1 and 0."""
    return FLAGS.get(word.lower(), as_number(word, decimal))


def is_gap(word: str) -> bool:
    return word.lower() in GAPS


def tidied(words: Array) -> Array:
    """Labels without padding or quotes, and with one spelling of each accent and each answer."""
    distinct, first, position = np.unique(words, return_index=True, return_inverse=True)
    spelled = distinct.tolist()
    answers: dict[str, str] = {}
    for k in np.argsort(first):
        word = unicodedata.normalize("NFC", unquoted(spelled[k]))
        spelled[k] = answers.setdefault(word.lower(), word) if word.lower() in ANSWERS else word
    return np.array(spelled, str)[position]


def likeness(label: Any, decimal: str = ".") -> str | float:
    """What is left of a label without its spelling: "TRUE", "'1'" and 1.0 all give 1."""
    if not isinstance(label, str):
        return label
    word = " ".join(unicodedata.normalize("NFKC", unquoted(label)).casefold().split())
    number = plain_number(word, decimal)
    return (word.strip(" .,;") or word) if math.isnan(number) else number


def class_positions(labels: Array, classes: Sequence[Any], decimal: str = ".") -> Array:
    """Each label's position in `classes`: the one it equals, or the only one like it; else −1."""
    exact = {label: k for k, label in enumerate(classes)}
    alike: dict[str | float, int] = {}
    for k, key in enumerate(map(likeness, classes)):
        alike[key] = -1 if key in alike else k
    distinct, position = np.unique(labels, return_inverse=True)
    found = [exact.get(x, alike.get(likeness(x, decimal), -1)) for x in distinct.tolist()]
    return np.array(found, np.intp)[position]
