"""Fields, and the trees that lay them out."""

import gc
import weakref

import numpy as np
import pytest

import quadrants as qd


def counting(*shape: int) -> np.ndarray:
    return np.arange(np.prod(shape), dtype=np.int32).reshape(shape)


@pytest.mark.parametrize("order", [None, "kij"])
@pytest.mark.parametrize("layout", [qd.Layout.AOS, qd.Layout.SOA])
def test_bulk_and_single_access_agree(order: str | None, layout: qd.Layout) -> None:
    x = qd.Matrix.field(2, 3, qd.i32, (2, 3, 4), order=order, offset=(-1, 0, 5), layout=layout)
    data = counting(2, 3, 4, 2, 3)
    x.from_numpy(data)
    assert x[-1, 2, 8].to_list() == data[0, 2, 3].tolist()
    x[0, 1, 5][1, 2] = data[1, 1, 0, 1, 2] = -5
    np.testing.assert_array_equal(x.to_numpy(), data)
    np.testing.assert_array_equal(x.get_scalar_field(1, 2).to_numpy(), data[..., 1, 2])


@pytest.mark.cpu_only
def test_order_sets_the_strides() -> None:
    x = qd.field(qd.i16, (3, 5), order="ji")
    assert (x.shape, x.layout, x.to_numpy(copy=False).strides) == ((3, 5), (1, 0), (2, 6))


@pytest.mark.cpu_only
def test_blocked_tree() -> None:
    x, v = qd.field(qd.i32), qd.Vector.field(2, qd.i32)
    qd.root.dense(qd.ij, (2, 3)).dense(qd.ij, (4, 2)).place(x, v)
    x.from_numpy(counting(8, 6))
    v.fill([1, 2])
    assert [[x[i, j] for j in range(6)] for i in range(8)] == x.to_numpy().tolist() == counting(8, 6).tolist()
    np.testing.assert_array_equal(v.to_numpy(), np.broadcast_to([1, 2], (8, 6, 2)))
    assert x.parent(2).shape == (2, 3)
    assert x.parent(3) == qd.root
    with pytest.raises(ValueError, match="blocks"):
        x.to_dlpack()


def test_components_placed_apart() -> None:
    v = qd.Vector.field(3, qd.i32)
    qd.root.dense(qd.i, 4).place(v.get_scalar_field(2), v.get_scalar_field(0))
    qd.root.dense(qd.i, 4).place(v.get_scalar_field(1))
    v.from_numpy(counting(4, 3))
    assert v[2].to_list() == [6, 7, 8]
    assert v.to_numpy(keep_dims=True).tolist() == counting(4, 3, 1).tolist()


def test_gradient_storage() -> None:
    eager, late, placed = qd.field(qd.f32, 2, needs_grad=True), qd.field(qd.f32, 2), qd.field(qd.f32)
    qd.root.dense(qd.i, 3).place(placed)
    assert (eager.has_grad(), eager.has_dual(), late.has_grad()) == (True, False, False)
    qd.root.lazy_grad()
    for x in (eager, late, placed):
        x.grad[1] = 4
        assert (x[1], x.grad[1], x.grad.shape) == (0, 4, x.shape)
    assert qd.field(qd.i32, 2).grad is None


def test_missing_gradient_is_reported_once_and_can_be_added() -> None:
    x = qd.field(qd.f32, needs_grad=True)
    qd.root.dense(qd.i, 2).place(x)
    with pytest.raises(RuntimeError, match="needs_grad=True"):
        x[0]
    qd.root.dense(qd.i, 2).place(x.grad)
    assert x.grad[0] == 0


@pytest.mark.cpu_only
def test_builder_lifetime() -> None:
    builder, x = qd.FieldsBuilder(), qd.field(qd.f64)
    builder.dense(qd.i, 2).place(x)
    with pytest.raises(qd.QuadrantsRuntimeError, match="finalize"):
        x[0]
    tree = builder.finalize()
    x[1] = 0.1
    view = x.to_numpy(copy=False)
    with pytest.raises(qd.QuadrantsRuntimeError, match="finalized"):
        builder.dense(qd.i, 2)
    tree.destroy()
    with pytest.raises(qd.QuadrantsRuntimeError, match="destroyed"):
        x[0]
    assert view[1] == 0.1


