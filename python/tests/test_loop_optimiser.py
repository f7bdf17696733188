"""Each transformation of loops for the CPU is made where it should be, and gives what NumPy does."""

import numpy as np
import pytest

import quadrants as qd

pytestmark = pytest.mark.cpu_only
Array = qd.types.NDArray


@pytest.fixture(autouse=True)
def four_threads():
    qd.init(arch=qd.cpu, cpu_max_num_threads=4)


def whole_numbers(*shape, dtype=np.float32):
    return np.random.default_rng(0).integers(-9, 10, shape).astype(dtype)


def remarks_of(kernel, *arguments):
    return "\n".join(kernel.inspect(*arguments).remarks())


@pytest.mark.parametrize("environments", [1, 2, 17, 300])
def test_an_ordered_batch_runs_in_lanes_and_keeps_its_bits(environments):
    @qd.kernel
    def accumulate(x: Array):
        qd.loop_config(serialize=True)
        for env in range(x.shape[1]):
            for row in range(1, x.shape[0]):
                x[row, env] += x[row - 1, env]

    x = np.random.default_rng(0).random((12, environments), np.float32)
    expected = np.cumsum(x, axis=0)
    assert (": vectorised with" in remarks_of(accumulate, x)) == (environments > 1)
    accumulate(x)
    assert (x == expected).all()


@pytest.mark.parametrize("columns", [0, 3, 40, 1001])
def test_lanes_go_along_rows(columns):
    @qd.kernel
    def sums(x: Array, out: Array):
        for i in out:
            total = 1.0
            for j in range(x.shape[1]):
                total += x[i, j]
            out[i] = total

    x, out = whole_numbers(5, columns), np.zeros(5, np.float32)
    assert "the lanes do better along an inner loop" in remarks_of(sums, x, out)
    sums(x, out)
    assert (out == 1 + x.sum(axis=1)).all()


@pytest.mark.parametrize("rows", [2, 8, 37])
def test_products_and_transposes_are_tiled(rows):
    @qd.kernel
    def product(a: Array, b: Array, c: Array, transposed: Array):
        for i, j in c:
            total = 0.0
            for k in range(a.shape[1]):
                total += a[i, k] * b[k, j]
            c[i, j] = total
        for i, j in c:
            transposed[j, i] = c[i, j]

    arrays = whole_numbers(rows, 11), whole_numbers(11, 70), np.zeros((rows, 70), "f"), np.zeros((70, rows), "f")
    remarks = remarks_of(product, *arrays)
    assert remarks.count("tiled by") == 2 and remarks.count("interchanged") == 1
    product(*arrays)
    assert (arrays[2] == arrays[0] @ arrays[1]).all() and (arrays[3] == arrays[2].T).all()


@pytest.mark.parametrize("dtype", [qd.f32, qd.f64, qd.i32, qd.i64])
def test_scatters_go_to_private_copies_and_spare_the_fields_between(dtype):
    charge, label, cells = qd.field(dtype), qd.field(qd.f32), np.random.default_rng(0).integers(0, 99, 400_000, "i")
    qd.root.dense(qd.i, 100).place(label, charge)
    label.fill(-0.0)

    @qd.kernel
    def deposit(cells: Array, counts: Array):
        for p in cells:
            charge[cells[p]] += 1
            charge[cells[p] + 1] -= 2
            counts[cells[p]] += 1

    counts, once = np.zeros(100, np.int32), np.bincount(cells, minlength=100)
    assert "a copy of its own" in remarks_of(deposit, cells, counts)
    for _ in range(5):
        deposit(cells, counts)
    assert (counts == 5 * once).all() and (charge.to_numpy() == 5 * (once - 2 * np.roll(once, 1))).all()
    assert np.signbit(label.to_numpy()).all()


def test_a_loop_to_a_vast_capacity_ends_at_its_count():
    @qd.kernel
    def total(x: Array, counts: Array, out: Array):
        for env in out:
            for i in range(qd.i64(1 << 60)):
                if i < counts[env]:
                    out[env] += x[i]

    x, counts, out = whole_numbers(50), np.int64([0, -3, 7, 50]), np.zeros(4, np.float32)
    total(x, counts, out)
    assert out.tolist() == [0, 0, x[:7].sum(), x.sum()]


def test_a_limit_that_the_loop_raises_is_read_again():
    @qd.kernel
    def grow(count: Array):
        qd.loop_config(serialize=True)
        for i in range(50):
            if i < count[0]:
                count[0] += 1

    count = np.int32([1])
    grow(count)
    assert count[0] == 51


def test_an_axis_with_a_stride_of_zero_is_one_element():
    @qd.kernel
    def step(x: Array):
        qd.loop_config(serialize=True)
        for env in range(x.shape[0]):
            value = x[env]
            for _ in qd.static(range(99)):
                value = value * 3 % 1009
            x[env] = value

    x = np.int32([1])
    step(np.lib.stride_tricks.as_strided(x, (64,), (0,)))
    assert x[0] == pow(3, 99 * 64, 1009)


def test_a_table_from_outside_the_loop_links_its_iterations():
    @qd.kernel
    def delayed(x: Array, row: int):
        last = qd.Vector.zero(qd.i32, 20)
        qd.loop_config(serialize=True)
        for env in range(x.shape[0]):
            x[env] = last[row] + x[env] ** 8
            last[row] = x[env] % 7

    x = np.ones(64, np.int32)
    delayed(x, 3)
    assert (x == np.arange(64) % 7 + 1).all()


@pytest.mark.parametrize("count", [9, 17, 33, 65])
@pytest.mark.parametrize("wide, narrow", [(qd.i32, qd.u8), (qd.i32, qd.i16), (qd.i64, qd.i16), (qd.i64, qd.i32)])
def test_a_last_step_of_one_lane_stores_no_more_than_its_element(count, wide, narrow):
    rounds, out = qd.field(qd.i32, count), qd.field(narrow, (2, count))

    @qd.kernel
    def count_up():
        qd.loop_config(serialize=True)
        for i in range(count):
            total = qd.cast(out[0, i], wide)
            for j in range(rounds[i]):
                total = (total * 3 + j) % 11
            out[0, i] = qd.cast(total, narrow)

    rounds.fill(1)
    out.fill(5)
    count_up()
    assert out.to_numpy().tolist() == [[4] * count, [5] * count]
