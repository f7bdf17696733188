"""Maturin's build backend, after a check that says what to install if the toolchain is missing."""

import subprocess
from pathlib import Path
from typing import Any

import maturin


def __getattr__(hook: str) -> Any:
    if hook in ("build_wheel", "build_editable") and subprocess.call([Path(__file__).with_name("toolchain"), "check"]):
        raise SystemExit(1)
    return getattr(maturin, hook)
