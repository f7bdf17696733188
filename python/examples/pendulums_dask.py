"""Batches of pendulums, each with its own damping, are simulated by Dask workers.

    python pendulums_dask.py [result.npy]
    QD_ARCH=cuda python pendulums_dask.py     # a GPU for each of the two workers

The workers never import this file: each batch travels as a pickle, with its arrays and its kernels. For several
machines, give `Client` the address of a scheduler in place of the `LocalCluster`, and start each worker with the number
of its GPU in `QD_DEVICE`.
"""

import pickle
import sys
from typing import Any

import cloudpickle
import numpy as np
from distributed import Client, LocalCluster, WorkerPlugin

import quadrants as qd

ENVIRONMENTS, BATCHES, STEPS, DT = 256, 8, 500, 0.01


@qd.func
def acceleration(angle: Any, speed: Any, damping: Any) -> Any:
    return -9.81 * qd.sin(angle) - damping * speed


@qd.data_oriented
class Pendulums:
    def __init__(self, damping: Any) -> None:
        self.angle, self.speed, self.damping = (qd.ndarray(qd.f64, len(damping)) for _ in range(3))
        self.angle.fill(1.0)
        self.damping.from_numpy(damping)

    @qd.kernel
    def advance(self, steps: int) -> None:
        for i in self.angle:
            for _ in range(steps):
                self.speed[i] += DT * acceleration(self.angle[i], self.speed[i], self.damping[i])
                self.angle[i] += DT * self.speed[i]


class StartQuadrants(WorkerPlugin):  # type: ignore[misc]
    """Runs on each worker, also on one that joins later, before any array arrives."""

    def setup(self, worker: Any) -> None:
        number = worker.name if isinstance(worker.name, int) else None  # a `LocalCluster` numbers its workers
        qd.init(device=number, cpu_max_num_threads=1, enable_fallback=False)


def simulate(state: bytes) -> tuple[Any, bool]:
    """The final angles, and whether the kernel came from the cache."""
    batch = pickle.loads(state)
    batch.advance(STEPS)
    return batch.angle.to_numpy(), "cache" in batch.advance.compile_times()


def main() -> None:
    qd.init(arch=qd.cpu)
    dampings = np.linspace(0, 1, ENVIRONMENTS)
    # As bytes, since Dask's scheduler opens the arguments of a task, and has no runtime to put arrays in.
    batches = [cloudpickle.dumps(Pendulums(part)) for part in np.array_split(dampings, BATCHES)]
    local: dict[str, Any] = {"host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(n_workers=2, threads_per_worker=1, **local) as cluster, Client(cluster) as client:
        client.register_plugin(StartQuadrants())
        devices: Any = client.run(lambda: (qd.cfg.arch.name, qd.cfg.device))
        parts, cached = zip(*(future.result() for future in client.map(simulate, batches)), strict=True)

    angles, alone = np.concatenate(parts), Pendulums(dampings)
    alone.advance(STEPS)
    np.testing.assert_allclose(angles, alone.angle.to_numpy(), atol=1e-12)
    print(f"The workers ran on {sorted(devices.values())}.")
    print(f"The workers agree with one process. {sum(cached)} of {BATCHES} batches found their kernel in the cache.")
    if len(sys.argv) > 1:
        np.save(sys.argv[1], angles)


if __name__ == "__main__":
    main()
