//! The operators of the language, whether they are written as symbols or called as intrinsics.

use qd_dialect::{Compare, OpKind};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Unary {
    Plus,
    Negate,
    Invert,
    Not,
    Abs,
    /// An op of the `math` dialect that takes reals, and converts integers first.
    Real(OpKind),
    /// One that only takes reals.
    Rounding(OpKind),
    /// One that only takes integers.
    Bits(OpKind),
}

impl Unary {
    /// By its name as an intrinsic.
    pub fn named(name: &str) -> Option<Self> {
        use OpKind::*;
        Some(match name {
            "neg" => Self::Negate,
            "abs" => Self::Abs,
            "bit_not" => Self::Invert,
            "logical_not" => Self::Not,
            "sqrt" => Self::Real(MathSqrt),
            "rsqrt" => Self::Real(MathRsqrt),
            "sin" => Self::Real(MathSin),
            "cos" => Self::Real(MathCos),
            "tan" => Self::Real(MathTan),
            "asin" => Self::Real(MathAsin),
            "acos" => Self::Real(MathAcos),
            "tanh" => Self::Real(MathTanh),
            "exp" => Self::Real(MathExp),
            "log" => Self::Real(MathLog),
            "floor" => Self::Rounding(MathFloor),
            "ceil" => Self::Rounding(MathCeil),
            "round" => Self::Rounding(MathRound),
            "popcnt" => Self::Bits(MathCtPop),
            "clz" => Self::Bits(MathCountLeadingZeros),
            "ctz" => Self::Bits(MathCountTrailingZeros),
            _ => return None,
        })
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Binary {
    Add,
    Sub,
    Mul,
    MatMul,
    TrueDiv,
    FloorDiv,
    Mod,
    RawDiv,
    RawMod,
    Pow,
    Min,
    Max,
    Atan2,
    And,
    Or,
    Xor,
    ShiftLeft,
    ShiftRight,
    LogicalShiftRight,
    LogicalAnd,
    LogicalOr,
    Compare(Compare),
}

impl Binary {
    /// Its name as an intrinsic, its spelling in messages, and its function in Python's `operator` module.
    const TABLE: [(Self, &str, &str, &str); 27] = [
        (Self::Add, "add", "+", "add"),
        (Self::Sub, "sub", "-", "sub"),
        (Self::Mul, "mul", "*", "mul"),
        (Self::MatMul, "matmul", "@", "matmul"),
        (Self::TrueDiv, "truediv", "/", "truediv"),
        (Self::FloorDiv, "floordiv", "//", "floordiv"),
        (Self::Mod, "mod", "%", "mod"),
        (Self::RawDiv, "raw_div", "raw_div", ""),
        (Self::RawMod, "raw_mod", "raw_mod", ""),
        (Self::Pow, "pow", "**", "pow"),
        (Self::Min, "min", "min", ""),
        (Self::Max, "max", "max", ""),
        (Self::Atan2, "atan2", "atan2", ""),
        (Self::And, "bit_and", "&", "and_"),
        (Self::Or, "bit_or", "|", "or_"),
        (Self::Xor, "bit_xor", "^", "xor"),
        (Self::ShiftLeft, "bit_shl", "<<", "lshift"),
        (Self::ShiftRight, "bit_sar", ">>", "rshift"),
        (Self::LogicalShiftRight, "bit_shr", "bit_shr", ""),
        (Self::LogicalAnd, "logical_and", "and", ""),
        (Self::LogicalOr, "logical_or", "or", ""),
        (Self::Compare(Compare::Eq), "eq", "==", "eq"),
        (Self::Compare(Compare::Ne), "ne", "!=", "ne"),
        (Self::Compare(Compare::Lt), "lt", "<", "lt"),
        (Self::Compare(Compare::Le), "le", "<=", "le"),
        (Self::Compare(Compare::Gt), "gt", ">", "gt"),
        (Self::Compare(Compare::Ge), "ge", ">=", "ge"),
    ];

    pub fn named(name: &str) -> Option<Self> {
        Self::TABLE.iter().find(|row| row.1 == name).map(|row| row.0)
    }

    fn row(self) -> (Self, &'static str, &'static str, &'static str) {
        *Self::TABLE.iter().find(|row| row.0 == self).expect("every operator has a row")
    }

    pub fn symbol(self) -> &'static str {
        self.row().2
    }

    pub fn python_function(self) -> Option<&'static str> {
        Some(self.row().3).filter(|name| !name.is_empty())
    }
}
