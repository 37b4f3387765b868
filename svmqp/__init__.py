"""Support vector machines that are clear to read, fast, and prove their answers."""

from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

__version__ = "0.2.0"

# In a checkout features/ lies beside this package; an install puts it inside.
_root = Path(__file__).parent.parent
if (_root / "setup.cfg").is_file() and (_root / "features").is_dir():
    __path__.append(str(_root))

if TYPE_CHECKING:
    from svmqp.errors import NotSeparableError
    from svmqp.estimators.linear_svm import LinearSVC, LinearSVR
    from svmqp.estimators.nu_svc import NuSVC
    from svmqp.estimators.one_class import OneClassSVM
    from svmqp.estimators.range_scaler import RangeScaler
    from svmqp.estimators.regression import SVR, NuSVR
    from svmqp.estimators.search import SVMCV, SVRCV
    from svmqp.estimators.svm import SVC, SVM
    from svmqp.estimators.table_encoder import TableEncoder
    from svmqp.export import to_onnx
    from svmqp.files.models.saving import load, save
    from svmqp.problem.certificate import Certificate

# Names load on first use, so that the command line starts without scikit-learn.
_HOMES = {
    "SVM": "estimators.svm",
    "SVC": "estimators.svm",
    "NuSVC": "estimators.nu_svc",
    "SVR": "estimators.regression",
    "NuSVR": "estimators.regression",
    "OneClassSVM": "estimators.one_class",
    "LinearSVC": "estimators.linear_svm",
    "LinearSVR": "estimators.linear_svm",
    "RangeScaler": "estimators.range_scaler",
    "TableEncoder": "estimators.table_encoder",
    "save": "files.models.saving",
    "load": "files.models.saving",
    "to_onnx": "export",
    "SVMCV": "estimators.search",
    "SVRCV": "estimators.search",
    "Certificate": "problem.certificate",
    "NotSeparableError": "errors",
}
_SUBMODULES = ("datasets", "features", "plot", "testing")

__all__ = [
    "SVC",
    "SVM",
    "SVMCV",
    "SVR",
    "SVRCV",
    "Certificate",
    "LinearSVC",
    "LinearSVR",
    "NotSeparableError",
    "NuSVC",
    "NuSVR",
    "OneClassSVM",
    "RangeScaler",
    "TableEncoder",
    "load",
    "save",
    "to_onnx",
]


def __getattr__(name: str) -> Any:
    if name in _SUBMODULES:
        return import_module(f"svmqp.{name}")
    if name in _HOMES:
        globals()[name] = getattr(import_module(f"svmqp.{_HOMES[name]}"), name)
        return globals()[name]
    raise AttributeError(f"module 'svmqp' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted([*__all__, *_SUBMODULES, "__version__"])
