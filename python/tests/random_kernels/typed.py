"""Seeded programs with every scalar type, control flow, funcs, matrices, atomics, layouts and arrays that overlap.

Each parallel loop gives each memory a role that keeps its iterations from racing. A few accesses ignore their role, and
a statement that the model finds undefined is taken out. Each program uses a random subset of the features, so that rare
combinations come up and the vectoriser's cost model accepts many loops.
"""

import dataclasses
import itertools
import math
import random
import traceback

from . import model
from .scalars import TYPES, Undefined

# The share of programs that have each feature.
_FEATURES = {
    **dict.fromkeys(["branches", "loops", "exits"], 0.65),
    **dict.fromkeys(["edges", "tables", "tensors", "funcs", "reductions"], 0.45),
    **dict.fromkeys(["division", "gathers", "atomics", "chaos"], 0.35),
}
_SYMBOLS = {"add": "+", "sub": "-", "mul": "*", "and": "&", "or": "|", "xor": "^"}


@dataclasses.dataclass
class _Memory:
    """A variable, an array or a view. Index `low` of a view is element `start` of `storage`."""

    name: str
    dtype: str
    element: tuple = ()
    shape: tuple = ()
    low: tuple = (0, 0)
    storage: str = ""
    start: int = 0
    is_sparse: bool = False


def _indented(lines):
    return ["    " + line for line in lines]


def _plus(text, constant):
    return f"{text} {'-+'[constant > 0]} {abs(constant)}" if constant else text


