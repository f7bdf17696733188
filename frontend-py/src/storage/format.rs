//! How a quantised scalar is stored, as `quadrants._containers.packing` works it out.

use pyo3::prelude::*;
use qd_dialect::qd;

/// The first bit, the number of bits, and whether they are signed.
type Bits = (i64, i64, bool);

/// The attributes of its `qd.place`.
#[derive(Debug, FromPyObject)]
pub struct Format {
    digits: Bits,
    scale: Option<f64>,
    exponent: Option<Bits>,
    sharers: Vec<Bits>,
}

impl Format {
    pub fn describe(&self, place: qd::PlaceOp) {
        let attribute = |(first, count, is_signed): Bits| qd::BitsAttr { first, count, is_signed };
        let sharers: Vec<_> = self.sharers.iter().copied().map(attribute).collect();
        place.set_digits(Some(&attribute(self.digits))).set_scale(self.scale);
        place.set_exponent(self.exponent.map(attribute).as_ref());
        place.set_sharers((!sharers.is_empty()).then_some(&sharers));
    }
}
