"""Inputs that every implementation of a workload in wide.py starts from."""

from typing import Any

import numpy as np
from inputs import uniform

DIRECTIONS = [(0, 0), (1, 0), (0, 1), (-1, 0), (0, -1), (1, 1), (-1, 1), (-1, -1), (1, -1)]
OPPOSITE = [DIRECTIONS.index((-x, -y)) for x, y in DIRECTIONS]
WEIGHTS = [4 / 9] + [1 / 9] * 4 + [1 / 36] * 4
SPH_CELLS = 26
LEAF = 4
SUBSTEPS = 8
PIC_CELLS = 256
PATHS, DATES = 65_536, 32


def boltzmann() -> tuple[Any, ...]:
    """Populations of a noisy flow along the first axis, and a mask of round obstacles."""
    n = 512
    drift = np.array([w * (1 + 0.15 * x) for w, (x, _) in zip(WEIGHTS, DIRECTIONS, strict=True)], np.float32)
    i, j = np.indices((n, n))
    solid = (i % 128 - 64) ** 2 + (j % 128 - 64) ** 2 < 20**2
    return drift * (0.95 + 0.1 * uniform(n, n, 9)), solid.astype(np.int32)


def matmul() -> tuple[Any, ...]:
    return uniform(512, 512) - 0.5, uniform(512, 512, seed=1) - 0.5


def fdtd() -> tuple[Any, ...]:
    """The electric field, and the time step over the permittivity."""
    n = 2000
    return uniform(n, n) - 0.5, 0.25 + 0.25 * uniform(n, n, seed=1)


def sph() -> tuple[Any, ...]:
    """A jittered lattice, in units of the smoothing length, and its cell list. The outermost cells are empty."""
    side = 2 * (SPH_CELLS - 2)
    lattice = np.indices((side,) * 3).reshape(3, -1).T
    position = np.clip(1 + 0.5 * (lattice - 0.25 + 1.5 * uniform(side**3, 3)), 1.001, SPH_CELLS - 1.001)
    position = position.astype(np.float32, order="C")
    cell = np.ravel_multi_index(position.astype(np.int32).T, (SPH_CELLS,) * 3)
    starts = np.concatenate([[0], np.cumsum(np.bincount(cell, minlength=SPH_CELLS**3))])
    members = np.argsort(cell, kind="stable")
    return position, 0.5 + uniform(side**3, seed=1), starts.astype(np.int32), members.astype(np.int32)


def bvh() -> tuple[Any, ...]:
    """A hierarchy of boxes over spheres, split at medians, and the directions of a camera's rays from the origin.

    Row k of `links` is the left child (the right one is next to it) and the axis of the split, or, for a leaf,
    its first sphere and -1.
    """
    levels, side = 11, 256
    leaves = 1 << levels
    spheres = uniform(leaves * LEAF, 4) * np.array([1, 1, 1, 0.01], np.float32) + np.array(
        [-0.5, -0.5, 1, 0.005], np.float32
    )
    low, high, axes = [], [], []
    for level in range(levels + 1):
        groups = spheres.reshape(1 << level, -1, 4)
        low.append((groups[..., :3] - groups[..., 3:]).min(axis=1))
        high.append((groups[..., :3] + groups[..., 3:]).max(axis=1))
        axes.append((high[-1] - low[-1]).argmax(axis=1))
        order = np.take_along_axis(groups, axes[-1][:, None, None], axis=2).argsort(axis=1)
        spheres = np.take_along_axis(groups, order, axis=1).reshape(-1, 4)
    links = np.column_stack([2 * np.arange(2 * leaves - 1) + 1, np.concatenate(axes)]).astype(np.int32)
    links[leaves - 1 :] = np.column_stack([LEAF * np.arange(leaves), np.full(leaves, -1)])
    rays = np.dstack([*(0.8 * (np.indices((side, side)) + 0.5) / side - 0.4), np.ones((side, side))])
    rays = (rays / np.linalg.norm(rays, axis=2, keepdims=True)).astype(np.float32)
    return np.concatenate(low), np.concatenate(high), links, spheres, rays


def cholesky() -> tuple[Any, ...]:
    """Positive definite matrices and right-hand sides, the batch on the last axis."""
    n, envs = 12, 4096
    root = uniform(envs, n, n) - 0.5
    matrices = root @ root.transpose(0, 2, 1) + np.eye(n, dtype=np.float32)
    return np.ascontiguousarray(matrices.transpose(1, 2, 0)), uniform(n, envs, seed=1) - 0.5


def transpose() -> tuple[Any, ...]:
    return (uniform(2048, 2048) + uniform(2048, seed=1),)


def softmax() -> tuple[Any, ...]:
    return (8 * uniform(4096, 1000) - 4,)


def deposit() -> tuple[Any, ...]:
    """Positions, in cells, and velocities of particles in no order."""
    count = 1 << 20
    return (PIC_CELLS - 1.01) * uniform(count, 2), 2 * uniform(count, 2, seed=1) - 1
