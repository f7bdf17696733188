"""What a beginner gets wrong. Each message says what to write, and names nothing private."""

import re
import textwrap

import pytest

PROGRAM = """import numpy as np
from quadrants.math import vec2, vec3
x, y = qd.field(qd.f32, 8), qd.field(qd.f32, 8)
grid, total = qd.field(qd.f32, (4, 4)), qd.field(qd.f32, ())
points = qd.Vector.field(3, qd.f32, 8)
Particle = qd.types.struct(mass=qd.f32, at=vec3)
particles = Particle.field(8)
count, numbers, table = 0, [1.0, 2.0], np.ones(8)

@qd.func
def double(v):
    return 2 * v

@qd.kernel
def scale(a: qd.types.NDArray[qd.f32, 1], by: qd.f32):
    a[0] *= by
"""

IN_A_KERNEL = [
    ("x[0] = undefined", "assign it before this line"),
    ("x[0] = sqrt(2.0)", "write qd.sqrt"),
    ("x[0] = math.pi", "put `import math`"),
    ("for i in x: x[i] = y", "index it first"),
    ("z = 1.0 + x", "index it first"),
    ("x[0] = qd.sqrt(x)", "index it first"),
    ("total += 1", "with [None]"),
    ("total[0] = 1", "is at [None]"),
    ("x[0, 0] = 1", "one index for each axis"),
    ("grid[0] = 1", "Give 1 more"),
    ("x[n / 2] = 1", "divide with //"),
    ("x[0] = vec3(1)", "Assign one entry"),
    ("x[0] = points[0][3]", "last index is 2"),
    ("x[0] = points[0].w", "use a longer vector"),
    ("x[0] = points[0].length()", "write .norm()"),
    ("x[0] = points[0].norm", "with parentheses"),
    ("x[0] = particles[0].mas", "Did you mean 'mass'"),
    ("x[0] = particles[0]", "take one of its members"),
    ("v = points[0] + vec2(1, 2)", "give both the same shape"),
    ("n = 3", "copy it to a variable"),
    ("for i in range(8): break", "serialize=True"),
    ("for i in x: return 1", "`continue` ends one iteration"),
    ("for i in n: pass", "write range(...)"),
    ("for i in range(x.shape): pass", "range(len(x))"),
    ("for i, v in enumerate(x): pass", "for i in range(len(a))"),
    ("for a, b in zip(x, y): pass", "for i in range(len(a))"),
    ("x[0] = sum(x)", "sum(a[i] for i in"),
    ("x[0] = np.sum(grid[n])", "sum(a[i] for i in"),
    ("x[0] = np.sum(points[0], axis=0)", "for one row pass"),
    ("x[0] = range(8)[n]", "start + index * step"),
    ("x[0] = np.sinc(x[1])", "write its formula"),
    ("x[0] = x.sum()", "Loop over its elements"),
    ("for i in grid: pass", "one name for each of its axes"),
    ("if n: b = 1\nx[0] = b", "Give it a first value"),
    ("for i in range(8): pass\nx[0] = i", "to keep a loop's index"),
    ("global count", "keep it in a field"),
    ("count += 1", "use a field or an array argument"),
    ("table[0] = 1.0", "use a field or an array argument"),
    ("x[0] = table[n]", "pass it to the kernel"),
    ("x[0] = 'one'", "use a number or an enum"),
    ("x[0] = {1: 2.0}[n]", "use `match`"),
    ("v = np.zeros(n)", "give it constants"),
    ("x[0] = double(1, 2)", "the parameters are (v)"),
    ("x[0] = double", "with parentheses"),
    ("scale(x, 2.0)", "make the callee a @qd.func"),
    ("x[0] = x.to_numpy()[0]", "Index it in a loop"),
    ("try: pass\nexcept Exception: pass", "test the condition with `if`"),
    ("raise ValueError", "write `assert"),
    ("yield n", "store the values in an array"),
    ("import math", "top of the file"),
    ("class A: pass", "@qd.dataclass"),
    ("del n", "leave out `del`"),
    ("x[0] = x[1] ^ 2", "A power is `**`"),
    ("x[0] = 1j * n", "qd.math.cmul"),
    ("if points[0] > 0: pass", "any(...) or all(...)"),
    ("x[0] = qd.sine(1.0)", "Did you mean 'sin'"),
    ("x[0] = x(1)", "square brackets"),
    ("x[0] = y[1](2)", "needs its `*`"),
    ("x[0] = y[1][2]", "leave out the last index"),
    ("a, b = points[0]", "one name for each"),
    ("x[1:n] = 0", "loop over range(first, end)"),
    ("x[0] = n is count", "Compare numbers with =="),
]

IN_PYTHON = [
    ("double(1.0)", "call it from a kernel"),
    ("scale(x, 2.0)", "qd.template()"),
    ("scale([1.0], 2.0)", "np.array(...)"),
    ("scale(table, 2.0)", "astype(np.float32)"),
    ("scale(table, factor=2)", "the parameters are (a, by)"),
    ("x[0.5]", "convert it with int"),
    ("x[1:3]", "to_numpy()"),
    ("total[0]", "is at [None]"),
    ("list(x)", "to_numpy()"),
    ("x.from_numpy(np.ones(3))", "reshape the source"),
    ("qd.field(8, qd.f32)", "a type such as qd.f32"),
    ("qd.field(qd.f32, 8.0)", "as in (4, 8)"),
    ("qd.field(qd.f32)[0]", "Give it a shape"),
    ("qd.Vector.field(qd.f32, 8)", "come before its type"),
    ("qd.Vector(1, 2, 3)", "write brackets"),
    ("x.grad[0]", "needs_grad=True"),
    ("qd.init(debugg=True)", "did you mean debug"),
    ("qd.random()", "call it from a kernel"),
    ("@qd.kernel\ndef k(a: list): pass", "or leave it out"),
    ("@qd.kernel\ndef k() -> int: pass\nk()", "remove the `->`"),
]


def message_of(run_cell, code: str, advice: str) -> str:
    with pytest.raises(Exception, match=re.escape(advice)) as caught:
        run_cell(f"{PROGRAM}{code}\n")
    assert not re.search(r"\b_+[A-Za-z]|\bExpr\b|quadrants[./]| at 0x", str(caught.value))
    return str(caught.value)


@pytest.mark.parametrize(("body", "advice"), IN_A_KERNEL)
def test_mistake_in_a_kernel(run_cell, body: str, advice: str) -> None:
    message = message_of(run_cell, f"@qd.kernel\ndef k(n: int):\n{textwrap.indent(body, '    ')}\nk(2)", advice)
    assert any(line in message for line in body.splitlines())


@pytest.mark.parametrize(("code", "advice"), IN_PYTHON)
def test_mistake_in_python(run_cell, code: str, advice: str) -> None:
    message_of(run_cell, code, advice)
