"""Reductions, scans and sorting within a tile of lanes, as networks of shuffles."""

from collections.abc import Callable
from typing import Any

from quadrants._scalars.dtypes import i32, u64
from quadrants._values.checks import check
from quadrants._values.operands import is_runtime
from quadrants._values.ops import cast, select
from quadrants.math._bits import clz
from quadrants.simt._common import Monoid, now, primitive
from quadrants.simt._lanes import (
    broadcast_first,
    group_size,
    invocation_id,
    log2_group_size,
    shuffle,
    shuffle_xor,
    tile_ballot,
    tile_size,
)

Combine = Callable[[Any, Any], Any]


def _position(log2_size: int) -> Any:
    """This lane's place in its tile."""
    return invocation_id() & (tile_size(log2_size) - 1)


def _scan_back(combine: Combine, value: Any, log2_size: int, reach: Any) -> Any:
    """Combine, in order, the values of the `reach` lanes below this one and its own."""
    total, lane = now(value), invocation_id()
    for distance in (1 << step for step in range(log2_size)):
        total = select(distance <= reach, cast(combine(shuffle(total, lane - distance), total), total.dtype), total)
    return total


def scan(combine: Combine, value: Any, log2_size: int) -> Any:
    """The inclusive scan of a tile. `combine` need not commute."""
    return _scan_back(combine, value, log2_size, _position(log2_size))


def reduce(monoid: Monoid, value: Any, log2_size: int) -> Any:
    """The {} of `value` over the tile, in every lane."""
    total = now(value)
    for step in range(tile_size(log2_size).bit_length() - 1):
        total = monoid.combine(total, shuffle_xor(total, 1 << step))
    return total


def inclusive(monoid: Monoid, value: Any, log2_size: int) -> Any:
    """The {} of `value` over the tile's lanes up to and including this one."""
    return scan(monoid.combine, value, log2_size)


def exclusive(monoid: Monoid, value: Any, log2_size: int) -> Any:
    """The {} of `value` over the tile's lanes below this one. The first lane gets the identity."""
    before = shuffle(inclusive(monoid, value, log2_size), invocation_id() - 1)
    return select(_position(log2_size) > 0, before, monoid.identity(before.dtype))


def segmented(monoid: Monoid, value: Any, head_flag: Any, log2_size: int) -> Any:
    """The {} of `value` from the nearest lane at or below this one with a `head_flag`, or the tile's first."""
    if not is_runtime(log2_size) and log2_size > log2_group_size():
        starts_tile = primitive("thread_index", "block") & ((1 << log2_size) - 1) == 0
        detail = f"a tile of 2**{log2_size} lanes does not fit in this device's subgroup of {group_size()}"
        check(broadcast_first(cast(starts_tile | (now(head_flag) != 0), i32)), "A segment spans two subgroups", detail)
        log2_size = log2_group_size()
    # Shifted so that this lane is the top bit, the leading zeros count the lanes back to the head.
    heads = (tile_ballot(head_flag, log2_size) | 1) << cast(63 - _position(log2_size), u64)
    return _scan_back(monoid.combine, value, log2_size, clz(heads))


def bitonic_sort_kv_tiled(key: Any, value: Any, log2_size: int) -> tuple[Any, Any]:
    """This lane's pair once the tile's pairs are sorted by key, and then by value."""
    key, value, position = now(key), now(value), _position(log2_size)
    for stage in range(log2_size):
        for step in range(stage, -1, -1):
            # Meeting the mirror image first lets every comparison sort upwards.
            xor_mask = (2 << step) - 1 if step == stage else 1 << step
            other_key, other_value = shuffle_xor(key, xor_mask), shuffle_xor(value, xor_mask)
            is_smaller = select(other_key == key, other_value < value, other_key < key)
            is_larger = select(other_key == key, other_value > value, other_key > key)
            takes = select(position >> step & 1, is_larger, is_smaller)
            key, value = select(takes, other_key, key), select(takes, other_value, value)
    return key, value
