//! What arranges the tasks of a kernel: `qd.graph.do_while`, and the blocks that `with` opens.

use pyo3::prelude::*;
use qd_dialect::{Builder, Op, Value, qd, scf};
use qd_passes::Derivation;

use super::Evaluator;
use super::arrays::{ArrayRef, Owner};
use super::frame::Construct;
use super::value::Val;
use crate::bridge::{errors, raise};
use crate::syntax::{Expr, Expression, Statement, Stmt};

/// A construct whose loops are still top-level loops.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Section {
    DoWhile,
    Fork,
    Parallel,
    Stream,
    /// A branch, under which `_define/checkpoints.py` puts the statements of a kernel that has checkpoints.
    Gate,
}

impl Section {
    const ALL: [Self; 5] = [Self::DoWhile, Self::Fork, Self::Parallel, Self::Stream, Self::Gate];

    pub fn name(self) -> &'static str {
        match self {
            Self::DoWhile => "qd.graph.do_while",
            Self::Fork => "qd.graph.parallel_context",
            Self::Parallel => "qd.graph.parallel",
            Self::Stream => "qd.stream_parallel",
            Self::Gate => "qd.checkpoint",
        }
    }
}

const ONLY_SECTIONS: &str = "A qd.graph.parallel_context() may contain only `with qd.graph.parallel():` blocks, and static \
    branches and loops around them";

/// Whether statements are nothing but `with` blocks, apart from docstrings and from branches and loops around them.
fn are_blocks(statements: &[Statement]) -> bool {
    statements.iter().all(|statement| match &statement.kind {
        Stmt::With { .. } | Stmt::Pass | Stmt::Unsupported(_) => true,
        Stmt::Evaluate(expression) => matches!(expression.kind, Expr::Constant(_)),
        Stmt::If { body, otherwise, .. } => are_blocks(body) && are_blocks(otherwise),
        Stmt::For { body, .. } => are_blocks(&body.statements) && are_blocks(&body.otherwise),
        _ => false,
    })
}

fn is_dotted_name(expression: &Expression) -> bool {
    matches!(&expression.kind, Expr::Name(_))
        || matches!(&expression.kind, Expr::Attribute(whole, _) if is_dotted_name(whole))
}

fn has_escaping_value(section: qd::ConcurrentOp) -> bool {
    let values = section.branches()[0].ops().into_iter().flat_map(Op::results);
    values.flat_map(|value| value.uses()).any(|(user, _)| !user.is_inside(*section))
}

/// Whether `last` comes after `first` in one block, and what lies between them has no effects.
fn only_pure_ops_between<'a>(first: Op<'a>, last: Op<'a>) -> bool {
    std::iter::successors(first.next(), |op| op.next()).find(|&op| op == last || !op.is_pure()) == Some(last)
}

/// Replaces ops of one branch each by one with all the branches. It stands where the last did, so that every branch
/// can use the values that were computed between them.
fn join(sections: &[qd::ConcurrentOp]) {
    let [first, .., last] = sections else { return };
    let b = Builder::before(*last).located(first.location());
    for (section, branch) in sections.iter().zip(qd::ConcurrentOp::create(b, sections.len()).branches()) {
        section.branches()[0].ops().into_iter().for_each(|op| b.append_to(branch).take(op));
        section.erase();
    }
}

impl<'a> Evaluator<'a> {
    /// The section that a call opens, if any. Only a dotted name can be evaluated here and again by the caller.
    pub fn section_of(&self, call: &Expression) -> PyResult<Option<Section>> {
        let Expr::Call { callee, .. } = &call.kind else { return Ok(None) };
        let (frame, line) = (self.frame(), call.span.line);
        let spelling = match &callee.kind {
            Expr::Name(name) => frame.text(*name),
            Expr::Attribute(whole, name) if is_dotted_name(whole) => name.extract(self.py)?,
            _ => return Ok(None),
        };
        let callee = self.eval(callee)?;
        let Some(function) = callee.as_static() else { return Ok(None) };
        let name: Option<String> =
            self.helper("section_name", (function, spelling, &frame.callee.object, line))?.extract()?;
        Ok(Section::ALL.into_iter().find(|section| Some(section.name()) == name.as_deref()))
    }

