//! Funcs. Each is evaluated once for each kind of arguments, into a `func.func` that a pass inlines.
//!
//! A body that turns out to share run-time values with its caller in some other way than through its parameters and
//! results is moved to the place of the call instead, and is evaluated again at the next. So is any body after a step
//! that the trace cannot account for, such as a call of the user's plain Python: what the body read may have changed.

use std::collections::BTreeSet;
use std::rc::Rc;

use pyo3::prelude::*;
use pyo3::types::{PyDict, PyList};
use qd_dialect::{Op, Value, func};
use rustc_hash::FxHashMap;

use super::Evaluator;
use super::arrays::ArrayRef;
use super::calls::Arguments;
use super::contents::{Contents, Part};
use super::frame::{Callee, Frame};
use super::loops::LoopConfig;
use super::value::Val;
use crate::annotation::{Annotation, Kind};
use crate::bridge::{Class, errors, raise};
use crate::signature;

pub const DEEPEST_CALL: usize = 100;

pub fn endless_recursion(callee: &Callee) -> PyErr {
    errors::QuadrantsSyntaxError::new_err(format!(
        "'{}' is inlined, so its recursion must end at compile time, within {DEEPEST_CALL} calls. A @qd.real_func can recurse at run time.",
        callee.name
    ))
}

#[derive(Clone)]
struct Version<'a> {
    symbol: String,
    /// The result, with stand-ins for its scalars. `None` while the body is being evaluated.
    result: Option<Val<'a>>,
    next_loop: LoopConfig,
    /// What each further call adds to the kernel.
    size: u64,
    /// Whether the body writes to a variable or an array.
    writes: bool,
    stored_parameters: BTreeSet<usize>,
    /// The evaluator's epoch when the body was begun. It is of no use in a later one.
    epoch: Option<u64>,
}

#[derive(Default)]
pub struct Functions<'a> {
    callees: FxHashMap<usize, Rc<Callee<'a>>>,
    versions: FxHashMap<Rc<Vec<Part<'a>>>, Version<'a>>,
    /// The objects whose addresses are in the keys.
    kept: Vec<Bound<'a, PyAny>>,
    /// Stand-ins for parameters in bodies that were moved. `Expr`s may name them until the end.
    pub stand_ins: Vec<Op<'a>>,
}

impl Functions<'_> {
    pub fn finish(&mut self) {
        self.stand_ins.drain(..).for_each(|op| op.replace_with(&op.operands()));
    }
}

/// An argument as the callee gets it.
struct Passed<'a> {
    value: Val<'a>,
    by_reference: bool,
}

impl Passed<'_> {
    /// The callee may change a list or a dict that it gets by reference, so it needs the very same one.
    fn is_shared(&self) -> bool {
        let is_mutable = |object: &Bound<PyAny>| object.is_instance_of::<PyList>() || object.is_instance_of::<PyDict>();
        self.by_reference && matches!(&self.value, Val::Static(object) if is_mutable(object))
    }
}

impl<'a> Evaluator<'a> {
    pub fn callee(&self, object: &Bound<'a, PyAny>) -> PyResult<Rc<Callee<'a>>> {
        let known = self.functions.borrow().callees.get(&(object.as_ptr() as usize)).cloned();
        let callee = known.map_or_else(|| Callee::of(object).map(Rc::new), Ok)?;
        Ok(Rc::clone(self.functions.borrow_mut().callees.entry(object.as_ptr() as usize).or_insert(callee)))
    }

    /// With `is_method`, the first argument is what the func was looked up on, and goes by reference.
    pub fn call_func(
        &self,
        function: &Bound<'a, PyAny>,
        arguments: Arguments<'a>,
        is_method: bool,
    ) -> PyResult<Val<'a>> {
        let callee = self.callee(function)?;
        if self.static_mode.get() && callee.decorator == "pyfunc" {
            return self.call_python(&function.getattr("function")?, arguments);
        }
        let at_top = self.frame().is_at_top() && !callee.is_real();
        if callee.requires_top_level && !at_top {
            raise!(
                QuadrantsSyntaxError,
                "'{}' has requires_top_level=True, so it cannot be called inside a run-time for, if or while",
                callee.name
            );
        }
        let default = |name: &str| Ok(callee.defaults.get_item(name)?.map(Val::Static));
        let values = signature::bind(&callee.parameter_names, arguments.positional, arguments.keywords, default)?;
        self.in_mode(false, || {
            let pass = |(position, value): (usize, Val<'a>)| {
                self.pass(
                    value,
                    &callee.annotations[position],
                    &callee.parameter_names[position],
                    (is_method && position == 0) || callee.takes_reference(position),
                )
            };
            self.invoke(&callee, values.into_iter().enumerate().map(pass).collect::<PyResult<_>>()?, at_top)
        })
    }

