//! Fields and ndarrays inside a kernel: their bounds and elements.

use std::cell::Cell;
use std::rc::Rc;
use std::sync::Arc;

use pyo3::prelude::*;
use pyo3::types::PySlice;
use qd_abi::Scalar;
use qd_dialect::OpKind::{ArithAddI, ArithMaxSI, ArithSubI};
use qd_dialect::{Attr, Builder, MemoryKind, Type, Value, qd};

use super::Evaluator;
use super::places::{Address, Cells, Memory, Place};
use super::value::{Shape, Val};
use crate::binding::plan::NodeId;
use crate::bridge::{Class, raise};
use crate::storage::{Array, FieldLayout, Kind};

pub struct ArrayInfo<'a> {
    pub symbol: Attr<'a>,
    pub ty: Type<'a>,
    pub dtype: Scalar,
    pub element: Shape,
    /// The axes, in the order that a loop should nest them.
    pub order: Vec<usize>,
    pub owner: Owner<'a>,
    pub written: Cell<bool>,
}

impl<'a> ArrayInfo<'a> {
    /// The name of its `qd.param` or `qd.field`. A shared array has none.
    pub fn name(&self) -> &'a str {
        self.symbol.as_str().expect("a declared array")
    }
}

pub enum Owner<'a> {
    /// `tree` is a position in the plan's trees. `component` has the indices that follow each element's.
    Field { tree: usize, origin: Vec<i64>, shape: Vec<i64>, component: Vec<i64>, arrangement: Arrangement },
    /// With `clamps`, an index that is out of range moves to the nearest edge.
    Argument { node: NodeId, object: Bound<'a, PyAny>, annotation: Bound<'a, PyAny>, clamps: bool },
    /// The shared memory of a block.
    Block { shape: Vec<i64> },
}

/// How a field's elements lie in its tree.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Arrangement {
    /// With one stride for each axis.
    Strided,
    Blocked,
    Sparse,
}

/// An array, or a view or a row of it.
#[derive(Clone)]
pub struct ArrayRef<'a> {
    pub info: Rc<ArrayInfo<'a>>,
    /// The offset and the size of a view.
    pub window: Option<[Value<'a>; 2]>,
    pub is_const: bool,
    /// The memory of a shared array, which has no symbol.
    pub shared: Option<Value<'a>>,
    /// For a row of an array, the indices that select it.
    pub leading: Vec<Value<'a>>,
}

impl<'a> From<Rc<ArrayInfo<'a>>> for ArrayRef<'a> {
    fn from(info: Rc<ArrayInfo<'a>>) -> Self {
        Self { info, window: None, is_const: false, shared: None, leading: Vec::new() }
    }
}

impl<'a> ArrayRef<'a> {
    pub fn get(&self, b: Builder<'a>) -> Value<'a> {
        let ty = self.info.ty;
        let whole = self.shared.unwrap_or_else(|| b.get(self.info.symbol, ty));
        let Some([offset, size]) = self.window else { return whole };
        qd::ViewOp::create(b, ty.element().memory(MemoryKind::View, &ty.shape()), whole, offset, size).result()
    }

    pub fn arrangement(&self) -> Arrangement {
        if let Owner::Field { arrangement, .. } = self.info.owner { arrangement } else { Arrangement::Strided }
    }

    /// How many axes are still to be indexed.
    pub fn rank(&self) -> usize {
        self.info.order.len() - self.leading.len()
    }

    /// The first index of one of those axes, and the one past its last.
    pub fn bounds(&self, b: Builder<'a>, axis: usize) -> (Value<'a>, Value<'a>) {
        let axis = self.leading.len() + axis;
        match (&self.info.owner, self.window) {
            (Owner::Field { origin, shape, .. }, _) => (b.i32(origin[axis]), b.i32(origin[axis] + shape[axis])),
            (Owner::Block { shape }, _) => (b.i32(0), b.i32(shape[axis])),
            (_, Some([_, size])) => (b.i32(0), size),
            _ => (b.i32(0), b.extent(self.get(b), axis)),
        }
    }
}

/// The index below `end` that is nearest to one that may be out of range.
pub fn clamp<'a>(b: Builder<'a>, index: Value<'a>, end: Value<'a>) -> Value<'a> {
    let last = b.apply_int(ArithSubI, b.resize(end, index.ty().bits(), true), 1);
    b.apply_int(ArithMaxSI, b.min(index, last), 0)
}

