"""The examples in the manual's pages on the language run, and their assertions hold."""

import re
from pathlib import Path

import pytest


@pytest.mark.parametrize(
    "page",
    [
        "language.md",
        "autodiff.md",
        "math.md",
        *(pytest.param(page, marks=pytest.mark.cpu_only) for page in ("linalg.md", "interop.md", "performance.md")),
        "containers.md",
        "layouts.md",
        "simt.md",
        "gpu.md",
        "graphs.md",
        "profiling.md",
    ],
)
def test_examples(run_cell, page: str) -> None:
    text = (Path(__file__).parents[2] / "docs" / page).read_text(encoding="utf-8")
    examples = re.findall(r"```python\n(.*?)```", text, re.DOTALL)
    assert examples
    for example in examples:
        run_cell(example)
