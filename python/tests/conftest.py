import linecache
import os

import pytest

import quadrants as qd

os.environ["QD_VERIFY_IR"] = "1"


@pytest.fixture(autouse=True)
def runtime():
    qd.init(arch=qd.cpu)
    yield
    qd.reset()


@pytest.fixture
def run_cell(monkeypatch: pytest.MonkeyPatch):
    """Runs some text as a notebook runs a cell, whose source is only in `linecache`, and gives its names."""

    def run(text: str) -> dict:
        monkeypatch.setitem(linecache.cache, "<cell>", (len(text), None, text.splitlines(True), "<cell>"))
        scope = {"qd": qd}
        exec(compile(text, "<cell>", "exec"), scope)
        return scope

    return run
