"""What a running kernel keeps outside its own variables."""

from __future__ import annotations

import contextlib
import random
import sys
import threading
import traceback
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NoReturn

import numpy as np

from quadrants._base.errors import QuadrantsAssertionError, QuadrantsRuntimeError

# The free variable through which rewritten code reaches its hooks.
HOOKS = "__qd__"


class State(threading.local):
    """The state of one thread."""

    def __init__(self) -> None:
        self.in_kernel = False  # false again inside the arguments of `qd.static`
        # The arm of a conditional expression that is not taken still decides the type of the result. It is evaluated
        # in a dry run, where nothing is stored, printed or checked, and no loop runs.
        self.dry = False
        # Operands on their way from one hook to the next. Variables would show in a debugger.
        self.stack: list[Any] = []
        self.tid: int | None = None  # the first index of the outermost loop


state = State()
generator = random.Random()


@contextlib.contextmanager
def kernel_scope() -> Iterator[None]:
    """Run kernel code. As on a device, overflow and invalid operations pass silently."""
    before = state.in_kernel, state.dry, state.stack, state.tid
    state.in_kernel, state.stack, state.tid = True, [], None
    try:
        with np.errstate(all="ignore"):
            yield
    finally:
        state.in_kernel, state.dry, state.stack, state.tid = before


def compiling() -> bool:
    """Whether this thread is in a kernel, outside the arguments of `qd.static`."""
    return state.in_kernel


def start(options: Mapping[str, Any]) -> None:
    """Begin a run."""
    generator.seed(options["random_seed"])


def stop() -> None:
    """End a run. There is nothing to free: a tensor lives for as long as the program refers to it."""


def synchronize() -> None:
    """There is nothing to wait for: a kernel has finished when its call returns."""


def failure(
    title: str, detail: str = "", index: Sequence[int] = (), bounds: Sequence[tuple[int, int]] = ()
) -> QuadrantsAssertionError:
    """The exception for a check that has just failed, with the attributes that debug mode gives it."""
    steps = [step for step in traceback.walk_stack(sys._getframe()) if HOOKS in step[0].f_code.co_freevars][::-1]
    own = [step for step in steps[1:] if not step[0].f_globals.get("__name__", "").startswith("quadrants.")]
    callstack = [(frame.f_code.co_name, frame.f_code.co_filename, line) for frame, line in steps[:1] + own]
    ranges = tuple(range(*pair) for pair in bounds)
    return QuadrantsAssertionError.from_check(
        title, detail, tid=state.tid, index=tuple(index), bounds=ranges, callstack=callstack
    )


def needs_compiler(feature: str) -> NoReturn:
    """Refuse something that only a compiled back end can do."""
    raise QuadrantsRuntimeError(
        f"{feature} is not available on the Python backend, which runs one thread and compiles nothing"
    )


def limits() -> tuple[int, int, int, bool]:
    """A subgroup is the one thread. Any `block_dim` that a GPU takes is accepted, and has no effect."""
    return 1, 1024, 256 << 10, False
