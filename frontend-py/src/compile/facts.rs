//! What the compiler is told about the arrays of a call, beyond their types.

use pyo3::prelude::*;
use qd_abi::Executable;
use qd_dialect::{Op, keys, qd};
use qd_runtime::{OverlapGuard, Span, are_disjoint};
use rustc_hash::FxHashSet;

use crate::binding::plan::Role;
use crate::binding::view::View;
use crate::bridge::Bridge;
use crate::eval::Evaluation;
use crate::session::Session;

/// Marks the thin parameters of the module, and the module itself if its arrays are disjoint.
pub fn declare(module: Op, session: &Session, evaluation: &mut Evaluation) -> PyResult<()> {
    let views = views_of(evaluation)?;
    let mut thin_slots = FxHashSet::default();
    for (node, view) in evaluation.plan.nodes.iter_mut().zip(&views) {
        if let (Role::Array { slot, ty, .. }, Some(view)) = (&mut node.role, view) {
            ty.thin = (ty.axes > 1).then(|| view.is_thin(ty.axes));
            thin_slots.extend((ty.thin == Some(true)).then_some(*slot as i64));
        }
    }
    for param in module.children_of_type::<qd::ParamOp>() {
        param.set_thin(thin_slots.contains(&param.slot()));
    }
    module.set_flag(keys::DISJOINT, are_disjoint(&spans_of(session, evaluation, &views)?));
    Ok(())
}

/// Whether the arrays of the call are disjoint, given what its plan says is written.
pub fn has_disjoint_arrays(session: &Session, evaluation: &Evaluation) -> PyResult<bool> {
    let views = views_of(evaluation)?;
    Ok(are_disjoint(&spans_of(session, evaluation, &views)?))
}

/// The guard that code needs, if any, which was compiled for arrays that were disjoint or were not.
pub fn guard_for(executable: &Executable, were_disjoint: bool) -> Option<OverlapGuard> {
    let depends_on_overlap = match executable {
        Executable::Cpu(artefact) => artefact.depends_on_overlap,
        Executable::Gpu(kernel) => kernel.depends_on_overlap,
    };
    depends_on_overlap.then(|| OverlapGuard::new(were_disjoint))
}

/// For each node, its array if it is one. They are held together, so that no two copies get the same address.
fn views_of<'py>(evaluation: &Evaluation<'py>) -> PyResult<Vec<Option<View<'py>>>> {
    let view = |(role, object): (&Role, &Bound<'py, PyAny>)| match role {
        Role::Array { .. } => View::of(object, Bridge::get(object.py())?),
        _ => Ok(None),
    };
    evaluation.plan.nodes.iter().map(|node| &node.role).zip(&evaluation.objects).map(view).collect()
}

fn spans_of(session: &Session, evaluation: &Evaluation, views: &[Option<View>]) -> PyResult<Vec<Span>> {
    let mut spans = evaluation.plan.trees.iter().map(|tree| tree.span(session)).collect::<PyResult<Vec<_>>>()?;
    for (node, view) in evaluation.plan.nodes.iter().zip(views) {
        if let (Role::Array { slot, written, .. }, Some(view)) = (&node.role, view) {
            spans.push(view.span(session, *slot, *written)?);
        }
    }
    Ok(spans)
}
