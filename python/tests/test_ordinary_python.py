"""Valid Python means in a kernel what it means in Python. Each function here runs both ways, on the same inputs."""

import enum
import functools
import itertools
import math

import numpy as np
import pytest

import quadrants as qd

pytestmark = pytest.mark.usefixtures("backend")

TABLE = np.array(
    [[3, -1, 4, 1, -5, 9], [-2, 6, 5, -3, 5, 8], [0, 0, 7, 9, -3, 2], [-1, -2, -3, -4, -5, -6]], np.float32
)
WEIGHTS = (0.5, 2.0, -1.0)


class Phase(enum.IntEnum):
    SOLID, LIQUID, GAS = 0, 1, 2


class Scheme(enum.Enum):
    EULER, MIDPOINT = "euler", "midpoint"


def examples(*functions):
    return pytest.mark.parametrize("function", functions, ids=lambda function: function.__name__)


def check_on_rows(function):
    """`function(a, i)` as a func that a parallel loop calls, and that the top level of a kernel calls."""
    compiled = qd.func(function)

    @qd.kernel
    def run(a, out):
        for i in range(len(a)):
            out[i] = compiled(a, i)

    expected_table, table, out = TABLE.copy(), TABLE.copy(), np.zeros(len(TABLE), np.float32)
    expected = [function(expected_table, i) for i in range(len(TABLE))]
    run(table, out)
    np.testing.assert_allclose(out, expected, rtol=1e-6)
    np.testing.assert_allclose(table, expected_table, rtol=1e-6)


# Returns


def returns_of_two_types(a, i):
    if a[i, 0] > 0:
        return 1
    if a[i, 1] > 0:
        a[i, 5] = 100
        return 0.25
    a[i, 4] = 50
    return a[i, 2] / 8


def returns_from_nested_loops(a, i):
    for j in range(6):
        k = 0
        while k < j:
            if a[i, j] + a[i, k] > 9:
                return 10 * j + k
            k += 1
        a[i, j] += 1
    return -1


def returns_from_every_branch(a, i):
    if i < 2:
        if i == 0:
            return 5
        return 6
    elif i == 2:
        return 7
    else:
        return 8


def returns_from_an_endless_loop(a, i):
    j = 0
    while True:
        if j == 5 or a[i, j] > 4:
            return j
        j += 1


def returns_from_a_static_loop(a, i):
    for j in qd.static(range(6)):
        if a[i, j] > 4:
            return j
        a[i, j] = 0
    return -1


def returns_from_a_loop_over_a_tuple(a, i):
    for j in range(3):
        for weight in WEIGHTS:
            if weight * a[i, j] > 7:
                return weight + j
            a[i, 5] += 1
    for weight in WEIGHTS:
        for j in range(3, 5):
            if weight * a[i, j] > 4:
                return weight * j
            a[i, 5] += 1
    return 0.0


@examples(
    returns_of_two_types,
    returns_from_nested_loops,
    returns_from_every_branch,
    returns_from_an_endless_loop,
    returns_from_a_static_loop,
    returns_from_a_loop_over_a_tuple,
)
def test_returns(function):
    check_on_rows(function)


def test_a_func_returns_tuples_vectors_and_structs_from_branches():
    pair = qd.types.struct(low=qd.f32, high=qd.f32)

    @qd.func
    def ordered(a, b):
        if a < b:
            return (a, b), qd.Vector([a, b]), pair(a, b)
        return (b, a), qd.Vector([b, a]), pair(b, a)

    @qd.kernel
    def run(a: float, b: float):
        (low, high), vector, struct = ordered(a, b)
        return low, high, vector[0], vector[1], struct.low, struct.high

    assert run(1.5, 0.5) == run(0.5, 1.5) == (0.5, 1.5) * 3


def test_a_search_is_in_order_at_the_top_level_of_a_kernel():
    @qd.func
    def first_positive(a):
        for i in range(len(a)):
            if a[i] > 0:
                return i
        return -1

    @qd.kernel
    def run(a):
        return first_positive(a)

    assert run(np.arange(-700, 300, dtype=np.int32)) == 701


@pytest.mark.parametrize("stop_at", range(5))
def test_a_kernel_returns_between_its_loops(stop_at):
    field = qd.field(qd.i32, 40)

    @qd.func
    def double_unless(a, is_stopped):
        if is_stopped:
            return 0
        for i in range(len(a)):
            a[i] *= 2
        return 1

    @qd.kernel
    def run(a, stop_at):
        if stop_at == 0:
            return -1
        shift = a[3] + 1
        for i in range(len(a)):
            a[i] += shift
        if stop_at == 1:
            return shift
        total = double_unless(a, stop_at == 2)
        if stop_at == 3:
            return total
        for i in field:
            field[i] = a[i]
            total += a[i]
        return total

    a = np.arange(40, dtype=np.int32)
    expected = [a, a + 4, a + 4, 2 * (a + 4), 2 * (a + 4)][stop_at].copy()
    assert run(a, stop_at) == [-1, 4, expected.sum(), 1, expected.sum() + 1][stop_at]
    np.testing.assert_array_equal(a, expected)
    np.testing.assert_array_equal(field.to_numpy(), expected * (stop_at in (2, 4)))


