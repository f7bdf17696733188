//! The compiled versions of one kernel.

use std::hash::BuildHasher;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use pyo3::prelude::*;
use pyo3::types::{PyCFunction, PyWeakrefReference};
use qd_abi::Scalar;
use qd_runtime::Program;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::routes::{Route, Routes};
use crate::binding::plan::Plan;
use crate::bridge::Bridge;
use crate::compile::recorded::Recorded;
use crate::key::Key;
use crate::session::{Resource, Session};
use crate::storage::TreeLocks;
use crate::sys::cpython::GilCell;

/// One for each template parameter.
pub type Keys = smallvec::SmallVec<[Key; 4]>;

pub struct Specialisation {
    /// The number of the session that it was compiled in.
    pub session: u64,
    pub keys: Keys,
    pub plan: Plan,
    pub program: Program,
    /// Kept only while the program has quick code.
    pub has_run: AtomicBool,
    pub recorded: Option<Recorded<Program>>,
    /// The slot for the tape of its gradient, or for its own if it is a gradient kernel.
    pub tape_slot: Option<usize>,
    pub tree_locks: TreeLocks,
    pub results: Results,
    /// The objects that keys name by address.
    pub weak_references: Vec<Py<PyWeakrefReference>>,
}

pub enum Results {
    Nothing,
    /// The words of tape that a gradient kernel needs.
    TapeWords,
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

/// No version is dropped while the buckets are borrowed, as that runs Python code.
#[derive(Default)]
pub struct Table(GilCell<FxHashMap<u64, Bucket>>);

#[inline]
fn hash_of(keys: &[Key]) -> u64 {
    FxBuildHasher.hash_one(keys)
}

/// Each version that a method returns may have these keys, and may not.
impl Table {
    #[inline]
    pub fn newest(&self, py: Python, keys: &[Key]) -> Option<Arc<Specialisation>> {
        self.0.with(py, |buckets| buckets.get(&hash_of(keys))?.versions.last().cloned())
    }

    pub fn on_route(&self, py: Python, keys: &[Key], route: Route) -> Option<Arc<Specialisation>> {
        self.0.with(py, |buckets| buckets.get(&hash_of(keys))?.routes.get(route))
    }

    /// Oldest first.
    pub fn all(&self, py: Python, keys: &[Key]) -> Vec<Arc<Specialisation>> {
        self.versions(py, hash_of(keys))
    }

    fn versions(&self, py: Python, hash: u64) -> Vec<Arc<Specialisation>> {
        self.0.with(py, |buckets| buckets.get(&hash).map_or_else(Vec::new, |bucket| bucket.versions.clone()))
    }

    pub fn insert(&self, py: Python, new: Arc<Specialisation>) {
        self.0.with(py, |buckets| buckets.entry(hash_of(&new.keys)).or_default().versions.push(new));
    }

    /// Makes a route end at a version that has been inserted.
    pub fn set_route(&self, py: Python, route: Route, version: &Arc<Specialisation>) {
        self.0.with(py, |buckets| {
            if let Some(Bucket { versions, routes }) = buckets.get_mut(&hash_of(&version.keys)) {
                routes.set(route, version, versions.len());
            }
        });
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
        let mut dead = self.versions(py, hash);
        dead.retain(|version| !version.is_alive(py));
        self.0.with(py, |buckets| {
            let Some(Bucket { versions, .. }) = buckets.get_mut(&hash) else { return };
            versions.retain(|version| !dead.iter().any(|other| Arc::ptr_eq(other, version)));
            if versions.is_empty() {
                buckets.remove(&hash);
            }
        });
    }
}

impl Resource for Table {
    /// Once the interpreter has gone, the versions are left to the end of the process.
    fn release(&self) {
        Python::try_attach(|py| drop(self.0.with(py, std::mem::take)));
    }
}
