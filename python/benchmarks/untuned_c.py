"""Calls untuned.c."""

import numpy as np
import untuned_inputs as inputs
from c_library import binder
from inputs import Workload

bind = binder("untuned.c")


def histogram() -> Workload:
    values = inputs.histogram()
    return bind("histogram", [len(values)], values, np.zeros(inputs.BINS, np.int32))


def jacobi() -> Workload:
    start = inputs.jacobi()
    return bind("jacobi", [len(start)], start, start)


def kmeans() -> Workload:
    points, centres = inputs.kmeans()
    return bind("kmeans", [len(points)], points, centres, np.zeros(len(points), np.int32))


def tridiagonal() -> Workload:
    diagonal, right = inputs.tridiagonal()
    return bind("tridiagonal", diagonal.shape, diagonal, right, right, right)


def lennard() -> Workload:
    positions, neighbours = inputs.lennard()
    return bind("lennard", [len(positions)], positions, neighbours, positions)
