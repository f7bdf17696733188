"""`deterministic=True`: updates in the order of the indices, sums in a fixed tree, and the same math everywhere."""

import operator
import os
import sys

import numpy as np
import pytest
from random_kernels import rounded, same_bits
from random_kernels.compare import Runner

import quadrants as qd

ARCH = os.environ["QD_ARCH"]
ARRAY = qd.types.ndarray()
# The stand-ins for CUDA and HIP interpret each instruction.
SIZE = 300_000 if ARCH in ("cpu", "vulkan") else 3_000


@pytest.fixture(autouse=True)
def deterministic(runtime):
    qd.init(deterministic=True, cpu_max_num_threads=4, enable_fallback=False)


def wide_ranging(shape, seed=0):
    rng = np.random.default_rng(seed)
    return (rng.standard_normal(shape) * 10.0 ** rng.integers(-3, 4, shape)).astype(np.float32)


def keys_below(limit, size=SIZE):
    return np.random.default_rng(1).integers(0, limit, size).astype(np.int32)


def same_everywhere(compute):
    """What `compute` gives, which must have the same bits as on a CPU with other threads, vectors and optimisation."""
    found = np.asarray(compute())
    others = [{"cpu_max_num_threads": 1}, {"cpu_max_num_threads": 3, "vectorize": False, "opt_level": 0}]
    for options in others:
        qd.init(qd.cpu, deterministic=True, **options)
        assert np.asarray(compute()).tobytes() == found.tobytes(), options
    return found


def test_a_scatter_rounds_as_a_serial_loop_does():
    @qd.kernel
    def scatter(values: ARRAY, keys: ARRAY, sums: ARRAY):
        for i in values:
            for k in range(2):
                if values[i] > -1:
                    sums[keys[i] + k] += values[i]

    values, keys, sums, expected = wide_ranging(SIZE), keys_below(50), np.zeros(51, "f4"), np.zeros(51, "f4")
    scatter(values, keys, sums)
    kept = values > -1
    np.add.at(expected, (keys[kept, None] + np.arange(2)).ravel(), np.repeat(values[kept], 2))
    assert sums.tobytes() == expected.tobytes()


def test_updates_of_overlapping_arguments_keep_their_order():
    @qd.kernel
    def spread(values: ARRAY, left: ARRAY, right: ARRAY):
        for i in values:
            left[i] += values[i]
            right[i] += 3 * values[i]

    values = wide_ranging(1000)
    spread(values, np.zeros(1000, "f4"), np.zeros(1000, "f4"))
    both = wide_ranging(1001, seed=2)
    expected = both.copy()
    expected[1:] += 3 * values
    expected[:-1] += values
    spread(values, both[:-1], both[1:])
    assert both.tobytes() == expected.tobytes()


