"""What the compiler is told about the arrays of a call: whether they are disjoint, and which are thin."""

import dataclasses

import numpy as np
import pytest

import quadrants as qd

pytestmark = pytest.mark.cpu_only

Array = qd.types.ndarray()
SIZE = 256


@qd.kernel
def step(a: Array, b: Array):
    qd.loop_config(serialize=True)
    for i in range(a.shape[0]):
        a[i] = b[i] + 1


@qd.kernel
def add(total: Array, x: Array, y: Array):
    for i in total:
        total[i] = x[i] + y[i]


def is_disjoint(kernel, *arguments):
    return "qd.disjoint" in kernel.inspect(*arguments).ir()


def compiles(kernel, *arguments):
    """Launches, and says whether that took a new version."""
    before = qd.lang.impl.get_runtime().prog.get_total_compilation_time()
    kernel(*arguments)
    return qd.lang.impl.get_runtime().prog.get_total_compilation_time() > before


def ints(*shape):
    return np.zeros(shape, np.int32)


def check_step(overlapping, memory=None):
    """Each iteration reads what the last one wrote, or else a zero. Returns whether a version was compiled."""
    memory = ints(SIZE + 1) if memory is None else memory
    compiled = compiles(step, memory[1:], memory[:-1] if overlapping else np.copy(memory[:-1]))
    assert memory[1:].tolist() == (list(range(1, SIZE + 1)) if overlapping else [1] * SIZE)
    return compiled


def test_only_what_is_written_must_be_apart():
    x, y = ints(8), ints(8)
    assert is_disjoint(add, x, y, y)
    assert not is_disjoint(add, x, x, y)
    assert is_disjoint(add, x[:4], x[4:], y[:4])
    assert not is_disjoint(add, x[:4], x[3:7], y[:4])
    assert not is_disjoint(add, x[7:3:-1], x[1:5], y[:4])
    assert is_disjoint(add, x, x[4:4], y)
    own, other = qd.ndarray(qd.i32, 8), qd.ndarray(qd.i32, 8)
    assert is_disjoint(add, own, other, other)
    assert not is_disjoint(add, own, other, own)
    assert not is_disjoint(add, own.to_numpy(copy=False), other, own)


def test_a_gpu_is_told_only_of_overlap():
    text = add.inspect(ints(4, 1)[:, 0], ints(4), ints(4)).for_target("vulkan").ir()
    assert "qd.disjoint" in text
    assert " thin " not in row_sums.inspect(ints(4, 1), ints(4)).for_target("vulkan").ir()


def test_a_shadow_counts_as_written():
    @qd.kernel
    def square(x: Array, y: Array, z: Array):
        for i in z:
            z[i] = x[i] * y[i]

    x, y, z = (qd.ndarray(qd.f32, 4, needs_grad=True) for _ in range(3))
    assert is_disjoint(square, x, x, z) and is_disjoint(square.grad, x, y, z)
    assert not is_disjoint(square.grad, x, x, z)


@pytest.mark.parametrize("first", [False, True])
def test_each_kind_of_overlap_keeps_a_version_of_its_own(first):
    kinds = [first, not first, first, not first]
    assert [check_step(overlapping) for overlapping in kinds] == [True, True, False, False]


@pytest.mark.parametrize("first", [0, 1])
def test_code_that_does_not_depend_on_overlap_serves_both(first):
    x, y = ints(8) + 1, ints(8) + 2
    calls = [(x, y, y), (x, x, y)]
    assert [compiles(add, *calls[first]), compiles(add, *calls[1 - first])] == [True, False]
    assert x.tolist() == [[6] * 8, [4] * 8][first]


@pytest.mark.parametrize("checked", ["0", "1"])
@pytest.mark.parametrize("first", [False, True])
def test_the_disk_cache_keeps_the_guard(first, checked, tmp_path, monkeypatch):
    monkeypatch.setenv("QD_CHECK_CACHE", checked)
    x, y = ints(8), ints(8)
    for overlapping, is_cached in [(first, False), (not first, False), (first, True), (not first, True)]:
        qd.init(offline_cache=True, offline_cache_file_path=tmp_path)
        check_step(overlapping)
        assert ("cache" in step.compile_times()) == is_cached
        add(x, x if overlapping else y, y)
    assert check_step(first)


def test_unaligned_arrays():
    for overlapping in (False, True, False, True):
        memory = np.zeros(4 * SIZE + 5, np.uint8)[1:].view(np.int32)
        step(memory[1:], memory[:-1] if overlapping else np.zeros(4 * SIZE + 1, np.uint8)[1:].view(np.int32))
        assert memory[-1] == (SIZE if overlapping else 1)


@pytest.mark.parametrize("library", ["numpy", "torch"])
def test_a_view_of_a_field_that_is_only_read(library):
    source = qd.field(qd.i32, SIZE + 1)

    @qd.kernel
    def follow(target: Array):
        qd.loop_config(serialize=True)
        for i in range(SIZE):
            target[i] = source[i] + 1

    view = getattr(source, f"to_{library}")(copy=False)
    apart = view[1:] * 0
    assert [compiles(follow, apart), compiles(follow, view[1:])] == [True, True]
    assert (apart[-1], source[SIZE]) == (1, SIZE)


