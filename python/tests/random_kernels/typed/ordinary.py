"""Adds ordinary Python to a program: early returns, steps, `else`, `match`, closures, helpers and generators."""

from .choices import Memory, indented
from .kernel import Kernel


class OrdinaryKernel(Kernel):
    def __init__(self, generator):
        super().__init__(generator)
        self.features |= {"branches", "exits"}
        # The `return` statements that the function in hand allows.
        self.returns = []

    def small(self, mask):
        """A run-time integer from 0 to `mask`."""
        return (
            f"((qd.i32({self.leaf(False, self.arrays + self.variables)}) + {self.pick([*self.indices, 0])}) & {mask})"
        )

    def stepped_range(self):
        first, end = (self.pick([str(self.random.randint(-2, 6)), f"{self.small(7)} - 2"]) for _ in range(2))
        step = self.pick([1, 2, 3, -1, -1, -2, f"2 * {self.small(3)} - 3"])
        return self.pick(["range({}, {}, {})"] * 3 + ["reversed(range({}, {}, {}))"]).format(first, end, step)

    def counting(self, counter, make):
        self.counters.append(f"qd.i32({counter})")
        result = make()
        self.counters.pop()
        return result

    # Expressions

    def expression(self, is_real, depth=2):
        if depth == 0 or self.chance(0.8):
            return super().expression(is_real, depth)
        dtype, (a, b) = self.dtype(is_real), (self.expression(is_real, depth - 1) for _ in range(2))
        forms = [f"np.maximum({a}, {b})", f"np.where({self.condition(0)}, {a}, {b})", f"(lambda y: y + {b})({a})"]
        if not is_real:
            real = self.expression(True, depth - 1)
            forms += [f"divmod({a}, {b})[{self.pick([0, 1])}]", f"round({real})", f"math.floor({real})"]
            forms += [f"(3, 1, -4, 2)[{self.small(3)} - {self.pick([0, 4])}]"]
            forms += [f"len({array.name})" for array in self.arrays[:1] if array.shape and not array.member]
        return f"qd.cast({self.generator(dtype) if self.chance(0.4) else self.pick(forms)}, qd.{dtype})"

    def generator(self, dtype):
        k = self.name("k")
        clause = f"for {k} in {self.stepped_range()}"
        clause += self.counting(k, lambda: f" if {self.condition(0)}") if self.chance(0.4) else ""
        fold = self.pick(["sum", "sum", "any", "all", *["min", "max"] * (dtype[0] != "f")])
        item = self.counting(k, lambda: self.condition(0) if fold in ("any", "all") else self.of_type(dtype))
        return f"{fold}(({item} {clause}){f', default=qd.{dtype}(1)' * (fold in ('min', 'max'))})"

    def condition(self, depth=1):
        if self.chance(0.85):
            return super().condition(depth)
        items = self.pick([str(tuple(self.random.sample(range(5), 2))), f"(1, {self.small(3)})", "range(1, 8, 3)"])
        return f"{self.small(7)} {self.pick(['in', 'not in'])} {items}"

    def subscript(self, memory, role):
        if len(memory.shape) > 1 and not memory.member and self.chance(0.5):
            return "".join(f"[{index}]" for index in self.index(memory, role))
        return super().subscript(memory, role)

    def place(self, memory, role, whole=False):
        if len(memory.element) == 1 and not whole and self.chance(0.3):
            return f"{super().place(memory, role, True)}[-{self.random.randint(1, memory.element[0])}]"
        return super().place(memory, role, whole)

    # Statements

    def statement(self, depth, exits):
        if self.returns and self.chance(0.25):
            return [f"if {self.condition()}:", f"    {self.pick(self.returns)}"]
        if not depth or self.chance(0.45):
            return super().statement(depth, exits)
        kinds = [self.loop, self.loop, self.match, self.joined, self.closure, self.helper]
        return self.pick(kinds + [lambda depth, _: self.call(depth)] * 2 * bool(self.indices))(depth - 1, exits)

    def loop(self, depth, exits):
        k, dtype = self.name("k"), self.dtype(False)
        vector = self.of_type(dtype, (self.pick([2, 3]),))
        heads = [
            f"{k} in {self.stepped_range()}",
            f"{k} in {self.stepped_range()}",
            f"{k}, _{k} in enumerate({self.pick([vector, self.stepped_range()])})",
            f"_{k}, {k} in zip((1, 2, 3), reversed({vector}))",
            f"{k} in {self.pick([vector, f'(2, {self.small(3)})'])}",
        ]
        lines = [f"for {self.pick(heads)}:", *self.counting(k, lambda: self.block(depth, ["break", "continue"], 3))]
        # A value that is carried from one iteration to the next shows which there were, and in what order.
        for variable in self.variables[-1:]:
            if self.role(variable) == "free" and variable.dtype[0] == "i":
                place = self.place(variable, "free")
                lines.insert(1, f"    {place} = {place} * 3 + qd.i32({k})")
        return [*lines, "else:", *self.block(depth, exits)] if self.chance(0.5) else lines

    def match(self, depth, exits):
        lines, numbers = [], self.random.sample(range(4), 4)
        patterns = [str(numbers[0]), f"{numbers[1]} | {numbers[2]}", f"{numbers[3]} if {self.condition(0)}"]
        for pattern in self.random.sample(patterns, self.pick([1, 2, 3])) + ["_"] * self.chance(0.5):
            lines += [f"case {pattern}:", *self.block(depth, exits, 1)]
        return [f"match {self.small(3)}:", *indented(lines)]

    def joined(self, depth, exits):
        """A variable that each branch assigns, unless it leaves."""
        name, dtype, element = self.name("v"), self.pick(self.dtypes), self.pick(self.elements)
        lines = []
        for head in [f"if {self.condition()}:", *[f"elif {self.condition()}:"] * self.chance(0.4), "else:"]:
            leaves = head != "else:" and (exits or self.returns) and self.chance(0.2)
            last = self.pick(exits + self.returns) if leaves else f"{name} = {self.of_type(dtype, element)}"
            lines += [head, *(self.block(depth, exits, 1) if self.chance(0.4) else []), f"    {last}"]
        self.variables.append(Memory(name, dtype, element))
        # Until it is read, an assignment of another type would declare a new variable, which the model does not know.
        return [*lines, f"{name} = {name}"]

    def branching_function(self, name, dtype):
        """A function of one scalar `y`, with no decorator."""
        first, last = (f"qd.{dtype}(y + {self.of_type(dtype)})" for _ in range(2))
        test = f"y > 1 {self.pick(['and', 'or'])} {self.condition(0)}"
        bodies = [
            [f"if {test}:", f"    return {first}", f"return {last}"],
            [f"w = {first}", f"if {test}:", f"    w = qd.{dtype}(w - {last})", "return w"],
            [
                "for n in range(qd.i32(y) & 3):",
                f"    if n + {self.small(3)} == 3:",
                f"        return {first}",
                f"return {last}",
            ],
        ]
        return [f"def {name}(y):", *indented(self.pick(bodies))]

    def call_of(self, name, dtype):
        result, argument = self.name("v"), self.of_type(dtype)
        self.variables.append(Memory(result, dtype))
        return f"{result} = {name}({argument})"

    def closure(self, depth, exits):
        name, dtype = self.name("g"), self.pick(self.dtypes)
        definition = self.branching_function(name, dtype)
        # It sees what the variables hold when it is called.
        return [*definition, *self.write(self.variables), self.call_of(name, dtype)]

    def helper(self, depth, exits):
        name, dtype = self.name("h"), self.pick(self.dtypes)
        outer = self.arrays, self.variables, self.indices, self.counters
        self.arrays, self.variables, self.indices, self.counters = [], [Memory("y", dtype)], [], []
        self.funcs += self.branching_function(name, dtype)
        self.arrays, self.variables, self.indices, self.counters = outer
        return [self.call_of(name, dtype)]

    def call(self, depth):
        outer, self.returns = self.returns, ["return x"]
        lines = super().call(depth)
        self.returns = outer
        return lines

    # The top level

    def head_over_range(self):
        if len(self.space) > 1 or self.chance(0.5):
            return super().head_over_range()
        if self.chance(0.3):
            return [f"for i in reversed(range({self.bound(self.space[0])})):"]
        first, step = self.pick([0, 5, -7]), self.pick([2, 3, -1, -4])
        passed = self.argument("qd.i32", step) if self.chance(0.4) else step
        head = f"for n in range({first}, {first} + ({self.bound(self.space[0])}) * {step}, {passed}):"
        return [head, f"    i = (n - {first}) // {step}"]

    def outermost_loop(self):
        # Few conditions are worth a whole kernel that does nothing.
        test = f"{self.condition()} and {self.condition(0)}"
        leaves = [f"if {test}:", f"    return qd.i64({self.value('i32', 1)})"] * self.chance(0.35)
        return leaves + super().outermost_loop()
