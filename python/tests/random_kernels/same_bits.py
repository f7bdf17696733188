"""Runs the `rounded` programs under `deterministic=True`, and compares their bits between configurations."""

import contextlib

from . import rounded
from .compare import Failure, Runner

REDUCED = ("result", "a9")


def differences(first, second, ignored=()):
    """The names of the results that differ. Their texts tell -0 from 0, and show every NaN alike."""
    if failure := next((outcome for outcome in (first, second) if isinstance(outcome, Failure)), None):
        return [failure.kind]
    names = [name for name in first.keys() | second.keys() if not any(word in name for word in ignored)]
    return [name for name in names if repr(first.get(name)) != repr(second.get(name))]


def disagreements(seeds, configurations, largest):
    """Yields a description of each, with its program."""
    with contextlib.ExitStack() as stack:
        first, *others = [stack.enter_context(Runner(name, is_deterministic=True)) for name in configurations]
        for seed in seeds:
            source = rounded.program(seed, largest)
            parallel, serial = (f"IS_SERIAL = {is_serial}\n{source}" for is_serial in (False, True))
            expected = first.outcome(parallel)
            for runner in others:
                if names := differences(expected, runner.outcome(parallel)):
                    yield f"Seed {seed} on {runner.configuration}: {names}", parallel
            # A serial loop draws other random numbers.
            if "qd.random" not in source and (names := differences(expected, first.outcome(serial), REDUCED)):
                yield f"Seed {seed} against serial loops: {names}", parallel
