"""Under fast math an expression is rounded in one way, wherever it runs, and what can be exact is."""

import random

import numpy as np
import pytest

import quadrants as qd

Array = qd.types.NDArray

FORMS = [
    *["({} + {})", "({} - {})", "({} * {})", "({} * {} + {})", "({} - {} * {})"] * 2,
    *["({} / (1.5 + abs({})))", "({} / 3.0)", "({} / scale)", "(-{})", "(0.3 * {})", "qd.stop_grad({} * {})"],
    *["qd.sqrt(0.1 + abs({}))", "qd.rsqrt(0.1 + abs({}))", "qd.log(0.1 + abs({}))", "qd.exp(-abs({}))"],
    *["qd.sin({})", "qd.cos({})", "qd.tanh({})", "qd.atan2({}, {})", "qd.asin(0.9 * qd.sin({}))"],
    *["((0.5 + abs({})) ** qd.cos({}))", "((0.1 + abs({})) ** 0.5)", "({} ** 3)"],
]


def expression(rng, depth):
    if depth == 0:
        return rng.choice(["x[i]", "y[i]", "z[i]", "scale"])
    form = rng.choice(FORMS)
    return form.format(*(expression(rng, rng.randrange(depth // 2, depth)) for _ in range(form.count("{}"))))


def random_kernel(run_cell, seed, dtype, statements):
    """A kernel in which `value` is an inexact expression, and then the statements follow."""
    rng = random.Random(seed)
    lines = [f"value = {expression(rng, 4)} + x[i] * {expression(rng, 2)}", *statements]
    arrays = ", ".join(f"{name}: qd.types.NDArray" for name in ("x", "y", "z", "weight", "out"))
    header = (
        f"@qd.kernel\ndef kernel({arrays}, scale: qd.{dtype}, first: int):\n    for i in range(first, x.shape[0]):\n"
    )
    return run_cell(header + "".join(f"        {line}\n" for line in lines))["kernel"]


def random_inputs(seed, dtype, count):
    return list(np.random.default_rng(seed).uniform(-2, 2, (4, count)).astype(dtype.numpy))


@pytest.mark.cpu_only
@pytest.mark.parametrize("dtype", [qd.f32, qd.f64])
@pytest.mark.parametrize("seed", range(12))
def test_scalar_and_vector_code_agree_to_the_bit(run_cell, seed, dtype):
    inputs, results = random_inputs(seed, dtype, 71), []
    for options in ({"vectorize": False}, {}, {"cpu_max_num_threads": 1}):
        qd.init(default_fp=dtype, **options)
        kernel = random_kernel(run_cell, seed, dtype, ["out[i] += value * weight[i]"])
        # Other elements fall in the tail.
        for first in (0, 3):
            out = np.ones(71, dtype.numpy)
            kernel(*inputs, out, 0.7, first)
            results.append(out[3:])
    assert np.isfinite(results[0]).all()
    np.testing.assert_array_equal(results, [results[0]] * len(results))


def differentiable(dtype, values):
    array = qd.ndarray(dtype, len(values), needs_grad=True)
    array.from_numpy(values)
    return array


@pytest.mark.parametrize("dtype", [qd.f32, qd.f64])
@pytest.mark.parametrize("seed", range(100, 110))
def test_a_gradient_replays_the_same_bits(run_cell, seed, dtype):
    qd.init(default_fp=dtype, opt_level=int(seed % 5 > 0))
    kernel = random_kernel(run_cell, seed, dtype, ["out[i] = value * weight[i]"])
    ones = np.ones(43, dtype.numpy)
    *inputs, weight, out = (
        differentiable(dtype, values) for values in [*random_inputs(seed, dtype, 43)[:3], ones, ones]
    )
    kernel(*inputs, weight, out, 0.7, 0)
    out.grad.fill(1)
    kernel.grad(*inputs, weight, out, 0.7, 0)
    np.testing.assert_array_equal(weight.grad.to_numpy(), out.to_numpy())


def test_a_long_sum_that_decides_a_branch_is_added_in_order():
    terms = np.random.default_rng(1).uniform(-1, 1, (20, 300)).astype(np.float32)
    weight, out = (differentiable(qd.f32, np.ones(20)) for _ in range(2))

    @qd.kernel
    def match(terms: Array, totals: Array, weight: Array, out: Array):
        for i in out:
            total = 0.0
            for k in range(terms.shape[1]):
                total += terms[i, k]
            out[i] = weight[i] * (2 if total == totals[i] else 5)

    arguments = terms, np.cumsum(terms, axis=1)[:, -1].copy(), weight, out
    match(*arguments)
    out.grad.fill(1)
    match.grad(*arguments)
    assert out.to_numpy().tolist() == weight.grad.to_numpy().tolist() == [2] * 20


def test_the_largest_computed_value_gets_the_gradient():
    values = np.random.default_rng(2).uniform(0, 1, 37)
    x, top = differentiable(qd.f32, values), differentiable(qd.f32, np.zeros(1))

    @qd.kernel
    def largest(x: Array, top: Array):
        for i in x:
            qd.atomic_max(top[0], qd.sin(x[i]) * 0.3 + x[i] / 7)

    largest(x, top)
    top.grad.fill(1)
    largest.grad(x, top)
    wanted = np.where(values == values.max(), 0.3 * np.cos(values) + 1 / 7, 0)
    np.testing.assert_allclose(x.grad.to_numpy(), wanted, rtol=1e-3)


@pytest.mark.parametrize("dtype", [qd.f32, qd.f64])
def test_equal_products_cancel(dtype):
    @qd.kernel
    def cancel(first: Array, second: Array, radius: dtype, zero: dtype, out: Array):
        square = radius * radius
        for i in first:
            a, b = first[i], second[i]
            out[0, i] = a * a - b * b
            out[1, i] = a * radius + (-b) * radius
            out[2, i] = -3.3 * a + b * 3.3
            out[3, i] = abs(qd.Vector([a, a + 1, a + 2]).cross(qd.Vector([b, b + 1, b + 2]))).max()
            out[4, i] = zero * a + (a + 3) * (a + 3) - (b + 3) * (b + 3)
            out[5, i] = square - (radius + zero * i) ** 2
            out[6, i] = qd.min(qd.math.fract(a * (7 / b)), 0)
            out[7, i] = ((a + 5) * (a + 5) if i >= 0 else a) - (b + 5) * (b + 5)
            out[8, i] = qd.max((a + 7) * (a + 7), 1e-9) - (b + 7) * (b + 7)

    values, out = np.linspace(0.1, 2, 67, dtype=dtype.numpy), np.ones((9, 67), dtype.numpy)
    cancel(values, values.copy(), 1.1, 0, out)
    np.testing.assert_array_equal(out, 0)


@pytest.mark.parametrize("dtype", [qd.f16, qd.f32, qd.f64])
def test_quotients_and_roots_that_the_type_holds_are_exact(dtype):
    @qd.kernel
    def undo(multiples: Array, squares: Array, width: dtype, out: Array):
        for i in multiples:
            out[0, i], out[1, i] = multiples[i] / width, multiples[i] / 41
            out[2, i], out[3, i], out[4, i] = qd.Vector([multiples[i], squares[i], 0]) / (multiples[i] + 0 * width)
            out[5, i], out[6, i] = qd.sqrt(squares[i]), squares[i] ** 0.5

    k = np.arange(1, 46).astype(dtype.numpy)
    out = np.zeros((7, len(k)), dtype.numpy)
    undo(41 * k, k * k, 41, out)
    np.testing.assert_array_equal(out[[0, 1, 2, 4, 5]], [k, k, k / k, 0 * k, k])
    assert out[3, 40] == 1
    np.testing.assert_allclose(out[6], k, rtol=0 if qd.cfg.arch == qd.cpu else 2e-3)


@pytest.mark.cpu_only
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_whole_powers_are_exact(dtype):
    @qd.kernel
    def power(bases: Array, exponents: Array, out: Array):
        for i in out:
            out[i] = bases[i] ** exponents[i]

    pairs = [(base, exponent) for base in range(-40, 41) for exponent in range(24) if abs(base) ** exponent < 2**24]
    bases, exponents = np.array(pairs, dtype).T.copy()
    out = np.zeros_like(bases)
    power(bases, exponents, out)
    assert out.tolist() == [base**exponent for base, exponent in pairs]


@pytest.mark.cpu_only
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_functions_are_exact_where_programs_expect_it(dtype):
    @qd.kernel
    def landmarks(x: Array, out: Array):
        zero, one = x[0], x[1]
        ones = qd.exp(zero), qd.cos(zero), qd.tanh(50 * one), (3 * one) ** zero
        zeros = qd.log(one), qd.sin(zero), qd.tan(zero), qd.asin(zero), qd.acos(one), qd.atan2(zero, one)
        angles = qd.acos(-one), qd.atan2(zero, -one), 2 * qd.asin(one), 2 * qd.acos(zero)
        for position, value in qd.static(enumerate((*ones, *zeros, *angles))):
            out[position] = value

    out = np.zeros(14, dtype)
    landmarks(np.array([0, 1], dtype), out)
    assert out.tolist() == [1] * 4 + [0] * 6 + [float(dtype(np.pi))] * 4


def test_a_compensated_sum_keeps_its_correction():
    @qd.kernel
    def kahan(terms: Array) -> qd.f32:
        total, lost = 0.0, 0.0
        qd.loop_config(serialize=True)
        for i in terms:
            term = terms[i] - lost
            larger = total + term
            lost, total = (larger - total) - term, larger
        return total

    assert kahan(np.array([2**24] + [1] * 100, np.float32)) == 2**24 + 100


def test_a_parallel_sum_of_halves_accumulates_wider():
    total = qd.field(qd.f16, ())

    @qd.kernel
    def add_up(terms: Array):
        for i in terms:
            total[None] += terms[i]

    add_up(np.tile(np.array([1024, -1024, 512, -512], np.float16), 4096))
    assert total[None] == 0


@pytest.mark.cpu_only
def test_products_are_fused_in_a_kernel_and_in_its_gradient():
    @qd.kernel
    def blend(x: Array, y: Array):
        for i in y:
            value = x[i]
            y[i] = value * value * value + value

    x, y = (differentiable(qd.f32, np.ones(8)) for _ in range(2))
    for kernel in (blend, blend.grad):
        view = kernel.inspect(x, y)
        assert ("math.fma" in view.ir("simplified")) == ("fma = true" in view.ir("simplified"))
        assert "fastmath" not in view.ir("llvm").replace("fastmathFlags = #llvm.fastmath<none>", "")


@pytest.mark.cpu_only
def test_a_sine_is_the_same_function_beside_a_cosine():
    qd.init(arch=qd.cpu, fast_math=False)

    @qd.kernel
    def both(x: qd.types.NDArray):
        for i in x:
            x[i] = qd.sin(x[i]) + qd.cos(x[i])

    assembly = both.inspect(np.zeros(64)).assembly()
    assert "cos" in assembly and "sincos" not in assembly
