"""Inputs that every implementation of a workload in untuned.py starts from."""

from typing import Any

import numpy as np
from inputs import uniform

BINS = 256
CENTRES, FEATURES = 16, 8
NEIGHBOURS = 32


def histogram() -> Any:
    return uniform(2_000_000)


def jacobi() -> Any:
    return uniform(96, 96, 96)


def kmeans() -> tuple[Any, ...]:
    """Points and centres on a grid of 1/64, so that every distance is exact and no tie depends on rounding."""
    return np.floor(uniform(200_000, FEATURES) * 64) / 64, np.floor(uniform(CENTRES, FEATURES, seed=1) * 64) / 64


def tridiagonal() -> tuple[Any, ...]:
    """The diagonals and the right-hand sides of systems whose other entries are -1. The batch is the last axis."""
    return 2.5 + uniform(128, 2048), uniform(128, 2048, seed=1)


def lennard() -> tuple[Any, ...]:
    """Atoms on a jittered, periodically numbered lattice, and for each the 32 nearest sites of that lattice."""
    side = 32
    sites = np.indices((side,) * 3).reshape(3, -1).T
    offsets = np.indices((5,) * 3).reshape(3, -1).T - 2
    nearest = offsets[np.argsort((offsets**2).sum(axis=1), kind="stable")[1 : NEIGHBOURS + 1]]
    neighbours = np.ravel_multi_index(tuple(np.moveaxis(sites[:, None] + nearest, -1, 0)), (side,) * 3, mode="wrap")
    return (1.1 * sites + 0.1 * uniform(side**3, 3)).astype(np.float32), neighbours.astype(np.int32)
