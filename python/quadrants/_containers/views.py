"""Views of a range of an ndarray.

On the host a view is a `BufferView`. In a kernel it is a run-time value, which the functions here make and take apart.
"""

from __future__ import annotations

import operator
from typing import Any

from quadrants._base.errors import QuadrantsSyntaxError, QuadrantsTypeError
from quadrants._containers import display
from quadrants._containers.base import MatrixAccess, unwrapped
from quadrants._containers.ndarrays import Ndarray
from quadrants._native import core
from quadrants._scalars.dtypes import i64
from quadrants._session.runtime import current_cfg
from quadrants._values import ops
from quadrants._values.annotations import NdarrayType
from quadrants._values.operands import is_runtime


class BufferViewType(NdarrayType):
    """A parameter that takes a `BufferView`. With `const`, the kernel or func promises not to write through it."""

    def __init__(self, dtype: Any = None, boundary: str = "unsafe", *, const: bool = False) -> None:
        super().__init__(dtype, 1, boundary=boundary)
        self.const = const


class BufferView(Ndarray):
    """The `size` elements of a one-dimensional ndarray from `offset` on. `data[a:b]` makes one too.

    It shares the storage and keeps it alive, and goes wherever an ndarray goes. `BufferView` and `BufferView[qd.f32]`
    are also annotations.
    """

    offset: int
    size: int
    _base: Ndarray

    def __new__(cls, data: Any, offset: Any, size: Any) -> Any:
        if core.compiling():
            return _view_in_kernel(data, offset, size, "BufferView construction out of range")
        return _view_on_host(data, offset, size, "BufferView")

    def __init__(self, data: Any, offset: Any, size: Any) -> None:
        """`__new__` has done everything, as the class depends on the arguments."""

    def __class_getitem__(cls, dtype: Any) -> BufferViewType:
        return BufferViewType(dtype)

    @property
    def count(self) -> int:
        """The same as `size`."""
        return self.size

    def __len__(self) -> int:
        return self.size

    def get_ndarray(self) -> Ndarray:
        """The whole array."""
        return self._base

    def subview(self, offset: Any, size: Any) -> Any:
        """A view of part of this one."""
        if core.compiling():
            return _view_in_kernel(self, offset, size, "BufferView subview Out Of Range")
        return _view_on_host(self, offset, size, "subview")

    def as_const(self) -> Any:
        """A view of the same elements that refuses every write, on the host and in kernels."""
        if core.compiling():
            return core.intrinsic("view", core.intrinsic("array", self), 0, self.size, True)
        return _make(self._base, self.offset, self.size, is_const=True)

    def __reduce__(self) -> tuple[Any, ...]:
        return _make, (self._base, self.offset, self.size, self.is_const)

    def __repr__(self) -> str:
        kind = f"{'const ' * self.is_const}qd.BufferView of {self.element_type}"
        return display.shown(self, f"<{kind}, offset={self.offset} size={self.size}>")

    def _stays_on_device(self, source: Any) -> bool:
        return False  # the source may overlap this, which a parallel loop would garble


class _ConstView(BufferView):
    is_const = True

    def _refuse(self, *args: Any, **kwargs: Any) -> None:
        raise TypeError("A const BufferView cannot be written to")

    __setitem__ = fill = copy_from = from_numpy = from_torch = _refuse

    def to_numpy(self, dtype: Any = None, *, copy: bool | None = True) -> Any:
        array = super().to_numpy(dtype, copy=copy)
        array.flags.writeable = array.flags.owndata or copy is True
        return array

    def to_torch(self, device: Any = None, *, copy: bool | None = True) -> Any:
        if copy is False:
            raise ValueError("A const BufferView cannot be shared with torch, which has no read-only tensors")
        return super().to_torch(device)

    def to_dlpack(self, versioned: bool = False) -> Any:
        raise ValueError("A const BufferView cannot be shared through DLPack; to_numpy(copy=False) is read-only")


