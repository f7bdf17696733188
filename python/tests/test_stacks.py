"""Whatever the stack of the thread that compiles or launches, a kernel gives its answer or an exception."""

import resource
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import quadrants as qd

pytestmark = pytest.mark.cpu_only


def on_stack(kibibytes, function, *arguments):
    previous = threading.stack_size(kibibytes << 10)
    try:
        with ThreadPoolExecutor(1) as pool:
            return pool.submit(function, *arguments).result()
    finally:
        threading.stack_size(previous)


def test_a_sum_too_deep_for_one_thread_still_compiles_on_another(run_cell):
    total = run_cell(f"@qd.kernel\ndef total(a: int) -> int:\n    return {' + '.join(['a'] * 500)}\n")["total"]
    with pytest.raises((RecursionError, qd.QuadrantsCompilationError), match="stack of this thread"):
        on_stack(256, total, 3)
    assert total(3) == 1500


def test_brackets_are_parsed_on_a_larger_stack(run_cell):
    same = run_cell(f"@qd.kernel\ndef same(a: int) -> int:\n    return {'(' * 190}a{')' * 190}\n")["same"]
    assert on_stack(128, same, 3) == 3


def test_the_depth_of_a_tree_is_bounded():
    def use_tree(levels):
        x, node = qd.field(int), qd.root
        for _ in range(levels):
            node = node.dense(qd.i, 1)
        node.place(x)
        x[0] = 5
        return first(x)

    @qd.kernel
    def first(x: qd.template()) -> int:
        return x[0]

    assert on_stack(256, use_tree, 64) == 5
    with pytest.raises(qd.QuadrantsRuntimeError, match="64 nodes deep"):
        on_stack(256, use_tree, 65)


def test_ir_that_is_deep_once_inlined_compiles_on_a_small_stack(run_cell):
    """Each func is evaluated from the kernel, where the stack is shallow, and only inlining nests them."""
    tests = "".join(f"{'    ' * level}if x > {level}:\n" for level in range(1, 11))
    text = "@qd.func\ndef f0(x, out: qd.template()):\n    out[0] += x * x\n"
    for k in range(1, 13):
        text += f"@qd.func\ndef f{k}(x, out: qd.template()):\n{tests}{'    ' * 11}f{k - 1}(x * 1.0, out)\n"
    text += "x, y = (qd.field(float, 1, needs_grad=True) for _ in range(2))\n@qd.kernel\ndef run():\n"
    text += "    for i in x:\n" + "".join(f"        if x[i] > 0: f{k}(x[i], y)\n" for k in range(13))
    scope = run_cell(text)
    x, y, run = scope["x"], scope["y"], scope["run"]
    x[0], y.grad[0] = 20, 1
    on_stack(256, run)
    on_stack(256, run.grad)
    assert (y[0], x.grad[0]) == (13 * 400, 13 * 40)
    assert "scf.if" in on_stack(256, lambda: run.inspect().ir("simplified"))


def cyclic():
    items = [1]
    items.append(items)
    return items


def deep(wrap):
    value = 1
    for _ in range(50_000):
        value = wrap(value)
    return value


def own_member():
    struct = qd.Struct(a=1)
    struct.a = struct
    return struct


VALUES = {
    "cyclic list": cyclic,
    "cyclic struct": own_member,
    "deep list": lambda: deep(lambda inner: [inner]),
    "deep tuple": lambda: deep(lambda inner: (inner,)),
    "deep dict": lambda: deep(lambda inner: {"a": inner}),
}
USES = ["b = VALUE", "b = a + VALUE", "b = x[VALUE]", "b = VALUE if a else VALUE", "same(VALUE)", "print(VALUE)"]


@pytest.mark.parametrize("use", USES)
@pytest.mark.parametrize("value", VALUES)
def test_endless_data_is_refused_at_its_line(run_cell, value, use):
    scope = run_cell(f"@qd.func\ndef same(v):\n    return v\n@qd.kernel\ndef run(a: int):\n    {use}  # here\n")
    scope.update(VALUE=VALUES[value](), x=qd.field(int, 4))
    with pytest.raises(qd.QuadrantsCompilationError, match="# here"):
        on_stack(1024, scope["run"], 1)


def test_a_deep_struct_type_is_refused():
    nested = qd.i32
    for _ in range(20_000):
        nested = qd.types.struct(inner=nested)

    @qd.kernel
    def make():
        _value: nested

    with pytest.raises(qd.QuadrantsCompilationError, match="stack of this thread"):
        on_stack(512, make)


@qd.func
def picked(i):
    """1 if `i` is even, through a table of 128 KiB."""
    table = qd.Matrix.zero(qd.f64, 128, 128)
    table[i % 128, 5] = 1
    return int(table[i // 2 * 2 % 128, 5])


@pytest.mark.parametrize(("kibibytes", "tables"), [(256, 3), (8192, 140)])
def test_frames_larger_than_the_stack_of_the_caller_or_of_a_worker(kibibytes, tables, capsys):
    qd.init(cpu_max_num_threads=2, unrolling_limit=0, offline_cache=False, vectorize=False)

    @qd.kernel
    def count(out: qd.types.ndarray()):
        for i in out:
            for k in qd.static(range(tables)):
                out[i] += picked(i + k)
            print(i)

    out = np.zeros(6, np.int32)
    on_stack(kibibytes, count, out)
    assert out.tolist() == [sum((i + k) % 2 == 0 for k in range(tables)) for i in range(6)]
    assert sorted(capsys.readouterr().out.split()) == list("012345")


def test_threads_of_a_block_get_stacks_that_fit_their_frames():
    @qd.kernel
    def count(out: qd.types.ndarray()):
        qd.loop_config(block_dim=4)
        for i in out:
            for k in qd.static(range(12)):
                out[i] += picked(i * k)
                qd.simt.block.sync()

    out = np.zeros(8, np.int32)
    count(out)
    assert out.tolist() == [12, 6] * 4


@pytest.mark.parametrize("kibibytes", [256, 1024])
def test_recursion_with_large_frames_stops_in_time(kibibytes):
    @qd.real_func
    def evens(n: int) -> int:
        if n == 0:
            return 0
        return evens(n - 1) + picked(n) + picked(2 * n + 1) + picked(4 * n + 1)

    @qd.kernel
    def run(n: int) -> int:
        return evens(n)

    assert run(4) == 2
    with pytest.raises(RecursionError):
        on_stack(kibibytes, run, 10**6)


def test_no_memory_for_the_stacks_of_a_block():
    qd.init(cpu_max_num_threads=1)

    @qd.kernel
    def number(out: qd.types.ndarray()):
        qd.loop_config(block_dim=1024)
        for i in out:
            qd.simt.block.sync()
            out[i] = i

    def launch_with_little_room():
        limits = resource.getrlimit(resource.RLIMIT_AS)
        in_use = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (in_use + (200 << 20), limits[1]))
        try:
            number(out)
        finally:
            resource.setrlimit(resource.RLIMIT_AS, limits)

    out = np.zeros(1024, np.int32)
    number(out[:0])
    with pytest.raises(MemoryError, match="1024 stacks"):
        on_stack(1024, launch_with_little_room)  # a new thread has no stacks from earlier kernels
    number(out)
    np.testing.assert_array_equal(out, np.arange(1024))
