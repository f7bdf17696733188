//! Turns every access into one offset into a flat buffer, and every parameter into slots of the argument block.
//!
//! Offsets have 32 bits where they are known to fit, as gathers then take twice the lanes. A flag is stored as a byte.

use qd_abi::arguments::{ArraySlots, NARROW_ELEMENTS};
use qd_abi::layout::Placement;
use qd_dialect::{Access, Builder, Compare, MemoryKind, Op, Pass, PassResult, Type, Update, Value};
use rustc_hash::FxHashMap;

use super::{Offset, calls};

pub const PASS: Pass =
    Pass::new("qd-lower-layouts", "Lower fields, arrays and trees to flat buffers", run);

/// How the indices of some memory become an offset.
enum Layout {
    RowMajor(Vec<i64>),
    Ndarray { slots: ArraySlots, components: Vec<i64>, order: Vec<i64>, strided: bool },
    Field { origin: Vec<i64>, components: Vec<i64>, placements: Vec<Placement>, scalar_bytes: i64 },
}

/// A parameter or a field.
struct Declaration {
    slot: usize,
    layout: Layout,
    wide: bool,
}

fn run(module: Op) -> PassResult {
    let declarations = declarations(module)?;
    let declaration_of = |memory: Value| memory.symbol().map(|symbol| &declarations[symbol]);
    let ops = module.descendants();
    for &op in &ops {
        let access = Access::of(op).filter(|access| access.memory().ty().memory_kind() != Some(MemoryKind::Buffer));
        let Some(memory) = access.map(Access::memory).or_else(|| op.is("qd.extent").then(|| op.operand(0))) else {
            continue;
        };
        let b = Builder::before(op);
        let offset = match (declaration_of(memory), access) {
            (Some(Declaration { layout: Layout::Ndarray { slots, .. }, .. }), None) => {
                op.replace_with(&[b.slot(slots.extent(op.int("axis") as usize), op.result(0).ty())]);
                continue;
            }
            (Some(declared), Some(access)) => Offset::new(b, declared.wide).of(&declared.layout, &access.indices()),
            (None, Some(access)) if memory.ty().memory_kind() == Some(MemoryKind::Local) => {
                Offset::new(b, false).of(&Layout::RowMajor(memory.ty().shape()), &access.indices())
            }
            _ => return Err(op.failure("an array or a field must come straight from a qd.get")),
        };
        if let Some(access) = access {
            access.redirect(memory, &[offset]);
            store_flags_as_bytes(access);
        }
    }
    for op in ops {
        match op.name() {
            "qd.get" => {
                let (b, ty) = (Builder::before(op), op.result(0).ty());
                let ty = if ty.memory_kind().is_some() { buffer(ty, Type::DYNAMIC) } else { ty };
                op.replace_with(&[b.slot(declarations[op.str("symbol")].slot, ty)]);
            }
            "qd.local" | "qd.scratch" | "qd.shared" => flatten(op.result(0)),
            _ => {}
        }
    }
    for function in calls::functions(module).into_values() {
        function.body(0).arguments().into_iter().for_each(flatten);
        function.set_signature(&function.type_attr("function_type").results());
    }
    for name in ["qd.param", "qd.field", "qd.tree"] {
        module.children(name).into_iter().for_each(Op::erase);
    }
    Ok(())
}

fn buffer(memory: Type, size: i64) -> Type {
    let element = if memory.bits() == 1 { memory.context().int(8) } else { memory.element() };
    element.memory(MemoryKind::Buffer, &[size])
}

fn flatten(value: Value) {
    if value.ty().memory_kind() == Some(MemoryKind::Local) {
        value.set_type(buffer(value.ty(), value.ty().shape().iter().product()));
    }
}

/// Makes an access to flags work on bytes. Its memory must still have its old type.
pub fn store_flags_as_bytes(access: Access) {
    let (op, b) = (access.op, Builder::before(access.op));
    if access.memory().ty().bits() != 1 {
        return;
    }
    // On one bit a sum wraps, and a set bit is the signed number -1.
    let on_bytes = match access.update() {
        Some(Update::Add) => Some(Update::Xor),
        Some(Update::Min) => Some(Update::Or),
        Some(Update::Max) => Some(Update::And),
        _ => None,
    };
    if let Some(update) = on_bytes {
        op.set_attr("update", b.context().int(32).int_attr(update as i64));
    }
    for (position, flag) in access.values().into_iter().enumerate() {
        op.set_operand(position, b.resize(flag, 8, false));
    }
    if let Some(&byte) = op.results().first() {
        let users = byte.uses();
        byte.set_type(b.context().int(8));
        let flag = Builder::after(op).compare_int(Compare::Ne, byte, 0);
        users.into_iter().for_each(|(user, position)| user.set_operand(position, flag));
    }
}

