"""What fields and ndarrays share: access from Python to a native array."""

from __future__ import annotations

import math
import operator
from collections.abc import Iterator, Sequence
from typing import Any, NoReturn

import numpy as np

from quadrants._base.errors import IndexCountError, QuadrantsRuntimeError, QuadrantsTypeError
from quadrants._containers import sharing, transfer
from quadrants._containers.watching import check_index, note_write
from quadrants._define import func
from quadrants._native import Indexed, core
from quadrants._scalars.dtypes import DataType
from quadrants._scalars.quantised import QuantisedType
from quadrants._session.runtime import get_runtime
from quadrants._values.annotations import AnyTemplate
from quadrants._values.loops import grouped
from quadrants._values.matrix import Matrix, Vector
from quadrants._values.operands import Shape, broadcast, flatten, shape_of
from quadrants._values.ops import cast


def as_integers(value: Any) -> tuple[int, ...]:
    """A shape or an offset, given as one integer or several."""
    try:
        return tuple(map(operator.index, value)) if np.ndim(value) else (operator.index(value),)
    except TypeError:
        raise TypeError(f"A shape or an offset is an integer or a tuple of them, as in (4, 8), not {value!r}") from None


def unwrapped(value: Any) -> Any:
    """The field or ndarray inside a `qd.Tensor`. Anything else is returned as it is."""
    return value._unwrap() if hasattr(type(value), "_unwrap") else value


def require_differentiable(dtype: DataType | QuantisedType, kind: str) -> None:
    """Refuse gradient storage for integers and quantised types."""
    if isinstance(dtype, QuantisedType) or not dtype.is_real:
        raise QuadrantsRuntimeError(f"{dtype} is not supported for {kind} with `needs_grad=True` or `needs_dual=True`.")


def refuse_items_of_array() -> NoReturn:
    """In a kernel, a loop over an array gives indices. Whatever would expect its values is refused."""
    raise QuadrantsTypeError(
        "A kernel cannot go through the values of a whole array or row, as enumerate, zip, sum or `in` would. Count "
        "through the indices instead: `for i in range(len(a)):` and then a[i], or sum(a[i] for i in range(len(a)))."
    )


@func
def fill_in_kernel(array: AnyTemplate, value: Any) -> None:
    """Set every element of a field or ndarray."""
    for index in grouped(array):
        array[index] = value


