"""A fitted SVM as plain values, in version 1 of the format. Files and pickles both hold these.

The names are listed here, not taken from the classes, so that a class can change and its old
files still load.
"""

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
from scipy import sparse

from svmqp.kernels.functions import KERNELS, Kernel, Precomputed, UserKernel
from svmqp.kernels.given import OfTwoVectors
from svmqp.model.fitted import CLASSIFIERS, Evidence, Fitted
from svmqp.model.hyperplanes import LINEAR_KINDS, LinearFitted
from svmqp.model.libsvm import MARKS, LibsvmModel, with_extras
from svmqp.model.model import Model
from svmqp.model.voting import class_pairs, function_count
from svmqp.problem.certificate import TABLE
from svmqp.runtime.arrays import Array

VERSION = 1
State: TypeAlias = dict[str, Any]

KERNEL = ("gamma", "degree", "coef0")
MODEL = ("support", "vectors", "counts", "coef", "intercept", "w", "precision", "sigmoids")
LIBSVM = ("label_order", "first_index", "laplace_scale", "density_marks")
FITTED = ("shape", "classes", "class_weight", "feature_names")
LINEAR = ("coef", "intercept", "multilabel")
CERTIFICATE = (
    *("status", "dual_objective", "primal_objective", "gap", "kkt_violation"),
    *("checked", "error_bound", "solver", "iterations"),
)


def attributes(value: Any, names: Sequence[str]) -> State:
    return {name: getattr(value, name) for name in names}


def entries(state: State, names: Sequence[str]) -> State:
    return {name: state[name] for name in names}


def to_pickle(own: dict[str, Any], state: State | None) -> State:
    """What an estimator pickles as: its plain attributes, and the state of its fit, if any."""
    state = state and {name: _taken_apart(value) for name, value in state.items()}
    return {"version": VERSION, "attributes": own, "state": state}


def from_pickle(pickled: State) -> tuple[dict[str, Any], State | None]:
    if pickled.get("version") != VERSION:
        raise ValueError(
            "This pickle is of another version of svmqp. Write it with svmqp.save in the "
            "version that made it, and open that file with svmqp.load."
        )
    state = pickled["state"] and {name: _put_together(v) for name, v in pickled["state"].items()}
    return pickled["attributes"], state


def _taken_apart(value: Any) -> Any:
    """SciPy would pickle a sparse array by its private names, which skops does not trust."""
    if not sparse.issparse(value):
        return value
    rows = value.tocsr()
    parts = rows.data, rows.indices, rows.indptr
    return {"csr": parts, "shape": value.shape, "is_matrix": sparse.isspmatrix(value)}


def _put_together(value: Any) -> Any:
    if not (isinstance(value, dict) and "csr" in value):
        return value
    kind = sparse.csr_matrix if value["is_matrix"] else sparse.csr_array
    return kind(value["csr"], value["shape"])


def state_of(fitted: Fitted | LinearFitted) -> State:
    if isinstance(fitted, LinearFitted):
        return attributes(fitted, FITTED + LINEAR) | {"certificates": _columns(fitted.certificates)}
    model = fitted.model
    state = attributes(fitted, FITTED) | attributes(model, MODEL)
    state["kernel"] = _kernel_state(model.kernel)
    state["libsvm"] = attributes(model, LIBSVM) if isinstance(model, LibsvmModel) else None
    state["machines"] = None if fitted.evidence is None else _machines(model, fitted.evidence)
    return state


def fitted_from(kind: str, parameters: dict[str, Any], state: State) -> Any:
    """A `Fitted`, or for the linear kinds a `LinearFitted`."""
    if kind in LINEAR_KINDS:
        table = _table(state["certificates"], len(state["intercept"]))
        fields = entries(state, FITTED + LINEAR)
        return _checked_linear(LinearFitted(kind, parameters, certificates=table, **fields))
    model = Model(_kernel(state["kernel"]), **entries(state, MODEL))
    if state["libsvm"] is not None:
        model = with_extras(model, **entries(state["libsvm"], LIBSVM))
    facts = entries(state, FITTED)
    if not isinstance(model.kernel, UserKernel):  # whose samples may be of any kind
        _check(Fitted(kind, parameters, model, None, **facts), state["machines"])
    evidence = None if state["machines"] is None else _evidence(model, state["machines"])
    return Fitted(kind, parameters, model, evidence, **facts)


def _kernel_state(kernel: Kernel) -> State:
    state = attributes(kernel, ("name", *KERNEL))
    if isinstance(kernel, UserKernel):  # which only a pickle can hold
        state["of_vectors"] = isinstance(kernel.function, OfTwoVectors)
        state["function"] = kernel.function.function if state["of_vectors"] else kernel.function
    return state


def _kernel(state: State) -> Kernel:
    if state["name"] in KERNELS:
        return KERNELS[state["name"]](**entries(state, KERNEL))
    if not callable(function := state.get("function")):
        raise ValueError("its 'kernel' does not fit the rest")
    return UserKernel(function=OfTwoVectors(function) if state["of_vectors"] else function)


