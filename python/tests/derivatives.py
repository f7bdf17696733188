"""Checking both modes of autodiff against finite differences."""

import numpy as np

import quadrants as qd


def array(values, make=qd.ndarray, dtype=qd.f64):
    """A field or an ndarray with these contents, a gradient and a dual."""
    values = np.asarray(values, dtype.numpy)
    made = make(dtype, values.shape, needs_grad=True, needs_dual=True)
    made.from_numpy(values)
    return made


def agree(kernel, inputs, output_shape, make=qd.ndarray, tolerance=1e-6, rounding=1e-10):
    """Check reverse mode, forward mode and central differences on `kernel(x, y)`, and return the gradient."""
    random = np.random.default_rng(1)
    inputs = np.asarray(inputs, float)
    weights = random.uniform(0.5, 1.5, output_shape)
    x, y = array(inputs, make), array(np.zeros(output_shape), make)

    def loss(values):
        x.from_numpy(values)
        y.fill(0)
        kernel(x, y)
        return np.sum(y.to_numpy() * weights)

    expected = loss(inputs)
    y.grad.from_numpy(weights)
    kernel.grad(x, y)
    gradient = x.grad.to_numpy()
    np.testing.assert_array_equal(np.sum(y.to_numpy() * weights), expected, "the gradient kernel wrote an output")

    for _ in range(2):
        direction = random.normal(size=inputs.shape)
        reverse, scale = np.sum(gradient * direction), np.abs(gradient).sum()
        differences = (loss(inputs + 1e-7 * direction) - loss(inputs - 1e-7 * direction)) / 2e-7
        x.from_numpy(inputs)
        y.fill(0)
        with qd.ad.FwdMode(y, x, direction):
            kernel(x, y)
        np.testing.assert_allclose(np.sum(y.to_numpy() * weights), expected, 1e-12)
        assert scale > 0
        assert abs(np.sum(y.dual.to_numpy() * weights) - reverse) < rounding * scale
        assert abs(differences - reverse) < tolerance * scale
    return gradient


def program_agrees(program, x, loss, state=(), memory_limit=None, tolerance=1e-6, has_tangents=True):
    """Check a tape on `program()`, which computes `loss` from `x` and first resets its `state`. Return the gradient."""
    inputs = x.to_numpy()
    direction = np.random.default_rng(1).normal(size=inputs.shape)

    def loss_at(values):
        x.from_numpy(values)
        loss.fill(0)
        program()
        return loss.to_numpy().item()

    differences = (loss_at(inputs + 1e-6 * direction) - loss_at(inputs - 1e-6 * direction)) / 2e-6
    loss_at(inputs)
    arrays = [x, loss, *state]
    expected = [each.to_numpy() for each in arrays]
    for each in filter(lambda each: each.has_grad(), arrays):
        each.grad.fill(0)
    x.from_numpy(inputs)
    with qd.ad.Tape(loss, memory_limit=memory_limit):
        program()
    for each, contents in zip(arrays, expected, strict=True):
        np.testing.assert_allclose(each.to_numpy(), contents, 1e-10, 1e-12, err_msg="the arrays after the tape")
    gradient = x.grad.to_numpy()
    reverse, scale = np.sum(gradient * direction), np.abs(gradient).sum()
    assert abs(differences - reverse) < tolerance * scale

    if has_tangents:
        x.from_numpy(inputs)
        loss.fill(0)
        with qd.ad.FwdMode(loss, x, direction):
            program()
        assert abs(loss.dual.to_numpy().item() - reverse) < 1e-3 * tolerance * scale
    x.from_numpy(inputs)
    return gradient
