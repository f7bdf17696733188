"""The machine code for sm_90, beside that of the same kernels in CUDA C. `pytest -s` shows the counts."""

import ctypes
import re
import subprocess
from importlib.metadata import files

import pytest

import quadrants as qd

pytestmark = pytest.mark.cpu_only

N = 1024
Floats = qd.types.ndarray(qd.f32, 1)

CUDA_C = {
    "saxpy": """(float a, const float *x, float *y, int n) {
        int i = blockIdx.x * blockDim.x + threadIdx.x;
        if (i < n) y[i] = a * x[i] + y[i];
    }""",
    "stencil": """(const float *u, float *v) {
        int i = blockIdx.y * blockDim.y + threadIdx.y, j = blockIdx.x * blockDim.x + threadIdx.x;
        if (0 < i && i < N - 1 && 0 < j && j < N - 1)
            v[i * N + j] = 0.25f * (u[(i - 1) * N + j] + u[(i + 1) * N + j] + u[i * N + j - 1] + u[i * N + j + 1]);
    }""",
    "nbody": """(const float3 *p, float3 *force) {
        int i = blockIdx.x * blockDim.x + threadIdx.x;
        if (i >= N) return;
        float3 total = {0, 0, 0};
        for (int j = 0; j < N; j++) {
            float x = p[j].x - p[i].x, y = p[j].y - p[i].y, z = p[j].z - p[i].z;
            float square = x * x + y * y + z * z + 0.01f, scale = 1 / (square * sqrtf(square));
            total.x += x * scale, total.y += y * scale, total.z += z * scale;
        }
        force[i] = total;
    }""",
}


def saxpy():
    @qd.kernel
    def run(a: qd.f32, x: Floats, y: Floats):
        for i in range(x.shape[0]):
            y[i] = a * x[i] + y[i]

    return run.inspect(2.0, qd.ndarray(qd.f32, N), qd.ndarray(qd.f32, N))


def copy():
    x, y = qd.field(qd.f32, N * N), qd.field(qd.f32, N * N)

    @qd.kernel
    def run():
        for i in x:
            y[i] = x[i]

    return run.inspect()


def stencil():
    u, v = qd.field(qd.f32, (N, N)), qd.field(qd.f32, (N, N))

    @qd.kernel
    def run():
        for i, j in u:
            if 0 < i < N - 1 and 0 < j < N - 1:
                v[i, j] = 0.25 * (u[i - 1, j] + u[i + 1, j] + u[i, j - 1] + u[i, j + 1])

    return run.inspect()


def nbody():
    position, force = qd.Vector.field(3, qd.f32, N), qd.Vector.field(3, qd.f32, N)

    @qd.kernel
    def run():
        qd.loop_config(block_dim=128)  # this keeps each body to one thread, as in the CUDA C
        for i in position:
            total = qd.Vector([0.0, 0.0, 0.0])
            for j in range(N):
                offset = position[j] - position[i]
                square = offset.dot(offset) + 0.01
                total += offset / (square * qd.sqrt(square))
            force[i] = total

    return run.inspect()


def installed(package, name):
    return str(next(file for file in files(package) if file.name == name).locate())


def nvrtc(source):
    """The PTX of some CUDA C, with denormals flushed as ours are."""
    library = ctypes.CDLL(installed("nvidia-cuda-nvrtc-cu12", "libnvrtc.so.12"))
    program, size = ctypes.c_void_p(), ctypes.c_size_t()
    options = (ctypes.c_char_p * 3)(b"-arch=compute_90", b"-ftz=true", f"-DN={N}".encode())
    assert library.nvrtcCreateProgram(ctypes.byref(program), source.encode(), b"kernel.cu", 0, None, None) == 0
    assert library.nvrtcCompileProgram(program, len(options), options) == 0
    assert library.nvrtcGetPTXSize(program, ctypes.byref(size)) == 0
    text = ctypes.create_string_buffer(size.value)
    assert library.nvrtcGetPTX(program, text) == 0
    return text.value.decode()


def assemble(ptx, cubin):
    """The instructions, without padding, and the number of bytes spilled or on the stack."""
    command = [installed("nvidia-cuda-nvcc-cu12", "ptxas"), "-v", "-arch=sm_90", "-o", cubin, "-"]
    report = subprocess.run(command, input=ptx, capture_output=True, text=True, check=True).stderr
    sizes = re.findall(r"(\d+) bytes (?:stack frame|spill)", report)
    command = [installed("nvidia-cuda-nvdisasm", "nvdisasm"), "-c", cubin]
    listing = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    instructions = re.findall(r"^\s+/\*[0-9a-f]{4}\*/\s+(?!\s|NOP)(.*)", listing, re.MULTILINE)
    assert sizes and instructions
    return instructions, sum(map(int, sizes))


@pytest.mark.parametrize(("kernel", "elements"), [(saxpy, 4), (stencil, 4), (nbody, 1)])
def test_as_short_as_cuda_c(kernel, elements, tmp_path):
    """A thread of the CUDA C has one element, and one of ours has `elements`."""
    ours, spilled = assemble(kernel().for_target("sm_90").assembly(), tmp_path / "ours.cubin")
    theirs, _ = assemble(nvrtc("__global__ void run" + CUDA_C[kernel.__name__]), tmp_path / "theirs.cubin")
    print(f"{kernel.__name__}: {len(ours)} instructions for {elements}, against {len(theirs)} from CUDA C")
    assert spilled == 0
    assert len(ours) / elements <= 1.25 * len(theirs)


@pytest.mark.parametrize(("kernel", "loads"), [(copy, 1), (saxpy, 2)])
def test_wide_accesses_move_128_bits(kernel, loads, tmp_path):
    qd.init(gpu_wide_accesses=True)
    view = kernel()
    ptx = view.for_target("sm_90").assembly()
    assert len(re.findall(r"(?:ld|st)\.global\.v[24]", ptx)) == loads + 1
    instructions, spilled = assemble(ptx, tmp_path / "ours.cubin")
    listing, for_amd = "\n".join(instructions), view.for_target("gfx90a").assembly()
    assert (listing.count("LDG.E.128"), listing.count("STG.E.128"), spilled) == (loads, 1, 0)
    assert (for_amd.count("global_load_dwordx4"), for_amd.count("global_store_dwordx4")) == (loads, 1)