impl<'a> Evaluator<'a> {
    /// The array that a value is, if it is a field of numbers or an ndarray.
    pub fn as_array(&self, value: &Val<'a>) -> PyResult<Option<ArrayRef<'a>>> {
        let Some(object) = value.as_static() else {
            return Ok(if let Val::Array(array) = value { Some(array.clone()) } else { None });
        };
        let object = self.bridge.unwrapped(object.clone())?;
        if self.bridge.is(&object, Class::Ndarray) {
            return self.captured_array(object).map(Some);
        }
        let is_field = self.bridge.is(&object, Class::Field) && !self.bridge.is(&object, Class::StructField);
        let storage = if is_field { object.getattr(pyo3::intern!(self.py, "_array"))? } else { object.clone() };
        let Ok(array) = storage.cast_into_exact::<Array>() else { return Ok(None) };
        let Kind::Field { layout, component } = &array.get().kind else { return Ok(None) };
        let key = (Arc::as_ptr(layout) as usize, *component);
        let known = self.inputs.borrow().fields.get(&key).map(|(_, info)| Rc::clone(info));
        let info = known.map_or_else(|| self.use_field(&object, array.get(), layout, *component), Ok)?;
        let inputs = &mut *self.inputs.borrow_mut();
        inputs.fields.entry(key).or_insert_with(|| (array, Rc::clone(&info)));
        if is_field && self.derivation.is_some() && inputs.field_objects.iter().all(|known| known.1 != info.symbol) {
            inputs.field_objects.push((object, info.symbol));
        }
        Ok(Some(info.into()))
    }

    fn use_field(
        &self,
        object: &Bound<'a, PyAny>,
        array: &Array,
        layout: &Arc<FieldLayout>,
        component: Option<usize>,
    ) -> PyResult<Rc<ArrayInfo<'a>>> {
        array.storage.address_in(self.session)?;
        let tree = self.tree_of(array, layout);
        let ty = self.ty(array.dtype).memory(MemoryKind::Field, &[&array.shape[..], &layout.element].concat());
        let symbol = self.declare_field(object, array, layout, ty, tree)?;
        let stride = |axis: &usize| {
            array.placements[0]
                .dimensions
                .iter()
                .rfind(|dimension| dimension.axis == *axis)
                .map(|dimension| dimension.stride)
        };
        let mut order: Vec<_> = (0..array.shape.len()).collect();
        order.sort_by_key(|axis| std::cmp::Reverse(stride(axis)));
        let component = match (component.map(|flat| flat as i64), &layout.element[..]) {
            (Some(flat), &[_, columns]) => vec![flat / columns, flat % columns],
            (Some(flat), &[_]) => vec![flat],
            _ => Vec::new(),
        };
        let arrangement = match array.placements[0].dimensions.len() > array.shape.len() {
            _ if layout.is_sparse => Arrangement::Sparse,
            true => Arrangement::Blocked,
            false => Arrangement::Strided,
        };
        let owner =
            Owner::Field { tree, origin: array.origin.clone(), shape: array.shape.clone(), component, arrangement };
        let element = array.element.iter().map(|&size| size as usize).collect();
        Ok(Rc::new(ArrayInfo { symbol, ty, dtype: array.dtype, element, order, owner, written: false.into() }))
    }

