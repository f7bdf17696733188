use super::{Context, Type, handle, text};
use crate::ffi::*;

handle! {
    /// Constant data on an op.
    Attr(MlirAttribute), printed by mlirAttributePrint
}

impl<'c> Context<'c> {
    pub fn unit(self) -> Attr<'c> {
        Attr::wrap(unsafe { mlirUnitAttrGet(self.0) })
    }

    pub fn i64_attr(self, value: i64) -> Attr<'c> {
        self.int(64).int_attr(value)
    }

    pub fn string(self, value: &str) -> Attr<'c> {
        Attr::wrap(unsafe { mlirStringAttrGet(self.0, string_ref(value)) })
    }

    pub fn symbol(self, name: &str) -> Attr<'c> {
        Attr::wrap(unsafe { mlirFlatSymbolRefAttrGet(self.0, string_ref(name)) })
    }

    pub fn i32s(self, values: &[i32]) -> Attr<'c> {
        Attr::wrap(unsafe { mlirDenseI32ArrayGet(self.0, values.len() as isize, values.as_ptr()) })
    }

    pub fn i64s(self, values: &[i64]) -> Attr<'c> {
        Attr::wrap(unsafe { mlirDenseI64ArrayGet(self.0, values.len() as isize, values.as_ptr()) })
    }

    /// Flags that let floats be contracted, reassociated and approximated. NaN and infinity keep their meaning.
    pub fn fast_math(self) -> Attr<'c> {
        Attr::wrap(unsafe { qdFastMathAttrGet(self.0) })
    }

    pub fn no_signed_wrap(self) -> Attr<'c> {
        Attr::wrap(unsafe { qdNoSignedWrapAttrGet(self.0) })
    }

    pub fn parse_attr(self, source: &str) -> Attr<'c> {
        Attr::wrap(unsafe { mlirAttributeParseGet(self.0, string_ref(&format!("{source}\0")[..source.len()])) })
    }
}

impl<'c> Type<'c> {
    pub fn attr(self) -> Attr<'c> {
        Attr::wrap(unsafe { mlirTypeAttrGet(self.0) })
    }

    /// An integer of this type, in every lane if it is a vector. High bits that do not fit are dropped.
    pub fn int_attr(self, value: i64) -> Attr<'c> {
        assert!(self.is_int());
        let unused = 64 - self.bits().min(64);
        let value = if self.bits() == 1 { value & 1 } else { value << unused >> unused };
        self.splat(unsafe { mlirIntegerAttrGet(self.element().0, value) })
    }

    /// The nearest float of this type, in every lane if it is a vector.
    pub fn float_attr(self, value: f64) -> Attr<'c> {
        assert!(self.is_float());
        self.splat(unsafe { mlirFloatAttrDoubleGet(self.context().0, self.element().0, value) })
    }

    /// A vector of integers, one for each lane.
    pub fn lanes_attr(self, lane: impl Fn(i64) -> i64) -> Attr<'c> {
        let count = self.lanes().expect("a vector type") as i64;
        let values: Vec<_> = (0..count).map(|number| self.element().int_attr(lane(number)).0).collect();
        Attr::wrap(unsafe { mlirDenseElementsAttrGet(self.0, count as isize, values.as_ptr()) })
    }

    fn splat(self, scalar: MlirAttribute) -> Attr<'c> {
        Attr::wrap(if self.lanes().is_some() {
            unsafe { mlirDenseElementsAttrSplatGet(self.0, scalar) }
        } else {
            scalar
        })
    }
}

impl<'c> Attr<'c> {
    /// An integer, sign-extended; or the one that fills a vector.
    pub fn as_int(self) -> Option<i64> {
        let scalar = self.unsplat();
        unsafe { mlirAttributeIsAInteger(scalar).then(|| mlirIntegerAttrGetValueInt(scalar)) }
    }

    /// A float; or the one that fills a vector.
    pub fn as_float(self) -> Option<f64> {
        let scalar = self.unsplat();
        unsafe { mlirAttributeIsAFloat(scalar).then(|| mlirFloatAttrGetValueDouble(scalar)) }
    }

    /// A string, or the name in a symbol reference.
    pub fn as_str(self) -> Option<&'c str> {
        if unsafe { mlirAttributeIsAFlatSymbolRef(self.0) } {
            return Some(text(unsafe { mlirFlatSymbolRefAttrGetValue(self.0) }));
        }
        unsafe { mlirAttributeIsAString(self.0).then(|| text(mlirStringAttrGetValue(self.0))) }
    }

    pub fn as_type(self) -> Option<Type<'c>> {
        unsafe { mlirAttributeIsAType(self.0).then(|| Type::wrap(mlirTypeAttrGetValue(self.0))) }
    }

    /// A dense array of `i32` or `i64`.
    pub fn as_ints(self) -> Option<Vec<i64>> {
        let positions = || 0..unsafe { mlirDenseArrayGetNumElements(self.0) };
        if unsafe { mlirAttributeIsADenseI32Array(self.0) } {
            return Some(positions().map(|at| unsafe { mlirDenseI32ArrayGetElement(self.0, at) }.into()).collect());
        }
        unsafe { mlirAttributeIsADenseI64Array(self.0) }
            .then(|| positions().map(|at| unsafe { mlirDenseI64ArrayGetElement(self.0, at) }).collect())
    }

    fn unsplat(self) -> MlirAttribute {
        let is_splat = unsafe { mlirAttributeIsADenseElements(self.0) && mlirDenseElementsAttrIsSplat(self.0) };
        if is_splat { unsafe { mlirDenseElementsAttrGetSplatValue(self.0) } } else { self.0 }
    }
}
