"""Imports of libraries that only some features need."""

import contextlib
from collections.abc import Iterator


@contextlib.contextmanager
def from_extra(extra: str) -> Iterator[None]:
    """Make an import inside this block say how to install what it lacks."""
    try:
        yield
    except ModuleNotFoundError as error:
        advice = f'This needs {error.name}, which is optional. Install it with: pip install "quadrants[{extra}]"'
        raise ModuleNotFoundError(advice, name=error.name) from None
