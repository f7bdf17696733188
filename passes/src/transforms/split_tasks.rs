//! Makes a task of each top-level parallel loop, and of each run of serial statements between them.
//!
//! ```mlir
//! qd.kernel @k {                          qd.kernel @k scratch 8 {
//!   %x = qd.load %a[%zero]                  qd.task { qd.store %a[%zero] to scratch 0 }
//!   qd.parallel ... { use %x }     =>       qd.task { %x = qd.load scratch 0
//! }                                                   qd.parallel ... { use %x } }
//!                                         }
//! ```
//!
//! A task is isolated from above. So a value that depends on parameters alone is rematerialised in each task that needs
//! it. Any other value, any variable that tasks share, and the kernel's results are spilled to scratch memory.
//! `qd.repeat` and `qd.concurrent` stay, with tasks in their regions.

use qd_dialect::OpKind::{QdParallel, QdTask};
use qd_dialect::{Block, Builder, Mapping, MemoryKind, Op, Pass, PassResult, Type, Value, keys, qd};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::support::invariants::TASKS_SPLIT;
use crate::support::schedule::{is_top_level, top_level};

pub const PASS: Pass = Pass::new("qd-split-tasks", "Split each kernel into serial and parallel tasks", run);

fn run(module: Op) -> PassResult {
    for op in module.descendants().into_iter().filter(|op| op.is(QdParallel) || op.orders_tasks()) {
        let is_in_task = op.parent().is_some_and(|parent| parent.is(QdTask));
        if !is_top_level(op) && !is_in_task {
            return Err(op.failure("a parallel loop must be at the top level of a kernel"));
        }
        if op.result_count() > 0 && !is_in_task {
            return Err(op.failure("a parallel loop gets results only once it is in a task"));
        }
    }
    for kernel in module.children_of_type::<qd::KernelOp>() {
        if (TASKS_SPLIT.violation)(*kernel).is_none() {
            continue;
        }
        if let Some(task) = kernel.descendants().into_iter().find(|&op| is_split(op)) {
            return Err(task.failure("a kernel cannot mix tasks with other statements"));
        }
        Splitter { kernel, scratch_bytes: 0, rematerialisable: Default::default(), spills: Default::default() }.split();
    }
    Ok(())
}

/// The profiler times tasks, so under it each serial loop is one too.
fn needs_own_task(op: Op) -> bool {
    op.is(QdParallel) || (op.is_loop() && op.module().has(keys::PROFILE))
}

fn is_split(op: Op) -> bool {
    use qd_dialect::OpKind::{QdDispatch, QdLaunch};
    matches!(op.kind(), QdTask | QdDispatch | QdLaunch) || op.dyn_cast().and_then(qd::RepeatOp::flag).is_some()
}

struct Splitter<'c> {
    kernel: qd::KernelOp<'c>,
    scratch_bytes: i64,
    /// Top-level ops that any task can run for itself.
    rematerialisable: FxHashSet<Op<'c>>,
    /// Where in scratch memory a value has been put.
    spills: FxHashMap<Value<'c>, i64>,
}

impl<'c> Splitter<'c> {
    fn split(mut self) {
        self.spill_results();
        self.kernel.find_all().into_iter().for_each(|repeat| self.spill_condition(repeat));
        self.share_variables();
        self.gather_tasks(self.kernel.body());
        for task in self.kernel.find_all::<qd::TaskOp>() {
            self.isolate(task);
        }
        for op in top_level(*self.kernel).into_iter().rev().filter(|op| self.rematerialisable.contains(op)) {
            op.erase();
        }
        self.kernel.set_scratch_bytes(Some(self.scratch_bytes));
    }

    /// Returns the offset of new scratch memory, which takes whole 8-byte words.
    fn reserve(&mut self, memory: Type<'c>) -> i64 {
        let offset = self.scratch_bytes;
        self.scratch_bytes += (memory.element_count() * memory.bytes() + 7) / 8 * 8;
        offset
    }

    /// Stores a value in new scratch memory, and returns the offset of that.
    fn spill(&mut self, b: Builder<'c>, value: Value<'c>) -> i64 {
        let ty = value.ty().memory(MemoryKind::Local, &[]);
        let offset = self.reserve(ty);
        b.store(value, b.scratch(offset, ty), &[]);
        offset
    }

    /// This comes first, as the host expects result *k* in word *k*.
    fn spill_results(&mut self) {
        let end = self.kernel.body().terminator();
        for value in end.operands() {
            self.spill(Builder::before(end), value);
        }
        end.set_operands(&[]);
    }

    fn spill_condition(&mut self, repeat: qd::RepeatOp<'c>) {
        let end = repeat.body().terminator();
        let b = Builder::before(end);
        repeat.set_flag(Some(self.spill(b, b.resize(end.operand(0), 32, false))));
        end.set_operands(&[]);
    }

