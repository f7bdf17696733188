"""The samples in the README and the manual run, and their assertions hold."""

import inspect
import re
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from quadrants import algorithms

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
TUTORIAL = ROOT / "docs/tutorial.md"


def blocks(page: Path, language: str) -> list[str]:
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)


SAMPLES = [
    pytest.param(sample, id=f"{page.name} {number}", marks=[pytest.mark.cpu_only] * (page.name in CPU_ONLY))
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    if page != TUTORIAL
    for number, sample in enumerate(blocks(page, "python"))
]
assert SAMPLES


@pytest.mark.parametrize("sample", SAMPLES)
def test_sample(run_cell, sample: str) -> None:
    run_cell(sample)


@pytest.mark.cpu_only
def test_the_tutorial_runs_and_draws_its_pictures(run_cell, tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.chdir(tmp_path)
    run_cell("\n".join(blocks(TUTORIAL, "python")))
    shown = re.findall(r"!\[.*?\]\((.*?)\)", TUTORIAL.read_text(encoding="utf-8"))
    assert sorted(shown) == sorted(file.name for file in tmp_path.iterdir())
    for name in shown:
        drawn, kept = (
            np.asarray(Image.open(folder / name).convert("RGB"), int) for folder in (tmp_path, ROOT / "docs")
        )
        assert np.abs(drawn - kept).max() < 16, name


def test_each_algorithm_has_its_signature_and_an_example() -> None:
    page = ROOT / "docs/algorithms.md"
    signatures, examples = "".join(blocks(page, "text")).splitlines(), "".join(blocks(page, "python"))
    for name in algorithms.__all__:
        parameters = inspect.signature(getattr(algorithms, name)).parameters.values()
        bare = inspect.Signature([parameter.replace(annotation=parameter.empty) for parameter in parameters])
        assert f"{name}{bare}" in signatures
        assert f"algorithms.{name}(" in examples


def test_the_gallery_has_every_example() -> None:
    listed = re.findall(r"`(\w+\.py)`", (ROOT / "docs/gallery.md").read_text(encoding="utf-8"))
    assert sorted(listed) == sorted(file.name for file in ROOT.glob("python/examples/*.py"))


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
