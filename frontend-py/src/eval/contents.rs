//! Taking a value apart into its SSA values and a description of the rest, and putting others in their place.

use std::rc::Rc;

use pyo3::prelude::*;
use pyo3::types::{PyDict, PyList};
use qd_abi::Scalar;
use qd_dialect::{Type, Value};

use super::Evaluator;
use super::arrays::ArrayRef;
use super::loops::LoopConfig;
use super::places::{Address, Cell, Cells, Memory, Place};
use super::value::{Shape, Val};
use crate::binding::plan::NodeId;
use crate::key::{Key, Named};

/// One step in the description of a call's arguments.
#[derive(PartialEq, Eq, Hash)]
pub enum Part<'a> {
    Static(Key),
    Rooted(NodeId),
    Numbers(Scalar, Shape),
    Scalar(Type<'a>),
    /// Of something that lasts as long as the evaluation: an array or a callee.
    Address(usize),
    Name(String),
    NextLoop(LoopConfig),
    /// Marks the kind, or the end, of something that has parts.
    Mark(char),
}

type Visit<'a, 'f> = &'f mut dyn FnMut(Value<'a>) -> Value<'a>;

/// Copies values, replacing each SSA value in them, and describes everything else.
struct Walk<'a, 'e, 'f> {
    evaluator: &'e Evaluator<'a>,
    visit: Visit<'a, 'f>,
    parts: Vec<Part<'a>>,
    /// The static objects that were met, other than tuples, lists and dicts.
    objects: Vec<Bound<'a, PyAny>>,
}

impl<'a> Walk<'a, '_, '_> {
    fn scalar(&mut self, value: Value<'a>) -> Value<'a> {
        self.parts.push(Part::Scalar(value.ty()));
        (self.visit)(value)
    }

    fn array(&mut self, array: &ArrayRef<'a>) -> ArrayRef<'a> {
        let kind = if array.is_const { 'c' } else { 'w' };
        self.parts.extend([Part::Address(Rc::as_ptr(&array.info) as usize), Part::Mark(kind)]);
        let window = array.window.map(|window| window.map(|value| self.scalar(value)));
        let shared = array.shared.map(|memory| self.scalar(memory));
        self.parts.push(Part::Mark(','));
        let leading = array.leading.iter().map(|&index| self.scalar(index)).collect();
        self.parts.push(Part::Mark(')'));
        ArrayRef { window, shared, leading, ..array.clone() }
    }

    fn address(&mut self, address: &Address<'a>) -> Address<'a> {
        let memory = match &address.memory {
            Memory::Local(variable) => Memory::Local(self.scalar(*variable)),
            Memory::Array(array) => Memory::Array(self.array(array)),
        };
        Address { memory, indices: address.indices.iter().map(|&index| self.scalar(index)).collect() }
    }

    fn cells(&mut self, cells: &[Cell<'a>]) -> Rc<[Cell<'a>]> {
        self.parts.push(Part::Mark('['));
        let copy = |cell: &Cell<'a>| match cell {
            Cell::At(address) => Cell::At(self.address(address)),
            Cell::Choice(number, options) => Cell::Choice(self.scalar(*number), self.cells(options)),
        };
        let copies = cells.iter().map(copy).collect();
        self.parts.push(Part::Mark(']'));
        copies
    }

    fn value(&mut self, value: Val<'a>) -> PyResult<Val<'a>> {
        self.parts.extend(value.numeric_type().map(|(dtype, shape)| Part::Numbers(dtype, shape.clone())));
        match &value {
            Val::Tensor(tensor) => return Ok(Val::Tensor(tensor.map(tensor.dtype, |entry| self.scalar(entry)))),
            Val::Place(place) => {
                self.parts.push(Part::Mark('&'));
                let cells = match &place.cells {
                    Cells::Whole(address) => Cells::Whole(self.address(address)),
                    Cells::Each(cells) => Cells::Each(self.cells(cells)),
                };
                return Ok(Val::Place(Place { cells, ..place.clone() }));
            }
            Val::Method(function, receiver) => {
                self.object(function)?;
                return Ok(Val::Method(function.clone(), self.value((**receiver).clone())?.into()));
            }
            Val::Array(array) => return Ok(Val::Array(self.array(array))),
            Val::Rooted(_, node) => self.parts.push(Part::Rooted(*node)),
            Val::Struct(whole) => {
                self.parts.extend(whole.members.iter().map(|member| Part::Name(member.0.clone())));
                self.parts.push(Part::Static(Key::within_kernel(&whole.methods, &mut Named::new())?));
                return self.container(value);
            }
            Val::Static(object) => {
                if let Ok(dict) = object.cast::<PyDict>() {
                    self.object(dict.keys().as_any())?;
                }
                return self.container(value);
            }
        }
        Ok(value)
    }

    fn container(&mut self, value: Val<'a>) -> PyResult<Val<'a>> {
        let is_list = value.as_static().is_some_and(|object| object.is_instance_of::<PyList>());
        self.parts.push(Part::Mark(if is_list { '[' } else { '(' }));
        // Named tuples of two classes have other members.
        self.parts.extend(value.as_static().map(|object| Part::Address(object.get_type_ptr() as usize)));
        let evaluator = self.evaluator;
        let copy = evaluator.map_parts(&value, &mut |part| self.value(part))?;
        if let (None, Some(object)) = (&copy, value.as_static()) {
            self.object(object)?;
        }
        self.parts.push(Part::Mark(')'));
        Ok(copy.unwrap_or(value))
    }

    fn object(&mut self, object: &Bound<'a, PyAny>) -> PyResult<()> {
        self.parts.push(Part::Static(Key::within_kernel(object, &mut Named::new())?));
        self.objects.push(object.clone());
        Ok(())
    }
}

/// The SSA values in some values, in order, and a description of the rest.
pub struct Contents<'a> {
    pub scalars: Vec<Value<'a>>,
    pub parts: Vec<Part<'a>>,
    pub objects: Vec<Bound<'a, PyAny>>,
}

impl<'a> Evaluator<'a> {
    /// A copy of a value with each SSA value in it replaced.
    pub fn substitute(&self, value: Val<'a>, visit: Visit<'a, '_>) -> PyResult<Val<'a>> {
        Walk { evaluator: self, visit, parts: Vec::new(), objects: Vec::new() }.value(value)
    }

    pub fn contents(&self, values: impl IntoIterator<Item = Val<'a>>) -> PyResult<Contents<'a>> {
        let mut scalars = Vec::new();
        let mut visit = |value| {
            scalars.push(value);
            value
        };
        let mut walk = Walk { evaluator: self, visit: &mut visit, parts: Vec::new(), objects: Vec::new() };
        values.into_iter().try_for_each(|value| walk.value(value).map(drop))?;
        let Walk { parts, objects, .. } = walk;
        Ok(Contents { scalars, parts, objects })
    }
}
