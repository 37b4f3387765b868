"""The wheel, away from the checkout."""

import json
import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from toy_data import PACKAGE

pytestmark = pytest.mark.slow

ROOT = Path(__file__).resolve().parents[2]


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    source = tmp_path_factory.mktemp("source")
    for name in ("pyproject.toml", "setup.cfg", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, source)
    for name in ("svmqp", "features"):
        shutil.copytree(ROOT / name, source / name, ignore=shutil.ignore_patterns("__pycache__"))
    build = "from setuptools.build_meta import build_wheel; build_wheel('dist')"
    subprocess.run([sys.executable, "-c", build], cwd=source, check=True, capture_output=True)
    (built,) = (source / "dist").glob("*.whl")
    return zipfile.ZipFile(built)


def test_the_wheel_holds_every_file_and_nothing_else(wheel):
    def files(folder):
        found = (path for path in (ROOT / folder).rglob("*") if "__pycache__" not in path.parts)
        return {path.relative_to(ROOT).as_posix() for path in found if path.is_file()}

    expected = files("svmqp") | {f"svmqp/{name}" for name in files("features")}
    assert {name for name in wheel.namelist() if ".dist-info/" not in name} == expected


def test_the_installed_bench_runs_without_tensorflow_opencv_or_data(wheel, tmp_path, offline):
    wheel.extractall(tmp_path / "site")
    for code in PACKAGE.rglob("*.nbc"):  # machine code that other tests have waited for
        (copy := tmp_path / "site" / code.relative_to(PACKAGE.parent)).parent.mkdir(exist_ok=True)
        shutil.copy(code, copy)
    (tmp_path / "features.py").write_text("raise SystemExit('a student has a file of this name')")
    program = (
        "import runpy, sys; sys.modules.update(tensorflow=None, cv2=None); "
        "import svmqp.features; assert 'site' in svmqp.features.__file__; "
        "runpy.run_module('svmqp.bench', run_name='__main__')"
    )
    done = subprocess.run(
        [sys.executable, "-c", program, "uci", "--quick", "--json", "rows.json"],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": str(tmp_path / "site")},
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert done.returncode == 0, done.stderr
    assert "pip install tensorflow" in done.stdout + done.stderr
    rows = json.loads((tmp_path / "rows.json").read_text())
    assert {row["solver"] for row in rows} == {"textbook", "qp", "smo", "libsvm"}


def test_ci_runs_the_test_command_of_the_readme():
    (command,) = (
        line for line in (ROOT / "README.md").read_text("utf-8").splitlines() if "-m pytest" in line
    )
    assert command in (ROOT / ".ci" / "run").read_text("utf-8").splitlines()
