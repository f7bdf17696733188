"""What is fixed when a kernel is compiled, and what is not: arrays in arguments, their contents, and Python's state."""

import dataclasses
import gc
import types
import typing
import weakref

import numpy as np
import pytest

import quadrants as qd

pytestmark = pytest.mark.filterwarnings("ignore:A dataclass for a qd.Template")
MAKERS = pytest.mark.parametrize("make", [qd.field, qd.ndarray], ids=["field", "ndarray"])


def filled(make, value, size=2):
    array = make(qd.i32, size)
    array.fill(value)
    return array


class Buffers:
    def __init__(self, old, new):
        self.old, self.new = old, new

    def swap(self):
        self.old, self.new = self.new, self.old

    def source(self):
        return self.old

    @property
    def first(self):
        return self.old[0]


# Arrays in arguments


@MAKERS
@pytest.mark.parametrize(
    "read",
    [
        "scene.buffers.old[0]",
        "scene.buffers.source()[0]",
        "scene.buffers.first",
        "getattr(scene.buffers, 'old')[0]",
        "vars(scene.buffers)['old'][0]",
        "[each for _, each in enumerate(scene.all)][0].old[0]",
        "list(scene.by_name.values())[0].old[0]",
    ],
)
def test_a_swap_between_launches_is_seen(run_cell, make, read):
    first = run_cell(f"@qd.kernel\ndef first(scene: qd.template()) -> int:\n    return {read}\n")["first"]
    scene = Buffers(None, None)
    scene.buffers = Buffers(filled(make, 1), filled(make, 2))
    scene.all, scene.by_name = [scene.buffers], {"heat": scene.buffers}
    seen = []
    for _ in range(4):
        seen.append(first(scene))
        scene.buffers.swap()
    scene.buffers.old = filled(make, 7, size=5)
    assert [*seen, first(scene)] == [1, 2, 1, 2, 7]


def test_another_ndarray_in_a_holder_or_a_list_compiles_nothing():
    @qd.kernel
    def total(scene: qd.template()) -> int:
        result = scene.old.old[0]
        for weight, array in qd.static(enumerate(scene.new)):
            result += weight * array[0]
        return result

    scene = Buffers(None, None)
    times = []
    for value in (1, 2, 3):
        scene.old, scene.new = Buffers(filled(qd.ndarray, value), None), [filled(qd.ndarray, 10 * value)] * 2
        assert total(scene) == 11 * value
        times.append(total.compile_times())
    assert times[0] == times[2]


@pytest.mark.parametrize("holder", [Buffers, lambda old, new: types.SimpleNamespace(old=old, new=new)])
def test_a_holder_that_is_replaced_brings_its_own_constants(holder):
    @qd.kernel
    def total(scene: qd.template()) -> int:
        result = 0
        for i in range(scene.old.new):
            result += scene.old.old[i]
        return result

    scene = Buffers(None, None)
    for size in (6, 3, 4):
        scene.old = holder(filled(qd.ndarray, 1, size), size)
        assert total(scene) == size


@MAKERS
def test_a_list_of_arrays_may_grow_and_shrink(make):
    @qd.kernel
    def total(scene: qd.template()) -> int:
        result = 0
        for array in qd.static(scene.old):
            result += array[0]
        return result

    scene, seen = Buffers([], None), []
    for value in (1, 10, 100):
        seen.append(total(scene))
        scene.old.append(filled(make, value))
    del scene.old[:2]
    assert [*seen, total(scene)] == [0, 1, 11, 100]


def test_an_array_may_come_where_there_was_none():
    @qd.kernel
    def first(scene: qd.template()) -> int:
        return scene.old[0] if qd.static(scene.old) else -1

    scene, seen = Buffers(None, None), []
    for scene.old in (None, filled(qd.field, 3), None):
        seen.append(first(scene))
    assert seen == [-1, 3, -1]


def test_a_shape_that_plain_python_read_is_checked():
    class Samples:
        @property
        def count(self):
            return self.values.shape[0]

    @qd.kernel
    def total(samples: qd.template()) -> int:
        result = 0
        for i in range(samples.count):
            result += samples.values[i]
        return result

    samples = Samples()
    for size in (5, 3, 4):
        samples.values = filled(qd.ndarray, 1, size)
        assert total(samples) == size


def test_a_property_that_changes_its_object_runs_at_each_read():
    class Tickets:
        count = 0

        @property
        def next(self):
            self.count += 1
            return self.count

    tickets = Tickets()

    @qd.func
    def draw():
        return tickets.next

    @qd.kernel
    def run() -> int:
        return 10 * draw() + draw()

    assert run() == 12


def test_a_plain_method_of_a_dataclass_sees_its_present_numbers():
    @dataclasses.dataclass
    class State:
        values: qd.types.NDArray
        gain: qd.i32

        def doubled(self):
            return 2 * self.gain

    @qd.kernel
    def scaled(state: State) -> int:
        return state.values[0] * state.doubled() if qd.static(isinstance(state, State)) else -1

    state = State(filled(qd.ndarray, 5), 0)
    for state.gain in (1, 2, 1):
        assert scaled(state) == 10 * state.gain


