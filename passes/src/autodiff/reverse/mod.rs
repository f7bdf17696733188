//! Reverse mode: replaces a kernel by one that moves gradients from what it writes to what it reads.
//!
//! ```mlir
//! qd.param @x ... shadow @dx
//! qd.param @y ... shadow @dy
//! %a = qd.load %x[%i]              %a = qd.load %x[%i]                     // the replay
//! %b = math.sin %a           =>    %db = qd.atomic exchange 0, %dy[%i]     // the adjoints, last first
//! qd.store %b, %y[%i]              %da = %db * math.cos %a
//!                                  qd.atomic add %da, %dx[%i]
//! ```
//!
//! The reverse of a block is a replay of the values that it needs, and then the adjoint of each op, last first. The
//! adjoints are built first, and use the original's values; [`Reverse::close`] then replays exactly those. So nothing
//! is stored, except what a serial loop carries from one iteration to the next: see [`loops`].
//!
//! A replay gives the original's values if the elements that it reads still hold what they did. [`hazards`] refuses the
//! kernels that evidently break that rule, and `qd-validate-accesses` finds the rest at run time. A launch on a tape has
//! no such rule: see [`record`](super::record).

mod accesses;
mod loops;
mod threads;

use loops::Stack;
use qd_dialect::OpKind::{QdBarrier, QdFence, QdLocal, QdShared};
use qd_dialect::{Access, Block, Builder, Op, Pass, PassResult, TypedOp, Update, Value, keys, qd, scf};
use rustc_hash::{FxHashMap, FxHashSet};

use super::activity::Activity;
use super::prepare::{self, PRECONDITIONS};
use super::replay::Replay;
use super::shadows::{Shadows, has_shadows};
use super::variables::{enclosing_parallel, is_local};
use super::{hazards, rules, strip, tape};
use crate::analysis::alias::is_private_to;
use crate::analysis::tree::sparse_fields;

pub const PASS: Pass =
    Pass::new("qd-reverse-mode", "Replace each kernel by its gradient kernel", run).requiring(PRECONDITIONS);

fn run(module: Op) -> PassResult {
    for kernel in module.children_of_type::<qd::KernelOp>() {
        if has_shadows(module) {
            prepare(kernel)?;
            let (reverse, _) = build_gradient(kernel, FxHashMap::default())?;
            let reread = &reverse.replay.reread;
            hazards::refuse_exchanges(kernel, |load| reread.contains(&load) || reverse.is_active(load.result(0)))?;
            hazards::refuse_overwrites(kernel, reread)?;
            kernel.erase();
        } else {
            clear(kernel);
        }
    }
    strip::run(module)
}

/// Makes a kernel do nothing.
pub fn clear(kernel: qd::KernelOp) {
    kernel.body().terminator().set_operands(&[]);
    kernel.body().statements().into_iter().rev().for_each(Op::erase);
}

pub fn prepare(kernel: qd::KernelOp) -> PassResult {
    // Its rounds would have to be recorded on the tape, and undone by the host.
    if let Some(repeat) = kernel.find_all::<qd::RepeatOp>().first() {
        return Err(repeat.failure("a loop that holds parallel loops has no gradient kernel"));
    }
    prepare::prepare(kernel)?;
    Access::all_in(kernel).into_iter().filter(|&access| is_private_update(access)).for_each(Access::make_plain);
    Ok(())
}

/// A gradient kernel, and what it has needed of the original, which is erased.
pub struct Outcome<'c> {
    pub gradient: Op<'c>,
    pub reread: FxHashSet<Op<'c>>,
    pub substituted: FxHashSet<Value<'c>>,
    pub busy: FxHashSet<Op<'c>>,
}

/// Replaces a prepared kernel by its gradient, which takes some values from their `substitutes`.
pub fn replace_by_gradient<'c>(
    original: qd::KernelOp<'c>,
    substitutes: FxHashMap<Value<'c>, Value<'c>>,
) -> PassResult<'c, Outcome<'c>> {
    let (Reverse { replay, busy, .. }, gradient) = build_gradient(original, substitutes)?;
    original.erase();
    Ok(Outcome { gradient, reread: replay.reread, substituted: replay.substituted, busy })
}

fn build_gradient<'c>(
    original: qd::KernelOp<'c>,
    substitutes: FxHashMap<Value<'c>, Value<'c>>,
) -> PassResult<'c, (Reverse<'c>, Op<'c>)> {
    original.find_all().into_iter().for_each(prepare::count_iterations);
    let gradient = Builder::before(original).copy(*original, &[], &[]);
    let b = Builder::at_end(gradient.region(0).add_block(&[]), gradient.location());
    let mut reverse = Reverse::new(original, substitutes)?;
    reverse.kernel(b.fast(original.module().has(keys::FAST_MATH)), original)?;
    Ok((reverse, gradient))
}

/// Whether an access is an atomic on a variable that no other thread can see.
fn is_private_update(access: Access) -> bool {
    let memory = access.memory();
    let is_shared = || enclosing_parallel(access.op).is_some_and(|parallel| !is_private_to(memory, *parallel));
    access.is_atomic() && is_local(memory) && !is_shared()
}

