//! Inlines from the kernel downwards, so that each op is cloned once for each place where it ends up.

use qd_dialect::{Builder, Mapping, Op, Pass, PassResult};
use rustc_hash::FxHashSet;

use super::{calls, routines};

pub const PASS: Pass = Pass { name: "qd-inline", summary: "Inline every function that is not recursive", run };

fn run(module: Op) -> PassResult {
    let functions = calls::functions(module);
    let recursive = calls::recursive(&functions);
    let (private, mut pending): (Vec<_>, Vec<_>) =
        routines(module).into_iter().partition(|op| op.has("sym_visibility"));
    let mut kept = FxHashSet::default();
    while let Some(routine) = pending.pop() {
        let mut calls = routine.find("func.call");
        while let Some(call) = calls.pop() {
            let name = call.str("callee");
            match functions.get(name) {
                Some(&callee) if !recursive.contains(name) => calls.extend(inline(call, callee)?),
                Some(&callee) if kept.insert(callee) => pending.push(callee),
                _ => {}
            }
        }
    }
    private.into_iter().filter(|function| !kept.contains(function)).for_each(Op::erase);
    Ok(())
}

/// Returns the calls that came with the callee's body.
fn inline<'c>(call: Op<'c>, callee: Op<'c>) -> PassResult<'c, Vec<Op<'c>>> {
    if callee.blocks().count() > 1 {
        return Err(call.failure("only a function of one block can be inlined"));
    }
    let (b, body) = (Builder::before(call), callee.body(0));
    let mut mapping = Mapping::inlining_at(call.location());
    mapping.insert_all(&body.arguments(), &call.operands());
    let mut calls = Vec::new();
    for op in body.statements() {
        let copy = mapping.clone_op(b, op);
        calls.extend(if copy.is("func.call") { vec![copy] } else { copy.find("func.call") });
    }
    call.replace_with(&mapping.get_all(&body.terminator().operands()));
    Ok(calls)
}
