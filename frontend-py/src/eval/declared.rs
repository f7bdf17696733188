//! Values of the types that annotations declare: making them, and converting to them.

use std::rc::Rc;

use pyo3::prelude::*;
use pyo3::types::PyList;
use qd_abi::Scalar;
use qd_dialect::Value;

use super::Evaluator;
use super::value::{Struct, Tensor, Val};
use crate::annotation::{Annotation, Kind};
use crate::bridge::{is_sequence, raise};

impl<'a> Evaluator<'a> {
    /// A value of a declared type, whose scalars come in order from `next`.
    pub fn assemble(
        &self,
        annotation: &Annotation<'a>,
        next: &mut dyn FnMut(Scalar) -> Value<'a>,
    ) -> PyResult<Val<'a>> {
        self.visit_part()?;
        match &annotation.kind {
            Kind::Numbers(Some(dtype), shape) => {
                let entries = (0..shape.iter().product()).map(|_: usize| next(*dtype)).collect();
                Ok(Val::Tensor(Tensor { dtype: *dtype, shape: shape[..].into(), entries }))
            }
            Kind::Struct(members, methods) => {
                let members = members.iter().map(|(name, member)| Ok((name.clone(), self.assemble(member, next)?)));
                Ok(Val::Struct(Rc::new(Struct {
                    members: members.collect::<PyResult<_>>()?,
                    methods: methods.clone(),
                })))
            }
            Kind::Tuple(parts) => {
                self.tuple(parts.iter().map(|part| self.assemble(part, next)).collect::<PyResult<Vec<_>>>()?)
            }
            Kind::Any => Ok(self.none()),
            _ => raise!(QuadrantsSyntaxError, "{} is not the type of a value", annotation.object),
        }
    }

    pub fn zeros(&self, annotation: &Annotation<'a>) -> PyResult<Val<'a>> {
        self.assemble(annotation, &mut |dtype| self.b().int(self.ty(dtype), 0))
    }

    /// The annotation of an inlined func's result is a hint. Only its scalar types convert, entry by entry.
    pub fn follow_hint(&self, value: Val<'a>, hint: &Annotation<'a>) -> PyResult<Val<'a>> {
        let is_list = value.as_static().is_some_and(|object| object.is_instance_of::<PyList>());
        let sequence = value.as_static().filter(|object| is_sequence(object));
        match &hint.kind {
            Kind::Numbers(Some(dtype), shape)
                if shape.is_empty() && sequence.is_none() && self.is_numeric(&value)? =>
            {
                self.coerce(&self.operand(&value)?, *dtype).map(Val::Tensor)
            }
            // A list of the right length is how programs write a vector.
            Kind::Numbers(_, shape) if is_list && !shape.is_empty() => {
                let tensor = self.tensor(&value).ok().filter(|tensor| tensor.shape[..] == shape[..]);
                Ok(tensor.map_or(value, Val::Tensor))
            }
            Kind::Tuple(hints) if sequence.is_some_and(|parts| parts.len().is_ok_and(|len| len == hints.len())) => {
                let parts = self.unpack(value)?.into_iter().zip(hints).map(|(part, hint)| self.follow_hint(part, hint));
                self.tuple(parts.collect::<PyResult<Vec<_>>>()?)
            }
            _ => Ok(value),
        }
    }

    /// Converts a value to the type that an annotation declares. Others, such as `Template`, leave it as it is.
    pub fn conform(&self, value: Val<'a>, annotation: &Annotation<'a>, role: &str) -> PyResult<Val<'a>> {
        self.visit_part()?;
        let mismatch = || {
            raise!(
                QuadrantsTypeError,
                "Type mismatch: {role} is declared as {}, but it is '{}'",
                annotation.object,
                value.describe()
            )
        };
        match &annotation.kind {
            Kind::Numbers(dtype, shape) => {
                let Some(operand) = self.is_numeric(&value)?.then(|| self.operand(&value)).transpose()? else {
                    return mismatch();
                };
                // A size of zero in the annotation is one that was left open.
                let fits = |(&declared, &actual): (&usize, &usize)| declared == 0 || declared == actual;
                let dtype = dtype.unwrap_or(operand.dtype);
                if shape.len() == operand.shape.len() && shape.iter().zip(&operand.shape).all(fits) {
                    return self.coerce(&operand, dtype).map(Val::Tensor);
                }
                let is_same_vector = !shape.is_empty() && shape.first() == operand.shape.first();
                let reshaped = operand.reshaped(shape[..].into()).ok().filter(|_| is_same_vector);
                reshaped.map_or_else(mismatch, |operand| self.coerce(&operand, dtype).map(Val::Tensor))
            }
            Kind::Struct(members, methods) => {
                let Some(given) = self.as_struct(&value)?.filter(|given| given.members.len() == members.len()) else {
                    return mismatch();
                };
                let member = |(name, declared): &(String, Annotation<'a>)| {
                    let part =
                        given.member(name).map_or_else(mismatch, |part| self.conform(part.clone(), declared, name))?;
                    Ok((name.clone(), part))
                };
                Ok(Val::Struct(Rc::new(Struct {
                    members: members.iter().map(member).collect::<PyResult<_>>()?,
                    methods: methods.clone(),
                })))
            }
            Kind::Tuple(declared) => {
                let parts = if value.as_static().is_some_and(is_sequence) {
                    self.unpack(value.clone())?
                } else {
                    return mismatch();
                };
                if parts.len() != declared.len() {
                    return mismatch();
                }
                self.tuple(
                    parts
                        .into_iter()
                        .zip(declared)
                        .map(|(part, declared)| self.conform(part, declared, role))
                        .collect::<PyResult<Vec<_>>>()?,
                )
            }
            _ => Ok(value),
        }
    }
}
