//! Allocating a tree of fields.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering::Relaxed};

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use qd_abi::Scalar;
use qd_abi::layout::{Node, Placement, Word};
use qd_abi::sparse::Kind as NodeKind;
use qd_runtime::Digest;

use super::allocation::Storage;
use super::array::{Array, FieldLayout, Kind, check_extent};
use super::format::Format;
use crate::bridge::scalar_named;
use crate::session::Session;

/// The name of its type, the shape of its elements, the first index of each axis, and the format of each component
/// if it is quantised.
pub type FieldSpec = (String, Vec<i64>, Vec<i64>, Vec<Format>);

/// A budget is halved until the memory can be had, but not below this.
const LEAST_BUDGET: i64 = 16 << 20;

/// Counts those that have been allocated.
static TREES: AtomicI64 = AtomicI64::new(0);

pub fn allocate_tree(
    session: &Arc<Session>,
    root: &Bound<PyAny>,
    fields: Vec<FieldSpec>,
    budget: i64,
) -> PyResult<Vec<Array>> {
    let dtypes = fields.iter().map(|field| scalar_named(&field.0)).collect::<PyResult<Vec<_>>>()?;
    let mut root = read_node(root, &dtypes)?;
    let storage = allocate(session, &mut root, budget)?;
    let digest = Digest::of(&[format!("{root:?} {fields:?}").as_bytes()]);
    let (mut branches, tree, tree_id) = (by_field(&root), Arc::new(root), TREES.fetch_add(1, Relaxed));
    let make = |(number, (_, element, origin, formats)): (usize, FieldSpec)| {
        let branch = branches.remove(&number).unwrap_or_default();
        let is_sparse = branch.any(&|node| node.kind != NodeKind::Dense);
        let layout = FieldLayout { tree: Arc::clone(&tree), number, tree_id, element, formats, is_sparse, digest };
        field(Arc::clone(&storage), dtypes[number], layout, branch, origin)
    };
    fields.into_iter().enumerate().map(make).collect()
}

fn allocate(session: &Arc<Session>, root: &mut Node, mut budget: i64) -> PyResult<Arc<Storage>> {
    let fixed = root.arrange().map(|(bytes, _)| bytes);
    let is_sparse = root.any(&|node| node.kind != NodeKind::Dense);
    loop {
        let bytes = fixed.and_then(|bytes| root.arrange_pools(bytes, budget));
        let outcome = Storage::allocate(session, bytes, is_sparse);
        budget /= 2;
        if outcome.is_ok() || budget < LEAST_BUDGET || !root.any(&Node::has_pool) {
            return outcome;
        }
    }
}

fn read_node(object: &Bound<PyAny>, dtypes: &[Scalar]) -> PyResult<Node> {
    if let Ok((field, component)) = object.extract::<(usize, Option<usize>)>() {
        let dtype = dtypes.get(field).ok_or_else(|| PyValueError::new_err(format!("There is no field {field}")))?;
        let cell = component.map_or(0, |_| dtype.bytes() as i64);
        return Ok(Node { place: Some((field, component.unwrap_or(0))), cell, ..Node::default() });
    }
    let (grid, children, kind, sizes) = object.extract::<(Vec<(usize, i64)>, Vec<Bound<PyAny>>, String, Vec<i64>)>()?;
    grid.iter().try_for_each(|&(_, size)| check_extent(0, size))?;
    let (kind, word) = match (kind.as_str(), &sizes[..]) {
        ("bitmasked", _) => (NodeKind::Bitmasked, None),
        ("pointer", _) => (NodeKind::Pointer, None),
        ("dynamic", &[chunk]) => (NodeKind::Dynamic { chunk }, None),
        ("bit_struct" | "quant_array", &[bits, bits_of_cell]) => (NodeKind::Dense, Some(Word { bits, bits_of_cell })),
        _ => (NodeKind::Dense, None),
    };
    let children = children.iter().map(|child| read_node(child, dtypes)).collect::<PyResult<_>>()?;
    Ok(Node { kind, grid, children, word, ..Node::default() })
}

/// For each field under a node, a copy of the node without the other fields.
fn by_field(node: &Node) -> BTreeMap<usize, Node> {
    let bare = || Node { grid: node.grid.clone(), children: Vec::new(), ..*node };
    let mut branches: BTreeMap<_, _> = node.place.map(|(field, _)| (field, bare())).into_iter().collect();
    for (field, branch) in node.children.iter().flat_map(by_field) {
        branches.entry(field).or_insert_with(bare).children.push(branch);
    }
    branches
}

fn for_each_axis(node: &mut Node, visit: &mut impl FnMut(&mut usize)) {
    node.grid.iter_mut().for_each(|(axis, _)| visit(axis));
    node.children.iter_mut().for_each(|child| for_each_axis(child, visit));
}

/// Numbers the axes that a field spans from zero, and returns how many there are.
fn renumber_axes(root: &mut Node) -> usize {
    let mut axes = BTreeSet::new();
    root.visit_places(&Placement::default(), &mut |_, _, placement| {
        axes.extend(placement.dimensions.iter().map(|dimension| dimension.axis));
    });
    for_each_axis(root, &mut |axis| *axis = axes.range(..*axis).count());
    axes.len()
}

fn placements_by_component(root: &Node) -> BTreeMap<usize, Placement> {
    let mut placements = BTreeMap::new();
    root.visit_places(&Placement::default(), &mut |_, component, placement| {
        placements.insert(component, placement);
    });
    placements
}

fn extent(placement: &Placement, axis: usize) -> i64 {
    placement.dimensions.iter().filter(|dimension| dimension.axis == axis).map(|dimension| dimension.size).product()
}

/// `branch` is the part of the tree that leads to the field.
fn field(
    storage: Arc<Storage>,
    dtype: Scalar,
    layout: FieldLayout,
    mut branch: Node,
    mut origin: Vec<i64>,
) -> PyResult<Array> {
    let rank = renumber_axes(&mut branch);
    let placed = placements_by_component(&branch);
    let shape_of = |placement: &Placement| (0..rank).map(|axis| extent(placement, axis)).collect::<Vec<_>>();
    let shape = placed.values().next().map(shape_of).unwrap_or_default();
    let components = layout.element.iter().product::<i64>() as usize;
    if components == 0
        || !placed.keys().copied().eq(0..components)
        || placed.values().any(|other| shape_of(other) != shape)
    {
        return Err(PyValueError::new_err("Each component of a field must be placed once, and all with one shape"));
    }
    origin.resize(shape.len(), 0);
    origin.iter().zip(&shape).try_for_each(|(&first, &size)| check_extent(first, size))?;
    let element = layout.element.clone();
    let kind = Kind::Field { layout: Arc::new(layout), component: None };
    Ok(Array { storage, dtype, shape, element, origin, placements: placed.into_values().collect(), kind })
}
