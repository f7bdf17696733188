//! Methods that are one call into the C API.

use super::ffi::{MlirStringRef, string_ref};

/// Defines methods from functions whose only precondition is that their handles are live, and that keep no string.
///
/// To list a function is to vouch for that. One that takes a position, or casts its handle, needs an `unsafe` block.
macro_rules! bind {
    ($(
        $(#[$doc:meta])*
        $public:vis fn $name:ident(self $(, $argument:ident: $ty:ty)*) $(-> $outcome:ty)? = $call:path;
    )*) => {$(
        $(#[$doc])*
        $public fn $name(self $(, $argument: $ty)*) $(-> $outcome)? {
            // SAFETY: the handles are live, and the strings are borrowed until the call returns.
            super::Outcome::from_raw(unsafe { $call(super::Argument::into_raw(self) $(, super::Argument::into_raw($argument))*) })
        }
    )*};
}
pub(super) use bind;

/// What a bound method may take. There is no way to pass a pointer or a position.
pub trait Argument<Raw> {
    fn into_raw(self) -> Raw;
}

impl Argument<MlirStringRef> for &str {
    fn into_raw(self) -> MlirStringRef {
        string_ref(self)
    }
}

/// What a bound method may return. A null handle is `None`, or else a panic.
pub trait Outcome<Raw> {
    fn from_raw(raw: Raw) -> Self;
}

impl Outcome<()> for () {
    fn from_raw((): ()) {}
}

impl Outcome<bool> for bool {
    fn from_raw(raw: bool) -> Self {
        raw
    }
}

impl Outcome<u32> for u32 {
    fn from_raw(raw: u32) -> Self {
        raw
    }
}

impl Outcome<isize> for usize {
    fn from_raw(count: isize) -> Self {
        count as usize
    }
}
