"""Gathers of neighbouring components, and scatters."""


def gather(draft):
    draft.sizes["m"] = [1, 2, 17, 70, 400]
    length = draft.rng.randint(2, 9)
    flat = draft.chance(0.25)
    table = draft.array(f"m * {length}") if flat else draft.array("m", length, vector=draft.chance(0.7))
    out = draft.array("n")

    def component(at):
        return table.at(f"q * {length} + {at}") if flat else table.at("q", at)

    # An index of -1 or `m` is out of range, and only a lane that the branch has turned off holds it.
    guarded = draft.chance(0.5)
    indices = draft.integers("n", "m + 2" if guarded else "m")
    ordered = draft.chance(0.3)
    with draft.loop("for i in range(n)", ordered):
        draft.line(f"q = {indices.at('i')}{' - 1' if guarded else ''}")
        with draft.maybe(guarded, "if q >= 0 and q < m"):
            draft.line(f"total = {draft.number(0)}")
            whole = table.vector and draft.chance(0.4)
            if whole:
                draft.line(f"element = {table.name}[q]")
            for at in draft.rng.sample(range(length), draft.pick(length, length, draft.rng.randint(2, length))):
                with draft.maybe(0.15, f"if {draft.pick('total > 0', 'i % 3 == 0')}"):
                    draft.line(f"total += {draft.load(f'element[{at}]' if whole else component(at))} * {at + 1}")
                if draft.chance(0.05):
                    draft.store(component(draft.rng.randrange(length)), draft.number("i % 7"))
            draft.store(out.at("i"), "total")


def scatter(draft):
    draft.sizes = {"n": [17, 300, 2000, 5000, 5000, 20000], "m": [1, 3, 8, 17]}
    extents = draft.pick(["m + 1"], ["m + 1"], ["m + 1", 4], ["m + 1", 2])
    grid = draft.array(*extents, vector=extents[-1] == 2)
    cells, weights = draft.integers("n", "m"), draft.array("n")
    # Reading the grid, or giving it another operator, is no race in the last row, which gets no sum.
    other_use = draft.pick(None, None, None, "read", "store", "max")
    ordered = draft.chance(0.15)

    def cell(row):
        return grid.at(row, *(draft.pick(0, 1) if grid.vector else "i & 3" for _ in extents[1:]))

    with draft.loop("for i in range(n)", ordered):
        draft.line(f"q = {cells.at('i')}")
        draft.line(f"w = {draft.load(weights.at('i'))}")
        if other_use == "read":
            draft.line(f"w += {draft.number('qd.i32(' + cell('q' if ordered else 'm') + ') % 3')}")
        with draft.maybe(0.3, "if w != 1"):
            draft.store(cell("q"), "w", draft.pick("+=", "+=", "-="))
        if other_use is None and draft.chance(0.6):
            draft.store(cell("q + 1"), draft.number(1), "+=")
        elif other_use == "store":
            with draft.block("if i == n // 2"):
                draft.store(cell("m"), "w")
        elif other_use == "max":
            draft.line(f"qd.atomic_max({cell('m')}, {draft.stored('w')})")
        if draft.chance(0.2):
            draft.store(draft.array("n").at(draft.array("n", dtype="i32", sequence="k[::-1]").at("i")), "w")
    if draft.chance(0.4):
        with draft.loop("for i in range(m)", ordered=False):
            draft.store(draft.array("m").at("i"), draft.load(cell("i")))
