"""BlockCOO, and the hooks that it is built on."""

import runpy
from pathlib import Path

import numpy as np
import pytest

import quadrants as qd

BLOCK = np.array([[1.0, 2, 3], [4, 5, 6]])


@qd.kernel
def scatter(matrix: qd.template(), places: qd.types.ndarray(qd.math.ivec2)):
    for k in places:
        matrix[places[k].x, places[k].y] += (k % 3 + 1) * qd.Matrix(BLOCK.tolist())


def assembled():
    """A matrix, and the same as a dense array."""
    matrix, weights = qd.linalg.BlockCOO((5, 7), (2, 3), qd.f32, 600), np.zeros((5, 7))
    places = np.random.default_rng(1).integers(0, 4, (300, 2), dtype=np.int32)
    for top, left in ((0, 0), (1, 3)):
        scatter(matrix[top:, left:], places)
        np.add.at(weights, tuple((places + np.array([top, left])).T), np.arange(300) % 3 + 1)
    return matrix, np.kron(weights, BLOCK)


def test_triplets_add_up_before_and_after_merging():
    matrix, dense = assembled()
    assert matrix.size == 600
    np.testing.assert_array_equal(matrix.to_scipy().toarray(), dense)
    matrix.merge_duplicates()
    assert matrix.size == np.count_nonzero(dense) // BLOCK.size
    np.testing.assert_array_equal(matrix[1:4, 2:].to_scipy().toarray(), dense[2:8, 6:])
    matrix.clear()
    matrix.resize(10)
    assert not matrix.to_scipy().toarray().any()


def test_products_with_vectors_scalars_and_views():
    matrix, dense = assembled()
    values = np.arange(27.0).reshape(9, 3)
    vectors, scalars = qd.Vector.ndarray(3, qd.f32, 9), qd.ndarray(qd.f32, 27)
    vectors.from_numpy(values)
    scalars.from_numpy(values.ravel())
    np.testing.assert_array_equal((matrix @ vectors[2:]).to_numpy().ravel(), dense @ values[2:].ravel())
    np.testing.assert_array_equal((matrix[1:3, 4:] @ scalars[:9]).to_numpy(), dense[2:6, 12:] @ values[:3].ravel())
    with pytest.raises(ValueError, match="cannot multiply"):
        matrix @ vectors


def test_running_out_of_room_is_an_error_without_debug_and_keeps_what_was_there():
    matrix, dense = assembled()
    with pytest.raises(qd.QuadrantsAssertionError, match=r"BlockCOO is full: kernel\[scatter\]"):
        scatter(matrix, np.zeros((50, 2), np.int32))
    np.testing.assert_array_equal(matrix.to_scipy().toarray(), dense)


def test_slots_use_the_indices_of_their_view_and_are_checked_against_it():
    qd.init(debug=True)

    @qd.kernel
    def put(slots: qd.template(), slot: int, row: int):
        slots[slot] = row, 0, qd.Matrix([[7.0]])

    matrix = qd.linalg.BlockCOO((4, 4), (1, 1), capacity=8)
    matrix.resize(6)
    slots = matrix[1:3, 2:].triplets[2:4]
    put(slots, 1, 1)
    for slot, row, index in ((2, 0, (2,)), (0, 2, (2, 0))):
        with pytest.raises(qd.QuadrantsAssertionError) as caught:
            put(slots, slot, row)
        assert (caught.value.index, [call[0] for call in caught.value.callstack]) == (index, ["put"])
    assert np.argwhere(matrix.to_scipy().toarray()).tolist() == [[2, 2]]


def test_a_class_of_ones_own_can_define_indexing():
    @qd.data_oriented
    class Ring:
        def __init__(self):
            self.cells = qd.ndarray(qd.i32, 4)

        @qd.func
        def __getitem__(self, at):
            return self.cells[at % 4]

        @qd.func
        def __setitem__(self, at, value):
            self.cells[at % 4] = value

    @qd.kernel
    def exercise(ring: qd.template()):
        ring[-1] = 5
        ring[6] = ring[3] + 1
        ring[7] *= 3

    ring = Ring()
    exercise(ring)
    assert ring.cells.to_numpy().tolist() == [0, 0, 6, 15]


def test_the_example_matches_scipy(capsys):
    runpy.run_path(str(Path(__file__).parents[1] / "examples" / "stiffness.py"), run_name="__main__")
    assert "as it does with SciPy" in capsys.readouterr().out
