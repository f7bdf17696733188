"""Fields that are one list, lists with gradients, and addresses through a node."""

import pytest

import quadrants as qd

Pair = qd.types.struct(where=qd.math.ivec2, snode=qd.i32)


@pytest.mark.parametrize("derivatives", [False, True])
@pytest.mark.parametrize(
    ("element", "make", "last"),
    [
        (qd.f32, lambda k: k, lambda value: value),
        (qd.math.vec2, lambda k: qd.math.vec2(-1, k), lambda value: value[1]),
        (Pair, lambda k: Pair([-1, -2], k), lambda value: value.snode),
    ],
)
def test_a_field_that_is_one_list(element, make, last, derivatives):
    items = qd.field(element)
    qd.root.dynamic(qd.i, 64, chunk_size=4).place(items, offset=-3)
    if derivatives:
        qd.root.lazy_grad()
        qd.root.lazy_dual()

    @qd.kernel
    def refill(given: qd.template(), count: qd.i32) -> tuple[qd.i32, qd.i32]:
        items.deactivate()
        positions = 0
        for k in range(count):
            positions += given.append(make(k + 1))
        return items.length(), positions

    assert refill(items, 20) == (20, 190) and refill(items, 3) == (3, 3)
    assert sorted(last(items[k]) for k in range(-3, 1)) == [0, 1, 2, 3]


def test_a_gradient_may_be_appended_or_left_out():
    x = qd.field(qd.f32)
    qd.root.dense(qd.i, 2).dynamic(qd.j, 8).place(x.grad, x)

    @qd.kernel
    def add():
        x[1].append(qd.Vector([5.0, 2.0]))
        x[1].append(3)

    add()
    assert x.to_numpy()[1, :2].tolist() == [2, 3] and x.grad.to_numpy()[1, :2].tolist() == [5, 0]


def test_other_fields_are_not_one_list():
    dense, several = qd.field(qd.i32, 4), qd.field(qd.i32)
    qd.root.dense(qd.i, 2).dynamic(qd.j, 8).place(several)

    @qd.kernel
    def add(x: qd.template()):
        x.append(1)

    for x in (dense, several):
        with pytest.raises(qd.QuadrantsTypeError, match="no other axis"):
            add(x)
    with pytest.raises(Exception, match=r"(?i)kernel|scope"):
        dense.length()


@pytest.mark.parametrize("kind", ["dense", "bitmasked"])
def test_the_address_through_a_node(kind):
    x, y = qd.field(qd.i32), qd.Vector.field(2, qd.i32)
    getattr(qd.root, kind)(qd.i, 4).place(x, y, offset=1)
    x[1] = x[2] = 1

    @qd.kernel
    def distance(node: qd.template()) -> qd.i64:
        return qd.get_addr(node, [2]) - qd.get_addr(x, [2])

    assert [distance(field.snode) for field in (x, y, y.get_scalar_field(1))] == [0, 4, 8]
    with pytest.raises(qd.QuadrantsTypeError, match="a field or its snode"):
        distance(x.parent())
