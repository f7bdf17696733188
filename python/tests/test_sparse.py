"""Sparse trees, against a model made of sets and dictionaries."""

import gc
import math
import resource

import numpy as np
import pytest

import quadrants as qd

Array = qd.types.ndarray()


class Model:
    """Two fields in the last of a random chain of nodes, and what they should hold."""

    def __init__(self, rng):
        self.rank = int(rng.integers(1, 4))
        kinds = [*rng.choice(["dense", "pointer", "bitmasked"], rng.integers(0, 3)), "pointer", "dense", "bitmasked"]
        kinds = list(rng.permutation(kinds[: rng.integers(1, 5)]))
        has_list = self.rank > 1 and rng.random() < 0.4
        self.nodes, node = [], qd.root
        for depth, kind in enumerate(kinds):
            axes = [axis for axis in range(self.rank - has_list) if depth == 0 or rng.random() < 0.7] or [0]
            node = getattr(node, kind)(axes, rng.integers(1, 9 - 2 * self.rank + 2, len(axes)))
            self.nodes.append((kind, node))
        if has_list:
            node = node.dynamic([self.rank - 1], 40, chunk_size=int(rng.integers(1, 12)))
            self.nodes.append(("dynamic", node))
        self.origin = rng.integers(-3, 4, self.rank)
        self.small = qd.field(qd.u8)
        self.pair = qd.Vector.field(2, [qd.i32, qd.f64][rng.integers(2)])
        node.place(self.small, self.pair, offset=self.origin)
        self.shape = np.array(self.pair.shape)
        self.active, self.lengths, self.values = set(), {}, np.zeros(self.shape)

    def cell(self, depth, point):
        shape = self.nodes[depth][1].shape
        return tuple(int(at) // (whole // own) for at, whole, own in zip(point, self.shape, shape, strict=False))

    def add(self, point, amount):
        self.values[tuple(point)] += amount
        self.active |= {(depth, self.cell(depth, point)) for depth in range(len(self.nodes))}
        self.lengths[tuple(point[:-1])] = max(self.lengths.get(tuple(point[:-1]), 0), point[-1] + 1)

    def is_active(self, point):
        if self.nodes[-1][0] == "dynamic":
            return point[-1] < self.lengths.get(tuple(point[:-1]), 0)
        sparse = [depth for depth, (kind, _) in enumerate(self.nodes) if kind != "dense"]
        return all((depth, self.cell(depth, point)) in self.active for depth in sparse)

    def deactivate(self, depth, cells):
        is_list = self.nodes[depth][0] == "dynamic"
        doomed = {tuple(cell[:-1] if is_list else cell) for cell in cells}
        for point in np.ndindex(*self.shape):
            if (point[:-1] if is_list else self.cell(depth, point)) in doomed:
                self.values[point] = 0
                self.lengths.pop(point[:-1], None)
                self.active -= {(below, self.cell(below, point)) for below in range(depth, len(self.nodes))}


@pytest.mark.parametrize("seed", range(24))
def test_random_trees_match_the_model(seed):
    rng = np.random.default_rng(seed)
    model = Model(rng)
    small, pair, rank, origin = model.small, model.pair, model.rank, qd.Vector(model.origin.tolist())

    @qd.kernel
    def add(points: Array):
        for k in range(points.shape[0]):
            at = qd.Vector([points[k, axis] for axis in qd.static(range(rank))]) + origin
            pair[at][k % 2] += k + 1
            small[at] = 7

    @qd.kernel
    def deactivate(node: qd.template(), cells: Array):
        for k in range(cells.shape[0]):
            qd.deactivate(node, [cells[k, axis] for axis in qd.static(range(len(node.shape)))])

    @qd.kernel
    def survey(visits: Array, sums: Array):
        for at in qd.grouped(pair):
            visits[at - origin] += 1
            sums[at - origin] = pair[at].sum()

    @qd.kernel
    def list_in_order(points: Array) -> qd.i32:
        count = 0
        qd.loop_config(serialize=True)
        for at in qd.grouped(pair):
            if count == points.shape[0]:
                break
            for axis in qd.static(range(rank)):
                points[count, axis] = at[axis] - origin[axis]
            count += 1
        return count

    sparse = [depth for depth, (kind, _) in enumerate(model.nodes) if kind != "dense"]
    for _ in range(4):
        points = rng.integers(0, model.shape, (int(rng.integers(1, 60)), rank), dtype=np.int32).repeat(3, 0)
        add(points)
        for k, point in enumerate(points):
            model.add(point, k + 1)
        if sparse:
            depth = rng.choice(sparse)
            cells = np.array([model.cell(depth, point) for point in points[::12]] * 2, np.int32)
            deactivate(model.nodes[depth][1], cells)
            model.deactivate(depth, cells.tolist())
        visits, sums = np.zeros(model.shape, np.int32), np.zeros(model.shape)
        survey(visits, sums)
        assert visits.ravel().tolist() == [model.is_active(point) for point in np.ndindex(*model.shape)]
        assert np.array_equal(sums, model.values)
        active = np.argwhere(visits)
        for room in (len(active) + 1, len(active) // 2):
            listed = np.zeros((room, rank), np.int32)
            assert np.array_equal(listed[: list_in_order(listed)], active[:room])
    assert np.array_equal(pair.to_numpy().sum(-1), model.values)
    assert np.array_equal(small.to_numpy(), 7 * (model.values != 0))


@pytest.mark.parametrize("seed", range(12))
def test_a_serial_loop_finds_scattered_blocks_in_order(seed):
    rng = np.random.default_rng(seed)
    x, node = qd.field(qd.i32), qd.root
    for kind in rng.permutation(["pointer", "bitmasked", "dense", "pointer"]):
        node = getattr(node, kind)(qd.ijk, [rng.integers(1, 3), rng.integers(1, 4), rng.integers(3, 8)])
    origin = rng.integers(-50, 50, 3)
    node.place(x, offset=origin)
    points = np.unique(rng.integers(0, x.shape, (12, 3)) + origin, axis=0)
    for point in points.tolist():
        x[tuple(point)] = 1

    @qd.kernel
    def list_in_order(found: Array):
        count = 0
        qd.loop_config(serialize=True)
        for i, j, k in x:
            if x[i, j, k] == 1:
                found[count, 0], found[count, 1], found[count, 2] = i, j, k
                count += 1

    found = np.zeros_like(points, np.int32)
    list_in_order(found)
    assert np.array_equal(found, points)


def line(blocks=16, leaf=8, dtype=qd.i32):
    x, node = qd.field(dtype), qd.root.pointer(qd.i, blocks)
    node.dense(qd.i, leaf).place(x)
    return x, node


@qd.kernel
def count(x: qd.template()) -> qd.i32:
    total = 0
    for _ in qd.grouped(x):
        total += 1
    return total


@pytest.mark.parametrize("threads", [1, 2])
def test_a_loop_does_not_visit_the_blocks_that_it_activates(threads):
    qd.init(arch=qd.cfg.arch, cpu_max_num_threads=threads)
    x, node = line()

    @qd.kernel
    def dilate():
        for i in x:
            x[i + 8] += 1

    x[3] = 0
    dilate()
    dilate()
    assert (count(x), count(node)) == (24, 3)
    assert x.to_numpy()[:32:8].tolist() == [0, 2, 1, 0]


def test_host_access():
    x, node = line(dtype=qd.f32)
    x[9] = 2.5
    assert (x[9], x[100], count(x)) == (2.5, 0, 8)
    x.fill(1)
    assert x.to_numpy().sum() == 8
    x.from_numpy((np.arange(128) == 77).astype(np.float32))
    assert (x[9], x[77], count(x)) == (0, 1, 16)
    node.deactivate_all()
    assert (x[77], count(x)) == (0, 0)
    with pytest.raises(IndexError):
        x[128] = 1
    with pytest.raises(ValueError, match="Zero-copy"):
        x.to_numpy(copy=False)


def test_queries_and_serial_loops():
    x, node = line()

    @qd.kernel
    def run(out: Array):
        qd.activate(node, qd.rescale_index(x, node, [42]))
        x[100] = 5
        out[0], out[1] = qd.is_active(node, [5]), qd.is_active(node, 6)
        out[2], out[3] = qd.get_addr(x, 43) - qd.get_addr(x, 41), qd.get_addr(x, 0)
        qd.loop_config(serialize=True)
        for i in x:
            if x[i] == 5:
                break
            out[4] += 1

    out = np.zeros(5, np.int64)
    run(out)
    assert out.tolist() == [1, 0, 8, 0, 12]


def test_components_in_separate_nodes():
    v = qd.Vector.field(2, qd.u1)
    for component in range(2):
        qd.root.pointer(qd.i, 4).dense(qd.i, 4).place(v.get_scalar_field(component))

    @qd.kernel
    def run():
        for i in range(2):
            v[5 * i][i] = True

    run()
    assert np.argwhere(v.to_numpy()).tolist() == [[0, 0], [5, 1]]
    assert count(v.get_scalar_field(1)) == 4


def test_lists():
    entry = qd.types.struct(tag=qd.u8, place=qd.math.vec2)
    x, lengths = entry.field(), qd.field(qd.i32, 8)
    qd.root.dense(qd.i, 8).dynamic(qd.j, 1000, chunk_size=16).place(x)

    @qd.kernel
    def run():
        for k in range(4000):
            x[k % 7].append(entry(1, [k, -k]))
        for i in range(8):
            if i == 3:
                x[i].deactivate()
            lengths[i] = x[i].length()

    run()
    assert lengths.to_numpy().tolist() == [572, 572, 572, 0, 571, 571, 571, 0]
    assert sorted(x.place.to_numpy()[2, :572, 0]) == list(range(2, 4000, 7))
    assert count(x) == x.tag.to_numpy().sum() == 3429
    qd.root.deactivate_all()
    assert count(x) == 0


def test_an_append_past_the_end_loses_nothing():
    x, node = qd.field(qd.i32), qd.root.dynamic(qd.i, 50)
    node.place(x)

    @qd.kernel
    def append(n: qd.i32) -> qd.i32:
        for _ in range(n):
            qd.append(node, [], 1)
        return qd.length(node, [])

    assert append(50) == 50
    with pytest.raises(qd.QuadrantsAssertionError, match="Append past the end"):
        append(1000)
    assert append(0) == x.to_numpy().sum() == 50


def test_an_exhausted_pool_is_an_error_and_blocks_are_reused():
    qd.init(arch=qd.cfg.arch, device_memory_GB=2**-10)
    x, node = line(blocks=4096, leaf=1024)

    @qd.kernel
    def mark(first: qd.i32, end: qd.i32):
        for block in range(first, end):
            x[block * 1024] += 1

    @qd.kernel
    def total() -> qd.i32:
        result = 0
        for i in x:
            result += x[i]
        return result

    mark(0, 200)
    with pytest.raises(qd.QuadrantsAssertionError, match="run out of memory"):
        mark(200, 4096)
    assert 200 <= total() == count(node) < 256
    for first in range(0, 4000, 200):
        node.deactivate_all()
        mark(first, first + 200)
        assert total() == count(node) == 200


def resident_bytes():
    with open("/proc/self/statm") as statistics:
        return int(statistics.read().split()[1]) * resource.getpagesize()


@pytest.mark.cpu_only
def test_memory_follows_the_active_cells():
    @qd.kernel
    def draw_shell(x: qd.template()):
        for i, j, k in qd.ndrange(*[(-290, 290)] * 3):
            if 282**2 <= i * i + j * j + k * k < 283**2:
                x[2048 + i, 2048 + j, 2048 + k] = 1

    gc.collect()
    before, x = resident_bytes(), qd.field(qd.f32)
    qd.root.pointer(qd.ijk, 32).pointer(qd.ijk, 16).bitmasked(qd.ijk, 8).place(x)
    draw_shell(x)
    assert count(x) == pytest.approx(4 * math.pi * 282.5**2, rel=0.01)
    taken = resident_bytes() - before
    assert 30e6 < taken < 150e6
    del x
    assert resident_bytes() - before < taken - 30e6


def test_sparse_grid():
    grid = qd.sparse.grid({"mass": qd.f32}, (10, 20))
    grid[3, 4].mass = 1
    assert qd.sparse.usage(grid) == pytest.approx(1 / 200)


@pytest.mark.parametrize(
    "build",
    [
        lambda: qd.root.dense(qd.i, 4).dynamic(qd.i, 4),
        lambda: qd.root.dynamic(qd.ij, 4),
        lambda: qd.root.dynamic(qd.i, 4, chunk_size=0),
        lambda: qd.root.pointer(qd.ijk, 4096),
        lambda: qd.root.bitmasked(qd.i, 0),
    ],
)
def test_impossible_trees_are_refused(build):
    with pytest.raises(qd.QuadrantsRuntimeError):
        build()


def test_gradients_flow_through_active_cells():
    x, y, loss = qd.field(qd.f32), qd.field(qd.f32), qd.field(qd.f32, (), needs_grad=True)
    qd.root.pointer(qd.i, 16).dense(qd.i, 8).place(x, y, x.grad, y.grad)
    values = np.zeros(128, np.float32)
    for i in (3, 40, 41):
        x[i] = values[i] = i / 8

    @qd.kernel
    def square():
        for i in x:
            y[i] = x[i] ** 2

    @qd.kernel
    def add_up():
        for i in y:
            loss[None] += 3 * y[i]

    with qd.ad.Tape(loss):
        square()
        add_up()
    np.testing.assert_allclose(x.grad.to_numpy(), 6 * values)


def test_a_crowd_that_activates_the_same_cells_takes_few_blocks():
    qd.init(device_memory_GB=0.01)
    value = qd.field(qd.i32)
    blocks = qd.root.pointer(qd.i, 1024)
    blocks.dense(qd.i, 1024).place(value)

    @qd.kernel
    def crowd():
        for i in range(100_000):
            value[i * 617 % 1000 * 1024] += 1

    for _ in range(2):
        crowd()
        assert value.to_numpy()[: 1000 * 1024 : 1024].tolist() == [100] * 1000
        blocks.deactivate_all()
