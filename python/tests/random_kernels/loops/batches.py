"""Chains of loops over a batch, whose iterations are independent or one small change away from that."""


class Batched:
    """An array with the batch on one axis, and rows of `m` entries on another."""

    def __init__(self, draft, margin):
        self.draft = draft
        self._scale, self._margin = draft.pick(1, 1, 1, 1, 2, -1), margin
        batch = f"{abs(self._scale)} * n + {2 * margin}"
        self._axes = draft.pick("i", "ji", "ji", "ij", "cij", "jci", "jic", "ic")
        self._components = draft.pick(1, 2, 3)
        extents = {"i": batch, "j": "m", "c": self._components}
        vector = self._axes.endswith("c") and draft.chance(0.7)
        self.array = draft.array(*(extents[axis] for axis in self._axes), vector=vector)

    def at(self, row=None, i="i", shift=0):
        draft = self.draft
        along = {1: i, 2: f"2 * ({i})", -1: f"n - 1 - ({i})"}[self._scale]
        offset = self._margin + shift
        index = {
            "i": f"{along} + {offset}" if offset else along,
            "j": row or draft.pick("0", "m - 1"),
            "c": draft.rng.randrange(self._components),
        }
        return self.array.at(*(index[axis] for axis in self._axes))


class Body:
    """Writes statements in which iteration `i` touches only its own part of each array that is written."""

    def __init__(self, draft, margin):
        self.draft = draft
        self.arrays = [Batched(draft, margin) for _ in range(draft.pick(1, 2, 2, 3))]
        self.ordered = True

    def place(self, row=None):
        return self.draft.pick(*self.arrays).at(row)

    def load(self, row=None):
        draft = self.draft
        if draft.chance(0.1):
            return draft.number(f"(i + {row or 1}) % 5")
        if draft.chance(0.12):
            return draft.load(draft.array(11).at(draft.integers("n", 11).at("i")))
        return draft.load(self.place(row))

    def condition(self, row=None):
        draft = self.draft
        if draft.chance(0.2):
            return draft.array("n", dtype="u1").at("i")
        return draft.pick(f"{self.load(row)} > 0", f"{self.load(row)} != 2", "i % 3 != 1", "i < n - 2", "m > 1")

    def assignment(self, row):
        draft = self.draft
        draft.store(self.place(row), draft.mix(self.load(row), self.load(row)), draft.pick("=", "=", "+=", "-="))

    def reduction(self, row):
        operator, start = self.draft.reduction()
        self.draft.reduce(self.draft.variable(start), operator, self.load(row), atomic=not self.ordered)

    def flag(self, row):
        self.draft.line(f"{self.draft.array('n', dtype='u1').at('i')} = {self.load(row)} > 0")

    def branch(self, row):
        with self.draft.block(f"if {self.condition(row)}"):
            self.simple(row)
        if self.draft.chance(0.3):
            with self.draft.block("else"):
                self.simple(row)

    def skip(self, row):
        with self.draft.block(f"if {self.load(row)} == 1"):
            self.draft.line("continue")
        self.simple(row)

    def simple(self, row):
        self.draft.pick(*[self.assignment] * 5, *[self.reduction] * 3, self.flag)(row)

    def inner_loop(self, _):
        draft = self.draft
        row, total = draft.name("j"), draft.name("t")
        bounds = "m"
        if draft.chance(0.6):
            loaded = draft.integers("n", "m + 1").at("i")
            bounds = draft.pick(loaded, f"{loaded}, m")
        draft.line(f"{total} = {self.load()}")
        with draft.block(f"for {row} in range({bounds})"):
            if draft.chance(0.3):
                draft.line(f"{row}_at = {draft.integers('n + m', 'm').at(f'i + {row}')}")
                row = f"{row}_at"
            draft.line(f"{total} = {draft.mix(total, self.load(row))}")
            if draft.chance(0.15):
                with draft.block(f"if {total} > 3"):
                    draft.line("break")
            draft.pick(self.simple, self.simple, self.branch)(row)
        draft.store(self.place(), total)

    def table(self, _):
        draft, table = self.draft, self.draft.name("t")
        draft.line(f"{table} = qd.Vector.zero(qd.{draft.wide}, 4)")
        draft.line(f"{table}[qd.i32({self.load()}) & 3] = {self.load()}")
        draft.store(self.place(), f"{table}[i & 3]", "+=")

    def statement(self):
        kinds = [self.simple] * 3 + [self.inner_loop] * 3 + [self.branch] * 2 + [self.skip, self.table]
        self.draft.pick(*kinds)(None)

    def loop(self, ordered):
        self.ordered = ordered
        return self.draft.loop(f"for i in range({self.draft.pick('n', 'n', 'n', '1, n', 'n - 1')})", ordered)


def independent(draft):
    body = Body(draft, margin=draft.pick(0, 0, 1))
    loops = draft.pick(1, 1, 2, 3)
    for _ in range(loops):
        with body.loop(ordered=draft.chance(0.75)):
            for _ in range(2 if loops == 1 else 1):
                body.statement()


def _neighbour(draft, body):
    array, shift = draft.pick(*body.arrays), draft.pick(-2, -1, -1, 1, 1, 2)
    written, read = draft.pick((0, shift), (shift, 0))
    draft.store(array.at(shift=written), draft.mix(draft.load(array.at(shift=read)), body.load()))
    if draft.chance(0.4):
        draft.store(body.place(), draft.load(array.at(shift=shift)), "+=")


