//! Turns every access into one offset into a flat buffer, and every parameter into slots of the argument block.
//!
//! ```mlir
//! qd.param @a slot 3 : !qd.ndarray<?x?xf32>
//! %a = qd.get @a                                %a = qd.slot 3 : !qd.buffer<?xf32>
//! %x = qd.load %a[%i, %j]                 =>    %columns = qd.slot 5 : i32
//!                                               %x = qd.load %a[%i * %columns + %j]
//! ```
//!
//! Offsets have 32 bits where they are known to fit, as gathers then take twice the lanes. A flag is stored as a byte.
//! The declarations of parameters, fields and trees are erased.

use qd_abi::arguments::{ArraySlots, NARROW_ELEMENTS};
use qd_abi::layout::Placement;
use qd_dialect::OpKind::{QdField, QdLocal, QdParam, QdScratch, QdShared, QdTree};
use qd_dialect::{Access, Builder, Compare, MemoryKind, Op, Pass, PassResult, Type, Value, qd};
use rustc_hash::FxHashMap;

use super::flags::{buffer_of, store_flags_as_bytes};
use super::lower_sparse::SPARSE_LOWERED;
use super::offsets::{Offsets, even_spacing};
use super::quantised::QUANTISED_LOWERED;
use crate::analysis::tree::{Field, Fields, Path};
use crate::support::calls;
use crate::support::invariants::{AUTODIFF_OPS_STRIPPED, CELL_LOOPS_LOWERED, VIEWS_LOWERED};

pub const PASS: Pass = Pass::new("qd-lower-layouts", "Lower arrays, dense fields and variables to flat buffers", run)
    .requiring(&[VIEWS_LOWERED, AUTODIFF_OPS_STRIPPED, CELL_LOOPS_LOWERED, QUANTISED_LOWERED, SPARSE_LOWERED]);

/// A parameter or a field.
struct Declaration<'f, 'c> {
    slot: usize,
    layout: Layout<'f, 'c>,
    /// Whether offsets into it need 64 bits.
    wide: bool,
    /// The axis that is known to have the extent 1.
    thin_axis: Option<usize>,
}

impl Declaration<'_, '_> {
    fn extent<'c>(&self, b: Builder<'c>, slots: ArraySlots, axis: usize, ty: Type<'c>) -> Value<'c> {
        if self.thin_axis == Some(axis) { b.int(ty, 1) } else { b.slot(slots.extent(axis), ty) }
    }
}

/// How indices become an offset.
enum Layout<'f, 'c> {
    /// An array with no gaps. `order` has its axes, outermost first.
    Packed { slots: ArraySlots, order: Vec<i64>, element_shape: Vec<i64> },
    /// An array whose strides the caller gives.
    Strided(ArraySlots),
    /// A dense field, with the placement of each component.
    Dense(&'f Field<'c>, Vec<Placement>),
    /// A field whose accesses `qd-lower-sparse` has taken.
    Sparse,
}

type Declarations<'f, 'c> = FxHashMap<&'c str, Declaration<'f, 'c>>;

fn run(module: Op) -> PassResult {
    let fields = Fields::read(module)?;
    let params = module.children_of_type::<qd::ParamOp>().into_iter();
    let mut declarations: Declarations = params.map(|param| (param.sym_name(), declare_param(param))).collect();
    declarations.extend(fields.iter().map(|field| (field.declaration.sym_name(), declare_field(field))));

    // Users first, while each memory still has its symbol and its shape.
    let ops = module.descendants();
    for &op in &ops {
        if let Some(access) = Access::of(op) {
            lower_access(access, &declarations)?;
        } else if let Some(extent) = op.dyn_cast() {
            lower_extent(extent, &declarations)?;
        }
    }
    for op in ops {
        if let Some(get) = op.dyn_cast::<qd::GetOp>() {
            read_from_slot(get, declarations[get.symbol()].slot);
        } else if matches!(op.kind(), QdLocal | QdScratch | QdShared) {
            flatten_variable(op.result(0));
        }
    }
    for function in calls::definitions(module) {
        function.entry().arguments().into_iter().for_each(flatten_variable);
        function.set_signature(&function.return_types());
    }
    let is_declaration = |op: &Op| matches!(op.kind(), QdParam | QdField | QdTree);
    module.body(0).ops().into_iter().filter(is_declaration).for_each(Op::erase);
    Ok(())
}

fn declare_param<'f, 'c>(param: qd::ParamOp<'c>) -> Declaration<'f, 'c> {
    let (slot, shape) = (param.slot() as usize, param.ty().shape());
    let axes = shape.iter().filter(|&&size| size == Type::DYNAMIC).count();
    let slots = ArraySlots { address: slot, axes };
    let layout = if param.strided() {
        Layout::Strided(slots)
    } else {
        let order = param.order().unwrap_or_else(|| (0..axes as i64).collect());
        Layout::Packed { slots, order, element_shape: shape[axes..].to_vec() }
    };
    Declaration { slot, layout, wide: param.wide(), thin_axis: param.thin().then(|| axes - 1) }
}

fn declare_field<'f, 'c>(field: &'f Field<'c>) -> Declaration<'f, 'c> {
    let placements: Option<Vec<_>> = field.components.iter().map(Path::placement).collect();
    let layout = placements.map_or(Layout::Sparse, |placements| Layout::Dense(field, placements));
    let scalars = field.tree().bytes / field.declaration.ty().bytes();
    Declaration { slot: field.tree().slot, layout, wide: scalars as u64 > NARROW_ELEMENTS, thin_axis: None }
}

