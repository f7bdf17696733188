"""Time saxpy as an exported library, called from C, beside the same kernel launched from Python."""

import subprocess
import tempfile
import timeit
from pathlib import Path
from typing import Any

import numpy as np

import quadrants as qd

# From a launch alone, through the caches, to main memory.
SIZES = (16, 1 << 12, 1 << 16, 1 << 20, 1 << 24)
ROUNDS = 15
PROGRAM = """
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include "blas.h"

/* Huge pages, as Quadrants gives its own arrays, and a start that is not that of a page. */
static float *numbers(int64_t count, int lead) {
    size_t bytes = (4 * (count + lead) | 0x1fffff) + 1;
    float *data = aligned_alloc(0x200000, bytes);
    madvise(data, bytes, MADV_HUGEPAGE);
    return (float *)memset(data, 0, bytes) + lead;
}

int main(int count, char **words) {
    int64_t size = atoll(words[1]), calls = atoll(words[2]), rounds = atoll(words[3]);
    blas_state *state;
    qd_array x = {numbers(size, 0), QD_F32, 1, &size}, y = {numbers(size, 304), QD_F32, 1, &size};
    blas_saxpy_arguments arguments = {0.5f, x, y};
    if (blas_create(NULL, &state)) return 1;
    while (rounds--) {
        struct timespec start, end;
        clock_gettime(CLOCK_MONOTONIC, &start);
        for (int call = 0; call < calls; call++)
            if (blas_saxpy(state, &arguments)) return 1;
        clock_gettime(CLOCK_MONOTONIC, &end);
        printf("%g\\n", end.tv_sec - start.tv_sec + 1e-9 * (end.tv_nsec - start.tv_nsec));
    }
}
"""


@qd.kernel
def saxpy(a: qd.f32, x: qd.types.NDArray[qd.f32, 1], y: qd.types.NDArray[qd.f32, 1]) -> None:
    for i in range(x.shape[0]):
        y[i] = a * x[i] + y[i]


def filled(size: int) -> Any:
    array = qd.ndarray(qd.f32, size)
    array.from_numpy(np.zeros(size, np.float32))
    return array


def compare(program: Path, size: int) -> None:
    x, y, calls = filled(size), filled(size), max(3, 10**8 // (size + 5000))
    from_python = min(timeit.repeat(lambda: saxpy(0.5, x, y), number=calls, repeat=ROUNDS)) / calls
    printed = subprocess.check_output([program, str(size), str(calls), str(ROUNDS)])
    from_c = min(map(float, printed.split())) / calls
    print(f"{size:10}{from_python * 1e6:12.2f}{from_c * 1e6:12.2f}{from_python / from_c:10.2f}")


def main() -> None:
    qd.init(qd.cpu, tiered_compilation=False)
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        qd.export(folder, {"saxpy": saxpy.inspect(0.5, filled(1), filled(1))}, name="blas")
        (folder / "main.c").write_text(PROGRAM)
        subprocess.check_call(["cc", "-O2", "-Iinclude", "main.c", "lib/libblas.a", "-lm", "-lpthread"], cwd=folder)
        print(f"{'elements':>10}{'Python, us':>12}{'C, us':>12}{'x Python':>10}")
        for size in SIZES:
            compare(folder / "a.out", size)


if __name__ == "__main__":
    main()