    /// Refuses a section where it cannot be.
    fn check_place(&self, section: Section) -> PyResult<()> {
        let (name, frame, frames) = (section.name(), self.frame(), self.frames.borrow().clone());
        let constructs = frames.iter().flat_map(|frame| frame.constructs.borrow().clone());
        let around: Vec<_> = constructs.filter(|&construct| construct != Construct::StaticLoop).collect();
        let is_in = |outer| around.contains(&Construct::Section(outer));
        let is_graph = frames[0].callee.object.getattr("graph")?.is_truthy()?;
        let objection = match section {
            Section::Stream if !frame.callee.is_kernel() => "can only be used inside @qd.kernel, not in a func",
            Section::Stream if is_graph => "is not compatible with graph=True; use qd.graph.parallel_context()",
            Section::Stream if is_in(Section::Stream) => "blocks cannot be nested",
            Section::Stream if !are_blocks(&frame.callee.syntax().body) => {
                "needs all top-level statements of its kernel to be such blocks"
            }
            _ if section != Section::Stream && !is_graph => "requires @qd.kernel(graph=True)",
            Section::DoWhile if is_in(Section::Gate) => {
                "cannot be in a checkpoint, or in a func of a kernel with checkpoints=True"
            }
            _ if is_in(Section::Gate) => "cannot be used in a kernel with checkpoints=True",
            Section::Parallel if is_in(Section::Parallel) => "sections cannot be nested",
            _ if is_in(Section::Parallel) => "cannot appear inside a qd.graph.parallel() section",
            _ if is_in(Section::Fork) && (section != Section::Parallel || !frame.is_at_top()) => {
                raise!(QuadrantsSyntaxError, "{ONLY_SECTIONS}")
            }
            Section::Parallel if !is_in(Section::Fork) => {
                "can only be used directly inside a qd.graph.parallel_context() block"
            }
            _ if !frame.is_at_top() => "must be at the kernel top level, or directly inside a qd.graph.do_while()",
            _ if frames.iter().any(|frame| frame.exits.may_have_returned()) => {
                "cannot follow a `return` under a run-time branch; test that condition before the launch"
            }
            Section::DoWhile if self.derivation == Some(Derivation::Reverse) => "has no gradient kernel",
            _ => return Ok(()),
        };
        raise!(QuadrantsSyntaxError, "{name}() {objection}")
    }

    pub fn with_block(&self, context: &Expression, body: &[Statement]) -> PyResult<()> {
        let Expr::Call { arguments, keywords, .. } = &context.kind else {
            raise!(QuadrantsSyntaxError, "'with' in a kernel requires a call expression, such as qd.stream_parallel()");
        };
        let Some(section) = self.section_of(context)?.filter(|&section| section != Section::DoWhile) else {
            raise!(
                QuadrantsSyntaxError,
                "'with' in a kernel only supports qd.stream_parallel(), qd.graph.parallel_context() and qd.graph.parallel(), \
                 and qd.checkpoint() in the body of a @qd.kernel(graph=True, checkpoints=True)"
            );
        };
        if section == Section::Gate {
            return self.gate(&arguments[0], arguments.get(1), body);
        }
        if !arguments.is_empty() || !keywords.is_empty() {
            raise!(QuadrantsSyntaxError, "{}() takes no arguments", section.name());
        }
        self.check_place(section)?;
        if section == Section::Fork && !are_blocks(body) {
            raise!(QuadrantsSyntaxError, "{ONLY_SECTIONS}");
        }
        if section == Section::Fork {
            self.sections.borrow_mut().push(Vec::new());
            return self.frame().scoped(Some(Construct::Section(section)), || self.execute(body).map(drop));
        }
        let op = qd::ConcurrentOp::create(self.b(), 1);
        self.fill(op.branches()[0], Construct::Section(section), || self.execute(body))?;
        // The `stream_parallel` blocks of a kernel are one group, which nothing opens.
        match &mut *self.sections.borrow_mut() {
            groups if groups.is_empty() => groups.push(vec![op]),
            groups => groups.last_mut().expect("a group").push(op),
        }
        Ok(())
    }

