"""An absurd size is refused before anything of that size is built."""

import numpy as np
import pytest

import quadrants as qd

N = 10**6
TOO_LARGE = [
    "qd.Matrix.zero(float, N, N)",
    "qd.Matrix.one(float, N, N)",
    "qd.Vector.zero(float, N * N)",
    "qd.Vector.unit(N * N, 3)",
    "qd.Matrix.identity(float, N)",
    "qd.Matrix.diag(N, 1.0)",
    "qd.Vector(range(N * N))",
    "qd.Matrix([[0] * N] * N)",
    "qd.Matrix.rows([[0] * N] * N)",
    "qd.types.matrix(N, N, float)(0)",
    "qd.math.vec3(range(N * N))",
    "qd.Vector.one(float, 20_000).outer_product(qd.Vector.one(float, 20_000))",
]
ONLY_ON_THE_HOST = [
    "qd.Matrix(np.broadcast_to(0, (N, N)))",
    "qd.Matrix.one(float, 20_000, 1) @ qd.Matrix.one(float, 1, 20_000)",
    "qd.Matrix.ndarray(N, N, float, 1)",
    "qd.Vector.field(N, float, 1)",
    "qd.Struct.field({name: qd.types.vector(50_000, float) for name in 'abc'}, shape=1)",
]


@pytest.mark.parametrize("expression", TOO_LARGE + ONLY_ON_THE_HOST)
def test_on_the_host(expression):
    with pytest.raises(ValueError, match="entries"):
        eval(expression, {"qd": qd, "np": np, "N": N})


@pytest.mark.parametrize("expression", [text for text in TOO_LARGE if "[0]" not in text and "range" not in text])
def test_in_a_kernel(run_cell, expression):
    run = run_cell(f"N = {N}\n@qd.kernel\ndef run():\n    m = {expression}\n")["run"]
    with pytest.raises(qd.QuadrantsCompilationError, match=r"(?s)line 4.*entries"):
        run()


def test_a_list_that_repeats_one_row(run_cell):
    scope = run_cell("ROWS = [[0] * 10**5] * 10**5\n@qd.kernel\ndef run(a: int):\n    m = a + ROWS\n")
    with pytest.raises(qd.QuadrantsCompilationError, match="too many items"):
        scope["run"](1)


def test_the_largest_matrix():
    assert qd.Matrix.zero(int, 1024, 1024).get_shape() == (1024, 1024)


def test_negative_sizes_do_not_cancel():
    with pytest.raises(ValueError, match="negative"):
        qd.Matrix.zero(int, -2, -2)


@pytest.mark.parametrize(
    "option", ["opt_level", "unrolling_limit", "offline_cache_max_size_of_files", "device_memory_GB"]
)
def test_an_absurd_option_leaves_the_runtime_as_it_was(option):
    kept = qd.ndarray(int, 3)
    kept.fill(4)
    with pytest.raises(ValueError, match=option):
        qd.init(**{option: 10**400})
    assert kept[2] == 4


@pytest.mark.cpu_only
def test_any_number_of_threads_can_be_asked_for():
    qd.init(cpu_max_num_threads=10**30)

    @qd.kernel
    def total(n: int) -> qd.i64:
        result = qd.i64(0)
        for i in range(n):
            result += i
        return result

    assert total(N) == N * (N - 1) // 2
