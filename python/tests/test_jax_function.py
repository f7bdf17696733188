"""`qd.ad.jax_function` against the same function in JAX's own operations."""

import dataclasses
import pickle

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import quadrants as qd

Array = qd.types.NDArray
X = np.linspace(0.2, 1.1, 4, dtype=np.float32)


@qd.kernel
def swing(x: Array, gain: qd.f32, state: Array):
    for i in state:
        for _ in range(2):
            state[i] = qd.sin(state[i] * gain) + x[i] * x[i + 1]


def model(x, gain, state):
    for _ in range(2):
        state = jnp.sin(state * gain) + x[:-1] * x[1:]
    return state


def rollout(step):
    return lambda x: jax.lax.scan(lambda state, gain: (step(x, gain, state), None), x[1:], x)[0].sum()


operation = qd.ad.jax_function(swing, "state")
TRANSFORMS = {
    "eager": lambda f: lambda x: f(x, 0.5, x[1:]),
    "jit of grad of scan": lambda f: jax.jit(jax.grad(rollout(f))),
    "vmap of grad": lambda f: lambda x: jax.vmap(jax.grad(rollout(f)), 1)(jnp.outer(x, x + 1)),
    "jacfwd": lambda f: jax.jacfwd(lambda x: f(x, x[0], x[1:])),
    "hessian": lambda f: jax.jit(jax.hessian(rollout(f))),
    "reverse over reverse": lambda f: jax.jit(jax.jacrev(jax.grad(lambda x: f(x, x[0], x[1:]).sum()))),
}


@pytest.mark.parametrize("name", TRANSFORMS)
def test_transforms(name):
    ours, expected = (TRANSFORMS[name](function)(jnp.asarray(X)) for function in (operation, model))
    np.testing.assert_allclose(ours, expected, 1e-4, 1e-5)


@pytest.mark.cpu_only
def test_xla_launches_the_kernel_without_python():
    text = jax.jit(jax.grad(rollout(operation))).lower(X).as_text()
    assert "quadrants_launch" in text and "callback" not in text


def test_dataclasses_vectors_and_integer_outputs():
    @dataclasses.dataclass
    class Body:
        mass: qd.f32
        heights: qd.types.NDArray[qd.f32, 1]

    @qd.kernel
    def lift(body: Body, line: qd.math.vec2, is_high: Array, energy: Array):
        for i in energy:
            energy[i] = body.mass * (line.x + line.y * body.heights[i])
            is_high[i] = body.heights[i] > 0.6

    function = qd.ad.jax_function(lift, ["is_high", "energy"])

    def total(mass, heights, line):
        is_high, energy = function(Body(mass, heights), line, jnp.zeros(4, jnp.int32), jnp.zeros(4))
        return energy.sum(), is_high

    (by_mass, by_heights, by_line), is_high = jax.grad(total, (0, 1, 2), has_aux=True)(2.0, X, jnp.array([3.0, 5.0]))
    assert is_high.tolist() == [0, 0, 1, 1]
    expected = [12 + 5 * X.sum(), 10, 10, 10, 10, 8, 2 * X.sum()]
    np.testing.assert_allclose([by_mass, *by_heights, *by_line], expected, 1e-6)


def test_a_call_outlives_its_program():
    """JAX returns from a long call before XLA has made its launches."""
    x = np.linspace(0.2, 1.1, 100_001 if qd.cfg.arch == qd.cpu else 4, dtype=np.float32)

    def repeat(step):
        return lambda x: jax.lax.fori_loop(0, 20, lambda _, state: step(x, 0.5, state), x[1:]).sum()

    np.testing.assert_allclose(jax.jit(jax.grad(repeat(operation)))(x), jax.grad(repeat(model))(x), 1e-4)


def test_pickling():
    np.testing.assert_allclose(pickle.loads(pickle.dumps(operation))(X, 2, X[1:]), model(X, 2, X[1:]), 1e-5)


@pytest.mark.cpu_only
def test_a_kernel_that_is_no_function_of_its_arguments_is_refused():
    counter = qd.field(qd.i32, ())

    @qd.kernel
    def draw(x: Array):
        x[0] = qd.random()

    @qd.kernel
    def count(x: Array):
        counter[None] += 1

    for kernel, reason in ((draw, "random numbers"), (count, "writes to counter")):
        with pytest.raises(qd.QuadrantsRuntimeError, match=reason):
            qd.ad.jax_function(kernel, "x")(X)


@pytest.mark.cpu_only
def test_a_failed_check_reaches_the_program():
    qd.init(debug=True)
    with pytest.raises(Exception, match="Out of bound access"):
        operation(X, 1, X).block_until_ready()


@pytest.mark.cpu_only
def test_a_function_that_was_compiled_before_init_says_so():
    compiled = jax.jit(rollout(operation))
    compiled(X).block_until_ready()
    qd.init()
    with pytest.raises(Exception, match=r"before the last qd\.init"):
        compiled(X).block_until_ready()
