"""A field declares the part of its tree that leads to it, and a loop follows its order in memory."""

import quadrants as qd

qd.init(arch=qd.cpu, cpu_max_num_threads=2, fast_math=False)
flags, speed = qd.field(qd.u8), qd.Vector.field(2, qd.f32)
qd.root.dense(qd.j, 4).dense(qd.i, 8).place(flags, speed)


@qd.kernel
def swap():
    for i, j in speed:
        speed[i, j] = speed[i, j].yx


print(swap.inspect().ir())
