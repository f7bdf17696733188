"""Random kernels whose iterations each work on one long row, compared with plain Python: random_rows.py FIRST COUNT.

The other generators make inner loops that are too short for a GPU to share among the lanes of a subgroup.
QD_ARCH names the back end.
"""

import linecache
import random
import sys

import numpy as np

import quadrants as qd

MARGIN = 2


def statement(rng, column):
    """`column` is the index of the inner loop around it, or else a fixed place."""

    def element():
        shift = rng.choices([0, -1, MARGIN], [12, 1, 1])[0]
        return f"{rng.choice('abc')}[i, {rng.choices([column, 'n - 1'], [12, 1])[0]} + {shift}]"

    def term():
        return rng.choices([element(), column, "i", "k", rng.choice("st")], [16, 4, 2, 4, 1])[0]

    value = f"(({term()} {rng.choice('+-^&|')} {term()}) & 255)"
    forms = [
        f"{element()} = {value}",
        f"{element()} += {value}",
        f"s += {value}",
        f"t = max(t, {value})",
        f"total[0] += {value}" if column != "j" else f"s -= {value}",
        f"k = {value}" if column != "j" else f"s += {value} * k",
    ]
    return rng.choice(["", "", f"if {value} > 90: "]) + rng.choice(forms)


def source(rng):
    lines = ["def run(a: Array, b: Array, c: Array, total: Array, n: int):", " for i in range(a.shape[0]):"]
    lines.append("  s, t, k = i, 3, a[i, 5] & 15")
    for _ in range(rng.randint(1, 3)):
        lines += [f"  {statement(rng, rng.choice(['1', '40', 'n - 1']))}" for _ in range(rng.randint(0, 2))]
        lines.append(f"  for j in range({rng.choice([1, 2, 35])}, n):")
        lines += [f"   {statement(rng, 'j')}" for _ in range(rng.randint(1, 3))]
    return "\n".join([*lines, "  c[i, 0] = s ^ t", ""])


def check(seed):
    rng, name = random.Random(seed), f"<rows {seed}>"
    text, scope = source(rng), {"Array": qd.types.NDArray}
    linecache.cache[name] = len(text), None, text.splitlines(True), name
    exec(compile(text, name, "exec"), scope)
    kernel = qd.kernel(scope["run"])
    for is_aliased in (False, True):
        shape = rng.randint(1, 6), rng.choice([60, 300, 611])
        start = [*np.random.default_rng(seed).integers(0, 256, (3, *shape), np.int32), np.zeros(1, np.int32)]
        expected, found = ([array.copy() for array in start] for _ in range(2))
        for run, (a, b, c, total) in ((scope["run"], expected), (kernel, found)):
            run(a, a if is_aliased else b, c, total, shape[1] - MARGIN)
        assert all(map(np.array_equal, expected, found)), f"seed {seed}, {is_aliased=}:\n{text}"


if __name__ == "__main__":
    first, count = map(int, sys.argv[1:])
    qd.init(enable_fallback=False, gpu_teams=True)
    for seed in range(first, first + count):
        check(seed)
    print(f"{count} kernels agree")
