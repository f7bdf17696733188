"""Finding one of many versions of a kernel takes a few tries, and finds the right one."""

import dataclasses
import gc
import types

import pytest

import quadrants as qd

VERSIONS = 24


class Counted:
    """Each version that is tried reads `probe`, before it looks at anything else."""

    probe_reads = 0

    @property
    def probe(self):
        self.probe_reads += 1
        return self.array


@qd.data_oriented
class Holder(Counted):
    def __init__(self):
        self.array = qd.ndarray(qd.i32, 1)

    @qd.kernel
    def first(self) -> qd.i32:
        return self.probe[0] + self.item[0]

    @qd.kernel
    def length(self) -> qd.i32:
        return self.probe[0] + self.item[0].n

    @qd.kernel
    def setting(self) -> qd.i32:
        return self.probe[0] + self.item.number + self.item.array[0]

    @qd.kernel
    def total(self) -> qd.i32:
        total = self.probe[0]
        for field in qd.static(self.item):
            total += field[0]
        return total


def field_of(number):
    field = qd.field(qd.i32, 1)
    field[0] = number
    return field


def compile_seconds():
    return qd.lang.impl.get_runtime().get_total_compilation_time()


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
    holder.item, holder.probe_reads = item, 0
    return getattr(holder, method)(), holder.probe_reads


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
    def first(holder: qd.template(), state: State) -> qd.i32:
        return holder.probe[0] + state.field[0]

    holder, states = Holder(), [State(field_of(number)) for number in range(VERSIONS)]
    for _ in range(2):
        holder.probe_reads = 0
        assert [first(holder, state) for state in states] == list(range(VERSIONS))
    assert VERSIONS <= holder.probe_reads <= 4 * VERSIONS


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
