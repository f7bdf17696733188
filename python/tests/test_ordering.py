"""An iteration sees its own writes in order, whatever aliases what."""

import numpy as np
import pytest

import quadrants as qd

Array = qd.types.NDArray


def test_component_stores_around_a_whole_copy() -> None:
    cells = qd.Vector.field(3, qd.i32, 3)

    @qd.kernel
    def edit():
        cells[0][0], cells[0][1], cells[0][2] = 11, 22, 33
        cells[1] = cells[0]
        cells[0][2] = 44
        cells[2] = cells[0]
        cells[0].xy = cells[0].yx

    edit()
    assert cells.to_numpy().tolist() == [[22, 11, 44], [11, 22, 33], [11, 22, 44]]


def test_one_array_for_two_parameters() -> None:
    @qd.kernel
    def grow(to: Array, source: Array, steps: int):
        for i in to:
            for _ in range(steps):
                to[i] = source[i] * 2 + 1

    x = qd.ndarray(qd.i32, 35)
    grow(x, x, 5)
    assert x.to_numpy().tolist() == [31] * 35


def test_reductions_of_two_kinds_on_one_array() -> None:
    @qd.kernel
    def in_a_row(x: Array, y: Array, count: int):
        for _ in range(count):
            x[0] += 1
            y[0] *= 2
            x[0] += 1

    @qd.kernel
    def in_a_loop(x: Array, y: Array, count: int):
        for _ in range(count):
            for _k in range(3):
                x[0] += 1
                y[0] *= 2

    for kernel, expected in [(in_a_row, 3), (in_a_loop, 14)]:
        x = qd.ndarray(qd.i32, 1)
        kernel(x, x, 1)
        assert x[0] == expected


def test_serial_loop_sees_its_store_through_a_fixed_index() -> None:
    @qd.kernel
    def stamp(cells: Array, seen: Array):
        qd.loop_config(serialize=True)
        for row in cells:
            for p in seen:
                cells[row] = 30 + p
                if row == 2:
                    seen[p] = cells[2]

    cells, seen = np.zeros(4, np.int32), np.zeros(3, np.int32)
    stamp(cells, seen)
    assert (seen.tolist(), cells.tolist()) == ([30, 31, 32], [32] * 4)


@pytest.mark.cpu_only
def test_one_thread_runs_iterations_in_order() -> None:
    qd.init(cpu_max_num_threads=1)

    @qd.kernel
    def prefix_sums(a: Array):
        for i in range(1, a.shape[0]):
            a[i] += a[i - 1]

    a = np.arange(1000, dtype=np.int32)
    prefix_sums(a)
    np.testing.assert_array_equal(a, np.arange(1000).cumsum())


def test_reassigned_vector_keeps_no_old_component() -> None:
    @qd.kernel
    def climb(p: qd.math.vec3, q: qd.math.vec3, double: bool) -> float:
        point = p
        low = point[2]
        if double:
            low *= 2
        point = q
        return point[2] - low

    assert [climb([0, 0, 3], [0, 0, 10], double) for double in (False, True)] == [7, 4]


def test_load_that_is_never_reached_touches_nothing() -> None:
    @qd.kernel
    def count(x: Array, out: Array):
        for i in x:
            for _ in range(i if i != -(2**28) else x[i]):
                out[i] += 1

    x, out = qd.ndarray(qd.i32, 3), qd.ndarray(qd.i32, 3)
    count(x, out)
    assert out.to_numpy().tolist() == [0, 1, 2]


def test_division_that_is_never_reached_is_no_error() -> None:
    qd.init(debug=True)

    @qd.kernel
    def spread(out: Array, count: int, width: qd.template()):
        for i in out:
            d = width
            if d != 0:
                out[i] = 100 // d
            for _ in range(count):
                out[i] += 50 // count

    out = np.zeros(4, np.int32)
    spread(out, 4, 8)
    spread(out, 0, 0)
    assert out.tolist() == [12 + 4 * 12] * 4


@pytest.mark.cpu_only
def test_more_points_and_elements_than_i32_holds() -> None:
    @qd.kernel
    def mark(grid: Array) -> qd.i64:
        count = qd.i64(0)
        for _i, _j in grid:
            count += 1
        for k in range(33):
            grid[1000 * k + 999, 5] = 9
        return count

    grid = np.zeros((33_000, 66_000), np.uint8)  # untouched pages cost no memory
    assert mark(grid) == grid.size
    assert grid[999::1000, 5].tolist() == [9] * 33
