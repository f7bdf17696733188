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


@pytest.mark.parametrize("components", [5, 8, 9, 19, 27])
@pytest.mark.parametrize("threads", [1, 4])
def test_a_lattice_streams_and_bounces_in_lanes(components, threads):
    qd.init(arch=qd.cpu, cpu_max_num_threads=threads)
    rows, columns = 3, 77
    old, new = (qd.Vector.field(components, qd.f32, (rows, columns)) for _ in range(2))
    solid = qd.field(qd.i32, (rows, columns))

    @qd.kernel
    def stream():
        for i, j in old:
            f = qd.Vector([old[i, (j - k % 3 + 1) % columns][k] for k in qd.static(range(components))])
            if solid[i, j]:
                for k in qd.static(range(components)):
                    new[i, j][components - 1 - k] = f[k]
            else:
                for k in qd.static(range(components)):
                    new[i, j][k] = 2 * f[k] + f.sum()

    start, is_solid = whole_numbers(rows, columns, components), whole_numbers(rows, columns) > 5
    old.from_numpy(start)
    solid.from_numpy(is_solid.astype(np.int32))
    stream()
    f = np.stack([np.roll(start[..., k], k % 3 - 1, 1) for k in range(components)], -1)
    assert (new.to_numpy() == np.where(is_solid[..., None], f[..., ::-1], 2 * f + f.sum(-1, keepdims=True))).all()
    assert components > 9 or ": vectorised with" in remarks_of(stream)


def test_a_store_stays_in_its_branch_if_a_later_access_may_reach_it():
    @qd.kernel
    def run(x: Array, other: Array):
        for i in range(x.shape[0]):
            if other[i] > 0:
                x[i, 0] = 1
                x[i, 1] = x[i, other[i] % 2] + 10
            else:
                x[i, 1] = 2
                x[i, 0] = 3
                x[i, -other[i] % 2] = 4

    other, x = whole_numbers(50, dtype=np.int32), np.zeros((50, 2), np.int32)
    run(x, other)
    assert x.tolist() == [[[4, 2], [3, 4], [1, 11], [1, 10]][2 * (value > 0) + value % 2] for value in other]


@pytest.mark.parametrize("dtype", [qd.f32, qd.f64, qd.i32])
def test_lanes_add_rows_to_a_grid(dtype):
    grid = qd.Vector.field(3, dtype, (9, 9))

    @qd.kernel
    def deposit(cells: Array, weights: Array):
        for p in weights:
            i, j, weight = qd.cast(cells[p, 0], qd.i32), qd.cast(cells[p, 1], qd.i32), weights[p]
            for a, b in qd.static(qd.ndrange(2, 2)):
                grid[i + a, j + b] += qd.Vector([weight * (a + 1), weight * (b + 2), weight * weight + a - b])
            grid[i, j][1] += 1
            if weight > 0:
                grid[j, i][2] -= weight

    cells, weights = abs(whole_numbers(30_011, 2)) % 8, whole_numbers(30_011, dtype=np.int32)
    (i, j), expected = cells.T.astype(int), np.zeros((9, 9, 3))
    for a, b in np.ndindex(2, 2):
        np.add.at(expected, (i + a, j + b), np.stack([weights * (a + 1), weights * (b + 2), weights**2 + a - b], 1))
    np.add.at(expected, (i, j, 1), 1)
    np.add.at(expected, (j, i, 2), -np.maximum(weights, 0))
    assert ": vectorised with" in remarks_of(deposit, cells, weights)
    deposit(cells, weights)
    assert (grid.to_numpy() == expected).all()


@pytest.mark.parametrize(("cells", "most"), [(5, 3), (9, 40), (400, 12)])
def test_the_short_ranges_of_a_search_are_queued(cells, most):
    """The ranges may be empty, reversed or long, and with many cells they overflow the queue."""

    @qd.kernel
    def search(ends: Array, members: Array, values: Array, out: Array):
        for p in range(out.shape[0]):
            total, peak = 5.0, -100
            for cell in range(ends.shape[1]):
                if cell % 4 != p % 4:
                    for k in range(ends[p, cell, 0], ends[p, cell, 1]):
                        q = members[k]
                        if values[q] > -3:
                            total += values[q] * (cell % 3)
                        peak = qd.max(peak, q - k + p)
            out[p, 0], out[p, 1] = total, peak

    random = np.random.default_rng(0)
    firsts = random.integers(2, 100, (6, cells))
    ends = np.stack([firsts, firsts + random.integers(-2, most, (6, cells))], -1).astype(np.int32)
    members, values, out = random.integers(0, 30, 150).astype(np.int32), whole_numbers(30), np.zeros((6, 2), np.float32)
    assert "are queued" in remarks_of(search, ends, members, values, out)
    search(ends, members, values, out)
    for p in range(6):
        visits = [(cell, k, members[k]) for cell in range(cells) if cell % 4 != p % 4 for k in range(*ends[p, cell])]
        total = 5 + sum(values[q] * (cell % 3) for cell, _, q in visits if values[q] > -3)
        assert out[p].tolist() == [total, max([-100] + [q - k + p for _, k, q in visits])]


