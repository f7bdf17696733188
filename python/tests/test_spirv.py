"""SPIR-V for devices that are not here, and opening Vulkan where that fails."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import quadrants as qd
from quadrants.simt import block, subgroup

pytestmark = pytest.mark.vulkan_only

Array = qd.types.ndarray()


@qd.kernel
def everything(x: Array, flags: Array, halves: Array) -> qd.f32:
    total = 0.0
    for i, j in x:
        total += qd.atan2(x[i, j], 2.0) ** x[j, i] + qd.random()
        qd.atomic_max(x[0, j], qd.sin(x[i, j]))
        qd.atomic_add(flags[j], qd.u8(1))
        halves[i] = qd.exp(halves[j])
    qd.loop_config(block_dim=64)
    for i in range(128):
        staged = block.SharedArray(64, qd.f32)
        staged[block.thread_idx()] = subgroup.reduce_add(x[0, 0])
        block.sync()
        qd.atomic_min(staged[0], qd.f32(subgroup.ballot(i > 3)))
        qd.simt.grid.mem_fence()
        while qd.volatile_load(x[1, 1]) > staged[1]:
            print("waiting", i, subgroup.group_size())
    return total


def modules(target, **options):
    qd.init(arch=qd.cpu, **options)
    arguments = np.ones((4, 4), np.float32), np.ones(4, np.uint8), np.ones(4, np.float16)
    found = everything.inspect(*arguments).for_target(target).objects()
    assert len(found) >= 3
    return found


def tool(*command, module):
    done = subprocess.run(command, input=module, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
    return done.stdout.decode()


@pytest.mark.parametrize("debug", [False, True])
@pytest.mark.parametrize("target", ["vulkan", "metal"])
def test_spirv_is_valid(target, debug):
    for module in modules(target, debug=debug):
        tool("spirv-val", "--target-env", "vulkan1.2", "-", module=module)


@pytest.mark.parametrize("debug", [False, True])
def test_spirv_for_metal_translates_to_its_shading_language(debug):
    sources = [tool("spirv-to-msl", module=one) for one in modules("metal", debug=debug)]
    assert all("kernel void everything_" in source for source in sources)
    for word in ("simd_shuffle", "threadgroup_barrier", "atomic_compare_exchange", "device float*"):
        assert word in "".join(sources)


def test_a_target_has_its_own_limits_and_types():
    @qd.kernel
    def width(x: Array):
        for i in x:
            x[i] = subgroup.group_size() + 1000

    qd.init(arch=qd.cpu, cpu_subgroup_size=8)
    single, double = (width.inspect(np.ones(1, dtype)) for dtype in (np.int32, np.float64))
    assert "Constant 1032 " in single.for_target("metal").assembly()
    assert "constant 1008 " in single.ir("simplified")
    assert "Float64" in double.for_target("vulkan").assembly()
    with pytest.raises(qd.QuadrantsCompilationError, match=r"test_spirv.py:\d+: this device has no 64-bit floats"):
        double.for_target("metal").assembly()
    with pytest.raises(ValueError, match="Unknown target"):
        single.for_target("opengl")


@pytest.mark.parametrize(
    ("variable", "value", "reason"),
    [("VK_DRIVER_FILES", os.devnull, "no Vulkan driver"), ("QD_VISIBLE_DEVICE", "99", "QD_VISIBLE_DEVICE is 99")],
)
def test_a_missing_device_is_a_warning_or_an_error_that_says_why(variable, value, reason):
    program = "import quadrants as qd; qd.init(qd.vulkan); print(qd.cfg.arch == qd.cpu)"
    program += "; qd.init(qd.vulkan, enable_fallback=False)"
    done = subprocess.run(
        [sys.executable, "-c", program], env={**os.environ, variable: value}, capture_output=True, text=True
    )
    assert done.stdout.endswith("True\n") and "using the CPU" in done.stdout + done.stderr
    assert done.stderr.splitlines()[-1].startswith("RuntimeError") and reason in done.stderr.splitlines()[-1]


def test_any_gpu_does_not_mean_a_driver_for_the_cpu():
    devices = subprocess.check_output([sys.executable, "-m", "quadrants"], text=True)
    has_only_lavapipe = "vulkan  0: llvmpipe" in devices and "; 1: " not in devices
    qd.init(qd.gpu)
    assert (qd.cfg.arch == qd.cpu) == has_only_lavapipe


def test_a_field_beyond_the_largest_allocation_names_that():
    with pytest.raises(MemoryError, match=r"at most \d+ bytes in one allocation"):
        qd.ndarray(qd.u8, (1 << 30, 1 << 30))


def test_doubles_are_divided_with_a_correction():
    """A driver may multiply by the reciprocal, which is not exact for 49."""

    @qd.kernel
    def divide(x: qd.types.NDArray, y: qd.types.NDArray):
        for i in x:
            x[i] /= y[i]

    y = np.concatenate([np.arange(1.0, 1000), 10.0 ** np.arange(-307, 308), [0, np.inf]])
    x = np.random.default_rng(0).integers(1, 9, len(y)) * np.where(np.isfinite(y) & (y > 0), y, 1)
    with np.errstate(divide="ignore"):
        expected = x / y
    assert divide.inspect(x, y).assembly().count("spirv.FDiv") >= 2
    divide(x, y)
    np.testing.assert_array_equal(x, expected)


def test_a_forked_child_gets_an_error_rather_than_a_hang():
    x = qd.ndarray(qd.i32, 4)
    if (child := os.fork()) == 0:
        try:
            x[0]
        except qd.QuadrantsRuntimeError:
            os._exit(7)
        os._exit(0)
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 7


def test_large_arrays_that_are_dropped_at_once_are_not_hoarded():
    def resident():
        return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")

    before, most = resident(), 0
    for _ in range(16):
        qd.ndarray(qd.u8, 100 << 20)
        most = max(most, resident())
    qd.sync()
    assert most - before < 250 << 20
