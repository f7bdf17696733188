"""A misspelt name in a func shows the calls that lead to it."""

import quadrants as qd

qd.init(arch=qd.cpu)


@qd.func
def damp(velocity):
    return 0.5 * velocty  # noqa: F821


@qd.kernel
def step(speed: qd.f32) -> qd.f32:
    return damp(speed) + 1


try:
    step(1.0)
except qd.QuadrantsNameError as error:
    print(f"{type(error).__name__}: {error}")
