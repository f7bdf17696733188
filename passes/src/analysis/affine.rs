//! Integers as affine functions of other values: the one place that takes index arithmetic apart.
//!
//! Kernel arithmetic wraps around, so every equality here holds modulo 2 to the width of the integer. A client that
//! needs more, such as that neighbouring lanes stay neighbours in memory, adds a rule of its own and says why it is enough.

use std::ops::Range;

use qd_dialect::{Dimension, Op, TypedOp, Value};

/// `constant + Σ coefficient × value`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Affine<'c> {
    pub terms: Vec<(i64, Value<'c>)>,
    pub constant: i64,
}

impl<'c> Affine<'c> {
    /// The result of one op in terms of its operands, if it is a sum, a difference, or a multiple by a constant.
    pub fn of_op(op: Op<'c>) -> Option<Self> {
        let multiple = |factor: Value<'c>, value| Some(Self::sum_of(&[(factor.as_int()?, value)]));
        match op.typed() {
            TypedOp::ArithAddI(sum) => Some(Self::sum_of(&[(1, sum.lhs()), (1, sum.rhs())])),
            TypedOp::ArithSubI(difference) => Some(Self::sum_of(&[(1, difference.lhs()), (-1, difference.rhs())])),
            TypedOp::ArithMulI(product) => {
                multiple(product.rhs(), product.lhs()).or_else(|| multiple(product.lhs(), product.rhs()))
            }
            TypedOp::ArithShLI(shift) => {
                let bits =
                    shift.rhs().as_int().filter(|bits| (0..i64::from(shift.lhs().ty().bits()) - 1).contains(bits))?;
                Some(Self::sum_of(&[(1 << bits, shift.lhs())]))
            }
            _ => None,
        }
    }

    /// The same for the op that defines a value.
    pub fn of_value(value: Value<'c>) -> Option<Self> {
        Self::of_op(value.definition()?)
    }

    /// A value in terms of those that it comes from, through at most `depth` ops. No value has two terms.
    pub fn expand(value: Value<'c>, depth: usize) -> Self {
        let Some(outer) = Self::of_value(value).filter(|_| depth > 0) else { return Self::sum_of(&[(1, value)]) };
        let mut sum = Self { terms: Vec::new(), constant: outer.constant };
        for (factor, inner) in outer.terms.into_iter().map(|(factor, term)| (factor, Self::expand(term, depth - 1))) {
            sum.constant = sum.constant.wrapping_add(factor.wrapping_mul(inner.constant));
            for (coefficient, value) in inner.terms {
                let coefficient = factor.wrapping_mul(coefficient);
                match sum.terms.iter_mut().find(|term| term.1 == value) {
                    Some(term) => term.0 = term.0.wrapping_add(coefficient),
                    None => sum.terms.push((coefficient, value)),
                }
            }
        }
        sum
    }

    /// By how much it exceeds another, if both are expanded and have the same terms.
    pub fn distance_from(&self, other: &Self) -> Option<i64> {
        let has_terms =
            self.terms.len() == other.terms.len() && self.terms.iter().all(|term| other.terms.contains(term));
        self.constant.checked_sub(other.constant).filter(|&distance| has_terms && distance != i64::MIN)
    }

