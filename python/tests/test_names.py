"""The user's names in IR and in the messages of bounds checks."""

import re

import pytest

import quadrants as qd


def symbols(ir, op):
    return re.findall(rf'qd\.{op} @"?([^" ]+)', ir)


def test_a_field_has_its_given_name_or_else_that_in_the_source():
    named, plain, twin = qd.field(qd.f32, 4, name="vel"), qd.field(qd.f32, 4), qd.field(qd.f32, 4, name="vel")
    particles, listed = qd.Struct.field({"mass": qd.f32}, shape=4), [qd.field(qd.f32, 4, needs_grad=True)]

    @qd.func
    def first(parameter: qd.template()):
        return parameter[0]

    @qd.kernel
    def gather(passed: qd.template()):
        passed[0] = named[0] + first(plain) + twin[0] + particles[0].mass + listed[0].grad[0]

    fields = symbols(gather.inspect(qd.field(qd.f32, 4)).ir(), "field")
    assert len(set(fields)) == len(fields)
    assert [name.split("$")[0] for name in fields] == [
        "vel",
        "plain",
        "vel",
        "particles.mass",
        "listed[0].grad",
        "passed",
    ]


def test_shadows_are_named_after_their_fields():
    x, y = qd.field(qd.f32, (), needs_grad=True), qd.field(qd.f32, (), needs_grad=True, name="loss")

    @qd.kernel
    def square():
        y[None] = x[None] ** 2

    assert symbols(square.grad.inspect().ir(), "field") == ["x", "loss", "x.grad", "loss.grad"]


def test_parameters_variables_and_indices():
    @qd.func
    def halved(amount):
        return amount / 2

    @qd.kernel
    def walk(grid: qd.types.ndarray(), step: qd.f32):
        for cell in qd.grouped(grid):
            offset, pair = qd.Vector([step, 0.0]), qd.Struct(low=1, high=2)
            for turn in range(pair.high):
                grid[cell] += halved(offset.x * turn)

    ir = walk.inspect(qd.ndarray(qd.f32, (2, 2)), 1.0).ir()
    assert symbols(ir, "param") == ["grid", "step"]
    assert re.findall(r'qd\.local "(.*?)"', ir) == ["amount", "offset.0", "offset.1", "pair.low", "pair.high"]
    assert "qd.parallel (%cell.0: i32, %cell.1: i32)" in ir
    assert "qd.for %turn: i32" in ir


@pytest.mark.parametrize(("given", "shown"), [("", "speeds"), ("vel", "vel"), ("größe: x", "größe: x")])
def test_a_bounds_error_names_the_field(given, shown):
    qd.init(arch=qd.cfg.arch, check_out_of_bound=True)
    speeds = qd.Vector.field(2, qd.f32, 4, name=given)

    @qd.kernel
    def read(i: qd.i32) -> qd.f32:
        return speeds[i].x

    with pytest.raises(qd.QuadrantsAssertionError, match=rf"^Out of bound access: .*\[9\] for {shown}, which"):
        read(9)
