"""A kernel that is being written: its arrays, its lines, and the choices that every shape of loop needs."""

import contextlib
import dataclasses

# Sequences of `count` integers below `bound`, as NumPy computes them from `k = np.arange(count)`. An odd one out comes
# every 19 entries, so that it falls in a different lane of each vector.
_SEQUENCES = [
    "(k * k * 7 + k // 3 + {c}) % {bound}",
    "(k * 0 + {c}) % {bound}",
    "((k % 19 == 5) + {c}) % {bound}",
    "(k // 24 + {c}) % {bound}",
    "(k + {c}) % {bound}",
    "(k + {c} - (k % 19 == 5)) % {bound}",
    "(k ^ (k % 8 // 2 == 1)) % {bound}",
    "(-1 - k) % {bound}",
    "(-1 - k % 2) % {bound}",
]


@dataclasses.dataclass
class Array:
    """`extents` are expressions in the sizes `n` and `m`. With `vector`, the last one is the length of an element."""

    name: str
    extents: list
    dtype: str
    storage: str
    vector: bool = False
    sequence: str | None = None

    @property
    def rank(self):
        return len(self.extents) - self.vector

    def at(self, *index):
        element = f"{self.name}[{', '.join(map(str, index[: self.rank]))}]"
        return f"{element}[{index[-1]}]" if self.vector else element


class Draft:
    """Data has the type `dtype`. Arithmetic has the type `wide`, so that only a store wraps."""

    def __init__(self, rng):
        self.rng = rng
        self.dtype = rng.choice(["i8", "u8", "i16", "i32", "i32", "i64", "f32", "f32", "f32", "f64"])
        self.wide = "i32" if self.dtype in ("i8", "u8", "i16") else self.dtype
        self.sizes = {"n": [0, 1, 3, 16, 17, 17, 70, 70, 70, 300], "m": [1, 1, 2, 3, 5]}
        self.arrays, self.declarations, self.lines, self.returned = [], [], [], []
        self._storages = rng.choice([["ndarray"], ["numpy"], ["field"], ["ndarray", "field"], ["numpy", "field"]])
        self._depth, self._names = 1, 0

    def chance(self, probability):
        return self.rng.random() < probability

    def pick(self, *options):
        return self.rng.choice(options)

    def name(self, prefix):
        self._names += 1
        return f"{prefix}{self._names}"

    def array(self, *extents, dtype=None, vector=False, sequence=None):
        storage = self.pick(*self._storages)
        self.arrays.append(Array(self.name("x"), list(extents), dtype or self.dtype, storage, vector, sequence))
        return self.arrays[-1]

    def integers(self, count, bound):
        """An array of indices or bounds, which no kernel writes."""
        sequence = self.pick(*_SEQUENCES).format(c=self.rng.randrange(9), bound=f"({bound})")
        return self.array(count, dtype="i32", sequence=sequence)

    def line(self, text):
        self.lines.append("    " * self._depth + text)

    @contextlib.contextmanager
    def block(self, head):
        self.line(f"{head}:")
        self._depth += 1
        yield
        self._depth -= 1

    def maybe(self, probability, head):
        return self.block(head) if self.chance(probability) else contextlib.nullcontext()

    @contextlib.contextmanager
    def loop(self, head, ordered):
        """An outermost loop, or one that is made to keep its order in any of the ways that the language has."""
        way = self.pick("serialize", "serialize", "repeated", "single", "branch") if ordered else None
        if way in ("serialize", "repeated"):
            self.line("qd.loop_config(serialize=True)")
        around = {"repeated": "for _ in range(2)", "single": "for _ in range(1)", "branch": "if m > 0"}
        with self.block(around[way]) if way in around else contextlib.nullcontext(), self.block(head):
            yield

    def variable(self, start):
        """A variable from outside every loop, which the kernel returns."""
        name = self.name("s")
        self.declarations.append(f"    {name} = {self.number(start)}")
        self.returned.append(name)
        return name

    def load(self, place):
        return place if self.wide == self.dtype else f"qd.{self.wide}({place})"

    def stored(self, value):
        return value if self.wide == self.dtype else f"qd.{self.dtype}({value})"

    def store(self, place, value, operator="="):
        self.line(f"{place} {operator} {self.stored(value)}")

    def number(self, integer):
        return f"qd.cast({integer}, qd.{self.wide})"

    def mix(self, a, b):
        """An expression of two values that grows slowly, so that a recurrence stays small."""
        return self.pick(
            f"{a} + {b}",
            f"{b} - {a}",
            f"qd.max({a}, {b}) - 1",
            f"({a} + 1 if {b} > 0 else {b})",
            self.number(f"qd.i32({a} * 3 + {b}) % 11"),
        ).join("()")

    def reduction(self):
        """An operator, and a value to start from that is not its identity."""
        bitwise = [] if self.wide.startswith("f") else [("&", 1022), ("|", 64), ("^", 5)]
        return self.pick(("+", 3), ("+", 1), ("-", 2), ("*", 3), ("min", 2), ("max", -2), *bitwise)

    def reduce(self, name, operator, value, atomic):
        if operator == "*":
            value = self.number(f"-1 if {value} > 1 else 1")
        elif operator in "&|":
            value = f"{'~' if operator == '&' else ''}(1 << ({value} & 7))"
        if operator in ("min", "max"):
            forms = [f"qd.atomic_{operator}({name}, {value})", f"{name} = qd.{operator}({name}, {value})"]
        else:
            forms = [f"{name} {operator}= {value}", f"{name} = {name} {operator} ({value})"]
        self.line(forms[0] if atomic else self.pick(*forms))
