"""The CUDA and HIP runtimes where things go wrong, each case in a process of its own with a stand-in driver."""

import os
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

import quadrants as qd

pytestmark = pytest.mark.cpu_only

STAND_IN = Path(__file__).parents[2] / "runtime" / "stand-ins" / "run"
PRELUDE = """
import ctypes, os
import numpy as np, pytest
import quadrants as qd

@qd.kernel
def ramp(out: qd.types.NDArray, start: int):
    for i in range(out.shape[0]):
        out[start + i] += i

def start(**options):
    qd.init(enable_fallback=False, **options)

# It calls the driver by itself, and has a stream that keeps no order with any other.
class OtherLibrary:
    def __init__(self):
        self.is_cuda, self.stream = qd.cfg.arch == qd.cuda, ctypes.c_void_p()
        self.driver = ctypes.CDLL("libcuda.so" if self.is_cuda else "libamdhip64.so")
        if self.is_cuda:
            assert self.driver.cuDevicePrimaryCtxRetain(ctypes.byref(context := ctypes.c_void_p()), 0) == 0
            assert self.driver.cuCtxPushCurrent_v2(context) == 0
        self.call("StreamCreate" if self.is_cuda else "StreamCreateWithFlags", ctypes.byref(self.stream), 1)

    def __cuda_stream__(self):
        return 0, self.stream.value

    def call(self, name, *arguments):
        assert getattr(self.driver, ("cu" if self.is_cuda else "hip") + name)(*arguments) == 0

    def fill(self, capsule, word, count):
        signature = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
        tensor = signature(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, b"dltensor")
        self.call("MemsetD32Async", ctypes.c_void_p.from_address(tensor), word, ctypes.c_size_t(count), self.stream)
"""


@pytest.fixture
def attempt(tmp_path):
    def run(chip, body, **settings):
        script = tmp_path / "script.py"
        script.write_text(PRELUDE + textwrap.dedent(body))
        settings = {f"STAND_IN_{name.upper()}": str(value) for name, value in settings.items()}
        environment = {**os.environ, "QD_ARCH": "cuda" if chip.startswith("sm_") else "amdgpu", **settings}
        environment["QD_ENABLE_HIP_MEMPOOL"] = settings.get("STAND_IN_POOLS", "0")
        return subprocess.run([STAND_IN, chip, sys.executable, script], env=environment, capture_output=True, text=True)

    return run


@pytest.fixture(params=["sm_90", "gfx90a"])
def succeeds(request, attempt):
    def run(body, chip=request.param, **settings):
        outcome = attempt(chip, body, **settings)
        assert outcome.returncode == 0, outcome.stderr

    return run


@pytest.mark.parametrize("pools", [0, 1])
def test_memory_runs_out_and_comes_back(succeeds, pools):
    body = """
        start()
        for megabytes in (24, 20, 28, 8, 30):
            array = qd.ndarray(qd.u8, megabytes << 20)
            with pytest.raises(MemoryError):
                qd.ndarray(qd.u8, (33 - megabytes) << 20)
            assert not array.to_numpy().any()
            del array
    """
    succeeds(body, memory=32 << 20, pools=pools)


@pytest.mark.parametrize("pools", [0, 1])
def test_memory_and_code_outlive_their_queued_launches(succeeds, pools):
    body = """
        start()
        ramp(qd.ndarray(qd.i32, 100), 0)
        qd.sync()
        ramp(qd.ndarray(qd.i32, 100), 0)
        start()
        qd.sync()
    """
    succeeds(body, pools=pools)


def test_queued_writes_keep_their_data(succeeds):
    succeeds("""
        start()
        arrays = [qd.ndarray(qd.i32, size) for size in [50_000] * 12 + [1, 3, 400_000]]
        for number, array in enumerate(arrays):
            array.from_numpy(np.arange(array.shape[0], dtype=np.int32) + number)
        for number, array in enumerate(arrays):
            assert np.array_equal(array.to_numpy(), np.arange(array.shape[0]) + number)
    """)


def test_a_launch_returns_at_once_and_its_fault_is_raised_later(succeeds):
    succeeds("""
        start()
        array = qd.ndarray(qd.i32, 8)
        ramp(array, 1 << 20)
        for later in (qd.sync, array.to_numpy, lambda: ramp(array, 0)):
            with pytest.raises(qd.QuadrantsRuntimeError, match="error 700.*illegal memory access.*debug=True"):
                later()
        qd.init(qd.cpu)
        ramp(qd.ndarray(qd.i32, 8), 0)
    """)


