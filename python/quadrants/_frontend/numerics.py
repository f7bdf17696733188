"""What the functions of `math` and NumPy do when one of their arguments is a run-time value."""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from quadrants._base.errors import QuadrantsTypeError
from quadrants._containers.base import refuse_items_of_array
from quadrants._frontend import special
from quadrants._native import core
from quadrants._scalars.dtypes import BY_NUMPY
from quadrants._values import ops
from quadrants._values.matrix import Matrix, make_matrix
from quadrants._values.operands import flatten, is_runtime

_Function = Callable[..., Any]


def _value(x: Any) -> Any:
    """A list of run-time values as a vector. A number stays a literal."""
    return x if isinstance(x, (int, float)) else core.intrinsic("value", x)


def _on_reals(scalar_function: _Function) -> _Function:
    """Apply a function of a real to each entry, and keep the type, which its literals may have widened."""

    def apply(x: Any, /) -> Any:
        entries, shape = flatten(special.real(_value(x)))
        results = [ops.cast(scalar_function(entry), entry.dtype) for entry in entries]
        return make_matrix(results, shape) if shape else results[0]

    return apply


def _on_integers(function: _Function) -> _Function:
    return lambda *arguments: function(*map(special.integer, arguments))


def _whole(rounding: _Function) -> _Function:
    """A way to round that leaves an integer as it is."""
    return lambda x: rounding(x) if x.dtype.is_real else x


def _to_int(rounding: _Function) -> _Function:
    return lambda x: ops.cast(rounding(x), int) if x.dtype.is_real else x + 0


def _log(x: Any, base: Any = None) -> Any:
    return ops.log(x) if base is None else ops.log(x) / ops.log(base)


def _is_close(a: Any, b: Any, *, rel_tol: Any = 1e-9, abs_tol: Any = 0.0) -> Any:
    gap = abs(a - b)
    return (a == b) | ((gap <= ops.max(rel_tol * ops.max(abs(a), abs(b)), abs_tol)) & (gap < math.inf))


def _ldexp(x: Any, exponent: Any) -> Any:
    """In two steps, as the power alone may be out of range."""
    x = special.real(x)
    half, two = exponent // 2, ops.cast(2, x.dtype)
    return x * two**half * two ** (exponent - half)


def _sign(x: Any) -> Any:
    return ops.select(x > 0, ops.one(x), ops.select(x < 0, ops.cast(-1, x.dtype), x))


def _clip(x: Any, low: Any = None, high: Any = None) -> Any:
    x = x if low is None else ops.select(x < low, low, x)
    return x if high is None else ops.select(x > high, high, x)


def round_to_digits(x: Any, digits: Any) -> Any:
    """`round(x, digits)`, which has the type of `x`."""
    if is_runtime(digits):
        raise QuadrantsTypeError("round() takes a constant number of digits; otherwise scale the value yourself")
    if x.dtype.is_real:
        return _on_reals(lambda entry: special.round_to_digits(entry, digits))(x)
    unit = 10 ** max(-digits, 0)
    quotient, rest = x // unit, x % unit
    return (quotient + (2 * rest + quotient % 2 > unit)) * unit


def _numpy_round(x: Any, decimals: Any = 0) -> Any:
    """NumPy rounds the scaled number."""
    if not x.dtype.is_real or is_runtime(decimals):
        return round_to_digits(x, decimals)
    scale = ops.cast(10.0 ** abs(decimals), x.dtype)
    return special.rint(x * scale) / scale if decimals >= 0 else special.rint(x / scale) * scale


def _dot(a: Any, b: Any) -> Any:
    return a @ b if flatten(a)[1] and flatten(b)[1] else a * b


def _entries(x: Any) -> list[Any]:
    if core.intrinsic("array", x) is not None:
        refuse_items_of_array()
    return list(flatten(x)[0])


