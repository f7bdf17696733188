"""One tree has the fields that are used of an allocation, and a loop follows their order in memory."""

import quadrants as qd

qd.init(arch=qd.cpu, cpu_max_num_threads=2, fast_math=False)
flags, unused, speed = qd.field(qd.u8), qd.field(qd.u8), qd.Vector.field(2, qd.f32)
qd.root.dense(qd.j, 4).dense(qd.i, 8).place(flags, unused, speed)


@qd.kernel
def swap():
    for i, j in speed:
        speed[i, j] = speed[i, j].yx
        flags[i, j] = 1


print(swap.inspect().ir(locations=True))
