"""A wider set of workloads, in the form of workloads.py."""

import math
from typing import Any

import numpy as np
import wide_inputs as inputs
from inputs import Workload
from workloads import upload

import quadrants as qd

INIT_OPTIONS = {"cholesky": {"cpu_max_num_threads": 1}}

F32_2D = qd.types.ndarray(dtype=qd.f32, ndim=2)
F32_3D = qd.types.ndarray(dtype=qd.f32, ndim=3)
TYPES = {"float32": qd.f32, "int32": qd.i32}


def scalars(values: Any) -> Any:
    field: Any = qd.field(TYPES[values.dtype.name], values.shape)
    field.from_numpy(values)
    return field


def vectors(values: Any) -> Any:
    field = qd.Vector.field(values.shape[-1], TYPES[values.dtype.name], values.shape[:-1])
    field.from_numpy(values)
    return field


def boltzmann() -> Workload:
    """Two steps of a D2Q9 lattice Boltzmann flow round obstacles, on a periodic grid."""
    start, mask = inputs.boltzmann()
    n, omega = len(mask), 1.2
    front, back, solid = vectors(start), vectors(start), scalars(mask)
    directions, weights, opposite = inputs.DIRECTIONS, inputs.WEIGHTS, inputs.OPPOSITE

    @qd.kernel
    def run(old: qd.template(), new: qd.template()):
        for i, j in old:
            f, momentum = qd.Vector.zero(qd.f32, 9), qd.Vector.zero(qd.f32, 2)
            for k in qd.static(range(9)):
                f[k] = old[(i - directions[k][0]) % n, (j - directions[k][1]) % n][k]
                momentum += f[k] * qd.Vector(directions[k])
            if solid[i, j]:
                for k in qd.static(range(9)):
                    new[i, j][k] = f[opposite[k]]
            else:
                density = f.sum()
                u = momentum / density
                for k in qd.static(range(9)):
                    along = u.dot(qd.Vector(directions[k]))
                    balance = weights[k] * density * (1 + 3 * along + 4.5 * along * along - 1.5 * u.dot(u))
                    new[i, j][k] = f[k] + omega * (balance - f[k])

    def step() -> None:
        run(front, back)
        run(back, front)

    return step, front.to_numpy


def matmul() -> Workload:
    """The product of two dense matrices."""
    a, b = map(upload, inputs.matmul())
    c = qd.ndarray(qd.f32, a.shape)

    @qd.kernel
    def run(a: F32_2D, b: F32_2D, c: F32_2D):
        for i, j in c:
            total = 0.0
            for k in range(a.shape[1]):
                total += a[i, k] * b[k, j]
            c[i, j] = total

    return lambda: run(a, b, c), c.to_numpy


def fdtd() -> Workload:
    """One step of Maxwell's equations on a 2-D Yee grid, with a running mean of the intensity."""
    ez, gain = map(scalars, inputs.fdtd())
    n = ez.shape[0]
    hx, hy, intensity = (qd.field(qd.f32, (n, n)) for _ in range(3))

    @qd.kernel
    def run():
        for i, j in qd.ndrange(n, n - 1):
            hx[i, j] -= 0.5 * (ez[i, j + 1] - ez[i, j])
        for i, j in qd.ndrange(n - 1, n):
            hy[i, j] += 0.5 * (ez[i + 1, j] - ez[i, j])
        for i, j in qd.ndrange((1, n - 1), (1, n - 1)):
            ez[i, j] += gain[i, j] * (hy[i, j] - hy[i - 1, j] - hx[i, j] + hx[i, j - 1])
        for i, j in intensity:
            intensity[i, j] += 0.25 * (ez[i, j] ** 2 - intensity[i, j])

    return run, lambda: np.stack([ez.to_numpy(), intensity.to_numpy()])


def sph() -> Workload:
    """The density of each particle of a fluid, from its neighbours in the 27 cells around it."""
    start, *rest = inputs.sph()
    position, (mass, starts, members) = vectors(start), map(scalars, rest)
    density, cells = qd.field(qd.f32, len(start)), inputs.SPH_CELLS
    poly6 = 315 / (64 * math.pi)

    @qd.kernel
    def run():
        for p in position:
            home, total = qd.cast(position[p], qd.i32), 0.0
            for shift in qd.grouped(qd.ndrange((-1, 2), (-1, 2), (-1, 2))):
                near = home + shift
                cell = (near.x * cells + near.y) * cells + near.z
                for k in range(starts[cell], starts[cell + 1]):
                    q = members[k]
                    r2 = (position[p] - position[q]).norm_sqr()
                    if r2 < 1.0:
                        total += mass[q] * poly6 * (1.0 - r2) ** 3
            density[p] = total

    return run, density.to_numpy


def bvh() -> Workload:
    """The distance to the first sphere along each ray of a camera, through a bounding volume hierarchy."""
    low, high, links, spheres, rays = map(vectors, inputs.bvh())
    depth, leaf = qd.field(qd.f32, rays.shape), inputs.LEAF

    @qd.func
    def enters(node, inverse, nearest):
        a, b = low[node] * inverse, high[node] * inverse
        return qd.max(qd.min(a, b).max(), 0.0) <= qd.min(qd.max(a, b).min(), nearest)

    @qd.kernel
    def run():
        for i, j in depth:
            ray, nearest = rays[i, j], 3.0
            inverse = 1.0 / ray
            stack, top = qd.Vector.zero(qd.i32, 24), 1
            while top > 0:
                top -= 1
                node = stack[top]
                if enters(node, inverse, nearest):
                    first, axis = links[node][0], links[node][1]
                    if axis < 0:
                        for s in range(first, first + leaf):
                            centre, radius = spheres[s].xyz, spheres[s].w
                            along = centre.dot(ray)
                            inside = radius * radius - (centre - along * ray).norm_sqr()
                            if inside > 0:
                                nearest = qd.min(nearest, along - qd.sqrt(inside))
                    else:
                        backwards = 1 if ray[axis] < 0 else 0
                        stack[top] = first + 1 - backwards
                        stack[top + 1] = first + backwards
                        top += 2
            depth[i, j] = nearest

    return run, depth.to_numpy


