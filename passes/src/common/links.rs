//! How values cross the boundaries of the regions of `scf` ops.

use qd_dialect::{Op, Value};

/// An operand of an `scf` op or of one of its terminators, and the block argument or result that it becomes.
#[derive(Clone, Copy)]
pub struct Link<'c> {
    pub carrier: Op<'c>,
    pub source: Value<'c>,
    pub target: Value<'c>,
}

pub fn links<'c>(op: Op<'c>) -> Vec<Link<'c>> {
    let mut found = Vec::new();
    let mut connect = |carrier: Op<'c>, first: usize, targets: &[Value<'c>]| {
        let pairs = carrier.operands().into_iter().skip(first).zip(targets);
        found.extend(pairs.map(|(source, &target)| Link { carrier, source, target }));
    };
    match op.name() {
        "scf.if" => op.blocks().for_each(|block| connect(block.terminator(), 0, &op.results())),
        "scf.for" => {
            for targets in [&op.body(0).arguments()[1..], &op.results()] {
                connect(op, 3, targets);
                connect(op.body(0).terminator(), 0, targets);
            }
        }
        "scf.while" => {
            connect(op, 0, &op.body(0).arguments());
            connect(op.body(1).terminator(), 0, &op.body(0).arguments());
            connect(op.body(0).terminator(), 1, &op.body(1).arguments());
            connect(op.body(0).terminator(), 1, &op.results());
        }
        _ => {}
    }
    found
}
