"""Programs that grow in one way each, for growth.py."""

import textwrap
from collections.abc import Callable

HEADER = """\
import dataclasses
import numpy as np
import quadrants as qd

Reals = qd.types.ndarray(qd.f32, 1)
x, y = np.ones(8192, np.float32), np.zeros(8192, np.float32)
"""
Shape = Callable[[int], str]
SHAPES: dict[str, tuple[Shape, int]] = {}


def shape(size: int) -> Callable[[Shape], Shape]:
    """Registers a function that gives the text of a program with a `run()`, and the smaller size to try it at."""
    return lambda function: SHAPES.setdefault(function.__name__, (function, size))[0]


def repeat(count: int, text: str) -> str:
    """Lines in which `#` counts from 0, and `$` from 1."""
    return "\n".join(text.replace("#", str(k)).replace("$", str(k + 1)) for k in range(count))


def indent(text: str, levels: int = 1) -> str:
    return textwrap.indent(text, "    " * levels)


def kernel(body: str, before: str = "") -> str:
    work = f"@qd.kernel\ndef work(x: Reals, y: Reals, n: int):\n{indent(body)}"
    return f"{before}\n{work}\ndef run():\n    work(x, y, 3)\n"


def in_loop(body: str, before: str = "") -> str:
    """A kernel whose parallel loop takes `v` from `x`, runs the body, and stores `v` in `y`."""
    return kernel(f"for i in range(n):\n    v = x[i]\n{indent(body)}\n    y[i] = v", before)


def gradient(body: str) -> str:
    arrays = "x, y = (qd.ndarray(qd.f32, 8192, needs_grad=True) for _ in 'xy')"
    return in_loop(body, arrays).replace("    work(x", "    work.grad(x")


@shape(500)
def statements(n: int) -> str:
    return in_loop(repeat(n, "v = v * v + #"))


@shape(200)
def unrolled_loads(n: int) -> str:
    return in_loop(f"for k in qd.static(range({n})):\n    v = v * 0.5 + x[i + k]")


@shape(150)
def unrolled_stores(n: int) -> str:
    return kernel(f"for k in qd.static(range({n})):\n    y[k] = x[k] * n")


@shape(100)
def unrolled_stores_in_loop(n: int) -> str:
    return in_loop(f"for k in qd.static(range({n})):\n    y[i * {n} + k] = v * k").replace("y, 3", "y, 1")


@shape(60)
def unrolled_sines(n: int) -> str:
    return in_loop(f"for k in qd.static(range({n})):\n    v = qd.sin(v + k)")


@shape(100)
def branches_in_a_row(n: int) -> str:
    return in_loop(repeat(n, "if v > x[#]:\n    y[i + #] = v\n    v -= 1"))


@shape(25)
def elif_chain(n: int) -> str:
    return in_loop("if v < 0:\n    v = 0\n" + repeat(n, "elif v < x[#]:\n    v = x[i + #]"))


@shape(9)
def nested_branches(n: int) -> str:
    return in_loop("\n".join(indent(f"if v > x[i + {k}]:\n    v = v * v - {k}", k) for k in range(n)))


@shape(4)
def nested_loops(n: int) -> str:
    funcs = repeat(n, "@qd.func\ndef f$(v, n):\n    for j in range(n):\n        v = f#(v, n) * 0.5 + j\n    return v")
    return in_loop(f"v = f{n}(v, int(v))", "@qd.func\ndef f0(v, n):\n    return v + 1\n" + funcs)


@shape(9)
def call_depth(n: int) -> str:
    body = indent(repeat(30, "v = v * v + #"))
    funcs = repeat(n, f"@qd.func\ndef f$(v):\n{body}\n    return f#(v) + 1")
    return in_loop(f"v = f{n}(v)", "@qd.func\ndef f0(v):\n    return v\n" + funcs)


@shape(100)
def distinct_funcs(n: int) -> str:
    return in_loop(repeat(n, "v = f#(v)"), repeat(n, "@qd.func\ndef f#(v):\n    return v * v + #"))


@shape(30)
def real_funcs(n: int) -> str:
    funcs = repeat(n, "@qd.real_func\ndef f#(v: float) -> float:\n    return v * v + #")
    return in_loop(repeat(n, "v = f#(v)"), funcs)


