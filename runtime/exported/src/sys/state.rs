//! The fields, the threads and the kernels of one state, and a launch on them.

use std::collections::HashMap;
use std::ffi::CStr;
use std::sync::{Mutex, TryLockError};

use anyhow::Context;
use qd_abi::Exported;
use qd_abi::arguments::{SEED, TAPE_WORD, seed_of_launch};
use qd_abi::signature::Signature;
use qd_runtime::{Arguments, Caller, CpuProgram, DeviceId, Home, HostMemory, Message, Pool, Span, are_disjoint};
use smallvec::{SmallVec, smallvec};

use super::tables::{self, Options, list};
use crate::failure::{Failure, Result, Status, invalid};
use crate::{arrays, processor, text};

type Block = SmallVec<[u64; 32]>;
type Spans = SmallVec<[Span; 8]>;

pub struct State {
    kernels: Vec<Kernel>,
    trees: Vec<HostMemory>,
    pool: Pool,
    options: Options,
    /// Holding it is what lets a thread launch.
    history: Mutex<History>,
}

/// What launches leave for later ones.
#[derive(Default)]
struct History {
    /// How many drew random numbers.
    draws: u64,
    tape: Option<HostMemory>,
}

struct Kernel {
    table: &'static tables::Kernel,
    signature: Signature,
    program: CpuProgram,
    /// Code that is compiled for one thread has plain updates in place of atomics.
    needs_one_thread: bool,
    rejects_overlap: bool,
}

/// The address of each function, by its symbol.
struct Linked(HashMap<String, usize>);

// SAFETY: the system's linker has resolved each symbol, and the library is never unloaded.
unsafe impl qd_runtime::Library for Linked {
    fn lookup(&self, symbol: &str) -> anyhow::Result<*const ()> {
        self.0.get(symbol).map(|&address| address as *const ()).context("a task has no function")
    }
}

impl Kernel {
    /// # Safety
    /// The table must be one that `qd.export` generated.
    unsafe fn load(table: &'static tables::Kernel) -> Result<Self> {
        // SAFETY: the caller vouches for the table.
        let description = unsafe { list(table.description, table.description_bytes) };
        let Exported { artefact, signature, cpu } = postcard::from_bytes(description).context("a bad description")?;
        processor::require(&cpu)?;
        let symbols = artefact.tasks.iter().flat_map(|task| [Some(task.run.clone()), task.count.clone()]).flatten();
        // SAFETY: the table has a function for each of these symbols.
        let address = |position: usize| unsafe { *table.functions.add(position) } as usize;
        let linked = Linked(symbols.enumerate().map(|(position, symbol)| (symbol, address(position))).collect());
        Ok(Self {
            table,
            program: CpuProgram::load(&artefact, Box::new(linked))?,
            needs_one_thread: cpu.workers == 1,
            rejects_overlap: signature.is_disjoint && artefact.depends_on_overlap,
            signature,
        })
    }
}

fn allocate(bytes: usize, purpose: &str) -> Result<HostMemory> {
    let failure = || Failure(Status::OutOfMemory, format!("cannot allocate {bytes} bytes for {purpose}"));
    HostMemory::zeroed(bytes).ok_or_else(failure)
}

impl State {
    /// # Safety
    /// The table must be one that `qd.export` generated. The options' function must take their context.
    pub unsafe fn new(library: &'static tables::Library, options: Options) -> Result<Self> {
        // SAFETY: the caller vouches for the table.
        let (kernels, tree_bytes) = unsafe {
            let tables = list(library.kernels, library.kernel_count).iter();
            let kernels = tables.map(|table| Kernel::load(table)).collect::<Result<Vec<_>>>()?;
            (kernels, list(library.tree_bytes, library.tree_count))
        };
        let threads = match options.threads {
            ..0 => return invalid("the number of threads must not be negative"),
            _ if kernels.iter().any(|kernel| kernel.needs_one_thread) => 1,
            0 => std::thread::available_parallelism().map_or(1, usize::from),
            threads => threads as usize,
        };
        let trees = tree_bytes.iter().map(|&bytes| allocate(bytes, "fields")).collect::<Result<_>>()?;
        Ok(Self { kernels, trees, pool: Pool::new(threads), options, history: Mutex::default() })
    }

    pub fn tree(&self, number: usize) -> *mut u8 {
        self.trees[number].start()
    }

    /// # Safety
    /// The pointers must be null, or lead to the structs that the header declares for this kernel. Each array must be
    /// what its descriptor says.
    pub unsafe fn launch(&self, number: usize, arguments: *const u8, results: *mut u8) -> Result<()> {
        let kernel = &self.kernels[number];
        // SAFETY: the caller vouches for the pointers, and that of `new` for the name.
        unsafe {
            self.run(kernel, arguments, results).map_err(|Failure(status, message)| {
                Failure(status, format!("{}: {message}", CStr::from_ptr(kernel.table.name).to_string_lossy()))
            })
        }
    }

