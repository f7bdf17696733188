"""The pickled form of ndarrays and tensors: a dict of plain values and NumPy arrays, with a version."""

from __future__ import annotations

import pickle
from typing import Any

from quadrants._containers.base import Container
from quadrants._containers.factories import field, make_ndarray, order_letters
from quadrants._containers.fields import Field
from quadrants._dtypes import BY_NAME
from quadrants._matrix_type import with_shape

FORMAT_VERSION = 1


def snapshot(container: Any) -> dict[str, Any]:
    """Describe a field or an ndarray, with its contents and those of its gradient."""
    if not isinstance(container, Container):
        raise TypeError("A struct field cannot be pickled; pickle the result of its to_numpy()")
    source: Any = container
    return {
        "version": FORMAT_VERSION,
        "kind": container._kind,
        "dtype": container.dtype.name,
        "shape": container.shape,
        "element_shape": container.element_shape,
        "layout": source.layout,
        "offset": container.snode.offset if isinstance(container, Field) else None,
        "data": container.to_numpy(),
        "grad": source.grad.to_numpy() if source.has_grad() else None,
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
