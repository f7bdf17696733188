//! Lending run-time values to plain Python code, and taking that code's calls back into the evaluator.

use std::cell::RefCell;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use pyo3::prelude::*;
use pyo3::types::{PyDict, PyTuple};

use super::calls::Arguments;
use super::sys::{set_current, with_current};
use super::value::Val;
use super::{Evaluator, Expr};
use crate::bridge::{Class, raise};
use crate::session::scope::KernelScope;

/// The function and the span of each call, outermost first.
pub type Trace<'a> = Vec<(Bound<'a, PyAny>, u32, u32, u32, u32)>;

pub struct Lent<'a> {
    /// Tells this evaluation's `Expr`s from those of any other.
    pub evaluation: u64,
    values: RefCell<Vec<Val<'a>>>,
    /// The last exception that went out to Python code, and where it arose.
    failure: RefCell<Option<(Bound<'a, PyAny>, Trace<'a>)>>,
}

impl Lent<'_> {
    pub fn new() -> Self {
        static EVALUATIONS: AtomicU64 = AtomicU64::new(0);
        Self { evaluation: EVALUATIONS.fetch_add(1, Relaxed), values: RefCell::default(), failure: RefCell::default() }
    }

    pub fn count(&self) -> usize {
        self.values.borrow().len()
    }
}

/// Runs `work` on the evaluator of this thread, for Python code that it has called.
pub fn reenter<T>(work: impl for<'a> FnOnce(&Evaluator<'a>) -> PyResult<T>) -> PyResult<T> {
    let attempt = |evaluator: &Evaluator| {
        evaluator.plain.resume();
        evaluator.recoverably(|| work(evaluator))
    };
    with_current(attempt)
        .unwrap_or_else(|| raise!(QuadrantsSyntaxError, "A value or a function of a kernel was used outside it"))
}

/// As [`reenter`], for work that gives a value.
pub fn reenter_for_value(work: impl for<'a> FnOnce(&Evaluator<'a>) -> PyResult<Val<'a>>) -> PyResult<Py<PyAny>> {
    reenter(|evaluator| Ok(evaluator.export(work(evaluator)?)?.unbind()))
}

#[pyfunction]
pub fn compiling() -> bool {
    with_current(|evaluator| !evaluator.static_mode.get()).unwrap_or(false)
}

#[pyfunction]
#[pyo3(signature = (array, /))]
pub fn note_shape_read(array: Py<PyAny>) {
    with_current(|evaluator| evaluator.inputs.borrow_mut().measured_arrays.push(array.into_bound(evaluator.py)));
}

/// `array[key]`, or with a value `array[key] = value`, in plain Python that a kernel has called.
pub fn subscript_in_kernel(array: Py<PyAny>, key: Py<PyAny>, value: Option<Py<PyAny>>) -> PyResult<Py<PyAny>> {
    reenter_for_value(|evaluator| {
        let import = |object: Py<PyAny>| evaluator.import(object.into_bound(evaluator.py));
        let element = evaluator.subscript(import(array)?, vec![import(key)?])?;
        value.map_or(Ok(()), |value| evaluator.store(&element, import(value)?)).map(|()| element)
    })
}

#[pyfunction]
#[pyo3(signature = (function, arguments, keywords, /))]
pub fn call_function(function: Py<PyAny>, arguments: Py<PyTuple>, keywords: Py<PyDict>) -> PyResult<Py<PyAny>> {
    reenter_for_value(|evaluator| {
        evaluator.call_func(function.bind(evaluator.py), evaluator.import_arguments(arguments, Some(keywords))?, false)
    })
}

impl<'a> Evaluator<'a> {
    /// The arguments of a call that Python code makes.
    pub fn import_arguments(&self, positional: Py<PyTuple>, keywords: Option<Py<PyDict>>) -> PyResult<Arguments<'a>> {
        let mut all = Arguments::from(self.unpack(Val::Static(positional.into_bound(self.py).into_any()))?);
        for (name, value) in keywords.into_iter().flat_map(|keywords| keywords.into_bound(self.py)) {
            all.keywords.push((name.extract()?, self.import(value)?));
        }
        Ok(all)
    }

    /// Makes this the evaluator that Python code reaches during `work`.
    pub fn activate<T>(&self, work: impl FnOnce() -> T) -> T {
        let _scope = KernelScope::enter();
        set_current(self, work)
    }

    /// Python code may catch an error and go on, so this unwinds the frames, and sets their trace aside.
    fn recoverably<T>(&self, work: impl FnOnce() -> PyResult<T>) -> PyResult<T> {
        let depth = self.frames.borrow().len();
        work().inspect_err(|error| {
            let trace = self.trace_of(error);
            self.lent.failure.replace(Some((error.value(self.py).clone().into_any(), trace)));
            let _ended = self.frames.borrow_mut().split_off(depth);
        })
    }

    /// Where an error arose.
    pub fn trace_of(&self, error: &PyErr) -> Trace<'a> {
        if let Some((_, trace)) = self.lent.failure.take().filter(|(exception, _)| exception.is(error.value(self.py))) {
            return trace;
        }
        let step = |frame: &std::rc::Rc<super::Frame<'a>>| {
            let span = frame.span.get();
            (frame.callee.object.clone(), span.line, span.column, span.end_line, span.end_column)
        };
        self.frames.borrow().iter().map(step).collect()
    }

    /// A value as Python code sees it.
    pub fn export(&self, value: Val<'a>) -> PyResult<Bound<'a, PyAny>> {
        match value {
            Val::Static(object) => Ok(object),
            // The members of a dataclass differ from launch to launch, so Python code must not read the real ones.
            Val::Rooted(ref object, node) if !self.has_run_time_members(object, node)? => self.expose(&value),
            Val::Method(function, receiver) => {
                self.bridge.class(self.py, Class::MethodType).call1((function, self.lend((*receiver).clone())?))
            }
            _ => self.lend(value),
        }
    }

    pub fn export_all(&self, values: impl IntoIterator<Item = Val<'a>>) -> PyResult<Vec<Bound<'a, PyAny>>> {
        values.into_iter().map(|value| self.export(value)).collect()
    }

    fn lend(&self, value: Val<'a>) -> PyResult<Bound<'a, PyAny>> {
        let expr = Expr { evaluation: self.lent.evaluation, number: self.lent.count() };
        self.lent.values.borrow_mut().push(value);
        Ok(Bound::new(self.py, expr)?.into_any())
    }

    /// The value that a Python object stands for.
    pub fn import(&self, object: Bound<'a, PyAny>) -> PyResult<Val<'a>> {
        match object.cast_exact::<Expr>() {
            Ok(expr) => self.resolve(expr.get()),
            Err(_) => self.note_if_array(&object).map(|()| Val::Static(object)),
        }
    }

    /// Refuses a handle that another evaluation has made.
    pub fn require_own(&self, evaluation: u64) -> PyResult<()> {
        if evaluation != self.lent.evaluation {
            raise!(
                QuadrantsSyntaxError,
                "This value belongs to another kernel, or to an earlier compilation of this one"
            );
        }
        Ok(())
    }

    pub fn resolve(&self, expr: &Expr) -> PyResult<Val<'a>> {
        self.require_own(expr.evaluation)?;
        for frame in self.frames.borrow().iter().rev().take_while(|frame| expr.number < frame.older_exprs) {
            frame.uses_outer_values.set(true);
        }
        Ok(self.lent.values.borrow()[expr.number].clone())
    }
}
