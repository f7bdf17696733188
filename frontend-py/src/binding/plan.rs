//! The nodes of one version of a kernel, and how a launch goes through them.

use std::sync::Arc;

use pyo3::exceptions::{PyAttributeError, PyLookupError, PyTypeError};
use pyo3::prelude::*;
use qd_runtime::{Home, OverlapGuard, Span};
use smallvec::SmallVec;

use super::frozen::{Contents, Frozen};
pub use super::node::{Node, NodeId, Packed, Role, Source};
use super::view::View;
use crate::bridge::Bridge;
use crate::session::Session;
use crate::storage::Storage;

pub struct Tree {
    pub slot: usize,
    pub storage: Arc<Storage>,
    pub written: bool,
}

impl Tree {
    pub fn span(&self, session: &Session) -> PyResult<Span> {
        Ok(Span { bytes: self.storage.span_in(session)?, written: self.written, home: Home::Own })
    }
}

/// Why some arguments need other code than a plan's.
pub struct Mismatch<'py> {
    /// The first node that they do not suit, or one past the last if each array suits it alone.
    pub node: NodeId,
    /// What they have there, if anything.
    pub object: Option<Bound<'py, PyAny>>,
}

#[derive(Default)]
pub struct Plan {
    /// Each comes after the node that it is reached from.
    pub nodes: Vec<Node>,
    pub trees: Vec<Tree>,
    pub slots: usize,
    pub draws_random: bool,
    /// The type of the result, if no annotation states it, as `result_type_text` spells it.
    pub inferred_result: Option<String>,
    /// Whether the evaluation changed the arguments, so that it has to be repeated for the next launch.
    pub is_single_use: bool,
    /// For code that depends on whether the arrays overlap.
    pub overlap: Option<OverlapGuard>,
    pub frozen: Vec<Frozen>,
    /// For each node, the position in `frozen` of what covers it.
    pub covers: Vec<Option<u16>>,
}

