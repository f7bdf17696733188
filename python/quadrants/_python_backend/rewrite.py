"""Rewrites a kernel so that Python gives its statements their compiled meaning.

Every node keeps its place in the source and every variable its name, and no function is added, so debuggers and
tracebacks show the code as it was written. With `hooks` as `H`:

    x = v          x = H.declare(v), or x = H.assign(v, x) if x is in scope: a variable is a place with a fixed type
    a[k] = v       H.assign_item(v, a, k)
    a, b = v       H.unpack(H.read(v), 2, None), then a = H.take() and b = H.take(), each rewritten in turn
    t += v         H.augment(t, "add", v), or H.augment_item(a, k, "add", v) if t is a[k]
    a[k]           H.subscriptable(a)[k]
    f(v)           H.callee(f)(v)
    f(v, g())      H.in_turn(H.callee(f))(H.noted(v), ...), as g could change v
    for i in s     for i in H.loop(s, 1)
    a if c else b  H.choose(H.open_choice(c), a if H.enters(True) else None, b if H.enters(False) else None)

A function without a decorator keeps Python's meaning, so far less of it is rewritten.
"""

from __future__ import annotations

import ast
import contextlib
import copy
import warnings
import weakref
from collections import ChainMap
from collections.abc import Iterable, Iterator
from types import CellType, CodeType, FunctionType, ModuleType
from typing import Any

from quadrants._base.errors import QuadrantsSyntaxError
from quadrants._define.decorators import Function
from quadrants._define.source import source_of
from quadrants._frontend.syntax import match_as_branches, nested_function
from quadrants._python_backend import hooks
from quadrants._python_backend.state import HOOKS
from quadrants._values.static import static
from quadrants.graph import do_while

_OPERATORS = {
    ast.Add: "add",
    ast.Sub: "sub",
    ast.Mult: "mul",
    ast.MatMult: "matmul",
    ast.Div: "truediv",
    ast.FloorDiv: "floordiv",
    ast.Mod: "mod",
    ast.Pow: "pow",
    ast.BitAnd: "bit_and",
    ast.BitOr: "bit_or",
    ast.BitXor: "bit_xor",
    ast.LShift: "bit_shl",
    ast.RShift: "bit_sar",
}


def _attribute(name: str) -> ast.expr:
    return ast.Attribute(ast.Name(HOOKS, ast.Load()), name, ast.Load())


def _hook(name: str, *arguments: Any) -> ast.expr:
    return ast.Call(_attribute(name), [a if isinstance(a, ast.expr) else ast.Constant(a) for a in arguments], [])


def _binding(name: str, value: ast.expr) -> ast.stmt:
    return ast.Assign([ast.Name(name, ast.Store())], value)


def _arm(side: bool, value: ast.expr) -> ast.expr:
    return ast.IfExp(_hook("enters", side), value, ast.Constant(None))


def _names(target: ast.expr) -> list[str]:
    return [node.id for node in ast.walk(target) if isinstance(node, ast.Name)]


def _count(target: ast.expr) -> int:
    return len(target.elts) if isinstance(target, (ast.Tuple, ast.List)) else 1


def _assigned_names(body: list[ast.stmt]) -> set[str]:
    parts = (part for statement in body for part in ast.walk(statement))
    return {part.id for part in parts if isinstance(part, ast.Name) and isinstance(part.ctx, ast.Store)}


def _leaves(body: list[ast.stmt]) -> bool:
    """Whether no path gets to the end of a block."""
    last = body[-1] if body else None
    is_branch = isinstance(last, ast.If) and _leaves(last.body) and _leaves(last.orelse)
    return is_branch or isinstance(last, (ast.Return, ast.Break, ast.Continue))


def _has_call(node: ast.AST) -> bool:
    return any(isinstance(part, (ast.Call, ast.NamedExpr)) for part in ast.walk(node))


