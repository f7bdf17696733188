"""Inner loops that run along a row: reductions, updates of each entry, and recurrences."""


def along_rows(draft):
    draft.sizes = {"n": [0, 1, 3, 16, 17, 70, 70, 300], "m": [1, 2, 5, 17]}
    source, target, totals = draft.array("m", "n + 1"), draft.array("m", "n + 1"), draft.array("m")
    with draft.loop("for i in range(m)", ordered=draft.chance(0.3)):
        for _ in range(draft.pick(1, 1, 2)):
            bounds = "n"
            if draft.chance(0.4):
                loaded = draft.integers("m", "n + 1").at("i")
                bounds = draft.pick(loaded, f"{loaded}, n")
            total, j = draft.name("t"), draft.name("j")
            operator, start = draft.reduction()
            draft.line(f"{total} = {draft.number(start)}")
            with draft.block(f"for {j} in range({bounds})"):
                column = draft.integers("n", "n + 1").at(j) if draft.chance(0.3) else j
                value = draft.load(source.at("i", column))
                with draft.maybe(0.3, f"if {draft.load(target.at('i', j))} > -2"):
                    draft.reduce(total, operator, value, atomic=False)
                if draft.chance(0.6):
                    own, following = (draft.load(target.at("i", at)) for at in (j, f"{j} + 1"))
                    written = target.at("i", draft.pick(j, j, j, f"{j} + 1"))
                    draft.store(written, draft.mix(draft.pick(own, own, own, following, total), value))
            draft.store(totals.at("i"), total, "+=")
            source, target = target, source
