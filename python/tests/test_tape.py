"""What a `Tape` keeps of each launch, whose launches it records, and `grad_check` on sparse fields."""

import collections
import dataclasses
import functools
import threading
import types
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch

import quadrants as qd

Array = qd.types.NDArray[qd.f32, 1]
Gains = qd.types.struct(unused=qd.i32, pair=qd.math.vec2)
GAINS = (2.0, 3.0, 7.0)


def scalar():
    return qd.field(qd.f32, (), needs_grad=True)


def chain(make=qd.field, count=4):
    states = [make(qd.f32, 1, needs_grad=True) for _ in range(count)]
    states[0][0] = 1
    return states


def torch_tensor(value):
    return torch.tensor(value)


def element_of_field(element):
    return qd.field(element, 1)[0]


def set_first(vector, gain):
    vector[0] = gain


def set_whole(array, gain):
    array[...] = gain


# The annotation, the argument, how Python changes it in place, and where a kernel finds the number.
VALUES = {
    "0-d array": (qd.f32, lambda: np.array(0.0), set_whole, lambda value: value),
    "0-d tensor": (qd.f32, lambda: torch_tensor(0.0), set_whole, lambda value: value),
    "vector": (qd.math.vec2, lambda: qd.math.vec2(0), set_first, lambda value: value[0]),
    "list": (qd.math.vec2, lambda: [0.0, 0.0], set_first, lambda value: value[0]),
    "array": (qd.math.vec2, lambda: np.zeros(2), set_first, lambda value: value[0]),
    "element": (qd.math.vec2, lambda: element_of_field(qd.math.vec2), set_first, lambda value: value[0]),
    "rows": (qd.math.mat2, lambda: [[0.0] * 2] * 2, lambda m, gain: set_first(m[1], gain), lambda m: m[1, 0]),
    "struct": (Gains, Gains, lambda s, gain: set_first(s.pair, gain), lambda s: s.pair[0]),
    "struct element": (Gains, lambda: element_of_field(Gains), lambda s, g: set_first(s.pair, g), lambda s: s.pair[0]),
}


@pytest.mark.parametrize("passing", ["position", "keyword", "default", "member"])
@pytest.mark.parametrize("kind", VALUES)
def test_values_that_change_in_place(kind, passing):
    annotation, make, change, number = VALUES[kind]
    x, loss, value = scalar(), scalar(), make()
    Inner = dataclasses.make_dataclass("Inner", [("value", annotation)])
    Outer = dataclasses.make_dataclass("Outer", [("inner", Inner)], frozen=True)

    @qd.kernel
    def direct(given: annotation = value):
        loss[None] += number(given) * x[None]

    @qd.kernel
    def nested(outer: Outer):
        loss[None] += number(outer.inner.value) * x[None]

    outer = Outer(Inner(value))
    launch = {
        "position": lambda: direct(value),
        "keyword": lambda: direct(given=value),
        "default": direct,
        "member": lambda: nested(outer),
    }[passing]
    x[None] = 1
    with qd.ad.Tape(loss):
        for gain in GAINS:
            change(value, gain)
            launch()
        change(value, 100)
    assert loss[None] == x.grad[None] == sum(GAINS)


def test_a_list_for_a_template():
    x, loss, gains = scalar(), scalar(), []

    @qd.kernel
    def add(gains: qd.template()):
        loss[None] += gains[-1] * x[None]

    with qd.ad.Tape(loss):
        for gain in GAINS:
            gains.append(gain)
            add(gains)
    assert x.grad[None] == sum(GAINS) and gains == list(GAINS)


@pytest.mark.parametrize("slots", [False, True])
@pytest.mark.parametrize(("make", "annotation"), [(qd.ndarray, Array), (qd.field, qd.Tensor), (qd.tensor, qd.Tensor)])
def test_members_of_a_dataclass(make, annotation, slots):
    Step = dataclasses.make_dataclass("Step", [("old", annotation), ("new", annotation), ("gain", float)], slots=slots)

    @qd.kernel
    def scale(step: Step):
        step.new[0] = step.gain * step.old[0]

    states, step = chain(make), Step(None, None, 0)
    with qd.ad.Tape() as tape:
        for step.old, step.new, step.gain in zip(states, states[1:], GAINS):  # noqa: B905
            scale(step)
    states[-1].grad[0] = 1
    tape.grad()
    assert states[0].grad[0] == np.prod(GAINS)
    assert step.new is states[-1] and step.gain == GAINS[-1]


class Plain:
    pass


class Slotted:
    __slots__ = ("new", "old")


class Hidden:
    @property
    def old(self):
        return self._before

    def __getattr__(self, name):
        return vars(self)[{"new": "_after"}[name]] if name == "new" else object.__getattribute__(self, name)


def assign(holder, old, new):
    holder.old, holder.new = old, new


def by_attribute(holder):
    return holder.old, holder.new


