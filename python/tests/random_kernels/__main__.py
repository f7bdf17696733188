"""Compares the product with the model on a range of seeds, and prints each failure as a small program."""

import argparse
import concurrent.futures
import multiprocessing
import sys
from functools import partial

from .compare import CONFIGURATIONS
from .search import FAMILIES, search, search_rounded


def main():
    parser = argparse.ArgumentParser("python -m random_kernels", description=__doc__)
    parser.add_argument("first", type=int, help="the first seed")
    parser.add_argument("count", type=int, help="how many seeds")
    parser.add_argument("--family", choices=[*FAMILIES, "rounded"], default="typed", help="which generator of programs")
    parser.add_argument("--on", nargs="+", choices=CONFIGURATIONS, default=["scalar", "vector"])
    parser.add_argument("--no-shrink", action="store_true", help="print only the seeds that fail")
    parser.add_argument("--jobs", type=int, default=1, help="how many seeds to work on at a time")
    parser.add_argument("--largest", type=int, default=20_000, help="the most iterations in a rounded loop")
    options = parser.parse_args()
    seeds = range(options.first, options.first + options.count)
    is_rounded = options.family == "rounded"
    work = partial(search_rounded, largest=options.largest) if is_rounded else partial(search, options.family)
    with concurrent.futures.ProcessPoolExecutor(options.jobs, multiprocessing.get_context("spawn")) as pool:
        shares = [seeds[job :: options.jobs] for job in range(options.jobs)]
        jobs = [pool.submit(work, share, options.on, not options.no_shrink) for share in shares]
    failures = sum(job.result() for job in jobs)
    print(f"# {len(seeds)} kernels on {', '.join(options.on)}: {failures} failures")
    return failures > 0


if __name__ == "__main__":
    sys.exit(main())
