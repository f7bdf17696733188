//! Rewrites what SPIR-V has no instruction for, or none with the meaning that kernels rely on.
//!
//! ```mlir
//! %t = qd.local : !qd.buffer<2xf32>            the same, and a store of zero to each element
//! %r = arith.remsi %x, %y                =>    %r = %x - (%x / %y) * %y
//! %n = arith.extui %flag : i1 to i32           %n = arith.select %flag, 1, 0
//! %e = math.exp %x : f64                       a reduction of the range, and a polynomial
//! ```

use qd_dialect::OpKind::{self, *};
use qd_dialect::arith::CmpIPredicate;
use qd_dialect::{Builder, Compare, Op, Options, Pass, PassOption, PassResult, Value, arith, keys, qd};

use super::exact;
use crate::gpu::invariants::TARGET_TAKES_SPIRV;
use crate::support::invariants::{LAYOUTS_LOWERED, STRUCTURED};
use crate::support::reals::{Reals, in_single};
use crate::support::rounding::may_approximate;

/// Stores at constant indices let the driver keep a table in registers. The default is an estimate.
const MAX_UNROLLED_CLEAR: PassOption = PassOption {
    name: "max-unrolled-clear",
    default: "32",
    summary: "The most elements of a variable that are zeroed without a loop",
};

pub const PASS: Pass = Pass::with_options(
    "qd-legalise-for-spirv",
    "Zero variables, and expand the arithmetic that SPIR-V lacks or leaves imprecise",
    &[MAX_UNROLLED_CLEAR],
    run,
)
.requiring(&[TARGET_TAKES_SPIRV, STRUCTURED, LAYOUTS_LOWERED]);

fn run<'c>(module: Op<'c>, options: &Options<'_, 'c>) -> PassResult<'c> {
    let max_unrolled = options.get(&MAX_UNROLLED_CLEAR)?;
    for op in module.descendants() {
        if let Some(local) = op.dyn_cast() {
            clear(local, max_unrolled);
        } else if let Some(value) = expand(op) {
            op.replace_with(&[value]);
        }
    }
    // After the expansions, as some of those narrow their results.
    for narrowing in module.find_all::<arith::TruncFOp>() {
        if is_scalar_arithmetic(*narrowing)
            && (narrowing.input().ty().bits(), narrowing.result().ty().bits()) == (32, 16)
        {
            narrowing.set_operand(0, exact::nearest_half(Builder::before(narrowing), narrowing.input()));
        }
    }
    Ok(())
}

/// A `qd.local` holds zeros each time that it runs, and a variable of SPIR-V is made once, with anything in it.
fn clear(local: qd::LocalOp, max_unrolled: i64) {
    let (b, table) = (Builder::after(local), local.result());
    let (zero, size) = (b.int(table.ty().element(), 0), table.ty().element_count());
    if size <= max_unrolled {
        return (0..size).for_each(|index| b.store(zero, table, &[b.i32(index)]));
    }
    b.for_loop([b.i32(0), b.i32(size), b.i32(1)], &[], |b, index, _| {
        b.store(zero, table, &[index]);
        vec![]
    });
}

/// Whether it is arithmetic from scalar numbers to one. The translation deals with any other op, or refuses it.
fn is_scalar_arithmetic(op: Op) -> bool {
    let is_scalar = |value: Value| value.ty().lanes().is_none() && (value.ty().is_int() || value.ty().is_float());
    op.kind().is_arithmetic()
        && op.operand_count() > 0
        && op.result_count() == 1
        && is_scalar(op.operand(0))
        && is_scalar(op.result(0))
}

