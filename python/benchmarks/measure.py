"""Time one workload in this process: measure.py MODULE WORKLOAD ARCH RESULT.npy. Prints one JSON line.

A module's INIT_OPTIONS, if it has one, maps the name of a workload to further options of `qd.init`.
"""

import importlib
import json
import sys
import time
from collections.abc import Callable

import numpy as np

module_name, name, arch, result_file = sys.argv[1:]
sync: Callable[[], None] = lambda: None  # noqa: E731
finish_compiling = sync

began = time.perf_counter()
module = importlib.import_module(module_name)
if hasattr(module, "qd"):
    options = getattr(module, "INIT_OPTIONS", {}).get(name, {})
    module.qd.init(arch=getattr(module.qd, arch), enable_fallback=False, **options)
    sync = module.qd.sync
    # The reference has no such function.
    finish_compiling = getattr(module.qd, "finish_compiling", finish_compiling)
if not hasattr(module, name):
    print("null")
    sys.exit()


def timed(calls: int) -> float:
    began = time.perf_counter()
    for _ in range(calls):
        step()
    sync()
    return (time.perf_counter() - began) / calls


step, result = getattr(module, name)()
started = time.perf_counter() - began
first = timed(1)
after_one = np.array(result())
finish_compiling()
calls = max(1, int(0.03 / timed(3)))
np.save(result_file, [after_one, result()])
print(json.dumps({"start": started, "first": first, "step": min(timed(calls) for _ in range(15))}))
