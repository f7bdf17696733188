//! A decision tree that leads to one of many versions with the same template keys, in a few steps.
//!
//! Each of its nodes is a version. If the arguments do not suit that one, the first of them that does not says which
//! child to try: by its class, and then, if the child refuses it too, by its value. Versions are entered where a search
//! has ended. The tree only gives hints, as a version checks all its arguments whichever way it was found.

use std::hash::BuildHasher;
use std::sync::{Arc, Weak};

use pyo3::prelude::*;
use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::binding::plan::{Mismatch, NodeId, Plan};

/// A version needs one entry, or a few as others die. Past this many for each, arguments differ in ways that their
/// versions do not care about, and the tree is started again. It is an estimate.
const MOST_ENTRIES_PER_VERSION: usize = 4;

/// A position in the tree. The default is its root.
#[derive(Clone, Copy, Default)]
pub struct Route {
    /// Of all the steps from the root.
    hash: u64,
    /// The node of the plan that decided the last step, and the class of its object.
    last_step: Option<(NodeId, usize)>,
}

impl Route {
    /// The child to try, given why the arguments do not suit the plan that is here.
    pub fn after(self, plan: &Plan, mismatch: &Mismatch) -> PyResult<Self> {
        let Mismatch { node, object } = mismatch;
        let step = (*node, object.as_ref().map_or(0, |object| object.get_type_ptr() as usize));
        // An object of another class has another role, so this plan does not know what matters about it.
        let value = match object {
            Some(object) if self.last_step == Some(step) => plan.nodes[*node].fingerprint(object)?,
            _ => 0,
        };
        Ok(Self { hash: FxBuildHasher.hash_one((self.hash, step, value, "step")), last_step: Some(step) })
    }
}

/// A version that dies leaves a vacancy, and the nodes below that are reached again once it is filled.
pub struct Routes<V>(FxHashMap<u64, Weak<V>>);

impl<V> Default for Routes<V> {
    fn default() -> Self {
        Self(FxHashMap::default())
    }
}

impl<V> Routes<V> {
    pub fn get(&self, route: Route) -> Option<Arc<V>> {
        self.0.get(&route.hash)?.upgrade()
    }

    /// `versions` is how many there are in all.
    pub fn set(&mut self, route: Route, version: &Arc<V>, versions: usize) {
        let most = MOST_ENTRIES_PER_VERSION * versions;
        if self.0.len() >= most {
            self.0.retain(|_, version| version.strong_count() > 0);
        }
        if self.0.len() >= most {
            self.0.clear();
        }
        self.0.insert(route.hash, Arc::downgrade(version));
    }
}
