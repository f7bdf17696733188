"""The samples in the README and the manual run, and their assertions hold."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
CPU_ONLY = {"README.md", "architecture.md", "interop.md", "linalg.md", "performance.md", "python-backend.md"}
SAMPLES = [
    pytest.param(sample, id=f"{page.name} {number}", marks=[pytest.mark.cpu_only] * (page.name in CPU_ONLY))
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    for number, sample in enumerate(re.findall(r"```python\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL))
]
assert SAMPLES


@pytest.mark.parametrize("sample", SAMPLES)
def test_sample(run_cell, sample: str) -> None:
    run_cell(sample)
