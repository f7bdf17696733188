//! Inserts the checks that the module asks for, and drops the others.
//!
//! ```mlir
//! module attributes {qd.check_bounds} {          %inside = 0 <= %i < qd.extent %a[0]
//!   %x = qd.load %a[%i]                    =>    qd.assert %inside, "Out of bound access ..."
//!   qd.assert debug %positive, "..."             %x = qd.load %a[%i]
//! ```
//!
//! With `qd.check_bounds` every index of every access is checked, whatever its memory. Without `qd.debug` the
//! assertions marked `debug` go. The pass runs first, so that a load is checked even if nothing uses it.

use qd_dialect::{Access, Block, Builder, MemoryKind, Op, OpKind, Pass, PassResult, Type, Value, keys, qd};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::support::checks::{Range, all_inside, check, check_indices};

pub const PASS: Pass =
    Pass::new("qd-lower-checks", "Insert the bounds checks asked for, and drop debug assertions", run);

fn run(module: Op) -> PassResult {
    if module.has(keys::CHECK_BOUNDS) {
        let fields = module.children_of_type::<qd::FieldOp>().into_iter();
        let origins = fields.map(|field| (field.sym_name(), field.origin())).collect();
        let mut bounds = Bounds { origins, checked: FxHashSet::default() };
        Access::all_in(module).into_iter().for_each(|access| bounds.check(access));
    }
    if !module.has(keys::DEBUG) {
        module.find_all::<qd::AssertOp>().into_iter().filter(|check| check.debug()).for_each(|check| check.erase());
    }
    Ok(())
}

struct Bounds<'c> {
    /// The first index of each axis of each field.
    origins: FxHashMap<&'c str, Vec<i64>>,
    /// The memories and indices that each block has checked. The components of an element share one check.
    checked: FxHashSet<(Block<'c>, Value<'c>, Vec<Value<'c>>)>,
}

impl<'c> Bounds<'c> {
    /// The leading indices of an access choose an element of an array, and the rest a component of that.
    fn check(&mut self, access: Access<'c>) {
        let (b, memory, indices) = (Builder::before(access.op), access.memory(), access.indices());
        let has_known_bounds = match memory.ty().memory_kind() {
            Some(MemoryKind::Buffer) => false,
            Some(MemoryKind::View) => memory.comes_from(OpKind::QdView),
            _ => true,
        };
        if !has_known_bounds {
            return;
        }
        let shape = memory.ty().shape();
        let origin = memory.symbol().and_then(|symbol| self.origins.get(symbol)).map_or(&[][..], Vec::as_slice);
        let axes = origin.len().max(shape.iter().filter(|&&size| size == Type::DYNAMIC).count());
        let ranges = |axes: std::ops::Range<usize>| axes.map(|axis| range(b, memory, origin, axis)).collect::<Vec<_>>();

        if axes > 0 && self.checked.insert((b.block(), memory, indices[..axes].to_vec())) {
            check_element(b, memory, &indices[..axes], &ranges(0..axes));
        }
        let is_known_inside =
            |axis: usize| indices[axis].as_int().is_some_and(|index| (0..shape[axis]).contains(&index));
        if !(axes..shape.len()).all(is_known_inside) {
            let what = if memory.comes_from(OpKind::QdShared) { "a shared array" } else { "a vector or matrix" };
            check_indices(b, what, &indices[axes..], &ranges(axes..shape.len()));
        }
    }
}

fn range<'c>(b: Builder<'c>, memory: Value<'c>, origin: &[i64], axis: usize) -> Range<'c> {
    let (first, size) = (origin.get(axis).copied().unwrap_or(0), memory.ty().shape()[axis]);
    let end = match memory.defining_op::<qd::ViewOp>() {
        _ if size != Type::DYNAMIC => b.i32(first + size),
        Some(view) => view.size(),
        None => b.extent(memory, axis),
    };
    (b.i32(first), end)
}

fn check_element<'c>(b: Builder<'c>, memory: Value<'c>, indices: &[Value<'c>], ranges: &[Range<'c>]) {
    if let Some(view) = memory.defining_op::<qd::ViewOp>() {
        let detail = "got index {index} (offset={offset}, size={end})";
        let values = [indices[0], view.offset(), view.size()];
        return check(b, all_inside(b, indices, ranges), "BufferView Out Of Range", detail, &values);
    }
    // The front end makes a symbol unique with a `$` and a number. It calls a field that has no name `field`.
    let name = match memory.symbol().and_then(|symbol| symbol.split('$').next()) {
        Some("field") | None => "a field",
        Some(name) => name,
    };
    check_indices(b, name, indices, ranges);
}
