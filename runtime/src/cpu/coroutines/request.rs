//! What a thread of a block asks of the others.

use qd_abi::blocks::Event;

#[derive(Clone, Copy)]
pub struct Request {
    pub event: Event,
    pub site: usize,
    pub value: u64,
    pub position: u64,
}