def _two_stores(draft, body):
    array = draft.pick(*body.arrays)
    for shift in draft.rng.sample([-1, 0, 1, 2], 2):
        draft.store(array.at(shift=shift), body.load(), draft.pick("=", "=", "+="))


def _other_index(draft, body):
    array = draft.pick(*body.arrays)
    other = draft.pick("i // 2", "i % 4", "i & -2", "n - 1 - i", "0", "i * 0", "i - i", "qd.min(i, 5)", "i * (m // 9)")
    if draft.chance(0.2):
        other = draft.integers("n", "max(n, 1)").at("i")
    written, read = draft.pick((other, other), ("i", other), (other, "i"))
    draft.store(array.at(i=written), draft.mix(draft.load(array.at(i=read)), body.load()))


def _other_scale(draft, body):
    array = draft.array("3 * n + 3")
    written, read = draft.rng.sample(["i", "2 * i", "2 * i + 1", "2 * i + 2", "3 * i", "i + m // 2"], 2)
    draft.store(array.at(written), draft.mix(draft.load(array.at(read)), body.load()))


def _other_axis(draft, body):
    draft.sizes["n"] = [3, 16, 17, 70]
    square, row = draft.array("n + 5", "n + 5"), draft.name("j")
    with draft.block(f"for {row} in range(m)"):
        draft.store(square.at(row, "i"), draft.mix(draft.load(square.at("i", row)), body.load(row)))


def _sliding_window(draft, body):
    array, row = draft.array("n + m"), draft.name("j")
    with draft.block(f"for {row} in range(m)"):
        draft.store(array.at(f"i + {row}"), draft.mix(draft.load(array.at(f"i + {row}")), body.load(row)))


def _outer_scalar(draft, body):
    carried = draft.variable(1)
    with draft.maybe(0.7, f"if {body.condition()}"):
        draft.line(f"{carried} = {body.load()}")
    if draft.chance(0.7):
        draft.store(body.place(), carried, "+=")


def _outer_table(draft, body):
    table = draft.name("t")
    draft.declarations.append(f"    {table} = qd.Vector.zero(qd.{draft.wide}, 4)")
    draft.returned += [f"{table}[0]", f"{table}[3]"]
    draft.line(f"{table}[{draft.pick('i & 3', '3', 'm & 3')}] {draft.pick('=', '+=')} {body.load()}")
    if draft.chance(0.7):
        draft.store(body.place(), f"{table}[{draft.pick('(i + 1) & 3', '3')}]")


def _observed_reduction(draft, body):
    operator, start = draft.reduction()
    total = draft.variable(start)
    if draft.chance(0.5):
        draft.reduce(total, operator, body.load(), atomic=False)
        draft.store(body.place(), total)
    elif draft.chance(0.5):
        with draft.block(f"if {total} < 6"):
            draft.reduce(total, operator, body.load(), atomic=False)
    else:
        draft.reduce(total, operator, body.load(), atomic=False)
        draft.reduce(draft.variable(0), "max", total, atomic=False)


def _mixed_reduction(draft, body):
    total = draft.variable(1)
    for operator in draft.rng.sample(["+", "max", "min", "*"], 2):
        with draft.maybe(0.3, f"if {body.condition()}"):
            draft.reduce(total, operator, body.load(), atomic=False)


def _false_reduction(draft, body):
    s, value = draft.variable(1), body.load()
    forms = [f"{value} - {s}", f"3 - {s}", f"-{s} + {value}", f"qd.max(-{s}, {value})", f"qd.max({s} - 1, {value})"]
    draft.line(f"{s} = {draft.pick(*forms, f'({s} + {value} if {value} < 4 else {draft.number(0)})')}")


def _position_of_maximum(draft, body):
    best, where, value = draft.variable(-9), draft.variable(-1), body.load()
    with draft.block(f"if {value} {draft.pick('>', '>=')} {best}"):
        draft.line(f"{best} = {value}")
        draft.line(f"{where} = {draft.number('i')}")


def _last_value(draft, body):
    place = draft.array(4).at(draft.pick("0", "m & 3", "i & 3", draft.integers("n", 4).at("i")))
    with draft.maybe(0.6, f"if {body.condition()}"):
        draft.store(place, f"{body.load()} + {draft.number('i')}", draft.pick("=", "=", "+="))


def _break(draft, body):
    with draft.block(f"if i > {draft.pick(1, 9, 20)} and {body.condition()}"):
        draft.line("break")
    body.assignment(None)


def _append(draft, body):
    items = draft.array("2 * n + 1")
    count = draft.variable(0) if draft.chance(0.5) else draft.array(1, dtype="i32", sequence="k").at(0)
    with draft.block(f"if {body.condition()}"):
        draft.store(items.at(f"qd.i32({count})"), body.load())
        draft.line(f"{count} += 1")


DEPENDENCES = [
    *[_neighbour, _other_index] * 2,
    _two_stores,
    _other_scale,
    _other_axis,
    _sliding_window,
    _outer_scalar,
    _outer_table,
    _observed_reduction,
    _mixed_reduction,
    _false_reduction,
    _position_of_maximum,
    _last_value,
    _break,
    _append,
]


def nearly_independent(draft):
    draft.sizes["n"] = [3, 16, 17, 70, 70, 300]
    body = Body(draft, margin=2)
    steps = [lambda: draft.pick(*DEPENDENCES)(draft, body), *[body.statement] * draft.pick(0, 1, 1)]
    draft.rng.shuffle(steps)
    with body.loop(ordered=True):
        for step in steps:
            step()
    if draft.chance(0.2):
        with body.loop(ordered=draft.chance(0.5)):
            body.statement()
