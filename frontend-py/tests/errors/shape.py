"""A value of the wrong shape."""

import quadrants as qd

qd.init(arch=qd.cpu)
position = qd.Vector.field(3, qd.f32, 4)


@qd.kernel
def reset():
    for i in position:
        position[i] = qd.Vector([0.0, 1.0])


try:
    reset()
except qd.QuadrantsTypeError as error:
    print(f"{type(error).__name__}: {error}")
