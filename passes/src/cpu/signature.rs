//! Reads what a kernel takes and gives from its declarations, for a caller that has no front end.

use qd_abi::layout::Placement;
use qd_abi::signature::{Array, Field, Parameter, Signature, Strided, Tree};
use qd_abi::{Scalar, arguments};
use qd_dialect::{Op, OpKind, PassResult, Type, keys, qd};
use rustc_hash::FxHashSet;

use crate::analysis::alias::may_write;
use crate::analysis::tree::{self, Fields};
use crate::autodiff::tape_slot;

/// From the front end's IR. It takes nothing to be written, until [`note_writes`].
pub fn read<'c>(module: Op<'c>, kernel: qd::KernelOp<'c>) -> PassResult<'c, Signature> {
    let mut parameters: Vec<_> = module.children_of_type().into_iter().map(parameter).collect();
    parameters.sort_by_key(|parameter| parameter.slot);
    let (trees, tape_slot) = (trees(module)?, tape_slot(module));

    let ends_of_parameters = parameters.iter().map(|parameter| parameter.slot + parameter.slot_count());
    let ends_of_trees = trees.iter().map(|tree| tree.slot + 1);
    let end_of_tape = module.get(keys::TAPE_SLOT).map(|slot| slot as usize + 2);
    let slots = ends_of_parameters.chain(ends_of_trees).chain(end_of_tape).fold(arguments::FIRST_FREE, usize::max);

    Ok(Signature {
        parameters,
        trees,
        results: if tape_slot.is_some() { Vec::new() } else { results(kernel) },
        slots,
        tape_slot,
        draws_random: module.descendants().into_iter().any(|op| op.is(OpKind::QdRandom)),
        is_disjoint: module.has(keys::DISJOINT),
    })
}

/// Marks what the kernel may write. An array that goes to a function counts, so this is exact only after inlining.
pub fn note_writes(module: Op, signature: &mut Signature) {
    let writable = module.find_all::<qd::GetOp>().into_iter().filter(|get| may_write(get.result()));
    let written: FxHashSet<_> = writable.map(qd::GetOp::symbol).collect();
    for Parameter { name, array, .. } in &mut signature.parameters {
        array.iter_mut().for_each(|array| array.written = written.contains(name.as_str()));
    }
    for tree in &mut signature.trees {
        tree.written = tree.fields.iter().any(|field| written.contains(field.name.as_str()));
    }
}

fn scalar(ty: Type, is_unsigned: bool) -> Scalar {
    let is_match = |scalar: &Scalar| {
        let has_sign = scalar.is_float() || *scalar == Scalar::U1 || scalar.is_unsigned() == is_unsigned;
        scalar.bits() == ty.bits() && scalar.is_float() == ty.is_float() && has_sign
    };
    Scalar::ALL.into_iter().find(is_match).expect("the dialect has no other scalars")
}

fn results(kernel: qd::KernelOp) -> Vec<Scalar> {
    let unsigned = kernel.unsigned_results().unwrap_or_default();
    let yielded = kernel.body().terminator().operands().into_iter().zip(0..);
    yielded.map(|(value, position)| scalar(value.ty(), unsigned.contains(&position))).collect()
}

fn parameter(param: qd::ParamOp) -> Parameter {
    let ty = param.ty();
    let array = ty.memory_kind().map(|_| {
        let shape = ty.shape();
        let axes = shape.iter().take_while(|&&size| size == Type::DYNAMIC).count();
        let order = param
            .order()
            .map_or_else(|| (0..axes).collect(), |order| order.into_iter().map(|axis| axis as usize).collect());
        let (element, order) = (shape[axes..].to_vec(), (!param.strided()).then_some(order));
        Array { axes, element, order, wide: param.wide(), thin: param.thin(), is_view: param.is_view(), written: false }
    });
    let dtype = scalar(ty.element(), param.is_unsigned());
    Parameter { name: param.sym_name().to_owned(), slot: param.slot() as usize, dtype, array }
}

fn trees(module: Op) -> PassResult<Vec<Tree>> {
    let (fields, quantised) = (Fields::read(module)?, tree::quantised_fields(module));
    let mut declared = module.children_of_type::<qd::TreeOp>();
    declared.sort_by_key(|tree| tree.slot());
    declared.dedup_by_key(|tree| tree.slot());
    let describe = |op: qd::TreeOp| {
        let slot = op.slot() as usize;
        let own = fields.iter().filter(|field| field.tree().slot == slot);
        let mut fields: Vec<_> = own.map(|own| field(own, quantised.contains(own.declaration.sym_name()))).collect();
        fields.sort_by(|first, second| first.name.cmp(&second.name));
        Tree { slot, bytes: op.bytes() as usize, id: op.id(), written: false, fields }
    };
    Ok(declared.into_iter().map(describe).collect())
}

fn field(field: &tree::Field, is_quantised: bool) -> Field {
    let declaration = field.declaration;
    let dtype = scalar(declaration.ty().element(), declaration.is_unsigned());
    let strided = strided(field, dtype.bytes() as i64).filter(|_| !is_quantised);
    Field { name: declaration.sym_name().to_owned(), dtype, shape: field.shape.clone(), strided }
}

/// The strides of a field whose components are dense, evenly spaced, and split no axis into tiles.
fn strided(field: &tree::Field, scalar_bytes: i64) -> Option<Strided> {
    let placements = field.components.iter().map(tree::Path::placement).collect::<Option<Vec<_>>>()?;
    let Placement { offset, dimensions } = &placements[0];
    if dimensions.len() != field.rank() || placements.iter().any(|other| other.dimensions != *dimensions) {
        return None;
    }
    let stride_of = |axis| dimensions.iter().find(|dimension| dimension.axis == axis).map(|found| found.stride);
    let mut strides = (0..field.rank()).map(stride_of).collect::<Option<Vec<_>>>()?;

    // A step along a dimension of the element passes this many components.
    let element = field.element_shape();
    let steps: Vec<i64> = (0..element.len()).map(|dimension| element[dimension + 1..].iter().product()).collect();
    let distance = |&step: &i64| placements.get(step as usize).map_or(0, |next| next.offset - offset);
    let distances: Vec<_> = steps.iter().map(distance).collect();
    let expected =
        |number: i64| -> i64 { (0..element.len()).map(|at| number / steps[at] % element[at] * distances[at]).sum() };
    if placements.iter().zip(0..).any(|(placement, number)| placement.offset != offset + expected(number)) {
        return None;
    }
    strides.extend(distances);
    let in_scalars = strides.iter().map(|stride| (stride % scalar_bytes == 0).then_some(stride / scalar_bytes));
    Some(Strided { offset: *offset, strides: in_scalars.collect::<Option<_>>()? })
}
