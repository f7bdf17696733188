"""Rewrites the body of a kernel that has checkpoints, so that a launch can start and stop at one.

One variable says where the launch is: 0 while it runs, `n` while it skips to checkpoint number `n`, and `-n` once that
has yielded. Statements go under gates, which are branches whose loops stay parallel:

    with qd.checkpoint(label, yield_on=flag):        if state == 1: state = 0
        body                                   =>    with gate(state == 0): body
                                                     with gate(state == 0, flag): state = -1
"""

from __future__ import annotations

import ast
import copy
import functools
import itertools
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any, NoReturn

from quadrants._base.errors import QuadrantsSyntaxError

# Two hidden parameters: the first value of the state, and a flag that each `do_while` tests in place of its own.
START, GOES_ON = "_qd_start", "_qd_goes_on"
GATE, _STATE = "_qd_gate", "_qd_state"
_DO_WHILE = ("do_while", "graph_do_while")


def checkpoint(cp_id: int, yield_on: Any) -> AbstractContextManager[None]:
    """A block after which a launch ends if `yield_on[()]` is not zero, and at which `kernel.resume` can start one.

    `cp_id` is its label, an integer or a member of an `IntEnum`. `yield_on` is an integer ndarray with no axes.
    """
    return nullcontext()


def gate(condition: Any, flag: Any = None) -> NoReturn:
    """The compiler knows this function. Its block runs if the condition holds, and the flag, if any, is not zero."""
    raise NotImplementedError


def _is_call_of(node: ast.AST | None, names: tuple[str, ...]) -> bool:
    """By the last part of the callee's name, under which a program may have imported it too."""
    return isinstance(node, ast.Call) and getattr(node.func, "attr", getattr(node.func, "id", None)) in names


def _is_dotted_name(node: ast.expr) -> bool:
    return isinstance(node, ast.Name) or (isinstance(node, ast.Attribute) and _is_dotted_name(node.value))


def _only_binds_names(statement: ast.stmt) -> bool:
    """Such a statement always runs, so that what follows a checkpoint has its variables after a resumption."""
    if not isinstance(statement, (ast.Assign, ast.AugAssign, ast.AnnAssign)):
        return isinstance(statement, ast.FunctionDef)
    stores = (part for part in ast.walk(statement) if isinstance(getattr(part, "ctx", None), ast.Store))
    return not any(isinstance(part, (ast.Subscript, ast.Attribute)) for part in stores)


def _parsed(text: str, origin: ast.AST) -> Any:
    """A statement that has the position of another."""
    statement = ast.parse(text).body[0]
    for part in ast.walk(statement):
        ast.copy_location(part, origin)
    return statement


