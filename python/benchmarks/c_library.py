"""Builds a C file of this folder with the system's gcc (x86-64 with AVX2 or AVX-512), and loads it."""

import ctypes
import subprocess
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from inputs import Workload

FLAGS = ["-O3", "-march=native", "-ffast-math", "-fopenmp", "-shared", "-fPIC"]


def build(name: str) -> ctypes.CDLL:
    with tempfile.TemporaryDirectory() as folder:
        built = f"{folder}/library.so"
        subprocess.run(["gcc", *FLAGS, Path(__file__).with_name(name), "-o", built, "-lm"], check=True)
        return ctypes.CDLL(built)


def aligned(values: Any) -> Any:
    """A copy that starts on a cache line."""
    room = np.empty(values.nbytes + 64, np.uint8)
    copy = room[-room.ctypes.data % 64 :][: values.nbytes].view(values.dtype).reshape(values.shape)
    copy[...] = values
    return copy


def binder(file: str) -> Callable[..., Workload]:
    """Gives a function that makes a workload of one of the file's, which takes some sizes and then arrays."""
    library = build(file)

    def bind(
        name: str, sizes: Sequence[int], *arrays: Any, result: Callable[..., Any] = lambda *arrays: arrays[-1]
    ) -> Workload:
        function, copies = getattr(library, name), [aligned(array) for array in arrays]
        pointers = [copy.ctypes.data_as(ctypes.c_void_p) for copy in copies]
        return lambda: function(*sizes, *pointers), lambda: result(*copies)

    return bind
