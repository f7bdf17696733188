"""Aliases for the runtime and the makers of containers."""

from quadrants._base.errors import (
    QuadrantsCompilationError,
    QuadrantsRuntimeError,
    QuadrantsSyntaxError,
    QuadrantsTypeError,
)
from quadrants._containers import field, ndarray, root
from quadrants._containers.snode import axes
from quadrants._session.runtime import PyQuadrants, current_cfg, device_limits, get_runtime, reset
from quadrants._values.loops import grouped
from quadrants._values.ops import one, zero
from quadrants._values.static import static, static_assert, static_print

__all__ = [
    "PyQuadrants",
    "QuadrantsCompilationError",
    "QuadrantsRuntimeError",
    "QuadrantsSyntaxError",
    "QuadrantsTypeError",
    "axes",
    "current_cfg",
    "field",
    "get_max_shared_memory_bytes",
    "get_runtime",
    "grouped",
    "ndarray",
    "one",
    "reset",
    "root",
    "static",
    "static_assert",
    "static_print",
    "zero",
]


def get_max_shared_memory_bytes(*, is_lowerbound_ok: bool = False) -> int:
    """The shared memory that one block can have."""
    return device_limits().shared_bytes
