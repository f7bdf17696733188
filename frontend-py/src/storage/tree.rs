//! Allocating a tree of fields.

use std::collections::BTreeMap;
use std::sync::Arc;

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use qd_abi::Scalar;
use qd_abi::layout::{Node, Placement};

use super::array::check_extent;
use super::{Array, Kind, Storage};
use crate::bridge::scalar_named;

/// The part of a tree that leads to one field, with the field's axes numbered from zero.
pub struct FieldLayout {
    pub root: Node,
    pub element: Vec<i64>,
}

#[pyfunction]
pub fn allocate_tree(root: &Bound<PyAny>, fields: Vec<(String, Vec<i64>, Vec<i64>)>) -> PyResult<Vec<Array>> {
    let dtypes = fields.iter().map(|field| scalar_named(&field.0)).collect::<PyResult<Vec<_>>>()?;
    let mut root = read_node(root, &dtypes)?;
    let storage = Storage::allocate(root.arrange().map(|(bytes, _)| bytes))?;
    let mut branches = by_field(&root);
    let make = |(number, (_, element, origin)): (usize, (String, Vec<i64>, Vec<i64>))| {
        let layout = FieldLayout { root: branches.remove(&number).unwrap_or_default(), element };
        field(Arc::clone(&storage), dtypes[number], layout, origin)
    };
    fields.into_iter().enumerate().map(make).collect()
}

fn read_node(object: &Bound<PyAny>, dtypes: &[Scalar]) -> PyResult<Node> {
    if let Ok((field, component)) = object.extract::<(usize, usize)>() {
        let dtype = dtypes.get(field).ok_or_else(|| PyValueError::new_err(format!("There is no field {field}")))?;
        return Ok(Node { place: Some((field, component)), cell: dtype.bytes() as i64, ..Node::default() });
    }
    let (grid, children): (Vec<(usize, i64)>, Vec<Bound<PyAny>>) = object.extract()?;
    grid.iter().try_for_each(|&(_, size)| check_extent(0, size))?;
    let children = children.iter().map(|child| read_node(child, dtypes)).collect::<PyResult<_>>()?;
    Ok(Node { grid, children, ..Node::default() })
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

fn field(storage: Arc<Storage>, dtype: Scalar, mut layout: FieldLayout, mut origin: Vec<i64>) -> PyResult<Array> {
    let mut axes = std::collections::BTreeSet::new();
    for_each_axis(&mut layout.root, &mut |axis| _ = axes.insert(*axis));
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
