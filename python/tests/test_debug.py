"""Debug mode: checked indices, assertions, division by zero and overflow."""

import numpy as np
import pytest

import quadrants as qd

Array = qd.types.ndarray()


@pytest.fixture(autouse=True, params=[1, 2], ids=["serial", "parallel"])
def debug_mode(runtime, request):
    qd.init(debug=True, cpu_max_num_threads=request.param)


def failure(kernel, *arguments):
    with pytest.raises(qd.QuadrantsAssertionError) as caught:
        kernel(*arguments)
    return caught.value


def test_the_exception_says_who_what_and_where_and_nothing_is_written():
    @qd.func
    def mark(grid: qd.template(), row, column):
        grid[row, column] = qd.Vector([1, 2])

    @qd.kernel
    def sweep(grid: Array, reach: int):
        for row in range(3):
            if row == 2:
                mark(grid, row, reach)

    grid = qd.Vector.ndarray(2, qd.i32, (4, 5))
    error = failure(sweep, grid, 5)
    assert (error.kernel, error.tid, error.index, error.bounds) == ("sweep", 2, (2, 5), (range(4), range(5)))
    lines = [function.__wrapped__.__code__.co_firstlineno for function in (sweep, mark)]
    assert error.callstack == [("sweep", __file__, lines[0] + 4), ("mark", __file__, lines[1] + 2)]
    assert str(error).startswith("Out of bound access: kernel[sweep] tid=2, got index [2, 5] for grid")
    assert not grid.to_numpy().any()
    sweep(grid, 4)
    assert grid[2, 4].y == 2


def test_every_kind_of_memory_is_checked():
    halo, points = qd.field(qd.i32, 6, offset=-2), qd.Vector.field(3, qd.i32, ())

    @qd.kernel
    def read(kind: qd.template(), data: Array, at: qd.i64) -> int:
        small, large = qd.Vector([1, 2, 3]), qd.Vector.one(qd.i32, 40)
        return qd.static([halo, data, data[2:5], points[None], small, large][kind])[at]

    data = qd.ndarray(qd.i32, 8)
    for kind, bounds in enumerate([range(-2, 4), range(8), range(3), range(3), range(3), range(40)]):
        read(kind, data, bounds[0])
        read(kind, data, bounds[-1])
        for at in (bounds.start - 1, bounds.stop, 2**32):
            error = failure(read, kind, data, at)
            assert (error.index, error.bounds, error.tid) == ((at,), (bounds,), None)


def test_a_view_made_in_a_kernel_must_fit():
    @qd.kernel
    def last(data: Array, offset: int, size: int) -> int:
        return data[1:].subview(offset, size)[size - 1]

    data = np.arange(6, dtype=np.int32)
    assert last(data, 2, 3) == 5
    for offset, size in ((2, 4), (-1, 2), (2**31 - 1, 2)):
        assert "subview Out Of Range" in str(failure(last, data, offset, size))


def test_a_loop_with_a_break_still_has_a_thread():
    @qd.kernel
    def search(data: Array):
        qd.loop_config(serialize=True)
        for i in range(100):
            if data[i] > 0:
                break

    assert failure(search, np.zeros(7)).tid == 7


def test_an_assertion_formats_its_message_and_stops_the_kernel():
    @qd.kernel
    def guarded(data: Array, limit: float):
        assert limit < 1, f"100% sure that {limit:.2f} and {qd.Vector([1, 2]) * data[0]} are {{bad}}"
        data[1] = 1

    data = np.array([3, 0], np.int32)
    assert "100% sure that 2.50 and [3, 6] are {bad}" in str(failure(guarded, data, 2.5))
    assert data[1] == 0


@pytest.mark.cpu_only
def test_division_by_zero_is_an_error_even_in_a_recursive_function():
    @qd.real_func
    def descend(n: qd.i32) -> qd.i32:
        if n % 10 == 0:
            return 60 // n
        return descend(n - 1)

    @qd.kernel
    def run(n: int, out: Array):
        out[0] = descend(n)

    out = np.zeros(1, np.int32)
    run(24, out)
    assert "division by zero" in str(failure(run, 4, out))
    assert out[0] == 3


@pytest.mark.parametrize("dtype", [qd.i8, qd.u16, qd.i32, qd.u64])
def test_overflow_is_printed_and_the_kernel_goes_on(dtype, capsys):
    @qd.kernel
    def arithmetic(a: dtype, b: dtype) -> dtype:
        total = a + b
        return total * b

    largest = int(np.iinfo(dtype.numpy).max)
    assert arithmetic(largest - 1, 1) == largest
    assert capsys.readouterr().out == ""
    assert arithmetic(largest, 1) == np.iinfo(dtype.numpy).min
    printed = capsys.readouterr().out
    assert "Addition overflow detected" in printed and "total = a + b" in printed and "Multiplication" not in printed


def test_bounds_can_be_checked_without_assertions():
    qd.init(check_out_of_bound=True)

    @qd.kernel
    def poke(data: Array, at: int):
        assert qd.atomic_add(data[0], 1) < 0
        data[at] = 9

    data = np.zeros(3, np.int32)
    poke(data, 2)
    assert data.tolist() == [1, 0, 9]
    assert failure(poke, data, 3).index == (3,)
