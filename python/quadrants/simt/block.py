"""Operations on the threads of a block. All of them must reach a barrier, a reduction or a scan together."""

import functools
import math
import operator
from collections.abc import Callable
from typing import Any

from quadrants._base.errors import QuadrantsCompilationError, QuadrantsTypeError
from quadrants._define import func
from quadrants._scalars.dtypes import DataType, i32, u32, u64
from quadrants._session.runtime import device_limits
from quadrants._values.annotations import AnyTemplate
from quadrants._values.matrix_type import MatrixType
from quadrants._values.operands import is_runtime
from quadrants._values.ops import cast, select
from quadrants._values.static import static
from quadrants._values.struct import element_type
from quadrants.math._bits import popcnt
from quadrants.simt import _lanes, _networks
from quadrants.simt._common import ADD, MAX, MIN, Monoid, named, now, primitive, renamed


def thread_idx() -> Any:
    """This thread's position in its block."""
    return primitive("thread_index", "block")


def global_thread_idx() -> Any:
    """This thread's position in its parallel loop, counted from zero."""
    return primitive("thread_index", "device")


def sync() -> None:
    """Wait for the other threads of the block, and see what they have written."""
    primitive("barrier", "block")


def mem_fence() -> None:
    """Keep this thread's accesses in order as the rest of the block sees them, without waiting."""
    primitive("fence", "block")


mem_sync = renamed(mem_fence, "block", "mem_sync")


def SharedArray(shape: Any, dtype: Any) -> Any:
    """An array of scalars, vectors or matrices that the threads of a block share. It starts undefined."""
    sizes = list(shape) if isinstance(shape, (tuple, list)) else [shape]
    if is_runtime(sizes) or not all(hasattr(size, "__index__") and size > 0 for size in sizes):
        raise ValueError(f"The shape of a SharedArray must be positive compile-time integers, got {shape}")
    element = element_type(dtype)
    scalar, components = (element.dtype, element.get_shape()) if isinstance(element, MatrixType) else (element, ())
    if not isinstance(scalar, DataType):
        raise QuadrantsTypeError(f"A SharedArray holds scalars, vectors or matrices, not {dtype}")
    sizes = list(map(operator.index, sizes))
    needed, limit = math.prod([*sizes, *components]) * scalar.numpy.itemsize, device_limits().shared_bytes
    if needed > limit:
        raise QuadrantsCompilationError(f"This array needs {needed} bytes of shared memory, and the device has {limit}")
    return primitive("shared_array", scalar, sizes, components)


@func
def sync_count_nonzero(predicate: Any) -> Any:
    """A `sync` that returns the number of threads whose `predicate` is not zero."""
    total = SharedArray(1, i32)
    if thread_idx() == 0:
        total[0] = 0
    sync()
    votes = popcnt(_lanes.ballot(predicate))
    if _lanes.invocation_id() == 0:
        total[0] += votes
    sync()
    count = total[0]
    sync()
    return count


def sync_any_nonzero(predicate: Any) -> Any:
    """A `sync` that returns 1 if `predicate` holds in some thread, and otherwise 0."""
    return cast(sync_count_nonzero(predicate) > 0, i32)


def sync_all_nonzero(predicate: Any) -> Any:
    """A `sync` that returns 1 if `predicate` holds in every thread, and otherwise 0."""
    return cast(sync_count_nonzero(now(predicate) == 0) == 0, i32)


def _subgroups(block_dim: int) -> int:
    width = _lanes.group_size()
    if is_runtime(block_dim) or block_dim <= 0 or block_dim % width:
        raise QuadrantsCompilationError(
            f"block_dim must be a compile-time positive multiple of the subgroup size, {width}; got {block_dim}"
        )
    return block_dim // width


