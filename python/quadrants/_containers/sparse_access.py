"""Access from Python to sparse and quantised fields. Kernels do it, so only the compiler knows how they are stored."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from quadrants._define import kernel
from quadrants._native import core
from quadrants._scalars.dtypes import BY_NAME
from quadrants._session.runtime import get_runtime
from quadrants._values.annotations import AnyTemplate, NdarrayType
from quadrants._values.loops import grouped, ndrange
from quadrants._values.static import static

if TYPE_CHECKING:
    _Data = Any
else:
    _Data = NdarrayType()


def _scalars(array: Any, point: Any, first: Any = None) -> list[tuple[int, Any]]:
    """The number and the place of each component of an element. `point` counts from `first`, or from the origin."""
    index = tuple(point[axis] + start for axis, start in enumerate(first or array.origin))
    element = core.intrinsic("array", array)[index]
    return list(enumerate(element[at] if at else element for at in np.ndindex(*array.element_shape)))


@kernel
def _read_one(array: AnyTemplate, point: _Data, out: _Data) -> None:
    for number, place in static(_scalars(array, point)):
        out[number] = place


@kernel
def _write_one(array: AnyTemplate, point: _Data, values: _Data) -> None:
    for number, place in static(_scalars(array, point)):
        place = values[number]  # noqa: F841


@kernel
def _read_all(array: AnyTemplate, out: _Data) -> None:
    for point in grouped(ndrange(*array.shape)):
        for number, place in static(_scalars(array, point)):
            out[point, number] = place


@kernel
def _write_all(array: AnyTemplate, values: _Data) -> None:
    for point in grouped(ndrange(*array.shape)):
        for number, place in static(_scalars(array, point)):
            if place != values[point, number]:
                place = values[point, number]


@kernel
def _write_elements(array: AnyTemplate, values: _Data) -> None:
    """All the components of an element are stored together, as they may share an exponent."""
    for point in grouped(ndrange(*array.shape)):
        differs = False
        for number, place in static(_scalars(array, point)):
            differs |= place != values[point, number]
        if differs:
            for number, place in static(_scalars(array, point)):
                place = values[point, number]


@kernel
def _fill(array: AnyTemplate, values: _Data) -> None:
    for point in grouped(array):
        for number, place in static(_scalars(array, point, [0] * len(array.shape))):
            place = values[number]  # noqa: F841


@kernel
def deactivate_each(cells: AnyTemplate, over: AnyTemplate, list_axis: AnyTemplate) -> None:
    """Deactivate `cells` at each active cell of `over`, which lacks the axis `list_axis` unless that is None."""
    for point in grouped(over):
        core.intrinsic("cell", "deactivate", cells, _with_zero(point, len(over.shape), list_axis))


def _with_zero(point: Any, count: int, position: int | None) -> list[Any]:
    indices = [point[axis] for axis in range(count)]
    return indices if position is None else [*indices[:position], 0, *indices[position:]]


def _launch(function: Any, *arguments: Any) -> None:
    """A tape has been told of the access, and need not record the launch."""
    with get_runtime().unrecorded():
        function(*arguments)


def _flat(array: core.Array, data: Any, *shape: int) -> Any:
    return np.ascontiguousarray(data, BY_NAME[array.dtype].numpy).reshape(*shape, math.prod(array.element_shape))


def read_cell(array: core.Array, point: Sequence[int]) -> Any:
    """What `Array.get` gives."""
    out = _flat(array, np.zeros(array.element_shape))
    _launch(_read_one, array, np.array(point, np.int32), out)
    return out.tolist() if array.element_shape else out.item()


def write_cell(array: core.Array, point: Sequence[int], bits: Sequence[int]) -> None:
    """Carry out `Array.set`, from the bits of each component."""
    dtype = BY_NAME[array.dtype].numpy
    _launch(
        _write_one, array, np.array(point, np.int32), np.array(bits, np.uint64).astype(f"u{dtype.itemsize}").view(dtype)
    )


def to_numpy(array: core.Array) -> Any:
    """A dense copy, with zeros for the inactive cells."""
    out = np.zeros(array.shape + array.element_shape, BY_NAME[array.dtype].numpy)
    _launch(_read_all, array, _flat(array, out, *array.shape))
    return out


def write(array: core.Array, data: Any) -> None:
    """Fill the active cells with one element, or take over a whole array, activating where it is not zero."""
    if data.shape == array.element_shape:
        _launch(_fill, array, _flat(array, data))
    else:
        _launch(_write_elements if array.is_quantised else _write_all, array, _flat(array, data, *array.shape))
