"""NumPy arrays whose elements are at odd addresses are arguments like any other."""

import numpy as np
import pytest

import quadrants as qd


def after_header(values, header=1):
    memory = bytearray(b"h" * header + values.tobytes() + b"t")
    return np.frombuffer(memory, values.dtype, values.size, header).reshape(values.shape), memory


def records(count):
    table = np.zeros(count, [("tag", "u1"), ("mass", "f4"), ("position", "f4", 3), ("count", "i4")])
    table["tag"], table["mass"] = np.arange(count) % 3, np.arange(count)
    table["position"] = np.arange(3 * count).reshape(count, 3)
    return table


@qd.kernel
def triple(x: qd.types.ndarray()):
    for index in qd.grouped(x):
        x[index] *= 3


@qd.kernel
def running_sum(source: qd.types.ndarray(), target: qd.types.ndarray()):
    qd.loop_config(serialize=True)
    for i in range(target.shape[0]):
        target[i] += source[i]


VIEWS = {
    "whole": lambda a: a,
    "reversed": lambda a: a[::-1, ::-2],
    "transposed": lambda a: a.T,
    "column": lambda a: a[:, 2],
    "one element": lambda a: a[3, 4, ...],
    "empty": lambda a: a[:0],
}


@pytest.mark.parametrize("view", VIEWS)
@pytest.mark.parametrize("dtype", ["i2", "f4", "i8"])
def test_only_the_elements_of_the_view_change(dtype, view):
    expected = np.arange(35, dtype=dtype).reshape(5, 7)
    array, memory = after_header(expected)
    triple(VIEWS[view](array))
    VIEWS[view](expected)[...] *= 3
    assert memory == b"h" + expected.tobytes() + b"t"


def test_members_of_packed_records_with_atomics():
    @qd.kernel
    def update(
        tag: qd.types.ndarray(),
        mass: qd.types.ndarray(),
        position: qd.types.ndarray(qd.math.vec3),
        count: qd.types.ndarray(),
    ):
        for i in tag:
            position[i] *= mass[i]
            count[tag[i]] += 1
            tag[i] += qd.u8(1)

    table, expected = records(3000), records(3000)
    update(table["tag"], table["mass"], table["position"], table["count"])
    expected["position"] *= expected["mass"][:, None]
    expected["count"][:3] = 1000
    expected["tag"] += 1
    assert table.tobytes() == expected.tobytes()


@pytest.mark.parametrize("make", [lambda: after_header(np.arange(20, dtype="f4"))[0], lambda: records(20)["mass"]])
def test_arguments_that_overlap_see_each_other(make):
    array = make()
    running_sum(array[:-1], array[1:])
    np.testing.assert_array_equal(array, np.cumsum(np.arange(20)))
    running_sum(array, array)
    np.testing.assert_array_equal(array, 2 * np.cumsum(np.arange(20)))


def test_read_only_and_aligned_arrays_in_turn():
    total = np.zeros(4, "f4")
    for header in (0, 1, 4, 3):
        running_sum(np.frombuffer(bytes(header) + np.arange(4, dtype="f4").tobytes(), "f4", offset=header), total)
    assert total.tolist() == [0, 4, 8, 12]


@pytest.mark.parametrize(("dtype", "offset"), [("u1", 0), ("i4", 2), ("i4", 4)])
def test_writing_what_overlaps_in_parts_of_elements_is_refused(dtype, offset):
    array, memory = after_header(np.arange(8, dtype="i4"))
    before = bytes(memory)
    with pytest.raises(ValueError, match="pass a copy"):
        running_sum(np.frombuffer(memory, dtype, 4, offset), array[:4])
    assert memory == before
