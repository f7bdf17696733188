//! The C library's `snprintf`, for one number.

use std::ffi::{CString, c_char};

#[derive(Clone, Copy)]
pub enum Number {
    Real(f64),
    Bits(u64),
}

/// `layout` has flags, a width and a precision. `None` unless it is only those, and the conversion suits the number.
pub fn format(layout: &str, conversion: char, number: Number) -> Option<String> {
    let (length, conversions) = match number {
        Number::Real(_) => ("", "feEFgG"),
        Number::Bits(_) => ("ll", "diuoxX"),
    };
    let is_valid = conversions.contains(conversion) && layout.chars().all(|letter| "-+ #.0123456789".contains(letter));
    let format = CString::new(format!("%{layout}{length}{conversion}")).ok().filter(|_| is_valid)?;
    let write = |room: &mut [u8]| {
        let (start, bytes) = (room.as_mut_ptr().cast::<c_char>(), room.len());
        // SAFETY: the format takes one argument of this type, and no more than `bytes` are written.
        let needed = unsafe {
            match number {
                Number::Real(value) => libc::snprintf(start, bytes, format.as_ptr(), value),
                Number::Bits(value) => libc::snprintf(start, bytes, format.as_ptr(), value),
            }
        };
        usize::try_from(needed).ok()
    };
    let mut text = vec![0; write(&mut [])? + 1];
    let length = write(&mut text)?;
    Some(String::from_utf8_lossy(&text[..length]).into_owned())
}
