use super::ffi::*;
use super::{Argument, Op, Type, Value, bind, checked, handle};

handle! {
    /// The blocks that an op holds for one purpose. Until control flow is lowered there is at most one.
    Region(MlirRegion)
}

handle! {
    /// A list of ops, with arguments.
    Block(MlirBlock)
}

impl<'c> Region<'c> {
    bind! {
        pub fn entry(self) -> Option<Block<'c>> = mlirRegionGetFirstBlock;
    }

    pub fn blocks(self) -> impl Iterator<Item = Block<'c>> {
        // SAFETY: every block is in a region, from the moment that it is made.
        std::iter::successors(self.entry(), |block| Block::optional(unsafe { mlirBlockGetNextInRegion(block.0) }))
    }

    pub fn add_block(self, arguments: &[Type<'c>]) -> Block<'c> {
        // SAFETY: lists of no items are not read.
        let block = Block::wrap(unsafe { mlirBlockCreate(0, std::ptr::null(), std::ptr::null()) });
        // SAFETY: the block is new, so nothing else owns it.
        unsafe { mlirRegionAppendOwnedBlock(self.0, block.0) };
        for &ty in arguments {
            block.add_argument(ty);
        }
        block
    }

    /// Moves the blocks of `other` into this region, which is empty and not inside `other`.
    pub(crate) fn take_body(self, other: Self) {
        assert!(self.entry().is_none());
        // SAFETY: it frees the blocks that this region had, and there are none.
        unsafe { mlirRegionTakeBody(self.0, other.0) }
    }
}

impl<'c> Block<'c> {
    bind! {
        pub fn parent(self) -> Option<Op<'c>> = mlirBlockGetParentOperation;
        pub fn region(self) -> Region<'c> = mlirBlockGetParentRegion;
        pub fn argument_count(self) -> usize = mlirBlockGetNumArguments;
        pub fn first(self) -> Option<Op<'c>> = mlirBlockGetFirstOperation;
        pub fn last(self) -> Option<Op<'c>> = qdBlockLastOperation;
    }

    pub fn argument(self, position: usize) -> Value<'c> {
        // SAFETY: the position is checked.
        Value::wrap(unsafe { mlirBlockGetArgument(self.0, checked(position, self.argument_count())) })
    }

    pub fn arguments(self) -> Vec<Value<'c>> {
        (0..self.argument_count()).map(|position| self.argument(position)).collect()
    }

    pub fn add_argument(self, ty: Type<'c>) -> Value<'c> {
        self.insert_argument(self.argument_count(), ty)
    }

    pub fn insert_argument(self, position: usize, ty: Type<'c>) -> Value<'c> {
        let position = checked(position, self.argument_count() + 1);
        let location = ty.context().unknown_location().into_raw();
        // SAFETY: the position is checked. Arguments are allocated singly, so handles to the others stay live.
        Value::wrap(unsafe { mlirBlockInsertArgument(self.0, position, ty.into_raw(), location) })
    }

    /// The last op of a finished block.
    pub fn terminator(self) -> Op<'c> {
        self.last().expect("an empty block")
    }

    /// The ops that are in the block now, so that a loop over them may change it.
    pub fn ops(self) -> Vec<Op<'c>> {
        std::iter::successors(self.first(), |op| op.next()).collect()
    }

    /// The ops before the terminator.
    pub fn statements(self) -> Vec<Op<'c>> {
        let mut ops = self.ops();
        ops.pop();
        ops
    }
}