fn declarations<'c>(module: Op<'c>) -> PassResult<'c, FxHashMap<&'c str, Declaration>> {
    let mut found = FxHashMap::default();
    for param in module.children("qd.param") {
        let (slot, shape) = (param.int("slot") as usize, param.type_attr("type").shape());
        let axes = shape.iter().filter(|&&size| size == Type::DYNAMIC).count();
        let layout = Layout::Ndarray {
            slots: ArraySlots { address: slot, axes },
            components: shape[axes..].to_vec(),
            order: if param.has("order") { param.ints("order") } else { (0..axes as i64).collect() },
            strided: param.has("strided"),
        };
        found.insert(param.str("sym_name"), Declaration { slot, layout, wide: param.has("wide") });
    }
    let mut places: FxHashMap<&str, Vec<Op>> = FxHashMap::default();
    for place in module.children("qd.tree").into_iter().flat_map(|tree| tree.find("qd.place")) {
        places.entry(place.str("field")).or_default().push(place);
    }
    for field in module.children("qd.field") {
        let name = field.str("sym_name");
        found.insert(name, declare_field(field, places.remove(name).unwrap_or_default())?);
    }
    Ok(found)
}

fn declare_field<'c>(field: Op<'c>, mut places: Vec<Op<'c>>) -> PassResult<'c, Declaration> {
    let (ty, origin) = (field.type_attr("type"), field.ints("origin"));
    let components = ty.shape().split_off(origin.len());
    places.sort_by_key(|place| place.int("component"));
    let tree_of = |place: &Op<'c>| place.ancestors().find(|op| op.is("qd.tree"));
    let is_complete = places.iter().map(|place| place.int("component")).eq(0..components.iter().product());
    let tree = places.first().and_then(tree_of).filter(|&tree| places.iter().all(|place| tree_of(place) == Some(tree)));
    let Some(tree) = tree.filter(|_| is_complete) else {
        return Err(field.failure("each component of a field must be placed once, and all in one tree"));
    };
    let placements = places.into_iter().map(placement).collect();
    let layout = Layout::Field { origin, components, placements, scalar_bytes: ty.bytes() };
    let wide = (tree.int("bytes") / ty.bytes()) as u64 > NARROW_ELEMENTS;
    Ok(Declaration { slot: tree.int("slot") as usize, layout, wide })
}

fn placement(place: Op) -> Placement {
    let mut placement = Placement { offset: place.int("offset"), dimensions: Vec::new() };
    let nodes: Vec<_> = place.ancestors().filter(|op| op.is("qd.dense")).collect();
    for node in nodes.into_iter().rev() {
        let grid: Vec<_> = node.ints("axes").into_iter().map(|axis| axis as usize).zip(node.ints("sizes")).collect();
        placement.enter(&grid, node.int("offset"), node.int("cell"));
    }
    placement
}

impl<'c> Offset<'c> {
    fn of(&self, layout: &Layout, indices: &[Value<'c>]) -> Value<'c> {
        let (indices, zero) = (indices.iter().map(|&index| self.convert(index)).collect::<Vec<_>>(), self.constant(0));
        match layout {
            Layout::RowMajor(shape) => self.row_major(zero, &indices, shape),
            Layout::Ndarray { slots, strided: true, .. } => indices
                .iter()
                .zip(0..)
                .fold(zero, |sum, (&index, at)| self.add(sum, self.mul(index, self.b.slot(slots.stride(at), self.ty)))),
            Layout::Ndarray { slots, components, order, .. } => {
                let element = order.iter().map(|&axis| axis as usize).fold(zero, |outer, axis| {
                    self.add(self.mul(outer, self.b.slot(slots.extent(axis), self.ty)), indices[axis])
                });
                self.row_major(element, &indices[slots.axes..], components)
            }
            Layout::Field { origin, components, placements, scalar_bytes } => {
                let element: Vec<_> =
                    indices.iter().zip(origin).map(|(&index, &first)| self.add(index, self.constant(-first))).collect();
                let component = self.row_major(zero, &indices[origin.len()..], components);
                self.in_field(&element, component, placements, *scalar_bytes)
            }
        }
    }

    fn in_field(&self, element: &[Value<'c>], component: Value<'c>, placements: &[Placement], unit: i64) -> Value<'c> {
        if let Some(placement) = component.as_int().and_then(|number| placements.get(number as usize)) {
            return self.in_placement(element, placement, unit);
        }
        let first = &placements[0];
        let start = self.in_placement(element, first, unit);
        let step = placements.get(1).map_or(0, |second| second.offset - first.offset);
        let numbered = || placements.iter().zip(0..).skip(1);
        if numbered()
            .all(|(other, number)| other.dimensions == first.dimensions && other.offset == first.offset + number * step)
        {
            return self.add(start, self.mul(component, self.constant(step / unit)));
        }
        numbered().fold(start, |otherwise, (other, number)| {
            let chosen = self.b.compare_int(Compare::Eq, component, number);
            self.b.select(chosen, self.in_placement(element, other, unit), otherwise)
        })
    }

    fn in_placement(&self, element: &[Value<'c>], placement: &Placement, unit: i64) -> Value<'c> {
        let sum = placement.with_divisors().fold(self.constant(0), |sum, (digit, weight, leading)| {
            let index = self.digit(element[digit.axis], weight, (!leading).then_some(digit.size));
            self.add(sum, self.mul(index, self.constant(digit.stride / unit)))
        });
        self.add(sum, self.constant(placement.offset / unit))
    }
}