def test_a_launch_on_a_borrowed_array_has_finished_when_it_returns(succeeds):
    succeeds("""
        start()
        array = qd.ndarray(qd.i32, 8)

        class Borrowed:
            __dlpack__, __dlpack_device__ = array.__dlpack__, array.__dlpack_device__

        with pytest.raises(qd.QuadrantsRuntimeError, match="error 700"):
            ramp(Borrowed(), 1 << 20)
    """)


@pytest.mark.parametrize("pools", [0, 1])
def test_memory_outlives_the_work_of_another_library(succeeds, pools):
    """The stand-in ends the process if that work finds its memory gone."""
    body = """
        start()
        other, array = OtherLibrary(), qd.ndarray(qd.i32, 8)
        other.fill(array.to_dlpack(), 7, 8)
        del array
        qd.sync()
        other.call("StreamSynchronize", other.stream)
    """
    succeeds(body, pools=pools)


def calls_between_marks(outcome):
    assert outcome.returncode == 0, outcome.stderr
    return outcome.stderr.split("mark")[1]


@pytest.mark.parametrize("chip", ["sm_90", "gfx90a"])
def test_a_launch_on_the_stream_of_an_arrays_owner_does_not_wait(attempt, chip):
    body = """
        start()
        other, array, asked = OtherLibrary(), qd.ndarray(qd.i32, 8), []
        stream, capsule = qd.Stream.wrap(other), array.to_dlpack()

        class Borrowed:
            __dlpack_device__ = array.__dlpack_device__

            def __dlpack__(self, stream, **keywords):
                asked.append(stream)
                return array.__dlpack__(stream=-1, **keywords)

        ramp(Borrowed(), 0, qd_stream=stream)
        os.write(2, b"mark")
        other.fill(capsule, 7, 8)
        ramp(Borrowed(), 0, qd_stream=stream)
        os.write(2, b"mark")
        assert array.to_numpy().tolist() == list(range(7, 15)) and set(asked) == {other.stream.value}
        other.call("StreamDestroy_v2" if other.is_cuda else "StreamDestroy", other.stream)
    """
    calls = calls_between_marks(attempt(chip, body, log=1))
    assert "LaunchKernel" in calls and "Synchronize" not in calls


def test_another_library_captures_launches_in_its_graph(succeeds):
    body = """
        start(gpu_streams=True)

        @qd.kernel
        def add_total(x: qd.types.NDArray):
            total = 0
            for i in x:
                total += x[i]
            for i in x:
                x[i] += total

        other, x, graph, ready = OtherLibrary(), qd.ndarray(qd.i32, 4), ctypes.c_void_p(), ctypes.c_void_p()
        stream = qd.Stream.wrap(other)
        other.call("StreamBeginCapture_v2" if other.is_cuda else "StreamBeginCapture", other.stream, 1)
        ramp(x, 0, qd_stream=stream)
        add_total(x, qd_stream=stream)
        with pytest.raises(qd.QuadrantsRuntimeError, match="being captured"):
            ramp(np.zeros(4, np.int32), 0, qd_stream=stream)
        other.call("StreamEndCapture", other.stream, ctypes.byref(graph))
        other.call("GraphInstantiateWithFlags", ctypes.byref(ready), graph, ctypes.c_uint64(0))
        expected = np.zeros(4, np.int32)
        for _ in range(3):
            assert np.array_equal(x.to_numpy(), expected)
            other.call("GraphLaunch", ready, other.stream)
            stream.synchronize()
            expected += np.arange(4) + (expected.sum() + 6)
        other.call("GraphDestroy", graph)
        other.call("GraphExecDestroy", ready)
    """
    succeeds(body, pools=1)


