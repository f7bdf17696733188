//! A loop whose iterations may run side by side: a `qd.parallel`, or an `scf.for` that is marked `qd.independent`.

use qd_dialect::{Block, Dimension, Op, TypedOp, Update, keys};

use super::legality;
use crate::analysis::reduction::{Reduction, Reordering};

pub struct Candidate<'c> {
    pub op: Op<'c>,
    pub range: Dimension<'c>,
    /// How each result combines the iterations.
    pub totals: Vec<Total>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Total {
    /// Each lane has one of its own, and they are combined at the end.
    InLanes(Update),
    /// It is a scalar sum, to which each step adds the terms of its lanes in order.
    InOrder,
}

impl<'c> Candidate<'c> {
    /// `None` for any other op. The error says what keeps such a loop out of lanes, in words for the user.
    pub fn of(op: Op<'c>, reordering: &Reordering<'c>) -> Option<Result<Self, String>> {
        let totals = match op.typed() {
            TypedOp::QdParallel(parallel) if parallel.indices().len() > 1 => Err("it has several dimensions"),
            TypedOp::QdParallel(parallel) => {
                Ok(parallel.reductions().into_iter().map(|(update, _)| Total::InLanes(update)).collect())
            }
            TypedOp::ScfFor(counted) if op.has(keys::INDEPENDENT) && counted.step().as_int() == Some(1) => {
                let total = |position| match Reduction::of(counted, position) {
                    None => Err("each iteration needs a variable as the one before left it"),
                    Some(reduction) if reordering.allows(&reduction) => Ok(Total::InLanes(reduction.update)),
                    Some(reduction) if reordering.allows_terms_ahead(&reduction) => Ok(Total::InOrder),
                    Some(_) => Err("it would round a total differently"),
                };
                (0..op.result_count()).map(total).collect()
            }
            _ => return None,
        };
        let checked = |totals| legality::check(op).map(|()| Self { op, range: op.dimensions()[0], totals });
        Some(totals.map_err(String::from).and_then(checked))
    }

    pub fn body(&self) -> Block<'c> {
        self.op.body(0)
    }
}
