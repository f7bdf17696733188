//! A plan without its Python objects, and how it finds them again in another process.

use std::sync::Arc;

use pyo3::IntoPyObjectExt;
use pyo3::exceptions::PyException;
use pyo3::prelude::*;
use pyo3::types::{PyString, PyWeakrefReference};
use qd_abi::Scalar;
use qd_runtime::OverlapGuard;
use serde::{Deserialize, Serialize};

use super::plan::{Node, NodeId, Plan, Role, Source, Tree};
use super::view::ArrayType;
use crate::bridge::Bridge;
use crate::key::{Key, Named};
use crate::storage::Array;

#[derive(PartialEq, Serialize, Deserialize)]
enum StoredSource {
    Argument(usize),
    Attribute(NodeId, String),
    Shadow(NodeId, String),
    Position(NodeId, i64),
    Name(NodeId, String),
    /// A position among the objects of the trace.
    Captured(usize),
    Pinned(usize),
    Length(NodeId),
}

#[derive(PartialEq, Serialize, Deserialize)]
enum StoredRole {
    Path,
    /// With the name of the class.
    Record(String),
    Scalar {
        slot: usize,
        dtype: Scalar,
    },
    /// `annotation` is a position among the objects of the trace.
    Compound {
        slot: usize,
        annotation: usize,
        dtypes: Vec<Scalar>,
    },
    Array {
        slot: usize,
        ty: ArrayType,
        written: bool,
    },
    /// With whether the value was `None`. The trace describes any other.
    Fixed(bool),
    /// With whether it holds arrays.
    Holder(bool),
    Constant,
}

#[derive(PartialEq, Serialize, Deserialize)]
pub struct StoredPlan {
    nodes: Vec<(StoredSource, StoredRole, String)>,
    /// The slot, the position among the trees of the trace, and whether the kernel writes it.
    trees: Vec<(usize, usize, bool)>,
    slots: usize,
    draws_random: bool,
    inferred_result: Option<String>,
    /// What its guard on overlap wants, if it has one.
    wants_disjoint: Option<bool>,
}

/// Why a plan cannot be stored, or does not suit some arguments.
enum Refusal {
    Mismatch,
    Raised(PyErr),
}

impl From<PyErr> for Refusal {
    fn from(error: PyErr) -> Self {
        Self::Raised(error)
    }
}

/// An ordinary exception only means that the cache is of no use here. Any other, such as `KeyboardInterrupt`, goes on.
fn unless_refused<T>(py: Python, outcome: Result<T, Refusal>) -> PyResult<Option<T>> {
    match outcome {
        Ok(value) => Ok(Some(value)),
        Err(Refusal::Raised(error)) if !error.is_instance_of::<PyException>(py) => Err(error),
        Err(_) => Ok(None),
    }
}

/// Unlike formatting the class, this runs no signal handler whose exception would be lost.
fn name_of(class: &Bound<PyAny>) -> PyResult<String> {
    let part = |name| class.getattr(name)?.extract::<String>();
    Ok(format!("{}.{}", part("__module__")?, part("__qualname__")?))
}

/// The position of an object among those of the trace.
fn number_in(trace: &Bound<PyAny>, object: &Py<PyAny>) -> Result<usize, Refusal> {
    trace.call_method1("number_of", (object,))?.extract::<Option<usize>>()?.ok_or(Refusal::Mismatch)
}

fn traced_object<'t, 'py>(traced: &'t [Bound<'py, PyAny>], number: usize) -> Result<&'t Bound<'py, PyAny>, Refusal> {
    traced.get(number).ok_or(Refusal::Mismatch)
}

impl StoredSource {
    fn of(source: &Source, trace: &Bound<PyAny>) -> Result<Self, Refusal> {
        let py = trace.py();
        Ok(match source {
            Source::Argument(position) => Self::Argument(*position),
            Source::Attribute(parent, name) => Self::Attribute(*parent, name.extract(py)?),
            Source::Shadow(parent, name) => Self::Shadow(*parent, name.extract(py)?),
            Source::Item(parent, key) => match key.extract(py) {
                Ok(position) => Self::Position(*parent, position),
                Err(error) if !error.is_instance_of::<PyException>(py) => return Err(error.into()),
                Err(_) => Self::Name(*parent, key.extract(py)?),
            },
            Source::Captured(object) => Self::Captured(number_in(trace, object)?),
            Source::Pinned(reference) => {
                let object = reference.bind(py).upgrade().ok_or(Refusal::Mismatch)?;
                Self::Pinned(number_in(trace, object.as_unbound())?)
            }
            Source::Length(parent) => Self::Length(*parent),
        })
    }

    fn restore(&self, py: Python, traced: &[Bound<PyAny>]) -> Result<Source, Refusal> {
        let text = |name: &str| PyString::intern(py, name).unbind();
        Ok(match self {
            Self::Argument(position) => Source::Argument(*position),
            Self::Attribute(parent, name) => Source::Attribute(*parent, text(name)),
            Self::Shadow(parent, name) => Source::Shadow(*parent, text(name)),
            Self::Position(parent, position) => Source::Item(*parent, position.into_py_any(py)?),
            Self::Name(parent, name) => Source::Item(*parent, text(name).into_any()),
            Self::Captured(number) => Source::Captured(traced_object(traced, *number)?.clone().unbind()),
            Self::Pinned(number) => Source::Pinned(PyWeakrefReference::new(traced_object(traced, *number)?)?.unbind()),
            Self::Length(parent) => Source::Length(*parent),
        })
    }
}

