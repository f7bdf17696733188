//! How the arguments of a call become an argument block, and whether they suit the code at all.
//!
//! The evaluator adds a node for each argument, and for each member of one, that the kernel uses.

use std::sync::Arc;

use pyo3::exceptions::{PyAttributeError, PyLookupError, PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{PyString, PyWeakrefReference};
use qd_abi::Scalar;
use qd_abi::arguments::ArraySlots;
use qd_runtime::{Home, Span};
use smallvec::SmallVec;

use super::frozen::{Contents, Frozen};
use super::view::{ArrayType, View};
use crate::bridge::{Bridge, raise};
use crate::key::{Key, Named};
use crate::numbers::Number;
use crate::storage::Storage;

pub type NodeId = usize;

pub enum Source {
    Argument(usize),
    Attribute(NodeId, Py<PyString>),
    /// The gradient, the dual or the marks of an array, or `None`.
    Partner(NodeId, Py<PyString>),
    Item(NodeId, Py<PyAny>),
    /// An ndarray that the kernel reached without an argument, such as a global.
    Captured(Py<PyAny>),
    /// One that plain Python took out of an argument. Other nodes check that it is still there.
    Pinned(Py<PyWeakrefReference>),
    Length(NodeId),
}

impl Source {
    pub fn parent(&self) -> Option<NodeId> {
        match self {
            Self::Attribute(parent, _) | Self::Partner(parent, _) | Self::Item(parent, _) | Self::Length(parent) => {
                Some(*parent)
            }
            Self::Argument(_) | Self::Captured(_) | Self::Pinned(_) => None,
        }
    }

    /// The object, given that of each earlier node.
    pub fn read<'o, 'py: 'o>(
        &self,
        py: Python<'py>,
        bridge: &Bridge,
        arguments: &[Bound<'py, PyAny>],
        object_of: impl FnOnce(NodeId) -> &'o Bound<'py, PyAny>,
    ) -> PyResult<Bound<'py, PyAny>> {
        bridge.unwrapped(match self {
            Self::Argument(position) => arguments[*position].clone(),
            Self::Attribute(parent, name) => object_of(*parent).getattr(name)?,
            Self::Partner(parent, name) => bridge.call(py, "partner", (object_of(*parent), name))?,
            Self::Item(parent, key) => object_of(*parent).get_item(key)?,
            Self::Captured(object) => object.bind(py).clone(),
            Self::Pinned(reference) => reference.bind(py).upgrade().unwrap_or_else(|| py.None().into_bound(py)),
            Self::Length(parent) => object_of(*parent).len()?.into_pyobject(py)?.into_any(),
        })
    }
}

pub enum Role {
    /// It only leads to other nodes.
    Path,
    /// It leads to other nodes, and was an instance of this class.
    Record(Py<PyAny>),
    Scalar {
        slot: usize,
        dtype: Scalar,
    },
    /// A vector, matrix or struct of this annotation, with a slot for each scalar.
    Compound {
        slot: usize,
        annotation: Py<PyAny>,
        dtypes: Vec<Scalar>,
    },
    Array {
        slot: usize,
        ty: ArrayType,
        written: bool,
    },
    /// The code is specialised for this value.
    Fixed(Key),
    /// A member that may lead to arrays. Another object may take the place of the `original`.
    Holder {
        original: Option<Py<PyWeakrefReference>>,
        holds_arrays: bool,
    },
    /// Data in a holder, and the objects that the key names. It is compiled in, and checked only in another holder.
    Constant(Key, #[allow(dead_code, reason = "it keeps them alive")] Vec<Py<PyAny>>),
}

impl Role {
    pub fn holder(object: &Bound<PyAny>, holds_arrays: bool) -> Self {
        Self::Holder { original: PyWeakrefReference::new(object).ok().map(Bound::unbind), holds_arrays }
    }

    /// `None` for what is not plain data.
    pub fn constant(object: &Bound<PyAny>) -> PyResult<Option<Self>> {
        let mut named = Named::new();
        let key = Key::of_data(object, &mut named)?;
        Ok(key.map(|key| Self::Constant(key, named.into_iter().map(Bound::unbind).collect())))
    }

    /// Whether a launch need not look at it while its parent is the object that it was.
    fn follows_from_parent(&self) -> bool {
        matches!(self, Self::Constant(..) | Self::Holder { holds_arrays: false, .. })
    }

