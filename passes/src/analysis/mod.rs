//! Questions about IR. Nothing here changes it.

pub mod affine;
pub mod alias;
pub mod dependence;
pub mod reduction;
pub mod rows;
pub mod shapes;
pub mod tree;
