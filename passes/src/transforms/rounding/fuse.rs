//! Forms fused multiply-adds.
//!
//! A fused product is not rounded, so it no longer cancels an equal one that is: `a * a - b * b` would be negative for
//! some `a == b`. A product therefore stays as it is if it is used elsewhere too, or if the sum that it goes into has
//! products of both signs.

use qd_dialect::OpKind::*;
use qd_dialect::{Builder, Op, Value, arith};
use rustc_hash::FxHashMap;

use crate::support::rounding::is_undecided;

/// Which signs the products among the terms of a sum are written with.
#[derive(Clone, Copy, Default)]
struct Signs {
    plus: bool,
    minus: bool,
}

impl Signs {
    fn negated_if(self, negated: bool) -> Self {
        if negated { Self { plus: self.minus, minus: self.plus } } else { self }
    }

    fn with(self, other: Self) -> Self {
        Self { plus: self.plus || other.plus, minus: self.minus || other.minus }
    }
}

/// Is given each op in program order.
#[derive(Default)]
pub struct Fuser<'c> {
    /// Of each product, and of each sum, negation or choice that holds one.
    signs: FxHashMap<Value<'c>, Signs>,
}

impl<'c> Fuser<'c> {
    pub fn visit(&mut self, op: Op<'c>) {
        let of = |position| self.signs.get(&op.operand(position)).copied().unwrap_or_default();
        let product = || {
            let minus = self.has_minus(op.operand(0)) != self.has_minus(op.operand(1));
            Signs { plus: !minus, minus }
        };
        let signs = match op.kind() {
            ArithMulF => product(),
            MathFma => product().with(of(2)),
            ArithNegF => of(0).negated_if(true),
            ArithAddF | ArithSubF => of(0).with(of(1).negated_if(op.is(ArithSubF))),
            ArithMinNumF | ArithMaxNumF => of(0).with(of(1)),
            ArithSelect => of(1).with(of(2)),
            QdDetach => of(0),
            ScfYield => return self.pass_out_of_branch(op),
            _ => return,
        };
        let may_cancel = signs.plus && signs.minus;
        let fused = if may_cancel { None } else { fuse(op) };
        self.signs.insert(fused.unwrap_or_else(|| op.result(0)), signs);
    }

    fn pass_out_of_branch(&mut self, end: Op<'c>) {
        let results = end.parent().filter(|owner| owner.is(ScfIf)).map(Op::results).unwrap_or_default();
        for (result, value) in results.into_iter().zip(end.operands()) {
            if let Some(&signs) = self.signs.get(&value) {
                self.signs.entry(result).and_modify(|other| *other = other.with(signs)).or_insert(signs);
            }
        }
    }

    /// Whether a factor is written with a minus sign.
    fn has_minus(&self, mut factor: Value<'c>) -> bool {
        let mut negated = false;
        while let Some(negation) = factor.defining_op::<arith::NegFOp>() {
            (factor, negated) = (negation.operand(), !negated);
        }
        let is_negative = match factor.defining_op::<arith::MulFOp>() {
            Some(_) => self.signs.get(&factor).is_some_and(|signs| signs.minus),
            None => factor.as_float().is_some_and(|constant| constant < 0.0),
        };
        negated != is_negative
    }
}

/// Replaces a sum or a difference by a `math.fma`, if one of its operands allows that.
fn fuse(sum: Op) -> Option<Value> {
    // Processors without arithmetic in `f16` would have to emulate it.
    if !matches!(sum.kind(), ArithAddF | ArithSubF) || !is_undecided(sum) || sum.result(0).ty().bits() < 32 {
        return None;
    }
    // A product in another block may be outside the loop that the sum is in.
    let own_product = |position: usize| {
        let product = sum.operand(position).defining_op::<arith::MulFOp>()?;
        let is_own = is_undecided(*product) && product.block() == sum.block() && product.result().uses().len() == 1;
        is_own.then_some((position, product))
    };
    let (position, product) = own_product(1).or_else(|| own_product(0))?;
    let b = Builder::before(sum).fast(true);
    let mut operands = [product.lhs(), product.rhs(), sum.operand(1 - position)];
    if sum.is(ArithSubF) {
        let subtracted = if position == 1 { 0 } else { 2 };
        operands[subtracted] = b.apply(ArithNegF, &[operands[subtracted]]);
    }
    let fused = b.apply(MathFma, &operands);
    sum.replace_with(&[fused]);
    product.erase();
    Some(fused)
}
