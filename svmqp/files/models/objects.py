"""Between scikit-learn objects and the nodes of a model file.

A file chooses among the classes listed here. No other name is ever imported.
"""

import inspect
from importlib import import_module
from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from svmqp.files.models import nodes
from svmqp.files.models.names import ALL_KINDS
from svmqp.files.models.nodes import SEARCHES, Node

_INPUT = ("n_features_in_", "feature_names_in_")
_SPECTRUM = ("components_", "explained_variance_", "explained_variance_ratio_", "singular_values_")

# Each class is imported when a file holds one, for all of them would slow the start of a service.
_HOMES = {
    "svmqp": (*ALL_KINDS, *SEARCHES, "SVC", "RangeScaler", "TableEncoder"),
    "svmqp.features": ("CenterDigit", "HOG", "CNN"),
    "sklearn.preprocessing": (
        *("StandardScaler", "MinMaxScaler", "MaxAbsScaler", "RobustScaler", "Normalizer"),
    ),
    "sklearn.decomposition": ("PCA", "TruncatedSVD"),
    "sklearn.pipeline": ("Pipeline", "FeatureUnion"),
}
MODULES = {name: module for module, names in _HOMES.items() for name in names}

# The public attributes that make up the fitted state of each class that needs no more.
STATES = {
    "CenterDigit": (),
    "HOG": (),
    "CNN": ("weights_", "classes_", "image_shape_", "steps_"),
    "StandardScaler": ("mean_", "var_", "scale_", "n_samples_seen_"),
    "MinMaxScaler": ("min_", "scale_", "data_min_", "data_max_", "data_range_", "n_samples_seen_"),
    "MaxAbsScaler": ("scale_", "max_abs_", "n_samples_seen_"),
    "RobustScaler": ("center_", "scale_"),
    "Normalizer": (),
    "PCA": (*_SPECTRUM, "mean_", "n_components_", "n_samples_", "noise_variance_"),
    "TruncatedSVD": _SPECTRUM,
}
SEARCH_STATE = (
    "best_params_",
    "best_score_",
    "best_index_",
    "cv_results_",
    "n_splits_",
    "on_edge_",
)
# The parameter that holds the parts of each composite.
PARTS = {"Pipeline": "steps", "FeatureUnion": "transformer_list"}


def _class(name: str) -> Any:
    return getattr(import_module(MODULES[name]), name)


def to_node(estimator: Any) -> Node:
    kind, name = type(estimator), type(estimator).__name__
    if name not in MODULES or _class(name) is not kind:
        foreign = [name for name, module in MODULES.items() if module.startswith("sklearn")]
        raise ValueError(
            f"Cannot save a {kind.__module__}.{name}: a model file holds no code, so it is limited "
            f"to svmqp's own classes and {', '.join(foreign)}. Save a pipeline with other steps "
            "through skops (skops.io.dump) or MLflow (mlflow.sklearn.save_model)."
        )
    parameters = estimator.get_params(deep=False)
    if name in PARTS:
        parts = [
            [label, part if part is None or isinstance(part, str) else to_node(part)]
            for label, part in parameters.pop(PARTS[name])
        ]
        parameters.pop("memory", None)  # a cache on this computer
        return {"type": name, "parameters": parameters, "state": {"steps": parts}}
    check_is_fitted(estimator)
    if name in ("SVM", "SVC"):  # an SVC is an "SVM" to every other reader of the file
        return nodes.fitted_node(estimator._as_saved()) | {"class": name}
    if name in ALL_KINDS:
        return nodes.fitted_node(estimator._as_saved())
    names = getattr(estimator, "feature_names_in_", None)
    if name == "RangeScaler":
        return nodes.ranges_node(estimator.ranges_, estimator.n_features_in_, names)
    if name == "TableEncoder":  # whose labels may have come as a pandas Index
        labels = {key: None if value is None else list(value) for key, value in parameters.items()}
        return nodes.encoding_node(estimator.encoding_, names, labels)
    state = {key: vars(estimator)[key] for key in _state_names(name) if key in vars(estimator)}
    if name in SEARCHES:
        state["best"] = to_node(estimator.best_estimator_)
        if not isinstance(parameters["cv"], int | np.integer | None):  # a splitter is code
            del parameters["cv"]
        if callable(parameters["scoring"]):
            del parameters["scoring"]
    return {"type": name, "parameters": parameters, "state": state}


def from_node(node: Node) -> Any:
    name, state = node["type"], node["state"]
    if name not in MODULES:
        raise ValueError(f"it holds a {name!r:.40}, which this version of svmqp does not know")
    kind = _class("SVC" if _is_svc(node) else name)
    # scikit-learn drops a parameter now and then, which must not make old files unreadable.
    accepted = inspect.signature(kind).parameters
    parameters = {key: value for key, value in node["parameters"].items() if key in accepted}
    if name in PARTS:
        parameters.pop("memory", None)
        parameters[PARTS[name]] = [
            (label, from_node(part) if isinstance(part, dict) else part)
            for label, part in state["steps"]
        ]
        return kind(**parameters)
    estimator = kind(**parameters)
    if name in ALL_KINDS:
        estimator._restore(nodes.node_fitted(node))
    elif name == "RangeScaler":
        estimator.ranges_ = nodes.node_ranges(node)
        _restore_input(estimator, state["width"], state["feature_names"])
    elif name == "TableEncoder":
        estimator.encoding_ = nodes.node_encoding(node)
        _restore_input(estimator, state["width"], state["feature_names"])
    else:
        vars(estimator).update({key: state[key] for key in _state_names(name) if key in state})
        if name in SEARCHES:
            estimator.best_estimator_ = from_node(state["best"])
        check_is_fitted(estimator)
    return estimator


def _is_svc(node: Node) -> bool:
    """libsvm's files, which have no machines, cannot say; an `SVC` passes for either class."""
    if node["type"] != "SVM":
        return False
    return node["class"] == "SVC" if "class" in node else node["state"]["machines"] is None


def _state_names(name: str) -> tuple[str, ...]:
    return (*STATES.get(name, SEARCH_STATE), *_INPUT)


def _restore_input(estimator: Any, width: int, feature_names: Any) -> None:
    estimator.n_features_in_ = width
    if feature_names is not None:
        estimator.feature_names_in_ = feature_names
