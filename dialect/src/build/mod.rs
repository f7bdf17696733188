//! Creating ops.

mod arith;
mod control;
mod memory;

pub use arith::Compare;

use smallvec::SmallVec;

use crate::ffi::*;
use crate::{Attr, Block, Context, Location, Op, Type, Value};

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
    fast_math: Option<Attr<'c>>,
}

impl<'c> Builder<'c> {
    pub fn at_end(block: Block<'c>, location: Location<'c>) -> Self {
        Self { block, before: None, location, fast_math: None }
    }

    /// Inserts before `op`, with its location.
    pub fn before(op: Op<'c>) -> Self {
        Self { before: Some(op), ..Self::at_end(op.block(), op.location()) }
    }

    /// Inserts after `op`, with its location.
    pub fn after(op: Op<'c>) -> Self {
        Self { before: op.next(), ..Self::before(op) }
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

    /// Whether float ops get [`Context::fast_math`].
    pub fn fast(self, fast: bool) -> Self {
        Self { fast_math: fast.then(|| self.context().fast_math()), ..self }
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

    /// Starts an op of any name.
    pub fn op(self, name: &str) -> OpBuilder<'c, '_> {
        OpBuilder {
            builder: self,
            name,
            operands: SmallVec::new(),
            results: SmallVec::new(),
            attributes: SmallVec::new(),
            successors: Vec::new(),
            regions: 0,
        }
    }

    /// Moves an existing op here.
    pub fn take(self, op: Op<'c>) {
        assert!(self.before != Some(op), "moving {} before itself", op.name());
        let is_around = |holder: Op<'c>| holder.outwards().any(|outer| outer == op);
        assert!(op.region_count() == 0 || !self.block.parent().is_some_and(is_around), "moving an op into itself");
        op.block();
        self.insert(|| {
            // SAFETY: the op is in a block, or the line above has panicked.
            unsafe { mlirOperationRemoveFromParent(op.0) };
            op.0
        });
    }

    /// An op with the name and attributes of `op`, other operands and result types, and empty regions.
    pub fn copy(self, op: Op<'c>, operands: &[Value<'c>], results: &[Type<'c>]) -> Op<'c> {
        let (count, operands) = (operands.len() as isize, operands.as_ptr().cast());
        // SAFETY: handles have the layout of the C types, and the lists have the lengths given.
        self.insert(|| unsafe {
            qdOperationCopy(op.0, self.location.0, count, operands, results.len() as isize, results.as_ptr().cast())
        })
    }

    /// `detached` makes an op that is in no block. It runs after the check, so that a panic leaks none.
    fn insert(self, detached: impl FnOnce() -> MlirOperation) -> Op<'c> {
        assert!(self.before.is_none_or(|next| next.block() == self.block), "the insertion point has moved");
        let next = self.before.map_or(MlirOperation { ptr: std::ptr::null_mut() }, |next| next.0);
        let op = Op::wrap(detached());
        // SAFETY: `op` is in no block, and `next` is null or in this one.
        unsafe { mlirBlockInsertOwnedOperationBefore(self.block.0, next, op.0) };
        op
    }
}

/// An op that is being described.
#[must_use]
pub struct OpBuilder<'c, 'n> {
    builder: Builder<'c>,
    name: &'n str,
    operands: SmallVec<[Value<'c>; 4]>,
    results: SmallVec<[Type<'c>; 2]>,
    attributes: SmallVec<[MlirNamedAttribute; 2]>,
    successors: Vec<Block<'c>>,
    regions: usize,
}

impl<'c> OpBuilder<'c, '_> {
    pub fn operands(mut self, values: &[Value<'c>]) -> Self {
        self.operands.extend_from_slice(values);
        self
    }

    pub fn results(mut self, types: &[Type<'c>]) -> Self {
        self.results.extend_from_slice(types);
        self
    }

    /// Sets an attribute, unless it is `None`.
    pub fn attr(mut self, name: &str, value: impl Into<Option<Attr<'c>>>) -> Self {
        if let Some(value) = value.into() {
            // SAFETY: the name is copied into the context.
            let name = unsafe { mlirIdentifierGet(self.builder.context().0, string_ref(name)) };
            self.attributes.push(MlirNamedAttribute { name, attribute: value.0 });
        }
        self
    }

    pub fn int(self, name: &str, value: impl Into<Option<i64>>) -> Self {
        let context = self.builder.context();
        self.attr(name, value.into().map(|value| context.i64_attr(value)))
    }

    pub fn string(self, name: &str, value: &str) -> Self {
        let context = self.builder.context();
        self.attr(name, context.string(value))
    }

    /// Sets a unit attribute if `present`.
    pub fn flag(self, name: &str, present: bool) -> Self {
        let context = self.builder.context();
        self.attr(name, present.then(|| context.unit()))
    }

    /// Adds empty regions.
    pub fn regions(self, count: usize) -> Self {
        Self { regions: self.regions + count, ..self }
    }

    pub fn successors(mut self, blocks: &[Block<'c>]) -> Self {
        self.successors.extend_from_slice(blocks);
        self
    }

    pub fn build(self) -> Op<'c> {
        BUILT.set(BUILT.get() + 1);
        let Self { builder, name, operands, results, attributes, successors, regions } = &self;
        // SAFETY: handles have the layout of the C types, and each list comes with its length. The regions are new, so
        // the op can own them. The state is used once, which frees its copies of the lists.
        builder.insert(|| unsafe {
            let state = &mut mlirOperationStateGet(string_ref(name), builder.location.0);
            if !operands.is_empty() {
                mlirOperationStateAddOperands(state, operands.len() as isize, operands.as_ptr().cast());
            }
            if !results.is_empty() {
                mlirOperationStateAddResults(state, results.len() as isize, results.as_ptr().cast());
            }
            if !attributes.is_empty() {
                mlirOperationStateAddAttributes(state, attributes.len() as isize, attributes.as_ptr());
            }
            if !successors.is_empty() {
                mlirOperationStateAddSuccessors(state, successors.len() as isize, successors.as_ptr().cast());
            }
            for _ in 0..*regions {
                mlirOperationStateAddOwnedRegions(state, 1, &mlirRegionCreate());
            }
            mlirOperationCreate(state)
        })
    }

    /// Builds an op that has one result.
    pub fn value(self, ty: Type<'c>) -> Value<'c> {
        self.results(&[ty]).build().result(0)
    }
}
