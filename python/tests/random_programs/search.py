"""Runs programs, on a warm cache and on a cold one, and compares them with each other and with the model."""

import collections
import contextlib
import importlib
import io
import json
import linecache
import os
import pathlib
import shutil
import subprocess
import sys
import tempfile
import traceback
import warnings
from unittest import mock

from . import leaves, routes
from .model import Model
from .program import MOST_PROBES, program


class Stopped(Exception):
    """A script did not get to its end."""


def run_in_subprocess(folder):
    """What the script in a folder prints."""
    run = subprocess.run([sys.executable, "-B", "script.py"], cwd=folder, capture_output=True, text=True)
    if run.returncode:
        raise Stopped(f"exit status {run.returncode}\n{run.stderr}")
    return run.stdout


def run_afresh(folder):
    """A quick stand-in for a new process: new modules, whose first statement is `qd.init`."""
    output, before = io.StringIO(), os.getcwd()
    linecache.clearcache()
    importlib.invalidate_caches()
    os.chdir(folder)
    try:
        with (
            mock.patch.multiple(sys, path=[str(folder), *sys.path], dont_write_bytecode=True),
            contextlib.redirect_stdout(output),
            warnings.catch_warnings(),
        ):
            warnings.simplefilter("ignore")
            importlib.import_module("script")
    except Exception:
        raise Stopped(traceback.format_exc(-3)) from None
    finally:
        os.chdir(before)
        sys.path_importer_cache.pop(str(folder), None)
        for file in folder.glob("*.py"):
            sys.modules.pop(file.stem, None)
    return output.getvalue()


def _outcomes(process, folder, run):
    """The outcome of each launch, and whether the first one skipped the front end."""
    for name, text in process.files.items():
        (folder / name).write_text(text)
    outcomes, skipped = zip(*map(json.loads, run(folder).splitlines()), strict=True)
    return outcomes, skipped[0]


def disagreement(processes, run, tally):
    """What is wrong with the first process that goes wrong, and its number. Counts warm starts in `tally`."""
    # With QD_CHECK_CACHE a hit is compiled again, so the path that users take would not run.
    with tempfile.TemporaryDirectory() as name, mock.patch.dict(os.environ):
        os.environ.pop("QD_CHECK_CACHE", None)
        folder = pathlib.Path(name)
        for number, process in enumerate(processes, 1):
            try:
                warm, skipped = _outcomes(process, folder, run)
                if number > 1:
                    tally.update(warm=1, skipped=int(skipped))
                if objection := Model().objection(process.steps, warm):
                    return objection, number
                if number == len(processes):
                    shutil.rmtree(folder / "cache", ignore_errors=True)
                    if (cold := _outcomes(process, folder, run)[0]) != warm:
                        return f"a warm cache gave {warm}, and a cold one {cold}", number
            except Stopped as error:
                return str(error), number
    return None


def report(seed, run):
    """A program that disagrees, with only one of its probes if that is enough, and without what all libraries have."""
    for kept in [*([number] for number in range(MOST_PROBES)), range(MOST_PROBES)]:
        processes = program(seed, kept)
        has_probes = "out = np.zeros(0," not in processes[0].files["main.py"]
        if has_probes and (found := disagreement(processes, run, collections.Counter())):
            break
    else:
        return f"# Seed {seed} disagreed once, but not when it was run again"
    objection, count = found
    lines, files = [f"# Seed {seed}, process {count}: {objection}"], {}
    for number, process in enumerate(processes[:count], 1):
        for name, text in process.files.items():
            if files.get(name) != text or name == "script.py":
                own = text.replace(routes.COMMON, "").replace(leaves.COMMON, "# ...\n")
                lines.append(f"# ---- {name} of process {number}\n{own}")
        files = process.files
    return "\n".join(lines)


def search(seeds, run=run_afresh, reports=True):
    """Prints each disagreement. Counts those, the warm starts, and the warm starts that skipped the front end."""
    tally = collections.Counter()
    for done, seed in enumerate(seeds, 1):
        if found := disagreement(program(seed), run, tally):
            tally.update(disagreements=1)
            print(report(seed, run) if reports else f"# Seed {seed}, process {found[1]}: {found[0]!r}", flush=True)
        if done % 500 == 0:
            print(f"# At seed {seed}", flush=True)
    return tally
