"""DLPack in both directions, `__array__` and `__cuda_array_interface__`."""

import ctypes
import threading

import numpy as np
import pytest
import torch

import quadrants as qd
from quadrants import _core


class Foreign:
    """Offers nothing but the protocol."""

    def __init__(self, array, edit=lambda capsule: capsule):
        self.array, self.edit, self.options = array, edit, None

    def __dlpack__(self, **options):
        self.options = options
        return self.edit(self.array.__dlpack__(**options))

    def __dlpack_device__(self):
        return self.array.__dlpack_device__()


class Old(Foreign):
    def __dlpack__(self, stream=None):
        return self.array.__dlpack__(stream=stream)


def words(capsule):
    """Those of a versioned tensor: version, context, deleter, flags, data, device, type, shape, strides, offset."""
    pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
    address = pointer(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, b"dltensor_versioned")
    return (ctypes.c_uint64 * 10).from_address(address)


def counting(shape, **options):
    array = qd.tensor(qd.i32, shape, **options)
    array.from_numpy(np.arange(np.prod(shape)).reshape(shape))
    return array


@qd.kernel
def double(x: qd.types.NDArray):
    for index in qd.grouped(x):
        x[index] *= 2


@qd.kernel
def corner(x: qd.types.NDArray) -> int:
    return x[1, 2]


def test_host_arrays_with_only_the_protocol_are_arguments():
    data = np.arange(24, dtype=np.int32).reshape(4, 6)
    expected = data.copy()
    double(Foreign(data[::-1, ::2]))
    double(Foreign(torch.from_numpy(data).T))
    expected[:, ::2] *= 2
    np.testing.assert_array_equal(data, 2 * expected)
    assert corner(Old(data)) == data[1, 2]
    data.flags.writeable = False
    assert corner(Foreign(data)) == data[1, 2]
    with pytest.raises(ValueError, match="read-only"):
        double(Foreign(data))


def test_fields_and_arrays_on_other_devices_are_no_arguments():
    elsewhere = Foreign(None)
    elsewhere.__dlpack_device__ = lambda: (2, 1)
    with pytest.raises(ValueError, match=r"DLPack device \(2, 1\)"):
        double(elsewhere)
    with pytest.raises(TypeError, match="must be an ndarray"):
        double(qd.field(qd.i32, 4))


def test_tensors_on_another_device_are_copied_and_still_overlap(monkeypatch):
    class Elsewhere(torch.Tensor):
        device = torch.device("mps")

        def __dlpack_device__(self):
            raise ValueError("Torch has no number for this kind of device")

    @qd.kernel
    def add(first: qd.types.NDArray, second: qd.types.NDArray, source: qd.types.NDArray):
        for i in first:
            first[i] += source[i]
            second[i] += 100

    monkeypatch.setattr(torch.UntypedStorage, "cpu", torch.UntypedStorage.clone)
    data, source, wanted = np.zeros(12, np.int32), np.arange(6, dtype=np.int32), np.zeros(12, np.int32)
    tensor, addend = (torch.from_numpy(array).as_subclass(Elsewhere) for array in (data, source))
    for _ in range(2):
        add(tensor[1::2], tensor[2:8], addend)
        wanted[1::2] += source
        wanted[2:8] += 100
        np.testing.assert_array_equal(data, wanted)
        source *= 2


def test_every_array_can_be_had_on_the_host():
    blocked, vectors = qd.field(qd.i32), qd.Vector.field(2, qd.i32, 3)
    qd.root.dense(qd.ij, 2).dense(qd.ij, 2).place(blocked)
    for array in (counting((2, 3), layout=(1, 0)), blocked, vectors):
        expected = np.arange(array.to_numpy().size).reshape(array.to_numpy().shape)
        array.from_numpy(expected)
        np.testing.assert_array_equal(np.from_dlpack(array, device="cpu"), expected)
        np.testing.assert_array_equal(np.asarray(array), expected)
        assert np.array(array, np.float64).dtype == np.float64
        np.array(array)[...] = np.from_dlpack(array, device="cpu", copy=True)[...] = 0
        np.testing.assert_array_equal(array.to_numpy(), expected)
    with pytest.raises(BufferError):
        np.from_dlpack(blocked, device="cpu", copy=False)
    capsule = blocked.__dlpack__(max_version=(1, 2), dl_device=(1, 0))
    assert words(capsule)[3] == 2  # it says that it is a copy


@pytest.mark.cpu_only
def test_host_views_write_through_and_outlive_the_session():
    array = counting((6,))
    views = [np.asarray(array), np.from_dlpack(array), torch.from_dlpack(array)]
    for position, view in enumerate(views):
        view[position] = -1
    assert array.to_numpy().tolist() == [-1, -1, -1, 3, 4, 5]
    assert not np.from_dlpack(array[3:].as_const()).flags.writeable and np.from_dlpack(array[3:]).tolist() == [3, 4, 5]
    with pytest.raises(ValueError, match="stream"):
        array.__dlpack__(stream=1)
    assert not hasattr(array, "__cuda_array_interface__")
    del array
    qd.init()
    assert all(view.tolist() == [-1, -1, -1, 3, 4, 5] for view in views)