class Container(Indexed):
    """An array of scalars, vectors or matrices. The compiler finds its storage in `_array`.

    Indexing as defined here gives and takes scalars; `MatrixAccess` replaces it for the other elements.
    """

    _array: core.Array
    _kind: str  # "field" or "ndarray"
    dtype: DataType
    element_shape: Shape
    shape: Any
    is_const = False
    # Whether it was made as the `grad` of another.
    _is_adjoint = False

    def _get_any(self, key: Any) -> Any:
        return self._slice(key) if isinstance(key, slice) else self._array.get(self._indices(key))

    def _slice(self, key: slice) -> Any:
        """What `self[a:b]` gives. Here that is an error."""
        return self._indices(key)

    def _set_any(self, key: Any, value: Any) -> None:
        self._array.set(self._indices(key), self.dtype.convert(value))

    def _indices(self, key: Any) -> tuple[int, ...]:
        """Any form of index as a tuple of integers, one for each axis."""
        if key is None:
            key = ()
        parts = tuple(key) if isinstance(key, (tuple, list)) or getattr(key, "ndim", 0) > 0 else (key,)
        for part in parts:
            if not hasattr(part, "__index__"):
                is_slice = isinstance(part, slice)
                raise TypeError(
                    # Programs match on the first form.
                    f"Detected illegal element of type: slice. Please be aware that slicing a qd.{self._kind} is not "
                    "supported so far. Slice what to_numpy() gives instead."
                    if is_slice
                    else f"An index must be an integer, not a {type(part).__name__}; convert it with int(...)"
                )
        if parts and not self.shape:
            raise IndexCountError(f"This qd.{self._kind} has no axes; its one element is at [None]")
        if len(parts) != len(self.shape):
            remark = f". Slicing is not supported on qd.{self._kind}; use to_numpy()" * (len(parts) < len(self.shape))
            raise IndexCountError(
                f"Give one index for each axis: expected {len(self.shape)} indices, got {len(parts)}{remark}"
            )
        return tuple(map(operator.index, parts))

    def __iter__(self) -> Iterator[Any]:
        if core.compiling():
            refuse_items_of_array()
        raise NotImplementedError("Struct for is only available in Quadrants scope; in Python, loop over to_numpy()")

    def fill(self, val: Any) -> None:
        """Set every element to `val`, from Python or from a kernel. A scalar also fills vectors and matrices."""
        if core.evaluating():
            core.call_function(fill_in_kernel, (self, cast(val, self.dtype)), {})
        elif self._is_recorded():
            get_runtime().recorder.fill(self, val)
        elif shape_of(val) or get_runtime().recorder is not None or not self._array.repeat(self.dtype.convert(val)):
            entries = [self.dtype.convert(entry) for entry in broadcast(val, self.element_shape)]
            element = np.array(entries, self.dtype.numpy).reshape(self.element_shape)
            # NumPy repeats one scalar ten times as fast as a short vector.
            transfer.write(self._array, element if shape_of(val) else np.broadcast_to(element.flat[0], element.shape))

    def copy_from(self, other: Any) -> None:
        """Copy the elements of another container of the same kind and shape, converting them."""
        core.require_host_scope()
        self._check_copy_from(other)
        if self._is_recorded() or self._stays_on_device(other):
            from quadrants._containers import copying

            copying.copy(self, other)
        else:
            transfer.write(self._array, transfer.to_numpy(other._array, copy=None))

    def _stays_on_device(self, source: Container) -> bool:
        """Whether a copy is plain, and so large that a kernel for it is quicker than the way through the host."""
        is_plain = source.dtype is self.dtype and not self._array.is_sparse and get_runtime().recorder is None
        return is_plain and sharing.device() != sharing.HOST and math.prod(self.shape + self.element_shape) >= 1 << 16

    def _is_recorded(self: Any) -> bool:
        """Whether a change from Python has to be a launch, so that a `Tape` or `FwdMode` differentiates it."""
        recorder = get_runtime().recorder
        return recorder is not None and recorder.differentiates and (self.has_grad() or self.has_dual())

    def _check_copy_from(self, other: Any) -> None:
        if not isinstance(other, Container) or other._kind != self._kind:
            raise TypeError(f"A qd.{self._kind} can only copy from a qd.{self._kind}, not {type(other).__name__}")
        if (other.shape, other.element_shape) != (self.shape, self.element_shape):
            raise ValueError(
                f"Cannot copy shape {other.shape} with elements {other.element_shape} "
                f"into shape {self.shape} with elements {self.element_shape}"
            )

    def to_numpy(self, dtype: Any = None, *, copy: bool | None = True) -> Any:
        """The contents as a NumPy array, with the axes of an element last.

        `copy=False` gives a view of the storage or raises ValueError, and `copy=None` gives a view where it can.
        """
        return transfer.to_numpy(self._array, dtype, copy)

    def to_torch(self, device: Any = None, *, copy: bool | None = True) -> Any:
        """The contents as a torch tensor. `copy` is as for `to_numpy`."""
        shared = sharing.to_torch(self._array, device, copy)
        return transfer.to_torch(self.to_numpy(copy=copy), device, copy) if shared is None else shared

    def to_dlpack(self, versioned: bool = False) -> Any:
        """A DLPack capsule over the storage. `versioned` selects version 1 of the protocol."""
        return sharing.to_dlpack(self._array, versioned)

    def __dlpack__(
        self, *, stream: Any = None, max_version: Any = None, dl_device: Any = None, copy: bool | None = None
    ) -> Any:
        return sharing.export(self._array, self.is_const, stream, max_version, dl_device, copy)

    def __dlpack_device__(self) -> tuple[int, int]:
        return sharing.device()

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        data = self.to_numpy(dtype=dtype, copy=copy)
        return data.reshape(self.shape + self.element_shape)

    @property
    def __cuda_array_interface__(self) -> dict[str, Any]:
        return sharing.cuda_array_interface(self, self.is_const)

    def from_numpy(self, arr: Any) -> None:
        """Overwrite the contents with a NumPy array of the same shape, converting its numbers."""
        transfer.write(self._array, self._checked_source(arr))

    def from_torch(self, arr: Any) -> None:
        """Overwrite the contents with a torch tensor of the same shape, converting its numbers."""
        if not sharing.from_torch(self._array, arr):
            self.from_numpy(arr)

    def _checked_source(self, source: Any) -> Any:
        """`source` as a NumPy array of exactly this shape. A vector may come as a row or as a column."""
        data, whole = transfer.as_numpy(source), self.shape + self.element_shape
        accepted = [self.element_shape]
        if self.element_shape and self.element_shape[1:] in ((), (1,)):
            n = self.element_shape[0]
            accepted += [(n,), (n, 1), (1, n)]
        if all(data.shape != self.shape + element for element in accepted):
            raise ValueError(f"Mismatch shape: {whole} expected, but {data.shape} provided; reshape the source to fit")
        return data.reshape(whole)


class MatrixAccess(Container):
    """Indexing for containers of vectors or matrices."""

    @property
    def n(self) -> int:
        """The number of rows of an element."""
        return self.element_shape[0]

    @property
    def m(self) -> int:
        """The number of columns of an element, which is 1 for a vector."""
        return self.element_shape[1] if len(self.element_shape) == 2 else 1

    def __getitem__(self, key: Any) -> Any:
        if core.evaluating():
            return core.intrinsic("subscript", self, key)
        if isinstance(key, slice):
            return self._slice(key)
        if type(key) is not int or len(self.shape) != 1:
            key = self._indices(key)
        check_index(self._array, key)
        element = object.__new__(_VectorElement if len(self.element_shape) == 1 else _MatrixElement)
        vars(element).update(_source=self, _key=key, _shape=self.element_shape, _dtype=self.dtype)
        return element

    def __setitem__(self, key: Any, value: Any) -> None:
        if core.evaluating():
            core.intrinsic("assign", self[key], value)
            return
        entries, shape = flatten(value)
        if not shape or shape[0] != self.n or len(entries) != self.n * self.m:
            entries = broadcast(value, self.element_shape)
        self._array.set(self._indices(key), entries)


class _MatrixElement(Matrix):
    """An element of a container. It reads and writes the storage, so `x[i][0, 1] = 2` has an effect."""

    _source: Container
    _key: Any

    @property
    def _entries(self) -> Any:  # type: ignore[override]
        if core.evaluating():
            return core.intrinsic("entries", self._source[self._key])
        return self._source._array.get(self._key)

    def _store(self, positions: Sequence[int], values: list[Any]) -> None:
        core.require_host_scope()
        runtime, array = get_runtime(), self._source._array
        if runtime.recorder is not None:
            # The other components keep their derivatives, although they are read and written back.
            note_write(
                array, values, list(map(operator.sub, self._source._indices(self._key), array.origin)), positions
            )
            with runtime.unrecorded():
                return self._store(positions, values)
        entries = self._entries
        for position, value in zip(positions, values, strict=True):
            entries[position] = value
        array.set(self._key, entries)


class _VectorElement(_MatrixElement, Vector):
    """An element that is a vector."""
