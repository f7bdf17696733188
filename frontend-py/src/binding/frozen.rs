//! What a frozen dataclass puts into the argument block is found once for each instance.

use std::sync::{Arc, Mutex};

use pyo3::prelude::*;
use pyo3::types::{PyCFunction, PyWeakrefReference};
use qd_runtime::Span;
use rustc_hash::FxHashMap;

use super::node::{Node, NodeId, Role, Source};
use crate::bridge::Bridge;
use crate::key::Key;
use crate::session::lock;

/// The slots and the spans of one instance.
pub struct Contents {
    pub slots: Vec<(usize, u64)>,
    pub spans: Vec<Span>,
    /// Its members, in case `object.__setattr__` takes one away.
    pub _members: Vec<Py<PyAny>>,
}

type Known = Mutex<FxHashMap<usize, (Arc<Contents>, Py<PyWeakrefReference>)>>;

/// The part of an argument that cannot change.
pub struct Frozen {
    pub position: usize,
    pub nodes: Vec<NodeId>,
    /// By the address of the instance, for as long as it lives.
    known: Arc<Known>,
}

impl Frozen {
    pub fn all_in(py: Python, nodes: &[Node]) -> PyResult<Vec<Self>> {
        let (bridge, mut roots, mut is_stable) = (Bridge::get(py)?, Vec::new(), Vec::new());
        for (number, node) in nodes.iter().enumerate() {
            roots.push(node.source.parent().map_or(number, |parent| roots[parent]));
            is_stable.push(match &node.source {
                Source::Attribute(parent, name) if let Role::Record(class) = &nodes[*parent].role => {
                    is_stable[*parent] && bridge.call(py, "is_frozen_member", (class, name))?.is_truthy()?
                }
                source => matches!(source, Source::Argument(_)),
            });
        }
        for (number, node) in nodes.iter().enumerate().rev() {
            is_stable[number] &= match &node.role {
                Role::Record(_) => true,
                Role::Array { ty, .. } => !ty.foreign,
                Role::Fixed(key) => matches!(key, Key::Bool(_) | Key::Int(_) | Key::Real(_) | Key::Identity(_)),
                // A number may be an array with no axes, and a vector can be changed in place.
                Role::Scalar { .. } | Role::Compound { .. } => false,
                Role::Path | Role::Holder { .. } | Role::Constant(..) => false,
            };
            // A node that is packed each time needs the objects above it.
            if let Some(parent) = node.source.parent() {
                is_stable[parent] &= is_stable[number];
            }
        }
        let frozen = |(root, node): (usize, &Node)| {
            let Source::Argument(position) = node.source else { return None };
            let nodes: Vec<_> = (root..nodes.len()).filter(|&at| roots[at] == root && is_stable[at]).collect();
            (nodes.len() > 1).then(|| Self { position, nodes, known: Arc::default() })
        };
        Ok(nodes.iter().enumerate().filter_map(frozen).collect())
    }

    pub fn get(&self, instance: &Bound<PyAny>) -> Option<Arc<Contents>> {
        lock(&self.known).get(&(instance.as_ptr() as usize)).map(|known| Arc::clone(&known.0))
    }

    /// An instance that allows no weak reference is not remembered.
    pub fn remember(&self, instance: &Bound<PyAny>, contents: Contents) -> PyResult<()> {
        let (known, address) = (Arc::downgrade(&self.known), instance.as_ptr() as usize);
        let forget = PyCFunction::new_closure(instance.py(), None, None, move |_, _| {
            let gone = known.upgrade().and_then(|known| lock(&known).remove(&address));
            drop(gone);
        })?;
        if let Ok(reference) = PyWeakrefReference::new_with(instance, forget) {
            let replaced = lock(&self.known).insert(address, (contents.into(), reference.unbind()));
            drop(replaced);
        }
        Ok(())
    }
}
