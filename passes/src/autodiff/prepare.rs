//! Brings a kernel into the form that the passes work on.

use qd_dialect::{Access, Builder, Op, Pass, PassResult, Value};
use rustc_hash::FxHashMap;

use super::Partners;
use crate::common::calls;

/// A kernel has the same ops whether or not it is differentiated, as they bear on how it is rounded.
pub const REATTACH: Pass =
    Pass::new("qd-reattach", "Remove the ops that steer differentiation", reattach);

/// Prepares each kernel and has `derive` change it in place, unless no array takes part.
pub fn each_kernel<'c>(module: Op<'c>, derive: impl Fn(Op<'c>, Partners<'c>) -> PassResult<'c>) -> PassResult<'c> {
    for kernel in module.children("qd.kernel").into_iter().filter(|_| has_partners(module)) {
        prepare(kernel)?;
        derive(kernel, Partners::of(module, kernel)?)?;
    }
    reattach(module)
}

/// Leaves one `qd.get` for each symbol, at the start, and turns `qd.stop_grad` into a `qd.detach` after each load.
pub fn prepare(kernel: Op) -> PassResult {
    refuse_opaque(kernel)?;
    let mut firsts = FxHashMap::default();
    for get in kernel.find("qd.get") {
        let first = *firsts
            .entry(get.str("symbol"))
            .or_insert_with(|| calls::at_start(kernel).copy(get, &[], &get.result_types()).result(0));
        get.replace_with(&[first]);
    }
    for stop in kernel.find("qd.stop_grad") {
        for (load, _) in stop.operand(0).uses() {
            let is_covered = load.self_and_ancestors().take_while(|&op| op != kernel).any(|op| op.block() == stop.block());
            if is_covered && Access::of(load).is_some() && load.result_count() > 0 && load.result(0).ty().is_float() {
                let (value, users) = (load.result(0), load.result(0).uses());
                let detached = Builder::after(load).op("qd.detach").operands(&[value]).value(value.ty());
                users.into_iter().for_each(|(user, position)| user.set_operand(position, detached));
            }
        }
        stop.erase();
    }
    Ok(())
}

/// Removes the ops that steer differentiation, once they have had their effect.
pub fn reattach(module: Op) -> PassResult {
    module.find("qd.detach").into_iter().for_each(|op| op.replace_with(&op.operands()));
    module.find("qd.stop_grad").into_iter().for_each(Op::erase);
    Ok(())
}

/// Whether any array takes part. If none does, there is nothing to differentiate, and so nothing to refuse.
pub fn has_partners(module: Op) -> bool {
    module.body(0).ops().into_iter().any(|op| op.has(super::PARTNER))
}

/// Refuses the ops that move values where no derivative can follow.
fn refuse_opaque(kernel: Op) -> PassResult {
    for op in kernel.descendants() {
        return Err(op.failure(match op.name() {
            "func.call" => "a recursive function cannot be differentiated; write it as a loop",
            "qd.shared" | "qd.shuffle" | "qd.barrier" => {
                "threads that exchange values cannot be differentiated; give the gradient with qd.ad.grad_replaced"
            }
            "scf.for" if op.operand(2).as_int() != Some(1) => "a loop must count by one to be differentiated",
            _ => continue,
        }));
    }
    Ok(())
}

/// Moves all the work of an `scf.while` into its body, and counts its iterations in a new first value.
///
/// The loop then differs from an `scf.for` only in how it ends.
pub fn count_iterations<'c>(op: Op<'c>) {
    let (b, before, after) = (Builder::before(op), op.body(0), op.body(1));
    let state = 2..2 + op.operand_count();
    let results: Vec<_> = op.result_types().into_iter().map(|ty| b.int(ty, 0)).collect();
    let initial = [&[b.i64(0), b.bool(true)], &op.operands()[..], &results].concat();
    let types: Vec<_> = initial.iter().map(|value| value.ty()).collect();
    let splice = |b: Builder<'c>, block: qd_dialect::Block<'c>, arguments: &[Value<'c>]| {
        block.arguments().into_iter().zip(arguments).for_each(|(old, &new)| old.replace_uses(new));
        b.splice(block)
    };
    let finals = b.while_loop(
        &initial,
        &types,
        |_, carried| (carried[1], carried.to_vec()),
        |b, carried| {
            let test = splice(b, before, &carried[state.clone()]);
            let next = b.when(test[0], &carried[state.clone()], |b| splice(b, after, &test[1..]));
            [&[b.apply_int("arith.addi", carried[0], 1), test[0]], &next[..], &test[1..]].concat()
        },
    );
    op.replace_with(&finals[state.end..]);
}
