"""How Sphinx builds the manual as a site."""

import inspect
from typing import Any

project = html_title = "Quadrants on MLIR"
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
html_theme = "furo"
html_show_copyright = False
myst_heading_anchors = 3
default_role = "code"
autodoc_default_options = {"members": True}
suppress_warnings = ["misc.highlighting_failure"]


def _is_module(_app: Any, _what: str, _name: str, member: object, skip: bool, _options: Any) -> bool:
    return skip or inspect.ismodule(member)


def setup(app: Any) -> None:
    app.connect("autodoc-skip-member", _is_module)
