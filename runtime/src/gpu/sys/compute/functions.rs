//! A table of a driver's functions, which are looked up when the driver is loaded.
//!
//! The vendors' crates supply the signatures, but cannot make the calls. Their status is a closed enum, which a newer
//! driver may overstep, and they panic or fail to link where an older driver lacks a function.

use crate::error::{Error, Result};

/// A function of the driver's, which may be missing.
pub struct Function<F> {
    pub name: &'static str,
    pub pointer: Option<F>,
}

impl<F: Copy> Function<F> {
    pub fn get(&self) -> Result<F> {
        self.pointer.ok_or_else(|| Error::Driver(format!("the driver is too old: it has no {}", self.name)))
    }
}

/// Declares the struct `Functions`. Each of its members returns a status, as a plain number.
///
/// The module must have the vendor's crate as `sys`, and `unsafe fn find<F>(&Library, &str) -> Option<F>`.
macro_rules! functions {
    (extern $abi:literal -> $status:ty; $($name:ident($($ty:ty),*);)*) => {
        #[allow(non_snake_case)]
        struct Functions {
            $($name: super::functions::Function<unsafe extern "C" fn($($ty),*) -> u32>,)*
        }

        // The compiler checks each signature against the crate's. Nothing is linked.
        $(const _: unsafe extern $abi fn($($ty),*) -> $status = sys::$name;)*

        impl Functions {
            unsafe fn bind(library: &libloading::Library) -> Self {
                use super::functions::Function;
                Self { $($name: Function { name: stringify!($name), pointer: find(library, stringify!($name)) },)* }
            }
        }
    };
}

/// Calls one of a vendor's `functions`, and has the vendor `check` the status.
macro_rules! call {
    ($vendor:ident.$name:ident($($argument:expr),*)) => {
        $vendor.functions.$name.get().and_then(|function| $vendor.check(stringify!($name), function($($argument),*)))
    };
}

pub(super) use {call, functions};
