"""The outermost loops of a kernel, and the whole program."""

from .arrays import Arrays
from .choices import Memory, indented, plus
from .statements import Statements


class Kernel(Arrays, Statements):
    def bound(self, value):
        """At most `value`. It may be read from memory that the loop changes, and may leave the loop empty."""
        if self.chance(0.15):
            return f"{value} - (qd.i32({self.leaf(False, self.arrays + self.variables)}) & {self.pick([3, 3, 63])})"
        return self.argument("qd.i32", value) if self.chance(0.4) else str(value)

    def head_over_range(self):
        starts = [self.pick([0, 0, 0, 1, 3]) * (size > 3) for size in self.space]
        if len(starts) == 1 and self.chance(0.1):
            shift = self.pick([-40, -5, 2**31 - 1 - self.space[0]])
            return [f"for n in range({shift}, {self.bound(shift + self.space[0])}):", f"    i = n - ({shift})"]
        bounds = [f"{start}, {self.bound(size)}" for start, size in zip(starts, self.space, strict=True)]
        if len(bounds) == 1 and self.chance(0.65):
            return [f"for i in range({bounds[0]}):"]
        return self.head(f"qd.ndrange({', '.join(f'({pair})' for pair in bounds)})")

    def head_over_array(self, array):
        """Visits the array, or one of its sparse nodes, and skips what is outside the iteration space."""
        visited = self.pick([array.name, *(node for node, _ in array.nodes if self.chance(0.3))])
        beyond = [f"{i} >= {size}" for i, size, own in zip("ijk", self.space, array.shape, strict=False) if own > size]
        return self.head(visited, array.low) + [f"    if {' or '.join(beyond)}:", "        continue"] * bool(beyond)

    def head(self, visited, low=(0, 0, 0)):
        indices = "ijk"[: len(self.space)]
        if not any(low) and self.chance(0.8):
            return [f"for {', '.join(indices)} in {visited}:"]
        self.group = None if any(low) else "point"
        unpacking = [f"{i} = {plus(f'point[{axis}]', -low[axis])}" for axis, i in enumerate(indices)]
        return [f"for point in qd.grouped({visited}):", *indented(unpacking)]

    def outermost_loop(self):
        outer, is_serial = list(self.variables), self.chance(0.1)
        # A loop under a run-time branch is serial too.
        guard = is_serial and self.chance(0.4) and self.condition()
        # A field is visited in the order of its memory, which the model does not know.
        arrays = [array for array in self.arrays if len(array.shape) == len(self.space) and not is_serial]
        arrays = [x for x in arrays if x.shape == self.space or self.chance(0.9 if x.nodes else 0.2)]
        lines = self.head_over_array(self.pick(arrays)) if arrays and self.chance(0.45) else self.head_over_range()
        exits = ["continue", *["break"] * (is_serial and " in range(" in lines[0])]
        self.indices = list("ijk"[: len(self.space)])
        if not guard and (is_serial or self.chance(0.1)):
            lines.insert(0, f"qd.loop_config({'serialize=True' if is_serial else 'block_dim=32'})")
        if not is_serial:
            self.choose_roles()
        depth, count = (1, 2) if self.is_long else (self.pick([1, 2, 2, 3]), 8 if self.is_single else 3)
        lines += self.block(depth, exits, count, self.pick([0, 1] if self.is_long else [0, 1, 1, 2, 2]))
        lines += indented(self.write(self.arrays))
        self.variables, self.indices, self.roles, self.group = outer, [], {}, None
        return [f"if {guard}:", *indented(lines)] if guard else lines

    def sweep(self, field):
        """A loop that deactivates some cells of a node, whatever they hold."""
        node, indices = self.pick(field.nodes)[0], ", ".join("ijk"[: len(field.shape)])
        test = f"({indices.replace(',', ' +')}) % {self.pick([2, 3])} == {self.pick([0, 1])}"
        return [f"for {indices} in {node}:", f"    if {test}:", f"        qd.deactivate({node}, [{indices}])"]

    def census(self, field):
        """A loop that shows which cells are active."""
        name, indices = self.name("v"), ", ".join("ijk"[: len(field.shape)])
        self.variables.append(Memory(name, "i32"))
        visited = self.pick([field.name, self.pick(field.nodes)[0]])
        return [f"{name} = 0", f"for {indices} in {visited}:", f"    {name} += 1 + {indices.replace(',', ' * 99 +')}"]

    def host_value(self, dtype, element=()):
        if not element:
            return self.constant(dtype)
        return f"[{', '.join(self.host_value(dtype, element[1:]) for _ in range(element[0]))}]"

    def shared_variable(self):
        name, dtype = self.name("v"), self.pick(self.dtypes)
        if self.members and self.chance(0.4):
            self.variables += self.struct_variable(name)
            return f"{name} = {self.argument('S', self.construct(self.host_value))}"
        value = self.constant(dtype)
        self.variables.append(Memory(name, dtype))
        return f"{name} = {self.argument(f'qd.{dtype}', value) if self.chance(0.5) else f'qd.{dtype}({value})'}"

    def program(self):
        for _ in range(self.pick([1, 2] if self.is_single else [2, 3] if self.is_long else [2, 3, 4])):
            self.add_array()
        if self.chance(0.2):
            self.add_lone_field()
        sparse = list({array.name: array for array in self.arrays if array.nodes}.values())
        body = self.views + [self.shared_variable() for _ in range(self.random.randint(0, 2))]
        for _ in range(1 if self.is_long else self.pick([1, 1, 1, 2])):
            body += self.sweep(self.pick(sparse)) if sparse and self.chance(0.25) else []
            body += self.outermost_loop()
            body += self.statement(0, []) if self.chance(0.2) else []
        body += self.census(self.pick(sparse)) if sparse else []
        parts = [f"{x.name}{x.member}{'.sum()' * bool(x.element)}" for x in self.variables]
        total = " + ".join(f"qd.i64({part})" for part in [0, *parts])
        signature = ", ".join(f"{name}: {annotation}" for name, (annotation, _) in self.parameters.items())
        kernel = ["@qd.kernel", f"def run({signature}) -> qd.i64:", *indented([*body, f"return {total}"])]
        launch = f"result = run({', '.join(str(value) for _, value in self.parameters.values())})"
        return [*self.setup, *self.funcs, *kernel, launch]
