"""Workloads that the compiler has not been tuned on, in the form of workloads.py."""

import numpy as np
import untuned_inputs as inputs
from inputs import Workload
from wide import F32_2D, F32_3D, scalars, vectors
from workloads import upload

import quadrants as qd


def histogram() -> Workload:
    """Counts values in equal bins."""
    values, counts = scalars(inputs.histogram()), qd.field(qd.i32, inputs.BINS)

    @qd.kernel
    def run():
        for k in counts:
            counts[k] = 0
        for i in values:
            counts[int(values[i] * inputs.BINS)] += 1

    return run, counts.to_numpy


def jacobi() -> Workload:
    """Two sweeps of a seven-point stencil, with fixed boundaries."""
    front, back = upload(inputs.jacobi()), upload(inputs.jacobi())

    @qd.kernel
    def run(old: F32_3D, new: F32_3D):
        n = old.shape[0]
        for i, j, k in qd.ndrange((1, n - 1), (1, n - 1), (1, n - 1)):
            around = old[i - 1, j, k] + old[i + 1, j, k] + old[i, j - 1, k] + old[i, j + 1, k]
            new[i, j, k] = (around + old[i, j, k - 1] + old[i, j, k + 1]) * (1 / 6)

    def step() -> None:
        run(front, back)
        run(back, front)

    return step, front.to_numpy


def kmeans() -> Workload:
    """Finds the nearest centre of each point."""
    points, centres = map(vectors, inputs.kmeans())
    nearest = qd.field(qd.i32, points.shape)

    @qd.kernel
    def run():
        for i in points:
            best, least = 0, 1e30
            for c in range(inputs.CENTRES):
                distance = (points[i] - centres[c]).norm_sqr()
                if distance < least:
                    best, least = c, distance
            nearest[i] = best

    return run, nearest.to_numpy


def tridiagonal() -> Workload:
    """Solves a batch of systems by the Thomas algorithm."""
    diagonal, right = map(upload, inputs.tridiagonal())
    inverse, x = (upload(np.zeros(diagonal.shape, np.float32)) for _ in range(2))

    @qd.kernel
    def run(diagonal: F32_2D, right: F32_2D, inverse: F32_2D, x: F32_2D):
        n = diagonal.shape[0]
        for b in range(diagonal.shape[1]):
            factor, value = 0.0, 0.0
            for k in range(n):
                factor = 1 / (diagonal[k, b] - factor)
                value = (right[k, b] + value) * factor
                inverse[k, b], x[k, b] = factor, value
            for back in range(1, n):
                k = n - 1 - back
                x[k, b] += inverse[k, b] * x[k + 1, b]

    return lambda: run(diagonal, right, inverse, x), x.to_numpy


def lennard() -> Workload:
    """Lennard-Jones forces from a list of neighbours, with a cut-off."""
    start, table = inputs.lennard()
    positions, forces, neighbours = vectors(start), vectors(start), scalars(table)

    @qd.kernel
    def run():
        for i in positions:
            force = qd.Vector.zero(qd.f32, 3)
            for k in range(inputs.NEIGHBOURS):
                r = positions[i] - positions[neighbours[i, k]]
                if r.norm_sqr() < 9:
                    inverse = 1 / r.norm_sqr()
                    sixth = inverse * inverse * inverse
                    force += 24 * inverse * sixth * (2 * sixth - 1) * r
            forces[i] = force

    return run, forces.to_numpy
