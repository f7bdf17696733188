//! Makes the checks that the module asks for, and drops the others.
//!
//! With `qd.check_bounds` every index of every access is checked, whatever its memory. Without `qd.debug` the
//! assertions marked `debug` go. It runs first, so that a load is checked even if nothing uses it.

use qd_abi::blocks::Site;
use qd_abi::control::{Report, check_message};
use qd_dialect::{Access, Block, Builder, Compare, Location, MemoryKind, Op, Pass, PassResult, Type, Value};
use rustc_hash::{FxHashMap, FxHashSet};

use super::{CHECK_BOUNDS, DEBUG};

pub const PASS: Pass = Pass { name: "qd-lower-checks", summary: "Insert the checks asked for, and drop the rest", run };

fn run(module: Op) -> PassResult {
    if module.has(CHECK_BOUNDS) {
        let origin = |field: Op<'_>| (field.str("sym_name").to_owned(), field.ints("origin"));
        let mut bounds = Bounds {
            origins: module.children("qd.field").into_iter().map(origin).collect(),
            done: FxHashSet::default(),
        };
        Access::all_in(module).into_iter().for_each(|access| bounds.check(access));
    }
    if !module.has(DEBUG) {
        module.find("qd.assert").into_iter().filter(|check| check.has("debug")).for_each(Op::erase);
    }
    Ok(())
}

struct Bounds<'c> {
    origins: FxHashMap<String, Vec<i64>>,
    /// The memories and indices that each block has checked. The components of an element share one check.
    done: FxHashSet<(Block<'c>, Value<'c>, Vec<Value<'c>>)>,
}

impl<'c> Bounds<'c> {
    fn check(&mut self, access: Access<'c>) {
        let (b, memory, indices) = (Builder::before(access.op), access.memory(), access.indices());
        let (shape, kind) = (memory.ty().shape(), memory.ty().memory_kind());
        let symbol = memory.symbol();
        let origin = symbol.and_then(|symbol| self.origins.get(symbol)).cloned().unwrap_or_default();
        let axes = origin.len().max(shape.iter().filter(|&&size| size == Type::DYNAMIC).count());
        if kind == Some(MemoryKind::Buffer)
            || (kind == Some(MemoryKind::View) && memory.defined_by("qd.view").is_none())
        {
            return;
        }
        let range = |axis: usize| {
            let first = origin.get(axis).copied().unwrap_or(0);
            let end = match memory.defined_by("qd.view") {
                _ if shape[axis] != Type::DYNAMIC => b.i32(first + shape[axis]),
                Some(view) => view.operand(2),
                None => b.extent(memory, axis),
            };
            (b.i32(first), end)
        };
        if axes > 0 && self.done.insert((b.block(), memory, indices[..axes].to_vec())) {
            let ranges: Vec<_> = (0..axes).map(range).collect();
            match (memory.defined_by("qd.view"), symbol) {
                (Some(view), _) => {
                    let values = [indices[0], view.operand(1), view.operand(2)];
                    let detail = "got index {index} (offset={offset}, size={end})";
                    check(b, all_inside(b, &indices, &ranges), "BufferView Out Of Range", detail, &values);
                }
                (None, Some(name)) if kind == Some(MemoryKind::Ndarray) => {
                    check_indices(b, name.split('$').next().unwrap_or(name), &indices[..axes], &ranges);
                }
                _ => check_indices(b, "a field", &indices[..axes], &ranges),
            }
        }
        let is_known = |axis: usize| indices[axis].as_int().is_some_and(|index| (0..shape[axis]).contains(&index));
        if !(axes..shape.len()).all(is_known) {
            check_indices(
                b,
                if memory.defined_by("qd.shared").is_some() { "a shared array" } else { "a vector or matrix" },
                &indices[axes..],
                &(axes..shape.len()).map(range).collect::<Vec<_>>(),
            );
        }
    }
}

fn all_inside<'c>(b: Builder<'c>, indices: &[Value<'c>], ranges: &[(Value<'c>, Value<'c>)]) -> Value<'c> {
    indices.iter().zip(ranges).fold(b.bool(true), |all, (&index, &(first, end))| {
        let is = |how, limit| b.compare(how, index, b.resize(limit, index.ty().bits(), true));
        b.and(all, b.and(is(Compare::Ge, first), is(Compare::Lt, end)))
    })
}

/// Ends the launch unless each index lies in its range. `what` names the memory in the message.
pub fn check_indices<'c>(b: Builder<'c>, what: &str, indices: &[Value<'c>], ranges: &[(Value<'c>, Value<'c>)]) {
    let list = |item: &str| vec![item; indices.len()].join(", ");
    let detail = format!(
        "got index [{}] for {}, which spans [{}]",
        list("{index}"),
        what.replace(['{', '}'], ""),
        list("{first}:{end}")
    );
    let values: Vec<_> = indices.iter().copied().chain(ranges.iter().flat_map(|&(first, end)| [first, end])).collect();
    check(b, all_inside(b, indices, ranges), "Out of bound access", &detail, &values);
}

/// Ends the launch unless a condition holds. Each `{name}` in the detail stands for the next of the integers.
pub fn check<'c>(b: Builder<'c>, holds: Value<'c>, title: &str, detail: &str, values: &[Value<'c>]) {
    let message = check_message(title, detail, values.iter().map(|value| value.ty().bits()));
    b.op("qd.assert").string("message", &message).operands(&[holds]).operands(values).build();
}

/// The text that a `qd.assert` hands to the runtime when it fails.
pub fn report_of(check: Op) -> String {
    Report { message: check.str("message").to_owned(), frames: site_of(check.location()) }.to_json()
}

/// A call chain in the form that the runtime reports.
pub fn site_of(location: Location) -> Site {
    location.frames().into_iter().map(|frame| (frame.function.to_owned(), frame.file.to_owned(), frame.line)).collect()
}
