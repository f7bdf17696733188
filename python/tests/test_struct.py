"""Struct values, types and fields."""

import numpy as np
import pytest

import quadrants as qd

Body = qd.types.struct(mass=qd.f32, velocity=qd.math.vec2)
Tagged = qd.types.struct(tag=qd.u8, body=Body)


def test_constructor_converts_and_fills_with_zeros() -> None:
    value = Tagged(258, body={"mass": 2, "velocity": [1, 3]})
    assert value.to_dict() == {"tag": 2, "body": {"mass": 2.0, "velocity": [1.0, 3.0]}}
    assert Tagged().to_dict() == {"tag": 0, "body": {"mass": 0.0, "velocity": [0.0, 0.0]}}
    assert isinstance(value, Tagged)
    assert not isinstance(value, Body)


def test_wrong_members_are_refused() -> None:
    with pytest.raises(qd.QuadrantsSyntaxError, match="no member 'weight'"):
        Body(weight=1)
    with pytest.raises(qd.QuadrantsSyntaxError, match="two values"):
        Body(1, mass=2)
    with pytest.raises(AttributeError, match="mass, velocity"):
        Body().weight = 1


def test_members_come_before_helpers_of_the_same_name() -> None:
    value = qd.Struct(keys=4, cls=[1, 2])
    assert (value.keys, value.cls.y, list(value.entries)) == (4, 2, ["keys", "cls"])


@pytest.mark.parametrize("layout", [qd.Layout.AOS, qd.Layout.SOA])
def test_field_elements_write_through(layout: qd.Layout) -> None:
    items = Tagged.field(shape=3, layout=layout)
    items.fill(1)
    items[0] = Tagged(7, Body(0.5, [2, 4]))
    items[2].body.velocity.y = -8
    items[2].tag += 1
    data = items.to_numpy()
    assert data["tag"].tolist() == [7, 1, 2]
    assert data["body"]["velocity"].tolist() == [[2, 4], [1, 1], [1, -8]]
    assert items.body.mass[0] == 0.5


def test_failed_load_writes_nothing() -> None:
    bodies = Body.field(shape=2)
    with pytest.raises(ValueError, match="shape"):
        bodies.from_numpy({"mass": np.ones(2), "velocity": np.ones((2, 3))})
    assert bodies.mass.to_numpy().tolist() == [0, 0]


@pytest.mark.cpu_only
def test_only_separate_members_export_without_a_copy() -> None:
    apart, together = Body.field(shape=2, layout=qd.Layout.SOA), Body.field(shape=2)
    apart.to_numpy(copy=False)["mass"][1] = 3
    assert apart[1].mass == 3
    with pytest.raises(ValueError, match="Zero-copy not available"):
        together.to_numpy(copy=False)


def test_dataclass_methods_on_the_host_and_in_kernels() -> None:
    @qd.dataclass
    class Interval:
        low: qd.f32
        high: qd.f32

        def width(self):
            return self.high - self.low

        @qd.func
        def widened(self, margin):
            return Interval(self.low - margin, high=self.high + margin)

    intervals = Interval.field(shape=4)
    assert Interval(1, 3.5).width() == 2.5

    @qd.kernel
    def spread(seed: Interval):
        for i in intervals:
            intervals[i] = seed.widened(i)

    spread(Interval(1, 2))
    assert [intervals[i].width() for i in range(4)] == [1, 3, 5, 7]


def test_kernel_lists_the_members_of_a_struct() -> None:
    @qd.kernel
    def run(x: int) -> int:
        counts = qd.Struct(near=x, far=qd.Struct(left=10 * x))
        counts.entries["near"] += 1
        return counts.to_dict()["far"]["left"] + counts[counts.keys[0]]

    assert run(3) == 34


def test_an_unpacked_vector_is_a_member_like_any_other_and_nothing_else():
    row = qd.types.vector(3, qd.f32, unpacked=True)

    @qd.dataclass
    class Tile:
        r: row

    @qd.kernel
    def run(k: int) -> float:
        tile = Tile([1, 2, 3])
        tile.r[k] = 10
        return tile.r.sum()

    assert run(1) == 14
    for misuse in (lambda: row(1, 2, 3), lambda: row.field(shape=2), lambda: row.ndarray(2)):
        with pytest.raises(qd.QuadrantsSyntaxError, match="unpacked=True is only for a member"):
            misuse()