    /// An element, or with fewer indices than axes a row.
    pub fn element(&self, whole: &ArrayRef<'a>, keys: &[Val<'a>]) -> PyResult<Val<'a>> {
        let (b, array, axes) = (self.b(), &whole.info, whole.rank());
        if keys.iter().any(Val::is_slice) {
            return self.sliced(whole, keys);
        } else if keys.len() > axes || (keys.is_empty() && axes > 0) {
            let kind = if matches!(array.owner, Owner::Field { .. }) { "Field" } else { "Array" };
            let advice = match axes {
                0 => "its one element is at [None]",
                _ if keys.len() > axes && !array.element.is_empty() => "index the element apart, as in a[i][0]",
                _ => "give one index for each axis",
            };
            raise!(QuadrantsIndexError, "{kind} with dim {axes} accessed with indices of dim {}; {advice}", keys.len());
        }
        let mut indices = whole.leading.clone();
        for (axis, key) in keys.iter().enumerate() {
            indices.push(self.array_index(whole, axis, key)?);
        }
        if keys.len() < axes {
            return Ok(Val::Array(ArrayRef { leading: indices, ..whole.clone() }));
        }
        if let Owner::Field { component, .. } = &array.owner {
            indices.extend(component.iter().map(|&index| b.i32(index)));
        }
        let memory = Memory::Array(ArrayRef { leading: Vec::new(), ..whole.clone() });
        let cells = Cells::Whole(Address { memory, indices: indices.into() });
        Ok(Val::Place(Place { dtype: array.dtype, shape: array.element.clone(), cells }))
    }

    /// A negative constant counts from the end of an axis that starts at zero, as in Python.
    fn array_index(&self, array: &ArrayRef<'a>, axis: usize, key: &Val<'a>) -> PyResult<Value<'a>> {
        let (b, index) = (self.b(), self.index(key, "indices")?);
        if matches!(array.info.owner, Owner::Argument { clamps: true, .. }) {
            return Ok(clamp(b, index, array.bounds(b, axis).1));
        }
        let Some(negative) = index.as_int().filter(|&index| index < 0 && key.as_static().is_some()) else {
            return Ok(index);
        };
        let (first, end) = array.bounds(b, axis);
        match (first.as_int().unwrap_or(0), end.as_int()) {
            (first, _) if first < 0 => Ok(index),
            (0, end) if end.is_some_and(|end| end + negative < 0) || index.ty().bits() > 32 => {
                raise!(
                    QuadrantsIndexError,
                    "Index {negative} is out of bounds: it counts back past the start of the axis"
                )
            }
            (0, _) => Ok(b.apply_int(ArithAddI, end, negative)),
            _ => raise!(
                QuadrantsSyntaxError,
                "Negative indices are not supported for a field with an offset; write the index that the offset gives"
            ),
        }
    }

    /// A subscript with a slice in it.
    fn sliced(&self, whole: &ArrayRef<'a>, keys: &[Val<'a>]) -> PyResult<Val<'a>> {
        let (last, others) = keys.split_last().expect("a slice");
        if whole.info.order.len() > 1 && keys.len() == whole.rank() && !others.iter().any(Val::is_slice) {
            let row = if others.is_empty() { Val::Array(whole.clone()) } else { self.element(whole, others)? };
            let (Val::Array(row), Some(slice)) = (row, last.as_static()) else { unreachable!("a row and a slice") };
            return self.part_of_row(row, slice.cast()?);
        } else if whole.rank() == 1 && !matches!(whole.info.owner, Owner::Argument { .. }) {
            raise!(
                QuadrantsTypeError,
                "A field or a shared array of one axis cannot be sliced; loop over range(first, end), or use an ndarray"
            );
        }
        let arguments = (self.export(Val::Array(whole.clone()))?, self.export_all(keys.iter().cloned())?);
        self.import(self.helper("slice_array", arguments)?)
    }

    /// Some elements of a row, as a vector that can be written to. With no bounds at all it is the row itself.
    fn part_of_row(&self, row: ArrayRef<'a>, slice: &Bound<'a, PySlice>) -> PyResult<Val<'a>> {
        let (first, end) = row.bounds(self.b(), 0);
        let is_scalar = row.info.element.is_empty();
        let positions = self.helper("positions_in_row", (slice, first.as_int(), end.as_int(), is_scalar))?;
        let Some(positions) = positions.extract::<Option<Vec<i64>>>()? else { return Ok(Val::Array(row)) };
        let mut cells = Vec::new();
        for &position in &positions {
            let element = self.element(&row, &[Val::scalar(Scalar::I32, self.b().i32(position))])?;
            let Val::Place(element) = element else { unreachable!("a row has one axis") };
            cells.extend(self.cells(&element).iter().cloned());
        }
        Ok(Val::Place(Place {
            dtype: row.info.dtype,
            shape: [positions.len()][..].into(),
            cells: Cells::Each(cells.into()),
        }))
    }

    pub fn checks_bounds(&self) -> bool {
        self.options.debug || self.options.check_out_of_bound
    }
}
