"""Fields, ndarrays and views as a kernel sees them."""

from __future__ import annotations

import copy
import operator
from typing import Any, NoReturn

import numpy as np

from quadrants._base.errors import (
    QuadrantsIndexError,
    QuadrantsRuntimeError,
    QuadrantsRuntimeTypeError,
    QuadrantsTypeError,
)
from quadrants._containers import BufferView, Field, Ndarray, StructField
from quadrants._containers.base import refuse_items_of_array, unwrapped
from quadrants._containers.views import slice_array
from quadrants._frontend.arguments import check_array, check_view, foreign_array
from quadrants._frontend.bridge import array_attribute
from quadrants._frontend.ranges import positions_in_row
from quadrants._python_backend.state import failure, state
from quadrants._python_backend.storage import Array
from quadrants._python_backend.values import Expr, Record, Value, split_key, store
from quadrants._scalars.dtypes import BY_NAME, scalar_type


class ArrayAccess(Expr):
    """Indexing that gives places. `source` is a container, or else the NumPy array or tensor behind `array`."""

    def __init__(self, source: Any, array: Array | None = None) -> None:
        self._source = source
        self._array = array or _storage(source)
        self._clamps = self._is_row = False
        # Where a view starts in its whole array. None for anything but a view.
        self._offset = source.offset if isinstance(source, BufferView) else None
        if isinstance(source, BufferView) and source.is_const:
            self._array = _read_only(self._array)

    @property
    def shape(self) -> tuple[int, ...]:
        """The size of each axis, without those of an element."""
        return self._array.shape

    def bounds(self) -> list[tuple[int, int]]:
        """The first index and the end of each axis."""
        return [(first, first + size) for first, size in zip(self._array.origin, self.shape, strict=True)]

    def view(self, offset: Any, size: Any, is_const: bool) -> ArrayAccess:
        """A range of the elements."""
        offset, size = (0, 0) if state.dry else (operator.index(offset), operator.index(size))
        if min(offset, size) < 0 or offset + size > self.shape[0]:
            raise failure("BufferView Out Of Range", f"offset={offset} and size={size} in {self.shape[0]}")
        view, array = copy.copy(self), self._array.range(offset, size)
        view._array, view._offset = _read_only(array) if is_const else array, (self._offset or 0) + offset
        return view

    def window(self) -> tuple[int, bool]:
        """The offset of a view, and whether it is const."""
        return self._offset or 0, not self._array.data.flags.writeable

    def __getitem__(self, key: Any) -> Any:
        array, parts = self._array, split_key(key)
        is_slice = [isinstance(part, slice) for part in parts]
        if (self._is_row or len(parts) > 1) and is_slice == [False] * (len(array.shape) - 1) + [True]:
            return (self[parts[:-1]] if parts[:-1] else self)._part_of_row(parts[-1])
        if any(is_slice):
            return slice_array(self, parts)
        if len(parts) > len(array.shape) or (array.shape and not parts):
            raise QuadrantsIndexError(f"Array with dim {len(array.shape)} accessed with indices of dim {len(parts)}")
        indices, rest = [self._index(part, axis) for axis, part in enumerate(parts)], array.origin[len(parts) :]
        try:
            data = np.zeros(array.data.shape[len(parts) :], array.data.dtype) if state.dry else self._data_at(indices)
        except IndexError:
            raise self._out_of_range(indices) from None
        if not rest:
            return Value(data)
        row = copy.copy(self)
        row._array, row._is_row = Array(data, len(rest), rest), True
        return row

    def _data_at(self, indices: list[int]) -> Any:
        array = self._array
        outer = Array(array.data, len(indices), array.origin[: len(indices)])
        return array.data[outer.position(indices)]

    def _index(self, part: Any, axis: int) -> int:
        index, size = operator.index(part), self.shape[axis]
        if self._clamps:
            return min(max(index, 0), size - 1)
        counts_from_end = index < 0 and not isinstance(part, Value) and self._array.origin[axis] == 0
        return index + size if counts_from_end else index

    def _part_of_row(self, key: slice) -> Any:
        positions = positions_in_row(key, *self.bounds()[0], not self._array.element_shape)
        return self if positions is None else Value(self._array.data[key])

    def __len__(self) -> int:
        if not self.shape:
            raise QuadrantsTypeError("An array with no axes has no len(); its one element is at [None]")
        return self.shape[0]

    def __bool__(self) -> bool:
        return True

    def __iter__(self) -> NoReturn:
        refuse_items_of_array()

    def _out_of_range(self, indices: list[int]) -> Exception:
        if self._offset is not None:
            detail = f"got index {indices[0]} (offset={self._offset}, size={self.shape[0]})"
            return failure("BufferView Out Of Range", detail, indices, self.bounds())
        spans = ", ".join(f"{first}:{end}" for first, end in self.bounds())
        detail = f"got index {indices} for an array that spans [{spans}]"
        return failure("Out of bound access", detail, indices, self.bounds())

    def __setitem__(self, key: Any, value: Any) -> None:
        store(self[key], value)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        if name in ("grad", "dual") and self._offset is not None:
            whole = self._source.get_ndarray() if isinstance(self._source, BufferView) else self._source
            return array_argument(name, None, getattr(whole, name)).view(self._offset, self.shape[0], False)
        known = array_attribute(self, name, BY_NAME[self._array.dtype], self._array.element_shape)
        return getattr(self._source, name) if known is None else known

    def __repr__(self) -> str:
        return str(self._array.data)

    def __format__(self, spec: str) -> str:
        return repr(self)


