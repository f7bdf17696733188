//! Functions and structured control flow.

use crate::builder::Builder;
use crate::ods::qd::Update;
use crate::ods::{func, qd, scf};
use crate::sys::{Block, Op, Type, Value};

fn types<'c>(values: &[Value<'c>]) -> Vec<Type<'c>> {
    values.iter().map(|value| value.ty()).collect()
}

/// Gives a block an argument of each type, and returns the arguments.
fn add_arguments<'c>(block: Block<'c>, types: &[Type<'c>]) -> Vec<Value<'c>> {
    types.iter().map(|&ty| block.add_argument(ty)).collect()
}

impl<'c> Builder<'c> {
    /// A `func.func` with an empty entry block.
    pub fn function(self, name: &str, inputs: &[Type<'c>], results: &[Type<'c>], public: bool) -> func::FuncOp<'c> {
        let function = func::FuncOp::create(self, name, self.context().function(inputs, results));
        function.region(0).add_block(inputs);
        function.set_sym_visibility((!public).then_some("private"))
    }

    /// A `func.func` that is defined elsewhere.
    pub fn declare_function(self, name: &str, inputs: &[Type<'c>], results: &[Type<'c>]) -> func::FuncOp<'c> {
        func::FuncOp::create(self, name, self.context().function(inputs, results)).set_sym_visibility(Some("private"))
    }

    pub fn call(self, name: &str, arguments: &[Value<'c>], results: &[Type<'c>]) -> func::CallOp<'c> {
        func::CallOp::create(self, results, name, arguments)
    }

    /// Moves the statements of a block here, and returns what the block yields.
    pub fn splice(self, block: Block<'c>) -> Vec<Value<'c>> {
        block.statements().into_iter().for_each(|op| self.take(op));
        block.terminator().operands()
    }

    /// An `scf.if` whose two blocks are empty.
    pub fn open_if(self, condition: Value<'c>, results: &[Type<'c>]) -> scf::IfOp<'c> {
        let op = scf::IfOp::create(self, results, condition);
        op.region(1).add_block(&[]);
        op
    }

    /// `then`, under a condition. The results are what it returns, or else `otherwise`.
    pub fn when(
        self,
        condition: Value<'c>,
        otherwise: &[Value<'c>],
        then: impl FnOnce(Self) -> Vec<Value<'c>>,
    ) -> Vec<Value<'c>> {
        let op = self.open_if(condition, &types(otherwise));
        let inner = self.append_to(op.then_block());
        scf::YieldOp::create(inner, &then(inner));
        scf::YieldOp::create(self.append_to(op.body(1)), otherwise);
        op.results()
    }

    /// `then`, which has no results, under a condition.
    pub fn if_then(self, condition: Value<'c>, then: impl FnOnce(Self)) {
        self.when(condition, &[], |b| {
            then(b);
            Vec::new()
        });
    }

    /// An `scf.for` over `[lower, upper, step]`. `body` gets the index and the carried values, and returns the next.
    pub fn for_loop(
        self,
        [lower, upper, step]: [Value<'c>; 3],
        initial: &[Value<'c>],
        body: impl FnOnce(Self, Value<'c>, &[Value<'c>]) -> Vec<Value<'c>>,
    ) -> Vec<Value<'c>> {
        let op = scf::ForOp::create(self, &types(initial), lower, upper, step, initial);
        let index = op.body().add_argument(lower.ty());
        let (inner, carried) = (self.append_to(op.body()), add_arguments(op.body(), &types(initial)));
        scf::YieldOp::create(inner, &body(inner, index, &carried));
        op.results()
    }

    /// An `scf.while`. `test` returns the condition and the values that `body`, or the code after the loop, gets.
    pub fn while_loop(
        self,
        initial: &[Value<'c>],
        results: &[Type<'c>],
        test: impl FnOnce(Self, &[Value<'c>]) -> (Value<'c>, Vec<Value<'c>>),
        body: impl FnOnce(Self, &[Value<'c>]) -> Vec<Value<'c>>,
    ) -> Vec<Value<'c>> {
        let op = scf::WhileOp::create(self, results, initial);
        let (before, after) = (self.append_to(op.before()), self.append_to(op.after()));
        let (condition, passed) = test(before, &add_arguments(op.before(), &types(initial)));
        scf::ConditionOp::create(before, condition, &passed);
        scf::YieldOp::create(after, &body(after, &add_arguments(op.after(), results)));
        op.results()
    }

    /// A `qd.parallel` whose block has its indices and nothing else.
    pub fn open_parallel(
        self,
        lower: &[Value<'c>],
        upper: &[Value<'c>],
        reductions: &[(Update, Type<'c>)],
    ) -> qd::ParallelOp<'c> {
        let (updates, results): (Vec<_>, Vec<_>) = reductions.iter().map(|&(update, ty)| (update as i32, ty)).unzip();
        let op = qd::ParallelOp::create(self, &results, lower, upper);
        add_arguments(op.body(), &types(lower));
        op.set_updates((!updates.is_empty()).then_some(&updates))
    }
}

impl<'c> Op<'c> {
    /// Replaces an op by one with further operands and results, which takes over its regions.
    pub fn extend(self, operands: &[Value<'c>], results: &[Type<'c>]) -> Self {
        let all_results = [&self.result_types(), results].concat();
        let extended = Builder::before(self).copy(self, &[&self.operands(), operands].concat(), &all_results);
        for position in 0..self.region_count() {
            extended.region(position).take_body(self.region(position));
        }
        self.replace_with(&extended.results()[..self.result_count()]);
        extended
    }
}
