//! The range of an integer in a launch, as a short program of interval arithmetic on the argument block.

use qd_abi::arguments::ArraySlots;
use qd_dialect::OpKind::*;
use qd_dialect::{Access, Dimension, Op, TypedOp, Value, qd};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

/// How many ops an index is followed through. The number is an estimate.
const DEEPEST: usize = 64;

/// The least and the greatest value.
#[derive(Clone, Copy)]
pub struct Interval(pub i64, pub i64);

impl Interval {
    fn of_width(bits: u32) -> Self {
        Self(-1 << (bits - 1), !(-1 << (bits - 1)))
    }

    pub fn hull(self, other: Self) -> Self {
        Self(self.0.min(other.0), self.1.max(other.1))
    }

    pub fn point(self) -> Option<i64> {
        (self.0 == self.1).then_some(self.0)
    }

    /// The range of an operation that takes its extremes where its operands do. `None` if it fails there.
    fn at_corners(self, other: Self, operation: impl Fn(i64, i64) -> Option<i64>) -> Option<Self> {
        let corners = [(self.0, other.0), (self.0, other.1), (self.1, other.0), (self.1, other.1)];
        let mut values =
            corners.into_iter().map(|(left, right)| operation(left, right).map(|value| Self(value, value)));
        values.next()?.and_then(|first| values.try_fold(first, |all, next| Some(all.hull(next?))))
    }
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
enum Operation {
    Add,
    Sub,
    Mul,
    Min,
    Max,
    Quotient,
    FloorQuotient,
    Remainder,
    Either,
    /// The index of a loop with these bounds.
    Between,
}

impl Operation {
    fn apply(self, left: Interval, right: Interval) -> Option<Interval> {
        match self {
            Self::Add => left.at_corners(right, i64::checked_add),
            Self::Sub => left.at_corners(right, i64::checked_sub),
            Self::Mul => left.at_corners(right, i64::checked_mul),
            Self::Min => Some(Interval(left.0.min(right.0), left.1.min(right.1))),
            Self::Max => Some(Interval(left.0.max(right.0), left.1.max(right.1))),
            Self::Either => Some(left.hull(right)),
            Self::Between => Some(Interval(left.0, right.1.saturating_sub(1).max(left.0))),
            _ if right.0 <= 0 => None,
            Self::Quotient => left.at_corners(right, i64::checked_div),
            Self::FloorQuotient => left.at_corners(right, i64::checked_div_euclid),
            Self::Remainder if left.point().and(right.point()).is_some() => left.at_corners(right, i64::checked_rem),
            Self::Remainder => Some(Interval(if left.0 < 0 { 1 - right.1 } else { 0 }, right.1 - 1)),
        }
    }
}

pub type StepId = usize;

#[derive(Clone, PartialEq, Serialize, Deserialize)]
enum Step {
    Known(i64, i64),
    Slot(usize),
    /// An element of an array that the launch does not change.
    Element(usize, Vec<StepId>),
    Resized {
        from: StepId,
        is_signed: bool,
    },
    Binary(Operation, StepId, StepId),
}

/// Each step with the bits of its type. One that fails or wraps around gives any value of that type.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Ranges(Vec<(Step, u32)>);

impl Ranges {
    fn add(&mut self, step: Step, bits: u32) -> StepId {
        self.0.push((step, bits));
        self.0.len() - 1
    }

    pub fn known(&mut self, least: i64, greatest: i64) -> StepId {
        self.add(Step::Known(least, greatest), 64)
    }

    fn extent_of(&mut self, param: qd::ParamOp, axis: usize) -> StepId {
        self.add(Step::Slot(ArraySlots { address: param.slot() as usize, axes: axis + 1 }.extent(axis)), 32)
    }

    /// The indices of one axis of an array parameter.
    pub fn axis_of(&mut self, param: qd::ParamOp, axis: usize) -> StepId {
        let step = Step::Binary(Operation::Between, self.known(0, 0), self.extent_of(param, axis));
        self.add(step, 32)
    }

