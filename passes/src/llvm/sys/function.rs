//! A function of an LLVM module.

use std::ffi::{CStr, CString};
use std::marker::PhantomData;

use llvm_sys::core::*;
use llvm_sys::prelude::*;
use llvm_sys::{LLVMAtomicOrdering, LLVMAttributeFunctionIndex, LLVMCallConv, LLVMLinkage};

use super::{chain, instructions};

#[derive(Clone, Copy)]
pub struct Function<'u>(LLVMValueRef, PhantomData<&'u ()>);

impl Function<'_> {
    /// # Safety
    /// `raw` must be a function, and stay in its module for the lifetime.
    pub(super) unsafe fn new(raw: LLVMValueRef) -> Self {
        Self(raw, PhantomData)
    }

    pub fn name(self) -> String {
        let mut length = 0;
        // SAFETY: the name has the length that the call reports, and is copied at once.
        unsafe {
            let start = LLVMGetValueName2(self.0, &mut length);
            if length == 0 {
                String::new()
            } else {
                String::from_utf8_lossy(std::slice::from_raw_parts(start.cast(), length)).into()
            }
        }
    }

    pub fn rename(self, name: &str) {
        // SAFETY: the name comes with its length, and is copied.
        unsafe { LLVMSetValueName2(self.0, name.as_ptr().cast(), name.len()) }
    }

    pub fn replace_uses(self, with: Self) {
        // SAFETY: both are live, and are pointers.
        unsafe { LLVMReplaceAllUsesWith(self.0, with.0) }
    }

    pub fn is_defined(self) -> bool {
        // SAFETY: a function is a global.
        unsafe { LLVMIsDeclaration(self.0) == 0 }
    }

    pub fn is_used(self) -> bool {
        // SAFETY: the function is live, and the use is not read.
        !unsafe { LLVMGetFirstUse(self.0) }.is_null()
    }

    /// The number of instructions.
    pub fn size(self) -> usize {
        // SAFETY: nothing changes meanwhile.
        unsafe { instructions(self.0).count() }
    }

    /// Keeps LLVM from computing a call of this function itself, or rewriting it as something else.
    pub fn forbid_folding(self) {
        let attribute = self.attribute("nobuiltin", 0);
        // SAFETY: no use is deleted, and only calls get the attribute.
        unsafe {
            let users = chain(LLVMGetFirstUse(self.0), LLVMGetNextUse).map(|at| LLVMIsACallInst(LLVMGetUser(at)));
            for call in users.filter(|call| !call.is_null()) {
                LLVMAddCallSiteAttribute(call, LLVMAttributeFunctionIndex, attribute);
            }
        }
    }

    pub fn make_private(self) {
        // SAFETY: a function is a global.
        unsafe { LLVMSetLinkage(self.0, LLVMLinkage::LLVMInternalLinkage) }
    }

    fn context(self) -> LLVMContextRef {
        // SAFETY: the function is in a module.
        unsafe { LLVMGetModuleContext(LLVMGetGlobalParent(self.0)) }
    }

    fn attribute(self, name: &str, value: u64) -> LLVMAttributeRef {
        // SAFETY: the name comes with its length, and its kind is checked.
        unsafe {
            let kind = LLVMGetEnumAttributeKindForName(name.as_ptr().cast(), name.len());
            assert!(kind != 0, "LLVM has no attribute {name}");
            LLVMCreateEnumAttribute(self.context(), kind, value)
        }
    }

    /// Adds an attribute that LLVM has built in. One that takes no number gets 0.
    pub fn add_attribute(self, name: &str, value: u64) {
        // SAFETY: the attribute is in the function's context.
        unsafe { LLVMAddAttributeAtIndex(self.0, LLVMAttributeFunctionIndex, self.attribute(name, value)) }
    }

    /// Sets an attribute that the code generator reads as text.
    pub fn set_option(self, name: &CStr, value: &CStr) {
        // SAFETY: both strings end in a zero, and are copied.
        unsafe { LLVMAddTargetDependentFunctionAttr(self.0, name.as_ptr(), value.as_ptr()) }
    }

    pub fn remove_option(self, name: &CStr) {
        let bytes = name.count_bytes() as u32;
        // SAFETY: the name comes with its length.
        unsafe { LLVMRemoveStringAttributeAtIndex(self.0, LLVMAttributeFunctionIndex, name.as_ptr(), bytes) }
    }

    /// Gives its name to a new function, which calls whatever a new public variable points to. That is this function,
    /// until someone stores another address there. It must return nothing.
    pub fn enter_through(self, variable: &str) {
        let (name, variable) = (self.name(), CString::new(variable).expect("a symbol"));
        self.rename(&format!("{name}.body"));
        self.make_private();
        // SAFETY: the result is checked, and the entry passes on its own parameters, which are this function's.
        unsafe {
            let (module, ty) = (LLVMGetGlobalParent(self.0), LLVMGlobalGetValueType(self.0));
            assert!(LLVMGetReturnType(ty) == LLVMVoidTypeInContext(self.context()));
            let target = LLVMAddGlobal(module, LLVMTypeOf(self.0), variable.as_ptr());
            LLVMSetInitializer(target, self.0);
            let entry = Self::new(LLVMAddFunction(module, c"".as_ptr(), ty));
            entry.rename(&name);
            let b = LLVMCreateBuilderInContext(self.context());
            LLVMPositionBuilderAtEnd(b, LLVMAppendBasicBlockInContext(self.context(), entry.0, c"".as_ptr()));
            let callee = LLVMBuildLoad2(b, LLVMTypeOf(self.0), target, c"".as_ptr());
            LLVMSetOrdering(callee, LLVMAtomicOrdering::LLVMAtomicOrderingAcquire);
            let mut arguments: Vec<_> = (0..LLVMCountParams(entry.0)).map(|at| LLVMGetParam(entry.0, at)).collect();
            LLVMBuildCall2(b, ty, callee, arguments.as_mut_ptr(), arguments.len() as u32, c"".as_ptr());
            LLVMBuildRetVoid(b);
            LLVMDisposeBuilder(b);
        }
    }

    /// Sends its calls through a new private function of this convention. It must take one value and return one.
    pub fn wrap(self, name: &CStr, convention: LLVMCallConv) -> Self {
        let convention = convention as u32;
        // SAFETY: the signature, and that each user is a call, are checked before they are relied on. The uses are
        // walked before they are replaced. The wrapper is in the same module, so it lives as long.
        unsafe {
            let ty = LLVMGlobalGetValueType(self.0);
            assert!(LLVMCountParams(self.0) == 1 && LLVMGetReturnType(ty) != LLVMVoidTypeInContext(self.context()));
            for call in chain(LLVMGetFirstUse(self.0), LLVMGetNextUse).map(|at| LLVMIsACallInst(LLVMGetUser(at))) {
                assert!(!call.is_null(), "the address of {} is taken", self.name());
                LLVMSetInstructionCallConv(call, convention);
            }
            let wrapper = Self::new(LLVMAddFunction(LLVMGetGlobalParent(self.0), name.as_ptr(), ty));
            LLVMSetFunctionCallConv(wrapper.0, convention);
            wrapper.make_private();
            LLVMReplaceAllUsesWith(self.0, wrapper.0);
            let b = LLVMCreateBuilderInContext(self.context());
            LLVMPositionBuilderAtEnd(b, LLVMAppendBasicBlockInContext(self.context(), wrapper.0, c"".as_ptr()));
            LLVMBuildRet(b, LLVMBuildCall2(b, ty, self.0, &mut LLVMGetParam(wrapper.0, 0), 1, c"".as_ptr()));
            LLVMDisposeBuilder(b);
            wrapper
        }
    }
}
