"""A radix sort, from the lowest byte up. Each pass counts the digits of each tile, scans the counts, and scatters."""

from typing import Any

from quadrants._define import func
from quadrants._scalars.dtypes import BY_NAME, i32, u32
from quadrants._session.runtime import device_limits
from quadrants._values.annotations import AnyTemplate
from quadrants._values.loops import loop_config
from quadrants._values.matrix import Vector
from quadrants._values.ops import bit_cast, cast, select
from quadrants._values.static import static
from quadrants.algorithms._sweeps import TILE, Run, require, scan, scratch_slots, tiles, wide_scalar
from quadrants.simt import block
from quadrants.simt._common import ADD

# A tile has as many elements as a digit has values, so a block has one thread for each of either.
_BITS = 8
_DIGITS = TILE


def sort_scratch_slots(n: Any, log256_max_n: int | None = None) -> Any:
    """The `u32` elements of scratch that `sort` needs."""
    return tiles(n) * _DIGITS + scratch_slots(n, log256_max_n)


def _digit(key: Any, shift: Any) -> Any:
    """A byte of an unsigned number that sorts as the key does, with equal zeros, and NaNs last."""
    dtype = key.dtype
    unsigned = BY_NAME[f"u{dtype.bits}"]
    bits, sign = bit_cast(key, unsigned), cast(1 << dtype.bits - 1, unsigned)
    if dtype.is_real:
        bits = select(key != key, ~cast(0, unsigned), select(bits > sign, ~bits, bits | sign))
    elif dtype.is_signed:
        bits = bits ^ sign
    return cast(bits >> cast(shift, unsigned), i32) & _DIGITS - 1


@func
def _move(source: AnyTemplate, target: AnyTemplate, i: Any, place: Any) -> None:
    for column in static(range(len(source))):
        target[column][place] = source[column][i]


@func(requires_top_level=True)
def _count_digits(keys: AnyTemplate, counts: AnyTemplate, n: Any, shift: Any) -> None:
    if static(device_limits().lockstep):
        loop_config(block_dim=TILE)
        for i in range(tiles(n) * TILE):
            bins = block.SharedArray(_DIGITS, i32)
            bins[i % TILE] = 0
            block.sync()
            if i < n:
                bins[_digit(keys[i], shift)] += 1
            block.sync()
            counts.write(i % TILE * tiles(n) + i // TILE, bins[i % TILE])
    else:
        for tile in range(tiles(n)):
            bins = Vector.zero(i32, _DIGITS)
            for i in range(tile * TILE, min(n, tile * TILE + TILE)):
                bins[_digit(keys[i], shift)] += 1
            for digit in range(_DIGITS):
                counts.write(digit * tiles(n) + tile, bins[digit])


@func(requires_top_level=True)
def _scatter(source: AnyTemplate, target: AnyTemplate, starts: AnyTemplate, n: Any, shift: Any) -> None:
    if static(device_limits().lockstep):
        loop_config(block_dim=TILE)
        for i in range(tiles(n) * TILE):
            bins = block.SharedArray(_DIGITS, i32)
            below = block.SharedArray(_DIGITS, i32)
            # Threads past the end come last among the highest digit, so they displace nothing.
            digit = select(i < n, _digit(source[0][min(i, n - 1)], shift), _DIGITS - 1)
            rank = block.radix_rank_match_atomic_or(cast(digit, u32), TILE, _BITS, 0, _BITS, bins, below)
            if i < n:
                _move(source, target, i, starts.read(digit * tiles(n) + i // TILE) + rank - below[digit])
    else:
        for tile in range(tiles(n)):
            seen = Vector.zero(i32, _DIGITS)
            for i in range(tile * TILE, min(n, tile * TILE + TILE)):
                digit = _digit(source[0][i], shift)
                _move(source, target, i, starts.read(digit * tiles(n) + tile) + seen[digit])
                seen[digit] += 1


@func(requires_top_level=True)
def _copy(source: AnyTemplate, target: AnyTemplate, n: Any) -> None:
    for i in range(n):
        _move(source, target, i, i)


@func
def _element(count: AnyTemplate) -> Any:
    return cast(count[None], i32)


def sort(
    keys: Any,
    tmp_keys: Any,
    values: Any,
    tmp_values: Any,
    scratch: Any,
    n: Any,
    key_dtype: Any,
    has_values: bool,
    end_bit: int,
    log256_max_n: int,
) -> None:
    """Sort the first `n[()]` keys in place, upwards and stably, by their bits below `end_bit`.

    With `has_values`, the values move with their keys. The `tmp_` arrays are like the others, and are overwritten.
    """
    dtype, n = wide_scalar(key_dtype), _element(n)
    if keys.dtype is not dtype or tmp_keys.dtype is not dtype:
        raise TypeError(f"sort: keys and tmp_keys must both have the key_dtype {dtype}")
    if not 0 < end_bit <= dtype.bits or end_bit % _BITS:
        raise ValueError(f"end_bit must be a multiple of {_BITS} from {_BITS} to {dtype.bits}, got {end_bit}")
    source, target = ((keys, values), (tmp_keys, tmp_values)) if has_values else ((keys,), (tmp_keys,))
    require(n, log256_max_n, scratch, sort_scratch_slots(n, log256_max_n), *source, *target)
    counts, size = Run(scratch, i32), tiles(n) * _DIGITS
    for shift in range(0, end_bit, _BITS):
        _count_digits(source[0], counts, n, shift)
        scan(counts.read, counts.write, size, ADD, counts.skip(size), log256_max_n)
        _scatter(source, target, counts, n, shift)
        source, target = target, source
    if end_bit // _BITS % 2:
        _copy(source, target, n)
