//! An interpreter of AMD code objects for CDNA 2 and 3 and RDNA 3. It reads their machine code through LLVM's
//! disassembler, and refuses any instruction that it does not know.

mod arithmetic;
mod decode;
mod load;
mod operand;
mod run;

use std::collections::HashMap;

pub use load::load;
use operand::Operand;

use crate::numbers::Type;
use crate::work::Kernel;

/// Where memory other than the device's heap appears among flat addresses.
const WINDOW: u64 = 1 << 40;
const SHARED: u64 = WINDOW;
const PRIVATE: u64 = 2 * WINDOW;
const ARGUMENTS: u64 = 3 * WINDOW;
const IMAGE: u64 = 4 * WINDOW;
const PACKET: u64 = 5 * WINDOW;

/// Scalar registers with names. Each has a second half.
const VCC: usize = 106;
const EXEC: usize = 108;
const SCC: usize = 110;
const M0: usize = 112;
const FLAT_SCRATCH: usize = 114;
const SCALAR_TEMPORARY: usize = 116;
/// Its halves are added to the numbers of a vector computation's first source and of its result.
const INDICES: usize = 118;
const SCALARS: usize = 120;

/// The vector registers are followed by the accumulators, and then by two temporaries.
const ACCUMULATORS: usize = 256;
const TEMPORARY: usize = 512;
const VECTORS: usize = 514;

#[derive(Default)]
pub struct Module {
    lanes: usize,
    flushes: bool,
    /// The loaded segments, each at its address.
    image: Vec<u8>,
    code: Vec<Action>,
    /// The position in the code of each instruction's address.
    positions: HashMap<u64, usize>,
    entries: Vec<Entry>,
}

struct Entry {
    name: String,
    kernel: Kernel,
    descriptor: [u8; 64],
    /// The kind, offset and size of each argument that the runtime fills in.
    hidden: Vec<(String, usize, usize)>,
}

/// From three sources and a flag to a result and a flag.
type Formula = Box<dyn Fn([u64; 3], bool) -> (u64, bool) + Send + Sync>;

struct Compute {
    /// Whether it runs for each active lane. A flag is then a lane's bit in a scalar register.
    is_vector: bool,
    result: Operand,
    sources: [Operand; 3],
    flag_in: Option<usize>,
    flag_out: Option<usize>,
    formula: Formula,
}

struct Address {
    window: u64,
    terms: [Operand; 2],
    /// What the second term is divided by: a buffer's scalar offset counts the bytes of a whole wave.
    divisor: u64,
    offset: u64,
    /// The bytes that are skipped after the first half of the elements.
    gap: u64,
}

enum Action {
    Compute(Compute),
    /// Each operand takes the next element, and the flag says whether it is one for each lane.
    Load(Vec<Operand>, Address, Type, bool),
    Store(Vec<Operand>, Address, Type),
    /// The result and the operands. The formula takes the old value and then the operands.
    Atomic([Operand; 3], Address, Type, Formula),
    /// The result, the source and the lane, which is the first active one if there is none.
    ReadLane(Operand, Operand, Option<Operand>),
    WriteLane(Operand, Operand, Operand),
    /// The result, the byte address of the lane to read, its offset, and the source.
    Permute(Operand, Operand, u64, Operand),
    /// Taken if whether the first operand is zero equals the flag.
    Branch(Operand, bool, Operand),
    Barrier,
    Trap,
    End,
}
