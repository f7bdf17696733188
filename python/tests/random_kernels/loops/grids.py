"""Loops over grids: stores from both sides of a branch, rows of additions, and searches through neighbouring cells."""


def lattice(draft):
    draft.sizes = {"n": [1, 17, 40, 70, 300], "m": [1]}
    length = draft.pick(2, 3, 5, 7, 8, 9, 12, 19)
    old, new = (draft.array("n", length, vector=draft.chance(0.7)) for _ in range(2))
    flags = draft.integers("n", length)

    def source(component):
        # Where a side reads what it has stored, that store cannot wait until after the branch.
        if draft.chance(0.4 / length):
            return new.at("i", draft.pick("flag", draft.rng.randrange(length)))
        return old.at(draft.pick("i", "(i + 1) % n", "(i - 1) % n", "qd.min(i + 1, n - 1)"), component)

    with draft.loop("for i in range(n)", ordered=draft.chance(0.4)):
        draft.line(f"flag = {flags.at('i')}")
        components = draft.rng.sample(range(length), draft.pick(length, length, draft.rng.randint(1, length)))
        for head in draft.pick(["if flag > 0", "else"], ["if flag > 1", "elif flag > 0", "else"]):
            with draft.block(head):
                for component in draft.pick(components, components, components[::-1], components[1:] or components):
                    draft.store(new.at("i", component), f"{draft.load(source(component))} + {draft.rng.randrange(3)}")
                if draft.chance(0.2):
                    draft.store(new.at("i", draft.pick("flag", components[0])), draft.number(7))


def deposit(draft):
    draft.sizes = {"n": [17, 300, 2001], "m": [1, 3, 17]}
    length = draft.rng.randint(1, 5)
    grids = [draft.array("m + 2", length, vector=length > 1 and draft.chance(0.6)) for _ in range(draft.pick(1, 2))]
    cells, others, weights = draft.integers("n", "m"), draft.integers("n", "m"), draft.array("n")
    with draft.loop("for i in range(n)", ordered=False):
        draft.line(f"q, r, w = {cells.at('i')}, {others.at('i')}, {draft.load(weights.at('i'))}")
        for _ in range(draft.rng.randint(2, 4)):
            grid, cell = draft.pick(*grids), draft.pick("q", "q + 1", "q + 2", "r", "m - q")
            with draft.maybe(0.2, "if w > 0"):
                for component in draft.rng.sample(range(length), draft.pick(length, draft.rng.randint(1, length))):
                    draft.store(
                        grid.at(cell, component), draft.mix("w", draft.number(component)), draft.pick("+=", "-=")
                    )


def search(draft):
    draft.sizes = {"n": [1, 3, 7], "m": [1, 3, 9, 9, 160]}
    firsts, counts = draft.integers("n * m", 40), draft.integers("n * m", draft.pick(4, 12, 12, 40))
    members, values, out = draft.integers(80, 23), draft.array(23), draft.array("n")
    # Each of these keeps the terms from waiting until the end of the nest.
    obstacle = draft.pick(None, None, None, None, "observed", "restored", "written")
    comes_first, (operator, start) = draft.chance(0.6), draft.reduction()

    def obstruct():
        if obstacle == "observed":
            draft.line(f"total = total if total < 9 else {draft.number(1)}")
        elif obstacle == "restored":
            draft.line("total = saved if cell == 1 else total")
        elif obstacle == "written":
            draft.store(values.at("cell % 23"), draft.number("cell % 5"))

    with draft.loop("for i in range(n)", ordered=obstacle == "written" or draft.chance(0.2)):
        draft.line(f"total = {draft.number(start)}")
        with draft.maybe(0.4, "for again in range(2)"):
            draft.line("saved = total")
            with draft.block("for cell in range(m)"):
                if comes_first:
                    obstruct()
                with draft.maybe(0.3, "if cell % 3 != 1"):
                    draft.line(f"first = {firsts.at('i * m + cell')}")
                    with draft.block(f"for k in range(first, first + {counts.at('i * m + cell')} - 1)"):
                        draft.line(f"value = {draft.load(values.at(members.at('k')))}")
                        extra = draft.number(draft.pick(0, "k % 3", "cell % 2", "i"))
                        with draft.maybe(0.5, "if value > -2"):
                            draft.reduce("total", operator, f"(value + {extra})", atomic=False)
                if not comes_first:
                    obstruct()
        draft.store(out.at("i"), "total")
