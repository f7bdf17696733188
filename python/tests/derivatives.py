"""Checking both modes of autodiff against finite differences."""

import numpy as np

import quadrants as qd


def array(values, make=qd.ndarray, dtype=qd.f64):
    """A field or an ndarray with these contents, a gradient and a dual."""
    values = np.asarray(values, dtype.numpy)
    made = make(dtype, values.shape, needs_grad=True, needs_dual=True)
    made.from_numpy(values)
    return made


def agree(kernel, inputs, output_shape, make=qd.ndarray, tolerance=1e-6):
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
        assert abs(np.sum(y.dual.to_numpy() * weights) - reverse) < 1e-10 * scale
        assert abs(differences - reverse) < tolerance * scale
    return gradient
