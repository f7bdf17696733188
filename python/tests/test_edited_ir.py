"""Launching IR that was edited, or that went through `qd-opt`."""

import subprocess
import sys

import numpy as np
import pytest

import quadrants as qd


@qd.kernel
def scaled_sum(values: qd.types.ndarray(), factor: qd.i32) -> qd.i32:
    total = 0
    for i in values:
        total += values[i] * factor
    return total + 1000


@qd.kernel
def copy(source: qd.types.ndarray(), target: qd.types.ndarray()):
    for i in source:
        target[i] = source[i]


def edited(text, old, new):
    assert old in text
    return text.replace(old, new)


def starting_points(inspection):
    return inspection.stages[:5]


@pytest.fixture
def values():
    return np.arange(10, dtype=np.int32)


def test_an_edit_at_any_stage_is_what_runs(values):
    inspection = scaled_sum.inspect(values, factor=2)
    for stage in starting_points(inspection):
        assert inspection.compile(inspection.ir(stage), after=stage)() == 1090
        text = edited(inspection.ir(stage), "constant 1000 ", "constant 5000 ")
        assert inspection.compile(text, after=stage)() == 5090
    assert scaled_sum(values, 2) == 1090


def test_each_launch_sees_what_the_arguments_hold_then(values):
    inspection = scaled_sum.inspect(values, 1)
    launch = inspection.compile(inspection.ir())
    assert launch() == 1045
    values[:] = 0
    assert launch() == 1000


def test_the_output_of_qd_opt_runs(values):
    inspection = scaled_sum.inspect(values, 3)
    qd_opt = [sys.executable, "-c", "from quadrants._native.opt import main; main()"]
    command = [*qd_opt, "--qd-stage-simplified", "--qd-split-tasks"]
    text = subprocess.run(command, input=inspection.ir(), capture_output=True, text=True, check=True).stdout
    assert inspection.compile(text, after="tasks")() == 1135


def test_fields_and_methods():
    @qd.data_oriented
    class Counter:
        def __init__(self):
            self.counts = qd.field(qd.i32, 4)

        @qd.kernel
        def add(self):
            for i in self.counts:
                self.counts[i] += 777

    counter = Counter()
    inspection = counter.add.inspect()
    for stage in starting_points(inspection):
        inspection.compile(edited(inspection.ir(stage), "777", "100"), after=stage)()
    assert counter.counts.to_numpy().tolist() == [500] * 4
    with pytest.raises(qd.QuadrantsTypeError, match="the tree in slot 3 has 32 bytes, and that of the launch has 16"):
        inspection.compile(edited(inspection.ir(), "bytes 16", "bytes 32"))
    with pytest.raises(qd.QuadrantsTypeError, match="a tree in slot 4, and the launch has none there"):
        inspection.compile(edited(inspection.ir(), "tree slot 3", "tree slot 4"))


def test_a_gradient_kernel_gets_its_tape():
    x, y = (qd.field(qd.f32, (), needs_grad=True) for _ in range(2))

    @qd.kernel
    def power(n: qd.i32):
        for _ in range(1):
            product = 1.0
            for _ in range(n):
                product *= x[None]
            y[None] = product

    x[None] = 2
    inspection = power.grad.inspect(5)
    assert "qd.tape_slot" in inspection.ir()
    for stage in starting_points(inspection):
        x.grad[None], y.grad[None] = 0, 1
        inspection.compile(inspection.ir(stage), after=stage)()
        assert x.grad[None] == 80


def test_ir_may_write_an_array_that_the_kernel_only_reads(values):
    target = np.full(10, 7, np.int32)
    inspection = copy.inspect(values, target)
    backwards = edited(edited(inspection.ir(), "@source slot 3", "@source slot 5"), "@target slot 5", "@target slot 3")
    inspection.compile(backwards)()
    assert (values == 7).all()

    values.flags.writeable = False
    for stage in starting_points(inspection):
        inspection.compile(inspection.ir(stage), after=stage)()
    with pytest.raises(ValueError, match="writes to source, which is read-only"):
        inspection.compile(backwards)


def test_ir_may_print_check_and_draw_numbers(capsys):
    @qd.kernel
    def zero() -> qd.i64:
        return 0

    def compiled(body):
        return zero.inspect().compile(f"qd.kernel @zero {{\n%bits = qd.random\n{body}\nqd.yield %bits : i64\n}}")

    draw = compiled('qd.print "drew {i64}\\n" (%bits : i64)')
    first, second = draw(), draw()
    assert first != second
    assert capsys.readouterr().out == f"drew {first}\ndrew {second}\n"
    with pytest.raises(qd.QuadrantsAssertionError, match=r"^Unlucky: .*always"):
        compiled('%never = arith.constant false\nqd.assert %never, "Unlucky: always"')()


