"""Finding the source of a function.

The lines are taken when the function is decorated, so a later edit of the file changes nothing. They are parsed when a
kernel first needs them: the function's own if they stand alone, and otherwise the whole file.
"""

from __future__ import annotations

import ast
import linecache
import os
import re
import time
import warnings
from collections.abc import Iterator
from types import CodeType, FunctionType
from typing import Any

from quadrants._base.errors import QuadrantsSyntaxError
from quadrants._base.lazy import cached_property
from quadrants._native import core

# The file name under which text is parsed, which a warning takes for its module.
_PARSED_AGAIN = "<kernel source>"

_IMPORTED_AT = time.time()


def _code_objects(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _code_objects(constant)


def _indentation(line: str) -> int:
    return len(line) - len(line.lstrip(" \t"))


class SourceFile:
    """The text of one file as it was at some moment."""

    def __init__(self, name: str, lines: list[str], module: object) -> None:
        self.name = name
        self.lines = lines
        self.module = module

    def __reduce__(self) -> tuple[object, ...]:
        return SourceFile, (self.name, self.lines, None)

    @cached_property
    def digest(self) -> str:
        """A hash of the text."""
        return core.digest("".join(self.lines).encode(errors="surrogatepass"))

    def _parse(self, text: str) -> ast.Module:
        """An empty module if the text is not valid."""
        # Python gave its warnings when it first compiled the file. This filter matches no other code, so it can stay:
        # `catch_warnings` would hide those of other threads, and could put back filters that they have since changed.
        warnings.filterwarnings("ignore", module=_PARSED_AGAIN)
        try:
            return ast.parse(text, _PARSED_AGAIN)
        except SyntaxError:
            return ast.Module([], [])

    def _alone(self, code: CodeType) -> tuple[ast.FunctionDef, str] | None:
        """A definition from its own lines. Cutting them short, inside a string or brackets, leaves them invalid."""
        first, end = code.co_firstlineno, max(line or 0 for _, _, line in code.co_lines())
        if not hasattr(code, "co_qualname") or not 1 < first <= end <= len(self.lines):
            return None
        margin = _indentation(self.lines[first - 1])
        while end < len(self.lines) and (_indentation(self.lines[end]) > margin or self.lines[end].strip()[:1] in "#"):
            end += 1
        # Blank lines keep the line numbers, and an `if` on the line before allows the indentation.
        preamble = "\n" * (first - 2) + ("if 1:\n" if margin else "\n")
        body = self._parse(preamble + "".join(self.lines[first - 1 : end])).body
        node = body[0].body[0] if body and isinstance(body[0], ast.If) else next(iter(body), None)
        if not isinstance(node, ast.FunctionDef) or node.name != code.co_name:
            return None
        classes = re.sub(r"[^.]+\.<locals>\.", "", code.co_qualname).split(".")[:-1]
        return node, classes[-1] if classes else ""

    @cached_property
    def _functions(self) -> dict[tuple[str, int], tuple[ast.FunctionDef, str]]:
        """Each function and the name of the class around it, by its name and first line."""
        found = {}
        pending: list[tuple[ast.AST, str]] = [(self._parse("".join(self.lines)), "")]
        while pending:
            node, class_name = pending.pop()
            if isinstance(node, ast.FunctionDef):
                first_line = node.decorator_list[0].lineno if node.decorator_list else node.lineno
                found[node.name, first_line] = node, class_name
            inner_class = node.name if isinstance(node, ast.ClassDef) else class_name
            for block in ("body", "orelse", "finalbody", "handlers", "cases"):
                pending += [(child, inner_class) for child in getattr(node, block, ())]
        return found

    def _lambda(self, code: CodeType) -> tuple[ast.FunctionDef, str] | None:
        """A lambda as a `def`. Those on one line are told apart by their parameters, and then by their columns."""
        names = list(code.co_varnames[: code.co_argcount])
        positions = code.co_positions() if hasattr(code, "co_positions") else ()
        ends = {(line, column) for _, line, _, column in positions}
        found = [
            node
            for node in ast.walk(self._parse("".join(self.lines)))
            if isinstance(node, ast.Lambda) and node.lineno == code.co_firstlineno
            if [parameter.arg for parameter in (*node.args.posonlyargs, *node.args.args)] == names
        ]
        if len(found) > 1:
            found = [node for node in found if (node.body.end_lineno, node.body.end_col_offset) in ends]
        if len(found) != 1:
            return None
        definition: Any = ast.copy_location(ast.parse("def _(): pass").body[0], found[0])
        definition.args, definition.body = found[0].args, [ast.copy_location(ast.Return(found[0].body), found[0].body)]
        return definition, ""

    def require_unchanged(self, function: FunctionType) -> None:
        """Refuse a function that no decorator has seen, if its file has been edited since and now says otherwise."""
        if not os.path.isfile(self.name) or os.path.getmtime(self.name) < _IMPORTED_AT:
            return
        module = compile(self._parse("".join(self.lines)), _PARSED_AGAIN, "exec", dont_inherit=True)
        if function.__code__ not in _code_objects(module):
            raise QuadrantsSyntaxError(
                f"{self.name} has changed since {function.__name__!r} was imported, so that cannot be compiled. "
                "Import it again, or make it a @qd.func."
            )

    def find(self, function: FunctionType) -> tuple[ast.FunctionDef, str]:
        """The definition of `function`, and the name of the class that it is in."""
        code = function.__code__
        if code.co_name == "<lambda>":
            found = self._lambda(code)
        else:
            found = self._alone(code) or self._functions.get((code.co_name, code.co_firstlineno))
        if found:
            return found
        if not self.lines:
            raise QuadrantsSyntaxError(
                f"The source text of {code.co_name!r} is not available, as it was defined in {self.name}. "
                "Put it in a file or a notebook cell."
            )
        raise QuadrantsSyntaxError(
            f"The source of {code.co_name!r} is not a `def` at line {code.co_firstlineno} of {self.name}. "
            "If the file has changed since it was imported, import it again."
        )

    def local_annotation_values(self, function: FunctionType, namespace: dict[str, Any]) -> dict[str, Any]:
        """The part of `namespace` that the annotations of the function's variables name."""
        node, _ = self.find(function)
        annotations = [part.annotation for part in ast.walk(node) if isinstance(part, ast.AnnAssign)]
        names = {part.id for annotation in annotations for part in ast.walk(annotation) if isinstance(part, ast.Name)}
        return {name: namespace[name] for name in sorted(names & namespace.keys())}


_files: dict[str, SourceFile] = {}


def source_of(function: FunctionType) -> SourceFile:
    """The file that defines `function`. All the functions of one import of a module share one reading of it."""
    name, module = function.__code__.co_filename, function.__globals__.get("__spec__")
    known = _files.get(name)
    if known is None or module is None or known.module is not module:
        linecache.checkcache(name)
        lines = linecache.getlines(name, function.__globals__)
        if known is None or known.lines is not lines or known.module is not module:
            known = _files[name] = SourceFile(name, lines, module)
    return known
