"""Sphinx's settings. From the repository's root: python -m sphinx -W -c docs/site . build/site

The root is the source folder, so a link between two files works here as it does on GitHub.
"""

import re
import shutil
from pathlib import Path

from docutils import nodes
from docutils.utils.math.latex2mathml import tex2mathml

import svmqp

HERE = Path(__file__).parent

project = "svmqp"
release = svmqp.__version__
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.autosummary", "sphinx.ext.napoleon"]

root_doc = "docs/index"
include_patterns = ["README.md", "CHANGELOG.md", "docs/**"]
exclude_patterns = [".*", "build", "docs/site"]
templates_path = [str(HERE / "templates")]
highlight_language = "none"
smartquotes_action = "D"  # dashes only: a quoted "rbf" must be fit to copy

myst_heading_anchors = 4
myst_fence_as_directive = ["math"]

default_role = "py:obj"  # `name` in a docstring is code, and a link if the name is public
autosummary_ignore_module_all = False
autosummary_imported_members = True
autodoc_typehints = "none"  # the docstrings give the types in the reader's words
napoleon_google_docstring = False
napoleon_custom_sections = [("Attributes", "params_style")]
strip_signature_backslash = True  # without it, napoleon loses the last letter of `alpha_`
napoleon_use_rtype = False
toc_object_entries_show_parents = "hide"
shutil.rmtree(HERE.parent / "api", ignore_errors=True)  # pages of names now gone

html_theme = "furo"
html_title = f"svmqp {release}"
html_static_path = ["static"]
html_css_files = ["manual.css"]
html_additional_pages = {"index": "to_the_manual.html"}
html_math_renderer = "mathml"  # browsers draw it themselves; MathJax would come from another host
html_copy_source = False
html_show_copyright = False


def add_sidebar(app, name, source):
    """The sidebar has the sections of index.md, each with the pages that it links to."""
    if name == root_doc:
        for caption, text in re.findall(r"^## (.*?)\n(.*?)(?=^## |\Z)", source[0], re.M | re.S):
            links = re.findall(r"\[([^]]+)\]\(([^)#]+)\)", text)
            pages = "".join(f"{title} <{path}>\n" for title, path in links)
            source[0] += f"\n```{{toctree}}\n:hidden:\n:caption: {caption}\n{pages}```\n"


def skip_member(app, what, name, member, skip, options):
    """Leave out scikit-learn's methods, the hooks for skl2onnx, and the properties such as
    `alpha_`, which the class lists as attributes."""
    inherited = (getattr(member, "__module__", None) or "").startswith("sklearn")
    return inherited or name.startswith("onnx_") or name.endswith("_") or None


def write_formula(writer, formula):
    writer.body.append(tex2mathml(formula.astext(), as_block=isinstance(formula, nodes.math_block)))
    raise nodes.SkipNode


def setup(app):
    app.connect("source-read", add_sidebar)
    app.connect("autodoc-skip-member", skip_member)
    app.add_html_math_renderer("mathml", (write_formula, None), (write_formula, None))
