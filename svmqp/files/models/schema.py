"""How a fitted SVM is spelled in version 1 of the format.

The names are listed here, not taken from the classes, so that a class can change and its old
files still load. A node is {"type": …, "parameters": …, "state": …}.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any, TypeAlias

import numpy as np

from svmqp.files.data.table import Columns
from svmqp.files.models.names import CLASSIFIERS, KERNELS
from svmqp.files.models.record import Record
from svmqp.kernels.kernel import Kernel
from svmqp.model.libsvm import MARKS, LibsvmModel, with_extras
from svmqp.model.model import Model
from svmqp.model.ranges import Ranges
from svmqp.problem.certificate import Certificate
from svmqp.runtime.arrays import Array
from svmqp.training.machine import Machine

Node: TypeAlias = dict[str, Any]

KERNEL = ("name", "gamma", "degree", "coef0")
MODEL = ("support", "vectors", "counts", "coef", "intercept", "w", "precision", "sigmoids")
LIBSVM = ("label_order", "first_index", "laplace_scale", "density_marks")
RECORD = ("shape", "classes", "class_weight", "feature_names")
MACHINE = ("intercept", "margin", "scale")
MACHINE_ROWS = ("support", "coef", "slack")
CERTIFICATE = (
    *("status", "dual_objective", "primal_objective", "gap", "kkt_violation"),
    *("checked", "error_bound", "solver", "iterations"),
)
RANGES = ("lower", "upper", "columns", "low", "high")
COLUMNS = ("names", "label_name", "label", "ignored", "first_index")
SEARCHES = ("SVMCV", "SVRCV")


def attributes(value: Any, names: Sequence[str]) -> dict[str, Any]:
    return {name: getattr(value, name) for name in names}


def _entries(node: Node, names: Sequence[str]) -> dict[str, Any]:
    return {name: node[name] for name in names}


def record_node(record: Record) -> Node:
    model = record.model
    if model.kernel.name not in KERNELS:
        raise ValueError(
            "A kernel that is a Python function cannot be saved, for a model file holds no code. "
            'Use kernel="precomputed", or pickle the model.'
        )
    state = attributes(record, RECORD) | attributes(model, MODEL)
    state["kernel"] = attributes(model.kernel, KERNEL)
    state["libsvm"] = attributes(model, LIBSVM) if isinstance(model, LibsvmModel) else None
    state["machines"] = _machine_columns(record.machines) if record.machines else None
    return {"type": record.kind, "parameters": record.parameters, "state": state}


def node_record(node: Node) -> Record:
    state = node["state"]
    model = Model(Kernel(**_entries(state["kernel"], KERNEL)), **_entries(state, MODEL))
    if state["libsvm"] is not None:
        model = with_extras(model, **_entries(state["libsvm"], LIBSVM))
    machines = [] if state["machines"] is None else _machines(state["machines"])
    record = Record(
        node["type"], dict(node["parameters"]), model, machines, **_entries(state, RECORD)
    )
    _check(record)
    return record


def _machine_columns(machines: Sequence[Machine]) -> Node:
    """One array for each field of all machines, since there may be thousands of them."""
    histories = [np.reshape(machine.history, (-1, 2)) for machine in machines]
    certificates = [machine.certificate for machine in machines]
    return {
        **{name: np.array([getattr(m, name) for m in machines]) for name in MACHINE},
        **{name: np.array([getattr(c, name) for c in certificates]) for name in CERTIFICATE},
        **{name: np.concatenate([getattr(m, name) for m in machines]) for name in MACHINE_ROWS},
        "support_counts": np.array([len(machine.support) for machine in machines]),
        "history": np.concatenate(histories),
        "history_counts": np.array([len(history) for history in histories]),
    }


def _machines(columns: Node) -> list[Machine]:
    def parts(counts: Array) -> list[slice]:
        return [slice(a, b) for a, b in pairwise(np.cumsum([0, *counts]))]

    spans = zip(parts(columns["support_counts"]), parts(columns["history_counts"]), strict=True)
    return [
        Machine(
            **{name: columns[name][k].item() for name in MACHINE},
            **{name: columns[name][rows] for name in MACHINE_ROWS},
            w=None,
            certificate=Certificate(**{name: columns[name][k].item() for name in CERTIFICATE}),
            history=tuple(
                (int(step), value) for step, value in columns["history"][rounds].tolist()
            ),
        )
        for k, (rows, rounds) in enumerate(spans)
    ]


def _check(record: Record) -> None:
    """Compiled loops do not check their bounds, so the shapes must be right."""
    model, kernel, (rows, width) = with_extras(record.model), record.model.kernel, record.shape
    classes, vectors = len(model.counts), len(model.support)
    functions = max(1, classes * (classes - 1) // 2)

    def numbers(array: Any, *shape: int, kinds: str = "f") -> bool:
        return array.shape == shape and array.dtype.kind in kinds

    facts = {
        "shape": isinstance(rows, int) and isinstance(width, int) and width > 0,
        "kernel": kernel.name in KERNELS
        and 0 <= kernel.gamma < np.inf
        and isinstance(kernel.degree, int)
        and kernel.degree >= 0
        and abs(kernel.coef0) < np.inf,
        "classes": classes == 1
        if record.kind not in CLASSIFIERS
        else np.shape(record.classes) == (classes,),  # type: ignore[arg-type]
        "counts": numbers(model.counts, classes, kinds="i")
        and model.counts.min() >= 0
        and model.counts.sum() == vectors,
        "support": numbers(model.support, vectors, kinds="i")
        and bool(((model.support >= 0) & (model.support < rows)).all()),
        "vectors": rows <= width
        if kernel.name == "precomputed"
        else numbers(model.vectors, vectors, width),
        "coef": numbers(model.coef, max(1, classes - 1), vectors),
        "intercept": numbers(model.intercept, functions),
        "w": model.w is None or numbers(model.w, functions, width),
        "precision": model.precision in ("float32", "float64"),
        "sigmoids": model.sigmoids is None or numbers(model.sigmoids, functions, 2),
        "machines": len(record.machines) in (0, functions),
        "break_ties": record.parameters.get("break_ties", False) in (True, False),
        "first_index": model.first_index in (0, 1),
        "label_order": model.label_order is None
        or sorted(model.label_order) == list(range(max(classes, len(model.label_order)))),
        "density_marks": model.density_marks is None or numbers(model.density_marks, MARKS),
    }
    if wrong := [name for name, holds in facts.items() if not holds]:
        raise ValueError(f"its {wrong[0]!r} does not fit the rest")


def ranges_node(ranges: Ranges, width: int, feature_names: Array | None) -> Node:
    state = attributes(ranges, RANGES) | {"width": width, "feature_names": feature_names}
    return {"type": "RangeScaler", "parameters": attributes(ranges, RANGES[:2]), "state": state}


def node_ranges(node: Node) -> Ranges:
    ranges = Ranges(**_entries(node["state"], RANGES))
    ends = np.concatenate([[-1], ranges.columns, [node["state"]["width"]]])
    same_length = ranges.columns.shape == ranges.low.shape == ranges.high.shape
    if not (same_length and ends.dtype.kind == "i" and (np.diff(ends) > 0).all()):
        raise ValueError("its scaling does not fit its features")
    return ranges


def node_columns(node: Node | None) -> Columns | None:
    return None if node is None else Columns(**_entries(node, COLUMNS))


def pipeline_node(steps: Sequence[Node]) -> Node:
    """The steps in a row, named as `make_pipeline` names them. A single step stands alone."""
    if len(steps) == 1:
        return steps[0]
    named = [[step["type"].lower(), step] for step in steps]
    return {"type": "Pipeline", "parameters": {}, "state": {"steps": named}}


def flat_steps(node: Node | str | None) -> list[Node]:
    """The transformers in order and then the model that predicts, however they were nested."""
    if not isinstance(node, dict):  # "passthrough"
        return []
    if node["type"] == "Pipeline":
        return [step for _, inner in node["state"]["steps"] for step in flat_steps(inner)]
    return flat_steps(node["state"]["best"]) if node["type"] in SEARCHES else [node]
