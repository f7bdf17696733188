//! F-strings, printing and checks. `quadrants._frontend.text` makes their [messages](qd_abi::message) and renders them.

use pyo3::prelude::*;
use qd_abi::message::{ASSERTION, with_title};
use qd_dialect::{Value, qd, scf};

use super::frame::Construct;
use super::value::{Tensor, Val};
use super::{Binary, Evaluator};
use crate::syntax::Expression;

impl<'a> Evaluator<'a> {
    pub fn text(&self, parts: &[Expression]) -> PyResult<Val<'a>> {
        let parts = self.export_all(self.eval_items(parts, Self::eval)?)?;
        Ok(Val::Static(self.helper("join_text", (parts,))?))
    }

    pub fn formatted(&self, value: &Expression, conversion: i32, spec: Option<&Expression>) -> PyResult<Val<'a>> {
        let value = self.export(self.snapshot(self.eval(value)?)?)?;
        let spec = self.export(spec.map_or_else(|| self.constant(""), |spec| self.eval(spec))?)?;
        self.escape(&value)?;
        Ok(Val::Static(self.helper("format_value", (value, spec, conversion))?))
    }

    /// The message for some text, and the scalars that go into it.
    fn message(&self, text: Val<'a>) -> PyResult<(String, Vec<Value<'a>>)> {
        let text = self.export(text)?;
        self.escape(&text)?;
        let (message, values): (String, Vec<Bound<'a, PyAny>>) = self.helper("encode_text", (text,))?.extract()?;
        let scalar = |value| Ok(self.tensor(&self.import(value)?)?.entries[0]);
        Ok((message, values.into_iter().map(scalar).collect::<PyResult<_>>()?))
    }

    pub fn print(&self, text: Val<'a>) -> PyResult<()> {
        let (message, values) = self.message(text)?;
        qd::PrintOp::create(self.b(), &message, &values);
        Ok(())
    }

    /// The message is evaluated only on failure. Without `debug` a pass drops the check, and side effects remain.
    pub fn assertion(&self, test: &Expression, message: Option<&Expression>, source: &str) -> PyResult<()> {
        let condition = self.eval(test)?;
        let holds =
            self.known_truth(&condition)?.map_or_else(|| self.truth(&condition), |truth| Ok(self.b().bool(truth)))?;
        let failure = self.b().open_if(self.b().invert(holds), &[]);
        self.inside(failure.body(0), || {
            let text =
                || message.filter(|_| self.options.debug).map_or_else(|| self.constant(source), |text| self.eval(text));
            let (message, values) = self.message(self.frame().scoped(Some(Construct::Branch), text)?)?;
            qd::AssertOp::create(self.b(), self.b().bool(false), &with_title(ASSERTION, &message), &values)
                .set_debug(true);
            Ok(())
        })?;
        failure.blocks().for_each(|block| _ = scf::YieldOp::create(self.b().append_to(block), &[]));
        Ok(())
    }

    /// In debug mode, prints the user's line when an operation on integers wraps around. The kernel goes on.
    pub fn report_overflow(&self, op: Binary, left: &Tensor<'a>, right: &Tensor<'a>) -> PyResult<()> {
        let (b, dtype, frame) = (self.b(), left.dtype, self.frame());
        let name = match op {
            _ if !self.options.debug || dtype.is_float() || dtype.bits() == 1 => return Ok(()),
            Binary::Add => "Addition",
            Binary::Sub => "Subtraction",
            Binary::Mul => "Multiplication",
            Binary::ShiftLeft => "Shift left",
            _ => return Ok(()),
        };
        let emitter = self.emitter(dtype);
        let overflows =
            left.entries.iter().zip(&right.entries).map(|(&left, &right)| emitter.overflows(op, left, right));
        let any = overflows.fold(b.bool(false), |any, next| b.or(any, next));
        let span = frame.span.get();
        let step = (&frame.callee.object, span.line, span.column, span.end_line, span.end_column);
        if let Some(message) = self.helper("overflow_message", (name, step))?.extract::<Option<String>>()? {
            b.if_then(any, |b| _ = qd::PrintOp::create(b, &message, &[]));
        }
        Ok(())
    }
}
