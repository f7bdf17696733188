"""Small vectors and matrices.

A `Matrix` instance lives on the host. In a kernel the constructors give run-time values instead, and the compiler
calls the methods of `Matrix` with such a value as `self`. So every public method uses only what both kinds have.
"""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from quadrants._base import upcalls
from quadrants._base.errors import (
    IndexCountError,
    QuadrantsCompilationError,
    QuadrantsRuntimeError,
    QuadrantsSyntaxError,
    QuadrantsTypeError,
)
from quadrants._define import pyfunc
from quadrants._native import core
from quadrants._scalars.dtypes import BY_NUMPY, DataType, f64, i32, scalar_type, u1
from quadrants._values import ops
from quadrants._values.operands import HostTensor, Shape, broadcast, entries_of, flatten, is_runtime, nested, shape_of

_SWIZZLE_ALPHABETS = ("xyzw", "rgba", "stpq")
# Each entry is a Python object on the host and a value of its own in a kernel, so more would take gigabytes.
MOST_ENTRIES = 2**20


def require_few_entries(shape: Shape) -> None:
    """Refuse the shape of a vector or matrix that is too large, before anything of that size is built."""
    if math.prod(shape) > MOST_ENTRIES:
        raise ValueError(
            f"A vector or matrix can have at most {MOST_ENTRIES:,} entries, and the shape {shape} has more. "
            "Use the axes of a field or ndarray instead."
        )


def apparent_shape(value: Any) -> Shape:
    """The shape of an array or of nested lists, judged by their first items and without a copy."""
    shape: Shape = ()
    while isinstance(value, (list, tuple, range)) and value and len(shape) < 3:
        shape, value = (*shape, len(value)), value[0]
    if isinstance(value, HostTensor):
        return shape + value._shape
    return shape + tuple(value.shape) if hasattr(type(value), "tolist") and hasattr(value, "shape") else shape


def make_matrix(entries: list[Any], shape: Shape, dtype: Any = None) -> Any:
    """A vector or matrix from its scalars in row-major order: a run-time value in a kernel, else a host one."""
    dtype = None if dtype is None else scalar_type(dtype)
    if core.compiling():
        return core.intrinsic("tensor", entries, shape, dtype)
    if is_runtime(entries):
        return host_matrix(entries, shape)
    if dtype is not None:
        entries = [dtype.convert(entry) for entry in entries]
    elif any(isinstance(entry, float) for entry in entries):
        entries = [float(entry) for entry in entries]
    return host_matrix(entries, shape, dtype)


def host_matrix(entries: list[Any], shape: Shape, dtype: DataType | None = None) -> Matrix:
    """A host vector or matrix that holds exactly these scalars."""
    matrix = object.__new__(Vector if len(shape) == 1 else Matrix)
    vars(matrix).update(_entries=entries, _shape=shape, _dtype=dtype)
    return matrix


def require_square(matrix: Any, operation: str) -> int:
    """The size of a square matrix. Anything else is refused."""
    shape = shape_of(matrix)
    if len(shape) != 2 or shape[0] != shape[1]:
        raise QuadrantsCompilationError(f"`{operation}` expected a square matrix, got shape {shape}")
    return shape[0]


def _require_same_shape(a: Any, b: Any, operation: str) -> None:
    if shape_of(a) != shape_of(b):
        raise QuadrantsCompilationError(f"`{operation}` needs equal shapes, got {shape_of(a)} and {shape_of(b)}")


def _require_vectors(a: Any, b: Any, operation: str) -> None:
    if len(shape_of(a)) != 1 or len(shape_of(b)) != 1:
        raise QuadrantsCompilationError(f"`{operation}` needs two vectors, got shapes {shape_of(a)} and {shape_of(b)}")


def _add_up(terms: Any) -> Any:
    return functools.reduce(operator.add, terms)


def _cross(a: Any, b: Any) -> Any:
    if shape_of(a) != shape_of(b) or shape_of(a) not in ((2,), (3,)):
        raise QuadrantsCompilationError(f"`cross` needs two 2D or two 3D vectors, got {shape_of(a)} and {shape_of(b)}")
    u, v = entries_of(a), entries_of(b)
    if len(u) == 2:
        return u[0] * v[1] - u[1] * v[0]
    return make_matrix([u[i] * v[j] - u[j] * v[i] for i, j in ((1, 2), (2, 0), (0, 1))], (3,))


