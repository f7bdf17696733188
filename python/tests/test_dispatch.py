"""`perf_dispatch`, against a clock that the implementations advance."""

import pytest

import quadrants as qd
from quadrants._session import dispatch


@pytest.fixture
def contest(monkeypatch):
    def make(**options):
        now, costs = [0.0], {"a": 1, "b": 2}
        monkeypatch.setattr(dispatch.time, "perf_counter", lambda: now[0])

        @qd.perf_dispatch(get_geometry_hash=lambda size: size, **options)
        def work(size): ...

        def spend(name):
            now[0] += costs[name]
            return name

        @work.register
        def a(size):
            return spend("a")

        @work.register(is_compatible=lambda size: size > 0)
        def b(size):
            return spend("b")

        return work, costs

    return make


def test_the_fastest_wins_until_the_next_trial(contest):
    work, costs = contest(repeat_after_count=3)
    assert "".join(work(1) for _ in range(7)) == "ababaaa"
    costs["b"] = 0
    assert "".join(work(1) for _ in range(4)) == "abbb"
    assert "".join(work(2) for _ in range(2)) + work(0) == "aba"


def test_one_can_be_forced(contest, monkeypatch):
    monkeypatch.setenv("QD_PERFDISPATCH_FORCE", "other:a,work:b")
    work, _ = contest()
    assert [work(1), work(1), work(0)] == ["b", "b", "a"]


def test_kernels_as_implementations():
    @qd.perf_dispatch(get_geometry_hash=lambda x: 0)
    def double(x): ...

    @double.register
    @qd.kernel
    def add(x: qd.i32) -> qd.i32:
        return x + x

    assert double(4) == add(4) == 8
    with pytest.raises(qd.QuadrantsSyntaxError, match="above"):
        qd.kernel(add)
    with pytest.raises(qd.QuadrantsSyntaxError, match="MISMATCH"):
        double.register(lambda y: y)
