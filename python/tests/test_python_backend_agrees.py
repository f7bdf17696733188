"""Each program runs on the CPU and on the Python backend, which must give the same results."""

import dataclasses

import numpy as np
import pytest
from backends import compare

import quadrants as qd

pytestmark = pytest.mark.cpu_only


Array = qd.types.ndarray()
PROGRAMS = []


def program(function):
    PROGRAMS.append(function)
    return function


@program
def variables_keep_their_type():
    @qd.kernel
    def run(x: qd.f32) -> tuple[qd.f64, qd.f64, qd.f64, qd.f64, qd.f64, qd.f64]:
        whole = 1
        whole = x
        small = qd.u8(250)
        small += 10
        halved = 7
        halved /= 2
        scaled = 5
        scaled *= 0.5
        declared: qd.i16 = x * 1000
        single = 16777216.0
        single += 1
        return whole, small, halved, scaled, declared, single - 16777216

    return run(2.75)


@program
def blocks_are_scopes():
    @qd.kernel
    def run(flag: qd.template(), out: Array):
        for i in range(2):
            t = 1
            t += 0.5
            out[i] = t
        for i in range(2, 4):
            t = 1.0
            t += 0.5
            out[i] = t
        if qd.static(flag):
            u = 1
        u = 2.5
        out[4] = u

    outs = np.zeros((2, 5), np.float32)
    run(True, outs[0])
    run(False, outs[1])
    return outs


@program
def values_are_copied():
    points = qd.Vector.field(3, qd.f32, 4)
    points.from_numpy(np.arange(12).reshape(4, 3))

    @qd.func
    def spoil(v):
        v[0] = -1
        return v

    @qd.kernel
    def run() -> qd.math.vec3:
        held = points[0]
        other = held
        other.y = 100
        points[0], points[1] = points[1], points[0]
        points[2] = spoil(points[3]) + held
        points[3].zx = points[3].xz
        a = b = held
        a *= 2
        return a + b + other

    return run(), points


@program
def templates_are_references():
    totals = qd.field(qd.i32, 2)

    @qd.func
    def bump(target: qd.template(), by):
        target += by
        by = 0
        return target

    @qd.real_func
    def reset(target: qd.ref(qd.i32)):
        target = 40  # noqa: F841

    @qd.kernel
    def run() -> tuple[int, int, int, int]:
        count, step, v = 1, 5, qd.Vector([1, 2])
        before_and_after = count + bump(count, step)
        bump(totals[1], count)
        bump(v.y, 3)
        reset(step)
        return count, step, before_and_after, v.y

    return run(), totals


@program
def atomics_on_locals_and_elements():
    cells = qd.field(qd.i32, 10)
    cells.fill(12)

    @qd.kernel
    def run(old: Array) -> int:
        best = 0
        for i in range(20):
            qd.atomic_max(best, i * 7 % 11)
        old[0] = qd.atomic_add(cells[0], 2.9)
        old[1] = qd.atomic_sub(cells[1], 20)
        old[2] = qd.atomic_mul(cells[2], -3)
        old[3] = qd.atomic_min(cells[3], 5)
        old[4] = qd.atomic_and(cells[4], 6)
        old[5] = qd.atomic_or(cells[5], 6)
        old[6] = qd.atomic_xor(cells[6], 6)
        old[7] = qd.atomic_exchange(cells[7], 1)
        old[8] = qd.atomic_cas(cells[8], 12, 3)
        old[9] = qd.atomic_cas(cells[9], 11, 3)
        return best

    old = qd.ndarray(qd.i32, 10)
    return run(old), old, cells


@program
def loops_give_indices():
    grid = qd.field(qd.i32, (3, 4), offset=(-1, 2))
    turned = qd.Vector.field(2, qd.i32, (2, 3), order="ji")
    one = qd.field(qd.f32, ())

    @qd.kernel
    def run(order: Array):
        for i, j in grid:
            grid[i, j] = i * 10 + j
        for index in qd.grouped(turned):
            turned[index] = index * 2 + 1
        for index in qd.grouped(one):
            one[index] = 4
        count = 0
        qd.loop_config(serialize=True)
        for i, j in qd.ndrange((1, 3), 3, axes=(1, 0)):
            order[count] = i * 10 + j
            count += 1  # noqa: SIM113
        for k in qd.static(range(2)):
            n = 0
            while True:
                n += 1
                if n % 2:
                    continue
                if n > 3 + 2 * k:
                    break
            one[None] += n

    order = qd.ndarray(qd.i32, 6)
    run(order)
    return grid, turned, one, order, grid[-1, 2]


@program
def conditionals_have_one_type():
    calls = qd.field(qd.i32, ())

    @qd.func
    def counted(x):
        calls[None] += 1
        return x * 0.5

    @qd.real_func
    def factorial(n: int) -> int:
        return n * factorial(n - 1) if n > 0 else 1

    @qd.kernel
    def run(a: Array, out: Array):
        for i in range(5):
            x = counted(a[i]) if i < 2 else 0
            x += 0.25
            out[i, 0] = x
            out[i, 1] = i < 3 and a[i] > 1
            out[i, 2] = (i or 2.5) + (not i) + (0 < i <= 2)
            out[i, 3] = factorial(i)
            out[i, 4] = (1 if qd.Vector([i, 2]) > 1 else -5).sum()

    out = np.zeros((5, 5), np.float32)
    run(np.arange(3, dtype=np.int32), out)
    return out, calls


