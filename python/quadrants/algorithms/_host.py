"""The older algorithms, which Python calls on whole arrays."""

import warnings
from typing import Any

from quadrants._containers import field
from quadrants._define import func, kernel
from quadrants._scalars.dtypes import i32, u32
from quadrants._values.annotations import AnyTemplate
from quadrants._values.static import static
from quadrants.algorithms._sweeps import DEEPEST, Run, scan, scratch_slots
from quadrants.simt._common import ADD


def _first_index(array: Any) -> int:
    if len(array.shape) != 1:
        raise ValueError(f"Expected a one-dimensional array, got the shape {array.shape}")
    return int(array.snode.offset[0]) if hasattr(array, "snode") and array.snode.offset else 0


@func
def _exchange(array: AnyTemplate, first: Any, second: Any) -> None:
    array[first], array[second] = array[second], array[first]


@kernel
def _sort_step(keys: AnyTemplate, values: AnyTemplate, key_start: i32, value_start: i32, xor_mask: i32) -> None:  # type: ignore[valid-type]
    for low in range(keys.shape[0]):
        high = low ^ xor_mask
        if low < high < keys.shape[0] and keys[key_start + high] < keys[key_start + low]:
            _exchange(keys, key_start + low, key_start + high)
            if static(values is not None):
                _exchange(values, value_start + low, value_start + high)


def parallel_sort(keys: Any, values: Any = None) -> None:
    """Sort a field in place with a bitonic network, and move `values` with it. `sort` is faster, and stable."""
    warnings.warn("qd.algorithms.sort replaces the deprecated parallel_sort", DeprecationWarning, stacklevel=2)
    if values is not None and values.shape != keys.shape:
        raise ValueError(f"keys have the shape {keys.shape}, and values {values.shape}")
    starts = _first_index(keys), 0 if values is None else _first_index(values)
    for stage in range(max(keys.shape[0] - 1, 0).bit_length()):
        for xor_mask in [(2 << stage) - 1, *(1 << step for step in reversed(range(stage)))]:
            _sort_step(keys, values, *starts, xor_mask)


def _inclusive_sum(run: Run, length: int, scratch: Any) -> None:
    scan(run.read, lambda i, before, own: run.write(i, before + own), length, ADD, Run(scratch, i32), DEEPEST)


@kernel
def _prefix_sum(array: AnyTemplate, first: AnyTemplate, length: AnyTemplate, scratch: AnyTemplate) -> None:
    _inclusive_sum(Run(array, i32, first), length, scratch)


class PrefixSumExecutor:
    """Computes running totals of `i32` fields of one length."""

    def __init__(self, length: int) -> None:
        warnings.warn(
            "qd.algorithms.exclusive_scan_add replaces the deprecated PrefixSumExecutor",
            DeprecationWarning,
            stacklevel=2,
        )
        self._length = length
        self._scratch = field(u32, scratch_slots(length))

    def run(self, input_arr: Any) -> None:
        """Replace each element by the sum of itself and those before it."""
        if input_arr.dtype is not i32:
            raise RuntimeError(f"Only qd.i32 is supported for a prefix sum, not {input_arr.dtype}")
        if input_arr.shape[0] < self._length:
            raise ValueError(f"The array has {input_arr.shape[0]} elements, and the executor is for {self._length}")
        _prefix_sum(input_arr, _first_index(input_arr), self._length, self._scratch)