    pub fn evaluate(&self, block: &[u64], read: &dyn Fn(usize, &[i64]) -> Option<i64>) -> Vec<Interval> {
        let mut intervals: Vec<Interval> = Vec::with_capacity(self.0.len());
        for &(ref step, bits) in &self.0 {
            let signed = |word: i64| word << (64 - bits) >> (64 - bits);
            let exactly = |word: i64| Interval(signed(word), signed(word));
            let found = match *step {
                Step::Known(least, greatest) => Some(Interval(least, greatest)),
                Step::Slot(slot) => Some(exactly(block[slot] as i64)),
                Step::Element(array, ref indices) => {
                    let point: Option<Vec<_>> = indices.iter().map(|&index| intervals[index].point()).collect();
                    point.and_then(|point| read(array, &point)).map(exactly)
                }
                Step::Resized { from, is_signed } => Some(intervals[from]).filter(|range| is_signed || range.0 >= 0),
                Step::Binary(operation, left, right) => operation.apply(intervals[left], intervals[right]),
            };
            let any = Interval::of_width(bits);
            intervals.push(found.filter(|range| any.0 <= range.0 && range.1 <= any.1).unwrap_or(any));
        }
        intervals
    }
}

/// Adds the steps for the values of one module.
pub struct Finder<'r, 'c> {
    ranges: &'r mut Ranges,
    params: FxHashMap<&'c str, qd::ParamOp<'c>>,
    /// The number of each array whose elements may be read before the launch.
    constant: FxHashMap<String, usize>,
    steps: FxHashMap<Value<'c>, Option<StepId>>,
    /// For each width, the step that may be anything.
    unknown: FxHashMap<u32, StepId>,
}

impl<'r, 'c> Finder<'r, 'c> {
    pub fn new(module: Op<'c>, ranges: &'r mut Ranges, constant: FxHashMap<String, usize>) -> Self {
        let params = module.children_of_type::<qd::ParamOp>().into_iter().map(|op| (op.sym_name(), op)).collect();
        Self { ranges, params, constant, steps: FxHashMap::default(), unknown: FxHashMap::default() }
    }

    pub fn step(&mut self, value: Value<'c>) -> StepId {
        self.step_or_unknown(value, DEEPEST)
    }

    fn step_or_unknown(&mut self, value: Value<'c>, depth: usize) -> StepId {
        self.find(value, depth).unwrap_or_else(|| {
            let (bits, Interval(least, greatest)) = (value.ty().bits(), Interval::of_width(value.ty().bits()));
            *self.unknown.entry(bits).or_insert_with(|| self.ranges.known(least, greatest))
        })
    }

    /// `None` if the value may be anything, whatever the arguments are.
    fn find(&mut self, value: Value<'c>, depth: usize) -> Option<StepId> {
        if let Some(&known) = self.steps.get(&value) {
            return known;
        }
        let depth = depth.checked_sub(1).filter(|_| value.ty().bits() > 1);
        let found = depth.and_then(|depth| self.describe(value, depth));
        let found = found.map(|step| self.ranges.add(step, value.ty().bits()));
        self.steps.insert(value, found);
        found
    }

    fn describe(&mut self, value: Value<'c>, depth: usize) -> Option<Step> {
        if let Some(constant) = value.as_int() {
            return Some(Step::Known(constant, constant));
        }
        if let Some((_, Dimension { lower, upper, .. })) = Dimension::of_index(value) {
            let (lower, upper) = (self.step_or_unknown(lower, depth), self.step_or_unknown(upper, depth));
            return Some(Step::Binary(Operation::Between, lower, upper));
        }
        let op = value.definition()?;
        let operation = match op.typed() {
            TypedOp::QdGet(get) => return Some(Step::Slot(self.params.get(get.symbol())?.slot() as usize)),
            TypedOp::QdExtent(extent) => {
                let from = self.ranges.extent_of(*self.params.get(extent.array().symbol()?)?, extent.axis() as usize);
                return Some(Step::Resized { from, is_signed: true });
            }
            TypedOp::QdLoad(_) => {
                let load = Access::of(op)?;
                let array = *self.constant.get(load.memory().symbol()?)?;
                let indices = load.indices().into_iter().map(|index| self.find(index, depth)).collect::<Option<_>>()?;
                return Some(Step::Element(array, indices));
            }
            _ => match op.kind() {
                ArithExtSI | ArithExtUI | ArithTruncI => {
                    return Some(Step::Resized {
                        from: self.find(op.operand(0), depth)?,
                        is_signed: !op.is(ArithExtUI),
                    });
                }
                ArithAddI => Operation::Add,
                ArithSubI => Operation::Sub,
                ArithMulI => Operation::Mul,
                ArithMinSI => Operation::Min,
                ArithMaxSI => Operation::Max,
                ArithDivSI => Operation::Quotient,
                ArithFloorDivSI => Operation::FloorQuotient,
                ArithRemSI => Operation::Remainder,
                ArithSelect => Operation::Either,
                _ => return None,
            },
        };
        let [.., left, right] = op.operands()[..] else { return None };
        Some(Step::Binary(operation, self.find(left, depth)?, self.find(right, depth)?))
    }
}
