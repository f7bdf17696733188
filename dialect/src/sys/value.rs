use super::ffi::*;
use super::{Argument, Block, Location, Op, Type, bind, handle};

handle! {
    /// The result of an op, or the argument of a block.
    Value(MlirValue), printed by mlirValuePrint
}

impl<'c> Value<'c> {
    bind! {
        pub fn ty(self) -> Type<'c> = mlirValueGetType;
        /// Changes the type in place. The caller makes the definition and the uses agree with it.
        pub fn set_type(self, ty: Type<'c>) = mlirValueSetType;
        pub fn location(self) -> Location<'c> = mlirValueGetLocation;
    }

    /// The op whose result this is.
    pub fn definition(self) -> Option<Op<'c>> {
        // SAFETY: it is read as a result only if it is one.
        unsafe { mlirValueIsAOpResult(self.0).then(|| Op::wrap(mlirOpResultGetOwner(self.0))) }
    }

    /// Sets the location of a block argument, which may name it.
    pub fn set_argument_location(self, location: Location<'c>) {
        assert!(self.definition().is_none(), "a result has the location of its op");
        // SAFETY: a value that is not a result is an argument.
        unsafe { mlirBlockArgumentSetLocation(self.0, location.into_raw()) }
    }

    /// The block in which the value comes to exist.
    pub fn block(self) -> Block<'c> {
        // SAFETY: a value that is not a result is an argument.
        self.definition().map_or_else(|| Block::wrap(unsafe { mlirBlockArgumentGetOwner(self.0) }), Op::block)
    }

    /// Whether the value is defined in one of the regions of `op`.
    pub fn is_inside(self, op: Op<'c>) -> bool {
        self.block().parent().is_some_and(|parent| parent == op || parent.is_inside(op))
    }

    pub fn is_used(self) -> bool {
        // SAFETY: the value is live, and the use is not read.
        !unsafe { mlirValueGetFirstUse(self.0) }.ptr.is_null()
    }

    /// Each op that uses the value, with the position of the operand.
    pub fn uses(self) -> Vec<(Op<'c>, usize)> {
        let present = |operand: MlirOpOperand| (!operand.ptr.is_null()).then_some(operand);
        // SAFETY: only uses that are not null are read, and all of them before the IR can change.
        unsafe {
            std::iter::successors(present(mlirValueGetFirstUse(self.0)), |&at| present(mlirOpOperandGetNextUse(at)))
                .map(|at| (Op::wrap(mlirOpOperandGetOwner(at)), mlirOpOperandGetOperandNumber(at) as usize))
                .collect()
        }
    }

    pub fn replace_uses(self, with: Self) {
        if self != with {
            // SAFETY: both are live, and they differ, without which it would never end.
            unsafe { mlirValueReplaceAllUsesOfWith(self.0, with.0) }
        }
    }
}
