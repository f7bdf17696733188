"""`qd.export`: C programs call the libraries, and must get what Python gets."""

import dataclasses
import os
import re
import subprocess
import sys
import textwrap
from pathlib import Path

import numpy as np
import pytest
from exported import targets

import quadrants as qd

pytestmark = pytest.mark.cpu_only

# `make test-arm` sets it.
TARGET = os.environ.get("QD_TEST_EXPORT_TARGET", "host")
EXAMPLE = Path(__file__).parents[1] / "examples/controller"
PROGRAM = """
#include <stdio.h>
#include "lib.h"

#define ARRAY(data, dtype, ...) \\
    ((qd_array){data, dtype, sizeof((int64_t[]){__VA_ARGS__}) / 8, (int64_t[]){__VA_ARGS__}, NULL})
#define OK(call) if ((call) != QD_OK) return fputs(lib_last_error(), stderr)
#define FAILS(call, status) if ((call) != status) return fputs(#call, stderr); else puts(lib_last_error())

int main(void) {
    lib_state *state;
    OK(lib_create(&(qd_options){.threads = 4}, &state));
    BODY
    lib_destroy(state);
}
"""


def output_of(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


def compile_and_run(folder, source, *libraries):
    (folder / "main.c").write_text(source)
    flags = ["-std=c99", "-Wall", "-Wextra", "-Werror", "-Wno-missing-field-initializers", "-Iinclude"]
    output_of(targets.compiler(TARGET), *flags, "main.c", *libraries, cwd=folder)
    return output_of(*targets.emulator(TARGET), "./a.out", cwd=folder)


@pytest.fixture
def run(tmp_path):
    """Exports kernels as `lib`, runs C statements that have a `state`, and gives what they print."""

    def run(kernels, body, **options):
        shared = qd.export(tmp_path, kernels, name="lib", target=TARGET, **options)
        return compile_and_run(tmp_path, PROGRAM.replace("BODY", body), shared, f"-Wl,-rpath,{shared.parent}")

    return run


def numbers(text):
    return np.array(text.split(), float)


@qd.kernel
def saxpy(a: qd.f32, x: qd.types.ndarray(), y: qd.types.ndarray()) -> qd.f64:
    total = qd.f64(0.0)
    for i in x:
        y[i] += a * x[i]
        total += y[i]
    return total


def inspected_saxpy():
    return saxpy.inspect(1.0, np.zeros(4, np.float32), np.zeros(4, np.float32))


def test_arrays_of_any_size_on_every_thread(run):
    printed = run(
        {"saxpy": inspected_saxpy()},
        """
        static float x[1000003], y[1000003];
        for (int i = 0; i < 1000003; i++) x[i] = i % 7;
        lib_saxpy_results results;
        for (int n = 0; n <= 1000003; n += 1000003) {
            lib_saxpy_arguments arguments = {.a = 2, .x = ARRAY(x, QD_F32, n), .y = ARRAY(y, QD_F32, n)};
            OK(lib_saxpy(state, &arguments, NULL));
            OK(lib_saxpy(state, &arguments, &results));
            printf("%f %f ", results.value, y[1000002]);
        }
        """,
    )
    assert numbers(printed).tolist() == [0, 0, 4 * (np.arange(1000003) % 7).sum(), 4 * (1000002 % 7)]


def test_each_kind_of_argument_and_result(run):
    @dataclasses.dataclass
    class Record:
        second: qd.types.NDArray[qd.u16, 1]

    Pair = qd.types.struct(count=qd.u8, weight=qd.f64)

    @qd.kernel
    def mix(
        default: qd.i8, flag: qd.u1, v: qd.math.vec2, pair: Pair, record: Record, rows: qd.types.ndarray(qd.math.ivec2)
    ) -> tuple[qd.u32, qd.f64, qd.i8]:
        for i in rows:
            rows[i] += record.second[i]
        return qd.u32(4_000_000_000) + pair.count, v.x - v.y + pair.weight, default if flag else qd.i8(0)

    strided = np.zeros((4, 2), np.int32)[::-2]
    printed = run(
        {"mix": mix.inspect(0, True, [0, 0], Pair(0, 0), Record(qd.ndarray(qd.u16, 2)), strided)},
        """
        uint16_t second[] = {60000, 7};
        int32_t rows[] = {1, 2, 3, 4, 5, 6};
        lib_mix_arguments arguments = {
            .default_ = -5, .flag = true, .v = {3, 1}, .pair_0 = 200, .pair_1 = 0.25,
            .record_second = ARRAY(second, QD_U16, 2),
            .rows = {rows + 4, QD_I32, 2, (int64_t[]){2, 2}, (int64_t[]){-4, 1}},
        };
        lib_mix_results results;
        OK(lib_mix(state, &arguments, &results));
        printf("%f %f %d ", (double)results.value_0, results.value_1, results.value_2);
        for (int i = 0; i < 6; i++) printf("%d ", rows[i]);
        """,
    )
    assert numbers(printed).tolist() == [4_000_000_200, 2.25, -5, 8, 9, 3, 4, 60005, 60006]


def test_kernels_share_the_fields_of_a_state_and_states_share_nothing(run):
    points = qd.Matrix.field(2, 2, qd.i32, 3, layout=qd.Layout.SOA)
    first, second = qd.field(qd.i32, ()), qd.field(qd.i32, ())
    values = np.arange(12).reshape(3, 2, 2)

    @qd.kernel
    def gather(into: qd.template()):
        for i in points:
            into[None] += points[i][1, 0]

    @qd.kernel
    def read() -> qd.i32:
        return 1000 * first[None] + second[None]

    printed = run(
        {"one": gather.inspect(first), "other": gather.inspect(second), "read": read.inspect()},
        """
        lib_state *fresh;
        lib_read_results results;
        OK(lib_create(NULL, &fresh));
        OK(lib_one(state));
        qd_array points = lib_field_points(state);
        ((int32_t *)points.data)[2 * points.strides[0] + points.strides[1]] = 100;
        OK(lib_other(state));
        OK(lib_read(state, &results));
        printf("%d %d ", results.value, *(int32_t *)lib_field_other_into(state).data);
        OK(lib_read(fresh, &results));
        printf("%d", results.value);
        lib_destroy(fresh);
        """,
        initial={"points": values},
    )
    assert numbers(printed).tolist() == [18108, 108, 0]


def test_sparse_fields_and_threads_that_work_together(run):
    cells = qd.field(qd.i32)
    qd.root.pointer(qd.i, 64).dense(qd.i, 4).place(cells)

    @qd.kernel
    def fill():
        qd.loop_config(block_dim=8)
        for i in range(16):
            shared = qd.simt.block.SharedArray((8,), qd.i32)
            shared[i % 8] = i
            qd.simt.block.sync()
            cells[16 * i] = shared[7 - i % 8] * i

    @qd.kernel
    def count() -> qd.math.ivec2:
        found = qd.math.ivec2(0)
        for i in cells:
            found += qd.math.ivec2(1, cells[i])
        return found

    printed = run(
        {"fill": fill.inspect(), "count": count.inspect()},
        """
        lib_count_results results;
        OK(lib_fill(state));
        OK(lib_count(state, &results));
        printf("%d %d", results.value[0], results.value[1]);
        """,
    )
    assert numbers(printed).tolist() == [64, sum(i * (i // 8 * 8 + 7 - i % 8) for i in range(16))]


def test_a_gradient_grows_its_tape(run):
    @qd.kernel
    def power(x: qd.types.ndarray(), y: qd.types.ndarray(), n: qd.i32):
        for i in x:
            product = qd.f64(1.0)
            for _ in range(n):
                product *= x[i]
            y[i] = product

    x, y = (qd.ndarray(qd.f64, 2, needs_grad=True) for _ in range(2))
    printed = run(
        {"back": power.grad.inspect(x, y, 1)},
        """
        for (int n = 3; n <= 3000; n *= 10) {
            double x[] = {1.001, 0.999}, y[2] = {0}, dx[2] = {0}, dy[] = {1, 2};
            OK(lib_back(state, &(lib_back_arguments){
                .x = ARRAY(x, QD_F64, 2), .y = ARRAY(y, QD_F64, 2), .n = n,
                .x_grad = ARRAY(dx, QD_F64, 2), .y_grad = ARRAY(dy, QD_F64, 2)}));
            printf("%.15g %.15g ", dx[0], dx[1]);
        }
        """,
    )
    expected = [seed * n * x ** (n - 1) for n in (3, 30, 300, 3000) for x, seed in ((1.001, 1), (0.999, 2))]
    np.testing.assert_allclose(numbers(printed), expected, rtol=1e-11)


def test_prints_and_random_numbers_are_those_of_python(run, capsys):
    @qd.kernel
    def show(small: qd.i8, large: qd.u64, real: qd.f32):
        print(small, large, real, qd.f64(real), qd.f16(real), small < 0, qd.math.vec2(real, qd.sqrt(-real)), "{é}")
        print(f"{small:x} {small:+05d} {real:10.2e}", "%d %.1f" % (real, small), qd.random(qd.i32))  # noqa: UP031

    inspected = show.inspect(0, 0, 0.0)
    show(-3, 2**64 - 1, 2.7)
    show(-3, 2**64 - 1, 2.7)
    call = "OK(lib_show(state, &(lib_show_arguments){-3, UINT64_MAX, 2.7f}));"
    assert run({"show": inspected}, call * 2) == capsys.readouterr().out


def test_bad_arguments_are_refused_and_nothing_runs(run):
    printed = run(
        {"saxpy": inspected_saxpy()},
        """
        float x[8] = {1, 1, 1, 1}, y[8] = {0};
        qd_array out = ARRAY(y, QD_F32, 4);
        #define REFUSED(in) FAILS(lib_saxpy(state, &(lib_saxpy_arguments){1, in, out}, NULL), QD_INVALID_ARGUMENT)
        REFUSED(ARRAY(x, QD_I32, 4));
        REFUSED(ARRAY(x, QD_F32, 2, 2));
        REFUSED(ARRAY(x, QD_F32, -1));
        REFUSED(ARRAY(x, QD_F32, 2000000000));
        REFUSED(ARRAY(NULL, QD_F32, 4));
        REFUSED(ARRAY((char *)x + 1, QD_F32, 4));
        REFUSED(((qd_array){x, QD_F32, 1, (int64_t[]){4}, (int64_t[]){2}}));
        REFUSED(((qd_array){x, QD_F32, 1, NULL, NULL}));
        REFUSED((qd_array){0});
        FAILS(lib_saxpy(state, NULL, NULL), QD_INVALID_ARGUMENT);
        FAILS(lib_saxpy(NULL, NULL, NULL), QD_INVALID_ARGUMENT);
        FAILS(lib_create(&(qd_options){.threads = -1}, &(lib_state *){0}), QD_INVALID_ARGUMENT);
        printf("%g", y[0]);
        """,
    )
    reasons = ["f32, and not i32", "shape [any]", "negative", "2^30", "NULL", "aligned", "strides [2]", "no shape"]
    reasons += ["unknown", "arguments are NULL", "state is NULL", "threads", "0"]
    for reason, line in zip(reasons, printed.splitlines(), strict=True):
        assert reason in line
    assert printed.startswith("lib_saxpy: x ") and printed.endswith("\n0")


def test_a_view_must_lie_within_its_array(run):
    @qd.kernel
    def add(amount: qd.i32, part: qd.BufferView[qd.i32], after: qd.i32):
        for i in part:
            part[i] += amount + after

    printed = run(
        {"add": add.inspect(0, qd.ndarray(qd.i32, 4)[1:3], 0)},
        """
        int32_t x[6] = {0};
        #define ADD(offset, size) lib_add(state, &(lib_add_arguments){ \\
            .amount = 1, .part = ARRAY(x, QD_I32, 6), .part_offset = offset, .part_size = size, .after = 10})
        OK(ADD(0, 6));
        OK(ADD(4, 2));
        OK(ADD(6, 0));
        FAILS(ADD(4, 3), QD_INVALID_ARGUMENT);
        FAILS(ADD(-1, 2), QD_INVALID_ARGUMENT);
        FAILS(ADD(2, -1), QD_INVALID_ARGUMENT);
        FAILS(ADD(INT32_MAX, INT32_MAX), QD_INVALID_ARGUMENT);
        for (int i = 0; i < 6; i++) printf("%d ", x[i]);
        """,
    )
    *reasons, values = printed.splitlines()
    assert reasons[0] == "lib_add: part has 6 elements, and its view has the offset 4 and the size 3"
    assert numbers(values).tolist() == [11, 11, 11, 11, 22, 22]


def test_code_that_relies_on_disjoint_arrays_refuses_others(run):
    @qd.kernel
    def shift(x: qd.types.ndarray(), y: qd.types.ndarray()):
        qd.loop_config(serialize=True)
        for i in range(x.shape[0]):
            y[i] = x[i] + 1

    both = np.zeros(65, np.int32)
    printed = run(
        {"apart": shift.inspect(both[:32], both[32:]), "together": shift.inspect(both[:-1], both[1:])},
        """
        int32_t x[65] = {0};
        qd_array head = ARRAY(x, QD_I32, 64), tail = ARRAY(x + 1, QD_I32, 64);
        FAILS(lib_apart(state, &(lib_apart_arguments){head, tail}), QD_INVALID_ARGUMENT);
        OK(lib_together(state, &(lib_together_arguments){head, tail}));
        printf("%d", x[64]);
        """,
    )
    assert "overlaps" in printed and printed.endswith("\n64")


def test_a_failed_check_is_a_status_with_its_line(run):
    qd.init(debug=True)

    @qd.real_func
    def depth(n: qd.i32) -> qd.i32:
        return depth(n + 1) * depth(n + 2)

    @qd.kernel
    def pick(x: qd.types.ndarray(), i: qd.i32) -> qd.i32:
        assert i != 1, f"i is {i}"
        return depth(0) if i < 0 else x[i]

    printed = run(
        {"pick": pick.inspect(np.zeros(3, np.int32), 0)},
        """
        int32_t x[] = {5, 6, 7};
        lib_pick_results results;
        #define PICK(i) lib_pick(state, &(lib_pick_arguments){ARRAY(x, QD_I32, 3), i}, &results)
        FAILS(PICK(1), QD_CHECK_FAILED);
        FAILS(PICK(3), QD_CHECK_FAILED);
        FAILS(PICK(-1), QD_STACK_OVERFLOW);
        OK(PICK(2));
        printf("%d", results.value);
        """,
    )
    line = pick.function.__code__.co_firstlineno + 2
    assert f"lib_pick: Assertion failed: i is 1\n  in pick at {__file__}:{line}\n" in printed
    assert re.search(rf"\b3\b.*\n  in pick at .*:{line + 1}\n", printed) and printed.endswith("\n7")


def test_two_static_libraries_in_one_program_and_a_busy_state(tmp_path):
    @qd.kernel
    def say(n: qd.i32):
        print(n * 2)

    for name in ("first", "second"):
        qd.export(tmp_path, {"say": say.inspect(0)}, name=name, target=TARGET)
    source = """
        #include <stdio.h>
        #include "first.h"
        #include "second.h"
        static first_state *first;
        static second_state *second;
        static void pass_on(void *context, const char *text, size_t bytes) {
            printf("%s %zu %s", (char *)context, bytes, text);
            printf("%d\\n", first_say(first, &(first_say_arguments){1}) == QD_BUSY);
            second_say(second, &(second_say_arguments){4});
        }
        int main(void) {
            first_create(&(qd_options){.print = pass_on, .print_context = "got"}, &first);
            second_create(NULL, &second);
            return first_say(first, &(first_say_arguments){21});
        }
    """
    assert compile_and_run(tmp_path, source, "lib/libfirst.a", "lib/libsecond.a", "-lm") == "got 3 42\n1\n8\n"
    output_of("c++", "-fsyntax-only", "-Wall", "-Wextra", "-Wpedantic", "-Werror", tmp_path / "include/first.h")


def test_the_command_line_makes_the_same_library_from_ir(tmp_path):
    inspected = inspected_saxpy()
    (tmp_path / "saxpy.mlir").write_text(inspected.for_target(TARGET).ir())
    command = [sys.executable, "-m", "quadrants", "export", "--target", TARGET]
    output_of(*command, tmp_path / "a/lib", tmp_path / "saxpy.mlir")
    qd.export(tmp_path / "b/lib", {"saxpy": inspected}, target=TARGET)
    for file in ("include/lib.h", "lib/liblib.so", "lib/liblib.a"):
        assert (tmp_path / "a/lib" / file).read_bytes() == (tmp_path / "b/lib" / file).read_bytes()


def test_the_example_builds_with_cmake_and_prints_what_python_does(tmp_path):
    expected = output_of(sys.executable, EXAMPLE / "tune.py", tmp_path / "balance", TARGET)
    options = [f"-DCMAKE_PREFIX_PATH={tmp_path / 'balance'}", f"-DCMAKE_C_COMPILER={targets.compiler(TARGET)}"]
    output_of("cmake", "-S", EXAMPLE, "-B", tmp_path / "build", *options)
    output_of("cmake", "--build", tmp_path / "build")
    printed = output_of(*targets.emulator(TARGET), tmp_path / "build/controller")
    states, wanted = (np.array(re.findall(r"[-+][\d.]+", text), float) for text in (printed, expected))
    # Another target has other math functions.
    np.testing.assert_allclose(states, wanted, rtol=0, atol=0 if TARGET == "host" else 1e-5)
    assert states[:2].tolist() == [0.5, 0.3] and abs(states[-2:]).max() < 0.02

    shared = tmp_path / "balance/lib/libbalance.so"
    needed = set(re.findall(r"Shared library: \[(lib\w+|ld)\W", output_of("readelf", "-d", shared)))
    assert "libc" in needed and needed <= {"libc", "libm", "libmvec", "libgcc_s", "libpthread", "libdl", "ld"}
    assert shared.stat().st_size < 2_000_000


@pytest.mark.parametrize(
    ("kernels", "options", "error", "reason"),
    [
        ({}, {}, ValueError, "at least one kernel"),
        ({"two words": inspected_saxpy}, {}, ValueError, "'two words'"),
        ({"create": inspected_saxpy}, {}, ValueError, "lib_create twice"),
        ({"run": inspected_saxpy}, {"name": "my-lib"}, ValueError, "name="),
        ({"run": lambda: saxpy}, {}, TypeError, "kernel.inspect"),
        ({"run": inspected_saxpy}, {"target": "sm_90"}, ValueError, "is a GPU"),
        ({"run": inspected_saxpy}, {"target": "z80"}, ValueError, "'aarch64'"),
        ({"run": inspected_saxpy}, {"initial": {"x": 1}}, ValueError, "initial= has 'x'"),
        ({"run": inspected_saxpy}, {"compiler": "no-such-cc"}, qd.QuadrantsRuntimeError, "needs no-such-cc"),
        ({"run": inspected_saxpy}, {"compiler": "cc -Wl,--no-such"}, qd.QuadrantsRuntimeError, "--no-such"),
        ({"run": lambda: __file__}, {}, qd.QuadrantsCompilationError, "Cannot export run"),
    ],
)
def test_a_refusal_leaves_the_old_library(tmp_path, kernels, options, error, reason):
    (tmp_path / "lib").mkdir()
    (tmp_path / "lib/liblib.so").write_text("old")
    with pytest.raises(error, match=reason):
        qd.export(tmp_path, {name: make() for name, make in kernels.items()}, **{"name": "lib", **options})
    assert [path.read_text() for path in tmp_path.rglob("*") if path.is_file()] == ["old"]


def test_what_needs_python_is_refused_by_name(tmp_path):
    @qd.kernel
    def centred(x: qd.f32):
        print(f"{x:^9}")

    with pytest.raises(qd.QuadrantsCompilationError, match=r"Cannot export show: .*'\^9'"):
        qd.export(tmp_path, {"show": centred.inspect(0.0)})
    qd.init(kernel_profiler=True)
    with pytest.raises(qd.QuadrantsCompilationError, match="kernel_profiler"):
        qd.export(tmp_path, {"run": inspected_saxpy()})


def test_trees_in_ir_must_say_whether_they_are_shared(tmp_path):
    def write(name, size, identity):
        ir = f"""
            qd.field @x origin [0] : !qd.field<{size}xi32>
            qd.tree slot 3 bytes {4 * size} {identity} {{
              qd.dense axes [0] sizes [{size}] offset 0 cell 4 {{ qd.place @x[0] offset 0 }}
            }}
            qd.kernel @run {{}}
        """
        (tmp_path / name).write_text(textwrap.dedent(ir))
        return tmp_path / name

    assert qd.export(tmp_path, {"a": write("a", 4, "")}, name="lib").exists()
    with pytest.raises(ValueError, match="has no id"):
        qd.export(tmp_path, {"a": write("a", 4, ""), "b": write("b", 4, "id 0")}, name="lib")
    with pytest.raises(ValueError, match="another size"):
        qd.export(tmp_path, {"a": write("a", 4, "id 0"), "b": write("b", 8, "id 0")}, name="lib")
