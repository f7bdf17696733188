"""The script that runs the parts of the check of a GPU, and writes its report."""

import runpy
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.cpu_only


def test_the_report_tells_each_outcome_apart(tmp_path):
    check = runpy.run_path(str(Path(__file__).parents[1] / "gpu_check" / "check.py"))

    def execute(name, code, limit=60, **members):
        part = check["Part"]([sys.executable, "-c", code], **members)
        return check["execute"](part, tmp_path / f"{name}.txt", limit)

    assert execute("good", "import os; print(os.environ['WORD'])", variables={"WORD": "sesame"})
    assert execute("optional", "exit(1)", missing="Genesis")
    assert not execute("bad", "exit(3)")
    assert not execute("endless", "import signal; signal.pause()", limit=0.1)
    report = check["report"](["good", "optional", "bad", "endless", "later"], tmp_path)
    rows = ["good | passed", "optional | not run: it needs Genesis", "bad | FAILED with status 3", "endless | STOPPED"]
    assert all(row in report for row in [*rows, "later | not run |", "sesame"])
