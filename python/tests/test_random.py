"""`qd.random`: its distribution, and what the seed decides."""

import numpy as np
import pytest

import quadrants as qd


@qd.kernel
def fill(out: qd.types.NDArray):
    for i, j in out:
        out[i, j] = qd.random(out.dtype)


def draw(dtype: type = np.float32) -> np.ndarray:
    out = np.zeros((20_000, 4), dtype)
    fill(out)
    return out


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64, np.int32, np.uint32, np.int64, np.uint64])
def test_numbers_are_uniform_and_uncorrelated(dtype: type) -> None:
    values = draw(dtype).astype(np.float64)
    if np.issubdtype(dtype, np.integer):
        values = (values - np.iinfo(dtype).min) / 2.0 ** np.iinfo(dtype).bits
    assert 0 <= values.min() <= values.max() < 1
    counts = np.histogram(values, 32, (0, 1))[0]
    assert ((counts - counts.mean()) ** 2 / counts.mean()).sum() < 70  # chi-squared, 31 degrees of freedom
    assert np.abs(np.corrcoef(values.T) - np.eye(4)).max() < 0.04


def test_seed_decides_the_sequence() -> None:
    runs = []
    for seed in (5, 5, 6):
        qd.init(random_seed=seed)
        runs.append([draw(), draw()])
    np.testing.assert_array_equal(runs[0], runs[1])
    assert np.mean(runs[0][0] == runs[0][1]) < 0.001
    assert np.mean(runs[0][0] == runs[2][0]) < 0.001


def test_each_call_draws_anew() -> None:
    @qd.func
    def noise():
        return qd.random(qd.f64)

    @qd.kernel
    def run() -> qd.types.vector(5, qd.f64):
        drawn = qd.Vector([noise(), noise(), 0, 0, 0])
        qd.loop_config(serialize=True)
        for k in range(2, 5):
            drawn[k] = noise()
        return drawn

    assert len(set(run().to_list())) == 5
