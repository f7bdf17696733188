"""Types that store a number in few bits, and compute with an ordinary scalar type."""

from __future__ import annotations

import dataclasses
from typing import Any

import numpy as np

from quadrants._base.errors import QuadrantsRuntimeError
from quadrants._scalars.dtypes import DataType


@dataclasses.dataclass(frozen=True)
class QuantisedType:
    """What the functions of `qd.types.quant` return. With neither a scale nor an exponent it is an integer."""

    compute: DataType
    bits: int  # of the digits, with their sign
    is_signed: bool
    scale: float | None = None
    exponent_bits: int = 0

    def __repr__(self) -> str:
        if self.exponent_bits:
            call = f"float(exp={self.exponent_bits}, frac={self.bits}"
        else:
            call = f"int({self.bits}" if self.scale is None else f"fixed({self.bits}, scale={self.scale}"
        return f"qd.types.quant.{call}, signed={self.is_signed}, compute={self.compute!r})"


def split_storage(declared: Any, count: int = 1) -> tuple[Any, tuple[QuantisedType, ...]]:
    """The type that `count` components compute with, and the quantised type of each if they have any.

    `declared` is one type for all of them, or a list or a list of rows with a type for each.
    """
    if isinstance(declared, QuantisedType):
        return declared.compute, (declared,) * count
    if not isinstance(declared, (list, tuple)):
        return declared, ()
    types = np.array(declared, object).ravel().tolist()
    if len(types) != count:
        raise ValueError(f"Expected a type for each of {count} components, got {declared}")
    computed = {split_storage(each)[0] for each in types}
    quantised = tuple(each for each in types if isinstance(each, QuantisedType))
    if len(computed) > 1 or len(quantised) not in (0, count):
        raise QuadrantsRuntimeError(
            f"Member fields of a matrix field must have the same compute type, and be quantised all or none: {declared}"
        )
    return computed.pop(), quantised
