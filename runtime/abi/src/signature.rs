//! What a kernel takes and gives: all that a caller needs to fill its argument block without the front end.

use serde::{Deserialize, Serialize};

use crate::Scalar;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Signature {
    /// In the order of their slots, as are the trees.
    pub parameters: Vec<Parameter>,
    pub trees: Vec<Tree>,
    pub results: Vec<Scalar>,
    /// The size of the argument block.
    pub slots: usize,
    /// For a gradient kernel that needs a tape. Its one result, which is not listed, is the words that it needs.
    pub tape_slot: Option<usize>,
    pub draws_random: bool,
    /// Whether the code was compiled for arrays of which none that it writes overlaps another.
    pub is_disjoint: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Parameter {
    pub name: String,
    pub slot: usize,
    pub dtype: Scalar,
    /// `None` for a number.
    pub array: Option<Array>,
}

/// What the code assumes of an array, in the terms of `qd.param`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Array {
    /// The number of run-time extents.
    pub axes: usize,
    pub element: Vec<i64>,
    /// The axes of a packed array, outermost in memory first. `None` if it has strides of its own.
    pub order: Option<Vec<usize>>,
    pub wide: bool,
    pub thin: bool,
    pub is_view: bool,
    pub written: bool,
}

impl Parameter {
    pub fn slot_count(&self) -> usize {
        let strides = |array: &Array| if array.order.is_none() { array.axes + array.element.len() } else { 0 };
        1 + self.array.as_ref().map_or(0, |array| array.axes + strides(array))
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Tree {
    pub slot: usize,
    pub bytes: usize,
    /// The same in every kernel that uses it.
    pub id: Option<i64>,
    pub written: bool,
    pub fields: Vec<Field>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Field {
    pub name: String,
    pub dtype: Scalar,
    /// The sizes of the axes, and then those of an element.
    pub shape: Vec<i64>,
    /// `None` if no strides describe it, as when it is sparse, tiled or quantised.
    pub strided: Option<Strided>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Strided {
    /// The bytes from the start of the tree to the first scalar.
    pub offset: i64,
    /// In scalars, for each entry of the shape.
    pub strides: Vec<i64>,
}
