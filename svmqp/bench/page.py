"""The whole run as one HTML file that needs no other.

The page is built as a tree of elements, so labels and file names can only ever be text.
"""

import base64
import io
import platform
import sys
from datetime import datetime
from pathlib import Path
from xml.etree.ElementTree import Element, SubElement, tostring

from llvmlite.binding import get_host_cpu_name
from threadpoolctl import threadpool_info

from svmqp.bench.charts import chart
from svmqp.bench.conclusions import Passage
from svmqp.bench.findings import Mistakes, Report
from svmqp.bench.layout import Layout, layout
from svmqp.runtime.hardware import memory_bytes, thread_count

MISTAKES_AT_MOST = 60

MODULES = ("svmqp", "numpy", "scipy", "numba", "cvxopt", "sklearn", "cv2", "PIL", "tensorflow")

STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; color: #22262e; background: white;
       max-width: 54rem; margin: 2rem auto; padding: 0 1rem; overflow-wrap: anywhere; }
h1 { margin-bottom: 0; }
h2 { margin-top: 2.6rem; font-size: 1.25rem; border-bottom: 2px solid #0072b2; }
h3 { margin: 1.6rem 0 .5rem; font-size: 1rem; }
.note, .name, dt { color: #5c6470; }
.note { font-size: .87rem; }
.warning { color: #b02a20; }
.wide { overflow-x: auto; margin: 1rem 0; }
.wide img { width: 100%; min-width: 36rem; }
table { border-collapse: collapse; width: 100%; font-size: .9rem; overflow-wrap: normal;
        font-variant-numeric: tabular-nums; }
th, td { padding: .15rem .5rem; text-align: right; white-space: pre; vertical-align: bottom; }
th:first-child, td:first-child { text-align: left; }
thead th { border-bottom: 1px solid #22262e; }
tbody th { background: #eef4f9; font-weight: 600; }
.gallery { display: grid; grid-template-columns: repeat(auto-fill, 6rem); gap: .7rem 0; }
figure { margin: 0; text-align: center; font-size: .8rem; line-height: 1.25; }
figure img { display: block; width: 70px; margin: 0 auto .2rem;
             image-rendering: pixelated; border-radius: 4px; }
.name { display: block; font-size: .7rem; }
dl { display: grid; grid-template-columns: max-content 1fr; gap: .2rem 1.5rem; }
dd { margin: 0; }
"""


def write_page(
    opening: Passage, reports: list[Report], verdict: Passage, failures: list[str], path: Path
) -> None:
    page = Element("html", lang="en")
    head, body = SubElement(page, "head"), SubElement(page, "body")
    SubElement(head, "meta", charset="utf-8")
    SubElement(head, "meta", name="viewport", content="width=device-width, initial-scale=1")
    _add(head, "title", "svmqp bench")
    _add(head, "style", STYLE)

    _add(body, "h1", "svmqp bench")
    _add(body, "p", f"{datetime.now().astimezone():%Y-%m-%d %H:%M %Z}", "note")
    for failure in failures:
        _add(body, "p", f"FAILED: {failure}", "warning")
    _add_passage(body, opening)
    for report in reports:
        _add_report(SubElement(body, "section"), report)
    _add_passage(body, verdict)
    _add_passage(body, Passage("Versions and hardware", list(_environment().items())))
    path.write_bytes(b"<!DOCTYPE html>\n" + tostring(page, encoding="utf-8", method="html"))


def _add(parent: Element, tag: str, text: str = "", style: str = "") -> Element:
    element = SubElement(parent, tag, {"class": style} if style else {})
    element.text = text
    return element


def _add_image(parent: Element, content: bytes, kind: str, description: str) -> None:
    address = f"data:image/{kind};base64,{base64.b64encode(content).decode()}"
    SubElement(parent, "img", src=address, alt=description)


def _add_passage(parent: Element, passage: Passage) -> None:
    _add(parent, "h2", passage.title)
    entries = SubElement(parent, "dl")
    for term, text in passage.entries:
        _add(entries, "dt", term)
        _add(entries, "dd", text)
    if passage.notice:
        _add(parent, "p", passage.notice, "warning")


def _add_report(section: Element, report: Report) -> None:
    _add(section, "h2", report.title)
    if report.rows:
        picture, description = chart(report)
        _add_image(_add(section, "div", style="wide"), picture, "svg+xml", description)
        _add_table(section, layout(report))
    for note in report.notes:
        _add(section, "p", note, "note")
    for test_set, mistakes in report.mistakes.items():
        _add_gallery(section, test_set, mistakes)


def _add_table(section: Element, contents: Layout) -> None:
    table = SubElement(_add(section, "div", style="wide"), "table")
    headings = SubElement(SubElement(table, "thead"), "tr")
    for heading in contents.headings:
        _add(headings, "th", heading)
    span = str(len(contents.headings))
    for group in contents.groups:
        rows = SubElement(table, "tbody")
        if group.heading:
            _add(SubElement(rows, "tr"), "th", group.heading).set("colspan", span)
        for line in group.lines:
            row = SubElement(rows, "tr")
            for cell in line:
                _add(row, "td", cell)
        for remark in group.remarks:
            _add(SubElement(rows, "tr"), "td", remark, "warning").set("colspan", span)
    _add(section, "p", contents.legend, "note")


def _add_gallery(section: Element, test_set: str, mistakes: Mistakes) -> None:
    from matplotlib.image import imsave

    _add(section, "h3", f"Misread {test_set}")
    shown = mistakes.found[:MISTAKES_AT_MOST]
    first = f" The first {len(shown)} are shown." if len(shown) < len(mistakes.found) else ""
    key = " Captions are true → predicted." if shown else ""
    _add(section, "p", f"{mistakes.summary(test_set)}{first}{key}", "note")
    gallery = _add(section, "div", style="gallery")
    for mistake in shown:
        figure, picture = SubElement(gallery, "figure"), io.BytesIO()
        imsave(picture, mistake.image, cmap="gray", format="png")
        _add_image(figure, picture.getvalue(), "png", f"{mistake.true} read as {mistake.predicted}")
        caption = _add(figure, "figcaption", f"{mistake.true} → {mistake.predicted}")
        _add(caption, "span", mistake.name, "name")


def _environment() -> dict[str, str]:
    loaded = [f"{name} {sys.modules[name].__version__}" for name in MODULES if name in sys.modules]
    blas = [
        f"{pool['internal_api']} {pool['version']} ({pool.get('architecture', 'any processor')})"
        for pool in threadpool_info()
        if pool["user_api"] == "blas"
    ]
    return {
        "Processor": f"{platform.machine()}, {get_host_cpu_name()}, {thread_count(None)} threads",
        "Memory": f"{memory_bytes() / 2**30:.0f} GB",
        "System": platform.platform(),
        "Python": platform.python_version(),
        "Packages": ", ".join(loaded),
        "BLAS": ", ".join(dict.fromkeys(blas)) or "the system's own",
    }
