"""A kernel that cannot be differentiated."""

import quadrants as qd

qd.init(arch=qd.cpu)
x, total = qd.field(qd.f32, 4, needs_grad=True), qd.field(qd.f32, (), needs_grad=True)


@qd.kernel
def product():
    for i in x:
        total[None] *= x[i]


try:
    product.grad()
except qd.QuadrantsAutodiffError as error:
    print(f"{type(error).__name__}: {error}")
