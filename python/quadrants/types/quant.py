"""Quantised types, for fields that are placed in `qd.BitpackedFields` or in a `quant_array` node."""

import builtins
import operator
from typing import Any

import numpy as np

from quadrants._scalars.dtypes import DataType, DefaultUnsigned, scalar_type
from quadrants._scalars.quantised import QuantisedType

__all__ = ["fixed", "float", "int"]


def _width(name: str, given: Any, least: builtins.int, most: builtins.int, compute: DataType) -> builtins.int:
    if not least <= operator.index(given) <= most:
        raise ValueError(f"{name} must be from {least} to {most} for a type that computes with {compute}, got {given}")
    return operator.index(given)


def _real(compute: Any) -> DataType:
    dtype = scalar_type(builtins.float if compute is None else compute)
    if dtype.name not in ("f32", "f64"):
        raise ValueError(f"A quantised real computes with f32 or f64, not with {dtype}")
    return dtype


def int(bits: builtins.int, signed: bool = True, compute: Any = None) -> QuantisedType:
    """An integer of `bits` bits, which wraps. It is read as `compute`, by default as wide as `default_ip`."""
    dtype = scalar_type((builtins.int if signed else DefaultUnsigned) if compute is None else compute)
    if dtype.is_real or dtype.bits == 1:
        raise ValueError(f"A quantised integer computes with an integer type, not with {dtype}")
    return QuantisedType(dtype, _width("bits", bits, 1, dtype.bits, dtype), bool(signed))


def fixed(
    bits: builtins.int,
    signed: bool = True,
    max_value: builtins.float = 1.0,
    compute: Any = None,
    scale: builtins.float | None = None,
) -> QuantisedType:
    """A real that is stored as the nearest multiple of `scale` that `bits` bits can count.

    Without a `scale`, the multiples reach to just below `max_value`. It is read as `compute`, by default `default_fp`.
    """
    dtype = _real(compute)
    bits = _width("bits", bits, 1, 32, dtype)
    step = builtins.float(max_value / 2 ** (bits - bool(signed)) if scale is None else scale)
    limits = np.finfo(dtype.numpy)
    if not builtins.float(limits.tiny) <= step <= builtins.float(limits.max) / 2**bits:
        raise ValueError(f"The scale must be positive, and its multiples within the range of {dtype}; got {step}")
    return QuantisedType(dtype, bits, bool(signed), scale=step)


def float(exp: builtins.int, frac: builtins.int, signed: bool = True, compute: Any = None) -> QuantisedType:
    """A float with `exp` bits of exponent, and `frac` bits for its fraction and its sign.

    It is read as `compute`, by default `default_fp`.
    """
    dtype, signed = _real(compute), bool(signed)
    limits = np.finfo(dtype.numpy)
    digits = _width("frac", frac, 1 + signed, limits.nmant + signed, dtype)
    return QuantisedType(dtype, digits, signed, exponent_bits=_width("exp", exp, 1, limits.nexp, dtype))
