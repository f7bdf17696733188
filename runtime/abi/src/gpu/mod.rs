//! What a GPU can do, and a kernel that is compiled for one.

pub mod record;
mod steps;

use serde::{Deserialize, Serialize};

use crate::Limits;
pub use steps::{Operation, Step};

/// No grid that strides has more threads than this, so that a thread's number and the stride of its loop fit in 31 bits.
pub const MAX_THREADS: u32 = 1 << 30;

/// Those that LLVM has a code generator for, from Vega on. Their hidden arguments take 256 of the 4096 bytes of a launch.
const AMD_CHIPS: &str = "gfx900 gfx902 gfx904 gfx906 gfx908 gfx909 gfx90a gfx90c gfx942 gfx950 gfx1010 gfx1011 gfx1012 \
    gfx1013 gfx1030 gfx1031 gfx1032 gfx1033 gfx1034 gfx1035 gfx1036 gfx1100 gfx1101 gfx1102 gfx1103 gfx1150 gfx1151 \
    gfx1152 gfx1153 gfx1200 gfx1201 gfx1250 gfx1251";

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Gpu {
    pub isa: Isa,
    pub limits: Limits,
    /// The most blocks in a grid.
    pub max_blocks: u32,
    /// About how many threads keep all of the device busy.
    pub resident_threads: u32,
    /// The most 8-byte parameters that a launch can pass directly.
    pub max_parameters: u32,
}

/// The form of code that a driver takes.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Isa {
    Spirv(Features),
    Ptx { chip: String },
    Amdgcn { chip: String },
}

/// What SPIR-V may use beyond 32-bit floats, 32- and 64-bit integers and device addresses. Each list has widths in bits.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Features {
    pub narrow_ints: Vec<u32>,
    pub other_floats: Vec<u32>,
    /// The integers that have atomics, in device memory and in shared memory.
    pub int_atomics: [Vec<u32>; 2],
    /// Likewise the floats that have an atomic addition.
    pub float_additions: [Vec<u32>; 2],
    /// The floats for which the driver can be told to respect NaN, infinity and the sign of zero.
    pub exact_specials: Vec<u32>,
    /// The floats for which it can be told to flush denormals to zero.
    pub flushes_denormals: Vec<u32>,
    /// The floats for which it can be told to round to nearest. Otherwise it may round towards zero.
    pub rounds_to_nearest: Vec<u32>,
    /// A fault of lavapipe: when no lane is active, it still loads from any address that is the same for all.
    pub loads_when_idle: bool,
}

impl Gpu {
    /// A typical device of a kind, for making its code without having one: `vulkan`, `metal`, `sm_90` or `gfx1100`.
    pub fn named(name: &str) -> Option<Self> {
        let spirv = |other_floats, int_atomics, float_additions, exact_specials| {
            let narrow_ints = vec![8, 16];
            let others = Features::default();
            Isa::Spirv(Features { narrow_ints, other_floats, int_atomics, float_additions, exact_specials, ..others })
        };
        let both = |widths: &[u32]| [widths.to_vec(), widths.to_vec()];
        let chip = name.to_owned();
        let (isa, subgroup, shared_kib, max_parameters) = match name {
            "vulkan" => (spirv(vec![16, 64], both(&[32, 64]), both(&[32]), vec![16, 32, 64]), 32, 32, 16),
            "metal" => (spirv(vec![16], both(&[32]), [vec![32], vec![]], vec![16, 32]), 32, 32, 512),
            _ if name
                .strip_prefix("sm_")
                .is_some_and(|number| number.parse().is_ok_and(|number: u32| number >= 70)) =>
            {
                (Isa::Ptx { chip }, 32, 48, 512)
            }
            _ if AMD_CHIPS.split_whitespace().any(|known| known == name) => {
                (Isa::Amdgcn { chip }, if name.starts_with("gfx9") { 64 } else { 32 }, 64, 448)
            }
            _ => return None,
        };
        let limits = Limits { subgroup, block_dim: 1024, shared_bytes: shared_kib << 10, lockstep: true };
        let max_blocks = if matches!(isa, Isa::Spirv(_)) { 65_535 } else { i32::MAX as u32 };
        Some(Self { isa, limits, max_blocks, resident_threads: 1 << 17, max_parameters })
    }
}

/// A compiled kernel. It holds no addresses, so any process on a like device can load it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Kernel {
    /// Code in the form that the driver takes, which defines an entry point for each task.
    pub objects: Vec<Vec<u8>>,
    pub tasks: Vec<Task>,
    #[serde(default)]
    pub schedule: crate::schedule::Schedule,
    pub scratch_bytes: usize,
    /// Scratch memory after those bytes, which need not start as zeros.
    #[serde(default)]
    pub workspace_bytes: usize,
    /// As for an [`Artefact`](crate::Artefact).
    #[serde(default)]
    pub depends_on_overlap: bool,
    /// How many slots of the argument block the kernel reads. Each step computes one more.
    pub slots: usize,
    pub steps: Vec<Step>,
    /// The prints and checks, which the [`record`] names by their position.
    pub messages: Vec<record::Message>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Task {
    /// The entry point.
    pub name: String,
    pub block_dim: u32,
    pub shared_bytes: u32,
    /// The slots that it takes.
    pub parameters: Vec<usize>,
    /// Whether they are too many to pass, so that its one parameter is the address of a table of them.
    pub indirect: bool,
    pub grid: Grid,
}

/// How many threads a task should have. Its loop strides over the grid, so any number gives the right result,
/// unless it is `Exact`.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub enum Grid {
    /// One, for a serial task.
    #[default]
    Single,
    /// One for each iteration. This slot has their number.
    Each(usize),
    /// The same, for a task without a loop, whose iterations are known to fit in one grid.
    Exact(usize),
    /// The same, but no more than fill the device, as each block ends with an atomic.
    Bounded(usize),
    /// As many as fill the device, as only the device knows the loop's bounds.
    Resident,
}
