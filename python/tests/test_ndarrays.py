"""Ndarrays, and moving data between them and other libraries."""

import copy
import pickle

import numpy as np
import pytest
import torch

import quadrants as qd


@pytest.mark.parametrize(
    ("dtype", "numpy_type", "value"),
    [(qd.u1, np.bool_, True), (qd.i8, np.int8, -7), (qd.u64, np.uint64, 2**64 - 1), (qd.f16, np.float16, 0.375)],
)
def test_values_survive_every_route(dtype, numpy_type, value) -> None:
    x = qd.ndarray(dtype, (2, 3))
    x.fill(value)
    x[1, 1] = 0
    expected = np.full((2, 3), value, numpy_type)
    expected[1, 1] = 0
    assert x[0, 2] == value
    for result in (x, copy.deepcopy(x), pickle.loads(pickle.dumps(x))):
        np.testing.assert_array_equal(result.to_numpy(), expected, strict=True)


@pytest.mark.cpu_only
def test_copy_argument() -> None:
    x = qd.Vector.ndarray(2, qd.f32, 3)
    snapshot, view, converted = x.to_numpy(), x.to_numpy(copy=False), x.to_numpy(np.float64, copy=None)
    x[1].y = 5
    view[2] = [7, 8]
    assert (snapshot[1, 1], converted[1, 1], view[1, 1], x[2].to_list()) == (0, 0, 5, [7, 8])
    with pytest.raises(ValueError, match="copy=False"):
        x.to_numpy(np.float64, copy=False)


@pytest.mark.cpu_only
def test_from_numpy_takes_any_strides_and_its_own_view() -> None:
    x = qd.ndarray(qd.i32, (3, 3))
    data = np.arange(18.0).reshape(3, 6)[::-1, ::2]
    x.from_numpy(data)
    x.from_numpy(x.to_numpy(copy=False).T)
    np.testing.assert_array_equal(x.to_numpy(), data.T)


@pytest.mark.parametrize(
    ("data", "error"), [(np.ones(3), ValueError), (np.ones((2, 3), complex), TypeError), ([[1] * 3] * 2, TypeError)]
)
def test_bad_source_changes_nothing(data, error: type[Exception]) -> None:
    x = qd.ndarray(qd.f32, (2, 3))
    with pytest.raises(error):
        x.from_numpy(data)
    assert not x.to_numpy().any()


def test_scalar_shape() -> None:
    x = qd.ndarray(qd.f64, ())
    x.from_numpy(np.array(1.5))
    x[None] += 1
    assert (x[()], x.to_numpy().shape) == (2.5, ())


@pytest.mark.cpu_only
def test_dlpack_shares_storage() -> None:
    x = qd.ndarray(qd.i32, 4)

    class Exporter:
        def __dlpack__(self, **options):
            return x.to_dlpack()

        def __dlpack_device__(self):
            return 1, 0

    view = np.from_dlpack(Exporter())
    x[3] = 12
    assert view.tolist() == [0, 0, 0, 12]


@pytest.mark.cpu_only
def test_torch_in_and_out() -> None:
    x = qd.Matrix.ndarray(2, 2, qd.f32, 1)
    x.from_torch(torch.tensor([[[1.0, 2.0], [3.0, 4.0]]], requires_grad=True))
    x.to_torch(copy=False).mul_(2)
    x.to_torch().zero_()
    assert x[0].to_list() == [[2, 4], [6, 8]]


def test_pickle_of_another_version_is_refused() -> None:
    restore, (saved,) = qd.ndarray(qd.f32, 1).__reduce__()
    with pytest.raises(pickle.UnpicklingError, match="version 99"):
        restore({**saved, "version": 99})
