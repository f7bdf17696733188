//! Expressions that evaluate only some of their operands.

use pyo3::prelude::*;
use qd_abi::Scalar;
use qd_dialect::{Block, Value};

use super::frame::Construct;
use super::numeric::{common_shape, promote};
use super::value::{Tensor, Val};
use super::{Binary, Evaluator};
use crate::bridge::{Class, raise};
use crate::syntax::{Comparison, Expression};

type Thunk<'a, 'f> = &'f dyn Fn() -> PyResult<Val<'a>>;

impl<'a> Evaluator<'a> {
    /// The truth of a condition, if it is known now.
    pub fn known_truth(&self, condition: &Val<'a>) -> PyResult<Option<bool>> {
        condition
            .as_static()
            .filter(|object| !self.bridge.is(object, Class::Matrix))
            .map(|object| object.is_truthy())
            .transpose()
    }

    fn is_elementwise(&self, condition: &Val<'a>) -> bool {
        condition.numeric_type().is_none_or(|(_, shape)| !shape.is_empty())
    }

    /// `then if test else otherwise`. Also says whether the result comes from `qd.static`.
    pub fn conditional(
        &self,
        test: &Expression,
        then: &Expression,
        otherwise: &Expression,
    ) -> PyResult<(Val<'a>, bool)> {
        let condition = self.eval_value(test)?;
        if let Some(truth) = self.known_truth(&condition)? {
            return self.eval_marked(if truth { then } else { otherwise });
        } else if self.is_elementwise(&condition) {
            return Ok((self.select(&condition, &self.eval_value(then)?, &self.eval(otherwise)?)?, false));
        }
        Ok((self.either(self.truth(&condition)?, &|| self.eval(then), &|| self.eval(otherwise))?, false))
    }

    /// `a and b and ...`, or the same with `or`.
    pub fn logical(&self, is_and: bool, operands: &[Expression]) -> PyResult<Val<'a>> {
        let first = self.eval_value(&operands[0])?;
        if operands.len() == 1 {
            Ok(first)
        } else {
            self.short_circuit(is_and, first, &|| self.logical(is_and, &operands[1..]))
        }
    }

    fn short_circuit(&self, is_and: bool, first: Val<'a>, rest: Thunk<'a, '_>) -> PyResult<Val<'a>> {
        if let Some(truth) = self.known_truth(&first)? {
            return if truth == is_and { rest() } else { Ok(first) };
        } else if self.is_elementwise(&first) {
            return self.binary(if is_and { Binary::LogicalAnd } else { Binary::LogicalOr }, first, rest()?);
        }
        let (condition, kept) = (self.truth(&first)?, || Ok(first.clone()));
        if is_and { self.either(condition, rest, &kept) } else { self.either(condition, &kept, rest) }
    }

    /// `left < b <= c ...`
    pub fn comparisons(&self, left: Val<'a>, rest: &[(Comparison, Expression)]) -> PyResult<Val<'a>> {
        let ((comparison, right), rest) = rest.split_first().expect("a comparison");
        let right = self.eval_value(right)?;
        let holds = self.compare(*comparison, left, right.clone())?;
        if rest.is_empty() {
            Ok(holds)
        } else {
            self.short_circuit(true, holds, &|| self.comparisons(right.clone(), rest))
        }
    }

    fn compare(&self, comparison: Comparison, left: Val<'a>, right: Val<'a>) -> PyResult<Val<'a>> {
        let (word, negated) = match comparison {
            Comparison::Value(op) => return self.binary(op, left, right),
            Comparison::Is { negated } => (if negated { "is not" } else { "is" }, negated),
            Comparison::In { negated } => (if negated { "not in" } else { "in" }, negated),
        };
        if !self.static_mode.get() {
            raise!(
                QuadrantsSyntaxError,
                "Operator \"{word}\" in Quadrants scope is not supported; it is only supported inside `qd.static`"
            );
        }
        let (left, right) = (self.export(left)?, self.export(right)?);
        if matches!(comparison, Comparison::Is { .. }) {
            return self.constant(negated != left.is(right));
        }
        self.escape(&[&left, &right])?;
        self.constant(negated != right.contains(left)?)
    }

    /// Evaluates each side under its own branch, and merges the two values.
    fn either(&self, condition: Value<'a>, then: Thunk<'a, '_>, otherwise: Thunk<'a, '_>) -> PyResult<Val<'a>> {
        let op = self.b().open_if(condition, &[]);
        let side = |region, value: Thunk<'a, '_>| {
            self.inside(op.body(region), || self.frame().scoped(Some(Construct::Branch), || self.snapshot(value()?)))
        };
        let sides = [side(0, then)?, side(1, otherwise)?];
        let (blocks, mut yields) = ([op.body(0), op.body(1)], Vec::new());
        let merged = self.merge(blocks, sides, &mut yields)?;
        for (side, block) in blocks.into_iter().enumerate() {
            self.b().append_to(block).emit("scf.yield", &yields.iter().map(|pair| pair[side]).collect::<Vec<_>>());
        }
        let mut results =
            op.extend(&[], &yields.iter().map(|pair| pair[0].ty()).collect::<Vec<_>>()).results().into_iter();
        self.substitute(merged, &mut |_| results.next().expect("a result for each scalar"))
    }

    /// Converts both sides to one type, each in its block, and lists their scalars. Returns the first.
    fn merge(
        &self,
        blocks: [Block<'a>; 2],
        sides: [Val<'a>; 2],
        yields: &mut Vec<[Value<'a>; 2]>,
    ) -> PyResult<Val<'a>> {
        let [then, otherwise] = sides;
        let then = self.as_struct(&then)?.map_or(then, Val::Struct);
        if let Some(pairs) = self.pair_parts(&then, &otherwise)? {
            let mut others = pairs.into_iter().map(|pair| pair.1);
            let merged =
                self.map_parts(&then, &mut |part| self.merge(blocks, [part, others.next().expect("a pair")], yields))?;
            return merged.map_or_else(
                || raise!(QuadrantsTypeError, "A run-time condition cannot choose a {}", then.describe()),
                Ok,
            );
        }
        if let (Some(left), Some(right)) = (then.as_static(), otherwise.as_static())
            && left.is(right)
            && !self.is_numeric(&then)?
        {
            return Ok(then);
        }
        let operands = [self.operand(&then)?, self.operand(&otherwise)?];
        let dtype: Scalar = promote(operands[0].dtype, operands[1].dtype);
        let shape = common_shape(&[&operands[0].shape, &operands[1].shape])?;
        let convert = |side: usize| -> PyResult<Tensor<'a>> {
            self.inside(blocks[side], || self.spread(&operands[side], dtype, &shape))
        };
        let (then, otherwise) = (convert(0)?, convert(1)?);
        yields.extend(then.entries.iter().zip(&otherwise.entries).map(|(&left, &right)| [left, right]));
        Ok(Val::Tensor(then))
    }
}
