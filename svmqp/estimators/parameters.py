"""What each parameter may be."""

from collections.abc import Callable, Container
from numbers import Integral, Real
from typing import Any

import numpy as np

from svmqp.kernels.functions import KERNELS

Test = Callable[[Any], bool]

UNSET = "deprecated"  # scikit-learn's default for `probability`, which means False


def _number(test: Test, kind: type = Real) -> Test:
    return lambda value: isinstance(value, kind) and not isinstance(value, bool) and test(value)


def _one_of(*names: str | None) -> Test:
    return lambda value: isinstance(value, str | None) and value in names


def _either(*tests: Test) -> Test:
    return lambda value: any(test(value) for test in tests)


_NONE = _one_of(None)
_POSITIVE = _number(lambda value: value > 0)
_NOT_NEGATIVE = _number(lambda value: 0 <= value < np.inf)
_SWITCH = (lambda value: isinstance(value, bool | np.bool_), "True or False")

RULES: dict[str, tuple[Test, str]] = {
    "C": (_either(_POSITIVE, _NONE), "a positive number, or None for a hard margin"),
    "nu": (_number(lambda value: 0 < value <= 1), "a number above 0 and at most 1"),
    "epsilon": (_NOT_NEGATIVE, "a number, at least 0"),
    "kernel": (
        _either(_one_of(*KERNELS), callable),
        ", ".join(f'"{name}"' for name in KERNELS) + " or a function",
    ),
    "degree": (_number(lambda value: value >= 0, Integral), "an integer, at least 0"),
    "gamma": (
        _either(_one_of("scale", "auto"), _NOT_NEGATIVE),
        '"scale", "auto" or a number, at least 0',
    ),
    "coef0": (_number(lambda value: abs(value) < np.inf), "a finite number"),
    "tol": (_number(lambda value: 0 < value < np.inf), "a positive number"),
    "cache_size": (_either(_one_of("auto"), _POSITIVE), '"auto" or a positive number of megabytes'),
    "class_weight": (
        _either(_one_of(None, "balanced"), lambda value: isinstance(value, dict)),
        'None, "balanced" or a dict from labels to weights',
    ),
    "max_iter": (_number(lambda value: value >= -1, Integral), "an integer, or -1 for no limit"),
    "time_limit": (_either(_NONE, _POSITIVE), "a positive number of seconds, or None"),
    "solver": (_one_of("auto", "qp", "smo"), '"auto", "qp" or "smo"'),
    "n_jobs": (_either(_NONE, _number(bool, Integral)), "None or an integer other than 0"),
    "decision_function_shape": (_one_of("ovr", "ovo", None), '"ovr" or "ovo"'),
    "verbose": (
        _either(_NONE, _SWITCH[0], _number(lambda value: value >= 0, Integral)),
        "True, False, or None to decide by itself",
    ),
    "random_state": (
        _either(
            _NONE,
            _number(lambda value: 0 <= value < 2**32, Integral),
            lambda value: isinstance(value, np.random.RandomState),
        ),
        "None, a seed from 0 to 2**32 - 1, or a RandomState",
    ),
    "scoring": (
        lambda value: isinstance(value, str | None) or callable(value),
        "None, the name of one scorer, or a function scorer(model, X, y)",
    ),
    "shrinking": _SWITCH,
    "probability": (_either(_SWITCH[0], _one_of(UNSET)), _SWITCH[1]),
    "break_ties": _SWITCH,
    "warm_start": _SWITCH,
}
_LINEAR_RULES = RULES | {
    "C": RULES["tol"],
    "penalty": (_one_of("l1", "l2"), '"l1" or "l2"'),
    "dual": (_either(_SWITCH[0], _one_of("auto")), '"auto", True or False'),
    "multi_class": (_one_of("ovr"), '"ovr": the form of Crammer and Singer is not supported'),
    "fit_intercept": _SWITCH,
    "intercept_scaling": RULES["tol"],
}
LOSSES = {
    "LinearSVC": ("hinge", "squared_hinge"),
    "LinearSVR": ("epsilon_insensitive", "squared_epsilon_insensitive"),
}


def check_parameters(
    estimator: Any, searched: Container[str] = (), rules: dict[str, tuple[Test, str]] = RULES
) -> None:
    defaults = type(estimator).__init__.__kwdefaults__ or {}
    for name, value in vars(estimator).items():
        if name not in rules or name in searched or value is defaults.get(name, RULES):
            continue
        if not rules[name][0](value):
            raise ValueError(
                f"The {name!r} parameter of {type(estimator).__name__} must be {rules[name][1]}. "
                f"Got {value!r} instead."
            )


def check_linear_parameters(estimator: Any, searched: Container[str] = ()) -> None:
    losses = LOSSES[estimator._kind]
    loss = _one_of(*losses), " or ".join(f'"{name}"' for name in losses)
    check_parameters(estimator, searched, _LINEAR_RULES | {"loss": loss})
    if estimator.loss == "hinge" and estimator.penalty == "l1":
        raise ValueError(
            "Unsupported set of arguments: penalty='l1' needs the squared hinge. Got "
            f"loss='hinge' (with dual={estimator.dual!r}, which makes no difference)."
        )


def calibrates(estimator: Any) -> bool:
    probability = getattr(estimator, "probability", False)
    return bool(probability) and probability != UNSET


def axis(name: str, values: Any, default: Any) -> Any:
    """One axis of a search as an array."""
    if values is None:
        return default
    allowed, words = RULES["epsilon" if name == "epsilon" else "tol"]
    if not (np.ndim(values) == 1 and len(values) and all(map(allowed, values))):
        raise ValueError(f"{name} must be a list, each entry {words}. Got {values!r} instead.")
    return np.array(values, dtype=np.float64)


def kernel_list(kernels: Any) -> list[Any]:
    """The kernels that a search compares."""
    allowed, words = RULES["kernel"]
    if not (len(kernels) and all(map(allowed, kernels))):
        raise ValueError(f"Each entry of kernel must be {words}. Got {kernels!r} instead.")
    if "precomputed" in kernels and len(kernels) > 1:
        raise ValueError('"precomputed" takes another X than the other kernels; search it alone.')
    return [kernel if callable(kernel) else str(kernel) for kernel in kernels]
