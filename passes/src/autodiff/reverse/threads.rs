//! The adjoints of what the threads of a block exchange.
//!
//! A shared array has a shared array of adjoints, and a barrier stays a barrier. What a thread has received comes from
//! the log, so the gradient exchanges nothing else.

use qd_dialect::OpKind::{ArithDivUI, ArithRemUI};
use qd_dialect::{Builder, Compare, MemoryKind, Op, Scope, Update, Value, keys, qd};

use super::Reverse;
use crate::autodiff::variables::enclosing_parallel;
use crate::support::target;

fn thread_index(b: Builder, scope: Scope) -> Value {
    qd::ThreadIndexOp::create(b, scope).result()
}

/// A shared array like `original`, which the threads of the block fill with zeros.
pub fn zeroed_like<'c>(b: Builder<'c>, original: Value<'c>) -> Value<'c> {
    let parallel = original.definition().and_then(enclosing_parallel).expect("it is in a parallel loop");
    let (array, own) = (qd::SharedOp::create(b, original.ty()).result(), thread_index(b, Scope::Block));
    // The last block may be short.
    let extents = parallel.dimensions().into_iter().map(|axis| b.resize(b.sub(axis.upper, axis.lower), 32, true));
    let total = extents.fold(b.i32(1), |product, extent| b.mul(product, extent));
    let left = b.sub(total, b.sub(thread_index(b, Scope::Device), own));
    let threads = b.update(Update::UnsignedMin, left, b.i32(parallel.threads_per_block()));
    b.for_loop([own, b.i32(array.ty().element_count()), threads], &[], |b, mut position, _| {
        let mut indices = Vec::new();
        for size in array.ty().shape().into_iter().rev() {
            indices.insert(0, b.apply_int(ArithRemUI, position, size));
            position = b.apply_int(ArithDivUI, position, size);
        }
        b.store(b.int(array.ty().element(), 0), array, &indices);
        vec![]
    });
    qd::BarrierOp::create(b, Scope::Block);
    array
}

impl<'c> Reverse<'c> {
    /// Several lanes may have read one, so their adjoints are summed in shared memory, which has a word for each thread.
    pub(super) fn shuffle(&mut self, b: Builder<'c>, shuffle: Op<'c>) {
        let (adjoint, parallel) = (self.adjoint(b, shuffle.result(0)), enclosing_parallel(shuffle).expect("placed"));
        let width = shuffle.module().get(keys::GPU).map_or_else(|| target::cpu(shuffle).subgroup, |gpu| gpu.subgroup);
        let (ty, start) = (adjoint.ty(), b.prepend_to(self.mirrors[&parallel.body()]));
        let size = (parallel.threads_per_block() + width - 1) / width * width;
        let make = || qd::SharedOp::create(start, ty.memory(MemoryKind::Local, &[size])).result();
        let sums = *self.lane_sums.entry((*parallel, ty.bits())).or_insert_with(make);

        let own = thread_index(b, Scope::Block);
        let first_lane = b.sub(own, thread_index(b, Scope::Subgroup));
        let source = b.add(first_lane, b.apply_int(ArithRemUI, shuffle.operand(1), width));
        b.store(b.int(ty, 0), sums, &[own]);
        qd::BarrierOp::create(b, Scope::Subgroup);
        // A lane that drops what it has read may have named one that is elsewhere.
        b.if_then(b.compare_int(Compare::Ne, adjoint, 0), |b| _ = b.atomic(Update::Add, adjoint, sums, &[source]));
        qd::BarrierOp::create(b, Scope::Subgroup);
        self.give(b, shuffle.operand(0), b.load(sums, &[own]));
    }
}
