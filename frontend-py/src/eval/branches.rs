//! Expressions that evaluate only some of their operands.

use std::cell::Cell;
use std::ops::Range;

use pyo3::prelude::*;
use qd_dialect::{Block, Builder, Compare, Value, scf};

use super::frame::Construct;
use super::value::Val;
use super::{Binary, Evaluator, Unary};
use crate::bridge::{Class, is_sequence, raise};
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
        let (holds, negated) = match comparison {
            Comparison::Value(op @ Binary::Compare(how @ (Compare::Eq | Compare::Ne))) => {
                let are_sequences = [&left, &right].iter().all(|side| side.as_static().is_some_and(is_sequence));
                if !are_sequences || self.contents([left.clone(), right.clone()])?.scalars.is_empty() {
                    return self.binary(op, left, right);
                }
                (self.import(self.helper("are_equal", (self.export(left)?, self.export(right)?))?)?, how == Compare::Ne)
            }
            Comparison::Value(op) => return self.binary(op, left, right),
            Comparison::Is { negated } => (self.constant(self.is_same(left, right)?)?, negated),
            Comparison::In { negated } => (self.contains(right, left)?, negated),
        };
        if negated { self.unary(Unary::Not, holds) } else { Ok(holds) }
    }

    fn is_same(&self, left: Val<'a>, right: Val<'a>) -> PyResult<bool> {
        let is_unique = |value: &Val<'a>| value.as_static().is_some_and(|object| self.bridge.is(object, Class::Enum));
        let has_identity = left.is_none() || right.is_none() || (is_unique(&left) && is_unique(&right));
        if !has_identity && !self.static_mode.get() {
            raise!(
                QuadrantsSyntaxError,
                "Operator \"is\" in Quadrants scope is not supported but for None and the members of an enum. Compare \
                 numbers with ==, and other objects inside qd.static(...)."
            );
        }
        let object = |value: Val<'a>| value.as_static().cloned().map_or_else(|| self.export(value), Ok);
        Ok(object(left)?.is(object(right)?))
    }

    fn contains(&self, container: Val<'a>, item: Val<'a>) -> PyResult<Val<'a>> {
        let is_range = container.as_static().is_some_and(|object| self.bridge.is(object, Class::Range));
        if !is_range
            && container.as_static().is_some()
            && self.contents([container.clone(), item.clone()])?.scalars.is_empty()
        {
            let is_inside = self.operate("contains", &[&container, &item])?;
            return self.constant(self.python_truth(&is_inside)?);
        }
        let items = if is_range { container } else { self.list(self.unpack(container)?)? };
        let (items, item) = (self.export(items)?, self.export(item)?);
        self.escape(&items)?;
        self.import(self.helper("contains", (items, item))?)
    }

    /// Evaluates each side under its own branch, and merges the two values.
    fn either(&self, condition: Value<'a>, then: Thunk<'a, '_>, otherwise: Thunk<'a, '_>) -> PyResult<Val<'a>> {
        let op = self.b().open_if(condition, &[]);
        let side = |region, value: Thunk<'a, '_>| {
            self.inside(op.body(region), || self.frame().scoped(Some(Construct::Branch), || self.snapshot(value()?)))
        };
        let sides = [side(0, then)?, side(1, otherwise)?];
        let (builders, mut yields) = ([0, 1].map(|region| self.b().append_to(op.body(region))), Vec::new());
        let merged = self.unify(&builders, sides.into(), &mut yields)?;
        for (side, b) in builders.into_iter().enumerate() {
            scf::YieldOp::create(b, &yields.iter().map(|pair| pair[side]).collect::<Vec<_>>());
        }
        let mut results =
            op.extend(&[], &yields.iter().map(|pair| pair[0].ty()).collect::<Vec<_>>()).results().into_iter();
        self.substitute(merged, &mut |_| results.next().expect("a result for each scalar"))
    }
}
