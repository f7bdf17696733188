//! Turns a masked store whose mask is a constant with one active lane into a scalar store.
//!
//! ```text
//! masked.store %v, %p, <0, 0, 1, 0>   =>   store (extractelement %v, 2), (getelementptr %p, 2)
//! ```
//!
//! LLVM 22's code generator for AVX-512 does the same, but only after it has merged a `trunc` into the store, which it
//! then forgets. It writes the wide element, and so overwrites the neighbours. Constant masks appear as LLVM's passes
//! unroll the last step of a loop, so this comes after them.

use llvm_sys::core::*;
use llvm_sys::prelude::*;

use super::instructions;

/// # Safety
/// `function` must be live, and nothing may hold one of its instructions.
pub unsafe fn scalarise_stores(function: LLVMValueRef) {
    const NAME: &str = "llvm.masked.store";
    // SAFETY: only calls of the intrinsic are looked into, and each is erased after the list is made.
    unsafe {
        let masked_store = LLVMLookupIntrinsicID(NAME.as_ptr().cast(), NAME.len());
        let is_masked_store = |&each: &LLVMValueRef| {
            !LLVMIsAIntrinsicInst(each).is_null() && LLVMGetIntrinsicID(LLVMGetCalledValue(each)) == masked_store
        };
        for store in instructions(function).filter(is_masked_store).collect::<Vec<_>>() {
            let [values, start, mask] = [0, 1, 2].map(|position| LLVMGetOperand(store, position));
            let Some(lane) = only_active_lane(mask) else { continue };
            let context = LLVMGetTypeContext(LLVMTypeOf(values));
            let (b, mut lane) =
                (LLVMCreateBuilderInContext(context), LLVMConstInt(LLVMInt32TypeInContext(context), lane.into(), 0));
            LLVMPositionBuilderBefore(b, store);
            let value = LLVMBuildExtractElement(b, values, lane, c"".as_ptr());
            let place = LLVMBuildGEP2(b, LLVMTypeOf(value), start, &mut lane, 1, c"".as_ptr());
            LLVMBuildStore(b, value, place);
            LLVMDisposeBuilder(b);
            LLVMInstructionEraseFromParent(store);
        }
    }
}

unsafe fn only_active_lane(mask: LLVMValueRef) -> Option<u32> {
    // SAFETY: the mask is a live vector, and only a constant one is asked for its elements.
    unsafe {
        if LLVMIsAConstantVector(mask).is_null() {
            return None;
        }
        let is_active = |&lane: &u32| {
            let flag = LLVMGetAggregateElement(mask, lane);
            !LLVMIsAConstantInt(flag).is_null() && LLVMIsNull(flag) == 0
        };
        match (0..LLVMGetVectorSize(LLVMTypeOf(mask))).filter(is_active).collect::<Vec<_>>()[..] {
            [lane] => Some(lane),
            _ => None,
        }
    }
}
