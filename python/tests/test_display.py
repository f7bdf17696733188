"""What a person at a prompt or in a notebook sees."""

import io
import sys
import time

import numpy as np
import pytest

import quadrants as qd
from quadrants._containers import transfer
from quadrants._frontend import progress


def counted(container) -> str:
    whole = container.to_numpy().shape
    values = np.arange(np.prod(whole)).reshape(whole).astype(container.dtype.numpy)
    container.from_numpy(values)
    return np.array2string(values, separator=", ")


@pytest.mark.usefixtures("backend")
@pytest.mark.parametrize(
    ("make", "heading"),
    [
        (lambda: qd.field(qd.f32, (2, 3)), "<qd.field of f32, shape=(2, 3)>"),
        (lambda: qd.field(qd.i32, ()), "<qd.field of i32, shape=()>"),
        (lambda: qd.field(qd.i32, (4, 500), offset=(-2, 9)), "<qd.field of i32, shape=(4, 500)>"),
        (lambda: qd.Vector.field(8, qd.i32, 500), "<qd.field of VectorType[8, i32], shape=(500,)>"),
        (lambda: qd.ndarray(qd.i32, (7, 6, 50)), "<qd.ndarray of i32, shape=(7, 6, 50)>"),
        (lambda: qd.Matrix.ndarray(2, 2, qd.i32, 300), "<qd.ndarray of MatrixType[2, 2, i32], shape=(300,)>"),
        (lambda: qd.ndarray(qd.i32, 3000)[5:2005], "<qd.BufferView of i32, offset=5 size=2000>"),
        (lambda: qd.tensor(qd.i32, 3, backend=qd.Backend.NDARRAY), "Tensor(shape=(3,), dtype=i32, backend=NDARRAY)"),
    ],
)
def test_a_container_shows_its_type_and_the_values_that_numpy_would(make, heading: str) -> None:
    container = make()
    values = counted(container)
    assert repr(container) == f"{heading}\n{values}"


def test_a_large_field_is_not_copied(monkeypatch: pytest.MonkeyPatch) -> None:
    x = qd.field(qd.i32, (1000, 1000))
    x[999, 999] = 7
    monkeypatch.delattr(transfer, "to_numpy")
    assert repr(x).endswith("0, 7]]")
    assert str(x).endswith("0 7]]")


def test_showing_a_field_leaves_its_layout_open() -> None:
    x, y = qd.field(qd.i32), qd.field(qd.i32)
    assert repr(x) == "<qd.field of i32>"
    node = qd.root.dense(qd.i, 2)
    node.place(x)
    assert repr(x) == "<qd.field of i32, shape=(2,)>\n[0, 0]"
    node.place(y)
    y[1] = 3
    assert repr(y).endswith("[0, 3]")


@pytest.mark.usefixtures("backend")
def test_a_component_shows_the_values_of_its_field() -> None:
    points = qd.Vector.field(2, qd.i32, 2)
    assert repr(points.get_scalar_field(0)).endswith("[0, 0]")
    points[1] = [3, 4]
    assert repr(points.get_scalar_field(1)).endswith("[0, 4]")


def test_a_container_of_an_earlier_runtime_still_has_a_heading() -> None:
    x, a = qd.field(qd.i32, 2), qd.ndarray(qd.i32, 2)
    x[0] = 1
    qd.init()
    assert repr(x).startswith("<qd.field of i32, shape=(2,)> (not ")
    assert repr(a).startswith("<qd.ndarray of i32, shape=(2,)> (not ")


def test_a_struct_field_shows_and_completes_its_members() -> None:
    particles = qd.types.struct(mass=qd.f32, kind=qd.i32).field(2)
    particles[1].kind = 4
    assert repr(particles).endswith("  kind: <qd.field of i32, shape=(2,)>\n  [0, 4]")
    assert {"mass", "kind"} <= set(dir(particles)) & set(dir(particles[0]))


@qd.kernel
def clip(a):
    for i in a:
        a[i] = 0 if a[i] < 0 else a[i]


@pytest.mark.cpu_only
def test_an_inspection_shows_source_remarks_and_ir() -> None:
    inspection = clip.inspect(np.zeros(64, np.float32))
    text, page = repr(inspection), inspection._repr_html_()
    line = clip.function.__code__.co_firstlineno + 2
    assert text.index(f"{line}      for i in a:") < text.index(inspection.remarks()[0]) < text.index("qd.parallel")
    assert "a[i] &lt; 0" in page
    assert page.count("<details") == 3


class Terminal(io.StringIO):
    def isatty(self) -> bool:
        return True


class Cell(io.StringIO):
    __module__ = "ipykernel.iostream"


@pytest.mark.parametrize(
    ("stream", "quiet_seconds", "is_shown"),
    [(Terminal, 0, True), (Cell, 0, True), (io.StringIO, 0, False), (Terminal, 1e6, False)],
)
def test_a_long_compilation_shows_progress_to_a_person(monkeypatch, stream, quiet_seconds, is_shown) -> None:
    qd.init(offline_cache=False)
    monkeypatch.setattr(progress, "_QUIET_SECONDS", quiet_seconds)
    monkeypatch.setattr(sys, "stderr", output := stream())

    @qd.kernel
    def long():
        qd.static(time.sleep(0.3))

    long()
    assert ("Compiling long" in output.getvalue()) == is_shown
    assert not output.getvalue().rstrip("\r").rpartition("\r")[2].strip()
