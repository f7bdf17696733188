use super::{Attr, Block, Op, Type, bind, handle};
use crate::ffi::*;

handle! {
    /// The result of an op, or the argument of a block.
    Value(MlirValue), printed by mlirValuePrint
}

impl<'c> Value<'c> {
    bind! {
        pub fn ty(self) -> Type<'c> = mlirValueGetType;
        /// Changes the type in place. The caller makes the definition and the uses agree with it.
        pub fn set_type(self, ty: Type<'c>) = mlirValueSetType;
    }

    /// The op whose result this is.
    pub fn definition(self) -> Option<Op<'c>> {
        // SAFETY: it is read as a result only if it is one.
        unsafe { mlirValueIsAOpResult(self.0).then(|| Op::wrap(mlirOpResultGetOwner(self.0))) }
    }

    /// The op whose result this is, if it has this name.
    pub fn defined_by(self, name: &str) -> Option<Op<'c>> {
        self.definition().filter(|op| op.is(name))
    }

    /// The name of the parameter or the field that the value is.
    pub fn symbol(self) -> Option<&'c str> {
        self.defined_by("qd.get").map(|get| get.str("symbol"))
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

    pub fn as_constant(self) -> Option<Attr<'c>> {
        self.defined_by("arith.constant")?.attr("value")
    }

    pub fn as_int(self) -> Option<i64> {
        self.as_constant()?.as_int()
    }

    pub fn as_float(self) -> Option<f64> {
        self.as_constant()?.as_float()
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
