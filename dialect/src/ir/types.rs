use super::{bind, handle};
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
        // SAFETY: the context is live, and a width is only stored.
        Type::wrap(unsafe { mlirIntegerTypeGet(self.0, bits) })
    }

    pub fn float(self, bits: u32) -> Type<'c> {
        let get = match bits {
            16 => mlirF16TypeGet,
            32 => mlirF32TypeGet,
            64 => mlirF64TypeGet,
            _ => panic!("no float has {bits} bits"),
        };
        // SAFETY: each needs only a live context.
        Type::wrap(unsafe { get(self.0) })
    }

    /// `!llvm.ptr`.
    pub fn pointer(self) -> Type<'c> {
        // SAFETY: the type's dialect is loaded first. Every context here has it in its registry.
        Type::wrap(unsafe {
            mlirContextGetOrLoadDialect(self.0, string_ref("llvm"));
            mlirLLVMPointerTypeGet(self.0, 0)
        })
    }

    pub fn function(self, inputs: &[Type<'c>], results: &[Type<'c>]) -> Type<'c> {
        let list = |types: &[Type]| (types.len() as isize, types.as_ptr().cast());
        let (inputs, results) = (list(inputs), list(results));
        // SAFETY: a `Type` has the layout of the C handle, and each list comes with its length.
        Type::wrap(unsafe { mlirFunctionTypeGet(self.0, inputs.0, inputs.1, results.0, results.1) })
    }

    pub fn parse_type(self, text: &str) -> Type<'c> {
        // SAFETY: the parser reads the byte after the text, which is a zero.
        Type::wrap(unsafe { mlirTypeParseGet(self.0, string_ref(&format!("{text}\0")[..text.len()])) })
    }
}

impl<'c> Type<'c> {
    /// The size of a dimension that is only known at run time.
    pub const DYNAMIC: i64 = i64::MIN;

    bind! {
        pub fn context(self) -> Context<'c> = mlirTypeGetContext;
        fn is_vector(self) -> bool = mlirTypeIsAVector;
        fn is_function(self) -> bool = mlirTypeIsAFunction;
        fn is_scalar_float(self) -> bool = mlirTypeIsAFloat;
        fn is_scalar_int(self) -> bool = mlirTypeIsAInteger;
    }

    /// Memory of this shape, with `self` as its element type.
    pub fn memory(self, kind: MemoryKind, shape: &[i64]) -> Self {
        // SAFETY: the shape has this length and is copied. Every context here has loaded `qd`.
        Self::wrap(unsafe { qdMemoryTypeGet(kind as i32, shape.len() as isize, shape.as_ptr(), self.0) })
    }

    pub fn vector(self, lanes: usize) -> Self {
        assert!(lanes > 0 && !self.is_shaped(), "there is no vector of {lanes} {self}");
        // SAFETY: the shape is one positive size, and is copied.
        Self::wrap(unsafe { mlirVectorTypeGet(1, &(lanes as i64), self.0) })
    }

    pub fn memory_kind(self) -> Option<MemoryKind> {
        use MemoryKind::*;
        // SAFETY: it takes any live type.
        [Ndarray, Field, Local, Buffer, View].get(unsafe { qdMemoryTypeKind(self.0) } as usize).copied()
    }

    /// The dimensions of a memory or a vector; none for a scalar.
    pub fn shape(self) -> Vec<i64> {
        if !self.is_shaped() {
            return Vec::new();
        }
        // SAFETY: the type has a rank, and each axis is below it.
        unsafe {
            (0..mlirShapedTypeGetRank(self.0) as isize).map(|axis| mlirShapedTypeGetDimSize(self.0, axis)).collect()
        }
    }

    /// The length of a vector.
    pub fn lanes(self) -> Option<usize> {
        self.is_vector().then(|| self.shape().iter().product::<i64>() as usize)
    }

    /// The element type of a memory or a vector; a scalar type is its own.
    pub fn element(self) -> Self {
        // SAFETY: only a shaped type is asked for its element.
        if self.is_shaped() { Self::wrap(unsafe { mlirShapedTypeGetElementType(self.0) }) } else { self }
    }

    /// `element`, with as many lanes as `self` has.
    pub fn with_element(self, element: Self) -> Self {
        self.lanes().map_or(element, |lanes| element.vector(lanes))
    }

    /// Whether the elements are floats.
    pub fn is_float(self) -> bool {
        self.element().is_scalar_float()
    }

    /// Whether the elements are integers.
    pub fn is_int(self) -> bool {
        self.element().is_scalar_int()
    }

    /// The width of an element.
    pub fn bits(self) -> u32 {
        if self.is_float() {
            // SAFETY: the element is a float.
            return unsafe { mlirFloatTypeGetWidth(self.element().0) };
        }
        assert!(self.is_int(), "{self} has no width");
        // SAFETY: the element is an integer.
        unsafe { mlirIntegerTypeGetWidth(self.element().0) }
    }

    /// The bytes that an element takes in memory.
    pub fn bytes(self) -> i64 {
        self.bits().div_ceil(8).into()
    }

    /// The result types of a function type.
    pub fn results(self) -> Vec<Self> {
        assert!(self.is_function());
        // SAFETY: it is a function type.
        let count = unsafe { mlirFunctionTypeGetNumResults(self.0) };
        // SAFETY: each position is below the count.
        (0..count).map(|position| Self::wrap(unsafe { mlirFunctionTypeGetResult(self.0, position) })).collect()
    }

    fn is_shaped(self) -> bool {
        // SAFETY: only a shaped type is asked whether it has a rank.
        unsafe { mlirTypeIsAShaped(self.0) && mlirShapedTypeHasRank(self.0) }
    }
}
