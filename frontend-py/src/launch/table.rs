//! The compiled versions of one kernel.

use std::hash::BuildHasher;
use std::sync::{Arc, Mutex};

use pyo3::prelude::*;
use pyo3::types::{PyCFunction, PyWeakrefReference};
use qd_abi::Scalar;
use qd_runtime::Program;
use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::binding::plan::Plan;
use crate::bridge::Bridge;
use crate::key::Key;
use crate::session::{Resource, lock};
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
    /// A dead object's address may belong to another by now.
    pub fn is_alive(&self, py: Python) -> bool {
        let is_dead = |weak: &Py<PyWeakrefReference>| weak.bind(py).upgrade().is_none();
        !self.weak_references.iter().any(is_dead)
    }
}

type Bucket = Arc<[Arc<Specialisation>]>;

/// Buckets are replaced, never changed, so that no Python code runs under the lock.
#[derive(Default)]
pub struct Table(Mutex<FxHashMap<u64, Bucket>>);

impl Table {
    /// The versions that may have these keys, newest first.
    pub fn candidates(&self, keys: &[Key]) -> Option<Bucket> {
        let hash = FxBuildHasher.hash_one(keys);
        lock(&self.0).get(&hash).cloned()
    }

    pub fn insert(&self, new: Arc<Specialisation>) {
        let (hash, older) = (FxBuildHasher.hash_one(&new.keys[..]), self.candidates(&new.keys));
        let bucket = std::iter::once(new).chain(older.iter().flat_map(|bucket| bucket.iter().cloned())).collect();
        lock(&self.0).insert(hash, bucket);
    }

    /// References that do not keep the objects alive. When one dies, its versions go, and the fields that they hold.
    pub fn weak_references(
        self: &Arc<Self>,
        py: Python,
        keys: &[Key],
        objects: &[Bound<PyAny>],
    ) -> PyResult<Vec<Py<PyWeakrefReference>>> {
        let (table, hash) = (Arc::downgrade(self), FxBuildHasher.hash_one(keys));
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
        let Some(bucket) = lock(&self.0).remove(&hash) else { return };
        let alive: Bucket = bucket.iter().filter(|version| version.is_alive(py)).cloned().collect();
        if !alive.is_empty() {
            lock(&self.0).insert(hash, alive);
        }
    }
}

impl Resource for Table {
    fn release(&self) {
        let versions = std::mem::take(&mut *lock(&self.0));
        drop(versions);
    }
}
