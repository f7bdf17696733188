//! Evaluating expressions.

use pyo3::prelude::*;
use pyo3::types::{PyDict, PySlice};

use super::Evaluator;
use super::value::Val;
use crate::bridge::raise;
use crate::syntax::{Expr, Expression};

impl<'a> Evaluator<'a> {
    /// The result may be a place, which has not been read yet.
    pub fn eval(&self, expression: &Expression) -> PyResult<Val<'a>> {
        match &expression.kind {
            Expr::Constant(object) => Ok(Val::Static(object.bind(self.py).clone())),
            kind => self.at(expression.span, || self.eval_here(kind)),
        }
    }

    /// Evaluates and reads, so that later assignments do not change the result. `qd.static` keeps places.
    pub fn eval_value(&self, expression: &Expression) -> PyResult<Val<'a>> {
        let value = self.eval(expression)?;
        if self.static_mode.get() { Ok(value) } else { self.load(value) }
    }

    /// Also says whether the value comes from `qd.static`.
    pub fn eval_marked(&self, expression: &Expression) -> PyResult<(Val<'a>, bool)> {
        match &expression.kind {
            Expr::Call { callee, arguments, keywords } => {
                self.at(expression.span, || self.eval_call(callee, arguments, keywords))
            }
            Expr::Conditional { test, then, otherwise } => {
                self.at(expression.span, || self.conditional(test, then, otherwise))
            }
            _ => Ok((self.eval(expression)?, false)),
        }
    }

    fn eval_here(&self, expression: &Expr) -> PyResult<Val<'a>> {
        match expression {
            Expr::Constant(object) => Ok(Val::Static(object.bind(self.py).clone())),
            Expr::Name(name) => self.spelled(expression, self.look_up(*name)?),
            Expr::Attribute(whole, name) => {
                self.spelled(expression, self.attribute(self.eval(whole)?, name.bind(self.py))?)
            }
            Expr::Subscript(whole, key) => {
                self.spelled(expression, self.subscript(self.eval(whole)?, self.eval_keys(key)?)?)
            }
            Expr::Slice(bounds) => self.slice(bounds),
            Expr::Call { callee, arguments, keywords } => Ok(self.eval_call(callee, arguments, keywords)?.0),
            Expr::Unary(op, operand) => self.unary(*op, self.eval(operand)?),
            Expr::Binary(op, left, right) => self.binary(*op, self.eval_value(left)?, self.eval(right)?),
            Expr::Logical { is_and, operands } => self.logical(*is_and, operands),
            Expr::Compare(first, rest) => self.comparisons(self.eval_value(first)?, rest),
            Expr::Conditional { test, then, otherwise } => Ok(self.conditional(test, then, otherwise)?.0),
            Expr::Named(target, value) => {
                self.assign(std::slice::from_ref(target), value).and_then(|()| self.eval(target))
            }
            Expr::Lambda(nested) => self.define(nested),
            Expr::Tuple(items) => self.tuple(self.eval_items(items, Self::eval_value)?),
            Expr::List(items) => self.list(self.eval_items(items, Self::eval_value)?),
            Expr::Dict(entries) => self.dict(entries),
            Expr::Comprehension { key, value, clauses, .. } => self.comprehension(key.as_deref(), value, clauses),
            Expr::Text(parts) => self.text(parts),
            Expr::Formatted { value, conversion, spec } => self.formatted(value, *conversion, spec.as_deref()),
            Expr::Starred(_) => raise!(QuadrantsSyntaxError, "A starred expression cannot be used here"),
            Expr::Unsupported(message) => raise!(QuadrantsSyntaxError, "{message}"),
        }
    }

    /// The items of a display or of a call, with starred ones spread out.
    pub fn eval_items(
        &self,
        items: &[Expression],
        eval: fn(&Self, &Expression) -> PyResult<Val<'a>>,
    ) -> PyResult<Vec<Val<'a>>> {
        let mut values = Vec::with_capacity(items.len());
        for item in items {
            match &item.kind {
                Expr::Starred(group) => values.extend(self.at(item.span, || self.unpack(eval(self, group)?))?),
                _ => values.push(eval(self, item)?),
            }
        }
        Ok(values)
    }

    pub fn eval_keys(&self, key: &Expression) -> PyResult<Vec<Val<'a>>> {
        match &key.kind {
            Expr::Tuple(items) if items.len() > 1 => self.eval_items(items, Self::eval_value),
            _ => Ok(vec![self.eval_value(key)?]),
        }
    }

    fn slice(&self, bounds: &[Option<Box<Expression>>; 3]) -> PyResult<Val<'a>> {
        let bound = |position: usize| {
            self.export(bounds[position].as_ref().map_or_else(|| Ok(self.none()), |bound| self.eval_value(bound))?)
        };
        Ok(Val::Static(self.py.get_type::<PySlice>().call1((bound(0)?, bound(1)?, bound(2)?))?))
    }

    fn dict(&self, entries: &[(Option<Expression>, Expression)]) -> PyResult<Val<'a>> {
        let dict = PyDict::new(self.py);
        for (key, value) in entries {
            match key {
                Some(key) => self.add_entry(&dict, key, value)?,
                None => _ = dict.call_method1("update", (self.export(self.eval(value)?)?,))?,
            }
        }
        Ok(Val::Static(dict.into_any()))
    }

    pub fn add_entry(&self, dict: &Bound<'a, PyDict>, key: &Expression, value: &Expression) -> PyResult<()> {
        let key = self.export(self.eval_value(key)?)?;
        self.escape(&key)?;
        dict.set_item(key, self.export(self.eval_value(value)?)?)
    }

    pub fn static_truth(&self, value: &Val<'a>) -> PyResult<bool> {
        match value.as_static() {
            Some(_) => self.in_mode(true, || self.python_truth(value)),
            None => raise!(
                QuadrantsCompilationError,
                "The conditions here must be compile-time constants, and this is a run-time {}; use a plain `if` statement",
                value.describe()
            ),
        }
    }
}
