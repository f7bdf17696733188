//! The SPIR-V instruction for each op of `arith` and `math`.

use qd_dialect::OpKind::{self, *};
use qd_dialect::arith::{CmpFPredicate, CmpIPredicate};
use qd_dialect::{Builder, Op, Type, TypedOp, Value};

pub fn constant<'c>(b: Builder<'c>, value: i64, bits: u32) -> Value<'c> {
    let ty = b.context().int(bits);
    b.op("spirv.Constant").attr("value", ty.int_attr(value)).value(ty)
}

/// An instruction whose result has the type of its first operand.
pub fn apply<'c>(b: Builder<'c>, name: &str, operands: &[Value<'c>]) -> Value<'c> {
    b.op(name).operands(operands).value(operands[0].ty())
}

/// A conversion, such as `spirv.SConvert`, unless the value already has the type.
pub fn convert<'c>(b: Builder<'c>, name: &str, value: Value<'c>, ty: Type<'c>) -> Value<'c> {
    if value.ty() == ty { value } else { b.op(name).operands(&[value]).value(ty) }
}

/// `None` if there is no instruction for it.
pub fn translate<'c>(b: Builder<'c>, op: Op<'c>, operands: &[Value<'c>]) -> Option<Value<'c>> {
    let ty = *op.result_types().first()?;
    let name = match op.typed() {
        TypedOp::ArithConstant(constant) => {
            return Some(b.op("spirv.Constant").attr("value", constant.value()).value(ty));
        }
        // The only indices are coordinates, which are already `i32` here.
        TypedOp::ArithIndexCastUI(_) => return Some(operands[0]),
        // Both instructions give -1 for a zero, which these turn into 32.
        TypedOp::MathCountLeadingZeros(_) => {
            return Some(apply(b, "spirv.ISub", &[constant(b, 31, 32), apply(b, "spirv.GL.FindUMsb", operands)]));
        }
        TypedOp::MathCountTrailingZeros(_) => {
            return Some(apply(b, "spirv.GL.UMin", &[constant(b, 32, 32), apply(b, "spirv.GL.FindILsb", operands)]));
        }
        TypedOp::ArithCmpF(test) if operands[0] == operands[1] && test.predicate() == CmpFPredicate::Une => {
            return Some(b.op("spirv.IsNan").operands(&operands[..1]).value(ty));
        }
        TypedOp::ArithCmpF(test) => float_comparison(test.predicate())?,
        TypedOp::ArithCmpI(test) => int_comparison(test.predicate()),
        _ => instruction(op.kind(), ty)?,
    };
    // Rounding is already decided, so the driver may not fuse or reassociate, nor skip a narrowing that is undone.
    let is_exact = matches!(op.kind(), ArithAddF | ArithSubF | ArithMulF | ArithDivF | MathFma | ArithTruncF);
    Some(b.op(&format!("spirv.{name}")).operands(operands).flag("no_contraction", is_exact).value(ty))
}

fn int_comparison(predicate: CmpIPredicate) -> &'static str {
    use CmpIPredicate::*;
    match predicate {
        Eq => "IEqual",
        Ne => "INotEqual",
        Slt => "SLessThan",
        Sle => "SLessThanEqual",
        Sgt => "SGreaterThan",
        Sge => "SGreaterThanEqual",
        Ult => "ULessThan",
        Ule => "ULessThanEqual",
        Ugt => "UGreaterThan",
        Uge => "UGreaterThanEqual",
    }
}

fn float_comparison(predicate: CmpFPredicate) -> Option<&'static str> {
    use CmpFPredicate::*;
    Some(match predicate {
        Oeq => "FOrdEqual",
        Ogt => "FOrdGreaterThan",
        Oge => "FOrdGreaterThanEqual",
        Olt => "FOrdLessThan",
        Ole => "FOrdLessThanEqual",
        One => "FOrdNotEqual",
        Ueq => "FUnordEqual",
        Ugt => "FUnordGreaterThan",
        Uge => "FUnordGreaterThanEqual",
        Ult => "FUnordLessThan",
        Ule => "FUnordLessThanEqual",
        Une => "FUnordNotEqual",
        AlwaysFalse | Ord | Uno | AlwaysTrue => return None,
    })
}

/// The instruction that takes the same operands as an op of this kind, whose result has the type `ty`.
fn instruction(kind: OpKind, ty: Type) -> Option<&'static str> {
    let is_flag = ty.is_int() && ty.bits() == 1;
    Some(match kind {
        ArithAndI if is_flag => "LogicalAnd",
        ArithOrI if is_flag => "LogicalOr",
        ArithXOrI if is_flag => "LogicalNotEqual",
        ArithAndI => "BitwiseAnd",
        ArithOrI => "BitwiseOr",
        ArithXOrI => "BitwiseXor",
        ArithAddI => "IAdd",
        ArithSubI => "ISub",
        ArithMulI => "IMul",
        ArithDivSI => "SDiv",
        ArithDivUI => "UDiv",
        ArithRemUI => "UMod",
        ArithShLI => "ShiftLeftLogical",
        ArithShRUI => "ShiftRightLogical",
        ArithShRSI => "ShiftRightArithmetic",
        ArithMinSI => "GL.SMin",
        ArithMaxSI => "GL.SMax",
        ArithMinUI => "GL.UMin",
        ArithMaxUI => "GL.UMax",
        ArithAddF => "FAdd",
        ArithSubF => "FSub",
        ArithMulF => "FMul",
        ArithDivF => "FDiv",
        ArithNegF => "FNegate",
        ArithSelect => "Select",
        ArithBitcast => "Bitcast",
        ArithExtSI => "SConvert",
        ArithExtUI | ArithTruncI => "UConvert",
        ArithExtF | ArithTruncF => "FConvert",
        ArithSIToFP => "ConvertSToF",
        ArithUIToFP => "ConvertUToF",
        ArithFPToSI => "ConvertFToS",
        ArithFPToUI => "ConvertFToU",
        MathCtPop => "BitCount",
        MathAbsI => "GL.SAbs",
        MathAbsF => "GL.FAbs",
        MathFloor => "GL.Floor",
        MathCeil => "GL.Ceil",
        MathFma => "GL.Fma",
        MathSqrt => "GL.Sqrt",
        MathRsqrt => "GL.InverseSqrt",
        MathSin => "GL.Sin",
        MathCos => "GL.Cos",
        MathTan => "GL.Tan",
        MathExp => "GL.Exp",
        MathLog => "GL.Log",
        _ => return None,
    })
}
