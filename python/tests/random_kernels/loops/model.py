"""Runs a program one iteration at a time, in Python's integers, on NumPy's memory.

It refuses a race, an index out of range, and a value so large that the order of a sum could matter.
"""

import ast
import itertools
import operator
import types

import numpy as np

from ..model import Undefined

DTYPES = {"u1": "?", "i8": "i1", "u8": "u1", "i16": "i2", "i32": "i4", "i64": "i8", "f32": "f4", "f64": "f8"}
# An f32 holds integers up to 2**24, which leaves room for the partial sums of another order.
_LARGEST = 1 << 16
_OPERATORS = {ast.Add: "add", ast.Sub: "sub", ast.Mult: "mul", ast.BitAnd: "and", ast.BitOr: "or", ast.BitXor: "xor"}
_UPDATES = {"min": min, "max": max} | {name: getattr(operator, f"__{name}__") for name in _OPERATORS.values()}
_SERIALIZE = "qd.loop_config(serialize=True)"


def _exact(value):
    if abs(value) > _LARGEST:
        raise Undefined("a value is too large")
    return value


class _Scalar:
    def __init__(self, dtype):
        self.dtype = np.dtype(dtype)
        self._lowest = int(np.iinfo(dtype).min) if self.dtype.kind in "iu" else None

    def __call__(self, value):
        if self._lowest is None:
            return int(value)
        return (int(value) - self._lowest) % (1 << 8 * self.dtype.itemsize) + self._lowest


_SCALARS = {name: _Scalar(dtype) for name, dtype in DTYPES.items()}


class _Parallel:
    """The iteration of the parallel loop that is running, and who has done what to each address."""

    iteration = None
    uses: dict

    @classmethod
    def loop(cls, points):
        cls.uses = {}
        for cls.iteration in points:
            yield cls.iteration
        cls.iteration = None

    @classmethod
    def use(cls, address, kind):
        """Iterations may share an address only to read it, or only to update it with one operator."""
        user, earlier = cls.uses.get(address, (cls.iteration, kind))
        kind = kind if kind == earlier else "write"
        if user != cls.iteration and kind == "write":
            raise Undefined("a race")
        cls.uses[address] = (user if user == cls.iteration else None, kind)


class _Array:
    """A field, an ndarray or an argument. The last axis of `values` is the vector's, if `rank` leaves one over."""

    def __init__(self, values, rank):
        self._values, self.shape = values, values.shape[:rank]
        self._start, self._axes = values.ctypes.data, list(zip(values.shape, values.strides, strict=True))
        self._wrap = next(scalar for scalar in _SCALARS.values() if scalar.dtype == values.dtype)

    def from_numpy(self, values):
        self._values[...] = values

    def to_numpy(self, copy=True):
        return self._values.copy() if copy else self._values

    def __iter__(self):
        return _ndrange(*self.shape)

    def _use(self, index, kind):
        address = self._start
        for at, (extent, stride) in zip(index, self._axes, strict=True):
            if not 0 <= at < extent:
                raise Undefined("an index is out of range")
            address += at * stride
        if _Parallel.iteration is not None:
            _Parallel.use(address, kind)

    def __getitem__(self, index):
        index = index if type(index) is tuple else (index,)
        if len(index) < len(self._axes):
            return _Element(self, index, self._axes[-1][0])
        self._use(index, "read")
        return int(self._values.item(index))

    def __setitem__(self, index, value):
        index = index if type(index) is tuple else (index,)
        self._use(index, "write")
        self._values[index] = self._wrap(value)

    def update(self, index, name, value):
        index = index if type(index) is tuple else (index,)
        self._use(index, "add" if name == "sub" else name)
        self._values[index] = self._wrap(_exact(_UPDATES[name](int(self._values.item(index)), value)))


class _Element:
    """A vector in an array."""

    def __init__(self, array, index, length):
        self._array, self._index, self.length = array, index, length

    def __getitem__(self, at):
        return self._array[(*self._index, at)]

    def __setitem__(self, at, value):
        self._array[(*self._index, at)] = value

    def update(self, at, name, value):
        self._array.update((*self._index, at), name, value)


class _Table(list):
    """A vector in a variable."""

    def update(self, at, name, value):
        self[at] = _exact(_UPDATES[name](self[at], value))


def _loaded(value):
    return _Table(value[at] for at in range(value.length)) if isinstance(value, _Element) else value


def _ndrange(*bounds):
    return itertools.product(*(range(*bound) if isinstance(bound, tuple) else range(bound) for bound in bounds))


def _scalars(dtype, shape, order=None):
    return _Array(np.zeros(shape, dtype.dtype), len(shape))


def _vectors(length, dtype, shape, order=None):
    return _Array(np.zeros((*shape, length), dtype.dtype), len(shape))


