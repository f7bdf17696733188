"""Funcs, templates, real funcs and pyfuncs."""

import math

import numpy as np
import pytest

import quadrants as qd

Array = qd.types.NDArray


def test_values_are_copied_and_templates_are_references() -> None:
    cells = qd.Vector.field(2, qd.i32, 3)

    @qd.func
    def bump(copy, reference: qd.template()):
        copy += 1
        reference += copy

    @qd.kernel
    def run(k: int) -> tuple[int, int]:
        a, b = 10, 100
        bump(a, b)
        bump(a, cells[k][k])
        return a, b

    assert run(1) == (10, 111)
    assert cells.to_numpy().tolist() == [[0, 0], [0, 11], [0, 0]]


def test_keywords_defaults_and_declared_types() -> None:
    @qd.func
    def affine(x: qd.i32, scale=2.0, *, shift=0.75) -> qd.i32:
        return x * scale + shift

    @qd.kernel
    def run(x: float, extra: int = 5) -> tuple[int, int, int]:
        return affine(x), affine(shift=extra, x=x), affine(*(x, 0.5), **{"shift": 0})

    assert [run(3.9), run(extra=1, x=3.9)] == [(6, 11, 1), (6, 7, 1)]


def test_func_is_specialised_for_each_kind_of_argument() -> None:
    @qd.func
    def halves(x):
        return x // 2, x - x // 2

    @qd.kernel
    def run(n: int, v: qd.math.vec2) -> tuple[int, qd.math.vec2]:
        return halves(n)[1], halves(v)[1]

    whole, vector = run(7, [5.5, -1])
    assert (whole, vector.to_list()) == (4, [3.5, 0])


def test_recursion_at_compile_time() -> None:
    @qd.func
    def power(x, n: qd.template()):
        if qd.static(n == 0):
            return 1
        return x * power(x, n - 1)

    @qd.kernel
    def run(x: int) -> int:
        return power(x, 9)

    assert run(3) == 3**9


def test_loop_of_a_func_at_the_top_level() -> None:
    @qd.func(requires_top_level=True)
    def ramp(out: Array, step):
        for i in out:
            out[i] += i * step

    @qd.kernel
    def run(out: Array):
        ramp(out, 1)
        ramp(out, 10)

    out = np.zeros(1000, np.int32)
    run(out)
    np.testing.assert_array_equal(out, 11 * np.arange(1000))


def test_plain_python_computes_with_run_time_values() -> None:
    def horner(x, coefficients):
        return coefficients[0] + x * horner(x, coefficients[1:]) if coefficients else 0

    @qd.kernel
    def run(x: int) -> int:
        return horner(x, [1, 2, 3])

    assert run(10) == 321


def test_template_arguments_of_equal_value_and_different_type() -> None:
    @qd.kernel
    def halve(start: qd.template()) -> float:
        x = start
        x = x / 2
        return x

    assert [halve(3), halve(3.0)] == [1, 1.5]


@pytest.mark.cpu_only
def test_real_func_recurses_and_returns_early() -> None:
    @qd.real_func
    def choose(n: int, k: int) -> int:
        if k == 0 or k == n:
            return 1
        return choose(n - 1, k - 1) + choose(n - 1, k)

    @qd.real_func
    def least_factor(n: int, tries: qd.ref(int)) -> int:
        for d in range(2, n):
            tries += 1
            if n % d == 0:
                return d
        return n

    @qd.kernel
    def run(out: Array):
        for k in range(13):
            tries = 0
            out[0, k] = choose(12, k)
            out[1, k] = least_factor(k + 23, tries)
            out[2, k] = tries

    out = np.zeros((3, 13), np.int32)
    run(out)
    factors = [23, 2, 5, 2, 3, 2, 29, 2, 31, 2, 3, 2, 5]
    assert out.tolist() == [[math.comb(12, k) for k in range(13)], factors, [d - 1 - (d > 20) for d in factors]]


@pytest.mark.cpu_only
def test_endless_recursion_is_an_exception() -> None:
    @qd.real_func
    def chain(n: int) -> int:
        if n == 0:
            return 0
        return (chain(n - 1) * 3 + n) % 1009

    @qd.kernel
    def run(n: int) -> int:
        return chain(n)

    with pytest.raises(RecursionError):
        run(2**31 - 1)
    assert run(3) == 18


def test_inlined_recursion_on_a_run_time_value_is_refused() -> None:
    @qd.func
    def triangle(n):
        return n + triangle(n - 1) if n > 0 else 0

    @qd.kernel
    def run(n: int) -> int:
        return triangle(n)

    with pytest.raises(qd.QuadrantsSyntaxError, match="real_func can recurse"):
        run(6)


def test_only_a_pyfunc_runs_in_python() -> None:
    def hypotenuse(a, b):
        return qd.Vector([a, b]).norm()

    both = qd.pyfunc(hypotenuse)

    @qd.kernel
    def run(a: float) -> float:
        return both(a, 4)

    assert run(3) == both(3, 4) == 5
    with pytest.raises(qd.QuadrantsSyntaxError, match="cannot be called from Python-scope"):
        qd.func(hypotenuse)(3, 4)
