//! Where new ops go, and how one is described.

use smallvec::SmallVec;

use crate::builtin::FastMath;
use crate::sys::{Attr, Block, Context, Location, Op, OpState, Type, Value};

thread_local! {
    static BUILT: std::cell::Cell<u64> = const { std::cell::Cell::new(0) };
}

/// How many ops this thread has built.
pub fn ops_built() -> u64 {
    BUILT.get()
}

/// An insertion point, a location, and whether float arithmetic may be relaxed.
#[derive(Clone, Copy)]
pub struct Builder<'c> {
    block: Block<'c>,
    before: Option<Op<'c>>,
    location: Location<'c>,
    pub(crate) fast_math: Option<Attr<'c>>,
}

impl<'c> Builder<'c> {
    pub fn at_end(block: Block<'c>, location: Location<'c>) -> Self {
        Self { block, before: None, location, fast_math: None }
    }

    /// Inserts before `op`, with its location.
    pub fn before(op: impl Into<Op<'c>>) -> Self {
        let op = op.into();
        Self { before: Some(op), ..Self::at_end(op.block(), op.location()) }
    }

    /// Inserts after `op`, with its location.
    pub fn after(op: impl Into<Op<'c>>) -> Self {
        let op = op.into();
        Self { before: op.next(), ..Self::before(op) }
    }

    /// Inserts at the start of the first block of `op`, with its location.
    pub fn at_start_of(op: impl Into<Op<'c>>) -> Self {
        let op = op.into();
        Self::before(op).prepend_to(op.body(0))
    }

    /// The same builder, moved to the end of a block.
    pub fn append_to(self, block: Block<'c>) -> Self {
        Self { block, before: None, ..self }
    }

    /// The same builder, moved to before the op that is now first in a block.
    pub fn prepend_to(self, block: Block<'c>) -> Self {
        Self { block, before: block.first(), ..self }
    }

    pub fn located(self, location: Location<'c>) -> Self {
        Self { location, ..self }
    }

    /// Whether float ops get [`FastMath::RELAXED`].
    pub fn fast(self, fast: bool) -> Self {
        Self { fast_math: fast.then(|| self.context().fast_math_attr(FastMath::RELAXED)), ..self }
    }

    pub fn is_fast(self) -> bool {
        self.fast_math.is_some()
    }

    pub fn block(self) -> Block<'c> {
        self.block
    }

    pub fn location(self) -> Location<'c> {
        self.location
    }

    pub fn context(self) -> Context<'c> {
        self.location.context()
    }

    /// Starts an op of a dialect that has no views, such as `llvm`.
    pub fn op(self, name: &str) -> OpBuilder<'c, '_> {
        let (operands, results, attributes) = (SmallVec::new(), SmallVec::new(), SmallVec::new());
        let state = OpState {
            name,
            location: self.location,
            operands,
            results,
            attributes,
            successors: Vec::new(),
            regions: 0,
        };
        OpBuilder { builder: self, state }
    }

    /// Builds such an op, if it has nothing but operands.
    pub fn emit(self, name: &str, operands: &[Value<'c>]) -> Op<'c> {
        self.op(name).operands(operands).build()
    }

    /// Moves an existing op here.
    pub fn take(self, op: impl Into<Op<'c>>) {
        self.block.insert_existing(self.before, op.into());
    }

    /// An op with the name and attributes of `op`, other operands and result types, and empty regions.
    pub fn copy(self, op: Op<'c>, operands: &[Value<'c>], results: &[Type<'c>]) -> Op<'c> {
        self.block.insert_copy(self.before, op, self.location, operands, results)
    }
}

/// An op that is being described.
#[must_use]
pub struct OpBuilder<'c, 'n> {
    builder: Builder<'c>,
    state: OpState<'c, 'n>,
}

impl<'c, 'n> OpBuilder<'c, 'n> {
    pub fn operands(mut self, values: &[Value<'c>]) -> Self {
        self.state.operands.extend_from_slice(values);
        self
    }

    pub fn results(mut self, types: &[Type<'c>]) -> Self {
        self.state.results.extend_from_slice(types);
        self
    }

    /// Sets an attribute, unless it is `None`.
    pub fn attr(mut self, name: &'n str, value: impl Into<Option<Attr<'c>>>) -> Self {
        self.state.attributes.extend(value.into().map(|value| (name, value)));
        self
    }

    pub fn int(self, name: &'n str, value: impl Into<Option<i64>>) -> Self {
        let context = self.builder.context();
        self.attr(name, value.into().map(|value| context.i64_attr(value)))
    }

    pub fn string(self, name: &'n str, value: &str) -> Self {
        let context = self.builder.context();
        self.attr(name, context.string(value))
    }

    /// Sets a unit attribute if `present`.
    pub fn flag(self, name: &'n str, present: bool) -> Self {
        let context = self.builder.context();
        self.attr(name, present.then(|| context.unit()))
    }

    /// Adds empty regions.
    pub fn regions(mut self, count: usize) -> Self {
        self.state.regions += count;
        self
    }

    pub fn successors(mut self, blocks: &[Block<'c>]) -> Self {
        self.state.successors.extend_from_slice(blocks);
        self
    }

    pub fn build(self) -> Op<'c> {
        BUILT.set(BUILT.get() + 1);
        self.builder.block.insert_new(self.builder.before, &self.state)
    }

    /// Builds an op that has one result.
    pub fn value(self, ty: Type<'c>) -> Value<'c> {
        self.results(&[ty]).build().result(0)
    }
}