def test_streams_and_sections_have_no_order_that_is_not_asked_for(succeeds):
    """These kernels race on purpose. Where it may choose, the stand-in runs the later one first."""
    succeeds("""
        @qd.func
        def append(x: qd.template(), digit):
            for i in x:
                x[i] = 10 * x[i] + digit

        @qd.kernel
        def single(x: qd.types.NDArray, digit: int):
            append(x, digit)

        @qd.kernel
        def blocks(x: qd.types.NDArray):
            with qd.stream_parallel():
                append(x, 1)
            with qd.stream_parallel():
                append(x, 2)

        @qd.kernel(graph=True)
        def sections(x: qd.types.NDArray):
            with qd.graph.parallel_context():
                with qd.graph.parallel():
                    append(x, 1)
                with qd.graph.parallel():
                    append(x, 2)

        def streams(x):
            first, second = qd.create_stream(), qd.create_stream()
            single(x, 1, qd_stream=first)
            single(x, 2, qd_stream=second)
            second.synchronize()

        def digits(run):
            x = qd.ndarray(qd.i32, 4)
            run(x)
            return x[0]

        start(gpu_streams=False, gpu_graphs=False)
        assert [digits(run) for run in (streams, blocks, sections)] == [12, 12, 12]
        start(gpu_streams=True, gpu_graphs=False)
        assert [digits(run) for run in (streams, blocks, sections)] == [21, 21, 21]
        start(gpu_streams=False, gpu_graphs=True)
        assert digits(sections) == (21 if qd.cfg.arch == qd.cuda else 12)
        start()
        assert digits(streams) == (21 if qd.cfg.arch == qd.cuda else 12)
    """)


def test_the_profiler_reads_the_devices_clock(succeeds):
    """By the stand-in's events, each kernel takes a microsecond."""
    succeeds("""
        start(kernel_profiler=True, gpu_streams=True)
        array = qd.ndarray(qd.i32, 8)
        for stream in (None, qd.create_stream()):
            ramp(array, 0, qd_stream=stream)
        assert [record.seconds for record in qd.profiler.records()] == [1e-6, 1e-6]
    """)


def test_a_graph_updates_only_the_nodes_whose_arguments_change(attempt):
    body = """
        start(gpu_graphs=True)

        @qd.kernel(graph=True)
        def scale_and_shift(x: qd.types.NDArray, shift: int):
            for i in x:
                x[i] *= 10
            for i in x:
                x[i] += shift

        x = qd.ndarray(qd.i32, 4)
        scale_and_shift(x, 1)
        os.write(2, b"mark")
        for shift in (2, 2, 3):
            scale_and_shift(x, shift)
        os.write(2, b"mark")
        assert x.to_numpy().tolist() == [1223] * 4
    """
    calls = calls_between_marks(attempt("sm_90", body, log=1))
    assert [calls.count(name) for name in ("cuGraphLaunch", "NodeSetParams", "cuLaunchKernel")] == [3, 2, 0]


@pytest.mark.parametrize(
    ("chip", "options", "has_loops", "waits"),
    [
        *[(chip, "gpu_graphs=False", 1, 10) for chip in ("sm_90", "gfx90a")],
        *[(chip, "rounds_per_wait=4, gpu_graphs=False", 1, 3) for chip in ("sm_90", "gfx90a")],
        ("sm_90", "", 1, 0),
        ("sm_90", "", 0, 10),
        ("gfx90a", "gpu_graphs=True", 1, 10),
    ],
)
def test_a_loop_waits_as_often_as_it_is_told(attempt, chip, options, has_loops, waits):
    body = f"""
        start({options})

        @qd.kernel(graph=True)
        def count(x: qd.types.NDArray, left: qd.types.NDArray):
            while qd.graph.do_while(left):
                for i in x:
                    x[i] += i
                left[()] -= 1

        x, left = qd.ndarray(qd.i32, 50), qd.ndarray(qd.i32, ())
        left[()] = 10
        os.write(2, b"mark")
        count(x, left)
        os.write(2, b"mark")
        assert (x.to_numpy() == 10 * np.arange(50)).all() and left[()] == 0
    """
    assert calls_between_marks(attempt(chip, body, log=1, loops=has_loops)).count("StreamSynchronize") == waits


def test_a_device_is_chosen_by_its_number(succeeds):
    succeeds("""
        for device in (1, 0):
            qd.init(enable_fallback=False, device=device)
            array = qd.ndarray(qd.i32, 4)
            ramp(array, 0)
            assert array.to_numpy().tolist() == [0, 1, 2, 3] and array.__dlpack_device__()[1] == device

        class OnTheOther:
            __dlpack__, __dlpack_device__ = None, lambda self: (array.__dlpack_device__()[0], 1)

        with pytest.raises(ValueError, match="cannot use an array on"):
            ramp(OnTheOther(), 0)
        os.environ["QD_DEVICE"] = "2"
        with pytest.raises(RuntimeError, match="invalid device ordinal"):
            start()
    """)