class _Writer:
    def __init__(self, generator):
        self.random, self.pick, self.numbers = generator, generator.choice, itertools.count()
        self.features = {feature for feature, share in _FEATURES.items() if self.chance(share)}
        self.dtypes = self.random.sample(list(TYPES), self.pick([1, 1, 2, 3])) + ["i32"] * self.pick([0, 1, 3])
        self.elements = [(), *self.random.sample([(2,), (3,), (4,), (2, 2)], 1) * 2 * ("tensors" in self.features)]
        lengths = [3, 8, 13, 16, 31, 33, 37, 40, 47, 64, 67]
        self.box = (self.pick(lengths),) if self.chance(0.75) else (self.pick([1, 2, 3]), self.pick(lengths[:-3]))
        if self.chance(0.06):
            self.box, self.features = (1,), self.features | {"reductions"}
        self.setup, self.funcs, self.parameters, self.arrays = [], [], {}, []
        # What is in scope. `indices` are those of the outermost loop, each from 0 to its extent in `box`.
        self.variables, self.indices, self.counters, self.roles = [], [], [], {}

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

    def bound(self, value):
        return self.argument("qd.i32", value) if self.chance(0.4) else str(value)

    def add_array(self):
        name, dtype, element = self.name("a"), self.pick(self.dtypes), self.pick(self.elements)
        box = self.box if self.chance(0.8) else (math.prod(self.box),)
        shape = (*box[:-1], box[-1] * self.pick([1, 1, 1, 2, 3]) + self.pick([0, 0, 2, 5]))
        kind = ["qd.{1}", "qd.types.vector({0}, qd.{1})", "qd.types.matrix({0}, {0}, qd.{1})"][len(element)]
        arguments = f"{kind.format(element and element[0], dtype)}, {shape}"
        array = _Memory(name, dtype, element, shape, storage=name)
        if self.chance(0.15):
            self.place_in_tree(array, arguments.rpartition(", (")[0])
        elif self.chance(0.3):
            if self.chance(0.4):
                array.low = tuple(self.random.randint(-9, 4) for _ in shape)
                arguments += f", offset={array.low}"
            arguments += self.pick(["", ', order="ji"']) * (len(shape) == 2)
            arguments += self.pick(["", ", layout=qd.Layout.SOA"]) * bool(element)
            self.setup.append(f"{name} = qd.field({arguments})")
            self.arrays.append(array)
        else:
            self.setup.append(f"{name} = qd.ndarray({arguments})")
            for _ in range(self.pick([1, 2] if self.box == (1,) else [1, 1, 2])):
                start = self.random.randint(0, min(2, shape[0] - math.prod(self.box))) if len(shape) == 1 else 0
                passed = self.argument("qd.types.ndarray()", f"{name}[{start}:]" if start else name)
                self.arrays.append(_Memory(passed, dtype, element, (shape[0] - start, *shape[1:]), (0, 0), name, start))
        limit, sizes = 7 if dtype[0] == "f" else self.pick([3, 20, 20, 2**63]), array.shape + element
        values = f"np.random.default_rng({self.random.randrange(99)}).integers({-limit}, {limit}, {sizes})"
        self.setup.append(f"{name}.from_numpy({values}.astype({name}.to_numpy().dtype))")

    def place_in_tree(self, array, element):
        """Makes a field of blocks, which may share its cells with a field of another type."""
        block = tuple(self.pick([1, 2, 3, 4, 8]) for _ in array.shape)
        grid = tuple(-(-size // side) for size, side in zip(array.shape, block, strict=True))
        array.shape = tuple(count * side for count, side in zip(grid, block, strict=True))
        axes, tree, is_sparse = f"qd.{'ij'[: len(block)]}", self.name("t"), self.chance(0.25)
        fields = self.random.sample([array.name, f"qd.field(qd.{self.pick(self.dtypes)})"], 2)
        self.setup += [
            f"{array.name}, {tree} = qd.field({element}), qd.FieldsBuilder()",
            f"{tree}.{'bitmasked' if is_sparse else 'dense'}({axes}, {grid}).dense({axes}, {block})"
            f".place({self.pick([array.name, ', '.join(fields)])})",
            f"{tree}.finalize()",
        ]
        array.is_sparse = is_sparse
        self.arrays.append(array)

    # Places

    def choose_role(self, memory):
        """A role is "read", the update that all iterations make, or how each finds the elements that are its own."""
        updates = ["add", "add", "min", "max"] + ["mul", "and", "or", "xor"] * (memory.dtype[0] != "f")
        reductions = [self.pick(updates)] * (memory.dtype != "u1")
        own = (self.pick(["forward"] * 7 + ["backward", "rotated"]), self.random.randrange(3))
        return self.among(
            ["read", *[own] * 2 * bool(memory.shape)], reductions=reductions * (8 if self.box == (1,) else 2)
        )

    def choose_roles(self):
        memories = self.arrays + self.variables
        shared = {memory.storage: self.choose_role(memory) for memory in memories}
        if all(shared[array.storage] == "read" for array in self.arrays):
            shared[self.pick(self.arrays).storage] = ("forward", 0)
        # A single iteration has no races, so arguments that overlap can have different roles.
        is_single = math.prod(self.box) == 1
        self.roles = {x.name: self.choose_role(x) if is_single else shared[x.storage] for x in memories}

    def role(self, memory):
        return "free" if "chaos" in self.features and self.chance(0.05) else self.roles.get(memory.name, "free")

    def position(self, rank):
        """The text and the extent of each coordinate of this iteration, in an array with so many axes."""
        if rank == len(self.box):
            return list(zip(self.indices, self.box, strict=True))
        return [(f"({self.indices[0]} * {self.box[1]} + {self.indices[1]})", math.prod(self.box))]

    def own_index(self, array, way, shift):
        *outer, (i, count) = self.position(len(array.shape))
        views = [view for view in self.arrays if view.storage == array.storage]
        first, room = max(view.start for view in views), min(view.shape[-1] for view in views)
        stride = room // count
        i = {"forward": i, "backward": f"({count - 1} - {i})", "rotated": f"(({i} + {shift}) % {count})"}[way]
        constant = first - array.start + min(shift, room - stride * count) + self.random.randrange(stride)
        return [text for text, _ in outer] + [_plus(i if stride == 1 else f"{i} * {stride}", constant)]

    def any_index(self, size, i=None, count=0):
        fixed = str(self.random.randrange(size))
        if "gathers" in self.features and self.chance(0.2):
            value = self.pick([*self.counters, f"qd.i32({self.leaf(False, self.variables)})"])
            return self.pick([f"{value} % {size}", f"qd.min(qd.max({value}, 0), {size - 1})"])
        if i is None:
            return fixed
        near, last = _plus(i, self.random.randint(-3, 3)), size - 1
        inside = [_plus(i, self.random.randint(0, size - count)), i, f"{last} - {i}"] if count <= size else []
        edges = [f"({near}) % {size}", f"qd.min(qd.max({near}, 0), {last})", f"qd.max(0, qd.min({last}, {near}))"]
        edges += [f"({near}) & {(1 << size.bit_length() - 1) - 1}", f"({near}) // 32 % {size}"]
        return self.among([fixed, *inside], edges=edges)

    def place(self, memory, role, whole=False):
        text = memory.name
        if memory.shape:
            if isinstance(role, tuple):
                index = self.own_index(memory, *role)
            elif not self.indices or (role != "read" and self.chance(0.9 if self.box == (1,) else 0.4)):
                index = [str(self.pick([0, 0, 0, size - 1])) for size in memory.shape]
            else:
                position = zip(memory.shape, self.position(len(memory.shape)), strict=True)
                index = [self.any_index(size, *coordinate) for size, coordinate in position]
            shifted = (_plus(f"({at})", low) if low else at for at, low in zip(index, memory.low, strict=False))
            text += f"[{', '.join(shifted)}]"
        if memory.element and not whole:
            text += f"[{', '.join(self.any_index(size) for size in memory.element)}]"
        return text

    def readable(self, memories):
        roles = [(memory, self.role(memory)) for memory in memories]
        return [(memory, role) for memory, role in roles if role in ("read", "free") or isinstance(role, tuple)]

    # Expressions

    def dtype(self, is_real):
        fitting = [dtype for dtype in self.dtypes if (dtype[0] == "f") == is_real]
        return self.pick(fitting or ["f32" if is_real else "i32"])

    def constant(self, dtype):
        kind = TYPES[dtype]
        if kind.is_real:
            return str(self.random.randint(-6, 6) / 2)
        small = self.random.randint(max(kind.low, -9), min(kind.high, 9))
        return str(self.pick([small, small, small, kind.low, kind.high, self.random.randint(kind.low, kind.high)]))

    def leaf(self, is_real, memories):
        sources = self.readable(memories)
        if not sources or self.chance(0.15):
            dtype = self.dtype(is_real)
            counted = [] if is_real else self.indices * 2 + self.counters * 2
            return self.pick([f"qd.{dtype}({self.constant(dtype)})", *counted])
        memory, role = self.pick(sources)
        text = self.place(memory, role)
        if (memory.dtype[0] == "f") == is_real:
            return text
        return f"qd.{self.dtype(is_real)}({text}{' & 7' * is_real})"

    def expression(self, is_real, depth=2):
        if depth == 0 or self.chance(0.2):
            return self.leaf(is_real, self.arrays + self.variables)
        forms = ["({a} + {c})", "({a} + {b})", "({a} - {b})", "({a} * {c})", "qd.min({a}, {c})", "qd.max({a}, {b})"]
        forms += ["(-{a})", "abs({a})", "{T}({a})", "qd.select({test}, {a}, {c})"]
        branches = ["({T}({a}) if {test} else {T}({b}))"] * 2
        if is_real:
            form = self.among([*forms, "qd.floor({a} * 0.5)", "qd.ceil({a} * 0.25)"], branches=branches)
        else:
            forms += ["({a} & {c})", "({a} | {b})", "({a} ^ {b})", "(~{a})", "({a} << {c})", "({a} >> {c})"]
            forms += ["({a} ** 2)", "({a} + ({test}))", "({a} * {b} + {c})"]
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
            sides = [_plus(self.indices[-1], self.random.randint(-2, 2)), self.random.randint(-1, self.box[-1])]
            return f" {comparison} ".join(map(str, self.random.sample(sides, 2)))
        left = self.value(dtype, depth)
        if dtype[0] != "f" and self.chance(0.4):
            return f"{left} & {self.pick([1, 2, 3, 6])} {self.pick(['==', '!='])} 0"
        return f"{left} {comparison} {self.pick([self.value(dtype, 0), self.random.randint(0, 4)])}"

    def tensor(self, dtype, element, depth=1):
        if depth and self.chance(0.6):
            a, b = (self.tensor(dtype, element, depth - 1) for _ in range(2))
            forms = [f"({a} + {b})", f"({a} - {b})", f"({a} * {self.value(dtype, 0)})", f"({a} + {b}.sum())"]
            return self.pick(forms + [f"({a} @ {b})", f"{a}.transpose()"] * (len(element) == 2))
        alike = [x for x in self.arrays + self.variables if x.element == element and x.dtype[0] == dtype[0]]
        if (sources := self.readable(alike)) and self.chance(0.8):
            return self.place(*self.pick(sources), whole=True)
        entries = [f"qd.{dtype}({self.value(dtype, 0)})" for _ in range(min(4, math.prod(element)))]
        if len(element) == 2:
            return "qd.Matrix([[{}, {}], [{}, {}]])".format(*entries)
        return f"qd.Vector([{', '.join(self.pick(entries) for _ in range(element[0]))}])"

    # Statements

    def declare(self):
        name, dtype = self.name("v"), self.pick(self.dtypes)
        element = self.among([(), (), *self.elements], tables=[(3,), (18,)] * ("gathers" in self.features))
        value = self.tensor(dtype, element, 0) if element else self.value(dtype, 1)
        self.variables.append(_Memory(name, dtype, element, storage=name))
        return [f"{name} = qd.{dtype}({value})" if not element else f"{name} = qd.cast({value}, qd.{dtype})"]

    def write(self, memories, source=None):
        targets = [(memory, role) for memory in memories if (role := self.role(memory)) != "read"]
        if not targets:
            return ["pass"]
        memory, role = self.pick(targets)
        is_real, is_own = memory.dtype[0] == "f", role == "free" or isinstance(role, tuple)
        whole = not source and 0 < math.prod(memory.element) - 1 < 4 and self.chance(0.5)
        place = self.place(memory, role, whole)
        if source:
            value = self.leaf(is_real, [source])
        else:
            value = self.tensor(memory.dtype, memory.element) if whole else self.value(memory.dtype)
        if is_own and memory.shape and memory.dtype != "u1" and "atomics" not in self.features:
            return [f"{place} = {place} + {value}" if source or self.chance(0.4) else f"{place} = {value}"]
        if is_own and (memory.dtype == "u1" or self.chance(0.2 if source else 0.45)):
            return [f"{place} = {value}"]
        updates = ["add", "add", "sub"] + ([] if source else ["min", "max"] + [*_SYMBOLS] * (not is_real))
        update = self.pick(updates) if is_own else role
        value = f"qd.cast({value}, qd.{memory.dtype})"
        if is_own and not whole and "atomics" in self.features and self.chance(0.25):
            name = self.name("v")
            self.variables.append(_Memory(name, memory.dtype, storage=name))
            return [f"{name} = qd.atomic_{self.pick([update, update, 'exchange'])}({place}, {value})"]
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
        return _indented(lines)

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
        name, dtype, result = self.name("f"), self.pick(self.dtypes), self.name("v")
        is_real = self.chance(0.25)
        annotation = "qd.types.ndarray()" if is_real else "qd.template()"
        passed = {array.name: annotation for array in self.arrays if array.name in self.parameters}
        passed |= dict.fromkeys(self.indices, "qd.i32")
        argument, outer = self.value(dtype, 1), (self.variables, self.counters)
        self.variables, self.counters = [_Memory("x", dtype, storage="x")], []
        signature = ", ".join(f"{name}: {annotation}" for name, annotation in {**passed, "x": f"qd.{dtype}"}.items())
        body = [
            *self.block(depth, [f"return qd.{dtype}(x)"] * is_real),
            f"    return qd.{dtype}({self.value(dtype, 1)})",
        ]
        self.funcs += ["@qd.real_func" if is_real else "@qd.func", f"def {name}({signature}) -> qd.{dtype}:", *body]
        self.variables, self.counters = outer
        self.variables.append(_Memory(result, dtype, storage=result))
        return [f"{result} = {name}({', '.join([*passed, argument])})"]

    def outermost_loop(self):
        indices, is_serial = "ij"[: len(self.box)], self.chance(0.08)
        starts = [self.pick([0, 0, 0, 1, 3]) * (size > 3) for size in self.box]
        bounds = [f"{start}, {self.bound(size)}" for start, size in zip(starts, self.box, strict=True)]
        ranges = [f"qd.ndrange({', '.join(f'({pair})' for pair in bounds)})"]
        ranges += [f"range({bounds[0]})"] * 2 * (len(bounds) == 1)
        # A field is visited in the order of its memory, which the model does not know.
        ranges += (not is_serial) * [
            x.name for x in self.arrays if x.shape == self.box and not any(x.low) and not x.is_sparse
        ]
        lines = [f"for {', '.join(indices)} in {self.pick(ranges)}:"]
        if is_serial or self.chance(0.1):
            lines.insert(0, f"qd.loop_config({'serialize=True' if is_serial else 'block_dim=32'})")
        if len(bounds) == 1 and self.chance(0.1):
            shift = self.pick([-40, -5, 2**31 - 1 - self.box[0]])
            lines[-1:] = [f"for n in range({shift}, {self.bound(shift + self.box[0])}):", f"    i = n - ({shift})"]
        if not is_serial:
            self.choose_roles()
        self.indices, outer = list(indices), list(self.variables)
        lines += self.block(
            self.pick([1, 2, 2, 3]), ["continue"], 8 if self.box == (1,) else 3, self.pick([0, 1, 1, 2, 2])
        )
        lines += _indented(self.write(self.arrays))
        self.variables, self.indices, self.roles = outer, [], {}
        return lines

    def program(self):
        for _ in range(self.random.randint(1, 2) if self.box == (1,) else self.random.randint(2, 4)):
            self.add_array()
        body = []
        for dtype in self.random.choices(self.dtypes, k=self.random.randint(0, 2)):
            name, value = self.name("v"), self.constant(dtype)
            value = self.argument(f"qd.{dtype}", value) if self.chance(0.5) else f"qd.{dtype}({value})"
            body.append(f"{name} = {value}")
            self.variables.append(_Memory(name, dtype, storage=name))
        for _ in range(self.pick([1, 1, 1, 2])):
            body += self.outermost_loop()
            body += self.statement(0, []) if self.chance(0.2) else []
        total = " + ".join(["qd.i64(0)"] + [f"qd.i64({variable.name})" for variable in self.variables])
        signature = ", ".join(f"{name}: {annotation}" for name, (annotation, _) in self.parameters.items())
        kernel = ["@qd.kernel", f"def run({signature}) -> qd.i64:", *_indented([*body, f"return {total}"])]
        launch = f"result = run({', '.join(str(value) for _, value in self.parameters.values())})"
        return [*self.setup, *self.funcs, *kernel, launch]


def program(seed):
    """The text of a program whose result is defined, and its globals after the model has run it."""
    generator = random.Random(seed)
    while True:
        lines = _Writer(generator).program()
        for _ in range(4):
            source = "\n".join(lines) + "\n"
            try:
                return source, model.run(source)
            except Undefined as error:
                frames = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.filename == model.FILE]
                line = lines[frames[-1].lineno - 1] if frames else ""
                if not line.startswith(" ") or line.endswith(":") or line.lstrip().startswith(("v", "return")):
                    break
                lines[frames[-1].lineno - 1] = line.removesuffix(line.lstrip()) + "pass"