def _storage(container: Any) -> Array:
    if not isinstance(container._array, Array):
        raise QuadrantsRuntimeError("This array was made before the last qd.init() or qd.reset()")
    return container._array


def _read_only(array: Array) -> Array:
    data = array.data.view()
    data.flags.writeable = False
    return Array(data, len(array.shape))


class StructAccess:
    """Indexing of a struct field."""

    def __init__(self, field: StructField) -> None:
        self._members = {name: indexable(member) for name, member in field._members.items()}
        self._methods = field._methods

    def bounds(self) -> Any:
        """The first index and the end of each axis."""
        return next(iter(self._members.values())).bounds()

    def __getitem__(self, key: Any) -> Record:
        return Record({name: member[key] for name, member in self._members.items()}, self._methods)


def indexable(value: Any) -> Any:
    """What a kernel subscripts in place of a container. Anything else is returned as it is."""
    value = unwrapped(value)
    if isinstance(value, StructField):
        return StructAccess(value)
    return ArrayAccess(value) if isinstance(value, (Field, Ndarray)) else value


def as_array(value: Any) -> ArrayAccess | None:
    """A field, an ndarray or a view as a run-time value. None for anything else."""
    access = indexable(value)
    return access if isinstance(access, ArrayAccess) else None


def array_argument(label: str, annotation: Any, value: Any) -> ArrayAccess:
    """The argument for a parameter that is annotated as an ndarray or a view."""
    if (given := as_array(value)) is not None:
        access, array = copy.copy(given), given._array
        _, clamps = check_array(label, annotation, BY_NAME[array.dtype], array.shape, array.element_shape)
    elif (data := value if isinstance(value, np.ndarray) else foreign_array(value)) is not None:
        element_rank, clamps = check_array(label, annotation, scalar_type(data.dtype), data.shape, None)
        access = ArrayAccess(value, Array(data, data.ndim - element_rank))
    else:
        raise QuadrantsRuntimeTypeError(f"Argument {label} must be an ndarray, got {type(value).__name__}")
    access._clamps |= clamps
    is_const = check_view(label, annotation, access._offset is not None)
    return access.view(0, access.shape[0], True) if is_const else access
