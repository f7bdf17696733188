"""What the GPU back ends do in their own way: grids, reductions, copies, messages and refusals."""

import dataclasses
import gc

import numpy as np
import pytest

import quadrants as qd

pytestmark = pytest.mark.gpu_only

Array = qd.types.ndarray()
rng = np.random.default_rng(0)


@pytest.mark.parametrize("shape", [(1, 1, 1), (3, 5, 7), (2, 129, 1), (37, 1, 1001), (70, 90, 110), (4, 0, 4)])
def test_each_point_of_an_iteration_space_is_visited_once_whoever_knows_its_bounds(shape):
    @qd.kernel
    def visit(visits: Array, bounds: Array, on_device: qd.template()) -> qd.i64:
        total = qd.i64(0)
        a, b, c = visits.shape[0], visits.shape[1], visits.shape[2]
        if qd.static(on_device):
            a, b, c = bounds[0], bounds[1], bounds[2]
        for i, j, k in qd.ndrange((-2, a - 2), b, (5, c + 5)):
            qd.atomic_add(visits[i + 2, j, k - 5], 1)
            total += j
        return total

    for on_device in (False, True):
        visits = np.zeros(shape, np.int32)
        assert visit(visits, np.array(shape, np.int32), on_device) == shape[0] * shape[2] * sum(range(shape[1]))
        assert (visits == 1).all()


@pytest.mark.parametrize("shape", [(300_007,), (603, 517), (100_003, 3), (3, 100_003), (6, 33, 1501)])
def test_long_loops_with_short_bodies_run_each_iteration_once(shape):
    """A thread takes several iterations of these: adjacent rows, or points that are far apart."""

    @qd.kernel
    def add(x: Array, y: Array) -> qd.i32:
        total = 0
        for index in qd.grouped(x):
            if x[index] % 3:
                y[index] += x[index]
            total ^= x[index]
        return total

    x, y = rng.integers(0, 1 << 30, (2, *shape), np.int32)
    wanted = y + x * (x % 3 > 0)
    assert add(x, y) == np.bitwise_xor.reduce(x.ravel())
    np.testing.assert_array_equal(y, wanted)


def test_a_long_loop_loses_no_update_when_its_arrays_overlap():
    @qd.kernel
    def bump(first: Array, second: Array):
        for i in first:
            first[i] += 1
            second[i] += 2

    data, count, quarter = np.zeros(375_040, np.int32), 300_032, 75_008
    bump(data[:count], data[quarter:])
    np.testing.assert_array_equal(data, np.repeat([1, 3, 2], [quarter, count - quarter, quarter]))


def test_a_loop_may_reach_the_ends_of_its_type():
    @qd.kernel
    def span(low: qd.i32, high: qd.i32, far: qd.i64) -> qd.types.vector(3, qd.i64):
        count, last, wide = qd.i64(0), qd.i64(-(2**40)), qd.i64(0)
        for i in range(low, high):
            count += 1
            qd.atomic_max(last, i)
        for j in range(far, far + 100_000):
            wide += j - far
        return [count, last, wide]

    assert span(2**31 - 50_001, 2**31 - 1, 2**50).to_list() == [50_000, 2**31 - 2, sum(range(100_000))]
    assert span(5, -(2**31), -(2**50)).to_list() == [0, -(2**40), sum(range(100_000))]


@pytest.mark.parametrize("block_dim", [1, 7, 64, 256])
def test_reductions_of_every_width_with_any_block(block_dim):
    @qd.kernel
    def reduce(x: Array) -> qd.types.vector(5, qd.f64):
        total, low, high, bits, small = qd.f64(0.0), qd.f32(9e9), qd.i64(-1000), qd.u32(0), qd.u8(0)
        qd.loop_config(block_dim=block_dim)
        for i in x:
            total += x[i]
            qd.atomic_min(low, qd.f32(x[i]))
            qd.atomic_max(high, qd.i64(x[i]))
            bits ^= qd.u32(i * i)
            small += qd.u8(i)
        return [total, low, high, bits, small]

    x, i = rng.integers(-999, 999, 30_001).astype(np.int32), np.arange(30_001)
    assert reduce(x).to_list() == [x.sum(), x.min(), x.max(), np.bitwise_xor.reduce(i * i), i.sum() % 256]


