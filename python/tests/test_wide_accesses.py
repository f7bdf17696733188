"""Batches of adjacent elements. The stand-in for CUDA faults at a wide access that is not aligned, as a device does."""

import numpy as np
import pytest

import quadrants as qd

pytestmark = pytest.mark.cuda_or_amd_only

Array = qd.types.NDArray


@pytest.fixture
def count(runtime, request):
    """More iterations than the device has threads, or they would not be batched."""
    qd.init(enable_fallback=False, gpu_wide_accesses=True)
    return 1 << 20 if request.config.getoption("--hardware") else 2400


@qd.kernel
def axpy(x: Array, y: Array, first: int, end: int):
    for i in range(first, end):
        y[i] += 3 * x[i + 4]


@pytest.mark.parametrize("dtype", [np.int8, np.int16, np.float32, np.float64])
def test_any_bounds_and_alignment_give_the_same_numbers(count, dtype):
    for first, excess, skipped in [
        (0, 0, 0),
        (0, 1, 0),
        (8, 3, 0),
        (2, 2, 0),
        (0, 0, 8),
        (4, 1, 1),
        (0, -count + 5, 0),
    ]:
        end = count + excess
        x, y = (np.arange(count + 20) % 31).astype(dtype)[skipped:], (np.arange(count + 8) % 7).astype(dtype)
        expected = y.copy()
        expected[first:end] += 3 * x[first + 4 : end + 4]
        axpy(x, y, first, end)
        np.testing.assert_array_equal(y, expected)


def test_a_reduction_over_fields_that_share_an_allocation(count):
    x, y = qd.field(qd.i32), qd.field(qd.i32)
    for field in (x, y):
        qd.root.dense(qd.i, count + 3).place(field)

    @qd.kernel
    def dot() -> int:
        total = 0
        for i in x:
            total += x[i] * y[i]
        return total

    values = np.arange(count + 3, dtype=np.int32)
    x.from_numpy(values % 5)
    y.from_numpy(values % 7)
    assert dot() == (values % 5) @ (values % 7)
