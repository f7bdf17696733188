use super::{Op, Type, Value, checked, handle};
use crate::ffi::*;

handle! {
    /// The blocks that an op holds for one purpose. Until control flow is lowered there is at most one.
    Region(MlirRegion)
}

handle! {
    /// A list of ops, with arguments.
    Block(MlirBlock)
}

impl<'c> Region<'c> {
    pub fn entry(self) -> Option<Block<'c>> {
        Block::optional(unsafe { mlirRegionGetFirstBlock(self.0) })
    }

    pub fn blocks(self) -> impl Iterator<Item = Block<'c>> {
        std::iter::successors(self.entry(), |block| Block::optional(unsafe { mlirBlockGetNextInRegion(block.0) }))
    }

    pub fn add_block(self, arguments: &[Type<'c>]) -> Block<'c> {
        let block = Block::wrap(unsafe { mlirBlockCreate(0, std::ptr::null(), std::ptr::null()) });
        unsafe { mlirRegionAppendOwnedBlock(self.0, block.0) };
        for &ty in arguments {
            block.add_argument(ty);
        }
        block
    }

    /// Moves the blocks of `other` into this region, which is empty.
    pub fn take_body(self, other: Self) {
        assert!(self.entry().is_none());
        unsafe { mlirRegionTakeBody(self.0, other.0) }
    }
}

impl<'c> Block<'c> {
    pub fn parent(self) -> Option<Op<'c>> {
        Op::optional(unsafe { mlirBlockGetParentOperation(self.0) })
    }

    pub fn region(self) -> Region<'c> {
        Region::wrap(unsafe { mlirBlockGetParentRegion(self.0) })
    }

    pub fn argument(self, position: usize) -> Value<'c> {
        Value::wrap(unsafe { mlirBlockGetArgument(self.0, checked(position, self.argument_count())) })
    }

    pub fn argument_count(self) -> usize {
        unsafe { mlirBlockGetNumArguments(self.0) as usize }
    }

    pub fn arguments(self) -> Vec<Value<'c>> {
        (0..self.argument_count()).map(|position| self.argument(position)).collect()
    }

    pub fn add_argument(self, ty: Type<'c>) -> Value<'c> {
        self.insert_argument(self.argument_count(), ty)
    }

    pub fn insert_argument(self, position: usize, ty: Type<'c>) -> Value<'c> {
        let position = checked(position, self.argument_count() + 1);
        Value::wrap(unsafe { mlirBlockInsertArgument(self.0, position, ty.0, ty.context().unknown_location().0) })
    }

    pub fn first(self) -> Option<Op<'c>> {
        Op::optional(unsafe { mlirBlockGetFirstOperation(self.0) })
    }

    pub fn last(self) -> Option<Op<'c>> {
        Op::optional(unsafe { qdBlockLastOperation(self.0) })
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
