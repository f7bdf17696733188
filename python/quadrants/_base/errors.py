"""The exceptions that the package raises."""

from collections.abc import Sequence
from typing import Any, NoReturn


class QuadrantsCompilationError(Exception):
    """A kernel could not be compiled."""


class QuadrantsSyntaxError(QuadrantsCompilationError, SyntaxError):
    """A construct is not part of the kernel language, or is used in the wrong place."""


class QuadrantsNameError(QuadrantsCompilationError, NameError):
    """A kernel uses a name that is not defined."""


class QuadrantsIndexError(QuadrantsCompilationError, IndexError):
    """A kernel indexes something with the wrong indices."""


class QuadrantsTypeError(QuadrantsCompilationError, TypeError):
    """A value in a kernel has the wrong type."""


class NeedsContentsError(QuadrantsTypeError):
    """Plain Python has asked what a run-time value holds. The function that did is then compiled from its source."""


class QuadrantsValueError(QuadrantsCompilationError, ValueError):
    """A kernel reads a compile-time value that it cannot use."""


class QuadrantsAutodiffError(QuadrantsCompilationError, RuntimeError):
    """A kernel has a construct whose derivative could not be computed correctly."""


class QuadrantsRuntimeError(RuntimeError):
    """Something failed outside compilation."""


class QuadrantsAssertionError(QuadrantsRuntimeError, AssertionError):
    """An assertion or a bounds check failed while a kernel ran.

    Attributes:
        kernel: The kernel's name.
        tid: The first index of the top-level loop, or None outside any.
        index: The index that was out of range, with a number for each axis. For a NaN, those of the loops.
        bounds: The range that each axis has.
        callstack: The function, file and line of each call, outermost first, and last of the check.
    """

    kernel: str | None = None
    tid: int | None = None
    index: tuple[int, ...] = ()
    bounds: tuple[range, ...] = ()
    callstack: Sequence[tuple[str, str, int]] = ()

    @classmethod
    def from_check(cls, title: str, detail: str, source: str = "", **attributes: Any) -> "QuadrantsAssertionError":
        """The exception with these attributes, and a message that shows them and perhaps a line of source."""
        callstack, tid = attributes["callstack"], attributes["tid"]
        where = f"kernel[{callstack[0][0]}]" + ("" if tid is None else f" tid={tid}")
        calls = [f"{'  ' * depth}{name} ({file}:{line})" for depth, (name, file, line) in enumerate(callstack)]
        calls += [f"{'  ' * len(callstack)}{source}"] if source else []
        error = cls("\n".join([f"{title}: {', '.join(filter(None, [where, detail]))}", "Callstack:", *calls]))
        vars(error).update(attributes, kernel=callstack[0][0])
        return error


class QuadrantsRuntimeTypeError(QuadrantsRuntimeError, TypeError):
    """A kernel was called with an argument of the wrong type."""


class IndexCountError(IndexError, AssertionError):
    """Python code gave too many or too few indices. Existing programs catch this as an AssertionError."""


class OutOfBoundError(IndexError, QuadrantsAssertionError):
    """Python code indexed a field or an ndarray outside its bounds."""


def not_supported_yet(feature: str) -> NoReturn:
    """Refuse a feature of Quadrants that this implementation lacks."""
    raise NotImplementedError(f"{feature}: not supported yet by this implementation of Quadrants")
