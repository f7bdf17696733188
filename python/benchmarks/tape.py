"""Time the gradient of a material point method that overwrites its state, against the forward run alone.

    python python/benchmarks/tape.py [--steps N] [--runs N] [--arch ARCH] [--threads N]

The jelly has 32,768 particles on a grid of 32 cubed, and each step is four launches. A figure is the mean of the runs
after the first, which compiles and takes the tape's memory from the system.
"""

import argparse
import os
import statistics
import time
from collections.abc import Callable
from typing import Any

import numpy as np

import quadrants as qd

COUNT, CELLS, DT = 32_768, 32, 2e-4
STATE_BYTES = 4 * (COUNT * (3 + 3 + 9 + 9) + CELLS**3 * (3 + 1))


def simulation() -> tuple[Callable[[int], None], Any, Any]:
    """What runs some steps from the start, the loss, and the stiffness."""
    position, velocity = (qd.Vector.field(3, qd.f32, COUNT, needs_grad=True) for _ in range(2))
    affine, strain = (qd.Matrix.field(3, 3, qd.f32, COUNT, needs_grad=True) for _ in range(2))
    momentum = qd.Vector.field(3, qd.f32, (CELLS,) * 3, needs_grad=True)
    mass = qd.field(qd.f32, (CELLS,) * 3, needs_grad=True)
    stiffness, loss = (qd.field(qd.f32, (), needs_grad=True) for _ in range(2))
    start = qd.Vector.field(3, qd.f32, COUNT)
    start.from_numpy(0.25 + 0.5 * (np.indices((32,) * 3).reshape(3, -1).T + 0.5) / 32)
    stiffness[None] = 100

    @qd.func
    def spline(p):
        corner = qd.cast(position[p] * CELLS - 0.5, qd.i32)
        f = position[p] * CELLS - corner
        return corner, f, qd.Matrix.rows([0.5 * (1.5 - f) ** 2, 0.75 - (f - 1.0) ** 2, 0.5 * (f - 0.5) ** 2])

    @qd.kernel
    def begin():
        for p in position:
            position[p], velocity[p] = start[p], qd.sin(9 * start[p])
            affine[p], strain[p] = qd.Matrix.zero(qd.f32, 3, 3), qd.Matrix.identity(qd.f32, 3)

    @qd.kernel
    def clear():
        for node in qd.grouped(mass):
            mass[node], momentum[node] = 0.0, qd.Vector.zero(qd.f32, 3)

    @qd.kernel
    def scatter():
        for p in position:
            corner, f, w = spline(p)
            identity = qd.Matrix.identity(qd.f32, 3)
            deformed = (identity + DT * affine[p]) @ strain[p]
            strain[p] = deformed
            stress = deformed @ deformed.transpose() + (qd.log(deformed.determinant()) - 1) * identity
            push = affine[p] - 4 * DT * CELLS**2 * stiffness[None] * stress
            for a, b, c in qd.static(qd.ndrange(3, 3, 3)):
                shift, weight = qd.Vector([a, b, c]), w[a, 0] * w[b, 1] * w[c, 2]
                momentum[corner + shift] += weight * (velocity[p] + push @ ((shift - f) / CELLS))
                mass[corner + shift] += weight

    @qd.kernel
    def move_grid():
        for node in qd.grouped(mass):
            if mass[node] > 1e-6:
                v = momentum[node] / mass[node] - qd.Vector([0.0, 9.8 * DT, 0.0])
                for axis in qd.static(range(3)):
                    if (node[axis] < 3 and v[axis] < 0) or (node[axis] > CELLS - 4 and v[axis] > 0):
                        v[axis] = 0.0
                momentum[node] = v

    @qd.kernel
    def gather():
        for p in position:
            corner, f, w = spline(p)
            v, slope = qd.Vector.zero(qd.f32, 3), qd.Matrix.zero(qd.f32, 3, 3)
            for a, b, c in qd.static(qd.ndrange(3, 3, 3)):
                shift = qd.Vector([a, b, c])
                share = w[a, 0] * w[b, 1] * w[c, 2] * momentum[corner + shift]
                v += share
                slope += 4 * CELLS * share.outer_product(shift - f)
            velocity[p], affine[p] = v, slope
            position[p] += DT * v

    @qd.kernel
    def measure():
        for p in position:
            loss[None] += (position[p] - start[p]).norm_sqr()

    def run(steps: int) -> None:
        begin()
        for _ in range(steps):
            clear()
            scatter()
            move_grid()
            gather()
        measure()

    return run, loss, stiffness


def timed(work: Callable[[], None], runs: int) -> tuple[float, float]:
    """The mean seconds on the clock, and of all processors together."""
    work()
    times = []
    for _ in range(runs):
        began = time.perf_counter(), time.process_time()
        work()
        qd.sync()
        times.append((time.perf_counter() - began[0], time.process_time() - began[1]))
    clock, processor = map(statistics.mean, zip(*times, strict=True))
    return clock, processor


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=500)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--arch", default="cpu")
    parser.add_argument("--threads", type=int, default=os.cpu_count())
    args = parser.parse_args()
    qd.init(arch=getattr(qd, args.arch), cpu_max_num_threads=args.threads, enable_fallback=False)
    run, loss, stiffness = simulation()
    forward = timed(lambda: run(args.steps), args.runs)
    print(f"forward: {forward[0]:.2f} s, {forward[1]:.2f} s of processor time")
    for name, limit in (("no limit", None), ("30 states", 30 * STATE_BYTES)):

        def differentiate(limit: int | None = limit) -> None:
            with qd.ad.Tape(loss, memory_limit=limit):
                run(args.steps)

        clock, processor = timed(differentiate, args.runs)
        print(
            f"{name}: {clock / forward[0]:.1f} times that, {processor / forward[1]:.1f} by processor time; "
            f"{qd.ad.tape_bytes() / 1e6:.0f} MB; gradient {stiffness.grad[None]:.5g}"
        )


if __name__ == "__main__":
    main()
