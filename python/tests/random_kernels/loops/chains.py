"""Chains of light loops over the same arrays, which may be fused or are one small change away from that."""


def chain(draft):
    draft.sizes = {"n": [0, 1, 3, 17, 17, 40, 70], "m": [1, 3, 17, 37]}
    names, sizes = draft.pick(("i", "n"), ("i", "n"), ("ij", "mn"))
    vector = draft.chance(0.2)
    extents = [f"{size} + 4" for size in sizes]
    arrays = [draft.array(*extents, *[2] * vector, vector=vector) for _ in range(draft.pick(2, 3, 3, 4))]
    totals = draft.array(2)

    def at(array, shifts):
        index = [f"{name} + {1 + shift}" for name, shift in zip(names, shifts, strict=True)]
        return array.at(*index, *[draft.pick(0, 1)] * vector)

    def place(array, strays):
        """The iteration's own element, or with the probability `strays` another's."""
        if not draft.chance(strays):
            return at(array, [0] * len(names))
        if draft.chance(0.25):
            return array.at(*(draft.pick(name, 2) for name in names), *[0] * vector)
        return at(array, [draft.pick(-1, 0, 1) for _ in names])

    def bounds(margins):
        ranges = [f"({draft.pick(0, 1)}, {size} + {draft.pick(0, 1)})" if margins else size for size in sizes]
        return f"qd.ndrange({', '.join(ranges)})" if len(names) > 1 else f"range({ranges[0].strip('()')})"

    margins = draft.chance(0.4)
    for _ in range(draft.pick(2, 2, 3, 4)):
        with draft.loop(f"for {', '.join(names)} in {bounds(margins)}", ordered=False):
            target, *sources = draft.rng.sample(arrays, len(arrays))
            value = draft.mix(*(draft.load(place(draft.pick(*sources), 0.25)) for _ in range(2)))
            # A loop over one array has no race, whichever arguments overlap.
            if draft.chance(0.4):
                sources, value = [target], draft.mix(draft.load(place(target, 0)), draft.number("i % 3"))
            with draft.maybe(0.2, f"if {draft.load(place(sources[0], 0))} > 0"):
                if draft.chance(0.15):
                    draft.reduce(draft.variable(0), "+", draft.number(f"1 if {value} > 0 else 0"), atomic=True)
                elif draft.chance(0.1):
                    draft.store(totals.at(0), draft.number(f"1 if {value} > 0 else 0"), "+=")
                else:
                    value = draft.mix(value, draft.load(totals.at(0))) if draft.chance(0.1) else value
                    shifts = [draft.pick(*[0] * 9, 1) for _ in names]
                    draft.store(at(target, shifts), value, draft.pick("=", "=", "+="))
        if draft.chance(0.1):
            draft.store(arrays[0].at(*[2] * len(names), *[0] * vector), draft.number(3))
