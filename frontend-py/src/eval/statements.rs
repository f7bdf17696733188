//! Executing statements.

use pyo3::prelude::*;
use qd_dialect::{Block, Value, qd, scf};

use super::Evaluator;
use super::frame::Construct;
use super::graphs::Section;
use super::joins::PathEnd;
use super::value::Val;
use crate::bridge::raise;
use crate::syntax::{Expression, Statement, Stmt};

/// What comes after a statement.
pub enum Flow<'a> {
    Next,
    /// An exit from a static loop.
    Break,
    Continue,
    Return(Val<'a>),
    /// Every path has taken a run-time exit, so the rest of the block cannot be reached.
    Left,
}

impl<'a> Evaluator<'a> {
    pub fn execute(&self, statements: &[Statement]) -> PyResult<Flow<'a>> {
        let frame = self.frame();
        for statement in statements {
            match self
                .at(statement.span, || self.size.require_room(0).and_then(|()| self.statement(&statement.kind)))?
            {
                Flow::Next => self.guard_rest(&frame),
                flow => return Ok(flow),
            }
        }
        Ok(Flow::Next)
    }

    fn statement(&self, statement: &Stmt) -> PyResult<Flow<'a>> {
        match statement {
            Stmt::Assign { targets, value } => self.assign(targets, value)?,
            Stmt::AugAssign { target, op, value } => self.augment(target, *op, value)?,
            Stmt::AnnAssign { target, annotation, value } => {
                self.assign_annotated(target, annotation, value.as_ref())?
            }
            Stmt::If { test, body, otherwise } => return self.branch(test, body, otherwise),
            Stmt::Ladder { arms, otherwise } => return self.ladder(arms, otherwise),
            Stmt::Sequence(statements) => return self.execute(statements),
            Stmt::For { target, iterable, body } => return self.for_loop(target, iterable, body),
            Stmt::While { test, body } if self.section_of(test)? == Some(Section::DoWhile) => {
                return self.do_while(test, &body.statements).and_then(|()| self.execute(&body.otherwise));
            }
            Stmt::While { test, body } => return self.while_loop(test, body),
            Stmt::With { context, body } => self.with_block(context, body)?,
            Stmt::Assert { test, message, source } => self.assertion(test, message.as_ref(), source)?,
            Stmt::Return(value) => return self.leave_function(value.as_ref()),
            Stmt::Evaluate(expression) => _ = self.eval(expression)?,
            Stmt::Break => return self.leave_loop("break"),
            Stmt::Continue => return self.leave_loop("continue"),
            Stmt::Pass => {}
            Stmt::FunctionDef(target, nested) => self.assign_to(target, self.define(nested)?)?,
            Stmt::Nonlocal(names) => names.iter().try_for_each(|&name| self.share_outer_variable(name))?,
            Stmt::Unsupported(message) => raise!(QuadrantsSyntaxError, "{message}"),
        }
        Ok(Flow::Next)
    }

    /// Fills a block of a run-time construct, in a scope of its own. Returns its end, if that can be reached.
    pub fn fill(
        &self,
        block: Block<'a>,
        construct: Construct,
        work: impl FnOnce() -> PyResult<Flow<'a>>,
    ) -> PyResult<Option<PathEnd<'a>>> {
        let frame = self.frame();
        let declared_before = frame.declarations();
        let run = || Ok((!matches!(work()?, Flow::Left)).then(|| self.path_end(declared_before)));
        let end = self.guarding(block, || frame.scoped(Some(construct), run))?;
        if construct.is_branch() {
            scf::YieldOp::create(self.b().append_to(block), &[]);
        } else {
            qd::YieldOp::create(self.b().append_to(block), &[]);
        }
        Ok(end)
    }

    /// A branch with no `else`. Returns the end of its one side, if that can be reached.
    pub fn only_if(
        &self,
        holds: Value<'a>,
        work: impl FnOnce() -> PyResult<Flow<'a>>,
    ) -> PyResult<Option<PathEnd<'a>>> {
        let op = self.b().open_if(holds, &[]);
        scf::YieldOp::create(self.b().append_to(op.body(1)), &[]);
        self.fill(op.body(0), Construct::Branch, work)
    }

    /// The truth of the condition of an `if`, if only one side is to be compiled, and with no scope of its own.
    pub fn static_choice(&self, test: &Expression, condition: &Val<'a>, is_static: bool) -> PyResult<Option<bool>> {
        self.at(test.span, || match is_static || self.static_mode.get() {
            true => self.static_truth(condition).map(Some),
            false if self.frame().callee.is_plain() => self.known_truth(condition),
            false => Ok(None),
        })
    }

    fn branch(&self, test: &Expression, body: &[Statement], otherwise: &[Statement]) -> PyResult<Flow<'a>> {
        let (condition, is_static) = self.eval_marked(test)?;
        if let Some(truth) = self.static_choice(test, &condition, is_static)? {
            return self.execute(if truth { body } else { otherwise });
        }
        // Without `qd.static` it is a scope, and its loops are serial, even where the condition is known.
        let known = self.at(test.span, || self.known_truth(&condition))?;
        let holds =
            known.map_or_else(|| self.at(test.span, || self.truth(&condition)), |truth| Ok(self.b().bool(truth)))?;
        let (start, op) = (self.here(), self.b().open_if(holds, &[]));
        let construct = if known.is_some() { Construct::KnownBranch } else { Construct::Branch };
        let mut ends = Vec::new();
        for (region, statements, is_dead) in [(0, body, known == Some(false)), (1, otherwise, known == Some(true))] {
            let work = || if is_dead { Ok(Flow::Left) } else { self.execute(statements) };
            ends.extend(self.fill(op.body(region), construct, work)?);
        }
        self.rejoin(start, ends)
    }
}
