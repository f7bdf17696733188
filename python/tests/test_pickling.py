"""Pickles of containers, kernels and the objects that hold them."""

import copy
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import released_kernels

import quadrants as qd

SAMPLES = Path(__file__).parent / "samples"


def test_the_stored_sample_of_version_1_opens():
    """Never write this file again: it stands for the pickles that users have kept."""
    saved = pickle.loads((SAMPLES / "arrays_v1.pickle").read_bytes())
    array, tensor, vectors, structs = (saved[name] for name in ("ndarray", "tensor", "vectors", "structs"))
    assert array.to_numpy().tolist() == tensor.to_numpy().tolist() == [[0, 1, 2], [3, 4, 5]]
    assert (array.dtype, array.grad[1, 2]) == (qd.f32, 0.5)
    assert (tensor.dtype, tensor.layout) == (qd.i32, (1, 0)) and isinstance(tensor._unwrap(), qd.Field)
    assert (structs[1].mass, structs[1].spin.to_list()) == (7, [[3, 3], [3, 3]])
    saved["line"][2], saved["component"][-1] = 9, 8
    assert saved["view"].to_numpy().tolist() == [1, 9, 3] and saved["view"].is_const
    assert vectors.to_numpy().tolist() == [[1, 8], [3, 4]]


def test_values_types_and_kernels_from_the_first_release_open():
    """Never write this file again either. It names modules that have moved since."""
    saved = pickle.loads((SAMPLES / "values_v1.pickle").read_bytes())
    assert saved["dtypes"] == [qd.f32, qd.u1]
    assert (saved["matrix"].to_list(), saved["matrix"].dtype) == ([[1, 2], [3, 4]], qd.i16)
    assert saved["types"] == [qd.math.vec3, qd.math.uvec2, qd.types.matrix(2, 3, qd.f64)]
    assert isinstance(saved["error"], qd.QuadrantsTypeError) and saved["error"].args == ("wrong",)
    assert saved["ball"].to_dict() == {"radius": 1.5, "centre": [3, 4]}
    assert saved["kernel"] is released_kernels.measure

    balls, out = saved["ball type"].field(1), qd.ndarray(qd.f32, 1)
    balls[0] = saved["ball"]
    saved["kernel"](balls, out)
    assert out[0] == 3


@pytest.mark.parametrize("module", ["quadrants._dtypes", "quadrants._compiler.pickling"])
def test_a_moved_module_can_be_the_first_that_is_imported(module):
    """Pickle imports the module that it finds named, which may be before the program has imported the package."""
    script = f"import sys; __import__({module!r}); print(sys.modules[{module!r}].__name__)"
    found = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert found.strip() == qd.lang._moved.MOVED[module].__name__


def test_fields_in_trees_of_their_own():
    blocked, sparse = qd.field(qd.i32), qd.field(qd.i32)
    qd.root.dense(qd.i, 2).dense(qd.k, 2).dense(qd.j, 3).place(blocked)
    qd.root.pointer(qd.i, 4).place(sparse)
    blocked.from_numpy(np.arange(12).reshape(2, 3, 2))
    twin, wrapped = copy.deepcopy((blocked, qd.wrap(blocked)))
    twin[0, 0, 0] = 50
    assert wrapped.to_numpy().ravel().tolist() == [50, *range(1, 12)] and blocked[0, 0, 0] == 0
    with pytest.raises(TypeError, match="sparse tree"):
        pickle.dumps(sparse)


@qd.func
def double(x):
    return 2 * x


@qd.data_oriented
class Doubler:
    def __init__(self):
        self.value = qd.field(qd.i32, ())

    @qd.kernel
    def store(self, x: int):
        self.value[None] = double(x)


@pytest.mark.parametrize("arch", [None, pytest.param(qd.python, marks=pytest.mark.cpu_only)])
def test_importable_kernels_go_by_name(arch):
    qd.init(arch)
    Doubler().store(1)
    for decorated in (double, Doubler.store, qd.math.mix):
        assert pickle.loads(pickle.dumps(decorated)) is decorated
    original = Doubler()
    twin, store = pickle.loads(pickle.dumps((original, original.store)))
    store(4)
    assert (original.value[None], twin.value[None]) == (0, 8)


SENDER = """
from __future__ import annotations
import dataclasses, sys, cloudpickle
import quadrants as qd

qd.init()
pair = qd.types.vector(2, qd.f64)
table = qd.field(qd.i32, 3)
table[2] = 5

@qd.dataclass
class Body:
    mass: qd.f32

    @qd.func
    def weight(self):
        return 10 * self.mass

@dataclasses.dataclass
class State:
    x: qd.types.NDArray[qd.f32, 1]

@qd.real_func
def factorial(n: int) -> int:
    if n < 2:
        return 1
    return n * factorial(n - 1)

@qd.kernel
def evaluate(state: State) -> qd.f64:
    thirds: pair = [1, 2]
    return factorial(table[2]) + state.x[0] + (thirds / 3).sum()

@qd.data_oriented
class Scene:
    def __init__(self):
        self.bodies, self.total = Body.field(4, needs_grad=True), qd.field(qd.f32, (), needs_grad=True)
        self.bodies.mass.fill(2)
        self.step = self.weigh

    @qd.kernel
    def weigh(self):
        for i in self.bodies:
            self.total[None] += self.bodies[i].weight()

def scaled(factor):
    @qd.kernel
    def scale(x: int) -> int:
        return factor * x
    return scale

@qd.kernel
def broken():
    print(no_such_name)

scene, state = Scene(), State(qd.ndarray(qd.f32, 1))
state.x[0] = 0.5
scene.step()
assert scaled(3)(2) == 6
sys.stdout.buffer.write(cloudpickle.dumps((evaluate, state, table, scene, scaled(3), broken)))
"""


@pytest.mark.cpu_only
def test_kernels_from_the_main_script_of_another_process(tmp_path):
    script = tmp_path / "sender.py"
    script.write_text(SENDER)
    sent = subprocess.run([sys.executable, script], stdout=subprocess.PIPE, check=True).stdout
    script.unlink()

    import cloudpickle

    for _ in range(2):  # what has arrived can be sent on
        evaluate, state, table, scene, triple, broken = received = pickle.loads(sent)
        assert evaluate(state) == pytest.approx(121.5, abs=1e-12)
        sent = cloudpickle.dumps(received)
        table[2] = 3
        assert evaluate(state) == pytest.approx(7.5, abs=1e-12)
        assert triple(5) == 15
        scene.step()
        assert scene.total[None] == 160
        scene.total.grad[None] = 1
        scene.weigh.grad()
        assert scene.bodies.mass.grad.to_numpy().tolist() == [10] * 4
        with pytest.raises(qd.QuadrantsNameError, match=r"print\(no_such_name\)"):
            broken()
