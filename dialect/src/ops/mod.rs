//! What is written by hand for ops: views of whole families, and what ODS does not say about single ones.

mod access;
mod loops;
mod simt;

pub use access::Access;
pub use loops::Dimension;

use crate::ods::OpKind::*;
use crate::ods::{arith, func, qd, scf};
use crate::sys::{Attr, Block, Op, Type, Value};

impl<'c> Value<'c> {
    /// The name of the parameter or the field that the value is.
    pub fn symbol(self) -> Option<&'c str> {
        self.defining_op().map(qd::GetOp::symbol)
    }

    pub fn as_constant(self) -> Option<Attr<'c>> {
        self.defining_op().map(arith::ConstantOp::value)
    }

    pub fn as_int(self) -> Option<i64> {
        self.as_constant()?.as_int()
    }

    pub fn as_float(self) -> Option<f64> {
        self.as_constant()?.as_float()
    }

    /// Whether it is a result of an op of this kind.
    pub fn comes_from(self, kind: crate::ods::OpKind) -> bool {
        self.definition().is_some_and(|op| op.is(kind))
    }
}

impl Op<'_> {
    /// Whether the op is pure, and also harmless on operands that the program would never have given it.
    pub fn is_speculatable(self) -> bool {
        // Upstream counts these as harmless, but they become instructions that trap.
        let may_trap = matches!(self.kind(), ArithRemSI | ArithRemUI | ArithFloorDivSI)
            && matches!(self.operand(1).as_int(), None | Some(0 | -1));
        !may_trap && self.is_pure() && self.upstream_may_speculate()
    }
}

impl<'c> func::FuncOp<'c> {
    /// The first block of a function that is defined.
    pub fn entry(self) -> Block<'c> {
        self.body().expect("a function with a body")
    }

    pub fn return_types(self) -> Vec<Type<'c>> {
        self.function_type().results()
    }

    /// Makes the function's type that of its entry block's arguments, with these results.
    pub fn set_signature(self, results: &[Type<'c>]) {
        let inputs: Vec<_> = self.entry().arguments().into_iter().map(Value::ty).collect();
        self.set_function_type(self.context().function(&inputs, results));
    }
}

impl<'c> scf::ForOp<'c> {
    pub fn index(self) -> Value<'c> {
        self.body().argument(0)
    }

    /// The block arguments that the loop carries from one iteration to the next.
    pub fn iter_args(self) -> Vec<Value<'c>> {
        self.body().arguments().split_off(1)
    }
}

impl<'c> scf::WhileOp<'c> {
    /// The terminator of the `before` block.
    pub fn condition_op(self) -> scf::ConditionOp<'c> {
        self.before().terminator().dyn_cast().expect("an scf.condition")
    }
}