fn declaration_of<'d, 'f, 'c>(
    memory: Value<'c>,
    user: Op<'c>,
    declarations: &'d Declarations<'f, 'c>,
) -> PassResult<'c, &'d Declaration<'f, 'c>> {
    let declaration = memory.symbol().map(|symbol| &declarations[symbol]);
    declaration.ok_or_else(|| user.failure("an array or a field must come straight from a qd.get"))
}

fn lower_access<'c>(access: Access<'c>, declarations: &Declarations<'_, 'c>) -> PassResult<'c> {
    let (b, memory) = (Builder::before(access.op), access.memory());
    let converted =
        |offsets: Offsets<'c>| -> Vec<_> { access.indices().into_iter().map(|index| offsets.convert(index)).collect() };
    let offset = match memory.ty().memory_kind() {
        Some(MemoryKind::Buffer) => return Ok(()),
        Some(MemoryKind::Local) => {
            let offsets = Offsets::narrow(b);
            let indices = converted(offsets);
            offsets.linearise(offsets.constant(0), &indices, &memory.ty().shape())
        }
        _ => {
            let declaration = declaration_of(memory, access.op, declarations)?;
            let offsets = Offsets::new(b, declaration.wide);
            offsets.in_layout(declaration, &converted(offsets))
        }
    };
    access.redirect(memory, &[offset]);
    store_flags_as_bytes(access);
    Ok(())
}

fn lower_extent<'c>(extent: qd::ExtentOp<'c>, declarations: &Declarations<'_, 'c>) -> PassResult<'c> {
    let declaration = declaration_of(extent.array(), *extent, declarations)?;
    let (Layout::Packed { slots, .. } | Layout::Strided(slots)) = declaration.layout else {
        unreachable!("a field has no extent")
    };
    let axis = extent.axis() as usize;
    extent.replace_with(&[declaration.extent(Builder::before(extent), slots, axis, extent.result().ty())]);
    Ok(())
}

fn read_from_slot(get: qd::GetOp, slot: usize) {
    let ty = get.result().ty();
    let ty = if ty.memory_kind().is_some() { buffer_of(ty.element(), Type::DYNAMIC) } else { ty };
    let b = Builder::before(get);
    get.replace_with(&[get
        .copy()
        .map_or_else(|| b.slot(slot, ty), |number| qd::PrivateCopyOp::create(b, ty, number).result())]);
}

fn flatten_variable(value: Value) {
    if value.ty().memory_kind() == Some(MemoryKind::Local) {
        value.set_type(buffer_of(value.ty().element(), value.ty().element_count()));
    }
}

impl<'c> Offsets<'c> {
    fn in_layout(self, declaration: &Declaration, indices: &[Value<'c>]) -> Value<'c> {
        let slot = |slot| self.b.slot(slot, self.ty);
        match &declaration.layout {
            Layout::Packed { slots, order, element_shape } => {
                let extent = |axis| declaration.extent(self.b, *slots, axis, self.ty);
                let append = |outer, axis: usize| self.add(self.mul(outer, extent(axis)), indices[axis]);
                let element = order.iter().map(|&axis| axis as usize).fold(self.constant(0), append);
                self.linearise(element, &indices[slots.axes..], element_shape)
            }
            Layout::Strided(slots) => {
                let add_term = |sum, (at, &index)| self.add(sum, self.mul(index, slot(slots.stride(at))));
                indices.iter().enumerate().fold(self.constant(0), add_term)
            }
            Layout::Dense(field, placements) => {
                let (element, component) = self.split_indices(field, indices);
                self.in_field(&element, component, placements, field.declaration.ty().bytes())
            }
            Layout::Sparse => unreachable!("qd-lower-sparse leaves no access to a sparse field"),
        }
    }

    /// Placements count bytes, and the offset counts scalars of `unit` bytes.
    fn in_field(self, element: &[Value<'c>], component: Value<'c>, placements: &[Placement], unit: i64) -> Value<'c> {
        if let Some(placement) = component.as_int().and_then(|number| placements.get(number as usize)) {
            return self.in_placement(element, placement, unit);
        }
        let first = self.in_placement(element, &placements[0], unit);
        if placements.iter().all(|other| other.dimensions == placements[0].dimensions)
            && let Some(spacing) = even_spacing(placements.iter().map(|placement| placement.offset))
        {
            return self.add(first, self.mul(component, self.constant(spacing / unit)));
        }
        placements.iter().zip(0..).skip(1).fold(first, |otherwise, (placement, number)| {
            let is_chosen = self.b.compare_int(Compare::Eq, component, number);
            self.b.select(is_chosen, self.in_placement(element, placement, unit), otherwise)
        })
    }

    fn in_placement(self, element: &[Value<'c>], placement: &Placement, unit: i64) -> Value<'c> {
        let mut sum = self.constant(0);
        for (dimension, divisor, is_outermost) in placement.with_divisors() {
            let index = self.delinearise(element[dimension.axis], divisor, (!is_outermost).then_some(dimension.size));
            sum = self.add(sum, self.mul(index, self.constant(dimension.stride / unit)));
        }
        self.add(sum, self.constant(placement.offset / unit))
    }
}
