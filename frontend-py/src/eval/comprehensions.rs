//! Comprehensions and generator expressions.
//!
//! One whose length is known is unrolled into a list. Any other must be the argument of `sum` or its kin, and becomes
//! serial loops and branches around the updates of a variable.

use std::cell::{Cell, RefCell};

use pyo3::prelude::*;
use pyo3::types::PyDict;
use qd_abi::Scalar;
use qd_dialect::Update;

use super::calls::Arguments;
use super::joins::Point;
use super::loops::LoopConfig;
use super::numeric::{common_shape, promote};
use super::statements::Flow;
use super::value::{Tensor, Val};
use super::{Binary, Evaluator};
use crate::bridge::raise;
use crate::syntax::{Clause, Expression};

/// A function that combines the items of an iterable.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Fold {
    Sum,
    Product,
    Min,
    Max,
    Any,
    All,
}

impl Fold {
    const TABLE: [(Self, &str, Binary); 6] = [
        (Self::Sum, "sum", Binary::Add),
        (Self::Product, "prod", Binary::Mul),
        (Self::Min, "min", Binary::Min),
        (Self::Max, "max", Binary::Max),
        (Self::Any, "any", Binary::LogicalOr),
        (Self::All, "all", Binary::LogicalAnd),
    ];

    pub fn named(name: &str) -> Option<Self> {
        Self::TABLE.iter().find(|row| row.1 == name).map(|row| row.0)
    }

    fn name(self) -> &'static str {
        Self::TABLE[self as usize].1
    }

    fn operator(self) -> Binary {
        Self::TABLE[self as usize].2
    }

    /// The update whose identity is the result for no items.
    fn update(self, dtype: Scalar) -> Update {
        match (self, dtype.is_float() || dtype.is_signed()) {
            (Self::Sum, _) => Update::Add,
            (Self::Product, _) => Update::Mul,
            (Self::Min, true) => Update::Min,
            (Self::Max, true) => Update::Max,
            (Self::Min, false) => Update::UnsignedMin,
            (Self::Max, false) => Update::UnsignedMax,
            (Self::Any, _) => Update::Or,
            (Self::All, _) => Update::And,
        }
    }
}

/// One pass over the clauses of a comprehension.
struct Walk<'w> {
    /// Present if the number of items need not be known. It is set once it turns out not to be.
    has_run_time_length: Option<&'w Cell<bool>>,
    visit: &'w dyn Fn() -> PyResult<()>,
}

/// The items of a comprehension, each with the point at which it exists.
pub struct Items<'a> {
    start: Point<'a>,
    values: Vec<(Point<'a>, Val<'a>)>,
    has_run_time_length: bool,
}

