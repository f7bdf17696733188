//! Makes a task of each top-level parallel loop, and of each run of serial statements between them.
//!
//! A value that depends on parameters alone is computed again in each task that needs it. Any other value, any
//! variable that tasks share, and the kernel's results go through scratch memory.
//!
//! The tasks of a loop of tasks are left in line, and the last one sets a flag that tells the host to repeat them.

use qd_dialect::{Builder, Mapping, MemoryKind, Op, Pass, PassResult, Type, Value};
use rustc_hash::{FxHashMap, FxHashSet};

use super::schedule::{REPEATS, is_loop_of_tasks, top_level};

pub const PASS: Pass =
    Pass { name: "qd-split-tasks", summary: "Split each kernel into serial and parallel tasks", run };

fn run(module: Op) -> PassResult {
    let at_top: FxHashSet<_> = module.children("qd.kernel").into_iter().flat_map(top_level).collect();
    for op in module.find("qd.parallel") {
        if !at_top.contains(&op) && !op.parent().is_some_and(|parent| parent.is("qd.task")) {
            return Err(op.failure("a parallel loop must be at the top level of a kernel"));
        }
        if op.result_count() > 0 && at_top.contains(&op) {
            return Err(op.failure("a parallel loop gets results only once it is in a task"));
        }
    }
    for kernel in module.children("qd.kernel") {
        if kernel.children("qd.task").is_empty() {
            let (repeatable, spills, edges) = Default::default();
            Splitter { kernel, scratch_bytes: 0, repeatable, spills, edges }.split();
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
    edges: FxHashMap<Op<'c>, Edge>,
}

/// An op at one end of a loop of tasks.
#[derive(Clone, Copy)]
enum Edge {
    /// What is left of the `scf.while`.
    Start,
    /// The store to the flag, and the offset of that.
    End(i64),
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

impl<'c> Splitter<'c> {
    fn split(mut self) {
        self.store_results();
        self.open_loops(self.kernel.body(0).statements());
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

    /// Puts the body of each loop of tasks in line, between two [`Edge`]s. What the loop carries goes to scratch memory.
    fn open_loops(&mut self, statements: Vec<Op<'c>>) {
        for op in statements.into_iter().filter(|&op| is_loop_of_tasks(op)) {
            let (body, rest, b) = (op.body(0), op.body(1), Builder::before(op));
            let offsets: Vec<_> = op.operands().into_iter().map(|value| self.store(b, value)).collect();
            let b = Builder::before(op.next().expect("the kernel's terminator"));
            let place = |offset, value: Value<'c>| b.scratch(offset, value.ty().memory(MemoryKind::Local, &[]));
            let places: Vec<_> = offsets.into_iter().zip(op.operands()).map(|(at, value)| place(at, value)).collect();
            body.arguments().into_iter().zip(&places).for_each(|(value, &at)| value.replace_uses(b.load(at, &[])));
            let inner = body.statements();
            inner.iter().for_each(|&statement| b.take(statement));

            let (goes_on, passed) = (body.terminator().operand(0), body.terminator().operands().split_off(1));
            for receivers in [rest.arguments(), op.results()] {
                receivers.into_iter().zip(&passed).for_each(|(receiver, &value)| receiver.replace_uses(value));
            }
            b.when(goes_on, &[], |b| {
                b.splice(rest).into_iter().zip(&places).for_each(|(value, &at)| b.store(value, at, &[]));
                vec![]
            });
            let word = b.resize(goes_on, 32, false);
            let flag = self.reserve(word.ty().memory(MemoryKind::Local, &[]));
            let end = b.op("qd.store").operands(&[word, place(flag, word)]).build();
            [op, body.terminator(), rest.terminator()].into_iter().for_each(|user| user.set_operands(&[]));
            self.edges.extend([(op, Edge::Start), (end, Edge::End(flag))]);
            self.open_loops(inner);
        }
    }

    /// Moves to scratch memory each variable that is used on both sides of a task's boundary.
    fn share_variables(&mut self) {
        let mut segment = 0;
        let mut segments = FxHashMap::default();
        let (mut depth, mut repeated) = (0, FxHashSet::default());
        for op in self.kernel.body(0).statements() {
            let step = usize::from(op.is("qd.parallel") || self.edges.contains_key(&op));
            depth += self.edges.get(&op).map_or(0, |edge| if matches!(edge, Edge::Start) { 1 } else { -1 });
            repeated.extend((depth > 0).then_some(op));
            segments.insert(op, segment + step);
            segment += 2 * step;
        }
        for op in self.kernel.children("qd.local") {
            let segment_of = |user: Op<'c>| user.outwards().find_map(|op| segments.get(&op));
            if op.result(0).uses().into_iter().any(|(user, _)| segment_of(user) != segments.get(&op)) {
                let ty = op.result(0).ty();
                let shared = Builder::before(op).scratch(self.reserve(ty), ty);
                if repeated.contains(&op) {
                    clear(Builder::before(op), shared, &[]);
                }
                op.replace_with(&[shared]);
            }
        }
    }

    /// Moves every op that is not repeatable into a task.
    fn gather_tasks(&mut self) -> Vec<Op<'c>> {
        let mut tasks: Vec<Op> = Vec::new();
        let mut serial_task_is_open = false;
        let (mut starts, mut repeats) = (Vec::new(), Vec::new());
        for op in self.kernel.body(0).statements() {
            let edge = self.edges.remove(&op);
            if let Some(Edge::Start) = edge {
                starts.push(tasks.len() as i64);
                serial_task_is_open = false;
                op.erase();
                continue;
            }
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
            serial_task_is_open = !op.is("qd.parallel") && edge.is_none();
            Builder::before(tasks[tasks.len() - 1].body(0).terminator()).take(op);
            if let Some(Edge::End(flag)) = edge {
                repeats.extend([starts.pop().expect("a start for each end"), tasks.len() as i64 - 1, flag / 8]);
            }
        }
        if let Some(module) = self.kernel.parent().filter(|_| !repeats.is_empty()) {
            module.set_attr(REPEATS, module.context().i64s(&repeats));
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
