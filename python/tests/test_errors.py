"""What a mistake in a kernel looks like."""

import sys
import traceback

import numpy as np
import pytest

import quadrants as qd

Particle = qd.types.struct(mass=qd.f32, velocity=qd.math.vec2)


def test_misspelt_member_three_calls_deep() -> None:
    @qd.func
    def speed(p):
        return p.velocty.norm()

    @qd.func
    def energy(p):
        return p.mass * speed(p) ** 2

    @qd.kernel
    def total() -> float:
        return energy(Particle(1))

    with pytest.raises(qd.QuadrantsCompilationError) as caught:
        total()
    lines = str(caught.value).strip().splitlines()
    assert [line.rpartition(" in ")[2] for line in lines[:-1:3]] == ["total:", "energy:", "speed:"]
    assert lines[6].startswith(f'File "{__file__}", line {speed.__wrapped__.__code__.co_firstlineno + 2},')
    assert lines[7:9] == ["        return p.velocty.norm()", "               ^^^^^^^^^"]
    assert lines[9].endswith("Did you mean 'velocity'?")
    if sys.version_info >= (3, 11):  # before that, `raise` restores the whole traceback
        assert [frame.filename for frame in traceback.extract_tb(caught.tb)] == [__file__]


def test_failed_kernel_fails_each_time_and_runs_nothing() -> None:
    @qd.kernel
    def broken(cells: qd.types.NDArray):
        cells[0] = 5
        cells[1] = cell[0]  # noqa: F821

    cells = np.zeros(2, np.int32)
    for _ in range(2):
        with pytest.raises(qd.QuadrantsNameError, match="Did you mean 'cells'"):
            broken(cells)
    assert not cells.any()


@pytest.mark.parametrize(
    ("body", "error", "message"),
    [
        ("n = 1", qd.QuadrantsSyntaxError, "immutable"),
        ("v[0] += 1", qd.QuadrantsSyntaxError, "immutable"),
        ("qd.atomic_max(n, 1)", qd.QuadrantsSyntaxError, "first operand of 'atomic_max'"),
        ("for i in range(n): break", qd.QuadrantsSyntaxError, "outermost loop"),
        ("for i in a: return", qd.QuadrantsSyntaxError, "Return inside non-static"),
        ("if n: b = 1\n    a[0] = b", qd.QuadrantsNameError, '"b" is not defined'),
        ("for i, j in a: pass", qd.QuadrantsSyntaxError, "one name for each"),
        ("for i in qd.static(range(n)): pass", qd.QuadrantsCompilationError, "compile-time constants"),
        ("a[0, 1] = 0", qd.QuadrantsIndexError, "dim 1 accessed with indices of dim 2"),
        ("a[0.5] = 0", qd.QuadrantsTypeError, "must be integers"),
        ("a[0] = v", qd.QuadrantsTypeError, "cannot assign"),
        ("a[0] = v[2]", qd.QuadrantsIndexError, "out of bounds"),
        ("a[0] = 2**40", qd.QuadrantsTypeError, "exceeded the range"),
        ("a[0] = v.x << 1", qd.QuadrantsTypeError, "unsupported operand"),
        ("a[0] = v.nrom()", qd.QuadrantsCompilationError, "Did you mean 'norm'"),
        ("a[0] = qd.sqr(n)", qd.QuadrantsCompilationError, "Did you mean 'sqrt'"),
        ("a[0] = v.inverse()", qd.QuadrantsCompilationError, "square matrix"),
        ("print(f'{n:f}')", qd.QuadrantsTypeError, "doesn't match"),
        ("import os", qd.QuadrantsSyntaxError, "Unsupported node"),
    ],
)
def test_mistake_names_its_line_and_no_file_of_ours(run_cell, body: str, error: type[Exception], message: str) -> None:
    kernel = run_cell(f"@qd.kernel\ndef k(a: qd.types.NDArray, n: int, v: qd.math.vec2):\n    {body}\n")["k"]
    with pytest.raises(error, match=message) as caught:
        kernel(np.zeros(2, np.int32), 1, [1, 2])
    assert body.splitlines()[-1] in str(caught.value)
    assert str(caught.value).count('File "') == 1
    assert caught.value.__cause__ is None


def test_caret_follows_tabs_and_wide_letters(run_cell) -> None:
    with pytest.raises(qd.QuadrantsNameError) as caught:
        run_cell("@qd.kernel\ndef k():\n\t質 =\tnothing\n")["k"]()
    text, carets = str(caught.value).splitlines()[2:4]
    assert (text, carets) == ("    質 = nothing", "         ^^^^^^^")


@pytest.mark.parametrize(("value", "message"), [(0.5, "floats as global values"), ((k for k in [1]), "generator")])
def test_unusable_global(value, message: str) -> None:
    qd.init(raise_on_templated_floats=True)

    @qd.kernel
    def run():
        print(value)

    with pytest.raises(qd.QuadrantsCompilationError, match=message):
        run()


def test_kernel_does_not_convert_the_members_of_its_result() -> None:
    @qd.kernel
    def run() -> Particle:
        return qd.Struct(mass=1, velocity=[0.0, 0.0])

    with pytest.raises(qd.QuadrantsTypeError, match="Return type mismatch"):
        run()


def test_name_of_an_inner_loop_gets_a_warning(capsys: pytest.CaptureFixture[str]) -> None:
    @qd.kernel
    def run():
        qd.loop_config(name="outer")
        for _i in range(2):
            qd.loop_config(name="inner")
            for _j in range(2):
                pass

    run()
    assert [line.split("'")[1] for line in capsys.readouterr().err.splitlines()] == ["inner"]


def test_a_constant_index_beyond_a_vector_fails_only_if_it_is_reached():
    @qd.kernel
    def run(rounds: int) -> float:
        v = qd.Vector([1.0, 2.0])
        for _ in range(rounds):
            v[2] = 5
        return v.sum()

    assert run(0) == 3
    with pytest.raises(qd.QuadrantsAssertionError, match="Index 2 is out of bounds for an axis of 2"):
        run(1)