# Loops


def ranges_with_steps(a, i):
    digits = 0
    for j in range(i, 6, 2):
        digits = 7 * digits + j
    for j in range(i, -1, -1):
        digits = 3 * digits + j
    for j in range(5, i - 2, -3):
        digits = 3 * digits + j
    return digits


def reversed_enumerated_and_zipped_ranges(a, i):
    digits = len(range(1, 2 * i, 2))
    for j in reversed(range(1, i + 3, 2)):
        digits = 7 * digits + j
    for count, j in enumerate(reversed(range(i)), 1):
        digits = 3 * digits + count * j
    for j, k in zip(range(i, 5), range(9, 0, -4)):  # noqa: B905
        digits = 2 * digits + j * k
    return digits


def ranges_as_sequences(a, i):
    digits = range(2, 9, 3)[-1] + len(list(range(4)))
    for j in range(i + 1)[::-1]:
        digits = 3 * digits + j
    for j in range(9)[7:2:-2]:
        digits = 2 * digits + j
    for j, k in itertools.product(range(2), range(3)):
        digits += k * int(a[i, j])
    return digits


def a_range_is_read_once(a, i):
    end, step, total = 9, i + 1, 0
    for j in range(0, end, step):
        end, step, total = 2, 1, total + j
    return total + end + step


def else_of_loops(a, i):
    found = 0
    for j in range(6):
        if a[i, j] > 6:
            break
    else:
        found += 1
    k = 0
    while k < 3:
        k += 1
        if a[i, k] == 5:
            break
    else:
        found += 10
    for j in range(2):
        found += 100 * j
    else:
        found += 1000
    return found


def else_continues_the_outer_loop(a, i):
    count = 0
    for j in range(6):
        for k in range(j):
            if a[i, k] > a[i, j]:
                break
            if a[i, k] == 7:
                return 50 + count
        else:
            continue
        count += 1
    return count


def a_variable_from_break_and_else(a, i):
    for j in range(6):
        if a[i, j] > 4:
            position = j
            break
    else:
        position = -1
    return position


def exits_from_loops_over_values(a, i):
    total = 0.0
    for position, entry in enumerate(a[i, 0:5]):
        if entry < -2:
            continue
        total += position * entry
        if total > 10:
            break
        total += 0.5
    else:
        total -= 100
    for left, right in zip(reversed(a[i, 1:4]), WEIGHTS):  # noqa: B905
        left += 1
        total = 2 * total + left * right
    return total


@examples(
    ranges_with_steps,
    reversed_enumerated_and_zipped_ranges,
    ranges_as_sequences,
    a_range_is_read_once,
    else_of_loops,
    else_continues_the_outer_loop,
    a_variable_from_break_and_else,
    exits_from_loops_over_values,
)
def test_loops(function):
    check_on_rows(function)


LOW, HIGH = -(2**31), 2**31 - 1


def test_a_range_with_any_bounds_and_step():
    @qd.kernel
    def visit(start: qd.i32, stop: qd.i32, step: qd.i32, out):
        count = 0
        qd.loop_config(serialize=True)
        for i in range(start, stop, step):
            out[count] = i
            count += 1
        return count

    small = [(start, stop, step) for start in (-3, 0, 4) for stop in (-4, 0, 5) for step in (-3, -1, 1, 2, 9)]
    edges = [(LOW, HIGH, 2**30), (HIGH, LOW, -(2**30)), (HIGH - 3, HIGH, 2), (LOW + 3, LOW, -2), (HIGH, LOW, LOW)]
    for bounds in small + edges:
        out = np.zeros(10, np.int32)
        assert out[: visit(*bounds, out)].tolist() == list(range(*bounds)), bounds


# Branches


def a_variable_from_every_branch(a, i):
    if a[i, 0] > 0:
        scale, shift = 0.5, 1
    elif a[i, 1] > 0:
        scale, shift = 2.0, 2
    elif i == 3:
        return -7
    else:
        if i > 5:  # noqa: SIM108
            scale = 4.0
        else:
            scale = 8.0
        shift = 3
    for j in range(i):
        if j == 1:
            shift = 10
    return scale + shift


