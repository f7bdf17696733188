//! Where several paths meet: one value from the value of each, and the variables that each has assigned.

use std::cell::RefCell;
use std::rc::Rc;

use pyo3::prelude::*;
use qd_dialect::{Builder, Op, Value};

use super::Evaluator;
use super::frame::{Binding, Construct};
use super::numeric::{common_shape, promote};
use super::statements::Flow;
use super::value::Val;
use crate::bridge::raise;
use crate::syntax::Name;

/// A position in the IR that stays where it is while ops are added after it.
#[derive(Clone, Copy)]
pub struct Point<'a> {
    builder: Builder<'a>,
    last: Option<Op<'a>>,
}

impl<'a> Point<'a> {
    /// Where a builder that is at the end of its block would put the next op.
    pub fn of(builder: Builder<'a>) -> Self {
        Self { builder, last: builder.block().last() }
    }

    pub fn builder(self) -> Builder<'a> {
        let Self { builder, last } = self;
        let after = |op| Builder::after(op).located(builder.location()).fast(builder.is_fast());
        last.map_or_else(|| builder.prepend_to(builder.block()), after)
    }

    /// The ops of its block that have been added since.
    pub fn later_ops(self) -> Vec<Op<'a>> {
        self.last.map_or_else(|| self.builder.block().ops(), Op::following)
    }
}

/// The end of one path through a statement, with the variables declared on it that later code may read.
pub struct PathEnd<'a> {
    point: Point<'a>,
    variables: Vec<(Name, Val<'a>)>,
}

/// A variable that every path has assigned. It is only offered to the code that follows, as a variable ends with its
/// block: a statement that reads the name takes the offer, and one that assigns to it first may start anew.
#[derive(Clone, PartialEq)]
pub enum Offer {
    Open,
    Taken,
    /// With the reason, as part of a sentence.
    Void(String),
}

pub type SharedOffer = Rc<RefCell<Offer>>;

