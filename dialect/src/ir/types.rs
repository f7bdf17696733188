use super::handle;
use crate::ffi::*;

handle! {
    /// Makes types, attributes and locations.
    Context(MlirContext)
}

handle! {
    /// The type of a value.
    Type(MlirType), printed by mlirTypePrint
}

/// The memory types of the dialect.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MemoryKind {
    Ndarray,
    Field,
    Local,
    Buffer,
    View,
}

impl<'c> Context<'c> {
    pub fn int(self, bits: u32) -> Type<'c> {
        Type::wrap(unsafe { mlirIntegerTypeGet(self.0, bits) })
    }

    pub fn float(self, bits: u32) -> Type<'c> {
        Type::wrap(match bits {
            16 => unsafe { mlirF16TypeGet(self.0) },
            32 => unsafe { mlirF32TypeGet(self.0) },
            64 => unsafe { mlirF64TypeGet(self.0) },
            _ => panic!("no float has {bits} bits"),
        })
    }

    /// `!llvm.ptr`.
    pub fn pointer(self) -> Type<'c> {
        Type::wrap(unsafe { mlirLLVMPointerTypeGet(self.0, 0) })
    }

    pub fn function(self, inputs: &[Type<'c>], results: &[Type<'c>]) -> Type<'c> {
        let list = |types: &[Type]| (types.len() as isize, types.as_ptr().cast());
        let (inputs, results) = (list(inputs), list(results));
        Type::wrap(unsafe { mlirFunctionTypeGet(self.0, inputs.0, inputs.1, results.0, results.1) })
    }

    pub fn parse_type(self, text: &str) -> Type<'c> {
        Type::wrap(unsafe { mlirTypeParseGet(self.0, string_ref(&format!("{text}\0")[..text.len()])) })
    }
}

impl<'c> Type<'c> {
    /// The size of a dimension that is only known at run time.
    pub const DYNAMIC: i64 = i64::MIN;

    pub fn context(self) -> Context<'c> {
        Context::wrap(unsafe { mlirTypeGetContext(self.0) })
    }

    /// Memory of this shape, with `self` as its element type.
    pub fn memory(self, kind: MemoryKind, shape: &[i64]) -> Self {
        Self::wrap(unsafe { qdMemoryTypeGet(kind as i32, shape.len() as isize, shape.as_ptr(), self.0) })
    }

    pub fn vector(self, lanes: usize) -> Self {
        Self::wrap(unsafe { mlirVectorTypeGet(1, &(lanes as i64), self.0) })
    }

    pub fn memory_kind(self) -> Option<MemoryKind> {
        use MemoryKind::*;
        [Ndarray, Field, Local, Buffer, View].get(unsafe { qdMemoryTypeKind(self.0) } as usize).copied()
    }

    /// The dimensions of a memory or a vector; none for a scalar.
    pub fn shape(self) -> Vec<i64> {
        if !self.is_shaped() {
            return Vec::new();
        }
        let rank = unsafe { mlirShapedTypeGetRank(self.0) };
        (0..rank as isize).map(|axis| unsafe { mlirShapedTypeGetDimSize(self.0, axis) }).collect()
    }

    /// The length of a vector.
    pub fn lanes(self) -> Option<usize> {
        unsafe { mlirTypeIsAVector(self.0) }.then(|| self.shape().iter().product::<i64>() as usize)
    }

    /// The element type of a memory or a vector; a scalar type is its own.
    pub fn element(self) -> Self {
        if self.is_shaped() { Self::wrap(unsafe { mlirShapedTypeGetElementType(self.0) }) } else { self }
    }

    /// `element`, with as many lanes as `self` has.
    pub fn with_element(self, element: Self) -> Self {
        self.lanes().map_or(element, |lanes| element.vector(lanes))
    }

    /// Whether the elements are floats.
    pub fn is_float(self) -> bool {
        unsafe { mlirTypeIsAFloat(self.element().0) }
    }

    /// Whether the elements are integers.
    pub fn is_int(self) -> bool {
        unsafe { mlirTypeIsAInteger(self.element().0) }
    }

    /// The width of an element.
    pub fn bits(self) -> u32 {
        if self.is_float() {
            return unsafe { mlirFloatTypeGetWidth(self.element().0) };
        }
        assert!(self.is_int(), "{self} has no width");
        unsafe { mlirIntegerTypeGetWidth(self.element().0) }
    }

    /// The bytes that an element takes in memory.
    pub fn bytes(self) -> i64 {
        self.bits().div_ceil(8).into()
    }

    /// The result types of a function type.
    pub fn results(self) -> Vec<Self> {
        assert!(unsafe { mlirTypeIsAFunction(self.0) });
        let count = unsafe { mlirFunctionTypeGetNumResults(self.0) };
        (0..count).map(|position| Self::wrap(unsafe { mlirFunctionTypeGetResult(self.0, position) })).collect()
    }

    fn is_shaped(self) -> bool {
        unsafe { mlirTypeIsAShaped(self.0) && mlirShapedTypeHasRank(self.0) }
    }
}
