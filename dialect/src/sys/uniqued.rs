//! Types, attributes and locations, which a context owns for as long as it lives.
//!
//! That makes melior's types sound for them, so each wraps melior's, and `builtin/` has their methods. Here is only what
//! melior lacks: the types and attributes of `qd`, flags of `arith`, and identity as a hash.

use melior::ContextRef;
use melior::ir::{AttributeLike, TypeLike};

use super::ffi::*;
use super::{Argument, Outcome, bind, text};

/// Makes types, attributes and locations.
#[derive(Clone, Copy)]
pub struct Context<'c>(ContextRef<'c>);

/// Melior's form of a context that lives for `'c`, lent for the shorter time `'a`.
pub(crate) struct Lent<'a, 'c>(&'a melior::Context, std::marker::PhantomData<&'a &'c ()>);

impl<'a> Lent<'a, '_> {
    pub(crate) fn get(self) -> &'a melior::Context {
        self.0
    }
}

impl<'c> Context<'c> {
    pub(crate) fn of(context: ContextRef<'c>) -> Self {
        Self(context)
    }

    /// Lends melior's form of the context to one of its constructors.
    pub(crate) fn with<T>(self, construct: impl FnOnce(&melior::Context) -> T) -> T {
        // SAFETY: the reference points into `self`, and the signature keeps it from outliving this call.
        construct(unsafe { self.0.to_ref() })
    }
}

impl Argument<MlirContext> for Context<'_> {
    fn into_raw(self) -> MlirContext {
        self.with(melior::Context::to_raw)
    }
}

impl Outcome<MlirContext> for Context<'_> {
    fn from_raw(raw: MlirContext) -> Self {
        // SAFETY: a context that a live handle gives is alive for as long as that is.
        Self(unsafe { ContextRef::from_raw(raw) })
    }
}

macro_rules! uniqued {
    ($(#[$doc:meta])* $name:ident($inner:ident, $raw:ty), made with $with:ident) => {
        $(#[$doc])*
        #[derive(Clone, Copy)]
        pub struct $name<'c>(pub(crate) melior::ir::$inner<'c>);

        impl<'c> Context<'c> {
            /// Calls one of melior's constructors, and gives its result the lifetime of the context.
            pub(crate) fn $with(
                self,
                construct: impl for<'a> FnOnce(Lent<'a, 'c>) -> melior::ir::$inner<'a>,
            ) -> $name<'c> {
                $name::from_raw(self.with(|context| construct(Lent(context, std::marker::PhantomData)).to_raw()))
            }
        }

        impl Argument<$raw> for $name<'_> {
            fn into_raw(self) -> $raw {
                self.0.to_raw()
            }
        }

        impl Outcome<$raw> for $name<'_> {
            fn from_raw(raw: $raw) -> Self {
                assert!(!raw.ptr.is_null(), concat!("a null ", stringify!($name)));
                // SAFETY: it is not null, and a context frees nothing before it is dropped.
                Self(unsafe { melior::ir::$inner::from_raw(raw) })
            }
        }

        impl Outcome<$raw> for Option<$name<'_>> {
            fn from_raw(raw: $raw) -> Self {
                (!raw.ptr.is_null()).then(|| $name::from_raw(raw))
            }
        }

        impl PartialEq for $name<'_> {
            fn eq(&self, other: &Self) -> bool {
                self.into_raw().ptr == other.into_raw().ptr
            }
        }

        impl Eq for $name<'_> {}

        impl std::hash::Hash for $name<'_> {
            fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
                self.into_raw().ptr.hash(state);
            }
        }

        impl std::fmt::Display for $name<'_> {
            fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
                std::fmt::Display::fmt(&self.0, formatter)
            }
        }

        impl std::fmt::Debug for $name<'_> {
            fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
                std::fmt::Display::fmt(self, formatter)
            }
        }
    };
}

uniqued! {
    /// The type of a value.
    Type(Type, MlirType), made with make_type
}

uniqued! {
    /// Constant data on an op.
    Attr(Attribute, MlirAttribute), made with make_attr
}

