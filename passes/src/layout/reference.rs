//! One view of the ops that name an element: the accesses, and the ops on the cells of a field.

use qd_dialect::OpKind::*;
use qd_dialect::{Access, Op, PassResult, Value};

use crate::analysis::tree::{Field, Fields};

pub fn is_cell_op(op: Op) -> bool {
    matches!(op.kind(), QdIsActive | QdActiveRun | QdActivate | QdDeactivate | QdLength | QdAppend | QdAddress)
}

#[derive(Clone, Copy)]
pub enum Reference<'c> {
    Access(Access<'c>),
    /// Its operands are the field and then the indices.
    Cell(Op<'c>),
}

impl<'c> Reference<'c> {
    pub fn of(op: Op<'c>) -> Option<Self> {
        Access::of(op).map(Self::Access).or_else(|| is_cell_op(op).then_some(Self::Cell(op)))
    }

    pub fn op(self) -> Op<'c> {
        match self {
            Self::Access(access) => access.op,
            Self::Cell(op) => op,
        }
    }

    pub fn memory(self) -> Value<'c> {
        match self {
            Self::Access(access) => access.memory(),
            Self::Cell(op) => op.operand(0),
        }
    }

    pub fn indices(self) -> Vec<Value<'c>> {
        match self {
            Self::Access(access) => access.indices(),
            Self::Cell(op) => op.operands().split_off(1),
        }
    }

    /// Whether it activates the cell, if that is of a sparse field.
    pub fn activates(self) -> bool {
        match self {
            Self::Access(access) => access.writes(),
            Self::Cell(op) => matches!(op.kind(), QdActivate | QdAppend),
        }
    }

    /// The field, which must be known when compiling.
    pub fn field<'f>(self, fields: &'f Fields<'c>) -> PassResult<'c, &'f Field<'c>> {
        fields.of_value(self.memory()).ok_or_else(|| self.op().failure("a field must come straight from a qd.get"))
    }
}
