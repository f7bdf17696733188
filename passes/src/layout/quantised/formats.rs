//! Reading and writing the scalars of one cell of a word.

use qd_dialect::OpKind::{ArithFPToSI, ArithMaxSI, ArithMinSI, ArithSIToFP, ArithShLI, ArithShRUI, MathRound};
use qd_dialect::qd::BitsAttr;
use qd_dialect::{Access, Builder, Compare, Type, Update, Value, qd};

use super::bits::{extract_integer, insert, mask_of, ones};
use super::floats::Floats;

/// How one scalar is stored.
pub struct Format {
    digits: BitsAttr,
    meaning: Meaning,
}

enum Meaning {
    Integer,
    Fixed { scale: f64 },
    Float { exponent: BitsAttr },
    SharedFloat { exponent: BitsAttr, sharers: Vec<BitsAttr> },
}

impl Format {
    /// `None` if the place holds a whole scalar.
    pub fn of(place: qd::PlaceOp) -> Option<Self> {
        let meaning = match (place.scale(), place.exponent(), place.sharers()) {
            (Some(scale), ..) => Meaning::Fixed { scale },
            (_, Some(exponent), Some(sharers)) => Meaning::SharedFloat { exponent, sharers },
            (_, Some(exponent), None) => Meaning::Float { exponent },
            (None, None, _) => Meaning::Integer,
        };
        Some(Self { digits: place.digits()?, meaning })
    }

    /// Its digits and its exponent.
    pub fn mask(&self) -> u64 {
        match &self.meaning {
            Meaning::Float { exponent } | Meaning::SharedFloat { exponent, .. } => {
                mask_of(&self.digits) | mask_of(exponent)
            }
            Meaning::Integer | Meaning::Fixed { .. } => mask_of(&self.digits),
        }
    }
}

/// The values of all who share an exponent, which are rounded once the cell has had all its writes.
struct Unrounded<'f, 'c> {
    exponent: &'f BitsAttr,
    sharers: &'f [BitsAttr],
    values: Vec<Value<'c>>,
}

/// One cell of a word, while it is read and changed.
pub struct Cell<'f, 'c> {
    word: Value<'c>,
    shift: Option<Value<'c>>,
    /// The word with the cell at its lowest bits, once that is needed. The cells above it keep their bits there.
    lowered: Option<Value<'c>>,
    unrounded: Vec<Unrounded<'f, 'c>>,
}

impl<'f, 'c> Cell<'f, 'c> {
    pub fn new(word: Value<'c>, shift: Option<Value<'c>>) -> Self {
        Self { word, shift, lowered: None, unrounded: Vec::new() }
    }

