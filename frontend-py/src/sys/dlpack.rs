//! DLPack capsules for memory on a GPU, made and read. NumPy does the same for memory on the host.

use std::ffi::{CStr, c_void};
use std::ptr::null_mut;

use pyo3::exceptions::PyBufferError;
use pyo3::ffi;
use pyo3::prelude::*;
use qd_abi::Scalar;
use qd_runtime::Allocation;

/// `DLTensor`, with its device and its type spelled out.
#[repr(C)]
struct Tensor {
    data: u64,
    device: [i32; 2],
    rank: i32,
    code: u8,
    bits: u8,
    lanes: u16,
    shape: *const i64,
    /// In elements. Null stands for packed rows.
    strides: *const i64,
    byte_offset: u64,
}

/// `DLManagedTensor`.
#[repr(C)]
struct Legacy {
    tensor: Tensor,
    context: *mut c_void,
    deleter: Option<unsafe extern "C" fn(*mut Self)>,
}

/// `DLManagedTensorVersioned`. Only the first three members are the same in every major version.
#[repr(C)]
struct Versioned {
    version: [u32; 2],
    context: *mut c_void,
    deleter: Option<unsafe extern "C" fn(*mut Self)>,
    flags: u64,
    tensor: Tensor,
}

trait Managed {
    /// That of a capsule which no consumer has taken.
    const NAME: &CStr;
}

impl Managed for Legacy {
    const NAME: &CStr = c"dltensor";
}

impl Managed for Versioned {
    const NAME: &CStr = c"dltensor_versioned";
}

/// The type code and the bits.
fn code_of(dtype: Scalar) -> (u8, u8) {
    let code = match dtype {
        Scalar::U1 => 6,
        _ if dtype.is_float() => 2,
        _ => u8::from(dtype.name().starts_with('u')),
    };
    (code, 8 * dtype.bytes() as u8)
}

/// What a consumer points to. It holds no Python object, so any thread can delete it, without the GIL.
#[repr(C)]
struct Export<M> {
    managed: M,
    _sizes: Vec<i64>,
    _memory: Allocation,
}

unsafe extern "C" fn delete<M>(managed: *mut M) {
    // SAFETY: it is the start of a boxed export, and the protocol has it deleted once.
    drop(unsafe { Box::from_raw(managed.cast::<Export<M>>()) });
}

/// What a capsule of this kind holds, unless a consumer has taken that and renamed the capsule.
///
/// # Safety
/// The thread must be attached, and the object alive.
unsafe fn contents<M: Managed>(capsule: *mut ffi::PyObject) -> Option<*mut M> {
    let name = M::NAME.as_ptr();
    // SAFETY: the first call accepts any object, and the second cannot fail after it.
    unsafe { (ffi::PyCapsule_IsValid(capsule, name) != 0).then(|| ffi::PyCapsule_GetPointer(capsule, name).cast()) }
}

unsafe extern "C" fn delete_if_unused<M: Managed>(capsule: *mut ffi::PyObject) {
    // SAFETY: Python calls this on a capsule that `wrap` made.
    unsafe { contents::<M>(capsule).into_iter().for_each(|managed| delete(managed)) }
}

fn wrap<M: Managed>(py: Python, export: Export<M>) -> PyResult<Bound<PyAny>> {
    let managed = Box::into_raw(Box::new(export));
    // SAFETY: the name is static, and the export is deleted by the capsule, by its consumer, or here if there is none.
    unsafe {
        let capsule = ffi::PyCapsule_New(managed.cast(), M::NAME.as_ptr(), Some(delete_if_unused::<M>));
        Bound::from_owned_ptr_or_err(py, capsule).inspect_err(|_| delete::<M>(managed.cast()))
    }
}

/// Where the elements of an array are in its allocation.
pub struct Strided {
    pub dtype: Scalar,
    /// In bytes.
    pub offset: u64,
    /// The size of each axis, and its stride in elements.
    pub axes: Vec<(i64, i64)>,
}

