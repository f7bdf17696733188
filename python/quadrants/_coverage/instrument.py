"""Adds probes to the syntax tree of a function.

An arc is a step from one line to another, as coverage.py has it: a negative line is the way out of the function, and a
line that merely ran has an arc to itself. A probe is a call that marks some arcs as taken.
"""

from __future__ import annotations

import ast
import copy
from collections.abc import Callable
from typing import TypeAlias

Arcs: TypeAlias = tuple[tuple[int, int], ...]


def with_probes(definition: ast.FunctionDef, new_probe: Callable[[Arcs], Callable[[], None]]) -> ast.FunctionDef:
    """A copy of a function that calls a probe before each statement, and on each way out of a branch or a loop."""
    result = copy.copy(definition)
    first = min((decorator.lineno for decorator in definition.decorator_list), default=definition.lineno)
    result.body = _Instrumenter(new_probe).block(definition.body, (), -first, None)
    return result


def _is_docstring(statement: ast.stmt) -> bool:
    return isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)


def _holds_sections(statement: ast.stmt) -> bool:
    """Whether it is a `with` block, or generates such. No other statement may stand among those."""
    if isinstance(statement, (ast.If, ast.For)):
        return all(map(_holds_sections, statement.body + statement.orelse))
    return isinstance(statement, ast.With)


def _breaks(statement: ast.stmt) -> bool:
    """Whether a statement of a loop's body may leave that loop."""
    if isinstance(statement, ast.If):
        return any(map(_breaks, statement.body + statement.orelse))
    return isinstance(statement, ast.Break)


def _at(place: ast.stmt, statement: ast.stmt) -> ast.stmt:
    for node in ast.walk(statement):
        ast.copy_location(node, place)
    return statement


class _Instrumenter:
    def __init__(self, new_probe: Callable[[Arcs], Callable[[], None]]) -> None:
        self._new_probe = new_probe

    def _probe(self, place: ast.stmt, arcs: Arcs) -> ast.stmt:
        return _at(place, ast.Expr(ast.Call(ast.Constant(self._new_probe(arcs)), [], [])))  # type: ignore[arg-type]

    def block(self, body: list[ast.stmt], entry: Arcs, after: int, flag: str | None) -> list[ast.stmt]:
        """`entry` has the arcs that lead into the block, `after` is the next line, and a `break` sets `flag`."""
        statements = [statement for statement in body if not _is_docstring(statement)] or body
        result = []
        for statement, following in zip(statements, [*(each.lineno for each in statements[1:]), after], strict=True):
            result += self._statement(copy.copy(statement), (*entry, (statement.lineno,) * 2), following, flag)
            entry = ()
        return result

    def _enter(
        self, header: ast.stmt, body: list[ast.stmt], reached: Arcs, after: int, flag: str | None
    ) -> list[ast.stmt]:
        return self.block(body, (*reached, (header.lineno, body[0].lineno)), after, flag)

    def _statement(self, statement: ast.stmt, reached: Arcs, after: int, flag: str | None) -> list[ast.stmt]:
        """The statement, which is changed, and its probes."""
        if isinstance(statement, ast.If):
            # Either way reports that the test ran. So an `elif` stays one, with no probe before it.
            if statement.orelse:
                statement.orelse = self._enter(statement, statement.orelse, reached, after, flag)
            elif not _holds_sections(statement):
                statement.orelse = [self._probe(statement, (*reached, (statement.lineno, after)))]
            statement.body = self._enter(statement, statement.body, reached, after, flag)
            return [statement]
        if isinstance(statement, (ast.With, ast.For)) and _holds_sections(statement):
            statement.body = self._enter(statement, statement.body, reached, after, flag)
            return [statement]
        probe = self._probe(statement, reached)
        if isinstance(statement, (ast.For, ast.While)):
            return [probe, *self._loop(statement, after)]
        if isinstance(statement, ast.Break) and flag:
            return [probe, _at(statement, ast.parse(f"{flag} = 1").body[0]), statement]
        return [probe, statement]

    def _loop(self, loop: ast.For | ast.While, after: int) -> list[ast.stmt]:
        """A `break` is not the arc from the loop's own line to the next, so a variable tells the two apart."""
        flag = f"_left_line_{loop.lineno}" if any(map(_breaks, loop.body)) else None
        loop.body = self._enter(loop, loop.body, (), loop.lineno, flag)
        ended = self._probe(loop, ((loop.lineno, after),))
        if flag is None:
            return [loop, ended]
        unless_left = ast.If(ast.UnaryOp(ast.Not(), ast.Name(flag, ast.Load())), [ended], [])
        return [_at(loop, ast.parse(f"{flag} = 0").body[0]), loop, _at(loop, unless_left)]
