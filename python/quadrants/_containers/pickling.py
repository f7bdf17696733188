"""The pickled form of ndarrays and fields: a dict of plain values and NumPy arrays, with a version.

Pickles name `restore`, and what the `__reduce__` of other containers returns, so those must stay where they are.
"""

from __future__ import annotations

import pickle
from typing import Any

from quadrants._containers.factories import field, make_ndarray, order_letters
from quadrants._containers.fields import Field, LeafField
from quadrants._dtypes import BY_NAME
from quadrants._matrix_type import with_shape

FORMAT_VERSION = 1


def snapshot(container: Any) -> dict[str, Any]:
    """Describe a field or an ndarray, with its contents and those of its gradient."""
    if isinstance(container, LeafField) and container._array.is_sparse:
        raise TypeError("A field in a sparse tree cannot be pickled or deep-copied; use the result of its to_numpy()")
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
    if saved.get("version") != FORMAT_VERSION:
        raise pickle.UnpicklingError(f"The array has format version {saved.get('version')}, not {FORMAT_VERSION}")
    element = with_shape(BY_NAME[saved["dtype"]], saved["element_shape"])
    shape, layout, needs_grad = saved["shape"], saved["layout"], saved["grad"] is not None
    if saved["kind"] == "field":
        container = field(element, shape, order_letters(layout), offset=saved["offset"], needs_grad=needs_grad)
    else:
        container = make_ndarray(element, shape, needs_grad, layout)
    container.from_numpy(saved["data"])
    if needs_grad:
        container.grad.from_numpy(saved["grad"])
    return container
