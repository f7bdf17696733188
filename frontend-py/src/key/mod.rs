//! When two compile-time values select the same code.
//!
//! Data is compared by type and bits, all the way down, and everything else by identity. A user's `__eq__` is never
//! asked: it may call `1` and `1.0` equal, or two objects that hold different arrays.

mod recent;

use std::hash::{BuildHasher, Hash, Hasher};
use std::sync::Arc;

use pyo3::prelude::*;
use pyo3::types::{PyBool, PyDict, PyFloat, PyInt, PyList, PyString, PyTuple};
use rustc_hash::FxBuildHasher;
use smallvec::SmallVec;

use crate::bridge::{Bridge, Class, raise};
use crate::sys::cpython::compares_by_identity;

/// Keys are also compared and dropped by recursion, which has no check of the stack.
const DEEPEST_KEY: usize = 100;

#[derive(PartialEq, Eq, Hash)]
pub enum Key {
    Bool(bool),
    Int(i64),
    Real(u64),
    /// A value of an immutable built-in type, such as a string.
    Builtin(Builtin),
    /// The address of the container's class, and its contents.
    Parts(usize, Arc<Contents>),
    /// A container that this one is inside of, by its depth.
    Ancestor(usize),
    /// An address. Whoever keeps the key must notice when the object dies.
    Identity(usize),
}

/// The keys of what a container holds. A record that has not changed gets the same one again, which compares at once.
#[derive(PartialEq, Eq)]
pub struct Contents {
    hash: u64,
    keys: Vec<Key>,
}

impl Contents {
    fn of(keys: Vec<Key>) -> Arc<Self> {
        Arc::new(Self { hash: FxBuildHasher.hash_one(&keys), keys })
    }
}

impl Hash for Contents {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.hash.hash(state);
    }
}

pub struct Builtin {
    hash: isize,
    object: Py<PyAny>,
}

impl PartialEq for Builtin {
    fn eq(&self, other: &Self) -> bool {
        let is_equal = |py: Python| {
            let (left, right) = (self.object.bind(py), other.object.bind(py));
            left.get_type_ptr() == right.get_type_ptr() && left.eq(right).unwrap_or(false)
        };
        self.hash == other.hash && (self.object.is(&other.object) || Python::attach(is_equal))
    }
}

impl Eq for Builtin {}

impl Hash for Builtin {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.hash.hash(state);
    }
}

/// The objects whose addresses some keys hold.
pub type Named<'py> = SmallVec<[Bound<'py, PyAny>; 4]>;

/// What `quadrants._frontend.keys.Keying` says of an object.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Keying {
    Symbol,
    Identity,
    Builtin,
    Value,
    FrozenRecord,
    MutableRecord,
}

impl Keying {
    const ALL: [Self; 6] =
        [Self::Symbol, Self::Identity, Self::Builtin, Self::Value, Self::FrozenRecord, Self::MutableRecord];
}

impl Key {
    /// The key of a template argument.
    pub fn of<'py>(object: &Bound<'py, PyAny>, named: &mut Named<'py>) -> PyResult<Self> {
        Ok(Walk::new(named, true).key(object, false)?.expect("any object has a key"))
    }

    /// The key of a func's argument. Records go by identity, as the trace follows what is read from each.
    pub fn within_kernel<'py>(object: &Bound<'py, PyAny>, named: &mut Named<'py>) -> PyResult<Self> {
        Ok(Walk::new(named, false).key(object, false)?.expect("any object has a key"))
    }

    /// The key of plain data: numbers, text, classes and their like, and containers of those. `None` for the rest.
    pub fn of_data<'py>(object: &Bound<'py, PyAny>, named: &mut Named<'py>) -> PyResult<Option<Self>> {
        Walk::new(named, true).key(object, true)
    }

    pub fn identity<'py>(object: &Bound<'py, PyAny>, named: &mut Named<'py>) -> Self {
        named.push(object.clone());
        Self::Identity(object.as_ptr() as usize)
    }
}

struct Walk<'n, 'py> {
    named: &'n mut Named<'py>,
    opens_records: bool,
    /// The containers around the present object, outermost first.
    ancestors: SmallVec<[usize; 8]>,
}

impl<'n, 'py> Walk<'n, 'py> {
    fn new(named: &'n mut Named<'py>, opens_records: bool) -> Self {
        Self { named, opens_records, ancestors: SmallVec::new() }
    }

