//! The cells of sparse trees. A node is named by a field that is placed in it.

use pyo3::prelude::*;
use qd_abi::Scalar;
use qd_dialect::{Op, Value};

use super::Evaluator;
use super::arrays::{Arrangement, ArrayRef, Owner};
use super::value::Val;
use crate::bridge::raise;

impl<'a> Evaluator<'a> {
    /// `qd.is_active`, `qd.append` or another op on the cell that holds the first scalar of an element.
    pub fn cell(&self, operation: &str, field: &Val<'a>, indices: &Val<'a>) -> PyResult<Val<'a>> {
        let Some(array) = self.as_array(field)?.filter(|array| matches!(array.info.owner, Owner::Field { .. })) else {
            raise!(QuadrantsTypeError, "Expected a field, got {}", field.describe());
        };
        let (keys, axes) = (self.unpack(indices.clone())?, array.info.order.len());
        if keys.len() != axes {
            raise!(QuadrantsIndexError, "Field with dim {axes} accessed with indices of dim {}", keys.len());
        }
        let point = keys.iter().map(|key| self.index(key, "indices")).collect::<PyResult<Vec<_>>>()?;
        if self.checks_bounds() {
            let ranges: Vec<_> = (0..axes).map(|axis| array.bounds(self.b(), axis)).collect();
            qd_passes::check_indices(self.b(), "a node", &point, &ranges);
        }
        let result = match operation {
            "is_active" => Some(Scalar::U1),
            "length" | "append" => Some(Scalar::I32),
            "address" => Some(Scalar::U64),
            "activate" | "deactivate" => None,
            _ => raise!(QuadrantsTypeError, "There is no operation {operation:?} on cells"),
        };
        if result.is_none() || operation == "append" {
            array.info.written.set(true);
            self.writes.set(self.writes.get() + 1);
        }
        let op = self.cell_op(&format!("qd.{operation}"), &array, &point, result);
        Ok(result.map_or_else(|| self.none(), |dtype| Val::scalar(dtype, op.result(0))))
    }

    fn cell_op(&self, name: &str, field: &ArrayRef<'a>, point: &[Value<'a>], result: Option<Scalar>) -> Op<'a> {
        let (b, mut indices) = (self.b(), point.to_vec());
        if let Owner::Field { component, .. } = &field.info.owner {
            indices.extend(component.iter().map(|&index| b.i32(index)));
        }
        indices.resize(field.info.ty.shape().len(), b.i32(0));
        let types: Vec<_> = result.into_iter().map(|dtype| self.ty(dtype)).collect();
        b.op(name).operands(&[field.get(b)]).operands(&indices).results(&types).build()
    }

    /// Ends this iteration of a serial loop unless a cell is active.
    pub fn skip_if_inactive(&self, field: &ArrayRef<'a>, point: &[Value<'a>]) {
        let is_active = self.cell_op("qd.is_active", field, point, Some(Scalar::U1));
        is_active.set_attr(qd_passes::VISITS, self.context.unit());
        self.b().when(self.b().invert(is_active.result(0)), &[], |b| b.emit("qd.continue", &[]).results());
    }

    /// `field[keys]` as a list, if the one index that it lacks is that of a dynamic node.
    pub fn list_in(&self, field: &Val<'a>, array: &ArrayRef<'a>, keys: &[Val<'a>]) -> PyResult<Option<Val<'a>>> {
        if array.arrangement() != Arrangement::Sparse || keys.len() + 1 != array.info.order.len() {
            return Ok(None);
        }
        let list = self.helper("list_in", (self.export(field.clone())?, self.export_all(keys.iter().cloned())?))?;
        Ok((!list.is_none()).then_some(Val::Static(list)))
    }
}
