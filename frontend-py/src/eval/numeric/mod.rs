//! Numbers: operands, their promotion, and operators on scalars, vectors and matrices.

mod operand;
mod operators;
mod scalar;

use qd_abi::Scalar;
use qd_dialect::{Context, Type};

use crate::syntax::{Binary, Unary};
pub use operand::Operand;
use operand::broadcast_shape;
pub use operators::common_shape;
use scalar::Emitter;

pub fn type_of(context: Context, dtype: Scalar) -> Type {
    if dtype.is_float() { context.float(dtype.bits()) } else { context.int(dtype.bits()) }
}

/// A real beats an integer, and a wider type a narrower one. At equal width, unsigned beats signed.
pub fn promote(left: Scalar, right: Scalar) -> Scalar {
    std::cmp::max_by_key(left, right, |dtype| (dtype.is_float(), dtype.bits(), !dtype.is_signed()))
}
