"""Moving values and votes between the lanes of a subgroup."""

import operator
from typing import Any

from quadrants._base.errors import QuadrantsCompilationError, QuadrantsTypeError
from quadrants._scalars.dtypes import i32, u32, u64
from quadrants._session.runtime import device_limits
from quadrants._values.operands import is_runtime
from quadrants._values.ops import cast, select
from quadrants.simt._common import now, primitive


def group_size() -> int:
    """The number of lanes in a subgroup. It is a compile-time constant, and Python can ask too."""
    return device_limits().subgroup


def log2_group_size() -> int:
    """The binary logarithm of `group_size()`."""
    return group_size().bit_length() - 1


def tile_size(log2_size: int) -> int:
    """The lanes in a tile, which must fit in a subgroup."""
    if is_runtime(log2_size):
        raise QuadrantsTypeError("log2_size must be a compile-time constant")
    if not 0 <= operator.index(log2_size) <= log2_group_size():
        raise QuadrantsCompilationError(
            f"A tile of 2**{log2_size} lanes does not fit in this device's subgroup of {group_size()}"
        )
    return 1 << int(log2_size)


def invocation_id() -> Any:
    """This thread's lane."""
    return primitive("thread_index", "subgroup")


def elect() -> Any:
    """1 in lane 0, and 0 in the others."""
    return cast(invocation_id() == 0, i32)


def sync() -> None:
    """Wait for the other lanes, and see what they have written."""
    primitive("barrier", "subgroup")


def mem_fence() -> None:
    """Keep this thread's accesses in order as the other lanes see them, without waiting."""
    primitive("fence", "subgroup")


def shuffle(value: Any, index: Any) -> Any:
    """The `value` of lane `index`, which may differ between lanes. Vectors and matrices work too."""
    return primitive("shuffle", value, index)


def _shuffle_within(value: Any, step: Any) -> Any:
    lane = invocation_id()
    return shuffle(value, select(cast(lane + step, u32) < group_size(), lane + step, lane))


def shuffle_down(value: Any, offset: Any) -> Any:
    """The `value` of the lane `offset` above this one. A lane with none that far up keeps its own."""
    return _shuffle_within(value, cast(offset, i32))


def shuffle_up(value: Any, offset: Any) -> Any:
    """The `value` of the lane `offset` below this one. A lane with none that far down keeps its own."""
    return _shuffle_within(value, -cast(offset, i32))


def shuffle_xor(value: Any, mask: Any) -> Any:
    """The `value` of the lane whose number differs from this one's in the bits of `mask`."""
    return shuffle(value, invocation_id() ^ cast(mask, i32))


def broadcast(value: Any, index: Any) -> Any:
    """The `value` of lane `index`, in every lane."""
    return shuffle(value, index)


def broadcast_first(value: Any) -> Any:
    """The `value` of lane 0, in every lane."""
    return shuffle(value, 0)


def ballot(predicate: Any) -> Any:
    """A `u64` with a bit set for each lane whose `predicate` is not zero."""
    return primitive("ballot", predicate)


def ballot_first_n(predicate: Any, n: int) -> Any:
    """The `ballot` of the first `n` lanes, as a `u32`. `n` is a constant from 1 to 32."""
    if is_runtime(n) or not 1 <= n <= 32:
        raise QuadrantsCompilationError(f"ballot_first_n takes a compile-time n from 1 to 32, got {n}")
    return cast(ballot(predicate), u32) & cast((1 << n) - 1, u32)


def tile_ballot(predicate: Any, log2_size: int) -> Any:
    """The `ballot` of this lane's tile, counted from the tile's first lane."""
    size, votes = tile_size(log2_size), ballot(predicate)
    if size == group_size():
        return votes
    return votes >> cast(invocation_id() & -size, u64) & cast((1 << size) - 1, u64)


def any_true_tiled(predicate: Any, log2_size: int) -> Any:
    """1 if `predicate` holds in some lane of the tile, and otherwise 0."""
    return cast(tile_ballot(predicate, log2_size) != 0, i32)


def all_true_tiled(predicate: Any, log2_size: int) -> Any:
    """1 if `predicate` holds in every lane of the tile, and otherwise 0."""
    return cast(tile_ballot(now(predicate) == 0, log2_size) == 0, i32)


def all_equal_tiled(value: Any, log2_size: int) -> Any:
    """1 if every lane of the tile has the same `value` by `==`, and otherwise 0."""
    value = now(value)
    return all_true_tiled(value == shuffle(value, invocation_id() & -tile_size(log2_size)), log2_size)


def lanemask_eq(lane_id: Any) -> Any:
    """A `u32` with the bit of this lane."""
    return cast(1, u32) << cast(lane_id, u32)


def lanemask_lt(lane_id: Any) -> Any:
    """A `u32` with the bits of the lanes below this one."""
    return lanemask_eq(lane_id) - cast(1, u32)


def lanemask_le(lane_id: Any) -> Any:
    """A `u32` with the bits of this lane and those below."""
    return lanemask_lt(lane_id) | lanemask_eq(lane_id)


def lanemask_gt(lane_id: Any) -> Any:
    """A `u32` with the bits of the lanes above this one."""
    return ~lanemask_le(lane_id)


def lanemask_ge(lane_id: Any) -> Any:
    """A `u32` with the bits of this lane and those above."""
    return ~lanemask_lt(lane_id)
