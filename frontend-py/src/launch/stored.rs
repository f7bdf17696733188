//! A plan without its Python objects, and how it finds them again in another process.

use std::sync::Arc;

use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::types::{PyString, PyWeakrefReference};
use qd_abi::Scalar;
use serde::{Deserialize, Serialize};

use super::plan::{Node, NodeId, Plan, Role, Source, Tree};
use super::view::ArrayType;
use crate::bridge::Bridge;
use crate::key::{Key, Named};
use crate::storage::Array;

#[derive(PartialEq, Serialize, Deserialize)]
enum StoredSource {
    Argument(usize),
    Attribute(NodeId, String),
    Partner(NodeId, String),
    Position(NodeId, i64),
    Name(NodeId, String),
    /// A position among the objects of the trace.
    Captured(usize),
    Pinned(usize),
    Length(NodeId),
}

#[derive(PartialEq, Serialize, Deserialize)]
enum StoredRole {
    Path,
    /// With the name of the class.
    Record(String),
    Scalar {
        slot: usize,
        dtype: Scalar,
    },
    /// `annotation` is a position among the objects of the trace.
    Compound {
        slot: usize,
        annotation: usize,
        dtypes: Vec<Scalar>,
    },
    Array {
        slot: usize,
        ty: ArrayType,
        written: bool,
    },
    /// With whether the value was `None`. The trace describes any other.
    Fixed(bool),
    /// With whether it holds arrays.
    Holder(bool),
    Constant,
}

#[derive(PartialEq, Serialize, Deserialize)]
pub struct StoredPlan {
    nodes: Vec<(StoredSource, StoredRole, String)>,
    /// The slot, the position among the trees of the trace, and whether the kernel writes it.
    trees: Vec<(usize, usize, bool)>,
    slots: usize,
    draws_random: bool,
}

/// Unlike formatting the class, this runs no signal handler whose exception would be lost.
fn name_of(class: &Bound<PyAny>) -> Option<String> {
    let part = |name| class.getattr(name).ok()?.extract::<String>().ok();
    Some(format!("{}.{}", part("__module__")?, part("__qualname__")?))
}

impl StoredPlan {
    /// `None` if the plan holds something that the trace does not lead to.
    pub fn of(plan: &Plan, trace: &Bound<PyAny>) -> Option<Self> {
        let py = trace.py();
        let number = |object: &Py<PyAny>| trace.call_method1("number_of", (object,)).ok()?.extract::<usize>().ok();
        let node = |node: &Node| {
            let source = match &node.source {
                Source::Argument(position) => StoredSource::Argument(*position),
                Source::Attribute(parent, name) => StoredSource::Attribute(*parent, name.extract(py).ok()?),
                Source::Partner(parent, name) => StoredSource::Partner(*parent, name.extract(py).ok()?),
                Source::Item(parent, key) if let Ok(position) = key.extract(py) => {
                    StoredSource::Position(*parent, position)
                }
                Source::Item(parent, key) => StoredSource::Name(*parent, key.extract(py).ok()?),
                Source::Captured(object) => StoredSource::Captured(number(object)?),
                Source::Pinned(reference) => StoredSource::Pinned(number(&reference.bind(py).upgrade()?.unbind())?),
                Source::Length(parent) => StoredSource::Length(*parent),
            };
            let role = match &node.role {
                Role::Path => StoredRole::Path,
                Role::Record(class) => StoredRole::Record(name_of(class.bind(py))?),
                &Role::Scalar { slot, dtype } => StoredRole::Scalar { slot, dtype },
                Role::Compound { slot, annotation, dtypes } => {
                    StoredRole::Compound { slot: *slot, annotation: number(annotation)?, dtypes: dtypes.clone() }
                }
                Role::Array { slot, ty, written } => {
                    StoredRole::Array { slot: *slot, ty: ty.clone(), written: *written }
                }
                Role::Fixed(key) => StoredRole::Fixed(Key::of(py.None().bind(py), &mut Named::new()).ok()? == *key),
                &Role::Holder { holds_arrays, .. } => StoredRole::Holder(holds_arrays),
                Role::Constant(..) => StoredRole::Constant,
            };
            Some((source, role, node.label.clone()))
        };
        let known: Vec<Bound<Array>> = trace.getattr("trees").ok()?.extract().ok()?;
        let tree = |tree: &Tree| {
            let position = known.iter().position(|array| Arc::ptr_eq(&array.get().storage, &tree.storage))?;
            Some((tree.slot, position, tree.written))
        };
        Some(Self {
            nodes: plan.nodes.iter().map(node).collect::<Option<_>>()?,
            trees: plan.trees.iter().map(tree).collect::<Option<_>>()?,
            slots: plan.slots,
            draws_random: plan.draws_random,
        })
    }

