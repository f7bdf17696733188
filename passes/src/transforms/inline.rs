//! Inlines every function that is not recursive, and erases the private ones that nothing calls any more.
//!
//! ```mlir
//! func.func private @twice(%x: f32) -> f32 { ... }
//! qd.kernel @k {                                     qd.kernel @k {
//!   %y = func.call @twice(%x)                  =>      %y = arith.addf %x, %x
//! ```
//!
//! Upstream's inliner works from the leaves up. This works from the kernel down, so that each op is cloned once for each
//! place where it ends up. The location of a clone records the call.

use qd_dialect::{Builder, Mapping, Op, Pass, PassResult, func};
use rustc_hash::FxHashSet;

use crate::support::calls;

pub const PASS: Pass = Pass::new("qd-inline", "Inline every function that is not recursive", run);

fn run(module: Op) -> PassResult {
    let functions = calls::functions(module);
    let recursive = calls::recursive(&functions);
    let is_private = |op: &Op| op.dyn_cast().and_then(func::FuncOp::sym_visibility).is_some();
    let (private, mut pending): (Vec<_>, Vec<_>) = calls::routines(module).into_iter().partition(is_private);
    let mut kept = FxHashSet::default();
    while let Some(routine) = pending.pop() {
        let mut calls = routine.find_all::<func::CallOp>();
        while let Some(call) = calls.pop() {
            match functions.get(call.callee()) {
                Some(&callee) if !recursive.contains(call.callee()) => calls.extend(inline(call, callee)?),
                Some(&callee) if kept.insert(*callee) => pending.push(*callee),
                _ => {}
            }
        }
    }
    private.into_iter().filter(|function| !kept.contains(function)).for_each(Op::erase);
    Ok(())
}

/// Returns the calls that came with the callee's body.
fn inline<'c>(call: func::CallOp<'c>, callee: func::FuncOp<'c>) -> PassResult<'c, Vec<func::CallOp<'c>>> {
    if callee.blocks().count() > 1 {
        return Err(call.failure("only a function of one block can be inlined"));
    }
    let (b, body) = (Builder::before(call), callee.entry());
    let mut mapping = Mapping::inlining_at(call.location());
    mapping.insert_all(&body.arguments(), &call.operands());
    let mut calls = Vec::new();
    for op in body.statements() {
        let copy = mapping.clone_op(b, op);
        calls.extend(copy.dyn_cast::<func::CallOp>().into_iter().chain(copy.find_all()));
    }
    call.replace_with(&mapping.get_all(&body.terminator().operands()));
    Ok(calls)
}
