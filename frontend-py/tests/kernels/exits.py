"""Inner loops keep their exits, and a static loop is unrolled."""

import quadrants as qd

qd.init(arch=qd.cpu, cpu_max_num_threads=2, fast_math=False)


@qd.kernel
def search(table: qd.types.ndarray()):
    for row in range(table.shape[0]):
        for i, j in qd.ndrange(2, 3):
            if table[row] == i:
                break
            if table[row] == j:
                continue
            for k in qd.static(range(2)):
                table[row] = k


print(search.inspect(qd.ndarray(qd.i32, 4)).ir(locations=True))