    /// With `only_data`, an object that is not plain data has no key.
    fn key(&mut self, object: &Bound<'py, PyAny>, only_data: bool) -> PyResult<Option<Key>> {
        if let Some(key) = Self::scalar(object)? {
            return Ok(Some(key));
        }
        let (py, bridge) = (object.py(), Bridge::get(object.py())?);
        let object = &bridge.unwrapped(object.clone())?;
        if object.is_exact_instance_of::<PyTuple>() || object.is_exact_instance_of::<PyList>() {
            return self.parts(object, object, only_data);
        } else if let Ok(dict) = object.cast_exact::<PyDict>() {
            return self.parts(object, dict.items().as_any(), only_data);
        } else if !only_data && has_only_identity(object, bridge) {
            return Ok(Some(Key::identity(object, self.named)));
        }
        if self.opens_records
            && let Some(contents) = recent::recall(object, self.named)?
        {
            return Ok(Some(Key::Parts(object.get_type_ptr() as usize, contents)));
        }
        let named_before = self.named.len();
        let (keying, parts): (usize, Bound<PyAny>) = bridge.call(py, "keying", (object,))?.extract()?;
        let keying = match Keying::ALL[keying] {
            Keying::FrozenRecord | Keying::MutableRecord if !self.opens_records => Keying::Identity,
            keying => keying,
        };
        let key = match keying {
            Keying::Symbol => Ok(Some(Key::identity(object, self.named))),
            Keying::Identity => Ok((!only_data).then(|| Key::identity(object, self.named))),
            Keying::Builtin => builtin(object).map(Some),
            Keying::Value | Keying::FrozenRecord => self.instance(object, &parts, only_data),
            Keying::MutableRecord => self.mutable_record(object, &parts, only_data),
        }?;
        if let (Keying::FrozenRecord | Keying::MutableRecord, Some(Key::Parts(1.., contents))) = (keying, &key)
            && contents.keys.len() >= recent::FEWEST_PARTS
            && bridge.call(py, "is_flat_record", (object,))?.is_truthy()?
        {
            recent::remember(object, contents, &self.named[named_before..])?;
        }
        Ok(key)
    }

    fn scalar(object: &Bound<'py, PyAny>) -> PyResult<Option<Key>> {
        Ok(Some(if let Ok(flag) = object.cast_exact::<PyBool>() {
            Key::Bool(flag.is_true())
        } else if let Ok(real) = object.cast_exact::<PyFloat>() {
            Key::Real(real.value().to_bits())
        } else if object.is_exact_instance_of::<PyInt>() {
            object.extract().map(Key::Int).or_else(|_| builtin(object))?
        } else if object.is_exact_instance_of::<PyString>() {
            builtin(object)?
        } else if object.is_none() {
            Key::Identity(object.as_ptr() as usize)
        } else {
            return Ok(None);
        }))
    }

    /// One that holds only data is data. Any other is the state of a program, whose counters and clocks must not
    /// compile a kernel anew. Its hash can only tell more of its states apart, so it may be trusted.
    fn mutable_record(
        &mut self,
        object: &Bound<'py, PyAny>,
        parts: &Bound<'py, PyAny>,
        only_data: bool,
    ) -> PyResult<Option<Key>> {
        let named_before = self.named.len();
        let as_data = self.instance(object, parts, true)?;
        if as_data.is_some() || only_data {
            return Ok(as_data);
        }
        self.named.truncate(named_before);
        let hash = object.hash().map_or(0, |hash| hash as i64);
        Ok(Some(Key::Parts(0, Contents::of(vec![Key::identity(object, self.named), Key::Int(hash)]))))
    }

    /// As [`Self::parts`], for a class that may die.
    fn instance(
        &mut self,
        object: &Bound<'py, PyAny>,
        parts: &Bound<'py, PyAny>,
        only_data: bool,
    ) -> PyResult<Option<Key>> {
        self.named.push(object.get_type().into_any());
        self.parts(object, parts, only_data)
    }

    fn parts(
        &mut self,
        object: &Bound<'py, PyAny>,
        parts: &Bound<'py, PyAny>,
        only_data: bool,
    ) -> PyResult<Option<Key>> {
        let address = object.as_ptr() as usize;
        if let Some(depth) = self.ancestors.iter().position(|&ancestor| ancestor == address) {
            return Ok(Some(Key::Ancestor(depth)));
        } else if self.ancestors.len() == DEEPEST_KEY {
            if only_data {
                return Ok(None);
            }
            raise!(QuadrantsRuntimeError, "A compile-time value is nested too deeply, past {DEEPEST_KEY} levels");
        }
        crate::stack::require_room()?;
        self.ancestors.push(address);
        let keys = self.keys(parts, only_data);
        self.ancestors.pop();
        Ok(keys?.map(|keys| Key::Parts(object.get_type_ptr() as usize, Contents::of(keys))))
    }

    /// A record is walked at each launch. Collecting through `Result` and `Option` would grow the vector in steps.
    fn keys(&mut self, parts: &Bound<'py, PyAny>, only_data: bool) -> PyResult<Option<Vec<Key>>> {
        let mut keys = Vec::with_capacity(parts.len().unwrap_or(0));
        for part in parts.try_iter()? {
            let Some(key) = self.key(&part?, only_data)? else { return Ok(None) };
            keys.push(key);
        }
        Ok(Some(keys))
    }
}

fn builtin(object: &Bound<PyAny>) -> PyResult<Key> {
    Ok(Key::Builtin(Builtin { hash: object.hash()?, object: object.clone().unbind() }))
}

/// The usual template argument, a field or a data-oriented object, is known to go by identity with no call to Python.
fn has_only_identity(object: &Bound<PyAny>, bridge: &Bridge) -> bool {
    let has_parts = || bridge.is(object, Class::Struct) || bridge.is(object, Class::Keyed);
    (compares_by_identity(object) && !has_parts()) || bridge.is(object, Class::Field)
}
