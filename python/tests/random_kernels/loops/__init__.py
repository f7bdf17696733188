"""Small kernels around the conditions under which the CPU's loop transformations are legal."""

import random

from . import batches, chains, grids, indirect, rows, tiles
from .draft import Draft
from .launches import source_of
from .model import Undefined, run

SHAPES = {
    batches.independent: 4,
    batches.nearly_independent: 6,
    chains.chain: 3,
    rows.along_rows: 2,
    tiles.transpose: 1,
    tiles.product: 1,
    indirect.gather: 2,
    indirect.scatter: 1,
    grids.lattice: 2,
    grids.deposit: 1,
    grids.search: 2,
}
_ATTEMPTS = 100


def program(seed):
    """The source of a program that has one exact result, and its globals once the model has run it."""
    rng = random.Random(seed)
    (shape,) = rng.choices(list(SHAPES), list(SHAPES.values()))
    for _ in range(_ATTEMPTS):
        draft = Draft(rng)
        shape(draft)
        source = source_of(draft)
        try:
            return source, run(source)
        except Undefined:
            continue
    raise RuntimeError(f"the model refused every program of seed {seed}")