@pytest.mark.parametrize("dtype", [qd.i8, qd.u16, qd.i32, qd.u64, qd.f16, qd.f32, qd.f64], ids=str)
def test_atomics_on_neighbouring_elements_in_global_and_shared_memory(dtype):
    @qd.kernel
    def update(direct: Array, staged: Array):
        qd.loop_config(block_dim=64)
        for i in range(64):
            table = qd.simt.block.SharedArray((3, 5), dtype)
            if i < 15:
                table[i // 5, i % 5] = qd.cast(1, dtype)
            qd.simt.block.sync()
            for target in qd.static([direct, table]):
                qd.atomic_add(target[0, i % 5], qd.cast(2, dtype))
                qd.atomic_max(target[1, i % 5], qd.cast(i, dtype))
                qd.atomic_mul(target[2, i % 5], qd.cast(1 + (i < 18), dtype))
            qd.simt.block.sync()
            if i < 15:
                staged[i // 5, i % 5] = table[i // 5, i % 5]

    direct, staged = np.ones((2, 3, 5), dtype.numpy)
    update(direct, staged)
    assert direct.tolist() == staged.tolist() == [[27, 27, 27, 27, 25], [60, 61, 62, 63, 59], [16, 16, 16, 8, 8]]


def test_shared_memory_is_safe_when_blocks_run_several_rounds():
    @qd.kernel
    def reverse(x: Array, count: Array):
        qd.loop_config(block_dim=64)
        for i in range(count[0]):
            staged = qd.simt.block.SharedArray(64, qd.i32)
            staged[qd.simt.block.thread_idx()] = qd.simt.block.global_thread_idx()
            qd.simt.block.sync()
            x[i] = staged[63 - qd.simt.block.thread_idx()]

    x = np.zeros(300 * 1024, np.int32)
    reverse(x, np.array([len(x)], np.int32))
    np.testing.assert_array_equal(x, np.arange(len(x)).reshape(-1, 64)[:, ::-1].ravel())


def test_host_arrays_keep_their_strides_and_their_overlap():
    @qd.kernel
    def add(first: Array, second: Array, source: Array):
        for i in first:
            first[i] += source[i]
            second[i] += 100

    data, source = np.zeros(2001, np.int16), np.arange(2000, dtype=np.int16)[::-2]
    source.flags.writeable = False
    wanted = data.copy()
    wanted[1::2] += source
    wanted[501:1501] += 100
    add(data[1::2], data[501:1501], source)
    np.testing.assert_array_equal(data, wanted)


def test_a_kernel_takes_more_arrays_than_a_launch_has_parameters():
    State = dataclasses.make_dataclass("State", [(f"a{n}", Array) for n in range(300)])

    @qd.kernel
    def spread(state: State, amount: qd.i32):
        for n in qd.static(range(3)):
            for i in range(4):
                for m in qd.static(range(n, 300, 1 + 149 * (n > 0))):
                    array = qd.static(getattr(state, f"a{m}"))
                    array[i] += amount * m + array.shape[0]

    qd.init(unrolling_limit=300)
    arrays = [qd.ndarray(qd.i32, 4) for _ in range(300)]
    for amount in (1, 10):
        spread(State(*arrays), amount)
    repeats = [1 + (m in (1, 2, 151, 152)) for m in range(300)]
    assert [array[3] for array in arrays] == [(11 * m + 8) * repeats[m] for m in range(300)]


def test_memory_that_is_freed_under_queued_launches_is_not_reused_too_soon():
    @qd.kernel
    def accumulate(total: Array, part: Array):
        for i in total:
            total[i] += part[i] + 1

    total = qd.ndarray(qd.i32, 1000)
    for step in range(700):
        part = qd.ndarray(qd.i32, 10_000_000 if step % 300 == 0 else 1000)
        if step % 2:
            part.fill(step)
        accumulate(total, part)
    del accumulate, part
    gc.collect()
    assert (total.to_numpy() == 700 + sum(range(1, 700, 2))).all()


def test_copies_leave_the_neighbours_in_a_tree_alone():
    byte, pair, real = qd.field(qd.u8), qd.Vector.field(2, qd.i16), qd.field(qd.f32)
    qd.root.dense(qd.i, 3).dense(qd.i, 5).place(byte, pair)
    qd.root.dense(qd.i, 15).place(real)
    real.fill(1.5)
    pair.fill([-3, 4])
    byte.from_numpy(np.arange(15))
    byte[7] = 99
    assert pair.to_numpy().tolist() == [[-3, 4]] * 15
    assert byte.to_numpy().tolist() == [*range(7), 99, *range(8, 15)]
    assert (real.to_numpy() == 1.5).all()
    with pytest.raises(ValueError, match="memory of a GPU"):
        real.to_numpy(copy=False)


def test_a_copy_may_be_larger_than_the_staging_memory():
    data = rng.integers(0, 256, 21_000_003, np.uint8)
    array = qd.ndarray(qd.u8, len(data))
    array.from_numpy(data)
    np.testing.assert_array_equal(array.to_numpy(), data)


def test_exhausted_memory_is_an_error_that_leaves_the_device_usable():
    with pytest.raises(MemoryError):
        qd.ndarray(qd.f32, (2**20, 2**20))
    assert qd.ndarray(qd.f32, 3)[2] == 0


def test_prints_beyond_the_log_are_lost_with_a_notice(capsys):
    @qd.kernel
    def chatter(count: qd.i32):
        for i in range(count):
            print(qd.Vector.one(qd.u8, 15) * qd.u8(i < 0))

    chatter(140_000)
    *lines, notice = capsys.readouterr().out.splitlines()
    assert len(lines) == 2**21 // 16 and len(set(lines)) == 1 and "the rest is lost" in notice
    chatter(2)
    assert capsys.readouterr().out.splitlines() == lines[:2]


def test_a_failed_check_stops_the_later_tasks_and_not_the_next_launch():
    qd.init(debug=True)

    @qd.kernel
    def guarded(x: Array, at: qd.i32) -> qd.i32:
        total = 0
        for _ in range(1000):
            total += x[at]
        for i in x:
            x[i] += 1
        return total

    x = qd.ndarray(qd.i32, 8)
    with pytest.raises(qd.QuadrantsAssertionError, match=r"got index \[-1000000000\]"):
        guarded(x, -(10**9))
    assert [guarded(x, 0), guarded(x, 0)] == [0, 1000]


def test_a_loop_loads_nothing_after_its_last_iteration():
    @qd.kernel
    def gather(x: Array, count: qd.i32) -> qd.i32:
        total, j = 0, 0
        while j < count:
            total += x[j * -(2**29)] + 1
            j += 1
        return total

    assert [gather(qd.ndarray(qd.i32, 1), count) for count in (0, 1)] == [0, 1]


def test_what_cannot_run_is_refused_at_its_line():
    @qd.real_func
    def depth(n: qd.i32) -> qd.i32:
        return 0 if n == 0 else depth(n - 1) + 1

    @qd.kernel
    def recurse(n: qd.i32) -> qd.i32:
        return depth(n)

    with pytest.raises(
        qd.QuadrantsCompilationError, match=r"test_gpu.py:\d+: a recursive function cannot run on a GPU"
    ):
        recurse(3)


@pytest.mark.vulkan_only
def test_an_integer_power_is_accurate_under_fast_math():
    @qd.kernel
    def power(x: qd.f32, n: qd.i32) -> qd.f32:
        return x**n

    assert [power(-6.5, n) for n in range(-10, 10)] == pytest.approx([(-6.5) ** n for n in range(-10, 10)], rel=1e-6)


def test_large_copies_between_containers():
    data = rng.random((300, 401, 2), np.float32)
    source, target = qd.Vector.field(2, qd.f32, (300, 401)), qd.Vector.field(2, qd.f32, (300, 401), offset=(-3, 5))
    source.from_numpy(data)
    target.copy_from(source)
    np.testing.assert_array_equal(target.to_numpy(), data)
    line, other = qd.ndarray(qd.f32, data.size), qd.ndarray(qd.f32, data.size)
    line.from_numpy(data.ravel()[::-1])
    other.copy_from(line)
    other[1000:].copy_from(other[:-1000])
    np.testing.assert_array_equal(other.to_numpy()[1000:], data.ravel()[::-1][:-1000])


def test_a_chain_of_tests_that_becomes_a_jump_table():
    @qd.kernel
    def dispatch(kinds: Array, out: Array):
        for i in kinds:
            kind = kinds[i]
            if kind == 0:
                out[0, i] = i
            elif kind == 1:
                out[1, i] += 7
            elif kind == 2:
                qd.atomic_add(out[2, 0], 1)
            elif kind == 3:
                qd.atomic_max(out[3, 0], i)
            elif kind == 4:
                qd.atomic_xor(out[4, 0], i)

    out = np.zeros((5, 6), np.int32)
    dispatch(np.int32([9, 4, 3, 2, 1, 0]), out)
    assert out[:, 0].tolist() == [0, 0, 1, 2, 1] and out[:2, 4:].tolist() == [[0, 5], [7, 0]]


def test_a_loop_whose_limit_another_argument_might_overlap():
    @qd.kernel
    def fill(lengths: qd.types.NDArray, rows: qd.types.NDArray):
        for i in lengths:
            for j in range(8):
                if j < lengths[i]:
                    rows[i, j] = 1

    lengths, rows = np.arange(5, dtype=np.int32), np.zeros((5, 8), np.int32)
    fill(lengths, rows)
    assert rows.sum(axis=1).tolist() == lengths.tolist()


def test_a_gradient_finds_a_host_array_after_its_tape_has_grown():
    x, total = qd.field(qd.f32, 8, needs_grad=True), qd.field(qd.f32, (), needs_grad=True)

    @qd.kernel
    def square_often(rounds: qd.types.NDArray):
        for i in rounds:
            value = x[i]
            for _ in range(rounds[i]):
                value *= value
            total[None] += value

    rounds = np.arange(8, dtype=np.int32)
    x.fill(1)
    total.grad[None] = 1
    square_often.grad(rounds)
    assert x.grad.to_numpy().tolist() == (2**rounds).tolist()


def test_narrowing_to_f16_rounds_to_the_nearest_even_when_it_is_undone():
    @qd.kernel
    def round_trip(x: qd.types.NDArray, y: qd.types.NDArray):
        for i in x:
            y[i] = qd.f32(qd.f16(x[i]))

    # Every normal number, the tie after it, and the neighbours of that tie.
    halves = np.arange(0x400, 0x7C00, dtype=np.uint16).view(np.float16).astype(np.float32).view(np.uint32)
    sizes = (halves[:, None] + np.uint32([0, 0xFFF, 0x1000, 0x1001])).view(np.float32).ravel()
    x = np.concatenate([sizes, -sizes, np.float32([0, 1e-9, 1e30, 3e38, np.inf, -np.inf, np.nan])])
    y = np.zeros_like(x)
    round_trip(x, y)
    with np.errstate(over="ignore"):
        np.testing.assert_array_equal(y, x.astype(np.float16).astype(np.float32))
