"""How containers print. Only the elements that NumPy would show are read."""

from __future__ import annotations

import itertools
import math
import textwrap
from typing import Any

import numpy as np

from quadrants._base.errors import QuadrantsRuntimeError
from quadrants._containers import transfer
from quadrants._native import core


def values_text(container: Any, **style: Any) -> str:
    """The values as `numpy.array2string` writes them, under NumPy's print options."""
    array, options = container._array, np.get_printoptions()
    whole, edge = (*array.shape, *array.element_shape), options["edgeitems"]
    if math.prod(whole) <= options["threshold"]:
        return np.array2string(transfer.to_numpy(array).reshape(whole), **style)
    # A long axis keeps one element between its edges, in whose place NumPy writes the dots.
    axes = [
        [start + k for k in (range(size) if size <= 2 * edge else (*range(edge + 1), *range(size - edge, size)))]
        for start, size in zip(array.origin, array.shape, strict=True)
    ]
    edges = np.array([array.get(index) for index in itertools.product(*axes)], container.dtype.numpy)
    return np.array2string(edges.reshape(*map(len, axes), *array.element_shape), threshold=0, **style)


def shown(container: Any, heading: str, is_allocated: bool = True) -> str:
    """A heading with the values below it. Showing a field does not allocate it, since that would fix its layout."""
    if core.compiling():
        return heading
    if not is_allocated:
        zeros = np.broadcast_to(np.zeros((), container.dtype.numpy), (*container.shape, *container.element_shape))
        return f"{heading}\n{np.array2string(zeros, separator=', ')}"
    try:
        return f"{heading}\n{values_text(container, separator=', ')}"
    except (QuadrantsRuntimeError, RuntimeError):
        return f"{heading} (not readable)"


def members_shown(heading: str, members: dict[str, Any]) -> str:
    """A heading with each member of a struct field below it."""
    lines = [] if core.compiling() else [f"{name}: {member!r}" for name, member in members.items()]
    return "\n".join([heading, *(textwrap.indent(line, "  ") for line in lines)])
