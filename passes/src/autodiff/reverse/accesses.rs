//! The adjoints of loads, stores and atomics.
//!
//! Every change to an adjoint in memory is atomic, and later passes make plain those that need not be.

use qd_dialect::{Access, Builder, Compare, PassResult, Update, Value};

use super::Reverse;
use crate::autodiff::{enclosing_parallel, is_local};

impl<'c> Reverse<'c> {
    pub(super) fn access(&mut self, b: Builder<'c>, access: Access<'c>) -> PassResult<'c> {
        let (op, memory, indices) = (access.op, access.memory(), access.indices());
        let adjoints = self.partners.get(b, memory).unwrap_or_else(|| self.variable(b, memory));
        let Some(&value) = access.values().first() else {
            b.atomic(Update::Add, self.adjoint(b, op.result(0)), adjoints, &indices);
            return Ok(());
        };
        if op.results().into_iter().any(|old| self.is_active(old)) {
            return Err(op.failure("the result of an atomic update cannot be differentiated; read the element instead"));
        }
        // What a store replaces has no effect, so its adjoint is zero.
        let zero = b.int(value.ty(), 0);
        let take = |b: Builder<'c>| b.atomic(Update::Exchange, zero, adjoints, &indices);
        let adjoint = match access.update() {
            Some(Update::Add) => b.load(adjoints, &indices),
            Some(Update::Mul) if self.is_active(value) => {
                return Err(op.failure(
                    "the gradient of this product needs the value that it replaces. Multiply in a variable of a \
                     serial loop, or write the product to another element",
                ));
            }
            Some(Update::Mul) => b.atomic(Update::Mul, value, adjoints, &indices),
            Some(Update::Min | Update::Max) => {
                let wins = b.compare(Compare::Eq, value, self.extreme(b, access)?);
                b.when(wins, &[zero], |b| vec![take(b)])[0]
            }
            _ => take(b),
        };
        self.give(b, value, adjoint);
        Ok(())
    }

    /// What an atomic `min` or `max` leaves in the end. The update that has this value gets the gradient.
    fn extreme(&mut self, b: Builder<'c>, access: Access<'c>) -> PassResult<'c, Value<'c>> {
        let (op, memory) = (access.op, access.memory());
        let is_exact = if is_local(memory) {
            let parallel = enclosing_parallel(op).expect("other updates of variables are plain");
            let is_alike = |other: Access| other.memory() != memory || other.update() == access.update();
            if access.indices().is_empty() && Access::all_in(parallel).into_iter().all(is_alike) {
                return Ok(Builder::after(parallel).load(memory, &[]));
            }
            false
        } else {
            // The value is compared with what the forward kernel stored, which fast math may have rounded differently.
            !b.is_fast() || is_unrounded(access.values()[0])
        };
        if !is_exact {
            return Err(op.failure(
                "the gradient cannot tell for certain which of these updates wins. Update a scalar variable that the \
                 loop does not otherwise use, and store it after the loop",
            ));
        }
        self.replay.reread.insert(op);
        Ok(b.load(memory, &access.indices()))
    }
}

/// Whether a value is a constant, a parameter or an element of an array, but for its sign.
fn is_unrounded(value: Value) -> bool {
    value.definition().is_some_and(|op| match op.name() {
        "arith.negf" | "math.absf" => is_unrounded(op.operand(0)),
        "qd.load" => !is_local(op.operand(0)),
        name => matches!(name, "arith.constant" | "qd.get"),
    })
}
