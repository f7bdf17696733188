//! Joins the kernels with the vendor's mathematical library, and optimises them.
#![allow(clippy::undocumented_unsafe_blocks, reason = "each passes handles that `Unit` owns to LLVM's C API")]

use std::ffi::CString;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use llvm_sys::core::*;
use llvm_sys::{LLVMAttributeFunctionIndex, LLVMLinkage, LLVMModuleFlagBehavior};
use qd_dialect::Module;

use crate::llvm::code::{Machine, Unit, name_of};

pub struct Library<'a> {
    /// Its bitcode, which only a kernel that calls it needs.
    pub find: fn() -> Result<PathBuf>,
    /// The module flags and the global constants by which it and the target are configured.
    pub flags: &'a [(&'a str, u64)],
    pub constants: &'a [(&'a str, u64)],
}

pub fn optimised(module: &Module, machine: &Machine, library: &Library) -> Result<Unit> {
    let unit = Unit::translate(module, machine)?;
    let kernels: Vec<_> = unit.definitions().collect();
    if undefined(&unit).is_some() {
        let path = (library.find)()?;
        let linked = std::fs::read(&path).map_err(Into::into).and_then(|bitcode| unit.link(&bitcode));
        linked.with_context(|| format!("cannot use {}", path.display()))?;
    }
    unit.export(|function| kernels.contains(&function));
    configure(&unit, library)?;
    unit.optimise("default<O3>")?;
    let missing = undefined(&unit);
    ensure!(missing.is_none(), "the device library has no {}", missing.unwrap_or_default());
    Ok(unit)
}

/// A function that is called and that nothing defines.
fn undefined(unit: &Unit) -> Option<String> {
    let is_missing =
        |&function: &_| unsafe { LLVMIsDeclaration(function) != 0 && !LLVMGetFirstUse(function).is_null() };
    unit.functions().filter(is_missing).map(name_of).find(|name| !name.starts_with("llvm."))
}

fn configure(unit: &Unit, library: &Library) -> Result<()> {
    for &(name, value) in library.flags {
        let (key, bytes) = (name.as_ptr().cast(), name.len());
        unsafe {
            let value = LLVMValueAsMetadata(LLVMConstInt(LLVMInt32TypeInContext(unit.context), value, 0));
            ensure!(LLVMGetModuleFlag(unit.module, key, bytes).is_null(), "the device library sets {name}");
            LLVMAddModuleFlag(unit.module, LLVMModuleFlagBehavior::LLVMModuleFlagBehaviorOverride, key, bytes, value);
        }
    }
    for &(name, value) in library.constants {
        unsafe {
            let global = LLVMGetNamedGlobal(unit.module, CString::new(name)?.as_ptr());
            if !global.is_null() {
                LLVMSetInitializer(global, LLVMConstInt(LLVMGlobalGetValueType(global), value, 0));
                LLVMSetGlobalConstant(global, 1);
                LLVMSetLinkage(global, LLVMLinkage::LLVMInternalLinkage);
            }
        }
    }
    for function in unit.definitions() {
        unsafe {
            // A function is inlined only into one for the same processor and the same denormals.
            for name in ["target-cpu", "target-features", "denormal-fp-math"] {
                LLVMRemoveStringAttributeAtIndex(
                    function,
                    LLVMAttributeFunctionIndex,
                    name.as_ptr().cast(),
                    name.len() as u32,
                );
            }
            LLVMAddTargetDependentFunctionAttr(
                function,
                c"denormal-fp-math-f32".as_ptr(),
                c"preserve-sign,preserve-sign".as_ptr(),
            );
        }
    }
    Ok(())
}
