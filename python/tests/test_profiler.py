"""The profiler's records and trace, and the names that `perf` gets."""

import json
import os
from pathlib import Path

import pytest

import quadrants as qd


@qd.kernel(graph=True)
def relax(x: qd.types.NDArray, left: qd.types.NDArray):
    for i in x:
        x[i] = i
    while qd.graph.do_while(left):
        for i in x:
            x[i] *= 0.5
        left[()] -= 1


def launch(rounds):
    left = qd.ndarray(qd.i32, ())
    left[()] = rounds
    relax(qd.ndarray(qd.f32, 64), left)


@pytest.fixture
def two_launches():
    qd.init(kernel_profiler=True, cpu_max_num_threads=2)
    launch(1)
    qd.profiler.clear_kernel_profiler_info()
    launch(2)
    launch(3)


def test_each_run_of_a_task_has_its_line(two_launches, capsys):
    records, lines = qd.profiler.records(), Path(__file__).read_text().splitlines()
    assert [record.task for record in records] == [0, 1, 2, 1, 2, 0, 1, 2, 1, 2, 1, 2]
    assert [lines[record.line].strip() for record in records[:2]] == ["x[i] = i", "x[i] *= 0.5"]
    assert lines[records[2].line - 1].strip() == "left[()] -= 1"
    assert all(record.seconds > 0 and record.file == __file__ for record in records)

    statistics = qd.profiler.query_kernel_profiler_info("relax")
    assert statistics.counter == 2 and qd.profiler.query_kernel_profiler_info("other").counter == 0
    assert statistics.min + statistics.max == pytest.approx(1000 * qd.profiler.get_kernel_profiler_total_time())
    qd.profiler.print_kernel_profiler_info()
    rows = [row.split() for row in capsys.readouterr().out.splitlines()[1:-1]]
    assert {row[-2]: row[2] for row in rows} == {"relax.0": "2", "relax.1": "5", "relax.2": "5"}
    qd.profiler.print_kernel_profiler_info("trace")
    assert capsys.readouterr().out.count("test_profiler.py:") == len(records)


def test_the_trace_nests_tasks_in_launches(two_launches, tmp_path):
    qd.profiler.export_trace(tmp_path / "trace.json")
    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    assert [event["cat"] for event in events] == ["kernel", *["task"] * 5, "kernel", *["task"] * 7]
    whole, *parts = events[:6]
    edges = [whole["ts"], *(time for part in parts for time in (part["ts"], part["ts"] + part["dur"]))]
    assert edges == sorted(edges) and edges[-1] == pytest.approx(whole["ts"] + whole["dur"], abs=1e-4)


def test_a_cached_kernel_is_listed_at_its_own_lines(run_cell):
    for gap in (0, 3):
        qd.init(kernel_profiler=True)
        source = "\n" * gap + "@qd.kernel\ndef fill(x: qd.types.NDArray):\n for i in x: x[i] = 1\n"
        run_cell(source)["fill"](qd.ndarray(qd.i32, 4))
        assert [record.line for record in qd.profiler.records()] == [gap + 3]


def test_nothing_is_recorded_unless_asked_for():
    launch(1)
    assert qd._core.take_timings() == []


def test_memory(capsys):
    arrays = [qd.ndarray(qd.f32, 1000), qd.Vector.field(3, qd.i16, 10)]
    qd.profiler.print_memory_profiler_info()
    assert capsys.readouterr().out.split() == ["fields", "60", "bytes", "ndarrays", "4,000", "bytes"]
    del arrays


@pytest.mark.cpu_only
def test_perf_is_told_where_each_task_is(monkeypatch):
    qd.init(cpu_max_num_threads=2)
    monkeypatch.setenv("QD_PERF_MAP", "1")
    launch(1)
    path = Path(f"/tmp/perf-{os.getpid()}.map")
    entries = {name: int(start, 16) for start, _, name in map(str.split, path.read_text().splitlines())}
    path.unlink()
    maps = [line.split() for line in Path("/proc/self/maps").read_text().splitlines()]
    code = [range(*(int(end, 16) for end in entry[0].split("-"))) for entry in maps if "x" in entry[1]]
    assert all(any(entries[f"qd::relax.{task}"] in addresses for addresses in code) for task in range(3))
