use super::ffi::*;
use super::{Attr, Block, Context, Location, Region, Type, Value, bind, checked, handle, text};

handle! {
    /// An operation of any dialect.
    Op(MlirOperation), printed by mlirOperationPrint
}

/// Identity and position.
impl<'c> Op<'c> {
    bind! {
        pub fn context(self) -> Context<'c> = mlirOperationGetContext;
        pub fn location(self) -> Location<'c> = mlirOperationGetLocation;
        pub fn block(self) -> Block<'c> = mlirOperationGetBlock;
        pub fn parent(self) -> Option<Self> = mlirOperationGetParentOperation;
        /// Whether the op, with all that it holds, neither reads nor writes memory.
        pub fn is_pure(self) -> bool = qdOperationIsPure;
        /// Whether it has `LoopLikeOpInterface`, and so may run its regions more than once.
        pub fn is_loop(self) -> bool = qdOperationIsLoop;
        pub(crate) fn upstream_may_speculate(self) -> bool = qdOperationIsSpeculatable;
        pub(crate) fn fast_math_bits(self) -> u32 = qdOperationGetFastMath;
    }

    pub fn name(self) -> &'c str {
        // SAFETY: the context owns identifiers.
        unsafe { text(mlirIdentifierStr(mlirOperationGetName(self.0))) }
    }

    /// The index and the lower and upper bound of one dimension of a counted loop.
    pub(crate) fn loop_dimension(self, dimension: usize) -> Option<[Value<'c>; 3]> {
        let mut values = [MlirValue { ptr: std::ptr::null() }; 3];
        // SAFETY: it checks the op and the dimension, and writes at most three values.
        unsafe { qdLoopGetDimension(self.0, dimension as isize, values.as_mut_ptr()) }.then(|| values.map(Value::wrap))
    }

    /// The ops that hold this one, innermost first.
    pub fn ancestors(self) -> impl Iterator<Item = Self> {
        std::iter::successors(self.parent(), |op| op.parent())
    }

    /// This op, and then its [ancestors](Self::ancestors).
    pub fn self_and_ancestors(self) -> impl Iterator<Item = Self> {
        std::iter::successors(Some(self), |op| op.parent())
    }

    /// The module, for an op in one.
    pub fn module(self) -> Self {
        self.ancestors().last().unwrap_or(self)
    }

    pub fn is_inside(self, other: Self) -> bool {
        self.ancestors().any(|ancestor| ancestor == other)
    }

    pub fn next(self) -> Option<Self> {
        self.block();
        // SAFETY: the op is in a block, or the line above has panicked.
        Self::optional(unsafe { mlirOperationGetNextInBlock(self.0) })
    }

    /// The ops after this one in its block, the terminator included.
    pub fn following(self) -> Vec<Self> {
        std::iter::successors(self.next(), |op| op.next()).collect()
    }
}

/// Operands, results and regions.
impl<'c> Op<'c> {
    bind! {
        pub fn operand_count(self) -> usize = mlirOperationGetNumOperands;
        pub fn result_count(self) -> usize = mlirOperationGetNumResults;
        pub fn region_count(self) -> usize = mlirOperationGetNumRegions;
    }

