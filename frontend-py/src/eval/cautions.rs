//! Finding stores that probably do not mean what they say. `quadrants._frontend.cautions` words the warnings.

use pyo3::prelude::*;
use qd_abi::Scalar;
use qd_dialect::{Dimension, Op, OpKind};

use super::Evaluator;
use super::frame::Construct;
use super::numeric::Operand;
use super::value::Val;
use crate::syntax::{Expr, Expression, Name};

/// The variable that a target is, or is a part of.
fn variable_of(target: &Expression) -> Option<Name> {
    match &target.kind {
        Expr::Name(name) => Some(*name),
        Expr::Attribute(whole, _) | Expr::Subscript(whole, _) => variable_of(whole),
        _ => None,
    }
}

/// Who else may write to a variable.
enum Sharing {
    WithIterations(Name),
    /// It is the parameter at this position, and a reference.
    WithCaller(usize),
}

fn is_local_memory(value: &Val) -> bool {
    match value {
        Val::Place(place) => place.array().is_none(),
        Val::Struct(whole) => whole.members.iter().any(|member| is_local_memory(&member.1)),
        _ => false,
    }
}

impl<'a> Evaluator<'a> {
    pub fn caution(&self, kind: &str, subject: &str) -> PyResult<()> {
        let frame = self.frame();
        self.note("caution", (&frame.callee.object, frame.span.get().line, kind, subject))
    }

    pub fn caution_if_truncated(&self, value: &Operand<'a>, stored_as: Scalar) -> PyResult<()> {
        if stored_as.is_float() || stored_as == Scalar::U1 || value.is_whole() {
            return Ok(());
        }
        self.caution("truncation", stored_as.name())
    }

    /// Warns of a plain store that the iterations of a parallel loop all make to one variable.
    ///
    /// A constant is exempt, as in `found = 1`: whichever iteration stores it last, the result is the same.
    pub fn caution_if_shared(&self, target: &Expression, value: &Val<'a>) -> PyResult<()> {
        let is_constant = |scalar: &qd_dialect::Value| scalar.as_int().is_some() || scalar.as_float().is_some();
        if self.may_be_shared(target).is_none() || self.contents([value.clone()])?.scalars.iter().all(is_constant) {
            return Ok(());
        }
        self.note_plain_store(target)
    }

    /// The variable that a target belongs to, if that is from outside the parallel loop or from outside the func.
    fn may_be_shared(&self, target: &Expression) -> Option<Sharing> {
        let (frame, name) = (self.frame(), variable_of(target)?);
        let binding = frame.binding(name).filter(|binding| is_local_memory(&binding.value))?;
        if let Some(loop_depth) = frame.constructs.borrow().iter().position(|&around| around == Construct::Parallel) {
            return (binding.depth <= loop_depth).then_some(Sharing::WithIterations(name));
        }
        let position = frame.callee.syntax().parameters.iter().position(|&parameter| parameter == name)?;
        frame.callee.takes_reference(position).then_some(Sharing::WithCaller(position))
    }

    fn note_plain_store(&self, target: &Expression) -> PyResult<()> {
        match self.may_be_shared(target) {
            Some(Sharing::WithIterations(name)) if !self.parallel_loop_runs_in_order() => {
                return self.caution("shared_store", &self.frame().text(name));
            }
            Some(Sharing::WithCaller(position)) => _ = self.frame().stored_parameters.borrow_mut().insert(position),
            _ => {}
        }
        Ok(())
    }

    /// As [`Self::caution_if_shared`], for what the func that has just returned stored through its parameters.
    pub fn caution_if_callee_shares<'e>(&self, argument_at: impl Fn(usize) -> Option<&'e Expression>) -> PyResult<()> {
        let stored = self.frame().stored_by_callee.take();
        let is_one_place = |argument: &&Expression| !matches!(argument.kind, Expr::Subscript(..));
        stored.into_iter().filter_map(argument_at).filter(is_one_place).try_for_each(|each| self.note_plain_store(each))
    }

    /// Whether the parallel loop around this point has one thread, or one iteration.
    fn parallel_loop_runs_in_order(&self) -> bool {
        let mut around = self.b().block().parent().into_iter().flat_map(Op::self_and_ancestors);
        let is_single = |dimension: Dimension| dimension.constant_extent().is_some_and(|extent| extent <= 1);
        let parallel = around.find(|op| op.is(OpKind::QdParallel));
        let has_one_iteration = parallel.is_some_and(|parallel| parallel.dimensions().into_iter().all(is_single));
        has_one_iteration || (self.options.gpu.is_none() && self.options.cpu_max_num_threads == 1)
    }
}