@pytest.mark.parametrize("members", [1, 20])
def test_a_member_of_a_frozen_dataclass_that_is_only_read(members):
    names = [f"m{number}" for number in range(members)]
    State = dataclasses.make_dataclass("State", [(name, Array) for name in names], frozen=True)

    @qd.kernel
    def follow(state: State, target: Array):
        for name in qd.static(names):
            target[0] += getattr(state, name)[0]
        qd.loop_config(serialize=True)
        for i in range(SIZE):
            target[i] = state.m0[i] + 1

    state = State(*(qd.ndarray(qd.i32, SIZE + 1) for _ in names))
    apart, shifted = ints(SIZE), state.m0.to_numpy(copy=False)[1:]
    assert [compiles(follow, state, target) for target in (apart, apart, apart)] == [True, False, False]
    assert [compiles(follow, state, target) for target in (shifted, shifted)] == [True, False]
    assert (apart[-1], shifted[-1]) == (1, SIZE)


def test_a_plan_for_one_launch():
    @qd.data_oriented
    class Pair:
        def __init__(self):
            self.old, self.new = qd.ndarray(qd.i32, SIZE + 1), qd.ndarray(qd.i32, SIZE + 1)

        def swap(self):
            self.old, self.new = self.new, self.old

        @qd.kernel
        def follow(self, target: Array):
            qd.loop_config(serialize=True)
            for i in range(SIZE):
                target[i] = self.old[i] + 1
            self.swap()

    for member, last in [("old", SIZE), ("new", 1)]:
        pair = Pair()
        target = getattr(pair, member).to_numpy(copy=False)[1:]
        pair.follow(target)
        assert target[-1] == last


def test_edited_ir_never_relies_on_what_is_not_so():
    memory = ints(SIZE + 1)
    apart, overlapping = step.inspect(ints(SIZE), ints(SIZE)), step.inspect(memory[1:], memory[:-1])
    overlapping.compile(apart.ir())()
    assert memory[-1] == SIZE
    with pytest.raises(qd.QuadrantsTypeError, match=r"relies on qd\.disjoint"):
        overlapping.compile(apart.ir("layouts"), after="layouts")
    target = ints(SIZE)
    step.inspect(target, ints(SIZE)).compile(overlapping.ir("layouts"), after="layouts")()
    assert target.tolist() == [1] * SIZE


def test_edited_ir_is_checked_at_each_launch():
    @dataclasses.dataclass
    class Pair:
        a: Array
        b: Array

    @qd.kernel
    def follow(pair: Pair):
        qd.loop_config(serialize=True)
        for i in range(SIZE):
            pair.a[i] = pair.b[i] + 1

    memory = ints(SIZE + 1)
    pair = Pair(memory[1:], ints(SIZE))
    inspection = follow.inspect(pair)
    early, late = (inspection.compile(inspection.ir(stage), after=stage) for stage in ("frontend", "layouts"))
    pair.b = memory[:-1]
    early()
    assert memory[-1] == SIZE
    with pytest.raises(qd.QuadrantsTypeError, match=r"relies on qd\.disjoint"):
        late()


@qd.kernel
def row_sums(rows: Array, sums: Array):
    for i, j in rows:
        sums[i] += rows[i, j]


@pytest.mark.parametrize("kind", ["numpy", "strided", "ndarray", "column-major"])
@pytest.mark.parametrize("widths", [(1, 3, 1, 2), (3, 1, 2, 1)])
def test_a_batch_of_one_has_a_version_of_its_own(kind, widths):
    compiled = []
    for width in widths:
        data = np.arange(5 * width, dtype=np.int32).reshape(5, width)
        rows, sums = data.repeat(2, 0)[::2] if kind == "strided" else data, ints(5)
        if kind in ("ndarray", "column-major"):
            rows = qd.tensor(
                qd.i32, data.shape, backend=qd.Backend.NDARRAY, layout=(0, 1) if kind == "ndarray" else (1, 0)
            )
            rows.from_numpy(data)
        compiled.append(compiles(row_sums, rows, sums))
        assert sums.tolist() == data.sum(1).tolist()
        assert (" thin " in row_sums.inspect(rows, sums).ir()) == (width == 1)
    assert compiled == [True, True, False, False]


def test_one_axis_or_an_element_is_never_thin():
    @qd.kernel
    def first(vectors: qd.types.ndarray(qd.types.vector(1, qd.i32), 1)) -> qd.i32:
        return vectors[0][0]

    assert " thin " not in first.inspect(ints(1, 1)).ir()
    assert [compiles(first, ints(1, 1)), compiles(first, ints(4, 1))] == [True, False]


def test_edited_ir_cannot_call_a_wider_array_thin():
    with pytest.raises(qd.QuadrantsTypeError, match="@rows is thin"):
        row_sums.inspect(ints(4, 2), ints(4)).compile(row_sums.inspect(ints(4, 1), ints(4)).ir())
