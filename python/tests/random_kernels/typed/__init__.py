"""Seeded programs that use most of the kernel language and every kind of array, and have one exact result.

Each program uses a random subset of the features, so that rare combinations come up and the vectoriser's cost model
accepts many loops. A statement that the model finds undefined is taken out.
"""

import random
import traceback

from .. import model
from .kernel import Kernel
from .ordinary import OrdinaryKernel


def program(seed, kind=Kernel):
    """The text of a program whose result is defined, and its globals after the model has run it."""
    generator = random.Random(seed)
    while True:
        lines = kind(generator).program()
        for _ in range(4):
            source = "\n".join(lines) + "\n"
            try:
                return source, model.run(source)
            except model.Undefined as error:
                frames = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.filename == model.FILE]
                line = lines[frames[-1].lineno - 1] if frames else ""
                if not line.startswith(" ") or line.endswith(":") or line.lstrip().startswith(("v", "w", "return")):
                    break
                lines[frames[-1].lineno - 1] = line.removesuffix(line.lstrip()) + "pass"


def ordinary_program(seed):
    """The same, with the constructs of ordinary Python too."""
    return program(seed, OrdinaryKernel)
