//! `value.name`

use std::rc::Rc;

use pyo3::exceptions::PyAttributeError;
use pyo3::prelude::*;
use pyo3::types::{PyString, PyTuple};
use qd_abi::Scalar;

use super::Evaluator;
use super::arrays::{ArrayRef, Owner};
use super::value::Val;
use crate::bridge::{Class, raise};

const SWIZZLE_ALPHABETS: [&str; 3] = ["xyzw", "rgba", "stpq"];

impl<'a> Evaluator<'a> {
    pub fn attribute(&self, value: Val<'a>, name: &Bound<'a, PyString>) -> PyResult<Val<'a>> {
        if let Some(getter) = self.getter_that_stores(&value, name)? {
            return self.call_python(&getter, vec![value].into());
        }
        let text = name.to_str()?;
        let found = match &value {
            Val::Static(object) | Val::Rooted(object, _) if text == "format" && object.is_instance_of::<PyString>() => {
                Some(Val::Static(self.helper("format_method", (object,))?))
            }
            Val::Static(object) => Some(self.static_attribute(object, name)?),
            Val::Rooted(object, node) => Some(self.rooted_attribute(object, *node, name)?),
            Val::Array(array) => self.array_attribute(array, name)?,
            Val::Struct(whole) => match whole.member(text) {
                Some(member) => Some(member.clone()),
                None if let Ok(method) = whole.methods.get_item(name) => Some(self.bound(method, &value)?),
                None => {
                    let attributes = self.helper("struct_attributes", (self.export(value.clone())?, &whole.methods))?;
                    attributes.get_item(name).ok().map(Val::Static)
                }
            },
            Val::Tensor(_) | Val::Place(_) => self.numeric_attribute(&value, name)?,
            Val::Method(..) => None,
        };
        found.ok_or(()).or_else(|()| {
            let hint = match &value {
                Val::Struct(whole) => self.helper("advice_for_member", (name, whole.names(), &whole.methods))?,
                _ => self.helper("advice_for_attribute", (name, value.numeric_type().map(|(_, shape)| shape.len())))?,
            };
            Err(PyAttributeError::new_err(format!("'{}' has no attribute '{name}'{hint}", value.describe())))
        })
    }

    /// The function of a property that changes something as it is read, and so is a call like any other.
    fn getter_that_stores(&self, value: &Val<'a>, name: &Bound<'a, PyString>) -> PyResult<Option<Bound<'a, PyAny>>> {
        let class =
            value.as_static().filter(|object| !object.is_instance_of::<PyModule>()).map(|object| object.get_type());
        let member = class.map(|class| class.getattr_opt(name)).transpose()?.flatten();
        let Some(property) = member.filter(|member| self.bridge.is(member, Class::Property)) else { return Ok(None) };
        Ok(Some(self.helper("getter_that_stores", (property,))?).filter(|getter| !getter.is_none()))
    }

    /// The func behind a bound method of `receiver`.
    pub fn method_of(
        &self,
        method: &Bound<'a, PyAny>,
        receiver: &Bound<'a, PyAny>,
    ) -> PyResult<Option<Bound<'a, PyAny>>> {
        if !self.bridge.is(method, Class::MethodType) || !method.getattr("__self__")?.is(receiver) {
            return Ok(None);
        }
        Ok(Some(method.getattr("__func__")?).filter(|function| self.bridge.is(function, Class::Func)))
    }

    pub fn bound(&self, function: Bound<'a, PyAny>, receiver: &Val<'a>) -> PyResult<Val<'a>> {
        if self.bridge.is(&function, Class::Func) {
            return Ok(Val::Method(function, Rc::new(receiver.clone())));
        }
        Ok(Val::Static(
            self.bridge.class(self.py, Class::MethodType).call1((function, self.export(receiver.clone())?))?,
        ))
    }

    fn array_attribute(&self, array: &ArrayRef<'a>, name: &Bound<'a, PyString>) -> PyResult<Option<Val<'a>>> {
        let info = &array.info;
        match (name.to_str()?, &info.owner) {
            ("shape", Owner::Block { shape } | Owner::Field { shape, .. })
                if array.shared.is_some() || !array.leading.is_empty() =>
            {
                self.constant(PyTuple::new(self.py, &shape[array.leading.len()..])?).map(Some)
            }
            ("shape", _) => {
                let extent = |axis| Val::scalar(Scalar::I32, array.bounds(self.b(), axis).1);
                self.tuple((0..array.rank()).map(extent)).map(Some)
            }
            ("grad" | "dual", Owner::Argument { node, .. }) => {
                let Some(shadow) = self.shadow(info, name)? else {
                    let label = self.label(*node);
                    raise!(QuadrantsTypeError, "{label}.{name} does not exist; make the array with needs_{name}=True");
                };
                Ok(Some(Val::Array(ArrayRef { window: array.window, leading: array.leading.clone(), ..shadow })))
            }
            _ => {
                let (dtype, element) = (self.bridge.dtype(self.py, info.dtype), PyTuple::new(self.py, &info.element)?);
                let found =
                    self.helper("array_attribute", (self.export(Val::Array(array.clone()))?, name, dtype, element))?;
                (!found.is_none()).then(|| self.import(found)).transpose()
            }
        }
    }

    fn numeric_attribute(&self, value: &Val<'a>, name: &Bound<'a, PyString>) -> PyResult<Option<Val<'a>>> {
        let ((dtype, shape), text) = (value.numeric_type().expect("numbers"), name.to_str()?);
        let columns = shape.get(1).copied().unwrap_or(1);
        let alphabet = SWIZZLE_ALPHABETS
            .into_iter()
            .find(|alphabet| text.len() <= 4 && text.chars().all(|letter| alphabet.contains(letter)));
        Ok(Some(match (text, alphabet) {
            ("dtype", _) => Val::Static(self.bridge.dtype(self.py, dtype)),
            ("get_shape", _) => Val::Static(self.export(value.clone())?.getattr(name)?),
            _ if shape.is_empty() => return Ok(None),
            ("n", _) => self.constant(shape[0])?,
            ("m", _) => self.constant(columns)?,
            ("ndim", _) => self.constant(shape.len())?,
            ("shape", _) => self.constant(PyTuple::new(self.py, shape)?)?,
            (_, Some(alphabet)) if columns == 1 => self.swizzle(value, text, &alphabet[..shape[0].min(4)])?,
            _ => match self.helper("matrix_method", (name,))? {
                method if method.is_none() => return Ok(None),
                // The funcs of `Matrix` only read `self`, so one version of each serves every kind of place.
                method if self.bridge.is(&method, Class::Func) => self.bound(method, &self.load(value.clone())?)?,
                method => self.bound(method, value)?,
            },
        }))
    }

    fn swizzle(&self, vector: &Val<'a>, letters: &str, known: &str) -> PyResult<Val<'a>> {
        let Some(positions) = letters.chars().map(|letter| known.find(letter)).collect::<Option<Vec<_>>>() else {
            let spell = |text: &str| PyTuple::new(self.py, text.chars().collect::<Vec<_>>());
            raise!(
                QuadrantsSyntaxError,
                "vec{} only has attributes={}, got={}; use a longer vector, or only those entries",
                known.len(),
                spell(known)?,
                spell(letters)?
            );
        };
        self.entries_at(vector, positions)
    }
}
