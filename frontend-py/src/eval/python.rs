//! Running Python's own operations on compile-time values. `quadrants._frontend.trace` is told of each, and decides
//! whether it leaves a proof that the code may be reused.

use std::cell::{Cell, RefCell};

use pyo3::call::PyCallArgs;
use pyo3::exceptions::PyAttributeError;
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyDict, PyFloat, PyInt, PyString, PySuper, PyTuple, PyType};

use super::calls::Arguments;
use super::value::Val;
use super::{Evaluator, Expr};
use crate::bridge::{Class, is_sequence, raise};

/// As `trace.Call` numbers them.
const OBSERVED: u8 = 1;
const UNPROVEN: u8 = 2;

/// What the evaluator itself knows of the plain Python that has run.
#[derive(Default)]
pub struct PlainPython<'a> {
    /// How many calls that may change anything are in progress.
    open_calls: Cell<usize>,
    /// How often such a call has handed control back, which the trace does not see.
    resumptions: Cell<u64>,
    /// Each result of `super()`, and the value that it was asked about.
    supers: RefCell<Vec<(Bound<'a, PyAny>, Val<'a>)>>,
}

impl PlainPython<'_> {
    /// Plain Python has called back into the evaluator.
    pub fn resume(&self) {
        self.resumptions.set(self.resumptions.get() + u64::from(self.open_calls.get() > 0));
    }

    pub fn may_have_changed_anything(&self) -> bool {
        self.resumptions.get() > 0
    }
}

/// Such an object is its own description.
fn is_literal(object: &Bound<PyAny>) -> bool {
    object.is_exact_instance_of::<PyInt>()
        || object.is_exact_instance_of::<PyFloat>()
        || object.is_exact_instance_of::<PyBool>()
        || object.is_exact_instance_of::<PyString>()
        || object.is_exact_instance_of::<Expr>()
        || object.is_none()
}

impl<'a> Evaluator<'a> {
    /// Calls a method of the trace.
    pub fn note(&self, event: &str, details: impl PyCallArgs<'a>) -> PyResult<()> {
        self.trace.call_method1(event, details).map(drop)
    }

    /// Changes whenever something happens that may make the same source evaluate to other code.
    pub fn epoch(&self) -> PyResult<u64> {
        let unproven: u64 = self.trace.call_method0(pyo3::intern!(self.py, "unproven_steps"))?.extract()?;
        Ok(unproven + self.plain.resumptions.get())
    }

