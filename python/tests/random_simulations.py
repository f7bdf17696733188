"""Seeded programs of several launches that overwrite their state, checked against forward mode and finite differences.

    python python/tests/random_simulations.py FIRST_SEED SEEDS

A seed makes some kernels, and then `PROGRAMS` programs that launch them in any order, between writes from Python.
"""

import linecache
import random
import sys

import numpy as np

import quadrants as qd

SIZE, PROGRAMS, KERNELS = 12, 10, 5
# How many times a program may magnify a change of its inputs.
MOST_GAIN = 1000
_UNARY = ["qd.sin({})", "qd.cos({})", "qd.tanh({})", "qd.sqrt(1 + ({}) ** 2)", "-({})"]
_BINARY = ["({} + {})", "({} - 0.7 * {})", "({} * {})", "({} / (2 + qd.sin({})))", "max({}, {} - 0.0173)"]


class _Writer:
    """Writes the body of a kernel of the arrays `a`, `b` and `c`, the indices `links`, the rows `past`, and `t`."""

    def __init__(self, seed):
        self.random, self.names = random.Random(seed), 0

    def value(self, leaves, depth=2):
        kind = self.random.random()
        if depth == 0 or kind < 0.15:
            return self.random.choice(leaves)
        operands = [self.value(leaves, depth - 1) for _ in range(2)]
        return self.random.choice(_UNARY if kind < 0.45 else _BINARY).format(*operands)

    def bounded(self, leaves):
        return f"qd.sin({self.value(leaves)} + {self.random.uniform(-1, 1):.3f})"

    def anywhere(self, array, index="i"):
        shifted = f"({index} + {self.random.randrange(SIZE)}) % SIZE"
        return f"{array}[{self.random.choice([shifted, f'links[{index} % SIZE]', self.random.randrange(SIZE)])}]"

    def statements(self, places, leaves, depth):
        """They assign to any of the `places`, in loops and branches."""
        lines = []
        for _ in range(self.random.randint(1, 3)):
            self.names += 1
            name, place, value = f"k{self.names}", self.random.choice(places), self.bounded(places + leaves)
            kind = self.random.choice(["=", "=", "+=", "*=", "max"] + ["if", "for", "for", "while"] * (depth > 0))
            if kind in ("=", "+=", "*="):
                lines.append(f"{place} {kind} {value}")
            elif kind == "max":
                lines.append(f"qd.atomic_max({place}, {value})")
            else:
                bound = self.random.choice(["2", "t % 3", "links[i] % 3"])
                head = {
                    "if": [f"if {value} > 0.1:"],
                    "for": [f"for {name} in range({bound}):"],
                    "while": [f"{name} = 0", f"while {name} < 3 and {value} > -0.5:", f"    {name} += 1"],
                }[kind]
                exits = [f"if {self.bounded(places)} > 0.6:", "    break"] * (
                    kind != "if" and self.random.random() < 0.3
                )
                lines += head + _indented(self.statements(places, leaves, depth - 1) + exits)
        return lines

    def own_elements(self, a, b, c):
        body = self.statements([f"{a}[i]", f"{b}[i]", "v"], [self.anywhere(c), self.anywhere(c)], 2)
        return ["for i in range(SIZE):", *_indented([f"v = {a}[i]", *body, f"{b}[i] += v / 2"])]

    def sweep(self, a, b, c):
        body = self.statements([self.anywhere(a), self.anywhere(a), f"{b}[i]"], [self.anywhere(b), self.anywhere(c)], 1)
        return ["qd.loop_config(serialize=True)", "for i in range(SIZE):", *_indented(body)]

    def red_black(self, a, b, c):
        value = self.bounded([f"{a}[i - 1]", f"{a}[i + 1]", f"{a}[i]", f"{b}[i]"])
        return ["for i in range(1, SIZE - 1):", "    if i % 2 == t % 2:", f"        {a}[i] = {value}"]

    def scatter(self, a, b, c):
        update = self.random.choice(["{} += {}", "{} *= 1 + {} / 2", "qd.atomic_max({}, {} + 0.013 * i)"])
        clear = ["for i in range(SIZE):", f"    {a}[i] = 0.0"] * self.random.randrange(2)
        statement = update.format(self.anywhere(a), self.bounded([f"{b}[i]", self.anywhere(c)]))
        return [*clear, "for i in range(SIZE):", f"    {statement}"]

    def relink(self, a, b, c):
        return ["for i in range(SIZE):", f"    links[i] = qd.cast(abs({a}[i]) * 17.3 + 0.37 + i, qd.i32) % SIZE"]

    def reduction(self, a, b, c):
        self.names += 1
        total = f"total{self.names}"
        update = self.random.choice(["{} += {}", "{} *= 1 + {} / 2", "qd.atomic_min({}, {} - 0.011 * i)"])
        statement = update.format(total, self.bounded([f"{a}[i]", f"{b}[i]"]))
        use = f"{a}[i] = qd.sin({total} * {self.value([total, f'{a}[i]', f'{c}[i]'])})"
        return [f"{total} = {c}[0]", "for i in range(SIZE):", f"    {statement}", "for i in range(SIZE):", f"    {use}"]

    def compaction(self, a, b, c):
        """The order of the slots is open, and does not show afterwards."""
        self.names += 1
        count = f"count{self.names}"
        return [
            f"{count} = 0",
            "for i in range(SIZE):",
            f"    if {b}[i] > -0.2111:",
            f"        {a}[qd.atomic_add({count}, 1)] = {self.bounded([f'{b}[i]', f'{c}[i]'])}",
            f"for i in range({count}):",
            f"    {c}[0] += {a}[i] ** 2 / 4",
            "for i in range(SIZE):",
            f"    {a}[i] = {b}[i] / 2",
        ]

    def history(self, a, b, c):
        value = self.bounded(["past[t % 3, i]", "past[t % 3, (i + 1) % SIZE]", f"{a}[i]"])
        return ["for i in range(SIZE):", f"    past[t % 3 + 1, i] = {value}", f"    {b}[i] += past[t % 3 + 1, i] / 2"]

    def threads(self, a, b, c):
        """Blocks of four, so that every lane that is read is there on any device."""
        body = [
            "staged = qd.simt.block.SharedArray(4, qd.f64)",
            f"staged[i % 4] = {self.bounded([f'{a}[i]', f'{c}[i]'])}",
            "qd.simt.block.sync()",
            f"other = qd.simt.subgroup.shuffle({a}[i] * staged[(i + 1) % 4], links[i] % 4)",
            f"{a}[i] = {self.bounded(['other', 'staged[links[i] % 4]'])} + other / 8",
        ]
        return ["qd.loop_config(block_dim=4)", "for i in range(SIZE):", *_indented(body)]

    def body(self):
        parts = [self.own_elements, self.own_elements, self.sweep, self.red_black, self.scatter, self.scatter]
        parts += [self.relink, self.reduction, self.compaction, self.history, self.threads]
        chosen = self.random.choices(parts, k=self.random.randint(1, 2))
        return [line for part in chosen for line in part(*self.random.sample("abc", 3))]


