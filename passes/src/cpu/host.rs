//! The CPU that this process runs on.

use std::ffi::CString;

use qd_abi::Cpu;

use crate::llvm::{self, Family, Machine};

/// Describes it, with this many threads for a task and lanes in a subgroup.
pub fn host(workers: u32, subgroup: u32) -> Cpu {
    let (name, features) = (llvm::host_cpu_name(), llvm::host_cpu_features());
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

/// `tanh` is among the functions that the library gained last.
fn has_vector_math(letter: char, lanes: u32) -> bool {
    llvm::load_vector_math_with(&CString::new(format!("_ZGV{letter}N{lanes}v_tanhf")).expect("no zero byte"))
}

/// How LLVM names it.
pub fn machine(cpu: &Cpu) -> Machine<'_> {
    Machine { family: Family::Host, name: &cpu.name, features: &cpu.features }
}
