"""A pickle of a field or an ndarray that has been damaged says so."""

import pickle

import numpy as np
import pytest

import quadrants as qd

MAKERS = {
    "field": lambda: qd.Vector.field(2, qd.f32, (3, 4), offset=(1, -1), needs_grad=True),
    "ndarray": lambda: qd.Vector.ndarray(2, qd.f32, (3, 4), needs_grad=True),
}
DATA = np.zeros((3, 4, 2), np.float32)
DAMAGE = {
    "version": [2, None, DATA],
    "kind": ["tensor", None, []],
    "dtype": ["f99", "i32", "f64", 3, []],
    "shape": [(3, 5), (10**9, 10**9), (2**70, 4), (-3, -4), (3.0, 4.0), 12, None, "34", (3, 4, 2)],
    "element_shape": [(3,), (10**5, 10**5), (), (0,), None, (2, 1, 1)],
    "layout": [(0, 0), (1,), (0, 7), (-1, 0), "ji", 1],
    "offset": [(1,), (2**31 - 1, 0), (2**80, 0), "ab", 0.5],
    "data": [DATA[:2], DATA.ravel(), DATA.astype(object), DATA.tobytes(), None],
    "grad": [DATA[:2], DATA.astype(np.int32), 0],
}


@pytest.mark.parametrize("key", DAMAGE)
@pytest.mark.parametrize("kind", MAKERS)
def test_a_wrong_or_missing_value(kind, key):
    restore, (saved,) = MAKERS[kind]().__reduce__()
    missing = {name: value for name, value in saved.items() if name != key}
    for damaged in [missing, *({**saved, key: value} for value in DAMAGE[key])]:
        with pytest.raises(pickle.UnpicklingError, match="Cannot load"):
            restore(damaged)
    assert restore(saved).shape == (3, 4)


def test_values_that_agree_but_make_no_array():
    restore, (saved,) = qd.field(qd.i32, 3).__reduce__()
    for damaged in ([], {**saved, "grad": saved["data"]}):
        with pytest.raises(pickle.UnpicklingError, match="Cannot load"):
            restore(damaged)


@pytest.mark.parametrize("make", [qd.Matrix.field, qd.Matrix.ndarray])
@pytest.mark.parametrize("element", [(3, 1), (1, 3), (1, 1)])
def test_thin_matrices_are_not_taken_for_damage(make, element):
    original = make(*element, qd.f32, ())
    original.fill(2)
    twin = pickle.loads(pickle.dumps(original))
    assert twin.element_shape == element
    assert (twin.to_numpy() == 2).all()
