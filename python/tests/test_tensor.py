"""`qd.Tensor` behaves the same on both backends, whatever its layout."""

import pickle

import numpy as np
import pytest

import quadrants as qd

pytestmark = pytest.mark.parametrize("backend", list(qd.Backend), ids=lambda backend: backend.name)

DATA = np.arange(24, dtype=np.float32).reshape(2, 3, 4)


@pytest.mark.cpu_only
def test_layout_moves_bytes_but_not_indices(backend: qd.Backend) -> None:
    t = qd.tensor(qd.f32, DATA.shape, backend=backend, layout=(2, 0, 1))
    t.from_numpy(DATA)
    assert (t.shape, t.layout, t[1, 2, 0]) == (DATA.shape, (2, 0, 1), DATA[1, 2, 0])
    assert t.to_numpy(copy=False).transpose(2, 0, 1).flags.c_contiguous
    other = qd.tensor(qd.f32, DATA.shape, backend=backend)
    other.copy_from(t)
    np.testing.assert_array_equal(other.to_numpy(), DATA)


def test_pickle_keeps_backend_layout_and_gradient(backend: qd.Backend) -> None:
    t = qd.tensor(qd.f32, DATA.shape, backend=backend, layout=(1, 2, 0), needs_grad=True)
    t.from_numpy(DATA)
    t.grad.from_numpy(-DATA)
    restored = pickle.loads(pickle.dumps(t))
    assert (type(restored._unwrap()), restored.layout) == (type(t._unwrap()), (1, 2, 0))
    np.testing.assert_array_equal([restored.to_numpy(), restored.grad.to_numpy()], [DATA, -DATA])


def test_compound_elements(backend: qd.Backend) -> None:
    vectors = qd.Vector.tensor(4, qd.f32, (2, 3), backend=backend)
    matrices = qd.Matrix.tensor(3, 4, qd.f32, 2, backend=backend)
    vectors.from_numpy(DATA)
    matrices.from_numpy(DATA)
    assert (type(vectors), vectors[1, 0].to_list()) == (qd.VectorTensor, DATA[1, 0].tolist())
    assert (type(matrices), matrices[1].to_list()) == (qd.MatrixTensor, DATA[1].tolist())


def test_bad_arguments(backend: qd.Backend) -> None:
    with pytest.raises(ValueError, match="permutation"):
        qd.tensor(qd.f32, (2, 2), backend=backend, layout=(1, 1))
    with pytest.raises(TypeError, match="layout="):
        qd.tensor(qd.f32, (2, 2), backend=backend, order="ji")
    with pytest.raises(TypeError, match="can only copy"):
        qd.tensor(qd.f32, 2, backend=backend).copy_from(qd.tensor(qd.f32, 2, backend=1 - backend))


def test_kernel_uses_logical_indices(backend: qd.Backend) -> None:
    @qd.kernel
    def number(t: qd.Tensor):
        for i, j, k in qd.ndrange(*t.shape):
            t[i, j, k] = 12 * i + 4 * j + k

    t = qd.tensor(qd.f32, DATA.shape, backend=backend, layout=(2, 0, 1))
    number(t)
    np.testing.assert_array_equal(t.to_numpy(), DATA)