def _reduction(name: str, combine: Callable[[list[Any]], Any]) -> _Function:
    """One of NumPy's functions of all the entries of a vector or matrix."""

    def reduce(x: Any, *options: Any, **named_options: Any) -> Any:
        if options or named_options:
            raise QuadrantsTypeError(f"In a kernel, np.{name} takes only a vector or matrix; for one row pass m[i, :]")
        return combine(_entries(x))

    return reduce


def _maximum(a: Any, b: Any) -> Any:
    return ops.select((a > b) | (a != a), a, b)


def _minimum(a: Any, b: Any) -> Any:
    return ops.select((a < b) | (a != a), a, b)


def _log_add_exp(a: Any, b: Any) -> Any:
    """Two equal infinities have no difference, so the gap is then set to zero."""
    larger, smaller = _maximum(a, b), ops.select(a > b, b, a)
    is_infinite = abs(larger) == math.inf
    gap = ops.select(is_infinite, 0, smaller) - ops.select(is_infinite, 0, larger)
    return larger + _on_reals(special.log1p)(ops.exp(gap))


_REDUCTIONS: dict[str, Callable[[list[Any]], Any]] = {
    "sum": sum,
    "prod": math.prod,
    "mean": lambda entries: sum(entries) / len(entries),
    **dict.fromkeys(("max", "amax"), functools.partial(functools.reduce, _maximum)),
    **dict.fromkeys(("min", "amin"), functools.partial(functools.reduce, _minimum)),
    "any": lambda entries: functools.reduce(ops.logical_or, [entry != 0 for entry in entries]),
    "all": lambda entries: functools.reduce(ops.logical_and, [entry != 0 for entry in entries]),
}

_SPECIAL = "asinh acosh atanh cbrt cosh erf erfc expm1 gamma lgamma log10 log1p log2 sinh".split()  # noqa: SIM905

# By the name in `math`, which NumPy has too but for the inverse functions.
_IN_BOTH: dict[str, _Function] = {
    **{name: getattr(ops, name) for name in ("sqrt", "exp", "sin", "cos", "tan", "tanh", "asin", "acos", "atan2")},
    **{name: _on_reals(getattr(special, name)) for name in _SPECIAL},
    "atan": _on_reals(lambda x: ops.atan2(x, ops.one(x))),
    "exp2": _on_reals(lambda x: 2**x),
    "fabs": _on_reals(abs),
    "degrees": _on_reals(lambda x: x * (180 / math.pi)),
    "radians": _on_reals(lambda x: x * (math.pi / 180)),
    "log": _log,
    "hypot": special.hypot,
    "copysign": lambda x, y: special.copysign(
        x * 1.0 if isinstance(x, (int, float)) else special.real(x), special.real(y)
    ),
    "isnan": lambda x: x != x,
    "isinf": lambda x: abs(x) == math.inf,
    "isfinite": lambda x: abs(x) < math.inf,
    "frexp": lambda x: ops.frexp(special.real(x)),
    "ldexp": _ldexp,
    "modf": lambda x: (x - special.trunc(special.real(x)), special.trunc(special.real(x))),
    "gcd": _on_integers(lambda *integers: functools.reduce(special.gcd, integers, 0)),
    "lcm": _on_integers(lambda *integers: functools.reduce(special.lcm, integers, 1)),
}

_IN_MATH: dict[str, _Function] = {
    "floor": _to_int(ops.floor),
    "ceil": _to_int(ops.ceil),
    "trunc": _to_int(special.trunc),
    "pow": lambda x, y: (special.real(x) if is_runtime(x) else float(x)) ** y,
    "fmod": lambda x, y: ops.raw_mod(special.real(x) if is_runtime(x) else float(x), y),
    "isclose": _is_close,
    "dist": lambda p, q: special.hypot(*(a - b for a, b in zip(p, q, strict=True))),
    "fsum": lambda terms: sum(terms, 0.0),
    "prod": lambda factors, *, start=1: functools.reduce(operator.mul, factors, start),
    "isqrt": _on_integers(special.isqrt),
    "factorial": _on_integers(lambda n: special.perm(n, n)),
    "perm": _on_integers(lambda n, k=None: special.perm(n, n if k is None else k)),
    "comb": _on_integers(special.comb),
}

