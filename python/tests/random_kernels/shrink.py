"""Makes a failing program smaller, one edit at a time, while it stays defined and fails in the same way."""

import ast

from . import model
from .compare import results


def _statement_edits(tree):
    """Each is a list in the tree, and what to put in it."""
    for node in ast.walk(tree):
        for block in (getattr(node, "body", None), getattr(node, "orelse", None)):
            for at, statement in reversed(list(enumerate(block)) if isinstance(block, list) else []):
                before, after = block[:at], block[at + 1 :]
                if not isinstance(statement, ast.Pass) or len(block) > 1:
                    yield block, before + after or [ast.Pass()]
                if isinstance(statement, ast.If | ast.For | ast.While):
                    yield from (
                        (block, before + inner + after) for inner in (statement.body, statement.orelse) if inner
                    )


def _without_statements(source):
    tree = ast.parse(source)
    for block, edited in _statement_edits(tree):
        original, block[:] = list(block), edited
        yield ast.unparse(tree)
        block[:] = original


def _without_parameters(source):
    for function in (node for node in ast.parse(source).body if isinstance(node, ast.FunctionDef)):
        for at in range(len(function.args.args)):
            tree = ast.parse(source)
            for node in ast.walk(tree):
                if isinstance(node, ast.FunctionDef) and node.name == function.name:
                    del node.args.args[at]
                elif isinstance(node, ast.Call) and getattr(node.func, "id", None) == function.name:
                    del node.args[at]
            yield ast.unparse(tree)


def _with_simpler_expressions(source):
    lines = source.splitlines()
    functions = [node for node in ast.parse(source).body if isinstance(node, ast.FunctionDef)]
    for node in (node for function in functions for statement in function.body for node in ast.walk(statement)):
        if isinstance(node, ast.Call | ast.BinOp | ast.UnaryOp | ast.BoolOp | ast.IfExp | ast.Compare | ast.Subscript):
            operands = node.args if isinstance(node, ast.Call) else ast.iter_child_nodes(node)
            at, line = node.lineno - 1, lines[node.lineno - 1]
            for text in ["1", *(ast.unparse(operand) for operand in operands if isinstance(operand, ast.expr))]:
                edited = f"{line[: node.col_offset]}({text}){line[node.end_col_offset :]}"
                if "(1)[" not in edited:
                    yield "\n".join([*lines[:at], edited, *lines[at + 1 :]])


STATEMENT_EDITS = (_without_statements,)
ALL_EDITS = (_without_statements, _without_parameters, _with_simpler_expressions)


def shrink(runner, source, failure, run_model=model.run, kinds_of_edit=ALL_EDITS):
    """The smallest program found, and its failure."""

    def still_fails(candidate):
        try:
            found = runner.failure(candidate, results(run_model(candidate)))
        except (model.Undefined, LookupError):
            return None
        return found if found and found.kind == failure.kind else None

    source, previous = ast.unparse(ast.parse(source)), None
    while source != previous:
        previous = source
        for edits in kinds_of_edit:
            tried = 0
            while candidates := list(edits(source))[tried:]:
                for candidate in candidates:
                    if found := still_fails(candidate):
                        source, failure = ast.unparse(ast.parse(candidate)), found
                        break
                    tried += 1
    return source, failure
