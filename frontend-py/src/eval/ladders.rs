//! An `if` with many `elif`s. Its arms follow one another, each under a test that none before it was taken, so neither
//! the stack nor the IR gets deeper with their number.

use pyo3::prelude::*;
use qd_abi::Scalar;
use qd_dialect::Value;

use super::Evaluator;
use super::frame::Construct;
use super::statements::Flow;
use super::value::Val;
use crate::syntax::{Arm, Statement};

impl<'a> Evaluator<'a> {
    pub fn ladder(&self, arms: &[Arm], otherwise: &[Statement]) -> PyResult<Flow<'a>> {
        for (position, arm) in arms.iter().enumerate() {
            let (condition, is_static) = self.eval_marked(&arm.test)?;
            if !is_static && !self.static_mode.get() {
                return self.run_time_arms(&condition, &arms[position..], otherwise).map(|()| Flow::Next);
            } else if self.at(arm.test.span, || self.static_truth(&condition))? {
                return self.execute(&arm.body);
            }
        }
        self.execute(otherwise)
    }

    /// `condition` is that of the first arm.
    fn run_time_arms(&self, condition: &Val<'a>, arms: &[Arm], otherwise: &[Statement]) -> PyResult<()> {
        let taken = self.b().variable(self.ty(Scalar::U1));
        let none_taken = || self.b().invert(self.b().load(taken, &[]));
        let mut is_certain = self.arm(&arms[0], condition, taken)?;
        for arm in &arms[1..] {
            if is_certain {
                return Ok(());
            }
            let test = || self.arm(arm, &self.eval(&arm.test)?, taken).map(|certain| is_certain = certain);
            self.only_if(none_taken(), test, &[])?;
        }
        if is_certain { Ok(()) } else { self.only_if(none_taken(), || Ok(()), otherwise) }
    }

    /// Returns whether the condition is known to hold.
    fn arm(&self, Arm { test, body }: &Arm, condition: &Val<'a>, taken: Value<'a>) -> PyResult<bool> {
        let known = self.at(test.span, || self.known_truth(condition))?;
        let holds = match known {
            Some(false) => return Ok(false),
            Some(true) => self.b().bool(true),
            None => self.at(test.span, || self.truth(condition))?,
        };
        let mark = || {
            self.b().store(self.b().bool(true), taken, &[]);
            Ok(())
        };
        self.only_if(holds, mark, body).map(|()| known.is_some())
    }

    fn only_if(&self, holds: Value<'a>, prepare: impl FnOnce() -> PyResult<()>, body: &[Statement]) -> PyResult<()> {
        let op = self.b().open_if(holds, &[]);
        self.fill(op.body(0), Construct::Branch, prepare, body)?;
        self.fill(op.body(1), Construct::Branch, || Ok(()), &[])
    }
}