def _arguments_at_risk(call: ast.Call) -> list[bool]:
    """For each argument, whether a later one could change it."""
    arguments = [*call.args, *(keyword.value for keyword in call.keywords)]
    is_single = [not isinstance(each, ast.Starred) for each in call.args] + [bool(each.arg) for each in call.keywords]
    return [single and any(map(_has_call, arguments[at + 1 :])) for at, single in enumerate(is_single)]


class _Rewriter(ast.NodeTransformer):
    """Tracks which names are in scope: as in a compiled kernel, a variable ends with the block that declares it."""

    def __init__(self, function: Function) -> None:
        self._function = function
        self._namespaces = ChainMap(*function.namespaces())
        self._scope = set(function.parameter_names)
        # The names that every path through some statement has assigned. They come into scope where they are read.
        self._offered: set[str] = set()
        code = function.function.__code__
        self._locals = {*code.co_varnames, *code.co_cellvars} - set(code.co_freevars)

    def visit(self, node: ast.AST) -> Any:
        """Rewrite a node. What is added gets the node's place, narrowed to its first line."""
        result = super().visit(node)
        for part in result if isinstance(result, list) else [result]:
            if hasattr(node, "lineno") and not hasattr(part, "lineno"):
                ast.copy_location(part, node)
                if part.end_lineno != part.lineno:
                    part.end_lineno, part.end_col_offset = part.lineno, part.col_offset
        return result

    def statements(self, body: Iterable[ast.stmt]) -> list[ast.stmt]:
        """Rewrite statements in the present scope."""
        results = [self.visit(statement) for statement in body]
        return [part for result in results for part in (result if isinstance(result, list) else [result])]

    @contextlib.contextmanager
    def _block(self, names: Iterable[str] = ()) -> Iterator[set[str]]:
        outer, self._scope = self._scope, {*self._scope, *names}
        yield self._scope
        self._scope = outer

    def _resolve(self, node: ast.expr) -> Any:
        """The object that a dotted name stands for, if it comes from outside the function."""
        if isinstance(node, ast.Attribute):
            whole = self._resolve(node.value)
            return vars(whole).get(node.attr) if isinstance(whole, ModuleType) else None
        return self._namespaces.get(node.id) if isinstance(node, ast.Name) and node.id not in self._scope else None

    def _is_static(self, node: ast.expr) -> bool:
        if isinstance(node, ast.IfExp):
            return self._is_static(node.body) and self._is_static(node.orelse)
        return isinstance(node, ast.Call) and self._resolve(node.func) is static

    def _refusal(self, node: ast.stmt | ast.expr, message: str) -> Exception:
        return QuadrantsSyntaxError(f'File "{self._function.file}", line {node.lineno}: {message}')

    # Statements

    def visit_Assign(self, node: ast.Assign) -> Any:
        is_static, value = self._is_static(node.value), self.visit(node.value)
        if is_static:
            self._scope.update(name for target in node.targets for name in _names(target))
            return ast.Assign(node.targets, value)
        if len(node.targets) == 1:
            return self._assign(node.targets[0], value)
        first = ast.Expr(_hook("repeat", _hook("read", value), len(node.targets)))
        return [first, *(step for target in node.targets for step in self._assign(target, _hook("take")))]

    def _assign(self, target: ast.expr, value: ast.expr) -> list[ast.stmt]:
        if isinstance(target, ast.Name):
            return [_binding(target.id, self._assigned(target.id, value))]
        if isinstance(target, (ast.Tuple, ast.List)):
            starred = next((at for at, part in enumerate(target.elts) if isinstance(part, ast.Starred)), None)
            first = ast.Expr(_hook("unpack", _hook("read", value), len(target.elts), starred))
            return [first, *(step for part in target.elts for step in self._assign(part, _hook("take")))]
        if isinstance(target, ast.Starred):
            return self._assign(target.value, value)
        value = _hook("read", value) if _has_call(target) else value
        if isinstance(target, ast.Subscript):
            return [ast.Expr(_hook("assign_item", value, self.visit(target.value), self.visit(target.slice)))]
        return [ast.Expr(_hook("assign", value, self._place(target)))]

    def _assigned(self, name: str, value: ast.expr) -> ast.expr:
        if name in self._scope:
            return _hook("assign", value, ast.Name(name, ast.Load()))
        self._scope.add(name)
        return _hook("declare", value)

    def _place(self, target: ast.expr) -> Any:
        target.ctx = ast.Load()  # type: ignore[attr-defined]
        return self.visit(target)

    def visit_AnnAssign(self, node: ast.AnnAssign) -> Any:
        parts = [self.visit(part) for part in (node.annotation, node.value) if part]
        return self._assign(node.target, _hook("annotated", *parts))

    def visit_AugAssign(self, node: ast.AugAssign) -> Any:
        target, name = node.target, _OPERATORS[type(node.op)]
        if isinstance(target, ast.Subscript):
            whole, key = self.visit(target.value), self.visit(target.slice)
            key = _hook("read", key) if _has_call(node.value) else key
            return ast.Expr(_hook("augment_item", whole, key, name, self.visit(node.value)))
        return ast.Expr(_hook("augment", self._place(target), name, self.visit(node.value)))

    def visit_If(self, node: ast.If) -> Any:
        is_static, node.test = self._is_static(node.test), self.visit(node.test)
        with self._block() as then:
            node.body = self.statements(node.body)
        with self._block() as otherwise:
            node.orelse = self.statements(node.orelse)
        if not is_static:
            paths = [names for names, body in ((then, node.body), (otherwise, node.orelse)) if not _leaves(body)]
            self._offer(set.intersection(*(names | self._offered for names in paths)) if paths else set())
            return node
        # A static `if` is not a block, so whether a later assignment declares a name depends on the branch.
        self._scope |= then | otherwise
        return [*(_binding(name, _attribute("UNASSIGNED")) for name in sorted(then ^ otherwise)), node]

    def _offer(self, names: set[str]) -> None:
        self._offered |= names - self._scope

    def visit_Match(self, node: ast.Match) -> Any:
        statements = match_as_branches(node)
        if isinstance(statements, str):
            raise self._refusal(node, statements)
        statements = self.statements(statements)
        # Its subject is often a compile-time value, and then the one case that is compiled is every path.
        self._offer(_assigned_names(statements))
        return statements

    def visit_For(self, node: ast.For) -> Any:
        is_static, source = self._is_static(node.iter), self.visit(node.iter)
        names = _names(node.target)
        if is_static:
            node.iter = _hook("unrolled", source, isinstance(node.target, ast.Name))
        else:
            for name in self._scope.intersection(names) - {"_"}:
                raise self._refusal(node, f"'{name}' is a variable already, so give the loop's index another name")
            node.iter = _hook("loop", source, len(names))
            if len(names) == 1:
                node.target = ast.Name(names[0], ast.Store())
        ast.copy_location(node.iter, source)
        return self._loop_body(node, names)

    def visit_While(self, node: ast.While) -> Any:
        call = node.test
        if isinstance(call, ast.Call) and len(call.args) == 1 and self._resolve(call.func) is do_while:
            flag = self.visit(
                ast.copy_location(ast.Subscript(call.args[0], ast.Tuple([], ast.Load()), ast.Load()), call)
            )
            node.test = ast.Constant(True)
            self._loop_body(node, [])
            node.body.append(ast.copy_location(ast.If(_hook("repeats", flag), [ast.Pass()], [ast.Break()]), call))
            return node
        node.test = ast.copy_location(_hook("repeats", self.visit(node.test)), node.test)
        return self._loop_body(node, [])

    def visit_With(self, node: ast.With) -> Any:
        node.items = [self.visit(item) for item in node.items]
        with self._block():
            node.body = self.statements(node.body)
        return node

    def _loop_body(self, node: ast.For | ast.While, names: list[str]) -> ast.stmt:
        assigned = _assigned_names(node.body)
        with self._block(names):
            node.body = self.statements(node.body)
        # An item that is a compile-time number becomes a variable if the body assigns to it.
        copies = [_binding(name, _hook("declare", ast.Name(name, ast.Load()))) for name in names if name in assigned]
        node.body[:0] = [ast.copy_location(each, node.body[0]) for each in copies]
        with self._block() as finished:
            node.orelse = self.statements(node.orelse)
        self._offer(finished)
        return node

    def visit_Assert(self, node: ast.Assert) -> Any:
        message = self.visit(node.msg) if node.msg else ast.unparse(node.test)
        test = _hook("fails", self.visit(node.test), self._function.is_library)
        return ast.If(test, [ast.Raise(_hook("failed_assertion", message), None)], [])

    def visit_FunctionDef(self, node: ast.FunctionDef) -> Any:
        self._scope.add(node.name)
        return self.visit_Lambda(node)

    def visit_Lambda(self, node: ast.Lambda | ast.FunctionDef) -> Any:
        if isinstance(refusal := nested_function(node), str):
            raise self._refusal(node, refusal)
        return _PlainRewriter(is_nested=True).visit(node)

    # Expressions

    def visit_Name(self, node: ast.Name) -> Any:
        if isinstance(node.ctx, ast.Load) and node.id in self._offered:
            self._scope.add(node.id)
        is_hidden = isinstance(node.ctx, ast.Load) and node.id in self._locals and node.id not in self._scope
        # In a class Python renames `__helper`, and so would not find it in the module.
        is_private = node.id.startswith("__") and not node.id.endswith("__") and node.id not in self._scope
        return _hook("outer", node.id) if is_hidden or (is_private and node.id in self._namespaces) else node

    def visit_NamedExpr(self, node: ast.NamedExpr) -> Any:
        node.value = self._assigned(node.target.id, self.visit(node.value))
        return node

    def visit_Subscript(self, node: ast.Subscript) -> Any:
        self.generic_visit(node)
        node.value = ast.copy_location(_hook("subscriptable", node.value), node.value)
        return node

    def visit_Call(self, node: ast.Call) -> Any:
        is_static, at_risk = self._is_static(node), _arguments_at_risk(node)
        self.generic_visit(node)
        if is_static:
            return _hook("leave_static", _hook("enter_static"), node)
        callee = _hook("callee", node.func)
        arguments = [*node.args, *(keyword.value for keyword in node.keywords)]
        if any(at_risk):
            noted = [
                ast.copy_location(_hook("noted", argument), argument) if risk else argument
                for argument, risk in zip(arguments, at_risk, strict=True)
            ]
            for keyword, value in zip(node.keywords, noted[len(node.args) :], strict=True):
                keyword.value = value
            node.args, callee = noted[: len(node.args)], _hook("in_turn", callee)
        node.func = ast.copy_location(callee, node.func)
        return node

    def _in_order(self, operands: list[ast.expr]) -> list[ast.expr]:
        """Rewrite operands, reading each before a later one can call something that changes it."""
        at_risk = [any(map(_has_call, operands[position + 1 :])) for position in range(len(operands))]
        results = [self.visit(operand) for operand in operands]
        return [
            ast.copy_location(_hook("read", result), result) if risk and not isinstance(result, ast.Starred) else result
            for result, risk in zip(results, at_risk, strict=True)
        ]

    def visit_BinOp(self, node: ast.BinOp) -> Any:
        node.left, node.right = self._in_order([node.left, node.right])
        return node

    def visit_List(self, node: ast.List | ast.Tuple) -> Any:
        if not isinstance(node.ctx, ast.Load):
            return self.generic_visit(node)
        node.elts = self._in_order(node.elts)
        return node

    visit_Tuple = visit_List

    def visit_Compare(self, node: ast.Compare) -> Any:
        operands = [node.left, *node.comparators]
        if len(node.ops) == 1 and isinstance(node.ops[0], (ast.In, ast.NotIn)):
            right = ast.Tuple(operands[1].elts, ast.Load()) if isinstance(operands[1], ast.Set) else operands[1]
            test = _hook("is_in", *self._in_order([node.left, ast.copy_location(right, operands[1])]))
            return _hook("logical_not", test) if isinstance(node.ops[0], ast.NotIn) else test
        if len(node.ops) == 1 or any(map(_has_call, operands[1:-1])):
            node.left, *node.comparators = self._in_order(operands)
            return node
        links = [
            ast.copy_location(ast.Compare(copy.deepcopy(left), [op], [right]), node)
            for left, op, right in zip(operands, node.ops, operands[1:], strict=False)
        ]
        return self.visit(ast.copy_location(ast.BoolOp(ast.And(), [*links]), node))

    def visit_UnaryOp(self, node: ast.UnaryOp) -> Any:
        self.generic_visit(node)
        return _hook("logical_not", node.operand) if isinstance(node.op, ast.Not) else node

    def visit_IfExp(self, node: ast.IfExp) -> Any:
        test, then, otherwise = (self.visit(part) for part in (node.test, node.body, node.orelse))
        return _hook("choose", _hook("open_choice", test), _arm(True, then), _arm(False, otherwise))

    def visit_BoolOp(self, node: ast.BoolOp) -> Any:
        is_and = isinstance(node.op, ast.And)
        *firsts, result = (self.visit(value) for value in node.values)
        for first in reversed(firsts):
            result = _hook("short_circuit", _hook("open_choice", first), _arm(is_and, result), is_and)
        return result

    def visit_ListComp(self, node: ast.ListComp | ast.DictComp | ast.SetComp | ast.GeneratorExp) -> Any:
        with self._block():
            for clause in node.generators:
                clause.iter = _hook("items", self.visit(clause.iter), _count(clause.target))
                self._scope.update(_names(clause.target))
                clause.ifs = [self.visit(condition) for condition in clause.ifs]
            for part in ("key", "value") if isinstance(node, ast.DictComp) else ("elt",):
                setattr(node, part, _hook("read", self.visit(getattr(node, part))))
        return node

    visit_DictComp = visit_SetComp = visit_GeneratorExp = visit_ListComp