impl Plan {
    /// Fills `packed`, or says why the arguments need other code.
    pub fn pack<'py>(
        &self,
        py: Python<'py>,
        session: &Session,
        arguments: &[Bound<'py, PyAny>],
        packed: &mut Packed<'py>,
    ) -> PyResult<Result<(), Mismatch<'py>>> {
        let bridge = Bridge::get(py)?;
        packed.clear_block(self.slots);
        packed.has_all_spans = self.overlap.is_some();
        let known = self.pack_remembered(arguments, packed);
        packed.objects.reserve(self.nodes.len());
        let mut replaced: SmallVec<[NodeId; 8]> = SmallVec::new();
        for (number, node) in self.nodes.iter().enumerate() {
            let is_known = known != 0 && self.covers[number].is_some_and(|position| known >> position & 1 == 1);
            let has_same_parent = || node.source.parent().is_none_or(|parent| !replaced.contains(&parent));
            if is_known || (node.role.follows_from_parent() && has_same_parent()) {
                packed.objects.push(None);
                continue;
            }
            let parent = |parent: NodeId| packed.objects[parent].as_ref().expect("a parent that is read");
            let object = match node.source.read(py, bridge, arguments, parent) {
                Ok(object) if node.pack(session, &object, bridge, packed)? => object,
                Ok(object) => return Ok(Err(Mismatch { node: number, object: Some(object) })),
                Err(error) if is_missing_member(py, &error) => return Ok(Err(Mismatch { node: number, object: None })),
                Err(error) => return Err(error),
            };
            if node.role.is_replaced_by(&object) {
                replaced.push(number);
            }
            packed.objects.push(Some(object));
        }
        for (_, frozen) in self.frozen.iter().enumerate().filter(|(position, _)| known >> position & 1 == 0) {
            let contents = self.contents(session, frozen, &packed.objects, bridge, &packed.block)?;
            frozen.remember(&arguments[frozen.position], contents)?;
        }
        self.pack_trees(session, packed)?;
        let is_admitted = self.overlap.as_ref().is_none_or(|guard| guard.admits(&packed.spans));
        Ok(if is_admitted { Ok(()) } else { Err(Mismatch { node: self.nodes.len(), object: None }) })
    }

    /// Points a block that has been packed at its arrays again, which are the `objects` of their nodes. Their shadows are
    /// looked up anew. An error is the label of what no longer suits the block.
    pub fn pack_again<'py>(
        &self,
        py: Python<'py>,
        session: &Session,
        objects: &[Option<Py<PyAny>>],
        packed: &mut Packed<'py>,
    ) -> PyResult<Result<(), &str>> {
        let (bridge, before) = (Bridge::get(py)?, packed.block.clone());
        let object_of = |node: NodeId| objects[node].as_ref().expect("an array").bind(py);
        packed.has_all_spans = true;
        for (number, node) in self.nodes.iter().enumerate() {
            let Role::Array { slot, ty, .. } = &node.role else { continue };
            let object = match node.source {
                Source::Shadow(..) => node.source.read(py, bridge, &[], object_of)?,
                _ => object_of(number).clone(),
            };
            let extents = slot + 1..slot + 1 + ty.axes;
            if !node.pack(session, &object, bridge, packed)? || packed.block[extents.clone()] != before[extents] {
                return Ok(Err(&node.label));
            }
            packed.objects.push(Some(object));
        }
        self.pack_trees(session, packed)?;
        let is_admitted =
            self.overlap.as_ref().is_none_or(|guard| !guard.wants_disjoint || guard.admits(&packed.spans));
        Ok(if is_admitted { Ok(()) } else { Err("An array that now overlaps another") })
    }

    /// Packs the frozen arguments that have been seen before. Returns a bit for each, by its position in `frozen`.
    #[inline]
    fn pack_remembered(&self, arguments: &[Bound<PyAny>], packed: &mut Packed) -> u64 {
        let mut known = 0;
        for (position, frozen) in self.frozen.iter().enumerate() {
            if let Some(contents) = frozen.get(&arguments[frozen.position]) {
                contents.slots.iter().for_each(|&(slot, word)| packed.block[slot] = word);
                packed.spans.extend(contents.spans.iter().cloned());
                known |= 1 << position;
            }
        }
        known
    }

    #[inline]
    fn pack_trees(&self, session: &Session, packed: &mut Packed) -> PyResult<()> {
        for tree in &self.trees {
            let span = tree.span(session)?;
            packed.block[tree.slot] = span.bytes.start;
            if tree.written || packed.has_all_spans {
                packed.spans.push(span);
            }
        }
        Ok(())
    }

    /// Marks the holders that lead to something which each launch has to look at.
    pub fn find_holders_of_arrays(&mut self) {
        for number in (0..self.nodes.len()).rev() {
            if let Some(parent) = self.nodes[number].source.parent()
                && !self.nodes[number].role.follows_from_parent()
                && let Role::Holder { holds_arrays, .. } = &mut self.nodes[parent].role
            {
                *holds_arrays = true;
            }
        }
    }

    /// Makes this a plan for just one launch, on the object that each node was during the evaluation.
    pub fn use_once(&mut self, objects: &[Bound<PyAny>]) {
        self.is_single_use = true;
        for (node, object) in self.nodes.iter_mut().zip(objects) {
            if !matches!(node.source, Source::Argument(_)) {
                node.source = Source::Captured(object.clone().unbind());
            }
            if !matches!(node.role, Role::Scalar { .. } | Role::Compound { .. } | Role::Array { .. }) {
                node.role = Role::Path;
            }
        }
    }

    /// Finds the parts of the arguments that need to be packed only once.
    pub fn find_frozen(&mut self, py: Python) -> PyResult<()> {
        self.frozen = Frozen::all_in(py, &self.nodes)?;
        self.frozen.truncate(u64::BITS as usize);
        self.covers = vec![None; self.nodes.len()];
        for (frozen, position) in self.frozen.iter().zip(0..) {
            frozen.nodes.iter().for_each(|&node| self.covers[node] = Some(position));
        }
        Ok(())
    }

    fn contents(
        &self,
        session: &Session,
        frozen: &Frozen,
        objects: &[Option<Bound<PyAny>>],
        bridge: &Bridge,
        block: &[u64],
    ) -> PyResult<Contents> {
        let mut contents = Contents { slots: Vec::new(), spans: Vec::new(), _members: Vec::new() };
        for (node, object) in frozen.nodes.iter().filter_map(|&node| Some((&self.nodes[node], objects[node].as_ref()?)))
        {
            if let Role::Array { slot, ty, written } = &node.role
                && let Some(View::Own(array)) = View::of(object, bridge)?
            {
                contents.slots.extend((*slot..slot + ty.slot_count()).map(|slot| (slot, block[slot])));
                contents._members.push(array.clone().into_any().unbind());
                if *written || self.overlap.is_some() {
                    contents.spans.push(View::Own(array).span(session, *slot, *written)?);
                }
            }
        }
        Ok(contents)
    }
}

/// Whether the arguments lack a member that the code was compiled for. If they need it, compiling them will say so.
fn is_missing_member(py: Python, error: &PyErr) -> bool {
    error.is_instance_of::<PyAttributeError>(py)
        || error.is_instance_of::<PyLookupError>(py)
        || error.is_instance_of::<PyTypeError>(py)
}
