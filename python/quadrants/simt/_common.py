"""What the operations of every scope share: the primitives, the ways to combine values, and renamed functions."""

import math
import operator
import warnings
from collections.abc import Callable
from typing import Any, NamedTuple

from quadrants._base.effects import note_effect
from quadrants._native import core
from quadrants._scalars.dtypes import DataType
from quadrants._values import ops
from quadrants._values.operands import require_kernel


def primitive(name: str, *arguments: Any) -> Any:
    """Emit one primitive of the language."""
    require_kernel(f"qd.simt ({name})")
    return core.intrinsic(name, *arguments)


def now(value: Any) -> Any:
    """What a variable or an element holds at this point, which later writes do not change."""
    return primitive("value", value)


def _extremes(dtype: DataType) -> tuple[float, float]:
    if dtype.is_real:
        return -math.inf, math.inf
    lowest = -(1 << (dtype.bits - 1)) if dtype.is_signed else 0
    return lowest, lowest + (1 << dtype.bits) - 1


class Monoid(NamedTuple):
    """An associative operation, and for each type the number that it leaves others unchanged with."""

    name: str
    combine: Callable[[Any, Any], Any]
    neutral: Callable[[DataType], float]

    def identity(self, dtype: DataType) -> Any:
        """The neutral element, as a value of a kernel."""
        return ops.cast(self.neutral(dtype), dtype)


ADD = Monoid("add", operator.add, lambda dtype: 0)
MUL = Monoid("mul", operator.mul, lambda dtype: 1)
MIN = Monoid("min", ops.min, lambda dtype: _extremes(dtype)[1])
MAX = Monoid("max", ops.max, lambda dtype: _extremes(dtype)[0])
AND = Monoid("and", operator.and_, lambda dtype: dtype.convert(-1))
OR = Monoid("or", operator.or_, lambda dtype: 0)
XOR = Monoid("xor", operator.xor, lambda dtype: 0)


def named(function: Callable[..., Any], name: str, doc: str | None) -> Callable[..., Any]:
    """Give a generated function its public name and text."""
    function.__name__ = function.__qualname__ = name
    function.__doc__ = doc
    return function


def renamed(function: Callable[..., Any], scope: str, old_name: str) -> Callable[..., Any]:
    """A function under a name that it used to have."""
    advice = f"qd.simt.{scope}.{old_name}() is deprecated; use qd.simt.{scope}.{function.__name__}()"

    def forward(*arguments: Any) -> Any:
        note_effect()
        warnings.warn(advice, DeprecationWarning, stacklevel=2)
        return function(*arguments)

    return named(forward, old_name, advice)