class _PlainRewriter(ast.NodeTransformer):
    """For a helper, or a function that `is_nested` in a kernel. Each assignment binds a name anew, as in Python."""

    def __init__(self, is_nested: bool) -> None:
        self._is_nested = is_nested
        self._nonlocal: set[str] = set()

    def _wrapped(self, hook: str, node: ast.expr, *more: Any) -> Any:
        return ast.copy_location(_hook(hook, node, *more), node)

    def visit_Nonlocal(self, node: ast.Nonlocal) -> Any:
        self._nonlocal.update(node.names if self._is_nested else ())
        return node

    def visit_Assign(self, node: ast.Assign) -> Any:
        self.generic_visit(node)
        target = node.targets[0]
        if isinstance(target, ast.Name) and target.id in self._nonlocal:
            node.value = self._wrapped("assign", node.value, ast.Name(target.id, ast.Load()))
        else:
            node.value = self._wrapped("read" if self._is_nested else "now", node.value)
        return node

    def visit_For(self, node: ast.For | ast.comprehension) -> Any:
        self.generic_visit(node)
        is_kernel_loop = self._is_nested and isinstance(node, ast.For)
        node.iter = self._wrapped("loop" if is_kernel_loop else "items", node.iter, _count(node.target))
        return node

    visit_comprehension = visit_For

    def visit_Call(self, node: ast.Call) -> Any:
        self.generic_visit(node)
        node.func = self._wrapped("callee", node.func)
        return node

    def visit_Subscript(self, node: ast.Subscript) -> Any:
        self.generic_visit(node)
        node.value = self._wrapped("subscriptable", node.value)
        return node

    def visit_Attribute(self, node: ast.Attribute) -> Any:
        self.generic_visit(node)
        node.value = self._wrapped("settable", node.value) if isinstance(node.ctx, ast.Store) else node.value
        return node


