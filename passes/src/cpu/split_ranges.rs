//! Splits a parallel loop into runs on which its boundary tests, clamps and wrap-arounds do not change.
//!
//! The body is kept once, inside a loop over the runs. There a test is uniform and a clamped or wrapped index is
//! consecutive, so the inside of a stencil needs no masks and no gathers.

use qd_dialect::{Builder, Compare, Op, Pass, PassResult, Value};
use rustc_hash::FxHashMap;

use super::vectorise::MAX_TRIPS;
use super::{cost, serialise};
use crate::common::is_loop;

pub const PASS: Pass = Pass::new("qd-split-ranges", "Take boundary tests out of parallel loops", run);

/// A run of one iteration costs a whole vector step, so the body must be cheap, and rows and periods long.
const LARGEST_BODY: u64 = 600;
const SHORTEST_RUN: i64 = 32;
const MOST_LIMITS: usize = 24;

fn run(module: Op) -> PassResult {
    for parallel in module.find("qd.parallel") {
        let indices = parallel.body(0).arguments();
        let is_cheap = cost::bound(parallel.body(0)).is_some_and(|cost| cost <= LARGEST_BODY);
        let is_long = parallel.int_or(MAX_TRIPS, i64::MAX) >= SHORTEST_RUN;
        if module.has(super::VECTOR_BITS) && is_cheap && is_long && indices.len() == 1 && indices[0].ty().bits() == 32 {
            let (steps, slopes) = analyse(parallel);
            if (1..=MOST_LIMITS).contains(&steps.iter().filter(|step| step.1 != Rule::Always).count()) {
                split(parallel, &steps, &slopes);
            }
        }
    }
    Ok(())
}

/// How a value changes from one iteration of a run to the next.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Slope {
    Flat,
    Rising,
    /// The `xor` of a rising value and a flat one, of which only the sign is flat.
    Sign,
}

/// For how long an op keeps its slope.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Rule {
    Always,
    Comparison,
    SignTest,
    Clamp,
    /// Until the quotient by the second operand changes.
    Division,
    /// Until a multiple of this power of two.
    Period(i64),
}

type Slopes<'c> = FxHashMap<Value<'c>, Slope>;

fn analyse<'c>(parallel: Op<'c>) -> (Vec<(Op<'c>, Rule)>, Slopes<'c>) {
    use Slope::*;
    let (mut steps, mut slopes) = (Vec::new(), Slopes::from_iter([(parallel.body(0).argument(0), Rising)]));
    for op in parallel.descendants().into_iter().filter(|op| op.name().starts_with("arith.") && op.result_count() == 1)
    {
        let slope = |value| slopes.get(&value).copied().or((!Value::is_inside(value, parallel)).then_some(Flat));
        let Some(operands) = op.operands().into_iter().map(slope).collect::<Option<Vec<_>>>() else { continue };
        // A test under a branch on data saves no mask.
        let is_decided = |outer: Op<'c>| {
            outer.is("scf.if") && (slope(outer.operand(0)).is_some() || outer.operand(0).defined_by("scf.if").is_some())
        };
        let is_exposed = op.ancestors().take_while(|&outer| outer != parallel).all(is_decided);
        let constant = op.operands().get(1).and_then(|operand| operand.as_int());
        let period = |size: Option<i64>| size.filter(|size| *size >= SHORTEST_RUN && size.count_ones() == 1);
        let is_fixed =
            |edge: Value| edge.block().parent().is_some_and(|owner| !is_loop(owner) && !owner.ancestors().any(is_loop));
        let found = match (&op.name()["arith.".len()..], &operands[..]) {
            ("addi", [Rising, Flat] | [Flat, Rising]) | ("subi", [Rising, Flat]) => (Rising, Rule::Always),
            ("select", [Flat, Rising, Rising]) => (Rising, Rule::Always),
            ("xori", [Rising, Flat]) => (Sign, Rule::Always),
            ("cmpi", [Sign, Flat]) if op.int("predicate") == Compare::Lt as i64 && constant == Some(0) => {
                (Flat, Rule::SignTest)
            }
            ("cmpi", [Rising, Flat] | [Flat, Rising]) if op.int("predicate") <= Compare::Ge as i64 && is_exposed => {
                (Flat, Rule::Comparison)
            }
            ("minsi" | "maxsi", [Rising, Flat]) if is_fixed(op.operand(1)) => (Rising, Rule::Clamp),
            ("minsi" | "maxsi", [Flat, Rising]) if is_fixed(op.operand(0)) => (Rising, Rule::Clamp),
            // The front end's `select` keeps a divisor from being one that traps.
            ("divsi", [Rising, Flat])
                if constant.map_or(op.operand(1).defined_by("arith.select").is_some(), |size| size >= SHORTEST_RUN) =>
            {
                (Flat, Rule::Division)
            }
            ("andi", [Rising, Flat]) if let Some(size) = period(constant.map(|mask| mask + 1)) => {
                (Rising, Rule::Period(size))
            }
            ("shrsi", [Rising, Flat]) if let Some(size) = period(constant.map(|bits| 1 << (bits & 31))) => {
                (Flat, Rule::Period(size))
            }
            ("addi" | "subi" | "muli" | "andi" | "ori" | "xori" | "cmpi" | "select" | "extui", all)
                if all.iter().all(|slope| *slope == Flat) =>
            {
                (Flat, Rule::Always)
            }
            _ => continue,
        };
        slopes.insert(op.result(0), found.0);
        steps.push((op, found.1));
    }
    (steps, slopes)
}

