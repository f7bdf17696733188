"""`print` and `assert` in kernels."""

import contextlib
import io

import pytest

import quadrants as qd


def test_values_of_each_kind(capsys: pytest.CaptureFixture[str]) -> None:
    @qd.kernel
    def show(n: qd.u64, x: float):
        print(n, -x, qd.cast(x, qd.f64), x > 0)
        print(qd.Matrix([[1, 2], [3, int(x)]]), qd.Struct(mass=x), sep=" | ", end="!\n")

    show(2**64 - 1, 4.5)
    assert capsys.readouterr().out.splitlines() == [
        "18446744073709551615 -4.500000 4.500000000000 1",
        "[[1, 2], [3, 4]] | {'mass': 4.500000}!",
    ]


def test_formats(capsys: pytest.CaptureFixture[str]) -> None:
    @qd.kernel
    def show(n: int, x: float):
        print(f"{n:04d} {n:x} {x:.2f} {x:.1e} {qd.Vector([x, 1]):.1f} 100% {{é}}")
        print("{1:.1f} {name} {0}".format(n, x, name="and"))
        print("%5d%% %.3f" % (n, x))  # noqa: UP031

    show(42, 0.375)
    assert capsys.readouterr().out.splitlines() == [
        "0042 2a 0.38 3.8e-01 [0.4, 1.0] 100% {é}",
        "0.4 and 42",
        "   42% 0.375",
    ]


def test_parallel_loop_prints_whole_lines(capsys: pytest.CaptureFixture[str]) -> None:
    @qd.kernel
    def show():
        for i in range(3000):
            if i % 7 == 0:
                print("row", i)

    show()
    assert sorted(capsys.readouterr().out.splitlines()) == sorted(f"row {i}" for i in range(0, 3000, 7))


def test_static_print_runs_once(capsys: pytest.CaptureFixture[str]) -> None:
    @qd.kernel
    def show():
        qd.static_print("compiled")
        print("ran")

    show()
    show()
    assert capsys.readouterr().out.split() == ["compiled", "ran", "ran"]


def test_assert_needs_debug_mode() -> None:
    @qd.kernel
    def checked(x: int) -> int:
        assert x < 100, f"{x}% is too much"
        return x

    assert checked(120) == 120
    qd.init(debug=True)
    assert checked(99) == 99
    with pytest.raises(qd.QuadrantsAssertionError, match="120% is too much"):
        checked(120)


@pytest.mark.parametrize("text", ["{f32} {{ }", "{U+41}", '["a"]', "[]", "a\0b", "größe", "\udc80"])
def test_text_that_looks_like_markup_is_printed_as_it_is(text):
    @qd.kernel
    def show(x: qd.i32):
        print(text, end="")
        print(f"{x:{'}'}>3}", end="")

    inspection = show.inspect(7)
    for launch in (lambda: show(7), inspection.compile(inspection.ir())):
        with contextlib.redirect_stdout(io.StringIO()) as output:
            launch()
        assert output.getvalue() == text + "}}7"