struct Reverse<'c> {
    shadows: Shadows<'c>,
    activity: Activity<'c>,
    replay: Replay<'c>,
    tape_slot: Option<usize>,
    /// Whether the original has any `qd.local`. If not, no time is spent on looking for their accesses.
    has_tables: bool,
    /// The symbols of the fields that have inactive cells.
    sparse: FxHashSet<&'c str>,
    /// The ops that have an adjoint, or hold one that has.
    busy: FxHashSet<Op<'c>>,
    /// The reverse of each original block.
    mirrors: FxHashMap<Block<'c>, Block<'c>>,
    /// The part of a value's adjoint that comes from its own block.
    sums: FxHashMap<Value<'c>, Value<'c>>,
    /// The variable for the part that comes from blocks inside; for a table, the table of adjoints.
    variables: FxHashMap<Value<'c>, Value<'c>>,
    /// One for the kernel, and one for each loop around the op being reversed.
    stacks: Vec<Stack<'c>>,
    /// For a parallel loop and a width of reals, the shared array in which the adjoints of shuffles are summed.
    lane_sums: FxHashMap<(Op<'c>, u32), Value<'c>>,
}

impl<'c> Reverse<'c> {
    fn new(original: qd::KernelOp<'c>, substitutes: FxHashMap<Value<'c>, Value<'c>>) -> PassResult<'c, Self> {
        let (module, shadows) = (original.module(), Shadows::of(original)?);
        let mut this = Self {
            activity: Activity::of(original, &shadows),
            shadows,
            replay: Replay::of(*original, substitutes),
            tape_slot: module.get(keys::TAPE_SLOT).map(|slot| slot as usize),
            has_tables: original.contains(QdLocal),
            sparse: sparse_fields(module),
            busy: FxHashSet::default(),
            mirrors: FxHashMap::default(),
            sums: FxHashMap::default(),
            variables: FxHashMap::default(),
            stacks: Vec::new(),
            lane_sums: FxHashMap::default(),
        };
        // Backwards, so that an op comes after all that it holds.
        for op in original.descendants().into_iter().rev() {
            if this.busy.contains(&op) || this.has_adjoint(op) {
                this.busy.extend(op.parent().into_iter().chain([op]));
            }
        }
        for op in original.descendants().into_iter().filter(|op| matches!(op.kind(), QdBarrier | QdFence)) {
            if enclosing_parallel(op).is_some_and(|parallel| this.busy.contains(&*parallel)) {
                this.busy.extend(op.self_and_ancestors());
            }
        }
        Ok(this)
    }

    fn has_adjoint(&self, op: Op<'c>) -> bool {
        let changes_adjoints = |access: Access<'c>| {
            // A sum with an inactive term leaves every adjoint as it was.
            let adds_constant = || access.update() == Some(Update::Add) && !self.is_active(access.values()[0]);
            access.writes() && self.is_active(access.memory()) && !adds_constant()
        };
        let is_active_scalar = |result: Value<'c>| self.is_active(result) && result.ty().memory_kind().is_none();
        Access::of(op).is_some_and(changes_adjoints) || op.results().into_iter().any(is_active_scalar)
    }

