"""One line that shows a long compilation, where a person is watching."""

from __future__ import annotations

import sys

from quadrants._base import logging
from quadrants._define.decorators import Function

# A choice: nearly every kernel is ready sooner, and a longer silence looks like a hang.
_QUIET_SECONDS = 3.0
_shown = ""


def _is_watched() -> bool:
    """Whether `sys.stderr` is a terminal, or the output of a notebook's cell."""
    return type(sys.stderr).__module__.startswith("ipykernel.") or (sys.stderr is not None and sys.stderr.isatty())


def _replace_line(text: str) -> None:
    global _shown
    print(f"\r{text.ljust(len(_shown))}", end="" if text else "\r", file=sys.stderr, flush=True)
    _shown = text


def show_progress(kernel: Function, step: str, seconds: float) -> None:
    """Say how long a kernel has been compiling, once that is worth knowing."""
    text = f"Compiling {kernel.name}: {step}, {seconds:.0f} s"
    if seconds >= _QUIET_SECONDS and text != _shown and logging.is_logging_effective(logging.INFO) and _is_watched():
        _replace_line(text)


def end_progress() -> None:
    """Clear the line."""
    if _shown:
        _replace_line("")