def cholesky() -> Workload:
    """Factor and solve a small system in each of 4096 environments, once for each substep, on one thread."""
    matrix, rhs = map(upload, inputs.cholesky())
    lower, x = qd.ndarray(qd.f32, matrix.shape), qd.ndarray(qd.f32, rhs.shape)

    @qd.kernel
    def run(matrix: F32_3D, rhs: F32_2D, lower: F32_3D, x: F32_2D):
        n, envs = rhs.shape[0], rhs.shape[1]
        qd.loop_config(serialize=True)
        for env in range(envs):
            for j in range(n):
                pivot = matrix[j, j, env]
                for k in range(j):
                    pivot -= lower[j, k, env] ** 2
                lower[j, j, env] = qd.sqrt(pivot)
                for i in range(j + 1, n):
                    entry = matrix[i, j, env]
                    for k in range(j):
                        entry -= lower[i, k, env] * lower[j, k, env]
                    lower[i, j, env] = entry / lower[j, j, env]
        qd.loop_config(serialize=True)
        for env in range(envs):
            for i in range(n):
                value = rhs[i, env]
                for k in range(i):
                    value -= lower[i, k, env] * x[k, env]
                x[i, env] = value / lower[i, i, env]
            for back in range(n):
                i = n - 1 - back
                value = x[i, env]
                for k in range(i + 1, n):
                    value -= lower[k, i, env] * x[k, env]
                x[i, env] = value / lower[i, i, env]

    def step() -> None:
        for _ in range(inputs.SUBSTEPS):
            run(matrix, rhs, lower, x)

    return step, x.to_numpy


def transpose() -> Workload:
    """Subtract the mean from each column of a table, and transpose it."""
    (table,) = map(scalars, inputs.transpose())
    rows, columns = table.shape
    mean, centred = qd.field(qd.f32, columns), qd.field(qd.f32, (columns, rows))

    @qd.kernel
    def run():
        for j in mean:
            total = 0.0
            for i in range(rows):
                total += table[i, j]
            mean[j] = total / rows
        for j, i in centred:
            centred[j, i] = table[i, j] - mean[j]

    return run, centred.to_numpy


def softmax() -> Workload:
    """The softmax of each row."""
    (scores,) = map(upload, inputs.softmax())
    shares = qd.ndarray(qd.f32, scores.shape)

    @qd.kernel
    def run(scores: F32_2D, shares: F32_2D):
        for i in range(scores.shape[0]):
            peak, total = scores[i, 0], 0.0
            for j in range(scores.shape[1]):
                peak = qd.max(peak, scores[i, j])
            for j in range(scores.shape[1]):
                shares[i, j] = qd.exp(scores[i, j] - peak)
                total += shares[i, j]
            for j in range(scores.shape[1]):
                shares[i, j] /= total

    return lambda: run(scores, shares), shares.to_numpy


def deposit() -> Workload:
    """The charge and current that the particles of a 2-D particle-in-cell code give to the grid."""
    position, velocity = map(vectors, inputs.deposit())
    grid = (inputs.PIC_CELLS,) * 2
    charge, current = qd.field(qd.f32, grid), qd.Vector.field(2, qd.f32, grid)

    @qd.kernel
    def run():
        for i, j in charge:
            charge[i, j] = 0.0
            current[i, j] = qd.Vector.zero(qd.f32, 2)
        for p in position:
            corner = qd.cast(position[p], qd.i32)
            f = position[p] - corner
            w = [1.0 - f, f]
            for a, b in qd.static(qd.ndrange(2, 2)):
                node, weight = corner + qd.Vector([a, b]), w[a].x * w[b].y
                charge[node] += weight
                current[node] += weight * velocity[p]

    return run, lambda: np.dstack([charge.to_numpy(), current.to_numpy()])


def option() -> Workload:
    """The payoff of an Asian call option on each of many random paths, with a hash as the generator."""
    dates, spot, strike, rate, volatility = inputs.DATES, 100.0, 95.0, 0.05, 0.2
    drift, spread = (rate - volatility**2 / 2) / dates, volatility / math.sqrt(dates)
    payoff = qd.field(qd.f32, inputs.PATHS)

    @qd.func
    def draw(counter):
        h = qd.cast(counter, qd.u32)
        h = (h ^ (h >> 16)) * qd.u32(0x21F0AAAD)
        h = (h ^ (h >> 15)) * qd.u32(0x735A2D97)
        h ^= h >> 15
        return (qd.cast(h >> 9, qd.f32) + 0.5) / 2**23

    @qd.kernel
    def run():
        for path in payoff:
            price, total = spot, 0.0
            for date in range(dates):
                counter = 2 * (path * dates + date) + 1
                normal = qd.sqrt(-2.0 * qd.log(draw(counter))) * qd.cos(2 * math.pi * draw(counter + 1))
                price *= qd.exp(drift + spread * normal)
                total += price
            payoff[path] = qd.exp(-rate) * qd.max(total / dates - strike, 0.0)

    return run, payoff.to_numpy
