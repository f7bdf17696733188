"""Compares the front end and the cache with the model on a range of seeds, and prints each program that disagrees."""

import argparse
import collections
import concurrent.futures
import functools
import multiprocessing
import sys

from .search import run_afresh, run_in_subprocess, search


def main():
    parser = argparse.ArgumentParser("python -m random_programs", description=__doc__)
    parser.add_argument("first", type=int, help="the first seed")
    parser.add_argument("count", type=int, help="how many seeds")
    parser.add_argument("--jobs", type=int, default=1, help="how many seeds to work on at a time")
    parser.add_argument("--brief", action="store_true", help="print one line for each disagreement")
    parser.add_argument("--subprocesses", action="store_true", help="start a real process for each run, which is slow")
    options = parser.parse_args()
    seeds = range(options.first, options.first + options.count)
    run = run_in_subprocess if options.subprocesses else run_afresh
    job = functools.partial(search, run=run, reports=not options.brief)
    with concurrent.futures.ProcessPoolExecutor(options.jobs, multiprocessing.get_context("spawn")) as pool:
        shares = [seeds[first :: options.jobs] for first in range(options.jobs)]
        tally = sum(pool.map(job, shares), collections.Counter())
    print(f"# {len(seeds)} programs: {tally['disagreements']} disagreements")
    print(f"# {tally['skipped']} of {tally['warm']} starts on a warm cache skipped the front end")
    return tally["disagreements"] > 0


if __name__ == "__main__":
    sys.exit(main())