impl StoredRole {
    fn of(role: &Role, trace: &Bound<PyAny>) -> Result<Self, Refusal> {
        let py = trace.py();
        Ok(match role {
            Role::Path => Self::Path,
            Role::Record(class) => Self::Record(name_of(class.bind(py))?),
            &Role::Scalar { slot, dtype } => Self::Scalar { slot, dtype },
            Role::Compound { slot, annotation, dtypes } => {
                Self::Compound { slot: *slot, annotation: number_in(trace, annotation)?, dtypes: dtypes.clone() }
            }
            Role::Array { slot, ty, written } => Self::Array { slot: *slot, ty: ty.clone(), written: *written },
            Role::Fixed(key) => Self::Fixed(Key::of(py.None().bind(py), &mut Named::new())? == *key),
            &Role::Holder { holds_arrays, .. } => Self::Holder(holds_arrays),
            Role::Constant(..) => Self::Constant,
        })
    }

    /// The role of `object`. Those objects whose addresses it holds are added to `fixed_objects`.
    fn restore<'py>(
        &self,
        object: &Bound<'py, PyAny>,
        traced: &[Bound<PyAny>],
        fixed_objects: &mut Named<'py>,
    ) -> Result<Role, Refusal> {
        Ok(match self {
            Self::Path => Role::Path,
            Self::Record(class) if *class != name_of(&object.get_type())? => return Err(Refusal::Mismatch),
            Self::Record(_) => Role::Record(object.get_type().into_any().unbind()),
            &Self::Scalar { slot, dtype } => Role::Scalar { slot, dtype },
            Self::Compound { slot, annotation, dtypes } => {
                let annotation = traced_object(traced, *annotation)?.clone().unbind();
                Role::Compound { slot: *slot, annotation, dtypes: dtypes.clone() }
            }
            Self::Array { slot, ty, written } => Role::Array { slot: *slot, ty: ty.clone(), written: *written },
            Self::Fixed(was_none) if *was_none != object.is_none() => return Err(Refusal::Mismatch),
            Self::Fixed(_) => Role::Fixed(Key::of(object, fixed_objects)?),
            &Self::Holder(holds_arrays) => Role::holder(object, holds_arrays),
            Self::Constant => Role::constant(object)?.ok_or(Refusal::Mismatch)?,
        })
    }
}

/// The objects and the trees that replaying a trace has found.
pub type Replayed<'py> = (Vec<Bound<'py, PyAny>>, Vec<Bound<'py, Array>>);

/// A plan, and the objects whose addresses it holds.
type Restored<'py> = (Plan, Vec<Bound<'py, PyAny>>);

impl StoredPlan {
    /// `None` if the plan holds something that the trace does not lead to.
    pub fn of(plan: &Plan, trace: &Bound<PyAny>) -> PyResult<Option<Self>> {
        unless_refused(trace.py(), Self::try_of(plan, trace))
    }

    fn try_of(plan: &Plan, trace: &Bound<PyAny>) -> Result<Self, Refusal> {
        let (&Plan { slots, draws_random, .. }, guard) = (plan, plan.overlap.as_ref());
        let wants_disjoint = guard.map(|guard| guard.wants_disjoint);
        let inferred_result = plan.inferred_result.clone();
        let mut stored =
            Self { nodes: Vec::new(), trees: Vec::new(), slots, draws_random, inferred_result, wants_disjoint };
        for Node { source, role, label } in &plan.nodes {
            stored.nodes.push((StoredSource::of(source, trace)?, StoredRole::of(role, trace)?, label.clone()));
        }
        let known: Vec<Bound<Array>> = trace.getattr("trees")?.extract()?;
        for tree in &plan.trees {
            let position = known.iter().position(|array| Arc::ptr_eq(&array.get().storage, &tree.storage));
            stored.trees.push((tree.slot, position.ok_or(Refusal::Mismatch)?, tree.written));
        }
        Ok(stored)
    }

    pub fn guards_overlap(&self) -> bool {
        self.wants_disjoint.is_some()
    }

    /// The plan for these arguments. `None` if they do not suit it.
    pub fn restore<'py>(
        &self,
        py: Python<'py>,
        arguments: &[Bound<'py, PyAny>],
        replayed: Replayed<'py>,
    ) -> PyResult<Option<Restored<'py>>> {
        unless_refused(py, self.try_restore(py, arguments, replayed))
    }

    fn try_restore<'py>(
        &self,
        py: Python<'py>,
        arguments: &[Bound<'py, PyAny>],
        (traced, trees): Replayed<'py>,
    ) -> Result<Restored<'py>, Refusal> {
        let (bridge, mut objects, mut fixed_objects) = (Bridge::get(py)?, Vec::new(), Named::new());
        let overlap = self.wants_disjoint.map(OverlapGuard::new);
        let mut plan = Plan { slots: self.slots, draws_random: self.draws_random, overlap, ..Plan::default() };
        plan.inferred_result.clone_from(&self.inferred_result);
        for (source, role, label) in &self.nodes {
            let source = source.restore(py, &traced)?;
            let object = source.read(py, bridge, arguments, |parent| &objects[parent])?;
            let role = role.restore(&object, &traced, &mut fixed_objects)?;
            plan.nodes.push(Node { source, role, label: label.clone() });
            objects.push(object);
        }
        for &(slot, position, written) in &self.trees {
            let storage = Arc::clone(&trees.get(position).ok_or(Refusal::Mismatch)?.get().storage);
            plan.trees.push(Tree { slot, storage, written });
        }
        Ok((plan, fixed_objects.into_vec()))
    }
}