uniqued! {
    /// Where in the user's source an op comes from, with the calls that led there.
    Location(Location, MlirLocation), made with make_location
}

/// The memory types of the dialect, as `qdMemoryTypeGet` numbers them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MemoryKind {
    Ndarray,
    Field,
    Local,
    Buffer,
    View,
}

impl<'c> Type<'c> {
    /// Memory of this shape, with `self` as its element type.
    pub fn memory(self, kind: MemoryKind, shape: &[i64]) -> Self {
        // SAFETY: the shape has this length and is copied. Every context here has loaded `qd`.
        Self::from_raw(unsafe { qdMemoryTypeGet(kind as i32, shape.len() as isize, shape.as_ptr(), self.into_raw()) })
    }

    pub fn memory_kind(self) -> Option<MemoryKind> {
        use MemoryKind::*;
        // SAFETY: it takes any live type.
        [Ndarray, Field, Local, Buffer, View].get(unsafe { qdMemoryTypeKind(self.into_raw()) } as usize).copied()
    }

    /// The dimensions and the element type of a memory or a vector. Melior has these only for builtin types.
    pub(crate) fn shaped(self) -> Option<(impl Iterator<Item = i64>, Self)> {
        let raw = self.into_raw();
        // SAFETY: only a shaped type is asked for its rank and its element, and each axis is below the rank.
        unsafe {
            (mlirTypeIsAShaped(raw) && mlirShapedTypeHasRank(raw)).then(|| {
                let size = move |axis| mlirShapedTypeGetDimSize(raw, axis);
                ((0..mlirShapedTypeGetRank(raw) as isize).map(size), Self::from_raw(mlirShapedTypeGetElementType(raw)))
            })
        }
    }
}

impl<'c> Context<'c> {
    bind! {
        pub fn no_signed_wrap(self) -> Attr<'c> = qdNoSignedWrapAttrGet;
    }

    pub(crate) fn fast_math_bits(self, flags: u32) -> Attr<'c> {
        // SAFETY: the flags are only stored. Every context here has loaded `arith`.
        Attr::from_raw(unsafe { qdFastMathAttrGet(self.into_raw(), flags) })
    }
}

impl<'c> Attr<'c> {
    /// A string, or the name in a symbol reference. Melior's getters panic on one that is empty or not UTF-8.
    pub fn as_str(self) -> Option<&'c str> {
        let value = match self.0 {
            attr if attr.is_string() => mlirStringAttrGetValue,
            attr if attr.is_flat_symbol_ref() => mlirFlatSymbolRefAttrGetValue,
            _ => return None,
        };
        // SAFETY: the attribute is of the getter's kind, and the context owns its text.
        Some(unsafe { text(value(self.into_raw())) })
    }

    /// The parameters as an array, if this is the `qd` attribute that has this name.
    pub(crate) fn parameters(self, name: &str) -> Option<Self> {
        // SAFETY: it takes any live attribute, and only reads the name.
        Outcome::from_raw(unsafe { qdAttrGetParameters(string_ref(name), self.into_raw()) })
    }

    /// The reverse. Only generated code calls it.
    pub(crate) fn from_parameters(name: &str, parameters: Self) -> Self {
        // SAFETY: the caller is generated from the same ODS as the class, so it gives each parameter, in its form.
        Self::from_raw(unsafe { qdAttrFromParameters(string_ref(name), parameters.into_raw()) })
    }
}

impl<'c> Location<'c> {
    /// The text of an identifier in a location. Melior lends it only for as long as the identifier's handle.
    pub(crate) fn text_of(identifier: melior::ir::Identifier<'c>) -> &'c str {
        // SAFETY: the context owns identifiers.
        unsafe { text(mlirIdentifierStr(identifier.to_raw())) }
    }

    pub(crate) fn emit_error(self, message: &str) {
        let message = std::ffi::CString::new(message.replace('\0', " ")).unwrap_or_default();
        // SAFETY: the location is live, and the message ends in a zero.
        unsafe { mlirEmitError(self.into_raw(), message.as_ptr()) }
    }

    bind! {
        pub(crate) fn emit_remark(self, message: &str) = qdEmitRemark;
    }
}