class _MatrixView(BufferView, MatrixAccess):
    pass


class _ConstMatrixView(_ConstView, MatrixAccess):
    def __getitem__(self, key: Any) -> Any:
        element = super().__getitem__(key)
        return element if isinstance(element, BufferView) else element.cast(self.dtype)  # a copy


def _make(base: Ndarray, offset: int, size: int, is_const: bool) -> BufferView:
    classes = (_MatrixView, _ConstMatrixView) if base.element_shape else (BufferView, _ConstView)
    view: BufferView = Ndarray.__new__(classes[is_const])
    vars(view).update(_base=base, offset=offset, size=size, shape=(size,), layout=None, dtype=base.dtype)
    vars(view).update(element_shape=base.element_shape, _array=base._array.range(offset, size))
    for name in ("grad", "dual"):
        shadow = getattr(base, name)
        vars(view)[name] = None if shadow is None else _make(shadow, offset, size, is_const=False)
    return view


def _require_one_axis(shape: tuple[Any, ...]) -> None:
    if len(shape) != 1:
        raise TypeError(f"Only a 1D ndarray can be sliced or viewed, and this has {len(shape)} axes")


def _view_on_host(data: Any, offset: Any, size: Any, what: str) -> BufferView:
    data = unwrapped(data)
    if not isinstance(data, Ndarray):
        raise TypeError(f"A BufferView needs a qd.ndarray, got {type(data).__name__}")
    _require_one_axis(data.shape)
    offset, size = operator.index(offset), operator.index(size)
    if min(offset, size) < 0 or offset + size > data.shape[0]:
        raise ValueError(f"{what} out of range: offset={offset} and size={size} in {data.shape[0]} elements")
    if isinstance(data, BufferView):
        return _make(data._base, data.offset + offset, size, data.is_const)
    return _make(data, offset, size, is_const=False)


def _view_in_kernel(data: Any, offset: Any, size: Any, failure: str | None) -> Any:
    array = core.intrinsic("array", data)
    if array is None or not isinstance(data, (core.Expr, Ndarray)):
        raise QuadrantsTypeError(f"A BufferView needs an ndarray, got {data!r}")
    _require_one_axis(array.shape)
    if failure and current_cfg().check_out_of_bound:
        fits = (ops.min(offset, size) >= 0) & (ops.cast(offset, i64) + size <= array.shape[0])
        core.intrinsic(
            "check", fits, failure, "offset={offset} and size={size} in {end}", (offset, size, array.shape[0])
        )
    return core.intrinsic("view", array, offset, size, False)


def slice_array(data: Any, keys: list[Any]) -> Any:
    """`data[start:stop]`, with Python's rules for the bounds."""
    _require_one_axis(data.shape)
    if len(keys) != 1:
        raise TypeError(f"A 1D ndarray takes one slice, not {len(keys)} indices")
    start, stop, step = keys[0].start, keys[0].stop, keys[0].step
    length = data.shape[0]
    if not core.compiling() and not is_runtime([start, stop, length]):
        if step not in (None, 1):
            raise ValueError(f"A slice of an ndarray must have step=1, got {step}")
        picked = range(length)[start:stop]
        return _view_on_host(data, picked.start, len(picked), "slice")
    if step is not None:
        raise QuadrantsSyntaxError("A slice of an ndarray in a kernel cannot have an explicit step")

    def position(bound: Any, default: Any) -> Any:
        if bound is None:
            return default
        return ops.min(ops.select(bound < 0, ops.max(bound + length, 0), bound), length)

    first = position(start, 0)
    return _view_in_kernel(data, first, ops.max(position(stop, length) - first, 0), None)


def view_attribute(array: Any, name: str) -> Any:
    """An attribute of a view in a kernel, or None."""
    if name in ("subview", "as_const"):
        return getattr(BufferView, name).__get__(array)
    if name in ("offset", "is_const"):
        return core.intrinsic("window", array)[name == "is_const"]
    return array.shape[0] if name in ("size", "count") else None
