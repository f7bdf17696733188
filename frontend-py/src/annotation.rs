//! What the annotation of a parameter, a result or a variable asks for.

use pyo3::prelude::*;
use qd_abi::Scalar;

use crate::bridge::Bridge;

#[derive(Clone)]
pub struct Annotation<'py> {
    pub object: Bound<'py, PyAny>,
    pub kind: Kind<'py>,
}

#[derive(Clone)]
pub enum Kind<'py> {
    /// No annotation. As a result, nothing is declared.
    Any,
    /// By reference, or a compile-time value.
    Template,
    /// `qd.Tensor`: a field or an ndarray.
    Container,
    Array,
    /// A `dataclasses.dataclass`.
    Record,
    /// A scalar, vector or matrix. A func's parameter may leave the type open.
    Numbers(Option<Scalar>, Vec<usize>),
    /// The members, and the dict of methods.
    Struct(Vec<(String, Annotation<'py>)>, Bound<'py, PyAny>),
    Tuple(Vec<Annotation<'py>>),
}

impl<'py> Annotation<'py> {
    pub fn of(object: &Bound<'py, PyAny>) -> PyResult<Self> {
        crate::stack::require_room()?;
        let bridge = Bridge::get(object.py())?;
        let description = bridge.call(object.py(), "describe", (object,))?;
        let detail = |position: usize| description.get_item(position);
        let object = detail(1)?;
        let kind = match detail(0)?.extract::<String>()?.as_str() {
            "template" => Kind::Template,
            "container" => Kind::Container,
            "array" => Kind::Array,
            "record" => Kind::Record,
            "numbers" => {
                let dtype = Some(detail(2)?).filter(|dtype| !dtype.is_none());
                Kind::Numbers(dtype.map(|dtype| bridge.scalar(&dtype)).transpose()?, detail(3)?.extract()?)
            }
            "struct" => {
                let members = detail(2)?.extract::<Vec<(String, Bound<PyAny>)>>()?.into_iter();
                Kind::Struct(
                    members.map(|(name, member)| Ok((name, Self::of(&member)?))).collect::<PyResult<_>>()?,
                    detail(3)?,
                )
            }
            "tuple" => Kind::Tuple(detail(2)?.try_iter()?.map(|part| Self::of(&part?)).collect::<PyResult<_>>()?),
            _ => Kind::Any,
        };
        Ok(Self { object, kind })
    }

    /// The type of each scalar in a value of this type, in order.
    pub fn scalars(&self) -> Vec<Scalar> {
        match &self.kind {
            Kind::Numbers(Some(dtype), shape) => vec![*dtype; shape.iter().product()],
            Kind::Struct(members, _) => members.iter().flat_map(|(_, member)| member.scalars()).collect(),
            Kind::Tuple(parts) => parts.iter().flat_map(Self::scalars).collect(),
            _ => Vec::new(),
        }
    }
}