@program
def structs_and_classes():
    @qd.dataclass
    class Body:
        position: qd.math.vec2
        mass: qd.f32
        tag: qd.u8

        @qd.func
        def push(self, by):
            self.position += by / self.mass

    @qd.data_oriented
    class World:
        def __init__(self):
            self.bodies = Body.field(shape=3)
            self.__wind = qd.Vector([1.0, 3.0])

        @qd.func
        def wind(self, i):
            return self.__wind * self.__wind[i % 2]

        @qd.kernel
        def step(self, model: Body) -> Body:
            for i in self.bodies:
                self.bodies[i] = model
                self.bodies[i].tag += i * 100
                self.bodies[i].push(self.wind(i))
            last = self.bodies[2]
            last.mass = 9
            return last

    world = World()
    return world.step(Body([1, 2], 2, 100)), world.bodies


@program
def declared_parameters_and_results():
    @dataclasses.dataclass
    class Inputs:
        data: qd.types.ndarray(qd.math.vec2, 1)
        edge: qd.types.ndarray(boundary="clamp")

    @qd.func
    def narrow(x: qd.i8, y: qd.f32 = 3) -> qd.i32:
        return x / 2 + y / 2

    @qd.kernel
    def run(inputs: Inputs, m: qd.math.mat2, byte: qd.u8, x: qd.f32 = 0.1) -> tuple[qd.i32, qd.f64, qd.math.ivec2]:
        for i in inputs.data:
            inputs.data[i] = m @ inputs.data[i] + inputs.edge[i * 5 - 2]
        return narrow(byte) + x * 15, (x - qd.f64(0.1)) * 1e9, m[1, :] * 1.5

    data = np.ones((3, 2), np.float32)
    return run(Inputs(data, np.arange(5.0)), qd.Matrix([[1, 2], [3, 4]]), byte=200), data


@program
def the_library_runs():
    @qd.kernel
    def run(m: qd.math.mat3) -> tuple[qd.math.mat3, qd.math.mat3, qd.math.vec3, qd.math.vec3, float, int]:
        _, sigma, _ = qd.svd(m)
        v = qd.math.vec3(1, m[0, 1], qd.sin(m[2, 2])).normalized()
        z = qd.Matrix.zero(float, 3, 3)
        z.fill(2)
        mixed = qd.math.mix(v, v.cross(qd.Vector([0, 0, 1])), 0.25) + qd.math.clamp(v, 0, 0.5)
        total = m.determinant() + max(v.x, v.y, 0) + sum([k * v[k] for k in range(3)]) + qd.frexp(m[0, 0])[0]
        return sigma, m.inverse() + z, qd.solve(m, v), mixed, total, qd.math.popcnt(int(m[1, 1])) + round(2.4)

    return run(qd.Matrix([[4, 1, 0], [2, 7, 1], [0, -1, 3]]))


@program
def views_share_storage():
    @qd.func
    def total(v: qd.types.buffer_view(qd.i32, const=True)):
        found = 0
        for i in v:
            found += v[i]
        return found

    @qd.kernel
    def run(v: qd.BufferView[qd.i32], pairs: qd.BufferView, whole: Array, cut: int) -> tuple[int, int, int, int]:
        inner = v[1:cut]
        inner[0] = 100
        v.subview(2, 2).fill(-1)
        qd.BufferView(whole, 0, 2)[1] += 50
        pairs[1].y = v.count
        return inner.offset, inner.size, total(inner.as_const()), total(whole[-2:])

    data, pairs = qd.ndarray(qd.i32, 12), qd.ndarray(qd.math.vec2, 4)
    data.from_numpy(np.arange(12))
    data[-1:].fill(7)
    return run(data[2:11][1:], pairs[1:], data, -2), data, data[3:6], data[3:6][1], pairs


@program
def a_block_matrix_is_assembled():
    m = qd.linalg.BlockCOO((3, 3), (2, 2), qd.f32, 16)

    @qd.kernel
    def assemble(part: qd.template()):
        for i in range(2):
            part[i, i] += qd.Matrix([[1.0, i], [0, 2]])
            part[0, i] -= qd.Matrix.one(float, 2, 2)

    assemble(m[1:, :2])
    m.merge_duplicates()
    x = qd.ndarray(qd.f32, 6)
    x.from_numpy(np.arange(6))
    return m.size, m @ x


@pytest.mark.parametrize("run", PROGRAMS, ids=lambda run: run.__name__)
def test_program(run):
    compare(run)


@pytest.mark.parametrize("run", [variables_keep_their_type, the_library_runs], ids=lambda run: run.__name__)
def test_program_with_wide_defaults(run):
    compare(run, default_fp=qd.f64, default_ip=qd.i64)


def test_printing(capfd):
    @qd.kernel
    def show(x: qd.f32):
        v = qd.Vector([x, 2])
        print("x =", x, v, qd.Struct(n=1, v=v), f"{x:.2f} {int(x):3d} {v}", "%d of %.1f" % (7, x), x > 1)  # noqa: UP031

    texts = []
    for arch in (qd.cpu, qd.python):
        qd.init(arch)
        show(1.5)
        texts.append(capfd.readouterr().out)
    assert "1.50" in texts[0]
    assert texts[1] == texts[0]


def test_a_failed_check_has_the_same_attributes():
    @qd.func
    def poke(view: qd.template(), at):
        view[at] = 1

    @qd.kernel
    def overrun(view: qd.BufferView):
        for i in range(4):
            poke(view, i + 1)

    reports = []
    for arch in (qd.cpu, qd.python):
        qd.init(arch, debug=True)
        with pytest.raises(qd.QuadrantsAssertionError, match="BufferView Out Of Range") as caught:
            overrun(qd.ndarray(qd.i32, 9)[2:6])
        reports.append(vars(caught.value))
    assert reports[0]["tid"] == 3
    assert reports[1] == reports[0]
