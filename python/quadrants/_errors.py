"""The exceptions that the package raises."""

from typing import NoReturn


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


class QuadrantsRuntimeError(RuntimeError):
    """Something failed outside compilation."""


class QuadrantsAssertionError(QuadrantsRuntimeError, AssertionError):
    """An assertion or a bounds check failed while a kernel ran."""


class QuadrantsRuntimeTypeError(QuadrantsRuntimeError, TypeError):
    """A kernel was called with an argument of the wrong type."""


class IndexCountError(IndexError, AssertionError):
    """Python code gave too many or too few indices. Existing programs catch this as an AssertionError."""


class OutOfBoundError(IndexError, QuadrantsAssertionError):
    """Python code indexed a field or an ndarray outside its bounds."""


def not_supported_yet(feature: str) -> NoReturn:
    """Refuse a feature of Quadrants that this implementation lacks."""
    raise NotImplementedError(f"{feature}: not supported yet by this implementation of Quadrants")