# The holder, how Python gives it two arrays, and how a kernel finds them.
HOLDERS = {
    "plain": (Plain, assign, by_attribute),
    "slots": (Slotted, assign, by_attribute),
    "namespace": (types.SimpleNamespace, assign, by_attribute),
    "class": (lambda: type("Shared", (), {})(), lambda held, *pair: assign(type(held), *pair), by_attribute),
    "property": (Hidden, lambda held, old, new: vars(held).update(_before=old, _after=new), by_attribute),
    "getattr": (Plain, assign, lambda held: [getattr(held, name) for name in ("old", "new")]),
    "list": (list, lambda held, *pair: held.extend(pair), lambda held: (held[-2], held[-1])),
    "deque": (lambda: collections.deque(maxlen=2), lambda held, *pair: held.extend(pair), tuple),
    "dict": (dict, lambda held, old, new: held.update(a=old, b=new), lambda held: (held["a"], held["b"])),
}


@pytest.mark.parametrize("make", [qd.field, qd.ndarray])
@pytest.mark.parametrize("kind", HOLDERS)
def test_arrays_in_a_holder_of_a_data_oriented_object(kind, make):
    holder, put, find = HOLDERS[kind]

    @qd.data_oriented
    class Solver:
        @qd.func
        def triple(self):
            find(self.held)[1][0] = 3 * find(self.held)[0][0]

        @qd.kernel
        def step(self):
            self.triple()

    states, solver = chain(make), Solver()
    solver.held = holder()
    with qd.ad.Tape() as tape:
        for old, new in zip(states, states[1:], strict=False):  # noqa: RUF007
            put(solver.held, old, new)
            solver.step()
    states[-1].grad[0] = 1
    tape.grad()
    assert states[-1][0] == states[0].grad[0] == 27
    assert find(solver.held)[1] is states[-1]


@qd.data_oriented(template_primitives=False)
class Buffers:
    gain = GAINS[0]

    def __init__(self, make):
        self.old, self.new = chain(make, 2)

    def swap(self):
        self.old, self.new = self.new, self.old

    @qd.kernel
    def step(self):
        self.new[0] = self.gain * self.old[0]


@pytest.mark.parametrize("make", [qd.field, qd.ndarray, qd.tensor])
def test_buffers_that_change_places_and_numbers_that_are_read_at_each_launch(make):
    buffers = Buffers(make)
    first, second = buffers.old, buffers.new
    with qd.ad.Tape() as tape:
        for gain in (*GAINS[1:], 100.0):
            buffers.step()
            buffers.swap()
            buffers.gain = gain
    second.grad[0] = 1
    tape.grad()
    assert second[0] == first.grad[0] == np.prod(GAINS)
    assert (buffers.old, buffers.new, buffers.gain) == (second, first, 100)


def test_constants_and_globals_that_change_between_launches():
    x, other, loss, options = scalar(), scalar(), scalar(), Plain()
    first = x

    @qd.kernel
    def add(options: qd.template()):
        loss[None] += options.gain * x[None]

    x[None] = 1
    with qd.ad.Tape(loss):
        for options.gain in GAINS:
            add(options)
            x = other
    assert loss[None] == first.grad[None] == 3 * GAINS[0] and other.grad[None] == 0


def test_a_constant_that_changes_after_its_launch():
    x, loss = scalar(), scalar()

    @qd.kernel
    def add(options: qd.template()):
        loss[None] += options.gain * x[None]

    options = Plain()
    with qd.ad.Tape(loss):
        options.gain = 2
        add(options)
        options.gain = 5
    assert x.grad[None] == 2 and options.gain == 5


def test_arrays_that_are_made_when_a_kernel_first_reads_them():
    @qd.data_oriented
    class Lazy:
        def __init__(self):
            self.x, self.loss, self._second, self._others = scalar(), scalar(), None, {}

        first = functools.cached_property(lambda self: scalar())

        @property
        def second(self):
            self._second = self._second or scalar()
            return self._second

        def third(self):
            return self._others.setdefault("third", self._others.get("third") or scalar())

        @qd.kernel
        def spread(self):
            self.first[None] = 2 * self.x[None]
            self.second[None] = 3 * self.x[None]
            self.third()[None] = 7 * self.x[None]

        @qd.kernel
        def gather(self):
            self.loss[None] += self.first[None] + self.second[None] + self.third()[None]

    lazy = Lazy()
    with qd.ad.Tape() as tape:
        lazy.spread()
        lazy.gather()
    lazy.loss.grad[None] = 1
    tape.grad()
    assert lazy.x.grad[None] == sum(GAINS)


def test_the_present_state_comes_back_after_an_error():
    x = scalar()

    @qd.ad.grad_replaced
    def step(held):
        pass

    @qd.ad.grad_for(step)
    def _(held):
        raise KeyError(held.x is x)

    held = Plain()
    with pytest.raises(KeyError, match="True"), qd.ad.Tape(x):
        held.x = x
        step(held)
        held.x = None
    assert held.x is None


