"""Arranging the tasks of a kernel that has `graph=True`. The compiler knows these functions where they are used."""

from contextlib import AbstractContextManager, nullcontext
from typing import Any, NoReturn

from quadrants._base.errors import QuadrantsSyntaxError

__all__ = ["do_while", "parallel", "parallel_context"]


def do_while(condition: Any) -> NoReturn:
    """`while qd.graph.do_while(flag):` runs its body, and again for as long as `flag[()]` is then not zero.

    `flag` is an integer ndarray with no axes. Each `for` in the body is still a parallel loop.
    """
    raise QuadrantsSyntaxError("qd.graph.do_while(flag) can only be the whole test of a `while` in a kernel or a func")


def parallel_context() -> AbstractContextManager[None]:
    """A block of `parallel` sections. What follows it waits for all of them."""
    return nullcontext()


def parallel() -> AbstractContextManager[None]:
    """A section that shares no written memory with the others of its `parallel_context`. Today they run in turn."""
    return nullcontext()
