//! Calls into generated code.

#[cfg(feature = "jit")]
pub mod jit;
mod routines;

use std::cell::Cell;
use std::mem::transmute;
use std::ops::Range;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicPtr, Ordering::Release};

use qd_abi::blocks::Blocks;
use qd_abi::{Artefact, PrivateCopy, Scalar, arguments, entry_of};
use smallvec::SmallVec;

use super::control::Record;
use super::coroutines::Threads;
use crate::error::Error;
use crate::launch::{Span, Stop};
use crate::sys::{Arguments, HostMemory};

/// This much scratch memory is on the stack. It is an estimate of what most kernels need.
const SCRATCH_WORDS_ON_STACK: usize = 16;

thread_local! {
    /// The scratch memory of this thread's last launch that had more, or that had a workspace.
    static KEPT_SCRATCH: Cell<Option<HostMemory>> = const { Cell::new(None) };
}

type Run = unsafe extern "C" fn(*const u64, u64, u64);
type Count = unsafe extern "C" fn(*const u64) -> u64;

/// Code that a linker has put into this process.
///
/// # Safety
/// Each address must be that of what the compiler made under that symbol, and stay valid for as long as this lives.
pub unsafe trait Library: Send + Sync {
    fn lookup(&self, symbol: &str) -> anyhow::Result<*const ()>;
}

/// The functions of a kernel, linked into this process.
pub struct Code {
    tasks: Vec<(Run, Option<Count>)>,
    scratch_words: usize,
    workspace_bytes: usize,
    /// The symbols of the functions that have quick code.
    quick: Vec<String>,
    library: Box<dyn Library>,
    /// The optimised code. The quick code stays mapped too, as it leads here and a thread may be inside it.
    replacement: OnceLock<Box<dyn Library>>,
}

impl Code {
    pub fn new(artefact: &Artefact, library: Box<dyn Library>) -> anyhow::Result<Self> {
        let mut tasks = Vec::new();
        for task in &artefact.tasks {
            let run = library.lookup(&task.run)?;
            let count = task.count.as_ref().map(|name| library.lookup(name)).transpose()?;
            // SAFETY: these are the signatures that `qd_abi::Task` gives the two functions.
            tasks
                .push(unsafe { (transmute::<*const (), Run>(run), count.map(|at| transmute::<*const (), Count>(at))) });
        }
        let quick = artefact.functions.iter().filter(|function| function.is_quick);
        let quick = quick.map(|function| function.symbol.clone()).collect();
        let scratch_words = artefact.scratch_bytes.div_ceil(8);
        let workspace_bytes = artefact.workspace_bytes;
        Ok(Self { tasks, scratch_words, workspace_bytes, quick, library, replacement: OnceLock::new() })
    }

    /// Sends every later call of a quick function to the optimised one of the same symbol. Launches may be running.
    pub fn replace(&self, optimised: Box<dyn Library>) -> anyhow::Result<()> {
        let replacement = self.replacement.get_or_init(|| optimised);
        for symbol in &self.quick {
            let (entry, address) = (self.library.lookup(&entry_of(symbol))?, replacement.lookup(symbol)?);
            // SAFETY: the variable is an aligned pointer that generated code loads atomically. A symbol is a digest of
            // its function's IR, so both functions do the same, and the new one stays mapped as long as the old.
            unsafe { AtomicPtr::from_ptr(entry.cast_mut().cast()) }.store(address.cast_mut(), Release);
        }
        Ok(())
    }

    /// Completes the arguments for `run_tasks`. If that succeeds, fills `results` from the start of scratch memory.
    #[inline]
    pub fn invoke(
        &self,
        arguments: Arguments,
        record: &Record,
        results: &mut [u64],
        run_tasks: impl FnOnce(&Invocation) -> Result<(), Stop>,
    ) -> Result<(), Stop> {
        let (slots, spans) = arguments.into_parts();
        let mut on_stack = [0u64; SCRATCH_WORDS_ON_STACK];
        let fits_on_stack = self.scratch_words <= SCRATCH_WORDS_ON_STACK && self.workspace_bytes == 0;
        let on_heap = if fits_on_stack { None } else { Some(self.take_scratch()?) };
        let scratch = on_heap.as_ref().map_or(on_stack.as_mut_ptr(), |memory| memory.start().cast());
        slots[arguments::SCRATCH] = scratch as u64;
        slots[arguments::CONTROL] = std::ptr::from_ref(record) as u64;
        let invocation = Invocation { code: self, slots, spans };
        run_tasks(&invocation)?;
        results.iter_mut().enumerate().for_each(|(position, word)| *word = invocation.scratch_word(position));
        if on_heap.is_some() {
            KEPT_SCRATCH.set(on_heap);
        }
        Ok(())
    }

    #[inline(never)]
    fn take_scratch(&self) -> Result<HostMemory, Stop> {
        let bytes = 8 * self.scratch_words + self.workspace_bytes;
        let kept = KEPT_SCRATCH.take().filter(|memory| memory.bytes() >= bytes);
        let memory = kept.or_else(|| HostMemory::zeroed(bytes)).ok_or(Stop::Device(Error::OutOfMemory))?;
        memory.fill(0, 2 * self.scratch_words, 0);
        Ok(memory)
    }
}

/// One launch. It is made from [`Arguments`], so its slots suit its code.
pub struct Invocation<'l> {
    code: &'l Code,
    slots: &'l [u64],
    spans: &'l [Span],
}