    pub fn operand(self, position: usize) -> Value<'c> {
        // SAFETY: the position is checked.
        Value::wrap(unsafe { mlirOperationGetOperand(self.0, checked(position, self.operand_count())) })
    }

    pub fn operands(self) -> Vec<Value<'c>> {
        (0..self.operand_count()).map(|position| self.operand(position)).collect()
    }

    pub fn set_operand(self, position: usize, value: Value<'c>) {
        // SAFETY: the position is checked.
        unsafe { mlirOperationSetOperand(self.0, checked(position, self.operand_count()), value.0) }
    }

    pub fn set_operands(self, values: &[Value<'c>]) {
        // SAFETY: a `Value` has the layout of the C handle, and the slice has this length.
        unsafe { mlirOperationSetOperands(self.0, values.len() as isize, values.as_ptr().cast()) };
        assert_eq!(self.operand_count(), values.len(), "{} cannot have operands", self.name());
    }

    pub fn add_operands(self, values: &[Value<'c>]) {
        self.set_operands(&[&self.operands(), values].concat());
    }

    pub fn result(self, position: usize) -> Value<'c> {
        // SAFETY: the position is checked.
        Value::wrap(unsafe { mlirOperationGetResult(self.0, checked(position, self.result_count())) })
    }

    pub fn results(self) -> Vec<Value<'c>> {
        (0..self.result_count()).map(|position| self.result(position)).collect()
    }

    pub fn result_types(self) -> Vec<Type<'c>> {
        (0..self.result_count()).map(|position| self.result(position).ty()).collect()
    }

    pub fn region(self, position: usize) -> Region<'c> {
        // SAFETY: the position is checked.
        Region::wrap(unsafe { mlirOperationGetRegion(self.0, checked(position, self.region_count())) })
    }

    /// The block of one region.
    pub fn body(self, region: usize) -> Block<'c> {
        self.region(region).entry().expect("an empty region")
    }

    /// The blocks of all regions.
    pub fn blocks(self) -> impl Iterator<Item = Block<'c>> {
        (0..self.region_count()).flat_map(move |position| self.region(position).blocks())
    }

    /// Every op inside this one, in program order, each before those that it holds.
    pub fn descendants(self) -> Vec<Self> {
        fn collect<'c>(op: Op<'c>, found: &mut Vec<Op<'c>>) {
            for inner in op.blocks().flat_map(|block| std::iter::successors(block.first(), |op| op.next())) {
                found.push(inner);
                collect(inner, found);
            }
        }
        let mut found = Vec::new();
        collect(self, &mut found);
        found
    }

    /// The descendants that have this name, for ops of the dialects that have no views.
    pub fn find_foreign(self, name: &str) -> Vec<Self> {
        self.descendants().into_iter().filter(|op| op.name() == name).collect()
    }
}

/// Attributes by name, for generated code and for ops of the dialects that have no views.
impl<'c> Op<'c> {
    bind! {
        pub fn attr(self, name: &str) -> Option<Attr<'c>> = mlirOperationGetAttributeByName;
        pub fn set_attr(self, name: &str, value: Attr<'c>) = mlirOperationSetAttributeByName;
        fn remove_attr_by_name(self, name: &str) -> bool = mlirOperationRemoveAttributeByName;
    }

    /// Sets the attribute, or removes it.
    pub fn replace_attr(self, name: &str, value: Option<Attr<'c>>) {
        match value {
            Some(value) => self.set_attr(name, value),
            // Removing rebuilds all attributes of the op, so it is worth asking first.
            None if self.attr(name).is_some() => _ = self.remove_attr_by_name(name),
            None => {}
        }
    }
}

/// Changes.
impl<'c> Op<'c> {
    bind! {
        pub fn set_location(self, location: Location<'c>) = mlirOperationSetLocation;
    }

    /// Removes an op whose results nothing uses.
    pub fn erase(self) {
        assert!(!(0..self.result_count()).any(|at| self.result(at).is_used()), "erasing a used {}", self.name());
        self.block();
        // SAFETY: the op is in a block, or the line above has panicked. It stays allocated.
        unsafe { qdOperationRetire(self.0) };
    }

    /// Erases the op, and makes the users of its results use `values`.
    pub fn replace_with(self, values: &[Value<'c>]) {
        assert_eq!(values.len(), self.result_count());
        for (position, &value) in values.iter().enumerate() {
            self.result(position).replace_uses(value);
        }
        self.erase();
    }

    /// Moves this op and those after it into a new block, and returns that.
    pub fn split_block(self) -> Block<'c> {
        self.block().region();
        // SAFETY: the op is in a block of a region, or the line above has panicked.
        Block::wrap(unsafe { qdBlockSplit(self.0) })
    }
}
