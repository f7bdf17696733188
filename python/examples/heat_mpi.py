"""Heat spreads over a plate whose rows are split between MPI ranks.

    mpiexec -n 3 python heat_mpi.py [result.npy]
    QD_ARCH=cuda mpiexec -n 2 python heat_mpi.py     # a GPU for each rank

Each rank keeps its rows in one flat array, with a halo row above and below. Views name those rows.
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
    top_halo, top = strip[:WIDTH], strip[WIDTH : 2 * WIDTH]
    bottom, bottom_halo = strip[-2 * WIDTH : -WIDTH], strip[-WIDTH:]
    for row, to, halo, source in ((top, up, bottom_halo, down), (bottom, down, top_halo, up)):
        received = np.zeros(WIDTH, np.float32)  # it stays so at an edge of the plate
        world.Sendrecv(row.to_numpy(), dest=to, recvbuf=received, source=source)
        halo.from_numpy(received)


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
    rank_on_this_machine = world.Split_type(MPI.COMM_TYPE_SHARED).rank
    qd.init(device=rank_on_this_machine, cpu_max_num_threads=1, enable_fallback=False)  # a GPU or a core for each
    plate = simulate(world)
    cached = world.reduce(int("cache" in diffuse.compile_times()))
    devices = world.gather(qd.cfg.device)
    if world.rank == 0:
        print(f"The ranks ran on {qd.cfg.arch.name}, with the devices {devices}.")
        print(f"The plate holds {plate.sum():.3f}. {cached} of {world.size} ranks found their kernel in the cache.")
        if len(sys.argv) > 1:
            np.save(sys.argv[1], plate)


if __name__ == "__main__":
    main()
