//! Questions about IR. Nothing here changes it.

pub mod affine;
pub mod alias;
pub mod tree;
pub mod dependence;
pub mod reduction;
pub mod shapes;
