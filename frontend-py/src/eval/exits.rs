//! `break`, `continue` and `return`.
//!
//! Out of run-time loops they are `qd.break` and `qd.continue`. Where there is no such loop to leave, they raise a flag,
//! and what follows goes under a *guard*: a branch that tests the flag, and lasts until the end of its block.
//!
//! ```text
//! if q >= 2:               if q >= 2: result = 0; returned = true
//!     return 0      =>     if not returned:
//! return f(q)                  result = f(q)
//! ```

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use pyo3::prelude::*;
use qd_abi::Scalar;
use qd_dialect::{Block, Value, qd, scf};

use super::Evaluator;
use super::frame::{Construct, Frame};
use super::joins::{PathEnd, Point};
use super::statements::Flow;
use super::value::Val;
use crate::annotation::Kind;
use crate::bridge::raise;
use crate::syntax::{Expression, LoopBody};

#[derive(Clone, Copy)]
struct Flag<'a> {
    variable: Value<'a>,
    /// Inside more constructs than this, a `qd.break` skips what follows.
    needs_guard_up_to: usize,
}

/// What the exits of one loop share.
pub struct LoopExits<'a> {
    /// Whether a `break` has run, if anything has to know.
    broke: Option<Value<'a>>,
    /// For an unrolled loop, whether a `continue` has run in this iteration.
    continued: Cell<Option<Value<'a>>>,
    declared_before: usize,
    at_breaks: RefCell<Vec<PathEnd<'a>>>,
}

/// The exits that a call has met so far.
#[derive(Default)]
pub struct Exits<'a> {
    raised: RefCell<Vec<Flag<'a>>>,
    /// How many of those are known to be clear where ops go now.
    clear: Cell<usize>,
    loops: RefCell<Vec<Rc<LoopExits<'a>>>>,
    /// Where the body starts.
    start: Cell<Option<Point<'a>>>,
    returned: Cell<Option<Value<'a>>>,
    /// Each `return` that may or may not run, and its value.
    returns: RefCell<Vec<(Point<'a>, Val<'a>)>>,
}

impl Exits<'_> {
    pub fn may_have_returned(&self) -> bool {
        self.returned.get().is_some()
    }
}

