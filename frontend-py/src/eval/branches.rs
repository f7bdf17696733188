//! Expressions that evaluate only some of their operands.

use std::cell::Cell;
use std::ops::Range;

use pyo3::prelude::*;
use qd_abi::Scalar;
use qd_dialect::{Block, Builder, Value, scf};

use super::frame::Construct;
use super::numeric::{common_shape, promote};
use super::value::{Tensor, Val};
use super::{Binary, Evaluator};
use crate::bridge::{Class, raise};
use crate::syntax::{Comparison, Expression, MOST_NESTED};

type Thunk<'a, 'f> = &'f dyn Fn() -> PyResult<Val<'a>>;
/// Evaluates one link of a chain, by its position. Besides its value, each link gives the next one an operand.
type Link<'a, 'f> = &'f dyn Fn(usize, Val<'a>) -> PyResult<(Val<'a>, Val<'a>)>;

impl<'a> Evaluator<'a> {
    /// The truth of a condition, if it is known now.
    pub fn known_truth(&self, condition: &Val<'a>) -> PyResult<Option<bool>> {
        if condition.as_static().is_none_or(|object| self.bridge.is(object, Class::Matrix)) {
            return Ok(None);
        } else if !self.static_mode.get() {
            self.refuse_whole_array(condition)?;
        }
        self.python_truth(condition).map(Some)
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
        let (condition, is_static) = self.eval_marked(test)?;
        let condition = if self.static_mode.get() { condition } else { self.load(condition)? };
        if let Some(truth) = self.in_mode(is_static || self.static_mode.get(), || self.known_truth(&condition))? {
            return self.eval_marked(if truth { then } else { otherwise });
        } else if self.is_elementwise(&condition) {
            return Ok((self.select(&condition, &self.eval_value(then)?, &self.eval(otherwise)?)?, false));
        }
        Ok((self.either(self.truth(&condition)?, &|| self.eval(then), &|| self.eval(otherwise))?, false))
    }

    /// `a and b and ...`, or the same with `or`.
    pub fn logical(&self, is_and: bool, operands: &[Expression]) -> PyResult<Val<'a>> {
        let is_lazy = self.options.short_circuit_operators || self.static_mode.get() || self.frame().callee.is_library;
        let eager = if is_lazy { &[] } else { operands };
        let values = eager.iter().map(|operand| self.eval_value(operand)).collect::<PyResult<Vec<_>>>()?;
        let value = |at: usize| values.get(at).cloned().map_or_else(|| self.eval_value(&operands[at]), Ok);
        let link = |position: usize, unused| Ok((value(position)?, unused));
        self.chain(is_and, link(0, self.none())?, 1..operands.len(), &link)
    }

    /// `left < b <= c ...`
    pub fn comparisons(&self, left: Val<'a>, rest: &[(Comparison, Expression)]) -> PyResult<Val<'a>> {
        let link = |position: usize, left| {
            let right = self.eval_value(&rest[position].1)?;
            Ok((self.compare(rest[position].0, left, right.clone())?, right))
        };
        self.chain(true, link(0, left)?, 1..rest.len(), &link)
    }

    /// Joins links with `and` or `or`, given what the one before them gave.
    ///
    /// The last few are nested, as in `a or (b or c)`. Any before those follow one another, as in `(a or b) or c`, so
    /// that neither the stack nor the IR gets deeper with their number.
    fn chain(
        &self,
        is_and: bool,
        (mut so_far, mut carried): (Val<'a>, Val<'a>),
        mut links: Range<usize>,
        link: Link<'a, '_>,
    ) -> PyResult<Val<'a>> {
        crate::stack::require_room()?;
        while let Some(position) = links.next() {
            let may_leave = links.len() >= MOST_NESTED && self.is_scalar(&so_far);
            // What the next link gets, if it is left to the next round.
            let (outer, left_over) = (self.b().block(), Cell::new(None));
            let evaluate = || {
                let names = may_leave.then(|| self.bound_names());
                let (value, for_next) = link(position, carried.clone())?;
                // A name from `:=` exists only under this branch.
                if !may_leave || !self.is_scalar(&value) || names != Some(self.bound_names()) {
                    return self.chain(is_and, (value, for_next), links.clone(), link);
                }
                let truth = self.known_truth(&value)?;
                if truth != Some(!is_and) {
                    left_over.set(Some(self.carry_out(for_next, outer)?));
                }
                Ok(if truth == Some(is_and) { so_far.clone() } else { value })
            };
            so_far = self.short_circuit(is_and, so_far.clone(), &evaluate)?;
            let Some(for_next) = left_over.take() else { break };
            carried = for_next;
        }
        Ok(so_far)
    }

    /// Whether a value is true or false as a whole.
    fn is_scalar(&self, value: &Val<'a>) -> bool {
        value.as_static().map_or(!self.is_elementwise(value), |object| !self.bridge.is(object, Class::Matrix))
    }

    fn bound_names(&self) -> usize {
        let frame = self.frame();
        (0..frame.callee.syntax().names.len()).filter(|&name| frame.binding(name).is_some()).count()
    }

    /// Makes a value from under a branch of `outer` available after that branch, through a variable.
    fn carry_out(&self, value: Val<'a>, outer: Block<'a>) -> PyResult<Val<'a>> {
        let (Val::Tensor(tensor), true) = (&value, self.b().block() != outer) else { return Ok(value) };
        let inner = self.builder.replace(Builder::before(self.b().block().parent().expect("a branch")));
        let variable = self.variable(&tensor.map(tensor.dtype, |entry| self.b().int(entry.ty(), 0)));
        self.builder.set(inner);
        let variable = Val::Place(variable?);
        self.store(&variable, value).map(|()| variable)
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
        if matches!(comparison, Comparison::Is { .. }) {
            let object = |value: Val<'a>| value.as_static().cloned().map_or_else(|| self.export(value), Ok);
            return self.constant(negated != object(left)?.is(object(right)?));
        }
        let is_inside = self.operate("contains", &[&right, &left])?;
        self.constant(negated != self.python_truth(&is_inside)?)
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
            let values: Vec<_> = yields.iter().map(|pair| pair[side]).collect();
            scf::YieldOp::create(self.b().append_to(block), &values);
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