def test_what_no_kernel_names_is_left_alone():
    class Untouchable(list):
        def __iter__(self):
            raise AssertionError("the tape went through the scene")

    buffers = Buffers(qd.ndarray)
    buffers.scene = Untouchable()
    with qd.ad.Tape(buffers.new):
        buffers.step()
    assert buffers.old.grad[0] == GAINS[0]


@pytest.mark.parametrize("kind", [kind for kind in VALUES if kind != "array"])
def test_values_for_a_replaced_gradient(kind):
    annotation, make, change, number = VALUES[kind]
    x, loss, value = scalar(), scalar(), make()

    @qd.kernel
    def add(given: annotation):
        loss[None] += number(given) * x[None]

    replaced = qd.ad.grad_replaced(lambda given: add(given))
    qd.ad.grad_for(replaced)(lambda given: add.grad(given))
    with qd.ad.Tape(loss):
        for gain in GAINS:
            change(value, gain)
            replaced(value)
    assert x.grad[None] == sum(GAINS)


@pytest.mark.parametrize("swaps_back", [False, True])
def test_members_for_a_replaced_gradient(swaps_back):
    class Replaced(Buffers):
        @qd.ad.grad_replaced
        def advance(self):
            self.step()
            self.log.append("forward")

        if swaps_back:

            @qd.ad.grad_for(advance)
            def retreat(self):
                self.swap()
                self.step.grad()
                self.log.append("backward")
        else:

            @qd.ad.grad_for(advance)
            def retreat(self):
                self.step.grad()
                self.log.append("backward")

    buffers = Replaced(qd.ndarray)
    buffers.log, first = [], buffers.old
    with qd.ad.Tape(buffers.new):
        for buffers.gain in GAINS:
            buffers.advance()
            buffers.swap()
    assert first.grad[0] == np.prod(GAINS)
    assert buffers.log == ["forward"] * 3 + ["backward"] * 3


@qd.kernel
def square(x: Array, y: Array):
    y[0] += x[0] ** 2


def pair(value):
    x, y = (qd.ndarray(qd.f32, 1, needs_grad=True, needs_dual=True) for _ in range(2))
    x[0] = value
    return x, y


@pytest.mark.parametrize("shadow", ["grad", "dual"])
def test_another_thread_is_not_recorded(shadow):
    x, y = pair(3)
    with qd.ad.Tape(y) if shadow == "grad" else qd.ad.FwdMode(y, x), ThreadPoolExecutor(1) as pool:
        square(x, y)
        pool.submit(square, x, y).result()
        square(x, y)
    assert y[0] == 27 and (x.grad if shadow == "grad" else y.dual)[0] == 12


def test_two_threads_each_have_a_tape():
    barrier, first_has_left = threading.Barrier(2, timeout=60), threading.Event()

    def slope(value, is_last):
        x, y = pair(value)
        with qd.ad.Tape(y):
            barrier.wait()
            square(x, y)
            barrier.wait()
            if is_last:
                assert first_has_left.wait(60)
                square(x, y)
        square(x, y)
        first_has_left.set()
        return x.grad[0]

    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(slope, (3, 5), (False, True))) == [6, 20]


@pytest.mark.cpu_only
@pytest.mark.parametrize("kind", ["pointer", "bitmasked", "dynamic"])
@pytest.mark.parametrize("is_right", [True, False])
def test_grad_check_leaves_the_active_cells_as_they_are(kind, is_right):
    qd.init(default_fp=qd.f64)
    x, y, loss = qd.Vector.field(2, float), qd.field(float), qd.field(float, (), needs_grad=True)
    getattr(qd.root, kind)(qd.i, 8).place(x, x.grad, offset=-2)
    seen, spare = qd.field(int), qd.root.bitmasked(qd.i, 8)
    spare.place(y, y.grad)
    qd.root.dynamic(qd.i, 64).place(seen)

    @qd.kernel
    def energy():
        for i in x:
            y[i + 2] = (x[i] + 1).norm_sqr() + (0 if is_right else qd.stop_grad(x[i].sum()))
            qd.append(seen.parent(), [], 1)
        for i in y:
            loss[None] += y[i] * qd.length(seen.parent(), [])

    @qd.kernel
    def counts() -> tuple[int, int, int]:
        in_x, in_y = 0, 0
        for _ in x:
            in_x += 1
        for _ in y:
            in_y += 1
        return in_x, in_y, qd.length(seen.parent(), [])

    x[-2], x[-1] = [0, 0], [1, 2]
    tape = qd.ad.Tape(loss, grad_check=[x])
    if is_right:
        with tape:
            energy()
    else:
        with pytest.raises(AssertionError, match="Grad check failed"), tape:
            energy()
    assert x.grad.to_numpy()[:3].tolist() == [[4, 4], [8, 12], [0, 0]]
    assert counts() == (2, 2, 2)
