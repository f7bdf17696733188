"""Statements, control flow and compile-time evaluation."""

import itertools

import numpy as np
import pytest

import quadrants as qd

Array = qd.types.NDArray


def test_loops_with_exits_match_python() -> None:
    @qd.pyfunc
    def walk(n):
        total = 0
        for a in range(1, n):
            if a % 3 == 0:
                continue
            b = a
            while True:
                b = b // 2 if b % 2 == 0 else 3 * b + 1
                if b < 3:
                    break
                elif b > 40:
                    continue
                total += b
            if total > 900:
                break
        return total

    @qd.kernel
    def run(out: Array):
        for i in out:
            out[i] = walk(i)

    out = np.zeros(37, np.int32)
    run(out)
    assert out.tolist() == [walk(n) for n in range(37)]


@pytest.mark.parametrize("axes", list(itertools.permutations(range(3))))
def test_ndrange_nests_in_the_order_of_axes(axes: tuple[int, ...]) -> None:
    @qd.kernel
    def number(out: Array, first: int):
        count = 0
        qd.loop_config(serialize=True)
        for i, j, k in qd.ndrange(2, (first, first + 3), 4, axes=axes):
            out[i, j - first, k] = qd.atomic_add(count, 1)

    out = np.zeros((2, 3, 4), np.int32)
    number(out, -5)
    assert out.transpose(axes).ravel().tolist() == list(range(24))


def test_break_leaves_every_axis_of_an_ndrange() -> None:
    @qd.kernel
    def visits(limit: int) -> int:
        count = 0
        qd.loop_config(serialize=True)
        for i, j in qd.ndrange(5, 7):
            if i * j >= limit:
                break
            count += 1
        return count

    assert [visits(8), visits(99)] == [2 * 7 + 4, 35]


@pytest.mark.parametrize("bounds", [(0, 0), (5, 2), (-3, 4), (2**31 - 9, 2**31 - 1)])
def test_trip_counts(bounds: tuple[int, int]) -> None:
    @qd.kernel
    def count(first: int, end: int) -> int:
        total = 0
        for _ in range(first, end):
            total += 1
        for _i, _j in qd.ndrange((first, end), (first, end)):
            total += 100
        return total

    size = len(range(*bounds))
    assert count(*bounds) == size + 100 * size**2


def test_grouped_loop_follows_offsets() -> None:
    grid = qd.field(qd.i32, (3, 4), offset=(-1, 10))

    @qd.kernel
    def label():
        for index in qd.grouped(grid):
            grid[index] = index.dot(qd.Vector([100, 1]))

    label()
    np.testing.assert_array_equal(grid.to_numpy(), np.add.outer([-100, 0, 100], range(10, 14)))


def test_conditions_evaluate_only_what_they_need() -> None:
    calls = qd.field(qd.i32, ())

    @qd.func
    def noted(value):
        calls[None] += 1
        return value

    @qd.kernel
    def run(x: int) -> tuple[int, int, int, int]:
        return noted(x) and noted(7), noted(x) or noted(7), noted(1) if x else 2, 0 < noted(x) < noted(9)

    assert (run(0), calls[None]) == ((0, 7, 2, 0), 4)
    assert (run(3), calls[None]) == ((7, 3, 1, 1), 4 + 6)


def test_forms_of_assignment() -> None:
    @qd.kernel
    def run(x: int) -> tuple[int, int, int, qd.f64, int]:
        a = b = x
        a, b = b + 1, a - 1
        (c, _), d = qd.Vector([a, b]), 0
        wide: qd.f64 = 0.1
        d = (e := a * b) + 0.75
        return a, b, c + e, wide, d

    assert run(5) == (6, 4, 30, 0.1, 24)


def test_compile_time_containers() -> None:
    weights = {"near": 2, "far": 5}

    @qd.kernel
    def run(x: int) -> int:
        powers = [x**k for k in range(5) if k != 2]
        table = {name: weight * x for name, weight in weights.items()}
        total = table["far"]
        for position, value in qd.static(enumerate(powers)):
            if qd.static(position == 1):
                continue
            total += value
        return total + max(*powers[:2])

    assert run(3) == 15 + 1 + 27 + 81 + 3


def test_static_branch_hides_code_and_is_no_scope() -> None:
    @qd.kernel
    def pick(kind: qd.template()) -> int:
        if qd.static(kind is None):
            result = 1
        elif qd.static(kind in ("a", "b")):
            result = 2
        else:
            result = kind.missing
        return result

    assert [pick(None), pick("b")] == [1, 2]


def test_globals_are_read_once() -> None:
    scale = 2

    @qd.kernel
    def scaled(x: int) -> int:
        return scale * x

    assert scaled(4) == 8
    scale = 3
    assert scaled(4) == 8


@pytest.mark.parametrize("n", [3, 24])
def test_run_time_index_into_a_local_matrix(n: int) -> None:
    @qd.kernel
    def lattice_paths(size: int) -> qd.i64:
        ways = qd.Matrix.one(qd.i64, n, n)
        qd.loop_config(serialize=True)
        for r, c in qd.ndrange((1, size), (1, size)):
            ways[r, c] = ways[r - 1, c] + ways[r, c - 1]
        return ways[size - 1, size - 1]

    assert lattice_paths(n) == np.prod(range(n, 2 * n - 1), dtype=object) // np.prod(range(1, n), dtype=object)
