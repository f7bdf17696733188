"""What `samples/values_v1.pickle` refers to by name. The first release wrote that file from these definitions."""

import quadrants as qd


@qd.dataclass
class Ball:
    radius: qd.f32
    centre: qd.types.vector(2, qd.f32)


@qd.kernel
def measure(balls: qd.template(), out: qd.types.ndarray(qd.f32, 1)):
    for i in out:
        out[i] = 2 * balls[i].radius