impl<'a> Evaluator<'a> {
    fn new_flag(&self) -> Value<'a> {
        self.b().variable(self.ty(Scalar::U1))
    }

    fn raise_flag(&self, variable: Value<'a>, needs_guard_up_to: usize) {
        self.b().store(self.b().bool(true), variable, &[]);
        self.frame().exits.raised.borrow_mut().push(Flag { variable, needs_guard_up_to });
    }

    /// Whether no exit has run that this block has yet to test for. `None` if there is no such exit.
    fn no_exit_has_run(&self, frame: &Frame<'a>) -> Option<Value<'a>> {
        let (b, mut variables) = (self.b(), Vec::new());
        for flag in &frame.exits.raised.borrow()[frame.exits.clear.get()..] {
            if frame.depth() <= flag.needs_guard_up_to && !variables.contains(&flag.variable) {
                variables.push(flag.variable);
            }
        }
        let any = variables.into_iter().map(|variable| b.load(variable, &[])).reduce(|any, next| b.or(any, next));
        any.map(|any| b.invert(any))
    }

    /// Puts the rest of this block under a guard, if the statements so far may have left it.
    pub fn guard_rest(&self, frame: &Frame<'a>) {
        if let Some(goes_on) = self.no_exit_has_run(frame) {
            let guard = self.b().open_if(goes_on, &[]);
            scf::YieldOp::create(self.b().append_to(guard.body(1)), &[]);
            self.builder.set(self.b().append_to(guard.body(0)));
        }
        frame.exits.clear.set(frame.exits.raised.borrow().len());
    }

    /// Runs statements that go to the end of `block`, and ends the guards that they open.
    pub fn guarding<T>(&self, block: Block<'a>, work: impl FnOnce() -> PyResult<T>) -> PyResult<T> {
        let frame = self.frame();
        let outer = frame.exits.clear.replace(frame.exits.raised.borrow().len());
        let outcome = self.inside(block, || {
            let outcome = work()?;
            let mut open = self.b().block();
            while open != block {
                scf::YieldOp::create(self.b().append_to(open), &[]);
                open = open.parent().expect("a guard").block();
            }
            Ok(outcome)
        });
        frame.exits.clear.set(outer);
        outcome
    }

    /// Has `emit` make a loop, and adds its `else`. `emit` returns whether the loop can end without a `break`.
    pub fn looping(
        &self,
        body: &LoopBody,
        is_unrolled: bool,
        emit: impl FnOnce() -> PyResult<bool>,
    ) -> PyResult<Flow<'a>> {
        let (frame, start) = (self.frame(), self.here());
        let broke = (body.jumps.breaks && (is_unrolled || !body.otherwise.is_empty())).then(|| self.new_flag());
        let declared_before = frame.declarations();
        let exits =
            Rc::new(LoopExits { broke, continued: None.into(), declared_before, at_breaks: RefCell::default() });
        frame.exits.loops.borrow_mut().push(Rc::clone(&exits));
        let can_finish = emit();
        frame.exits.loops.borrow_mut().pop();
        let can_finish = can_finish?;
        frame.exits.raised.borrow_mut().retain(|flag| Some(flag.variable) != broke);

        let mut ends = exits.at_breaks.take();
        if !can_finish && (body.jumps.breaks || body.jumps.returns) {
            return self.rejoin(start, ends);
        } else if body.otherwise.is_empty() {
            return Ok(Flow::Next);
        }
        let Some(broke) = broke else {
            self.guard_rest(&frame);
            return self.execute(&body.otherwise);
        };
        let not_broken = self.b().invert(self.b().load(broke, &[]));
        let finished = self.no_exit_has_run(&frame).map_or(not_broken, |goes_on| self.b().and(goes_on, not_broken));
        ends.extend(self.only_if(finished, || self.execute(&body.otherwise))?);
        self.rejoin(start, ends)
    }

    /// One iteration of an unrolled loop whose body has exits. It runs unless an earlier one has left the loop.
    pub fn iteration_with_exits(&self, work: impl FnOnce() -> PyResult<Flow<'a>>) -> PyResult<()> {
        let (frame, continued) = (self.frame(), self.new_flag());
        frame.exits.loops.borrow().last().expect("a loop").continued.set(Some(continued));
        self.only_if(self.no_exit_has_run(&frame).unwrap_or_else(|| self.b().bool(true)), work)?;
        frame.exits.raised.borrow_mut().retain(|flag| flag.variable != continued);
        Ok(())
    }

    pub fn leave_loop(&self, keyword: &str) -> PyResult<Flow<'a>> {
        let (is_break, frame) = (keyword == "break", self.frame());
        let constructs = frame.constructs.borrow().clone();
        let innermost = *constructs.iter().rfind(|construct| !construct.is_branch()).expect("Python requires a loop");
        match innermost {
            Construct::StaticLoop if constructs.last().is_some_and(|last| last.is_branch()) => raise!(
                QuadrantsSyntaxError,
                "You are trying to `{keyword}` a static `for` loop under a run-time `if`. Take qd.static off the loop, or put it around the condition."
            ),
            Construct::StaticLoop => return Ok(if is_break { Flow::Break } else { Flow::Continue }),
            Construct::Parallel if is_break => raise!(
                QuadrantsSyntaxError,
                "Cannot break in the outermost loop, whose iterations run in parallel; write qd.loop_config(serialize=True) before it"
            ),
            Construct::Section(section) => {
                raise!(QuadrantsSyntaxError, "`{keyword}` cannot leave the body of a {}()", section.name())
            }
            _ => {}
        }
        let exits = Rc::clone(frame.exits.loops.borrow().last().expect("a loop"));
        if is_break {
            exits.at_breaks.borrow_mut().push(self.path_end(exits.declared_before));
        }
        match (innermost, is_break) {
            (Construct::Unrolled, true) => self.raise_flag(exits.broke.expect("a flag"), usize::MAX),
            (Construct::Unrolled, false) => self.raise_flag(exits.continued.get().expect("a flag"), usize::MAX),
            (_, true) => {
                exits.broke.into_iter().for_each(|broke| self.b().store(self.b().bool(true), broke, &[]));
                self.break_out_of(&[innermost]);
            }
            (_, false) => _ = qd::ContinueOp::create(self.b()),
        }
        Ok(Flow::Left)
    }

    /// Leaves the run-time loops among the innermost constructs, if there are any.
    pub fn break_out_of(&self, constructs: &[Construct]) {
        let loops = |construct: &Construct| if let Construct::Loop(depth) = construct { *depth as i64 } else { 0 };
        let depth: i64 = constructs.iter().map(loops).sum();
        if depth > 0 {
            qd::BreakOp::create(self.b()).set_depth((depth > 1).then_some(depth));
        }
    }

    pub fn leave_function(&self, value: Option<&Expression>) -> PyResult<Flow<'a>> {
        let frame = self.frame();
        let (exits, constructs) = (&frame.exits, frame.constructs.borrow().clone());
        for construct in &constructs {
            match construct {
                Construct::Parallel => raise!(
                    QuadrantsSyntaxError,
                    "Return inside non-static if/for is not supported where the loop is parallel, as its iterations have \
                     no order. `continue` ends one iteration; qd.loop_config(serialize=True) before the loop allows `return`."
                ),
                Construct::Section(section) => {
                    raise!(QuadrantsSyntaxError, "`return` cannot leave the body of a {}()", section.name())
                }
                _ => {}
            }
        }
        let value = self.as_result(self.snapshot(value.map_or_else(|| Ok(self.none()), |value| self.eval(value))?)?)?;
        if constructs.iter().all(|&construct| construct == Construct::StaticLoop) {
            return Ok(Flow::Return(value));
        }
        exits.returns.borrow_mut().push((self.here(), value));
        let declare = || exits.start.get().expect("a body").builder().variable(self.ty(Scalar::U1));
        let returned = exits.returned.get().unwrap_or_else(declare);
        exits.returned.set(Some(returned));
        let outermost_loop = constructs.iter().position(|construct| matches!(construct, Construct::Loop(_)));
        self.raise_flag(returned, outermost_loop.unwrap_or(usize::MAX));
        self.break_out_of(&constructs);
        Ok(Flow::Left)
    }

    /// Converts a value to what the function declares that it returns.
    fn as_result(&self, given: Val<'a>) -> PyResult<Val<'a>> {
        let callee = &self.frame().callee;
        let must_be_none = matches!(callee.result.kind, Kind::Any)
            && (callee.is_real() || (callee.is_kernel() && callee.object.getattr("declares_result")?.is_truthy()?));
        if must_be_none && !given.is_none() {
            raise!(
                QuadrantsSyntaxError,
                "This {} returns something, so its return value must be annotated with a type, as in `-> qd.f32`",
                callee.decorator
            );
        }
        let value = match callee.is_kernel() || callee.is_real() || callee.is_library {
            true => self.conform(given.clone(), &callee.result, "the return value")?,
            false => self.follow_hint(given.clone(), &callee.result)?,
        };
        if callee.is_kernel() && !value.has_member_types_of(&given) {
            raise!(
                QuadrantsTypeError,
                "Return type mismatch: the members must have the types of {}",
                callee.result.object
            );
        }
        Ok(value)
    }

    /// Runs the statements of a function, and gives what it returns.
    pub fn run_body(&self, frame: &Frame<'a>) -> PyResult<Val<'a>> {
        let (callee, start) = (&frame.callee, self.here());
        frame.exits.start.set(Some(start));
        let last = self.guarding(self.b().block(), || {
            let value = match self.execute(&callee.syntax().body)? {
                Flow::Left => return Ok(None),
                Flow::Return(value) => value,
                _ => self.result_at_end(frame)?,
            };
            Ok(Some((self.here(), value)))
        })?;
        match (frame.exits.returns.take(), last) {
            (earlier, Some((_, value))) if earlier.is_empty() => Ok(value),
            (earlier, None) if earlier.is_empty() => self.result_at_end(frame),
            (earlier, last) => self.join(start, earlier.into_iter().chain(last).collect()),
        }
    }

    /// What a function gives if it reaches its end.
    fn result_at_end(&self, frame: &Frame<'a>) -> PyResult<Val<'a>> {
        let (callee, returns) = (&frame.callee, frame.exits.returns.borrow().clone());
        if callee.is_real() {
            return self.zeros(&callee.result);
        } else if returns.iter().any(|(_, value)| !value.is_none()) {
            raise!(
                QuadrantsSyntaxError,
                "'{}' returns a value on some paths, but can also reach its end without one; add a last `return`",
                callee.name
            );
        } else if !matches!(callee.result.kind, Kind::Any) {
            raise!(
                QuadrantsSyntaxError,
                "{} has a return type but does not have a return statement; add one, or remove the `->`",
                if callee.is_kernel() { "Kernel" } else { "Function" }
            );
        }
        Ok(self.none())
    }
}
