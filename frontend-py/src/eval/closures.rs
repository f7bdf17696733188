//! `lambda`, and `def` inside a function.

use std::rc::Rc;

use pyo3::prelude::*;
use pyo3::types::{PyDict, PyTuple};

use super::Evaluator;
use super::calls::Arguments;
use super::frame::{Callee, Frame};
use super::reentry::reenter_for_value;
use super::value::Val;
use crate::bridge::raise;
use crate::signature;
use crate::syntax::{Name, Nested};

/// A nested function, and the call that defined it.
pub struct Defined<'a> {
    callee: Rc<Callee<'a>>,
    parent: Rc<Frame<'a>>,
    defaults: Vec<(String, Val<'a>)>,
}

/// A handle to a nested function. It is a compile-time value, which plain Python can call too.
#[pyclass(frozen, module = "quadrants._core")]
pub struct Closure {
    evaluation: u64,
    number: usize,
}

#[pymethods]
impl Closure {
    #[pyo3(signature = (*arguments, **keywords))]
    fn __call__(&self, arguments: Py<PyTuple>, keywords: Option<Py<PyDict>>) -> PyResult<Py<PyAny>> {
        reenter_for_value(|evaluator| evaluator.call_closure(self, evaluator.import_arguments(arguments, keywords)?))
    }
}

impl<'a> Evaluator<'a> {
    pub fn define(&self, nested: &Nested) -> PyResult<Val<'a>> {
        let (parent, mut defaults) = (self.frame(), Vec::new());
        for (name, value) in &nested.defaults {
            defaults.push((name.clone(), self.snapshot(self.eval(value)?)?));
        }
        let defined = Rc::new(Defined { callee: parent.callee.nested(nested)?.into(), parent, defaults });
        let closure = Closure { evaluation: self.lent.evaluation, number: self.closures.borrow().len() };
        self.closures.borrow_mut().push(defined);
        self.constant(closure)
    }

    pub fn call_closure(&self, closure: &Closure, arguments: Arguments<'a>) -> PyResult<Val<'a>> {
        self.require_own(closure.evaluation)?;
        let defined = Rc::clone(&self.closures.borrow()[closure.number]);
        let Defined { callee, parent, defaults } = &*defined;
        // The funcs that it was passed to now use values that are not their parameters.
        for frame in self.frames.borrow().iter().rev().take_while(|frame| !Rc::ptr_eq(frame, parent)) {
            if frame.callee.is_real() && self.frames.borrow().iter().any(|other| Rc::ptr_eq(other, parent)) {
                raise!(QuadrantsSyntaxError, "A real_func cannot call a function from its caller; make it a @qd.func");
            }
            frame.uses_outer_values.set(true);
        }
        let default = |name: &str| Ok(defaults.iter().find(|own| own.0 == name).map(|own| own.1.clone()));
        let values = signature::bind(&callee.parameter_names, arguments.positional, arguments.keywords, default)?;
        self.call_plain(callee, Some(parent), values)
    }

    /// `nonlocal name`
    pub fn share_outer_variable(&self, name: Name) -> PyResult<()> {
        let frame = self.frame();
        match frame.parent.is_some().then(|| self.look_up(name)).transpose()? {
            Some(variable @ (Val::Place(_) | Val::Struct(_))) => frame.share(name, variable),
            _ => raise!(
                QuadrantsSyntaxError,
                "`nonlocal` needs a variable of the kernel or func around it, and '{}' is none; return the new value",
                frame.text(name)
            ),
        }
        Ok(())
    }
}
