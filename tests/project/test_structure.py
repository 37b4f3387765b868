"""Imports point down the layers and make no circle, and each module has a name of its own."""

import ast
import re
from collections import defaultdict
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
FILES = {
    ".".join(("svmqp", *file.relative_to(top).with_suffix("").parts)).removesuffix(
        ".__init__"
    ): file
    for top, folder in ((ROOT / "svmqp", ROOT / "svmqp"), (ROOT, ROOT / "features"))
    for file in folder.rglob("*.py")
}
# From the bottom. A part may import those of the layers before its own.
LAYERS = [
    ["errors", "tuning"],
    ["runtime"],
    ["picture_paths", "spelling"],  # and any part that is not listed
    ["kernels", "problem", "preprocessing"],
    ["operators", "model"],
    ["solvers", "schema"],
    ["training"],
    ["estimators"],
    ["features", "files", "datasets", "testing", "plot", "export"],
    ["cli", "bench"],
    ["__main__"],
]
# A model predicts without the programme, and what solves the programme knows no model.
STRANGERS = {("model", "problem"), ("operators", "problem"), ("solvers", "model")}
HEIGHT = defaultdict(lambda: 2, {part: k for k, parts in enumerate(LAYERS) for part in parts})


def imported_by(module):
    """Full names, of imports within functions too. Those for the type checker alone never run."""
    nodes = [ast.parse(FILES[module].read_text(encoding="utf-8"))]
    for node in nodes:  # which grows as we go
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, f"{module} has a relative import"
            for alias in node.names:
                yield name if (name := f"{node.module}.{alias.name}") in FILES else node.module
        elif not (isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING"):
            nodes += ast.iter_child_nodes(node)


def part_of(module):
    return module.split(".")[1]


@pytest.fixture(scope="module")
def imports():
    return {module: set(imported_by(module)) - {module} for module in FILES}


def test_no_import_makes_a_circle(imports):
    TopologicalSorter(imports).prepare()  # its error lists the circle


def test_no_two_modules_have_one_name():
    by_name = defaultdict(list)
    for module, file in FILES.items():
        if not file.stem.startswith("__"):
            by_name[file.stem].append(module)
    assert [modules for modules in by_name.values() if len(modules) > 1] == []


def test_imports_point_down_the_layers(imports):
    between = defaultdict(set)
    for module in FILES.keys() - {"svmqp"}:
        for other in imports[module] & FILES.keys() - {"svmqp"}:
            upper, lower = part_of(module), part_of(other)
            if upper != lower:
                between[upper].add(lower)
                beside = HEIGHT[upper] > HEIGHT["estimators"]  # there, a neighbour will do too
                assert HEIGHT[lower] < HEIGHT[upper] + beside, f"{module} imports {other}"
                assert (upper, lower) not in STRANGERS, f"{module} imports {other}"
    TopologicalSorter(between).prepare()


def test_the_core_imports_no_heavy_package(imports):
    """So that the command line starts fast."""
    for module in FILES.keys() - {"svmqp"}:
        if HEIGHT[part_of(module)] < HEIGHT["estimators"]:
            packages = {name.split(".")[0] for name in imports[module]}
            assert not packages & {"sklearn", "matplotlib", "cv2", "tensorflow", "features"}, module


@pytest.mark.parametrize(
    "name",
    ["solve", "loop", "working_set", "smo", "qp", "interior", "polish", "finishing", "nu_margin"],
)
def test_the_loop_never_asks_what_is_behind_the_operator(name):
    source = FILES[f"svmqp.solvers.{name}"].read_text(encoding="utf-8")
    assert not re.findall(r"isinstance\(|\.approximate|\.gram\b|(?:point|block)\.w is", source)
