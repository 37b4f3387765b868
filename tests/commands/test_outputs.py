"""No command costs the user a file."""

import io
import os
import sys
from pathlib import Path

import pytest
from command_line import blobs, failure, run, write_libsvm

from svmqp.cli.main import main

pytestmark = pytest.mark.usefixtures("in_empty_folder")

TUNE = "tune --log2c 0 --log2g 0"
WRITERS = [
    ("model", "train data"),
    ("model", f"{TUNE} data -o"),
    ("predictions", "predict data model"),
    ("predictions", f"{TUNE} data data --predictions"),
    ("ranges", "scale data -s"),
    ("scaled", "scale data -o"),
]
OTHERS = {
    "photograph": b"\xff\xd8\xff\xe0\0\x10JFIF\0" + bytes(range(256)),
    "libsvm text": b"1 1:0.5 2:1\n-1 1:2\n",
    "labels first": b"1\n1\n" * 5000 + b"-1 1:2\n",
    "table": b"x,y\n1,2\n",
    "table of predictions and more": b"prediction,checked\n1,yes\n",
    "numbers": b"1 2 3\n1 2 3\n",
    "notes": b"Buy milk\nCall home\n",
}


@pytest.fixture(autouse=True)
def data(in_empty_folder):
    write_libsvm("data", *blobs((3, 1, 2), 30))
    run("train -b 1 data model")


@pytest.mark.slow
@pytest.mark.parametrize(("kind", "command"), WRITERS)
def test_a_file_is_replaced_only_by_its_own_kind_or_by_force(kind, command):
    for name, other in WRITERS:
        run(other, f"a-{name}")
    contents = OTHERS | {name: Path(f"a-{name}").read_bytes() for name, _ in WRITERS}
    for name, content in contents.items():
        Path("target").write_bytes(content)
        if name != kind:
            assert "--force" in failure(command, "target"), name
            assert Path("target").read_bytes() == content
        run(command, "target", "--force" * (name != kind))
        assert Path("target").stat().st_size


@pytest.mark.parametrize("options", ["-b 1", "-s 2 -b 1", "-s 3"])
@pytest.mark.parametrize("output", ["out", "out.csv"])
def test_every_form_of_predictions_can_be_written_again(options, output):
    run("train", options, "data model")
    for flag in ["", "-b 1" * ("-b" in options)] * 2:
        run("predict", flag, "data model", output)
    assert len(Path(output).read_text().splitlines()) >= 30


def test_text_predictions_can_be_written_again_even_by_another_model():
    Path("a.csv").write_text('x,y\n0,"a, b"\n5,=c\n9,two words\n')
    Path("b.csv").write_text("x,y\n0,cat\n1,cat\n8,dog\n9,dog\n")
    for name in "a.csv", "b.csv":
        run("train", name, "model")
        for _ in range(2):
            run("predict", name, "model", f"{name}.out")
    run("train a.csv model")
    run("predict a.csv model b.csv.out")
    assert Path("b.csv.out").read_text() == Path("a.csv.out").read_text()


def test_force_spares_the_inputs():
    assert "also an input" in failure("predict --force data model ./data")


def test_a_drive_on_which_every_file_has_the_number_zero(monkeypatch, tmp_path):
    def without_number(function):
        def stat(*arguments, **options):
            mode, _, _, *rest = function(*arguments, **options)
            return os.stat_result((mode, 0, 0, *rest))

        return stat

    run("predict data model out")
    with open("screen", "w") as screen, monkeypatch.context() as patch:
        patch.setattr(os, "stat", without_number(os.stat))
        patch.setattr(os, "fstat", without_number(os.fstat))
        patch.setattr(sys, "stdout", screen)
        assert main(["predict", "-q", "-b", "1", "data", "model", "out"]) == 0
        assert "also an input" in failure("predict --force data model", tmp_path / "data")
    assert Path("out").read_text().startswith("labels")
    assert not Path("screen").read_text()


def test_standard_output_in_a_windows_code_page(monkeypatch):
    Path("数.csv").write_text("x,y\n" + "0,猫\n9,犬\n" * 5, "utf-8")
    monkeypatch.setattr(sys, "stdout", screen := io.TextIOWrapper(io.BytesIO(), "cp1252"))
    helps = [f"{name} --help" for name in ("train", "predict", "scale", "tune")]
    for command in [*helps, f"{TUNE} 数.csv", "predict 数.csv 数.csv.svmqp"]:
        assert main(command.split()) == 0
    assert screen.buffer.getvalue().decode().split()[-2:] == ["猫", "犬"]
