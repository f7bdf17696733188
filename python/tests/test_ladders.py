"""An `if` with many `elif`s does what Python does, at any length."""

import numpy as np
import pytest

import quadrants as qd


def ladder(arms, otherwise, margin="    "):
    lines = [f"{'elif' if k else 'if'} {test}: {body}" for k, (test, body) in enumerate(arms)] + [f"else: {otherwise}"]
    return "".join(f"{margin}{line}\n" for line in lines)


def plain(first, end):
    return [(f"a < {k}", f"r = {k * k}; a += 5") for k in range(first, end)]


ARMS = {
    "plain": plain(0, 60),
    "static first": [("qd.static(False)", "r = undefined")] * 30 + plain(0, 30),
    "static taken": [("qd.static(False)", "r = undefined")] * 30 + [("qd.static(True)", "return 7"), *plain(0, 5)],
    "static between": [*plain(0, 15), ("qd.static(False)", "r = undefined"), *plain(15, 30)],
    "constant that ends it": [*plain(0, 30), ("True", "r = -5"), ("undefined", "r = 1")],
    "name from a test": [*plain(0, 30), ("(b := a * 2) < 64", "r = b"), *[(f"b < {k}", "r = -b") for k in range(90)]],
}


@pytest.mark.parametrize("arms", ARMS)
def test_the_first_true_arm_runs(run_cell, arms):
    body = f"def run(x: int) -> int:\n    a, r = x, 0\n{ladder(ARMS[arms], 'r = -1')}    return r + 10_000 * a\n"
    model, kernel = run_cell(body)["run"], run_cell("@qd.kernel\n" + body)["run"]
    assert [kernel(x) for x in range(-2, 62)] == [model(x) for x in range(-2, 62)]


def test_exits_from_a_loop(run_cell):
    arms = [(f"i == {3 * k}", "continue" if k % 2 else f"total += {k}") for k in range(30)] + [("i == n", "break")]
    body = "def run(n: int) -> int:\n    total, i = 0, 0\n    while i < 200:\n        i += 1\n"
    body += ladder(arms, "total += 1", " " * 8) + "        total += 1000\n    return total\n"
    model, kernel = run_cell(body)["run"], run_cell("@qd.kernel\n" + body)["run"]
    assert [kernel(n) for n in (3, 50, 500)] == [model(n) for n in (3, 50, 500)]


def test_in_a_parallel_loop_with_a_gradient(run_cell):
    arms = [(f"x[i] < {k}", f"y[i] = {k} * x[i]") for k in range(40)]
    scope = run_cell("@qd.kernel\ndef run():\n    for i in x:\n" + ladder(arms, "y[i] = -x[i]", " " * 8))
    x, y = scope["x"], scope["y"] = [qd.field(float, 50, needs_grad=True) for _ in range(2)]
    x.from_numpy(np.arange(50))
    y.grad.fill(1)
    scope["run"]()
    scope["run"].grad()
    slopes = np.where(np.arange(50) < 39, np.arange(50) + 1, -1)
    np.testing.assert_array_equal(y.to_numpy(), slopes * np.arange(50))
    np.testing.assert_array_equal(x.grad.to_numpy(), slopes)


def test_more_arms_than_levels_of_nesting(run_cell):
    arms = [(f"a == {k}", f"r = {7 * k}") for k in range(700)]
    run = run_cell(f"@qd.kernel\ndef run(a: int) -> int:\n    r = 0\n{ladder(arms, 'r = -1')}    return r\n")["run"]
    assert [run(a) for a in (0, 699, 700)] == [0, 7 * 699, -1]
