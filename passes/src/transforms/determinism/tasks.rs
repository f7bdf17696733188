//! The tasks that stand for one loop, and the `qd.repeat` that runs them for each batch.

use qd_dialect::{Builder, Dimension, Mapping, MemoryKind, qd};

use super::batches::{Batch, Cut};
use super::workspace::{CACHE_LINE, Table};

/// The scratch memory that steers the batches. The loops of a kernel share it.
#[derive(Clone, Copy)]
pub struct State<'c> {
    pub goes_on: Table<'c>,
    pub cursor: Table<'c>,
}

impl<'c> State<'c> {
    pub fn reserve(kernel: qd::KernelOp<'c>) -> Self {
        let (context, start) = (kernel.context(), kernel.scratch_bytes());
        let ranks = kernel.find_all::<qd::ParallelOp>().into_iter().map(|parallel| parallel.indices().len() as i64);
        let axes = ranks.max().unwrap_or(1);
        kernel.set_scratch_bytes(Some((start + 8 * (1 + axes) + CACHE_LINE - 1) / CACHE_LINE * CACHE_LINE));
        Self {
            goes_on: Table { offset: start, ty: context.int(32).memory(MemoryKind::Local, &[]) },
            cursor: Table { offset: start + 8, ty: context.int(64).memory(MemoryKind::Local, &[axes]) },
        }
    }
}

/// The tasks that follow that of a loop, for each batch.
pub struct Tasks<'c> {
    pub original: qd::TaskOp<'c>,
    pub parallel: qd::ParallelOp<'c>,
    cut: Cut<'c>,
    place: Builder<'c>,
}

impl<'c> Tasks<'c> {
    /// Puts the loop's task into a `qd.repeat`, unless one batch is enough.
    pub fn after(parallel: qd::ParallelOp<'c>, cut: Cut<'c>, state: State<'c>) -> Self {
        let task = parallel.parent_of_type::<qd::TaskOp>().expect("a task");
        if cut.axes > 0 {
            let b = Builder::before(task);
            let inside = b.append_to(qd::RepeatOp::create(b).set_flag(Some(state.goes_on.offset)).body());
            inside.take(task);
            qd::YieldOp::create(inside, &[]);
        }
        Self { original: task, parallel, cut, place: Builder::after(task) }
    }

    /// Each starts with the ops that are before the loop, which write nothing. The mapping has their copies.
    pub fn add<T>(&self, build: impl FnOnce(Builder<'c>, &Batch<'c>, &mut Mapping<'c>) -> T) -> T {
        let (b, mut mapping) = (self.place.append_to(qd::TaskOp::create(self.place).body()), Mapping::default());
        for op in self.parallel.block().ops().into_iter().take_while(|&op| op != *self.parallel) {
            mapping.clone_op(b, op);
        }
        let copy =
            |own: Dimension<'c>| Dimension { lower: mapping.get(own.lower), upper: mapping.get(own.upper), ..own };
        let batch = self.cut.batch(b, self.parallel.dimensions().into_iter().map(copy).collect());
        let built = build(b, &batch, &mut mapping);
        qd::YieldOp::create(b, &[]);
        built
    }
}
