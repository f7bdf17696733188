//! Declarations of the C++ shim, and conversions for the C API's strings.

use std::ffi::{c_char, c_int, c_void};

pub use mlir_sys::*;

#[repr(C)]
pub struct RawOption {
    pub name: MlirStringRef,
    pub initial: MlirStringRef,
    pub summary: MlirStringRef,
}

#[repr(C)]
pub struct RawPass {
    pub name: MlirStringRef,
    pub summary: MlirStringRef,
    pub dialect: MlirStringRef,
    pub option_count: isize,
    pub options: *const RawOption,
    pub run: extern "C" fn(*const RawPass, MlirOperation, *const MlirStringRef) -> bool,
}

unsafe extern "C" {
    pub fn qdMemoryTypeGet(kind: c_int, rank: isize, sizes: *const i64, element: MlirType) -> MlirType;
    pub fn qdMemoryTypeKind(ty: MlirType) -> c_int;
    pub fn qdAttrGetParameters(name: MlirStringRef, attribute: MlirAttribute) -> MlirAttribute;
    pub fn qdAttrFromParameters(name: MlirStringRef, parameters: MlirAttribute) -> MlirAttribute;
    pub fn qdFastMathAttrGet(context: MlirContext, flags: u32) -> MlirAttribute;
    pub fn qdOperationGetFastMath(op: MlirOperation) -> u32;
    pub fn qdOperationIsLoop(op: MlirOperation) -> bool;
    pub fn qdLoopGetDimension(op: MlirOperation, dimension: isize, values: *mut MlirValue) -> bool;
    pub fn qdNoSignedWrapAttrGet(context: MlirContext) -> MlirAttribute;
    pub fn qdOperationIsPure(op: MlirOperation) -> bool;
    pub fn qdOperationIsSpeculatable(op: MlirOperation) -> bool;
    pub fn qdOperationRetire(op: MlirOperation);
    pub fn qdContextFreeRetired(context: MlirContext);
    pub fn qdOperationCopy(
        op: MlirOperation,
        location: MlirLocation,
        operand_count: isize,
        operands: *const MlirValue,
        result_count: isize,
        results: *const MlirType,
    ) -> MlirOperation;
    pub fn qdBlockSplit(first: MlirOperation) -> MlirBlock;
    pub fn qdBlockLastOperation(block: MlirBlock) -> MlirOperation;
    pub fn qdEmitRemark(location: MlirLocation, message: MlirStringRef);
    pub fn qdSerialiseSpirv(module: MlirOperation, write: MlirStringCallback, output: *mut c_void) -> bool;
    pub fn qdRegisterDialects(registry: MlirDialectRegistry);
    pub fn qdRegisterUpstreamPasses();
    pub fn qdRegisterPass(pass: *const RawPass);
    pub fn qdRegisterPipeline(name: MlirStringRef, summary: MlirStringRef, text: MlirStringRef);
    pub fn qdOptMain(count: c_int, arguments: *mut *mut c_char, first_pass: MlirStringRef) -> c_int;
}

pub fn string_ref(text: &str) -> MlirStringRef {
    MlirStringRef { data: text.as_ptr().cast(), length: text.len() }
}

/// # Safety
/// `text` must stay valid for `'a`.
pub unsafe fn bytes<'a>(text: MlirStringRef) -> &'a [u8] {
    // SAFETY: the caller vouches for the pointer, which may be null only when the length is zero.
    if text.length == 0 { &[] } else { unsafe { std::slice::from_raw_parts(text.data.cast(), text.length) } }
}

/// Collects what one of the C API's printing functions writes.
pub fn printed(print: impl FnOnce(MlirStringCallback, *mut c_void)) -> String {
    String::from_utf8_lossy(&written(print)).into_owned()
}

/// The same, for bytes that are not text.
pub fn written(print: impl FnOnce(MlirStringCallback, *mut c_void)) -> Vec<u8> {
    unsafe extern "C" fn append(piece: MlirStringRef, output: *mut c_void) {
        // SAFETY: `output` is the vector below, and MLIR keeps `piece` alive during the call.
        unsafe { (*output.cast::<Vec<u8>>()).extend_from_slice(bytes(piece)) }
    }
    let mut output = Vec::<u8>::new();
    print(Some(append), (&raw mut output).cast());
    output
}
