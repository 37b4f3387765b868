"""What pyproject.toml asks pip for, on each kind of machine."""

import tomllib
from pathlib import Path

import pytest
from packaging.requirements import Requirement

ROOT = Path(__file__).resolve().parents[2]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]


def asked_for(lines, system, processor):
    machine = {"sys_platform": system, "platform_machine": processor}
    requirements = map(Requirement, lines)
    return [each for each in requirements if not each.marker or each.marker.evaluate(machine)]


@pytest.mark.parametrize(
    ("system", "processor", "expected"),
    [
        ("linux", "x86_64", ["tensorflow-cpu"]),
        ("win32", "AMD64", ["tensorflow-cpu"]),
        ("linux", "aarch64", ["tensorflow"]),
        ("darwin", "arm64", ["tensorflow"]),
        ("darwin", "x86_64", []),
    ],
)
def test_a_machine_gets_the_tensorflow_that_is_built_for_it(system, processor, expected):
    cnn = PROJECT["optional-dependencies"]["cnn"]
    assert [each.name for each in asked_for(cnn, system, processor)] == expected


@pytest.mark.parametrize(
    ("system", "processor", "held_back"),
    [("darwin", "x86_64", True), ("darwin", "arm64", False), ("linux", "x86_64", False)],
)
def test_only_intel_macs_are_held_to_the_last_numba_built_for_them(system, processor, held_back):
    def allowed(version):
        asked = asked_for(PROJECT["dependencies"], system, processor)
        return all(version in each.specifier for each in asked if each.name == "numba")

    assert allowed("0.62.1")
    assert allowed("0.63.0") != held_back
