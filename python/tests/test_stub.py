"""The stub of the native extension."""

import subprocess
import sys
from pathlib import Path

import pytest

import quadrants as qd

pytestmark = pytest.mark.cpu_only


def test_stub_matches_the_binary(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    # On its own, so that mypy need not check the whole package first.
    (tmp_path / "quadrants").mkdir()
    (tmp_path / "quadrants/__init__.pyi").touch()
    (tmp_path / "quadrants/_core.pyi").write_text(Path(qd.__file__).with_name("_core.pyi").read_text())
    monkeypatch.setenv("MYPYPATH", str(tmp_path))
    command = [sys.executable, "-m", "mypy.stubtest", "--concise", "quadrants._core"]
    (tmp_path / "work").mkdir()
    done = subprocess.run(command, cwd=tmp_path / "work", capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
