"""Programs of rounded reals, math functions and colliding atomics, which only `deterministic=True` gives one result.

No model predicts their bits. Every configuration must agree with the first. And what is not a reduction must be as in
the same program with serial loops, which the first configuration runs too.
"""

import math
import random

SHAPES = [(1,), (7,), (100,), (1000,), (4099,), (20_000,), (3, 700), (300, 3), (65, 67), (9, 10, 11), (2, 70, 80)]
UNARY = [
    "qd.sin({})",
    "qd.cos({})",
    "qd.tan({})",
    "qd.tanh({})",
    "qd.exp(qd.min({}, 9.0))",
    "qd.log(qd.abs({}) + 0.01)",
]
UNARY += ["qd.sqrt(qd.abs({}))", "qd.rsqrt(qd.abs({}) + 0.5)", "qd.asin(qd.tanh({}))", "qd.acos(qd.tanh({}))", "(-{})"]
UNARY += ["qd.floor({})", "qd.round({})", "({} ** 2)", "qd.sin(1e6 * {})", "(qd.abs({}) ** 0.5)", "qd.f32(qd.f16({}))"]
BINARY = ["({} + {})", "({} - {})", "({} * {})", "({} / (qd.abs({}) + 0.1))", "qd.min({}, {})", "qd.max({}, {})"] * 2
BINARY += ["qd.atan2({}, {})", "((qd.abs({}) + 0.5) ** qd.tanh({}))", "({} % (qd.abs({}) + 0.3))", "({0} * {1} + {1})"]
# Each array, with the extent of its first axis. A reduction goes to a9, or to the result.
CELLS = {"a1": 37, "a2": 5, "a3": 64}
SLOTS = 2_000


class Writer:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.names = (f"v{number}" for number in range(1 << 30))

    def real(self, reals, depth=2):
        kind = self.random.random()
        if depth == 0 or kind < 0.15:
            return self.random.choice([*reals, *reals, f"({self.random.uniform(-2, 2):.3f} + {reals[0]})"])
        if kind < 0.5:
            return self.random.choice(UNARY).format(self.real(reals, depth - 1))
        return self.random.choice(BINARY).format(self.real(reals, depth - 1), self.real(reals, depth - 1))

    def index(self, integers, extent):
        """One that differs between iterations, so that an update at it is no reduction."""
        return f"(key + {self.random.choice(integers)} * {self.random.randint(0, 3)}) % {extent}"

    def place(self, integers):
        array = self.random.choice(list(CELLS))
        return f"{array}[{self.index(integers, CELLS[array])}]" + (f"[{integers[-1]} % 3]" if array == "a2" else "")

    def block(self, reals, integers, depth):
        reals, integers = list(reals), list(integers)
        return [line for _ in range(self.random.randint(1, 4)) for line in self.statement(reals, integers, depth)]

    def statement(self, reals, integers, depth):
        name, value, choose = next(self.names), self.real(reals), self.random.choice
        kind = choose(["let", "let", "scatter", "scatter", "scatter", "reduce", "other", *["nest"] * 2 * depth])
        if kind == "let":
            reals.append(name)
            return [f"{name} = {choose([value, value, f'{value} * qd.random()'])}"]
        if kind == "scatter":
            return [f"{self.place(integers)} {choose(['+=', '+=', '-='])} {value}"]
        if kind == "reduce":
            return [choose([f"total += {value}", f"a9[0] += {value}", f"qd.atomic_max(a10[None], {value})"])]
        if kind == "other":
            return self.other_atomic(name, value, reals, integers)
        head = choose([f"if {value} > 0.3:", f"for {name} in range(-1, 2):", f"for {name} in range(key % 3):"])
        inner = self.block(reals, [*integers, name] if head.startswith("for") else integers, depth - 1)
        if self.random.random() < 0.5:
            # A value that leaves the block.
            carried = next(self.names)
            lines = [f"{carried} = {reals[0]}", head, *indented([*inner, f"{carried} += {choose(reals)}"])]
            reals.append(carried)
            return lines
        return [head, *indented(inner)]

    def other_atomic(self, name, value, reals, integers):
        counter = f"a4[{self.index(integers, 11)}]"
        kind = self.random.choice(["slot", "old", "extreme", "mixed", "count", "append", "exchange"])
        if kind == "slot":
            integers.append(name)
            return [
                f"{name} = qd.atomic_add({self.random.choice([counter, 'a5[None]'])}, 1)",
                f"a6[{name} % {SLOTS}] += {value}",
            ]
        if kind == "old":
            reals.append(name)
            return [f"{name} = qd.tanh(qd.atomic_add({self.place(integers)}, {value}))"]
        return {
            "extreme": [f"qd.atomic_min({self.place(integers)}, {value})"],
            "mixed": [f"{counter} += 3", f"qd.atomic_xor({counter}, key)"],
            "count": [f"{counter} += 1"],
            "append": ["if own % 97 == 0:", f"    a7[key % 4].append({value})"],
            "exchange": [f"qd.atomic_exchange({counter}, key)"],
        }[kind]

    def loop(self, shape):
        indices = [f"i{axis}" for axis in range(len(shape))]
        bounds = [self.random.choice([str(size), f"n{axis}"]) for axis, size in enumerate(shape)]
        flat = " + ".join(f"{index} * {math.prod(shape[axis + 1 :])}" for axis, index in enumerate(indices))
        body = [f"own = {flat}", "key = keys[own]", "x = a0[own]", *self.block(["x"], ["key"], 2)]
        body.append(f"a0[own] = qd.sin({self.real(['x'])}) * 3")
        return [
            "qd.loop_config(serialize=IS_SERIAL)",
            f"for {', '.join(indices)} in qd.ndrange({', '.join(bounds)}):",
            *indented(body),
        ]


