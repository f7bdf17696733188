//! LLVM's `TargetMachine`, which generates code for one processor.

use std::ffi::CString;
use std::ptr::null_mut;
use std::sync::{Mutex, PoisonError};

use anyhow::{Result, ensure};
use llvm_sys::target_machine::*;

use super::take_message;
use super::targets::{Family, Machine};

/// One thread uses it at a time. Making one takes as long as compiling a small task, so those for CPUs are kept.
pub(super) struct Generator {
    pub raw: LLVMTargetMachineRef,
    settings: Settings,
}

#[derive(Clone, PartialEq)]
struct Settings {
    family: Family,
    name: CString,
    features: CString,
    is_quick: bool,
}

struct Idle(LLVMTargetMachineRef, Settings);

// SAFETY: a `TargetMachine` is tied to no thread, and to no context.
unsafe impl Send for Idle {}

/// At most as many for each tier as threads have compiled at once.
static IDLE: Mutex<Vec<Idle>> = Mutex::new(Vec::new());

impl Generator {
    pub fn new(machine: &Machine) -> Result<Self> {
        let (name, features) = (CString::new(machine.name)?, CString::new(machine.features)?);
        Self::with(Settings { family: machine.family, name, features, is_quick: false })
    }

    /// One for the same processor that works as for `-O0`, with the fast instruction selector and register allocator.
    pub fn quick(&self) -> Result<Self> {
        Self::with(Settings { is_quick: true, ..self.settings.clone() })
    }

    fn with(settings: Settings) -> Result<Self> {
        let kept = IDLE.lock().unwrap_or_else(PoisonError::into_inner).extract_if(.., |idle| idle.1 == settings).next();
        let raw = kept.map_or_else(|| create(&settings), |idle| Ok(idle.0))?;
        Ok(Self { raw, settings })
    }
}

fn create(settings: &Settings) -> Result<LLVMTargetMachineRef> {
    let (triple, mut target, mut message) = (CString::new(settings.family.triple())?, null_mut(), null_mut());
    let level = match settings.is_quick {
        true => LLVMCodeGenOptLevel::LLVMCodeGenLevelNone,
        false => LLVMCodeGenOptLevel::LLVMCodeGenLevelDefault,
    };
    settings.family.register();
    // SAFETY: the strings end in a zero. A failed look-up sets the message, and any other the target.
    unsafe {
        ensure!(LLVMGetTargetFromTriple(triple.as_ptr(), &mut target, &mut message) == 0, take_message(message));
        Ok(LLVMCreateTargetMachine(
            target,
            triple.as_ptr(),
            settings.name.as_ptr(),
            settings.features.as_ptr(),
            level,
            LLVMRelocMode::LLVMRelocPIC,
            LLVMCodeModel::LLVMCodeModelSmall,
        ))
    }
}

impl Drop for Generator {
    fn drop(&mut self) {
        if matches!(self.settings.family, Family::Cpu(_)) {
            IDLE.lock().unwrap_or_else(PoisonError::into_inner).push(Idle(self.raw, self.settings.clone()));
        } else {
            // SAFETY: nothing else has it.
            unsafe { LLVMDisposeTargetMachine(self.raw) }
        }
    }
}
