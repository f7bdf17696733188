"""Inheritance, member names, changes and pickles of struct types."""

from __future__ import annotations

import copy
import pickle
import subprocess
import sys
from typing import ClassVar

import cloudpickle
import numpy as np
import pytest

import quadrants as qd

real = qd.f32


class Named:
    kinds: ClassVar[int] = 3
    tag: qd.i8


@qd.dataclass
class Body:
    mass: float
    speed: float

    @qd.func
    def energy(self):
        return self.mass * self.speed**2 / 2

    @qd.func
    def _doubled(self):
        return 2 * self.energy()

    def momentum(self):
        return self.mass * self.speed


@qd.dataclass
class Rolling(Body):
    speed: qd.f64


@qd.dataclass
class Spinning(Body, Named):
    spin: qd.math.vec2

    @qd.func
    def energy(self):
        return Body.energy(self) + self.spin.norm_sqr()


@qd.kernel
def doubled(bodies: qd.template()) -> qd.f32:
    return bodies[0]._doubled()


def test_members_and_methods_are_inherited(backend):
    assert list(Spinning.members) == ["tag", "mass", "speed", "spin"]
    assert Rolling.members == {"mass": qd.f32, "speed": qd.f64}
    bodies = Spinning.field(1)
    bodies[0] = Spinning(7, 2, 3, [1, 2])
    assert doubled(bodies) == 2 * (9 + 5) and bodies[0].momentum() == 6


def test_bases_follow_pythons_order():
    @qd.dataclass
    class Both(Rolling, Spinning):
        pass

    Made = qd.types.struct(first=qd.i32)

    @qd.dataclass
    class Longer(Made):
        second: qd.i32

    assert Both.energy is Spinning.energy and Both.members["speed"] is qd.f64
    assert list(Longer(1, 2)) == [1, 2]


def test_a_default_in_a_base_is_refused():
    class Base:
        mass: float = 1

    with pytest.raises(qd.QuadrantsSyntaxError, match=r"Default value.*Base\.mass"):
        qd.dataclass(type("Derived", (Base,), {}))


def test_postponed_annotations_mean_what_they_meant_where_they_were_written():
    def decorate(cls, real=qd.i8):
        return qd.dataclass(cls)

    def make(real):
        def inner():
            class Plain:
                first: real

            class Namespace:
                @decorate
                class Made(Plain):
                    second: qd.types.vector(2, real)
                    third: "real"  # noqa: UP037

            return Namespace.Made

        return inner()

    @qd.dataclass
    class Derived(make(qd.f64)):
        fourth: real

    first, second, third, fourth = Derived.members.values()
    assert [first, second.dtype, third, fourth] == [qd.f64, qd.f64, qd.f64, qd.f32]


ATTRIBUTES = sorted({name for name in [*dir(qd.StructField), *dir(qd.Struct)] if name[0] != "_"})
ATTRIBUTES += ["items", "entries", "methods", "members", "dtype", "n", "name", "self"]


def test_a_member_can_have_any_name(backend):
    Inner = qd.types.struct(**dict.fromkeys(ATTRIBUTES, qd.f32))
    outer = qd.types.struct(inner=Inner).field(2)
    inner, numbers = outer.inner, dict(zip(ATTRIBUTES, range(100), strict=False))

    @qd.kernel
    def change():
        for i in inner:
            inner.parent[i] += 1000
            inner[i].shape += 1000
            value = Inner.cast(inner[i])
            value.to_dict += 1000
            outer[i].inner = value

    outer.fill(1)
    outer[1] = {"inner": Inner(**numbers)}
    change()
    outer.from_numpy(outer.to_numpy())
    outer.copy_from(copy.deepcopy(outer))
    expected = {name: number + 1000 * (name in ("parent", "shape", "to_dict")) for name, number in numbers.items()}
    assert outer[1].to_dict() == {"inner": expected}
    for value in (inner[1], copy.copy(inner[1]), Inner(**expected)):
        assert {name: getattr(value, name) for name in ATTRIBUTES} == expected
        assert "'field'" in repr(value)
    assert {name: getattr(inner, name)[1] for name in ATTRIBUTES} == expected
    assert outer.shape == (2,) and qd.StructField.to_numpy(inner)["fill"][0] == 1