def indented(lines):
    return [f"    {line}" for line in lines]


def program(seed, largest=20_000):
    """The source of a program, which needs `IS_SERIAL` to be set first."""
    writer = Writer(seed)
    shape = writer.random.choice([shape for shape in SHAPES if math.prod(shape) <= largest])
    loops = [line for _ in range(writer.random.randint(1, 2)) for line in writer.loop(shape)]
    if writer.random.random() < 0.3:
        loops += ["for cell in a3:", f"    a9[1] += {writer.real(['a3[cell]'])}"]
    extents = "".join(f", n{axis}: qd.i32" for axis in range(len(shape)))
    return "\n".join(
        [
            f"rng = np.random.default_rng({seed})",
            f"a0 = rng.normal(size={math.prod(shape)}).astype(np.float32)",
            "keys = rng.integers(0, 1000, a0.size).astype(np.int32)",
            "a1, a2 = np.zeros(37, np.float32), qd.Vector.ndarray(3, qd.f32, 5)",
            f"a4, a5, a6 = qd.field(qd.i32, 11), qd.field(qd.i32, ()), qd.field(qd.f32, {SLOTS})",
            "a9, a10 = qd.field(qd.f32, 2), qd.field(qd.f32, ())",
            "a3, a7, tree = qd.field(qd.f32), qd.field(qd.f32), qd.FieldsBuilder()",
            "tree.pointer(qd.i, 16).dense(qd.i, 4).place(a3)",
            "tree.dense(qd.i, 4).dynamic(qd.j, 4096, chunk_size=64).place(a7)",
            "tree.finalize()",
            "ARRAY = qd.types.ndarray()",
            "@qd.kernel",
            f"def run(a0: ARRAY, a1: ARRAY, a2: ARRAY, keys: ARRAY{extents}) -> qd.f32:",
            *indented(["total = 0.0", *loops, "return total"]),
            f"result = run(a0, a1, a2, keys, *{shape})",
            "",
        ]
    )
