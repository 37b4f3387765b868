"""Optional packages, loaded on first use."""

from importlib import import_module
from types import ModuleType


class MissingPackageError(ImportError):
    """An optional package is not installed. The message holds the install command."""


def require(module: str, *, package: str, needed_by: str) -> ModuleType:
    """Import `module`, or say in one line how to install it."""
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        raise MissingPackageError(
            f"{needed_by} needs {module}, which is not installed: pip install {package}"
        ) from error
