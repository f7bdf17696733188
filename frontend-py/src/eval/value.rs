//! What an expression evaluates to.

use std::rc::Rc;

use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyList, PySlice, PyTuple};
use qd_abi::Scalar;
use qd_dialect::Value;
use smallvec::{SmallVec, smallvec};

use super::Evaluator;
use super::arrays::ArrayRef;
use super::places::Place;
use crate::binding::plan::NodeId;
use crate::bridge::{Class, is_sequence, public_name};

/// Empty for a scalar.
pub type Shape = SmallVec<[usize; 2]>;

#[derive(Clone)]
pub enum Val<'a> {
    /// Any Python object. Tuples, lists and dicts are Python's own, and may hold run-time values as `Expr`s.
    Static(Bound<'a, PyAny>),
    /// A Python object that is reached from an argument, so that its members can be found again at each launch.
    Rooted(Bound<'a, PyAny>, NodeId),
    Tensor(Tensor<'a>),
    Place(Place<'a>),
    Struct(Rc<Struct<'a>>),
    /// An ndarray parameter, or a view of one. A field is a static object.
    Array(ArrayRef<'a>),
    /// A func, and the value that it was looked up on.
    Method(Bound<'a, PyAny>, Rc<Val<'a>>),
}

/// A run-time scalar, vector or matrix, as its scalars in row-major order.
#[derive(Clone)]
pub struct Tensor<'a> {
    pub dtype: Scalar,
    pub shape: Shape,
    pub entries: SmallVec<[Value<'a>; 4]>,
}

/// A run-time struct. It can be written to if its members are places.
pub struct Struct<'a> {
    pub members: Vec<(String, Val<'a>)>,
    pub methods: Bound<'a, PyAny>,
}

impl<'a> Tensor<'a> {
    pub fn scalar(dtype: Scalar, value: Value<'a>) -> Self {
        Self { dtype, shape: Shape::new(), entries: smallvec![value] }
    }

    pub fn map(&self, dtype: Scalar, convert: impl FnMut(Value<'a>) -> Value<'a>) -> Self {
        Self { dtype, shape: self.shape.clone(), entries: self.entries.iter().copied().map(convert).collect() }
    }
}

impl<'a> Struct<'a> {
    pub fn member(&self, name: &str) -> Option<&Val<'a>> {
        self.members.iter().find(|member| member.0 == name).map(|member| &member.1)
    }

    pub fn names(&self) -> Vec<&str> {
        self.members.iter().map(|member| member.0.as_str()).collect()
    }
}

/// The type of numbers, spelled as programs match on it: `f32`, or `[Tensor (3, 3) f32]`.
pub fn type_text(dtype: Scalar, shape: &[usize]) -> String {
    let sizes: Vec<_> = shape.iter().map(usize::to_string).collect();
    if shape.is_empty() { dtype.to_string() } else { format!("[Tensor ({}) {dtype}]", sizes.join(", ")) }
}

impl<'a> Val<'a> {
    pub fn scalar(dtype: Scalar, value: Value<'a>) -> Self {
        Self::Tensor(Tensor::scalar(dtype, value))
    }

    pub fn as_static(&self) -> Option<&Bound<'a, PyAny>> {
        match self {
            Self::Static(object) | Self::Rooted(object, _) => Some(object),
            _ => None,
        }
    }

    pub fn is_none(&self) -> bool {
        self.as_static().is_some_and(|object| object.is_none())
    }

    pub fn is_slice(&self) -> bool {
        self.as_static().is_some_and(|object| object.is_instance_of::<PySlice>())
    }

    pub fn is_closure(&self) -> bool {
        self.as_static().is_some_and(|object| object.is_exact_instance_of::<super::Closure>())
    }

    /// The scalar type and the shape of run-time numbers.
    pub fn numeric_type(&self) -> Option<(Scalar, &Shape)> {
        match self {
            Self::Tensor(tensor) => Some((tensor.dtype, &tensor.shape)),
            Self::Place(place) => Some((place.dtype, &place.shape)),
            _ => None,
        }
    }

    /// False if both are structs, and two members of one name are numbers of different types.
    pub fn has_member_types_of(&self, other: &Self) -> bool {
        let (Self::Struct(own), Self::Struct(other)) = (self, other) else { return true };
        let agree =
            |own: &Self, other: &Self| own.numeric_type() == other.numeric_type() && own.has_member_types_of(other);
        own.members.iter().all(|(name, own)| other.member(name).is_none_or(|other| agree(own, other)))
    }

    /// What kind of thing it is, for messages.
    pub fn describe(&self) -> String {
        match self {
            Self::Static(object) | Self::Rooted(object, _) => public_name(object),
            Self::Tensor(Tensor { dtype, shape, .. }) | Self::Place(Place { dtype, shape, .. }) => {
                type_text(*dtype, shape)
            }
            Self::Struct(value) => format!("struct({})", value.names().join(", ")),
            Self::Array(array) if !array.leading.is_empty() => "row of an array".into(),
            Self::Array(array) => if array.window.is_some() { "BufferView" } else { "ndarray" }.into(),
            Self::Method(..) => "method".into(),
        }
    }
}

impl<'a> Evaluator<'a> {
    pub fn constant(&self, value: impl IntoPyObject<'a>) -> PyResult<Val<'a>> {
        value.into_bound_py_any(self.py).map(Val::Static)
    }

    pub fn none(&self) -> Val<'a> {
        Val::Static(self.py.None().into_bound(self.py))
    }

    pub fn tuple(&self, parts: impl IntoIterator<Item = Val<'a>>) -> PyResult<Val<'a>> {
        Ok(Val::Static(PyTuple::new(self.py, self.export_all(parts)?)?.into_any()))
    }

    pub fn list(&self, parts: impl IntoIterator<Item = Val<'a>>) -> PyResult<Val<'a>> {
        Ok(Val::Static(PyList::new(self.py, self.export_all(parts)?)?.into_any()))
    }

    /// A struct as the evaluator has them, from that or from a `qd.Struct` of the host.
    pub fn as_struct(&self, value: &Val<'a>) -> PyResult<Option<Rc<Struct<'a>>>> {
        match (value, value.as_static()) {
            (Val::Struct(value), _) => Ok(Some(Rc::clone(value))),
            (_, Some(object)) if self.bridge.is(object, Class::Struct) => {
                let members = self.helper("typed_members", (object,))?;
                self.struct_from(&members, object.getattr("_methods")?, Ok).map(Some)
            }
            _ => Ok(None),
        }
    }

    /// A struct with a member for each item of a dict.
    pub fn struct_from(
        &self,
        members: &Bound<'a, PyAny>,
        methods: Bound<'a, PyAny>,
        convert: impl Fn(Val<'a>) -> PyResult<Val<'a>>,
    ) -> PyResult<Rc<Struct<'a>>> {
        let member =
            |(name, value): (Bound<PyAny>, Bound<'a, PyAny>)| Ok((name.extract()?, convert(self.import(value)?)?));
        Ok(Rc::new(Struct { members: members.cast::<PyDict>()?.iter().map(member).collect::<PyResult<_>>()?, methods }))
    }

    /// A copy of a struct, tuple, named tuple, list or dict with each part converted. `None` for any other value.
    pub fn map_parts(
        &self,
        value: &Val<'a>,
        convert: &mut dyn FnMut(Val<'a>) -> PyResult<Val<'a>>,
    ) -> PyResult<Option<Val<'a>>> {
        self.visit_part()?;
        if let Val::Struct(whole) = value {
            let members = whole.members.iter().map(|(name, member)| Ok((name.clone(), convert(member.clone())?)));
            let copy = Struct { members: members.collect::<PyResult<_>>()?, methods: whole.methods.clone() };
            return Ok(Some(Val::Struct(Rc::new(copy))));
        }
        let Some(object) = value.as_static() else { return Ok(None) };
        if let Ok(dict) = object.cast_exact::<PyDict>() {
            let copy = PyDict::new(self.py);
            for (key, part) in dict.copy()? {
                let part = match value {
                    Val::Rooted(_, node) => {
                        self.guard_length(object, *node).and(self.rooted_item(object, *node, &key))?
                    }
                    _ => self.import(part)?,
                };
                copy.set_item(key, self.export(convert(part)?)?)?;
            }
            return Ok(Some(Val::Static(copy.into_any())));
        }
        let is_list = object.is_exact_instance_of::<PyList>();
        let is_tuple = object.is_exact_instance_of::<PyTuple>();
        let is_named = !is_tuple && object.is_instance_of::<PyTuple>() && object.hasattr("_make")?;
        if !is_list && !is_tuple && !is_named {
            return Ok(None);
        }
        let parts = self.unpack(value.clone())?.into_iter().map(convert).collect::<PyResult<Vec<_>>>()?;
        if is_named {
            let new = self.py.get_type::<PyTuple>().getattr("__new__")?;
            return Ok(Some(Val::Static(new.call1((object.get_type(), self.export_all(parts)?))?)));
        }
        if is_list { self.list(parts) } else { self.tuple(parts) }.map(Some)
    }

    /// The items of anything that can be unpacked: the rows of a matrix, the members of a struct, a Python iterable.
    pub fn unpack(&self, value: Val<'a>) -> PyResult<Vec<Val<'a>>> {
        self.visit_part()?;
        match (&value, value.numeric_type()) {
            (Val::Struct(whole), _) => Ok(whole.members.iter().map(|member| member.1.clone()).collect()),
            (_, Some((_, shape))) if !shape.is_empty() => (0..shape[0]).map(|row| self.row(&value, row)).collect(),
            (Val::Rooted(object, node), _) if is_sequence(object) => {
                self.guard_length(object, *node)?;
                let item = |position: usize| self.rooted_item(object, *node, position.into_pyobject(self.py)?.as_any());
                (0..object.len()?).map(item).collect()
            }
            (Val::Array(_), _) => self.helper("refuse_items_of_array", ()).map(|_| Vec::new()),
            _ => match value.as_static() {
                Some(object) => {
                    let items = super::limits::items(&self.expose(&value)?)?;
                    if !object.is_exact_instance_of::<PyTuple>() && !object.is_exact_instance_of::<PyList>() {
                        self.observe("items", &[object], PyList::new(self.py, &items)?.as_any())?;
                    }
                    items.into_iter().map(|item| self.import(item)).collect()
                }
                None => {
                    crate::bridge::raise!(
                        QuadrantsTypeError,
                        "cannot unpack or iterate over '{}', which is a single value; range(n) counts up to one",
                        value.describe()
                    )
                }
            },
        }
    }
}
