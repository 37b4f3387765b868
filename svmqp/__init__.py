"""Support vector machines that are clear to read, fast, and prove their answers."""

from importlib import import_module
from pathlib import Path
from typing import Any

__version__ = "0.1.0"

# In a checkout features/ lies beside this package; an install puts it inside.
_root = Path(__file__).parent.parent
if (_root / "setup.cfg").is_file() and (_root / "features").is_dir():
    __path__.append(str(_root))

_SUBMODULES = ("datasets", "features")


def __getattr__(name: str) -> Any:
    if name in _SUBMODULES:
        return import_module(f"svmqp.{name}")
    raise AttributeError(f"module 'svmqp' has no attribute {name!r}")