    /// The plan for these arguments, and the objects whose addresses it holds. `None` if they do not suit it.
    pub fn revive<'py>(
        &self,
        py: Python<'py>,
        arguments: &[Bound<'py, PyAny>],
        (traced, trees): (Vec<Bound<'py, PyAny>>, Vec<Bound<'py, Array>>),
    ) -> Option<(Plan, Vec<Bound<'py, PyAny>>)> {
        let (bridge, mut objects, mut fixed_objects) = (Bridge::get(py).ok()?, Vec::new(), Named::new());
        let text = |name: &str| PyString::intern(py, name).unbind();
        let mut plan = Plan { slots: self.slots, draws_random: self.draws_random, ..Plan::default() };
        for (source, role, label) in &self.nodes {
            let source = match source {
                StoredSource::Argument(position) => Source::Argument(*position),
                StoredSource::Attribute(parent, name) => Source::Attribute(*parent, text(name)),
                StoredSource::Partner(parent, name) => Source::Partner(*parent, text(name)),
                StoredSource::Position(parent, position) => Source::Item(*parent, position.into_py_any(py).ok()?),
                StoredSource::Name(parent, name) => Source::Item(*parent, text(name).into_any()),
                StoredSource::Captured(number) => Source::Captured(traced.get(*number)?.clone().unbind()),
                StoredSource::Pinned(number) => {
                    Source::Pinned(PyWeakrefReference::new(traced.get(*number)?).ok()?.unbind())
                }
                StoredSource::Length(parent) => Source::Length(*parent),
            };
            let object = source.read(py, bridge, arguments, |parent| &objects[parent]).ok()?;
            let role = match role {
                StoredRole::Path => Role::Path,
                StoredRole::Record(class) if *class != name_of(&object.get_type())? => return None,
                StoredRole::Record(_) => Role::Record(object.get_type().into_any().unbind()),
                &StoredRole::Scalar { slot, dtype } => Role::Scalar { slot, dtype },
                StoredRole::Compound { slot, annotation, dtypes } => Role::Compound {
                    slot: *slot,
                    annotation: traced.get(*annotation)?.clone().unbind(),
                    dtypes: dtypes.clone(),
                },
                StoredRole::Array { slot, ty, written } => {
                    Role::Array { slot: *slot, ty: ty.clone(), written: *written }
                }
                StoredRole::Fixed(was_none) if *was_none != object.is_none() => return None,
                StoredRole::Fixed(_) => Role::Fixed(Key::of(&object, &mut fixed_objects).ok()?),
                &StoredRole::Holder(holds_arrays) => Role::holder(&object, holds_arrays),
                StoredRole::Constant => Role::constant(&object).ok()??,
            };
            plan.nodes.push(Node { source, role, label: label.clone() });
            objects.push(object);
        }
        for &(slot, position, written) in &self.trees {
            plan.trees.push(Tree { slot, storage: Arc::clone(&trees.get(position)?.get().storage), written });
        }
        Some((plan, fixed_objects.into_vec()))
    }
}
