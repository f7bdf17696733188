"""Source text as people write and save it."""

import ast
import importlib
import runpy
import sys
import warnings
from pathlib import Path

import pytest

import quadrants as qd

PROGRAM = '''\
import quadrants as qd
@qd.data_oriented
class Sums:
    @qd.kernel
    def up_to(self, größe: qd.i32) -> qd.i32:
        """A docstring with a line
at column 0."""
        µ = 0
#       return 0
        for i in range(größe):
            µ += i + \\
                1
        return (2 *
µ)'''


@pytest.mark.parametrize(
    "saved",
    [
        PROGRAM.encode(),
        PROGRAM.replace("\n", "\r\n").replace("    ", "\t").encode("utf-8-sig"),
        PROGRAM.replace("\n", "\r").encode(),
        f"# coding: latin-1\n{PROGRAM}".encode("latin-1"),
        f"from __future__ import annotations\n\f\n{PROGRAM}".encode(),
    ],
    ids=["plain", "BOM, CRLF and tabs", "CR", "coding line", "string annotations and a form feed"],
)
def test_forms_of_a_file(tmp_path: Path, saved: bytes) -> None:
    (tmp_path / "saved.py").write_bytes(saved)
    assert runpy.run_path(str(tmp_path / "saved.py"))["Sums"]().up_to(größe=10) == 110


def test_edit_takes_effect_only_when_imported_again(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    text = "import quadrants as qd\n@qd.kernel\ndef fee(x: int) -> int:\n    return x * {}\n"
    (tmp_path / "tariff.py").write_text(text.format(2))
    monkeypatch.syspath_prepend(tmp_path)
    tariff = importlib.import_module("tariff")
    (tmp_path / "tariff.py").write_text("\n" + text.format(1000))
    assert tariff.fee(4) == 8
    assert importlib.reload(tariff).fee(4) == 4000
    del sys.modules["tariff"]


def test_notebook_cell_that_is_run_again(run_cell) -> None:
    cell = "@qd.kernel(fastcache=True)\ndef scale(n: int) -> int:\n    return n * {}\n"
    assert [run_cell(cell.format(factor))["scale"](7) for factor in (3, 5)] == [21, 35]


def test_missing_source_is_explained() -> None:
    scope = {"qd": qd}
    exec("@qd.kernel\ndef cube(n: int) -> int:\n    return n * n * n\n", scope)
    with pytest.raises(qd.QuadrantsSyntaxError, match="source text of 'cube' is not available"):
        scope["cube"](4)


def test_parsing_repeats_no_warning_and_hides_none(run_cell, monkeypatch: pytest.MonkeyPatch) -> None:
    """A warning that is given during the parse stands for one from another thread."""
    with pytest.warns((DeprecationWarning, SyntaxWarning), match="invalid escape"):
        cell = run_cell("@qd.kernel\ndef count() -> qd.i32:\n    return len('\\d')\n")

    def parse_and_warn(*arguments, parse=ast.parse):
        warnings.warn("from elsewhere", UserWarning, stacklevel=1)
        return parse(*arguments)

    with monkeypatch.context() as patch, pytest.warns(Warning) as caught:
        patch.setattr(ast, "parse", parse_and_warn)
        assert cell["count"]() == 2
    assert {str(warning.message) for warning in caught} == {"from elsewhere"}
