"""Which cells of a sparse tree a loop visits, and who may activate them."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import quadrants as qd

# Each has 160 cells on one axis, and the number of them that are activated together.
TREES = {
    "pointer": (lambda root: root.pointer(qd.i, 40).dense(qd.i, 4), 4),
    "bitmasked": (lambda root: root.bitmasked(qd.i, 160), 1),
    "bitmasked blocks": (lambda root: root.dense(qd.i, 2).bitmasked(qd.i, 40).dense(qd.i, 2), 2),
    "pointer of bitmasked": (lambda root: root.pointer(qd.i, 4).bitmasked(qd.i, 40), 1),
    "two pointers": (lambda root: root.pointer(qd.i, 4).pointer(qd.i, 10).dense(qd.i, 4), 4),
}


@pytest.mark.parametrize("mode", ["parallel", "serial", "breaking", "one thread"])
@pytest.mark.parametrize("tree", TREES)
def test_a_loop_visits_the_cells_that_were_active_when_it_began(tree, mode):
    qd.init(**({"cpu_max_num_threads": 1} if mode == "one thread" else {}))
    make, block = TREES[tree]
    front, visits = qd.field(qd.i32), qd.field(qd.i32, 160)
    make(qd.root).place(front)

    @qd.kernel
    def advance():
        qd.loop_config(serialize=qd.static(mode in ("serial", "breaking")))
        for i in front:
            if qd.static(mode == "breaking") and i > 150:
                break
            visits[i] += 1
            front[i + block] = 1

    front[0] = front[76] = 1
    wanted = np.zeros(160, int)
    for step in range(1, 4):
        advance()
        for start in (0, 76):
            wanted[start : start + step * block] += 1
    np.testing.assert_array_equal(visits.to_numpy(), wanted)


@pytest.mark.parametrize("serial", [False, True])
def test_a_loop_over_lists_does_not_visit_what_it_appends(serial):
    age = qd.field(qd.i32)
    qd.root.pointer(qd.i, 3).dynamic(qd.j, 64, chunk_size=4).place(age)

    @qd.kernel
    def seed():
        for i in range(1, 3):
            for _ in range(i):
                age[i].append(1)

    @qd.kernel
    def divide():
        qd.loop_config(serialize=serial)
        for i, j in age:
            age[i].append(age[i, j] + 1)

    seed()
    for _ in range(3):
        divide()
    counts = [np.bincount(row, minlength=5)[1:].tolist() for row in age.to_numpy()]
    assert counts == [[0, 0, 0, 0], [1, 3, 3, 1], [2, 6, 6, 2]]


@pytest.mark.parametrize("serial", [False, True])
def test_a_loop_over_a_node_skips_what_it_activates(serial):
    x, visits = qd.field(qd.i32), qd.field(qd.i32, 12)
    node = qd.root.bitmasked(qd.i, 12)
    node.dense(qd.i, 3).place(x)

    @qd.kernel
    def move():
        qd.loop_config(serialize=serial)
        for block in node:
            visits[block] += 1
            qd.activate(node, [block + 1])
            qd.deactivate(node, [block])

    x[0] = x[15] = 1
    move()
    move()
    assert visits.to_numpy().nonzero()[0].tolist() == [0, 1, 5, 6]


def test_an_inner_loop_begins_anew_each_time():
    x = qd.field(qd.i32)
    qd.root.bitmasked(qd.ij, (5, 9)).place(x, offset=(-2, 3))

    @qd.kernel
    def grow(steps: int):
        qd.loop_config(serialize=True)
        for _ in range(steps):
            for i, j in x:
                x[i, j + 1] = 1

    x[-1, 3] = 1
    grow(3)
    assert np.argwhere(x.to_numpy()).tolist() == [[1, j] for j in range(4)]


@qd.kernel
def count_active(x: qd.template()) -> int:
    count = 0
    for _ in qd.grouped(x):
        count += 1
    return count


# Each has 2⁴⁰ indices or more, which would take hours to test.
HUGE_TREES = {
    "square": lambda root: root.pointer(qd.ij, 128).pointer(qd.ij, 128).pointer(qd.ij, 16).bitmasked(qd.ij, 4),
    "rows of rows": lambda root: root.pointer(qd.i, 1024).pointer(qd.i, 1024).pointer(qd.j, 1024).pointer(qd.j, 1024),
    "lists": lambda root: root.pointer(qd.i, 2048).pointer(qd.i, 2048).dynamic(qd.j, 1 << 20, chunk_size=1 << 12),
}


def huge_field(tree):
    """A field with a few positive elements, and their indices in order."""
    qd.init(device_memory_GB=0.25)
    x, points = qd.field(qd.f32), [[0, 7], [5, 3], [5, 9000], [700_001, 0], [(1 << 20) - 1, 20_000]]
    HUGE_TREES[tree](qd.root.dense(qd.i, 1)).place(x, x.grad)
    for number, point in enumerate(points):
        x[tuple(point)] = number + 1
    return x, points


@pytest.mark.parametrize("tree", HUGE_TREES)
def test_serial_and_nested_loops_over_a_huge_space_cost_their_active_cells(tree):
    x, points = huge_field(tree)
    found = np.zeros((3, len(points), 2), np.int32)

    @qd.func
    def search(found, row):
        count = 0
        for i, j in x:
            if x[i, j] > 0:
                found[row, count, 0], found[row, count, 1] = i, j
                count += 1

    @qd.kernel
    def survey(found: qd.types.ndarray()):
        for row in range(2):
            search(found, row)
        qd.loop_config(serialize=True)
        for i, j in x:
            if x[i, j] > 0:
                found[2, int(x[i, j]) - 1, 0], found[2, int(x[i, j]) - 1, 1] = i, j
                x[i, j + 100] = 5

    survey(found)
    assert found.tolist() == [points] * 3
    assert [x[i, j + 100] for i, j in points] == [5] * len(points)


@pytest.mark.parametrize("tree", HUGE_TREES)
def test_the_gradient_of_a_serial_loop_over_a_huge_space(tree):
    (x, points), loss = huge_field(tree), qd.field(qd.f32, (), needs_grad=True)

    @qd.kernel
    def multiply():
        product = 1.0
        qd.loop_config(serialize=True)
        for i, j in x:
            if x[i, j] > 0:
                product *= x[i, j]
        loss[None] = product

    multiply()
    loss.grad[None] = 1
    multiply.grad()
    assert (loss[None], [x.grad[tuple(point)] for point in points]) == (120, [120, 60, 40, 30, 24])


def test_a_serial_loop_reaches_the_end_of_the_longest_axis():
    x = qd.field(qd.i32)
    qd.root.pointer(qd.i, 1023).pointer(qd.i, 2049).pointer(qd.i, 1024).place(x)
    x[x.shape[0] - 1] = x[3] = 1

    @qd.kernel
    def last() -> qd.i32:
        last = -1
        qd.loop_config(serialize=True)
        for i in x:
            last = i
        return last

    assert last() == x.shape[0] - 1


@pytest.mark.parametrize("home", ["beside", "own tree", "dense"])
@pytest.mark.parametrize("tree", ["pointer", "pointer of bitmasked"])
def test_a_gradient_reaches_active_cells_only(tree, home):
    make, block = TREES[tree]
    x, loss = qd.Vector.field(2, qd.f32), qd.field(qd.f32, (), needs_grad=True)
    if home == "beside":
        make(qd.root).place(x, x.grad)
    else:
        make(qd.root).place(x)
        (make(qd.root) if home == "own tree" else qd.root.dense(qd.i, 160)).place(x.grad)

    @qd.kernel
    def measure():
        for i in range(160):
            loss[None] += (x[i][i % 2] + 1) ** 2

    x[41] = [5, 3]
    wanted = np.zeros((160, 2))
    for i in range(41 // block * block, (41 // block + 1) * block):
        wanted[i, i % 2] = 8 if i == 41 else 2
    for _ in range(2):
        with qd.ad.Tape(loss):
            measure()
        assert (count_active(x), count_active(x.grad)) == (block, 160 if home == "dense" else block)
        np.testing.assert_array_equal(x.grad.to_numpy(), wanted)


def test_the_gradient_of_a_store_activates_nothing():
    x, y = qd.field(qd.f32, 16, needs_grad=True), qd.field(qd.f32)
    for field in (y, y.grad):
        qd.root.pointer(qd.i, 8).dense(qd.i, 2).place(field)

    @qd.kernel
    def triple():
        for i in x:
            y[i] = 3 * x[i]

    triple()
    y.grad[5] = 2
    triple.grad()
    assert count_active(y.grad) == 2
    assert x.grad.to_numpy().tolist() == [6 * (i == 5) for i in range(16)]


def test_threads_that_use_two_trees_in_either_order_do_not_deadlock():
    fields = [qd.field(qd.i32), qd.field(qd.i32)]
    for field in fields:
        builder = qd.FieldsBuilder()
        builder.pointer(qd.i, 4).dense(qd.i, 4).place(field)
        builder.finalize()

    @qd.kernel
    def count(first: qd.template(), second: qd.template()):
        # These are not atomic, so two launches at once would lose a count.
        first[0] = first[0] + 1
        second[0] = second[0] + 1

    rounds, pairs = 500 if qd.cfg.arch == qd.cpu else 3, [(0, 1), (1, 0), (0, 0), (1, 1)]

    def work(pair):
        for _ in range(rounds):
            count(*(fields[number] for number in pair))

    with ThreadPoolExecutor(len(pairs)) as pool:
        list(pool.map(work, pairs))
    assert [field[0] for field in fields] == [4 * rounds] * 2


def test_threads_that_share_a_tree_take_turns():
    threads, share = 3, 512
    x = qd.field(qd.i32)
    blocks = qd.root.pointer(qd.i, threads * share)
    blocks.dense(qd.i, 8).place(x)

    @qd.kernel
    def fill_count_and_free(part: int) -> int:
        for i in range(part * share * 8, (part + 1) * share * 8):
            x[i] += 1
        total = 0
        for i in x:
            total += x[i] if i // (share * 8) == part else 0
        for block in range(part * share, (part + 1) * share):
            qd.deactivate(blocks, [block])
        return total

    def work(part):
        return {fill_count_and_free(part) for _ in range(300 if qd.cfg.arch == qd.cpu else 3)}

    with ThreadPoolExecutor(threads) as pool:
        assert list(pool.map(work, range(threads))) == [{share * 8}] * threads
