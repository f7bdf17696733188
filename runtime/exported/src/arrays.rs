//! Checks an array against what the code assumes of it, and puts it into the argument block.

use std::ops::Range;

use qd_abi::Scalar;
use qd_abi::arguments::{ArraySlots, NARROW_ELEMENTS};
use qd_abi::signature::{Array, Parameter};
use qd_runtime::{Home, Span};
use smallvec::{SmallVec, smallvec};

use crate::failure::{Result, invalid};

type Sizes = SmallVec<[i64; 8]>;

/// What a `qd_array` says.
pub struct Descriptor<'d> {
    pub address: u64,
    pub dtype: Option<Scalar>,
    pub shape: &'d [i64],
    /// In scalars. `None` for a packed row-major array.
    pub strides: Option<&'d [i64]>,
}

pub fn pack(parameter: &Parameter, assumed: &Array, given: &Descriptor, block: &mut [u64]) -> Result<Span> {
    let Descriptor { address, shape, .. } = *given;
    let name = &parameter.name;
    check_type(parameter, assumed, given)?;

    let too_large = || invalid(format!("{name} does not fit into memory"));
    let Some(row_major) = packed_strides(shape, 0..shape.len()) else { return too_large() };
    let (strides, is_empty) = (given.strides.unwrap_or(&row_major), shape.contains(&0));
    if let Some(order) = assumed.order.as_ref().filter(|_| !is_empty) {
        let Some(wanted) = packed_strides(shape, order.iter().copied().chain(assumed.axes..shape.len())) else {
            return too_large();
        };
        if (0..shape.len()).any(|axis| shape[axis] > 1 && strides[axis] != wanted[axis]) {
            return invalid(format!("{name} has the strides {strides:?}, and the kernel is compiled for {wanted:?}"));
        }
    }

    let scalar_bytes = parameter.dtype.bytes() as u64;
    let memory = if is_empty { Some(address..address) } else { memory_of(address, scalar_bytes, shape, strides) };
    let Some(bytes) = memory else { return too_large() };
    if !is_empty && (address == 0 || address % scalar_bytes != 0) {
        return invalid(format!("the data of {name} is NULL, or is not aligned for its type"));
    }
    if !assumed.wide && bytes.end - bytes.start > NARROW_ELEMENTS * scalar_bytes {
        return invalid(format!("{name} spans more than 2^30 scalars, and the kernel is compiled for fewer"));
    }

    let slots = ArraySlots { address: parameter.slot, axes: assumed.axes };
    block[slots.address] = address;
    (0..assumed.axes).for_each(|axis| block[slots.extent(axis)] = shape[axis] as u64);
    if assumed.order.is_none() {
        strides.iter().enumerate().for_each(|(dimension, &stride)| block[slots.stride(dimension)] = stride as u64);
    }
    Ok(Span { bytes, written: assumed.written, home: Home::Own })
}

/// Refuses a view that reaches outside its array. The block must hold every parameter.
pub fn check_view(parameter: &Parameter, block: &[u64]) -> Result<()> {
    let is_view = parameter.array.as_ref().is_some_and(|array| array.is_view);
    let after_array = &block[parameter.slot + parameter.slot_count()..];
    let (true, &[offset, size, ..]) = (is_view, after_array) else { return Ok(()) };
    let [offset, size] = [offset, size].map(|slot| i64::from(slot as i32));
    let length = block[ArraySlots { address: parameter.slot, axes: 1 }.extent(0)] as i64;
    if offset < 0 || size < 0 || offset + size > length {
        let name = &parameter.name;
        return invalid(format!(
            "{name} has {length} elements, and its view has the offset {offset} and the size {size}"
        ));
    }
    Ok(())
}

fn check_type(Parameter { name, dtype, .. }: &Parameter, assumed: &Array, given: &Descriptor) -> Result<()> {
    let shape = given.shape;
    if given.dtype != Some(*dtype) {
        return invalid(format!("{name} must hold {dtype}, and not {}", given.dtype.map_or("unknown", Scalar::name)));
    }
    let has_element = shape.get(assumed.axes..).is_some_and(|element| element.iter().eq(&assumed.element));
    if !has_element || (assumed.thin && shape[..assumed.axes].last() != Some(&1)) {
        let mut sizes = vec!["any".to_owned(); assumed.axes];
        sizes.last_mut().into_iter().filter(|_| assumed.thin).for_each(|last| *last = "1".into());
        sizes.extend(assumed.element.iter().map(i64::to_string));
        return invalid(format!("{name} must have the shape [{}], and not {shape:?}", sizes.join(", ")));
    }
    if shape.iter().any(|&size| !(0..=i32::MAX.into()).contains(&size)) {
        return invalid(format!("{name} has the shape {shape:?}, with a size that is negative or exceeds i32"));
    }
    Ok(())
}

/// The strides without gaps, for dimensions that lie in this order, outermost first. `None` if they overflow.
fn packed_strides(shape: &[i64], order: impl DoubleEndedIterator<Item = usize>) -> Option<Sizes> {
    let (mut strides, mut next): (Sizes, i64) = (smallvec![0; shape.len()], 1);
    for dimension in order.rev() {
        strides[dimension] = next;
        next = next.checked_mul(shape[dimension])?;
    }
    Some(strides)
}

/// The addresses that an array with elements covers. `None` if they overflow.
fn memory_of(address: u64, scalar_bytes: u64, shape: &[i64], strides: &[i64]) -> Option<Range<u64>> {
    let mut bytes = address..address.checked_add(scalar_bytes)?;
    for (&size, &stride) in shape.iter().zip(strides) {
        let reach = stride.checked_mul(size - 1)?.checked_mul(scalar_bytes as i64)?;
        let end = if reach < 0 { &mut bytes.start } else { &mut bytes.end };
        *end = end.checked_add_signed(reach)?;
    }
    Some(bytes)
}
