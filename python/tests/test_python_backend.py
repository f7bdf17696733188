"""What is particular to the Python backend: tensors, debuggers, errors and installation."""

import copy
import io
import pdb
import pickle
import shutil
import subprocess
import sys
import textwrap
import traceback
from importlib import metadata
from pathlib import Path

import numpy as np
import pytest
import torch

import quadrants as qd
from quadrants._native import core

pytestmark = pytest.mark.cpu_only


SOURCES = Path(__file__).parents[1]


@pytest.fixture(autouse=True)
def python_backend(runtime):
    qd.init(qd.python)


def test_containers_are_tensors_with_a_batch_shape():
    points = qd.field(qd.math.vec3, (5, 2), needs_grad=True)
    assert isinstance(points, torch.Tensor) and isinstance(points, qd.MatrixField)
    assert (points.shape, points.size()) == (torch.Size([5, 2]), torch.Size([5, 2, 3]))
    assert points.grad.size() == points.size()
    assert qd.ndarray(qd.math.mat2, 4).size() == (4, 2, 2)
    assert qd.field(qd.f32).size() == ()

    points[1, 0] = torch.tensor([1.0, 2.0, 3.0])
    points[1, 0].y = 5
    points[2, :, 2] = 7
    assert points[1, 0].tolist() == [1, 5, 3] and points[1, 0, 2].item() == 3
    assert type(points + 1) is torch.Tensor and torch.sum(points) == 23
    assert torch.cat([points, points]).shape == (10, 2, 3)


def test_copies_and_views_of_the_storage():
    a = qd.ndarray(qd.i32, 3)
    a.from_numpy(np.array([1, 2, 3]))
    copies = [a.to_numpy(), a.to_torch(), copy.deepcopy(a), pickle.loads(pickle.dumps(a))]
    view = a.to_numpy(copy=False)
    a.mul_(2)
    assert [list(each) for each in copies] == [[1, 2, 3]] * 4
    assert view.tolist() == list(a) == [2, 4, 6]


def test_a_kernel_writes_to_a_plain_tensor():
    @qd.kernel
    def count(a: qd.types.ndarray()):
        for i, j in a:
            a[i, j] = i * 2 + j

    a = torch.zeros(2, 2)
    count(a)
    assert a.tolist() == [[0, 1], [2, 3]]


def test_a_func_can_be_called_from_python():
    @qd.func
    def halve(x: qd.i32) -> qd.i32:
        return x / 2

    assert halve(7) == 3


def test_random_numbers_follow_the_seed():
    @qd.kernel
    def draw() -> qd.f32:
        return qd.random()

    def drawn(seed):
        qd.init(qd.python, random_seed=seed)
        return [draw() for _ in range(200)]

    assert drawn(1) == drawn(1) != drawn(2)
    assert 0 <= min(drawn(1)) < 0.1 and 0.9 < max(drawn(1)) < 1


@qd.func
def squared(x):
    product = x * x
    return product


@qd.kernel
def sum_of_squares(a: qd.types.ndarray()) -> qd.f32:
    total = 0.0
    for i in range(a.shape[0]):
        term = squared(a[i]) if i > 0 else 0
        total += term
    return total


def debug(commands):
    """What pdb prints for these commands, and the kernel's result."""
    output = io.StringIO()
    debugger = pdb.Pdb(stdin=io.StringIO("\n".join(commands) + "\n"), stdout=output, nosigint=True, readrc=False)
    debugger.skip = {"quadrants.*", "numpy*", "typing"}
    try:
        result = debugger.runcall(lambda: sum_of_squares(np.array([5, 2, 3], np.float32)))
    finally:
        debugger.clear_all_breaks()
    return output.getvalue(), result


def test_pdb_stops_steps_and_changes_a_variable():
    line = sum_of_squares.function.__code__.co_firstlineno + 4
    commands = [f"break {__file__}:{line}, i == 2", "continue", "p i, total, a", "step", "next", "next", "p x, product"]
    output, result = debug([*commands, "!product[()] = 100", "where", "continue"])
    assert f"({line})sum_of_squares()\n-> term = squared(a[i]) if i > 0 else 0" in output
    assert "(2, 4.0, [5. 2. 3.])" in output
    assert "squared()\n-> return product" in output and "(3.0, 9.0)" in output
    assert result == 104


