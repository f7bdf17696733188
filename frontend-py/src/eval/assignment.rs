//! Assignment in its forms.

use pyo3::prelude::*;
use qd_dialect::Update;

use super::calls::only_reads;
use super::numeric::promote;
use super::value::Val;
use super::{Binary, Evaluator, Unary};
use crate::annotation::Annotation;
use crate::bridge::{is_sequence, raise};
use crate::syntax::{Expr, Expression, Name};

impl<'a> Evaluator<'a> {
    pub fn assign(&self, targets: &[Expression], value: &Expression) -> PyResult<()> {
        let (value, is_static) = self.eval_marked(value)?;
        if is_static {
            return targets.iter().try_for_each(|target| self.alias(target, value.clone()));
        }
        let value = self.snapshot(value)?;
        targets.iter().try_for_each(|target| self.assign_to(target, value.clone()))
    }

    /// Applies `assign` to each part of a tuple of targets. Returns false for any other target.
    pub fn destructure(
        &self,
        target: &Expression,
        value: &Val<'a>,
        assign: fn(&Self, &Expression, Val<'a>) -> PyResult<()>,
    ) -> PyResult<bool> {
        let (Expr::Tuple(parts) | Expr::List(parts)) = &target.kind else { return Ok(false) };
        if value.numeric_type().is_some_and(|(_, shape)| shape.get(1).is_some_and(|&columns| columns > 1)) {
            raise!(
                QuadrantsTypeError,
                "A matrix with more than one column cannot be unpacked; take its rows as m[0, :] and so on"
            );
        }
        let mut values = self.unpack(value.clone())?;
        let starred = parts.iter().position(|part| matches!(part.kind, Expr::Starred(_)));
        if let Some((position, count)) = starred.zip((values.len() + 1).checked_sub(parts.len())) {
            let rest = self.list(values.drain(position..position + count))?;
            values.insert(position, rest);
        }
        if values.len() != parts.len() {
            raise!(
                QuadrantsSyntaxError,
                "Cannot unpack {} values into {} targets; write one name for each, with `_` for any that is not needed",
                values.len(),
                parts.len()
            );
        }
        for (part, value) in parts.iter().zip(values) {
            assign(self, if let Expr::Starred(inner) = &part.kind { inner } else { part }, value)?;
        }
        Ok(true)
    }

    /// Makes names stand for a value itself, hiding any that exist.
    pub fn bind_target(&self, target: &Expression, value: Val<'a>) -> PyResult<()> {
        match &target.kind {
            Expr::Name(name) => self.frame().bind(*name, value),
            _ if self.destructure(target, &value, Self::bind_target)? => {}
            _ => raise!(
                QuadrantsSyntaxError,
                "Static assign cannot be used on elements in arrays, nor on members; leave out qd.static"
            ),
        }
        Ok(())
    }

    /// `name = qd.static(value)`
    fn alias(&self, target: &Expression, value: Val<'a>) -> PyResult<()> {
        if let Expr::Name(name) = target.kind
            && self.writable(name)?.is_some_and(|old| old.as_static().is_none())
        {
            raise!(
                QuadrantsSyntaxError,
                "Recreating variables is not allowed: '{}' already holds a run-time value; choose another name",
                self.frame().text(name)
            );
        }
        if self.destructure(target, &value, Self::alias)? { Ok(()) } else { self.bind_target(target, value) }
    }

    /// What a name that is about to be assigned stands for now.
    fn writable(&self, name: Name) -> PyResult<Option<Val<'a>>> {
        let binding = self.frame().binding(name);
        if binding.as_ref().is_some_and(|binding| binding.is_kernel_argument) {
            raise!(
                QuadrantsSyntaxError,
                "Kernel argument \"{}\" is immutable in the kernel; copy it to a variable to change it",
                self.frame().text(name)
            );
        }
        Ok(binding.map(|binding| binding.value))
    }

    pub fn assign_to(&self, target: &Expression, value: Val<'a>) -> PyResult<()> {
        if !matches!(target.kind, Expr::Subscript(..)) {
            self.caution_if_shared(target, &value)?;
        }
        match &target.kind {
            Expr::Name(name) => self.assign_name(*name, value),
            Expr::Subscript(whole, key) => {
                let (whole, keys) = (self.eval(whole)?, self.eval_keys(key)?);
                // With a run-time index, each iteration may have an entry of its own.
                if keys.iter().all(|key| key.as_static().is_some()) {
                    self.caution_if_shared(target, &value)?;
                }
                self.assign_item(whole, keys, value)
            }
            _ if self.destructure(target, &value, Self::assign_to)? => Ok(()),
            _ => self.store(&self.eval(target)?, value),
        }
    }

