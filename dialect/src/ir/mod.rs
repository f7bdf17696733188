//! Handles to IR.
//!
//! Every call into the C API here rests on one invariant: a handle is not null, and what it points to stays allocated
//! for `'c`. Any other precondition is asserted just before the call.
#![allow(clippy::undocumented_unsafe_blocks, reason = "they share the invariant above")]

mod attribute;
mod block;
mod location;
mod op;
mod types;
mod value;

pub use attribute::Attr;
pub use block::{Block, Region};
pub use location::{Frame, Location};
pub use op::Op;
pub(crate) use op::free_erased;
pub use types::{Context, MemoryKind, Type};
pub use value::Value;

/// Defines a `Copy` wrapper with the layout of a C handle, which compares by identity.
macro_rules! handle {
    ($(#[$doc:meta])* $name:ident($raw:ty) $(, printed by $print:path)?) => {
        $(#[$doc])*
        #[derive(Clone, Copy)]
        #[repr(transparent)]
        pub struct $name<'c>(pub(crate) $raw, std::marker::PhantomData<&'c ()>);

        #[allow(dead_code, reason = "not every kind of handle can be null")]
        impl<'c> $name<'c> {
            pub(crate) fn wrap(raw: $raw) -> Self {
                Self::optional(raw).expect(concat!("a null ", stringify!($name)))
            }

            pub(crate) fn optional(raw: $raw) -> Option<Self> {
                (!raw.ptr.is_null()).then_some(Self(raw, std::marker::PhantomData))
            }
        }

        impl PartialEq for $name<'_> {
            fn eq(&self, other: &Self) -> bool {
                self.0.ptr == other.0.ptr
            }
        }

        impl Eq for $name<'_> {}

        impl std::hash::Hash for $name<'_> {
            fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
                self.0.ptr.hash(state);
            }
        }

        $(impl std::fmt::Display for $name<'_> {
            fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
                formatter.write_str(&crate::ffi::printed(|write, output| unsafe { $print(self.0, write, output) }))
            }
        })?
    };
}
use handle;

/// Text that the context owns. IR parsed from a file may hold other bytes than UTF-8.
fn text<'c>(raw: crate::ffi::MlirStringRef) -> &'c str {
    std::str::from_utf8(unsafe { crate::ffi::bytes(raw) }).unwrap_or("\u{fffd}")
}

/// Checks a position in a list of `count` things, and converts it for the C API.
fn checked(position: usize, count: usize) -> isize {
    assert!(position < count, "there is no item {position} among {count}");
    position as isize
}
