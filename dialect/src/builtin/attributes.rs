use melior::ir::attribute::{
    ArrayAttribute, DenseElementsAttribute, DenseI32ArrayAttribute, DenseI64ArrayAttribute, FlatSymbolRefAttribute,
    FloatAttribute, IntegerAttribute, StringAttribute, TypeAttribute,
};
use melior::ir::{Attribute, AttributeLike};

use super::terminated;
use crate::sys::{Attr, Context, Op, Type};

impl<'c> Context<'c> {
    pub fn unit(self) -> Attr<'c> {
        self.make_attr(|context| Attribute::unit(context.get()))
    }

    pub fn string(self, value: &str) -> Attr<'c> {
        self.make_attr(|context| StringAttribute::new(context.get(), value).into())
    }

    pub fn symbol(self, name: &str) -> Attr<'c> {
        self.make_attr(|context| FlatSymbolRefAttribute::new(context.get(), name).into())
    }

    pub fn i64_attr(self, value: i64) -> Attr<'c> {
        self.int(64).int_attr(value)
    }

    pub fn i32s(self, values: &[i32]) -> Attr<'c> {
        self.make_attr(|context| DenseI32ArrayAttribute::new(context.get(), values).into())
    }

    pub fn i64s(self, values: &[i64]) -> Attr<'c> {
        self.make_attr(|context| DenseI64ArrayAttribute::new(context.get(), values).into())
    }

    pub fn array(self, elements: &[Attr<'c>]) -> Attr<'c> {
        let elements: Vec<_> = elements.iter().map(|element| element.0).collect();
        self.make_attr(|context| ArrayAttribute::new(context.get(), &elements).into())
    }

    pub fn fast_math_attr(self, flags: FastMath) -> Attr<'c> {
        self.fast_math_bits(flags.0)
    }

    /// For attributes of the dialects that have no constructors here.
    pub fn parse_attr(self, text: &str) -> Attr<'c> {
        self.try_parse_attr(text).unwrap_or_else(|| panic!("cannot parse {text}"))
    }

    /// `None` after a diagnostic.
    pub fn try_parse_attr(self, text: &str) -> Option<Attr<'c>> {
        let mut is_valid = true;
        let parsed = self.make_attr(|context| {
            let context = context.get();
            terminated(text, |text| Attribute::parse(context, text)).unwrap_or_else(|| {
                is_valid = false;
                Attribute::unit(context)
            })
        });
        is_valid.then_some(parsed)
    }
}

impl<'c> Type<'c> {
    pub fn attr(self) -> Attr<'c> {
        Attr(TypeAttribute::new(self.0).into())
    }

    /// An integer of this type, in every lane if it is a vector. High bits that do not fit are dropped.
    pub fn int_attr(self, value: i64) -> Attr<'c> {
        assert!(self.is_int());
        let (element, bits) = (self.element(), self.bits());
        let unused = 64 - bits.min(64);
        let value = if bits == 1 { value & 1 } else { value << unused >> unused };
        self.splat(Attr(IntegerAttribute::new(element.0, value).into()))
    }

    /// The nearest float of this type, in every lane if it is a vector.
    pub fn float_attr(self, value: f64) -> Attr<'c> {
        assert!(self.is_float());
        self.splat(
            self.context().make_attr(|context| FloatAttribute::new(context.get(), self.element().0, value).into()),
        )
    }

    /// A vector of integers, one for each lane.
    pub fn lanes_attr(self, lane: impl Fn(i64) -> i64) -> Attr<'c> {
        let count = self.lanes().expect("a vector type") as i64;
        let values: Vec<_> = (0..count).map(|number| self.element().int_attr(lane(number)).0).collect();
        Attr(DenseElementsAttribute::new(self.0, &values).expect("a vector type").into())
    }

    fn splat(self, scalar: Attr<'c>) -> Attr<'c> {
        self.lanes().map_or(scalar, |_| Attr(DenseElementsAttribute::splat(self.0, scalar.0).into()))
    }
}

impl<'c> Attr<'c> {
    /// Converts to one of melior's kinds. It tests first, as a failed `try_from` prints the attribute into its error.
    fn cast<T: TryFrom<Attribute<'c>>>(self, is_kind: impl FnOnce(&Attribute<'c>) -> bool) -> Option<T> {
        is_kind(&self.0).then(|| T::try_from(self.0).ok())?
    }

    pub fn is_unit(self) -> bool {
        self.0.is_unit()
    }

    /// An integer, sign-extended; or the one that fills a vector.
    pub fn as_int(self) -> Option<i64> {
        self.unsplat().cast(Attribute::is_integer).map(|integer: IntegerAttribute| integer.value())
    }

    /// A float; or the one that fills a vector.
    pub fn as_float(self) -> Option<f64> {
        self.unsplat().cast(Attribute::is_float).map(|float: FloatAttribute| float.value())
    }

    pub fn as_type(self) -> Option<Type<'c>> {
        self.cast(Attribute::is_type).map(|ty: TypeAttribute<'c>| Type(ty.value()))
    }

    /// A dense array of `i32` or `i64`.
    pub fn as_ints(self) -> Option<Vec<i64>> {
        if let Some(array) = self.cast::<DenseI32ArrayAttribute>(Attribute::is_dense_i32_array) {
            return Some((0..array.len()).flat_map(|at| array.element(at)).map(i64::from).collect());
        }
        let array: DenseI64ArrayAttribute = self.cast(Attribute::is_dense_i64_array)?;
        Some((0..array.len()).flat_map(|at| array.element(at)).collect())
    }

    pub fn as_array(self) -> Option<Vec<Self>> {
        let array: ArrayAttribute<'c> = self.cast(Attribute::is_array)?;
        Some((0..array.len()).flat_map(|at| array.element(at)).map(Self).collect())
    }

    fn unsplat(self) -> Self {
        let elements = self.cast::<DenseElementsAttribute>(Attribute::is_dense_elements);
        elements.filter(DenseElementsAttribute::is_splat).map_or(self, |elements| Self(elements.splat_value()))
    }
}

/// A set of `arith`'s fast-math flags, with upstream's bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FastMath(u32);

impl FastMath {
    pub const NONE: Self = Self(0);
    pub const REASSOC: Self = Self(1);
    const NO_SIGNED_ZEROS: Self = Self(8);
    const RECIPROCAL: Self = Self(16);
    pub const CONTRACT: Self = Self(32);
    /// `afn`: a function may be approximated.
    pub const APPROXIMATE: Self = Self(64);
    /// What the front end emits under fast math: every flag but those that assume that there is no NaN or infinity.
    pub const RELAXED: Self =
        Self::REASSOC.with(Self::NO_SIGNED_ZEROS).with(Self::RECIPROCAL).with(Self::CONTRACT).with(Self::APPROXIMATE);

    pub const fn with(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    pub fn contains(self, other: Self) -> bool {
        self.with(other) == self
    }
}

impl Op<'_> {
    /// The flags of an op with `ArithFastMathInterface`. Any other op has none.
    pub fn fast_math(self) -> FastMath {
        FastMath(self.fast_math_bits())
    }

    pub fn set_fast_math(self, flags: FastMath) {
        self.set_attr("fastmath", self.context().fast_math_attr(flags));
    }

    /// Whether it is of a kind that can have the flags `nsw` and `nuw`.
    pub fn can_have_overflow_flags(self) -> bool {
        self.attr("overflowFlags").is_some()
    }
}