    fn assign_name(&self, name: Name, value: Val<'a>) -> PyResult<()> {
        self.take_offer_to_assign(name, &value)?;
        self.writable(name)?;
        let frame = self.frame();
        let Some(old) = frame.binding(name) else { return self.declare_variable(name, value) };
        let is_reference = matches!(old.value, Val::Array(_)) || old.value.is_closure();
        let is_in_own_block = old.depth == frame.depth() && old.line.is_some();
        if is_in_own_block && (frame.callee.is_plain() || (is_reference && !self.is_numeric(&value)?)) {
            return self.declare_variable(name, value);
        } else if is_reference || old.value.as_static().is_some_and(|old| !is_sequence(old)) {
            raise!(
                QuadrantsSyntaxError,
                "Variable '{}' cannot be assigned: it stands for a compile-time {}. Choose another name, or write to \
                 its elements if it is an array.",
                frame.text(name),
                old.value.describe()
            );
        }
        if frame.callee.is_plain() { self.store_or_widen(name, &old, value) } else { self.store(&old.value, value) }
    }

    fn assign_item(&self, whole: Val<'a>, keys: Vec<Val<'a>>, value: Val<'a>) -> PyResult<()> {
        match self.item_hook(&whole, "__setitem__")? {
            Some(hook) => self.call(hook, vec![self.one_key(keys)?, value].into()).map(drop),
            None => {
                let target = self.subscript(whole, keys)?;
                match self.item_hook(&target, "__assign__")? {
                    Some(hook) => self.call(hook, vec![value].into()).map(drop),
                    None => self.store(&target, value),
                }
            }
        }
    }

    pub fn assign_annotated(
        &self,
        target: &Expression,
        annotation: &Expression,
        value: Option<&Expression>,
    ) -> PyResult<()> {
        // To Python an annotation is only a hint, and a helper's may name any type.
        if self.frame().callee.is_plain() && self.frame().parent.is_none() {
            return value.map_or(Ok(()), |value| self.assign(std::slice::from_ref(target), value));
        }
        let annotation = Annotation::of(&self.export(self.eval(annotation)?)?)?;
        let value = match value {
            Some(value) => self.conform(self.eval(value)?, &annotation, "the value")?,
            None => self.zeros(&annotation)?,
        };
        if let Expr::Name(name) = target.kind
            && let Some(old) = self.writable(name)?
            && old.describe() != value.describe()
        {
            raise!(
                QuadrantsSyntaxError,
                "'{}' is already a {}, and a variable keeps its first type; choose another name",
                self.frame().text(name),
                old.describe()
            );
        }
        self.assign_to(target, value)
    }

    /// `target op= value`. It is atomic where the operator has an atomic form.
    pub fn augment(&self, target: &Expression, op: Binary, value: &Expression) -> PyResult<()> {
        if let Expr::Name(name) = target.kind {
            self.writable(name)?;
            if self.frame().callee.is_plain() {
                return self.assign_name(name, self.binary(op, self.eval_value(target)?, self.eval_value(value)?)?);
            }
        }
        let Expr::Subscript(whole, key) = &target.kind else {
            return self.augment_place(target, &self.eval(target)?, op, value);
        };
        let (whole, keys) = (self.eval(whole)?, self.eval_keys(key)?);
        if matches!(op, Binary::Add | Binary::Sub)
            && let Some(hook) = self.item_hook(&whole, "__additem__")?
        {
            let value = self.eval_value(value)?;
            let term = if op == Binary::Sub { self.unary(Unary::Negate, value)? } else { value };
            return self.call(hook, vec![self.one_key(keys)?, term].into()).map(drop);
        }
        let item = self.at(target.span, || self.subscript(whole.clone(), keys.clone()))?;
        match self.item_hook(&whole, "__setitem__")? {
            Some(_) => self.assign_item(whole, keys, self.binary(op, self.load(item)?, self.eval_value(value)?)?),
            None => self.augment_place(target, &item, op, value),
        }
    }

    fn augment_place(&self, written: &Expression, target: &Val<'a>, op: Binary, value: &Expression) -> PyResult<()> {
        // As in Python, the target is read before the value is evaluated, unless the update is atomic.
        let may_be_atomic =
            matches!(op, Binary::Add | Binary::Sub | Binary::Mul | Binary::And | Binary::Or | Binary::Xor);
        let old = if may_be_atomic || only_reads(value) { target.clone() } else { self.load(target.clone())? };
        let value = self.eval_value(value)?;
        if op == Binary::Sub
            && let Some(hook) = self.item_hook(target, "__isub__")?
        {
            return self.call(hook, vec![value].into()).map(drop);
        }
        let keeps_type = || {
            Ok::<_, PyErr>(match target.numeric_type() {
                Some((dtype, _)) => promote(dtype, self.operand(&value)?.dtype).is_float() == dtype.is_float(),
                None => false,
            })
        };
        let update = match op {
            Binary::Sub => return self.subtract(target, &value).map(drop),
            Binary::Add => Update::Add,
            Binary::Mul if keeps_type()? => Update::Mul,
            Binary::And => Update::And,
            Binary::Or => Update::Or,
            Binary::Xor => Update::Xor,
            _ => {
                let new = self.binary(op, old, value)?;
                if matches!(written.kind, Expr::Name(_)) {
                    self.caution_if_shared(written, &new)?;
                }
                return self.store(target, new);
            }
        };
        self.update(update, target, &value).map(drop)
    }
}