@pytest.mark.parametrize("use", [False, True])
def test_dropped_field_is_collected(use: bool) -> None:
    x = qd.Vector.field(2, qd.f32, 8, needs_grad=True)
    if use:
        x.fill(1)
    reference = weakref.ref(x)
    del x
    gc.collect()
    assert reference() is None


def test_misuse_is_refused() -> None:
    x = qd.field(qd.i32, (2, 2))
    with pytest.raises(IndexError):
        x[0, 2]
    with pytest.raises(IndexError, match="expected 2 indices"):
        x[0]
    with pytest.raises(TypeError, match="slicing"):
        x[0, :] = 1
    with pytest.raises(TypeError, match="number"):
        x[0, 0] = "1"
    with pytest.raises(qd.QuadrantsRuntimeError, match="only once"):
        qd.root.dense(qd.ij, 2).place(x)
    with pytest.raises(qd.QuadrantsRuntimeError, match="no allocation"):
        qd.field(qd.f32).fill(0)
    with pytest.raises(qd.QuadrantsRuntimeError, match="positive"):
        qd.field(qd.f32, (3, 0))


def test_kernel_and_host_see_the_same_elements() -> None:
    x, v = qd.field(qd.i32), qd.Vector.field(2, qd.f32, 3)
    qd.root.dense(qd.ij, (2, 3)).dense(qd.ij, (4, 2)).place(x, offset=(-8, 0))

    @qd.kernel
    def write(value: qd.f32):
        for i, j in x:
            x[i, j] = (i + 8) * 6 + j
        v.fill(value)

    write(2.5)
    np.testing.assert_array_equal(x.to_numpy(), counting(8, 6))
    np.testing.assert_array_equal(v.to_numpy(), np.full((3, 2), 2.5))


@pytest.mark.cpu_only
def test_get_addr_agrees_with_the_exported_view() -> None:
    grid = qd.Vector.field(3, qd.f64, (4, 5), order="ji", offset=(-2, 7))

    @qd.kernel
    def address(i: int, j: int) -> qd.u64:
        return qd.get_addr(grid, [i, j])

    assert address(1, 9) == grid.to_numpy(copy=False)[3, 2].ctypes.data


@pytest.mark.parametrize("dtype", [qd.u1, qd.i8, qd.u16, qd.f16, qd.i32, qd.f32, qd.i64, qd.f64], ids=str)
@pytest.mark.parametrize("count", [1, 3, 8])
def test_a_fill_reaches_every_scalar_and_no_other(dtype, count):
    before, packed, after = (qd.Vector.field(2, dtype, count) for _ in range(3))
    mixed, between = qd.field(dtype), qd.field(dtype)
    qd.root.dense(qd.i, 8).place(mixed, between)
    for value in (-1, 3, 2.5, -0.0, 0):
        wanted = np.array(dtype.convert(value), dtype.numpy)
        for field in (packed, mixed):
            field.fill(value)
            assert field.to_numpy().tobytes() == wanted.tobytes() * field.to_numpy().size
        assert not any(field.to_numpy().any() for field in (before, after, between))


def test_the_fields_of_an_allocation_share_one_tree_in_ir():
    rows, cells, unused = qd.field(qd.i32), qd.field(qd.i32), qd.field(qd.i32)
    outer = qd.root.dense(qd.j, 3)
    outer.place(rows, unused)
    # The axis of the outer node is the first of `rows`, and the second of `cells`.
    outer.dense(qd.i, 2).place(cells)

    @qd.kernel
    def spread():
        for i, j in cells:
            cells[i, j] = rows[j] + i

    rows.from_numpy(np.array([10, 20, 30], np.int32))
    spread()
    assert cells.to_numpy().tolist() == [[10, 20, 30], [11, 21, 31]]
    ir = spread.inspect().ir()
    assert [ir.count(op) for op in ("qd.tree", "qd.dense", "qd.place")] == [1, 2, 2]
