use std::cell::RefCell;

use super::{Attr, Block, Context, Location, Region, Type, Value, bind, checked, handle, text};
use crate::ffi::*;

handle! {
    /// An operation of any dialect.
    Op(MlirOperation), printed by mlirOperationPrint
}

thread_local! {
    /// Ops that were erased, and that handles may still point to.
    static ERASED: RefCell<Vec<(MlirContext, MlirOperation)>> = const { RefCell::new(Vec::new()) };
}

/// Frees the ops that this thread erased in a context.
///
/// # Safety
/// No handle to IR of that context may be used afterwards.
pub(crate) unsafe fn free_erased(context: MlirContext) {
    ERASED.with_borrow_mut(|erased| {
        for (_, op) in erased.extract_if(.., |(owner, _)| owner.ptr == context.ptr) {
            // SAFETY: an op is listed once, as only one that is in a block can be erased, and nothing else owns it.
            unsafe { qdOperationFree(op) }
        }
    });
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
    }

    pub fn name(self) -> &'c str {
        // SAFETY: the context owns identifiers.
        unsafe { text(mlirIdentifierStr(mlirOperationGetName(self.0))) }
    }

    pub fn is(self, name: &str) -> bool {
        self.name() == name
    }

    /// Whether the op is pure, and also harmless on operands that the program would never have given it.
    pub fn is_speculatable(self) -> bool {
        // Upstream counts these as harmless, but they become instructions that trap.
        let may_trap = matches!(self.name(), "arith.remsi" | "arith.remui" | "arith.floordivsi")
            && matches!(self.operand(1).as_int(), None | Some(0 | -1));
        // SAFETY: the op is live.
        !may_trap && self.is_pure() && unsafe { qdOperationIsSpeculatable(self.0) }
    }

    /// The ops that hold this one, innermost first.
    pub fn ancestors(self) -> impl Iterator<Item = Self> {
        std::iter::successors(self.parent(), |op| op.parent())
    }

    /// This op, and then its [ancestors](Self::ancestors).
    pub fn outwards(self) -> impl Iterator<Item = Self> {
        std::iter::successors(Some(self), |op| op.parent())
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

    /// The descendants that have this name.
    pub fn find(self, name: &str) -> Vec<Self> {
        self.descendants().into_iter().filter(|op| op.is(name)).collect()
    }

    /// The ops of this name in the first block, such as the functions of a module.
    pub fn children(self, name: &str) -> Vec<Self> {
        self.body(0).ops().into_iter().filter(|op| op.is(name)).collect()
    }
}

/// Attributes. The typed getters are for attributes that the op's verifier requires.
impl<'c> Op<'c> {
    bind! {
        pub fn attr(self, name: &str) -> Option<Attr<'c>> = mlirOperationGetAttributeByName;
        pub fn set_attr(self, name: &str, value: Attr<'c>) = mlirOperationSetAttributeByName;
        /// Returns whether the op had it.
        pub fn remove_attr(self, name: &str) -> bool = mlirOperationRemoveAttributeByName;
    }

    pub fn has(self, name: &str) -> bool {
        self.attr(name).is_some()
    }

    pub fn int(self, name: &str) -> i64 {
        self.required(name, Attr::as_int)
    }

    pub fn int_or(self, name: &str, default: i64) -> i64 {
        self.attr(name).and_then(Attr::as_int).unwrap_or(default)
    }

    pub fn ints(self, name: &str) -> Vec<i64> {
        self.required(name, Attr::as_ints)
    }

    pub fn str(self, name: &str) -> &'c str {
        self.required(name, Attr::as_str)
    }

    pub fn type_attr(self, name: &str) -> Type<'c> {
        self.required(name, Attr::as_type)
    }

    fn required<T>(self, name: &str, convert: impl FnOnce(Attr<'c>) -> Option<T>) -> T {
        self.attr(name).and_then(convert).unwrap_or_else(|| panic!("{} lacks the attribute {name}", self.name()))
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
        ERASED.with_borrow_mut(|erased| erased.push((self.context().0, self.0)));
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

    /// Makes the type of a `func.func` that of its entry block's arguments, with these results.
    pub fn set_signature(self, results: &[Type<'c>]) {
        let inputs: Vec<_> = self.body(0).arguments().into_iter().map(Value::ty).collect();
        self.set_attr("function_type", self.context().function(&inputs, results).attr());
    }
}
