//! Branches and inner loops. Those that lanes agree on keep their form; the others run under masks.

use qd_dialect::{Access, Block, Builder, Compare, Op, Value, scf};

use super::widen::{Mask, Widener};
use crate::cpu::cost;

/// A branch that costs no more than this runs without first asking whether any lane takes it.
const CHEAP_BRANCH: u64 = 12;

impl<'c> Widener<'_, 'c> {
    /// Rebuilds a block, and returns what it yields, in the form of `targets`.
    fn yielding(&mut self, b: Builder<'c>, block: Block<'c>, mask: Mask<'c>, targets: &[Value<'c>]) -> Vec<Value<'c>> {
        self.block(b, block, mask);
        let yielded = block.terminator().operands();
        self.conform(&yielded[yielded.len() - targets.len()..], targets)
    }

    pub fn branch(&mut self, b: Builder<'c>, op: scf::IfOp<'c>, mask: Mask<'c>) {
        let targets = op.results();
        if !self.shapes.diverges(*op) {
            let copy = b.open_if(self.scalars.get(op.condition()), &self.types(&targets));
            for (side, new_side) in [Some(op.then_block()), op.else_block()].into_iter().zip(copy.blocks()) {
                let b = b.append_to(new_side);
                let values = side.map(|block| self.yielding(b, block, mask, &targets));
                scf::YieldOp::create(b, &values.unwrap_or_default());
            }
            return self.bind(&targets, &copy.results());
        }
        let condition = self.vector(op.condition());
        let then = self.side(b, op.then_block(), self.narrow(b, mask, condition), &targets);
        if let Some(block) = op.else_block() {
            let otherwise = self.side(b, block, self.narrow(b, mask, b.invert(condition)), &targets);
            let blended: Vec<_> = then.into_iter().zip(otherwise).map(|(x, y)| b.select(condition, x, y)).collect();
            self.bind(&targets, &blended);
        }
    }

    /// One side of a divergent branch.
    fn side(&mut self, b: Builder<'c>, block: Block<'c>, mask: Value<'c>, targets: &[Value<'c>]) -> Vec<Value<'c>> {
        let needs_no_lane = |op: &Op<'c>| match Access::of(*op) {
            Some(access) => !access.is_atomic() && !self.is_scalar(access),
            None => op.region_count() == 0 && op.is_speculatable(),
        };
        if block.statements().iter().all(needs_no_lane) && cost::bound(block).is_some_and(|cost| cost <= CHEAP_BRANCH) {
            return self.yielding(b, block, Some(mask), targets);
        }
        let unused: Vec<_> = self.types(targets).into_iter().map(|ty| b.int(ty, 0)).collect();
        b.when(self.any(b, mask), &unused, |b| self.yielding(b, block, Some(mask), targets))
    }

    pub fn for_loop(&mut self, b: Builder<'c>, op: scf::ForOp<'c>, mask: Mask<'c>) {
        let (body, arguments) = (op.body(), op.body().arguments());
        let initial = self.conform(&op.init_args(), &op.iter_args());
        let results = if self.shapes.diverges(*op) {
            let [lower, step] = [op.lower_bound(), op.step()].map(|value| self.conform(&[value], &[op.index()])[0]);
            let upper = self.vector(op.upper_bound());
            let test = |this: &mut Self, b: Builder<'c>, state: &[Value<'c>], _| {
                (b.compare(Compare::Lt, this.broadcast(b, state[0]), upper), state.to_vec())
            };
            let iteration = |this: &mut Self, b: Builder<'c>, state: &[Value<'c>], mask| {
                this.bind(&arguments, state);
                [&[b.add(state[0], step)], &this.yielding(b, body, mask, &arguments[1..])[..]].concat()
            };
            self.divergent_loop(b, &[&[lower], &initial[..]].concat(), &arguments, mask, test, iteration).split_off(1)
        } else {
            let range = [op.lower_bound(), op.upper_bound(), op.step()].map(|value| self.scalars.get(value));
            b.for_loop(range, &initial, |b, index, carried| {
                self.bind(&arguments, &[&[index], carried].concat());
                self.yielding(b, body, mask, &arguments[1..])
            })
        };
        self.bind(&op.results(), &results);
    }

    pub fn while_loop(&mut self, b: Builder<'c>, op: scf::WhileOp<'c>, mask: Mask<'c>) {
        let (before, after) = (op.before(), op.after());
        let (carried, passed) = (before.arguments(), after.arguments());
        let initial = self.conform(&op.inits(), &carried);
        let condition = [op.condition_op().condition()];
        let test = |this: &mut Self, b: Builder<'c>, state: &[Value<'c>], mask| {
            this.bind(&carried, state);
            let values = this.yielding(b, before, mask, &passed);
            (this.conform(&condition, &condition)[0], values)
        };
        let iteration = |this: &mut Self, b: Builder<'c>, state: &[Value<'c>], mask| {
            this.bind(&passed, state);
            this.yielding(b, after, mask, &carried)
        };
        let results = if self.shapes.diverges(*op) {
            self.divergent_loop(b, &initial, &passed, mask, test, iteration)
        } else {
            let types = self.types(&passed);
            let this = std::cell::RefCell::new(&mut *self);
            b.while_loop(
                &initial,
                &types,
                |b, state| test(&mut this.borrow_mut(), b, state, mask),
                |b, state| iteration(&mut this.borrow_mut(), b, state, mask),
            )
        };
        self.bind(&op.results(), &results);
    }

    /// Loops until no lane's test holds. Returns, as vectors, what each lane's last test passed on.
    ///
    /// The state itself is not masked, so it is garbage in lanes that have left, and can stay uniform in the others.
    fn divergent_loop(
        &mut self,
        b: Builder<'c>,
        initial: &[Value<'c>],
        passed: &[Value<'c>],
        mask: Mask<'c>,
        test: impl FnOnce(&mut Self, Builder<'c>, &[Value<'c>], Mask<'c>) -> (Value<'c>, Vec<Value<'c>>),
        iteration: impl FnOnce(&mut Self, Builder<'c>, &[Value<'c>], Mask<'c>) -> Vec<Value<'c>>,
    ) -> Vec<Value<'c>> {
        // Both regions take the live lanes, then the results so far, then the state.
        let mut extra = vec![self.explicit(b, mask)];
        extra.extend(passed.iter().map(|value| b.int(value.ty().vector(self.lanes), 0)));
        let count = extra.len();
        let types = [extra.iter().map(|value| value.ty()).collect(), self.types(passed)].concat();
        let this = std::cell::RefCell::new(self);
        let before = |b: Builder<'c>, all: &[Value<'c>]| {
            let (mut this, live) = (this.borrow_mut(), all[0]);
            let (condition, state) = test(&mut this, b, &all[count..], Some(live));
            let going_on = this.narrow(b, Some(live), this.broadcast(b, condition));
            let results =
                state.iter().zip(&all[1..count]).map(|(&new, &old)| b.select(live, this.broadcast(b, new), old));
            let values = [vec![going_on], results.collect(), state.clone()].concat();
            (this.any(b, going_on), values)
        };
        let after = |b: Builder<'c>, all: &[Value<'c>]| {
            [&all[..count], &iteration(&mut this.borrow_mut(), b, &all[count..], Some(all[0]))].concat()
        };
        b.while_loop(&[&extra, initial].concat(), &types, before, after)[1..count].to_vec()
    }
}
