"""Seeded kernels with loops, branches, exits, tables and atomics, whose values stay small."""

import random

SIZE = 11
_VARIABLES = ["a", "b", "c", "v[0]", "v[2]"]
_UNARY = [
    "qd.sin({})",
    "qd.cos({})",
    "qd.tanh({})",
    "qd.exp(qd.sin({}))",
    "qd.sqrt(1 + ({}) ** 2)",
    "qd.log(2 + qd.cos({}))",
    "qd.asin(qd.tanh({}) / 2)",
    "abs({} + 0.123)",
    "-({})",
    "damped({}, b)",
]
_BINARY = [
    "({} + {})",
    "({} - {})",
    "({} * {})",
    "({} / (2 + qd.sin({})))",
    "min({}, {} + 0.011)",
    "max({}, {} - 0.017)",
    "qd.atan2({}, 2 + qd.cos({}))",
    "(2 + qd.sin({})) ** qd.cos({})",
    "({} if c > 0.1 else {})",
]


class _Writer:
    def __init__(self, seed):
        self.random, self.loops = random.Random(seed), 0

    def index(self, indices, size):
        choices = [*indices, "m", "qd.cast(abs(a) * 3.7 + 0.31, qd.i32)"]
        return f"({self.random.choice(choices)} + {self.random.randrange(size)}) % {size}"

    def place(self, indices):
        return self.random.choice([*_VARIABLES, f"t[{self.index(indices, 18)}]", f"v[{self.index(indices, 3)}]"])

    def expression(self, indices, depth=2):
        kind = self.random.random()
        if depth == 0 or kind < 0.15:
            return self.random.choice([self.place(indices), self.place(indices), f"x[{self.index(indices, SIZE)}]"])
        operands = [self.expression(indices, depth - 1) for _ in range(2)]
        return self.random.choice(_UNARY if kind < 0.45 else _BINARY).format(*operands)

    def condition(self, indices):
        on_reals = f"{self.expression(indices, 1)} > {self.random.uniform(-0.5, 0.5):.4f}"
        return self.random.choice([on_reals, on_reals, f"{self.index(indices, 3)} == 0"])

    def block(self, indices, depth, in_loop):
        lines = [line for _ in range(self.random.randint(2, 4)) for line in self.statement(indices, depth, in_loop)]
        return ["    " + line for line in lines]

    def statement(self, indices, depth, in_loop):
        kinds = ["assign", "assign", "update", "scatter", "count"] + ["exit"] * in_loop
        kind = self.random.choice(kinds + ["if", "for", "for", "while"] * (depth > 0))
        value = self.expression(indices)
        self.loops += 1
        name = f"k{self.loops}"
        if kind == "assign":
            return [f"{self.place(indices)} = qd.sin({value})"]
        if kind == "update":
            forms = ["{} += qd.sin({}) / 4", "{} *= qd.cos({})", "qd.atomic_max({}, qd.sin({}) + 0.003)"]
            return [self.random.choice(forms).format(self.place(indices), value)]
        if kind == "scatter":
            return [self.random.choice([f"y[{self.index(indices, SIZE)}] += {value}", f"total += {value}"])]
        if kind == "count":
            return [f"m = {self.index(indices, 5)}"]
        if kind == "exit":
            return [f"if {self.condition(indices)}:", "    " + self.random.choice(["break", "continue"])]
        if kind == "if":
            sides = [self.block(indices, depth - 1, in_loop) for _ in range(2)]
            return [f"if {self.condition(indices)}:", *sides[0], *(["else:", *sides[1]] * self.random.randrange(2))]
        body = self.block([*indices, name], depth - 1, True)
        if kind == "for":
            return [f"for {name} in range({self.random.randint(0, 2)}, 1 + {self.index(indices, 5)}):", *body]
        return [
            f"{name} = 0",
            f"while {name} < 4 and ({name} < 1 or {self.condition(indices)}):",
            f"    {name} += 1",
            *body,
        ]


def source(seed):
    """The text of a kernel `run(x, y)`, which reads `x` and adds to `y`. Both have `SIZE` numbers."""
    writer = _Writer(seed)
    start = [
        "a, b, c, m = x[i], scale, x[(i + 3) % SIZE], 0",
        "v = qd.Vector([b, a * c, c])",
        "t = qd.Vector([a * (0.1 + 0.07 * k) for k in qd.static(range(18))])",
    ]
    body = [
        "scale, total = qd.sin(x[0]), 0.0",
        f"qd.loop_config(serialize={seed % 4 == 3})",
        "for i in range(SIZE):",
        *("    " + line for line in start),
        *writer.block(["i"], 3, False),
        *writer.block(["i"], 2, False),
        "    y[i] += a * b + c * v.sum() + t[i] * t[5]",
        "y[0] += qd.sin(total / 50) * scale",
    ]
    return "\n".join(
        [
            f"SIZE = {SIZE}",
            "@qd.func",
            "def damped(value, rate):",
            "    return value / (1 + rate * rate)",
            "@qd.kernel",
            "def run(x: qd.Tensor, y: qd.Tensor):",
            *("    " + line for line in body),
            "",
        ]
    )
