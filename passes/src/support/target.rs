//! The device that a module is compiled for, which its `qd.target` attribute describes.

use qd_abi::gpu::{Features, Gpu, Isa};
use qd_abi::{Cpu, Limits};
use qd_dialect::{Op, keys, qd};

/// How to compile.
#[derive(Clone, Debug)]
pub struct Options {
    pub cpu: Cpu,
    /// The device to compile for, in place of the CPU.
    pub gpu: Option<Gpu>,
    /// Whether code for the CPU goes through the optional passes and LLVM's. Code for a GPU always does.
    pub optimise: bool,
    pub vectorise: bool,
    /// How many threads may generate code.
    pub threads: usize,
    /// Whether to verify the IR after each pass and each stage.
    pub verify: bool,
}

/// Gives a module the target of these options.
pub fn describe(module: Op, options: &Options) {
    match &options.gpu {
        Some(gpu) => module.set(keys::GPU, &gpu_attr(gpu)),
        None => module.set(keys::CPU, &cpu_attr(options)),
    }
}

/// The processor of the module that holds an op. A module that names none gets scalar code.
pub fn cpu(op: Op) -> qd::CpuAttr {
    op.module().get(keys::CPU).unwrap_or_default()
}

/// The GPU of the module that holds an op. A module that names none gets a typical Vulkan device.
pub fn gpu(op: Op) -> Gpu {
    op.module().get(keys::GPU).map_or_else(|| Gpu::named("vulkan").expect("a typical device"), gpu_from_attr)
}

/// Whether the target has a fused multiply-add. Every GPU does.
pub fn has_fma(module: Op) -> bool {
    module.has(keys::GPU) || cpu(module).fma
}

/// Whether loops are to be vectorised for the module's processor.
pub fn vectorises(module: Op) -> bool {
    let cpu = cpu(module);
    cpu.vectorise && cpu.vector_bits > 0
}

fn cpu_attr(options: &Options) -> qd::CpuAttr {
    let cpu = &options.cpu;
    qd::CpuAttr {
        vector_bits: cpu.vector_bits.into(),
        vectorise: options.vectorise,
        // Without the optional passes, a kernel and its derivatives would not be fused alike.
        fma: cpu.has_fma && options.optimise,
        cheap_masks: cpu.cheap_masks,
        vector_math: cpu.vector_math.map(String::from).unwrap_or_default(),
        workers: cpu.workers.into(),
        subgroup: cpu.subgroup.into(),
    }
}

pub fn gpu_attr(gpu: &Gpu) -> qd::GpuAttr {
    let (isa, chip, features) = match &gpu.isa {
        Isa::Spirv(features) => (qd::Isa::Spirv, String::new(), Some(features_attr(features))),
        Isa::Ptx { chip } => (qd::Isa::Ptx, chip.clone(), None),
        Isa::Amdgcn { chip } => (qd::Isa::Amdgcn, chip.clone(), None),
    };
    qd::GpuAttr {
        isa,
        chip,
        features,
        subgroup: gpu.limits.subgroup.into(),
        max_block_dim: gpu.limits.block_dim.into(),
        shared_bytes: gpu.limits.shared_bytes.into(),
        lockstep: gpu.limits.lockstep,
        max_blocks: gpu.max_blocks.into(),
        resident_threads: gpu.resident_threads.into(),
        max_parameters: gpu.max_parameters.into(),
    }
}

/// The attribute's verifier has checked that each limit fits in 32 bits.
fn gpu_from_attr(attr: qd::GpuAttr) -> Gpu {
    Gpu {
        isa: match attr.isa {
            qd::Isa::Spirv => Isa::Spirv(features_from_attr(attr.features.unwrap_or_default())),
            qd::Isa::Ptx => Isa::Ptx { chip: attr.chip },
            qd::Isa::Amdgcn => Isa::Amdgcn { chip: attr.chip },
        },
        limits: Limits {
            subgroup: attr.subgroup as u32,
            block_dim: attr.max_block_dim as u32,
            shared_bytes: attr.shared_bytes as u32,
            lockstep: attr.lockstep,
        },
        max_blocks: attr.max_blocks as u32,
        resident_threads: attr.resident_threads as u32,
        max_parameters: attr.max_parameters as u32,
    }
}

fn features_attr(features: &Features) -> qd::SpirvFeaturesAttr {
    let widths = |list: &[u32]| list.iter().copied().map(i64::from).collect();
    qd::SpirvFeaturesAttr {
        narrow_ints: widths(&features.narrow_ints),
        other_floats: widths(&features.other_floats),
        int_atomics: widths(&features.int_atomics[0]),
        shared_int_atomics: widths(&features.int_atomics[1]),
        float_additions: widths(&features.float_additions[0]),
        shared_float_additions: widths(&features.float_additions[1]),
        exact_specials: widths(&features.exact_specials),
        flushes_denormals: widths(&features.flushes_denormals),
        rounds_to_nearest: widths(&features.rounds_to_nearest),
        loads_when_idle: features.loads_when_idle,
    }
}

fn features_from_attr(attr: qd::SpirvFeaturesAttr) -> Features {
    let widths = |list: Vec<i64>| list.into_iter().map(|bits| bits as u32).collect();
    Features {
        narrow_ints: widths(attr.narrow_ints),
        other_floats: widths(attr.other_floats),
        int_atomics: [attr.int_atomics, attr.shared_int_atomics].map(widths),
        float_additions: [attr.float_additions, attr.shared_float_additions].map(widths),
        exact_specials: widths(attr.exact_specials),
        flushes_denormals: widths(attr.flushes_denormals),
        rounds_to_nearest: widths(attr.rounds_to_nearest),
        loads_when_idle: attr.loads_when_idle,
    }
}
