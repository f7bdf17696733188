//! The handles that other libraries give for their streams.

use qd_runtime::ForeignStream;

pub fn foreign_stream(handle: usize) -> ForeignStream {
    // SAFETY: it is taken on trust, as the address in a DLPack capsule is. `Stream.wrap` has it from its owner, and keeps
    // that alive.
    unsafe { ForeignStream::new(handle) }
}
