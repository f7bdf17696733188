"""`qd.Tensor`: one interface over fields and ndarrays, so that a program can choose between them per array."""

from __future__ import annotations

import enum
from collections.abc import Iterator
from copy import deepcopy
from functools import cached_property
from typing import Any

from quadrants._containers.base import as_integers, unwrapped
from quadrants._containers.factories import field, make_ndarray, order_letters
from quadrants._containers.fields import Field
from quadrants._containers.ndarrays import Ndarray
from quadrants._scalars.dtypes import DataType
from quadrants._values.operands import Shape
from quadrants._values.struct import element_type


class Backend(enum.IntEnum):
    """What stores a tensor. Kernels are compiled for the size of each field, but once for all sizes of ndarray."""

    FIELD = 0
    NDARRAY = 1


class Tensor:
    """A field or an ndarray, made by `qd.tensor` or `qd.wrap`. As an annotation it accepts either, wrapped or not."""

    def __init__(self, impl: Any) -> None:
        if not isinstance(impl, (Field, Ndarray)):
            raise TypeError(f"Tensor(impl) requires a field or an ndarray, got {type(impl).__name__}")
        self._impl: Any = impl

    def _unwrap(self) -> Any:
        """The field or ndarray itself."""
        return self._impl

    @property
    def shape(self) -> Any:
        """The size of each axis, whatever the layout."""
        return self._impl.shape

    @property
    def dtype(self) -> Any:
        """The type of the scalars."""
        return self._impl.dtype

    @property
    def layout(self) -> Any:
        """The axes from outermost in memory to innermost, or None for their own order."""
        return self._impl.layout

    @cached_property
    def grad(self) -> Any:
        """The gradient as a tensor, or None. On a field it may have no storage: see `has_grad`."""
        return None if self._impl.grad is None else wrap(self._impl.grad)

    @cached_property
    def dual(self) -> Any:
        """The dual as a tensor, or None. On a field it may have no storage: see `has_dual`."""
        return None if self._impl.dual is None else wrap(self._impl.dual)

    def has_grad(self) -> bool:
        """Whether the gradient has storage."""
        return bool(self._impl.has_grad())

    def has_dual(self) -> bool:
        """Whether the dual has storage."""
        return bool(self._impl.has_dual())

    def __getitem__(self, key: Any) -> Any:
        return self._impl[key]

    def __setitem__(self, key: Any, value: Any) -> None:
        self._impl[key] = value

    def __iter__(self) -> Iterator[Any]:
        yield from self._impl

    def fill(self, value: Any) -> None:
        """Set every element to `value`."""
        self._impl.fill(value)

    def copy_from(self, other: Any) -> None:
        """Copy the elements of a tensor with the same shape and backend."""
        self._impl.copy_from(unwrapped(other))

    def to_numpy(self, dtype: Any = None, *, copy: bool | None = True) -> Any:
        """The contents as a NumPy array: a view if `copy` is False, and a view where possible if it is None."""
        return self._impl.to_numpy(copy=copy) if dtype is None else self._impl.to_numpy(dtype=dtype, copy=copy)

    def to_torch(self, device: Any = None, *, copy: bool | None = True) -> Any:
        """The contents as a torch tensor. `copy` is as for `to_numpy`."""
        return self._impl.to_torch(device, copy=copy)

    def to_dlpack(self, versioned: bool = False) -> Any:
        """A DLPack capsule over the storage."""
        return self._impl.to_dlpack(versioned)

    def __dlpack__(self, **options: Any) -> Any:
        return self._impl.__dlpack__(**options)

    def __dlpack_device__(self) -> Any:
        return self._impl.__dlpack_device__()

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        return self._impl.__array__(dtype, copy)

    @property
    def __cuda_array_interface__(self) -> Any:
        return self._impl.__cuda_array_interface__

    def from_numpy(self, arr: Any) -> None:
        """Overwrite the contents with a NumPy array of the same shape."""
        self._impl.from_numpy(arr)

    def from_torch(self, arr: Any) -> None:
        """Overwrite the contents with a torch tensor of the same shape."""
        self._impl.from_torch(arr)

    def __copy__(self) -> Tensor:
        return deepcopy(self)

    def __reduce__(self) -> tuple[Any, ...]:
        return wrap, (self._impl,)

    def __repr__(self) -> str:
        backend = Backend.FIELD if isinstance(self._impl, Field) else Backend.NDARRAY
        layout = "" if self.layout is None else f", layout={self.layout}"
        details = f"shape={tuple(self.shape)}, dtype={getattr(self, 'dtype', 'struct')}, backend={backend.name}{layout}"
        return "\n".join([f"Tensor({details})", *repr(self._impl).splitlines()[1:]])