def a_row_from_every_branch(a, i):
    if i % 2:  # noqa: SIM108
        row = a[0]
    else:
        row = a[2]
    return row[i]


def match_of_numbers_and_enums(a, i):
    match int(a[i, 0]):
        case Phase.SOLID | Phase.GAS:
            kind = 1
        case -1:
            kind = 2
        case other if other > 2:
            kind = 10 * other
        case _:
            kind = 4
    match i, kind:
        case (0, 30) | (1, 1):
            kind += 100
        case (row, 1):
            kind += 1000 * row
    return kind


def membership(a, i):
    tests = (i in (1, 3), i not in {0, 1}, a[i, 1] in a[i, 0:3], i + 2 in range(1, 9, 2), (i, 2) in ((2, 2), (0, 1)))
    digits = (i, 1) == (3, 1)
    return sum(test * 2**place for place, test in enumerate(tests)) + 100 * digits + 1000 * (i in list(Phase))


@examples(a_variable_from_every_branch, a_row_from_every_branch, match_of_numbers_and_enums, membership)
def test_branches(function):
    check_on_rows(function)


def test_match_and_is_on_compile_time_values():
    @qd.kernel
    def run(scheme: Scheme, phase: Phase, extra=None):
        match scheme:
            case Scheme.EULER:
                order = 1
            case Scheme.MIDPOINT:
                order = 2
        if extra is not None:
            order += extra
        return 10 * order + (phase == Phase.GAS) + 100 * (scheme is Scheme.EULER)

    assert (run(Scheme.EULER, Phase.GAS), run(Scheme.MIDPOINT, Phase.SOLID, 3)) == (111, 50)


def test_an_assignment_after_the_branches_declares_a_new_variable():
    @qd.kernel
    def run(n: int) -> float:
        if n > 0:  # noqa: SIM108
            x = 1
        else:
            x = 2
        if qd.static(True):
            x = 0.5
        return x

    assert run(1) == 0.5


# Generators


def sums_and_extremes(a, i):
    total = sum(a[i, j] for j in range(i + 2) if a[i, j] != 4) + sum((j for j in range(i)), 100)
    total += min(a[i, j] for j in range(i, 6)) * max([a[i, j] * w for w in WEIGHTS for j in range(i + 1)])
    return total + max((a[i, j] for j in range(i) if j > 1), default=-9) + math.prod(j for j in range(1, i + 2))


def counts_and_tests(a, i):
    count = sum(a[i, j] > 0 for j in range(len(a[i])))
    return count + 10 * any(a[i, j] > 7 for j in range(i + 3)) + 100 * all(a[i, j] < 7 for j in range(i + 2))


def any_stops_at_its_answer(a, i):
    def visit(j):
        a[i, j] += 1
        return a[i, j] > 5

    return any(visit(j) for j in range(i + 3))


def a_generator_has_its_own_variable(a, i):
    j = 5
    outer = lambda: j  # noqa: E731
    return sum(outer() * j for j in range(i + 1)) + j


def extremes_of_tuples_and_keys(a, i):
    smallest, position = min((a[i, j], j) for j in range(6))
    return 10 * smallest + position + 100 * max(a[i, 0], a[i, 1], a[i, 4], key=abs)


def sorting(a, i):
    low, middle, high = sorted(a[i, 0:3])
    by_size = sorted(range(6), key=lambda j: abs(a[i, j]), reverse=True)
    return low + 2 * middle + 4 * high + sum(j * 6**place for place, j in enumerate(by_size)) + sorted(WEIGHTS)[0]


@examples(
    sorting,
    sums_and_extremes,
    counts_and_tests,
    any_stops_at_its_answer,
    a_generator_has_its_own_variable,
    extremes_of_tuples_and_keys,
)
def test_generators(function):
    check_on_rows(function)


# Values


def indices_from_the_end(a, i):
    first, *middle, last = a[i, 0:4]
    return a[i, -1] + 2 * a[i][-2] + 4 * a[i, 0:3][-1] + first * last + middle[-1]


def rows_and_their_slices(a, i):
    row = a[i, :]
    for j in range(1, len(row)):
        row[j] += row[j - 1]
    a[i, 0:6:2] = 2 * row[1:4]
    a[i, 4:6] += 1
    return row.shape[0] + a.ndim + a.size


