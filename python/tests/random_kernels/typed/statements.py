"""What an outermost loop holds: declarations, writes, branches, loops, exits and calls."""

import dataclasses
import math

from .choices import Memory, indented, type_name
from .expressions import Expressions
from .places import is_own

_SYMBOLS = {"add": "+", "sub": "-", "mul": "*", "and": "&", "or": "|", "xor": "^"}


class Statements(Expressions):
    def declare(self):
        name, dtype = self.name("v"), self.pick(self.dtypes)
        if self.members and self.chance(0.4):
            value, declared = self.struct(), self.struct_variable(name)
        else:
            element = self.among([(), (), *self.elements], tables=[(3,), (18,)] * ("gathers" in self.features))
            value, declared = self.of_type(dtype, element), [Memory(name, dtype, element)]
        self.variables += declared
        return [f"{name} = {value}"]

    def write(self, memories, source=None):
        targets = [(memory, role) for memory in memories if (role := self.role(memory)) != "read"]
        if not targets:
            return ["pass"]
        memory, role = self.pick(targets)
        if not source and memory.nodes and self.chance(0.3) and (cell := self.cell(memory, role)):
            return [f"qd.{self.pick(['activate', *['deactivate'] * 2 * is_own(role)])}({cell})"]
        if not source and memory.member and is_own(role) and self.chance(0.4):
            return [f"{memory.name}{self.subscript(memory, role)} = {self.struct()}"]
        return self.update(memory, role, source)

    def update(self, memory, role, source):
        is_real, owns = memory.dtype[0] == "f", is_own(role)
        if memory.dtype == "u1" and not owns:
            return ["pass"]
        whole = not source and 0 < math.prod(memory.element) - 1 < 4 and self.chance(0.5)
        place = self.place(memory, role, whole)
        if source:
            value = self.leaf(is_real, [source])
        else:
            value = self.tensor(memory.dtype, memory.element) if whole else self.value(memory.dtype)
        if owns and memory.shape and memory.dtype != "u1" and "atomics" not in self.features:
            return [f"{place} = {place} + {value}" if source or self.chance(0.4) else f"{place} = {value}"]
        if owns and (memory.dtype == "u1" or self.chance(0.2 if source else 0.45)):
            return [f"{place} = {value}"]
        updates = ["add", "add", "sub"] + ([] if source else ["min", "max"] + [*_SYMBOLS] * (not is_real))
        update = self.pick(updates) if owns else role
        value = f"qd.cast({value}, qd.{memory.dtype})"
        if owns and not whole and "atomics" in self.features and self.chance(0.25):
            name = self.name("v")
            self.variables.append(Memory(name, memory.dtype))
            update = self.pick([update, update, "exchange", *["cas"] * (not is_real and not memory.nodes)])
            expected = f"qd.{memory.dtype}({self.pick([0, 1, place])}), " * (update == "cas")
            return [f"{name} = qd.atomic_{update}({place}, {expected}{value})"]
        if update in _SYMBOLS:
            return [f"{place} {_SYMBOLS[update]}= {value}"]
        return [f"qd.atomic_{update}({place}, {value})"]

    def block(self, depth, exits, count=2, declared=0):
        outer = list(self.variables)
        lines = [line for _ in range(declared) for line in self.declare()]
        lines += [line for _ in range(self.random.randint(1, count)) for line in self.statement(depth, exits)]
        for variable in self.variables[len(outer) :]:
            lines += self.write(self.arrays + outer, variable)
        self.variables = outer
        return indented(lines)

    def statement(self, depth, exits):
        nested = {
            "branches": ["if"] * 2,
            "loops": ["for", "for", "while", "unrolled"],
            "funcs": ["call"] * bool(self.indices),
        }
        kind = self.among(["store", "assign"], exits=["exit"] * len(exits), **(nested if depth else {}))
        if kind in ("store", "assign"):
            return self.write(self.arrays + self.variables if kind == "store" else self.variables)
        if kind == "exit":
            last = self.block(0, [], 1) if self.chance(0.3) else []
            return [f"if {self.condition()}:", *last, f"    {self.pick(exits)}"]
        if kind == "if":
            lines = [f"if {self.condition()}:", *self.block(depth - 1, exits)]
            return [*lines, "else:", *self.block(depth - 1, exits)] if self.chance(0.5) else lines
        if kind == "call":
            return self.call(depth - 1)
        k = self.name("k")
        first, last = (f"(qd.i32({self.expression(False, 1)}) + {self.pick([*self.indices, 0])}) & {n}" for n in (1, 3))
        head = [f"for {k} in range({self.pick([0, 0, first])}, {self.pick([3, last, last])}):"]
        if self.chance(0.1):
            head = [f"for {k}, _{k} in qd.ndrange({self.pick([2, last])}, ({first}, 2)):"]
        if kind == "while":
            head = [f"{k} = 0", f"while {k} < 3 and ({k} < ({first}) or {self.condition()}):", f"    {k} += 1"]
        if kind == "unrolled":
            head, k = [f"for {k} in qd.static(range(2)):"], f"qd.i32({k})"
        self.counters.append(k)
        body = self.block(depth - 1, ["break", "continue"] * (kind != "unrolled"), 3)
        self.counters.pop()
        # A value that is carried from one iteration to the next shows how many there were.
        for variable in self.variables[-1:] * self.chance(0.7):
            if (role := self.role(variable)) in ("free", "add") and variable.dtype != "u1":
                step = f"    {self.place(variable, role)} += qd.{variable.dtype}({k} + 1)"
                body.insert(self.pick([0, len(body)]), step)
        return head + body

    def call(self, depth):
        """Defines a func or a real func. It takes one value `x`, and perhaps a reference `r` to a variable."""
        name, dtype, result, is_real = self.name("f"), self.pick(self.dtypes), self.name("v"), self.chance(0.25)
        annotation = "qd.types.ndarray()" if is_real else "qd.template()"
        passed = [(array.name, annotation, array.name) for array in self.arrays if not array.is_global]
        passed += [(index, "qd.i32", index) for index in self.indices]
        if is_struct := self.members and self.chance(0.5):
            kind, own = "S", self.struct_variable("x")
            passed.append(("x", kind, self.struct()))
        else:
            element = self.pick([(), *self.elements])
            kind, own = type_name(dtype, element), [Memory("x", dtype, element)]
            passed.append(("x", kind, self.of_type(dtype, element) if element else self.value(dtype, 1)))
        results = [dataclasses.replace(part, name=result, storage=result) for part in own]
        writable = [variable for variable in self.variables if variable.name not in self.roles]
        if writable and self.chance(0.4):
            target = self.pick(writable)
            annotation = f"qd.ref({type_name(target.dtype, target.element)})" if is_real else "qd.template()"
            passed.append(("r", annotation, target.name + target.member))
            own.append(Memory("r", target.dtype, target.element))

        outer = self.variables, self.counters, self.group
        self.variables, self.counters, self.group = own, [], None
        body = self.block(depth, ["return x"] * is_real)
        body.append(f"    return {self.struct() if is_struct else self.of_type(dtype, own[0].element)}")
        self.variables, self.counters, self.group = outer
        signature = ", ".join(f"{parameter}: {annotation}" for parameter, annotation, _ in passed)
        self.funcs += ["@qd.real_func" if is_real else "@qd.func", f"def {name}({signature}) -> {kind}:", *body]
        self.variables += results
        return [f"{result} = {name}({', '.join(argument for *_, argument in passed)})"]
