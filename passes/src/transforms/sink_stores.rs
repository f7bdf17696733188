//! Where both sides of a branch store to one place, stores once after it.
//!
//! ```mlir
//! scf.if %solid {                        %f = scf.if %solid {
//!   qd.store %a, %new[%i, %j]              scf.yield %a
//! } else {                         =>    } else {
//!   qd.store %b, %new[%i, %j]              scf.yield %b
//! }                                      }
//!                                        qd.store %f, %new[%i, %j]
//! ```
//!
//! Lanes that disagree on the branch would store twice, each time under a mask. Now they blend, and store without one.
//! On a GPU that also halves the sectors of memory that a warp writes.
//! It runs while accesses still have an index for each axis, which shows when two of them are apart.

use qd_dialect::OpKind::{QdGet, QdLoad, QdStore};
use qd_dialect::{Access, Block, Builder, Mapping, Op, Pass, PassResult, Value, keys, scf};

use crate::analysis::alias::{Alias, StridedArrays, alias};
use crate::analysis::tree::sparse_fields;
use crate::support::invariants::{EXITS_LOWERED, VIEWS_LOWERED};
use crate::support::target;

pub const PASS: Pass = Pass::new("qd-sink-stores", "Store once after a branch whose sides store to one place", run)
    .requiring(&[VIEWS_LOWERED, EXITS_LOWERED]);

/// How many accesses at the end of a side are looked at, which bounds the search. A lattice has up to 27 components.
const MOST_ACCESSES: usize = 64;

fn run(module: Op) -> PassResult {
    if !target::vectorises(module) && !module.has(keys::GPU) {
        return Ok(());
    }
    let (strided, sparse) = (StridedArrays::of(module), sparse_fields(module));
    let mut branches = module.find_all::<scf::IfOp>();
    branches.retain(|branch| branch.else_block().is_some() && branch.enclosing_loops().next().is_some());
    // Inner branches first, so that the stores of a chain of `elif` sink through all of it.
    for branch in branches.into_iter().rev() {
        let [mut then, mut otherwise] = [0, 1].map(|side| last_accesses(branch.body(side)));
        let is_dense = |access: &Access| access.memory().symbol().is_none_or(|symbol| !sparse.contains(symbol));
        if !then.iter().chain(&otherwise).all(is_dense) {
            continue;
        }
        let mut pairs = Vec::new();
        for at in (0..then.len()).rev() {
            let twin = otherwise.iter().rposition(|&other| are_stores_to_one_place(then[at], other, *branch));
            if let Some(twin) =
                twin.filter(|&twin| can_sink(&then[at..], &strided) && can_sink(&otherwise[twin..], &strided))
            {
                pairs.push([then.remove(at), otherwise.remove(twin)]);
            }
        }
        pairs.reverse();
        sink(branch, &pairs);
    }
    Ok(())
}

/// The loads and stores after the last op that has any other effect, in order.
fn last_accesses(side: Block) -> Vec<Access> {
    let is_plain = |op: &Op| op.is(QdLoad) || op.is(QdStore) || (op.region_count() == 0 && op.is_pure());
    let backwards = side.statements().into_iter().rev().take_while(is_plain).filter_map(Access::of);
    let mut accesses: Vec<_> = backwards.take(MOST_ACCESSES).collect();
    accesses.reverse();
    accesses
}

fn are_stores_to_one_place<'c>(first: Access<'c>, second: Access<'c>, branch: Op<'c>) -> bool {
    let place = |access: Access<'c>| access.op.operands().split_off(1);
    first.writes()
        && second.writes()
        && first.op.operand_count() == second.op.operand_count()
        && place(first).into_iter().zip(place(second)).all(|(first, second)| are_equal(first, second, branch))
}

/// Whether they are one value from outside the branch, or equal constants, or name one array.
fn are_equal<'c>(first: Value<'c>, second: Value<'c>, branch: Op<'c>) -> bool {
    let have_one_symbol = first.comes_from(QdGet) && first.symbol() == second.symbol();
    let are_one_constant = first.as_int().is_some() && first.as_int() == second.as_int() && first.ty() == second.ty();
    (first == second && !first.is_inside(branch)) || have_one_symbol || are_one_constant
}

/// Whether the first access touches nothing that the others do.
fn can_sink(accesses: &[Access], strided: &StridedArrays) -> bool {
    let (store, memory) = (accesses[0], accesses[0].memory());
    let is_apart = |later: &Access| {
        let is_same_memory =
            later.memory() == memory || (memory.comes_from(QdGet) && later.memory().symbol() == memory.symbol());
        let differ =
            |(own, other): (Value, Value)| own.as_int().zip(other.as_int()).is_some_and(|(own, other)| own != other);
        match is_same_memory {
            true => !strided.contains(memory) && store.indices().into_iter().zip(later.indices()).any(differ),
            false => alias(memory, later.memory()) == Alias::Never,
        }
    };
    accesses[1..].iter().all(is_apart)
}

fn sink<'c>(branch: scf::IfOp<'c>, pairs: &[[Access<'c>; 2]]) {
    if pairs.is_empty() {
        return;
    }
    for side in 0..2 {
        let values: Vec<_> = pairs.iter().map(|pair| pair[side].op.operand(0)).collect();
        branch.body(side).terminator().add_operands(&values);
    }
    let types: Vec<_> = pairs.iter().map(|pair| pair[0].op.operand(0).ty()).collect();
    let (first_new, extended) = (branch.result_count(), branch.extend(&[], &types));
    let after = Builder::before(extended.next().expect("a terminator"));
    for (&[store, twin], value) in pairs.iter().zip(extended.results().split_off(first_new)) {
        let b = after.located(store.op.location());
        // What is defined in the branch is a constant or a `qd.get`.
        let outside = |operand: Value<'c>| match operand.definition().filter(|_| operand.is_inside(extended)) {
            Some(op) => Mapping::default().clone_op(b, op).result(0),
            None => operand,
        };
        let indices: Vec<_> = store.indices().into_iter().map(outside).collect();
        b.store(value, outside(store.memory()), &indices);
        [store, twin].into_iter().for_each(|access| access.op.erase());
    }
}
