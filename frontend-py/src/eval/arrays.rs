//! Fields and ndarrays inside a kernel: their bounds and elements.

use std::cell::Cell;
use std::rc::Rc;
use std::sync::Arc;

use pyo3::prelude::*;
use qd_abi::Scalar;
use qd_dialect::OpKind::{ArithMaxSI, ArithSubI};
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

/// An array, or a view of it.
#[derive(Clone)]
pub struct ArrayRef<'a> {
    pub info: Rc<ArrayInfo<'a>>,
    /// The offset and the size of a view.
    pub window: Option<[Value<'a>; 2]>,
    pub is_const: bool,
    /// The memory of a shared array, which has no symbol.
    pub shared: Option<Value<'a>>,
}

impl<'a> From<Rc<ArrayInfo<'a>>> for ArrayRef<'a> {
    fn from(info: Rc<ArrayInfo<'a>>) -> Self {
        Self { info, window: None, is_const: false, shared: None }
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

    /// The first index of an axis, and the one past its last.
    pub fn bounds(&self, b: Builder<'a>, axis: usize) -> (Value<'a>, Value<'a>) {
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

    pub fn element(&self, whole: &ArrayRef<'a>, keys: &[Val<'a>]) -> PyResult<Val<'a>> {
        let (b, array, axes) = (self.b(), &whole.info, whole.info.order.len());
        if keys.iter().any(|key| key.as_static().is_some_and(|key| key.is_instance_of::<pyo3::types::PySlice>())) {
            if axes == 1 && !matches!(array.owner, Owner::Argument { .. }) {
                raise!(QuadrantsTypeError, "A field or a shared array cannot be sliced; a one-dimensional ndarray can");
            }
            let arguments = (self.export(Val::Array(whole.clone()))?, self.export_all(keys.iter().cloned())?);
            return self.import(self.helper("slice_array", arguments)?);
        }
        if keys.len() != axes {
            let kind = if matches!(array.owner, Owner::Field { .. }) { "Field" } else { "Array" };
            raise!(QuadrantsIndexError, "{kind} with dim {axes} accessed with indices of dim {}", keys.len());
        }
        let mut address = Address { memory: Memory::Array(whole.clone()), indices: Default::default() };
        for (axis, key) in keys.iter().enumerate() {
            let mut index = self.index(key, "indices")?;
            match &array.owner {
                Owner::Argument { clamps: true, .. } => index = clamp(b, index, whole.bounds(b, axis).1),
                Owner::Field { origin, .. } if origin[axis] < 0 => {}
                _ => self.refuse_negative(key, index)?,
            }
            address.indices.push(index);
        }
        if let Owner::Field { component, .. } = &array.owner {
            address.indices.extend(component.iter().map(|&index| b.i32(index)));
        }
        Ok(Val::Place(Place { dtype: array.dtype, shape: array.element.clone(), cells: Cells::Whole(address) }))
    }

    /// Python would count from the end, so this must not silently read before the start.
    pub fn refuse_negative(&self, key: &Val<'a>, index: Value<'a>) -> PyResult<()> {
        if key.as_static().is_some() && index.as_int().is_some_and(|index| index < 0) {
            raise!(QuadrantsSyntaxError, "Negative indices are not supported in Quadrants kernels");
        }
        Ok(())
    }

    pub fn checks_bounds(&self) -> bool {
        self.options.debug || self.options.check_out_of_bound
    }
}
