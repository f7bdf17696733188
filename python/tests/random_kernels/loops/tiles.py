"""Parallel loops of two or three dimensions that gain from tiles, at sizes that leave a remainder."""


def _points(draft, target, planes):
    """The head of a loop over `target`, which has the extents `n` and `m` after those of its planes."""
    names = ", ".join([*planes, "i", "j"])
    bounds = [*("2" for _ in planes), draft.pick("n", "n", "(1, n)", "n - 1"), draft.pick("m", "m", "(1, m)")]
    points = target.name if draft.chance(0.3) else f"qd.ndrange({', '.join(bounds)})"
    return f"for {names} in {points}"


def transpose(draft):
    draft.sizes = {"n": [0, 1, 3, 7, 16, 17, 35, 70], "m": [1, 3, 16, 17, 37, 70]}
    planes = ["p"] if draft.chance(0.2) else []
    extents = [2] * len(planes)
    source, target = draft.array(*extents, "m", "n + 1"), draft.array(*extents, "n", "m")
    with draft.loop(_points(draft, target, planes), ordered=False):
        value = draft.load(source.at(*planes, "j", draft.pick("i", "i", "i + 1", "n - i")))
        if draft.chance(0.3):
            value = draft.mix(value, draft.load(draft.array("n").at("i")))
        if draft.chance(0.15):
            with draft.block(f"if {draft.pick('i % 3 == 1', 'j > i')}"):
                draft.line("continue")
        with draft.maybe(0.25, f"if {draft.pick('i != 2', 'i < j', f'{value} > 0')}"):
            if draft.chance(0.25):
                draft.store(source.at(*planes, "j", "i"), draft.load(target.at(*planes, "i", "j")), "+=")
            else:
                draft.store(target.at(*planes, "i", "j"), value, draft.pick("=", "+="))
        if draft.chance(0.25):
            draft.reduce(draft.variable(0), "+", draft.number("(i + j) % 3"), atomic=True)


def product(draft):
    draft.sizes = {"n": [1, 3, 5, 9, 17, 35], "m": [1, 3, 16, 17, 37, 70]}
    depth = draft.pick(1, 3, 5)
    flip_left, flip_right = draft.pick(1, 1, -1), draft.pick(1, 1, -1)
    left, right = draft.array(*["n", depth][::flip_left]), draft.array(*[depth, "m"][::flip_right])
    target = draft.array("n", "m")
    term = f"{draft.load(left.at(*'ik'[::flip_left]))} * {draft.load(right.at(*'kj'[::flip_right]))}"
    bound = draft.pick(depth, f"qd.min({depth}, n)", f"qd.min({depth}, n)", f"i % {depth + 1}", f"j % {depth + 1}")
    in_place = draft.chance(0.3)
    with draft.loop(_points(draft, target, []), ordered=False):
        draft.line(f"total = {draft.number(1)}")
        with draft.block(f"for k in range({bound})"), draft.maybe(0.2, f"if k != {draft.pick('i', 'j')}"):
            if in_place:
                draft.store(target.at("i", "j"), term, "+=")
            else:
                draft.line(f"total += {term}")
        if not in_place:
            draft.store(target.at("i", "j"), "total", draft.pick("=", "+="))
