use serde::{Deserialize, Serialize};

/// What the compiler makes, and a device loads.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Executable {
    Cpu(Artefact),
    Gpu(crate::gpu::Kernel),
}

impl Executable {
    /// The machine code, in the form that the device's loader takes.
    pub fn objects(&self) -> &[Vec<u8>] {
        match self {
            Self::Cpu(artefact) => &artefact.objects,
            Self::Gpu(kernel) => &kernel.objects,
        }
    }
}

/// A kernel that is compiled for a CPU. It holds no addresses, so any process on a like device can load it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Artefact {
    /// Object files, which between them define the functions of the tasks.
    pub objects: Vec<Vec<u8>>,
    /// The function that each object is for.
    pub functions: Vec<Function>,
    pub tasks: Vec<Task>,
    pub schedule: crate::schedule::Schedule,
    pub scratch_bytes: usize,
    /// Scratch memory after those bytes, which need not start as zeros.
    pub workspace_bytes: usize,
    pub frames: Frames,
    /// Whether the code is only for arguments that overlap, or do not, as those did that it was compiled for.
    pub depends_on_overlap: bool,
}

impl Artefact {
    pub fn has_quick_code(&self) -> bool {
        self.functions.iter().any(|function| function.is_quick)
    }
}

/// A kernel of an exported library. Its objects are linked into the library, so the artefact has none.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Exported {
    pub artefact: Artefact,
    pub signature: crate::signature::Signature,
    pub cpu: Cpu,
}

/// A task's function, or a part of one.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Function {
    pub symbol: String,
    /// What the IR calls it.
    pub name: String,
    /// Quick code is entered through the variable [`entry_of`] its symbol. Storing another address there replaces it.
    pub is_quick: bool,
}

pub fn entry_of(symbol: &str) -> String {
    format!("{symbol}.entry")
}

/// The bytes in the largest stack frames of a kernel.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Frames {
    /// With the parts that it calls.
    pub task: usize,
    /// Among the functions that tasks call. One that can recurse checks that there is room for another such frame.
    pub callee: usize,
}

impl Frames {
    /// What a task needs until the first of those checks.
    pub fn bytes(self) -> usize {
        self.task + self.callee
    }

    pub fn max(self, other: Self) -> Self {
        Self { task: self.task.max(other.task), callee: self.callee.max(other.callee) }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Task {
    /// The symbol of `fn(arguments, begin: i64, end: i64)`: runs a range of iterations.
    pub run: String,
    /// `fn(arguments) -> i64`: the number of iterations. A serial task has none, and runs once.
    pub count: Option<String>,
    /// About how many instructions an iteration takes, if the code alone bounds that.
    pub cost: Option<u64>,
    /// Whether it needs a single worker when an array that the kernel writes overlaps another.
    pub disjoint: bool,
    /// Whether it always needs a single worker, having plain updates in place of atomics.
    pub exclusive: bool,
    /// For a task whose iterations are threads that work together.
    pub blocks: Option<crate::blocks::Blocks>,
    /// What an exclusive task adds to. Workers can share it after all if each adds to its own copy of these.
    pub copies: Vec<PrivateCopy>,
}

/// Memory that a task only adds to. The address of copy *k* is in the word *k* + 1 before the argument block.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct PrivateCopy {
    /// The slot with the address of the original array or tree.
    pub slot: usize,
    pub offset: usize,
    /// `None` for all of an array.
    pub bytes: Option<usize>,
    /// One of 32 or 64 bits.
    pub scalar: crate::Scalar,
}

pub const VECTOR_MATH_LIBRARY: &std::ffi::CStr = c"libmvec.so.1";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Architecture {
    X86_64,
    Aarch64,
}

impl Architecture {
    pub const HOST: Self = if cfg!(target_arch = "aarch64") { Self::Aarch64 } else { Self::X86_64 };

    /// As the first part of a target triple.
    pub fn name(self) -> &'static str {
        match self {
            Self::X86_64 => "x86_64",
            Self::Aarch64 => "aarch64",
        }
    }
}

/// What code for a CPU may use.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Cpu {
    pub architecture: Architecture,
    /// The model and the features, as LLVM spells them.
    pub name: String,
    pub features: String,
    pub vector_bits: u32,
    pub has_fma: bool,
    /// Whether masked stores and gathers cost about what their lanes would without a mask.
    pub cheap_masks: bool,
    /// If [`VECTOR_MATH_LIBRARY`] has the math functions, the letter for these vectors in their names.
    pub vector_math: Option<char>,
    /// How many threads may share a task.
    pub workers: u32,
    /// The lanes in a subgroup, for kernels that are written for GPUs.
    pub subgroup: u32,
}
