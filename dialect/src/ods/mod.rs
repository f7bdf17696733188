//! The code that `build/` generates from ODS, and what that code builds on.
//!
//! Each op of `qd`, `arith`, `scf`, `math` and `func` has a view such as [`qd::ParallelOp`]. A view is a `Copy` wrapper
//! that dereferences to its [`Op`], and has `create`, and a getter and a setter for each operand and attribute.

mod values;
mod view;

pub use generated::{OpKind, TypedOp, arith, func, math, qd, scf};
pub use values::{AttrValue, Key};
pub use view::OpView;

#[allow(clippy::all, unused, reason = "generated code has the same form for every op")]
mod generated {
    use super::values::{AttrDef, AttrValue, Key, array_of};
    use super::view::{OpView, op_view};
    use crate::builder::Builder;
    use crate::sys::{Attr, Block, Context, Op, Type, Value};

    include!(concat!(env!("OUT_DIR"), "/ods.rs"));
}

impl<'c> crate::sys::Op<'c> {
    pub fn kind(self) -> OpKind {
        OpKind::from_name(self.name())
    }

    pub fn is(self, kind: OpKind) -> bool {
        self.name() == kind.name()
    }

    /// Whether any op inside this one is of this kind.
    pub fn contains(self, kind: OpKind) -> bool {
        self.descendants().into_iter().any(|inner| inner.is(kind))
    }
}

impl OpKind {
    /// The dialect's name, which is empty for a foreign op.
    pub fn dialect(self) -> &'static str {
        self.name().split_once('.').map_or("", |(dialect, _)| dialect)
    }

    /// Whether it is an op of `arith` or `math`.
    pub fn is_arithmetic(self) -> bool {
        matches!(self.dialect(), "arith" | "math")
    }
}

impl<'c> crate::builder::Builder<'c> {
    /// Starts an op whose kind is not known until run time. Otherwise, use the `create` of its view.
    pub fn create(self, kind: OpKind) -> crate::builder::OpBuilder<'c, 'static> {
        assert!(kind != OpKind::Foreign, "a foreign op is built by its name");
        self.op(kind.name())
    }
}
