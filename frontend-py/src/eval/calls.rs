//! Calls: to `qd.static`, to funcs, and to plain Python.

use pyo3::prelude::*;
use pyo3::types::{PyDict, PyString, PyTuple};

use super::Evaluator;
use super::value::Val;
use crate::bridge::{Class, raise};
use crate::syntax::Expression;

type Keywords = [(Option<Py<PyString>>, Expression)];

pub struct Arguments<'a> {
    pub positional: Vec<Val<'a>>,
    pub keywords: Vec<(String, Val<'a>)>,
}

impl<'a> From<Vec<Val<'a>>> for Arguments<'a> {
    fn from(positional: Vec<Val<'a>>) -> Self {
        Self { positional, keywords: Vec::new() }
    }
}

impl<'a> Evaluator<'a> {
    /// Also says whether it was a call of `qd.static`.
    pub fn eval_call(
        &self,
        callee: &Expression,
        arguments: &[Expression],
        keywords: &Keywords,
    ) -> PyResult<(Val<'a>, bool)> {
        let callee = self.eval(callee)?;
        if callee.as_static().is_some_and(|callee| self.bridge.is_static_function(callee)) {
            return Ok((self.eval_static(arguments)?, true));
        }
        let mut all = Arguments::from(self.eval_items(arguments, Self::eval)?);
        for (name, value) in keywords {
            let value = self.eval(value)?;
            match name {
                Some(name) => all.keywords.push((name.to_string(), value)),
                None => {
                    for (name, value) in self.export(value)?.cast_into::<PyDict>()? {
                        all.keywords.push((name.extract()?, self.import(value)?));
                    }
                }
            }
        }
        Ok((self.call(callee, all)?, false))
    }

    fn eval_static(&self, arguments: &[Expression]) -> PyResult<Val<'a>> {
        let mut values = self.in_mode(true, || self.eval_items(arguments, Self::eval))?;
        // A vector can be unrolled or aliased, and so can an element of an array.
        let is_number = |value: &&Val<'a>| matches!(value, Val::Tensor(tensor) if tensor.shape.is_empty());
        if let Some(value) = values.iter().find(is_number) {
            raise!(
                QuadrantsCompilationError,
                "The arguments of qd.static must be compile-time constants, and this is a run-time {}",
                value.describe()
            );
        }
        if values.len() == 1 { Ok(values.remove(0)) } else { self.list(values) }
    }

    pub fn in_mode<T>(&self, is_static: bool, work: impl FnOnce() -> T) -> T {
        let outer = self.static_mode.replace(is_static);
        let result = work();
        self.static_mode.set(outer);
        result
    }

    pub fn call(&self, callee: Val<'a>, mut arguments: Arguments<'a>) -> PyResult<Val<'a>> {
        let object = match &callee {
            Val::Method(function, receiver) => {
                arguments.positional.insert(0, (**receiver).clone());
                return self.call_func(function, arguments, true);
            }
            Val::Static(object) | Val::Rooted(object, _) => object,
            _ => raise!(QuadrantsTypeError, "'{}' cannot be called", callee.describe()),
        };
        if self.bridge.is(object, Class::Func) {
            return self.call_func(object, arguments, false);
        } else if self.bridge.is(object, Class::MethodType) {
            let receiver = object.getattr(pyo3::intern!(self.py, "__self__"))?;
            if let Some(function) = self.method_of(object, &receiver)? {
                return self.call(Val::Method(function, self.import(receiver)?.into()), arguments);
            }
        }
        self.call_python(object, arguments)
    }

    pub fn call_python(&self, function: &Bound<'a, PyAny>, arguments: Arguments<'a>) -> PyResult<Val<'a>> {
        let keywords = PyDict::new(self.py);
        for (name, value) in arguments.keywords {
            keywords.set_item(name, self.export(value)?)?;
        }
        let positional = PyTuple::new(self.py, self.export_all(arguments.positional)?)?;
        self.note("call", (&self.frame().callee.object, function, &positional, &keywords))?;
        self.import(self.bridge.substitute(function).as_ref().unwrap_or(function).call(positional, Some(&keywords))?)
    }
}
