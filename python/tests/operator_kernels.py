"""Kernels that the tests of torch and JAX on a GPU make into operators."""

import numpy as np

import quadrants as qd

Array = qd.types.NDArray


@qd.kernel
def swing(x: Array, gain: qd.f32, state: Array):
    for i in state:
        state[i] = qd.sin(gain * state[i]) + x[i] * x[i]


@qd.kernel
def raise_to(count: qd.i32, x: Array, y: Array):
    for i in y:
        for _ in range(count):
            y[i] *= x[i]


def swung(x, gain, state):
    """What `swing` leaves in the state."""
    return np.sin(gain * state) + x * x
