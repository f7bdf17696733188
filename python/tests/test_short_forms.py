"""Ordinary Python is compiled as well as its long form: in parallel, in vectors, with gradients, and cached."""

import math

import numpy as np
import pytest

import quadrants as qd


@qd.func
def early_return(x):
    if x < 0:
        return x * x
    return qd.sin(x)


@qd.func
def stepped(x):
    total = 0.0
    for k in range(7, 0, -2):
        total = total * x + k
    return total


@qd.func
def loop_with_else(x):
    y = x
    for k in range(4):
        if x > k:
            y *= x
        else:
            break
    else:
        y = -y
    return y


@qd.func
def matched(x):
    match math.floor(x):
        case 0 | 1:
            y = x * x
        case -1:
            y = 3 * x
        case _:
            y = math.exp(x)
    return y


@qd.func
def generated(x):
    return sum(x**k for k in range(math.floor(abs(x)) + 1) if k != 2)


@qd.func
def enumerated(x):
    def weigh(k, entry):
        return k * entry * x

    total = 0.0
    for k, entry in enumerate(reversed(qd.Vector([x, 2.0, x * x]))):
        total += weigh(k, entry)
    return total


def undecorated(x):
    if x > 1:
        return math.log1p(x)
    return math.sinh(x)


FORMS = pytest.mark.parametrize(
    "form",
    [early_return, stepped, loop_with_else, matched, generated, enumerated, undecorated],
    ids=lambda form: form.__name__,
)


def mapping(form):
    @qd.kernel
    def apply(xs, ys):
        for i in xs:
            ys[i] = form(xs[i])

    return apply


@FORMS
@pytest.mark.cpu_only
def test_it_is_vectorised(form) -> None:
    xs = np.zeros(256, np.float32)
    assert ": vectorised" in mapping(form).inspect(xs, xs.copy()).remarks()[0]


@FORMS
def test_its_gradient_is_that_of_python(form) -> None:
    points, step = np.arange(-1.75, 4, 0.5), 1e-6
    plain = getattr(form, "function", form)
    xs, ys = (qd.field(qd.f32, len(points), needs_grad=True) for _ in range(2))
    xs.from_numpy(points)
    ys.grad.fill(1)
    apply = mapping(form)
    apply(xs, ys)
    apply.grad(xs, ys)
    expected = [(plain(x + step) - plain(x - step)) / (2 * step) for x in points.tolist()]
    np.testing.assert_allclose(xs.grad.to_numpy(), expected, rtol=1e-4, atol=1e-5)


def test_loops_after_an_early_return_are_parallel() -> None:
    @qd.kernel
    def fill(a, stop):
        if stop:
            return
        for i in range(0, len(a), 2):
            a[i] = 1

    inspection = fill.inspect(np.zeros(8, np.int32), False)
    last = next(stage for stage in reversed(inspection.stages) if "qd.parallel" in inspection.ir(stage))
    assert last != "frontend"


def test_a_tape_keeps_a_vector_argument_without_an_annotation() -> None:
    x, loss = (qd.field(float, (), needs_grad=True) for _ in range(2))

    @qd.kernel
    def add(weights):
        loss[None] += weights.x * x[None]

    weights = qd.Vector([2.0, 0.0])
    with qd.ad.Tape(loss):
        add(weights)
        weights.x = 5.0
        add(weights)
    assert x.grad[None] == 7


def test_the_cache_follows_what_a_compiled_helper_reads(run_cell) -> None:
    def result(limit, bound):
        qd.init()
        kernel = run_cell(
            f"LIMIT = {limit}\n"
            f"def helper(x):\n    if x > {bound}:\n        return LIMIT\n    return x\n"
            "@qd.kernel\ndef k(x):\n    return helper(x)\n"
        )["k"]
        return kernel(5), "cache" in kernel.compile_times()

    assert [result(2, 1), result(2, 1), result(3, 1), result(3, 9)] == [(2, False), (2, True), (3, False), (5, False)]