    fn kernel(&mut self, b: Builder<'c>, original: qd::KernelOp<'c>) -> PassResult<'c> {
        let body = original.body();
        self.stacks.push(Stack::new(b.i64(0), body.first().unwrap_or_else(|| body.terminator())));
        self.sweep(b, body, &[])?;
        let needed = self.stacks[0].words(Builder::before(body.terminator()));
        if let Some((needed, slot)) = needed.zip(self.tape_slot) {
            tape::only_if_it_fits(b, slot, needed);
        }
        qd::YieldOp::create(b, needed.as_slice());
        self.close(b, body)
    }

    fn is_active(&self, value: Value<'c>) -> bool {
        self.activity.active.contains(&value)
    }

    /// Adds to the adjoint of a value.
    fn give(&mut self, b: Builder<'c>, value: Value<'c>, term: Value<'c>) {
        if !self.is_active(value) {
            return;
        }
        if self.mirrors[&value.block()] == b.block() {
            self.sums.entry(value).and_modify(|sum| *sum = b.add(*sum, term)).or_insert(term);
        } else {
            b.atomic(Update::Add, term, self.variable(b, value), &[]);
        }
    }

    /// The variable for a value's adjoint, which is made at the start of the reverse of the value's block.
    fn variable(&mut self, b: Builder<'c>, value: Value<'c>) -> Value<'c> {
        let start = b.prepend_to(self.mirrors[&value.block()]);
        let make = || match value {
            _ if value.comes_from(QdShared) => threads::zeroed_like(start, value),
            _ if is_local(value) => start.local(value.ty()),
            _ => start.variable(value.ty()),
        };
        *self.variables.entry(value).or_insert_with(make)
    }

    /// The adjoint of a value whose uses have all been reversed.
    fn adjoint(&mut self, b: Builder<'c>, value: Value<'c>) -> Value<'c> {
        let inner = self.variables.remove(&value).map(|variable| b.load(variable, &[]));
        let parts = self.sums.remove(&value).into_iter().chain(inner);
        parts.reduce(|left, right| b.add(left, right)).unwrap_or_else(|| b.int(value.ty(), 0))
    }

    /// Appends the adjoints of a block's ops to an empty block. `yielded` has those of what it yields, by position.
    fn sweep(&mut self, b: Builder<'c>, block: Block<'c>, yielded: &[(usize, Value<'c>)]) -> PassResult<'c> {
        self.mirrors.insert(block, b.block());
        yielded.iter().for_each(|&(position, adjoint)| self.give(b, block.terminator().operand(position), adjoint));
        let mut written_later = FxHashSet::default();
        for op in block.statements().into_iter().rev() {
            if self.has_tables {
                written_later.extend(self.tables_written(op));
            }
            if self.busy.contains(&op) {
                let (b, last) = (b.located(op.location()), b.block().last());
                self.reverse(b, op)?;
                if self.has_tables && op.region_count() > 0 {
                    self.preserve_tables(op, last.map_or_else(|| b.block().ops(), Op::following), &written_later);
                }
            }
        }
        Ok(())
    }

    fn reverse(&mut self, b: Builder<'c>, op: Op<'c>) -> PassResult<'c> {
        match op.typed() {
            _ if let Some(access) = Access::of(op) => self.access(b, access),
            TypedOp::ScfIf(branch) => self.branch(b, branch),
            TypedOp::ScfFor(_) | TypedOp::ScfWhile(_) => self.serial_loop(b, op),
            TypedOp::QdParallel(parallel) => self.parallel_loop(b, parallel),
            TypedOp::QdBarrier(_) | TypedOp::QdFence(_) => {
                b.copy(op, &[], &[]);
                Ok(())
            }
            TypedOp::QdShuffle(_) => {
                self.shuffle(b, op);
                Ok(())
            }
            _ => self.scalar_op(b, op),
        }
    }

    fn scalar_op(&mut self, b: Builder<'c>, op: Op<'c>) -> PassResult<'c> {
        let adjoint = self.adjoint(b, op.result(0));
        for (position, operand) in rules::differentiable_operands(op) {
            if self.is_active(operand) {
                self.give(b, operand, rules::chain(b, &self.activity, (op, position), adjoint, operand.ty(), false)?);
            }
        }
        Ok(())
    }

    fn branch(&mut self, b: Builder<'c>, op: scf::IfOp<'c>) -> PassResult<'c> {
        let active: Vec<_> = (0..op.result_count()).filter(|&position| self.is_active(op.result(position))).collect();
        let yielded: Vec<_> = active.into_iter().map(|at| (at, self.adjoint(b, op.result(at)))).collect();
        let mirror = b.open_if(op.condition(), &[]);
        for side in 0..2 {
            let b = b.append_to(mirror.body(side));
            if let Some(block) = op.region(side).entry() {
                self.sweep(b, block, &yielded)?;
                self.close(b, block)?;
            }
            scf::YieldOp::create(b, &[]);
        }
        Ok(())
    }

    /// Starts the reverse of a block with a replay of those of its values that it uses, apart from its arguments.
    fn close(&mut self, b: Builder<'c>, block: Block<'c>) -> PassResult<'c> {
        let mut values: Vec<_> = block.statements().into_iter().flat_map(Op::results).collect();
        values.retain(|&value| !self.replay.wanted(value).is_empty());
        let slice = self.replay.slice(block, None, [values.clone(), self.tables_used(b.block())].concat(), &[]);
        let replayed = self.replay.emit(b.prepend_to(b.block()), &slice)?;
        values.into_iter().for_each(|value| self.replay.supply(value, replayed.get(value)));
        Ok(())
    }

    /// The original's tables that a new block uses, in order.
    fn tables_used(&self, mirror: Block<'c>) -> Vec<Value<'c>> {
        let accesses = if self.has_tables { self.replay.table_accesses(mirror.ops()) } else { Vec::new() };
        let mut seen = FxHashSet::default();
        accesses.into_iter().map(Access::memory).filter(|&table| seen.insert(table)).collect()
    }

    fn tables_written(&self, op: Op<'c>) -> FxHashSet<Value<'c>> {
        self.replay.table_accesses(vec![op]).into_iter().filter(|access| access.writes()).map(Access::memory).collect()
    }

    /// The reverse of an op replays its regions, so it gets a copy of each table as it was before the op.
    fn preserve_tables(&self, op: Op<'c>, reversed: Vec<Op<'c>>, changing: &FxHashSet<Value<'c>>) {
        let (b, mut copies) = (Builder::before(op), FxHashMap::default());
        for access in self.replay.table_accesses(reversed) {
            let table = access.memory();
            let copy = || {
                let copy = b.local(table.ty());
                tape::for_each_entry(b, table, |b, indices, _| b.store(b.load(table, indices), copy, indices));
                copy
            };
            if changing.contains(&table) {
                access.redirect(*copies.entry(table).or_insert_with(copy), &access.indices());
            }
        }
    }
}
