import linecache
import os

import pytest

import quadrants as qd

os.environ["QD_VERIFY_IR"] = "1"
os.environ["QD_CHECK_CACHE"] = "1"
# Or most tests would end before their optimised code came.
os.environ["QD_TIERED_COMPILATION"] = "0"
# Or JAX would take most of a GPU's memory.
os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"


@pytest.fixture(autouse=True, scope="session")
def cache_folder(tmp_path_factory):
    os.environ["QD_OFFLINE_CACHE_FILE_PATH"] = str(tmp_path_factory.mktemp("cache"))


def pytest_addoption(parser):
    parser.addoption("--arch", default="cpu", help="the back end that kernels run on, such as vulkan")
    parser.addoption("--hardware", action="store_true", help="the GPU is real, so other libraries can use it too")


# A test with one of these marks is left out on every other back end.
MARKS = {
    "cpu_only": ["cpu"],
    "gpu_only": [arch.name for arch in qd.gpu],
    "vulkan_only": ["vulkan"],
    "not_vulkan": ["cpu", "cuda", "amdgpu"],
    "cuda_only": ["cuda"],
    "cuda_or_amd_only": ["cuda", "amdgpu"],
}


def pytest_configure(config):
    for mark, archs in MARKS.items():
        config.addinivalue_line("markers", f"{mark}: only for --arch {' or '.join(archs)}")
    config.addinivalue_line("markers", "hardware: only with --hardware")
    os.environ["QD_ARCH"] = config.getoption("--arch")


def pytest_collection_modifyitems(config, items):
    def applies(item):
        if item.get_closest_marker("hardware") and not config.getoption("--hardware"):
            return False
        return all(
            config.getoption("--arch") in archs for mark, archs in MARKS.items() if item.get_closest_marker(mark)
        )

    config.hook.pytest_deselected(items=[item for item in items if not applies(item)])
    items[:] = filter(applies, items)


@pytest.fixture(autouse=True, scope="session")
def complaints(request, tmp_path_factory):
    """Reads what Vulkan's validation layer has reported since the last call. It also runs spirv-val on each task."""
    if request.config.getoption("--arch") != "vulkan":
        yield lambda: ""
        return
    log = tmp_path_factory.mktemp("vulkan") / "validation.log"
    os.environ["VK_INSTANCE_LAYERS"] = "VK_LAYER_KHRONOS_validation"
    os.environ["VK_KHRONOS_VALIDATION_LOG_FILENAME"] = str(log)
    # NVIDIA's driver draws this warning by itself, as it looks up a function for video.
    os.environ["VK_KHRONOS_VALIDATION_MESSAGE_ID_FILTER"] = "WARNING-vkGetDeviceProcAddr-device"
    qd.init(enable_fallback=False)
    # Child processes would empty the log.
    del os.environ["VK_INSTANCE_LAYERS"]
    assert log.exists(), "Vulkan's validation layer is not installed; `make test-vulkan` installs it"
    with log.open() as reader:
        yield reader.read


@pytest.fixture(autouse=True)
def runtime(complaints):
    qd.init(enable_fallback=False)
    yield
    qd.reset()
    assert not complaints()


@pytest.fixture(params=["compiled", "python"])
def backend(request):
    """Runs a test as usual, and again on the Python backend."""
    if request.param == "python":
        qd.init(qd.python)


@pytest.fixture
def run_cell(monkeypatch: pytest.MonkeyPatch):
    """Runs some text as a notebook runs a cell, whose source is only in `linecache`, and gives its names."""

    def run(text: str) -> dict:
        monkeypatch.setitem(linecache.cache, "<cell>", (len(text), None, text.splitlines(True), "<cell>"))
        scope = {"qd": qd}
        exec(compile(text, "<cell>", "exec"), scope)
        return scope

    return run