    /// Whether it is a holder that is not known to be the original.
    fn is_replaced_by(&self, object: &Bound<PyAny>) -> bool {
        let is_original = |original: &Py<PyWeakrefReference>| {
            original.bind(object.py()).upgrade().is_some_and(|alive| alive.is(object))
        };
        matches!(self, Self::Holder { original, .. } if !original.as_ref().is_some_and(is_original))
    }
}

pub struct Node {
    pub source: Source,
    pub role: Role,
    /// How the user would write it, such as `state.position`.
    pub label: String,
}

pub struct Tree {
    pub slot: usize,
    pub storage: Arc<Storage>,
    pub written: bool,
}

#[derive(Default)]
pub struct Plan {
    /// Each comes after the node that it is reached from.
    pub nodes: Vec<Node>,
    pub trees: Vec<Tree>,
    pub sparse_trees: super::turns::SparseTrees,
    pub slots: usize,
    pub draws_random: bool,
    /// Whether the evaluation changed the arguments, so that it has to be repeated for the next launch.
    pub is_single_use: bool,
    pub frozen: Vec<Frozen>,
    /// For each node, the position in `frozen` of what covers it.
    pub covers: Vec<Option<u16>>,
}

/// The arguments of one launch.
#[derive(Default)]
pub struct Packed<'py> {
    pub block: SmallVec<[u64; 32]>,
    pub spans: SmallVec<[Span; 8]>,
    pub views: SmallVec<[(View<'py>, ArraySlots); 8]>,
    pub written_copies: Vec<Bound<'py, PyAny>>,
}

impl Packed<'_> {
    /// After a launch, updates the arguments that it had only copies of.
    pub fn write_back(&self) -> PyResult<()> {
        self.written_copies.iter().try_for_each(|copy| copy.call_method0("write_back").map(drop))
    }
}

impl Plan {
    /// Fills `packed`, or returns false if the arguments need other code.
    pub fn pack<'py>(
        &self,
        py: Python<'py>,
        arguments: &[Bound<'py, PyAny>],
        packed: &mut Packed<'py>,
    ) -> PyResult<bool> {
        let bridge = Bridge::get(py)?;
        packed.block.resize(self.slots, 0);
        let mut known = 0u64;
        for (position, frozen) in self.frozen.iter().enumerate() {
            if let Some(contents) = frozen.get(&arguments[frozen.position]) {
                contents.slots.iter().for_each(|&(slot, word)| packed.block[slot] = word);
                packed.spans.extend(contents.spans.iter().cloned());
                known |= 1 << position;
            }
        }
        let mut objects: SmallVec<[Option<Bound<PyAny>>; 16]> = SmallVec::with_capacity(self.nodes.len());
        let mut replaced: SmallVec<[NodeId; 8]> = SmallVec::new();
        for (number, node) in self.nodes.iter().enumerate() {
            let is_known = known != 0 && self.covers[number].is_some_and(|position| known >> position & 1 == 1);
            let has_same_parent = || node.source.parent().is_none_or(|parent| !replaced.contains(&parent));
            if is_known || (node.role.follows_from_parent() && has_same_parent()) {
                objects.push(None);
                continue;
            }
            let parent = |parent: NodeId| objects[parent].as_ref().expect("a parent that is read");
            let object = match node.source.read(py, bridge, arguments, parent) {
                Ok(object) if node.pack(&object, bridge, packed)? => object,
                Err(error) if !is_missing_member(py, &error) => return Err(error),
                _ => return Ok(false),
            };
            if node.role.is_replaced_by(&object) {
                replaced.push(number);
            }
            objects.push(Some(object));
        }
        for (_, frozen) in self.frozen.iter().enumerate().filter(|(position, _)| known >> position & 1 == 0) {
            frozen.remember(&arguments[frozen.position], self.contents(frozen, &objects, bridge, &packed.block)?)?;
        }
        for tree in &self.trees {
            let address = tree.storage.address()?;
            packed.block[tree.slot] = address;
            if tree.written {
                packed.spans.push(Span {
                    bytes: address..address + tree.storage.bytes as u64,
                    written: true,
                    home: Home::Own,
                });
            }
        }
        Ok(true)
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
                if *written {
                    contents.spans.push(Span { bytes: View::Own(array).span()?, written: true, home: Home::Own });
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

impl Node {
    fn pack<'py>(&self, object: &Bound<'py, PyAny>, bridge: &Bridge, packed: &mut Packed<'py>) -> PyResult<bool> {
        match &self.role {
            Role::Path | Role::Holder { .. } => {}
            Role::Record(class) => return Ok(class.is(object.get_type())),
            Role::Fixed(Key::Identity(address)) => return Ok(object.as_ptr() as usize == *address),
            Role::Fixed(key) | Role::Constant(key, _) => return Ok(Key::of(object, &mut Named::new())? == *key),
            Role::Scalar { slot, dtype } => packed.block[*slot] = self.bits(object, *dtype)?,
            Role::Compound { slot, annotation, dtypes } => {
                let scalars = bridge.call(object.py(), "flatten_argument", (&self.label, annotation, object))?;
                for (position, &dtype) in dtypes.iter().enumerate() {
                    packed.block[slot + position] = self.bits(&scalars.get_item(position)?, dtype)?;
                }
            }
            Role::Array { slot, ty, written } => {
                let Some(view) = View::of(object, bridge)?.filter(|view| view.has_type(ty)) else { return Ok(false) };
                if *written && !view.is_writable() {
                    return Err(PyValueError::new_err(format!(
                        "The kernel writes to {}, which is read-only",
                        self.label
                    )));
                }
                let slots = ArraySlots { address: *slot, axes: ty.axes };
                view.pack(slots, &mut packed.block)?;
                if *written || ty.foreign {
                    packed.spans.push(Span { bytes: view.span()?, written: *written, home: view.home(*slot) });
                }
                packed.written_copies.extend(view.copy().filter(|_| *written).cloned());
                packed.views.push((view, slots));
            }
        }
        Ok(true)
    }

    /// Reals are refused for an integer type, and so are integers that fit neither its signed nor its unsigned form.
    fn bits(&self, object: &Bound<PyAny>, dtype: Scalar) -> PyResult<u64> {
        let problem = match Number::of(object)? {
            Some(Number::Real(_)) if !dtype.is_float() => "that would truncate it",
            Some(Number::Int(value))
                if !dtype.is_float() && dtype != Scalar::U1 && !matches!(value >> (dtype.bits() - 1), -1..=1) =>
            {
                "it is out of range"
            }
            Some(number) => return Ok(number.to_bits(dtype)),
            None => "it is not a number",
        };
        let position =
            if let Source::Argument(position) = self.source { format!("({position},)") } else { self.label.clone() };
        raise!(
            QuadrantsRuntimeTypeError,
            "Argument {position} (type={}) cannot be converted into required type {dtype}: {} is {}, and {problem}",
            object.get_type(),
            self.label,
            object.repr()?
        )
    }
}