    fn shifted(&self, b: Builder<'c>, kind: qd_dialect::OpKind, value: Value<'c>) -> Value<'c> {
        self.shift.map_or(value, |shift| b.apply(kind, &[value, b.resize(shift, value.ty().bits(), false)]))
    }

    fn bits(&self, b: Builder<'c>) -> Value<'c> {
        self.lowered.unwrap_or_else(|| self.shifted(b, ArithShRUI, self.word))
    }

    /// A scalar, as the type that is computed with.
    pub fn read(&self, b: Builder<'c>, Format { digits, meaning }: &Format, ty: Type<'c>) -> Value<'c> {
        let cell = self.bits(b);
        match meaning {
            Meaning::Integer => extract_integer(b, cell, digits, ty.bits()),
            Meaning::Fixed { scale } => {
                let count = extract_integer(b, cell, digits, counting_width(digits));
                b.mul(b.convert(ArithSIToFP, count, ty), b.float(ty, *scale))
            }
            Meaning::Float { exponent } => Floats::new(b, ty, exponent).read(cell, digits),
            Meaning::SharedFloat { exponent, .. } => Floats::new(b, ty, exponent).read_shared(cell, digits),
        }
    }

    /// Does what a store or an atomic does, and returns its result. That moves the op to where `b` builds.
    pub fn write(&mut self, b: Builder<'c>, format: &'f Format, access: Access<'c>) -> Option<Value<'c>> {
        let (cell, digits, ty) = (self.bits(b), &format.digits, access.memory().ty().element());
        self.lowered = Some(cell);
        let outcome = |old| {
            // `outcome` builds where the op is.
            b.take(access.op);
            access.outcome(old)
        };
        let mut old = self.read(b, format, ty);
        self.lowered = Some(match &format.meaning {
            Meaning::Integer => insert(b, cell, digits, outcome(old)),
            // A sum of whole steps is the same in any order, and keeps digits that the computed type has no room for.
            Meaning::Fixed { scale } if access.update() == Some(Update::Add) => {
                let before = extract_integer(b, cell, digits, counting_width(digits));
                let after = b.add(before, count_steps(b, access.values()[0], *scale, digits));
                insert(b, cell, digits, saturate(b, after, digits))
            }
            Meaning::Fixed { scale } => {
                insert(b, cell, digits, saturate(b, count_steps(b, outcome(old), *scale, digits), digits))
            }
            Meaning::Float { exponent } => Floats::new(b, ty, exponent).write(cell, digits, outcome(old)),
            Meaning::SharedFloat { exponent, sharers } => {
                let own = sharers.iter().position(|sharer| sharer == digits).expect("it is one of its sharers");
                let values = self.values_under(b, ty, exponent, sharers);
                old = values[own];
                values[own] = outcome(old);
                cell
            }
        });
        access.is_atomic().then_some(old)
    }

    fn values_under(
        &mut self,
        b: Builder<'c>,
        ty: Type<'c>,
        exponent: &'f BitsAttr,
        sharers: &'f [BitsAttr],
    ) -> &mut [Value<'c>] {
        let position = self.unrounded.iter().position(|known| known.exponent == exponent).unwrap_or_else(|| {
            let (floats, cell) = (Floats::new(b, ty, exponent), self.bits(b));
            let values = sharers.iter().map(|digits| floats.read_shared(cell, digits)).collect();
            self.unrounded.push(Unrounded { exponent, sharers, values });
            self.unrounded.len() - 1
        });
        &mut self.unrounded[position].values
    }

    /// The word with all the changes.
    pub fn finish(self, b: Builder<'c>) -> Value<'c> {
        let round = |cell, Unrounded { exponent, sharers, values }: &Unrounded<'f, 'c>| {
            Floats::new(b, values[0].ty(), exponent).write_shared(cell, sharers, values)
        };
        let cell = self.unrounded.iter().fold(self.bits(b), round);
        if self.shift.is_none() {
            return cell;
        }
        let flipped = b.xor(cell, self.shifted(b, ArithShRUI, self.word));
        b.xor(self.word, self.shifted(b, ArithShLI, flipped))
    }
}

/// The width of an integer that holds the sum of fixed-point digits and of a result of [`count_steps`].
fn counting_width(digits: &BitsAttr) -> u32 {
    if digits.count < 30 { 32 } else { 64 }
}

/// The nearest whole number of steps in a value, but no more than take the digits from one end to the other. A NaN has none.
fn count_steps<'c>(b: Builder<'c>, value: Value<'c>, scale: f64, digits: &BitsAttr) -> Value<'c> {
    let (ty, reach) = (value.ty(), 2f64.powi(digits.count as i32));
    let number = b.select(b.compare(Compare::Eq, value, value), value, b.float(ty, 0.0));
    let steps = b.apply(MathRound, &[b.mul(number, b.float(ty, scale.recip()))]);
    let bounded = b.max(b.min(steps, b.float(ty, reach)), b.float(ty, -reach));
    b.convert(ArithFPToSI, bounded, b.context().int(counting_width(digits)))
}

/// The nearest integer that the digits can hold.
fn saturate<'c>(b: Builder<'c>, count: Value<'c>, digits: &BitsAttr) -> Value<'c> {
    let most = ones(digits.count - i64::from(digits.is_signed)) as i64;
    let least = if digits.is_signed { !most } else { 0 };
    b.apply_int(ArithMaxSI, b.apply_int(ArithMinSI, count, most), least)
}