_IN_NUMPY: dict[str, _Function] = {
    **{f"arc{name[1:]}": _IN_BOTH[name] for name in ("asin", "acos", "atan", "atan2", "asinh", "acosh", "atanh")},
    **{name: getattr(ops, name) for name in ("add", "mod", "logical_and", "logical_or")},
    "subtract": ops.sub,
    "multiply": ops.mul,
    "divide": ops.truediv,
    "floor_divide": ops.floordiv,
    "divmod": lambda a, b: (a // b, a % b),
    "fmod": ops.raw_mod,
    "power": ops.pow,
    "float_power": _IN_MATH["pow"],
    "reciprocal": lambda x: ops.cast(1 / x, x.dtype),
    "negative": ops.neg,
    "absolute": ops.abs,
    "square": lambda x: x * x,
    "sign": _sign,
    "signbit": lambda x: special.signbit(special.real(x)),
    "heaviside": lambda x, at_zero: ops.select(x == 0, at_zero, ops.select(x < 0, 0, _sign(special.real(x)))),
    "deg2rad": _IN_BOTH["radians"],
    "rad2deg": _IN_BOTH["degrees"],
    "floor": _whole(ops.floor),
    "ceil": _whole(ops.ceil),
    "trunc": _whole(special.trunc),
    "rint": lambda x: special.rint(special.real(x)),
    "round": _numpy_round,
    # These two pass a NaN on, and the next two pass over it.
    "maximum": _maximum,
    "minimum": _minimum,
    "fmax": ops.max,
    "fmin": ops.min,
    "logaddexp": _log_add_exp,
    "clip": _clip,
    "where": ops.select,
    "isclose": lambda a, b, rtol=1e-5, atol=1e-8: (
        (a == b) | ((abs(a - b) <= atol + rtol * abs(b)) & (abs(b) < math.inf))
    ),
    "logical_not": lambda x: x == 0,
    "logical_xor": lambda a, b: (a != 0) != (b != 0),
    "bitwise_and": ops.bit_and,
    "bitwise_or": ops.bit_or,
    "bitwise_xor": ops.bit_xor,
    "invert": ops.bit_not,
    "left_shift": ops.bit_shl,
    "right_shift": ops.bit_sar,
    "less": ops.cmp_lt,
    "less_equal": ops.cmp_le,
    "greater": ops.cmp_gt,
    "greater_equal": ops.cmp_ge,
    "equal": ops.cmp_eq,
    "not_equal": ops.cmp_ne,
    **{name: _reduction(name, combine) for name, combine in _REDUCTIONS.items()},
    "dot": _dot,
    "matmul": operator.matmul,
    "cross": lambda a, b: Matrix.cross(a, b),
}


def _with_vectors(function: _Function) -> _Function:
    """NumPy takes lists and its own small arrays where a kernel has vectors."""

    def as_operand(value: Any) -> Any:
        value = value.tolist() if isinstance(value, (np.ndarray, np.generic)) else value
        return _value(value) if isinstance(value, (list, tuple)) else value

    return lambda *arguments, **keywords: function(*map(as_operand, arguments), **keywords)


def _present(module: Any, table: dict[str, _Function]) -> dict[Any, _Function]:
    """Not every version of Python or NumPy has every function."""
    return {getattr(module, name): function for name, function in table.items() if name in vars(module)}


ON_RUN_TIME_VALUES: dict[Any, _Function] = {
    **_present(math, _IN_BOTH | _IN_MATH),
    **{ufunc: _with_vectors(function) for ufunc, function in _present(np, _IN_BOTH | _IN_NUMPY).items()},
    np.linalg.norm: _with_vectors(_reduction("linalg.norm", lambda entries: ops.sqrt(sum(x * x for x in entries)))),
    **{dtype.type: functools.partial(ops.cast, dtype=ours) for dtype, ours in BY_NUMPY.items()},
}
