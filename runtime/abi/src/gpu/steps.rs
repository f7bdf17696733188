//! Integer arithmetic that the host does on the argument block before a launch, to size grids and to spare threads work.

use serde::{Deserialize, Serialize};

/// One instruction. Its result is appended to the slots.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Step {
    pub operation: Operation,
    /// The width of the operands, which are in the low bits of these slots.
    pub bits: u32,
    pub operands: Vec<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Operation {
    Constant(i64),
    /// Whether two arrays that the kernel writes overlap.
    Overlap,
    Signed,
    Unsigned,
    Add,
    Sub,
    Mul,
    Div,
    Min,
    Max,
    UnsignedMin,
    UnsignedMax,
    ShiftRight,
    And,
    Or,
    Xor,
    Less,
    Differs,
    /// The second operand if the lowest bit of the first is set, or else the third.
    Select,
    /// The unsigned product, or the largest number if that overflows.
    Product,
    /// For a divisor from 1 to 2^31, a factor in the low half and a shift in the high half that divide any 31-bit number.
    Reciprocal,
}

impl Step {
    pub fn evaluate(&self, slots: &[u64], has_overlap: impl FnOnce() -> bool) -> u64 {
        use Operation::*;
        let unused = 64 - self.bits;
        let unsigned = |position: usize| slots[self.operands[position]] << unused >> unused;
        let signed = |position: usize| (unsigned(position) << unused) as i64 >> unused;
        match self.operation {
            Constant(value) => value as u64,
            Overlap => has_overlap().into(),
            Signed => signed(0) as u64,
            Unsigned => unsigned(0),
            Add => unsigned(0).wrapping_add(unsigned(1)),
            Sub => unsigned(0).wrapping_sub(unsigned(1)),
            Mul => unsigned(0).wrapping_mul(unsigned(1)),
            Div => signed(0).checked_div(signed(1)).unwrap_or(0) as u64,
            Min => signed(0).min(signed(1)) as u64,
            Max => signed(0).max(signed(1)) as u64,
            UnsignedMin => unsigned(0).min(unsigned(1)),
            UnsignedMax => unsigned(0).max(unsigned(1)),
            ShiftRight => (signed(0) >> unsigned(1).min(63)) as u64,
            And => unsigned(0) & unsigned(1),
            Or => unsigned(0) | unsigned(1),
            Xor => unsigned(0) ^ unsigned(1),
            Less => (signed(0) < signed(1)).into(),
            Differs => (unsigned(0) != unsigned(1)).into(),
            Select => unsigned(if unsigned(0) & 1 == 1 { 1 } else { 2 }),
            Product => unsigned(0).saturating_mul(unsigned(1)),
            Reciprocal => {
                // The compiler's divisors are in this range, but those of edited IR need not be.
                let divisor = unsigned(0).clamp(1, 1 << 31);
                let shift = 31 + divisor.next_power_of_two().ilog2();
                u64::from(shift) << 32 | (1u64 << shift).div_ceil(divisor)
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn evaluate(operation: Operation, bits: u32, slots: &[u64]) -> u64 {
        Step { operation, bits, operands: (0..slots.len()).collect() }.evaluate(slots, || false)
    }

    #[test]
    fn a_reciprocal_divides_exactly() {
        let top = (1u64 << 31) - 1;
        for divisor in (1..2000).chain([65_535, 65_537, (1 << 30) + 1, top, top + 1]) {
            let packed = evaluate(Operation::Reciprocal, 32, &[divisor]);
            let last_multiple = top / divisor * divisor;
            for number in [0, 1, divisor - 1, divisor.min(top), last_multiple.saturating_sub(1), last_multiple, top] {
                assert_eq!((number * (packed & 0xffff_ffff)) >> (packed >> 32), number / divisor, "{number}/{divisor}");
            }
        }
    }

    #[test]
    fn a_divisor_out_of_range_counts_as_the_nearest() {
        assert_eq!(evaluate(Operation::Reciprocal, 64, &[0]), evaluate(Operation::Reciprocal, 64, &[1]));
        assert_eq!(evaluate(Operation::Reciprocal, 64, &[u64::MAX]), evaluate(Operation::Reciprocal, 64, &[1 << 31]));
    }

    #[test]
    fn operands_are_read_at_their_own_width() {
        assert_eq!(evaluate(Operation::Max, 32, &[0x7_ffff_ffff, 3]), 3);
        assert_eq!(evaluate(Operation::UnsignedMax, 32, &[0x7_ffff_ffff, 3]), 0xffff_ffff);
    }
}
