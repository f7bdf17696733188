"""`qd.algorithms`, against NumPy."""

import numpy as np
import pytest

import quadrants as qd
from quadrants import algorithms
from quadrants.algorithms import _sort, _sweeps

Array = qd.types.ndarray()
COUNTS = [0, 1, 256, 257, 1500]
rng = np.random.default_rng(0)


@pytest.fixture(
    autouse=True, params=["own", *(pytest.param(f"blocks of {n}", marks=pytest.mark.cpu_only) for n in (32, 64))]
)
def strategy(request, runtime, monkeypatch):
    """The CPU also runs the code that GPUs get, at both widths."""
    if request.param != "own":
        qd.init(arch=qd.cpu, cpu_subgroup_size=int(request.param[-2:]), debug=True)
        limits = _sweeps.device_limits()._replace(lockstep=True)
        for module in (_sort, _sweeps):
            monkeypatch.setattr(module, "device_limits", lambda: limits)


@pytest.mark.parametrize(
    ("name", "combine", "dtype", "identity"),
    [("add", np.add, qd.i64, 0), ("min", np.minimum, qd.f32, np.inf), ("max", np.maximum, qd.u32, 0)],
)
def test_reduce_and_scan(name, combine, dtype, identity):
    @qd.kernel
    def run(x: Array, total: Array, before: Array, scratch: Array, n: qd.i32):
        getattr(algorithms, f"reduce_{name}")(x, total, scratch, n, dtype, 2)
        getattr(algorithms, f"exclusive_scan_{name}")(x, before, scratch, n, dtype, 3)

    x = rng.integers(0, 2**32, COUNTS[-1]).astype(dtype.numpy)
    for n in COUNTS:
        total, before = np.ones(1, x.dtype), np.zeros(n, x.dtype)
        run(x, total, before, np.zeros(algorithms.exclusive_scan_scratch_slots(n, 3), f"u{x.itemsize}"), n)
        assert np.array_equal([*before, *total], combine.accumulate(np.array([identity, *x[:n]], x.dtype)))


def test_select_structs():
    pair = qd.types.struct(a=qd.i32, b=qd.f32)
    source, kept, flags = pair.field(700), pair.field(700), qd.field(qd.i32, 700)
    count, scratch = qd.field(qd.i32, 1), qd.field(qd.u32, algorithms.select_scratch_slots(700))
    chosen = rng.random(700) < 0.4
    source.a.from_numpy(np.arange(700, dtype=np.int32))
    flags.from_numpy(chosen.astype(np.int32))

    @qd.kernel
    def run(n: qd.i32):
        algorithms.select(source, flags, kept, count, scratch, n, 2)

    for n in (700, 0, 300):
        run(n)
        assert np.array_equal(kept.a.to_numpy()[: count[0]], np.flatnonzero(chosen[:n]))


def test_reduce_by_key():
    @qd.kernel
    def run(keys: Array, values: Array, unique: Array, sums: Array, count: Array, scratch: Array):
        algorithms.reduce_by_key_add(keys, values, unique, sums, count, scratch, keys.shape[0], qd.i32, 2)

    keys, values = rng.integers(0, 2, 900).astype(np.float32), rng.integers(0, 99, 900, dtype=np.int32)
    unique, sums, count = np.ones_like(keys), np.ones_like(values), np.zeros(1, np.int32)
    run(keys, values, unique, sums, count, np.zeros(algorithms.reduce_by_key_scratch_slots(900), np.uint32))
    starts = np.flatnonzero(np.diff(keys, prepend=-1))
    assert np.array_equal(unique[: count[0]], keys[starts])
    assert np.array_equal(sums[: count[0]], np.add.reduceat(values, starts))


@pytest.mark.parametrize(("dtype", "end_bit"), [(qd.f32, 32), (qd.i64, 64), (qd.u32, 8)])
def test_sort_is_stable(dtype, end_bit):
    @qd.kernel
    def run(keys: Array, spare_keys: Array, values: Array, spare_values: Array, scratch: Array, n: Array):
        algorithms.sort(keys, spare_keys, values, spare_values, scratch, n, dtype, True, end_bit, 2)

    pool = {qd.f32: [np.nan, -np.nan, -np.inf, 0.0, -0.0, *rng.normal(size=50)], qd.u32: range(256)}
    for n in (0, 600):
        keys = rng.choice(pool.get(dtype, rng.integers(-(2**63), 2**63, 50)), n).astype(dtype.numpy)
        order, values = np.argsort(keys, kind="stable"), np.arange(n, dtype=np.int32)
        expected, scratch = keys[order], np.zeros(algorithms.sort_scratch_slots(n, 2), np.uint32)
        run(keys, keys.copy(), values, values.copy(), scratch, np.array(n, np.int32))
        assert np.array_equal(keys, expected, equal_nan=True)
        assert np.array_equal(values, order)


@pytest.mark.parametrize(("n", "slots", "message"), [(70_000, 999, "Count out of range"), (600, 2, "Array too small")])
def test_what_does_not_fit_is_an_error(n, slots, message):
    @qd.kernel
    def run(x: Array, scratch: Array):
        algorithms.reduce_add(x, x, scratch, x.shape[0], qd.i32, 2)

    with pytest.raises(qd.QuadrantsAssertionError, match=message):
        run(np.zeros(n, np.int32), np.zeros(slots, np.uint32))
        qd.sync()


def test_the_older_functions():
    keys, values = qd.field(qd.i32, 777, offset=-5), qd.field(qd.i32, 777)
    order = rng.permutation(777).astype(np.int32)
    keys.from_numpy(order)
    values.from_numpy(-order)
    with pytest.warns(DeprecationWarning):
        algorithms.parallel_sort(keys, values)
        algorithms.PrefixSumExecutor(777).run(keys)
    assert np.array_equal(values.to_numpy(), -np.arange(777))
    assert np.array_equal(keys.to_numpy(), np.arange(777).cumsum())