def _indented(lines):
    return ["    " + line for line in lines]


def source(seed):
    """The text of the kernels `step0`, `step1` and so on."""
    writer, parameters = _Writer(seed), ", ".join(f"{name}: qd.Tensor" for name in ("a", "b", "c", "links", "past"))
    lines = [f"SIZE = {SIZE}"]
    for number in range(KERNELS):
        lines += ["@qd.kernel", f"def step{number}({parameters}, t: int):", *_indented(writer.body())]
    return "\n".join(lines) + "\n"


@qd.kernel
def _start(x: qd.Tensor, a: qd.Tensor, b: qd.Tensor, c: qd.Tensor, links: qd.Tensor, past: qd.Tensor):
    for i in range(SIZE):
        a[i], b[i], c[i], links[i] = x[0, i], x[1, i], x[2, i], (5 * i + 1) % SIZE
        for row in qd.static(range(4)):
            past[row, i] = 0.1 * row


@qd.kernel
def _score(a: qd.Tensor, b: qd.Tensor, c: qd.Tensor, loss: qd.Tensor):
    for i in range(SIZE):
        loss[None] += qd.sin(a[i] + i) + qd.cos(b[i] * c[i] - i) + c[i] / 3


class Simulations:
    """The kernels of one seed, and their arrays."""

    def __init__(self, seed):
        options = [{}, {}, {"cpu_max_num_threads": 1}, {}, {"debug": True}, {"fast_math": False}, {}][seed % 7]
        qd.init(default_fp=qd.f64, offline_cache=False, **options)
        text, self._names = source(seed), {"qd": qd}
        linecache.cache["<simulation>"] = len(text), None, text.splitlines(True), "<simulation>"
        exec(compile(text, "<simulation>", "exec"), self._names)
        # A kernel is compiled for each order of its fields, so only ndarrays change places.
        self._has_fields = seed % 3 == 0
        make = qd.field if self._has_fields else qd.ndarray
        shapes = (3, SIZE), (), (4, SIZE), SIZE, SIZE, SIZE
        self.x, self.loss, self._past, *self._arrays = (
            make(qd.f64, shape, needs_grad=True, needs_dual=True) for shape in shapes
        )
        self._links, self._launches = make(qd.i32, SIZE), 0

    def run(self, program):
        """The first `self._launches` launches of a program."""
        chance, arrays = random.Random(program), list(self._arrays)
        _start(self.x, *arrays, self._links, self._past)
        for t in range(self._launches):
            self._names[f"step{chance.randrange(KERNELS)}"](*arrays, self._links, self._past, t)
            target, other = chance.sample(arrays, 2)
            match chance.randrange(14):
                case 0 | 1:
                    target[chance.randrange(SIZE)] = chance.random()
                case 2:
                    target.from_numpy(np.array([chance.random() for _ in range(SIZE)]))
                case 3:
                    self._links[chance.randrange(SIZE)] = chance.randrange(SIZE)
                case 4:
                    self._past.fill(chance.random())
                case 5 if not self._has_fields:
                    target.copy_from(other)
                case 6 | 7 | 8 if not self._has_fields:
                    chance.shuffle(arrays)
        _score(*arrays, self.loss)

    def _state(self):
        return np.concatenate(
            [array.to_numpy().ravel() for array in (*self._arrays, self._past, self._links, self.loss)]
        )

    def _loss_at(self, program, x):
        self.x.from_numpy(x)
        self.loss.fill(0)
        self.run(program)
        return self.loss[None]

    def _choose_length(self, program, x, direction):
        """A chaotic program magnifies rounding until nothing can be compared, so it is cut off before that."""
        for self._launches in range(random.Random(program).randint(3, 14), 0, -1):
            self._loss_at(program, x + 1e-9 * direction)
            moved = self._state()
            self._loss_at(program, x)
            if np.abs(moved - self._state()).max() < 1e-9 * MOST_GAIN:
                return

    def _differentiate(self, program, memory_limit):
        for array in (self.x, self._past, *self._arrays):
            array.grad.fill(0)
        with qd.ad.Tape(self.loss, memory_limit=memory_limit):
            self.run(program)

    def check(self, program):
        """Every other program runs under a limit of a few states."""
        x, direction = np.random.default_rng(program).uniform(-1, 1, (2, 3, SIZE))
        self._choose_length(program, x, direction)
        state = self._state()
        try:
            self._differentiate(program, 12_000 if program % 2 else None)
        except MemoryError:  # the log of one launch with nested loops can be larger
            self._differentiate(program, 48_000)
        np.testing.assert_allclose(self._state(), state, 1e-9, 1e-9, err_msg="the arrays after the tape")
        gradient = self.x.grad.to_numpy()
        reverse, scale = np.sum(gradient * direction), np.abs(gradient).sum() + 1e-2

        self.loss.fill(0)
        with qd.ad.FwdMode(self.loss, self.x, direction):
            self.run(program)
        assert abs(self.loss.dual[None] - reverse) < 1e-9 * scale, f"forward {self.loss.dual[None]}, reverse {reverse}"
        # A step may cross a branch, or be too long for a steep program.
        slopes = (
            (self._loss_at(program, x + step * direction) - self._loss_at(program, x - step * direction)) / (2 * step)
            for step in (1e-7, 1e-5, 1e-9)
        )
        assert any(abs(slope - reverse) < 1e-5 * scale for slope in slopes), f"finite differences, reverse {reverse}"


def main(first, count):
    failures = 0
    for seed in range(first, first + count):
        simulations = Simulations(seed)
        for program in range(seed * PROGRAMS, (seed + 1) * PROGRAMS):
            try:
                simulations.check(program)
            except Exception as error:
                failures += 1
                print(f"seed {seed}, program {program}: {type(error).__name__}: {str(error)[:400]}", flush=True)
    print(f"{count * PROGRAMS - failures} of {count * PROGRAMS} programs agree")
    return failures


if __name__ == "__main__":
    sys.exit(bool(main(*map(int, sys.argv[1:]))))
