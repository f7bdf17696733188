"""Python's operators on compile-time values, for those whose result can be vastly larger than their operands."""

from __future__ import annotations

import numbers
import operator
from types import SimpleNamespace
from typing import Any

from quadrants._base.errors import QuadrantsSyntaxError
from quadrants._values.matrix import MOST_ENTRIES

# Python multiplies integers of this size in about a tenth of a second.
_MOST_BITS = 2**20


def _require_few_bits(bits: int) -> None:
    if bits > _MOST_BITS:
        raise QuadrantsSyntaxError(f"This integer is too large: it has more than {_MOST_BITS:,} bits")


def mul(left: Any, right: Any) -> Any:
    """`left * right`."""
    for items, count in ((left, right), (right, left)):
        is_repetition = isinstance(items, (list, tuple, str, bytes)) and isinstance(count, numbers.Integral)
        if is_repetition and len(items) * int(count) > MOST_ENTRIES:
            raise QuadrantsSyntaxError(f"A kernel can repeat a sequence to at most {MOST_ENTRIES:,} items; use a field")
    return left * right


def pow(left: Any, right: Any) -> Any:
    """`left ** right`."""
    if isinstance(left, int) and isinstance(right, int) and right > 0:
        _require_few_bits((left.bit_length() - 1) * right)
    return left**right


def lshift(left: Any, right: Any) -> Any:
    """`left << right`."""
    if isinstance(left, int) and isinstance(right, int) and left:
        _require_few_bits(right)
    return left << right


# What the evaluator applies to compile-time values, by the names in `operator`.
OPERATORS = SimpleNamespace(**{**vars(operator), "lshift": lshift, "mul": mul, "pow": pow})
