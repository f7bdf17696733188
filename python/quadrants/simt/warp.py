"""CUDA's warp functions, on every back end. A warp is 32 lanes of a subgroup, or all of a narrower one.

A `mask` has a bit for each lane that makes the call.
"""

from collections.abc import Callable
from typing import Any

from quadrants._scalars.dtypes import DataType, f32, i32, u32
from quadrants._values.ops import bit_cast, cast, select
from quadrants.math._bits import ffs
from quadrants.simt import _lanes
from quadrants.simt._common import named, now


def _log2_size() -> int:
    return min(5, _lanes.log2_group_size())


def _position() -> Any:
    return _lanes.invocation_id() & (1 << _log2_size()) - 1


def _read(value: Any, position: Any) -> Any:
    """The value at a position in the warp, or this lane's if there is no such position."""
    step = select(cast(position, u32) < 1 << _log2_size(), position - _position(), 0)
    return _lanes.shuffle(value, _lanes.invocation_id() + step)


def ballot(predicate: Any) -> Any:
    """A `u32` with a bit for each lane whose `predicate` is not zero."""
    return cast(_lanes.tile_ballot(predicate, _log2_size()), u32)


def active_mask() -> Any:
    """A `u32` with a bit for each lane that makes the call."""
    return ballot(True)


def sync(mask: Any) -> None:
    """Wait for the lanes in `mask`."""
    _lanes.sync()


def any_nonzero(mask: Any, predicate: Any) -> Any:
    """1 if `predicate` holds in some lane of `mask`, and otherwise 0."""
    return cast(ballot(predicate) & cast(mask, u32) != 0, i32)


def all_nonzero(mask: Any, predicate: Any) -> Any:
    """1 if `predicate` holds in every lane of `mask`, and otherwise 0."""
    return 1 - any_nonzero(mask, now(predicate) == 0)


def unique(mask: Any, predicate: Any) -> Any:
    """1 if the lanes of `mask` agree on whether `predicate` holds, and otherwise 0."""
    return cast(all_nonzero(mask, predicate) == any_nonzero(mask, predicate), i32)


def match_any(mask: Any, value: Any) -> Any:
    """A `u32` of the lanes in `mask` that have the same 32 bits of `value` as this one."""
    value = now(value)
    word, peers = bit_cast(value, u32) if value.dtype is f32 else cast(value, u32), cast(mask, u32) & active_mask()
    for bit in range(32):
        is_set = word >> bit & 1
        ones = ballot(is_set)
        peers &= select(is_set, ones, ~ones)
    return peers


def match_all(mask: Any, val: Any) -> Any:
    """`mask` if its lanes all have the same `val`, and otherwise 0."""
    val, mask = now(val), cast(mask, u32)
    return select(all_nonzero(mask, val == _read(val, ffs(mask & active_mask()) - 1)), mask, 0)


def _shuffle(kind: str, dtype: DataType, source: Callable[[Any], Any], lane: str) -> Callable[..., Any]:
    def operation(mask: Any, val: Any, offset: Any) -> Any:
        return _read(cast(val, dtype), source(cast(offset, i32)))

    return named(operation, f"shfl_{kind}_{dtype}", f"The `val` of {lane}, or this lane's if there is none.")


shfl_sync_i32, shfl_sync_f32 = (_shuffle("sync", t, lambda lane: lane & 31, "lane `offset`") for t in (i32, f32))
shfl_up_i32, shfl_up_f32 = (_shuffle("up", t, lambda n: _position() - n, "the lane `offset` below") for t in (i32, f32))
shfl_down_i32, shfl_down_f32 = (
    _shuffle("down", t, lambda n: _position() + n, "the lane `offset` above") for t in (i32, f32)
)
shfl_xor_i32 = _shuffle("xor", i32, lambda bits: _position() ^ bits, "the lane that differs in the bits of `offset`")
