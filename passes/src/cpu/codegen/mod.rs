//! From the LLVM dialect to an artefact. Pieces are compiled on several threads, cached one by one, and may get quick
//! code before their optimised code.

pub mod background;
mod code;
mod emit;
mod piece;

pub use code::{Code, ObjectCache, Tiers};
pub use emit::{assembly, optimised_ir};
pub use piece::Object;