@pytest.mark.parametrize("shape", [(0,), (5,), (1025,), (4 * SIZE + 3,), (3, 2 * SIZE), (SIZE // 5, 32), (7, 0)])
def test_a_sum_is_accurate_and_the_same_everywhere(shape):
    values = np.abs(wide_ranging(shape))

    @qd.kernel
    def total_of(values: ARRAY) -> qd.types.vector(2, qd.f32):
        total, count = 0.0, 0
        for at in qd.grouped(values):
            total += values[at]
            count += values[at] > 1
        return [total, count]

    total, count = same_everywhere(lambda: total_of(values).to_numpy())
    assert total == pytest.approx(values.sum(dtype=np.float64), rel=3e-7)
    assert count == (values > 1).sum()


@pytest.mark.parametrize("special", [[np.inf], [np.nan], [np.inf, -np.inf]])
def test_infinity_and_nan_reach_sums(special):
    @qd.kernel
    def add_up(values: ARRAY, keys: ARRAY, sums: ARRAY) -> qd.f32:
        total = 0.0
        for i in values:
            total += values[i]
            sums[keys[i]] += values[i]
        return total

    values, sums = np.ones(2000, "f4"), np.zeros(2, "f4")
    values[1 : 2 * len(special) : 2] = special
    total = add_up(values, np.arange(2000, dtype="i4") % 2, sums)
    np.testing.assert_array_equal([total, *sums], [sum(special), 1000, sum(special)])


def test_a_counter_hands_out_slots_in_index_order():
    @qd.kernel
    def collect(depth: ARRAY, count: ARRAY, found: ARRAY):
        for i, j in depth:
            if depth[i, j] > 0.5:
                found[qd.atomic_add(count[0], 1)] = i * depth.shape[1] + j

    depth, count, found = wide_ranging((2, SIZE)), np.zeros(1, "i4"), np.zeros(2 * SIZE, "i4")
    collect(depth, count, found)
    np.testing.assert_array_equal(found[: count[0]], np.flatnonzero(depth > 0.5))


def test_lists_and_sparse_cells_are_visited_in_order():
    lists, cells, order = qd.field(qd.i32), qd.field(qd.f32), qd.field(qd.i32)
    qd.root.dense(qd.i, 3).dynamic(qd.j, 1024).place(lists)
    qd.root.pointer(qd.i, 128).dense(qd.i, 4).place(cells)
    qd.root.dynamic(qd.i, 512).place(order)

    @qd.kernel
    def fill(keys: ARRAY):
        for i in keys:
            lists[keys[i] % 3].append(i)
            cells[keys[i] * 5] += 1
        for i in cells:
            if cells[i] > 0:
                order[()].append(i)

    keys = keys_below(100, 900)
    fill(keys)
    for number, row in enumerate(lists.to_numpy()):
        expected = np.flatnonzero(keys % 3 == number)
        np.testing.assert_array_equal(row[: len(expected)], expected)
    np.testing.assert_array_equal(order.to_numpy()[: len(set(keys))], 5 * np.unique(keys))


def test_blocks_keep_their_threads_across_batches():
    @qd.kernel
    def scatter(values: ARRAY, sums: ARRAY):
        qd.loop_config(block_dim=64)
        for i, j in values:
            shared = qd.simt.block.SharedArray((64,), qd.f32)
            thread = qd.simt.block.thread_idx()
            shared[thread] = values[i, j]
            qd.simt.block.sync()
            sums[qd.simt.block.global_thread_idx() % 7] += shared[63 - thread]

    values, sums, expected = wide_ranging((SIZE // 1000 * 8, 72)), np.zeros(7, "f4"), np.zeros(7, "f4")
    scatter(values, sums)
    np.add.at(expected, np.arange(values.size) % 7, values.reshape(-1, 64)[:, ::-1].ravel())
    assert sums.tobytes() == expected.tobytes()


def test_a_serial_sum_keeps_its_order_in_vector_code():
    @qd.kernel
    def add_rows(values: ARRAY, sums: ARRAY):
        for i in sums:
            total = 1.0
            for j in range(values.shape[1]):
                if values[i, j] > -5:
                    total -= qd.sqrt(qd.abs(values[i, j])) / (1 + values[i, j] * values[i, j])
            sums[i] = total

    values, sums = wide_ranging((3, 1003)), np.zeros(3, "f4")
    add_rows(values, sums)
    terms = np.where(values > -5, -np.sqrt(np.abs(values)) / (1 + values * values), 0)
    assert sums.tobytes() == np.cumsum(np.insert(terms, 0, 1, axis=1), axis=1)[:, -1].tobytes()


def apply(function, *operands):
    @qd.kernel
    def run(x: ARRAY, y: ARRAY, out: ARRAY):
        for i in out:
            out[i] = function(*[x[i], y[i]][: len(operands)])

    out = np.zeros_like(operands[0])
    run(operands[0], operands[-1], out)
    return out


def any_normal_numbers(seed):
    numbers = np.random.default_rng(seed).integers(0x0080_0000, 0x7F80_0000, SIZE // 10).astype("u4").view("f4")
    return numbers * np.random.default_rng(seed).choice(np.float32([-1, 1]), numbers.size)


def test_quotients_and_roots_are_correctly_rounded():
    x, y = any_normal_numbers(0), any_normal_numbers(1)
    with np.errstate(all="ignore"):
        quotients = np.where(np.abs(x / y) < np.finfo("f4").tiny, 0 * (x / y), x / y)
    assert apply(operator.truediv, x, y).tobytes() == quotients.tobytes()
    assert apply(qd.sqrt, np.abs(x)).tobytes() == np.sqrt(np.abs(x)).tobytes()


RANGES = {"sin": 9, "cos": 9, "tan": 1.5, "exp": 80, "log": 99, "tanh": 9, "asin": 1, "acos": 1}


@pytest.mark.parametrize("name", RANGES)
def test_functions_are_accurate_and_the_same_everywhere(name):
    x = np.linspace(0.01 if name == "log" else -RANGES[name], RANGES[name], 2000, dtype="f4")
    exact = getattr(np, {"asin": "arcsin", "acos": "arccos"}.get(name, name))(x.astype("f8"))
    found = same_everywhere(lambda: apply(getattr(qd, name), x))
    assert (np.abs(found - exact) <= 4 * np.abs(np.spacing(exact.astype("f4")))).all()


def test_powers_are_accurate_and_small_whole_ones_exact():
    rng = np.random.default_rng(0)
    x = np.append(np.abs(any_normal_numbers(3)), rng.uniform(0.5, 2, SIZE // 10)).astype("f4")
    y = (rng.uniform(-86, 88, x.size) / np.log(x)).astype("f4")
    exact = x.astype("f8") ** y
    errors = np.abs(same_everywhere(lambda: apply(qd.pow, x, y)) - exact) / np.spacing(exact.astype("f4"))
    assert errors[y != np.round(y)].max() < 6
    assert apply(qd.pow, np.float32([10, -3, 2, 0]), np.float32([10, 15, -100, 0])).tolist() == [
        1e10,
        -(3**15),
        2**-100,
        1,
    ]


def test_sines_of_any_size_are_accurate():
    x = np.append(any_normal_numbers(2), np.float32([np.inf, np.nan, 8192, 8192.001]))
    with np.errstate(invalid="ignore"):
        np.testing.assert_allclose(apply(qd.sin, x), np.sin(x.astype("f8")), rtol=0, atol=2e-7)


def test_the_extreme_of_two_zeros_is_positive():
    x, y = np.float32([0.0, -0.0, -0.0]), np.float32([-0.0, 0.0, -0.0])
    assert not np.signbit([apply(qd.min, x, y), apply(qd.max, x, y)]).any()


def test_a_gradient_is_the_same_everywhere():
    ends = keys_below(40, (SIZE // 10, 2))

    def gradient():
        x, energy = qd.field(qd.f32, 40, needs_grad=True), qd.field(qd.f32, (), needs_grad=True)
        x.from_numpy(np.linspace(0, 1, 40, dtype="f4"))

        @qd.kernel
        def measure(ends: ARRAY):
            for i in range(ends.shape[0]):
                stretch = x[ends[i, 0]] - x[ends[i, 1]]
                for _ in range(ends[i, 0] % 3):
                    stretch = qd.sin(stretch)
                energy[None] += stretch**2

        with qd.ad.Tape(energy):
            measure(ends)
        return x.grad.to_numpy()

    x, expected = np.linspace(0, 1, 40), np.zeros(40)
    stretch, slope = x[ends[:, 0]] - x[ends[:, 1]], np.ones(len(ends))
    for step in range(2):
        goes_on = ends[:, 0] % 3 > step
        stretch, slope = np.where(goes_on, np.sin(stretch), stretch), np.where(goes_on, slope * np.cos(stretch), slope)
    np.add.at(expected, ends.ravel(), np.outer(2 * stretch * slope, [1, -1]).ravel())
    np.testing.assert_allclose(same_everywhere(gradient), expected, atol=1e-5 * np.abs(expected).max())


@pytest.mark.cpu_only
def test_torch_can_ask_for_it():
    import torch

    qd.init(cpu_max_num_threads=4)

    @qd.kernel
    def gather(x: ARRAY, keys: ARRAY, y: ARRAY):
        for i in y:
            y[i] = x[keys[i]]

    keys, weights, expected = keys_below(9), wide_ranging(SIZE), np.zeros(9, "f4")
    np.add.at(expected, keys, weights)
    gathered, x = qd.ad.torch_function(gather, outputs="y"), torch.ones(9, requires_grad=True)

    def gradient():
        return torch.autograd.grad(gathered(x, torch.from_numpy(keys), torch.zeros(SIZE)), x, torch.from_numpy(weights))

    gradient()
    torch.use_deterministic_algorithms(True)
    try:
        assert [gradient()[0].numpy().tobytes() for _ in range(5)] == [expected.tobytes()] * 5
    finally:
        torch.use_deterministic_algorithms(False)


def test_a_lock_is_refused_at_its_line():
    @qd.kernel
    def locked(lock: ARRAY):
        for _ in range(8):
            while qd.atomic_cas(lock[0], 0, 1) != 0:
                pass
            lock[0] = 0

    line = sys._getframe().f_lineno - 4
    with pytest.raises(qd.QuadrantsCompilationError, match=f"py:{line}: .*wait for another"):
        locked(np.zeros(1, "i4"))


def test_a_block_cannot_share_a_slot_from_a_counter():
    @qd.kernel
    def claim(count: ARRAY, out: ARRAY):
        for i in out:
            first = qd.simt.block.SharedArray((1,), qd.i32)
            if qd.simt.block.thread_idx() == 0:
                first[0] = qd.atomic_add(count[0], 128)
            qd.simt.block.sync()
            out[i] = first[0]

    with pytest.raises(qd.QuadrantsCompilationError, match="order of atomics"):
        claim(np.zeros(1, "i4"), np.zeros(256, "i4"))


def test_a_failed_check_ends_the_batches():
    qd.init(deterministic=True, debug=True)

    @qd.kernel
    def scatter(keys: ARRAY, sums: ARRAY):
        for i in keys:
            sums[keys[i]] += 1.0

    keys, sums = np.zeros(2000, "i4"), np.zeros(1, "f4")
    keys[1500] = 1 << 28
    with pytest.raises(qd.QuadrantsAssertionError, match=r"(?i)out of bound"):
        scatter(keys, sums)
    sums[:] = 0
    scatter(keys[:1500], sums)
    assert sums[0] == 1500


def test_random_kernels_agree_to_the_bit():
    configurations = ["vector", "scalar"] if ARCH == "cpu" else ["vector", ARCH]
    assert not list(same_bits.disagreements(range(30 if ARCH == "cpu" else 6), configurations, SIZE // 3))


@pytest.mark.cpu_only
def test_random_kernels_disagree_in_the_default_mode():
    source = f"IS_SERIAL = False\n{rounded.program(0)}"
    with Runner("vector") as vector, Runner("scalar") as scalar:
        assert "a0.tolist()" in same_bits.differences(vector.outcome(source), scalar.outcome(source))
