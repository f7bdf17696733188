//! Fields and ndarrays inside a kernel: their declarations, bounds and elements.

use std::cell::Cell;
use std::rc::Rc;
use std::sync::Arc;

use pyo3::prelude::*;
use qd_abi::Scalar;
use qd_abi::layout::Node;
use qd_abi::sparse::{Kind as NodeKind, Pool};
use qd_dialect::{Attr, Builder, MemoryKind, Type, Value};

use super::Evaluator;
use super::places::{Address, Cells, Memory, Place};
use super::value::{Shape, Val};
use crate::binding::plan::{NodeId, Tree};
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
        let Some(window) = &self.window else { return whole };
        b.op("qd.view").operands(&[whole]).operands(window).value(ty.element().memory(MemoryKind::View, &ty.shape()))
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
    let last = b.apply_int("arith.subi", b.resize(end, index.ty().bits(), true), 1);
    b.apply_int("arith.maxsi", b.min(index, last), 0)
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
        let info = known.map_or_else(|| self.use_field(array.get(), layout, *component), Ok)?;
        let inputs = &mut *self.inputs.borrow_mut();
        inputs.fields.entry(key).or_insert_with(|| (array, Rc::clone(&info)));
        if is_field && self.derivation.is_some() && inputs.field_objects.iter().all(|known| known.1 != info.symbol) {
            inputs.field_objects.push((object, info.symbol));
        }
        Ok(Some(info.into()))
    }

    fn use_field(&self, array: &Array, layout: &FieldLayout, component: Option<usize>) -> PyResult<Rc<ArrayInfo<'a>>> {
        array.storage.address_in(self.session)?;
        let tree = self.tree_of(array);
        let ty = self.ty(array.dtype).memory(MemoryKind::Field, &[&array.shape[..], &layout.element].concat());
        // The components of a field share its symbol, so that passes see that they are the same memory.
        let sibling = |(key, (_, info)): (&(usize, _), &(_, Rc<ArrayInfo<'a>>))| {
            (key.0 == std::ptr::from_ref(layout) as usize).then_some(info.symbol)
        };
        let declared = self.inputs.borrow().fields.iter().find_map(sibling);
        let symbol = declared.unwrap_or_else(|| self.declare_field(array, layout, ty, tree));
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

    fn tree_of(&self, array: &Array) -> usize {
        let inputs = &mut *self.inputs.borrow_mut();
        inputs.plan.trees.iter().position(|tree| Arc::ptr_eq(&tree.storage, &array.storage)).unwrap_or_else(|| {
            let slot = inputs.reserve(1);
            inputs.plan.trees.push(Tree { slot, storage: Arc::clone(&array.storage), written: false });
            inputs.plan.trees.len() - 1
        })
    }

    fn declare_field(&self, array: &Array, layout: &FieldLayout, ty: Type<'a>, tree: usize) -> Attr<'a> {
        fn declare_node<'a>(b: Builder<'a>, node: &Node, symbol: Attr<'a>) {
            if let Some((_, component)) = node.place {
                b.op("qd.place")
                    .attr("field", symbol)
                    .int("component", component as i64)
                    .int("offset", node.offset)
                    .build();
                return;
            }
            let (axes, sizes): (Vec<_>, Vec<_>) = node.grid.iter().map(|&(axis, size)| (axis as i64, size)).unzip();
            let (name, chunk) = match node.kind {
                NodeKind::Dense => ("qd.dense", None),
                NodeKind::Bitmasked => ("qd.bitmasked", None),
                NodeKind::Pointer => ("qd.pointer", None),
                NodeKind::Dynamic { chunk } => ("qd.dynamic", Some(chunk)),
            };
            let (Pool { offset, capacity, rank }, context) = (node.pool, b.context());
            let op = b.op(name).attr("axes", context.i64s(&axes)).attr("sizes", context.i64s(&sizes));
            let op =
                op.int("chunk", chunk).attr("pool", node.has_pool().then(|| context.i64s(&[offset, capacity, rank])));
            let body = op.int("offset", node.offset).int("cell", node.cell).regions(1).build().region(0).add_block(&[]);
            node.children.iter().for_each(|child| declare_node(b.append_to(body), child, symbol));
        }
        let (b, name) = (self.outside(), self.unique_symbol("field"));
        b.op("qd.field")
            .string("sym_name", &name)
            .attr("type", ty.attr())
            .attr("origin", self.context.i64s(&array.origin))
            .build();
        let slot = self.inputs.borrow().plan.trees[tree].slot as i64;
        let body = b
            .op("qd.tree")
            .int("slot", slot)
            .int("bytes", array.storage.bytes as i64)
            .regions(1)
            .build()
            .region(0)
            .add_block(&[]);
        let symbol = self.context.symbol(&name);
        layout.root.children.iter().for_each(|child| declare_node(b.append_to(body), child, symbol));
        symbol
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