    /// Moves to scratch memory each variable that is used in another task than the one that will declare it.
    fn share_variables(&mut self) {
        let mut tasks = FxHashMap::default();
        number_tasks(self.kernel.body(), &mut 0, &mut tasks);
        let task_of = |op: Op<'c>| op.self_and_ancestors().find_map(|op| tasks.get(&op));
        for local in top_level(*self.kernel).into_iter().filter_map(Op::dyn_cast::<qd::LocalOp>) {
            if local.result().uses().into_iter().all(|(user, _)| task_of(user) == task_of(*local)) {
                continue;
            }
            let (b, ty) = (Builder::before(local), local.result().ty());
            let shared = b.scratch(self.reserve(ty), ty);
            // Scratch memory is zero only when the launch starts.
            if local.enclosing_loops().next().is_some() {
                clear(b, shared, &[]);
            }
            local.replace_with(&[shared]);
        }
    }

    /// Moves every op that is not rematerialisable into a task.
    fn gather_tasks(&mut self, block: Block<'c>) {
        let mut open_serial_task = None;
        for op in block.statements() {
            if op.orders_tasks() {
                op.blocks().for_each(|inner| self.gather_tasks(inner));
                open_serial_task = None;
            } else if self.can_rematerialise(op) {
                self.rematerialisable.insert(op);
            } else {
                let task = open_serial_task.filter(|_| !needs_own_task(op)).unwrap_or_else(|| empty_task_before(op));
                open_serial_task = (!needs_own_task(op)).then_some(task);
                Builder::before(task.body().terminator()).take(op);
            }
        }
    }

    fn can_rematerialise(&self, op: Op<'c>) -> bool {
        let is_available = |value: Value<'c>| value.definition().is_some_and(|op| self.rematerialisable.contains(&op));
        op.region_count() == 0 && op.is_pure() && op.operands().into_iter().all(is_available)
    }

    /// Makes a task use nothing from outside.
    fn isolate(&mut self, task: qd::TaskOp<'c>) {
        let b = Builder::at_start_of(task);
        let mut imported = Mapping::default();
        let mut own: FxHashSet<Value> = FxHashSet::default();
        for op in task.descendants() {
            for (position, value) in op.operands().into_iter().enumerate().filter(|(_, value)| !own.contains(value)) {
                self.import(b, value, &mut imported);
                op.set_operand(position, imported.get(value));
            }
            own.extend(op.results().into_iter().chain(op.blocks().flat_map(|block| block.arguments())));
        }
    }

    /// Computes or reloads a value where the builder is. It keeps a stack of its own, as a chain of operands can be long.
    fn import(&mut self, b: Builder<'c>, wanted: Value<'c>, imported: &mut Mapping<'c>) {
        let mut pending = vec![wanted];
        while let Some(&value) = pending.last() {
            let op = value.definition().expect("no top-level block has arguments");
            let missing_operand = || op.operands().into_iter().find(|&operand| imported.lookup(operand).is_none());
            if imported.lookup(value).is_some() {
                pending.pop();
            } else if !self.rematerialisable.contains(&op) {
                imported.insert(value, self.reload(b, op, value));
            } else if let Some(operand) = missing_operand() {
                pending.push(operand);
            } else {
                imported.clone_op(b, op);
            }
        }
    }

    /// Loads a value that `definition` computes in an earlier task, and makes that task spill it if it does not yet.
    fn reload(&mut self, b: Builder<'c>, definition: Op<'c>, value: Value<'c>) -> Value<'c> {
        let offset = self.spills.get(&value).copied().unwrap_or_else(|| self.spill(Builder::after(definition), value));
        self.spills.insert(value, offset);
        b.load(b.scratch(offset, value.ty().memory(MemoryKind::Local, &[])), &[])
    }
}

/// Gives two top-level statements the same number only if they will be in one task.
fn number_tasks<'c>(block: Block<'c>, current: &mut usize, numbers: &mut FxHashMap<Op<'c>, usize>) {
    *current += 1;
    for op in block.statements() {
        if op.orders_tasks() {
            op.blocks().for_each(|inner| number_tasks(inner, current, numbers));
            *current += 1;
        } else if needs_own_task(op) {
            numbers.insert(op, *current + 1);
            *current += 2;
        } else {
            numbers.insert(op, *current);
        }
    }
}

fn empty_task_before(op: Op) -> qd::TaskOp {
    let b = Builder::before(op);
    let task = qd::TaskOp::create(b);
    qd::YieldOp::create(b.append_to(task.body()), &[]);
    task
}

/// Sets every entry of a variable to zero.
fn clear<'c>(b: Builder<'c>, variable: Value<'c>, indices: &[Value<'c>]) {
    let Some(&extent) = variable.ty().shape().get(indices.len()) else {
        return b.store(b.int(variable.ty().element(), 0), variable, indices);
    };
    b.for_loop([0, extent, 1].map(|bound| b.i32(bound)), &[], |b, index, _| {
        clear(b, variable, &[indices, &[index]].concat());
        vec![]
    });
}