@pytest.mark.cpu_only
@pytest.mark.parametrize("dtype", [qd.u1, qd.u8, qd.i16, qd.i64, qd.f16, qd.f64])
def test_our_capsules_agree_with_those_of_numpy_and_torch(dtype):
    """The code for GPUs, on memory that other implementations can reach."""
    array = qd.ndarray(dtype, 12)
    array.from_numpy(np.arange(12) % 5)
    expected = array.to_numpy(copy=False)[1:11].reshape(5, 2).T
    lease, size = array._array.lease(), expected.itemsize

    def capsule(flags):
        return lease.capsule((1, 0), dtype.name, size, [(2, 1), (5, 2)], flags)

    read_only = np.from_dlpack(Foreign(expected, lambda _: capsule(1)))
    assert read_only.__array_interface__["data"] == (expected.ctypes.data, True)
    for view in (read_only, torch.from_dlpack(capsule(None)).numpy(), torch.from_dlpack(capsule(0)).numpy()):
        np.testing.assert_array_equal(view, expected, strict=True)
    description = (dtype.name, expected.ctypes.data, [2, 5], [1, 2])
    assert _core.read_capsule(expected.__dlpack__(max_version=(1, 0))) == (*description, 0)
    assert _core.read_capsule(torch.from_numpy(expected).__dlpack__()) == (*description, None)


@pytest.mark.vulkan_only
def test_vulkan_shares_nothing():
    with pytest.raises(BufferError, match="ask for the CPU"):
        counting((2,)).__dlpack__()
    with pytest.raises(ValueError, match="Zero-copy not available"):
        counting((2,)).to_dlpack()


@pytest.mark.cuda_or_amd_only
@pytest.mark.parametrize("wrap", [Foreign, Old])
@pytest.mark.parametrize("options", [{}, {"layout": (1, 0)}, {"backend": qd.Backend.FIELD}])
def test_device_arrays_go_out_and_come_back_in_place(wrap, options):
    array = counting((3, 4), **options)
    double(wrap(array))
    np.testing.assert_array_equal(array.to_numpy(), 2 * np.arange(12).reshape(3, 4))
    assert corner(wrap(array)) == 12


@pytest.mark.cuda_or_amd_only
def test_the_terms_of_a_device_capsule_are_kept():
    array = counting((3, 4))

    def edited(changes):
        def edit(capsule):
            for position, change in changes.items():
                words(capsule)[position] = change(words(capsule)[position])
            return capsule

        return Foreign(array, edit)

    foreign = edited({4: lambda data: data - 64, 9: lambda _: 64, 8: lambda _: 0})
    assert corner(foreign) == 6
    assert foreign.options["stream"] == (1 if qd.cfg.arch == qd.cuda else 0)
    with pytest.raises(BufferError, match="major version"):
        corner(edited({0: lambda _: 2}))
    with pytest.raises(BufferError, match="2 lanes"):
        corner(edited({6: lambda word: word + (1 << 48)}))
    const = counting((4,))[1:].as_const()
    with pytest.raises(ValueError, match="read-only"):
        double(Foreign(const))
    with pytest.raises(BufferError, match="read-only"):
        const.__dlpack__()
    with pytest.raises(ValueError, match="stream"):
        array.__dlpack__(stream=0 if qd.cfg.arch == qd.cuda else 1)
    same, copy = (array.__dlpack__(max_version=(1, 0), copy=copy) for copy in (False, True))
    assert words(copy)[3] == 2 and words(copy)[4] != words(same)[4]
    assert corner(Foreign(array, lambda _: copy)) == 6


@pytest.mark.cuda_or_amd_only
def test_a_capsule_outlives_the_session_and_any_thread_deletes_it():
    capsule = counting((3, 4)).to_dlpack(versioned=True)
    qd.init()
    assert corner(Foreign(counting((1,)), lambda _: capsule)) == 6
    managed, name = words(capsule), b"used_dltensor_versioned"
    rename = ctypes.PYFUNCTYPE(ctypes.c_int, ctypes.py_object, ctypes.c_char_p)(("PyCapsule_SetName", ctypes.pythonapi))
    rename(capsule, name)
    consumer = threading.Thread(target=ctypes.CFUNCTYPE(None, ctypes.c_void_p)(managed[2]), args=[managed])
    consumer.start()
    consumer.join()
    with pytest.raises(BufferError, match="unused capsule"):
        _core.read_capsule(capsule)
    capsule = None  # it must not be deleted again, and must go before its name


@pytest.mark.cuda_or_amd_only
def test_the_cuda_array_interface():
    array = counting((3, 4), layout=(1, 0))
    assert hasattr(array, "__cuda_array_interface__") == (qd.cfg.arch == qd.cuda)
    if qd.cfg.arch == qd.cuda:
        address = _core.read_capsule(array.to_dlpack())[1]
        layout = {"shape": (3, 4), "strides": (4, 12), "typestr": "<i4", "data": (address, False)}
        assert array.__cuda_array_interface__ == {"version": 3, "stream": None, **layout}


def test_a_tensor_whose_negation_is_pending_can_be_read():
    @qd.kernel
    def copy(target: qd.types.NDArray, source: qd.types.NDArray):
        for i in source:
            target[i] = source[i]

    pending, out = torch.tensor([1 + 2j, 3 - 4j]).conj().imag, np.zeros(2, np.float32)
    copy(out, pending)
    copy(out, torch.empty(0))
    assert out.tolist() == [-2, 4]
    with pytest.raises((TypeError, ValueError), match="read-only"):
        copy(pending, out)
