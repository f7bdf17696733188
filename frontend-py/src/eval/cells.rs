//! The cells of sparse trees. A node is named by a field that is placed in it.

use pyo3::prelude::*;
use qd_abi::Scalar;
use qd_dialect::{Block, Builder, Compare, Value, qd};

use super::Evaluator;
use super::arrays::{Arrangement, ArrayRef, Owner};
use super::value::Val;
use crate::bridge::raise;

/// The indices of the first scalar of an element.
fn first_scalar<'a>(b: Builder<'a>, field: &ArrayRef<'a>, point: &[Value<'a>]) -> Vec<Value<'a>> {
    let mut indices = point.to_vec();
    if let Owner::Field { component, .. } = &field.info.owner {
        indices.extend(component.iter().map(|&index| b.i32(index)));
    }
    indices.resize(field.info.ty.shape().len(), b.i32(0));
    indices
}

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
        if matches!(operation, "activate" | "deactivate" | "append") {
            array.info.written.set(true);
            self.writes.set(self.writes.get() + 1);
        }
        let (b, indices) = (self.b(), first_scalar(self.b(), &array, &point));
        let field = array.get(b);
        let nothing = |_| self.none();
        Ok(match operation {
            "is_active" => Val::scalar(Scalar::U1, qd::IsActiveOp::create(b, field, &indices).result()),
            "length" => Val::scalar(Scalar::I32, qd::LengthOp::create(b, field, &indices).result()),
            "append" => Val::scalar(Scalar::I32, qd::AppendOp::create(b, field, &indices).result()),
            "address" => Val::scalar(Scalar::U64, qd::AddressOp::create(b, field, &indices).result()),
            "activate" => nothing(*qd::ActivateOp::create(b, field, &indices)),
            "deactivate" => nothing(*qd::DeactivateOp::create(b, field, &indices)),
            _ => raise!(QuadrantsTypeError, "There is no operation {operation:?} on cells"),
        })
    }

    /// A serial loop over the axis of a sparse field that follows those with the `outer` indices. It is a `qd.while`
    /// over the runs that may have active cells, around a `qd.for`. Returns the empty body of that.
    pub fn open_loop_over_runs(&self, b: Builder<'a>, field: &ArrayRef<'a>, outer: &[Value<'a>]) -> Block<'a> {
        let (first, end) = field.bounds(b, outer.len());
        let next = b.variable(first.ty());
        b.store(first, next, &[]);
        let runs = qd::WhileOp::create(b);

        let b = b.append_to(runs.condition());
        qd::YieldOp::create(b, &[b.compare(Compare::Lt, b.load(next, &[]), end)]);

        let b = b.append_to(runs.body());
        let mut start = [outer, &[b.load(next, &[])]].concat();
        start.resize(field.info.order.len(), b.i32(0));
        let run = qd::ActiveRunOp::create(b, field.get(b), &first_scalar(b, field, &start), outer.len() as i64);
        b.store(run.end(), next, &[]);
        let cells = qd::ForOp::create(b, run.first(), run.end());
        qd::YieldOp::create(b, &[]);
        cells.body()
    }

    /// Ends this iteration of a serial loop unless a cell is active.
    pub fn skip_if_inactive(&self, field: &ArrayRef<'a>, point: &[Value<'a>]) {
        let (b, indices) = (self.b(), first_scalar(self.b(), field, point));
        let is_active = qd::IsActiveOp::create(b, field.get(b), &indices).set_visits(true).result();
        b.if_then(b.invert(is_active), |b| _ = qd::ContinueOp::create(b));
    }

    /// `field[keys]` as a list, if the one index that it lacks is that of a dynamic node.
    pub fn list_in(&self, field: &Val<'a>, array: &ArrayRef<'a>, keys: &[Val<'a>]) -> PyResult<Option<Val<'a>>> {
        if array.arrangement() != Arrangement::Sparse
            || keys.len() + 1 != array.info.order.len()
            || !array.leading.is_empty()
        {
            return Ok(None);
        }
        let list = self.helper("list_in", (self.export(field.clone())?, self.export_all(keys.iter().cloned())?))?;
        Ok((!list.is_none()).then_some(Val::Static(list)))
    }
}
