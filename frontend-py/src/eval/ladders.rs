//! An `if` with many `elif`s. Its arms follow one another, each under a test that none before it was taken, so neither
//! the stack nor the IR gets deeper with their number.

use pyo3::prelude::*;
use qd_abi::Scalar;
use qd_dialect::Value;

use super::Evaluator;
use super::joins::PathEnd;
use super::statements::Flow;
use super::value::Val;
use crate::syntax::{Arm, Statement};

impl<'a> Evaluator<'a> {
    pub fn ladder(&self, arms: &[Arm], otherwise: &[Statement]) -> PyResult<Flow<'a>> {
        for (position, arm) in arms.iter().enumerate() {
            let (condition, is_static) = self.eval_marked(&arm.test)?;
            match self.static_choice(&arm.test, &condition, is_static)? {
                None => return self.run_time_arms(&condition, &arms[position..], otherwise),
                Some(true) => return self.execute(&arm.body),
                Some(false) => {}
            }
        }
        self.execute(otherwise)
    }

    /// `condition` is that of the first arm.
    fn run_time_arms(&self, condition: &Val<'a>, arms: &[Arm], otherwise: &[Statement]) -> PyResult<Flow<'a>> {
        let (start, taken, mut ends) = (self.here(), self.b().variable(self.ty(Scalar::U1)), Vec::new());
        let none_taken = || self.b().invert(self.b().load(taken, &[]));
        let mut is_certain = self.arm(&arms[0], condition, taken, &mut ends)?;
        for arm in &arms[1..] {
            if is_certain {
                break;
            }
            self.only_if(none_taken(), || {
                is_certain = self.arm(arm, &self.eval(&arm.test)?, taken, &mut ends)?;
                Ok(Flow::Next)
            })?;
        }
        if !is_certain {
            ends.extend(self.only_if(none_taken(), || self.execute(otherwise))?);
        }
        self.rejoin(start, ends)
    }

    /// Returns whether the condition is known to hold.
    fn arm(&self, arm: &Arm, condition: &Val<'a>, taken: Value<'a>, ends: &mut Vec<PathEnd<'a>>) -> PyResult<bool> {
        let known = self.at(arm.test.span, || self.known_truth(condition))?;
        let holds = match known {
            Some(false) => return Ok(false),
            Some(true) => self.b().bool(true),
            None => self.at(arm.test.span, || self.truth(condition))?,
        };
        ends.extend(self.only_if(holds, || {
            self.b().store(self.b().bool(true), taken, &[]);
            self.execute(&arm.body)
        })?);
        Ok(known.is_some())
    }
}