impl Strided {
    fn fits_in(&self, bytes: usize) -> bool {
        if self.axes.iter().any(|&(size, _)| size == 0) {
            return true;
        }
        let (item, start) = (self.dtype.bytes() as i128, i128::from(self.offset));
        let (mut low, mut high) = (start, start + item);
        for &(size, stride) in &self.axes {
            let reach = ((i128::from(size) - 1) * i128::from(stride)).saturating_mul(item);
            (low, high) = (low.saturating_add(reach.min(0)), high.saturating_add(reach.max(0)));
        }
        low >= 0 && high <= bytes as i128
    }
}

/// A capsule that keeps `memory` alive. With `flags` it is a versioned one.
pub fn export<'py>(
    py: Python<'py>,
    memory: &Allocation,
    device: [i32; 2],
    array: &Strided,
    flags: Option<u64>,
) -> PyResult<Bound<'py, PyAny>> {
    if !array.fits_in(memory.bytes()) {
        return Err(PyBufferError::new_err("The array reaches outside its memory"));
    }
    let (axes, (code, bits)) = (&array.axes, code_of(array.dtype));
    let sizes: Vec<_> = axes.iter().map(|axis| axis.0).chain(axes.iter().map(|axis| axis.1)).collect();
    let (shape, strides, rank) = (sizes.as_ptr(), sizes[axes.len()..].as_ptr(), axes.len() as i32);
    // The offset goes into the pointer, as in other libraries: some consumers ignore `byte_offset`.
    let data = memory.address() + array.offset;
    let tensor = Tensor { data, device, rank, code, bits, lanes: 1, shape, strides, byte_offset: 0 };
    let (context, _sizes, _memory) = (null_mut(), sizes, memory.clone());
    let Some(flags) = flags else {
        return wrap(py, Export { managed: Legacy { tensor, context, deleter: Some(delete) }, _sizes, _memory });
    };
    let managed = Versioned { version: [1, 0], context, deleter: Some(delete), flags, tensor };
    wrap(py, Export { managed, _sizes, _memory })
}

/// The name of the type, the address, the shape, the strides and the flags.
type Description = (&'static str, u64, Vec<i64>, Option<Vec<i64>>, Option<u64>);

/// The capsule is left untaken, so the memory lasts as long as it does, and it calls the deleter itself.
#[pyfunction]
#[pyo3(signature = (capsule, /))]
pub fn read_capsule(capsule: &Bound<PyAny>) -> PyResult<Description> {
    let refuse = |reason: &str| PyBufferError::new_err(format!("Kernels cannot use this DLPack array: {reason}"));
    // SAFETY: the name of a capsule promises its structure, and the version is checked before what depends on it.
    let (tensor, flags) = unsafe {
        match (contents::<Versioned>(capsule.as_ptr()), contents::<Legacy>(capsule.as_ptr())) {
            (Some(new), _) if (*new).version[0] == 1 => (&(*new).tensor, Some((*new).flags)),
            (Some(_), _) => return Err(refuse("its major version is not 1")),
            (_, Some(old)) => (&(*old).tensor, None),
            _ => return Err(refuse("__dlpack__ did not return an unused capsule")),
        }
    };
    let Tensor { code, bits, lanes, .. } = *tensor;
    let dtype = Scalar::ALL.into_iter().find(|&dtype| code_of(dtype) == (code, bits) && lanes == 1);
    let dtype = dtype.ok_or_else(|| refuse(&format!("its type has the code {code}, {bits} bits and {lanes} lanes")))?;
    // SAFETY: a list that is not null has an entry for each axis.
    let list = |start: *const i64| (0..tensor.rank.max(0) as usize).map(|at| unsafe { *start.add(at) }).collect();
    let strides = (!tensor.strides.is_null()).then(|| list(tensor.strides));
    Ok((dtype.name(), tensor.data + tensor.byte_offset, list(tensor.shape), strides, flags))
}