def _kernel(function):
    """The annotation of an array is its rank here."""

    def launch(*arguments):
        pairs = zip(arguments, function.__annotations__.values(), strict=False)
        return function(*(_Array(value, rank) if isinstance(value, np.ndarray) else value for value, rank in pairs))

    return launch


_QD = types.SimpleNamespace(
    **_SCALARS,
    cast=lambda value, dtype: dtype(value),
    kernel=_kernel,
    field=_scalars,
    ndarray=_scalars,
    Vector=types.SimpleNamespace(field=_vectors, ndarray=_vectors, zero=lambda _, length: _Table([0] * length)),
    types=types.SimpleNamespace(ndarray=lambda dtype, ndim: ndim, vector=lambda *_: None),
    template=lambda: None,
    loop_config=lambda **_: None,
    static=lambda items: items,
    ndrange=_ndrange,
    min=min,
    max=max,
)


def _call(function, *arguments):
    return ast.Call(ast.Name(function, ast.Load()) if isinstance(function, str) else function, list(arguments), [])


def _as_update(node):
    """The target, the operator and the operand of `x += y` or `qd.atomic_max(x, y)`."""
    if isinstance(node, ast.AugAssign):
        return node.target, _OPERATORS[type(node.op)], node.value
    if isinstance(node, ast.Expr) and getattr(getattr(node.value, "func", None), "attr", "").startswith("atomic_"):
        return node.value.args[0], node.value.func.attr.removeprefix("atomic_"), node.value.args[1]
    return None


class _Translator(ast.NodeTransformer):
    def visit_BinOp(self, node):
        return _call("_exact", self.generic_visit(node))

    def visit_Assign(self, node):
        self.generic_visit(node)
        if isinstance(node.value, ast.Subscript):
            node.value = _call("_loaded", node.value)
        return node

    def visit_AugAssign(self, node):
        if not (update := _as_update(self.generic_visit(node))):
            return node
        target, name, value = update
        if isinstance(target, ast.Subscript):
            method = ast.Attribute(target.value, "update", ast.Load())
            return ast.Expr(_call(method, target.slice, ast.Constant(name), value))
        updated = _call(f"_{name}", ast.Name(target.id, ast.Load()), value)
        return ast.Assign([ast.Name(target.id, ast.Store())], _call("_exact", updated))

    visit_Expr = visit_AugAssign


def _breaks(node):
    children = (child for child in ast.iter_child_nodes(node) if not isinstance(child, ast.For | ast.While))
    return isinstance(node, ast.Break) or any(map(_breaks, children))


def _check_variables(loop, outer):
    """A parallel loop may read a variable from outside, or update it with one operator, but not both."""
    updates = {update[0]: update[1] for update in map(_as_update, ast.walk(loop)) if update}
    stores = {node.value for node in ast.walk(loop) if isinstance(node, ast.Subscript) and type(node.ctx) is ast.Store}
    uses = {name: set() for name in outer}
    for node in ast.walk(loop):
        if isinstance(node, ast.Name) and node.id in outer:
            writes = isinstance(node.ctx, ast.Store) or node in stores
            uses[node.id].add(updates.get(node, "write" if writes else "read"))
    if _breaks(loop) or any("write" in kinds or len(kinds) > 1 for kinds in uses.values()):
        raise Undefined("a race")


def _mark_parallel_loops(kernel):
    outer, serial = set(), False
    for statement in kernel.body:
        if isinstance(statement, ast.Assign):
            outer |= {target.id for target in statement.targets if isinstance(target, ast.Name)}
        elif isinstance(statement, ast.For):
            if not serial and ast.unparse(statement.iter) != "range(1)":
                _check_variables(statement, outer)
                statement.iter = _call("_parallel", statement.iter)
            serial = False
        elif isinstance(statement, ast.Expr) and ast.unparse(statement) == _SERIALIZE:
            serial = True


def run(source):
    """The globals of a program after it has run. What Python raises on the way is `Undefined` too."""
    tree = ast.parse(source)
    for kernel in (node for node in tree.body if isinstance(node, ast.FunctionDef)):
        _mark_parallel_loops(kernel)
        _Translator().visit(kernel)
    _Parallel.iteration = None
    scope = {"qd": _QD, "np": np, "_exact": _exact, "_loaded": _loaded, "_parallel": _Parallel.loop}
    scope |= {f"_{name}": function for name, function in _UPDATES.items()}
    try:
        exec(compile(ast.fix_missing_locations(tree), "<model>", "exec"), scope)
    except (AttributeError, LookupError, NameError, SyntaxError, TypeError, ValueError) as error:
        raise Undefined(repr(error)) from error
    return scope
