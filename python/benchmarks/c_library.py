"""Builds a C file of this folder with the system's gcc (x86-64 with AVX2 or AVX-512), and loads it."""

import ctypes
import subprocess
import tempfile
from pathlib import Path

FLAGS = ["-O3", "-march=native", "-ffast-math", "-fopenmp", "-shared", "-fPIC"]


def build(name: str) -> ctypes.CDLL:
    with tempfile.TemporaryDirectory() as folder:
        built = f"{folder}/library.so"
        subprocess.run(["gcc", *FLAGS, Path(__file__).with_name(name), "-o", built, "-lm"], check=True)
        return ctypes.CDLL(built)
