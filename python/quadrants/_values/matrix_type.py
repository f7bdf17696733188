"""The types of vectors and matrices, as made by `qd.types.vector` and `qd.types.matrix`."""

from __future__ import annotations

import math
import operator
from typing import Any, NoReturn

from quadrants._base import upcalls
from quadrants._base.errors import QuadrantsSyntaxError
from quadrants._scalars.dtypes import scalar_type
from quadrants._scalars.quantised import QuantisedType, split_storage
from quadrants._values.matrix import apparent_shape, make_matrix, require_few_entries
from quadrants._values.operands import flatten


class MatrixType:
    """A shape and a scalar type. In an ndarray annotation, any part may be None to accept whatever is passed."""

    # How a field stores each entry, if in fewer bits than `dtype` has.
    quantised: tuple[QuantisedType, ...] = ()

    def __init__(self, n: int | None, m: int | None, ndim: int, dtype: Any) -> None:
        self.n = _size(n)
        self.m = _size(m)
        self.ndim = ndim
        require_few_entries(tuple(size or 1 for size in self.get_shape()))
        dtype, quantised = split_storage(dtype, (self.n or 1) * (self.m or 1))
        if quantised:
            self.quantised = quantised
        if dtype is not None:
            scalar_type(dtype)
        self._declared = dtype

    @property
    def dtype(self) -> Any:
        """The `DataType` of the entries. One declared as `float` or `int` follows the current `qd.init`."""
        return None if self._declared is None else scalar_type(self._declared)

    def get_shape(self) -> tuple[Any, ...]:
        """`(n,)` for a vector and `(n, m)` for a matrix."""
        return (self.n, self.m)[: self.ndim]

    def shape(self) -> list[Any]:
        """`get_shape()` as a list."""
        return list(self.get_shape())

    def element_type(self) -> Any:
        """The same as `dtype`."""
        return self.dtype

    def __call__(self, *args: Any) -> Any:
        """Make a value from one scalar for all entries, or from scalars, vectors and lists that together fill it."""
        shape = self.get_shape()
        if None in shape:
            raise QuadrantsSyntaxError(f"{self} has no fixed shape, so it has no values")
        for arg in args:
            require_few_entries(apparent_shape(arg))
        parts = [flatten(arg) for arg in args]
        entries = [entry for part, _ in parts for entry in part]
        count = math.prod(shape)
        if len(parts) == 1 and not parts[0][1]:
            entries *= count
        if len(entries) != count:
            raise QuadrantsSyntaxError(f"Incompatible arguments for {self}: {count} entries needed, got {len(entries)}")
        return make_matrix(entries, shape, self.dtype)

    def field(self, *args: Any, **kwargs: Any) -> Any:
        """A field with elements of this type. The arguments are those of `qd.field`."""
        return upcalls.field(self, *args, **kwargs)

    def ndarray(self, shape: Any, needs_grad: bool = False, needs_dual: bool = False) -> Any:
        """An ndarray with elements of this type."""
        return upcalls.ndarray(self, shape, needs_grad, needs_dual)

    def tensor(self, shape: Any, **kwargs: Any) -> Any:
        """A `qd.Tensor` with elements of this type. The arguments are those of `qd.tensor`."""
        return upcalls.tensor(self, shape, **kwargs)

    def to_string(self) -> str:
        """A description such as `VectorType[3, f32]`."""
        return f"{type(self).__name__}[{', '.join(map(str, self.get_shape()))}, {self.dtype}]"

    def __repr__(self) -> str:
        return self.to_string()

    def __eq__(self, other: object) -> bool:
        return isinstance(other, MatrixType) and (self.get_shape(), self.dtype) == (other.get_shape(), other.dtype)

    def __hash__(self) -> int:
        return hash(self.get_shape())


class VectorType(MatrixType):
    """The type of a vector."""

    def __init__(self, n: int | None, dtype: Any) -> None:
        super().__init__(n, 1, 1, dtype)


class UnpackedVectorType(VectorType):
    """A member of a struct whose entries are separate scalars. The compiler keeps every vector that way."""

    def _refuse(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise QuadrantsSyntaxError(f"unpacked=True is only for a member of a @qd.dataclass; use a plain {self} here")

    __call__ = field = ndarray = tensor = _refuse

    def to_string(self) -> str:
        """That of the plain type."""
        return VectorType(self.n, self._declared).to_string()


def _size(size: Any) -> Any:
    if size is not None and not hasattr(size, "__index__"):
        raise TypeError(f"The sizes of a vector or matrix are integers, and come before its type; got {size!r}")
    if size is not None and operator.index(size) < 1:
        raise ValueError(f"The size of a vector or matrix type must be positive, got {size}")
    return None if size is None else operator.index(size)


def matrix(n: int | None = None, m: int | None = None, dtype: Any = None) -> MatrixType:
    """The type of `n` by `m` matrices."""
    return MatrixType(n, m, 2, dtype)


def vector(n: int | None = None, dtype: Any = None, *, unpacked: bool = False) -> VectorType:
    """The type of vectors of `n` entries. With `unpacked` it is only for the members of structs."""
    return (UnpackedVectorType if unpacked else VectorType)(n, dtype)


def with_shape(dtype: Any, shape: tuple[Any, ...]) -> Any:
    """The scalar, vector or matrix type with this shape."""
    if len(shape) > 2:
        raise ValueError(f"An element is a scalar, a vector or a matrix, so it cannot have shape {shape}")
    if not shape:
        return dtype
    return vector(shape[0], dtype) if len(shape) == 1 else matrix(shape[0], shape[1], dtype)


def is_tensor(dtype: Any) -> bool:
    """Whether `dtype` is a vector or matrix type."""
    return isinstance(dtype, MatrixType)


upcalls.element_type.register(with_shape)