@shape(40)
def continues(n: int) -> str:
    return in_loop(repeat(n, "if v > x[i + #]:\n    continue\nv = v * v - #"))


@shape(40)
def breaks(n: int) -> str:
    return in_loop("for j in range(n):\n" + indent(repeat(n, "if v > x[j + #]:\n    break\nv = v * v - #")))


@shape(40)
def returns(n: int) -> str:
    body = indent(repeat(n, "if v < #:\n    return v\nv = v * v - #"))
    return in_loop("v = f(v)", f"@qd.real_func\ndef f(a: float) -> float:\n    v = a\n{body}\n    return v")


@shape(20)
def top_level_loops(n: int) -> str:
    return kernel(repeat(n, "for i in range(n):\n    y[i] += x[i] * #"))


@shape(30)
def serial_loops_in_a_row(n: int) -> str:
    return in_loop(repeat(n, "for j in range(n):\n    v = v * x[j] + #"))


@shape(20)
def divergent_loops_in_a_row(n: int) -> str:
    return in_loop(repeat(n, "while v > $:\n    v *= 0.5\nv += x[i + #]"))


@shape(30)
def variables_live_across_branches(n: int) -> str:
    start, total = repeat(n, "a# = v + #"), repeat(n, "v += a#")
    return in_loop(f"{start}\n" + repeat(n, "if x[i + #] > 0:\n    a# = a# * v") + f"\n{total}")


@shape(50)
def variables_carried_by_a_loop(n: int) -> str:
    update = indent(repeat(n, "a# = a# * x[j] + a$"))
    return in_loop(repeat(n + 1, "a# = v + #") + f"\nfor j in range(n):\n{update}\nv = a0")


@shape(40)
def reductions_in_one_loop(n: int) -> str:
    return kernel(f"for i in range(n):\n    for k in qd.static(range({n})):\n        y[k] += x[i] * k")


@shape(100)
def scattered_atomics(n: int) -> str:
    return kernel(f"for i in range(n):\n    for k in qd.static(range({n})):\n        y[int(x[i]) + k] += x[i] * k")


@shape(100)
def prints(n: int) -> str:
    return kernel("if n < 0:\n" + indent(repeat(n, "print('at #', x[#])")))


@shape(50)
def checked_accesses(n: int) -> str:
    return in_loop(repeat(n, "v = v * 0.5 + x[i + #]"), "qd.init(debug=True, offline_cache=False)")


@shape(50)
def random_numbers(n: int) -> str:
    return in_loop(repeat(n, "v = v * 0.5 + qd.random()"))


@shape(100)
def gradient_of_statements(n: int) -> str:
    return gradient(repeat(n, "v = v * v + x[i + #]"))


@shape(20)
def gradient_of_branches(n: int) -> str:
    return gradient(repeat(n, "if v > #:\n    v = v * x[i + #]"))


@shape(10)
def gradient_of_taped_loops(n: int) -> str:
    return gradient(repeat(n, "for j in range(n):\n    v = v * v + #"))


@shape(5)
def gradient_of_breaks(n: int) -> str:
    return gradient("for j in range(n):\n" + indent(repeat(n, "if v > #:\n    break\nv = v * v - #")))


@shape(50)
def scalar_arguments(n: int) -> str:
    parameters = ", ".join(f"a{k}: float" for k in range(n))
    body = indent(repeat(n, "y[0] = y[0] * a# + 1"))
    return f"@qd.kernel\ndef work(y: Reals, {parameters}):\n{body}\ndef run():\n    work(y, *[0.5] * {n})"


@shape(40)
def dataclass_arrays(n: int) -> str:
    members, body = indent(repeat(n, "a#: Reals")), indent(repeat(n, "s.a#[i] += #"), 2)
    return (
        f"@dataclasses.dataclass\nclass State:\n{members}\n"
        f"state = State(*(qd.ndarray(qd.f32, 8) for _ in range({n})))\n"
        f"@qd.kernel\ndef work(s: State):\n    for i in range(8):\n{body}\ndef run():\n    work(state)"
    )


@shape(50)
def struct_members(n: int) -> str:
    before = f"Wide = qd.types.struct(**{{f'm{{k}}': qd.f32 for k in range({n})}})\ncells = Wide.field(shape=64)"
    return in_loop("cells[i] = cells[i + 8]", before)


