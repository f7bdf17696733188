"""Runs a program as plain Python, with a `qd` of its own that uses nothing of the product.

Every variable and element is a `Cell`, which notices when iterations of a parallel loop race for it. That, an index
out of range, a real that may be rounded and a loop that does not end are `Undefined`.
"""

import ast
import functools
import itertools
import operator
import types

import numpy as np

from .scalars import FUNCTIONS, I32, OPERATORS, TYPES, U1, Scalar, Undefined, common, type_of

FILE = "<model>"
_UPDATES = {**OPERATORS, **FUNCTIONS, "exchange": lambda _, new: new}
_AUGMENTED = {ast.Add: "add", ast.Sub: "sub", ast.Mult: "mul", ast.BitAnd: "and", ast.BitOr: "or", ast.BitXor: "xor"}


class Now:
    """Where the program is. `loop` is None unless it is in a parallel one."""

    loop = iteration = None
    serialize, fuel = False, 0


class Cell:
    __slots__ = ("content", "loop", "owner", "use")

    def __init__(self, content):
        self.content, self.loop = content, None

    def touch(self, use):
        """Iterations may share a cell if they all read it, or all update it in one way that commutes."""
        if self.loop is not Now.loop:
            self.loop, self.owner, self.use = Now.loop, Now.iteration, use
        elif Now.loop:
            self.owner = self.owner if self.owner == Now.iteration else None
            self.use = use if use == self.use else "write"
            if self.owner is None and self.use == "write":
                raise Undefined("iterations race")
        return self.content


class Cells:
    """An array, a view, or a vector or matrix in memory. The first `len(offset)` axes are indexed together."""

    def __init__(self, cells, offset=None):
        self.cells, self.offset = cells, offset or (0,) * cells.ndim
        self.shape = cells.shape[: len(self.offset)]

    def __getitem__(self, index):
        if type(index) is slice:
            return Cells(self.cells[index], self.offset)
        index = index if type(index) is tuple else (index,)
        index = tuple(operator.index(at) - first for at, first in zip(index, self.offset, strict=True))
        if min(index) < 0:
            raise Undefined("an index is out of range")
        found = self.cells[index]
        return found if type(found) is Cell else Cells(found)

    def __iter__(self):
        return _ndrange(*((first, first + size) for first, size in zip(self.offset, self.shape, strict=True)))

    def from_numpy(self, values):
        for cell, value in zip(self.cells.flat, values.ravel().tolist(), strict=True):
            cell.content = cell.content.type(value)

    def to_numpy(self):
        name = self.cells.flat[0].content.type.name
        dtype = bool if name == "u1" else f"{name[0]}{int(name[1:]) // 8}"
        return np.array([cell.content.value for cell in self.cells.flat], dtype).reshape(self.cells.shape)


class _Node:
    """A node of a tree. Only the shape of its fields matters, as an inactive cell reads as zero."""

    def __init__(self, shape=1):
        self.shape = shape

    def dense(self, _axes, sizes):
        return _Node(np.multiply(self.shape, sizes))

    bitmasked = dense

    def place(self, *fields):
        for field in fields:
            vars(field).update(vars(_container(field.element, tuple(self.shape.tolist()))))

    def finalize(self):
        pass


def _container(element, shape=None, offset=None, **_layout):
    if shape is None:
        field = Cells(np.empty(0))
        field.element = element
        return field
    dtype, inner = element if type(element) is tuple else (element, ())
    zero = dtype(0)
    cells = np.array([Cell(zero) for _ in range(np.prod(shape + inner))]).reshape(shape + inner)
    return Cells(cells, offset or (0,) * len(shape))


def _ndrange(*bounds):
    bounds = [pair if type(pair) is tuple else (0, pair) for pair in bounds]
    if any(type_of(bound) is not I32 for pair in bounds for bound in pair):
        raise Undefined("a bound is not an i32")
    ranges = [range(*pair) for pair in bounds]
    if max(map(len, ranges)) > 1000:
        raise Undefined("a loop is too long")
    for point in itertools.product(*ranges):
        _tick()
        yield tuple(map(I32, point)) if len(point) > 1 else I32(point[0])


def _tick():
    Now.fuel -= 1
    if Now.fuel < 0:
        raise Undefined("a loop is too long")
    return True


def _outermost(points):
    Now.loop, Now.serialize = None if Now.serialize else object(), False
    for Now.iteration, point in enumerate(points):
        yield point
    Now.loop = None


def _tensor(entries):
    entries = np.array(entries, object)
    return functools.reduce(lambda a, b: common(a, b)(0), entries.flat).type(entries)


def _load(place):
    if type(place) is Cell:
        return place.touch("read")
    return np.frompyfunc(_load, 1, 1)(place.cells) if type(place) is Cells else place


def _declare(value):
    return Cells(np.frompyfunc(Cell, 1, 1)(value)) if type(value) is np.ndarray else Cell(type_of(value)(value))


def _update(name, place, value, is_used=False):
    if type(place) is Cells:
        if np.shape(value) not in [(), place.shape]:
            raise Undefined("shapes differ")
        return np.frompyfunc(functools.partial(_update, name), 2, 1)(place.cells, value)
    dtype = place.content.type
    if (type_of(value).is_real > dtype.is_real or dtype is U1) and name != "exchange":
        raise Undefined("an update of a flag, or of an integer by a real")
    may_round = dtype.is_real and (name == "mul" or (dtype.bits == 16 and name in ["add", "sub"]))
    old = place.touch("write" if is_used or may_round or name == "exchange" else name.replace("sub", "add"))
    place.content = dtype(_UPDATES[name](old, dtype(value)))
    return old


