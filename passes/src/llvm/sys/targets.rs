//! LLVM's code generators, and what the host has.

use std::ffi::CStr;
use std::sync::Once;

use llvm_sys::support::LLVMParseCommandLineOptions;
use llvm_sys::target::*;
use llvm_sys::target_machine::{LLVMGetDefaultTargetTriple, LLVMGetHostCPUFeatures, LLVMGetHostCPUName};
use qd_abi::Architecture;

use super::take_message;

/// A processor, as LLVM spells it.
pub struct Machine<'a> {
    pub family: Family,
    pub name: &'a str,
    pub features: &'a str,
}

/// The processors that one of LLVM's code generators serves.
#[derive(Clone, Copy, PartialEq)]
pub enum Family {
    Cpu(Architecture),
    Nvptx,
    Amdgpu,
}

/// The functions that register a code generator.
type Registration = [unsafe extern "C" fn(); 4];

const X86: Registration =
    [LLVMInitializeX86TargetInfo, LLVMInitializeX86Target, LLVMInitializeX86TargetMC, LLVMInitializeX86AsmPrinter];
const AARCH64: Registration = [
    LLVMInitializeAArch64TargetInfo,
    LLVMInitializeAArch64Target,
    LLVMInitializeAArch64TargetMC,
    LLVMInitializeAArch64AsmPrinter,
];
const NVPTX: Registration = [
    LLVMInitializeNVPTXTargetInfo,
    LLVMInitializeNVPTXTarget,
    LLVMInitializeNVPTXTargetMC,
    LLVMInitializeNVPTXAsmPrinter,
];
const AMDGPU: Registration = [
    LLVMInitializeAMDGPUTargetInfo,
    LLVMInitializeAMDGPUTarget,
    LLVMInitializeAMDGPUTargetMC,
    LLVMInitializeAMDGPUAsmPrinter,
];

impl Family {
    pub(super) fn triple(self) -> String {
        match self {
            // SAFETY: the string is new.
            Self::Cpu(Architecture::HOST) if cfg!(not(target_os = "linux")) => unsafe {
                take_message(LLVMGetDefaultTargetTriple())
            },
            // With `-gnu`, LLVM would join a sine and a cosine into `sincos`, which glibc 2.34 rounds differently.
            Self::Cpu(architecture) => format!("{}-unknown-linux", architecture.name()),
            Self::Nvptx => "nvptx64-nvidia-cuda".to_owned(),
            Self::Amdgpu => "amdgcn-amd-amdhsa".to_owned(),
        }
    }

    /// Registers the code generator, unless that is done.
    pub(super) fn register(self) {
        static DONE: [Once; 4] = [const { Once::new() }; 4];
        let (done, steps) = match self {
            Self::Cpu(Architecture::X86_64) => (&DONE[0], X86),
            Self::Cpu(Architecture::Aarch64) => (&DONE[1], AARCH64),
            Self::Nvptx => (&DONE[2], NVPTX),
            Self::Amdgpu => (&DONE[3], AMDGPU),
        };
        set_options();
        // SAFETY: they have no preconditions.
        done.call_once(|| steps.into_iter().for_each(|step| unsafe { step() }));
    }
}

/// LLVM is linked into this library alone, so its options are not those of any other LLVM in the process.
fn set_options() {
    static DONE: Once = Once::new();
    const OPTIONS: [&CStr; 4] = [
        c"quadrants",
        // The schedulers compare each access with this many earlier ones. At the default of 1,000, a block of 500
        // loads and stores takes a second.
        c"-dag-maps-huge-region=48",
        // It gains nothing on a processor that reorders instructions itself. The GPUs' targets do not use it.
        c"-post-RA-scheduler=false",
        // It turns selects into branches. Those of kernels mostly depend on data, so they would be mispredicted.
        c"-x86-cmov-converter=false",
    ];
    // SAFETY: each string ends in a zero, and is static. No code generator runs before this has.
    DONE.call_once(|| unsafe {
        LLVMParseCommandLineOptions(OPTIONS.len() as _, OPTIONS.map(CStr::as_ptr).as_ptr(), c"".as_ptr())
    });
}

pub fn host_cpu_name() -> String {
    // SAFETY: the string is new.
    unsafe { take_message(LLVMGetHostCPUName()) }
}

/// Such as `+avx2,-avx512f`.
pub fn host_cpu_features() -> String {
    // SAFETY: the string is new.
    unsafe { take_message(LLVMGetHostCPUFeatures()) }
}

/// Whether the C library's vector functions include `symbol`. They stay loaded, for kernels to link against.
pub fn load_vector_math_with(symbol: &CStr) -> bool {
    // SAFETY: both names end in a zero, and the library is part of the C library, so loading it is harmless.
    unsafe {
        let library = libc::dlopen(qd_abi::VECTOR_MATH_LIBRARY.as_ptr(), libc::RTLD_LAZY | libc::RTLD_GLOBAL);
        !library.is_null() && !libc::dlsym(library, symbol.as_ptr()).is_null()
    }
}
