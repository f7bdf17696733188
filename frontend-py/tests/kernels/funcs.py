"""A func is emitted once for each kind of arguments, and a template parameter is a reference."""

import quadrants as qd

qd.init(arch=qd.cpu, cpu_max_num_threads=2, fast_math=False)


@qd.func
def double(x):
    return x + x


@qd.func
def bump(place: qd.template()):
    place = double(place)


@qd.kernel
def run(whole: qd.i32, real: qd.f32) -> qd.f32:
    count = double(double(whole))
    bump(count)
    return double(real) * count


print(run.inspect(1, 2.0).ir(locations=True))
