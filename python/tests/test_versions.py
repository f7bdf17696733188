"""Finding one of many versions of a kernel takes a few tries, and finds the right one."""

import dataclasses
import enum
import gc
import types

import pytest

import quadrants as qd
from quadrants._frontend import keys

VERSIONS = 24


class Probe:
    """The number 0, which counts the versions that are tried. Each converts it before it looks at any member."""

    ndim = 0
    reads = 0

    def item(self):
        self.reads += 1
        return 0


@qd.data_oriented
class Holder:
    @qd.kernel
    def first(self, probe: qd.i32) -> qd.i32:
        return probe + self.item[0]

    @qd.kernel
    def length(self, probe: qd.i32) -> qd.i32:
        return probe + self.item[0].n

    @qd.kernel
    def setting(self, probe: qd.i32) -> qd.i32:
        return probe + self.item.number + self.item.array[0]

    @qd.kernel
    def total(self, probe: qd.i32) -> qd.i32:
        total = probe
        for field in qd.static(self.item):
            total += field[0]
        return total


def field_of(number):
    field = qd.field(qd.i32, 1)
    field[0] = number
    return field


def compile_seconds():
    return qd.lang.impl.get_runtime().prog.get_total_compilation_time()


def pairs():
    tens, units = [field_of(5 * digit) for digit in range(5)], [field_of(digit) for digit in range(5)]
    return lambda number: [tens[number // 5], units[number % 5]]


def lists():
    one = field_of(1)
    return lambda number: [one] * number


def settings(number):
    return types.SimpleNamespace(number=number, array=qd.ndarray(qd.i32, 1))


KINDS = {
    "fields": ("first", lambda: field_of),
    "array types": ("length", lambda: lambda number: qd.Vector.ndarray(number, qd.i32, 1)),
    "constants in holders": ("setting", lambda: settings),
    "pairs of fields": ("total", pairs),
    "lengths of lists": ("total", lists),
}


def call(holder, method, item):
    """The result, and how many versions were tried."""
    holder.item, probe = item, Probe()
    return getattr(holder, method)(probe), probe.reads


@pytest.mark.filterwarnings("ignore:.*entries")
@pytest.mark.parametrize("kind", KINDS)
def test_a_member_selects_its_version_in_a_few_tries(kind):
    (method, maker), holder = KINDS[kind], Holder()
    make = maker()
    items = {number: make(number) for number in range(1, VERSIONS + 1)}
    assert [call(holder, method, item)[0] for item in items.values()] == list(items)
    before = compile_seconds()
    results, tries = zip(*(call(holder, method, item) for item in items.values()), strict=True)
    assert list(results) == list(items)
    assert min(tries) >= 1 and max(tries) <= 6
    assert compile_seconds() == before


@pytest.mark.parametrize("frozen", [False, True])
def test_a_dataclass_selects_its_version_in_a_few_tries(frozen):
    @dataclasses.dataclass(frozen=frozen)
    class State:
        field: qd.Template

    @qd.kernel
    def first(probe: qd.i32, state: State) -> qd.i32:
        return probe + state.field[0]

    states = [State(field_of(number)) for number in range(VERSIONS)]
    for _ in range(2):
        probe = Probe()
        assert [first(probe, state) for state in states] == list(range(VERSIONS))
    assert VERSIONS <= probe.reads <= 4 * VERSIONS


def test_the_others_are_found_after_versions_die():
    holder, fields = Holder(), {number: field_of(number) for number in range(VERSIONS)}
    for field in fields.values():
        call(holder, "first", field)
    before = compile_seconds()
    del fields[0], fields[1], fields[7]
    gc.collect()
    for _ in range(2):
        results, tries = zip(*(call(holder, "first", field) for field in fields.values()), strict=True)
        assert list(results) == list(fields)
    assert max(tries) <= 4
    assert compile_seconds() == before


@pytest.mark.filterwarnings("ignore:A dataclass for")
def test_a_record_of_settings_is_walked_again_only_when_it_changes(monkeypatch):
    Mode = enum.IntEnum("Mode", ["SLOW", "FAST"])

    @dataclasses.dataclass
    class Settings:
        scale: object = 1
        mode: Mode = Mode.SLOW
        name: str = "a"
        table: object = None

    @qd.kernel
    def run(settings: qd.template()) -> qd.f64:
        extra = settings.table[0] if qd.static(settings.table is not None) else 0
        return (qd.i32(2**31 - 1) + settings.scale) * settings.mode + extra

    settings = Settings()
    assert [run(settings), run(settings)] == [-(2**31)] * 2
    with monkeypatch.context() as patch:
        patch.setattr(keys, "instance_attributes", None)
        assert run(settings) == -(2**31)
    settings.scale = 1.0
    assert [run(settings), run(settings)] == [2**31] * 2
    settings.mode = Mode.FAST
    assert [run(settings), run(settings), run(Settings())] == [2**32, 2**32, -(2**31)]
    settings.table = [0]
    assert run(settings) == 2**32
    settings.table[0] = 1024
    assert run(settings) == 2**32 + 1024
