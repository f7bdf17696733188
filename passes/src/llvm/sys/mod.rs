//! Safe wrappers of LLVM's C API and of the dynamic loader. No other module of the crate has `unsafe` code.

mod function;
mod generator;
mod long_blocks;
mod masks;
mod single_lanes;
mod targets;
mod unit;

use std::ffi::{CStr, c_char};

pub use function::Function;
use llvm_sys::core::*;
use llvm_sys::prelude::LLVMValueRef;
pub use targets::{Family, Machine, host_cpu_features, host_cpu_name, load_vector_math_with};
pub use unit::{Frame, Unit};

/// # Safety
/// `message` must be a string that LLVM made for `LLVMDisposeMessage`. This frees it.
unsafe fn take_message(message: *mut c_char) -> String {
    // SAFETY: such a string ends in a zero, and is copied before it is freed.
    unsafe {
        let text = CStr::from_ptr(message).to_string_lossy().into_owned();
        LLVMDisposeMessage(message);
        text
    }
}

/// Walks one of LLVM's linked lists.
///
/// # Safety
/// `first` must be null or an item that `next` takes, and no item may be deleted during the walk.
unsafe fn chain<T>(first: *mut T, next: unsafe extern "C" fn(*mut T) -> *mut T) -> impl Iterator<Item = *mut T> {
    let present = |item: *mut T| (!item.is_null()).then_some(item);
    // SAFETY: the item is not null, and the caller vouches for the rest.
    std::iter::successors(present(first), move |&item| present(unsafe { next(item) }))
}

/// # Safety
/// `function` must be live, and none of its blocks or instructions may be deleted during the walk.
unsafe fn instructions(function: LLVMValueRef) -> impl Iterator<Item = LLVMValueRef> {
    // SAFETY: each list is walked with its own step.
    unsafe {
        let blocks = chain(LLVMGetFirstBasicBlock(function), LLVMGetNextBasicBlock);
        blocks.flat_map(|block| chain(LLVMGetFirstInstruction(block), LLVMGetNextInstruction))
    }
}