def _columns(table: Array) -> State:
    return {name: np.array(table[name].tolist()) for name in CERTIFICATE}


def _table(columns: State, functions: int) -> Array:
    table = np.empty(functions, TABLE)
    for name in CERTIFICATE:
        table[name] = columns[name]
    return table


def _machines(model: Model, evidence: Evidence) -> State:
    """Each decision function as a binary machine, positive for its second class. There may be
    thousands, so each field of all of them is one array."""
    coef, table = model.pair_coef(), evidence.certificates
    sign, function = -1 if len(model.counts) > 2 else 1, evidence.history[:, 0].astype(np.intp)
    return {
        "intercept": sign * model.intercept,
        "margin": evidence.margin,
        "scale": evidence.scale,
        **_columns(table),
        "support": model.support[coef.indices].astype(np.int64),
        "coef": sign * coef.data,
        "slack": model.by_function(evidence.slack).data,
        "support_counts": np.diff(coef.indptr).astype(np.int64),
        "history": evidence.history[function.argsort(kind="stable"), 1:],
        "history_counts": np.bincount(function, minlength=len(table)),
    }


def _evidence(model: Model, machines: State) -> Evidence:
    classes, functions = len(model.counts), np.arange(len(model.intercept))
    table = _table(machines, len(functions))
    # A machine lists the support vectors that it has in the model, in the model's order.
    vector = model.pair_coef().indices
    slot = np.zeros_like(vector)
    if classes > 2:
        first, second = (side.repeat(machines["support_counts"]) for side in class_pairs(classes))
        slot = np.where(np.arange(classes).repeat(model.counts)[vector] == first, second - 1, first)
    slack = np.zeros(model.coef.shape)
    slack[slot, vector] = machines["slack"]
    history = np.column_stack([functions.repeat(machines["history_counts"]), machines["history"]])
    return Evidence(table, machines["margin"], machines["scale"], slack, history)


def numbers(array: Any, *shape: int, kinds: str = "f") -> bool:
    return array.shape == shape and array.dtype.kind in kinds


def _checked_linear(fitted: LinearFitted) -> LinearFitted:
    (rows, width), classes = fitted.shape, 1 if fitted.classes is None else len(fitted.classes)
    functions = 1 if classes == 2 and not fitted.multilabel else classes
    facts = {
        "shape": isinstance(rows, int) and isinstance(width, int) and width > 0,
        "classes": fitted.classes is None
        if fitted.kind == "LinearSVR"
        else classes > 1 and np.ndim(fitted.classes) == 1,  # type: ignore[arg-type]
        "multilabel": isinstance(fitted.multilabel, bool),
        "coef": numbers(fitted.coef, functions, width),
        "intercept": numbers(fitted.intercept, functions),
    }
    _require(facts)
    return fitted


def _check(fitted: Fitted, machines: State | None) -> None:
    """Compiled loops do not check their bounds, so the shapes must be right."""
    model, kernel, (rows, width) = with_extras(fitted.model), fitted.model.kernel, fitted.shape
    classes, vectors = len(model.counts), len(model.support)
    functions = function_count(classes)

    facts = {
        "shape": isinstance(rows, int) and isinstance(width, int) and width > 0,
        "kernel": 0 <= kernel.gamma < np.inf
        and isinstance(kernel.degree, int)
        and kernel.degree >= 0
        and abs(kernel.coef0) < np.inf,
        "classes": classes == 1
        if fitted.kind not in CLASSIFIERS
        else np.shape(fitted.classes) == (classes,),  # type: ignore[arg-type]
        "counts": numbers(model.counts, classes, kinds="i")
        and model.counts.min() >= 0
        and model.counts.sum() == vectors,
        "support": numbers(model.support, vectors, kinds="i")
        and bool(((model.support >= 0) & (model.support < rows)).all()),
        "vectors": rows <= width
        if isinstance(kernel, Precomputed)
        else numbers(model.vectors, vectors, width),
        "coef": numbers(model.coef, max(1, classes - 1), vectors),
        "intercept": numbers(model.intercept, functions),
        "w": model.w is None or numbers(model.w, functions, width),
        "precision": model.precision in ("float32", "float64"),
        "sigmoids": model.sigmoids is None or numbers(model.sigmoids, functions, 2),
        "machines": machines is None
        or all(numbers(machines[name], functions) for name in ("margin", "scale")),
        "break_ties": fitted.parameters.get("break_ties", False) in (True, False),
        "first_index": model.first_index in (0, 1),
        "label_order": model.label_order is None
        or sorted(model.label_order) == list(range(max(classes, len(model.label_order)))),
        "density_marks": model.density_marks is None or numbers(model.density_marks, MARKS),
    }
    _require(facts)


def _require(facts: dict[str, Any]) -> None:
    if wrong := [name for name, holds in facts.items() if not holds]:
        raise ValueError(f"its {wrong[0]!r} does not fit the rest")
