"""Run-time values. Each is also a place: a variable owns its numbers, and an element looks into its array's."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterator
from types import MethodType
from typing import Any

import numpy as np

from quadrants._base.errors import QuadrantsIndexError, QuadrantsSyntaxError, QuadrantsTypeError
from quadrants._frontend.bridge import matrix_method, typed_members
from quadrants._frontend.objects import is_named_tuple
from quadrants._frontend.reports import NAN
from quadrants._frontend.text import encode_text, format_value, render
from quadrants._python_backend import arithmetic
from quadrants._python_backend.state import failure, state
from quadrants._scalars import operators
from quadrants._scalars.dtypes import BY_NUMPY, DataType, defaults, promote, u1
from quadrants._scalars.operators import Operand
from quadrants._session.runtime import current_cfg
from quadrants._values.matrix import Matrix, host_matrix
from quadrants._values.operands import Shape
from quadrants._values.struct import Struct

_SWIZZLE_ALPHABETS = ("xyzw", "rgba", "stpq")
_NUMBERS = (int, float, np.generic)


class Expr:
    """A run-time value. It prints as it does in a compiled kernel."""

    __slots__ = ()

    def __format__(self, spec: str) -> str:
        return rendered(format_value(self, spec)) if state.in_kernel else repr(self)

    def __str__(self) -> str:
        return format(self)


def rendered(text: Any) -> str:
    """A message with the values of its scalars filled in."""
    message, scalars = encode_text(text)
    return render(message, [int.from_bytes(scalar.data.tobytes(), "little") for scalar in scalars])


def _operator(name: str, reflected: bool = False) -> Callable[[Any, Any], Any]:
    def method(self: Any, other: Any) -> Any:
        if not isinstance(other, (Value, *_NUMBERS, list, tuple, Matrix)):
            return NotImplemented
        return binary(name, other, self) if reflected else binary(name, self, other)

    return method


def _operators(name: str) -> tuple[Callable[[Any, Any], Any], Callable[[Any, Any], Any]]:
    return _operator(name), _operator(name, reflected=True)


class Value(Expr):
    """A scalar, a vector or a matrix. `data` is a NumPy array, with no axes for a scalar."""

    __slots__ = ("data",)
    __array_ufunc__ = None  # NumPy's operators defer to ours

    def __init__(self, data: Any) -> None:
        self.data = np.asarray(data)

    def write(self, data: Any) -> None:
        """Overwrite the numbers with others of the same type."""
        if not self.data.flags.writeable:
            raise QuadrantsTypeError("Cannot write to a read-only array or a const view")
        self.data[...] = data

    @property
    def dtype(self) -> DataType:
        """The type of the scalars."""
        return BY_NUMPY[self.data.dtype]

    def get_shape(self) -> Shape:
        """`()` for a scalar, `(n,)` for a vector and `(n, m)` for a matrix."""
        return self.data.shape

    def __getattr__(self, name: str) -> Any:
        shape = () if name.startswith("_") or name == "data" else self.data.shape
        if shape:
            if name in ("n", "m", "ndim", "shape"):
                return {"n": shape[0], "m": (*shape, 1)[1], "ndim": len(shape), "shape": shape}[name]
            if method := matrix_method(name):
                return MethodType(method, self)
            for alphabet in _SWIZZLE_ALPHABETS if len(name) <= 4 and shape[1:] in ((), (1,)) else ():
                if set(name) <= set(alphabet):
                    return self._swizzle(name, alphabet[: shape[0]])
        raise AttributeError(f"A value of this type has no attribute {name!r}")

    def _swizzle(self, name: str, known: str) -> Value:
        if not set(name) <= set(known):
            raise QuadrantsSyntaxError(f"vec{len(self)} only has attributes={tuple(known)}, got={tuple(name)}")
        entries = self.entries()
        picked = [entries[known.index(letter)] for letter in name]
        return Swizzle(picked) if len(picked) > 1 else picked[0]

    def entries(self) -> list[Value]:
        """The place of each scalar, in row-major order."""
        return [Value(self.data[(*position, ...)]) for position in np.ndindex(self.data.shape)]

    def __getitem__(self, key: Any) -> Value:
        shape, parts = self.data.shape, split_key(key)
        if len(parts) == 1 and shape[1:] == (1,):
            parts.append(0)
        if len(parts) != len(shape):
            raise QuadrantsIndexError(f"Expected {len(shape)} indices, got {len(parts)}")
        picks = [_pick(part, size) for part, size in zip(parts, shape, strict=True)]
        return Value(self.data[(*picks, ...)])

    def __setitem__(self, key: Any, value: Any) -> None:
        store(self[key], value)

    def __len__(self) -> int:
        return len(self.data)

    def __iter__(self) -> Iterator[Value]:
        return (Value(self.data[row, ...]) for row in range(len(self)))

    def _number(self) -> Any:
        if self.data.shape:
            raise QuadrantsTypeError(f"Expected a scalar, got shape {self.data.shape}; for a condition use any or all")
        return self.data.item()

    def __bool__(self) -> bool:
        return bool(self._number())

    def __int__(self) -> int:
        return int(self._number())

    def __float__(self) -> float:
        return float(self._number())

    def __index__(self) -> int:
        if self.dtype.is_real:
            raise QuadrantsTypeError(f"Indices must be integers, got '{self.dtype}'")
        return int(self._number())

    def __repr__(self) -> str:
        return f"[{', '.join(map(repr, self))}]" if self.data.shape else str(self.data[()])

    def __pos__(self) -> Value:
        return Value(self.data.copy())

    def __neg__(self) -> Value:
        return unary("neg", self)

    def __abs__(self) -> Value:
        return unary("abs", self)

    def __invert__(self) -> Value:
        return unary("bit_not", self)

    __add__, __radd__ = _operators("add")
    __sub__, __rsub__ = _operators("sub")
    __mul__, __rmul__ = _operators("mul")
    __truediv__, __rtruediv__ = _operators("truediv")
    __floordiv__, __rfloordiv__ = _operators("floordiv")
    __mod__, __rmod__ = _operators("mod")
    __pow__, __rpow__ = _operators("pow")
    __matmul__, __rmatmul__ = _operators("matmul")
    __and__, __rand__ = _operators("bit_and")
    __or__, __ror__ = _operators("bit_or")
    __xor__, __rxor__ = _operators("bit_xor")
    __lshift__, __rlshift__ = _operators("bit_shl")
    __rshift__, __rrshift__ = _operators("bit_sar")
    __lt__, __gt__ = _operators("lt")
    __le__, __ge__ = _operators("le")
    __eq__ = _operator("eq")
    __ne__ = _operator("ne")
    __hash__ = object.__hash__


class Swizzle(Value):
    """A vector of places that no stride reaches, such as `v.zxy`."""

    __slots__ = ("_places",)

    def __init__(self, places: list[Value]) -> None:
        self._places = places

    @property
    def data(self) -> Any:  # type: ignore[override]
        return np.array([place.data for place in self._places])

    def write(self, data: Any) -> None:
        for place, number in zip(self._places, np.broadcast_to(data, len(self)).copy(), strict=True):
            place.write(number)

    def entries(self) -> list[Value]:
        return self._places

    def __getitem__(self, key: Any) -> Value:
        picked = self._places[_pick(key, len(self))]
        return Swizzle(picked) if isinstance(picked, list) else picked


class Record(Expr):
    """A struct."""

    __slots__ = ("_members", "_methods")

    def __init__(self, members: dict[str, Any], methods: dict[str, Any]) -> None:
        self._members = members
        self._methods = methods

    def __getattr__(self, name: str) -> Any:
        if name not in self.__slots__:
            if name in self._members:
                return self._members[name]
            if name in self._methods:
                return MethodType(self._methods[name], self)
        raise AttributeError(f"The struct has no member {name!r}")

    def __getitem__(self, name: str) -> Any:
        return self._members[name]

    def __repr__(self) -> str:
        return repr(self._members)


def split_key(key: Any) -> list[Any]:
    """A subscript as one part for each axis. A vector stands for its entries."""
    parts: list[Any] = []
    for part in key if isinstance(key, (tuple, list)) else () if key is None else (key,):
        is_vector = isinstance(part, (Value, Matrix)) and part.get_shape()
        parts.extend(part if is_vector else [part])
    return parts


def _pick(part: Any, size: int) -> Any:
    if isinstance(part, slice):
        return part
    index = operator.index(part)
    if (-size if isinstance(part, int) else 0) <= index < size or state.dry:
        return index % size
    raise failure("Out of bound access", f"got index {index} in a vector or matrix of {size}", [index], [(0, size)])


def operand(value: Any) -> Operand:
    """Anything that arithmetic accepts."""
    if isinstance(value, Value):
        return Operand(value.dtype, value.data)
    if isinstance(value, np.generic) or (isinstance(value, np.ndarray) and not value.shape):
        value = value.item()
    if isinstance(value, (int, float)):
        dtype = u1 if isinstance(value, bool) else defaults.ip if isinstance(value, int) else defaults.fp
        return Operand(dtype, np.array(value, object))
    if isinstance(value, Matrix):
        literal = operand(value.to_list())
        return Operand(promote(literal.dtype, value._dtype or literal.dtype), literal.data)
    if not isinstance(value, (list, tuple)):
        raise QuadrantsTypeError(f"Expected a number, a vector or a matrix, got {type(value).__name__}")
    rows = [operand(row) for row in value]
    if len({row.data.shape for row in rows}) != 1 or rows[0].data.ndim > 1:
        raise QuadrantsTypeError("A vector is a list of numbers, and a matrix a list of vectors of one length")
    return Operand(promote(*(row.dtype for row in rows)), np.array([row.data.tolist() for row in rows], object))


def cast(value: Any, dtype: DataType | None = None) -> Value:
    """A new value with the same numbers, in their own type unless another is given."""
    numbers = operand(value)
    return Value(numbers.to(dtype or numbers.dtype).copy())


def unary(name: str, x: Any) -> Value:
    """The primitive `name` of one operand."""
    return _checked(name, [operand(x)], operators.apply)


def binary(name: str, left: Any, right: Any) -> Value:
    """The primitive `name` of two operands."""
    return _checked(name, [operand(left), operand(right)], arithmetic.binary)


def _checked(name: str, operands: list[Operand], apply: Callable[..., Any]) -> Value:
    """The result of an operation. With `check_nan`, a NaN that no operand had is an error."""
    result = Value(apply(name, *operands))
    if current_cfg().check_nan and result.dtype.is_real and not state.dry and np.isnan(result.data).any():
        numbers = [each.to(result.dtype) for each in operands]
        if not any(np.isnan(each).any() for each in numbers):
            raise failure(NAN, f"{name}({', '.join(map(str, numbers))}) is not a number")
    return result


def select(condition: Any, then: Any, otherwise: Any) -> Value:
    """Choose entry by entry."""
    return Value(arithmetic.select(operand(condition), operand(then), operand(otherwise)))


def is_numeric(value: Any) -> bool:
    """Whether `value` is a scalar, a vector or a matrix, static or not."""
    return isinstance(value, (Value, *_NUMBERS, Matrix))


def map_numbers(value: Any, convert: Callable[[Any], Any]) -> Any:
    """Copy structs, tuples, lists and dicts, converting the scalars, vectors and matrices in them."""
    if is_numeric(value):
        return convert(value)
    if isinstance(value, (Record, Struct)):
        members = typed_members(value) if isinstance(value, Struct) else value._members
        return Record(map_numbers(members, convert), value._methods)
    if type(value) is dict:
        return {key: map_numbers(part, convert) for key, part in value.items()}
    if type(value) in (tuple, list):
        return type(value)(map_numbers(part, convert) for part in value)
    if is_named_tuple(type(value)):
        return value._make(map_numbers(part, convert) for part in value)
    return value


def snapshot(value: Any) -> Any:
    """The value as it is now, safe from later writes. Static parts stay static."""
    return map_numbers(value, lambda part: Value(part.data.copy()) if isinstance(part, Value) else part)


def variables(value: Any) -> Any:
    """New variables that start with this value."""
    return map_numbers(value, cast)


def to_host(value: Any) -> Any:
    """The value as Python code outside kernels has it."""
    if isinstance(value, Value):
        shape, data = value.get_shape(), value.data
        return host_matrix(data.ravel().tolist(), shape, value.dtype) if shape else data.item()
    if isinstance(value, Record):
        members = {name: to_host(member) for name, member in value._members.items()}
        return Struct({**members, "__struct_methods": value._methods})
    return type(value)(map(to_host, value)) if type(value) in (tuple, list) else value


def paired(target: Any, value: Any) -> list[tuple[Any, Any]] | None:
    """If the target has parts, each of them with the part of the value that goes there."""
    if isinstance(target, (Record, dict)):
        parts = target._members if isinstance(target, Record) else target
        given = value._members if isinstance(value, (Record, Struct)) else value
        if isinstance(given, dict) and given.keys() == parts.keys():
            return [(part, given[name]) for name, part in parts.items()]
    elif not isinstance(target, (tuple, list)):
        return None
    elif isinstance(value, (tuple, list, Value, Matrix)) and len(value) == len(target):
        return list(zip(target, value, strict=True))
    raise QuadrantsTypeError(f"cannot assign {value!r} to {target!r}")


def fitted(target: Any, value: Any) -> Value:
    """`value` in the type and shape of a place."""
    if not isinstance(target, Value):
        raise QuadrantsSyntaxError(f"A compile-time {type(target).__name__} cannot be assigned")
    data, shape = operand(value).to(target.dtype), target.get_shape()
    if data.shape not in (shape, ()):
        if data.size != target.data.size or data.shape[:1] != shape[:1]:
            raise QuadrantsTypeError(f"cannot assign a value of shape {data.shape} to one of shape {shape}")
        data = data.reshape(shape)
    return Value(data)


def store(target: Any, value: Any) -> None:
    """Write to a place, which keeps its type."""
    if isinstance(target, Value) or (pairs := paired(target, snapshot(value))) is None:
        data = fitted(target, value).data
        if not state.dry:
            target.write(data)
    else:
        for part, given in pairs:
            store(part, given)
