"""`qd.ad.jax_function` with JAX's arrays on the GPU that kernels run on. No stand-in can run these."""

import numpy as np
import pytest
from operator_kernels import raise_to, swing, swung

import quadrants as qd

jax = pytest.importorskip("jax")
jnp = jax.numpy
pytestmark = [pytest.mark.cuda_only, pytest.mark.hardware]

Array = qd.types.NDArray
X = np.linspace(0.2, 1.1, 100_001, dtype=np.float32)
START = np.cos(7 * X)


def assert_close(found, expected):
    np.testing.assert_allclose(found, expected, 1e-4, 1e-5)


@pytest.fixture(autouse=True)
def on_the_stream_of_xla(runtime):
    qd.init(enable_fallback=False, gpu_xla_stream=True)


@pytest.fixture
def step():
    return qd.ad.jax_function(swing, "state")


def test_xla_launches_the_kernel_without_python(step):
    text = jax.jit(jax.value_and_grad(lambda x: step(x, 0.5, x).sum())).lower(X).as_text()
    assert jax.default_backend() == "gpu"
    assert "quadrants_launch" in text and "callback" not in text


def test_a_launch_comes_between_the_operations_of_jax(step):
    compiled = jax.jit(lambda x, gain: step(2 * x, gain, jnp.cos(7 * x)) + 1)
    results = [compiled(X, gain) for gain in (0.5, 2.0, -1.0)]
    assert_close(results, [swung(2 * X, gain, START) + 1 for gain in (0.5, 2.0, -1.0)])


def test_an_output_is_updated_in_a_copy(step):
    state = jnp.asarray(START)
    assert_close(step(state, 2, state), swung(START, 2, START))
    np.testing.assert_array_equal(state, START)
    assert_close(jax.jit(step, donate_argnums=2)(X, 2.0, state), swung(X, 2, START))


def test_a_call_returns_before_the_kernel_has_run():
    @qd.kernel
    def settle(count: qd.i32, x: Array):
        for i in x:
            for _ in range(count):
                x[i] = qd.cos(x[i])

    compiled, x = jax.jit(qd.ad.jax_function(settle, "x")), jnp.ones(4)
    assert_close(compiled(1, x), np.full(4, np.cos(1)))
    result = compiled(30_000_000, x)
    assert not result.is_ready()
    assert_close(result, np.cos(np.asarray(result)))


def test_grad(step):
    gradient = jax.jit(jax.grad(lambda *arguments: (step(*arguments) * X).sum(), (0, 1, 2)))
    for gain in (0.5, 1.5):
        by_x, by_gain, by_state = gradient(X, gain, X)
        assert_close(by_x, 2 * X * X)
        assert_close(by_state, gain * np.cos(gain * X) * X)
        np.testing.assert_allclose(by_gain, (X * X * np.cos(gain * X)).sum(dtype=np.float64), 1e-3)


def test_grad_through_a_loop_whose_length_is_an_argument():
    power = qd.ad.jax_function(raise_to, "y")
    gradient = jax.jit(jax.grad(lambda x, count: power(count, x, jnp.ones_like(x)).sum()))
    for count in (2, 9, 3):
        assert_close(gradient(X, count), count * X ** (count - 1))


def test_jvp(step):
    result, tangent = jax.jvp(lambda x, gain: step(x, gain, START), (X, 0.5), (START, 2.0))
    assert_close(result, swung(X, 0.5, START))
    assert_close(tangent, 2 * X * START + 2 * START * np.cos(0.5 * START))


def test_vmap_of_the_function_and_of_its_gradient(step):
    gains = np.float32([0.5, 1, 2])
    columns = np.outer(X, gains)
    assert_close(jax.vmap(step, (1, 0, None))(columns, gains, START), swung(columns.T, gains[:, None], START))
    assert_close(jax.vmap(jax.grad(lambda x: step(x, 0.5, START).sum()), 1)(columns), 2 * columns.T)


def test_scan_and_its_gradient(step):
    gains, state, slope = np.linspace(0.3, 0.9, 20, dtype=np.float32), START, 0
    for gain in gains:
        state, slope = swung(X, gain, state), gain * np.cos(gain * state) * slope + 2 * X

    def rollout(x):
        return jax.lax.scan(lambda state, gain: (step(x, gain, state), None), jnp.asarray(START), gains)[0]

    assert_close(jax.jit(rollout)(X), state)
    assert_close(jax.jit(jax.grad(lambda x: rollout(x).sum()))(X), slope)


def test_a_field_is_read_as_it_is_at_each_call():
    offset = qd.field(qd.f32, ())

    @qd.kernel
    def shift(x: Array):
        for i in x:
            x[i] += offset[None]

    compiled = jax.jit(qd.ad.jax_function(shift, "x"))
    for value in (3, 5):
        offset[None] = value
        assert_close(compiled(X), X + value)


def test_a_failed_check_reaches_the_program_and_the_next_call_works(step):
    qd.init(debug=True, gpu_xla_stream=True)
    with pytest.raises(Exception, match="Out of bound access"):
        step(X[1:], 1, START).block_until_ready()
    assert_close(step(X, 1, START), swung(X, 1, START))


def test_arrays_on_the_cpu_go_through_the_callback(step):
    x, gain, state = jax.device_put((X, np.float32(0.5), START), jax.devices("cpu")[0])
    assert "callback" in jax.jit(step).lower(x, gain, state).as_text()
    assert_close(jax.jit(step)(x, gain, state), swung(X, 0.5, START))


def test_kernels_on_the_cpu_go_through_the_callback(step):
    qd.init(qd.cpu)
    assert "callback" in jax.jit(step).lower(X, 0.5, START).as_text()
    assert_close(jax.jit(step)(X, 0.5, START), swung(X, 0.5, START))


def test_without_the_option_it_is_a_callback(step):
    qd.init(enable_fallback=False, gpu_xla_stream=False)
    assert "callback" in jax.jit(step).lower(X, 0.5, START).as_text()
    assert_close(step(X, 0.5, START), swung(X, 0.5, START))
