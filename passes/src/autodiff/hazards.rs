//! Refuses loads whose value the derivative cannot rely on, where the indices alone show it.
//!
//! Indices that are computed or loaded are beyond this; `qd-validate-accesses` checks those when the kernel runs.

use qd_dialect::{Access, Op, PassResult, Value};
use rustc_hash::{FxHashMap, FxHashSet};

use super::enclosing_parallel;
use crate::common::is_loop;

/// An index, as a value plus a constant.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Index<'c> {
    base: Option<Value<'c>>,
    offset: i64,
}

impl<'c> Index<'c> {
    fn of(value: Value<'c>) -> Self {
        if let Some(offset) = value.as_int() {
            return Self { base: None, offset };
        }
        let shift = |name, sign: i64| {
            let op = value.defined_by(name)?;
            let (step, inner) = (op.operand(1).as_int()?, Self::of(op.operand(0)));
            Some(Self { offset: inner.offset.wrapping_add(step.wrapping_mul(sign)), ..inner })
        };
        shift("arith.addi", 1).or_else(|| shift("arith.subi", -1)).unwrap_or(Self { base: Some(value), offset: 0 })
    }

    /// The loop whose index the base is, and its bounds.
    fn sweep(self) -> Option<(Op<'c>, [Value<'c>; 2])> {
        let base = self.base.filter(|base| base.definition().is_none())?;
        let (owner, arguments) = (base.block().parent()?, base.block().arguments());
        match (owner.name(), arguments.iter().position(|&argument| argument == base)?) {
            ("scf.for", 0) => Some((owner, [owner.operand(0), owner.operand(1)])),
            ("qd.parallel", at) => Some((owner, [owner.operand(at), owner.operand(arguments.len() + at)])),
            _ => None,
        }
    }

    fn trips(self) -> Option<u64> {
        let (_, [lower, upper]) = self.sweep()?;
        Some(upper.as_int()?.saturating_sub(lower.as_int()?).max(0) as u64)
    }

    fn is_parallel(self) -> bool {
        self.sweep().is_some_and(|(owner, _)| owner.is("qd.parallel"))
    }

    /// Whether it takes the same values in every iteration of a loop.
    fn repeats_in(self, outer: Op<'c>) -> bool {
        match self.sweep() {
            Some((owner, bounds)) => owner != outer && bounds.iter().all(|bound| !bound.is_inside(outer)),
            None => self.base.is_none_or(|base| !base.is_inside(outer)),
        }
    }
}

/// An access, with its place in program order.
struct Touch<'c> {
    access: Access<'c>,
    indices: Vec<Index<'c>>,
    order: usize,
}

/// Offers `check` each chosen access together with each write that covers the same elements.
fn pairs<'c>(
    kernel: Op<'c>,
    is_chosen: impl Fn(Op<'c>) -> bool,
    check: impl Fn(&Touch<'c>, &Touch<'c>) -> PassResult<'c>,
) -> PassResult<'c> {
    let touch = |(order, access): (usize, Access<'c>)| Touch {
        access,
        indices: access.indices().into_iter().map(Index::of).collect(),
        order,
    };
    let touches: Vec<_> = Access::all_in(kernel).into_iter().enumerate().map(touch).collect();
    let key = |touch: &Touch<'c>| {
        let part = |index: &Index<'c>| {
            let values = index.sweep().map_or([index.base, None], |(_, bounds)| bounds.map(Some));
            (values, if index.is_parallel() { 0 } else { index.offset })
        };
        (touch.access.memory(), touch.indices.iter().map(part).collect::<Vec<_>>())
    };
    let mut writes: FxHashMap<_, Vec<&Touch>> = FxHashMap::default();
    for write in touches.iter().filter(|touch| touch.access.writes()) {
        writes.entry(key(write)).or_default().push(write);
    }
    for read in touches.iter().filter(|touch| is_chosen(touch.access.op)) {
        for &write in writes.get(&key(read)).into_iter().flatten() {
            let both = || read.indices.iter().zip(&write.indices);
            let overlap = both().all(|(a, b)| a.trips().is_none_or(|trips| a.offset.abs_diff(b.offset) < trips));
            // Under a condition, two loops over one range may touch different parts of it, such as two triangles.
            let outermost = write.access.op.ancestors().filter(|&op| is_loop(op)).last().unwrap_or(kernel);
            if overlap && (both().all(|(a, b)| a.base == b.base) || !is_conditional(write.access.op, outermost)) {
                check(read, write)?;
            }
        }
    }
    Ok(())
}

