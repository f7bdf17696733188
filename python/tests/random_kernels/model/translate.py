"""Makes the declarations, loads and stores of kernels and funcs into calls."""

import ast
import re

from .scalars import TYPES, Undefined

_AUGMENTED = {ast.Add: "add", ast.Sub: "sub", ast.Mult: "mul", ast.BitAnd: "and", ast.BitOr: "or", ast.BitXor: "xor"}


def _is_member(node):
    """The members of a struct are `m0`, `m1` and so on. Any other attribute is a method, or part of a module."""
    return isinstance(node, ast.Attribute) and re.fullmatch(r"m\d+", node.attr)


class Translator(ast.NodeTransformer):
    def __init__(self):
        self.functions, self.variables, self.outermost, self.result = set(), set(), [], None
        # What was in scope at the end of the latest block.
        self.declared = set()

    def visit_Module(self, module):
        # A helper has no decorator, and is plain Python already.
        module.body = [self.visit(node) if getattr(node, "decorator_list", None) else node for node in module.body]
        return module

    def visit_FunctionDef(self, function):
        if not function.decorator_list:
            return _Closure(self.variables).generic_visit(function)
        is_kernel = function.decorator_list.pop().attr == "kernel"
        parameters = function.args.args
        self.functions.add(function.name)
        self.variables, self.outermost = {x.arg for x in parameters}, function.body if is_kernel else []
        self.result = function.returns
        bindings = [f"{x.arg} = _bind({ast.unparse(x.annotation)}, {x.arg})" for x in parameters]
        function.body = ast.parse("\n".join(bindings)).body + self.block(function.body)
        return function

    def block(self, statements):
        outer, self.variables = self.variables, set(self.variables)
        statements = [self.visit(statement) for statement in statements]
        self.variables, self.declared = outer, self.variables
        return statements

    def call(self, name, *arguments):
        return ast.Call(ast.Name(name, ast.Load()), list(arguments), [])

    def place(self, node):
        if isinstance(node, ast.Subscript) and isinstance(getattr(node.slice, "op", None), ast.USub):
            return self.call("_from_end", self.place(node.value), node.slice.operand)
        if isinstance(node, ast.Subscript):
            return ast.Subscript(self.place(node.value), self.visit(node.slice), ast.Load())
        if _is_member(node):
            return ast.Attribute(self.place(node.value), node.attr, ast.Load())
        return ast.Name(node.id, ast.Load()) if isinstance(node, ast.Name) else self.visit(node)

    def update(self, name, target, value, is_used=False):
        return self.call("_update", ast.Constant(name), ast.Constant(is_used), self.place(target), self.visit(value))

    def visit_Name(self, node):
        return self.call("_load", node) if node.id in self.variables else node

    def visit_Subscript(self, node):
        return self.call("_load", self.place(node))

    def visit_Attribute(self, node):
        return self.call("_load", self.place(node)) if _is_member(node) else self.generic_visit(node)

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
        if name == "atomic_cas":
            return self.call("_compare_and_swap", self.place(node.args[0]), *map(self.visit, node.args[1:]))
        if name.startswith("atomic_"):
            return self.update(name.removeprefix("atomic_"), *node.args, is_used)
        if getattr(node.func, "id", None) in self.functions:
            return self.call(node.func.id, *map(self.place, node.args))
        return self.generic_visit(node)

    def visit_If(self, node):
        node.test, paths = self.visit(node.test), []
        for side in ("body", "orelse"):
            statements = getattr(node, side)
            leaves = statements and isinstance(statements[-1], ast.Return | ast.Break | ast.Continue)
            setattr(node, side, self.block(statements))
            paths += [] if leaves else [self.declared]
        self.variables |= set.intersection(*paths) if paths else set()
        return node

    def visit_match_case(self, node):
        node.guard, node.body = node.guard and self.visit(node.guard), self.block(node.body)
        return node

    def visit_While(self, node):
        node.test = ast.BoolOp(ast.And(), [self.call("_tick"), self.visit(node.test)])
        node.body = self.block(node.body)
        return node

    def visit_For(self, node):
        node.iter, node.body, node.orelse = self.visit(node.iter), self.block(node.body), self.block(node.orelse)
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


class _Closure(Translator):
    """A nested function loads from the variables around it. Its own names and its result are Python's."""

    def __init__(self, variables):
        super().__init__()
        self.variables = set(variables)

    visit_Assign = visit_Return = Translator.generic_visit
