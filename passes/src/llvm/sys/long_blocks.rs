//! Splits long basic blocks, as instruction selection takes time that is quadratic in the length of one.

use llvm_sys::core::*;
use llvm_sys::prelude::*;

use super::chain;

/// A block of 2,000 multiply-adds takes 2 s, and the same in blocks of this length 0.3 s. A split costs at most a load
/// that is not folded into its user.
const LONGEST: usize = 250;

/// # Safety
/// `function` must be live.
pub(super) unsafe fn split(function: LLVMValueRef) {
    // SAFETY: the only instructions that are deleted are phis, and none is kept across a split.
    unsafe {
        let builder = LLVMCreateBuilderInContext(LLVMGetTypeContext(LLVMTypeOf(function)));
        for block in chain(LLVMGetFirstBasicBlock(function), LLVMGetNextBasicBlock).collect::<Vec<_>>() {
            let instructions: Vec<_> = chain(LLVMGetFirstInstruction(block), LLVMGetNextInstruction).collect();
            let must_stay = |&at: &LLVMValueRef| !LLVMIsAPHINode(at).is_null() || !LLVMIsAAllocaInst(at).is_null();
            let movable = &instructions[instructions.iter().rposition(must_stay).map_or(0, |last| last + 1)..];
            let length = movable.len().div_ceil(movable.len().div_ceil(LONGEST));
            for start in (length..movable.len()).step_by(length).rev() {
                split_before(movable[start], builder);
            }
        }
        LLVMDisposeBuilder(builder);
    }
}

/// # Safety
/// Both must be live, and of one context.
unsafe fn split_before(first: LLVMValueRef, builder: LLVMBuilderRef) {
    // SAFETY: each instruction that is taken from its block is put into another at once.
    unsafe {
        let head = LLVMGetInstructionParent(first);
        let function = LLVMGetBasicBlockParent(head);
        let tail = LLVMAppendBasicBlockInContext(LLVMGetTypeContext(LLVMTypeOf(first)), function, c"".as_ptr());
        LLVMMoveBasicBlockAfter(tail, head);
        LLVMPositionBuilderAtEnd(builder, tail);
        for instruction in chain(first, LLVMGetNextInstruction).collect::<Vec<_>>() {
            LLVMInstructionRemoveFromParent(instruction);
            LLVMInsertIntoBuilder(builder, instruction);
        }
        LLVMPositionBuilderAtEnd(builder, head);
        LLVMBuildBr(builder, tail);
        // The code generator would merge the two again, but not a block whose address has been taken.
        LLVMBlockAddress(function, tail);

        let terminator = LLVMGetBasicBlockTerminator(tail);
        for successor in (0..LLVMGetNumSuccessors(terminator)).map(|at| LLVMGetSuccessor(terminator, at)) {
            let instructions = chain(LLVMGetFirstInstruction(successor), LLVMGetNextInstruction);
            for phi in instructions.take_while(|&at| !LLVMIsAPHINode(at).is_null()).collect::<Vec<_>>() {
                replace_predecessor(phi, head, tail, builder);
            }
        }
    }
}

/// The C API cannot change a phi's blocks, so this makes another phi.
///
/// # Safety
/// All must be live, and of one context. The phi is deleted.
unsafe fn replace_predecessor(
    phi: LLVMValueRef,
    old: LLVMBasicBlockRef,
    new: LLVMBasicBlockRef,
    builder: LLVMBuilderRef,
) {
    // SAFETY: the phi has no uses left when it is erased.
    unsafe {
        LLVMPositionBuilderBefore(builder, phi);
        let copy = LLVMBuildPhi(builder, LLVMTypeOf(phi), c"".as_ptr());
        for entry in 0..LLVMCountIncoming(phi) {
            let (mut value, block) = (LLVMGetIncomingValue(phi, entry), LLVMGetIncomingBlock(phi, entry));
            LLVMAddIncoming(copy, &mut value, &mut if block == old { new } else { block }, 1);
        }
        LLVMReplaceAllUsesWith(phi, copy);
        LLVMInstructionEraseFromParent(phi);
    }
}
