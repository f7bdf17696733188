"""Time random loops with and without `vectorize`, to find those that the cost model gets wrong.

Every ratio is the scalar time over the vector time, so above 1 means that vectorising paid. Run it on a quiet machine.
"""

import argparse
import dataclasses
import linecache
import math
import statistics
import sys
import time
from collections.abc import Callable
from typing import Any

import numpy as np
from random_loops import Loop, generate

import quadrants as qd

DTYPES = {"f32": np.float32, "f64": np.float64, "i32": np.int32}
SLOWER = 1.25
RUNS, SECONDS_FOR_A_RUN = 5, 0.002


@dataclasses.dataclass
class Run:
    seconds: float
    result: Any
    remarks: list[str]


@dataclasses.dataclass
class Comparison:
    seed: int
    loop: Loop
    ratio: float
    agrees: bool
    report: str


def inputs_of(loop: Loop, seed: int) -> list[Any]:
    rng, size, dtype = np.random.default_rng(seed), math.prod(loop.shape), DTYPES[loop.dtype]
    x, y = (rng.random((2, *loop.shape), np.float32) * (8 if loop.dtype == "i32" else 1)).astype(dtype)
    index = np.arange(size, dtype=np.int32)
    if loop.indices == "random":
        index = rng.integers(0, size, size, np.int32)
    elif loop.indices == "nearby":
        index = (index + rng.integers(0, 64, size, np.int32)) % size
    elif loop.indices == "permuted":
        rng.shuffle(index)
    return [x, y, np.zeros_like(x), index, rng.integers(*loop.counts, size, np.int32)]


def upload(values: Any) -> Any:
    array = qd.ndarray(values.dtype.type, values.shape)
    array.from_numpy(values)
    return array


def seconds_for(step: Callable[[], object], calls: int) -> float:
    began = time.perf_counter()
    for _ in range(calls):
        step()
    return (time.perf_counter() - began) / calls


def define(source: str) -> Any:
    linecache.cache["<loop>"] = (len(source), None, source.splitlines(True), "<loop>")
    scope = {"qd": qd}
    exec(compile(source, "<loop>", "exec"), scope)
    return scope["run"]


def measure(loop: Loop, inputs: list[Any], **options: Any) -> Run:
    qd.init(qd.cpu, offline_cache=False, tiered_compilation=False, **options)
    kernel, arguments = define(loop.source), [upload(values) for values in inputs]
    kernel(*arguments)
    result = arguments[2].to_numpy()

    def step() -> None:
        kernel(*arguments)

    calls = max(1, int(SECONDS_FOR_A_RUN / seconds_for(step, 2)))
    seconds = min(seconds_for(step, calls) for _ in range(RUNS))
    return Run(seconds, result, kernel.inspect(*arguments).remarks() if options["vectorize"] else [])


def agree(loop: Loop, scalar: Any, vector: Any) -> bool:
    if loop.dtype == "i32":
        return bool(np.array_equal(scalar, vector))
    # The error of a sum grows with its length. The 100 is an estimate for a few math functions in a row.
    error = (100 + loop.longest_sum / 4) * np.finfo(scalar.dtype).eps
    return bool(np.allclose(vector, scalar, rtol=error, atol=100 * np.finfo(scalar.dtype).eps))


def compare(seed: int, **options: Any) -> Comparison:
    loop = generate(seed)
    inputs = inputs_of(loop, seed)
    scalar, vector = (measure(loop, inputs, vectorize=vectorize, **options) for vectorize in (False, True))
    ratio = scalar.seconds / vector.seconds
    times = f"scalar {scalar.seconds * 1e6:.1f} us, vector {vector.seconds * 1e6:.1f} us"
    report = "\n".join([f"Seed {seed}: {ratio:.2f} ({times}); {loop.summary}", *vector.remarks, loop.source])
    return Comparison(seed, loop, ratio, agree(loop, scalar.result, vector.result), report)


def summarise(title: str, comparisons: list[Comparison]) -> None:
    ratios = [comparison.ratio for comparison in comparisons]
    slower = sum(ratio < 1 / SLOWER for ratio in ratios)
    print(f"{title:16}{len(ratios):6}{statistics.geometric_mean(ratios):16.2f}{min(ratios):8.2f}{slower:22}")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--count", type=int, default=320, help="how many loops")
    parser.add_argument("--seed", type=int, default=0, help="the seed of the first loop")
    parser.add_argument("--show", type=int, metavar="SEED", help="time and print only this loop")
    parser.add_argument("--worst", type=int, default=10, help="how many of the worst loops to print")
    parser.add_argument("--threads", type=int, help="by default, one for each core")
    args = parser.parse_args()
    if args.count < 1:
        parser.error("--count must be at least 1")
    seeds = range(args.seed, args.seed + args.count) if args.show is None else [args.show]
    options = {"cpu_max_num_threads": args.threads} if args.threads else {}
    comparisons = [compare(seed, **options) for seed in seeds]

    for comparison in sorted(comparisons, key=lambda comparison: comparison.ratio)[: args.worst]:
        print(comparison.report)
    if args.show is None:
        print(f"{'':16}{'loops':>6}{'geometric mean':>16}{'worst':>8}{f'over {SLOWER}x slower':>22}")
        for kind in dict.fromkeys(comparison.loop.kind for comparison in comparisons):
            summarise(kind, [comparison for comparison in comparisons if comparison.loop.kind == kind])
        summarise("all", comparisons)
    differing = [comparison.seed for comparison in comparisons if not comparison.agrees]
    if differing:
        print("FAILED: the results differ for seeds", *differing)
    return int(bool(differing))


if __name__ == "__main__":
    sys.exit(main())
