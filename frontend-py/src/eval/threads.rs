//! The primitives by which the threads of a block work together.

use std::rc::Rc;

use pyo3::prelude::*;
use qd_abi::Scalar;
use qd_dialect::{MemoryKind, Scope, qd};

use super::Evaluator;
use super::arrays::{ArrayInfo, ArrayRef, Owner};
use super::value::{Shape, Val};
use crate::bridge::raise;

impl<'a> Evaluator<'a> {
    /// A `qd.thread_index`, `qd.barrier` or `qd.fence`, by the name of its intrinsic.
    pub fn scoped_op(&self, name: &str, scope: &str) -> PyResult<Val<'a>> {
        let scope = match scope {
            "subgroup" => Scope::Subgroup,
            "block" => Scope::Block,
            "device" if name != "barrier" => Scope::Device,
            _ => raise!(QuadrantsTypeError, "{name} has no scope {scope:?}"),
        };
        match name {
            "thread_index" => return Ok(Val::scalar(Scalar::I32, qd::ThreadIndexOp::create(self.b(), scope).result())),
            "barrier" => _ = qd::BarrierOp::create(self.b(), scope),
            _ => _ = qd::FenceOp::create(self.b(), scope),
        }
        Ok(self.none())
    }

    pub fn shuffle(&self, value: &Val<'a>, lane: &Val<'a>) -> PyResult<Val<'a>> {
        let (b, tensor) = (self.b(), self.tensor(value)?);
        let lane = b.resize(self.index(lane, "Lanes")?, 32, true);
        Ok(Val::Tensor(tensor.map(tensor.dtype, |entry| b.shuffle(entry, lane))))
    }

    pub fn ballot(&self, flag: &Val<'a>) -> PyResult<Val<'a>> {
        let flag = self.truth(flag)?;
        Ok(Val::scalar(Scalar::U64, qd::BallotOp::create(self.b(), flag).result()))
    }

    pub fn shared_array(&self, dtype: Scalar, shape: Vec<i64>, element: Vec<i64>) -> Val<'a> {
        let ty = self.ty(dtype).memory(MemoryKind::Local, &[&shape[..], &element].concat());
        let info = Rc::new(ArrayInfo {
            symbol: self.context.unit(),
            ty,
            dtype,
            element: element.iter().map(|&size| size as usize).collect::<Shape>(),
            order: (0..shape.len()).collect(),
            owner: Owner::Block { shape },
            written: false.into(),
        });
        self.inputs.borrow_mut().arrays.push(Rc::clone(&info));
        Val::Array(ArrayRef { shared: Some(qd::SharedOp::create(self.b(), ty).result()), ..info.into() })
    }
}
