"""A func, a field, an ndarray and a reduction."""

import quadrants as qd

qd.init(arch=qd.cpu, cpu_max_num_threads=2, fast_math=False)
weights = qd.field(qd.i32, 64)


@qd.func
def square(x):
    return x * x


@qd.kernel
def energy(values: qd.types.ndarray()) -> qd.i32:
    total = 0
    for i in weights:
        total += weights[i] * square(values[i])
    return total


print(energy.inspect(qd.ndarray(qd.i32, 64)).ir(locations=True))