    fn sum_of(terms: &[(i64, Value<'c>)]) -> Self {
        let mut sum = Self { terms: Vec::new(), constant: 0 };
        for &(coefficient, value) in terms {
            match value.as_int() {
                Some(number) => sum.constant = sum.constant.wrapping_add(coefficient.wrapping_mul(number)),
                None => sum.terms.push((coefficient, value)),
            }
        }
        sum
    }

    /// How much it grows when each of its values grows by its own step. `None` if a step is unknown, or on overflow.
    pub fn step(&self, step_of: impl Fn(Value<'c>) -> Option<i64>) -> Option<i64> {
        let add_term = |sum: i64, &(coefficient, value)| sum.checked_add(step_of(value)?.checked_mul(coefficient)?);
        self.terms.iter().try_fold(0, add_term)
    }

    /// `(base, constant)`, if it is one value plus a constant.
    pub fn as_shift(&self) -> Option<(Value<'c>, i64)> {
        match self.terms[..] {
            [(1, base)] => Some((base, self.constant)),
            _ => None,
        }
    }
}

/// A value as a base plus a constant. It looks through any number of ops, each of which adds a constant in `allowed`.
pub fn split_constant(mut value: Value, allowed: Range<i64>) -> (Value, i64) {
    let mut total = 0i64;
    while let Some((base, constant)) = Affine::of_value(value).and_then(|affine| affine.as_shift())
        && allowed.contains(&constant)
    {
        (value, total) = (base, total.wrapping_add(constant));
    }
    (value, total)
}

/// An index of the form `outer × size + inner`, where `inner` is the index of a loop from zero to `size`.
#[derive(Debug, PartialEq, Eq)]
pub struct Linearised<'c> {
    pub outer: Value<'c>,
    pub size: i64,
    pub inner: Value<'c>,
}

impl<'c> Linearised<'c> {
    pub fn of(index: Value<'c>) -> Option<Self> {
        let [(1, product), (1, inner)] = Affine::of_value(index)?.terms[..] else { return None };
        let Affine { terms, constant: 0 } = Affine::of_value(product)? else { return None };
        let [(size @ 2.., outer)] = terms[..] else { return None };
        let (_, range) = Dimension::of_index(inner)?;
        (range.lower.as_int() == Some(0) && range.upper.as_int() == Some(size)).then_some(Self { outer, size, inner })
    }
}

#[cfg(test)]
mod tests {
    use qd_dialect::{Module, func, scf};

    use super::*;

    const INDICES: &str = "
        func.func @indices(%x: i32, %y: i32) {
          %zero = arith.constant 0 : i32
          %one = arith.constant 1 : i32
          %three = arith.constant 3 : i32
          %huge = arith.constant 2000000000 : i32
          %above = arith.addi %three, %x : i32
          %below = arith.subi %above, %one : i32
          %far = arith.addi %below, %huge : i32
          %mirrored = arith.subi %three, %x : i32
          %shifted = arith.shli %x, %three : i32
          %square = arith.muli %x, %y : i32
          %row = arith.muli %x, %three : i32
          scf.for %i = %zero to %three step %one : i32 {
            %exact = arith.addi %row, %i : i32
            %gapped = arith.addi %shifted, %i : i32
            %unbounded = arith.addi %row, %y : i32
          }
          return
        }";

    fn results<'c, const N: usize>(ops: &[Op<'c>]) -> [Value<'c>; N] {
        std::array::from_fn(|position| ops[position].result(0))
    }

    #[test]
    fn sums_and_multiples_are_taken_apart() {
        let module = Module::parse(INDICES).unwrap();
        let entry = module.top().find_all::<func::FuncOp>()[0].entry();
        let (x, [_, below, far, mirrored, shifted, square]) = (entry.argument(0), results(&entry.ops()[4..]));
        assert_eq!(split_constant(below, -9..9), (x, 2));
        assert_eq!(split_constant(far, -9..9), (far, 0));
        assert_eq!(split_constant(far, i64::MIN..i64::MAX), (x, 2_000_000_002));
        assert_eq!(split_constant(mirrored, -9..9), (mirrored, 0));
        let step = |value| Affine::of_value(value)?.step(|_| Some(5));
        assert_eq!([mirrored, shifted, square].map(step), [Some(-5), Some(40), None]);
        assert_eq!(Affine::of_value(shifted).unwrap().step(|_| Some(i64::MAX)), None);
    }

    #[test]
    fn an_index_is_linearised_only_if_the_loop_fills_each_row() {
        let module = Module::parse(INDICES).unwrap();
        let inner = module.top().find_all::<scf::ForOp>()[0];
        let [exact, gapped, unbounded] = results(&inner.body().ops()).map(Linearised::of);
        assert_eq!(exact, Some(Linearised { outer: inner.block().argument(0), size: 3, inner: inner.index() }));
        assert_eq!((gapped, unbounded), (None, None));
    }
}
