//! One object among the arguments: how a launch reaches it, and what the code needs of it.

use std::hash::BuildHasher;

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::{PyString, PyWeakrefReference};
use qd_abi::Scalar;
use qd_abi::arguments::ArraySlots;
use qd_runtime::Span;
use rustc_hash::FxBuildHasher;
use smallvec::SmallVec;

use super::view::{ArrayType, View};
use crate::bridge::{Bridge, raise};
use crate::key::{Key, Named};
use crate::numbers::Number;
use crate::session::Session;

pub type NodeId = usize;

pub enum Source {
    Argument(usize),
    Attribute(NodeId, Py<PyString>),
    /// The gradient, the dual or the marks of an array, or `None`.
    Shadow(NodeId, Py<PyString>),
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
            Self::Attribute(parent, _) | Self::Shadow(parent, _) | Self::Item(parent, _) | Self::Length(parent) => {
                Some(*parent)
            }
            Self::Argument(_) | Self::Captured(_) | Self::Pinned(_) => None,
        }
    }

    /// The object, given that of each earlier node.
    #[inline(always)]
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
            Self::Shadow(parent, name) => bridge.call(py, "shadow", (object_of(*parent), name))?,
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
    pub fn follows_from_parent(&self) -> bool {
        matches!(self, Self::Constant(..) | Self::Holder { holds_arrays: false, .. })
    }

    /// Whether it is a holder that is not known to be the original.
    pub fn is_replaced_by(&self, object: &Bound<PyAny>) -> bool {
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

/// A larger argument block is allocated. This has room for about ten arrays.
const INLINE_SLOTS: usize = 32;

/// The arguments of one launch.
#[derive(Default)]
pub struct Packed<'py> {
    pub block: SmallVec<[u64; INLINE_SLOTS]>,
    pub spans: SmallVec<[Span; 8]>,
    /// Whether `spans` gets even the device's own arrays that the kernel only reads.
    pub has_all_spans: bool,
    /// The object of each node that was read. An ndarray's keeps its memory alive.
    pub objects: SmallVec<[Option<Bound<'py, PyAny>>; 16]>,
    /// The arrays of other libraries, which these keep in place.
    pub foreign: SmallVec<[(View<'py>, ArraySlots); 8]>,
    pub written_copies: Vec<Bound<'py, PyAny>>,
}

impl Packed<'_> {
    /// Makes the block this many zeros. `resize` would push them one by one.
    #[inline]
    pub fn clear_block(&mut self, slots: usize) {
        self.block = match slots <= INLINE_SLOTS {
            true => SmallVec::from_buf_and_len([0; INLINE_SLOTS], slots),
            false => SmallVec::from_vec(vec![0; slots]),
        };
    }

    /// After a launch, updates the arguments that it had only copies of.
    pub fn write_back(&self) -> PyResult<()> {
        self.written_copies.iter().try_for_each(|copy| copy.call_method0("write_back").map(drop))
    }
}

impl Node {
    /// Adds the object to `packed`, or returns false if it needs other code.
    #[inline(always)]
    pub fn pack<'py>(
        &self,
        session: &Session,
        object: &Bound<'py, PyAny>,
        bridge: &Bridge,
        packed: &mut Packed<'py>,
    ) -> PyResult<bool> {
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
            &Role::Array { slot, ref ty, written } if ty.foreign => {
                return self.pack_foreign(session, (slot, ty, written), View::of(object, bridge)?, packed);
            }
            &Role::Array { slot, ref ty, written } => {
                let Some(view) = View::own(object, bridge)?.filter(|view| view.has_type(ty)) else { return Ok(false) };
                view.pack(session, ArraySlots { address: slot, axes: ty.axes }, &mut packed.block)?;
                if written || packed.has_all_spans {
                    packed.spans.push(view.span(session, slot, written)?);
                }
            }
        }
        Ok(true)
    }

    fn pack_foreign<'py>(
        &self,
        session: &Session,
        (slot, ty, written): (usize, &ArrayType, bool),
        view: Option<View<'py>>,
        packed: &mut Packed<'py>,
    ) -> PyResult<bool> {
        let Some(view) = view.filter(|view| view.has_type(ty)) else { return Ok(false) };
        if written && !view.is_writable() {
            return Err(PyValueError::new_err(format!("The kernel writes to {}, which is read-only", self.label)));
        }
        let slots = ArraySlots { address: slot, axes: ty.axes };
        view.pack(session, slots, &mut packed.block)?;
        packed.spans.push(view.span(session, slot, written)?);
        packed.written_copies.extend(view.copy().filter(|_| written).cloned());
        packed.foreign.push((view, slots));
        Ok(true)
    }

    /// A hash of what [`Self::pack`] checks of an object, beyond its class.
    pub fn fingerprint(&self, object: &Bound<PyAny>) -> PyResult<u64> {
        Ok(match &self.role {
            Role::Fixed(Key::Identity(_)) => object.as_ptr() as u64,
            Role::Fixed(_) | Role::Constant(..) => FxBuildHasher.hash_one(Key::of(object, &mut Named::new())?),
            Role::Array { ty, .. } if let Some(view) = View::of(object, Bridge::get(object.py())?)? => {
                let own = view.array_type(ty.element.len().min(view.shape().0.len()));
                FxBuildHasher.hash_one((&own, ty.thin.map(|_| view.is_thin(own.axes))))
            }
            _ => 0,
        })
    }

    /// Reals are refused for an integer type, and so are integers that fit neither its signed nor its unsigned form.
    #[inline]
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
        self.refuse(object, dtype, problem)
    }

    #[cold]
    fn refuse(&self, object: &Bound<PyAny>, dtype: Scalar, problem: &str) -> PyResult<u64> {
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
