"""Times saxpy, a reduction, a stencil and a launch on a GPU, beside a copy on the device and CuPy.

    python speed.py ARCH

Each array has 8192² floats, unless the variable SIDE gives another side.
The aim is 90% of the copy's bandwidth, and launches under 5 µs.
"""

import importlib
import importlib.util
import os
import sys
import time
from collections.abc import Callable
from typing import Any

import numpy as np

import quadrants as qd

# The bytes that each moves for an element.
TRAFFIC = {"copy": 8, "saxpy": 12, "reduction": 4, "stencil": 8}

Steps = dict[str, Callable[[], Any]]
Array: Any = qd.types.NDArray


@qd.kernel
def copy(x: Array, y: Array) -> None:
    for i in range(x.shape[0]):
        y[i] = x[i]


@qd.kernel
def saxpy(a: float, x: Array, y: Array) -> None:
    for i in range(x.shape[0]):
        y[i] = a * x[i] + y[i]


@qd.kernel
def reduction(x: Array, total: Array) -> None:
    partial = 0.0
    for i in range(x.shape[0]):
        partial += x[i]
    total[0] = partial


@qd.kernel
def stencil(u: Array, v: Array) -> None:
    for i, j in qd.ndrange((1, u.shape[0] - 1), (1, u.shape[1] - 1)):
        v[i, j] = 0.25 * (u[i - 1, j] + u[i + 1, j] + u[i, j - 1] + u[i, j + 1])


def upload(data: Any) -> Any:
    array = qd.ndarray(qd.f32, data.shape)
    array.from_numpy(data)
    return array


def ours(data: Any) -> Steps:
    """Our kernels, after a check of their results."""
    x, y, u, v, one = map(upload, [data.ravel(), data.ravel(), data, 0 * data, np.zeros(1, np.float32)])
    steps: Steps = {
        "copy": lambda: copy(x, y),
        "saxpy": lambda: saxpy(0.5, x, y),
        "reduction": lambda: reduction(x, one),
        "stencil": lambda: stencil(u, v),
    }
    for step in steps.values():
        step()
    np.testing.assert_allclose(y.to_numpy(), 1.5 * data.ravel(), rtol=1e-6)
    np.testing.assert_allclose(one[0], data.sum(dtype=np.float64), rtol=1e-3)
    around = data[:-2, 1:-1] + data[2:, 1:-1] + data[1:-1, :-2] + data[1:-1, 2:]
    np.testing.assert_allclose(v.to_numpy()[1:-1, 1:-1], 0.25 * around, rtol=1e-5)
    return {**steps, "launch": lambda: copy(one, one)}


def theirs(cupy: Any, data: Any) -> Steps:
    """The same with CuPy. Its copy is the driver's."""
    x, y, one = cupy.asarray(data), cupy.asarray(data), cupy.zeros(1, np.float32)
    update = cupy.ElementwiseKernel("float32 a, float32 x", "float32 y", "y = a * x + y")
    formula = "if (i >= n && i < n * (n - 1) && i % n && (i + 1) % n) v[i] = (u[i-n] + u[i+n] + u[i-1] + u[i+1]) / 4"
    average = cupy.ElementwiseKernel("raw float32 u, int32 n", "raw float32 v", formula)
    return {
        "copy": lambda: y.data.copy_from_device_async(x.data, x.nbytes),
        "saxpy": lambda: update(0.5, x, y),
        "reduction": x.sum,
        "stencil": lambda: average(x, len(data), y, size=data.size),
        "launch": lambda: update(0.5, one, one),
    }


def seconds(step: Callable[[], Any], wait: Callable[[], Any]) -> float:
    """For one step, in the best of five batches that each take a tenth of a second or more."""

    def batch(count: int) -> float:
        wait()
        start = time.perf_counter()
        for _ in range(count):
            step()
        wait()
        return time.perf_counter() - start

    step()
    count = 1
    while batch(count) < 0.1:
        count *= 4
    return min(batch(count) for _ in range(5)) / count


def main(arch: str) -> None:
    side = int(os.environ.get("SIDE", 8192))
    qd.init(arch=getattr(qd, arch), enable_fallback=False)
    data = np.random.default_rng(0).random((side, side), np.float32)
    times = {"quadrants": {name: seconds(step, qd.sync) for name, step in ours(data).items()}}
    if importlib.util.find_spec("cupy"):
        cupy = importlib.import_module("cupy")
        wait = cupy.cuda.Device().synchronize
        times["cupy"] = {name: seconds(step, wait) for name, step in theirs(cupy, data).items()}
    else:
        print("CuPy is not installed, so our own kernel is the only copy to compare with.")
    fastest_copy = TRAFFIC["copy"] / min(row["copy"] for row in times.values())
    for library, row in times.items():
        for name, traffic in TRAFFIC.items():
            rate = traffic / row[name]
            print(f"{library:10}{name:10}{rate * data.size / 1e9:10.2f} GB/s{rate / fastest_copy:6.0%} of a copy")
        print(f"{library:10}{'launch':10}{row['launch'] * 1e6:10.2f} µs")


if __name__ == "__main__":
    main(*sys.argv[1:])
