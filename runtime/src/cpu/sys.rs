//! Calls into generated code, and the calls that it makes back.

use std::mem::transmute;
use std::ops::Range;

use qd_abi::blocks::Blocks;
use qd_abi::{Artefact, arguments, control};
use smallvec::{SmallVec, smallvec};

use super::control::Record;
use super::coroutines::{self, Threads};
use super::{builtins, perf_map};
use crate::launch::{Message, Span, Stop};
use crate::sys::Arguments;
use crate::sys::orc::Jit;

type Run = unsafe extern "C" fn(*const u64, u64, u64);
type Count = unsafe extern "C" fn(*const u64) -> u64;

/// The functions of a kernel, linked into this process.
pub struct Code {
    tasks: Vec<(Run, Option<Count>)>,
    scratch_words: usize,
    /// Keeps the functions mapped.
    _jit: Jit,
}

impl Code {
    pub fn link(artefact: &Artefact) -> anyhow::Result<Self> {
        let routines = [&control_routines()[..], &builtins::routines(), &coroutines::routines()].concat();
        let jit = Jit::new(&artefact.objects, &routines)?;
        perf_map::announce(&artefact.objects, &jit);
        let mut tasks = Vec::new();
        for task in &artefact.tasks {
            let run = jit.lookup(&task.run)?;
            let count = task.count.as_ref().map(|name| jit.lookup(name)).transpose()?;
            // SAFETY: these are the signatures that `qd_abi::Task` gives the two functions.
            tasks
                .push(unsafe { (transmute::<*const (), Run>(run), count.map(|at| transmute::<*const (), Count>(at))) });
        }
        Ok(Self { tasks, scratch_words: artefact.scratch_bytes.div_ceil(8), _jit: jit })
    }

    /// The iterations of the first task. A count reads only the slots and the scratch memory, which starts as zeros.
    #[inline]
    pub fn first_count(&self, arguments: &mut Arguments) -> u64 {
        let (slots, mut scratch) = (arguments.slots(), self.zeroed_scratch());
        slots[arguments::SCRATCH] = scratch.as_mut_ptr() as u64;
        Invocation { code: self, slots, spans: &[] }.task(0).count()
    }

    #[inline]
    fn zeroed_scratch(&self) -> SmallVec<[u64; 16]> {
        smallvec![0; self.scratch_words]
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
        let mut scratch = self.zeroed_scratch();
        slots[arguments::SCRATCH] = scratch.as_mut_ptr() as u64;
        slots[arguments::CONTROL] = std::ptr::from_ref(record) as u64;
        run_tasks(&Invocation { code: self, slots, spans })?;
        results.copy_from_slice(&scratch[..results.len()]);
        Ok(())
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

    pub fn scratch_word(&self, position: usize) -> u64 {
        assert!(position < self.code.scratch_words, "a word outside scratch memory");
        // SAFETY: `invoke` keeps this many words alive at that address.
        unsafe { *(self.slots[arguments::SCRATCH] as *const u64).add(position) }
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

/// # Safety
/// The pointers must lead to that many bytes and values.
unsafe fn message(text: *const u8, bytes: usize, values: *const u64, count: usize) -> Message {
    // SAFETY: the caller vouches for both, and an empty list's pointer is not used.
    let (text, values) = unsafe {
        (
            std::slice::from_raw_parts(text, bytes),
            if count == 0 { &[] } else { std::slice::from_raw_parts(values, count) },
        )
    };
    Message { text: String::from_utf8_lossy(text).into_owned(), values: values.to_vec() }
}

extern "C" fn poll(record: &Record) -> i32 {
    coroutines::pause();
    record.poll().into()
}

extern "C" fn poll_stack(record: &Record) -> i32 {
    record.check_stack();
    record.poll().into()
}

unsafe extern "C" fn print(record: &Record, text: *const u8, bytes: usize, values: *const u64, count: usize) {
    // SAFETY: generated code passes a constant and an array on its stack.
    record.print(|| unsafe { message(text, bytes, values, count) });
}

unsafe extern "C" fn fail(record: &Record, text: *const u8, bytes: usize, values: *const u64, count: usize) {
    // SAFETY: as in `print`.
    record.cancel(Stop::Failed(unsafe { message(text, bytes, values, count) }));
}

/// The functions that `qd_abi::control` names.
fn control_routines() -> [(&'static str, *const ()); 4] {
    [
        (control::POLL, poll as _),
        (control::POLL_STACK, poll_stack as _),
        (control::PRINT, print as _),
        (control::FAIL, fail as _),
    ]
}