def test_pdb_does_not_stop_in_a_call_that_is_not_made():
    line = squared.function.__code__.co_firstlineno + 2
    output, result = debug([f"break {__file__}:{line}", *["continue", "p ('x', x)"] * 2, "continue"])
    assert "('x', 2.0)" in output and "('x', 3.0)" in output and "('x', 5.0)" not in output
    assert result == 13


def test_mistakes_are_raised_at_their_line():
    a = qd.field(qd.i32, 4)

    @qd.kernel
    def poke(i: int):
        assert i != 2, f"not {i}"
        a[i] = 1

    for index, message, text in [(-1, "Out of bound", "a[i] = 1"), (2, "not 2", 'assert i != 2, f"not {i}"')]:
        with pytest.raises(qd.QuadrantsAssertionError, match=message) as caught:
            poke(index)
        assert [step.line for step in traceback.extract_tb(caught.tb) if step.name == "poke"] == [text]
    with pytest.raises(qd.QuadrantsRuntimeTypeError):
        poke(1.5)
    poke(3)
    assert list(a) == [0, 0, 0, 1]


def test_a_const_view_is_not_written():
    @qd.kernel
    def bump(view: qd.BufferView):
        view[0] += 1

    @qd.kernel
    def break_promise(view: qd.types.buffer_view(qd.i32, const=True)):
        view[1:][0] = 1

    data = qd.ndarray(qd.i32, 4)
    for action in (lambda: bump(data[1:].as_const()), lambda: break_promise(data[1:])):
        with pytest.raises(qd.QuadrantsTypeError, match="const"):
            action()
    bump(data[1:])
    assert list(data) == [0, 1, 0, 0]


def test_a_variable_ends_with_its_block():
    @qd.kernel
    def leak(flag: int) -> int:
        if flag:
            inner = 1
        return inner

    with pytest.raises(qd.QuadrantsNameError, match="inner"):
        leak(1)


def test_what_needs_a_compiler_is_refused():
    @qd.kernel
    def barrier():
        core.intrinsic("block_sync")

    for action in (qd.FieldsBuilder, lambda: qd.root.dense(qd.i, 4)):
        with pytest.raises(qd.QuadrantsRuntimeError, match="no SNode trees"):
            action()
    for action in (barrier, barrier.inspect):
        with pytest.raises(qd.QuadrantsRuntimeError, match="not available on the Python backend"):
            action()


def test_arrays_do_not_cross_to_another_backend():
    @qd.kernel
    def clear(a: qd.types.ndarray()):
        a[0] = 0

    for first, second in [(qd.cpu, qd.python), (qd.python, qd.cpu)]:
        qd.init(first)
        old = qd.ndarray(qd.i32, 1)
        qd.init(second)
        with pytest.raises((RuntimeError, TypeError)):
            clear(old)


def test_a_missing_torch_is_named(monkeypatch):
    qd.reset()
    monkeypatch.setitem(sys.modules, "torch", None)
    monkeypatch.delitem(sys.modules, "quadrants._python_backend")
    with pytest.raises(qd.QuadrantsRuntimeError, match="pip install torch"):
        qd.init(qd.python)


def test_it_installs_and_runs_without_the_extension(tmp_path):
    shutil.copytree(SOURCES / "quadrants", tmp_path / "python/quadrants")
    shutil.copy(SOURCES / "pyproject.toml", tmp_path / "python")
    site = tmp_path / "site"
    offline = ["--no-deps", "--no-index", "--no-build-isolation", "--target", site]
    subprocess.run([sys.executable, "-m", "pip", "install", "-q", "./python", *offline], cwd=tmp_path, check=True)
    assert not list(site.rglob("*.so"))
    (installed,) = metadata.distributions(path=[str(site)])
    assert f'version = "{installed.version}"' in (SOURCES.parent / "pyproject.toml").read_text()

    script = site / "script.py"
    script.write_text(
        textwrap.dedent("""
        import quadrants as qd

        @qd.kernel
        def length(v: qd.math.vec2) -> qd.f32:
            return v.norm()

        print(qd.__file__)
        try:
            qd.init(qd.cpu)
        except RuntimeError as error:
            print(error)
        qd.init(qd.python)
        print(length(qd.Vector([3, 4])))
        """)
    )
    path, refusal, result = subprocess.check_output([sys.executable, script], text=True).splitlines()
    assert Path(path).is_relative_to(site)
    assert "native extension" in refusal and "qd.init(qd.python)" in refusal
    assert result == "5.0"
