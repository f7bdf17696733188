//! The SPIR-V instruction for each op of `arith` and `math`.

use qd_dialect::{Builder, Op, Value};

/// By the numbers of their predicates.
const INT_COMPARISONS: &str = "IEqual INotEqual SLessThan SLessThanEqual SGreaterThan SGreaterThanEqual \
    ULessThan ULessThanEqual UGreaterThan UGreaterThanEqual";
const FLOAT_COMPARISONS: &str = "- FOrdEqual FOrdGreaterThan FOrdGreaterThanEqual FOrdLessThan FOrdLessThanEqual \
    FOrdNotEqual - FUnordEqual FUnordGreaterThan FUnordGreaterThanEqual FUnordLessThan FUnordLessThanEqual \
    FUnordNotEqual";

pub fn constant<'c>(b: Builder<'c>, value: i64, bits: u32) -> Value<'c> {
    let ty = b.context().int(bits);
    b.op("spirv.Constant").attr("value", ty.int_attr(value)).value(ty)
}

/// An instruction whose result has the type of its first operand.
pub fn apply<'c>(b: Builder<'c>, name: &str, operands: &[Value<'c>]) -> Value<'c> {
    b.op(name).operands(operands).value(operands[0].ty())
}

/// `None` if there is none.
pub fn translate<'c>(b: Builder<'c>, op: Op<'c>, operands: &[Value<'c>]) -> Option<Value<'c>> {
    let ty = *op.result_types().first()?;
    let comparison =
        |names: &'static str| names.split(' ').nth(op.int("predicate") as usize).filter(|&name| name != "-");
    let name = match op.name() {
        "arith.constant" => return Some(b.op("spirv.Constant").attr("value", op.attr("value")).value(ty)),
        "arith.index_castui" => return Some(operands[0]),
        "math.ctlz" => {
            return Some(apply(b, "spirv.ISub", &[constant(b, 31, 32), apply(b, "spirv.GL.FindUMsb", operands)]));
        }
        "math.cttz" => {
            return Some(apply(b, "spirv.GL.UMin", &[constant(b, 32, 32), apply(b, "spirv.GL.FindILsb", operands)]));
        }
        "arith.cmpf" if operands[0] == operands[1] && comparison(FLOAT_COMPARISONS) == Some("FUnordNotEqual") => {
            return Some(b.op("spirv.IsNan").operands(&operands[..1]).value(ty));
        }
        "arith.cmpf" => comparison(FLOAT_COMPARISONS)?,
        "arith.cmpi" => comparison(INT_COMPARISONS)?,
        "arith.andi" if ty.bits() == 1 => "LogicalAnd",
        "arith.ori" if ty.bits() == 1 => "LogicalOr",
        "arith.xori" if ty.bits() == 1 => "LogicalNotEqual",
        "arith.andi" => "BitwiseAnd",
        "arith.ori" => "BitwiseOr",
        "arith.xori" => "BitwiseXor",
        "arith.addi" => "IAdd",
        "arith.subi" => "ISub",
        "arith.muli" => "IMul",
        "arith.divsi" => "SDiv",
        "arith.divui" => "UDiv",
        "arith.remui" => "UMod",
        "arith.shli" => "ShiftLeftLogical",
        "arith.shrui" => "ShiftRightLogical",
        "arith.shrsi" => "ShiftRightArithmetic",
        "arith.minsi" => "GL.SMin",
        "arith.maxsi" => "GL.SMax",
        "arith.minui" => "GL.UMin",
        "arith.maxui" => "GL.UMax",
        "arith.addf" => "FAdd",
        "arith.subf" => "FSub",
        "arith.mulf" => "FMul",
        "arith.divf" => "FDiv",
        "arith.negf" => "FNegate",
        "arith.select" => "Select",
        "arith.bitcast" => "Bitcast",
        "arith.extsi" => "SConvert",
        "arith.extui" | "arith.trunci" => "UConvert",
        "arith.extf" | "arith.truncf" => "FConvert",
        "arith.sitofp" => "ConvertSToF",
        "arith.uitofp" => "ConvertUToF",
        "arith.fptosi" => "ConvertFToS",
        "arith.fptoui" => "ConvertFToU",
        "math.ctpop" => "BitCount",
        "math.absi" => "GL.SAbs",
        "math.absf" => "GL.FAbs",
        "math.floor" => "GL.Floor",
        "math.ceil" => "GL.Ceil",
        "math.fma" => "GL.Fma",
        "math.sqrt" => "GL.Sqrt",
        "math.rsqrt" => "GL.InverseSqrt",
        "math.sin" => "GL.Sin",
        "math.cos" => "GL.Cos",
        "math.tan" => "GL.Tan",
        "math.exp" => "GL.Exp",
        "math.log" => "GL.Log",
        _ => return None,
    };
    let is_exact = matches!(name, "FAdd" | "FSub" | "FMul" | "FDiv" | "GL.Fma");
    Some(b.op(&format!("spirv.{name}")).operands(operands).flag("no_contraction", is_exact).value(ty))
}
