//! Builtin types, attributes and locations, through melior.

mod attributes;
mod locations;
mod types;

pub use attributes::FastMath;
pub use locations::Frame;

/// Hands MLIR's parser a text that is followed by a zero, as it reads the byte after the end.
fn terminated<T>(text: &str, parse: impl FnOnce(&str) -> Option<T>) -> Option<T> {
    parse(&format!("{text}\0")[..text.len()])
}