    /// Reports the result of a read, which is named as in Python's `operator` module.
    pub fn observe(&self, read: &str, operands: &[&Bound<'a, PyAny>], result: &Bound<'a, PyAny>) -> PyResult<()> {
        if operands.iter().all(|operand| is_literal(operand)) {
            return Ok(());
        }
        self.note("observe", (read, PyTuple::new(self.py, operands)?, result))
    }

    /// Reports that pure code, such as formatting, gets an object and may read anything from it.
    pub fn escape(&self, object: &Bound<'a, PyAny>) -> PyResult<()> {
        if is_literal(object) { Ok(()) } else { self.note("escape", (object,)) }
    }

    /// Applies a function of Python's `operator` module to compile-time values.
    pub fn operate(&self, function: &str, operands: &[&Val<'a>]) -> PyResult<Val<'a>> {
        let objects = operands.iter().map(|operand| self.expose(operand)).collect::<PyResult<Vec<_>>>()?;
        let result = self.bridge.operator(self.py).call_method1(function, PyTuple::new(self.py, &objects)?)?;
        self.observe(function, &objects.iter().collect::<Vec<_>>(), &result)?;
        self.import(result)
    }

    /// Python's truth of a compile-time value. Inside `qd.static`, that of an array says that there is one.
    pub fn python_truth(&self, value: &Val<'a>) -> PyResult<bool> {
        if let Some(literal) = value.as_static().filter(|object| is_literal(object)) {
            return literal.is_truthy();
        }
        let truth = self.operate("truth", &[value])?;
        truth.as_static().expect("a bool").is_truthy()
    }

    pub fn is_whole_array(&self, value: &Val<'a>) -> bool {
        value.as_static().is_some_and(|object| self.bridge.is_array(object))
    }

    /// Refuses a whole field or ndarray where a number was surely meant.
    pub fn refuse_whole_array(&self, value: &Val<'a>) -> PyResult<()> {
        if self.is_whole_array(value) {
            self.helper("refuse_whole_array", (value.as_static(),))?;
        }
        Ok(())
    }

    pub fn call_python(&self, function: &Bound<'a, PyAny>, mut arguments: Arguments<'a>) -> PyResult<Val<'a>> {
        if let Some(name) = self.bridge.builtin_name(function)
            && let Some(result) = self.call_builtin(name, &mut arguments.positional)?
        {
            return Ok(result);
        }
        let keywords = PyDict::new(self.py);
        for (name, value) in &arguments.keywords {
            keywords.set_item(name, self.export(value.clone())?)?;
        }
        let positional = PyTuple::new(self.py, self.export_all(arguments.positional.iter().cloned())?)?;
        let frame = self.frame();
        // Inside `qd.static` the user has asked for a constant, so there is no line to warn about.
        let line = (!self.static_mode.get()).then(|| frame.span.get().line);
        let details = (&frame.callee.object, line, function, &positional, &keywords);
        let kind: u8 = self.trace.call_method1(pyo3::intern!(self.py, "call"), details)?.extract()?;
        let call = || self.bridge.substitute(function).as_ref().unwrap_or(function).call(&positional, Some(&keywords));
        let result = match kind {
            UNPROVEN => match self.watching_changes(function, (function, &positional, &keywords), call)? {
                Some(result) => result,
                None => return self.call_from_source(function, arguments),
            },
            _ => call()?,
        };
        if kind == OBSERVED {
            self.note("called", (function, &positional, &result))?;
        }
        self.import(result)
    }

    /// Makes a call that may change anything. If it fails because it needs what a run-time value holds, all that it has
    /// done is undone, and the result is `None`.
    fn watching_changes(
        &self,
        function: &Bound<'a, PyAny>,
        details: impl PyCallArgs<'a>,
        call: impl FnOnce() -> PyResult<Bound<'a, PyAny>>,
    ) -> PyResult<Option<Bound<'a, PyAny>>> {
        let checkpoint = self.checkpoint();
        let changes = self.trace.getattr("changes")?;
        let snapshot = changes.call_method1("before", details)?;
        self.plain.open_calls.set(self.plain.open_calls.get() + 1);
        let result = call();
        self.plain.resume();
        self.plain.open_calls.set(self.plain.open_calls.get() - 1);
        if let Err(error) = &result
            && self.helper("must_be_compiled", (function, error.value(self.py)))?.is_truthy()?
        {
            snapshot.call_method0("restore")?;
            self.go_back_to(&checkpoint);
            return Ok(None);
        }
        let result = result?;
        if changes.call_method1("after", (snapshot, function, self.values_from_outside()))?.is_truthy()? {
            self.inputs.borrow_mut().arrays_have_moved = true;
        }
        Ok(Some(result))
    }

    /// Keeps track of what a builtin takes out of an argument. Gives the result, unless Python still has to be called.
    fn call_builtin(&self, name: &str, arguments: &mut [Val<'a>]) -> PyResult<Option<Val<'a>>> {
        match (name, &*arguments) {
            ("super", _) => return self.make_super(arguments).map(Some),
            ("len", [array]) => return self.length_of_array(array),
            ("type", [whole @ Val::Rooted(..)]) => {
                return self.attribute(whole.clone(), &PyString::intern(self.py, "__class__")).map(Some);
            }
            ("getattr", [whole, Val::Static(member), default @ ..]) if default.len() < 2 => {
                let Ok(member) = member.cast::<PyString>() else { return Ok(None) };
                match self.attribute(whole.clone(), member) {
                    Err(error) if error.is_instance_of::<PyAttributeError>(self.py) && !default.is_empty() => {}
                    found => return found.map(Some),
                }
            }
            _ => {}
        }
        for argument in arguments {
            let Val::Rooted(object, _) = &*argument else { continue };
            match name {
                "isinstance" | "hasattr" | "getattr" => *argument = Val::Static(object.clone()),
                _ if is_sequence(object) => *argument = self.list(self.unpack(argument.clone())?)?,
                _ => {}
            }
        }
        Ok(None)
    }

    /// The extent of the first axis. `None` for any other value, and for the length that a view has on the host.
    fn length_of_array(&self, value: &Val<'a>) -> PyResult<Option<Val<'a>>> {
        let is_ndarray = value.as_static().is_some_and(|object| self.bridge.is(object, Class::Ndarray));
        let array = match value {
            _ if is_ndarray && self.static_mode.get() => return Ok(None),
            _ if is_ndarray => Val::Array(self.as_array(value)?.expect("an ndarray")),
            _ if matches!(value, Val::Array(_)) || self.is_whole_array(value) => value.clone(),
            _ => return Ok(None),
        };
        match self.unpack(self.attribute(array, &PyString::intern(self.py, "shape"))?)?.into_iter().next() {
            None => raise!(QuadrantsTypeError, "An array with no axes has no len(); its one element is at [None]"),
            first => Ok(first),
        }
    }

    fn make_super(&self, arguments: &[Val<'a>]) -> PyResult<Val<'a>> {
        let frame = self.frame();
        let (class, receiver) = match arguments {
            [class, receiver] => (self.export(class.clone())?, receiver.clone()),
            [] if let Some(class) = self.outer_name(&PyString::intern(self.py, "__class__"))?
                && let Some(receiver) =
                    frame.callee.syntax().parameters.first().and_then(|&name| frame.binding(name)) =>
            {
                (class, receiver.value)
            }
            _ => raise!(QuadrantsSyntaxError, "super() takes a class and an object, or nothing inside a method"),
        };
        // A run-time struct is no instance of the class that declared it, so the class stands in.
        let instance = receiver.as_static().unwrap_or(&class);
        let proxy = PySuper::new(class.cast::<PyType>()?, instance)?.into_any();
        self.observe("super", &[&class, instance], &proxy)?;
        self.plain.supers.borrow_mut().push((proxy.clone(), receiver));
        Ok(Val::Static(proxy))
    }

    /// An attribute of a compile-time value that no argument leads to.
    pub fn static_attribute(&self, object: &Bound<'a, PyAny>, name: &Bound<'a, PyString>) -> PyResult<Val<'a>> {
        let found = object.getattr(name)?;
        if !is_literal(object) {
            self.note("read_attribute", (object, name, &found, false))?;
        }
        let receiver = self.plain.supers.borrow().iter().rfind(|known| known.0.is(object)).map(|known| known.1.clone());
        let Some(receiver) = receiver else { return self.import(found) };
        let Some(instance) = receiver.as_static() else { return self.bound(found, &receiver) };
        match self.method_of(&found, instance)? {
            Some(function) => self.bound(function, &receiver),
            None => self.expose(&receiver).and_then(|_| self.import(found)),
        }
    }
}
