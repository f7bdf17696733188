//! Keeping a kernel's code tied to its arguments where plain Python has had a hand in them.
//!
//! An array that the evaluator follows from an argument is bound at each launch. One that plain Python takes out of an
//! argument is *pinned* instead: each launch checks that it is still in the same place, and else compiles again.
//! The same goes for the shape of an ndarray that plain Python has read.

use pyo3::prelude::*;
use pyo3::types::{PyDict, PyString, PyWeakrefReference};
use rustc_hash::FxHashMap;

use super::Evaluator;
use super::value::Val;
use crate::binding::plan::{NodeId, Packed, Plan, Role, Source};
use crate::bridge::is_sequence;
use crate::key::{Key, Named};

/// Whether it is an attribute rather than an item, and its name or key.
type Step<'a> = (bool, Bound<'a, PyAny>);

impl<'a> Evaluator<'a> {
    /// The object behind a compile-time value, for Python code that may take anything out of it.
    pub fn expose(&self, value: &Val<'a>) -> PyResult<Bound<'a, PyAny>> {
        match value {
            Val::Static(object) => Ok(object.clone()),
            Val::Rooted(object, node) => {
                self.inputs.borrow_mut().exposed.insert(*node);
                self.guard_length(object, *node).map(|()| object.clone())
            }
            _ => self.export(value.clone()),
        }
    }

    /// Remembers an array that has come from Python with no word of where it was.
    pub fn note_if_array(&self, object: &Bound<'a, PyAny>) -> PyResult<()> {
        if self.bridge.is_array(object) {
            let array = self.bridge.unwrapped(object.clone())?;
            self.inputs.borrow_mut().loose_arrays.insert(array.as_ptr() as usize, array);
        }
        Ok(())
    }

    /// The code depends on how many items a list or a dict of arrays has.
    pub fn guard_length(&self, object: &Bound<'a, PyAny>, node: NodeId) -> PyResult<()> {
        if !is_sequence(object) && !object.is_instance_of::<PyDict>() {
            return Ok(());
        }
        let (length, label) = (object.len()?, format!("len({})", self.label(node)));
        let inputs = &mut *self.inputs.borrow_mut();
        if matches!(inputs.plan.nodes[node].role, Role::Holder { .. }) && inputs.measured.insert(node) {
            let role = Role::Fixed(Key::Int(length as i64));
            inputs.add(Source::Length(node), role, label, length.into_pyobject(self.py)?.as_any());
        }
        Ok(())
    }

    /// Completes the plan, once the whole kernel has been evaluated.
    pub fn finish_plan(&self, arguments: &[Bound<'a, PyAny>]) -> PyResult<Plan> {
        self.pin_loose_arrays()?;
        let mut plan = self.inputs.borrow_mut().finish();
        if !self.plain.may_have_changed_anything() && !self.inputs.borrow().has_lost_track {
            return Ok(plan);
        }
        let has_moved = self.inputs.borrow().has_lost_track
            || self.trace.getattr("changes")?.call_method0("leave_arrays_moved")?.is_truthy()?;
        // An error is the fault of an argument, and the launch reports it.
        if has_moved || matches!(plan.pack(self.py, self.session, arguments, &mut Packed::default()), Ok(Err(_))) {
            plan.use_once(&self.inputs.borrow().objects);
        }
        Ok(plan)
    }

    fn pin_loose_arrays(&self) -> PyResult<()> {
        let (mut roots, mut arrays) = (Vec::new(), Vec::new());
        let inputs = self.inputs.borrow();
        for (number, (node, object)) in inputs.plan.nodes.iter().zip(&inputs.objects).enumerate() {
            let is_argument = matches!((&node.source, &node.role), (Source::Argument(_), Role::Path | Role::Record(_)));
            if inputs.exposed.contains(&number) || (is_argument && inputs.arrays_have_moved) {
                roots.push((number, object.clone()));
            }
            arrays.extend(matches!(node.source, Source::Captured(_)).then(|| object.clone()));
        }
        arrays.extend(inputs.loose_arrays.values().cloned());
        let measured = inputs.measured_arrays.clone();
        drop(inputs);

        let mut on_the_way = FxHashMap::default();
        for (root, object) in roots {
            let is_exposed = self.inputs.borrow().exposed.contains(&root);
            let with_numbers = is_exposed && self.has_run_time_members(&object, root)?;
            let routes = self.helper("routes", (&object, &arrays, &measured, with_numbers))?;
            for (route, found) in routes.extract::<Vec<(Vec<Step<'a>>, Bound<'a, PyAny>)>>()? {
                self.pin(root, &route, &found, &mut on_the_way)?;
            }
        }
        Ok(())
    }

    /// Has each launch check that a route from `root` ends at `found`. Routes share the nodes in `on_the_way`.
    fn pin(
        &self,
        root: NodeId,
        route: &[Step<'a>],
        found: &Bound<'a, PyAny>,
        on_the_way: &mut FxHashMap<(NodeId, String, bool), NodeId>,
    ) -> PyResult<()> {
        let mut node = root;
        for (position, (is_attribute, key)) in route.iter().enumerate() {
            let (source, step) = match is_attribute {
                true => {
                    let name = key.cast::<PyString>()?;
                    (Source::Attribute(node, name.clone().unbind()), format!(".{}", name.to_str()?))
                }
                false => (Source::Item(node, key.clone().unbind()), format!("[{}]", key.repr()?.to_str()?)),
            };
            let mut named = Named::new();
            let role = match position + 1 == route.len() {
                false => Role::Path,
                true if self.is_numeric(&Val::Static(found.clone()))? => Role::Fixed(Key::of(found, &mut named)?),
                true => Role::Fixed(Key::identity(found, &mut named)),
            };
            let (label, inputs) = (self.label(node) + &step, &mut *self.inputs.borrow_mut());
            inputs.fixed_objects.extend(named);
            let is_last = position + 1 == route.len();
            node = *on_the_way.entry((node, step, is_last)).or_insert_with(|| inputs.add(source, role, label, found));
        }
        // The argument keeps the array alive. If the plan did too, the version would never go.
        for captured in &mut self.inputs.borrow_mut().plan.nodes {
            if matches!(&captured.source, Source::Captured(array) if array.is(found))
                && let Ok(reference) = PyWeakrefReference::new(found)
            {
                captured.source = Source::Pinned(reference.unbind());
            }
        }
        Ok(())
    }
}