class _Translator(ast.NodeTransformer):
    """Makes the declarations, loads and stores of kernels and funcs into calls."""

    def __init__(self):
        self.variables, self.outermost, self.result = set(), [], None

    def visit_Module(self, module):
        module.body = [self.visit(node) if isinstance(node, ast.FunctionDef) else node for node in module.body]
        return module

    def visit_FunctionDef(self, function):
        is_kernel = function.decorator_list.pop().attr == "kernel"
        copied = [arg for arg in function.args.args if not isinstance(arg.annotation, ast.Call)]
        self.variables, self.outermost = {arg.arg for arg in copied}, function.body if is_kernel else []
        self.result = function.returns
        copies = [f"{arg.arg} = _declare({ast.unparse(arg.annotation)}({arg.arg}))" for arg in copied]
        function.body = ast.parse("\n".join(copies)).body + self.block(function.body)
        return function

    def block(self, statements):
        outer, self.variables = self.variables, set(self.variables)
        statements = [self.visit(statement) for statement in statements]
        self.variables = outer
        return statements

    def call(self, name, *arguments):
        return ast.Call(ast.Name(name, ast.Load()), list(arguments), [])

    def place(self, node):
        if isinstance(node, ast.Subscript):
            return ast.Subscript(self.place(node.value), self.visit(node.slice), ast.Load())
        return ast.Name(node.id, ast.Load()) if isinstance(node, ast.Name) else node

    def update(self, name, target, value, is_used=False):
        return self.call("_update", ast.Constant(name), self.place(target), self.visit(value), ast.Constant(is_used))

    def visit_Name(self, node):
        return self.call("_load", node) if node.id in self.variables else node

    def visit_Subscript(self, node):
        return self.call("_load", self.place(node))

    def visit_Assign(self, node):
        target = node.targets[0]
        if isinstance(target, ast.Name) and target.id not in self.variables:
            node.value = self.call("_declare", self.visit(node.value))
            self.variables.add(target.id)
            return node
        return ast.copy_location(ast.Expr(self.update("exchange", target, node.value)), node)

    def visit_Return(self, node):
        node.value = ast.Call(self.result, [self.visit(node.value)], [])
        return node

    def visit_AugAssign(self, node):
        return ast.copy_location(ast.Expr(self.update(_AUGMENTED[type(node.op)], node.target, node.value)), node)

    def visit_Expr(self, node):
        node.value = self.visit_Call(node.value, is_used=False)
        return node

    def visit_Call(self, node, is_used=True):
        name = getattr(node.func, "attr", "")
        if name.startswith("atomic_"):
            return self.update(name.removeprefix("atomic_"), *node.args, is_used)
        return self.generic_visit(node)

    def visit_If(self, node):
        node.test, node.body, node.orelse = self.visit(node.test), self.block(node.body), self.block(node.orelse)
        return node

    def visit_While(self, node):
        node.test = ast.BoolOp(ast.And(), [self.call("_tick"), self.visit(node.test)])
        node.body = self.block(node.body)
        return node

    def visit_For(self, node):
        node.iter, node.body = self.visit(node.iter), self.block(node.body)
        if node in self.outermost:
            node.iter = self.call("_outermost", node.iter)
        return node

    # The type of these depends on operands that do not run, so the text must show it.
    def visit_IfExp(self, node):
        casts = {getattr(getattr(side, "func", None), "attr", None) for side in (node.body, node.orelse)}
        if len(casts) > 1 or casts.pop() not in TYPES:
            raise Undefined("the sides are not cast to one type")
        return self.generic_visit(node)

    def visit_BoolOp(self, node):
        if not all(isinstance(operand, ast.Compare | ast.BoolOp) for operand in node.values):
            raise Undefined("an operand is not a comparison")
        return self.generic_visit(node)


QD = types.SimpleNamespace(
    **TYPES,
    **FUNCTIONS,
    cast=lambda value, dtype: dtype(value),
    field=_container,
    ndarray=_container,
    Vector=_tensor,
    Matrix=_tensor,
    Layout=types.SimpleNamespace(AOS=None, SOA=None),
    FieldsBuilder=_Node,
    i=None,
    ij=None,
    static=lambda items: items,
    ndrange=_ndrange,
    template=lambda: None,
    loop_config=lambda serialize=False, block_dim=None: setattr(Now, "serialize", serialize),
    types=types.SimpleNamespace(
        ndarray=lambda: None,
        vector=lambda size, dtype: (dtype, (size,)),
        matrix=lambda rows, columns, dtype: (dtype, (rows, columns)),
    ),
)


def run(source):
    """The globals of a program after it has run. What Python raises on the way is `Undefined` too."""
    Now.loop, Now.serialize, Now.fuel = None, False, 4000
    helpers = {function.__name__: function for function in [_load, _declare, _update, _tick, _outermost]}
    scope = {"qd": QD, "np": np, "range": lambda *bounds: _ndrange(bounds if bounds[1:] else bounds[0]), **helpers}
    try:
        exec(compile(ast.fix_missing_locations(_Translator().visit(ast.parse(source))), FILE, "exec"), scope)
    except (ArithmeticError, AttributeError, LookupError, NameError, SyntaxError, TypeError, ValueError) as error:
        raise Undefined(repr(error)).with_traceback(error.__traceback__) from error
    return {name: value.value if type(value) is Scalar else value for name, value in scope.items()}
