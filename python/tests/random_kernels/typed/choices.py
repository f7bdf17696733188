"""What is chosen once for a program: its features, its types and the iteration space that its loops cover."""

import dataclasses
import itertools
import math

from ..model import TYPES

# The share of programs that have each feature.
_FEATURES = {
    **dict.fromkeys(["branches", "loops", "exits"], 0.65),
    **dict.fromkeys(["edges", "tables", "tensors", "funcs", "reductions"], 0.45),
    **dict.fromkeys(["division", "gathers", "atomics", "chaos", "numpy", "specials"], 0.35),
    **dict.fromkeys(["structs", "sparse"], 0.15),
}
_LENGTHS = [3, 8, 13, 16, 31, 33, 37, 40, 47, 64, 67]
# The CPU shares these between threads, and a GPU between blocks. They are rare, as the model is slow.
_LONG_SPACES = [(701,), (1024,), (2053,), (5, 259), (37, 33), (300, 3), (7, 11, 13)]
SPECIALS = ["np.nan", "np.inf", "-np.inf"]


@dataclasses.dataclass
class Memory:
    """A variable, an array or a view, or one `member` of it if it holds structs.

    Index `low` of a view is element `start` of `storage`, or else its last index is, if it `is_mirrored`. `nodes` has
    the name of each sparse node above a field, and how many elements along each axis are in one of its cells. A field
    with no axes `is_lone`.
    """

    name: str
    dtype: str
    element: tuple = ()
    member: str = ""
    shape: tuple = ()
    low: tuple = (0, 0, 0)
    storage: str = ""
    start: int = 0
    is_mirrored: bool = False
    is_global: bool = False
    is_lone: bool = False
    nodes: tuple = ()

    def __post_init__(self):
        self.storage = self.storage or self.name


def indented(lines):
    return ["    " + line for line in lines]


def plus(text, constant):
    return f"{text} {'-+'[constant > 0]} {abs(constant)}" if constant else text


def type_name(dtype, element):
    kind = ["qd.{1}", "qd.types.vector({0}, qd.{1})", "qd.types.matrix({0}, {0}, qd.{1})"][len(element)]
    return kind.format(element and element[0], dtype)


def _keywords(texts):
    return ", ".join(f"m{at}={text}" for at, text in enumerate(texts))


class Choices:
    def __init__(self, generator):
        self.random, self.pick, self.numbers = generator, generator.choice, itertools.count()
        self.features = {feature for feature, share in _FEATURES.items() if self.chance(share)}
        self.dtypes = self.random.sample(list(TYPES), self.pick([1, 1, 2, 3])) + ["i32"] * self.pick([0, 1, 3])
        self.elements = [(), *self.random.sample([(2,), (3,), (4,), (2, 2)], 1) * 2 * ("tensors" in self.features)]
        rank = self.pick([1] * 10 + [2, 2, 2, 3])
        self.space = (*self.random.choices([1, 2, 3], k=rank - 1), self.pick(_LENGTHS[: 15 - 4 * rank]))
        if self.chance(0.1):
            self.space = self.pick(_LONG_SPACES) if self.chance(0.35) else (1,)
            self.features.add("reductions")
        self.is_single, self.is_long = math.prod(self.space) == 1, self.space in _LONG_SPACES
        # Lines before the kernel, and those in it that make views.
        self.setup, self.funcs, self.views = [], [], []
        self.parameters, self.arrays = {}, []
        # What is in scope. `indices` are those of the outermost loop, each from 0 to its extent in `space`.
        self.variables, self.indices, self.counters, self.roles = [], [], [], {}
        # The vector that holds `indices`, if there is one.
        self.group = None
        self.members, self.is_nested = [], False
        if "structs" in self.features:
            self.define_struct()

    def chance(self, probability):
        return self.random.random() < probability

    def name(self, prefix):
        return f"{prefix}{next(self.numbers)}"

    def among(self, always, **by_feature):
        return self.pick(always + [x for name, more in by_feature.items() if name in self.features for x in more])

    def argument(self, annotation, value):
        name = self.name("p")
        self.parameters[name] = (annotation, value)
        return name

    def dtype(self, is_real):
        fitting = [dtype for dtype in self.dtypes if (dtype[0] == "f") == is_real]
        return self.pick(fitting or ["f32" if is_real else "i32"])

    def constant(self, dtype):
        kind = TYPES[dtype]
        if kind.is_real:
            return self.among([str(self.random.randint(-6, 6) / 2)] * 12, specials=SPECIALS)
        small = self.random.randint(max(kind.low, -9), min(kind.high, 9))
        return str(self.pick([small, small, small, kind.low, kind.high, self.random.randint(kind.low, kind.high)]))

    def define_struct(self):
        """The program's one struct type is `S`, which may hold another."""
        self.is_nested = self.chance(0.3)
        paths = [".m0", ".m1.m0", ".m1.m1"] if self.is_nested else [".m0", ".m1", ".m2"][: self.pick([2, 3])]
        self.members = [(self.pick(self.dtypes), self.pick([(), *self.elements]), path) for path in paths]
        kinds = [type_name(dtype, element) for dtype, element, _ in self.members]
        if self.is_nested:
            self.setup.append(f"Inner = qd.types.struct({_keywords(kinds[1:])})")
            kinds[1:] = ["Inner"]
        self.setup.append(f"S = qd.types.struct({_keywords(kinds)})")

    def construct(self, value_of):
        """A struct, from a function of each member's type and shape."""
        values = [value_of(dtype, element) for dtype, element, _ in self.members]
        if self.is_nested:
            values[1:] = [f"Inner({_keywords(values[1:])})"]
        return f"S({_keywords(values)})"

    def struct_variable(self, name):
        return [Memory(name, *member) for member in self.members]
