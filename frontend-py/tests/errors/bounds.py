"""An index that is out of range while the kernel runs."""

import quadrants as qd

qd.init(arch=qd.cpu, check_out_of_bound=True)
speed = qd.field(qd.f32, 4, name="vel")


@qd.func
def after(i):
    return speed[i + 1]


@qd.kernel
def shift():
    for i in range(3, 4):
        speed[i] = after(i)


try:
    shift()
except qd.QuadrantsAssertionError as error:
    print(f"{type(error).__name__}: {error}")
