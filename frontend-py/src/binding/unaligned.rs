//! Points a launch at aligned copies of the NumPy arrays that are not aligned. `_containers/alignment.py` makes them.

use pyo3::prelude::*;
use qd_runtime::Home;

use super::node::Packed;
use crate::bridge::Bridge;

/// A copy: its address, its strides in elements, and the ends of its memory.
type Placed = (u64, Vec<i64>, u64, u64);

/// `packed` then keeps the copies, and writes them back after the launch.
pub fn substitute<'py>(py: Python<'py>, packed: &mut Packed<'py>) -> PyResult<()> {
    if packed.foreign.iter().all(|(view, _)| view.is_aligned()) {
        return Ok(());
    }
    let span_of = |slot: usize| packed.spans.iter().position(|span| span.home == Home::Host { slot });
    let on_host: Vec<_> = packed
        .foreign
        .iter()
        .filter_map(|(view, slots)| Some((view.numpy()?, *slots, span_of(slots.address)?)))
        .collect();
    let arguments: Vec<_> = on_host.iter().map(|(array, _, span)| (array, packed.spans[*span].written)).collect();
    let copies = Bridge::get(py)?.call(py, "AlignedCopies", (arguments,))?;
    for ((_, slots, span), placed) in on_host.iter().zip(copies.getattr("placed")?.extract::<Vec<Option<Placed>>>()?) {
        let Some((address, strides, low, high)) = placed else { continue };
        packed.block[slots.address] = address;
        for (dimension, stride) in strides.into_iter().enumerate() {
            packed.block[slots.stride(dimension)] = stride as u64;
        }
        packed.spans[*span].bytes = low..high;
    }
    packed.written_copies.push(copies);
    Ok(())
}