impl<'a> Evaluator<'a> {
    pub fn comprehension(&self, key: Option<&Expression>, value: &Expression, clauses: &[Clause]) -> PyResult<Val<'a>> {
        let (dict, list) = (PyDict::new(self.py), RefCell::new(Vec::new()));
        let visit = || match key {
            Some(key) => self.add_entry(&dict, key, value),
            None => self.eval_value(value).map(|item| list.borrow_mut().push(item)),
        };
        self.for_each_binding(clauses, &Walk { has_run_time_length: None, visit: &visit })?;
        if key.is_some() { Ok(Val::Static(dict.into_any())) } else { self.list(list.take()) }
    }

    fn for_each_binding(&self, clauses: &[Clause], walk: &Walk) -> PyResult<()> {
        let Some((clause, inner)) = clauses.split_first() else { return (walk.visit)() };
        let rest = || self.filtered(&clause.conditions, inner, walk);
        let source = self.eval(&clause.iterable)?;
        if let Some(has_run_time_length) = walk.has_run_time_length
            && self.helper("needs_a_loop", (source.as_static(),))?.is_truthy()?
        {
            has_run_time_length.set(true);
            let serial = LoopConfig { serial: true, block_dim: None };
            return self.run_time_loop(&clause.target, &source, serial, || rest().map(|()| Flow::Next));
        }
        for item in self.at(clause.iterable.span, || self.static_items(source, &clause.target))? {
            self.frame().scoped(None, || self.bind_target(&clause.target, item).and_then(|()| rest()))?;
        }
        Ok(())
    }

    /// Goes on to the `inner` clauses if all conditions hold.
    fn filtered(&self, conditions: &[Expression], inner: &[Clause], walk: &Walk) -> PyResult<()> {
        let Some((test, others)) = conditions.split_first() else { return self.for_each_binding(inner, walk) };
        let (condition, rest) = (self.eval(test)?, || self.filtered(others, inner, walk));
        if condition.as_static().is_some() {
            return if self.at(test.span, || self.static_truth(&condition))? { rest() } else { Ok(()) };
        }
        let holds = self.at(test.span, || match walk.has_run_time_length {
            Some(has_run_time_length) => self.truth(&condition).inspect(|_| has_run_time_length.set(true)),
            None => raise!(
                QuadrantsCompilationError,
                "A list has a fixed length, so its conditions must be compile-time constants. Only sum, min, max, any \
                 and all can filter at run time; for anything else write a loop."
            ),
        })?;
        self.only_if(holds, || rest().map(|()| Flow::Next)).map(drop)
    }

    /// Evaluates the comprehension that is the first argument of a fold. A lazy one stops where `any` or `all` does.
    pub fn items_to_fold(
        &self,
        fold: Fold,
        value: &Expression,
        clauses: &[Clause],
        is_lazy: bool,
    ) -> PyResult<Items<'a>> {
        let (frame, start) = (self.frame(), self.here());
        let (outer, values, has_run_time_length) = (frame.depth(), RefCell::new(Vec::new()), Cell::new(false));
        let visit = || {
            let item = self.eval_value(value)?;
            values.borrow_mut().push((self.here(), item.clone()));
            let own = frame.constructs.borrow()[outer..].to_vec();
            if is_lazy && matches!(fold, Fold::Any | Fold::All) && own.iter().any(|around| !around.is_branch()) {
                let holds = self.truth(&item)?;
                self.only_if(if fold == Fold::Any { holds } else { self.b().invert(holds) }, || {
                    self.break_out_of(&own);
                    Ok(Flow::Left)
                })?;
            }
            Ok(())
        };
        self.for_each_binding(clauses, &Walk { has_run_time_length: Some(&has_run_time_length), visit: &visit })?;
        Ok(Items { start, values: values.take(), has_run_time_length: has_run_time_length.get() })
    }

    /// Calls the function `callee`, which is this fold, with some items and its `other` arguments.
    pub fn fold(&self, callee: Val<'a>, fold: Fold, items: Items<'a>, mut other: Arguments<'a>) -> PyResult<Val<'a>> {
        if !items.has_run_time_length || items.values.is_empty() {
            other.positional.insert(0, self.list(items.values.into_iter().map(|item| item.1))?);
            return self.call(callee, other);
        }
        let is_extreme = matches!(fold, Fold::Min | Fold::Max);
        let extra = match (&other.positional[..], &other.keywords[..]) {
            ([], []) => None,
            ([start], []) if fold == Fold::Sum => Some(start),
            ([], [(name, start)]) if name == "start" && matches!(fold, Fold::Sum | Fold::Product) => Some(start),
            ([], [(name, default)]) if name == "default" && is_extreme => Some(default),
            _ => raise!(
                QuadrantsTypeError,
                "{}() of a generator of run-time length takes only `start` or `default`; for a `key`, write a loop",
                fold.name()
            ),
        };
        let (total, has_items) = self.accumulate(fold, items)?;
        match extra {
            Some(default) if is_extreme => self.select(&has_items, &total, default),
            Some(start) => self.binary(fold.operator(), self.load(start.clone())?, total),
            None if is_extreme && self.options.debug => {
                let title = format!("{}() of no items", fold.name());
                qd_passes::check(self.b(), self.truth(&has_items)?, &title, "give it a `default`", &[]);
                Ok(total)
            }
            None => Ok(total),
        }
    }

    /// Combines each item into a variable where it arises. Returns the total, and whether there was an item.
    fn accumulate(&self, fold: Fold, Items { start, values, .. }: Items<'a>) -> PyResult<(Val<'a>, Val<'a>)> {
        let takes_vectors = matches!(fold, Fold::Sum | Fold::Product);
        let operands = values.iter().map(|(_, value)| self.operand(value)).collect::<PyResult<Vec<_>>>()?;
        let shape = common_shape(&operands.iter().map(|operand| &operand.shape).collect::<Vec<_>>())?;
        if !shape.is_empty() && !takes_vectors {
            raise!(
                QuadrantsTypeError,
                "{}() of a generator of run-time length takes single numbers; for vectors or tuples, write a loop",
                fold.name()
            );
        }
        let dtype = match fold {
            Fold::Any | Fold::All => Scalar::U1,
            // These start from one of Python's integers.
            _ if takes_vectors => operands.iter().map(|operand| operand.dtype).fold(self.options.default_ip, promote),
            _ => operands.iter().map(|operand| operand.dtype).fold(Scalar::U1, promote),
        };
        let builders: Vec<_> = values.iter().map(|(point, _)| point.builder()).collect();
        let (total, has_items) = self.with_builder(start.builder(), || {
            let (b, ty) = (self.b(), self.ty(dtype));
            // The identity of a real sum is -0, where Python's sum starts from 0.
            let first = if fold == Fold::Sum { b.int(ty, 0) } else { b.identity(fold.update(dtype), ty) };
            let first = self.spread(&self.operand(&Val::Tensor(Tensor::scalar(dtype, first)))?, dtype, &shape)?;
            Ok((Val::Place(self.variable(&first)?), b.variable(self.ty(Scalar::U1))))
        })?;
        for (b, operand) in builders.into_iter().zip(&operands) {
            self.with_builder(b, || {
                let item = Val::Tensor(self.coerce(operand, dtype)?);
                self.store(&total, self.binary(fold.operator(), total.clone(), item)?)
            })?;
            if matches!(fold, Fold::Min | Fold::Max) {
                b.store(b.bool(true), has_items, &[]);
            }
        }
        Ok((self.load(total)?, Val::scalar(Scalar::U1, self.b().load(has_items, &[]))))
    }
}
