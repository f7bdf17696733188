//! Allocating a tree of fields.

use std::collections::BTreeMap;
use std::sync::Arc;

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use qd_abi::Scalar;
use qd_abi::layout::{Node, Placement};
use qd_abi::sparse::Kind as NodeKind;
use qd_runtime::Digest;

use super::array::check_extent;
use super::{Array, Kind, Storage};
use crate::bridge::scalar_named;
use crate::launch::turns::register_sparse_tree;

/// The part of a tree that leads to one field, with the field's axes numbered from zero.
pub struct FieldLayout {
    pub root: Node,
    pub element: Vec<i64>,
    pub is_sparse: bool,
    /// Of the whole tree, in which this is the field with that number.
    pub digest: Digest,
    pub number: usize,
}

/// A budget is halved until the memory can be had, but not below this.
const LEAST_BUDGET: i64 = 16 << 20;

#[pyfunction]
pub fn allocate_tree(
    root: &Bound<PyAny>,
    fields: Vec<(String, Vec<i64>, Vec<i64>)>,
    budget: i64,
) -> PyResult<Vec<Array>> {
    let dtypes = fields.iter().map(|field| scalar_named(&field.0)).collect::<PyResult<Vec<_>>>()?;
    let mut root = read_node(root, &dtypes)?;
    let storage = allocate(&mut root, budget)?;
    if root.any(&|node| node.kind != NodeKind::Dense) {
        register_sparse_tree(&storage);
    }
    let digest = Digest::of(&[format!("{root:?} {fields:?}").as_bytes()]);
    let mut branches = by_field(&root);
    let make = |(number, (_, element, origin)): (usize, (String, Vec<i64>, Vec<i64>))| {
        let root = branches.remove(&number).unwrap_or_default();
        let is_sparse = root.any(&|node| node.kind != NodeKind::Dense && node.any(&|leaf| leaf.place.is_some()));
        let layout = FieldLayout { root, element, is_sparse, digest, number };
        field(Arc::clone(&storage), dtypes[number], layout, origin)
    };
    fields.into_iter().enumerate().map(make).collect()
}

fn allocate(root: &mut Node, mut budget: i64) -> PyResult<Arc<Storage>> {
    let fixed = root.arrange().map(|(bytes, _)| bytes);
    loop {
        let outcome = Storage::allocate(fixed.and_then(|bytes| root.arrange_pools(bytes, budget)));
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
    let (grid, children, kind, chunk) = object.extract::<(Vec<(usize, i64)>, Vec<Bound<PyAny>>, String, i64)>()?;
    grid.iter().try_for_each(|&(_, size)| check_extent(0, size))?;
    let kind = match kind.as_str() {
        "bitmasked" => NodeKind::Bitmasked,
        "pointer" => NodeKind::Pointer,
        "dynamic" => NodeKind::Dynamic { chunk },
        _ => NodeKind::Dense,
    };
    let children = children.iter().map(|child| read_node(child, dtypes)).collect::<PyResult<_>>()?;
    Ok(Node { kind, grid, children, ..Node::default() })
}

/// A copy of a node with no fields, and only the children that lead to a pool.
fn skeleton(node: &Node) -> Node {
    let children = node.children.iter().filter(|child| child.any(&Node::has_pool)).map(skeleton).collect();
    Node { grid: node.grid.clone(), children, ..*node }
}

/// For each field under a node, a copy of the node without the other fields.
///
/// A field that takes no room names its node. It keeps the pools below, which deactivating a cell has to empty.
fn by_field(node: &Node) -> BTreeMap<usize, Node> {
    let bare = || Node { grid: node.grid.clone(), children: Vec::new(), ..*node };
    let mut branches: BTreeMap<_, _> = node.place.map(|(field, _)| (field, bare())).into_iter().collect();
    for (field, branch) in node.children.iter().flat_map(by_field) {
        let names_node = branch.place.is_some() && branch.cell == 0;
        branches.entry(field).or_insert_with(|| if names_node { skeleton(node) } else { bare() }).children.push(branch);
    }
    branches
}

fn for_each_axis(node: &mut Node, visit: &mut impl FnMut(&mut usize)) {
    node.grid.iter_mut().for_each(|(axis, _)| visit(axis));
    node.children.iter_mut().for_each(|child| for_each_axis(child, visit));
}

fn field(storage: Arc<Storage>, dtype: Scalar, mut layout: FieldLayout, mut origin: Vec<i64>) -> PyResult<Array> {
    let mut axes = std::collections::BTreeSet::new();
    let mut note_axes = |_, _, placement: Placement| axes.extend(placement.digits.iter().map(|digit| digit.axis));
    layout.root.visit_places(&Placement::default(), &mut note_axes);
    for_each_axis(&mut layout.root, &mut |axis| *axis = axes.range(..*axis).count());

    let mut placed = BTreeMap::new();
    layout
        .root
        .visit_places(&Placement::default(), &mut |_, component, placement| _ = placed.insert(component, placement));
    let shape_of = |placement: &Placement| -> Vec<i64> {
        let extent =
            |axis| placement.digits.iter().filter(|digit| digit.axis == axis).map(|digit| digit.size).product();
        (0..axes.len()).map(extent).collect()
    };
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
