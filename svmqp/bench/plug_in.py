"""Finds the transformer that `--front-end module:name` names."""

import os
import pkgutil
import sys
from typing import Any

from svmqp.bench.notices import BenchError


def load_transformer(name: str) -> Any:
    """The instance that `name` refers to, or the one that calling it returns."""
    module, _, attribute = name.partition(":")
    if not (module and attribute):
        raise BenchError(f"--front-end takes module:name, such as my_features:Zoning, not {name}")
    # `python -m` puts the current folder on the path; other ways to start do not.
    if os.getcwd() not in sys.path:
        sys.path.insert(0, os.getcwd())
    try:
        found = pkgutil.resolve_name(f"{module.removesuffix('.py')}:{attribute}")
        is_factory = isinstance(found, type) or (callable(found) and not _is_transformer(found))
        transformer = found() if is_factory else found
    except Exception as error:  # the user's module may raise anything
        raise BenchError(f"cannot load front-end {name}: {error!r}") from error
    if not _is_transformer(transformer):
        raise BenchError(f"front-end {name} needs the methods fit(images, labels) and transform")
    return transformer


def _is_transformer(candidate: object) -> bool:
    return hasattr(candidate, "fit") and hasattr(candidate, "transform")
