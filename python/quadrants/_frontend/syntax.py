"""The parts of Python's syntax that are rewritten or refused before a back end sees them."""

from __future__ import annotations

import ast
import copy
from typing import Any

_REFUSALS = {
    "Raise": "A kernel has no exceptions; write `assert condition, message`, or qd.check(condition, message)",
    "Try": "A kernel has no exceptions; test the condition with `if`",
    "Import": "A kernel cannot import; move this line to the top of the file",
    "Global": "A kernel cannot assign to a global; return the value, or keep it in a field with shape=()",
    "Delete": "A variable ends with its block, so leave out `del`",
    "ClassDef": "Define the class outside the kernel, with @qd.dataclass",
    "Set": "A kernel has no sets; write a tuple",
    "Yield": "A kernel or a func cannot be a generator; store the values in an array",
    "Await": "A kernel cannot wait for a coroutine; await it outside",
}
_ALIKE = {"TryStar": "Try", "ImportFrom": "Import", "SetComp": "Set", "YieldFrom": "Yield"}


def refused_syntax(node: ast.AST) -> str:
    """Why a kernel cannot have a kind of node, and what to write."""
    kind = type(node).__name__
    advice = _REFUSALS.get(_ALIKE.get(kind, kind), "A kernel has no such construct; move it outside")
    return f'{advice}. (Unsupported node "{kind}")'


def nested_function(node: ast.FunctionDef | ast.Lambda) -> Any:
    """The name, the parameters, the defaults and the statements of a function in a kernel, or why it is refused."""
    signature = node.args
    if signature.vararg or signature.kwarg:
        return "A function inside a kernel cannot take *args or **kwargs; name each parameter, or pass a tuple"
    if isinstance(node, ast.FunctionDef) and node.decorator_list:
        return "A function inside a kernel needs no decorator; remove it, or define the function outside"
    positional = [parameter.arg for parameter in (*signature.posonlyargs, *signature.args)]
    named = [parameter.arg for parameter in signature.kwonlyargs]
    defaults = [
        *zip(positional[len(positional) - len(signature.defaults) :], signature.defaults, strict=True),
        *((name, value) for name, value in zip(named, signature.kw_defaults, strict=True) if value),
    ]
    if isinstance(node, ast.Lambda):
        return "<lambda>", positional + named, defaults, [ast.copy_location(ast.Return(node.body), node.body)]
    return node.name, positional + named, defaults, node.body


class _RefusedPattern(Exception):
    pass


def _conditions(pattern: ast.pattern, subject: ast.expr, captures: dict[str, ast.expr]) -> list[ast.expr]:
    """What must all hold for a pattern to match. The names that it binds are added to `captures`."""

    def compared(left: ast.expr, op: ast.cmpop, right: ast.expr) -> ast.expr:
        comparison: ast.expr = _located(ast.Compare(copy.deepcopy(left), [op], [right]), pattern)
        return comparison

    match pattern:
        case ast.MatchValue(value):
            return [compared(subject, ast.Eq(), value)]
        case ast.MatchSingleton(constant):
            return [compared(subject, ast.Is() if constant is None else ast.Eq(), ast.Constant(constant))]
        case ast.MatchAs(inner, name):
            captures.update({name: subject} if name else {})
            return _conditions(inner, subject, captures) if inner else []
        case ast.MatchOr(alternatives):
            own: dict[str, ast.expr] = {}
            tests = [_all_of(_conditions(each, subject, own), each) for each in alternatives]
            if not own:
                return [_located(ast.BoolOp(ast.Or(), tests), pattern)]
        case ast.MatchSequence(parts):
            length = ast.Call(ast.Name("len", ast.Load()), [subject], [])
            items = [ast.Subscript(subject, ast.Constant(position), ast.Load()) for position in range(len(parts))]
            inner_tests = (_conditions(part, item, captures) for part, item in zip(parts, items, strict=True))
            return [compared(length, ast.Eq(), ast.Constant(len(parts))), *(t for tests in inner_tests for t in tests)]
    raise _RefusedPattern(ast.unparse(pattern))


def _located(node: Any, origin: Any) -> Any:
    return ast.fix_missing_locations(ast.copy_location(node, origin))


def _all_of(tests: list[ast.expr], origin: Any) -> Any:
    if len(tests) == 1:
        return tests[0]
    return _located(ast.BoolOp(ast.And(), tests) if tests else ast.Constant(True), origin)


class _Substitution(ast.NodeTransformer):
    def __init__(self, values: dict[str, ast.expr]) -> None:
        self._values = values

    def visit_Name(self, node: ast.Name) -> Any:
        return _located(copy.deepcopy(self._values[node.id]), node) if node.id in self._values else node


def _assignment(name: str, value: ast.expr, origin: Any) -> Any:
    return _located(ast.Assign([ast.Name(name, ast.Store())], copy.deepcopy(value)), origin)


def _is_dotted_name(node: ast.expr) -> bool:
    return isinstance(node, ast.Name) or (isinstance(node, ast.Attribute) and _is_dotted_name(node.value))


def match_as_branches(node: ast.Match) -> list[ast.stmt] | str:
    """The `if` and `elif`s that a `match` stands for, or why it is refused."""
    subject, first = node.subject, []
    # A name is tested as it is, so that a compile-time value stays one.
    if not _is_dotted_name(subject):
        name = f"subject_of_match_{node.lineno}"
        subject, first = _located(ast.Name(name, ast.Load()), subject), [_assignment(name, subject, subject)]
    rest: list[ast.stmt] = []
    for case in reversed(node.cases):
        captures: dict[str, ast.expr] = {}
        try:
            tests = _conditions(case.pattern, subject, captures)
        except _RefusedPattern as pattern:
            return (
                f"A kernel cannot match the pattern `{pattern}`. It matches numbers, members of enums, tuples of those "
                "and alternatives that bind no name; for the rest write `if`."
            )
        if case.guard:
            tests.append(_Substitution(captures).visit(copy.deepcopy(case.guard)))
        body = list(case.body)
        if captures:
            names = ast.Tuple([ast.Name(name, ast.Store()) for name in captures], ast.Store())
            values = ast.Tuple([copy.deepcopy(value) for value in captures.values()], ast.Load())
            body.insert(0, _located(ast.Assign([names], values), case.pattern))
        rest = [ast.copy_location(ast.If(_all_of(tests, case.pattern), body, rest), case.pattern)] if tests else body
    return first + rest
