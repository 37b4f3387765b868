"""Checking a parameter that names one of a few choices."""

from collections.abc import Mapping
from typing import TypeVar

Choice = TypeVar("Choice")


def chosen(parameter: str, name: object, choices: Mapping[str, Choice]) -> Choice:
    if not isinstance(name, str) or name not in choices:
        raise ValueError(f"{parameter} must be one of {list(choices)}, got {name!r}.")
    return choices[name]
