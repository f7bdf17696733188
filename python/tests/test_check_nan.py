"""`check_nan=True` stops at the operation that first makes a NaN."""

import math

import numpy as np
import pytest

import quadrants as qd


@pytest.fixture(params=[None, qd.python], ids=["compiled", "python"])
def checking(request) -> None:
    qd.init(request.param, check_nan=True, enable_fallback=False)


@qd.func
def root(value):
    return qd.sqrt(value)


@qd.kernel
def take_roots(a):
    for i, j in a:
        a[i, j] = root(a[i, j]) + 1


@pytest.mark.usefixtures("checking")
def test_it_names_the_operation_the_calls_and_the_indices() -> None:
    values = np.ones((3, 40), np.float32)
    values[2, 17] = -4
    with pytest.raises(qd.QuadrantsAssertionError) as caught:
        take_roots(values)
    text = str(caught.value)
    assert "sqrt(-4" in text
    assert caught.value.tid == 2
    assert "[2, 17]" in text or qd.cfg.arch == qd.python
    assert [name for name, _, _ in caught.value.callstack] == ["take_roots", "root"]


@pytest.mark.usefixtures("checking")
def test_a_nan_that_comes_in_is_passed_on() -> None:
    values = np.array([[4, math.nan, math.inf]], np.float32)
    take_roots(values)
    np.testing.assert_array_equal(values, [[3, math.nan, math.inf]])


def test_without_the_option_nothing_is_checked() -> None:
    values = np.full((1, 1), -1, np.float32)
    take_roots(values)
    assert np.isnan(values).all()


@pytest.mark.parametrize(
    ("expression", "reported"),
    [
        ("zero / zero", "0 / 0"),
        ("huge - huge", "inf - inf"),
        ("huge * zero", "inf * 0"),
        ("qd.acos(zero + 2)", "acos(2)"),
    ],
)
@pytest.mark.usefixtures("checking")
def test_each_kind_of_operation(run_cell, expression: str, reported: str) -> None:
    kernel = run_cell(f"@qd.kernel\ndef k(zero, huge):\n    return {expression}\n")["k"]
    with pytest.raises(qd.QuadrantsAssertionError) as caught:
        kernel(0.0, math.inf)
    assert reported in str(caught.value) or qd.cfg.arch == qd.python
    assert "is not a number" in str(caught.value)


def test_a_gradient_is_checked_at_the_line_that_it_comes_from() -> None:
    qd.init(check_nan=True)
    points, loss = qd.Vector.field(2, float, 8, needs_grad=True), qd.field(float, (), needs_grad=True)
    points.fill(1)
    points[5] = [0, 0]

    @qd.kernel
    def measure():
        for i in points:
            loss[None] += qd.sqrt(points[i].dot(points[i]))

    measure()
    loss.grad[None] = 1
    with pytest.raises(qd.QuadrantsAssertionError, match=r"(?s)in the gradient, at the loop indices \[5\].*qd.sqrt"):
        measure.grad()


@pytest.mark.parametrize(("start", "reported"), [(-1, r"sqrt\(-1\) is not"), (0, "in the gradient")])
def test_both_sweeps_of_a_tape_are_checked(start: float, reported: str) -> None:
    qd.init(check_nan=True)
    x, loss = qd.field(float, 4, needs_grad=True), qd.field(float, (), needs_grad=True)
    x.fill(1)
    x[2] = start

    @qd.kernel
    def measure():
        for i in x:
            x[i] = qd.sqrt(x[i] * qd.abs(x[i]))
            loss[None] += x[i]

    with pytest.raises(qd.QuadrantsAssertionError, match=reported), qd.ad.Tape(loss):
        measure()
