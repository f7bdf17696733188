"""BufferView, on the host and in kernels."""

import gc
import itertools
import pickle

import numpy as np
import pytest

import quadrants as qd

Array = qd.types.ndarray()


def counting(size=12, dtype=qd.i32):
    array = qd.ndarray(dtype, size)
    array.from_numpy(np.arange(array.to_numpy().size).reshape(array.to_numpy().shape))
    return array


@qd.kernel
def negate(values: Array):
    for i in values:
        values[i] = -values[i]


def test_slices_follow_python_on_the_host_and_in_kernels():
    @qd.kernel
    def summary(values: Array, start: int, stop: int) -> tuple[int, int]:
        part, total = values[1:][start:stop], 0
        for i in part:
            total += part[i]
        return part.size, total

    data = counting()
    for start, stop in itertools.product([-20, -5, 0, 3, 11, 20], repeat=2):
        want = list(range(12))[1:][start:stop]
        assert data[1:][start:stop].to_numpy().tolist() == want
        assert summary(data, start, stop) == (len(want), sum(want))


def test_a_new_slice_compiles_nothing():
    compilations = []

    @qd.kernel
    def start_of(view: qd.BufferView[qd.i32]) -> qd.i32:
        compilations.append(None)
        return view[1:].offset * 100 + view[0]

    data = counting()
    assert [start_of(data[first:]) for first in (0, 4, 7)] == [100, 504, 807]
    assert len(compilations) == 1


def test_one_kernel_takes_arrays_and_views_of_vectors():
    data = counting(5, qd.math.ivec2)
    want = data.to_numpy()
    for part in (slice(1, 3), None, slice(2, None)):
        negate(data if part is None else data[part])
        want[part] *= -1
    data[3:][1].y = want[4, 1] = 77
    np.testing.assert_array_equal(data.to_numpy(), want)


def test_a_view_keeps_its_storage_alive_and_survives_pickling():
    view = counting()[4:7]
    gc.collect()
    negate(view)
    assert pickle.loads(pickle.dumps(view)).to_numpy().tolist() == [-4, -5, -6]


def test_a_func_takes_views_of_different_ranges():
    @qd.func
    def swap_ends(view: qd.BufferView):
        view[0], view[view.count - 1] = view[view.count - 1], view[0]

    @qd.kernel
    def by_threes(values: Array):
        for group in range(values.shape[0] // 3):
            swap_ends(qd.BufferView(values, 3 * group, 3))

    data = counting()
    by_threes(data[3:9])
    assert data.to_numpy().tolist() == [0, 1, 2, 5, 4, 3, 8, 7, 6, 9, 10, 11]


def test_a_write_through_a_const_view_is_refused_at_its_line():
    @qd.func
    def raise_first(view: qd.template()):
        qd.atomic_max(view[1:][0], 99)

    @qd.kernel
    def scribble(values: Array, view: qd.BufferView):
        values[0] = 50
        raise_first(view)

    data = counting()
    with pytest.raises(qd.QuadrantsTypeError, match=r"(?s)in raise_first:\s+qd.atomic_max.*const"):
        scribble(data, data[2:].as_const())
    assert data.to_numpy().tolist() == list(range(12))
    scribble(data, data[2:])
    assert (data[0], data[3]) == (50, 99)


@pytest.mark.cpu_only
def test_the_host_cannot_write_through_a_const_view():
    data = counting(4, qd.math.ivec2)
    frozen = data[1:].as_const()
    for write in (
        lambda: frozen.fill(0),
        lambda: frozen[1:].from_numpy(np.zeros((2, 2))),
        lambda: frozen.__setitem__(0, 1),
    ):
        with pytest.raises(TypeError, match="const"):
            write()
    with pytest.raises(ValueError, match="read-only"):
        frozen.to_numpy(copy=False)[0] = 0
    frozen[0].x = 9
    assert data.to_numpy().ravel().tolist() == list(range(8))


@pytest.mark.parametrize(
    ("make", "error", "text"),
    [
        (lambda: counting()[::2], ValueError, "step=1"),
        (lambda: counting((3, 4))[1:], TypeError, "1D"),
        (lambda: qd.BufferView(counting(), 8, 5), ValueError, "out of range"),
        (lambda: counting()[:4].subview(-1, 2), ValueError, "out of range"),
        (lambda: qd.BufferView(np.zeros(3), 0, 1), TypeError, "qd.ndarray"),
        (lambda: counting()[2:4][2], IndexError, "Out of bound"),
    ],
)
def test_bad_views_are_refused(make, error, text):
    with pytest.raises(error, match=text):
        make()
