//! The compiled versions of one kernel.

use std::hash::BuildHasher;
use std::sync::{Arc, Mutex};

use pyo3::prelude::*;
use pyo3::types::{PyCFunction, PyWeakrefReference};
use qd_abi::Scalar;
use qd_runtime::Program;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::routes::{Route, Routes};
use crate::binding::plan::Plan;
use crate::bridge::Bridge;
use crate::key::Key;
use crate::session::{Resource, Session, lock};
use crate::storage::TreeLocks;

/// One for each template parameter.
pub type Keys = smallvec::SmallVec<[Key; 4]>;

pub struct Specialisation {
    /// The number of the session that it was compiled in.
    pub session: u64,
    pub keys: Keys,
    pub plan: Plan,
    pub program: Program,
    pub tree_locks: TreeLocks,
    pub results: Results,
    /// The objects that keys name by address.
    pub weak_references: Vec<Py<PyWeakrefReference>>,
}

pub enum Results {
    Nothing,
    /// The words of tape that a gradient kernel needs, and the slot for the tape.
    TapeWords(usize),
    Scalar(Scalar),
    /// The annotation, and the type of each of its scalars.
    Compound(Py<PyAny>, Vec<Scalar>),
}

impl Specialisation {
    /// Whether its plan is all that is left to check.
    #[inline]
    pub fn is_candidate(&self, py: Python, session: &Session, keys: &[Key]) -> bool {
        self.session == session.number && self.keys[..] == *keys && self.is_alive(py)
    }

    /// A dead object's address may belong to another by now.
    fn is_alive(&self, py: Python) -> bool {
        let is_dead = |weak: &Py<PyWeakrefReference>| weak.bind(py).upgrade().is_none();
        !self.weak_references.iter().any(is_dead)
    }
}

/// The versions whose keys have one hash.
#[derive(Default)]
struct Bucket {
    /// Oldest first.
    versions: Vec<Arc<Specialisation>>,
    routes: Routes<Specialisation>,
}

/// No version is dropped under the lock, as that runs Python code.
#[derive(Default)]
pub struct Table(Mutex<FxHashMap<u64, Bucket>>);

fn hash_of(keys: &[Key]) -> u64 {
    FxBuildHasher.hash_one(keys)
}

/// Each version that a method returns may have these keys, and may not.
impl Table {
    #[inline]
    pub fn newest(&self, keys: &[Key]) -> Option<Arc<Specialisation>> {
        let hash = hash_of(keys);
        lock(&self.0).get(&hash)?.versions.last().cloned()
    }

    pub fn on_route(&self, keys: &[Key], route: Route) -> Option<Arc<Specialisation>> {
        let hash = hash_of(keys);
        lock(&self.0).get(&hash)?.routes.get(route)
    }

    /// Oldest first.
    pub fn all(&self, keys: &[Key]) -> Vec<Arc<Specialisation>> {
        self.versions(hash_of(keys))
    }

    fn versions(&self, hash: u64) -> Vec<Arc<Specialisation>> {
        lock(&self.0).get(&hash).map_or_else(Vec::new, |bucket| bucket.versions.clone())
    }

    pub fn insert(&self, new: Arc<Specialisation>) {
        let hash = hash_of(&new.keys);
        lock(&self.0).entry(hash).or_default().versions.push(new);
    }

    /// Makes a route end at a version that has been inserted.
    pub fn set_route(&self, route: Route, version: &Arc<Specialisation>) {
        let hash = hash_of(&version.keys);
        if let Some(Bucket { versions, routes }) = lock(&self.0).get_mut(&hash) {
            routes.set(route, version, versions.len());
        }
    }

    /// References that do not keep the objects alive. When one dies, its versions go, and the fields that they hold.
    pub fn weak_references(
        self: &Arc<Self>,
        py: Python,
        keys: &[Key],
        objects: &[Bound<PyAny>],
    ) -> PyResult<Vec<Py<PyWeakrefReference>>> {
        let (table, hash) = (Arc::downgrade(self), hash_of(keys));
        let purge = PyCFunction::new_closure(py, None, None, move |arguments, _| {
            if let Some(table) = table.upgrade() {
                table.purge(arguments.py(), hash);
            }
        })?;
        let refer_to = |object: &Bound<PyAny>| {
            let through_anchor =
                |_| PyWeakrefReference::new_with(&Bridge::get(py)?.call(py, "anchor_of", (object,))?, &purge);
            PyWeakrefReference::new_with(object, &purge).or_else(through_anchor).map(Bound::unbind)
        };
        objects.iter().map(refer_to).collect()
    }

    fn purge(&self, py: Python, hash: u64) {
        let mut dead = self.versions(hash);
        dead.retain(|version| !version.is_alive(py));
        let buckets = &mut *lock(&self.0);
        let Some(Bucket { versions, .. }) = buckets.get_mut(&hash) else { return };
        versions.retain(|version| !dead.iter().any(|other| Arc::ptr_eq(other, version)));
        if versions.is_empty() {
            buckets.remove(&hash);
        }
    }
}

impl Resource for Table {
    fn release(&self) {
        let versions = std::mem::take(&mut *lock(&self.0));
        drop(versions);
    }
}
