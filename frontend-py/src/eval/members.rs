//! What is reached from an argument: attributes, items and shadows. Each joins the plan when it is first used.

use std::rc::Rc;

use pyo3::prelude::*;
use pyo3::types::{PyCFunction, PyInt, PyString, PyTuple, PyType};

use super::Evaluator;
use super::arrays::{ArrayInfo, ArrayRef, Owner};
use super::parameters::Input;
use super::value::Val;
use crate::annotation::Annotation;
use crate::binding::plan::{NodeId, Role, Source};
use crate::bridge::{Class, is_sequence, raise};
use crate::key::{Key, Named};

impl<'a> Evaluator<'a> {
    /// How the user would write a node.
    pub fn label(&self, node: NodeId) -> String {
        self.inputs.borrow().plan.nodes[node].label.clone()
    }

    /// An ndarray that no argument leads to. Like any value read at compile time, it stays the same from then on.
    pub fn captured_array(&self, object: Bound<'a, PyAny>) -> PyResult<ArrayRef<'a>> {
        let make = || {
            self.array_input(
                Source::Captured(object.clone().unbind()),
                self.names.of_array(&object).unwrap_or_else(|| "ndarray".into()),
                &self.py.None().into_bound(self.py),
                object.clone(),
            )
        };
        match self.member(NodeId::MAX, format!("{:p}", object.as_ptr()), &object, make)? {
            Val::Array(array) => Ok(array),
            _ => unreachable!("array_input gives an array"),
        }
    }

    /// The value of a member that is `found` now. `make` adds it to the plan, unless that has been done.
    fn member(
        &self,
        parent: NodeId,
        step: String,
        found: &Bound<'a, PyAny>,
        make: impl FnOnce() -> PyResult<Input<'a>>,
    ) -> PyResult<Val<'a>> {
        let key = (parent, step);
        let known = self.inputs.borrow().members.get(&key).cloned();
        let input = match known {
            Some((earlier, input)) if earlier.is(found) || !self.is_replaced(&input, &earlier) => input,
            _ => make().inspect(|input| {
                let _replaced = self.inputs.borrow_mut().members.insert(key.clone(), (found.clone(), input.clone()));
            })?,
        };
        if self.static_mode.get() && matches!(input, Input::Numbers(..) | Input::Loaded(..)) {
            let label = self.label(parent) + &key.1;
            raise!(
                QuadrantsSyntaxError,
                "{label} is a runtime kernel argument, and the arguments of qd.static must be compile-time constants"
            );
        }
        self.read_input(&input)
    }

    /// Whether a member that gives another object than `earlier` has changed, which only plain Python can bring about.
    fn is_replaced(&self, input: &Input<'a>, earlier: &Bound<'a, PyAny>) -> bool {
        let is_constant = matches!(input, Input::Object(Val::Static(_))) && !self.bridge.is(earlier, Class::Field);
        match input {
            Input::Numbers(..) | Input::Loaded(..) => false,
            _ if !self.plain.may_have_changed_anything() => false,
            _ if is_constant => true,
            _ => {
                let inputs = &mut *self.inputs.borrow_mut();
                inputs.has_lost_track |= !inputs.arrays_have_moved;
                inputs.arrays_have_moved = true;
                true
            }
        }
    }

    fn is_record(&self, node: NodeId) -> bool {
        matches!(self.inputs.borrow().plan.nodes[node].role, Role::Record(_))
    }

    /// Whether the numbers in an object may be different at the next launch of the same code.
    pub fn has_run_time_members(&self, object: &Bound<'a, PyAny>, node: NodeId) -> PyResult<bool> {
        Ok(self.is_record(node) || (self.lifts_numbers(node, object)? && !is_sequence(object)))
    }

