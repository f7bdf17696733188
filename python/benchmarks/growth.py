"""Measure how compile time grows with the size of a program: growth.py [PREFIX ...]

Each shape is compiled at two sizes, the second ten times the first, in a process of its own. The time is that of all
threads, until the optimised code is ready. The exit status is 1 if any shape has an exponent above 1.3.
"""

import math
import multiprocessing
import resource
import runpy
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from growth_shapes import HEADER, SHAPES, kernel

import quadrants as qd

FACTOR, LARGEST_EXPONENT = 10, 1.3
# Times below this are noise, and count as this.
SHORTEST = 0.02


def peak_megabytes() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def run(text: str, path: Path) -> tuple[float, float]:
    """The seconds that the program's `run()` takes, and the megabytes that it adds to the peak."""
    path.write_text(HEADER + text)
    program = runpy.run_path(str(path))
    seconds, megabytes = time.process_time(), peak_megabytes()
    program["run"]()
    qd.finish_compiling()
    return time.process_time() - seconds, peak_megabytes() - megabytes


def measure_here(text: str) -> tuple[float, float]:
    qd.init(arch=qd.cpu, offline_cache=False, unrolling_limit=0, cpu_max_num_threads=2)
    with tempfile.TemporaryDirectory() as scratch:
        run(kernel("y[0] = n"), Path(scratch, "warm_up.py"))
        return run(text, Path(scratch, "program.py"))


def measure(text: str) -> tuple[float, float]:
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as process:
        return process.submit(measure_here, text).result()


def main() -> int:
    too_steep = 0
    for name, (program, size) in SHAPES.items():
        if not name.startswith(tuple(sys.argv[1:]) or ""):
            continue
        (small, small_peak), (large, large_peak) = measure(program(size)), measure(program(FACTOR * size))
        exponent = math.log(max(large, SHORTEST) / max(small, SHORTEST), FACTOR)
        too_steep += exponent > LARGEST_EXPONENT
        cells = f"{size:5} {small:6.2f} s {small_peak:4.0f} MB  {FACTOR * size:6} {large:6.2f} s {large_peak:5.0f} MB"
        print(f"{name:32} {cells}  exponent {exponent:5.2f}", flush=True)
    return int(too_steep > 0)


if __name__ == "__main__":
    sys.exit(main())
