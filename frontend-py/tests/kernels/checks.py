"""A bounds check, an assertion and a print, with their messages."""

import quadrants as qd

qd.init(arch=qd.cpu, cpu_max_num_threads=2, fast_math=False, debug=True)
speed = qd.field(qd.f32, 4, name="vel")


@qd.kernel
def show(i: qd.i32):
    assert i != 2, f"{i} is taken"
    print(f"{{speed}} = {speed[i]:.2f}")


print(show.inspect(0).ir(locations=True))
