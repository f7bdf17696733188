//! Carries masks between basic blocks as vectors of `i32`, for processors that have no mask registers.
//!
//! LLVM's code generator works a block at a time. With AVX2 it packs a `<8 x i1>` into bytes or words at the end of one
//! block, and unpacks it in the next, which is a third of the instructions in a short divergent loop. A comparison
//! gives 32-bit lanes and a blend takes them, so in that form both conversions fold away.
//!
//! ```text
//! a: %m = and <8 x i1> ...            a: %m = and <8 x i1> ...
//!                               =>       %wide = sext %m to <8 x i32>
//! b: select %m, ...                   b: select (icmp slt %wide, 0), ...
//! ```
//!
//! `instcombine` would undo it, so it comes after LLVM's passes.

use llvm_sys::core::*;
use llvm_sys::prelude::*;
use llvm_sys::{LLVMIntPredicate, LLVMTypeKind};
use rustc_hash::FxHashMap;

use super::instructions;

/// LLVM already keeps a shorter mask in lanes of 32 bits or more.
const FEWEST_LANES: u32 = 8;

struct Widener {
    builder: LLVMBuilderRef,
    /// The wide form of each mask that has one so far.
    wide: FxHashMap<LLVMValueRef, LLVMValueRef>,
}

/// # Safety
/// `function` must be live, and nothing may hold one of its instructions.
pub unsafe fn widen_masks(function: LLVMValueRef) {
    // SAFETY: every handle below comes from this function. The only instructions to be erased are the old phis, last of
    // all, when nothing else uses them.
    unsafe {
        let (phis, others): (Vec<_>, Vec<_>) =
            instructions(function).partition(|&each| !LLVMIsAPHINode(each).is_null());
        let phis: Vec<_> = phis.into_iter().filter(|&phi| wide_type(phi).is_some()).collect();
        let builder = LLVMCreateBuilderInContext(LLVMGetTypeContext(LLVMTypeOf(function)));
        let mut widener = Widener { builder, wide: FxHashMap::default() };

        phis.iter().for_each(|&phi| widener.declare_phi(phi));
        phis.iter().for_each(|&phi| widener.fill_phi(phi));
        others.into_iter().for_each(|user| widener.narrow_operands(user));
        phis.iter().for_each(|&phi| LLVMReplaceAllUsesWith(phi, LLVMGetPoison(LLVMTypeOf(phi))));
        phis.into_iter().for_each(|phi| LLVMInstructionEraseFromParent(phi));
        LLVMDisposeBuilder(builder);
    }
}

/// `None` unless the value is a mask that is worth widening.
unsafe fn wide_type(value: LLVMValueRef) -> Option<LLVMTypeRef> {
    // SAFETY: the value is live, and only a vector is asked for its elements.
    unsafe {
        let ty = LLVMTypeOf(value);
        let context = LLVMGetTypeContext(ty);
        let is_mask = LLVMGetTypeKind(ty) == LLVMTypeKind::LLVMVectorTypeKind
            && LLVMGetElementType(ty) == LLVMInt1TypeInContext(context)
            && LLVMGetVectorSize(ty) >= FEWEST_LANES;
        is_mask.then(|| LLVMVectorType(LLVMInt32TypeInContext(context), LLVMGetVectorSize(ty)))
    }
}

impl Widener {
    unsafe fn declare_phi(&mut self, phi: LLVMValueRef) {
        // SAFETY: the new phi goes among the others of its block.
        unsafe {
            LLVMPositionBuilderBefore(self.builder, phi);
            self.wide.insert(phi, LLVMBuildPhi(self.builder, wide_type(phi).expect("a mask"), c"".as_ptr()));
        }
    }

    unsafe fn fill_phi(&mut self, phi: LLVMValueRef) {
        // SAFETY: each position is one of the phi's own.
        unsafe {
            for position in 0..LLVMCountIncoming(phi) {
                let mut value = self.widened(LLVMGetIncomingValue(phi, position));
                LLVMAddIncoming(self.wide[&phi], &mut value, &mut LLVMGetIncomingBlock(phi, position), 1);
            }
        }
    }

    /// The wide form of a mask, made right after the mask itself. That of a constant is a constant.
    unsafe fn widened(&mut self, mask: LLVMValueRef) -> LLVMValueRef {
        // SAFETY: no function takes a mask as an argument, and no terminator gives one, so an instruction follows it.
        *self.wide.entry(mask).or_insert_with(|| unsafe {
            if !LLVMIsAInstruction(mask).is_null() {
                LLVMPositionBuilderBefore(self.builder, LLVMGetNextInstruction(mask));
            }
            LLVMBuildSExt(self.builder, mask, wide_type(mask).expect("a mask"), c"".as_ptr())
        })
    }

    /// Has an instruction take each mask that is a phi, or is from another block, out of its wide form.
    unsafe fn narrow_operands(&mut self, user: LLVMValueRef) {
        // SAFETY: each position is one of the instruction's own, and the new operand has the old one's type.
        unsafe {
            for position in 0..LLVMGetNumOperands(user) as u32 {
                let mask = LLVMGetOperand(user, position);
                if LLVMIsAInstruction(mask).is_null() || wide_type(mask).is_none() {
                    continue;
                }
                let is_local = LLVMGetInstructionParent(mask) == LLVMGetInstructionParent(user);
                if is_local && LLVMIsAPHINode(mask).is_null() {
                    continue;
                }
                let wide = self.widened(mask);
                let (is_negative, zero) = (LLVMIntPredicate::LLVMIntSLT, LLVMConstNull(LLVMTypeOf(wide)));
                LLVMPositionBuilderBefore(self.builder, user);
                LLVMSetOperand(user, position, LLVMBuildICmp(self.builder, is_negative, wide, zero, c"".as_ptr()));
            }
        }
    }
}
