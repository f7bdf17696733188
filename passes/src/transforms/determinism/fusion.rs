//! Running the body of a light loop inside the first level of its tree. That gives the same bits as logging the terms, and
//! spares them the trip through memory.

use qd_dialect::{Builder, Mapping, OpKind, Value, keys, qd};

use super::batches::Cut;
use super::ordered_part::OrderedPart;
use super::totals::SIDE;
use crate::support::target;

/// A body of more ops than this takes much longer than logging its terms. It is an estimate.
const LARGEST_FUSED_BODY: usize = 64;

pub fn can_fuse(part: &OrderedPart, cut: Cut) -> bool {
    let (parallel, ops) = (part.parallel, part.parallel.descendants());
    let dimensions = parallel.dimensions();
    let last_extent = dimensions[cut.axes..].last().and_then(|last| last.constant_extent());
    let rows_fit = dimensions.len() == 1 || last_extent.is_some_and(|extent| extent % SIDE as u64 == 0);
    let is_light = ops.len() <= LARGEST_FUSED_BODY && !ops.iter().any(|op| op.is_loop() || op.is_simt());
    // A GPU would have too few threads. And one worker must keep the order, unless the body only reads.
    let only_reads = ops.iter().all(|op| op.region_count() > 0 || op.is_pure() || op.is(OpKind::QdLoad));
    let suits_target = !parallel.module().has(keys::GPU) && (target::cpu(*parallel).workers != 1 || only_reads);
    part.is_empty() && rows_fit && is_light && suits_target
}

/// Copies the body, for the iteration that is `offset` after these indices on the last axis. Returns its terms.
pub fn run_iteration<'c>(
    b: Builder<'c>,
    parallel: qd::ParallelOp<'c>,
    mut indices: Vec<Value<'c>>,
    offset: Value<'c>,
    mapping: &mut Mapping<'c>,
) -> Vec<Value<'c>> {
    let last = indices.last_mut().expect("an index");
    *last = b.add(*last, b.resize(offset, last.ty().bits(), true));
    mapping.insert_all(&parallel.indices(), &indices);
    parallel.body().statements().into_iter().for_each(|op| _ = mapping.clone_op(b, op));
    mapping.get_all(&parallel.body().terminator().operands())
}
