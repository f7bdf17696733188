"""Loops that are vectorised, and loops that stay scalar for several reasons."""

import quadrants as qd

qd.init(arch=qd.cpu, cpu_max_num_threads=2)


@qd.kernel
def loops(x: qd.types.ndarray(), y: qd.types.ndarray(), where: qd.types.ndarray()):
    for i in x:
        y[i] = 2 * x[i] + y[i]
    for i in x:
        if x[i] > 0:
            y[i] = qd.sqrt(x[i])
    for i in x:
        y[where[i]] += x[i]
    for i in x:
        y[where[i]] = x[where[i]]
    for i in x:
        print(x[i])


print(loops.inspect(qd.ndarray(qd.f32, 4), qd.ndarray(qd.f32, 4), qd.ndarray(qd.i32, 4)).ir(locations=True))
