"""Sends every launch of this process through `qd.export` and a C program, which may run under an emulator.

Each launch copies its arrays and trees to the C program and back, so whatever checks a kernel's results can check
those of its exported code.
"""

import contextlib
import functools
import hashlib
import inspect
import json
import re
import subprocess
import tempfile
from pathlib import Path
from unittest import mock

import numpy as np
from numpy.lib.array_utils import byte_bounds

import quadrants as qd
from quadrants import _export
from quadrants._export import kernels, names, source
from quadrants._export.library import Library
from quadrants._export.linking import Linker
from quadrants._native import core
from quadrants._scalars.dtypes import BY_NAME

from . import targets
from .image import ADDRESS, Image

_DTYPES = ["", "u1", "i8", "i16", "i32", "i64", "u8", "u16", "u32", "u64", "f16", "f32", "f64"]
_ARRAY = np.dtype([("data", "u8"), ("dtype", "i4"), ("rank", "i4"), ("shape", "u8"), ("strides", "u8")], align=True)
# The header gives C no way to a whole tree.
_TREE_FUNCTION = "char *one_tree(void *state, size_t number) { return qd_tree(state, number); }\n"


def redirect(target):
    """From now on, `qd.kernel` makes kernels that run as exported code. Call it after `qd.init`."""
    launcher, make_kernel = _Launcher(target), qd.kernel
    qd.kernel = lambda function: _Kernel(make_kernel(function), launcher)
    qd.ad.Tape = launcher.tape


class _Kernel:
    def __init__(self, kernel, launcher):
        self._kernel, self._launcher = kernel, launcher

    def __call__(self, *arguments):
        self._launcher.calls.append((self, arguments))
        return self._launcher.launch(self._kernel, self._kernel.function, arguments)

    def grad(self, *arguments):
        self._launcher.launch(self._kernel.grad, self._kernel.function, arguments)


class _Launcher:
    def __init__(self, target):
        self._target, self._temporary = target, tempfile.TemporaryDirectory()
        self._folder, self.calls = Path(self._temporary.name), []
        self._linker, self._trees = Linker(target, None), _watch_trees()
        driver, types = Path(__file__).with_name("driver.c"), Path(_export.__file__).parent
        subprocess.run([targets.compiler(target), "-I", types, "-o", "driver", driver], cwd=self._folder, check=True)

    @contextlib.contextmanager
    def tape(self, loss):
        """What a C program does in place of a `Tape`, for kernels that overwrite nothing."""
        loss[None], self.calls = 0, []
        yield
        loss.grad[None] = 1
        for kernel, arguments in reversed(self.calls):
            kernel.grad(*arguments)

    @functools.lru_cache(32)  # noqa: B019
    def _export(self, ir):
        folder = self._folder / hashlib.sha1(ir.encode()).hexdigest()
        (self._folder / "run.mlir").write_text(ir)
        (kernel,) = kernels.compile_all({"run": self._folder / "run.mlir"}, self._target)
        library = Library("one", self._target, [kernel], {})
        with mock.patch.object(source, "text", return_value=source.text(library) + _TREE_FUNCTION):
            return kernel, self._linker.write(library, folder)

    def launch(self, inspectable, function, arguments):
        kernel, library = self._export(inspectable.inspect(*arguments).source_for(self._target))
        values = _values(kernel, function, arguments)
        trees = [np.frombuffer(self._trees[tree["id"]].memory(), np.uint8) for tree in kernel.trees]
        arrays = [value for member, value in zip(kernel.arguments, values, strict=True) if member.array]
        image = Image(24 + 16 * len(trees), map(byte_bounds, arrays + trees))

        describe = functools.partial(_describe, image)
        packed = tuple(map(describe, kernel.arguments, values))
        structs = [image.add(np.array(packed, _struct(kernel.arguments)).tobytes())] if kernel.arguments else []
        structs.append(results := image.add(bytes(_struct(kernel.results).itemsize)))
        places = [word for tree in trees for word in (image.moved(tree.ctypes.data), tree.nbytes)]
        header = np.array([structs[0], structs[-1], len(trees), *places], np.uint64).tobytes()
        image.data[: len(header)] = header

        file = self._folder / "image"
        file.write_bytes(image.data)
        command = [*targets.emulator(self._target), self._folder / "driver", library, file, str(ADDRESS)]
        done = subprocess.run(command, stderr=subprocess.PIPE, text=True)
        if done.returncode:
            raise RuntimeError(f"the exported kernel ended with {done.returncode}: {done.stderr}")
        image.copy_back(data := file.read_bytes())
        if kernel.results:
            (result,) = np.frombuffer(data, _struct(kernel.results), 1, results - ADDRESS)[0].tolist()
            return result


def _watch_trees():
    """A dict that gets an array of each tree that is allocated from now on, by the tree's id."""
    probe = qd.field(qd.i32, 1)

    @qd.kernel
    def touch():
        probe[0] = 1

    next_id = int(re.search(r" id (\d+)", touch.inspect().ir())[1]) + 1
    trees, allocate_tree = {}, core.allocate_tree

    def allocate(*arguments):
        arrays = allocate_tree(*arguments)
        trees[next_id + len(trees)] = arrays[0]
        return arrays

    core.allocate_tree = allocate
    return trees


def _values(kernel, function, arguments):
    """The Python value of each member of the kernel's arguments. The IR names it as the source does."""
    reached = inspect.getclosurevars(function)
    scope = {**function.__globals__, **reached.nonlocals, **inspect.signature(function).bind(*arguments).arguments}
    parameters, values, unread = iter(json.loads(kernel.code.signature)["parameters"]), [], {}
    for member in kernel.arguments:
        first, *_ = (next(parameters) for _ in range(member.count or 1))
        name = names.stem(first["name"])
        value = eval(name, scope)
        if member.array:
            whole = value._base if isinstance(value, qd.BufferView) else value
            values.append(whole if isinstance(whole, np.ndarray) else np.from_dlpack(whole))
        else:
            scalars = unread.setdefault(name, _scalars(value))
            values.append([next(scalars) for _ in range(member.count)] if member.count else next(scalars))
    return values


def _scalars(value):
    if isinstance(value, qd.Struct):
        value = list(value.to_dict().values())
    if isinstance(value, qd.Matrix):
        value = value.to_list()
    if isinstance(value, dict | list | tuple):
        for part in value.values() if isinstance(value, dict) else value:
            yield from _scalars(part)
    else:
        yield value


def _struct(members):
    def numpy_type(member):
        return _ARRAY if member.array else (BY_NAME[member.dtype].numpy, (member.count,) if member.count else ())

    return np.dtype([(member.name, numpy_type(member)) for member in members], align=True)


def _describe(image, member, value):
    if not member.array:
        return value
    shape, strides = image.add_integers(value.shape), image.add_integers(np.array(value.strides) // value.itemsize)
    return image.moved(value.ctypes.data), _DTYPES.index(member.dtype), value.ndim, shape, strides
