"""The disk cache skips the front end where it can, and is never stale."""

import collections
import dataclasses
import enum
import multiprocessing
import types
import typing

import numpy as np
import pytest

import quadrants as qd

SKIPPED, SAME_IR, COMPILED = "skipped", "same IR", "compiled"


@pytest.fixture
def restart(tmp_path, monkeypatch):
    """Forgets every compiled kernel, but for what is on the disk."""
    monkeypatch.setenv("QD_CHECK_CACHE", "0")
    arch = qd.cfg.arch

    def start(**options):
        qd.init(arch=arch, offline_cache=True, offline_cache_file_path=tmp_path, **options)

    start()
    return start


def route(kernel):
    times = kernel.compile_times()
    return SKIPPED if "cache" in times else COMPILED if "assembly" in times else SAME_IR


class Mode(enum.IntEnum):
    LOW = 1
    HIGH = 2


@typing.runtime_checkable
class HasSize(typing.Protocol):
    size: int


@dataclasses.dataclass
class Sized:
    size: int


@qd.func
def twice(x):
    return 2 * x


@qd.func
def thrice(x):
    return 3 * x


@pytest.mark.parametrize(
    ("expression", "first", "second"),
    [
        ("v", 2, 3),
        ("qd.cast(v / 2 + v // 2, float)", 3, 3.5),
        ("v.inner.size", *(types.SimpleNamespace(inner=types.SimpleNamespace(size=n)) for n in (2, 3))),
        ("v['k'][1]", {"k": [0, 2]}, {"k": [0, 3]}),
        ("v(1)", twice, thrice),
        ("v.value", Mode.LOW, Mode.HIGH),
        ("np.sum(v)", np.array([1, 2]), np.array([1, 3])),
        ("v.norm_sqr()", qd.Vector([1, 2]), qd.Vector([1, 3])),
        ("qd.cast(300, v)", qd.u8, qd.i16),
        ("v(1.0)", qd.exp, qd.sqrt),
        ("hasattr(v, 'size')", types.SimpleNamespace(), types.SimpleNamespace(size=1)),
        ("len(v)", [object()], [object(), object()]),
        ("len(v)", enum.Enum("Phase", "A B"), enum.Enum("Phase", "A B C")),
        ("sum([each.value for _, each in enumerate(v)])", enum.Enum("Phase", "A B"), enum.Enum("Phase", "A B C")),
        ("v['B'].value + v(1).value", enum.Enum("Phase", "A B"), enum.Enum("Phase", "B A")),
        ("(~v).value", enum.Flag("Side", "A B").A, enum.Flag("Side", "A B C").A),
        ("isinstance(v[0], v[1])", [types.SimpleNamespace(), HasSize], [types.SimpleNamespace(size=1), HasSize]),
        ("getattr(v, 'size', 5)", types.SimpleNamespace(), types.SimpleNamespace(size=1)),
        ("v[0] == v[1]", [Sized(1), Sized(1)], [Sized(1), Sized(2)]),
        ("qd.static(v[0] in v[1:])", [Sized(1), Sized(1)], [Sized(1), Sized(2)]),
        ("v(1).b", *(collections.namedtuple("Pair", "a b", defaults=[n]) for n in (2, 3))),
    ],
)
def test_what_the_kernel_read_is_checked(restart, run_cell, expression, first, second):
    scope = run_cell(f"import numpy as np\n@qd.kernel\ndef run() -> qd.f32:\n    return {expression}\n")
    results = []
    for value, expected in [(first, COMPILED), (second, COMPILED), (first, SKIPPED), (second, SKIPPED)]:
        restart()
        scope["v"] = value
        results.append(scope["run"]())
        assert route(scope["run"]) == expected
    assert results[0] != results[1] and results[2:] == results[:2]


state = [0]


def read_state():
    return state[0]


class Switch:
    def __bool__(self):
        return state[0] > 0


class Holder:
    def get(self):
        return state[0]


@pytest.mark.parametrize(
    ("expression", "value"),
    [
        ("v()", read_state),
        ("1 if qd.static(v) else 0", Switch()),
        ("v.get()", Holder()),
        ("sum(map(v, [0]))", lambda _: state[0]),
    ],
)
def test_other_python_code_runs_again(restart, run_cell, expression, value):
    scope = run_cell(f"@qd.kernel\ndef run() -> qd.i32:\n    return {expression}\n")
    scope["v"] = value
    for state[0], expected in [(0, COMPILED), (1, COMPILED), (0, SAME_IR)]:
        restart()
        assert (scope["run"](), route(scope["run"])) == (state[0], expected)


def test_an_option_that_the_kernel_reads_is_checked(restart):
    @qd.kernel
    def run() -> qd.i32:
        return qd.lang.impl.current_cfg().random_seed

    for seed, expected in [(1, COMPILED), (2, COMPILED), (1, SKIPPED)]:
        restart(random_seed=seed)
        assert (run(), route(run)) == (seed, expected)


def test_static_print_is_not_lost(restart, capsys):
    @qd.kernel
    def run():
        qd.static_print("compiling")

    for _ in range(2):
        restart()
        run()
        assert capsys.readouterr().out == "compiling\n"


