//! How the arguments of a call become an argument block, and whether they suit the code at all.
//!
//! The evaluator adds a node for each argument, and for each member of one, that the kernel uses.

use std::sync::Arc;

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyString;
use qd_abi::Scalar;
use qd_abi::arguments::ArraySlots;
use qd_runtime::{Home, Span};
use smallvec::SmallVec;

use super::frozen::{Contents, Frozen};
use super::view::{ArrayType, View};
use crate::bridge::{Bridge, raise};
use crate::key::Key;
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
}

impl Source {
    pub fn parent(&self) -> Option<NodeId> {
        match self {
            Self::Attribute(parent, _) | Self::Partner(parent, _) | Self::Item(parent, _) => Some(*parent),
            Self::Argument(_) | Self::Captured(_) => None,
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
    pub slots: usize,
    pub draws_random: bool,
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
        for (number, node) in self.nodes.iter().enumerate() {
            if known != 0 && self.covers[number].is_some_and(|position| known >> position & 1 == 1) {
                objects.push(None);
                continue;
            }
            let object = node
                .source
                .read(py, bridge, arguments, |parent| objects[parent].as_ref().expect("a parent that is read"))?;
            if !node.pack(&object, bridge, packed)? {
                return Ok(false);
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

impl Node {
    fn pack<'py>(&self, object: &Bound<'py, PyAny>, bridge: &Bridge, packed: &mut Packed<'py>) -> PyResult<bool> {
        match &self.role {
            Role::Path => {}
            Role::Record(class) => return Ok(class.is(object.get_type())),
            Role::Fixed(key) => return Ok(Key::of(object, &mut |_| {})? == *key),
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