@qd.func
def double(pair: qd.template()):
    for i in pair.old:
        pair.new[i] = 2 * pair.old[i]


@MAKERS
@pytest.mark.parametrize("rounds", [2, 3])
def test_swaps_inside_a_kernel_mean_what_they_do_in_python(make, rounds):
    @qd.kernel
    def run(pair: qd.template()):
        for _ in qd.static(range(rounds)):
            double(pair)
            pair.swap()

    pair = Buffers(filled(make, 1), filled(make, 0))
    for launch in (1, 2, 3):
        run(pair)
        assert pair.old[0] == 2 ** (rounds * launch)
    pair.swap()
    pair.old.fill(3)
    run(pair)
    assert pair.old[1] == 3 * 2**rounds


def test_a_func_sees_a_closure_variable_that_python_has_changed_meanwhile():
    weight = 1

    def heavier():
        nonlocal weight
        weight *= 10

    @qd.func
    def weighted(x):
        return weight * x

    def twice_over(x):
        before = weighted(x)
        heavier()
        return before + weighted(x)

    @qd.kernel
    def run(x: int) -> int:
        first = weighted(x)
        heavier()
        return first + twice_over(x) + weight

    assert run(2) == 2 + 20 + 200 + 100


# Contents


@pytest.mark.parametrize("element", ["scalar", "vector", "struct"])
def test_plain_python_reads_and_writes_at_each_launch(element):
    x = {
        "scalar": qd.field(int, 2),
        "vector": qd.Vector.field(2, int, 2),
        "struct": qd.Struct.field({"x": int}, shape=2),
    }
    x = x[element]

    def step():
        if element == "scalar":
            x[0] += 1
            x[1] = x[0]
            return x[1]
        x[0].x += 1
        x[1] = x[0]
        return x[1].x

    @qd.kernel
    def run() -> int:
        return step()

    assert [run() for _ in range(3)] == [1, 2, 3]


def test_an_element_that_python_keeps_is_no_constant():
    x = qd.Vector.field(2, int, 1)
    element = x[0]

    @qd.kernel
    def through_global() -> int:
        return element.y + element.sum()

    @qd.kernel
    def through_template(given: qd.template()) -> int:
        return qd.static(given.y)

    for value in (1, 2):
        x[0] = value, value
        assert (through_global(), through_template(element)) == (3 * value, value)


@pytest.mark.parametrize(
    "statement",
    [
        "x.to_numpy()",
        "qd.static(x.to_numpy())",
        "x.from_numpy(np.ones(2))",
        "x.copy_from(y)",
        "np.asarray(x)",
        pytest.param("x.to_dlpack()", marks=pytest.mark.not_vulkan),  # which refuses it in any scope
        "sparse.to_numpy()",
        "sparse.from_numpy(np.ones(2))",
        pytest.param("y[0] = view[0]", marks=pytest.mark.cpu_only),
        pytest.param("y[0] = qd.static(view.sum())", marks=pytest.mark.cpu_only),
    ],
)
def test_whole_arrays_cannot_be_moved_by_the_host_inside_a_kernel(run_cell, statement):
    scope = run_cell(f"import numpy as np\n@qd.kernel\ndef run():\n    {statement}\n")
    x, sparse = filled(qd.field, 3), qd.field(int)
    qd.root.bitmasked(qd.i, 2).place(sparse)
    scope.update(x=x, y=filled(qd.field, 4), sparse=sparse, view=x.to_numpy(copy=None))
    with pytest.raises(qd.QuadrantsSyntaxError, match=r"(?s)line 4.*Python scope"):
        scope["run"]()
    assert x.to_numpy().tolist() == [3, 3]


def test_a_compiled_kernel_cannot_be_launched_by_another():
    x = filled(qd.field, 0)

    @qd.kernel
    def inner() -> int:
        x[0] += 1
        return x[0]

    @qd.kernel
    def outer() -> int:
        return qd.static(inner())

    inner()
    with pytest.raises(qd.QuadrantsSyntaxError, match="cannot call other kernels"):
        outer()
    assert x[0] == 1


@pytest.mark.parametrize(
    "test", ["flag", "not flag", "flag == 0", "1 != flag", "is_zero()", "flag and True", "bool(flag)"]
)
def test_a_whole_field_is_no_condition(run_cell, test):
    scope = run_cell(f"@qd.kernel\ndef run() -> int:\n    return 1 if {test} else 0\n")
    flag = qd.field(int, ())
    scope.update(flag=flag, is_zero=lambda: flag == 0)
    with pytest.raises(qd.QuadrantsTypeError, match=r"\[None\]"):
        scope["run"]()


# Python's state


