"""One job of the command line. It is not in `__main__`, which a new process cannot import."""

import contextlib
import functools

from . import loops, same_bits, typed
from .compare import Runner, results
from .shrink import STATEMENT_EDITS, shrink

# The generator and the shrinker of each. The model of `loops` knows no types, so it cannot judge an edited expression.
FAMILIES = {
    "typed": (typed.program, shrink),
    "python": (typed.ordinary_program, shrink),
    "loops": (loops.program, functools.partial(shrink, run_model=loops.run, kinds_of_edit=STATEMENT_EDITS)),
}


def search_rounded(seeds, configurations, prints_programs, largest):
    """The same as `search`, for the family that has no model."""
    failures = 0
    for description, source in same_bits.disagreements(seeds, configurations, largest):
        failures += 1
        print(f"# {description}\n{source * prints_programs}", flush=True)
    return failures


def search(family, seeds, configurations, shrinks):
    """Prints each failure, and returns how many there were."""
    program, shrunk = FAMILIES[family]
    failures = 0
    with contextlib.ExitStack() as stack:
        runners = [stack.enter_context(Runner(name)) for name in configurations]
        for done, seed in enumerate(seeds, 1):
            source, scope = program(seed)
            expected = results(scope)
            for runner in runners:
                if failure := runner.failure(source, expected):
                    failures += 1
                    print(f"# Seed {seed} on {runner.configuration}: {failure.kind}", flush=True)
                    if shrinks:
                        print(runner.script(*shrunk(runner, source, failure)), flush=True)
            if done % 100 == 0:
                print(f"# At seed {seed}", flush=True)
    return failures