def test_fields_are_found_again_with_their_aliasing(restart):
    @qd.data_oriented
    class Pair:
        def __init__(self, size, is_aliased):
            self.a = qd.field(qd.i32, size)
            self.b = self.a if is_aliased else qd.field(qd.i32, size)

        @qd.kernel
        def run(self) -> qd.i32:
            self.a.fill(1)
            self.b.fill(2)
            return self.a[0] * self.a.shape[0]

    for size, is_aliased, expected in [
        (4, 0, COMPILED),
        (4, 1, COMPILED),
        (5, 0, COMPILED),
        (4, 1, SKIPPED),
        (4, 0, SKIPPED),
    ]:
        restart()
        pair = Pair(size, is_aliased)
        assert (pair.run(), route(pair.run)) == (size * (1 + is_aliased), expected)
        assert pair.b.to_numpy().tolist() == [2] * size


@dataclasses.dataclass(frozen=True)
class Inner:
    data: qd.types.NDArray


@dataclasses.dataclass(frozen=True)
class Outer:
    inner: Inner
    out: qd.types.NDArray
    scale: qd.i32


@qd.kernel
def scale(state: Outer):
    for i in state.out:
        state.out[i] = state.inner.data[i] * state.scale


def test_members_of_arguments_are_read_at_each_launch(restart):
    for factor, dtype, expected in [(2, qd.i32, COMPILED), (3, qd.f32, COMPILED), (4, qd.i32, SKIPPED)]:
        restart()
        states = [Outer(Inner(qd.ndarray(dtype, n)), qd.ndarray(dtype, n), factor) for n in (3, 5)]
        for value in (1, 2):
            for each in states:
                each.inner.data.fill(value)
                scale(each)
                assert each.out.to_numpy().tolist() == [value * factor] * each.out.shape[0]
        assert route(scale) == expected


def test_options_and_edits(restart, run_cell):
    text = "@qd.kernel\ndef run() -> qd.f64:\n    x = 1.0\n    return x / 3\n"
    for prefix, options, expected in [
        ("", {}, COMPILED),
        ("", {"default_fp": qd.f64}, COMPILED),
        ("\n\n", {}, SAME_IR),
    ]:
        restart(**options)
        run = run_cell(prefix + text)["run"]
        assert (run(), route(run)) == (1 / 3 if options else np.float32(1 / 3), expected)


def compile_many(folder):
    qd.init(arch=qd.cpu, offline_cache=True, offline_cache_file_path=folder, offline_cache_max_size_of_files=12_000)

    @qd.kernel
    def run(n: qd.template()) -> qd.i32:
        return n * n

    return [run(n) for n in range(25)]


def test_processes_share_a_small_cache(tmp_path):
    with multiprocessing.get_context("fork").Pool(3) as pool:
        assert pool.map(compile_many, [tmp_path] * 6) == [[n * n for n in range(25)]] * 6
    assert 0 < sum(path.stat().st_size for path in (tmp_path / "kernels").iterdir()) < 24_000


def test_damaged_entries_are_misses(restart, tmp_path):
    @qd.kernel
    def run() -> qd.i32:
        return 5

    run()
    for path in (tmp_path / "kernels").iterdir():
        data = path.read_bytes()
        path.write_bytes(data[:-1] + bytes([data[-1] ^ 1]))
    restart()
    assert (run(), route(run)) == (5, COMPILED)


def test_an_interrupt_is_not_lost_at_any_read_of_a_warm_start(restart):
    reads_left = [float("inf")]

    @dataclasses.dataclass
    class State:
        size: qd.i32

        def __getattribute__(self, name):
            if name == "size":
                reads_left[0] -= 1
                if reads_left[0] == 0:
                    raise KeyboardInterrupt
            return object.__getattribute__(self, name)

    @qd.kernel
    def run(state: State) -> qd.i32:
        return state.size

    run(State(3))
    restart()
    reads_left[0] = 1000
    assert (run(State(3)), route(run)) == (3, SKIPPED)
    reads = 1000 - reads_left[0]
    assert reads > 1
    for read in range(1, reads + 1):
        restart()
        reads_left[0] = read
        with pytest.raises(KeyboardInterrupt):
            run(State(3))


def test_a_bounds_error_has_the_name_that_the_field_has_now(restart):
    @qd.kernel
    def read(x: qd.template(), i: qd.i32) -> qd.f32:
        return x[i]

    for name, expected in [("a", COMPILED), ("b", COMPILED), ("a", SKIPPED), ("", COMPILED), ("b", SKIPPED)]:
        restart(check_out_of_bound=True)
        with pytest.raises(qd.QuadrantsAssertionError, match=f"for {name or 'x'}, which"):
            read(qd.field(qd.f32, 4, name=name), 4)
        assert route(read) == expected


def test_names_that_cannot_reach_the_code_cost_no_compilation(restart, run_cell):
    source = """
{field} = qd.field(qd.i32, 4, name=given)
@qd.kernel
def fill():
    for {index} in {field}:
        {variable} = {index} + 1
        {field}[{index}] = {variable}
"""
    names, others = {"field": "x", "index": "i", "variable": "v"}, {"field": "y", "index": "j", "variable": "w"}
    for spelling, expected in [(names, COMPILED), (others, SAME_IR)]:
        restart()
        scope = run_cell(source.format(**spelling).replace("given", repr(spelling["variable"])))
        scope["fill"]()
        assert (scope[spelling["field"]][3], route(scope["fill"])) == (4, expected)

    @qd.kernel
    def touch(x: qd.template()):
        x[0] = 1

    for name, expected in [("a", COMPILED), ("b", SKIPPED)]:
        restart()
        touch(qd.field(qd.i32, 4, name=name))
        assert route(touch) == expected