    fn pass(
        &self,
        value: Val<'a>,
        annotation: &Annotation<'a>,
        name: &str,
        by_reference: bool,
    ) -> PyResult<Passed<'a>> {
        if matches!(annotation.kind, Kind::Array) {
            let Some(array) = self.as_array(&value)? else {
                raise!(
                    QuadrantsTypeError,
                    "Expected ndarray in the kernel argument for argument {name}, got '{}'; without its annotation the parameter takes anything",
                    value.describe()
                );
            };
            let (info, dtype) = (&array.info, self.bridge.dtype(self.py, array.info.dtype));
            self.helper(
                "check_array",
                (name, &annotation.object, dtype, &info.order[..array.rank()], &info.element[..]),
            )?;
            if self.helper("check_view", (name, &annotation.object, array.window.is_some()))?.is_truthy()? {
                return Ok(Passed { value: Val::Array(ArrayRef { is_const: true, ..array }), by_reference });
            }
        }
        if by_reference {
            return Ok(Passed { value, by_reference });
        }
        let value = self.conform(value, annotation, &format!("argument '{name}'"))?;
        let is_numpy = value.as_static().is_some_and(|object| self.bridge.is(object, Class::NumpyArray));
        if is_numpy && !self.is_numeric(&value)? {
            return Ok(Passed { value, by_reference: true });
        }
        Ok(Passed { value: self.tensors(value)?, by_reference })
    }

    fn invoke(&self, callee: &Rc<Callee<'a>>, passed: Vec<Passed<'a>>, at_top: bool) -> PyResult<Val<'a>> {
        let Contents { scalars, mut parts, objects } =
            self.contents(passed.iter().map(|passed| passed.value.clone()))?;
        let flags = [at_top].into_iter().chain(passed.iter().map(|passed| passed.by_reference));
        parts.extend(flags.map(|flag| Part::Mark(if flag { '1' } else { '0' })));
        parts.extend([Part::Address(Rc::as_ptr(callee) as usize), Part::NextLoop(self.next_loop.get())]);
        let key = Rc::new(parts);

        let epoch = self.epoch()?;
        let known = self.functions.borrow().versions.get(&key).cloned();
        let known = known.filter(|version| version.epoch.is_none_or(|begun| begun == epoch));
        let (symbol, result) = match known {
            Some(Version { symbol, result: Some(result), next_loop, size, writes, stored_parameters, .. }) => {
                self.frame().stored_by_callee.replace(stored_parameters);
                self.writes.set(self.writes.get() + u64::from(writes));
                self.size.add(size)?;
                self.next_loop.set(next_loop);
                (symbol, result)
            }
            _ if known.is_some() || self.frames.borrow().len() > DEEPEST_CALL => return Err(endless_recursion(callee)),
            _ => {
                self.functions.borrow_mut().kept.extend(objects);
                match self.specialise(callee, passed, at_top, &key)? {
                    (Some(symbol), result) => (symbol, result),
                    (None, result) => return Ok(result),
                }
            }
        };
        let types: Vec<_> = self.contents([result.clone()])?.scalars.into_iter().map(Value::ty).collect();
        let mut results = self.b().call(&symbol, &scalars, &types).results().into_iter();
        self.substitute(result, &mut |_| results.next().expect("a result for each scalar"))
    }

    /// Evaluates a body. Returns the function's name, unless the body was moved to the place of the call.
    fn specialise(
        &self,
        callee: &Rc<Callee<'a>>,
        passed: Vec<Passed<'a>>,
        at_top: bool,
        key: &Rc<Vec<Part<'a>>>,
    ) -> PyResult<(Option<String>, Val<'a>)> {
        let (epoch, writes_before) = (self.epoch()?, self.writes.get());
        let older_stand_ins = self.functions.borrow().stand_ins.len();
        let (symbol, call_site) = (self.unique_symbol(&callee.name), self.b());
        let (function, size_before) = (self.outside().function(&symbol, &[], &[], false), self.size.get());
        let (frame, mut stand_ins) = (Rc::new(Frame::new(Rc::clone(callee), at_top, self.lent.count())), Vec::new());
        let result = self.inside(function.entry(), || {
            let mut stand_in = |value: Value<'a>| {
                stand_ins.push(
                    self.b().op("builtin.unrealized_conversion_cast").operands(&[value]).results(&[value.ty()]).build(),
                );
                stand_ins[stand_ins.len() - 1].result(0)
            };
            // The arguments are opened here in the caller's frame, and lent out again in the callee's.
            let mut parameters = Vec::new();
            for passed in &passed {
                let copy = self.substitute(passed.value.clone(), &mut stand_in)?;
                parameters.push(if passed.is_shared() { passed.value.clone() } else { copy });
            }
            frame.uses_outer_values.set(passed.iter().any(Passed::is_shared));
            self.frames.borrow_mut().push(Rc::clone(&frame));
            self.locate(&frame);
            for ((&name, value), passed) in callee.syntax().parameters.iter().zip(parameters).zip(&passed) {
                if passed.by_reference { frame.bind(name, value) } else { self.declare_variable(name, value)? }
            }
            // A real_func declares its result, so a recursive call can be made before the body is finished, in any epoch.
            let result = callee.is_real().then(|| self.zeros(&callee.result)).transpose()?;
            self.functions.borrow_mut().versions.insert(
                Rc::clone(key),
                Version {
                    symbol: symbol.clone(),
                    result,
                    next_loop: LoopConfig::default(),
                    size: 0,
                    writes: true,
                    stored_parameters: BTreeSet::new(),
                    epoch: (!callee.is_real()).then_some(epoch),
                },
            );
            self.run_body(&frame)
        });
        // The evaluation may go on after an error, so no part of the function may stay.
        let result = result.inspect_err(|_| {
            let functions = &mut *self.functions.borrow_mut();
            functions.versions.remove(key);
            functions.stand_ins.truncate(older_stand_ins);
            function.erase();
        })?;
        self.frames.borrow_mut().pop();
        self.frame().stored_by_callee.replace(frame.stored_parameters.borrow().clone());

        let returned = self.contents([result.clone()])?;
        let may_hide_values =
            !returned.objects.is_empty() && !self.helper("are_plain", (&returned.objects,))?.is_truthy()?;
        if (frame.uses_outer_values.get() || may_hide_values) && !callee.is_real() {
            function
                .descendants()
                .into_iter()
                .for_each(|op| op.set_location(op.location().called_from(call_site.location())));
            function.entry().ops().into_iter().for_each(|op| call_site.take(op));
            function.erase();
            let functions = &mut *self.functions.borrow_mut();
            functions.versions.remove(key);
            functions.stand_ins.extend(stand_ins);
            return Ok((None, result));
        }
        func::ReturnOp::create(call_site.append_to(function.entry()), &returned.scalars);
        stand_ins.into_iter().for_each(|op| op.replace_with(&[function.entry().add_argument(op.result(0).ty())]));
        function.set_signature(&returned.scalars.iter().map(|value| value.ty()).collect::<Vec<_>>());
        let size = if callee.is_real() { 0 } else { self.size.get() - size_before };
        let version = Version {
            symbol: symbol.clone(),
            result: Some(result.clone()),
            next_loop: self.next_loop.get(),
            size,
            writes: self.writes.get() != writes_before,
            stored_parameters: frame.stored_parameters.take(),
            epoch: Some(epoch),
        };
        self.functions.borrow_mut().versions.insert(Rc::clone(key), version);
        Ok((Some(symbol), result))
    }
}
