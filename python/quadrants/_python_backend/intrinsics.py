"""The primitives that the package builds the language's functions from. `_core.pyi` lists them."""

from __future__ import annotations

import functools
import re
import time
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from quadrants._base.errors import QuadrantsTypeError
from quadrants._python_backend import arithmetic, values
from quadrants._python_backend.arrays import ArrayAccess, as_array
from quadrants._python_backend.state import failure, generator, needs_compiler, state
from quadrants._python_backend.values import Record, Value, binary, cast, fitted, store
from quadrants._scalars.dtypes import DataType, i64
from quadrants._values.operands import Shape

_HOLE = re.compile(r"\{(\w*)\}")


def update(name: str | None, target: Any, value: Any) -> Value:
    """Combine a place with a value of its own type, or replace it if `name` is None. Returns what it held."""
    value, old = fitted(target, value), cast(target)
    store(target, value if name is None else binary(name, old, value))
    return old


def _compare_and_swap(target: Any, expected: Any, desired: Any) -> Value:
    expected, desired = fitted(target, expected), fitted(target, desired)
    if target.dtype.is_real:
        raise QuadrantsTypeError(f"'atomic_cas' takes integral inputs only, but got '{target.dtype}'")
    return update(None, target, values.select(target == expected, desired, target))


def _bit_cast(value: Any, dtype: DataType) -> Value:
    source = cast(value)
    if source.dtype.bits != dtype.bits:
        raise QuadrantsTypeError(f"bit_cast needs two types of one width, got {source.dtype} and {dtype}")
    return Value(source.data.view(dtype.numpy))


def _random(dtype: DataType) -> Value:
    if state.dry:
        return cast(0, dtype)
    if not dtype.is_real:
        return cast(generator.getrandbits(dtype.bits), dtype)
    digits = int(np.finfo(dtype.numpy).nmant) + 1
    return cast(generator.getrandbits(digits) / (1 << digits), dtype)


def _tensor(entries: list[Any], shape: Shape, dtype: DataType | None) -> Value:
    return Value(cast(entries, dtype).data.reshape(shape))


def _check(condition: Any, title: str, detail: str, integers: Sequence[Any]) -> None:
    if not state.dry and not condition:
        named = list(zip(_HOLE.findall(detail), map(int, integers), strict=True))
        index, first, end = ([number for name, number in named if name == part] for part in ("index", "first", "end"))
        numbers = (str(number) for _, number in named)
        bounds = list(zip(first or [0] * len(end), end, strict=True))
        raise failure(title, _HOLE.sub(lambda _: next(numbers), detail), index, bounds)


def _print(text: Any) -> None:
    if not state.dry:
        print(values.rendered(text), end="", flush=True)


_UPDATES = {"and": "bit_and", "or": "bit_or", "xor": "bit_xor", "exchange": None} | {
    name: name for name in ("add", "sub", "mul", "min", "max")
}
_PRIMITIVES: dict[str, Callable[..., Any]] = {
    **{name: functools.partial(values.unary, name) for name in arithmetic.UNARY},
    **{name: functools.partial(binary, name) for name in arithmetic.BINARY},
    **{f"atomic_{name}": functools.partial(update, operation) for name, operation in _UPDATES.items()},
    "atomic_cas": _compare_and_swap,
    "select": values.select,
    "cast": cast,
    "bit_cast": _bit_cast,
    "random": _random,
    "clock": lambda: cast(time.monotonic_ns(), i64),
    "entries": lambda value: cast(value).entries(),
    "tensor": _tensor,
    "struct": lambda members, methods: Record(values.variables(members), methods),
    "members": lambda value: list(value._members) if isinstance(value, Record) else None,
    "assign": store,
    "value": cast,
    "volatile_load": cast,
    "loop_config": lambda *options: None,  # every loop runs in order
    "stop_grad": lambda value: None if as_array(value) is not None else _PRIMITIVES["value"](value),
    "derivative_order": lambda: 0,
    "print": _print,
    "check": _check,
    "array": as_array,
    "view": ArrayAccess.view,
    "window": ArrayAccess.window,
}


def intrinsic(name: str, /, *arguments: Any) -> Any:
    """Carry out one primitive. Those that make threads work together, as on a GPU, are refused."""
    if name not in _PRIMITIVES:
        needs_compiler(f"The primitive {name!r}")
    return _PRIMITIVES[name](*arguments)
