"""Serial statements, a parallel reduction and a result."""

import quadrants as qd

qd.init(arch=qd.cpu, cpu_max_num_threads=2, fast_math=False)


@qd.kernel
def mean(values: qd.types.ndarray(), start: qd.f32) -> qd.f32:
    total = start
    for i in values:
        total += values[i]
    return total / values.shape[0]


print(mean.inspect(qd.ndarray(qd.f32, 4), 0.0).ir(locations=True))
