"""Runs one step of each benchmark as exported code, and compares its result with the JIT's."""

import argparse
import concurrent.futures
import importlib
import multiprocessing
import sys
from pathlib import Path

import numpy as np
from exported import launches

import quadrants as qd

sys.path.append(str(Path(__file__).parents[1] / "benchmarks"))
from compare import SETS, agree


def result_of(module_name, name, target):
    module = importlib.import_module(module_name)
    qd.init(qd.cpu, **getattr(module, "INIT_OPTIONS", {}).get(name, {}))
    if target:
        launches.redirect(target)
    step, result = getattr(module, name)()
    step()
    return np.array(result())


def in_new_process(*arguments):
    with concurrent.futures.ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(result_of, *arguments).result()


def main():
    modules = {name: module for module, names in SETS.items() for name in names}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("target")
    parser.add_argument("workloads", nargs="*", default=list(modules))
    options = parser.parse_args()
    failures = 0
    for name in options.workloads:
        agrees = agree(name, *(in_new_process(modules[name], name, target) for target in (options.target, None)))
        print(f"{name:14}{'agrees' if agrees else 'DIFFERS'}", flush=True)
        failures += not agrees
    return failures > 0


if __name__ == "__main__":
    sys.exit(main())
