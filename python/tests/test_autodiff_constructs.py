"""Each construct of the language gives the same derivative in reverse mode, in forward mode and by differences."""

import functools

import numpy as np
import pytest
from derivatives import agree, array
from random_kernels import smooth as smooth_kernels

import quadrants as qd

POINTS = np.random.default_rng(0).uniform(-0.9, 0.9, 24)


@pytest.fixture(autouse=True)
def doubles(runtime):
    qd.init(arch=qd.cpu, default_fp=qd.f64)


@pytest.mark.parametrize("seed", range(20))
def test_random_kernels(run_cell, seed):
    options = [{}, {"debug": True}, {"cpu_max_num_threads": 1}, {"fast_math": False}, {}][seed % 5]
    qd.init(arch=qd.cpu, default_fp=qd.f64, **options)
    kernel, size = run_cell(smooth_kernels.source(seed))["run"], smooth_kernels.SIZE
    agree(kernel, np.random.default_rng(seed).uniform(-1, 1, size), size, qd.field if seed % 3 else qd.ndarray)


def test_every_function():
    @qd.kernel
    def run(x: qd.Tensor, y: qd.Tensor):
        for i in range(12):
            a, b = x[i], x[i + 12]
            positive = 1.5 + a
            smooth = [qd.tan(a), qd.acos(a), qd.rsqrt(positive), positive**b, 2**a, a**3]
            stepped = [positive % (0.3 + b * b), qd.raw_mod(3 * a, 1.2 + b), qd.floor(a) * b, qd.round(a) + a // 0.3]
            terms = smooth + stepped
            for k in qd.static(range(len(terms))):
                y[i, k] = terms[k]

    agree(run, POINTS, (12, 10))


def test_casts_between_reals_and_to_integers():
    @qd.kernel
    def run(x: qd.Tensor, y: qd.Tensor):
        y[0] = 3 * qd.cast(qd.cast(x[0], qd.f32), qd.f16) + qd.cast(x[1], qd.i32)

    x, y = array([0.5, 2.5]), array([0])
    y.grad[0] = 2
    run.grad(x, y)
    assert x.grad.to_numpy().tolist() == [6, 0]


def test_the_operand_that_a_select_discards_does_no_harm():
    @qd.kernel
    def run(x: qd.Tensor, y: qd.Tensor):
        for i in x:
            y[i] = qd.select(x[i] > 0.01, qd.sin(qd.log(x[i])) * x[i], 2 * x[i]) + max(1, qd.sqrt(x[i] * x[i]))

    assert agree(run, [0, -1.5, 0.5], 3)[0] != 0


def test_a_recurrence_through_an_array_in_a_serial_loop():
    @qd.kernel
    def run(x: qd.Tensor, y: qd.Tensor):
        y[0] = x[0]
        qd.loop_config(serialize=True)
        for i in range(1, x.shape[0]):
            y[i] = qd.sin(y[i - 1]) + x[i] * y[i - 1]

    agree(run, POINTS, POINTS.shape)


def test_one_thread_makes_every_loop_serial():
    qd.init(arch=qd.cpu, default_fp=qd.f64, cpu_max_num_threads=1)

    @qd.kernel
    def run(x: qd.Tensor, y: qd.Tensor):
        for i in range(1, x.shape[0]):
            y[i] = qd.sin(y[i - 1]) + x[i]

    agree(run, POINTS, POINTS.shape)


def test_variables_that_parallel_loops_share():
    @qd.kernel
    def normalise(x: qd.Tensor, y: qd.Tensor):
        total = x[0]
        for i in x:
            total += qd.exp(x[i])
        for i in x:
            y[i] = qd.exp(x[i]) / total
        total = total * total
        for i in x:
            y[i] += x[i] / total

    agree(normalise, POINTS, POINTS.shape)


def test_the_largest_update_gets_the_gradient():
    @qd.kernel
    def run(x: qd.Tensor, y: qd.Tensor):
        largest = -1.0
        for i in x:
            qd.atomic_max(largest, qd.sin(x[i]))
            qd.atomic_min(y[1], -x[i])
        y[0] = largest * largest

    x, y = array([0.3, 0.9, 0.9, 0.1]), array([0, 0])
    run(x, y)
    y.grad.fill(1)
    run.grad(x, y)
    assert x.grad[1] + x.grad[2] == pytest.approx(np.sin(1.8) - 1)  # a tie has one winner
    assert x.grad[0] == x.grad[3] == 0


def test_updates_in_place_that_need_no_old_value():
    @qd.kernel
    def run(x: qd.Tensor, y: qd.Tensor):
        for i in x:
            y[i] = x[i] * x[i]
            y[i] *= 3.0
            y[i] = y[i] / 2 + x[i]

    agree(run, POINTS, POINTS.shape)


def test_real_funcs_and_loops_in_the_condition_of_a_while():
    @qd.real_func
    def first_above(start: float, limit: float) -> float:
        value = start
        for _ in range(20):
            if value > limit:
                return value
            value = value * 1.3 + 0.1
        return -value

    @qd.kernel
    def run(x: qd.Tensor, y: qd.Tensor):
        for i in x:
            reach = x[i]
            while first_above(reach, 1.0) + reach < 2.5:
                reach += 0.4 + 0.1 * qd.sin(reach)
            y[i] = first_above(x[i], reach) * reach

    agree(run, POINTS, POINTS.shape)


def _decomposed(name, size):
    @qd.kernel
    def run(x: qd.Tensor, y: qd.Tensor):
        m = qd.Matrix([[x[i, j] for j in qd.static(range(size))] for i in qd.static(range(size))])
        result = qd.Matrix.zero(float, size, size)
        if qd.static(name == "svd"):
            u, s, v = qd.svd(m)
            result = u @ s @ s @ v.transpose() + 2 * u @ v.transpose()
        elif qd.static(name == "singular vectors"):
            u, s, v = qd.svd(m)
            result = u[:, 0].outer_product(v[:, 0]) + s
        elif qd.static(name == "polar"):
            rotation, stretch = qd.polar_decompose(m)
            result = rotation + 3 * stretch
        elif qd.static(name == "sym_eig"):
            values, vectors = qd.sym_eig(m)
            result = vectors[:, 0].outer_product(vectors[:, 0]) * values[1]
        elif qd.static(name == "make_spd"):
            result = qd.make_spd(m)
        else:
            result = m.inverse()
        qd.loop_config(serialize=True)
        for i, j in qd.ndrange(size, size):
            y[i, j] = result[i, j]

    return run


@pytest.mark.parametrize(
    ("name", "size"),
    [(name, size) for name in ("svd", "singular vectors", "polar", "sym_eig", "make_spd") for size in (2, 3)]
    + [("inverse", 3), ("inverse", 7)],
)
def test_decompositions(name, size):
    kernel = _decomposed(name, size)
    agree(kernel, np.random.default_rng(size).normal(size=(size, size)), (size, size))
    # Iterations have nothing to do for a diagonal matrix, which is where a simulation often starts.
    agree(kernel, np.diag(np.arange(size, 0, -1) + 0.5), (size, size))
    if name in ("svd", "polar", "make_spd"):
        # At equal values the derivative is taken nearby, which costs half of the digits.
        agree(kernel, np.eye(size), (size, size), rounding=1e-7)


def test_stop_grad():
    @qd.kernel
    def run(x: qd.Tensor, y: qd.Tensor):
        for i in x:
            qd.stop_grad(x)
            y[i] += x[i] ** 2
        for i in x:
            y[i] += qd.stop_grad(x[i]) * x[i]

    x, y = array([2, 3]), array([0, 0])
    with qd.ad.FwdMode(y, x, [1, 1]):
        run(x, y)
    y.grad.fill(1)
    run.grad(x, y)
    assert y.to_numpy().tolist() == [8, 18]
    assert x.grad.to_numpy().tolist() == y.dual.to_numpy().tolist() == [2, 3]


def test_a_loop_over_a_sparse_field_visits_the_active_cells():
    for threads in (1, 2):
        qd.init(arch=qd.cpu, cpu_max_num_threads=threads)
        x, scale, loss = qd.field(float), *(qd.field(float, (), needs_grad=True) for _ in range(2))
        qd.root.pointer(qd.i, 8).bitmasked(qd.i, 4).place(x, x.grad)

        @qd.kernel
        def run(x: qd.template(), scale: qd.template(), loss: qd.template()):
            for i in x:
                value = scale[None]
                for _ in range(i):
                    value *= x[i]
                loss[None] += value + scale[None]

        x[2], x[5], scale[None] = 3, 2, 1
        with qd.ad.Tape(loss):
            run(x, scale, loss)
        assert (x.grad[2], x.grad[5], scale.grad[None]) == (6, 80, 9 + 32 + 2)


def test_a_wrapper_keeps_the_gradient_of_a_kernel_or_a_method():
    x, y = (qd.field(float, (), needs_grad=True) for _ in range(2))

    def passed_on(function):
        return functools.wraps(function)(lambda *args: function(*args))

    @passed_on
    @qd.kernel
    def triple():
        y[None] += 3 * x[None]

    @qd.data_oriented
    class Model:
        @passed_on
        @qd.kernel
        def scale(self, factor: float):
            y[None] += factor * x[None]

    for gradient in (triple.grad, lambda: Model().scale.grad(4)):
        y.grad[None] = 1
        gradient()
    assert x.grad[None] == 3 + 4
