"""A do-while loop around two sections."""

import quadrants as qd

qd.init(arch=qd.cpu, cpu_max_num_threads=2, fast_math=False)
left, right = qd.field(qd.i32, 4), qd.field(qd.i32, 4)


@qd.kernel(graph=True)
def rounds(remaining: qd.types.ndarray()):
    while qd.graph.do_while(remaining):
        with qd.graph.parallel_context():
            with qd.graph.parallel():
                for i in left:
                    left[i] = 1
            with qd.graph.parallel():
                for i in right:
                    right[i] = 2
        remaining[()] -= 1


print(rounds.inspect(qd.ndarray(qd.i32, ())).ir(locations=True))
