//! Safe wrappers of MLIR's C API and of our shim, for all that melior cannot do soundly. No other module has `unsafe`.
//!
//! Every call rests on one invariant: a handle is *live*. It is not null, and what it points to stays allocated for
//! `'c`. Functions that ask for no more become methods through `bind!`. Any other call is an `unsafe` block that names
//! its further precondition.

mod bind;
mod block;
mod create;
mod ffi;
mod module;
mod op;
mod pass;
mod uniqued;
mod value;

use bind::{Argument, Outcome, bind};
pub use block::{Block, Region};
pub use create::OpState;
pub use module::OwnedModule;
pub use op::Op;
pub use pass::{OptionInfo, PassInfo, opt_main, register_pass, register_pipeline};
pub use uniqued::{Attr, Context, Location, MemoryKind, Type};
pub use value::Value;

/// Defines a `Copy` wrapper with the layout of a C handle, which compares by identity.
macro_rules! handle {
    ($(#[$doc:meta])* $name:ident($raw:ty) $(, printed by $print:path)?) => {
        $(#[$doc])*
        #[derive(Clone, Copy)]
        #[repr(transparent)]
        pub struct $name<'c>(pub(super) $raw, std::marker::PhantomData<&'c ()>);

        #[allow(dead_code, reason = "not every kind of handle can be null")]
        impl<'c> $name<'c> {
            pub(super) fn wrap(raw: $raw) -> Self {
                Self::optional(raw).expect(concat!("a null ", stringify!($name)))
            }

            pub(super) fn optional(raw: $raw) -> Option<Self> {
                (!raw.ptr.is_null()).then_some(Self(raw, std::marker::PhantomData))
            }
        }

        impl $crate::sys::Argument<$raw> for $name<'_> {
            fn into_raw(self) -> $raw {
                self.0
            }
        }

        impl $crate::sys::Outcome<$raw> for $name<'_> {
            fn from_raw(raw: $raw) -> Self {
                Self::wrap(raw)
            }
        }

        impl $crate::sys::Outcome<$raw> for Option<$name<'_>> {
            fn from_raw(raw: $raw) -> Self {
                $name::optional(raw)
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
                // SAFETY: the handle is live, and `printed` gives a callback with the output that it expects.
                formatter.write_str(&$crate::sys::ffi::printed(|write, output| unsafe { $print(self.0, write, output) }))
            }
        }

        impl std::fmt::Debug for $name<'_> {
            fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
                std::fmt::Display::fmt(self, formatter)
            }
        })?
    };
}
use handle;

/// IR parsed from a file may hold other bytes than UTF-8.
///
/// # Safety
/// The context of `'c` must own the text, as it does that of names and attributes.
unsafe fn text<'c>(raw: ffi::MlirStringRef) -> &'c str {
    // SAFETY: a context frees nothing before it is dropped.
    std::str::from_utf8(unsafe { ffi::bytes(raw) }).unwrap_or("\u{fffd}")
}

/// Checks a position in a list of `count` things, and converts it for the C API.
fn checked(position: usize, count: usize) -> isize {
    assert!(position < count, "there is no item {position} among {count}");
    position as isize
}
