"""Reductions, scans, and the compactions that are scans of flags."""

import functools
from collections.abc import Callable
from typing import Any

from quadrants._base.errors import QuadrantsTypeError
from quadrants._define import func
from quadrants._native import core
from quadrants._scalars.dtypes import i32
from quadrants._values.annotations import AnyTemplate
from quadrants._values.ops import cast, max
from quadrants.algorithms import _sweeps
from quadrants.algorithms._sweeps import Run, require, scratch_slots, wide_scalar
from quadrants.simt._common import ADD, MAX, MIN, Monoid, named


def _family(name: str, sweep: Callable[..., None], doc: str) -> list[Callable[..., Any]]:
    def run(op: Monoid, arr: Any, out: Any, scratch: Any, n: Any, dtype: Any, log256_max_n: int) -> None:
        dtype, n = wide_scalar(dtype), cast(n, i32)
        source, target = Run(arr, dtype), Run(out, dtype)
        if not source.array.dtype is target.array.dtype is dtype:
            raise QuadrantsTypeError(f"{name}_{op.name}: arr and out must both have the dtype {dtype}")
        require(n, log256_max_n, scratch, scratch_slots(n, log256_max_n), arr, *[out][: sweep is _sweeps.scan])
        sweep(source.read, target.write, n, op, Run(scratch, dtype), log256_max_n)

    return [named(functools.partial(run, op), f"{name}_{op.name}", doc.format(op.name)) for op in (ADD, MIN, MAX)]


reduce_add, reduce_min, reduce_max = _family("reduce", _sweeps.reduce, "Set `out[0]` to the `{}` of `arr[:n]`.")
exclusive_scan_add, exclusive_scan_min, exclusive_scan_max = _family(
    "exclusive_scan", _sweeps.scan, "Set each `out[i]` to the `{}` of `arr[:i]`, or to its identity for the first."
)


def select_scratch_slots(n: Any) -> Any:
    """The `u32` elements of scratch that `select` needs."""
    return scratch_slots(n)


@func
def _keep(arr: AnyTemplate, out: AnyTemplate, num_out: AnyTemplate, n: Any, i: Any, kept: Any, flag: Any) -> None:
    if flag:
        out[kept] = arr[i]
    if i == n - 1:
        num_out[0] = kept + flag


def _flag(flags: Any, i: Any) -> Any:
    return cast(core.intrinsic("array", flags)[i] != 0, i32)


@func(requires_top_level=True)
def select(
    arr: AnyTemplate,
    flags: AnyTemplate,
    out: AnyTemplate,
    num_out: AnyTemplate,
    scratch: AnyTemplate,
    n: Any,
    log256_max_n: AnyTemplate,
) -> None:
    """Copy the elements of `arr[:n]` whose flags are set to the start of `out`, in order; `num_out[0]` counts them."""
    require(n, log256_max_n, scratch, scratch_slots(n, log256_max_n), arr, flags, out)
    num_out[0] = 0
    keep = functools.partial(_keep, arr, out, num_out, n)
    _sweeps.scan(functools.partial(_flag, flags), keep, n, ADD, Run(scratch, i32), log256_max_n)


def reduce_by_key_scratch_slots(n: Any) -> Any:
    """The `u32` elements of scratch that `reduce_by_key_add` needs."""
    return n + scratch_slots(n)


@func
def _starts_run(keys: AnyTemplate, i: Any) -> Any:
    return cast(i == 0 or keys[i] != keys[max(i - 1, 0)], i32)


@func(requires_top_level=True)
def reduce_by_key_add(
    keys_in: AnyTemplate,
    values_in: AnyTemplate,
    keys_out: AnyTemplate,
    values_out: AnyTemplate,
    num_runs: AnyTemplate,
    scratch: AnyTemplate,
    n: Any,
    value_dtype: AnyTemplate,
    log256_max_n: AnyTemplate,
) -> None:
    """For each run of equal keys in `keys_in[:n]`, write the key and its values' sum; `num_runs[0]` counts them."""
    require(n, log256_max_n, scratch, n + scratch_slots(n, log256_max_n), keys_in, values_in, keys_out, values_out)
    num_runs[0] = 0
    runs_before = Run(scratch, i32)
    starts = functools.partial(_starts_run, keys_in)
    _sweeps.scan(starts, runs_before.write, n, ADD, runs_before.skip(n), log256_max_n)
    for i in range(n):
        _keep(keys_in, keys_out, num_runs, n, i, runs_before.read(i), starts(i))
        if starts(i):
            values_out[runs_before.read(i)] = cast(0, wide_scalar(value_dtype))
    for i in range(n):
        values_out[runs_before.read(i) + starts(i) - 1] += values_in[i]
