"""Scalars, conditions, vectors, matrices and structs."""

import math

from .choices import plus
from .places import Places


class Expressions(Places):
    def expression(self, is_real, depth=2):
        if depth == 0 or self.chance(0.2):
            return self.leaf(is_real, self.arrays + self.variables)
        forms = ["({a} + {c})", "({a} + {b})", "({a} - {b})", "({a} * {c})", "qd.min({a}, {c})", "qd.max({a}, {b})"]
        forms += ["(-{a})", "abs({a})", "{T}({a})", "qd.select({test}, {a}, {c})"]
        branches = ["({T}({a}) if {test} else {T}({b}))"] * 2
        if is_real:
            forms += ["qd.floor({a} * 0.5)", "qd.ceil({a} * 0.25)"]
            division = [f"({{a}} {symbol} {self.pick([2, 4, -2, 0.5])})" for symbol in ["/", "//", "%"]]
            form = self.among(forms, branches=branches, division=division)
        else:
            forms += ["({a} & {c})", "({a} | {b})", "({a} ^ {b})", "(~{a})", "({a} << {c})", "({a} >> {c})"]
            forms += ["({a} ** 2)", "({a} + ({test}))", "({a} * {b} + {c})", "qd.bit_shr({a}, {c})"]
            division = ["({a} // {c})", "({a} % {c})"] * 2 + ["qd.raw_div({a}, {c})", "qd.raw_mod({a}, {c})"]
            form = self.among(forms, branches=branches, division=division)
        a, b, c = (self.expression(is_real, depth - 1) if f"{{{name}}}" in form else "" for name in "abc")
        c = c if self.chance(0.5) else self.pick([-3, -1, 1, 2, 3, 5] + [0, 7, 8, 31, 32, 33, 64] * (not is_real))
        test = "{test}" in form and self.condition(depth - 1)
        return form.format(a=a, b=b, c=c, test=test, T=f"qd.{self.dtype(is_real)}")

    def value(self, dtype, depth=2):
        return self.expression(dtype[0] == "f", depth)

    def condition(self, depth=1):
        comparison, dtype = self.pick(["<", "<=", ">", ">=", "==", "!="]), self.pick(self.dtypes)
        if depth and self.chance(0.2):
            return f"({self.condition(depth - 1)} {self.pick(['and', 'or'])} {self.condition(depth - 1)})"
        if self.indices and "edges" in self.features and self.chance(0.5):
            sides = [plus(self.indices[-1], self.random.randint(-2, 2)), self.random.randint(-1, self.space[-1])]
            return f" {comparison} ".join(map(str, self.random.sample(sides, 2)))
        left = self.value(dtype, depth)
        if self.chance(0.06):
            return f"{self.random.randint(0, 2)} <= {left} {comparison} {self.value(dtype, 0)}"
        if self.chance(0.06):
            return f"(not {left} {comparison} {self.value(dtype, 0)}) != 0"
        if dtype[0] != "f" and self.chance(0.4):
            return f"{left} & {self.pick([1, 2, 3, 6])} {self.pick(['==', '!='])} 0"
        return f"{left} {comparison} {self.pick([self.value(dtype, 0), self.random.randint(0, 4)])}"

    def tensor(self, dtype, element, depth=1):
        if depth and self.chance(0.6):
            a, b = (self.tensor(dtype, element, depth - 1) for _ in range(2))
            forms = [f"({a} + {b})", f"({a} - {b})", f"({a} * {self.value(dtype, 0)})", f"({a} + {b}.sum())"]
            forms += [f"({a} * {b})", f"({a} - {a}.dot({b}))"] * (len(element) == 1)
            return self.pick(forms + [f"({a} @ {b})", f"{a}.transpose()"] * (len(element) == 2))
        alike = [x for x in self.arrays + self.variables if x.element == element and x.dtype[0] == dtype[0]]
        if (sources := self.readable(alike)) and self.chance(0.8):
            return self.place(*self.pick(sources), whole=True)
        entries = [f"qd.{dtype}({self.value(dtype, 0)})" for _ in range(min(4, math.prod(element)))]
        if len(element) == 2:
            return "qd.Matrix([[{}, {}], [{}, {}]])".format(*entries)
        return f"qd.Vector([{', '.join(self.pick(entries) for _ in range(element[0]))}])"

    def of_type(self, dtype, element=(), depth=1):
        if element:
            return f"qd.cast({self.tensor(dtype, element, depth - 1)}, qd.{dtype})"
        return f"qd.{dtype}({self.value(dtype, depth)})"

    def struct(self):
        sources = self.readable([memory for memory in self.arrays + self.variables if memory.member])
        if sources and self.chance(0.6):
            memory, role = self.pick(sources)
            return memory.name + self.subscript(memory, role)
        return self.construct(self.of_type)
