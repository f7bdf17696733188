use super::{Context, Type, bind, handle, text};
use crate::ffi::*;

handle! {
    /// Constant data on an op.
    Attr(MlirAttribute), printed by mlirAttributePrint
}

impl<'c> Context<'c> {
    bind! {
        pub fn unit(self) -> Attr<'c> = mlirUnitAttrGet;
        pub fn string(self, value: &str) -> Attr<'c> = mlirStringAttrGet;
        pub fn symbol(self, name: &str) -> Attr<'c> = mlirFlatSymbolRefAttrGet;
        /// Flags that let floats be contracted, reassociated and approximated. NaN and infinity keep their meaning.
        pub fn fast_math(self) -> Attr<'c> = qdFastMathAttrGet;
        pub fn no_signed_wrap(self) -> Attr<'c> = qdNoSignedWrapAttrGet;
    }

    pub fn i64_attr(self, value: i64) -> Attr<'c> {
        self.int(64).int_attr(value)
    }

    pub fn i32s(self, values: &[i32]) -> Attr<'c> {
        // SAFETY: the slice has this length, and is copied.
        Attr::wrap(unsafe { mlirDenseI32ArrayGet(self.0, values.len() as isize, values.as_ptr()) })
    }

    pub fn i64s(self, values: &[i64]) -> Attr<'c> {
        // SAFETY: the slice has this length, and is copied.
        Attr::wrap(unsafe { mlirDenseI64ArrayGet(self.0, values.len() as isize, values.as_ptr()) })
    }

    pub fn parse_attr(self, source: &str) -> Attr<'c> {
        // SAFETY: the parser reads the byte after the text, which is a zero.
        Attr::wrap(unsafe { mlirAttributeParseGet(self.0, string_ref(&format!("{source}\0")[..source.len()])) })
    }
}

impl<'c> Type<'c> {
    bind! {
        pub fn attr(self) -> Attr<'c> = mlirTypeAttrGet;
    }

    /// An integer of this type, in every lane if it is a vector. High bits that do not fit are dropped.
    pub fn int_attr(self, value: i64) -> Attr<'c> {
        assert!(self.is_int());
        let unused = 64 - self.bits().min(64);
        let value = if self.bits() == 1 { value & 1 } else { value << unused >> unused };
        // SAFETY: the element is an integer type, which the attribute then has.
        unsafe { self.splat(mlirIntegerAttrGet(self.element().0, value)) }
    }

    /// The nearest float of this type, in every lane if it is a vector.
    pub fn float_attr(self, value: f64) -> Attr<'c> {
        assert!(self.is_float());
        // SAFETY: the element is a float type, which the attribute then has.
        unsafe { self.splat(mlirFloatAttrDoubleGet(self.context().0, self.element().0, value)) }
    }

    /// A vector of integers, one for each lane.
    pub fn lanes_attr(self, lane: impl Fn(i64) -> i64) -> Attr<'c> {
        let count = self.lanes().expect("a vector type") as i64;
        let values: Vec<_> = (0..count).map(|number| self.element().int_attr(lane(number)).0).collect();
        // SAFETY: this is a vector type, and there is a value of its element type for each lane.
        Attr::wrap(unsafe { mlirDenseElementsAttrGet(self.0, count as isize, values.as_ptr()) })
    }

    /// # Safety
    /// `scalar` must be a live number of the element type.
    unsafe fn splat(self, scalar: MlirAttribute) -> Attr<'c> {
        // SAFETY: a type with lanes is a vector, and the caller vouches for the scalar.
        Attr::wrap(self.lanes().map_or(scalar, |_| unsafe { mlirDenseElementsAttrSplatGet(self.0, scalar) }))
    }
}

impl<'c> Attr<'c> {
    /// An integer, sign-extended; or the one that fills a vector.
    pub fn as_int(self) -> Option<i64> {
        let scalar = self.unsplat().0;
        // SAFETY: it is read as an integer only if it is one.
        unsafe { mlirAttributeIsAInteger(scalar).then(|| mlirIntegerAttrGetValueInt(scalar)) }
    }

    /// A float; or the one that fills a vector.
    pub fn as_float(self) -> Option<f64> {
        let scalar = self.unsplat().0;
        // SAFETY: it is read as a float only if it is one.
        unsafe { mlirAttributeIsAFloat(scalar).then(|| mlirFloatAttrGetValueDouble(scalar)) }
    }

    /// A string, or the name in a symbol reference.
    pub fn as_str(self) -> Option<&'c str> {
        // SAFETY: it is read only as the kind that it is, and the context owns the text of both kinds.
        unsafe {
            if mlirAttributeIsAFlatSymbolRef(self.0) {
                return Some(text(mlirFlatSymbolRefAttrGetValue(self.0)));
            }
            mlirAttributeIsAString(self.0).then(|| text(mlirStringAttrGetValue(self.0)))
        }
    }

    pub fn as_type(self) -> Option<Type<'c>> {
        // SAFETY: it is read as a type only if it is one.
        unsafe { mlirAttributeIsAType(self.0).then(|| Type::wrap(mlirTypeAttrGetValue(self.0))) }
    }

    /// A dense array of `i32` or `i64`.
    pub fn as_ints(self) -> Option<Vec<i64>> {
        // SAFETY: it is read only as the kind of array that it is, and below its length.
        unsafe {
            let positions = || 0..mlirDenseArrayGetNumElements(self.0);
            if mlirAttributeIsADenseI32Array(self.0) {
                return Some(positions().map(|at| mlirDenseI32ArrayGetElement(self.0, at).into()).collect());
            }
            mlirAttributeIsADenseI64Array(self.0)
                .then(|| positions().map(|at| mlirDenseI64ArrayGetElement(self.0, at)).collect())
        }
    }

    fn unsplat(self) -> Self {
        // SAFETY: only dense elements are asked whether they are a splat, and only a splat for its value.
        unsafe {
            let is_splat = mlirAttributeIsADenseElements(self.0) && mlirDenseElementsAttrIsSplat(self.0);
            if is_splat { Self::wrap(mlirDenseElementsAttrGetSplatValue(self.0)) } else { self }
        }
    }
}
