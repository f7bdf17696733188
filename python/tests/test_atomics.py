"""Atomics and reductions, on one thread and on several."""

import numpy as np
import pytest

import quadrants as qd

Array = qd.types.NDArray
UPDATES = {
    qd.atomic_add: np.add,
    qd.atomic_sub: np.subtract,
    qd.atomic_mul: np.multiply,
    qd.atomic_min: np.minimum,
    qd.atomic_max: np.maximum,
    qd.atomic_and: np.bitwise_and,
    qd.atomic_or: np.bitwise_or,
    qd.atomic_xor: np.bitwise_xor,
}


@pytest.fixture(autouse=True, params=[1, 3], ids=["one thread", "three threads"])
def runtime(request: pytest.FixtureRequest):
    qd.init(cpu_max_num_threads=request.param)
    yield
    qd.reset()


@pytest.mark.parametrize("dtype", [np.int8, np.uint16, np.int32, np.uint32, np.int64, np.float32, np.float64])
def test_scattered_and_reducing_updates(dtype: type) -> None:
    rng, is_real = np.random.default_rng(0), np.issubdtype(dtype, np.floating)
    updates = list(UPDATES)[: 5 if is_real else None]

    @qd.kernel
    def run(keys: Array, values: Array, bins: Array, totals: Array):
        for i in keys:
            for k, update in qd.static(enumerate(updates)):
                update(bins[k, keys[i]], values[i])
                update(totals[k], values[i])

    # Sums and products of these are exact in any order.
    values = (rng.choice([-1, 1], 50_003) if is_real else rng.integers(-(2**40), 2**40, 50_003) | 1).astype(dtype)
    keys = rng.integers(0, 5, len(values), np.int32)
    bins, totals = np.full((len(updates), 5), 6, dtype), np.full(len(updates), 6, dtype)
    expected = np.full((len(updates), 6), 6, dtype)
    run(keys, values, bins, totals)
    for row, update in zip(expected, updates, strict=True):
        UPDATES[update].at(row, keys, values)
        UPDATES[update].at(row, np.full_like(keys, 5), values)
    np.testing.assert_array_equal(np.column_stack([bins, totals]), expected)


def test_old_values_hand_out_each_slot_once() -> None:
    @qd.kernel
    def compact(out: Array) -> int:
        count = 0
        for i in range(90_000):
            if i % 3 == 0:
                out[qd.atomic_add(count, 1)] = i
        return count

    out = np.zeros(30_000, np.int32)
    assert compact(out) == len(out)
    np.testing.assert_array_equal(np.sort(out), np.arange(0, 90_000, 3))


def test_exchange_and_compare_swap() -> None:
    @qd.kernel
    def run(cells: Array, taken: Array):
        for i in taken:
            taken[i] = qd.atomic_exchange(cells[0], i + 1)
            while True:
                seen = qd.volatile_load(cells[1])
                if qd.atomic_cas(cells[1], seen, seen + 2) == seen:
                    break

    cells, taken = np.zeros(2, np.int32), np.zeros(20_000, np.int32)
    run(cells, taken)
    assert sorted([*taken, cells[0]]) == list(range(20_001))
    assert cells[1] == 40_000


def test_reductions_into_variables() -> None:
    @qd.kernel
    def run(readings: Array) -> tuple[float, qd.math.ivec2]:
        warmest, counts = -273.0, qd.Vector([0, 0])
        for i in readings:
            qd.atomic_max(warmest, readings[i])
            counts += [1, readings[i] < -30]
        return warmest, counts

    readings = np.linspace(-60, -4.5, 70_001, dtype=np.float32)
    warmest, counts = run(readings)
    assert (warmest, counts.to_list()) == (-4.5, [70_001, (readings < -30).sum()])


def test_overlapping_arguments_lose_no_update() -> None:
    @qd.kernel
    def bump_both(a: Array, b: Array):
        for i in a:
            a[i] += 1
            b[i] += 10

    cells = np.zeros(1_000_000, np.int32)
    bump_both(cells[:-1], cells[1:])
    assert (cells[0], cells[-1]) == (1, 10)
    assert np.all(cells[1:-1] == 11)
