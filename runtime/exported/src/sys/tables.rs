//! The C structs, which `types.h` and `runtime.h` in `python/quadrants/_export` declare too.

use std::ffi::{c_char, c_int, c_void};

use qd_abi::Scalar;

use crate::arrays::Descriptor;

/// `qd_array`.
#[repr(C)]
pub struct Array {
    data: *mut c_void,
    /// A position in [`Scalar::ALL`], plus one, so that a struct of zeros has no type.
    dtype: c_int,
    rank: i32,
    shape: *const i64,
    strides: *const i64,
}

/// `qd_options`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Options {
    pub threads: i32,
    pub random_seed: u64,
    pub print: Option<unsafe extern "C" fn(context: *mut c_void, text: *const c_char, bytes: usize)>,
    pub print_context: *mut c_void,
}

/// `qd_library`. The generated C file has it as a constant, with all that it points to.
#[repr(C)]
pub struct Library {
    pub kernels: *const Kernel,
    pub kernel_count: usize,
    pub tree_bytes: *const usize,
    pub tree_count: usize,
}

/// `qd_kernel`.
#[repr(C)]
pub struct Kernel {
    pub name: *const c_char,
    /// A serialised `qd_abi::Exported`, which gives the length of each list below.
    pub description: *const u8,
    pub description_bytes: usize,
    /// For each task, its function and then that which counts its iterations, if it has one.
    pub functions: *const *const (),
    /// For each of its trees, a position among those of the library.
    pub trees: *const usize,
    /// Where each parameter is in the struct of arguments, and each result in that of results.
    pub argument_offsets: *const usize,
    pub result_offsets: *const usize,
}

/// # Safety
/// Unless `count` is zero, `start` must lead to that many values, which last for `'a`.
pub unsafe fn list<'a, T>(start: *const T, count: usize) -> &'a [T] {
    // SAFETY: the caller vouches for it.
    if count == 0 { &[] } else { unsafe { std::slice::from_raw_parts(start, count) } }
}

impl Array {
    /// `None` if it has no shape.
    ///
    /// # Safety
    /// Its lists must be null, or have an entry for each dimension.
    pub unsafe fn descriptor(&self) -> Option<Descriptor<'_>> {
        let rank = usize::try_from(self.rank).ok().filter(|&rank| rank == 0 || !self.shape.is_null())?;
        let dtype = Scalar::ALL.into_iter().zip(1..).find(|&(_, number)| number == self.dtype).map(|(dtype, _)| dtype);
        // SAFETY: the caller vouches for both.
        let (shape, strides) =
            unsafe { (list(self.shape, rank), (!self.strides.is_null()).then(|| list(self.strides, rank))) };
        Some(Descriptor { address: self.data as u64, dtype, shape, strides })
    }
}
