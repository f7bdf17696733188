//! Has a derivative taken at a point nearby, where a function is smooth but the way in which it is computed is not.
//!
//! A [choice](rules::is_surrogate) of the form below has the value of `%exact`, and the derivative of `%nearby`. This pass
//! computes all that depends on it for both, and moves the choice to where the results leave for memory.
//!
//! ```mlir
//! %s = arith.select %never, %nearby, %exact        %y = math.log %exact       %z = math.log %nearby
//! %y = math.log %s                            =>   %r = arith.select %never, %z, %y
//! qd.store %y, %out[%i]                            qd.store %r, %out[%i]
//! ```
//!
//! Conditions and indices come from the exact values alone, so the kernel runs as it would have. `qd.svd` moves equal
//! singular values apart in this way. That is of no use if another kernel is to combine the factors, as it sees only the
//! exact ones. So if a [fragile](rules::is_fragile) choice is stored as it is, all become their exact operands.

use qd_dialect::OpKind::{ArithBitcast, QdLocal};
use qd_dialect::{Access, Builder, Op, Pass, PassResult, Value, qd};
use rustc_hash::FxHashSet;

use super::activity::reach;
use super::companions::{Companions, Rules, accompany};
use super::rules;
use super::shadows::links;
use crate::support::invariants::{EXITS_LOWERED, INLINED};
use crate::support::region_edges::region_edges;

pub const PASS: Pass =
    Pass::new("qd-spread-surrogates", "Compute what depends on a surrogate for its point of differentiation too", run)
        .requiring(&[EXITS_LOWERED, INLINED]);

fn run(module: Op) -> PassResult {
    let differentiated: FxHashSet<_> = links(module).into_keys().collect();
    let takes_part = |access: Access| access.memory().symbol().is_some_and(|symbol| differentiated.contains(symbol));
    for kernel in module.children_of_type::<qd::KernelOp>() {
        let choices: Vec<_> = kernel.descendants().into_iter().filter(|&op| rules::is_surrogate(op)).collect();
        let Some(first) = choices.first() else { continue };
        let is_stored =
            |choice: &Op| choice.result(0).uses().iter().any(|used| Access::of(used.0).is_some_and(takes_part));
        if !choices.iter().filter(|&&choice| rules::is_fragile(choice)).any(is_stored) {
            let (b, test) = (Builder::at_start_of(kernel), first.operand(0).definition().expect("a comparison"));
            let dependent = reach(edges(kernel).into_iter(), choices.iter().map(|choice| choice.result(0)).collect());
            accompany(kernel.body(), &Nearby { dependent, never: rules::never_like(b, test) })?;
        }
        choices.into_iter().for_each(|choice| choice.replace_with(&[choice.operand(2)]));
    }
    Ok(())
}

/// Whether a memory gets a second one beside it.
fn is_table(memory: Value) -> bool {
    let is_plain = |(user, _): (Op, usize)| Access::of(user).is_some_and(|access| !access.is_atomic());
    memory.comes_from(QdLocal) && memory.uses().into_iter().all(is_plain)
}

fn edges(kernel: qd::KernelOp) -> Vec<(Value, Value)> {
    let tables: FxHashSet<_> =
        kernel.find_all::<qd::LocalOp>().into_iter().map(|op| op.result()).filter(|&table| is_table(table)).collect();
    let mut edges = Vec::new();
    for op in kernel.descendants() {
        match Access::of(op) {
            Some(access) if !tables.contains(&access.memory()) => {}
            Some(store) if store.writes() => edges.push((store.values()[0], store.memory())),
            Some(load) => edges.push((load.memory(), op.result(0))),
            None if op.region_count() > 0 => {
                edges.extend(region_edges(op).iter().map(|edge| (edge.source, edge.target)))
            }
            None if op.result_count() == 1 && !rules::is_flat(op) => {
                edges.extend(op.operands().into_iter().map(|operand| (operand, op.result(0))));
            }
            None => {}
        }
    }
    edges.retain(|(from, to)| from.ty().is_float() && to.ty().is_float());
    edges
}

struct Nearby<'c> {
    dependent: FxHashSet<Value<'c>>,
    never: Value<'c>,
}

impl<'c> Rules<'c> for Nearby<'c> {
    fn chosen(&self) -> &FxHashSet<Value<'c>> {
        &self.dependent
    }

    fn default(&self, _: Builder<'c>, value: Value<'c>) -> Value<'c> {
        value
    }

    fn visit(&self, op: Op<'c>, companions: &Companions<'c>) -> PassResult<'c, Option<Value<'c>>> {
        let b = Builder::after(op);
        let operands: Vec<_> = op.operands().into_iter().map(|value| self.companion(b, value, companions)).collect();
        let access = Access::of(op);
        let is_in_table = access.is_some_and(|access| self.dependent.contains(&access.memory()));
        if rules::is_surrogate(op) {
            return Ok(Some(operands[1]));
        }
        if is_in_table || op.results().iter().any(|result| self.dependent.contains(result)) {
            return Ok(b.copy(op, &operands, &op.result_types()).results().pop());
        }
        // A real is shuffled as its bits.
        if (access.is_some_and(Access::writes) || op.is(ArithBitcast)) && operands[0] != op.operand(0) {
            op.set_operand(0, Builder::before(op).select(self.never, operands[0], op.operand(0)));
        }
        Ok(None)
    }
}