def test_the_command_line_lists_every_device():
    command = [STAND_IN, "gfx90a", sys.executable, "-m", "quadrants"]
    assert "amdgpu  0: gfx90a; 1: gfx90a\n" in subprocess.check_output(command, text=True)


@pytest.mark.parametrize("place", ["lib/llvm/amdgcn/bitcode", "lib/llvm/lib/clang/20/lib/amdgcn/bitcode"])
def test_the_device_library_is_found_where_newer_releases_keep_it(place, tmp_path, monkeypatch):
    @qd.kernel
    def sine(x: qd.types.NDArray):
        x[0] = qd.sin(x[0])

    (tmp_path / place).mkdir(parents=True)
    (tmp_path / place / "ocml.bc").write_text("no bitcode")
    monkeypatch.setenv("ROCM_PATH", str(tmp_path))
    with pytest.raises(qd.QuadrantsCompilationError, match="bitcode"):
        sine.inspect(qd.ndarray(qd.f32, 1)).for_target("gfx90a").objects()


def test_a_forked_child_is_told_to_spawn(succeeds):
    succeeds("""
        start()
        array = qd.ndarray(qd.i32, 8)
        if os.fork() == 0:
            with pytest.raises(qd.QuadrantsRuntimeError, match="spawn"):
                ramp(array, 0)
            os._exit(0)
        assert os.wait()[1] == 0
    """)


@pytest.mark.parametrize(
    ("chip", "reason"),
    [("sm_none", "no device"), ("gfxnone", "no device"), ("sm_61", "older than sm_70"), ("gfx803", "gfx803")],
)
def test_an_unusable_device_says_why(attempt, chip, reason):
    assert reason in attempt(chip, "start()").stderr
    fallen = attempt(chip, "qd.init(); assert qd.cfg.arch == qd.cpu")
    assert fallen.returncode == 0 and reason in fallen.stdout + fallen.stderr


@pytest.mark.parametrize("chip", ["sm_70", "sm_87", "sm_120", "sm_130"])
def test_shared_memory_beyond_48_kib(attempt, chip):
    body = """
        start()

        @qd.kernel
        def mirror(out: qd.types.NDArray):
            qd.loop_config(block_dim=64)
            for i in range(64):
                tile = qd.simt.block.SharedArray((64, 300), qd.f32)
                tile[i, 299] = qd.sin(i)
                qd.simt.block.sync()
                out[i] = tile[63 - i, 299]

        out = np.zeros(64, np.float32)
        mirror(out)
        np.testing.assert_allclose(out, np.sin(np.arange(64))[::-1], atol=1e-6)
    """
    # A device of the future takes the newest PTX that there is, but no assembler knows it.
    outcome = attempt(chip, body, **({"ptxas": ""} if chip == "sm_130" else {}))
    assert outcome.returncode == 0, outcome.stderr


@pytest.mark.parametrize(
    ("calls", "complaint"),
    [
        ("cuda.cuStreamSynchronize(0)", "not initialised"),
        ("start(); cuda.cuStreamSynchronize(0)", "no context is current"),
    ],
)
def test_the_stand_in_refuses_a_breach(attempt, calls, complaint):
    outcome = attempt("sm_90", f"cuda = ctypes.CDLL('libcuda.so'); {calls}")
    assert outcome.returncode != 0 and complaint in outcome.stderr


def test_a_damaged_library_is_an_error(tmp_path, monkeypatch):
    @qd.kernel
    def sine(x: float) -> float:
        return qd.sin(x)

    (tmp_path / "ocml.bc").write_text("no bitcode")
    monkeypatch.setenv("HIP_DEVICE_LIB_PATH", str(tmp_path))
    with pytest.raises(qd.QuadrantsCompilationError, match=r"cannot use .*ocml\.bc"):
        sine.inspect(1.0).for_target("gfx1100").objects()


@pytest.mark.parametrize("chip", ["gfx906", "gfx942", "gfx1030", "gfx1201", "gfx1250"])
def test_other_amd_chips_link(chip):
    @qd.kernel
    def mixed(x: qd.types.NDArray, total: qd.types.NDArray):
        for i in x:
            total[0] += qd.simt.subgroup.shuffle(qd.sin(x[i]), 3)

    (code,) = mixed.inspect(qd.ndarray(qd.f32, 64), qd.ndarray(qd.f32, 1)).for_target(chip).objects()
    assert code.startswith(b"\x7fELF") and f"amdgcn-amd-amdhsa--{chip}".encode() in code and b"mixed" in code
