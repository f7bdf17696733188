"""The pickled form of ndarrays and fields: a dict of plain values and NumPy arrays, with a version.

Pickles name `restore`, and what the `__reduce__` of other containers returns, so those must stay where they are.
"""

from __future__ import annotations

import pickle
from typing import Any

import numpy as np

from quadrants._base.errors import QuadrantsRuntimeError
from quadrants._containers.factories import field, make_ndarray, order_letters
from quadrants._containers.fields import Field, LeafField
from quadrants._scalars.dtypes import BY_NAME
from quadrants._session.runtime import get_runtime
from quadrants._values.matrix_type import with_shape

FORMAT_VERSION = 1
_KEYS = ("kind", "dtype", "shape", "element_shape", "layout", "offset", "data", "grad")


def snapshot(container: Any) -> dict[str, Any]:
    """Describe a field or an ndarray, with its contents and those of its gradient."""
    if isinstance(container, LeafField) and container._array.needs_kernels:
        raise TypeError(
            "A field that is quantised or in a sparse tree cannot be pickled or deep-copied; "
            "use the result of its to_numpy()"
        )
    # Where several nodes share the axes, the innermost does not order them all.
    layout = container.layout if sorted(container.layout or ()) == list(range(len(container.shape))) else None
    return {
        "version": FORMAT_VERSION,
        "kind": container._kind,
        "dtype": container.dtype.name,
        "shape": container.shape,
        "element_shape": container.element_shape,
        "layout": layout,
        "offset": container.snode.offset if isinstance(container, Field) else None,
        "data": container.to_numpy(),
        "grad": container.grad.to_numpy() if container.has_grad() else None,
    }


def restore(saved: dict[str, Any]) -> Any:
    """Make a new field or ndarray from a snapshot."""
    if problem := _damage(saved):
        raise pickle.UnpicklingError(f"Cannot load this field or ndarray: {problem}")
    get_runtime().require_started("a field" if saved["kind"] == "field" else "an ndarray")
    shape, layout, needs_grad = tuple(saved["shape"]), saved["layout"], saved["grad"] is not None
    try:
        element = with_shape(BY_NAME[saved["dtype"]], saved["element_shape"])
        if saved["kind"] == "field":
            container = field(element, shape, order_letters(layout), offset=saved["offset"], needs_grad=needs_grad)
        else:
            container = make_ndarray(element, shape, needs_grad, layout)
    except (ValueError, QuadrantsRuntimeError) as error:
        raise pickle.UnpicklingError(f"Cannot load this field or ndarray: {error}") from error
    container.from_numpy(saved["data"])
    if needs_grad:
        container.grad.from_numpy(saved["grad"])
    return container


def _are_integers(value: Any) -> bool:
    """Whether it is a sequence of integers that fit in 32 bits."""
    return isinstance(value, (tuple, list)) and all(
        isinstance(item, (int, np.integer)) and -(2**31) <= item < 2**31 for item in value
    )


def _damage(saved: Any) -> str | None:
    """What is wrong with a snapshot, if anything. The shapes must be those of the data, which bounds their size."""
    if not isinstance(saved, dict):
        return f"its description is a {type(saved).__name__}, not a dict"
    if not isinstance(version := saved.get("version"), int) or version != FORMAT_VERSION:
        return f"it has format version {version}, not {FORMAT_VERSION}"
    if missing := [key for key in _KEYS if key not in saved]:
        return f"it lacks its {', '.join(missing)}"
    kind, dtype, shape, element, layout, offset, data, grad = (saved[key] for key in _KEYS)
    for name, value, choices in (("kind", kind, ("field", "ndarray")), ("dtype", dtype, BY_NAME)):
        if not isinstance(value, str) or value not in choices:
            return f"its {name} is {value!r}"
    for name, sizes in (("shape", shape), ("element_shape", element)):
        if not _are_integers(sizes) or min(sizes, default=1) < 1:
            return f"its {name} is {sizes!r}"
    if layout is not None and not (_are_integers(layout) and sorted(layout) == list(range(len(shape)))):
        return f"its layout {layout!r} is no order of {len(shape)} axes"
    if offset is not None and not (
        _are_integers(offset) and len(offset) == len(shape) and _are_integers(np.add(offset, shape).tolist())
    ):
        return f"its offset {offset!r} does not suit the shape {shape}"
    # A field gives a matrix of one column as a vector.
    shapes = [(*shape, *element), *([(*shape, element[0])] if tuple(element[1:]) == (1,) else [])]
    for name, array in [("data", data), *([] if grad is None else [("grad", grad)])]:
        if not isinstance(array, np.ndarray):
            return f"its {name} is a {type(array).__name__}, not a NumPy array"
        if array.shape not in shapes or array.dtype.newbyteorder("=") != BY_NAME[dtype].numpy:
            return f"its {name} is {array.dtype} of shape {array.shape}, not {dtype} of shape {shapes[0]}"
    return None