fn split<'c>(parallel: Op<'c>, steps: &[(Op<'c>, Rule)], slopes: &Slopes<'c>) {
    let b = Builder::before(parallel);
    let (index, end) = (parallel.body(0).argument(0), parallel.operand(1));
    let initial = [&[parallel.operand(0)], &serialise::identities(b, parallel)[..]].concat();
    let types: Vec<_> = initial.iter().map(|value| value.ty()).collect();
    let (results, users): (Vec<_>, Vec<_>) =
        parallel.results().into_iter().map(|result| (result, result.uses())).unzip();
    let test = |b: Builder<'c>, state: &[Value<'c>]| (b.compare(Compare::Lt, state[0], end), state.to_vec());
    let one_run = |b: Builder<'c>, state: &[Value<'c>]| {
        let start = state[0];
        let mut firsts = FxHashMap::from_iter([(index, start)]);
        let mut length = b.sub(b.resize(end, 64, true), b.resize(start, 64, true));
        let mut replacements = Vec::new();
        for &(op, rule) in steps {
            let operands: Vec<_> =
                op.operands().into_iter().map(|value| *firsts.get(&value).unwrap_or(&value)).collect();
            // Without its overflow flags, as the op may sit under a branch.
            let first = if op.has("overflowFlags") {
                b.apply(op.name(), &operands)
            } else {
                b.copy(op, &operands, &op.result_types()).result(0)
            };
            firsts.insert(op.result(0), first);
            if rule != Rule::Always {
                let rising = usize::from(slopes.get(&op.operand(0)).is_none_or(|slope| *slope == Slope::Flat));
                let value = match op.operand(0).defined_by("arith.xori") {
                    Some(xor) if rule == Rule::SignTest => firsts[&xor.operand(0)],
                    _ => operands[rising],
                };
                let wide = |value| b.resize(value, 64, true);
                length = b.min(length, run_length(b, op, rule, rising, wide(value), wide(operands[1 - rising]), first));
            }
            match slopes[&op.result(0)] {
                Slope::Flat => replacements.push((op, first, false)),
                Slope::Rising if rule != Rule::Always || op.is("arith.select") => {
                    replacements.push((op, b.sub(first, start), true))
                }
                _ => {}
            }
        }
        for (op, value, is_shift) in replacements {
            op.replace_with(&[if is_shift { Builder::before(op).add(index, value) } else { value }]);
        }
        let stop = b.add(start, b.resize(length, 32, true));
        b.take(parallel);
        parallel.set_operands(&[start, stop]);
        [&[stop], &serialise::accumulate(b, parallel, &state[1..], &results)[..]].concat()
    };
    let totals = b.while_loop(&initial, &types, test, one_run);
    for (users, &total) in users.into_iter().zip(&totals[1..]) {
        users.into_iter().for_each(|(user, position)| user.set_operand(position, total));
    }
}

/// For how many iterations an op keeps its slope, from where its operand number `rising` has `value`. At least one.
fn run_length<'c>(
    b: Builder<'c>,
    op: Op<'c>,
    rule: Rule,
    rising: usize,
    value: Value<'c>,
    other: Value<'c>,
    first: Value<'c>,
) -> Value<'c> {
    let (one, wrap) = (b.i64(1), b.i64(1 << 31));
    let until = |edge| b.sub(b.select(b.compare(Compare::Lt, value, edge), edge, wrap), value);
    let after = || b.add(other, one);
    let length = match rule {
        Rule::Comparison => match (op.int("predicate"), rising) {
            (0 | 1, _) => b.min(until(other), until(after())),
            // `value < other` and `value >= other` change at `other`, and the rest just after it.
            (2 | 5, 0) | (3 | 4, 1) => until(other),
            _ => until(after()),
        },
        Rule::SignTest => until(b.i64(0)),
        Rule::Clamp if op.is("arith.maxsi") => b.select(b.compare(Compare::Lt, value, other), one, wrap),
        Rule::Clamp => b.max(b.sub(after(), value), one),
        Rule::Period(size) => b.sub(b.i64(size), b.apply_int("arith.andi", value, size - 1)),
        _ => {
            let remainder = b.sub(value, b.mul(b.resize(first, 64, true), other));
            let length = b.sub(b.select(b.compare_int(Compare::Lt, value, 0), one, other), remainder);
            b.select(b.compare_int(Compare::Gt, other, 0), length, one)
        }
    };
    b.min(length, b.sub(wrap, value))
}