    pub fn rooted_attribute(
        &self,
        object: &Bound<'a, PyAny>,
        parent: NodeId,
        name: &Bound<'a, PyString>,
    ) -> PyResult<Val<'a>> {
        let whole = Val::Rooted(object.clone(), parent);
        let uses_of_arrays = || self.lent.count() + self.inputs.borrow().measured_arrays.len();
        let uses_before = uses_of_arrays();
        let read = object.getattr(name)?;
        if let Some(function) = self.method_of(&read, object)? {
            self.note("read_attribute", (object, name, read, false))?;
            return Ok(Val::Method(function, Rc::new(whole)));
        }
        // A plain method has the object itself, and so has a property that has just used one of its arrays.
        let is_method = self.bridge.is(&read, Class::MethodType) || read.is_instance_of::<PyCFunction>();
        if is_method || uses_of_arrays() != uses_before {
            self.expose(&whole)?;
            return self.static_result(object, name, read);
        }
        let (step, found) = (format!(".{}", name.to_str()?), self.bridge.unwrapped(read.clone())?);
        let is_made_anew = || Ok::<_, PyErr>(!self.bridge.unwrapped(object.getattr(name)?)?.is(&found));
        let known = self.inputs.borrow().members.get(&(parent, step.clone())).map(|known| known.0.clone());
        // A property that gives a new view of an array at each read has not replaced it.
        let identity = match known {
            Some(earlier) if !earlier.is(&found) && self.is_unchanged_view(&found)? && is_made_anew()? => earlier,
            _ => found.clone(),
        };
        self.member(parent, step.clone(), &identity, || {
            let (source, label) = (Source::Attribute(parent, name.clone().unbind()), self.label(parent) + &step);
            let annotation = self.helper(
                "member_annotation",
                (object, name, &found, self.is_record(parent), self.lifts_numbers(parent, object)?),
            )?;
            let input = if annotation.is_none() {
                self.template_member(source, label, parent, found.clone())?
            } else {
                let annotation = Annotation::of(&annotation)?;
                let has_moved = self.inputs.borrow().arrays_have_moved && annotation.scalars().is_empty();
                let source = if has_moved { Source::Captured(found.clone().unbind()) } else { source };
                self.declared_input(source, label, &annotation, found.clone())?
            };
            let is_constant = matches!(&input, Input::Object(value) if !matches!(value, Val::Array(_)));
            self.note("read_attribute", (object, name, read, !is_constant))?;
            Ok(input)
        })
    }

    fn is_unchanged_view(&self, found: &Bound<'a, PyAny>) -> PyResult<bool> {
        let leads_to_arrays =
            self.bridge.is(found, Class::Ndarray) || self.helper("may_hold_arrays", (found,))?.is_truthy()?;
        Ok(leads_to_arrays && !self.inputs.borrow().arrays_have_moved)
    }

    fn static_result(
        &self,
        object: &Bound<'a, PyAny>,
        name: &Bound<'a, PyString>,
        read: Bound<'a, PyAny>,
    ) -> PyResult<Val<'a>> {
        self.note("read_attribute", (object, name, &read, false))?;
        self.import(read)
    }

    pub fn rooted_item(&self, object: &Bound<'a, PyAny>, parent: NodeId, key: &Bound<'a, PyAny>) -> PyResult<Val<'a>> {
        if !key.is_instance_of::<PyInt>() && !key.is_instance_of::<PyString>() {
            return self.operate("getitem", &[&Val::Rooted(object.clone(), parent), &self.import(key.clone())?]);
        }
        let (step, read) = (format!("[{}]", key.repr()?.to_str()?), object.get_item(key)?);
        self.observe("getitem", &[object, key], &read)?;
        let found = self.bridge.unwrapped(read)?;
        self.member(parent, step.clone(), &found, || {
            let source = Source::Item(parent, key.clone().unbind());
            self.template_member(source, self.label(parent) + &step, parent, found.clone())
        })
    }

    /// A member of a compile-time value. It is one itself, but each launch looks again if it is or holds an array.
    fn template_member(
        &self,
        source: Source,
        label: String,
        parent: NodeId,
        found: Bound<'a, PyAny>,
    ) -> PyResult<Input<'a>> {
        let value = if self.inputs.borrow().arrays_have_moved {
            self.import(found)?
        } else if self.bridge.is(&found, Class::Ndarray) {
            return self.array_input(source, label, &self.py.None().into_bound(self.py), found);
        } else if self.bridge.is(&found, Class::Field) || self.bridge.is(&found, Class::SNode) || found.is_none() {
            // These are compiled in, so another brings another version. `None` may stand for an array to come.
            let mut named = Named::new();
            let role = Role::Fixed(Key::of(&found, &mut named)?);
            let inputs = &mut *self.inputs.borrow_mut();
            inputs.fixed_objects.extend(named);
            inputs.add(source, role, label, &found);
            Val::Static(found)
        } else if self.helper("may_hold_arrays", (&found,))?.is_truthy()? {
            self.holder(source, label, parent, found)?
        } else {
            self.guard_constant(source, label, parent, &found)?;
            self.import(found)?
        };
        Ok(Input::Object(value))
    }

    fn holder(&self, source: Source, label: String, parent: NodeId, found: Bound<'a, PyAny>) -> PyResult<Val<'a>> {
        let is_lifting = self.inputs.borrow().lifting.contains(&parent);
        let inherits_lifting = is_lifting && self.helper("inherits_lifting", (&found,))?.is_truthy()?;
        let node = self.inputs.borrow_mut().add(source, Role::holder(&found, false), label.clone(), &found);
        self.inputs.borrow_mut().lifting.extend(inherits_lifting.then_some(node));
        // Its class decides which funcs are called on it.
        let name = if found.is_instance_of::<PyType>() { "__mro__" } else { "__class__" };
        let class = Source::Attribute(node, PyString::intern(self.py, name).unbind());
        self.guard_constant(class, format!("{label}.{name}"), node, &found.getattr(name)?)?;
        Ok(Val::Rooted(found, node))
    }

    /// A holder that has been replaced by another may have other constants.
    fn guard_constant(&self, source: Source, label: String, parent: NodeId, found: &Bound<'a, PyAny>) -> PyResult<()> {
        let is_in_holder = matches!(self.inputs.borrow().plan.nodes[parent].role, Role::Holder { .. });
        // After a change, what is there now is not what the next launch will find.
        let has_changed = || self.trace.getattr("changes")?.getattr("have_happened")?.is_truthy();
        if is_in_holder
            && !has_changed()?
            && let Some(role) = Role::constant(found)?
        {
            self.inputs.borrow_mut().add(source, role, label, found);
        }
        Ok(())
    }

    /// Whether the numbers in an object are run-time values: `template_primitives=False`, on it or on one above it.
    fn lifts_numbers(&self, node: NodeId, object: &Bound<'a, PyAny>) -> PyResult<bool> {
        if self.helper("lifts_numbers", (object,))?.is_truthy()? {
            self.inputs.borrow_mut().lifting.insert(node);
        }
        Ok(self.inputs.borrow().lifting.contains(&node))
    }

    /// The gradient, the dual or the marks of an ndarray argument. Whether it has them is checked at each launch.
    pub fn shadow(&self, array: &ArrayInfo<'a>, name: &Bound<'a, PyString>) -> PyResult<Option<ArrayRef<'a>>> {
        let Owner::Argument { node, object, .. } = &array.owner else { return Ok(None) };
        let step = format!(".{}", name.to_str()?);
        let label = self.label(*node) + &step;
        self.as_array(&self.member(*node, step, object, || {
            let (source, found) =
                (Source::Shadow(*node, name.clone().unbind()), self.helper("shadow", (object, name))?);
            if found.is_none() {
                self.inputs.borrow_mut().add(source, Role::Record(found.get_type().into_any().unbind()), label, &found);
                return Ok(Input::Object(self.none()));
            }
            let element = (self.bridge.dtype(self.py, array.dtype), PyTuple::new(self.py, &array.element)?);
            self.array_input(source, label, &self.helper("shadow_annotation", element)?, found)
        })?)
    }
}