    /// Makes the sections of each group the branches of one `qd.concurrent`. Static loops decide how many there are.
    pub fn join_sections(&self) {
        for group in self.sections.take() {
            let mut run: Vec<qd::ConcurrentOp> = Vec::new();
            for section in group {
                // Plain Python has carried a value out of it, so what follows has to wait.
                if has_escaping_value(section) {
                    Builder::before(section).splice(section.branches()[0]);
                    section.erase();
                    continue;
                }
                if run.last().is_some_and(|&last| !only_pure_ops_between(*last, *section)) {
                    join(&std::mem::take(&mut run));
                }
                run.push(section);
            }
            join(&run);
        }
    }

    /// An array of one integer, which steers the tasks.
    fn flag(&self, expression: &Expression, role: &str) -> PyResult<ArrayRef<'a>> {
        let refusal = |cause| {
            let error = errors::QuadrantsSyntaxError::new_err(format!(
                "{role} does not resolve to an ndarray kernel parameter, or a member of one, that holds a single \
                 integer (ndim=0)"
            ));
            error.set_cause(self.py, cause);
            error
        };
        let flag = self.as_array(&self.eval(expression).map_err(|cause| refusal(Some(cause)))?)?;
        let flag = flag.filter(|flag| {
            let (info, is_argument) = (&flag.info, matches!(flag.info.owner, Owner::Argument { .. }));
            is_argument && info.order.is_empty() && info.element.is_empty() && !self.ty(info.dtype).is_float()
        });
        flag.ok_or_else(|| refusal(None))
    }

    fn is_set(&self, flag: &ArrayRef<'a>) -> PyResult<Value<'a>> {
        self.truth(&Val::scalar(flag.info.dtype, self.b().load(flag.get(self.b()), &[])))
    }

    /// An `scf.if`, out of which `qd-unnest-parallel` takes the parallel loops.
    fn gate(&self, condition: &Expression, flag: Option<&Expression>, body: &[Statement]) -> PyResult<()> {
        let mut is_open = self.truth(&self.eval(condition)?)?;
        if let Some(flag) = flag {
            is_open = self.b().and(is_open, self.is_set(&self.flag(flag, "This flag")?)?);
        }
        let branch = self.b().open_if(is_open, &[]);
        self.inside(branch.body(0), || {
            self.frame().scoped(Some(Construct::Section(Section::Gate)), || self.execute(body).map(drop))
        })?;
        branch.blocks().for_each(|side| _ = scf::YieldOp::create(self.b().append_to(side), &[]));
        Ok(())
    }

    /// A `qd.repeat`, which reads the flag after its body.
    pub fn do_while(&self, call: &Expression, body: &[Statement]) -> PyResult<()> {
        self.check_place(Section::DoWhile)?;
        let flag = match &call.kind {
            Expr::Call { arguments, keywords, .. } if arguments.len() == 1 && keywords.is_empty() => &arguments[0],
            _ => raise!(QuadrantsSyntaxError, "qd.graph.do_while() takes one argument, by position"),
        };
        let flag = self.flag(flag, "The argument of qd.graph.do_while()")?;
        self.inside(qd::RepeatOp::create(self.b()).body(), || {
            self.frame().scoped(Some(Construct::Section(Section::DoWhile)), || self.execute(body))?;
            qd::YieldOp::create(self.b(), &[self.is_set(&flag)?]);
            Ok(())
        })
    }
}
