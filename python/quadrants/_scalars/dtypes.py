"""The twelve scalar types, and what `float` and `int` stand for."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from quadrants._native import core

_LARGEST_F16 = 65504


def _round_to_odd(integer: int) -> float:
    """A double that rounds to the same narrower real as the integer does. The nearest double could be a tie."""
    excess = max(integer.bit_length() - 53, 0)
    kept, dropped = divmod(integer, 1 << excess)
    return math.ldexp(kept | (dropped != 0), excess)


class DataType:
    """A scalar type such as `qd.f32`. There is one instance of each; calling it converts a value."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.bits = int(name[1:])
        self.is_real = name[0] == "f"
        self.is_signed = name[0] != "u"
        self.numpy: np.dtype[Any] = np.dtype(bool if self.bits == 1 else f"{name[0]}{self.bits // 8}")

    def __call__(self, value: Any) -> Any:
        if core.compiling():
            return core.intrinsic("cast", value, self)
        return value.cast(self) if hasattr(value, "cast") else self.convert(value)

    def convert(self, number: Any) -> int | float:
        """The Python number that storing `number` would leave: integers wrap, and reals round or saturate."""
        if isinstance(number, np.generic):
            number = number.item()
        if not hasattr(number, "__float__"):
            raise TypeError(f"Expected a number to convert to {self}, got {type(number).__name__}")
        if self.is_real and isinstance(number, (int, float)) and abs(number) <= _LARGEST_F16:
            return float(self.numpy.type(number))  # it cannot overflow, and silencing that warning is slow
        if self.is_real:
            with np.errstate(over="ignore"):
                is_narrowed = isinstance(number, int) and self.bits < 64
                return float(self.numpy.type(_round_to_odd(number) if is_narrowed else float(number)))
        if self.bits == 1:
            return bool(number)
        lowest = -(1 << (self.bits - 1)) if self.is_signed else 0
        count = 1 << self.bits
        if isinstance(number, float):
            return 0 if math.isnan(number) else int(min(max(number, lowest), lowest + count - 1))
        return (int(number) - lowest) % count + lowest

    def to_string(self) -> str:
        """The name of the type."""
        return self.name

    def __str__(self) -> str:
        return self.name

    def __repr__(self) -> str:
        return f"qd.{self.name}"

    def __reduce__(self) -> str:
        return self.name


f16 = float16 = DataType("f16")
f32 = float32 = DataType("f32")
f64 = float64 = DataType("f64")
i8 = int8 = DataType("i8")
i16 = int16 = DataType("i16")
i32 = int32 = DataType("i32")
i64 = int64 = DataType("i64")
u1 = uint1 = DataType("u1")
u8 = uint8 = DataType("u8")
u16 = uint16 = DataType("u16")
u32 = uint32 = DataType("u32")
u64 = uint64 = DataType("u64")

BY_NAME = {dtype.name: dtype for dtype in (f16, f32, f64, i8, i16, i32, i64, u1, u8, u16, u32, u64)}
BY_NUMPY = {dtype.numpy: dtype for dtype in BY_NAME.values()}


class DefaultUnsigned:
    """Stands for the unsigned type as wide as `default_ip`, the way `int` stands for `default_ip` itself."""


@dataclass
class Defaults:
    """What `float` and `int` mean. `qd.init` sets them."""

    fp: DataType = f32
    ip: DataType = i32


defaults = Defaults()


def scalar_type(dtype: Any) -> DataType:
    """Resolve a `DataType`, `float`, `int`, `bool`, or a NumPy or torch dtype."""
    if isinstance(dtype, DataType):
        return dtype
    if dtype is float:
        return defaults.fp
    if dtype is int:
        return defaults.ip
    if dtype is bool:
        return u1
    if dtype is DefaultUnsigned:
        return BY_NAME[f"u{defaults.ip.bits}"]
    if isinstance(dtype, np.dtype) or (isinstance(dtype, type) and issubclass(dtype, np.generic)):
        if np.dtype(dtype) in BY_NUMPY:
            return BY_NUMPY[np.dtype(dtype)]
    elif type(dtype).__module__ == "torch":
        for candidate in BY_NAME.values():
            if str(dtype) == f"torch.{candidate.numpy.name}":
                return candidate
    raise ValueError(f"Invalid data type {dtype!r}; write a type such as qd.f32, qd.i32, float or int")


def promote(*dtypes: DataType) -> DataType:
    """A real beats an integer, and a wider type a narrower one. At equal width, unsigned beats signed."""
    return max(dtypes, key=lambda dtype: (dtype.is_real, dtype.bits, not dtype.is_signed))


def literal_type(value: int, least: DataType | None = None) -> DataType:
    """The type of an integer that has none: `least`, by default `default_ip`, or a wider one if that is too narrow."""
    return next((dtype for dtype in (least or defaults.ip, i64) if dtype.convert(value) == value), u64)


def to_numpy_type(dtype: Any) -> Any:
    """The NumPy scalar type that matches a Quadrants one."""
    return scalar_type(dtype).numpy.type


def to_pytorch_type(dtype: Any) -> Any:
    """The torch dtype that matches a Quadrants one."""
    import torch

    return getattr(torch, scalar_type(dtype).numpy.name)


def is_real(dtype: Any) -> bool:
    """Whether `dtype` is a floating-point type."""
    return scalar_type(dtype).is_real


def is_integral(dtype: Any) -> bool:
    """Whether `dtype` is an integer type, `u1` included."""
    return not scalar_type(dtype).is_real


def is_signed(dtype: Any) -> bool:
    """Whether `dtype` holds negative numbers."""
    return scalar_type(dtype).is_signed
