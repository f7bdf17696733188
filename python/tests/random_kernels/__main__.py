"""Compares the product with the model on a range of seeds, and prints each failure as a small program."""

import argparse
import contextlib
import sys

from . import typed
from .compare import CONFIGURATIONS, Runner, results
from .shrink import shrink


def main():
    parser = argparse.ArgumentParser("python -m random_kernels", description=__doc__)
    parser.add_argument("first", type=int, help="the first seed")
    parser.add_argument("count", type=int, help="how many seeds")
    parser.add_argument("--on", nargs="+", choices=CONFIGURATIONS, default=["scalar", "vector"])
    parser.add_argument("--no-shrink", action="store_true", help="print only the seeds that fail")
    options, failures = parser.parse_args(), 0
    with contextlib.ExitStack() as stack:
        runners = [stack.enter_context(Runner(name)) for name in options.on]
        for done, seed in enumerate(range(options.first, options.first + options.count), 1):
            source, scope = typed.program(seed)
            expected = results(scope)
            for runner in runners:
                if failure := runner.failure(source, expected):
                    failures += 1
                    print(f"# Seed {seed} on {runner.configuration}: {failure.kind}", flush=True)
                    if not options.no_shrink:
                        print(runner.script(*shrink(runner, source, failure)), flush=True)
            if done % 100 == 0 or done == options.count:
                print(f"# {done} kernels on {', '.join(options.on)}: {failures} failures", flush=True)
    return failures > 0


if __name__ == "__main__":
    sys.exit(main())
