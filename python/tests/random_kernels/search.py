"""One job of the command line. It is not in `__main__`, which a new process cannot import."""

import contextlib

from . import typed
from .compare import Runner, results
from .shrink import shrink


def search(seeds, configurations, shrinks):
    """Prints each failure, and returns how many there were."""
    failures = 0
    with contextlib.ExitStack() as stack:
        runners = [stack.enter_context(Runner(name)) for name in configurations]
        for done, seed in enumerate(seeds, 1):
            source, scope = typed.program(seed)
            expected = results(scope)
            for runner in runners:
                if failure := runner.failure(source, expected):
                    failures += 1
                    print(f"# Seed {seed} on {runner.configuration}: {failure.kind}", flush=True)
                    if shrinks:
                        print(runner.script(*shrink(runner, source, failure)), flush=True)
            if done % 100 == 0:
                print(f"# At seed {seed}", flush=True)
    return failures
