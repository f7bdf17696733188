//! Calls: evaluating their arguments in order, and telling `qd.static`, funcs and plain Python apart.

use pyo3::prelude::*;
use pyo3::types::{PyDict, PyString};

use super::comprehensions::Fold;
use super::value::Val;
use super::{Closure, Evaluator};
use crate::bridge::{Class, raise};
use crate::syntax::{Expr, Expression};

type Keywords = [(Option<Py<PyString>>, Expression)];

#[derive(Clone)]
pub struct Arguments<'a> {
    pub positional: Vec<Val<'a>>,
    pub keywords: Vec<(String, Val<'a>)>,
}

impl<'a> From<Vec<Val<'a>>> for Arguments<'a> {
    fn from(positional: Vec<Val<'a>>) -> Self {
        Self { positional, keywords: Vec::new() }
    }
}

/// One argument of a call.
struct Argument<'a> {
    keyword: Option<String>,
    value: Val<'a>,
    /// What a place held when it was named, and how many writes the kernel had by then.
    earlier: Option<(Val<'a>, u64)>,
}

/// How a callee takes an argument that is a variable or an element.
enum Taken {
    AsValue,
    AsPlace,
    /// Plain Python wants the value of a scalar, unless it passes that on to an atomic.
    Unknown,
}

/// Whether evaluating an expression is sure to write nothing.
pub fn only_reads(expression: &Expression) -> bool {
    match &expression.kind {
        Expr::Constant(_) | Expr::Name(_) => true,
        Expr::Attribute(part, _) | Expr::Unary(_, part) | Expr::Starred(part) => only_reads(part),
        Expr::Subscript(left, right) | Expr::Binary(_, left, right) => only_reads(left) && only_reads(right),
        Expr::Tuple(parts) | Expr::List(parts) => parts.iter().all(only_reads),
        _ => false,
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
        let (written, callee) = (callee, self.as_method(self.eval(callee)?)?);
        if callee.as_static().is_some_and(|callee| self.bridge.is_static_function(callee)) {
            return Ok((self.eval_static(arguments)?, true));
        }
        if let Some((first, others)) = arguments.split_first()
            && let Expr::Comprehension { key: None, value, clauses, is_lazy } = &first.kind
            && let Some(fold) = self.fold_of(&callee)?
        {
            let items = self.at(first.span, || self.items_to_fold(fold, value, clauses, *is_lazy))?;
            let others = self.eval_arguments(&callee, others, keywords)?;
            return Ok((self.fold(callee, fold, items, others)?, false));
        }
        let is_method = matches!(callee, Val::Method(..));
        let is_func = is_method || callee.as_static().is_some_and(|callee| self.bridge.is(callee, Class::Func));
        let values = self.eval_arguments(&callee, arguments, keywords)?;
        let result = self.call(callee, values)?;
        if is_func && !self.static_mode.get() {
            let receiver = is_method.then_some(written);
            self.caution_if_callee_shares(|position| receiver.into_iter().chain(arguments).nth(position))?;
        }
        Ok((result, false))
    }

    fn fold_of(&self, callee: &Val<'a>) -> PyResult<Option<Fold>> {
        let name: Option<String> = self.helper("name_of_fold", (callee.as_static(),))?.extract()?;
        Ok(name.filter(|_| !self.static_mode.get()).and_then(|name| Fold::named(&name)))
    }

    /// Evaluates from left to right. An argument is read before a later one can write to it.
    fn eval_arguments(&self, callee: &Val<'a>, positional: &[Expression], named: &Keywords) -> PyResult<Arguments<'a>> {
        let expressions = positional.iter().chain(named.iter().map(|keyword| &keyword.1));
        let last_writer =
            expressions.enumerate().skip(1).filter(|(_, each)| !only_reads(each)).last().map(|last| last.0);
        let mut all: Vec<Argument<'a>> = Vec::new();
        for number in 0..positional.len() + named.len() {
            let values = match positional.get(number) {
                Some(item) => {
                    let items = self.eval_items(std::slice::from_ref(item), Self::eval)?;
                    items.into_iter().map(|value| (None, value)).collect()
                }
                None => self.eval_keyword(&named[number - positional.len()])?,
            };
            for (keyword, value) in values {
                let mut argument = Argument { keyword, value, earlier: None };
                if last_writer.is_some_and(|last| number < last) && !self.static_mode.get() {
                    self.read_in_turn(callee, all.len(), &mut argument)?;
                }
                all.push(argument);
            }
        }
        let mut arguments = Arguments::from(Vec::new());
        for Argument { keyword, value, earlier } in all {
            let value = earlier.filter(|(_, writes)| *writes != self.writes.get()).map_or(value, |earlier| earlier.0);
            match keyword {
                Some(name) => arguments.keywords.push((name, value)),
                None => arguments.positional.push(value),
            }
        }
        Ok(arguments)
    }

    /// One keyword argument, or all those of a `**mapping`.
    fn eval_keyword(
        &self,
        (name, value): &(Option<Py<PyString>>, Expression),
    ) -> PyResult<Vec<(Option<String>, Val<'a>)>> {
        let value = self.eval(value)?;
        if let Some(name) = name {
            return Ok(vec![(Some(name.extract(self.py)?), value)]);
        }
        let mapping = self.export(value)?.cast_into::<PyDict>()?;
        mapping.iter().map(|(name, value)| Ok((Some(name.extract()?), self.import(value)?))).collect()
    }

    fn read_in_turn(&self, callee: &Val<'a>, position: usize, argument: &mut Argument<'a>) -> PyResult<()> {
        let may_hold_places = match &argument.value {
            Val::Static(object) => crate::bridge::is_sequence(object) || object.is_instance_of::<PyDict>(),
            value => matches!(value, Val::Place(_) | Val::Struct(_)),
        };
        if !may_hold_places {
            return Ok(());
        }
        let is_scalar = argument.value.numeric_type().is_some_and(|(_, shape)| shape.is_empty());
        match self.how_taken(callee, position, argument.keyword.as_deref())? {
            Taken::AsValue if self.holds_places(&argument.value)? => {
                argument.value = self.snapshot(argument.value.clone())?
            }
            Taken::Unknown if is_scalar => {
                argument.earlier = Some((self.load(argument.value.clone())?, self.writes.get()))
            }
            _ => {}
        }
        Ok(())
    }

    /// A list of constants is left as the object that it is, which the trace may know.
    fn holds_places(&self, value: &Val<'a>) -> PyResult<bool> {
        Ok(value.as_static().is_none() || !self.contents([value.clone()])?.scalars.is_empty())
    }

    fn how_taken(&self, callee: &Val<'a>, position: usize, keyword: Option<&str>) -> PyResult<Taken> {
        let (function, position) = match (callee, callee.as_static()) {
            (Val::Method(function, _), _) => (function, position + 1),
            (_, Some(function)) if self.bridge.is(function, Class::Func) => (function, position),
            _ if callee.is_closure() => return Ok(Taken::Unknown),
            (_, Some(function)) => {
                return Ok(match self.helper("takes_a_place", (function, position))?.extract()? {
                    Some(true) => Taken::AsPlace,
                    Some(false) => Taken::AsValue,
                    None => Taken::Unknown,
                });
            }
            _ => return Ok(Taken::AsPlace),
        };
        let func = self.callee(function)?;
        let named = |keyword| func.parameter_names.iter().position(|name| name == keyword);
        let is_reference = keyword.map_or(Some(position), named).is_some_and(|position| func.takes_reference(position));
        Ok(if is_reference { Taken::AsPlace } else { Taken::AsValue })
    }

    fn eval_static(&self, arguments: &[Expression]) -> PyResult<Val<'a>> {
        let mut values = self.in_mode(true, || self.eval_items(arguments, Self::eval))?;
        // A vector can be unrolled or aliased, and so can an element of an array.
        let is_number = |value: &&Val<'a>| matches!(value, Val::Tensor(tensor) if tensor.shape.is_empty());
        if let Some(value) = values.iter().find(is_number) {
            raise!(
                QuadrantsCompilationError,
                "The arguments of qd.static must be compile-time constants, and this is a run-time {}; leave out qd.static, or annotate the argument with qd.template()",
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

    /// A func that Python has bound to an object, as a [`Val::Method`]. Any other callee as it is.
    fn as_method(&self, callee: Val<'a>) -> PyResult<Val<'a>> {
        if let Some(method) = callee.as_static().filter(|object| self.bridge.is(object, Class::MethodType)) {
            let receiver = method.getattr(pyo3::intern!(self.py, "__self__"))?;
            if let Some(function) = self.method_of(method, &receiver)? {
                return Ok(Val::Method(function, self.import(receiver)?.into()));
            }
        }
        Ok(callee)
    }

    pub fn call(&self, callee: Val<'a>, mut arguments: Arguments<'a>) -> PyResult<Val<'a>> {
        match &callee {
            Val::Method(function, receiver) => {
                arguments.positional.insert(0, (**receiver).clone());
                self.call_func(function, arguments, true)
            }
            Val::Static(object) | Val::Rooted(object, _) if self.bridge.is(object, Class::Func) => {
                self.call_func(object, arguments, false)
            }
            Val::Static(object) if let Ok(closure) = object.cast_exact::<Closure>() => {
                self.call_closure(closure.get(), arguments)
            }
            Val::Static(object) | Val::Rooted(object, _) if self.bridge.is_array(object) => {
                raise!(QuadrantsTypeError, "An array cannot be called; index it with square brackets")
            }
            Val::Static(_) | Val::Rooted(..) => self.call_python(&self.expose(&callee)?, arguments),
            _ => raise!(
                QuadrantsTypeError,
                "'{}' cannot be called; an index goes in square brackets, and a product needs its `*`",
                callee.describe()
            ),
        }
    }
}