fn expand(op: Op) -> Option<Value> {
    if !is_scalar_arithmetic(op) {
        return None;
    }
    let (b, operands, ty) = (Builder::before(op), op.operands(), op.result(0).ty());
    let (kind, x) = (op.kind(), operands[0]);
    let must_be_exact = || ty.bits() <= 32 && op.module().has(keys::DETERMINISTIC);
    Some(match kind {
        ArithSelect | ArithAndI | ArithOrI | ArithXOrI => return None,
        ArithBitcast if x.ty() == ty => x,
        ArithTruncI if ty.bits() == 1 => b.compare_int(Compare::Ne, b.apply_int(ArithAndI, x, 1), 0),
        ArithExtUI | ArithUIToFP if x.ty().bits() == 1 => b.select(x, b.int(ty, 1), b.int(ty, 0)),
        ArithExtSI | ArithSIToFP if x.ty().bits() == 1 => b.select(x, b.int(ty, -1), b.int(ty, 0)),
        MathCtPop | MathCountLeadingZeros | MathCountTrailingZeros if ty.bits() != 32 => count_bits(b, kind, x),
        _ if x.ty().bits() == 1 => on_flags(op),
        // Vulkan leaves the remainder of negative numbers undefined.
        ArithRemSI => b.sub(x, b.mul(b.apply(ArithDivSI, &operands), operands[1])),
        ArithMinNumF => extreme(b, Compare::Lt, x, operands[1]),
        ArithMaxNumF => extreme(b, Compare::Gt, x, operands[1]),
        ArithDivF if must_be_exact() => in_single(b, &operands, |wide| exact::quotient(b, wide[0], wide[1])),
        MathSqrt if must_be_exact() => in_single(b, &operands, |wide| exact::root(b, wide[0])),
        // `f16` has so few digits that the quicker form for `f32` will do.
        _ if ty.bits() == 16 && Reals::expands(op) => {
            in_single(b, &operands, |wide| Reals::new(b, wide[0].ty(), true).apply(kind, wide))
        }
        _ if Reals::expands(op) => Reals::new(b, ty, may_approximate(op)).apply(kind, &operands),
        _ => return None,
    })
}

/// `x` if it is beyond `y` or that is NaN, or else `y`.
fn extreme<'c>(b: Builder<'c>, beyond: Compare, x: Value<'c>, y: Value<'c>) -> Value<'c> {
    let is_beyond = b.compare(beyond, x, y);
    let is_number = y.as_float().is_some_and(|constant| !constant.is_nan());
    b.select(if is_number { is_beyond } else { b.or(is_beyond, b.compare(Compare::Ne, y, y)) }, x, y)
}

/// SPIR-V's flags are not numbers, so arithmetic on them is done on words.
fn on_flags(op: Op) -> Value {
    let (b, word) = (Builder::before(op), op.context().int(32));
    let is_comparison = op.is(ArithCmpI);
    let widen = |flag| b.select(flag, b.i32(if is_signed(op) { -1 } else { 1 }), b.i32(0));
    let operands: Vec<_> = op.operands().into_iter().map(widen).collect();
    let result = b.copy(op, &operands, &[if is_comparison { op.result(0).ty() } else { word }]).result(0);
    if is_comparison { result } else { b.compare_int(Compare::Ne, b.apply_int(ArithAndI, result, 1), 0) }
}

fn is_signed(op: Op) -> bool {
    use CmpIPredicate::{Sge, Sgt, Sle, Slt};
    match op.dyn_cast::<arith::CmpIOp>() {
        Some(test) => matches!(test.predicate(), Slt | Sle | Sgt | Sge),
        None => matches!(
            op.kind(),
            ArithDivSI
                | ArithCeilDivSI
                | ArithFloorDivSI
                | ArithRemSI
                | ArithMinSI
                | ArithMaxSI
                | ArithShRSI
                | MathAbsI
        ),
    }
}

/// Vulkan counts the bits of 32-bit words only.
fn count_bits<'c>(b: Builder<'c>, kind: OpKind, value: Value<'c>) -> Value<'c> {
    let (bits, count) = (value.ty().bits(), |word| b.apply(kind, &[word]));
    if bits == 1 {
        return if kind == MathCtPop { value } else { b.invert(value) };
    }
    let low = count(b.resize(value, 32, false));
    let total = if bits == 64 {
        let high = count(b.resize(b.apply_int(ArithShRUI, value, 32), 32, false));
        let leading = if kind == MathCountLeadingZeros { high } else { low };
        let both = b.add(low, high);
        if kind == MathCtPop { both } else { b.select(b.compare_int(Compare::Eq, leading, 32), both, leading) }
    } else if kind == MathCountLeadingZeros {
        b.apply_int(ArithSubI, low, (32 - bits).into())
    } else {
        b.apply_int(ArithMinUI, low, bits.into())
    };
    b.resize(total, bits, false)
}
