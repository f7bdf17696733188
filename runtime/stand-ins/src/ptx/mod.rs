//! An interpreter of the PTX that LLVM and libdevice produce. It refuses any instruction that it does not know.

mod arithmetic;
mod decode;
mod parse;
mod run;

use std::collections::HashMap;

pub use parse::parse;

use crate::numbers::Type;

/// Adds the function that the driver supplies, if the text declares it. The handle of a condition is its address.
pub fn with_builtins(text: &str) -> String {
    let definition = "
        .func cudaGraphSetConditional(.param .b64 handle, .param .b32 value) {
            .reg .b64 %address; .reg .b32 %value;
            ld.param.b64 %address, [handle]; ld.param.b32 %value, [value]; st.global.b32 [%address], %value; ret;
        }";
    [text, if text.contains(".extern .func cudaGraphSetConditional") { definition } else { "" }].concat()
}

/// Where the state spaces other than global memory appear among generic addresses.
const WINDOW: u64 = 1 << 40;
const SHARED: u64 = WINDOW;
const LOCAL: u64 = 2 * WINDOW;
const PARAMETERS: u64 = 3 * WINDOW;
const CONSTANTS: u64 = 4 * WINDOW;

#[derive(Default)]
pub struct Module {
    /// The number in `.target sm_NN`.
    target: u32,
    names: HashMap<String, usize>,
    functions: Vec<Function>,
    constants: Vec<u8>,
}

#[derive(Default)]
struct Function {
    is_entry: bool,
    /// The offset and size of each parameter and result.
    parameters: Vec<(u64, usize)>,
    results: Vec<(u64, usize)>,
    max_threads: Option<u32>,
    registers: usize,
    frame_bytes: u64,
    /// The shared memory that is declared up to the end of this function.
    shared_bytes: u64,
    code: Vec<Instruction>,
    /// The position in the code of each label.
    labels: Vec<usize>,
}

#[derive(Clone, Copy)]
enum Operand {
    Register(usize),
    Constant(u64),
    /// The address of this offset in the function's frame.
    Frame(u64),
    /// One of `tid`, `ntid`, `ctaid` and `nctaid`, along x.
    Special(usize),
    Lane,
}

#[derive(Clone, Copy)]
struct Address {
    base: Operand,
    offset: u64,
    /// The number of the window that the instruction names, if it names one. Global memory is 0.
    space: Option<u64>,
    alignment: u64,
}

type Formula = Box<dyn Fn([u64; 4]) -> u64 + Send + Sync>;

struct Instruction {
    /// A predicate register, and the value that it must have.
    guard: Option<(usize, bool)>,
    action: Action,
}

enum Action {
    Compute(usize, [Operand; 4], Formula),
    Load(usize, Address, Type),
    Store(Address, Operand, Type),
    /// The formula takes the old value and then the operands.
    Atomic(usize, Address, [Operand; 2], Type, Formula),
    /// To the label that the operand picks.
    Branch(Operand, Vec<usize>),
    /// The function, and the frame offsets of its arguments and results.
    Call(usize, Vec<u64>, Vec<u64>),
    Return,
    Exit,
    Trap,
    Barrier,
    /// The last operand is the mask of the lanes that take part.
    Warp(usize, Collective, [Operand; 4]),
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Collective {
    ActiveMask,
    Barrier,
    Ballot,
    ShuffleIndex,
    ShuffleButterfly,
}
