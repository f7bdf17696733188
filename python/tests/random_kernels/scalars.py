"""The arithmetic of docs/language.md, on Python's numbers. It uses nothing of the product."""

import math
import operator

import numpy as np


class Undefined(Exception):
    """The program has more than one right result, or is outside what the model knows."""


class Type:
    def __init__(self, name):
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
            if abs(value) > largest or value * steps % 1:
                raise Undefined("a real may be rounded")
            return Scalar(self, float(value))
        if self.bits == 1:
            return Scalar(self, int(value != 0))
        if type(value) is float:
            return Scalar(self, min(max(int(value), self.low), self.high))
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


OPERATORS = {
    "add": _binary(operator.add, _counting),
    "sub": _binary(operator.sub, _counting),
    "mul": _binary(operator.mul),
    "floordiv": _binary(lambda a, b: b and operator.index(a) // b, _counting),
    "mod": _binary(lambda a, b: b and operator.index(a) % b, _counting),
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
    "min": _binary(min),
    "max": _binary(max),
    "raw_div": _binary(_truncated, _counting),
    "raw_mod": _binary(lambda a, b: b and a - _truncated(a, b) * b, _counting),
    "select": lambda condition, a, b: common(a, b)(a if condition else b),
    "floor": lambda a: a.type(math.floor(a.value)),
    "ceil": lambda a: a.type(math.ceil(a.value)),
}
