"""Calls workloads.c."""

import ctypes
from typing import Any

import inputs
import numpy as np
from c_library import build

library = build("workloads.c")


def bind(name: str, n: int, *arrays: Any) -> inputs.Workload:
    function, pointers = getattr(library, name), [array.ctypes.data_as(ctypes.c_void_p) for array in arrays]
    return lambda: function(n, *pointers), lambda: arrays[-1]


def saxpy() -> inputs.Workload:
    x, y = inputs.saxpy()
    return bind("saxpy", len(x), x, y)


def dot() -> inputs.Workload:
    x, y = inputs.dot()
    return bind("dot", len(x), x, y, np.zeros(1, np.float32))


def stencil() -> inputs.Workload:
    (old,) = inputs.stencil()
    return bind("stencil", len(old), old, np.zeros_like(old))


def nbody() -> inputs.Workload:
    (position,) = inputs.nbody()
    return bind("nbody", len(position), np.ascontiguousarray(position.T), np.zeros_like(position))


def mandelbrot() -> inputs.Workload:
    return bind("mandelbrot", inputs.IMAGE, np.zeros((inputs.IMAGE,) * 2, np.int32))


def waves() -> inputs.Workload:
    x, y = inputs.waves()
    return bind("waves", len(x), x, y)


def spmv() -> inputs.Workload:
    arrays = inputs.spmv()
    return bind("spmv", len(arrays[-1]), *arrays)
