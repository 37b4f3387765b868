"""The code in the manual and the examples runs, and prints what they say."""

import re
import runpy
import sys
from pathlib import Path

import pytest
from command_line import run

pytestmark = pytest.mark.slow

ROOT = Path(__file__).resolve().parents[2]
CODE_AND_OUTPUT = re.compile(r"```python\n(.*?)```\n(?:\n```text\n(.*?)```)?", re.DOTALL)


@pytest.fixture(autouse=True)
def _in_a_folder_with_handwriting(tmp_path, in_empty_folder, offline, drawing):
    for module in "cv2", "mlxtend":
        pytest.importorskip(module)
    from generated_sheets import sample_photo
    from pages import handwriting_folder

    handwriting_folder(tmp_path / "my_digits")
    sample_photo().save(tmp_path / "photo.jpg")


@pytest.mark.parametrize(
    "page",
    [
        "tutorial",
        "front-ends",
        "sheets",
        "pictures",
        "reference",
        "tuning",
        "linear",
        "tables",
        "files",
        "migrating",
        "production",
        "testing-solvers",
        "../README",
    ],
)
def test_the_code_of_a_page(page, capsys):
    blocks = CODE_AND_OUTPUT.findall((ROOT / "docs" / f"{page}.md").read_text(encoding="utf-8"))
    assert blocks
    names = {"__name__": "__main__"}
    for code, output in blocks:
        exec(code, names)
        printed = capsys.readouterr().out
        assert printed == output or not output


def test_the_first_steps_on_the_command_line():
    def to_six_places(text):
        return re.sub(r"(\.\d{6})\d+", r"\1", text)

    page = (ROOT / "docs" / "command-line.md").read_text(encoding="utf-8")
    exec(re.search(r'python -c "(.*)"', page)[1], {})
    command, output = re.search(r"```console\n\$ svmqp (.*?)\n(.*?)```", page, re.DOTALL).groups()
    assert to_six_places(run(command)) == to_six_places(output)


@pytest.mark.parametrize(
    ("script", "argument", "picture", "says"),
    [
        ("boundary.py", "a.png", "a.png", ""),
        ("search.py", "a.png", "a.png", "gamma"),
        ("handwriting.py", "my_digits", "mistakes.png", "6 of 6 right"),
    ],
)
def test_an_example(script, argument, picture, says, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", [script, argument])
    runpy.run_path(str(ROOT / "examples" / script), run_name="__main__")
    assert Path(picture).read_bytes().startswith(b"\x89PNG")
    assert says in capsys.readouterr().out
