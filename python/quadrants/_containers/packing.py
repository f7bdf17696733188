"""Which bits of a word each quantised scalar gets."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from typing import NamedTuple

from quadrants._base.errors import QuadrantsRuntimeError, QuadrantsSyntaxError
from quadrants._scalars.quantised import QuantisedType


class Bits(NamedTuple):
    """Some neighbouring bits of a cell."""

    first: int
    width: int
    is_signed: bool = False


class Format(NamedTuple):
    """How one scalar is stored, in the form that the native extension takes."""

    digits: Bits
    scale: float | None
    exponent: Bits | None
    # The digits of all that use the exponent, if this scalar is not the only one.
    sharers: tuple[Bits, ...]


def word_size(max_num_bits: int) -> int:
    """Check the number of bits in a word."""
    if operator.index(max_num_bits) not in (8, 16, 32, 64):
        raise ValueError(f"max_num_bits must be 8, 16, 32 or 64, got {max_num_bits}")
    return operator.index(max_num_bits)


def pack(types: Sequence[QuantisedType], first: int, room: int, shared_exponent: bool) -> tuple[list[Format], int]:
    """Lay scalars out from bit `first` of a cell that has `room` bits. Also returns the first bit that is left free."""
    if shared_exponent and len(types) < 2:
        raise QuadrantsSyntaxError("At least 2 fields need to be placed when shared_exponent=True")
    if shared_exponent and (
        len({(each.exponent_bits, each.compute) for each in types}) > 1 or not types[0].exponent_bits
    ):
        raise QuadrantsSyntaxError(f"Only floats with the same `exp` and `compute` can share an exponent, not {types}")
    formats: list[Format] = []
    for each in types:
        if shared_exponent and formats:
            exponent = formats[0].exponent
        else:
            exponent = Bits(first, each.exponent_bits) if each.exponent_bits else None
            first += each.exponent_bits
        formats.append(Format(Bits(first, each.bits, each.is_signed), each.scale, exponent, ()))
        first += each.bits
    if first > room:
        raise QuadrantsRuntimeError(f"These quantised fields need {first} bits of a cell, and there is room for {room}")
    sharers = tuple(each.digits for each in formats) if shared_exponent else ()
    return [each._replace(sharers=sharers) for each in formats], first