def _definition(name: str, parameters: Iterable[str], body: list[ast.stmt]) -> Any:
    node: Any = ast.parse(f"def {name}({', '.join(parameters)}): pass").body[0]
    node.body = body
    return node


def _inner_code(code: CodeType) -> CodeType:
    return next(constant for constant in code.co_consts if isinstance(constant, CodeType))


def _compiled(definition: Any, class_name: str, plain: FunctionType, free_names: Iterable[str]) -> CodeType:
    """The code of a definition that stands for `plain`."""
    # A class around it has private names mangled, and a function around that gives it free variables.
    owner: Any = ast.parse(f"class {class_name or '_'}: pass").body[0]
    owner.body = [definition]
    if isinstance(definition, ast.FunctionDef):
        # A report knows the frames of kernel code by this free variable, so even a body without hooks names it.
        definition.body.append(ast.copy_location(ast.Expr(ast.Name(HOOKS, ast.Load())), definition.body[-1]))
    module = ast.Module([_definition("closure", [*free_names, HOOKS], [owner])], [])
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # Python gave them when it first compiled the file
        code = compile(ast.fix_missing_locations(module), plain.__code__.co_filename, "exec", dont_inherit=True)
    code = _inner_code(_inner_code(_inner_code(code))).replace(co_name=plain.__name__)
    return code.replace(co_qualname=plain.__qualname__) if hasattr(code, "co_qualname") else code