@func
def _fold_subgroups(scanned: Any, subgroups: AnyTemplate, count: Any, op: AnyTemplate) -> Any:
    """Combine the last lanes' values of the first `count` subgroups, or of one if `count` is zero."""
    totals = SharedArray(subgroups, scanned.dtype)
    if _lanes.invocation_id() == _lanes.group_size() - 1:
        totals[thread_idx() // _lanes.group_size()] = scanned
    sync()
    total = totals[0]
    for other in range(1, count):
        total = op(total, totals[other])
    # The next call, in a loop, writes the same array.
    sync()
    return total


def reduce_all(value: Any, block_dim: int, op: Any, dtype: Any) -> Any:
    """Combine `value` over the block, in order, with an associative `op(a, b)`. Every thread gets the result."""
    subgroups = _subgroups(block_dim)
    scanned = _networks.scan(op, cast(value, dtype), _lanes.log2_group_size())
    if subgroups == 1:
        return _lanes.shuffle(scanned, block_dim - 1)
    return _fold_subgroups(scanned, subgroups, subgroups, op)


def _after_earlier_subgroups(scanned: Any, own: Any, subgroups: int, op: Any) -> Any:
    if subgroups == 1:
        return own
    earlier = thread_idx() // _lanes.group_size()
    return select(earlier > 0, cast(op(_fold_subgroups(scanned, subgroups, earlier, op), own), own.dtype), own)


def inclusive_scan(value: Any, block_dim: int, op: Any, dtype: Any) -> Any:
    """Combine `value` over the threads up to and including this one, with an associative `op(a, b)`."""
    scanned = _networks.scan(op, cast(value, dtype), _lanes.log2_group_size())
    return _after_earlier_subgroups(scanned, scanned, _subgroups(block_dim), op)


def exclusive_scan(value: Any, block_dim: int, op: Any, identity: Any, dtype: Any) -> Any:
    """Combine `value` over the threads before this one. The first thread gets `identity`."""
    scanned = _networks.scan(op, cast(value, dtype), _lanes.log2_group_size())
    before = select(_lanes.invocation_id() > 0, _lanes.shuffle_up(scanned, 1), cast(identity, dtype))
    return _after_earlier_subgroups(scanned, before, _subgroups(block_dim), op)


def _typed(family: str, general: Callable[..., Any], monoid: Monoid) -> Callable[..., Any]:
    def operation(value: Any, block_dim: int, dtype: Any) -> Any:
        identity = [monoid.identity(element_type(dtype))] if general is exclusive_scan else []
        return general(value, block_dim, monoid.combine, *identity, dtype)

    return named(operation, f"{family}_{monoid.name}", f"`{general.__name__}` with the operation `{monoid.name}`.")


def _family(family: str, general: Callable[..., Any]) -> list[Callable[..., Any]]:
    return list(map(functools.partial(_typed, family, general), (ADD, MIN, MAX)))


reduce = reduce_all
reduce_add, reduce_min, reduce_max = _family("reduce", reduce_all)
reduce_all_add, reduce_all_min, reduce_all_max = _family("reduce_all", reduce_all)
inclusive_add, inclusive_min, inclusive_max = _family("inclusive", inclusive_scan)
exclusive_add, exclusive_min, exclusive_max = _family("exclusive", exclusive_scan)


def _check_radix(block_dim: int, radix_bits: int, num_bits: int) -> int:
    if block_dim != 1 << radix_bits or not 0 <= num_bits <= radix_bits:
        raise QuadrantsCompilationError("Ranking needs block_dim == 1 << radix_bits, and num_bits <= radix_bits")
    return _subgroups(block_dim)


@func
def radix_rank_match_atomic_or(
    key: Any,
    block_dim: AnyTemplate,
    radix_bits: AnyTemplate,
    bit_start: AnyTemplate,
    num_bits: AnyTemplate,
    bins: AnyTemplate,
    excl_prefix: AnyTemplate,
) -> Any:
    """This thread's place in a stable sort of the block by `num_bits` bits of `key`, from `bit_start` up.

    The shared arrays get the count of each digit, and the count of the digits below it.
    """
    subgroups = _check_radix(block_dim, radix_bits, num_bits)
    digit = cast(cast(key, u32) >> cast(bit_start, u32), i32) & (1 << num_bits) - 1
    peers = _lanes.ballot(True)
    for bit in static(range(num_bits)):
        ones = _lanes.ballot(digit >> bit & 1)
        peers &= select(digit >> bit & 1, ones, ~ones)
    peers_below = popcnt(peers & (cast(1, u64) << cast(_lanes.invocation_id(), u64)) - 1)
    bins[thread_idx()] = 0
    sync()
    rank = peers_below
    # Subgroups count their digits in turn, which keeps the order stable and needs no further memory.
    for turn in range(subgroups):
        is_turn = thread_idx() // _lanes.group_size() == turn
        if is_turn:
            rank += bins[digit]
        _lanes.sync()
        if is_turn and peers_below == 0:
            bins[digit] = rank + popcnt(peers)
        sync()
    excl_prefix[thread_idx()] = exclusive_add(bins[thread_idx()], block_dim, i32)
    sync()
    rank += excl_prefix[digit]
    sync()
    return rank
