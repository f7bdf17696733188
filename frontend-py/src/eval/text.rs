//! F-strings, printing and checks. Their messages are JSON, which `quadrants._compiler.text` makes and renders.

use pyo3::prelude::*;
use qd_dialect::Value;
use serde_json::json;

use super::Evaluator;
use super::frame::Construct;
use super::value::Val;
use crate::syntax::Expression;

impl<'a> Evaluator<'a> {
    pub fn text(&self, parts: &[Expression]) -> PyResult<Val<'a>> {
        let parts = self.export_all(self.eval_items(parts, Self::eval)?)?;
        Ok(Val::Static(self.helper("join_text", (parts,))?))
    }

    pub fn formatted(&self, value: &Expression, conversion: i32, spec: Option<&Expression>) -> PyResult<Val<'a>> {
        let value = self.export(self.snapshot(self.eval(value)?)?)?;
        let spec = self.export(spec.map_or_else(|| self.constant(""), |spec| self.eval(spec))?)?;
        Ok(Val::Static(self.helper("format_value", (value, spec, conversion))?))
    }

    /// The message for some text, and the scalars that go into it.
    fn message(&self, text: Val<'a>) -> PyResult<(String, Vec<Value<'a>>)> {
        let (message, values): (String, Vec<Bound<'a, PyAny>>) =
            self.helper("encode_text", (self.export(text)?,))?.extract()?;
        let scalar = |value| Ok(self.tensor(&self.import(value)?)?.entries[0]);
        Ok((message, values.into_iter().map(scalar).collect::<PyResult<_>>()?))
    }

    pub fn print(&self, text: Val<'a>) -> PyResult<()> {
        let (message, values) = self.message(text)?;
        self.b().op("qd.print").string("message", &message).operands(&values).build();
        Ok(())
    }

    /// Without `debug` the condition is still evaluated, for its side effects.
    pub fn assertion(&self, test: &Expression, message: Option<&Expression>, source: &str) -> PyResult<()> {
        let condition = self.eval(test)?;
        let holds =
            self.known_truth(&condition)?.map_or_else(|| self.truth(&condition), |truth| Ok(self.b().bool(truth)))?;
        if !self.options.debug {
            return Ok(());
        }
        let failure = self.b().open_if(self.b().invert(holds), &[]);
        self.inside(failure.body(0), || {
            let text = self.frame().scoped(Some(Construct::Branch), || {
                message.map_or_else(|| self.constant(source), |text| self.eval(text))
            })?;
            let (message, values) = self.message(text)?;
            self.b()
                .op("qd.assert")
                .string("message", &message)
                .operands(&[self.b().bool(false)])
                .operands(&values)
                .build();
            Ok(())
        })?;
        failure.blocks().for_each(|block| _ = self.b().append_to(block).emit("scf.yield", &[]));
        Ok(())
    }

    /// Ends the launch unless a condition holds. Each `{}` in the text stands for the next of the signed integers.
    pub fn check(&self, holds: Value<'a>, text: &str, integers: &[Value<'a>]) {
        let mut pieces = text.splitn(integers.len() + 1, "{}");
        let mut parts = vec![json!(pieces.next())];
        for (integer, piece) in integers.iter().zip(pieces) {
            parts.extend([json!([integer.ty().to_string(), ""]), json!(piece)]);
        }
        self.b()
            .op("qd.assert")
            .string("message", &json!(parts).to_string())
            .operands(&[holds])
            .operands(integers)
            .build();
    }
}