class Rewriter:
    """Gives `definition`, and the `labels` of the checkpoints in order. The Python backend's gates are plain `if`s."""

    def __init__(self, original: ast.FunctionDef, file: str, look_up: Callable[[str], Any], is_compiled: bool) -> None:
        self._file, self._look_up, self._is_compiled = file, look_up, is_compiled
        self.labels: list[int] = []
        self.definition = copy.deepcopy(original)
        first, last = _parsed(f"{_STATE} = {START}", original), _parsed(f"return {_STATE}", original)
        self.definition.body = [first, *self._block(self.definition.body, is_unrolled=False), last]

    def _refuse(self, node: ast.stmt, message: str) -> NoReturn:
        raise QuadrantsSyntaxError(f'File "{self._file}", line {node.lineno}:\n{message}')

    def _gated(self, body: list[ast.stmt], flag: ast.expr | None = None) -> ast.stmt:
        if self._is_compiled:
            header = f"with {GATE}({_STATE} == 0{', ' + ast.unparse(flag) if flag else ''})"
        else:
            header = f"if {_STATE} == 0{f' and {ast.unparse(flag)}[()] != 0' if flag else ''}"
        block = _parsed(f"{header}: pass", flag or body[0])
        block.body = body
        return block  # type: ignore[no-any-return]

    def _block(self, statements: list[ast.stmt], is_unrolled: bool) -> list[ast.stmt]:
        """Consecutive plain statements share a gate."""
        rewritten = [(statement, self._statement(statement, is_unrolled)) for statement in statements]
        block: list[ast.stmt] = []
        for is_plain, run in itertools.groupby(rewritten, lambda pair: pair[1] is None):
            if is_plain:
                block.append(self._gated([statement for statement, _ in run]))
            else:
                block += [statement for _, replacement in run for statement in replacement or ()]
        return block

    def _statement(self, node: ast.stmt, is_unrolled: bool) -> list[ast.stmt] | None:
        """What stands for a statement, or None if it only needs a gate."""
        if _only_binds_names(node):
            return [node]
        if isinstance(node, ast.If) and _is_call_of(node.test, ("static",)):
            node.body, node.orelse = self._block(node.body, is_unrolled), self._block(node.orelse, is_unrolled)
            return [node]
        if isinstance(node, ast.While) and isinstance(node.test, ast.Call) and _is_call_of(node.test, _DO_WHILE):
            return [self._do_while(node, node.test, is_unrolled)]
        if isinstance(node, ast.For) and _is_call_of(node.iter, ("static",)) and self._has_do_while(node):
            node.body = self._block(node.body, is_unrolled=True)
            return [node]
        if self._is_checkpoint(node) and not is_unrolled:
            return self._checkpoint(node)
        self._require_plain([node], "qd.checkpoint() must be at the top level of the kernel or of a do_while")
        return None

    @staticmethod
    def _is_checkpoint(node: ast.AST) -> bool:
        return isinstance(node, ast.With) and _is_call_of(node.items[0].context_expr, ("checkpoint",))

    @staticmethod
    def _has_do_while(node: ast.AST) -> bool:
        return any(_is_call_of(part, _DO_WHILE) for part in ast.walk(node))

    def _require_plain(self, statements: list[Any], for_a_checkpoint: str) -> None:
        for node in statements:
            if self._is_checkpoint(node):
                self._refuse(node, for_a_checkpoint)
            if isinstance(node, ast.Return):
                self._refuse(node, "A kernel with checkpoints=True gives a GraphStatus, and cannot have a `return`")
            if not isinstance(node, ast.FunctionDef):
                self._require_plain(list(ast.iter_child_nodes(node)), for_a_checkpoint)

    def _do_while(self, node: ast.While, call: ast.Call, is_unrolled: bool) -> ast.stmt:
        """It ends when a checkpoint yields. While the launch skips, it ends after one round that does nothing."""
        if len(call.args) != 1 or call.keywords:
            self._refuse(node, "qd.graph.do_while() takes one argument, by position")
        stop, go_on = (_parsed(f"{GOES_ON}[()] = {value}", call) for value in (0, 1))
        node.body = [*self._block(node.body, is_unrolled), stop, self._gated([go_on], call.args[0])]
        call.args = [_parsed(GOES_ON, call).value]
        return node

    def _checkpoint(self, node: Any) -> list[ast.stmt]:
        label, flag = self._arguments(node, node.items[0].context_expr)
        if label in self.labels:
            self._refuse(node, f"The label {label!r} is already used by another checkpoint of this kernel")
        self.labels.append(label)
        self._require_plain(node.body, "qd.checkpoint() blocks cannot be nested")
        arrive = _parsed(f"if {_STATE} == {len(self.labels)}: {_STATE} = 0", node)
        return [arrive, self._gated(node.body), self._gated([_parsed(f"{_STATE} = -{len(self.labels)}", node)], flag)]

    def _arguments(self, node: ast.stmt, call: ast.Call) -> tuple[int, ast.expr]:
        names = ("cp_id", "yield_on")
        given = dict(zip(names, call.args, strict=False))
        usage = "; write qd.checkpoint(cp_id, yield_on=flag)"
        if len(node.items) > 1 or len(call.args) > len(names):  # type: ignore[attr-defined]
            self._refuse(node, f"This has more than one label and one flag{usage}")
        for keyword in call.keywords:
            if keyword.arg not in names or keyword.arg in given:
                self._refuse(node, f"qd.checkpoint() got an unexpected keyword argument {keyword.arg!r}{usage}")
            given[keyword.arg] = keyword.value
        for name in set(names) - given.keys():
            self._refuse(node, f"qd.checkpoint() is missing required argument `{name}`{usage}")
        if not _is_dotted_name(given["yield_on"]):
            self._refuse(node, "yield_on must reference a kernel ndarray argument, or a member of an argument")
        return self._label(node, given["cp_id"]), given["yield_on"]

    def _label(self, node: ast.stmt, expression: ast.expr) -> int:
        try:
            if _is_dotted_name(expression):
                name, *members = ast.unparse(expression).split(".")
                label = functools.reduce(getattr, members, self._look_up(name))
            else:
                label = ast.literal_eval(expression)
        except (AttributeError, StopIteration, ValueError):
            label = None
        if not isinstance(label, int):
            self._refuse(node, "The label of a checkpoint must be an int literal or an IntEnum value")
        return label
