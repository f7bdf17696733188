//! What is reached from an argument: attributes, items and partners. Each joins the plan when it is first used.

use std::rc::Rc;

use pyo3::prelude::*;
use pyo3::types::{PyInt, PyString, PyTuple};

use super::Evaluator;
use super::arrays::{ArrayInfo, ArrayRef, Owner};
use super::parameters::Input;
use super::value::Val;
use crate::annotation::Annotation;
use crate::bridge::{Class, is_sequence, raise};
use crate::launch::plan::{NodeId, Role, Source};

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
                "ndarray".into(),
                &self.py.None().into_bound(self.py),
                object.clone(),
            )
        };
        match self.member(NodeId::MAX, format!("{:p}", object.as_ptr()), make)? {
            Val::Array(array) => Ok(array),
            _ => unreachable!("array_input gives an array"),
        }
    }

    fn member(&self, parent: NodeId, step: String, make: impl FnOnce() -> PyResult<Input<'a>>) -> PyResult<Val<'a>> {
        let key = (parent, step);
        let known = self.inputs.borrow().members.get(&key).cloned();
        let input = known.map_or_else(make, Ok)?;
        let value = self.read_input(&input);
        if self.static_mode.get() && matches!(input, Input::Numbers(..)) {
            let label = self.label(parent) + &key.1;
            raise!(
                QuadrantsSyntaxError,
                "{label} is a runtime kernel argument, and the arguments of qd.static must be compile-time constants"
            );
        }
        self.inputs.borrow_mut().members.entry(key).or_insert(input);
        value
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
        let step = format!(".{name}");
        let label = self.label(parent) + &step;
        self.member(parent, step, || {
            let source = Source::Attribute(parent, name.clone().unbind());
            let read = object.getattr(name)?;
            let found = self.bridge.unwrapped(read.clone())?;
            if let Some(function) = self.method_of(&found, object)? {
                self.note("read_attribute", (object, name, read, false))?;
                return Ok(Input::Object(Val::Method(function, Rc::new(Val::Rooted(object.clone(), parent)))));
            }
            let annotation = self.helper(
                "member_annotation",
                (object, name, &found, self.is_record(parent), self.lifts_numbers(parent, object)?),
            )?;
            let input = if annotation.is_none() {
                self.template_member(source, label, parent, found)?
            } else {
                self.declared_input(source, label, &Annotation::of(&annotation)?, found)?
            };
            let is_constant = matches!(&input, Input::Object(value) if !matches!(value, Val::Array(_)));
            self.note("read_attribute", (object, name, read, !is_constant))?;
            Ok(input)
        })
    }

    pub fn rooted_item(&self, object: &Bound<'a, PyAny>, parent: NodeId, key: &Bound<'a, PyAny>) -> PyResult<Val<'a>> {
        if !key.is_instance_of::<PyInt>() && !key.is_instance_of::<PyString>() {
            return self.import(object.get_item(key)?);
        }
        let step = format!("[{}]", key.repr()?);
        let label = self.label(parent) + &step;
        let source = Source::Item(parent, key.clone().unbind());
        self.member(parent, step, || {
            self.template_member(source, label, parent, self.bridge.unwrapped(object.get_item(key)?)?)
        })
    }

    /// A member of a compile-time value. It is one itself, unless it is an ndarray or may lead to one.
    fn template_member(
        &self,
        source: Source,
        label: String,
        parent: NodeId,
        found: Bound<'a, PyAny>,
    ) -> PyResult<Input<'a>> {
        if self.bridge.is(&found, Class::Ndarray) {
            return self.array_input(source, label, &self.py.None().into_bound(self.py), found);
        } else if !self.helper("may_hold_arrays", (&found,))?.is_truthy()? {
            return self.import(found).map(Input::Object);
        }
        let inputs = &mut *self.inputs.borrow_mut();
        let node = inputs.add(source, Role::Path, label);
        if inputs.lifting.contains(&parent) {
            inputs.lifting.insert(node);
        }
        Ok(Input::Object(Val::Rooted(found, node)))
    }

    /// Whether the numbers in an object are run-time values: `template_primitives=False`, on it or on one above it.
    fn lifts_numbers(&self, node: NodeId, object: &Bound<'a, PyAny>) -> PyResult<bool> {
        if self.helper("lifts_numbers", (object,))?.is_truthy()? {
            self.inputs.borrow_mut().lifting.insert(node);
        }
        Ok(self.inputs.borrow().lifting.contains(&node))
    }

    /// The gradient, the dual or the marks of an ndarray argument. Whether it has them is checked at each launch.
    pub fn partner(&self, array: &ArrayInfo<'a>, name: &Bound<'a, PyString>) -> PyResult<Option<ArrayRef<'a>>> {
        let Owner::Argument { node, object, .. } = &array.owner else { return Ok(None) };
        let label = format!("{}.{name}", self.label(*node));
        self.as_array(&self.member(*node, format!(".{name}"), || {
            let (source, found) =
                (Source::Partner(*node, name.clone().unbind()), self.helper("partner", (object, name))?);
            if found.is_none() {
                self.inputs.borrow_mut().add(source, Role::Record(found.get_type().into_any().unbind()), label);
                return Ok(Input::Object(self.none()));
            }
            let element = (self.bridge.dtype(self.py, array.dtype), PyTuple::new(self.py, &array.element)?);
            self.array_input(source, label, &self.helper("partner_annotation", element)?, found)
        })?)
    }
}
