//! Makes a task of each top-level parallel loop, and of each run of serial statements between them.
//!
//! A value that depends on parameters alone is computed again in each task that needs it. Any other value, any
//! variable that tasks share, and the kernel's results go through scratch memory.

use qd_dialect::{Builder, Mapping, MemoryKind, Op, Pass, PassResult, Type, Value};
use rustc_hash::{FxHashMap, FxHashSet};

pub const PASS: Pass =
    Pass { name: "qd-split-tasks", summary: "Split each kernel into serial and parallel tasks", run };

fn run(module: Op) -> PassResult {
    for op in module.find("qd.parallel") {
        if !op.parent().is_some_and(|parent| matches!(parent.name(), "qd.kernel" | "qd.task")) {
            return Err(op.failure("a parallel loop must be at the top level of a kernel"));
        }
        if op.result_count() > 0 && op.parent().is_some_and(|parent| parent.is("qd.kernel")) {
            return Err(op.failure("a parallel loop gets results only once it is in a task"));
        }
    }
    for kernel in module.children("qd.kernel") {
        if kernel.children("qd.task").is_empty() {
            Splitter { kernel, scratch_bytes: 0, repeatable: FxHashSet::default(), spills: FxHashMap::default() }
                .split();
        }
    }
    Ok(())
}

struct Splitter<'c> {
    kernel: Op<'c>,
    scratch_bytes: i64,
    /// Top-level ops that any task can run for itself.
    repeatable: FxHashSet<Op<'c>>,
    /// Where in scratch memory a value has been put.
    spills: FxHashMap<Value<'c>, i64>,
}

impl<'c> Splitter<'c> {
    fn split(mut self) {
        self.store_results();
        self.share_variables();
        let tasks = self.gather_tasks();
        for &task in &tasks {
            self.isolate(task);
        }
        for op in self.kernel.body(0).statements().into_iter().rev().filter(|op| self.repeatable.contains(op)) {
            op.erase();
        }
        self.kernel.set_attr("scratch_bytes", self.kernel.context().i64_attr(self.scratch_bytes));
    }

    fn reserve(&mut self, memory: Type<'c>) -> i64 {
        let bytes = memory.shape().iter().product::<i64>() * memory.bytes();
        let offset = self.scratch_bytes;
        self.scratch_bytes += (bytes + 7) / 8 * 8;
        offset
    }

    fn store_results(&mut self) {
        let end = self.kernel.body(0).terminator();
        for value in end.operands() {
            self.store(Builder::before(end), value);
        }
        end.set_operands(&[]);
    }

    fn store(&mut self, b: Builder<'c>, value: Value<'c>) -> i64 {
        let ty = value.ty().memory(MemoryKind::Local, &[]);
        let offset = self.reserve(ty);
        b.store(value, b.scratch(offset, ty), &[]);
        offset
    }

    /// Moves to scratch memory each variable that is used on both sides of a task's boundary.
    fn share_variables(&mut self) {
        let mut segment = 0;
        let mut segments = FxHashMap::default();
        for op in self.kernel.body(0).statements() {
            let step = usize::from(op.is("qd.parallel"));
            segments.insert(op, segment + step);
            segment += 2 * step;
        }
        for op in self.kernel.children("qd.local") {
            let segment_of =
                |user: Op<'c>| std::iter::once(user).chain(user.ancestors()).find_map(|op| segments.get(&op));
            if op.result(0).uses().into_iter().any(|(user, _)| segment_of(user) != segments.get(&op)) {
                let ty = op.result(0).ty();
                op.replace_with(&[Builder::before(op).scratch(self.reserve(ty), ty)]);
            }
        }
    }

    /// Moves every op that is not repeatable into a task.
    fn gather_tasks(&mut self) -> Vec<Op<'c>> {
        let mut tasks: Vec<Op> = Vec::new();
        let mut serial_task_is_open = false;
        for op in self.kernel.body(0).statements() {
            let is_repeatable = |value: &Value<'c>| value.definition().is_some_and(|op| self.repeatable.contains(&op));
            if op.region_count() == 0 && op.is_pure() && op.operands().iter().all(is_repeatable) {
                self.repeatable.insert(op);
                continue;
            }
            if op.is("qd.parallel") || !serial_task_is_open {
                let b = Builder::before(op);
                tasks.push(b.nest("qd.task", &[], &[&[]], &[]));
                b.append_to(tasks[tasks.len() - 1].body(0)).emit("qd.yield", &[]);
            }
            serial_task_is_open = !op.is("qd.parallel");
            Builder::before(tasks[tasks.len() - 1].body(0).terminator()).take(op);
        }
        tasks
    }

    /// Makes a task use nothing from outside.
    fn isolate(&mut self, task: Op<'c>) {
        let b = Builder::before(task).prepend_to(task.body(0));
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

    fn import(&mut self, b: Builder<'c>, wanted: Value<'c>, imported: &mut Mapping<'c>) {
        let mut pending = vec![wanted];
        while let Some(&value) = pending.last() {
            let op = value.definition().expect("the body of a kernel has no arguments");
            if imported.lookup(value).is_some() {
                pending.pop();
            } else if !self.repeatable.contains(&op) {
                let offset = self.spills.get(&value).copied().unwrap_or_else(|| self.store(Builder::after(op), value));
                self.spills.insert(value, offset);
                imported.insert(value, b.load(b.scratch(offset, value.ty().memory(MemoryKind::Local, &[])), &[]));
            } else if let Some(missing) = op.operands().into_iter().find(|&operand| imported.lookup(operand).is_none())
            {
                pending.push(missing);
            } else {
                imported.clone_op(b, op);
            }
        }
    }
}
