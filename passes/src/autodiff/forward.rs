//! Forward mode: computes a tangent beside each varied value, and keeps those of an array in its shadow.
//!
//! ```mlir
//! qd.param @x ... shadow @dx
//! qd.param @y ... shadow @dy
//! %a = qd.load %x[%i]              %a = qd.load %x[%i]       %da = qd.load %dx[%i]
//! %b = math.sin %a           =>    %b = math.sin %a          %db = %da * math.cos %a
//! qd.store %b, %y[%i]              qd.store %b, %y[%i]       qd.store %db, %dy[%i]
//! ```
//!
//! Control flow stays as it is, so any loop works, a `qd.repeat` too.

use qd_dialect::OpKind::{QdLocal, QdShared, QdShuffle};
use qd_dialect::{Access, Builder, Op, Options, Pass, PassResult, Update, Value, keys};
use rustc_hash::FxHashSet;

use super::activity::Activity;
use super::companions::{Companions, Rules, accompany};
use super::prepare::{self, NESTED, PRECONDITIONS};
use super::shadows::Shadows;
use super::{hazards, rules, updates};

pub const PASS: Pass =
    Pass::with_options("qd-forward-mode", "Compute a tangent beside each value that has one", &[NESTED], run)
        .requiring(PRECONDITIONS);

fn run<'c>(module: Op<'c>, options: &Options<'_, 'c>) -> PassResult<'c> {
    prepare::each_kernel(module, options, |kernel, shadows| {
        let varied = Activity::of(kernel, &shadows).varied;
        updates::settle(kernel, &varied, |update| commutes(update, varied.contains(&update.values()[0])));
        let activity = Activity::of(kernel, &shadows);
        // A value and its tangent are two writes, so another iteration could read one old and one new.
        let matters = |load: Op<'c>| activity.varied.contains(&load.result(0)) && !hazards::may_be_apart(load);
        hazards::refuse_exchanges(kernel, matters)?;
        accompany(kernel.body(), &Forward { shadows, activity, is_fast: module.has(keys::FAST_MATH) })
    })
}

/// The value and the tangent are two atomics, which iterations may reach in different orders.
fn commutes(update: Access, is_varied: bool) -> bool {
    let is_linear = matches!(update.update(), Some(Update::Add | Update::Exchange));
    !update.op.result(0).is_used() && (is_linear || (update.update() == Some(Update::Mul) && !is_varied))
}

struct Forward<'c> {
    shadows: Shadows<'c>,
    activity: Activity<'c>,
    is_fast: bool,
}

impl<'c> Rules<'c> for Forward<'c> {
    fn chosen(&self) -> &FxHashSet<Value<'c>> {
        &self.activity.varied
    }

    fn default(&self, b: Builder<'c>, value: Value<'c>) -> Value<'c> {
        b.int(value.ty(), 0)
    }

    fn visit(&self, op: Op<'c>, tangents: &Companions<'c>) -> PassResult<'c, Option<Value<'c>>> {
        let b = Builder::after(op).fast(self.is_fast);
        match Access::of(op) {
            Some(access) => self.access(b, access, tangents),
            None if op.results().first().is_some_and(|result| self.chosen().contains(result)) => {
                self.derive(b, op, tangents)
            }
            None => Ok(None),
        }
    }
}

impl<'c> Forward<'c> {
    /// The tangent of an op's result: the sum of the chain rule's terms, or `None` if there are none.
    fn derive(&self, b: Builder<'c>, op: Op<'c>, tangents: &Companions<'c>) -> PassResult<'c, Option<Value<'c>>> {
        let ty = op.result(0).ty();
        match op.kind() {
            QdLocal => return Ok(Some(b.local(ty))),
            QdShared => return Ok(Some(b.copy(op, &[], &[ty]).result(0))),
            QdShuffle => return Ok(Some(b.shuffle(self.companion(b, op.operand(0), tangents), op.operand(1)))),
            _ => {}
        }
        let mut sum = None;
        for (position, operand) in rules::differentiable_operands(op) {
            if let Some(&tangent) = tangents.get(&operand) {
                let term = rules::chain(b, &self.activity, (op, position), tangent, ty, true)?;
                sum = Some(sum.map_or(term, |sum| b.add(sum, term)));
            }
        }
        Ok(sum)
    }

    fn access(
        &self,
        b: Builder<'c>,
        access: Access<'c>,
        tangents: &Companions<'c>,
    ) -> PassResult<'c, Option<Value<'c>>> {
        let (memory, indices) = (access.memory(), access.indices());
        let Some(shadow) = self.shadows.get(b, memory).or(tangents.get(&memory).copied()) else { return Ok(None) };
        let Some(&value) = access.values().first() else { return Ok(Some(b.load(shadow, &indices))) };
        let is_varied = tangents.contains_key(&value);
        match access.update() {
            None => b.store(self.companion(b, value, tangents), shadow, &indices),
            Some(_) if !commutes(access, is_varied) => {
                return Err(access.op.failure(
                    "the tangent of this update depends on the order in which iterations reach it; \
                     make the loop serial with qd.loop_config(serialize=True)",
                ));
            }
            Some(Update::Add) if !is_varied => {}
            Some(Update::Mul) => _ = b.atomic(Update::Mul, value, shadow, &indices),
            Some(update) => _ = b.atomic(update, self.companion(b, value, tangents), shadow, &indices),
        }
        Ok(None)
    }
}