def _with_cells(code: CodeType, plain: FunctionType, cells: dict[str, Any]) -> FunctionType:
    closure = tuple(CellType(hooks) if name == HOOKS else cells[name] for name in code.co_freevars)
    return FunctionType(code, plain.__globals__, closure=closure)


_helper_code: weakref.WeakKeyDictionary[FunctionType, CodeType] = weakref.WeakKeyDictionary()


def _rewritten_helper(plain: FunctionType) -> FunctionType:
    """Where its source cannot be trusted, it runs as it is."""
    cells = dict(zip(plain.__code__.co_freevars, plain.__closure__ or (), strict=True))
    if plain not in _helper_code:
        try:
            source = source_of(plain)
            source.require_unchanged(plain)
            original, class_name = source.find(plain)
        except QuadrantsSyntaxError:
            return plain
        body = [_PlainRewriter(is_nested=False).visit(statement) for statement in copy.deepcopy(original.body)]
        code = plain.__code__
        names, count = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount], code.co_argcount
        parameters = [*names[:count], *["*"] * (len(names) > count), *names[count:]]
        definition = ast.copy_location(_definition("body", parameters, body), original)
        _helper_code[plain] = _compiled(definition, class_name, plain, cells)
    helper = _with_cells(_helper_code[plain], plain, cells)
    helper.__defaults__, helper.__kwdefaults__ = plain.__defaults__, plain.__kwdefaults__
    return helper


def rewritten(function: Function | FunctionType) -> FunctionType:
    """The function in its rewritten form, over its own globals and closure. A kernel or a func takes no keywords."""
    if isinstance(function, FunctionType):
        return _rewritten_helper(function)
    plain = function.function
    original, class_name = function.syntax(is_compiled=False)
    body = _Rewriter(function).statements(copy.deepcopy(original.body))
    definition = ast.copy_location(_definition("body", function.parameter_names, body), original)
    cells = {name: CellType(value) for name, value in function.annotation_names.items()} | function.cells()
    return _with_cells(_compiled(definition, class_name, plain, cells), plain, cells)
