//! The adjoints of loads, stores and atomics.
//!
//! Every change to an adjoint in memory is atomic, and later passes make plain those that need not be.

use qd_dialect::OpKind::QdLoad;
use qd_dialect::{Access, Builder, Compare, PassResult, Update, Value, qd};

use super::Reverse;
use crate::autodiff::variables::{enclosing_parallel, is_local};

impl<'c> Reverse<'c> {
    pub(super) fn access(&mut self, b: Builder<'c>, access: Access<'c>) -> PassResult<'c> {
        let adjoints = self.shadows.get(b, access.memory()).unwrap_or_else(|| self.variable(b, access.memory()));
        if access.writes() {
            return self.write(b, access, adjoints);
        }
        // An inactive cell reads as a constant. If the adjoints have a tree of their own, this may activate there.
        let (adjoint, indices) = (self.adjoint(b, access.op.result(0)), access.indices());
        if_active(b, self.sparse_field(access.memory()), &indices, |b| {
            b.atomic(Update::Add, adjoint, adjoints, &indices)
        });
        Ok(())
    }

    /// Gives the written value its share of the element's adjoint, and leaves there the share of the old value.
    fn write(&mut self, b: Builder<'c>, access: Access<'c>, adjoints: Value<'c>) -> PassResult<'c> {
        let (op, value, indices) = (access.op, access.values()[0], access.indices());
        if op.results().into_iter().any(|old| self.is_active(old)) {
            return Err(op.failure("the result of an atomic update cannot be differentiated; read the element instead"));
        }
        // What a store replaces has no effect, so its adjoint is zero.
        let zero = b.int(value.ty(), 0);
        let sparse_adjoints = self.sparse_field(adjoints);
        let scale =
            |b, update, by| if_active(b, sparse_adjoints, &indices, |b| b.atomic(update, by, adjoints, &indices));
        let take = |b| scale(b, Update::Exchange, zero);
        let adjoint = match access.update() {
            Some(Update::Add) => b.load(adjoints, &indices),
            Some(Update::Mul) if self.is_active(value) => {
                return Err(op.failure(
                    "the gradient of this product needs the value that it replaces. Multiply in a variable of a \
                     serial loop, or write the product to another element",
                ));
            }
            Some(Update::Mul) => scale(b, Update::Mul, value),
            Some(Update::Min | Update::Max) => {
                let wins = b.compare(Compare::Eq, value, self.extreme(b, access)?);
                b.when(wins, &[zero], |b| vec![take(b)])[0]
            }
            _ => take(b),
        };
        self.give(b, value, adjoint);
        Ok(())
    }

    /// The memory, if it is a sparse field.
    fn sparse_field(&self, memory: Value<'c>) -> Option<Value<'c>> {
        memory.symbol().is_some_and(|symbol| self.sparse.contains(symbol)).then_some(memory)
    }

    /// What an atomic `min` or `max` leaves in the end. The update that has this value gets the gradient.
    fn extreme(&mut self, b: Builder<'c>, access: Access<'c>) -> PassResult<'c, Value<'c>> {
        let (op, memory) = (access.op, access.memory());
        // A recorded kernel reads it straight after the loop.
        let following = enclosing_parallel(op).map(|parallel| parallel.following()).unwrap_or_default();
        let mut loads = following.into_iter().take_while(|&op| op.is(QdLoad) || op.is_pure()).filter_map(Access::of);
        let is_alike = |other: Access| other.memory() != memory || other.update() == access.update();
        let is_alone =
            || enclosing_parallel(op).is_some_and(|parallel| Access::all_in(parallel).into_iter().all(is_alike));
        if let Some(load) = loads.find(|load| load.memory() == memory && load.indices() == access.indices())
            && is_alone()
        {
            return Ok(load.op.result(0));
        }
        if is_local(memory) {
            let parallel = enclosing_parallel(op).expect("other updates of variables are plain");
            if access.indices().is_empty() && is_alone() {
                return Ok(Builder::after(parallel).load(memory, &[]));
            }
            return Err(op.failure(
                "the gradient cannot tell for certain which of these updates wins. Update a scalar variable that the \
                 loop does not otherwise use, and store it after the loop",
            ));
        }
        self.replay.reread.insert(op);
        Ok(b.load(memory, &access.indices()))
    }
}

/// What an update returns, or zero in its place where the cell of a sparse field is inactive, which it would activate.
fn if_active<'c>(
    b: Builder<'c>,
    field: Option<Value<'c>>,
    indices: &[Value<'c>],
    update: impl FnOnce(Builder<'c>) -> Value<'c>,
) -> Value<'c> {
    let Some(field) = field else { return update(b) };
    let is_active = qd::IsActiveOp::create(b, field, indices).result();
    b.when(is_active, &[b.int(field.ty().element(), 0)], |b| vec![update(b)])[0]
}
