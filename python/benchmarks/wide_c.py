"""Calls wide.c."""

from typing import Any

import numpy as np
import wide_inputs as inputs
from c_library import binder
from inputs import Workload

bind = binder("wide.c")


def zeros(*shape: int) -> Any:
    return np.zeros(shape, np.float32)


def boltzmann() -> Workload:
    start, solid = inputs.boltzmann()
    return bind("boltzmann", [len(solid)], solid, start, start)


def matmul() -> Workload:
    a, b = inputs.matmul()
    return bind("matmul", [len(a)], a, b, np.zeros_like(a))


def fdtd() -> Workload:
    ez, gain = inputs.fdtd()
    blank = np.zeros_like(ez)
    return bind("fdtd", [len(ez)], gain, blank, blank, ez, blank, result=lambda *arrays: np.stack(arrays[-2:]))


def sph() -> Workload:
    arrays = inputs.sph()
    return bind("sph", [inputs.SPH_CELLS], *arrays, zeros(len(arrays[0])))


def bvh() -> Workload:
    *tree, rays = inputs.bvh()
    return bind("bvh", [rays.size // 3], *tree, rays, zeros(*rays.shape[:2]))


def cholesky() -> Workload:
    matrix, rhs = inputs.cholesky()
    return bind("cholesky", [inputs.SUBSTEPS, *rhs.shape], matrix, rhs, np.zeros_like(matrix), np.zeros_like(rhs))


def transpose() -> Workload:
    (table,) = inputs.transpose()
    rows, columns = table.shape
    return bind("transpose", [rows, columns], table, zeros(columns), zeros(columns, rows))


def softmax() -> Workload:
    (scores,) = inputs.softmax()
    return bind("softmax", scores.shape, scores, np.zeros_like(scores))


def deposit() -> Workload:
    (position, velocity), n = inputs.deposit(), inputs.PIC_CELLS
    arrays = position, velocity, zeros(n, n), zeros(n, n, 2)
    return bind("deposit", [len(position), n], *arrays, result=lambda *arrays: np.dstack(arrays[-2:]))


def option() -> Workload:
    return bind("option", [inputs.PATHS, inputs.DATES], zeros(inputs.PATHS))