@shape(50)
def fields_in_one_kernel(n: int) -> str:
    before = f"fields = [qd.field(qd.f32, 64) for _ in range({n})]"
    return in_loop(f"for k in qd.static(range({n})):\n    v += fields[k][i]", before)


@shape(10)
def sparse_accesses(n: int) -> str:
    before = "cells = qd.field(qd.f32)\nqd.root.pointer(qd.i, 64).dense(qd.i, 16).place(cells)"
    return in_loop(repeat(n, "cells[i + #] += v"), before)


@shape(100)
def local_vector_arithmetic(n: int) -> str:
    return in_loop(f"a = qd.Vector([x[k] for k in range({n})])\nb = a * v + a\nv = b.dot(a)")


@shape(200)
def local_table_copies(n: int) -> str:
    return in_loop(f"a = qd.Vector.zero(qd.f32, {n})\na[int(v)] = v\nb = a\nb[i] += 1\nv = b[n] + a[n]")


@shape(400)
def sum_of_a_local_table(n: int) -> str:
    return in_loop(f"a = qd.Vector.zero(qd.f32, {n})\na[int(v)] = v\nv = a.sum()")


@shape(150)
def scaling_of_a_local_table(n: int) -> str:
    return in_loop(f"a = qd.Vector.zero(qd.f32, {n})\na[int(v)] = v\na = a * 2 + v\nv = a[n]")


@shape(400)
def entries_of_a_matrix_field(n: int) -> str:
    return in_loop("v = cells[i][n]", f"cells = qd.Vector.field({n}, qd.f32, 8)")


@shape(800)
def matrix_product_multiplications(n: int) -> str:
    side = round(n ** (1 / 3))
    rows = f"[[x[i + r + c * {side}] for c in range({side})] for r in range({side})]"
    return in_loop(f"a = qd.Matrix({rows})\nv = (a @ a).norm()")


@shape(10)
def block_barriers(n: int) -> str:
    steps = repeat(n, "s[i % 32] = v\nqd.simt.block.sync()\nv += s[(i + $) % 32]\nqd.simt.block.sync()")
    body = f"v = x[i]\ns = qd.simt.block.SharedArray(32, qd.f32)\n{steps}\ny[i] = v"
    return kernel(f"qd.loop_config(block_dim=32)\nfor i in range(32):\n{indent(body)}")


@shape(15)
def kernels_in_one_file(n: int) -> str:
    kernels = repeat(n, "@qd.kernel\ndef work#(a: int) -> int:\n    return a + #")
    return f"{kernels}\ndef run():\n" + indent(repeat(n, "assert work#(1) == $"))


@shape(15)
def specialisations(n: int) -> str:
    work = "@qd.kernel\ndef work(k: qd.template()) -> int:\n    return k + 1"
    return f"{work}\ndef run():\n    for k in range({n}):\n        assert work(k) == k + 1"


@shape(60)
def launches_on_fields_as_tensors(n: int) -> str:
    """The versions are compiled beforehand, so this times only the search for them."""
    work = "@qd.kernel\ndef work(cells: qd.Tensor):\n    cells[0] += 1"
    fields = f"fields = [qd.field(qd.i32, 4) for _ in range({n})]\nfor field in fields:\n    work(field)"
    return f"{work}\n{fields}\ndef run():\n    for field in fields * 40:\n        work(field)"


@shape(150)
def or_chain(n: int) -> str:
    return kernel("y[0] = " + " or ".join(f"n == {-k}" for k in range(n)))


@shape(300)
def entries_in_one_print(n: int) -> str:
    return kernel(f"if n < 0:\n    print(qd.Vector([x[k] for k in range({n})]))")


@shape(1000)
def fields_made_and_read(n: int) -> str:
    body = f"fields = []\nfor k in range({n}):\n    fields.append(qd.field(qd.i32, 4))\n    fields[k][0] = k"
    return f"def run():\n{indent(body)}"


@shape(500)
def fields_in_one_tree(n: int) -> str:
    return (
        f"def run():\n    builder, fields = qd.FieldsBuilder(), [qd.field(qd.i32) for _ in range({n})]\n"
        "    for field in fields:\n        builder.dense(qd.i, 4).place(field)\n"
        "    builder.finalize()\n    for field in fields:\n        field[0] = 1"
    )