def test_the_gradient_of_a_struct_with_a_member_called_grad():
    x = qd.types.struct(inner=qd.types.struct(grad=qd.f32, snode=qd.f32)).field(1, needs_grad=True)

    @qd.kernel
    def square():
        x[0].inner.snode = x[0].inner.grad ** 2

    x[0].inner.grad, x.grad[0].inner.snode = 3, 1
    square.grad()
    assert x.grad[0].inner.grad == x.inner.grad.grad[0] == 6 and qd.StructField.has_grad(x.inner)


def test_members_called_grad_and_shape_in_the_makers_of_fields():
    x, grid = qd.types.struct(grad=qd.f32).field(1, needs_grad=True), qd.sparse.grid({"shape": qd.i32}, (4,))
    grid[1].shape = 3
    assert qd.StructField.has_grad(x) and qd.sparse.usage(grid) == 1 / 4


def test_field_dict(backend):
    bodies = Rolling.field(2)
    assert list(bodies.field_dict) == ["mass", "speed"] and bodies.field_dict["speed"] is bodies.speed


def test_a_change_of_members_applies_to_what_is_made_afterwards(backend):
    Inner = qd.types.struct(count=qd.i32)
    Point = qd.types.struct(stress=qd.math.vec2, inner=Inner, old=qd.i8)
    before, value = Point.field(1), Point([1, 2])
    Point.members.update(stress=qd.math.mat2, heat=float)
    del Point.members["old"]
    Inner.members = {**Inner.members, "extra": qd.i32}
    after = Point.field(1)

    @qd.kernel
    def fill():
        after[0] = Point(stress=before[0].stress.outer_product(before[0].stress), inner=Inner(extra=4), heat=0.5)

    value.stress, value.old = [2, 3], 257
    before[0] = value
    fill()
    assert before[0].to_dict() == {"stress": [2, 3], "inner": {"count": 0}, "old": 1}
    assert after[0].to_dict() == {"stress": [[4, 6], [6, 9]], "inner": {"count": 0, "extra": 4}, "heat": 0.5}


def test_added_members_follow_the_default_types():
    Point = qd.types.struct(first=float)
    members = Point.members
    members["second"] = float
    assert Point.members is members and members == {"first": qd.f32, "second": qd.f32}
    qd.init(qd.cpu, default_fp=qd.f64)
    assert Point.members == {"first": qd.f64, "second": qd.f64}


def test_a_cached_kernel_sees_a_change_of_members():
    Point = qd.types.struct(size=qd.i8)

    @qd.kernel
    def wrapped(size: qd.i32) -> qd.i32:
        return Point(size).size

    assert wrapped(257) == 1
    qd.init()
    Point.members["size"] = qd.i32
    assert wrapped(257) == 257


@pytest.mark.parametrize("copied", [copy.deepcopy, lambda value: pickle.loads(pickle.dumps(value))])
def test_copies_keep_their_methods_and_their_type(backend, copied):
    bodies, value = Spinning.field(1), Spinning(7, 2, 3, [1, 2])
    bodies[0] = value
    other_bodies, other_value, Other = copied(bodies), copied(value), copied(Spinning)
    bodies.mass[0], value.spin[0] = 0, 0
    assert doubled(other_bodies) == 28 and other_value.momentum() == 6 and other_value.spin[0] == 1
    assert isinstance(other_bodies[0], Spinning) and isinstance(other_value, Spinning)
    assert Other(mass=4, speed=2).momentum() == 8


@pytest.mark.parametrize("copied", [copy.copy, copy.deepcopy])
def test_a_copy_of_a_type_has_members_of_its_own(copied):
    Other = copied(Body)
    Other.members["extra"] = int
    assert "extra" not in Body.members and Other(1, 2, 3).momentum() == 2


@pytest.mark.cpu_only
def test_a_local_type_goes_to_another_process():

    @qd.dataclass
    class Local:
        size: qd.f32

        @qd.func
        def grown(self):
            return Local(self.size + 1)

    @qd.kernel
    def grow(items: qd.template()):
        items[0] = items[0].grown()

    items = Local.field(1)
    items.size.from_numpy(np.array([2.0]))
    script = "import pickle, sys, quadrants as qd; qd.init(); f, x = pickle.load(sys.stdin.buffer); f(x); print(x[0])"
    output = subprocess.check_output([sys.executable, "-c", script], input=cloudpickle.dumps((grow, items)))
    assert output.strip() == b"{'size': 3.0}"