    /// # Safety
    /// As for `launch`.
    unsafe fn run(&self, kernel: &Kernel, arguments: *const u8, results: *mut u8) -> Result<()> {
        let history = &mut *match self.history.try_lock() {
            Ok(history) => history,
            Err(TryLockError::Poisoned(history)) => history.into_inner(),
            Err(TryLockError::WouldBlock) => {
                return Err(Failure(Status::Busy, "another call is using the state".into()));
            }
        };
        let signature = &kernel.signature;
        let (mut block, mut spans): (Block, _) = (smallvec![0; signature.slots], Spans::new());
        // SAFETY: the caller vouches for the arguments.
        unsafe { self.pack(kernel, arguments, &mut block, &mut spans) }?;
        if kernel.rejects_overlap && !are_disjoint(&spans) {
            return invalid("it writes an array that overlaps another, and it is compiled for arrays that do not");
        }
        if signature.draws_random {
            block[SEED] = seed_of_launch(self.options.random_seed, history.draws);
            history.draws += 1;
        }

        let launch = |block: &mut [u64], words: &mut [u64]| {
            // SAFETY: the block is packed as the kernel's own signature says, from arrays that the caller vouches for.
            let arguments = unsafe { Arguments::new(DeviceId::CPU, block, &spans) };
            Ok(kernel.program.launch_to_the_end(&self.pool, arguments, words, &self.options)?)
        };
        if let Some(slot) = signature.tape_slot {
            return with_enough_tape(&mut history.tape, slot, &mut block, launch);
        }
        let mut words: SmallVec<[u64; 4]> = smallvec![0; signature.results.len()];
        launch(&mut block, &mut words)?;
        for (position, (word, dtype)) in words.iter().zip(&signature.results).enumerate().filter(|_| !results.is_null())
        {
            // SAFETY: the table has an offset for each result, where the struct has a scalar of this type.
            unsafe {
                let place = results.add(*kernel.table.result_offsets.add(position));
                place.copy_from(word.to_le_bytes().as_ptr(), dtype.bytes());
            }
        }
        Ok(())
    }

    /// # Safety
    /// As for `launch`.
    unsafe fn pack(&self, kernel: &Kernel, arguments: *const u8, block: &mut [u64], spans: &mut Spans) -> Result<()> {
        let Signature { parameters, trees, .. } = &kernel.signature;
        if arguments.is_null() && !parameters.is_empty() {
            return invalid("the arguments are NULL");
        }
        // SAFETY: the table has an entry for each parameter and for each tree.
        let (offsets, numbers) =
            unsafe { (list(kernel.table.argument_offsets, parameters.len()), list(kernel.table.trees, trees.len())) };
        for (parameter, &offset) in parameters.iter().zip(offsets) {
            let member = arguments.wrapping_add(offset);
            let Some(assumed) = &parameter.array else {
                // SAFETY: the member is a scalar of this type, and goes into the low bytes of its slot.
                unsafe { member.copy_to((&raw mut block[parameter.slot]).cast(), parameter.dtype.bytes()) };
                continue;
            };
            // SAFETY: the member is a `qd_array`.
            let Some(given) = (unsafe { (*member.cast::<tables::Array>()).descriptor() }) else {
                return invalid(format!("{} has no shape, or a negative rank", parameter.name));
            };
            spans.push(arrays::pack(parameter, assumed, &given, block)?);
        }
        parameters.iter().try_for_each(|parameter| arrays::check_view(parameter, block))?;
        for (tree, &number) in trees.iter().zip(numbers) {
            let start = self.tree(number) as u64;
            block[tree.slot] = start;
            spans.push(Span { bytes: start..start + tree.bytes as u64, written: tree.written, home: Home::Own });
        }
        Ok(())
    }
}

/// Runs a gradient kernel, which returns the words of tape that it needs, and has done nothing if it got fewer.
fn with_enough_tape(
    tape: &mut Option<HostMemory>,
    slot: usize,
    block: &mut [u64],
    launch: impl Fn(&mut [u64], &mut [u64]) -> Result<()>,
) -> Result<()> {
    loop {
        let (address, words) =
            tape.as_ref().map_or((0, 0), |tape| (tape.start() as u64, tape.bytes() as u64 / TAPE_WORD));
        (block[slot], block[slot + 1]) = (address, words);
        let mut needed = [0];
        launch(block, &mut needed)?;
        if needed[0] <= words {
            return Ok(());
        }
        // The old memory goes first, to make room.
        *tape = None;
        *tape = Some(allocate(needed[0].saturating_mul(TAPE_WORD) as usize, "the tape of a gradient")?);
    }
}

impl Caller for Options {
    fn print(&self, message: &Message) -> bool {
        let mut text = text::render(&message.text, &message.values);
        let bytes = text.len();
        text.push('\0');
        // SAFETY: the caller of `State::new` vouches for the function and its context.
        self.print.inspect(|print| unsafe { print(self.print_context, text.as_ptr().cast(), bytes) });
        true
    }

    fn is_interrupted(&self) -> bool {
        false
    }
}
