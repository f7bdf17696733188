"""Calls, classes, decorators and annotations follow Python's rules, compiled and on the Python backend."""

import functools
import typing

import numpy as np
import pytest

import quadrants as qd

pytestmark = pytest.mark.usefixtures("backend")


@qd.func
def advance(cursor: qd.template()):
    cursor += 5
    return cursor


@qd.func
def difference(first, second):
    return second - first


@qd.func
def difference_by_reference(first: qd.template(), second):
    return second - first


def plain_difference(first, second):
    return second - first


def test_arguments_are_read_from_left_to_right():
    x, out = qd.field(int, ()), qd.field(int, 8)

    @qd.kernel
    def run():
        local = 0
        out[0] = difference(x[None], advance(x[None]))
        out[1] = difference(second=local, first=advance(local))
        out[2] = plain_difference(x[None], advance(x[None]))
        out[3] = qd.min(local, advance(local))
        out[4] = difference_by_reference(local, advance(local))
        out[5] = difference(x[None], qd.atomic_add(x[None], 1))
        qd.atomic_add(local, advance(x[None]))
        out[6] = local
        v = qd.Vector([1, 2])
        out[7] = difference(v, advance(v)).sum()

    run()
    assert out.to_numpy().tolist() == [5, -5, 5, 5, 0, 0, 15 + 16, 10]


def test_super_in_funcs_and_properties():
    @qd.data_oriented
    class Base:
        scale = 2

        @property
        def offset(self):
            return 1

        @qd.func
        def value(self, x):
            return self.scale * x

    class Middle(Base):
        @qd.func
        def value(self, x):
            return super().value(x) + 10

    class Other(Base):
        @qd.func
        def value(self, x):
            return 100 * super(Other, self).value(x)  # noqa: UP008

    class Leaf(Middle, Other):
        scale = 3

        @qd.kernel
        def run(self, x: int) -> int:
            return super().value(x) + super().offset

    assert Leaf().run(2) == 100 * 6 + 10 + 1


def negated(function):
    @functools.wraps(function)
    def wrapper(*args, **kwargs):
        return -function(*args, **kwargs)

    return wrapper


def test_wrappers_under_our_decorators_take_effect():
    @qd.func
    @negated
    def spring(x):
        return 3 * x

    @qd.data_oriented
    class Model:
        @qd.kernel
        @negated
        def force(self, x: int) -> int:
            return spring(x) + 1

    assert Model().force(2) == 5


def test_a_wrapper_that_cannot_be_moved_is_refused():
    with pytest.raises(qd.QuadrantsSyntaxError, match=r"above @qd\.func"):
        qd.func(functools.cache(plain_difference))


POSTPONED = """from __future__ import annotations
import dataclasses
real = qd.f32

def through_helper(function):
    real = qd.i32
    return qd.kernel(function)

def make(real):
    @dataclasses.dataclass
    class Given:
        x: real

    @qd.data_oriented
    class Solver:
        @through_helper
        def same(self, x: real, given: Given) -> real:
            total: real = x + given.x
            return total

    return Solver(), Given
"""


def test_postponed_annotations_mean_what_they_did_where_they_were_written(run_cell):
    solver, given = run_cell(POSTPONED)["make"](qd.f64)
    assert solver.same(0.1, given(0.2)) == 0.1 + 0.2


class Colour(typing.NamedTuple):
    b: float
    a: int
    r: float = 0.5


def test_a_named_tuple_keeps_its_names_and_types():
    @qd.func
    def mixed(colour):
        colour.b += 1
        return colour

    @qd.kernel
    def run(x: float) -> float:
        colour = Colour(x, 7)
        result = mixed(colour)
        return 100 * result.b + 10 * (result.a // 2) + colour.r + colour[0]

    assert run(2) == 300 + 30 + 0.5 + 2


def test_the_annotation_of_a_funcs_result_is_a_hint():
    @qd.func
    def truncated(v) -> int:
        return v

    @qd.func
    def kept(v) -> qd.math.ivec3:
        return v

    @qd.func
    def pair(v) -> tuple[int, qd.math.ivec2]:
        return v.x, v

    @qd.func
    def listed(v) -> qd.math.vec2:
        return [v.y, v.x]

    @qd.func
    def either(v) -> int | float:
        return v.x

    @qd.kernel
    def run(v: qd.math.vec2) -> qd.types.vector(5, float):
        whole, same = pair(v)
        return [truncated(v).sum(), kept(v).sum(), whole + same.x, (2 * listed(v)).x, either(v)]

    assert run(qd.math.vec2(1.5, 2.25)).to_list() == [3, 3.75, 2.5, 4.5, 1.5]


def test_host_values_keep_their_wide_types():
    far = 2**40 + 0.25
    vector, struct = qd.Vector([far, 0], qd.f64), qd.types.struct(x=qd.f64, n=qd.i64)(far, 2**20)
    narrow = qd.Vector([200, 0], qd.u8)

    @qd.kernel
    def run() -> qd.types.vector(4, qd.f64):
        v, s, small = vector, struct, narrow
        return [v.x, s.x, s.n * s.n, small.x + small.x]

    assert run().to_list() == [far, far, 2**40, 400]


@qd.func
def __halved(x):
    return x // 2


def test_private_names_in_a_class():
    @qd.data_oriented
    class Scaler:
        __extra = 1

        @qd.kernel
        def run(self, x: int) -> int:
            return __halved(x) + self.__extra

    assert Scaler().run(8) == 5


def test_the_shape_of_an_element_is_a_list():
    @qd.kernel
    def is_pair(array: qd.types.ndarray()) -> bool:
        return qd.static(array.element_shape() == [2])

    assert is_pair(qd.Vector.ndarray(2, float, 1)) and not is_pair(np.zeros(2, np.float32))
