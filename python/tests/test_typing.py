"""Programs pass the type checkers, which know enough to complete names. `make lint` checks the examples."""

import json
import re
import runpy
import subprocess
import sys
from pathlib import Path

import pytest

import quadrants as qd

SAMPLE = Path(__file__).parent / "samples/typed_program.py"
README = Path(__file__).parents[2] / "README.md"
PACKAGES = str(Path(qd.__file__).parents[1])


def test_the_checked_spellings_run() -> None:
    assert runpy.run_path(str(SAMPLE))["energies"][1] == 9


@pytest.mark.cpu_only
@pytest.mark.parametrize("checker", [["pyright", "--pythonpath", sys.executable], ["mypy"]], ids=lambda words: words[0])
def test_a_checker_finds_the_mistakes_and_nothing_else(tmp_path: Path, checker: list[str]) -> None:
    (tmp_path / "first.py").write_text(re.findall(r"```python\n(.*?)```", README.read_text(), re.DOTALL)[0])
    (tmp_path / "sample.py").write_text(SAMPLE.read_text())
    settings = {"extraPaths": [PACKAGES], "reportUnnecessaryTypeIgnoreComment": "error"}
    (tmp_path / "pyrightconfig.json").write_text(json.dumps(settings))
    (tmp_path / "mypy.ini").write_text(
        f"[mypy]\nstrict = True\nmypy_path = {PACKAGES}\nfollow_imports = silent\n"
        "[mypy-torch.*]\nfollow_imports = skip\n"
    )
    command = [sys.executable, "-m", *checker, "first.py", "sample.py"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
