"""What kernels take and return."""

import dataclasses
from typing import Final

import numpy as np
import pytest
import torch

import quadrants as qd

Array = qd.types.NDArray


@qd.kernel
def triple(to: Array, source: Array):
    for index in qd.grouped(to):
        to[index] = 3 * source[index]


@pytest.mark.parametrize(
    ("dtype", "value"),
    [
        (qd.u1, True),
        (qd.i8, -128),
        (qd.u16, 65535),
        (qd.i64, -(2**63)),
        (qd.u64, 2**64 - 1),
        (qd.f16, 0.25),
        (qd.f64, 0.1),
    ],
    ids=str,
)
def test_numbers_go_in_and_out(dtype, value) -> None:
    pair = qd.types.vector(2, dtype)

    @qd.kernel
    def echo(x: dtype, v: pair) -> tuple[dtype, pair]:
        return x, v.yx

    x, v = echo(value, [value, 0])
    assert (x, v.to_list()) == (value, [0, value])


@pytest.mark.parametrize("value", [1.5, 2**32, "3", None])
def test_unsuitable_scalar_is_refused(value) -> None:
    @qd.kernel
    def echo(count: qd.i32) -> qd.i32:
        return count

    with pytest.raises(qd.QuadrantsRuntimeTypeError, match="count"):
        echo(value)
    assert echo(np.int64(4)) == 4


def test_struct_goes_in_and_out() -> None:
    body = qd.types.struct(mass=qd.f64, state=qd.types.struct(position=qd.math.vec2, asleep=qd.u1))

    @qd.kernel
    def moved(before: body) -> body:
        after = before
        after.state.position += before.mass
        return after

    result = moved(body(2.0, {"position": [1, 5], "asleep": True}))
    assert result.to_dict() == {"mass": 2, "state": {"position": [3, 7], "asleep": True}}


@pytest.mark.parametrize(
    "view",
    [
        lambda a: a,
        lambda a: a.T,
        lambda a: a[::2, 1::3],
        lambda a: a[::-1, ::-1],
        lambda a: a[:0],
        lambda a: a[2, 3, ...],
    ],
    ids=["whole", "transposed", "stepped", "reversed", "empty", "no axes"],
)
def test_numpy_view_is_updated_in_place(view) -> None:
    data = np.arange(6 * 40, dtype=np.int32).reshape(6, 40)
    expected = data.copy()
    view(expected)[...] *= 3
    triple(view(data), view(data))
    np.testing.assert_array_equal(data, expected)


def test_torch_view_is_updated_in_place() -> None:
    data, source = torch.zeros(8, 6), torch.arange(4.0).expand(6, 4)
    triple(data[::2].T, source)
    assert data[:, 5].tolist() == [0, 0, 3, 0, 6, 0, 9, 0]


def test_read_only_array_can_only_be_read() -> None:
    frozen, out = np.broadcast_to(np.float32(2), 5), np.zeros(5, np.float32)
    triple(out, frozen)
    assert out.tolist() == [6] * 5
    with pytest.raises(ValueError, match="read-only"):
        triple(frozen, out)


def test_annotation_makes_trailing_axes_an_element() -> None:
    @qd.kernel
    def last_length(points: Array[qd.math.vec2, 1]) -> float:
        return points[points.shape[0] - 1].norm()

    assert last_length(np.array([[0, 3], [1, 4]], np.float32).T) == 5
    with pytest.raises(ValueError, match="element_shape"):
        last_length(np.zeros((2, 3), np.float32))


def test_clamped_boundary() -> None:
    @qd.kernel
    def at(a: qd.types.ndarray(boundary="clamp"), i: int) -> int:
        return a[i]

    @qd.kernel
    def corner(a: qd.types.ndarray(qd.math.mat2, boundary="clamp"), i: int) -> int:
        return a[i][i, 0]

    assert [at(np.array([4, 5, 6], np.int32), i) for i in (-9, 1, 9)] == [4, 5, 6]
    assert [corner(np.arange(12).reshape(3, 2, 2), i) for i in (-9, 1, 9)] == [0, 6, 11]


@pytest.mark.parametrize(
    ("annotation", "make"),
    [
        (Array | None, qd.ndarray),
        (Array[qd.i32, 1] | None, qd.ndarray),
        (qd.Tensor | None, qd.tensor),
        (qd.Template | None, qd.field),
        (qd.template() | None, qd.field),
    ],
)
def test_optional_array(annotation, make) -> None:
    @qd.func
    def first(array: annotation):
        return array[0] if qd.static(array is not None) else -1

    @qd.kernel
    def run(array: annotation = None) -> int:
        return first(array)

    array = make(qd.i32, 2)
    array[0] = 8
    assert [run(), run(array), run(None), run(array)] == [-1, 8, -1, 8]


def test_final_member_is_a_compile_time_value() -> None:
    @dataclasses.dataclass(frozen=True)
    class Settings:
        terms: Final[int]
        base: int

    @qd.kernel
    def series(settings: Settings) -> int:
        return sum([settings.base**k for k in qd.static(range(settings.terms))])

    assert [series(Settings(*members)) for members in ((3, 2), (4, 2), (3, 10))] == [7, 15, 111]


def test_method_needs_a_data_oriented_class() -> None:
    class Plain:
        @qd.kernel
        def run(self):
            pass

    with pytest.raises(qd.QuadrantsSyntaxError, match="decorate class Plain"):
        Plain().run()


def test_dataclass_cannot_declare_a_data_oriented_member() -> None:
    holder = dataclasses.make_dataclass("Holder", [("solver", qd.data_oriented(type("Solver", (), {})))])

    @qd.kernel
    def run(state: holder):
        pass

    with pytest.raises(TypeError, match=r"state\.solver"):
        run(holder(None))


@dataclasses.dataclass
class Inner:
    values: Array[qd.i32, 1]
    step: qd.i32


@dataclasses.dataclass
class Outer:
    inner: Inner
    total: qd.Tensor


@pytest.mark.parametrize("backend", qd.Backend)
def test_nested_dataclass_is_read_at_each_launch(backend: qd.Backend) -> None:
    @qd.func
    def scaled(inner: Inner, i):
        return inner.values[i] * inner.step

    @qd.kernel
    def accumulate(state: Outer):
        for i in state.inner.values:
            state.total[0] += scaled(state.inner, i)

    state = Outer(Inner(np.arange(4, dtype=np.int32), 1), qd.tensor(qd.i32, 1, backend=backend))
    accumulate(state)
    state.inner = Inner(np.ones(7, np.int32), 100)
    accumulate(state)
    assert state.total[0] == 706


@pytest.mark.parametrize(("template_primitives", "expected"), [(True, [2, 2]), (False, [5, 5])])
def test_data_oriented_members(template_primitives: bool, expected: list[int]) -> None:
    @qd.data_oriented(template_primitives=template_primitives)
    class Counter:
        def __init__(self):
            self.cells, self.__step = qd.ndarray(qd.i32, 3), 2

        def replace(self):
            self.cells, self.__step = qd.ndarray(qd.i32, 2), 5

        @qd.func
        def bump(self, i):
            self.cells[i] += self.__step

        @qd.kernel
        def advance(self):
            for i in self.cells:
                self.bump(i)

    counter = Counter()
    counter.advance()
    counter.replace()
    counter.advance()
    assert counter.cells.to_numpy().tolist() == expected