def _host_matmul(a: Any, b: Any) -> Any:
    if is_runtime([a, b]):
        return core.intrinsic("matmul", a, b)
    (left, left_shape), (right, right_shape) = flatten(a), flatten(b)
    if not left_shape or not right_shape or left_shape[-1] != right_shape[0]:
        raise QuadrantsCompilationError(f"Dimension mismatch in `@` between shapes {left_shape} and {right_shape}")
    inner, shape = right_shape[0], left_shape[:-1] + right_shape[1:]
    require_few_entries(shape)
    width = len(right) // inner
    rows, columns = nested(left, (len(left) // inner, inner)), [right[j::width] for j in range(width)]
    product = [_add_up(map(operator.mul, row, column)) for row in rows for column in columns]
    return host_matrix(product, shape) if shape else product[0]


def _operator(operation: Callable[[Any, Any], Any], reflected: bool = False) -> Callable[[Any, Any], Any]:
    def method(self: Any, other: Any) -> Any:
        if not isinstance(other, (int, float, list, tuple, HostTensor, core.Expr)) and not hasattr(other, "tolist"):
            return NotImplemented
        return operation(other, self) if reflected else operation(self, other)

    return method


def _operators(operation: Callable[[Any, Any], Any]) -> tuple[Callable[[Any, Any], Any], Callable[[Any, Any], Any]]:
    return _operator(operation), _operator(operation, reflected=True)


class Matrix(HostTensor):
    """A small matrix, made from a list of rows, or a vector, made from a flat list. `dt` converts the entries.

    Operators work entry by entry, except `@`. The entries of a vector also have names, which combine: `v.x`, `v.zyx`.
    """

    _dtype: DataType | None
    __array_priority__ = 1000  # NumPy's operators defer to ours

    def __new__(cls, arr: Any, dt: Any = None, *surplus: Any) -> Any:
        if surplus:
            raise QuadrantsTypeError("A Matrix or Vector is made from one list; write brackets, as in [1, 2, 3]")
        require_few_entries(apparent_shape(arr))
        entries, shape = flatten(arr)
        if len(shape) not in (1, 2):
            raise QuadrantsTypeError(f"A Matrix or Vector is made from a list or a list of lists, got shape {shape}")
        if dt is None and isinstance(arr, np.ndarray) and not core.compiling():
            dt = BY_NUMPY.get(arr.dtype)
        return make_matrix(entries, shape, dt)

    # Constructors

    @staticmethod
    def zero(dt: Any, n: int, m: int | None = None) -> Any:
        """An `n` by `m` matrix of zeros, or a vector of `n` when `m` is left out."""
        shape = _static_shape(n, m)
        return make_matrix(broadcast(0, shape), shape, dt)

    @staticmethod
    def one(dt: Any, n: int, m: int | None = None) -> Any:
        """An `n` by `m` matrix of ones, or a vector of `n` when `m` is left out."""
        shape = _static_shape(n, m)
        return make_matrix(broadcast(1, shape), shape, dt)

    @staticmethod
    def unit(n: int, i: Any, dt: Any = None) -> Any:
        """The vector of `n` entries, integers by default, that is one at `i` and zero elsewhere."""
        shape = _static_shape(n)
        if not is_runtime(i) and not 0 <= i < n:
            raise IndexError(f"A unit vector of {n} entries has no axis {i}")
        return make_matrix([ops.select(i == k, 1, 0) for k in range(n)], shape, dt or int)

    @staticmethod
    def identity(dt: Any, n: int) -> Any:
        """The `n` by `n` identity matrix."""
        shape = _static_shape(n, n)
        return make_matrix([int(i == j) for i in range(n) for j in range(n)], shape, dt)

    @staticmethod
    def diag(dim: int, val: Any) -> Any:
        """The `dim` by `dim` matrix with the scalar `val` on its diagonal."""
        shape, off_diagonal = _static_shape(dim, dim), ops.zero(val)
        return make_matrix([val if i == j else off_diagonal for i in range(dim) for j in range(dim)], shape)

    @staticmethod
    def rows(rows: Sequence[Any]) -> Any:
        """The matrix with these vectors as its rows."""
        require_few_entries(apparent_shape(rows))
        entries, shape = flatten(rows)
        if len(shape) != 2:
            raise QuadrantsCompilationError(f"Expected a list of vectors or of lists, got shape {shape}")
        return make_matrix(entries, shape)

    @staticmethod
    def cols(cols: Sequence[Any]) -> Any:
        """The matrix with these vectors as its columns."""
        return Matrix.transpose(Matrix.rows(cols))

    # Containers

    @classmethod
    def field(cls, n: int, m: int, dtype: Any, *args: Any, ndim: int | None = None, **kwargs: Any) -> Any:
        """A field of `n` by `m` matrices. The other arguments are those of `qd.field`."""
        return _element_type(dtype, n, None if ndim == 1 else m).field(*args, **kwargs)

    @classmethod
    def ndarray(cls, n: int, m: int, dtype: Any, shape: Any, **kwargs: Any) -> Any:
        """An ndarray of `n` by `m` matrices. It takes `needs_grad` and `needs_dual`."""
        return _element_type(dtype, n, m).ndarray(shape, **kwargs)

    @classmethod
    def tensor(cls, n: int, m: int, dtype: Any, shape: Any, **kwargs: Any) -> Any:
        """A `qd.Tensor` of `n` by `m` matrices. It takes `backend` and `needs_grad`."""
        return _element_type(dtype, n, m).tensor(shape, **kwargs)

    # Methods of host and run-time values alike

    def to_list(self) -> list[Any]:
        """The entries of a vector, or the rows of a matrix, as lists."""
        return nested(*flatten(self))

    def cast(self, dtype: Any) -> Any:
        """A copy with each entry converted to `dtype`."""
        if core.compiling() or is_runtime(self):
            return ops.cast(self, dtype)
        return make_matrix(*flatten(self), dtype)

    def fill(self, val: Any) -> None:
        """Set every entry to `val`."""
        entries = broadcast(val, self.get_shape())
        if isinstance(self, Matrix):
            self._store(range(len(entries)), entries)
        else:
            core.intrinsic("assign", self, make_matrix(entries, self.get_shape(), self.dtype))

    def transpose(self) -> Any:
        """The matrix with rows and columns exchanged."""
        entries, shape = flatten(self)
        if len(shape) != 2:
            raise QuadrantsCompilationError("`transpose()` cannot apply to a vector; see `outer_product`")
        n, m = shape
        return make_matrix([entries[i * m + j] for j in range(m) for i in range(n)], (m, n))

    def sum(self) -> Any:
        """The sum of the entries. Booleans are counted."""
        return _add_up(entries_of(ops.cast(self, i32) if self.dtype is u1 else self))

    def max(self) -> Any:
        """The largest entry."""
        return ops.max(*entries_of(self))

    def min(self) -> Any:
        """The smallest entry."""
        return ops.min(*entries_of(self))

    def any(self) -> Any:
        """Whether some entry is not zero."""
        return functools.reduce(ops.logical_or, entries_of(self != 0))

    def all(self) -> Any:
        """Whether no entry is zero."""
        return functools.reduce(ops.logical_and, entries_of(self != 0))

    def trace(self) -> Any:
        """The sum of the diagonal."""
        return _add_up(entries_of(self)[:: require_square(self, "trace") + 1])

    def determinant(self) -> Any:
        """The determinant, up to 4 by 4."""
        return upcalls.determinant(self)

    def inverse(self) -> Any:
        """The inverse, up to 12 by 12."""
        return upcalls.inverse(self)

    def outer_product(self, other: Any) -> Any:
        """The matrix of products `self[i] * other[j]`."""
        _require_vectors(self, other, "outer_product")
        left, right = entries_of(self), entries_of(other)
        require_few_entries((len(left), len(right)))
        return make_matrix([a * b for a in left for b in right], (len(left), len(right)))

    @pyfunc
    def dot(self: Any, other: Any) -> Any:
        """The dot product of two vectors."""
        _require_vectors(self, other, "dot")
        _require_same_shape(self, other, "dot")
        return (self * other).sum()

    @pyfunc
    def cross(self: Any, other: Any) -> Any:
        """The cross product: a vector for two 3D vectors, and a scalar for two 2D ones."""
        return _cross(self, other)

    @pyfunc
    def frobenius_inner(self: Any, other: Any) -> Any:
        """The sum of the products of corresponding entries."""
        _require_same_shape(self, other, "frobenius_inner")
        return (self * other).sum()

    @pyfunc
    def norm_sqr(self: Any) -> Any:
        """The sum of the squares of the entries."""
        return (self * self).sum()

    @pyfunc
    def norm(self: Any, eps: Any = 0) -> Any:
        """`sqrt(norm_sqr() + eps)`."""
        return ops.sqrt(self.norm_sqr() + eps)

    @pyfunc
    def norm_inv(self: Any, eps: Any = 0) -> Any:
        """`1 / sqrt(norm_sqr() + eps)`."""
        return ops.rsqrt(self.norm_sqr() + eps)

    @pyfunc
    def normalized(self: Any, eps: Any = 0) -> Any:
        """This vector divided by `norm() + eps`."""
        return self / (self.norm() + eps)

    # The host's own: a run-time value gets these from the compiler

    def get_shape(self) -> Shape:
        """`(n,)` for a vector and `(n, m)` for a matrix."""
        return self._shape

    @property
    def n(self) -> int:
        """The number of rows."""
        return self._shape[0]

    @property
    def m(self) -> int:
        """The number of columns, which is 1 for a vector."""
        return self._shape[1] if len(self._shape) == 2 else 1

    @property
    def ndim(self) -> int:
        """1 for a vector and 2 for a matrix."""
        return len(self._shape)

    @property
    def dtype(self) -> DataType:
        """The type that the entries were given, or else the one that a kernel would give them."""
        kinds = set(map(type, self._entries))
        return self._dtype or scalar_type(float if float in kinds else bool if kinds == {bool} else int)

    @property
    def entries(self) -> Any:
        """A copy of the entries, as a NumPy array."""
        return self.to_numpy()

    def to_numpy(self) -> Any:
        """A copy of the entries, as a NumPy array."""
        return np.array(self._entries, self._dtype.numpy if self._dtype else None).reshape(self._shape)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        return np.asarray(self.to_numpy(), dtype)

    def _like(self, entries: list[Any]) -> Matrix:
        if is_runtime(entries) or not any(isinstance(entry, float) for entry in entries):
            return host_matrix(entries, self._shape)
        # The host computes in double precision, which is still the declared type only if that was f64.
        return host_matrix([float(entry) for entry in entries], self._shape, f64 if self._dtype is f64 else None)

    def _store(self, positions: Sequence[int], values: list[Any]) -> None:
        """Overwrite some entries. As in a kernel, they keep their type."""
        if is_runtime(values):
            raise QuadrantsSyntaxError("A kernel cannot write to a Python-scope matrix; copy it to a variable first")
        convert = self._dtype.convert if self._dtype else type(self._entries[0])
        for position, value in zip(positions, [convert(value) for value in values], strict=True):
            self._entries[position] = value

    def _locate(self, key: Any) -> tuple[list[int], Shape]:
        """The flat positions that an index selects, and the shape that they form."""
        indices = tuple(key) if isinstance(key, (tuple, list, Matrix)) else (key,)
        if len(indices) != self.ndim:
            raise IndexCountError(f"Expected {self.ndim} indices, got {len(indices)}")
        positions, shape = [0], []
        for index, size in zip(indices, self._shape, strict=True):
            if not isinstance(index, slice) and not -size <= index < size:
                raise IndexError(f"Index {key} is out of range for shape {self._shape}")
            picked = range(size)[index]
            if isinstance(picked, range):
                shape.append(len(picked))
            else:
                picked = [picked]
            positions = [outer * size + inner for outer in positions for inner in picked]
        return positions, tuple(shape)

    def _load(self, positions: list[int], shape: Shape) -> Any:
        entries = self._entries
        return host_matrix([entries[p] for p in positions], shape, self._dtype) if shape else entries[positions[0]]

    def __getitem__(self, key: Any) -> Any:
        if is_runtime(key):
            return make_matrix(self._entries, self._shape)[key]
        return self._load(*self._locate(key))

    def __setitem__(self, key: Any, value: Any) -> None:
        positions, shape = self._locate(key)
        self._store(positions, broadcast(value, shape))

    def _swizzle(self, name: str) -> list[int] | None:
        """The positions that a name such as `zyx` selects, or None for any other name."""
        alphabet = next((letters for letters in _SWIZZLE_ALPHABETS if set(name) <= set(letters)), None)
        if alphabet is None or not 1 <= len(name) <= 4 or self.m != 1:
            return None
        known = alphabet[: self.n]
        if not set(name) <= set(known):
            raise QuadrantsSyntaxError(f"vec{self.n} only has attributes={tuple(known)}, got={tuple(name)}")
        return [known.index(letter) for letter in name]

    def __getattr__(self, name: str) -> Any:
        positions = self._swizzle(name)
        if positions is None:
            raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")
        return self._load(positions, (len(name),) if len(name) > 1 else ())

    def __setattr__(self, name: str, value: Any) -> None:
        positions = self._swizzle(name)
        if positions is None:
            super().__setattr__(name, value)
        elif shape_of(value) in ((), (len(name),)):
            self._store(positions, broadcast(value, (len(name),)))
        else:
            raise QuadrantsRuntimeError(f"value len does not match the swizzle pattern={name}")

    def __len__(self) -> int:
        return self.n

    def __iter__(self) -> Iterator[Any]:
        return iter(self.to_list())

    def __repr__(self) -> str:
        return str(self.to_list() if is_runtime(self) else self.to_numpy())

    def __reduce__(self) -> tuple[Any, ...]:
        return host_matrix, (list(self._entries), self._shape, self._dtype)

    __add__, __radd__ = _operators(ops.add)
    __sub__, __rsub__ = _operators(ops.sub)
    __mul__, __rmul__ = _operators(ops.mul)
    __truediv__, __rtruediv__ = _operators(ops.truediv)
    __floordiv__, __rfloordiv__ = _operators(ops.floordiv)
    __mod__, __rmod__ = _operators(ops.mod)
    __pow__, __rpow__ = _operators(ops.pow)
    __matmul__, __rmatmul__ = _operators(_host_matmul)
    __and__, __rand__ = _operators(ops.bit_and)
    __or__, __ror__ = _operators(ops.bit_or)
    __xor__, __rxor__ = _operators(ops.bit_xor)
    __lshift__, __rlshift__ = _operators(ops.bit_shl)
    __rshift__, __rrshift__ = _operators(ops.bit_sar)
    __lt__, __gt__ = _operators(ops.cmp_lt)
    __le__, __ge__ = _operators(ops.cmp_le)
    __eq__ = _operator(ops.cmp_eq)
    __ne__ = _operator(ops.cmp_ne)
    __hash__ = object.__hash__
    __neg__ = ops.neg
    __pos__ = functools.partialmethod(_operator(ops.mul), 1)
    __abs__ = ops.abs
    __invert__ = ops.bit_not


class Vector(Matrix):
    """A small vector, made from a list. `dt` converts the entries. It has the methods of `Matrix`."""

    @classmethod
    def field(cls, n: int, dtype: Any, *args: Any, **kwargs: Any) -> Any:  # type: ignore[override]
        """A field of vectors of `n` entries. The other arguments are those of `qd.field`."""
        return _element_type(dtype, n).field(*args, **kwargs)

    @classmethod
    def ndarray(cls, n: int, dtype: Any, shape: Any, **kwargs: Any) -> Any:  # type: ignore[override]
        """An ndarray of vectors of `n` entries."""
        return _element_type(dtype, n).ndarray(shape, **kwargs)

    @classmethod
    def tensor(cls, n: int, dtype: Any, shape: Any, **kwargs: Any) -> Any:  # type: ignore[override]
        """A `qd.Tensor` of vectors of `n` entries. It takes `backend` and `needs_grad`."""
        return _element_type(dtype, n).tensor(shape, **kwargs)


def _static_shape(n: Any, m: Any = None) -> Shape:
    sizes = (n,) if m is None else (n, m)
    if is_runtime(sizes):
        raise QuadrantsTypeError("The size of a vector or matrix must be a compile-time constant")
    shape = tuple(map(operator.index, sizes))
    if min(shape) < 0:
        raise ValueError(f"The size of a vector or matrix cannot be negative, got {shape}")
    require_few_entries(shape)
    return shape


def _element_type(dtype: Any, n: int, m: int | None = None) -> Any:
    return upcalls.element_type(dtype, (n,) if m is None else (n, m))
