"""Runs a program on the product, and says how its result differs from the model's."""

import concurrent.futures
import dataclasses
import faulthandler
import linecache
import math
import multiprocessing
import re
import warnings

import numpy as np

import quadrants as qd

from .model import HostArray

_EXPORTED = ("host", "x86-64", "aarch64")
# With one thread every loop is serial, so nothing is privatised, and no atomic is left.
CONFIGURATIONS = {
    "plain": "qd.cpu, opt_level=0, fast_math=False, cpu_max_num_threads=4",
    "scalar": "qd.cpu, vectorize=False, fast_math=False, cpu_max_num_threads=1",
    "vector": "qd.cpu, cpu_max_num_threads=4",
    "serial": "qd.cpu, cpu_max_num_threads=1",
    "quick": "qd.cpu, cpu_max_num_threads=4",
    "checked": "qd.cpu, check_out_of_bound=True",
    "vulkan": "qd.vulkan",
    "cuda": "qd.cuda",
    "amdgpu": "qd.amdgpu",
    # These are targets of `qd.export`.
    **dict.fromkeys(_EXPORTED, "qd.cpu, cpu_max_num_threads=4"),
}
_SECONDS_FOR_A_PROGRAM = 30


@dataclasses.dataclass
class Failure:
    """Shrinking keeps the `kind`. `checks` are assertions that fail after the program."""

    kind: str
    checks: tuple = ()


def results(scope):
    """What a program has computed: the text of each expression that shows it, and its value."""
    found = {"result": scope["result"]}

    def add(text, values):
        if isinstance(values, dict):
            for name, member in values.items():
                add(f"{text}[{name!r}]", member)
        elif np.isnan(values).any():
            found[f"np.where(np.isnan({text}), None, {text}).tolist()"] = np.where(
                np.isnan(values), None, values
            ).tolist()
        else:
            found[f"{text}.tolist()"] = values.tolist()

    for name, array in scope.items():
        if re.fullmatch(r"a\d+", name):
            text = name if isinstance(array, np.ndarray | HostArray) else f"{name}.to_numpy()"
            add(text, array if isinstance(array, np.ndarray) else array.to_numpy())
    return found


def _preamble(configuration, is_deterministic):
    fixed = "offline_cache=False, tiered_compilation=False, enable_fallback=False"
    fixed += ", deterministic=True" * is_deterministic
    init = f"qd.init({CONFIGURATIONS[configuration]}, {fixed})"
    if configuration == "quick":
        init = f"import os\n\nos.environ['QD_ONLY_QUICK_CODE'] = '1'\n{init}"
    if configuration in _EXPORTED:
        init += f"\n\nfrom exported import launches\n\nlaunches.redirect({configuration!r})"
    return f"import math\nfrom math import inf\n\nimport numpy as np\nimport quadrants as qd\n\n{init}\n"


def _run(source):
    faulthandler.dump_traceback_later(_SECONDS_FOR_A_PROGRAM, exit=True)
    linecache.cache["<program>"] = (len(source), None, source.splitlines(True), "<program>")
    scope = {"qd": qd, "np": np, "math": math}
    # Programs truncate reals and assign to shared variables on purpose, and the model has ruled out races.
    warnings.filterwarnings("ignore", "This stores a real as an integer|The iterations of this parallel loop")
    try:
        exec(compile(source, "<program>", "exec"), scope)
        return results(scope)
    except Exception as error:
        return Failure(f"{type(error).__name__}: {re.sub(r'[0-9]+', 'N', str(error).strip().splitlines()[-1])}")
    finally:
        scope.clear()
        faulthandler.cancel_dump_traceback_later()


class Runner:
    """One configuration of the product, in a process of its own, so that it may crash or hang."""

    def __init__(self, configuration, is_deterministic=False):
        self.configuration = configuration
        self._preamble = _preamble(configuration, is_deterministic)
        self._start()

    def _start(self):
        self._process = concurrent.futures.ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))
        self._process.submit(exec, self._preamble, {}).result()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._process.shutdown()

    def outcome(self, source):
        """The `results` of a program, or a `Failure`."""
        try:
            return self._process.submit(_run, source).result()
        except concurrent.futures.BrokenExecutor:
            self._start()
            return Failure("a crash or a hang")

    def failure(self, source, expected):
        actual = self.outcome(source)
        if isinstance(actual, Failure):
            return actual
        checks = tuple(f"assert {name} == {value}" for name, value in expected.items() if actual.get(name) != value)
        return Failure("a wrong value", checks) if checks else None

    def script(self, source, failure):
        """A program that shows the failure when it is run from a file."""
        return "\n".join([self._preamble + source, *failure.checks])
