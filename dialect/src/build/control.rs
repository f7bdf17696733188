//! Functions and structured control flow.

use super::Builder;
use crate::{Block, Op, Type, Update, Value};

fn types<'c>(values: &[Value<'c>]) -> Vec<Type<'c>> {
    values.iter().map(|value| value.ty()).collect()
}

impl<'c> Builder<'c> {
    /// A `func.func` with an empty entry block.
    pub fn function(self, name: &str, inputs: &[Type<'c>], results: &[Type<'c>], public: bool) -> Op<'c> {
        let function = self.function_op(name, inputs, results, public);
        function.region(0).add_block(inputs);
        function
    }

    /// A `func.func` that is defined elsewhere.
    pub fn declare_function(self, name: &str, inputs: &[Type<'c>], results: &[Type<'c>]) -> Op<'c> {
        self.function_op(name, inputs, results, false)
    }

    fn function_op(self, name: &str, inputs: &[Type<'c>], results: &[Type<'c>], public: bool) -> Op<'c> {
        let context = self.context();
        self.op("func.func")
            .string("sym_name", name)
            .attr("function_type", context.function(inputs, results).attr())
            .attr("sym_visibility", (!public).then(|| context.string("private")))
            .regions(1)
            .build()
    }

    pub fn call(self, name: &str, arguments: &[Value<'c>], results: &[Type<'c>]) -> Op<'c> {
        self.op("func.call").attr("callee", self.context().symbol(name)).operands(arguments).results(results).build()
    }

    /// An op without results, such as a terminator.
    pub fn emit(self, name: &str, operands: &[Value<'c>]) -> Op<'c> {
        self.op(name).operands(operands).build()
    }

    /// An op with one empty block in each of its regions.
    pub fn nest(self, name: &str, operands: &[Value<'c>], arguments: &[&[Type<'c>]], results: &[Type<'c>]) -> Op<'c> {
        let op = self.op(name).operands(operands).results(results).regions(arguments.len()).build();
        for (position, arguments) in arguments.iter().enumerate() {
            op.region(position).add_block(arguments);
        }
        op
    }

    /// Moves the statements of a block here, and returns what the block yields.
    pub fn splice(self, block: Block<'c>) -> Vec<Value<'c>> {
        block.statements().into_iter().for_each(|op| self.take(op));
        block.terminator().operands()
    }

    /// An `scf.if` whose two blocks are empty.
    pub fn open_if(self, condition: Value<'c>, results: &[Type<'c>]) -> Op<'c> {
        self.nest("scf.if", &[condition], &[&[], &[]], results)
    }

    /// `then`, under a condition. The results are what it returns, or else `otherwise`.
    pub fn when(
        self,
        condition: Value<'c>,
        otherwise: &[Value<'c>],
        then: impl FnOnce(Self) -> Vec<Value<'c>>,
    ) -> Vec<Value<'c>> {
        let op = self.open_if(condition, &types(otherwise));
        let inner = self.append_to(op.body(0));
        inner.emit("scf.yield", &then(inner));
        self.append_to(op.body(1)).emit("scf.yield", otherwise);
        op.results()
    }

    /// An `scf.for` over `[lower, upper, step]`. `body` gets the index and the carried values, and returns the next.
    pub fn for_loop(
        self,
        range: [Value<'c>; 3],
        initial: &[Value<'c>],
        body: impl FnOnce(Self, Value<'c>, &[Value<'c>]) -> Vec<Value<'c>>,
    ) -> Vec<Value<'c>> {
        let arguments = types(&[&range[..1], initial].concat());
        let op = self.nest("scf.for", &[&range, initial].concat(), &[&arguments], &arguments[1..]);
        let (inner, arguments) = (self.append_to(op.body(0)), op.body(0).arguments());
        inner.emit("scf.yield", &body(inner, arguments[0], &arguments[1..]));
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
        let op = self.nest("scf.while", initial, &[&types(initial), results], results);
        let (before, after) = (self.append_to(op.body(0)), self.append_to(op.body(1)));
        let (condition, passed) = test(before, &op.body(0).arguments());
        before.emit("scf.condition", &[&[condition], &passed[..]].concat());
        after.emit("scf.yield", &body(after, &op.body(1).arguments()));
        op.results()
    }

    /// A `qd.parallel` whose block is empty.
    pub fn open_parallel(self, lower: &[Value<'c>], upper: &[Value<'c>], reductions: &[(Update, Type<'c>)]) -> Op<'c> {
        let (updates, results): (Vec<_>, Vec<_>) = reductions.iter().map(|&(update, ty)| (update as i32, ty)).unzip();
        let op = self.nest("qd.parallel", &[lower, upper].concat(), &[&types(lower)], &results);
        if !updates.is_empty() {
            op.set_attr("updates", self.context().i32s(&updates));
        }
        op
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

    /// The update of each result of a `qd.parallel`, and its type.
    pub fn reductions(self) -> Vec<(Update, Type<'c>)> {
        let updates = if self.result_count() > 0 { self.ints("updates") } else { Vec::new() };
        updates.into_iter().map(Update::from_number).zip(self.result_types()).collect()
    }
}
