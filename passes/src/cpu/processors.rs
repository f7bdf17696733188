//! The CPU that this process runs on, and those that are known by name.

use std::ffi::CString;

use qd_abi::Architecture::{self, Aarch64, X86_64};
use qd_abi::Cpu;

use crate::llvm::{self, Family, Machine};

/// Each name, with LLVM's model. The model implies the features; those listed are the ones that passes ask about.
const NAMED: [(&str, Architecture, &str, &str); 9] = [
    ("x86-64", X86_64, "x86-64", ""),
    ("x86-64-v2", X86_64, "x86-64-v2", "+sse4.2"),
    ("x86-64-v3", X86_64, "x86-64-v3", "+sse4.2,+avx2,+fma"),
    ("x86-64-v4", X86_64, "x86-64-v4", "+sse4.2,+avx2,+fma,+avx512vl"),
    ("aarch64", Aarch64, "generic", "+neon"),
    ("cortex-a72", Aarch64, "cortex-a72", "+neon"),
    ("cortex-a76", Aarch64, "cortex-a76", "+neon"),
    ("cortex-a78ae", Aarch64, "cortex-a78ae", "+neon"),
    ("neoverse-n1", Aarch64, "neoverse-n1", "+neon"),
];

/// Describes it, with this many threads for a task and lanes in a subgroup.
pub fn host(workers: u32, subgroup: u32) -> Cpu {
    let cpu = describe(Architecture::HOST, llvm::host_cpu_name(), llvm::host_cpu_features(), workers, subgroup);
    let letter = match (cpu.architecture, cpu.vector_bits) {
        (Aarch64, _) => 'n',
        (X86_64, 512) => 'e',
        (X86_64, 256) => 'd',
        (X86_64, _) => 'b',
    };
    Cpu { vector_math: has_vector_math(letter, cpu.vector_bits / 32).then_some(letter), ..cpu }
}

pub fn cpu_names() -> impl Iterator<Item = &'static str> {
    NAMED.into_iter().map(|(name, ..)| name)
}

/// One of [`cpu_names`]. Its code calls no vector math functions, as only recent C libraries have them.
pub fn named_cpu(name: &str, workers: u32, subgroup: u32) -> Option<Cpu> {
    let (_, architecture, model, features) = NAMED.into_iter().find(|known| known.0 == name)?;
    Some(describe(architecture, model.into(), features.into(), workers, subgroup))
}

fn describe(architecture: Architecture, name: String, features: String, workers: u32, subgroup: u32) -> Cpu {
    let has = |wanted: &str| features.split(',').any(|feature| feature == wanted);
    let vector_bits = match () {
        _ if has("+avx512vl") => 512,
        _ if has("+avx2") => 256,
        _ => 128,
    };
    Cpu {
        architecture,
        vector_bits,
        has_fma: has("+fma") || architecture == Aarch64,
        // AMD's processors without AVX-512, which are those with SSE4a, run both in microcode.
        cheap_masks: vector_bits == 512 || (vector_bits == 256 && !has("+sse4a")),
        vector_math: None,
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
    Machine { family: Family::Cpu(cpu.architecture), name: &cpu.name, features: &cpu.features }
}
