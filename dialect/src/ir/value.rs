use super::{Attr, Block, Op, Type, handle};
use crate::ffi::*;

handle! {
    /// The result of an op, or the argument of a block.
    Value(MlirValue), printed by mlirValuePrint
}

impl<'c> Value<'c> {
    pub fn ty(self) -> Type<'c> {
        Type::wrap(unsafe { mlirValueGetType(self.0) })
    }

    /// Changes the type in place. The caller makes the definition and the uses agree with it.
    pub fn set_type(self, ty: Type<'c>) {
        unsafe { mlirValueSetType(self.0, ty.0) }
    }

    /// The op whose result this is.
    pub fn definition(self) -> Option<Op<'c>> {
        unsafe { mlirValueIsAOpResult(self.0).then(|| Op::wrap(mlirOpResultGetOwner(self.0))) }
    }

    /// The op whose result this is, if it has this name.
    pub fn defined_by(self, name: &str) -> Option<Op<'c>> {
        self.definition().filter(|op| op.is(name))
    }

    /// The block in which the value comes to exist.
    pub fn block(self) -> Block<'c> {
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
        !unsafe { mlirValueGetFirstUse(self.0) }.ptr.is_null()
    }

    /// Each op that uses the value, with the position of the operand.
    pub fn uses(self) -> Vec<(Op<'c>, usize)> {
        let present = |operand: MlirOpOperand| (!operand.ptr.is_null()).then_some(operand);
        std::iter::successors(present(unsafe { mlirValueGetFirstUse(self.0) }), |&operand| {
            present(unsafe { mlirOpOperandGetNextUse(operand) })
        })
        .map(|operand| unsafe {
            (Op::wrap(mlirOpOperandGetOwner(operand)), mlirOpOperandGetOperandNumber(operand) as usize)
        })
        .collect()
    }

    pub fn replace_uses(self, with: Self) {
        if self != with {
            unsafe { mlirValueReplaceAllUsesOfWith(self.0, with.0) }
        }
    }
}
