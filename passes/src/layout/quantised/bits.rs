//! Runs of bits in an integer.

use qd_dialect::OpKind::{ArithAndI, ArithShLI, ArithShRSI, ArithShRUI};
use qd_dialect::qd::BitsAttr;
use qd_dialect::{Builder, Value};

/// The lowest `count` bits.
pub fn ones(count: i64) -> u64 {
    u64::MAX.checked_shr(64 - count as u32).unwrap_or(0)
}

pub fn mask_of(bits: &BitsAttr) -> u64 {
    ones(bits.count) << bits.first
}

/// Keeps the lowest `count` bits.
pub fn lowest<'c>(b: Builder<'c>, value: Value<'c>, count: i64) -> Value<'c> {
    b.apply_int(ArithAndI, value, ones(count) as i64)
}

/// The unsigned number in a run of bits, as an integer of `width` bits.
pub fn extract<'c>(b: Builder<'c>, cell: Value<'c>, bits: &BitsAttr, width: u32) -> Value<'c> {
    b.resize(lowest(b, b.apply_int(ArithShRUI, cell, bits.first), bits.count), width, false)
}

/// The same, but in two's complement if the run is signed.
pub fn extract_integer<'c>(b: Builder<'c>, cell: Value<'c>, bits: &BitsAttr, width: u32) -> Value<'c> {
    if !bits.is_signed {
        return extract(b, cell, bits, width);
    }
    let spare = i64::from(cell.ty().bits()) - bits.count;
    let at_top = b.apply_int(ArithShLI, cell, spare - bits.first);
    b.resize(b.apply_int(ArithShRSI, at_top, spare), width, true)
}

/// Replaces a run of bits by the lowest ones of `value`.
pub fn insert<'c>(b: Builder<'c>, cell: Value<'c>, bits: &BitsAttr, value: Value<'c>) -> Value<'c> {
    let kept = b.apply_int(ArithAndI, cell, !mask_of(bits) as i64);
    let own = lowest(b, b.resize(value, cell.ty().bits(), false), bits.count);
    b.or(kept, b.apply_int(ArithShLI, own, bits.first))
}
