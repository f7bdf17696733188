"""Time this Python's `quadrants` beside its peers, in turn, and check that the results agree.

    compare.py --peer PYTHON [--arch ARCH] [--rounds N] [--json FILE] [WORKLOAD ...]

PYTHON is the interpreter of a separate environment holding quadrants==1.3.3 and numba, and no torch
(which it would import, slowly).
Every ratio is the peer's time over ours, so above 1 means that we are faster.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

HERE = Path(__file__).resolve().parent
# The throughput workloads of each module. MODULE_numba and MODULE_c, where they exist, hold its other peers.
SETS = {
    "workloads": "saxpy dot stencil nbody mandelbrot waves spmv polar mpm robots sparse gradient".split(),  # noqa: SIM905
    "wide": "boltzmann matmul fdtd sph bvh cholesky transpose softmax deposit option".split(),  # noqa: SIM905
    "untuned": ["histogram", "jacobi", "kmeans", "tridiagonal", "lennard"],
}
THROUGHPUT = [name for names in SETS.values() for name in names]
IMAGES = ("mandelbrot",)
OVERHEAD = ["launch", "launch_struct", "element", "big_kernel"]


def measure(python: str, module: str, name: str, arch: str, cache: Path, result: Path) -> Any:
    caches = dict.fromkeys(["QD_OFFLINE_CACHE_FILE_PATH", "MESA_SHADER_CACHE_DIR", "CUDA_CACHE_PATH"], str(cache))
    env = {**os.environ, "QD_OFFLINE_CACHE": "1", **caches}
    done = subprocess.run([python, "-B", HERE / "measure.py", module, name, arch, result], env=env, capture_output=True)
    if done.returncode:
        raise RuntimeError(f"{module} under {python}: {done.stderr.decode().strip().splitlines()[-1:]}")
    return json.loads(next(line for line in done.stdout.splitlines() if line.startswith((b"{", b"null"))))


def agree(name: str, ours: np.ndarray, theirs: np.ndarray) -> bool:
    """Every value matches, but for a few pixels on the edges in an image, which rounding may move."""
    if ours.shape != theirs.shape or not np.isfinite(ours).all():
        return False
    close = np.isclose(ours, theirs, rtol=4e-4, atol=1e-4 * np.abs(theirs).max())
    return bool(close.mean() >= (0.995 if name.endswith(IMAGES) else 1))


def compare(name: str, contenders: dict[str, tuple[str, str]], arch: str, rounds: int) -> dict[str, dict[str, float]]:
    """Best of several rounds of: start (import to inputs ready), first call, first call with the cache kept, step."""
    best: dict[str, dict[str, float]] = {}
    for _ in range(rounds):
        with tempfile.TemporaryDirectory() as scratch:
            for who, (python, module) in contenders.items():
                job = python, module, name, arch, Path(scratch, who), Path(scratch, f"{who}.npy")
                if (times := measure(*job)) is None:
                    continue
                if who in ("ours", "quadrants"):
                    times["warm"] = measure(*job)["first"]
                if not agree(name, np.load(Path(scratch, "ours.npy")), np.load(job[-1])):
                    raise RuntimeError(f"our result differs from that of {who}")
                best[who] = {key: min(value, best.get(who, times)[key]) for key, value in times.items()}
    return best


def contenders_for(module: str, peer: str, arch: str) -> dict[str, tuple[str, str]]:
    """The interpreter and the module of each."""
    contenders = {"ours": (sys.executable, module), "quadrants": (peer, module)}
    if arch == "cpu":
        contenders |= {who: (peer, f"{module}_{who}") for who in ("numba", "c") if find_spec(f"{module}_{who}")}
    return contenders


def geometric_means(rows: list[dict[str, float]]) -> dict[str, float]:
    keys = dict.fromkeys(key for row in rows for key in row)
    return {key: statistics.geometric_mean(row[key] for row in rows if key in row) for key in keys}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("workloads", nargs="*", default=THROUGHPUT + OVERHEAD)
    parser.add_argument("--peer", required=True)
    parser.add_argument("--arch", default="cpu")
    parser.add_argument("--module", help="another module of workloads in the same form, to take those named from")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--json", type=Path)
    args = parser.parse_args()
    if b"+mlir" in subprocess.check_output([args.peer, "-m", "pip", "show", "quadrants"]):
        parser.error("the peer's environment holds our package, not the reference")

    columns = [("quadrants", "step"), ("numba", "step"), ("c", "step")]
    columns += [("quadrants", "first"), ("quadrants", "warm"), ("quadrants", "start")]
    titles = "our step", "x quadrants", "x numba", "x C", "our first", "x cold", "x warm", "x start"
    print(f"{'':14}" + "".join(f"{title:>13}" for title in titles))
    ratios: dict[str, dict[str, float]] = {}
    for name in args.workloads:
        module = args.module or next((module for module, names in SETS.items() if name in names), "workloads")
        try:
            times = compare(name, contenders_for(module, args.peer, args.arch), args.arch, args.rounds)
        except RuntimeError as error:
            print(f"{name:14}FAILED: {error}")
            continue
        ours = times["ours"]
        ratios[name] = {f"{who} {key}": times[who][key] / ours[key] for who, key in columns if who in times}
        cells = [f"{ratios[name][key]:.2f}" if key in ratios[name] else "-" for key in map(" ".join, columns)]
        cells = [f"{ours['step'] * 1e6:.1f} us", *cells[:3], f"{ours['first'] * 1e3:.0f} ms", *cells[3:]]
        print(f"{name:14}" + "".join(f"{cell:>13}" for cell in cells), flush=True)

    sets = {} if args.module else {f"{module}.py": names for module, names in SETS.items()}
    sets["all"] = [name for name in ratios if name not in OVERHEAD]
    means = {
        title: geometric_means([ratios[name] for name in names if name in ratios]) for title, names in sets.items()
    }
    print("geometric means of the throughput workloads:")
    for title, row in means.items():
        print(f"{title:14}" + (", ".join(f"{key} {mean:.2f}" for key, mean in row.items()) or "-"))
    if args.json:
        args.json.write_text(json.dumps({**ratios, "mean": means}, indent=1))
    return int(len(ratios) < len(args.workloads))


if __name__ == "__main__":
    sys.exit(main())