fn is_conditional<'c>(op: Op<'c>, within: Op<'c>) -> bool {
    op.ancestors().take_while(|&outer| outer != within).any(|outer| outer.is("scf.if"))
}

fn line(op: Op) -> String {
    op.location().frames().last().map_or_else(|| "the kernel".into(), |frame| format!("line {}", frame.line))
}

/// Refuses a load that `matters`, in a parallel loop, of what another iteration writes.
pub fn refuse_exchanges<'c>(kernel: Op<'c>, matters: impl Fn(Op<'c>) -> bool) -> PassResult<'c> {
    pairs(
        kernel,
        |op| op.is("qd.load") && matters(op),
        |read, write| {
            let (load, store) = (read.access.op, write.access.op);
            let shared = |&parallel: &Op<'c>| store.is_inside(parallel) && !read.access.memory().is_inside(parallel);
            let Some(parallel) = enclosing_parallel(load).filter(shared) else { return Ok(()) };
            let is_shifted =
                read.indices.iter().zip(&write.indices).any(|(a, b)| a != b && (a.is_parallel() || b.is_parallel()));
            let is_ignored = |axis: Index<'c>| {
                axis.trips().is_none_or(|trips| trips > 1) && write.indices.iter().all(|index| index.base != axis.base)
            };
            let is_common = write.indices.iter().all(|index| index.is_parallel() || index.repeats_in(parallel))
                && parallel.body(0).arguments().into_iter().map(Index::of).any(is_ignored)
                && !is_conditional(store, parallel);
            if is_shifted || is_common {
                return Err(load.failure(format!(
                    "Cross-iteration read-after-write: this reads what another iteration of the parallel loop writes, \
                     at {}. Make the loop serial with qd.loop_config(serialize=True), or write to a second array",
                    line(store)
                )));
            }
            Ok(())
        },
    )
}

/// Refuses a kernel that overwrites an element after one of these accesses, which the gradient has to read again.
pub fn refuse_overwrites<'c>(kernel: Op<'c>, repeated: &FxHashSet<Op<'c>>) -> PassResult<'c> {
    pairs(
        kernel,
        |op| repeated.contains(&op),
        |read, write| {
            let (load, store) = (read.access.op, write.access.op);
            let common = load.ancestors().find(|&outer| store.is_inside(outer)).unwrap_or(kernel);
            let side = |op: Op<'c>| op.self_and_ancestors().find(|op| op.parent() == Some(common));
            let may_exclude = side(load).map(Op::block) != side(store).map(Op::block)
                || (is_conditional(load, common) && is_conditional(store, common));
            let comes_round = |outer: Op<'c>| {
                read.indices.iter().chain(&write.indices).all(|index| index.repeats_in(outer))
                    && (write.access.is_atomic() || write.access.values()[0].is_inside(outer))
            };
            let mut serial = common.self_and_ancestors().filter(|&op| is_loop(op) && !op.is("qd.parallel"));
            let is_same_reduction = read.access.writes() && read.access.update() == write.access.update();
            if !may_exclude && !is_same_reduction && (write.order > read.order || serial.any(comes_round)) {
                return Err(load.failure(format!(
                    "the gradient needs the value that this element has here, but {} overwrites it. Write the new \
                     value to another element, such as one for each step, or keep it in a variable",
                    line(store)
                )));
            }
            Ok(())
        },
    )
}
