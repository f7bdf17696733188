//! Executing statements.

use pyo3::prelude::*;
use qd_dialect::{Block, qd, scf};

use super::Evaluator;
use super::frame::Construct;
use super::graphs::Section;
use super::value::Val;
use crate::annotation::Kind;
use crate::bridge::raise;
use crate::syntax::{Expression, Statement, Stmt};

/// What comes after a statement.
pub enum Flow<'a> {
    Next,
    /// An exit from a static loop.
    Break,
    Continue,
    Return(Val<'a>),
    /// A run-time exit has been emitted, so the rest of the block cannot be reached.
    Left,
}

impl<'a> Evaluator<'a> {
    pub fn execute(&self, statements: &[Statement]) -> PyResult<Flow<'a>> {
        for statement in statements {
            match self
                .at(statement.span, || self.size.require_room(0).and_then(|()| self.statement(&statement.kind)))?
            {
                Flow::Next => {}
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
            Stmt::For { target, iterable, body } => return self.for_loop(target, iterable, body),
            Stmt::While { test, body } if self.section_of(test)? == Some(Section::DoWhile) => {
                self.do_while(test, body)?
            }
            Stmt::With { context, body } => self.with_block(context, body)?,
            Stmt::While { test, body } => self.while_loop(test, body)?,
            Stmt::Assert { test, message, source } => self.assertion(test, message.as_ref(), source)?,
            Stmt::Return(value) => return self.leave_function(value.as_ref()),
            Stmt::Evaluate(expression) => _ = self.eval(expression)?,
            Stmt::Break => return self.leave_loop("break"),
            Stmt::Continue => return self.leave_loop("continue"),
            Stmt::Pass => {}
            Stmt::FunctionDef => raise!(
                QuadrantsSyntaxError,
                "Function definition is not allowed in 'qd.{}'",
                self.frame().callee.decorator
            ),
            Stmt::Unsupported(message) => raise!(QuadrantsSyntaxError, "{message}"),
        }
        Ok(Flow::Next)
    }

    /// Fills a block of a run-time construct. `prepare` runs first, in the same scope.
    pub fn fill(
        &self,
        block: Block<'a>,
        construct: Construct,
        prepare: impl FnOnce() -> PyResult<()>,
        body: &[Statement],
    ) -> PyResult<()> {
        self.inside(block, || {
            self.frame().scoped(Some(construct), || prepare().and_then(|()| self.execute(body)))?;
            if construct.is_branch() {
                scf::YieldOp::create(self.b(), &[]);
            } else {
                qd::YieldOp::create(self.b(), &[]);
            }
            Ok(())
        })
    }

    fn branch(&self, test: &Expression, body: &[Statement], otherwise: &[Statement]) -> PyResult<Flow<'a>> {
        let (condition, is_static) = self.eval_marked(test)?;
        if is_static || self.static_mode.get() {
            return self.execute(if self.at(test.span, || self.static_truth(&condition))? { body } else { otherwise });
        }
        // Without `qd.static` it is a scope, and its loops are serial, even where the condition is known.
        let known = self.at(test.span, || self.known_truth(&condition))?;
        let holds =
            known.map_or_else(|| self.at(test.span, || self.truth(&condition)), |truth| Ok(self.b().bool(truth)))?;
        let op = self.b().open_if(holds, &[]);
        let construct = if known.is_some() { Construct::KnownBranch } else { Construct::Branch };
        self.fill(op.body(0), construct, || Ok(()), if known == Some(false) { &[] } else { body })?;
        self.fill(op.body(1), construct, || Ok(()), if known == Some(true) { &[] } else { otherwise })?;
        Ok(Flow::Next)
    }

    fn leave_loop(&self, keyword: &str) -> PyResult<Flow<'a>> {
        let (is_break, constructs) = (keyword == "break", self.frame().constructs.borrow().clone());
        match constructs.iter().rfind(|construct| !construct.is_branch()) {
            Some(Construct::StaticLoop) if constructs.last().is_some_and(|last| last.is_branch()) => raise!(
                QuadrantsSyntaxError,
                "You are trying to `{keyword}` a static `for` loop under a run-time `if`. Make the condition static, or the loop not."
            ),
            Some(Construct::StaticLoop) => return Ok(if is_break { Flow::Break } else { Flow::Continue }),
            Some(Construct::Parallel) if is_break => {
                raise!(
                    QuadrantsSyntaxError,
                    "Cannot break in the outermost loop, which is parallel; see qd.loop_config(serialize=True)"
                )
            }
            Some(Construct::Section(section)) => {
                raise!(QuadrantsSyntaxError, "`{keyword}` cannot leave the body of a {}()", section.name())
            }
            Some(Construct::Loop(depth)) if is_break => self.emit_break(*depth),
            _ => _ = qd::ContinueOp::create(self.b()),
        }
        Ok(Flow::Left)
    }

    fn emit_break(&self, depth: usize) {
        qd::BreakOp::create(self.b()).set_depth((depth > 1).then_some(depth as i64));
    }

    fn leave_function(&self, value: Option<&Expression>) -> PyResult<Flow<'a>> {
        let frame = self.frame();
        let callee = &frame.callee;
        if !callee.is_real() && !frame.is_unconditional() {
            raise!(
                QuadrantsSyntaxError,
                "Return inside non-static if/for is not supported; assign to a variable, and return that at the end"
            );
        }
        let value = self.snapshot(value.map_or_else(|| Ok(self.none()), |value| self.eval(value))?)?;
        let needs_annotation = callee.is_kernel() || callee.is_real();
        if needs_annotation
            && matches!(callee.result.kind, Kind::Any)
            && !value.as_static().is_some_and(|object| object.is_none())
        {
            raise!(
                QuadrantsSyntaxError,
                "A {} with a return value must be annotated with its type, as in `-> qd.f32`",
                callee.decorator
            );
        }
        let given = value.clone();
        let value = match needs_annotation || callee.is_library {
            true => self.conform(value, &callee.result, "the return value")?,
            false => self.follow_hint(value, &callee.result)?,
        };
        if callee.is_kernel() && !value.has_member_types_of(&given) {
            raise!(
                QuadrantsTypeError,
                "Return type mismatch: the members must have the types of {}",
                callee.result.object
            );
        }
        let Some(variables) = frame.result.borrow().clone() else { return Ok(Flow::Return(value)) };
        if !matches!(callee.result.kind, Kind::Any) {
            self.store(&variables, value)?;
        }
        let depth = |construct: &Construct| if let Construct::Loop(depth) = construct { *depth } else { 0 };
        self.emit_break(frame.constructs.borrow().iter().map(depth).sum());
        Ok(Flow::Left)
    }
}
