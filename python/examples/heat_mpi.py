"""Heat spreads over a plate whose rows are split between MPI ranks.

    mpiexec -n 3 python heat_mpi.py [result.npy]

Each rank keeps its rows in one flat array, with a halo row above and below. Views name those rows, and MPI reads and
writes their memory in place.
"""

import sys
from typing import Annotated, Any

import numpy as np
from mpi4py import MPI

import quadrants as qd

HEIGHT, WIDTH, STEPS, RATE = 100, 64, 200, 0.2

Rows = Annotated[qd.BufferView, qd.types.buffer_view(qd.f32)]
ConstRows = Annotated[qd.BufferView, qd.types.buffer_view(qd.f32, const=True)]


@qd.kernel
def heat_up(rows: Rows, first_row: int) -> None:
    for cell in rows:
        row, column = first_row + cell // WIDTH, cell % WIDTH
        rows[cell] = 1.0 if (row - HEIGHT // 3) ** 2 + (column - WIDTH // 2) ** 2 < 400 else 0.0


@qd.kernel
def diffuse(out: Rows, above: ConstRows, here: ConstRows, below: ConstRows) -> None:
    """The three views are the same rows, shifted by one. All around the plate the temperature is zero."""
    for row, column in qd.ndrange(out.size // WIDTH, WIDTH):
        cell = row * WIDTH + column
        left = here[cell - 1] if column > 0 else 0.0
        right = here[cell + 1] if column < WIDTH - 1 else 0.0
        out[cell] = here[cell] + RATE * (above[cell] + below[cell] + left + right - 4 * here[cell])


def exchange_halos(world: Any, strip: Any) -> None:
    up = world.rank - 1 if world.rank > 0 else MPI.PROC_NULL
    down = world.rank + 1 if world.rank < world.size - 1 else MPI.PROC_NULL
    top_halo, top, bottom, bottom_halo = (
        view.to_numpy(copy=False)
        for view in (strip[:WIDTH], strip[WIDTH : 2 * WIDTH], strip[-2 * WIDTH : -WIDTH], strip[-WIDTH:])
    )
    world.Sendrecv(top, dest=up, recvbuf=bottom_halo, source=down)
    world.Sendrecv(bottom, dest=down, recvbuf=top_halo, source=up)


def simulate(world: Any) -> Any:
    """The whole plate on rank 0, and None on the others."""
    first, end = (HEIGHT * rank // world.size for rank in (world.rank, world.rank + 1))
    old, new = (qd.ndarray(qd.f32, (end - first + 2) * WIDTH) for _ in range(2))
    own = slice(WIDTH, -WIDTH)
    heat_up(old[own], first)
    for _ in range(STEPS):
        exchange_halos(world, old)
        diffuse(new[own], old[: -2 * WIDTH], old[own], old[2 * WIDTH :])
        old, new = new, old
    strips = world.gather(old[own].to_numpy())
    return np.concatenate(strips).reshape(HEIGHT, WIDTH) if world.rank == 0 else None


def main() -> None:
    world = MPI.COMM_WORLD
    if world.size > HEIGHT:
        sys.exit(f"{HEIGHT} rows cannot be split between {world.size} ranks")
    qd.init(arch=qd.cpu, cpu_max_num_threads=1)  # a rank for each core
    plate = simulate(world)
    cached = world.reduce(int("cache" in diffuse.compile_times()))
    if world.rank == 0:
        print(f"The plate holds {plate.sum():.3f}. {cached} of {world.size} ranks found their kernel in the cache.")
        if len(sys.argv) > 1:
            np.save(sys.argv[1], plate)


if __name__ == "__main__":
    main()
