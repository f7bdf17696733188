//! Compiling functions that have no decorator: nested ones, and helpers that need the contents of a run-time value.
//!
//! They mean what they do in Python. So their loops are serial, a compile-time argument stays one, and a variable does
//! not convert what is assigned to it: it takes a wider type, and the body is evaluated again.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use pyo3::prelude::*;
use qd_abi::Scalar;
use rustc_hash::FxHashMap;

use super::Evaluator;
use super::calls::Arguments;
use super::frame::{Binding, Callee, Frame};
use super::functions::DEEPEST_CALL;
use super::joins::Point;
use super::loops::LoopConfig;
use super::numeric::promote;
use super::value::{Shape, Val};
use crate::bridge::{Class, raise};
use crate::signature;
use crate::syntax::Name;

/// The variables of one call that need another type than their first value has, by their names and lines.
#[derive(Default)]
pub struct WiderTypes {
    types: RefCell<FxHashMap<(Name, u32), (Scalar, Shape)>>,
    has_grown: Cell<bool>,
}

/// What is needed to take back the code that an attempt has emitted.
pub struct Checkpoint<'a> {
    point: Point<'a>,
    frames: usize,
    stand_ins: usize,
    next_loop: LoopConfig,
}

impl<'a> Evaluator<'a> {
    pub fn checkpoint(&self) -> Checkpoint<'a> {
        let (frames, stand_ins) = (self.frames.borrow().len(), self.functions.borrow().stand_ins.len());
        Checkpoint { point: self.here(), frames, stand_ins, next_loop: self.next_loop.get() }
    }

    pub fn go_back_to(&self, checkpoint: &Checkpoint<'a>) {
        checkpoint.point.later_ops().into_iter().rev().for_each(|op| op.erase());
        let _ended = self.frames.borrow_mut().split_off(checkpoint.frames);
        self.functions.borrow_mut().stand_ins.truncate(checkpoint.stand_ins);
        self.next_loop.set(checkpoint.next_loop);
    }

    /// Compiles the call of a Python function or method from its source.
    pub fn call_from_source(&self, function: &Bound<'a, PyAny>, mut arguments: Arguments<'a>) -> PyResult<Val<'a>> {
        let mut function = function.clone();
        if self.bridge.is(&function, Class::MethodType) {
            arguments.positional.insert(0, self.import(function.getattr("__self__")?)?);
            function = function.getattr("__func__")?;
        }
        let callee = self.callee(&self.trace.call_method1("read_source", (function,))?)?;
        let default = |name: &str| callee.defaults.get_item(name)?.map(|value| self.import(value)).transpose();
        let values = signature::bind(&callee.parameter_names, arguments.positional, arguments.keywords, default)?;
        self.call_plain(&callee, None, values)
    }

    /// Evaluates a body at the place of the call. `parent` is the call that defined it, if it is nested.
    pub fn call_plain(
        &self,
        callee: &Rc<Callee<'a>>,
        parent: Option<&Rc<Frame<'a>>>,
        arguments: Vec<Val<'a>>,
    ) -> PyResult<Val<'a>> {
        if self.frames.borrow().len() > DEEPEST_CALL {
            return Err(super::functions::endless_recursion(callee));
        }
        let (checkpoint, call_site, wider) = (self.checkpoint(), self.b(), Rc::new(WiderTypes::default()));
        loop {
            let mut frame = Frame::new(Rc::clone(callee), false, self.lent.count());
            (frame.parent, frame.wider) = (parent.cloned(), Rc::clone(&wider));
            let frame = Rc::new(frame);
            self.frames.borrow_mut().push(Rc::clone(&frame));
            let outcome = self.with_builder(call_site, || {
                self.locate(&frame);
                let mut parameters = callee.syntax().parameters.iter().zip(&arguments);
                parameters.try_for_each(|(&name, value)| self.bind_parameter(name, value.clone()))?;
                self.run_body(&frame)
            });
            if wider.has_grown.take() {
                self.go_back_to(&checkpoint);
                continue;
            }
            let result = outcome?;
            self.frames.borrow_mut().pop();
            self.next_loop.set(checkpoint.next_loop);
            for op in checkpoint.point.later_ops().into_iter().flat_map(|op| op.descendants().into_iter().chain([op])) {
                op.set_location(op.location().called_from(call_site.location()));
            }
            return Ok(result);
        }
    }

    /// As in Python, the callee can change the entries of the caller's vector, but not the caller's variable.
    fn bind_parameter(&self, name: Name, value: Val<'a>) -> PyResult<()> {
        let (frame, is_scalar) = (self.frame(), value.numeric_type().is_some_and(|(_, shape)| shape.is_empty()));
        let usage = frame.callee.syntax().usage[name];
        if usage.is_rebound || (usage.is_assigned && matches!(value, Val::Tensor(_))) {
            return self.declare_variable(name, value);
        }
        frame.bind(name, if is_scalar { self.load(value)? } else { value });
        Ok(())
    }

    /// The first value of a variable that is being declared, in the type that later assignments have asked for.
    pub fn widened(&self, name: Name, value: Val<'a>) -> PyResult<Val<'a>> {
        let frame = self.frame();
        let wider = frame.wider.types.borrow().get(&(name, frame.span.get().line)).cloned();
        let Some((dtype, shape)) = wider.filter(|_| self.is_numeric(&value).unwrap_or(false)) else { return Ok(value) };
        let operand = self.operand(&value)?;
        self.spread(&operand, promote(dtype, operand.dtype), &shape).map(Val::Tensor)
    }

    /// Stores to a variable from outside this block. If it cannot hold the value, the error ends this evaluation.
    pub fn store_or_widen(&self, name: Name, variable: &Binding<'a>, value: Val<'a>) -> PyResult<()> {
        if let (Some(line), Some((dtype, shape))) = (variable.line, variable.value.numeric_type())
            && self.is_numeric(&value)?
        {
            let (operand, frame) = (self.operand(&value)?, self.frame());
            let needed = (promote(dtype, operand.dtype), if shape.is_empty() { operand.shape } else { shape.clone() });
            if needed != (dtype, shape.clone()) {
                let earlier = frame.wider.types.borrow_mut().insert((name, line), needed.clone());
                frame.wider.has_grown.set(earlier != Some(needed));
                raise!(QuadrantsTypeError, "'{}' cannot hold a '{}'", frame.text(name), value.describe());
            }
        }
        self.store(&variable.value, value)
    }
}