def sequences_at_run_time_indices(a, i):
    counts = [0, 0, 0]
    for j in range(6):
        counts[int(abs(a[i, j])) % 3] += 1
    return WEIGHTS[i % 3] + WEIGHTS[i // 2 - 2] + ((1, 2), (3, 4))[i % 2][i // 2] + 10 * counts[i % 3]


def quotients_and_roundings(a, i):
    quotient, rest = divmod(int(a[i, 1]) - 7, 4)
    return 10 * quotient + rest + round(a[i, 0] / 2) + round(a[i, 2] / 3, 1) + round(50 * i + 100, -2)


@examples(indices_from_the_end, rows_and_their_slices, sequences_at_run_time_indices, quotients_and_roundings)
def test_values(function):
    check_on_rows(function)


def test_rows_of_a_field_with_three_axes():
    grid = qd.field(qd.i32, (2, 3, 4))

    @qd.func
    def total(plane):
        return sum(plane[j][k] for j in range(len(plane)) for k in range(plane.shape[1]))

    @qd.kernel
    def run() -> int:
        grid[1].fill(2)
        grid[0, 2, -3:] = qd.Vector([1, 2, 3])
        return total(grid[0]) + 100 * total(grid[-1]) + len(grid)

    assert run() == 6 + 2400 + 2
    assert grid.to_numpy()[0, 2].tolist() == [0, 1, 2, 3]


# Functions


def softened(x, limit=None):
    if limit is None:
        limit = 2
    result = 0
    if abs(x) > limit:
        result = x / 4
    return result


def total_of_row(a, i):
    total = 0
    for j in range(len(a[i])):
        total += softened(a[i, j], limit=i)
    return total


def sort_two(a, i):
    if a[i, 0] > a[i, 1]:
        kept = a[i, 0]
        a[i, 0] = a[i, 1]
        a[i, 1] = kept


def steps_to_one(n: int) -> int:
    steps: int = 0
    while n > 1:
        n = n // 2 if n % 2 == 0 else 3 * n + 1
        steps += 1
    return steps


class Spring:
    stiffness = 3.0

    def force(self, stretch):
        return self.stiffness * max(stretch, 0) + math.sqrt(abs(stretch))


SPRING = Spring()
positive_part, negative_part = (lambda x: x if x > 0 else 0), (lambda y: y if y < 0 else 0)


def helpers_that_branch(a, i):
    sort_two(a, i)
    return softened(a[i, 0]) + total_of_row(a, i) + steps_to_one(i + 5)


def methods_and_global_lambdas(a, i):
    return SPRING.force(a[i, 0]) + positive_part(a[i, 1]) + 2 * negative_part(a[i, 3])


def twice(function, x):
    return function(function(x))


def closures(a, i):
    offset, calls = 1.0, 0

    def shifted(x, scale=2):
        nonlocal calls
        calls += 1
        if x < 0:
            return offset
        return scale * x + offset

    def adder(term):
        return lambda x: x + term

    first = shifted(a[i, 0])
    offset = 0.25
    chained = twice(shifted, a[i, 1]) + adder(a[i, 2])(first)
    return chained + calls + functools.reduce(lambda x, y: 2 * x + y, map(shifted, (a[i, 3], a[i, 4])))


@examples(helpers_that_branch, methods_and_global_lambdas, closures)
def test_functions(function):
    check_on_rows(function)


def test_a_func_takes_a_lambda_that_sees_its_callers_variables():
    @qd.func
    def integral(f, n):
        total = 0.0
        for k in range(n):
            total += f((k + 0.5) / n) / n
        return total

    @qd.kernel
    def run(out):
        for i in range(len(out)):
            out[i] = integral(lambda x: i * x, 4) + integral(lambda x: i + x, 4)  # noqa: B023

    out = np.zeros(5, np.float32)
    run(out)
    np.testing.assert_allclose(out, 1.5 * np.arange(5) + 0.5)


def test_a_kernel_without_annotations_follows_its_arguments():
    point = qd.types.struct(x=qd.f32, n=qd.i32)

    @qd.kernel
    def doubled(x):
        return x + x

    @qd.kernel
    def first(a):
        return a[0]

    @qd.kernel
    def moved(p):
        return point(p.x + 1, p.n + 1), p.n > 0

    for value in (3, 1.25, 3, np.int64(2**40), np.float64(1 + 2**-40)):
        assert doubled(value) == 2 * value and isinstance(doubled(value), int) == (value == int(value))
    for entries in ([1, 2], [0.5, 1.5], [1, 2, 3], [[1, 2], [3, 4]]):
        assert doubled(qd.Matrix(entries)).to_list() == (2 * np.array(entries)).tolist()
    field, ndarray = qd.field(qd.i32, 2), qd.ndarray(qd.f32, 2)
    field[0], ndarray[0] = 7, 0.5
    assert [first(each) for each in (field, ndarray, np.array([2.5], np.float32), (4, 5), field)] == [7, 0.5, 2.5, 4, 7]
    result, is_positive = moved(point(0.5, 2))
    assert (result.x, result.n, is_positive) == (1.5, 3, True)