impl<'a> Evaluator<'a> {
    pub fn here(&self) -> Point<'a> {
        Point::of(self.b())
    }

    /// Converts the value of each path to one type, each with its own builder. Each scalar adds a column to `columns`,
    /// with what it is on each path. Returns the first value.
    pub fn unify(
        &self,
        builders: &[Builder<'a>],
        values: Vec<Val<'a>>,
        columns: &mut Vec<Vec<Value<'a>>>,
    ) -> PyResult<Val<'a>> {
        let first = self.as_struct(&values[0])?.map_or_else(|| values[0].clone(), Val::Struct);
        let refuse = || {
            let other = values.iter().rfind(|other| other.describe() != first.describe());
            let other = other.map_or_else(|| "another".into(), |other| format!("a '{}'", other.describe()));
            raise!(
                QuadrantsTypeError,
                "A run-time condition cannot choose between a '{}' and {other}, only between numbers, vectors or \
                 structs of one shape; move the code that uses them into the branches",
                first.describe()
            )
        };
        if self.pair_parts(&first, &first)?.is_some() {
            let parts_of = |value| Ok(self.pair_parts(&first, value)?.into_iter().flatten().map(|pair| pair.1));
            let Ok(mut parts) = values.iter().map(parts_of).collect::<PyResult<Vec<_>>>() else { return refuse() };
            let mut next = |_| self.unify(builders, parts.iter_mut().filter_map(Iterator::next).collect(), columns);
            return self.map_parts(&first, &mut next)?.map_or_else(refuse, Ok);
        }
        if !self.is_numeric(&first)? {
            return if self.unify_objects(&values, columns)? { Ok(first) } else { refuse() };
        }
        let mut operands = Vec::new();
        for value in &values {
            operands.push(if self.is_numeric(value)? { self.operand(value)? } else { return refuse() });
        }
        let dtype = operands.iter().fold(operands[0].dtype, |dtype, operand| promote(dtype, operand.dtype));
        let shape = common_shape(&operands.iter().map(|operand| &operand.shape).collect::<Vec<_>>())?;
        let convert = |(&b, operand)| self.with_builder(b, || self.spread(operand, dtype, &shape));
        let mut tensors = builders.iter().zip(&operands).map(convert).collect::<PyResult<Vec<_>>>()?;
        columns.extend((0..tensors[0].entries.len()).map(|at| tensors.iter().map(|each| each.entries[at]).collect()));
        Ok(Val::Tensor(tensors.swap_remove(0)))
    }

    /// Whether all are one compile-time object, or parts of one array.
    fn unify_objects(&self, values: &[Val<'a>], columns: &mut Vec<Vec<Value<'a>>>) -> PyResult<bool> {
        if let Some(first) = values[0].as_static() {
            let is_same = values.iter().all(|value| value.as_static().is_some_and(|object| object.is(first)));
            return Ok(is_same && self.contents([values[0].clone()])?.scalars.is_empty());
        }
        let all = values.iter().map(|value| self.contents([value.clone()])).collect::<PyResult<Vec<_>>>()?;
        let has_memory = all[0].scalars.iter().any(|scalar| scalar.ty().memory_kind().is_some());
        if has_memory || all.iter().any(|other| other.parts != all[0].parts) {
            return Ok(false);
        }
        columns.extend((0..all[0].scalars.len()).map(|at| all.iter().map(|each| each.scalars[at]).collect()));
        Ok(true)
    }

    /// The value that the path which ran has arrived with. It travels in variables that are declared at `start`.
    pub fn join(&self, start: Point<'a>, arrivals: Vec<(Point<'a>, Val<'a>)>) -> PyResult<Val<'a>> {
        let builders: Vec<_> = arrivals.iter().map(|(point, _)| point.builder()).collect();
        let read =
            |(&b, (_, value)): (&Builder<'a>, (Point<'a>, Val<'a>))| self.with_builder(b, || self.snapshot(value));
        let mut values = builders.iter().zip(arrivals).map(read).collect::<PyResult<Vec<_>>>()?;
        if values.len() == 1 && self.contents(values.clone())?.scalars.is_empty() {
            return Ok(values.remove(0));
        }
        let mut columns = Vec::new();
        let joined = self.unify(&builders, values, &mut columns)?;
        let mut carried = columns.into_iter().map(|column| {
            let variable = start.builder().variable(column[0].ty());
            builders.iter().zip(column).for_each(|(b, value)| b.store(value, variable, &[]));
            self.b().load(variable, &[])
        });
        self.substitute(joined, &mut |_| carried.next().expect("a column for each scalar"))
    }

    /// The end of a path, with the variables that have been declared since [`Frame::declarations`] gave `since`.
    ///
    /// [`Frame::declarations`]: super::frame::Frame::declarations
    pub fn path_end(&self, since: usize) -> PathEnd<'a> {
        let frame = self.frame();
        let mut names = frame.declared_since(since);
        names.retain(|&name| frame.callee.syntax().usage[name].outlives_block);
        names.sort_unstable();
        names.dedup();
        let variable = |name| Some((name, frame.binding(name).or_else(|| frame.open_offer(name))?.value));
        PathEnd { point: self.here(), variables: names.into_iter().filter_map(variable).collect() }
    }

    /// Goes on after a statement that began at `start`, and whose paths end at `ends`.
    pub fn rejoin(&self, start: Point<'a>, ends: Vec<PathEnd<'a>>) -> PyResult<Flow<'a>> {
        let Some(first) = ends.first() else { return Ok(Flow::Left) };
        let frame = self.frame();
        for &(name, _) in first.variables.iter().filter(|(name, _)| frame.binding(*name).is_none()) {
            let arrival =
                |end: &PathEnd<'a>| Some((end.point, end.variables.iter().find(|own| own.0 == name)?.1.clone()));
            let Some(arrivals) = ends.iter().map(arrival).collect() else { continue };
            let offer = match self.join(start, arrivals) {
                Ok(value) => self.declare_variable(name, value).map(|()| Offer::Open)?,
                Err(error) if error.is_instance_of::<pyo3::exceptions::PyTypeError>(self.py) => {
                    frame.bind(name, self.none());
                    Offer::Void(format!("the branches give it different kinds of value. {}", error.value(self.py)))
                }
                Err(error) => return Err(error),
            };
            // The variables of a plain function follow Python's rules from the start.
            if offer != Offer::Open || !frame.callee.is_plain() {
                frame.make_offer(name, offer);
            }
        }
        Ok(Flow::Next)
    }

    /// Has an assignment under a branch or a serial loop take the offer of a variable, if that converts nothing.
    pub fn take_offer_to_assign(&self, name: Name, value: &Val<'a>) -> PyResult<()> {
        let frame = self.frame();
        let Some(Binding { value: Val::Place(place), depth, offer: Some(offer), .. }) = frame.open_offer(name) else {
            return Ok(());
        };
        let is_serial = !frame.constructs.borrow()[depth..].contains(&Construct::Parallel);
        if depth < frame.depth() && is_serial && self.is_numeric(value)? {
            let operand = self.operand(value)?;
            if (operand.dtype, &operand.shape) == (place.dtype, &place.shape) {
                offer.replace(Offer::Taken);
            }
        }
        Ok(())
    }
}