impl Invocation<'_> {
    pub fn spans(&self) -> &[Span] {
        self.spans
    }

    /// Counts the iterations of a task, which may depend on what earlier tasks have left in scratch memory.
    #[inline]
    pub fn task(&self, number: usize) -> Iterations<'_> {
        let (run, count) = self.code.tasks[number];
        // SAFETY: the slots suit the code, which is still mapped.
        let count = count.map_or(1, |count| unsafe { count(self.slots.as_ptr()) });
        Iterations { run, slots: self.slots, count }
    }

    /// The addresses of what a task adds to. `None` for an array that the launch has no span of.
    pub fn original(&self, copy: &PrivateCopy) -> Option<Range<u64>> {
        let start = self.slots[copy.slot];
        let allocation =
            &self.spans.iter().find(|span| span.written && span.bytes.start == start && !span.bytes.is_empty())?.bytes;
        let first = start + copy.offset as u64;
        let end = copy.bytes.map_or(allocation.end, |bytes| first + bytes as u64);
        (end <= allocation.end).then_some(first..end)
    }

    /// Adds a part of a copy to the original, and leaves zeros in it. `at` is where the copy starts in `memory`.
    ///
    /// A scalar that is still zero is skipped, as another field may lie there in the original.
    pub fn merge(&self, copy: &PrivateCopy, memory: &HostMemory, at: usize, part: Range<usize>) {
        let original = self.original(copy).expect("an original that was copied");
        assert!(
            part.end as u64 <= original.end - original.start && at + part.end <= memory.bytes(),
            "a part outside its copy"
        );
        let (to, from) =
            ((original.start as *mut u8).wrapping_add(part.start), memory.start().wrapping_add(at + part.start));
        // SAFETY: both ranges are checked above, and the original is in a span that is writable.
        unsafe {
            match copy.scalar {
                Scalar::F32 => {
                    drain(to, from, part.len(), |x: u32, y| (f32::from_bits(x) + f32::from_bits(y)).to_bits())
                }
                Scalar::F64 => {
                    drain(to, from, part.len(), |x: u64, y| (f64::from_bits(x) + f64::from_bits(y)).to_bits())
                }
                Scalar::U64 => drain(to, from, part.len(), u64::wrapping_add),
                _ => drain(to, from, part.len(), u32::wrapping_add),
            }
        }
    }

    pub fn scratch_word(&self, position: usize) -> u64 {
        assert!(position < self.code.scratch_words, "a word outside scratch memory");
        // SAFETY: `invoke` keeps this many words alive at that address.
        unsafe { *(self.slots[arguments::SCRATCH] as *const u64).add(position) }
    }
}

/// # Safety
/// Both pointers must lead to this many writable bytes.
unsafe fn drain<T: Copy + Default + PartialEq>(to: *mut u8, from: *mut u8, bytes: usize, add: impl Fn(T, T) -> T) {
    for at in 0..bytes / size_of::<T>() {
        // SAFETY: the caller vouches for the range.
        unsafe {
            let (to, from) = (to.cast::<T>().add(at), from.cast::<T>().add(at));
            if from.read_unaligned() != T::default() {
                to.write_unaligned(add(to.read_unaligned(), from.read_unaligned()));
                from.write_unaligned(T::default());
            }
        }
    }
}

/// One task of an [`Invocation`].
pub struct Iterations<'l> {
    run: Run,
    slots: &'l [u64],
    count: u64,
}

impl Iterations<'_> {
    pub fn count(&self) -> u64 {
        self.count
    }

    /// Runs `work` on the same task, with the address of each copy before the argument block.
    ///
    /// A worker that has memory of its own says where in it each copy starts. Otherwise it gets the originals.
    pub fn with_copies(
        &self,
        invocation: &Invocation,
        copies: &[PrivateCopy],
        own: Option<(&HostMemory, &[usize])>,
        work: impl FnOnce(&Iterations),
    ) {
        let address = |(number, copy): (usize, &PrivateCopy)| match own {
            None => self.slots[copy.slot],
            Some((memory, starts)) => {
                let original = invocation.original(copy).expect("an original to copy");
                assert!(
                    starts[number] as u64 + original.end - original.start <= memory.bytes() as u64,
                    "no room for a copy"
                );
                (memory.start() as u64 + starts[number] as u64).wrapping_sub(copy.offset as u64)
            }
        };
        let block: SmallVec<[u64; 64]> =
            copies.iter().enumerate().rev().map(address).chain(self.slots.iter().copied()).collect();
        work(&Iterations { slots: &block[copies.len()..], ..*self });
    }

    fn check(&self, range: &Range<u64>) {
        assert!(range.start <= range.end && range.end <= self.count, "iterations outside their task");
    }

    #[inline]
    pub fn run(&self, range: Range<u64>) {
        self.check(&range);
        // SAFETY: the slots suit the code, and the range is within the task.
        unsafe { (self.run)(self.slots.as_ptr(), range.start, range.end) }
    }

    /// A thread for each iteration of one block.
    pub fn as_block<'t>(
        &'t self,
        layout: &'t Blocks,
        range: Range<u64>,
        stack_bytes: usize,
    ) -> Result<Threads<'t>, Stop> {
        self.check(&range);
        let (run, slots) = (self.run, self.slots.as_ptr());
        // SAFETY: as in `run`, and the threads borrow `self`. A thread that is suspended has only generated code and one
        // of our routines on its stack, which own nothing and do not unwind.
        unsafe { Threads::new(layout, range, stack_bytes, move |index| run(slots, index, index + 1)) }
    }

    /// One thread for all of these iterations.
    pub fn as_one_thread<'t>(
        &'t self,
        layout: &'t Blocks,
        range: Range<u64>,
        stack_bytes: usize,
    ) -> Result<Threads<'t>, Stop> {
        self.check(&range);
        let (run, slots, Range { start, end }) = (self.run, self.slots.as_ptr(), range);
        // SAFETY: as in `as_block`.
        unsafe { Threads::new(layout, 0..1, stack_bytes, move |_| run(slots, start, end)) }
    }
}
