//! When two compile-time values select the same code.

use std::hash::{Hash, Hasher};

use pyo3::prelude::*;
use pyo3::types::{PyBool, PyDict, PyFloat, PyInt};

use crate::bridge::{Bridge, Class, is_sequence};

/// Unlike Python's `==`, it tells `3` from `3.0` and `0.0` from `-0.0`.
#[derive(PartialEq, Eq, Hash)]
pub enum Key {
    Bool(bool),
    Int(i64),
    Real(u64),
    /// The address of the container's class, and its contents.
    Parts(usize, Vec<Key>),
    /// An object that has no notion of equality, by address. Whoever keeps the key must notice when it dies.
    Identity(usize),
    Equal(Comparable),
}

pub struct Comparable {
    hash: isize,
    object: Py<PyAny>,
}

impl PartialEq for Comparable {
    fn eq(&self, other: &Self) -> bool {
        let is_equal = |py: Python| {
            let (left, right) = (self.object.bind(py), other.object.bind(py));
            left.get_type_ptr() == right.get_type_ptr() && left.eq(right).unwrap_or(false)
        };
        self.hash == other.hash && (self.object.is(&other.object) || Python::attach(is_equal))
    }
}

impl Eq for Comparable {}

impl Hash for Comparable {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.hash.hash(state);
    }
}

impl Key {
    /// `by_identity` is told of each object whose address the key holds.
    pub fn of<'py>(object: &Bound<'py, PyAny>, by_identity: &mut impl FnMut(&Bound<'py, PyAny>)) -> PyResult<Self> {
        if let Ok(flag) = object.cast_exact::<PyBool>() {
            return Ok(Self::Bool(flag.is_true()));
        } else if let Ok(real) = object.cast::<PyFloat>() {
            return Ok(Self::Real(real.value().to_bits()));
        } else if object.is_exact_instance_of::<PyInt>()
            && let Ok(small) = object.extract()
        {
            return Ok(Self::Int(small));
        }
        let bridge = Bridge::get(object.py())?;
        let object = &bridge.unwrapped(object.clone())?;
        // SAFETY: every object has a type.
        let compares_by_identity = unsafe {
            let compare = |ty: *const pyo3::ffi::PyTypeObject| (*ty).tp_richcompare.map(|function| function as usize);
            compare(object.get_type_ptr()) == compare(&raw const pyo3::ffi::PyBaseObject_Type)
        };
        if !compares_by_identity || bridge.is(object, Class::Struct) || bridge.is(object, Class::Keyed) {
            if let Some(contents) = Self::contents(object, bridge)? {
                let parts = contents.try_iter()?.map(|part| Self::of(&part?, by_identity)).collect::<PyResult<_>>()?;
                return Ok(Self::Parts(object.get_type_ptr() as usize, parts));
            } else if let Ok(hash) = object.hash() {
                return Ok(Self::Equal(Comparable { hash, object: object.clone().unbind() }));
            }
        }
        by_identity(object);
        Ok(Self::Identity(object.as_ptr() as usize))
    }

    /// The parts of a container whose own `==` or hash will not do.
    fn contents<'py>(object: &Bound<'py, PyAny>, bridge: &Bridge) -> PyResult<Option<Bound<'py, PyAny>>> {
        Ok(if is_sequence(object) {
            Some(object.clone())
        } else if let Ok(dict) = object.cast::<PyDict>() {
            Some(dict.items().into_any())
        } else if [Class::Matrix, Class::Struct, Class::Keyed].into_iter().any(|class| bridge.is(object, class)) {
            Some(bridge.call(object.py(), "template_parts", (object,))?)
        } else {
            None
        })
    }
}
