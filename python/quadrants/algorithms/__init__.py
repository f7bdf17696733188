"""Reduction, scan, selection and sorting of whole arrays.

Call these at the top level of a kernel. `n` is the number of elements, a run-time value of at most
`256**log256_max_n`. `scratch` is an array of `u32`, or of `u64` to reduce or scan 64-bit types, with as many elements
as the function's `*_scratch_slots` says. A count or a scratch array that does not fit ends the launch with an error.
"""

from quadrants.algorithms._host import PrefixSumExecutor, parallel_sort
from quadrants.algorithms._scans import (
    exclusive_scan_add,
    exclusive_scan_max,
    exclusive_scan_min,
    reduce_add,
    reduce_by_key_add,
    reduce_by_key_scratch_slots,
    reduce_max,
    reduce_min,
    select,
    select_scratch_slots,
)
from quadrants.algorithms._sort import sort, sort_scratch_slots
from quadrants.algorithms._sweeps import scratch_slots as exclusive_scan_scratch_slots
from quadrants.algorithms._sweeps import scratch_slots as reduce_scratch_slots

__all__ = [  # noqa: RUF022 (by subject)
    "reduce_add", "reduce_min", "reduce_max", "reduce_scratch_slots",
    "exclusive_scan_add", "exclusive_scan_min", "exclusive_scan_max", "exclusive_scan_scratch_slots",
    "select", "select_scratch_slots",
    "reduce_by_key_add", "reduce_by_key_scratch_slots",
    "sort", "sort_scratch_slots",
    # Deprecated
    "parallel_sort", "PrefixSumExecutor",
]  # fmt: skip
