"""The samples in the README and the manual run, and their assertions hold."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
CPU_ONLY = {
    "README.md",
    "interop.md",
    "linalg.md",
    "loops.md",
    "performance.md",
    "python-backend.md",
    "tour.md",
    "windows.md",
}
SAMPLES = [
    pytest.param(sample, id=f"{page.name} {number}", marks=[pytest.mark.cpu_only] * (page.name in CPU_ONLY))
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    for number, sample in enumerate(re.findall(r"```python\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL))
]
assert SAMPLES


@pytest.mark.parametrize("sample", SAMPLES)
def test_sample(run_cell, sample: str) -> None:
    run_cell(sample)


TOUR = re.findall(r"^## `(\w+)`\n(.*?)(?=^## )", (ROOT / "docs/tour.md").read_text(encoding="utf-8"), re.S | re.M)
assert TOUR


@pytest.mark.parametrize(("stage", "section"), TOUR, ids=[stage for stage, _ in TOUR])
def test_the_tour_quotes_the_snapshots(stage, section):
    def lines(text):
        return "\n".join(line.strip() for line in text.strip().splitlines())

    snapshot = (ROOT / f"frontend-py/tests/snapshots/tour@{stage}.snap").read_text(encoding="utf-8")
    listings = re.findall(r"```mlir\n(.*?)```", section, re.DOTALL)
    assert listings
    for listing in listings:
        parts = lines(listing).split("\n...\n")
        assert re.search(".*?".join(map(re.escape, parts)), lines(snapshot), re.DOTALL), listing
