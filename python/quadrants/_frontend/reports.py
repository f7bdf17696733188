"""Turning a failure into an exception that points at the user's line."""

from __future__ import annotations

import linecache
import os
import re
import unicodedata
import warnings
from collections.abc import Sequence

from quadrants import graph
from quadrants._base import PACKAGE_FOLDER, logging
from quadrants._base.effects import note_effect
from quadrants._base.errors import (
    NeedsContentsError,
    QuadrantsAssertionError,
    QuadrantsAutodiffError,
    QuadrantsCompilationError,
    QuadrantsIndexError,
    QuadrantsNameError,
    QuadrantsRuntimeError,
    QuadrantsSyntaxError,
    QuadrantsTypeError,
)
from quadrants._define.checkpoints import gate
from quadrants._define.decorators import Function
from quadrants._frontend.advice import advice_for_python_error, in_public_names
from quadrants._frontend.plain import needs_contents
from quadrants._frontend.text import decode, encode_text, named_values, render
from quadrants._session.streams import stream_parallel

# A function, and the line, column, end line and end column that it had reached. Columns count bytes of UTF-8.
Step = tuple[Function, int, int, int, int]

_PACKAGE = PACKAGE_FOLDER + os.sep
# The title that `qd-check-nans` gives its checks.
NAN = "NaN"
_NO_THREAD = -(2**63)
_WIDTH = 80
_MOST_STEPS = 12
_COUNTERPARTS = (
    (NameError, QuadrantsNameError),
    (TypeError, QuadrantsTypeError),
    (IndexError, QuadrantsIndexError),
    (SyntaxError, QuadrantsSyntaxError),
)


def _columns(text: str) -> int:
    return sum(2 if unicodedata.east_asian_width(letter) in "WF" else 1 for letter in text)


def _show(step: Step) -> str:
    function, line, column, end_line, end_column = step
    raw = function.source.lines[line - 1].rstrip().encode()
    before, through, text = (
        raw[:end].decode().expandtabs(4) for end in (column, end_column if end_line == line else None, None)
    )
    carets = (" " * _columns(before)).ljust(_columns(through), "^")
    rows = (row[start : start + _WIDTH].rstrip() for start in range(0, len(text), _WIDTH) for row in (text, carets))
    return "\n".join([f'File "{function.file}", line {line}, in {function.name}:', *filter(None, rows)])


def explain(error: BaseException, trace: Sequence[Step]) -> BaseException:
    """The exception for an error that arose while a kernel was evaluated. It shows only the user's calls."""
    if not isinstance(error, Exception):
        return error
    shown = [_show(step) for step in trace if not step[0].is_library]
    if len(shown) > _MOST_STEPS:
        shown[_MOST_STEPS // 2 : -_MOST_STEPS // 2] = [f"... {len(shown) - _MOST_STEPS} more calls ..."]
    reason = in_public_names(str(error)) + advice_for_python_error(error)
    if needs_contents(error) and not isinstance(error, NeedsContentsError):
        reason = reason.rstrip(".") + (
            ". Plain Python runs at compile time, when the contents of arrays are not known; write these steps in a "
            "@qd.func. If a function of math or NumPy is refused there too, write its formula"
        )
    kind: type[Exception]
    if isinstance(error, NeedsContentsError):
        kind = QuadrantsTypeError
    elif isinstance(error, (QuadrantsCompilationError, QuadrantsRuntimeError)):
        kind = type(error)
    else:
        kind = next((ours for builtin, ours in _COUNTERPARTS if isinstance(error, builtin)), QuadrantsCompilationError)
        reason = f"{type(error).__name__}: {reason}"
    explained = kind("\n".join(["", *shown, reason]))
    # An error in the user's own Python code is best understood with its traceback.
    traceback = error.__traceback__
    if traceback and not traceback.tb_frame.f_globals.get("__name__", "").startswith(("quadrants", "numpy")):
        explained.__cause__ = error
    return explained


def refusal(kernel: Function, reason: str) -> Exception:
    """The exception for a kernel that cannot be differentiated. The reason starts with a file and a line."""
    place = re.match(r"(.*?):(\d+): (.*)", reason, re.DOTALL)
    file, line, reason = place.groups() if place else (kernel.file, kernel.function.__code__.co_firstlineno, reason)
    text = kernel.source.lines[int(line) - 1] if file == kernel.file else linecache.getline(file, int(line))
    return QuadrantsAutodiffError(
        f'\nFile "{file}", line {line}:\n{text.rstrip()}\nThe kernel {kernel.name} cannot be differentiated: {reason}'
    )


def _read_report(report: str) -> tuple[list[tuple[str, str, int]], str]:
    """The call chain and the message, as `Report::encode` in `runtime/abi/src/control.rs` writes them."""
    count, rest = report.split("\0", 1)
    *parts, message = rest.split("\0", 3 * int(count))
    return list(zip(parts[::3], parts[1::3], map(int, parts[2::3]), strict=True)), message


def failed_check(report: str, words: Sequence[int]) -> Exception:
    """The exception for a check that failed while a kernel ran. The last word is the thread."""
    frames, message = _read_report(report)
    # IR that was edited may have a check with no location, or with no thread.
    frames, thread = frames or [("", "", 0)], decode("i64", words[-1]) if words else _NO_THREAD
    title, _, detail = message.partition(": ")
    named, remaining = list(named_values(message, words)), iter(words)
    index, first, end = ([value for name, value in named if name == wanted] for wanted in ("index", "first", "end"))
    callstack = [frames[0], *(frame for frame in frames[1:] if not frame[1].startswith(_PACKAGE))]
    return QuadrantsAssertionError.from_check(
        render(title, remaining),
        render(detail, remaining),
        linecache.getline(*callstack[-1][1:]).strip() if title == NAN else "",
        tid=None if thread == _NO_THREAD else thread,
        index=tuple(index),
        bounds=tuple(map(range, first or [0] * len(end), end)),
        callstack=callstack,
    )


def overflow_message(operation: str, step: Step) -> str | None:
    """What a kernel prints when an operation overflows. Nothing for our own code, which wraps on purpose."""
    return None if step[0].is_library else encode_text(f"{operation} overflow detected in {_show(step)}\n")[0]


def stack_overflow() -> Exception:
    """The exception for recursion that went too deep while a kernel ran."""
    return RecursionError("The recursion of a real_func went too deep for the stack")


def section_name(callee: object, spelling: str, function: Function, line: int) -> str | None:
    """The full name of a function that arranges tasks, with a warning if it was called by its old one."""
    if callee is stream_parallel:
        return "qd.stream_parallel"
    if callee is gate:
        return "qd.checkpoint"
    name = next((name for name in graph.__all__ if getattr(graph, name) is callee), None)
    if name and spelling == f"graph_{name}":
        note_effect()
        message = f"qd.{spelling}() is deprecated: write qd.graph.{name}()"
        warnings.warn_explicit(message, DeprecationWarning, function.file, line)
    return name and f"qd.graph.{name}"


def warn_nested_name(name: str) -> None:
    """Point out a name that `loop_config` gives to a loop that is no task of its own."""
    note_effect()
    logging.warn(f"The loop {name!r} is nested inside another for-loop or a branch, so its name is not used")
