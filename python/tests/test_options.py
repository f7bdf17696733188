"""The options and variables that show what the compiler does, or change what it may do."""

import re

import pytest

import quadrants as qd


@qd.kernel
def triple(amount: qd.i32) -> qd.i32:
    return 3 * amount


def test_print_ir_shows_each_stage_even_of_a_cached_kernel(capsys):
    triple(1)
    qd.init(qd.cfg.arch, print_ir=True)
    assert triple(2) == triple(2) == 6
    printed = capsys.readouterr().out
    assert re.findall(r"^// triple: (\w+)", printed, re.M) == triple.inspect(2).stages[:6]
    assert "qd.param @amount" in printed and "qd.task" in printed


@pytest.mark.cpu_only
def test_one_text_can_be_asked_for(capsys):
    qd.init(print_kernel_asm=True)
    triple(2)
    assert capsys.readouterr().out == f"// triple: assembly\n{triple.inspect(2).assembly()}\n"


def test_a_tape_shows_the_recorded_kernel_and_its_gradient(capsys):
    qd.init(qd.cfg.arch, print_preprocessed_ir=True)
    x, loss = (qd.field(qd.f32, (), needs_grad=True) for _ in range(2))

    @qd.kernel
    def square():
        loss[None] = x[None] ** 2

    x[None] = 3
    with qd.ad.Tape(loss):
        square()
    assert x.grad[None] == 6
    assert re.findall(r"^// (square\w*):", capsys.readouterr().out, re.M) == ["square_recorded", "square_grad"]


def test_dumped_ir_can_be_compiled_again(monkeypatch, tmp_path, capsys):
    monkeypatch.setenv("QD_DUMP_IR", "1")
    monkeypatch.setenv("QD_DEBUG_DUMP_PATH", str(tmp_path / "ir"))
    qd.init(qd.cfg.arch)
    triple(2)
    (dumped,) = tmp_path.glob("ir/*_triple/2_tasks.mlir")
    assert triple.inspect(5).compile(dumped.read_text(), after="tasks")() == 15
    assert not capsys.readouterr().out


@pytest.mark.parametrize(("is_lazy", "calls"), [(True, 1), (False, 4)])
def test_short_circuits_can_be_turned_off(is_lazy, calls):
    qd.init(qd.cfg.arch, short_circuit_operators=is_lazy)
    counter = qd.field(qd.i32, ())

    @qd.func
    def counted(value):
        counter[None] += 1
        return value

    @qd.kernel
    def decide(first: qd.i32) -> qd.i32:
        return counted(first) or counted(0) or (counted(1) and counted(0))

    assert (decide(1), counter[None]) == (1, calls)
    assert decide(0) == 0


def test_a_back_end_can_be_hidden(monkeypatch):
    monkeypatch.setenv("QD_ENABLE_VULKAN", "0")
    with pytest.raises(RuntimeError, match="QD_ENABLE_VULKAN is 0"):
        qd.init(qd.vulkan, enable_fallback=False)


def test_the_scoped_profiler_counts_the_steps_of_compiling(capsys):
    def rows():
        qd.profiler.print_scoped_profiler_info()
        return {
            step: (float(seconds), int(count))
            for seconds, count, step in map(str.split, capsys.readouterr().out.splitlines()[1:])
        }

    qd.init(qd.cfg.arch, offline_cache=False)
    triple(1)
    steps, total = rows(), qd.lang.impl.get_runtime().prog.get_total_compilation_time()
    assert {step: count for step, (_, count) in steps.items()} == dict.fromkeys(triple.compile_times(), 1)
    assert sum(seconds for seconds, _ in steps.values()) == pytest.approx(total, abs=0.01)
    qd.profiler.clear_scoped_profiler_info()
    assert rows() == {}


def test_the_old_home_of_real_func_warns():
    with pytest.warns(DeprecationWarning, match="qd.real_func"):

        @qd.experimental.real_func
        def sign(x: qd.i32) -> qd.i32:
            if x < 0:
                return -1
            return 1

    @qd.kernel
    def call() -> qd.i32:
        return sign(-4)

    assert call() == -1