def test_a_range_of_constant_length_is_empty_where_its_end_wraps_around():
    @qd.kernel
    def window(firsts: Array, out: Array):
        for i in out:
            total = 0
            for k in range(firsts[i], firsts[i] + 8):
                total += k & 15
            out[i] = total

    firsts, out = np.array([0, -3, 2**31 - 9, 2**31 - 8, 2**31 - 1], np.int32), np.zeros(5, np.int32)
    window(firsts, out)
    assert out.tolist() == [sum(k & 15 for k in range(first, first + 8)) for first in firsts[:3].tolist()] + [0, 0]


def test_a_tree_of_minima_and_maxima_ignores_each_nan():
    qd.init(arch=qd.cpu, vectorize=False)

    @qd.kernel
    def clip(x: Array, out: Array):
        for i in out:
            out[i] = qd.max(qd.min(x[i, 0], x[i, 1]), qd.min(x[i, 2], x[i, 3]), qd.min(x[i, 4], 1.5))

    x = np.array([np.nan, -np.inf, 1, 2], np.float32)[np.array(list(np.ndindex(*[4] * 5)))]
    out = np.zeros(len(x), np.float32)
    clip(x, out)
    minima = [np.fmin(x[:, 0], x[:, 1]), np.fmin(x[:, 2], x[:, 3]), np.fmin(x[:, 4], 1.5)]
    np.testing.assert_array_equal(out, np.fmax.reduce(minima))


@pytest.mark.parametrize("threads", [1, 4])
def test_a_chain_of_updates_and_a_sum_is_one_loop(threads):
    qd.init(arch=qd.cpu, cpu_max_num_threads=threads)

    @qd.kernel
    def step(x: Array, v: Array) -> qd.f32:
        energy = 0.0
        for i in x:
            v[i] -= x[i]
        for i in x:
            x[i] += 2 * v[i]
        for i in x:
            energy += v[i] * v[i]
        return energy

    x, v = whole_numbers(2, 1001)
    expected_v = v - x
    expected_x = x + 2 * expected_v
    assert remarks_of(step, x, v).count("fused with the loop before it") == 2
    assert step(x, v) == (expected_v**2).sum()
    assert (v == expected_v).all() and (x == expected_x).all()


def test_loops_are_not_fused_for_arguments_that_overlap():
    @qd.kernel
    def step(x: Array, y: Array, out: Array):
        for i in out:
            x[i] = i
        for i in out:
            out[i] = x[i] + y[i]

    memory, out = np.zeros(101, np.int32), np.zeros(100, np.int32)
    step(np.zeros(100, np.int32), np.ones(100, np.int32), out)
    assert (out == np.arange(100) + 1).all()
    step(memory[:100], memory[1:], out)
    assert (out == memory[:100] + memory[1:]).all()


def test_the_updates_of_a_staggered_grid_are_fused_only_where_they_read_no_neighbour_of_each_other():
    n = 67
    e, hx, hy = (qd.field(qd.f32, (n, n)) for _ in range(3))
    start = whole_numbers(n, n)
    e.from_numpy(start)

    @qd.kernel
    def step():
        for i, j in qd.ndrange(n, n - 1):
            hx[i, j] -= e[i, j + 1] - e[i, j]
        for i, j in qd.ndrange(n - 1, n):
            hy[i, j] += e[i + 1, j] - e[i, j]
        for i, j in qd.ndrange((1, n), (1, n)):
            e[i, j] += hy[i - 1, j] + hx[i, j - 1]

    assert remarks_of(step).count("fused") == 1
    step()
    across, down = np.pad(-np.diff(start, axis=1), ((0, 0), (0, 1))), np.pad(np.diff(start, axis=0), ((0, 1), (0, 0)))
    start[1:, 1:] += down[:-1, 1:] + across[1:, :-1]
    assert (hx.to_numpy() == across).all() and (hy.to_numpy() == down).all() and (e.to_numpy() == start).all()


@pytest.mark.parametrize("threads", [1, 4])
@pytest.mark.parametrize("environments", [7, 64, 333])
def test_a_batch_is_eliminated_in_place(environments, threads):
    qd.init(arch=qd.cpu, cpu_max_num_threads=threads)

    @qd.kernel
    def eliminate(m: Array):
        n = m.shape[0]
        for env in range(m.shape[2]):
            for pivot in range(n):
                for row in range(pivot + 1, n):
                    factor = m[row, pivot, env] / m[pivot, pivot, env]
                    for column in range(pivot, n):
                        m[row, column, env] -= factor * m[pivot, column, env]

    lower, upper = whole_numbers(2, environments, 5, 5)
    lower, upper = np.tril(lower, -1) + np.eye(5, dtype="f"), np.triu(upper, 1) + 2 * np.eye(5, dtype="f")
    matrices = (lower @ upper).transpose(1, 2, 0).copy()
    eliminate(matrices)
    assert (matrices == upper.transpose(1, 2, 0)).all()