def test_the_json_messages_of_earlier_releases_still_print(capsys):
    @qd.kernel
    def nothing():
        pass

    message = r"[\22{x} = \22, [\22f32\22, \22.1f\22]]"
    nothing.inspect().compile(f'qd.kernel @k {{ %x = arith.constant 2.5 : f32\nqd.print "{message}" (%x : f32) }}')()
    assert capsys.readouterr().out == "{x} = 2.5"


@pytest.mark.parametrize(
    ("text", "reason"),
    [("\nnonsense", r":2: .*nonsense"), ("qd.kernel @k {\n  qd.break\n}", ":2: .*not inside enough loops")],
)
def test_bad_ir_is_refused_at_its_line(values, text, reason):
    with pytest.raises(qd.QuadrantsCompilationError, match=f"not valid IR: .*{reason}"):
        scaled_sum.inspect(values, 2).compile(text)


def test_ir_of_another_stage_is_refused(values):
    inspection = scaled_sum.inspect(values, 2)
    with pytest.raises(qd.QuadrantsCompilationError, match="the stage 'layouts' requires that"):
        inspection.compile(inspection.ir("simplified"), after="layouts")
    with pytest.raises(qd.QuadrantsCompilationError, match="from a later stage than 'frontend'"):
        inspection.compile(inspection.ir("tasks"))
    last = inspection.stages[5]
    with pytest.raises(ValueError, match=f"can start after frontend, .* but not after '{last}'"):
        inspection.compile(inspection.ir(last), after=last)
    with pytest.raises(qd.QuadrantsTypeError, match=r"must have one qd\.kernel"):
        inspection.compile(inspection.ir(last))
    with pytest.raises(ValueError, match="this is for 'sm_90'"):
        inspection.for_target("sm_90").compile(inspection.ir())


@pytest.mark.parametrize(
    ("dtype", "shape", "stage", "reason"),
    [
        (
            np.int64,
            4,
            "frontend",
            r"@source is !qd.ndarray<\?xi64>, but slot 3 has source, which is !qd.ndarray<\?xi32>",
        ),
        (np.float32, 4, "layouts", r"reads slot \d as !qd.buffer<\?xf32>, but that has the address of"),
    ],
)
def test_parameters_of_other_types_are_refused(values, dtype, shape, stage, reason):
    other = copy.inspect(np.zeros(shape, dtype), np.zeros(shape, dtype)).ir(stage)
    with pytest.raises(qd.QuadrantsTypeError, match=reason):
        copy.inspect(values, values.copy()).compile(other, after=stage)


def test_slots_that_the_launch_does_not_fill_are_refused(values):
    inspection = scaled_sum.inspect(values, 2)
    with pytest.raises(qd.QuadrantsTypeError, match="@factor is in slot 4, where no parameter starts"):
        inspection.compile(edited(inspection.ir(), "@factor slot 5", "@factor slot 4"))
    with pytest.raises(qd.QuadrantsTypeError, match="reads slot 50, and the launch fills 6"):
        inspection.compile(edited(inspection.ir("layouts"), "qd.slot 5 ", "qd.slot 50 "), after="layouts")
    with pytest.raises(qd.QuadrantsTypeError, match=r"reads slot 4 as !qd.buffer<.xi32>, but that has an integer"):
        inspection.compile(edited(inspection.ir("layouts"), "qd.slot 3 ", "qd.slot 4 "), after="layouts")


@pytest.mark.parametrize(
    ("result", "stage", "reason"),
    [
        (qd.f32, "frontend", r"yields \(f32\), and not \(i32\)"),
        (qd.f32, "tasks", "leaves result 0 as f32, and not as i32"),
        (None, "frontend", r"yields \(\), and not \(i32\)"),
        (None, "layouts", "no room for the results"),
    ],
)
def test_other_results_are_refused(values, result, stage, reason):
    @qd.kernel
    def other(values: qd.types.ndarray()) -> result:
        values[0] = 1
        if qd.static(result is not None):
            return 1

    with pytest.raises(qd.QuadrantsTypeError, match=reason):
        scaled_sum.inspect(values, 2).compile(other.inspect(values).ir(stage), after=stage)
