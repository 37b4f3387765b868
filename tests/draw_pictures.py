"""Draws the pictures of docs/pictures.md from that page's code: python tests/draw_pictures.py"""

import contextlib
import re
import tempfile
from pathlib import Path

import matplotlib
from PIL import Image

DOCS = Path(__file__).resolve().parents[1] / "docs"
COLOURS = 256  # a palette keeps the files small

if __name__ == "__main__":
    matplotlib.use("agg")
    page = (DOCS / "pictures.md").read_text(encoding="utf-8")
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        exec("\n".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL)), {})
        for file in Path().glob("*.png"):
            with Image.open(file) as picture:
                small = picture.convert("RGB").quantize(COLOURS, Image.Quantize.MAXCOVERAGE)
            small.save(DOCS / "images" / file.name, optimize=True)
