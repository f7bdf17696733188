"""The program of a seed: the files of each of its processes, and the steps that the model follows."""

import random
import textwrap
from typing import NamedTuple

from . import leaves, model, routes
from .probe import Probe

MOST_PROBES = 3

_IMPORTS = """\
import copy, dataclasses, enum, json, types, typing
import numpy as np
import quadrants as qd
from quadrants.lang.impl import current_cfg
"""
_SCRIPT_IMPORTS = "import library, main\nfrom library import *\n"
_EQUALITY = """
def __eq__(self, other):
    return isinstance(other, type(self))

def __hash__(self):
    return 0
"""
_LAUNCH = """
def launch():
    out = np.zeros({count}, np.int32)
    try:
        {kernel}({arguments})
        outcome = dict(results=out.tolist(), arrays={{name: a.to_numpy().tolist() for name, a in arrays.items()}})
    except qd.QuadrantsCompilationError as error:
        outcome = dict(refused=str(error))
    print(json.dumps([outcome, "cache" in {kernel}.compile_times()]))
"""
_INIT = "qd.init(qd.cpu, opt_level=0, cpu_max_num_threads=1, offline_cache_file_path='cache', random_seed={})"


class Process(NamedTuple):
    """One run of `script.py`. It prints a line for each launch: its outcome, and whether it skipped the front end."""

    files: dict[str, str]
    steps: list


class Script:
    """Statements, and what the model is told of them."""

    def __init__(self, random_seed):
        self.lines, self.steps, self.random_seed = [], [], random_seed

    def add(self, text, *steps):
        self.lines.append(text)
        self.steps += steps

    def take_text(self):
        text, self.lines = "\n".join(self.lines) + "\n", []
        return text


def _indented(text):
    return textwrap.indent(text, "    ")


def _modules(probes, is_method, has_equality):
    """`library.py` has the classes and the funcs, and `main.py` the kernel."""
    definitions, body, parameters, arguments = [routes.COMMON, leaves.COMMON], [], ["out: qd.types.ndarray()"], ["out"]
    for position, probe in enumerate(probes):
        statements, needed = probe.text()
        definitions += needed
        body += ["r = 0", statements, f"out[{position}] = r"]
        if probe.root.annotation:
            arguments.append(f"given{probe.number}")
            parameters.append(f"{arguments[-1]}: {probe.root.annotation.format(n=probe.number)}")

    made = f"@qd.kernel\ndef run({', '.join(['self'] * is_method + parameters)}):\n" + _indented("\n".join(body))
    if is_method:
        made = "@qd.data_oriented\nclass Solver:\n" + _indented(made + "\n" + _EQUALITY * has_equality)
    enclosed = [probe.root.enclose.format(n=probe.number) for probe in probes if probe.root.enclose]
    factory = "\n".join([*enclosed, made, "return Solver()" if is_method else "return run"])
    name, kernel = ("solver", "solver.run") if is_method else ("run", "run")
    launch = _LAUNCH.format(count=len(probes), kernel=kernel, arguments=", ".join(arguments))
    return {
        "library.py": _IMPORTS + "\n".join(text.strip("\n") + "\n" for text in ["", *definitions]),
        "main.py": f"import library\nfrom library import *\n\ndef build():\n{_indented(factory)}\n\n"
        f"{name} = build()\n{launch}",
    }


def program(seed, kept=range(MOST_PROBES)):
    """The processes of a program, with those of its probes that are kept. They share one folder, in turn."""
    rng = random.Random(seed)
    drawn = [Probe(number, random.Random(f"{seed} {number}")) for number in range(rng.choice([1, 2, 2, MOST_PROBES]))]
    probes = [probe for probe in drawn if probe.number in kept]
    is_method = any(probe.root is routes.MEMBER for probe in drawn)
    has_equality = rng.random() < 0.3
    modules = _modules(probes, is_method, has_equality)
    may_be_refused = any(probe.leaf.may_be_refused for probe in probes)

    def some(chance):
        chosen = [probe for probe in drawn if rng.random() < chance]
        return [probe for probe in chosen if probe in probes]

    processes, random_seed = [], 1
    for launches in (rng.randint(2, 4), rng.randint(1, 2), 1):
        random_seed += rng.random() < 0.4
        script, receiver, edited = Script(random_seed), 0, some(0.4)
        script.add(_INIT.format(random_seed), model.Init())
        for probe in probes:
            probe.begin(script, probe in edited)
        settings = script.take_text()

        for launch in range(launches):
            if launch and rng.random() < 0.1:
                script.random_seed += 1
                script.add(_INIT.format(script.random_seed) + "\narrays.clear()", model.Init())
                for probe in probes:
                    probe.restart(script)
            if launch and is_method and rng.random() < 0.2:
                receiver += 1
                script.add(f"earlier{receiver}, main.solver = main.solver, copy.copy(main.solver)")
            for probe in some(0.6 if launch else 0.1):
                probe.change(script)
            states = tuple(probe.state() for probe in probes)
            script.add("main.launch()", model.Launch(receiver, states, may_be_refused, is_method and has_equality))

        files = {"settings.py": _SCRIPT_IMPORTS + settings}
        files["script.py"] = _SCRIPT_IMPORTS + "import settings\n" + script.take_text()
        processes.append(Process(modules | files, script.steps))
    return processes
