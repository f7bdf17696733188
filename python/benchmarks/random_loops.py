"""The loops that cost_model.py times, one for each seed.

A kernel reads `x`, `y` and the integers `index` and `count`, and writes `out`. Values are not negative and conditions
test only inputs, so rounding changes a result by little.
"""

import dataclasses
import random
import textwrap
from collections.abc import Callable

# Elements in each array. With the arrays that a loop uses, these are about L1, L2 and beyond on common processors.
SIZES = [1 << 11, 1 << 15, 1 << 20]


@dataclasses.dataclass
class Loop:
    """`x`, `y` and `out` have the shape `shape`, and `index` and `count` have one entry for each of their elements."""

    rng: random.Random
    dtype: str
    size: int
    kind: str = ""
    body: str = ""
    shape: tuple[int, ...] = ()
    indices: str = "random"
    counts: tuple[int, int] = (0, 1)
    longest_sum: int = 1

    @property
    def source(self) -> str:
        data = f"qd.types.ndarray(qd.{self.dtype}, {len(self.shape)})"
        integers = "qd.types.ndarray(qd.i32, 1)"
        head = f"def run(x: {data}, y: {data}, out: {data},\n        index: {integers}, count: {integers}):"
        sizes = "n = x.shape[0]" if len(self.shape) == 1 else "n, m = x.shape[0], x.shape[1]"
        body = textwrap.indent(f"{sizes}\n{textwrap.dedent(self.body).strip()}", "    ")
        return f"@qd.kernel\n{head}\n{body}\n"

    @property
    def summary(self) -> str:
        indices = f", {self.indices} indices" if "index[" in self.body else ""
        counts = f", counts in range{self.counts}" if "count[" in self.body else ""
        return f"{self.kind}, {self.dtype} {self.shape}{indices}{counts}"

    @property
    def zero(self) -> str:
        return f"qd.cast(0, qd.{self.dtype})"

    def work(self, a: str, b: str) -> str:
        """An expression of two values, from one operation to a few math functions."""
        cheap = ["{} + {}", "{} * {}", "qd.max({}, {})", "{} * 3 + {}"]
        if self.dtype == "i32":
            dear = ["({} >> 1) ^ {}", "{} % 7 + {}", "{} // ({} + 1)"]
        else:
            dear = [
                "{} / ({} + 1)",
                "qd.sqrt({}) + {}",
                "qd.exp(-{}) + {}",
                "qd.log({} + 2) * {}",
                "{} + qd.sin({})**2",
            ]
        for _ in range(self.rng.choice([1, 1, 2, 4])):
            a = f"({self.rng.choice(dear if self.rng.random() < 0.3 else cheap).format(a, b)})"
        return a

    def rows(self, *lengths: int) -> int:
        length = min(self.rng.choice(lengths), self.size // 2)
        self.shape = (self.size // length, length)
        return length

    def accumulate(self, value: str) -> str:
        return self.rng.choice([f"total += {value}", f"total += {value}", f"total = qd.max(total, {value})"])


def contiguous(loop: Loop) -> str:
    other = loop.rng.choice(["y[i]", "x[i - 1]", "y[0]", "y[n - i]"])
    return f"""
        for i in range(1, n):
            out[i] = {loop.work("x[i]", other)}"""


def strided(loop: Loop) -> str:
    stride = loop.rng.choice([2, 3, 4, 7, 16])
    target = loop.rng.choice(["i", f"{stride} * i"])
    return f"""
        for i in range(n // {stride}):
            out[{target}] = {loop.work(f"x[{stride} * i]", f"x[{stride} * i + 1]")}"""


def gather(loop: Loop) -> str:
    components = loop.rng.choice([1, 1, 2, 3, 4, 9])
    loads = " + ".join(f"x[q + {at}]" for at in range(components))
    return f"""
        for i in range(n):
            q = qd.min(index[i], n - {components})
            a = {loads}
            out[i] = {loop.work("a", "y[i]")}"""


def scatter(loop: Loop) -> str:
    cells = loop.rng.choice([0, 0, 64, 1024])
    if cells:
        loop.longest_sum = loop.size
    elif loop.indices != "consecutive":
        loop.indices = "permuted"
    return f"""
        for i in range(n):
            {f"out[index[i] % {cells}] +=" if cells else "out[index[i]] ="} {loop.work("x[i]", "y[i]")}"""


def points(loop: Loop) -> str:
    loop.rows(2, 3, 5, 12, 33, 250)
    other = loop.rng.choice(["y[i, j]", "y[i, 0]", "y[0, j]", "x[qd.max(i - 1, 0), j]", "x[i, (j + 1) % m]"])
    return f"""
        for i, j in out:
            out[i, j] = {loop.work("x[i, j]", other)}"""


def transposed(loop: Loop) -> str:
    side = int(loop.size**0.5)
    loop.shape = (side, side)
    return f"""
        for i, j in out:
            out[i, j] = {loop.work("x[j, i]", "y[i, j]")}"""


def matrix_product(loop: Loop) -> str:
    side = int(loop.size**0.4)
    loop.shape, loop.longest_sum = (side, side), side
    return f"""
        for i, j in out:
            total = {loop.zero}
            for k in range(n):
                total += x[i, k] * y[{loop.rng.choice(["k, j", "j, k"])}]
            out[i, j] = total"""


def _along_rows(loop: Loop) -> str:
    loop.longest_sum = loop.shape[1]
    value = loop.work("x[i, j]", loop.rng.choice(["y[i, j]", "y[0, j]"]))
    return f"""
        for i in range(n):
            total = {loop.zero}
            for j in range(m):
                {loop.accumulate(value) if loop.rng.random() < 0.7 else f"out[i, j] = {value}"}
            out[i, 0] += total"""


def short_rows(loop: Loop) -> str:
    loop.rows(2, 3, 4, 6, 9, 12)
    return _along_rows(loop)


def long_rows(loop: Loop) -> str:
    loop.rows(20, 50, 128, 1000)
    return _along_rows(loop)


def few_long_rows(loop: Loop) -> str:
    loop.rows(loop.size // 2, loop.size // 3, loop.size // 6)
    return _along_rows(loop)


def ragged_rows(loop: Loop) -> str:
    loop.counts = loop.rng.choice([(0, 4), (4, 28), (0, 64), (16, 17)])
    loop.longest_sum = width = loop.counts[1]
    return f"""
        for i in range(n // {width}):
            total = {loop.zero}
            for k in range({width} * i, {width} * i + count[i]):
                {loop.accumulate(loop.work("x[k]", loop.rng.choice(["y[k]", "y[index[k]]"])))}
            out[i] = total"""


def branches(loop: Loop) -> str:
    loop.counts = (0, loop.rng.choice([2, 8, 100]))
    otherwise = loop.rng.choice(["pass", "out[i] = y[i]", f"out[i] = {loop.work('y[i]', 'x[i]')}"])
    return f"""
        for i in range(n):
            if {loop.rng.choice(["count[i] == 0", "count[i // 64] == 0", "count[i] != 0"])}:
                a = {loop.work("x[i]", "y[i]")}
                out[i] = {loop.work("a", loop.rng.choice(["x[i]", "y[index[i]]"]))}
            else:
                {otherwise}"""


def divergent_loop(loop: Loop) -> str:
    loop.counts = (0, loop.rng.choice([3, 8, 32]))
    loop.longest_sum = 128
    return f"""
        for i in range(n // 16):
            total, left = {loop.zero}, {loop.rng.choice(["count[i]", "128 if count[i] == 0 else 1"])}
            while left > 0:
                total += {loop.work("x[i]", loop.rng.choice(["y[left]", "y[i + left]"]))}
                left -= 1
            out[i] = total"""


def local_table(loop: Loop) -> str:
    length = loop.rng.choice([4, 8, 24, 64])
    loop.counts = (0, length)
    return f"""
        for i in range(n // {length}):
            table = qd.Vector.zero(qd.{loop.dtype}, {length})
            for k in range({length}):
                table[{loop.rng.choice(["k", "count[i + k]"])}] += {loop.work("x[i + k]", "y[i]")}
            out[i] = table[count[i]] + table[0]"""


def ordered_batch(loop: Loop) -> str:
    depth = loop.longest_sum = loop.rng.choice([3, 12, 40])
    batch = loop.rng.choice([1, 3, 20, loop.size // depth, loop.size // depth])
    loop.counts = loop.rng.choice([(depth, depth + 1), (0, depth + 1)])
    last = loop.rng.random() < 0.7
    loop.shape, at = ((depth, batch), "k, b") if last else ((batch, depth), "b, k")
    return f"""
        qd.loop_config(serialize=True)
        for b in range({"m" if last else "n"}):
            total = {loop.zero}
            for k in range({loop.rng.choice(["n" if last else "m", "count[b]"])}):
                total += {loop.work(f"x[{at}]", f"y[{at}]")}
                out[{at}] = total"""


def reduction(loop: Loop) -> str:
    loop.longest_sum = loop.size
    value = loop.work("x[i]", loop.rng.choice(["y[i]", "y[i]", "y[index[i]]"]))
    return f"""
        total = {loop.zero}
        qd.loop_config(serialize={loop.rng.random() < 0.3})
        for i in range(n):
            {loop.rng.choice([f"total += {value}", f"qd.atomic_max(total, {value})"])}
        out[0] = total"""


KINDS: list[Callable[[Loop], str]] = [
    contiguous,
    strided,
    gather,
    scatter,
    points,
    transposed,
    matrix_product,
    short_rows,
    long_rows,
    few_long_rows,
    ragged_rows,
    branches,
    divergent_loop,
    local_table,
    ordered_batch,
    reduction,
]


def generate(seed: int) -> Loop:
    rng, kind = random.Random(seed), KINDS[seed % len(KINDS)]
    (size,) = rng.choices(SIZES, [2, 2, 1])
    loop = Loop(rng, rng.choice(["f32", "f32", "f64", "i32"]), size, kind.__name__, shape=(size,))
    loop.indices = rng.choice(["random", "random", "nearby", "consecutive"])
    loop.body = kind(loop)
    return loop
