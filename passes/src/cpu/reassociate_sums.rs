//! Lets LLVM vectorise a long scalar loop that only adds up or multiplies, by marking that one op as reassociable.
//!
//! The order of the terms is then LLVM's choice, which may differ in a gradient's replay. So a total is left in order if
//! anything is decided by it, such as a branch, an index or a maximum.

use qd_dialect::{Access, Builder, Op, Pass, PassResult, Value};
use rustc_hash::{FxHashMap, FxHashSet};

use super::cost;
use crate::common::links::links;
use crate::rounding::{self, FAST_MATH};

pub const PASS: Pass =
    Pass::new("qd-reassociate-sums", "Let LLVM reorder the reductions of long scalar loops", run);

fn run(module: Op) -> PassResult {
    if !module.has(FAST_MATH) || !module.has(super::VECTOR_BITS) {
        return Ok(());
    }
    let loops = module.find("scf.for").into_iter().filter(|&op| is_long_and_plain(op));
    let reductions: Vec<_> = loops.flat_map(reductions).collect();
    if !reductions.is_empty() {
        let decisive = decisive(module);
        reductions.into_iter().filter(|steps| !decisive.contains(&steps[0].result(0))).flatten().for_each(relax);
    }
    Ok(())
}

fn is_long_and_plain(op: Op) -> bool {
    let is_plain = |inner: Op| {
        let is_scalar = inner.result_types().iter().all(|ty| ty.lanes().is_none());
        is_scalar && (inner.is_pure() || inner.is("qd.load")) && !inner.is("scf.for") && !inner.is("scf.while")
    };
    cost::is_long(op) && op.body(0).statements().into_iter().all(is_plain)
}

/// For each real that a loop does nothing with but add to it or multiply it, the ops that do so.
fn reductions<'c>(op: Op<'c>) -> Vec<Vec<Op<'c>>> {
    let body = op.body(0);
    let steps_of = |(position, mut total): (usize, Value<'c>)| {
        let mut steps = Vec::new();
        loop {
            let [(user, operand)] = total.uses()[..] else { return None };
            match (user.name(), operand) {
                _ if user == body.terminator() => return (operand == position && !steps.is_empty()).then_some(steps),
                ("arith.addf" | "arith.mulf", _) | ("arith.subf", 0) | ("math.fma", 2) => steps.push(user),
                _ => return None,
            }
            total = user.result(0);
        }
    };
    let is_of_one_kind = |steps: &Vec<Op>| steps.iter().all(|step| step.is("arith.mulf") == steps[0].is("arith.mulf"));
    // Partial sums in `f16` would overflow too soon.
    let is_wide = |(_, total): &(usize, Value)| total.ty().is_float() && total.ty().bits() >= 32;
    body.arguments()
        .into_iter()
        .skip(1)
        .enumerate()
        .filter(is_wide)
        .filter_map(steps_of)
        .filter(is_of_one_kind)
        .collect()
}

/// LLVM knows no reduction by `fma`, but fuses the parts again once it has vectorised them.
fn relax(mut step: Op) {
    let context = step.context();
    if step.is("math.fma") {
        let b = Builder::before(step);
        let product = b.mul(step.operand(0), step.operand(1));
        let sum = b.add(step.operand(2), product);
        product.definition().expect("a product").set_attr("fastmath", rounding::flags(context, "contract"));
        step.replace_with(&[sum]);
        step = sum.definition().expect("a sum");
    }
    step.set_attr("fastmath", rounding::flags(context, "reassoc,contract"));
}

/// Whether a small change to an operand makes only a small change to the result.
fn is_smooth(op: Op) -> bool {
    let name = op.name().trim_start_matches("arith.").trim_start_matches("math.");
    rounding::has_quicker_form(op)
        || matches!(name, "addf" | "subf" | "mulf" | "negf" | "fma" | "rsqrt" | "extf" | "truncf")
}

/// The reals that something other than smooth arithmetic, or an array's element, depends on.
fn decisive<'c>(module: Op<'c>) -> FxHashSet<Value<'c>> {
    let ops = module.descendants();
    let scratch_offset = |access: Access| access.memory().defined_by("qd.scratch").map(|scratch| scratch.int("offset"));
    let loads = ops.iter().filter_map(|&op| Access::of(op)).filter(|access| !access.writes());
    let reread: FxHashSet<_> = loads.filter_map(scratch_offset).collect();
    // A replay reads an array as the kernel left it, but computes a variable again.
    let is_variable = |access: Access| {
        access.memory().defined_by("qd.slot").is_none() && scratch_offset(access).is_none_or(|at| reread.contains(&at))
    };

    let (mut pending, mut sources) = (Vec::new(), FxHashMap::<Value, Vec<Value>>::default());
    for op in ops {
        links(op).into_iter().for_each(|link| sources.entry(link.target).or_default().push(link.source));
        let is_harmless = match Access::of(op) {
            Some(access) => !is_variable(access) && access.update().is_none_or(|kind| kind == qd_dialect::Update::Add),
            None => is_smooth(op) || op.name().starts_with("scf."),
        };
        if !is_harmless {
            pending.extend(op.operands());
        } else if is_smooth(op) {
            sources.insert(op.result(0), op.operands());
        }
    }
    let mut reached = FxHashSet::default();
    while let Some(value) = pending.pop() {
        reached.insert(value);
        pending.extend(sources.remove(&value).unwrap_or_default());
    }
    reached
}