class _CompoundTensor(Tensor):
    _element_rank: int

    def __init__(self, impl: Any) -> None:
        if _element_rank(impl) != self._element_rank:
            raise TypeError(f"{type(self).__name__}(impl) requires elements of rank {self._element_rank}, got {impl!r}")
        super().__init__(impl)

    @property
    def element_shape(self) -> Any:
        """The shape of one element."""
        return self._impl.element_shape


class VectorTensor(_CompoundTensor):
    """A tensor of vectors."""

    _element_rank = 1


class MatrixTensor(_CompoundTensor):
    """A tensor of matrices."""

    _element_rank = 2


def _element_rank(impl: Any) -> int:
    return len(getattr(impl, "element_shape", ()))


def wrap(impl: Any) -> Any:
    """The tensor over a field or an ndarray, of the class that suits its elements."""
    return (Tensor, VectorTensor, MatrixTensor)[_element_rank(impl)](impl)


def tensor(
    dtype: Any,
    shape: Any,
    *,
    backend: Any = Backend.NDARRAY,
    layout: Any = None,
    needs_grad: bool = False,
    needs_dual: bool = False,
    **kwargs: Any,
) -> Any:
    """Make a tensor, filled with zeros.

    Args:
        dtype: The type of an element.
        shape: The size of each axis.
        backend: Whether an ndarray or a field stores it.
        layout: For scalar elements, the axes from outermost in memory to innermost. Indexing does not change.
        needs_grad: Also make storage for `.grad`. Tensors of integer scalars have no gradient, and ignore this.
        needs_dual: The same for `.dual`.
        **kwargs: Refused, with a hint where there is one.
    """
    element = element_type(dtype)
    is_scalar = isinstance(element, DataType)
    if "order" in kwargs:
        hint = "pass layout=(...) instead" if is_scalar else "nor layout=, for compound element types"
        raise TypeError(f"qd.tensor() does not accept order=; {hint}")
    if kwargs:
        raise TypeError(f"qd.tensor() got an unexpected keyword argument: {', '.join(kwargs)}")
    if layout is not None and not is_scalar:
        raise TypeError("qd.tensor() got an unexpected keyword: layout= is not supported for compound element types")
    if backend not in list(Backend):
        raise ValueError(f"backend={backend!r} is neither qd.Backend.FIELD nor qd.Backend.NDARRAY")

    sizes = as_integers(shape)
    nesting = None if layout is None else _nesting(as_integers(layout), len(sizes))
    if is_scalar and not element.is_real:
        needs_grad = needs_dual = False
    if backend == Backend.FIELD:
        return wrap(field(element, sizes, order_letters(nesting), needs_grad=needs_grad, needs_dual=needs_dual))
    return wrap(make_ndarray(element, sizes, needs_grad, nesting, needs_dual))


def _nesting(layout: Shape, rank: int) -> Shape | None:
    if len(layout) != rank:
        raise ValueError(f"layout has {len(layout)} entries, but the shape has {rank}")
    if sorted(layout) != list(range(rank)):
        raise ValueError(f"layout={layout} is not a permutation of range({rank})")
    return None if list(layout) == sorted(layout) else layout
