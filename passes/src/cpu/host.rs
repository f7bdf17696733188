//! The CPU that this process runs on.

use std::ffi::CString;
use std::sync::{LazyLock, Once};

use llvm_sys::target::*;
use llvm_sys::target_machine::{LLVMGetDefaultTargetTriple, LLVMGetHostCPUFeatures, LLVMGetHostCPUName};
use qd_abi::{Cpu, VECTOR_MATH_LIBRARY};

use crate::llvm::code::{Machine, take_message};

/// Describes it, with this many threads for a task and lanes in a subgroup.
pub fn host(workers: u32, subgroup: u32) -> Cpu {
    // SAFETY: both return a string for the caller to free.
    let (name, features) = unsafe { (take_message(LLVMGetHostCPUName()), take_message(LLVMGetHostCPUFeatures())) };
    let has = |wanted: &str| features.split(',').any(|feature| feature == wanted);
    let (vector_bits, letter) = match () {
        _ if cfg!(target_arch = "aarch64") => (128, 'n'),
        _ if has("+avx512vl") => (512, 'e'),
        _ if has("+avx2") => (256, 'd'),
        _ => (128, 'b'),
    };
    Cpu {
        vector_bits,
        has_fma: has("+fma") || cfg!(target_arch = "aarch64"),
        // AMD's processors without AVX-512, which are those with SSE4a, run both in microcode.
        cheap_masks: vector_bits == 512 || (vector_bits == 256 && !has("+sse4a")),
        vector_math: has_vector_math(letter, vector_bits / 32).then_some(letter),
        workers,
        subgroup,
        name,
        features,
    }
}

/// `tanh` is among the functions that the library gained last. It stays loaded, for kernels to link against.
fn has_vector_math(letter: char, lanes: u32) -> bool {
    let name = CString::new(format!("_ZGV{letter}N{lanes}v_tanhf")).expect("no zero byte");
    // SAFETY: both names end in a zero, and the library is part of the C library.
    unsafe {
        let library = libc::dlopen(VECTOR_MATH_LIBRARY.as_ptr(), libc::RTLD_LAZY | libc::RTLD_GLOBAL);
        !library.is_null() && !libc::dlsym(library, name.as_ptr()).is_null()
    }
}

/// How LLVM names it.
pub fn machine(cpu: &Cpu) -> Machine<'_> {
    initialise();
    // SAFETY: the string is new.
    static TRIPLE: LazyLock<String> = LazyLock::new(|| unsafe { take_message(LLVMGetDefaultTargetTriple()) });
    Machine { triple: &TRIPLE, name: &cpu.name, features: &cpu.features }
}

/// Registers LLVM's code generator for it.
fn initialise() {
    static ONCE: Once = Once::new();
    // SAFETY: they have no preconditions.
    ONCE.call_once(|| unsafe {
        #[cfg(target_arch = "x86_64")]
        let steps = [
            LLVMInitializeX86TargetInfo,
            LLVMInitializeX86Target,
            LLVMInitializeX86TargetMC,
            LLVMInitializeX86AsmPrinter,
        ];
        #[cfg(target_arch = "aarch64")]
        let steps = [
            LLVMInitializeAArch64TargetInfo,
            LLVMInitializeAArch64Target,
            LLVMInitializeAArch64TargetMC,
            LLVMInitializeAArch64AsmPrinter,
        ];
        steps.into_iter().for_each(|step| step());
    });
}
