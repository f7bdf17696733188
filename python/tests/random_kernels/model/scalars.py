"""The arithmetic of docs/language.md, on Python's numbers. It uses nothing of the product."""

import math
import operator

import numpy as np


class Undefined(Exception):
    """The program has more than one right result, or is outside what the model knows."""


class Type:
    shape = ()

    def __init__(self, name):
        self.dtype = self
        self.name, self.bits, self.is_real = name, int(name[1:]), name[0] == "f"
        self.low = -(1 << self.bits - 1) if name[0] == "i" else 0
        self.high = self.low + (1 << self.bits) - 1
        self.rank = (self.is_real, self.bits, name[0] == "u")

    def __call__(self, value):
        if type(value) is Scalar:
            if value.type is self:
                return value
            value = value.value
        elif type(value) is np.ndarray:
            return np.frompyfunc(self, 1, 1)(value)
        if self.is_real:
            # With so few digits, sums and products are exact in any order, as `fast_math` may choose one.
            largest, steps = (128, 4) if self.bits == 16 else (4096, 16)
            if (abs(value) > largest or value * steps % 1) and math.isfinite(value):
                raise Undefined("a real may be rounded")
            return Scalar(self, float(value))
        if self.bits == 1:
            return Scalar(self, int(value != 0))
        if type(value) is float:
            return Scalar(self, 0 if math.isnan(value) else int(min(max(value, self.low), self.high)))
        return Scalar(self, (value - self.low & self.high - self.low) + self.low)


TYPES = {name: Type(name) for name in "u1 i8 i16 i32 i64 u8 u16 u32 u64 f16 f32 f64".split()}  # noqa: SIM905
U1, I32, F32 = TYPES["u1"], TYPES["i32"], TYPES["f32"]


class Scalar:
    __slots__ = ("type", "value")

    def __init__(self, type, value):
        self.type, self.value = type, value

    def __bool__(self):
        return self.value != 0

    def __index__(self):
        return operator.index(self.value)

    def __neg__(self):
        return _counting(self.type)(-self.value)

    def __invert__(self):
        return self.type(not self.value if self.type is U1 else ~self.value)

    def __abs__(self):
        return self.type(abs(self.value))


def type_of(value):
    return value.type if type(value) is Scalar else {bool: U1, int: I32, float: F32}[type(value)]


def common(a, b):
    first, second = type_of(a), type_of(b)
    return first if first.rank >= second.rank else second


def _counting(type):
    return I32 if type is U1 else type


def _binary(function, result=lambda type: type):
    def apply(a, b):
        if type(b) is np.ndarray:
            return NotImplemented
        meeting = common(a, b)
        return result(meeting)(function(meeting(a).value, meeting(b).value))

    return apply


def _shift(function):
    def apply(a, b):
        result, count = _counting(type_of(a)), operator.index(b)
        return result(function(result(a).value, count if 0 <= count < result.bits else result.bits))

    return apply


def _truncated(a, b):
    return b and abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


def _add(a, b):
    # `fast_math` may turn `(x + y) - y` into `x`, and `x * y + x * z` into `x * (y + z)`.
    if not math.isfinite(a) and not math.isfinite(b):
        raise Undefined("terms that are not finite may cancel")
    return a + b


def _quotient(a, b):
    if type(a) is not float or abs(math.frexp(b)[0]) != 0.5:
        raise Undefined("a quotient may be rounded")
    return a / b


def _rounded(function, a):
    return float(function(a)) if math.isfinite(a) else a


def _floor_quotient(a, b):
    return _rounded(math.floor, _quotient(a, b)) if type(a) is float else b and a // b


def _remainder(a, b):
    return _add(a, -_floor_quotient(a, b) * b) if type(a) is float else b and a % b


def _ignoring_nan(function):
    return _binary(lambda a, b: b if math.isnan(a) else a if math.isnan(b) else function(a, b))


def _logical_shift(a, b):
    result = _counting(type_of(a))
    return result(OPERATORS["rshift"](TYPES[f"u{result.bits}"](result(a)), b))


OPERATORS = {
    "add": _binary(_add, _counting),
    "sub": _binary(lambda a, b: _add(a, -b), _counting),
    "mul": _binary(operator.mul),
    "truediv": _binary(_quotient),
    "floordiv": _binary(_floor_quotient, _counting),
    "mod": _binary(_remainder, _counting),
    "and": _binary(operator.and_),
    "or": _binary(operator.or_),
    "xor": _binary(operator.xor),
    "lshift": _shift(operator.lshift),
    "rshift": _shift(operator.rshift),
    "pow": lambda a, b: _counting(type_of(a))(type_of(a)(a).value ** {1: 1, 2: 2, 3: 3}[b]),
}
for _name, _function in OPERATORS.items():
    setattr(Scalar, f"__{_name}__", _function)
    setattr(Scalar, f"__r{_name}__", lambda a, b, function=_function: function(b, a))
for _name in ["lt", "le", "gt", "ge", "eq", "ne"]:
    setattr(Scalar, f"__{_name}__", _binary(getattr(operator, _name), lambda _: U1))

FUNCTIONS = {
    "min": _ignoring_nan(min),
    "max": _ignoring_nan(max),
    "bit_shr": _logical_shift,
    "raw_div": _binary(_truncated, _counting),
    "raw_mod": _binary(lambda a, b: b and a - _truncated(a, b) * b, _counting),
    "select": lambda condition, a, b: common(a, b)(a if condition else b),
    "floor": lambda a: a.type(_rounded(math.floor, a.value)),
    "ceil": lambda a: a.type(_rounded(math.ceil, a.value)),
}