@pytest.mark.parametrize(
    "change",
    [
        "mine.append(i)",
        "mine.pop()",
        "theirs.append(1)",
        "table.update(k=1)",
        "pair.swap()",
        "setattr(pair, 'extra', 1)",
        "next(scene.old)",
        "grow(mine)",
    ],
)
@pytest.mark.parametrize("construct", ["for i in range(n)", "if (i := n) > 0"])
def test_python_objects_cannot_change_under_run_time_control(run_cell, change, construct):
    scope = run_cell(f"@qd.kernel\ndef run(n: int):\n    mine = [0]\n    {construct}:\n        {change}\n")
    scope.update(
        scene=Buffers(iter(range(9)), None), theirs=[], table={}, pair=Buffers(1, 2), grow=lambda items: items.append(0)
    )
    with pytest.raises(qd.QuadrantsSyntaxError, match=r"(?s)line 5.*run-time branch or loop"):
        scope["run"](1)
    assert (scope["theirs"], scope["table"], scope["pair"].old) == ([], {}, 1)


def test_objects_of_the_same_iteration_and_caches_may_change():
    cache, is_on = {}, True

    def weight(k):
        return cache.setdefault(k, k + 1)

    @qd.func
    def extend(items: qd.template(), value):
        items.append(value)

    @qd.kernel
    def run(n: int) -> int:
        total, outer = 0, []
        if is_on:
            outer.append(100)
        for i in range(n):
            terms = []
            for k in qd.static(range(2)):
                terms.append(weight(k) * i)
            extend(terms, i)
            total += sum(terms)
        return total + outer[0]

    assert run(4) == 4 * 6 + 100


# Keys


class Point(typing.NamedTuple):
    x: object


@dataclasses.dataclass(frozen=True)
class Frozen:
    x: object


@dataclasses.dataclass
class Mutable:
    x: object


class AllEqual:
    __slots__ = ("__weakref__", "x")

    def __init__(self, x):
        self.x = x

    def __eq__(self, other):
        return True

    def __hash__(self):
        return 0


@pytest.mark.parametrize("record", [Point, Frozen, Mutable, AllEqual])
def test_records_are_told_apart_by_type_and_bits(record):
    @qd.kernel
    def inverse(given: qd.template()) -> float:
        x = given.x.x
        return 1 / -x

    values = [0, 0.0, -0.0, np.float32(0), np.float32(-0.0)]
    assert [inverse(record(record(x))) for x in values] == [np.inf, -np.inf, np.inf, -np.inf, np.inf]
    times = inverse.compile_times()
    assert inverse(record(record(0.0))) == -np.inf and inverse.compile_times() == times


def test_a_proxy_is_compared_as_what_it_stands_for():
    @qd.kernel
    def first(given: qd.template()) -> int:
        return given[0]

    @qd.kernel
    def member(given: qd.template()) -> int:
        return given.a

    vector, struct = qd.Vector([1, 2]), qd.Struct(a=1)
    proxies = weakref.proxy(vector), weakref.proxy(struct)
    for value in (1, 5):
        vector[0] = struct.a = value
        assert (first(proxies[0]), member(proxies[1])) == (value, value)


def test_classes_that_come_and_go_are_each_compared_by_their_own_members():
    @qd.kernel
    def member(given: qd.template(), name: qd.template()) -> int:
        return qd.static(getattr(given, name))

    for number in range(6):
        name = f"slot{number}"
        record = type("Record", (), {"__slots__": (name, "__weakref__"), "__eq__": lambda self, other: True})
        given = record()
        for value in (number, number + 10):
            setattr(given, name, value)
            assert member(given, name) == value
        remains = weakref.ref(record)
        del record, given
        qd.init(arch=qd.cpu)
        gc.collect()
        assert remains() is None


@pytest.mark.parametrize("record", [Point, Frozen, Mutable, AllEqual, lambda x: types.SimpleNamespace(x=x)])
def test_records_run_on_their_own_fields_and_let_them_go(record):
    @qd.kernel
    def first(given: qd.template()) -> int:
        return given.x[0]

    records = [record(filled(qd.field, value)) for value in (1, 2)]
    assert [first(each) for each in records] == [1, 2]
    fields = [weakref.ref(each.x) for each in records]
    del records
    gc.collect()
    assert [field() for field in fields] == [None, None]


def test_a_counter_beside_an_array_compiles_nothing():
    @qd.kernel
    def first(state: qd.template()) -> int:
        return state.values[0]

    state = types.SimpleNamespace(values=filled(qd.field, 4), frame=0)
    first(state)
    times, state.frame = first.compile_times(), 1
    assert first(state) == 4 and first.compile_times() == times


def test_keys_may_have_cycles_but_not_any_depth():
    @qd.kernel
    def head(items: qd.template()) -> int:
        return items[0]

    for value in (1, 2):
        ring = [value]
        ring.append({"back": ring})
        assert head(ring) == value
    deep = [3]
    for _ in range(100_000):
        deep = [3, deep]
    with pytest.raises(qd.QuadrantsRuntimeError, match="too deeply"):
        head(deep)
