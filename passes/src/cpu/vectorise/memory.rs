//! Variables, loads, stores and atomics, for several lanes at once.

use qd_dialect::{Access, Builder, MemoryKind, Op, OpKind, Type, Value, qd};

use super::plan::is_stream;
use super::scatters::of_lane;
use super::widen::{Mask, Widener};
use crate::analysis::shapes::Shape;

impl<'c> Widener<'_, 'c> {
    /// Gives each lane a copy of a variable. The copies of one element are side by side.
    pub fn variable(&mut self, b: Builder<'c>, op: qd::LocalOp<'c>) {
        let ty = op.result().ty();
        let size = ty.element_count() * self.lanes as i64;
        self.bind_scalar(op.result(), b.local(ty.element().memory(MemoryKind::Buffer, &[size])));
    }

    /// Whether one scalar load or store does the work of all lanes.
    pub fn is_scalar(&self, access: Access<'c>) -> bool {
        !access.is_atomic() && access.op.operands().into_iter().all(|operand| self.shapes.is_uniform(operand))
    }

    pub fn access(&mut self, b: Builder<'c>, access: Access<'c>, mask: Mask<'c>) {
        let op = access.op;
        if self.is_scalar(access) {
            self.scalars.clone_op(b, op);
            return;
        }
        let (memory, values) = (self.scalars.get(access.memory()), self.vectors(&access.values()));
        let (offset, stride) = self.offsets(b, access);
        let prefetch = self.prefetch.filter(|_| is_stream(access, self.shapes));
        let results = if access.is_atomic() {
            let offsets = stride.map_or(offset, |stride| self.ramp(b, offset, stride));
            self.lane_by_lane(b, op, &[&values[..], &[memory, offsets]].concat(), mask)
        } else {
            // Lanes that walk backwards are contiguous once they are reversed.
            let is_reversed = stride == Some(-1);
            let in_order = |vector| if is_reversed { self.reverse(b, vector) } else { vector };
            let (offset, stride) = match is_reversed {
                true => (b.add(offset, b.int(offset.ty(), 1 - self.lanes as i64)), Some(1)),
                false => (offset, stride),
            };
            let mask = mask.map_or_else(|| self.explicit(b, None), in_order);
            match values[..] {
                [value] => qd::MaskedStoreOp::create(b, in_order(value), memory, offset, mask)
                    .set_stride(stride)
                    .set_prefetch(prefetch)
                    .results(),
                _ => {
                    let load = qd::MaskedLoadOp::create(b, op.result(0).ty().vector(self.lanes), memory, offset, mask);
                    vec![in_order(load.set_stride(stride).set_prefetch(prefetch).result())]
                }
            }
        };
        self.bind(&op.results(), &results);
    }

    fn reverse(&self, b: Builder<'c>, vector: Value<'c>) -> Value<'c> {
        let picks: Vec<_> = (0..self.lanes as i64).rev().collect();
        b.op("vector.shuffle").operands(&[vector; 2]).attr("mask", b.context().i64s(&picks)).value(vector.ty())
    }

    /// The offset of lane 0 and the stride, or else the offset of each lane.
    fn offsets(&mut self, b: Builder<'c>, access: Access<'c>) -> (Value<'c>, Option<i64>) {
        let (index, shape) = (access.indices()[0], self.shapes.address(access));
        let offset = if shape == Shape::Varying { self.vector(index) } else { self.scalars.get(index) };
        if self.shapes.is_uniform(access.memory()) {
            return (offset, shape.stride());
        }
        let first = b.apply_int(OpKind::ArithMulI, offset, self.lanes as i64);
        if shape == Shape::Varying { (self.ramp(b, first, 1), None) } else { (first, Some(1)) }
    }

    /// Runs a scalar op for each active lane in turn, as lanes may collide.
    fn lane_by_lane(&self, b: Builder<'c>, op: Op<'c>, operands: &[Value<'c>], mask: Mask<'c>) -> Vec<Value<'c>> {
        let range = [0, self.lanes, 1].map(|bound| b.i32(bound as i64));
        let dynamic = b.context().i64s(&[Type::DYNAMIC]);
        let initial: Vec<_> = self.types(&op.results()).into_iter().map(|ty| b.int(ty, 0)).collect();
        b.for_loop(range, &initial, |b, lane, results| {
            let pick = |b, value: Value<'c>| if value.ty().lanes().is_some() { of_lane(b, value, lane) } else { value };
            let run = |b: Builder<'c>| {
                let operands: Vec<_> = operands.iter().map(|&operand| pick(b, operand)).collect();
                let old = b.copy(op, &operands, &op.result_types()).result(0);
                if !op.result(0).is_used() {
                    return results.to_vec();
                }
                let position = b.convert(OpKind::ArithIndexCast, lane, b.context().index());
                let insert =
                    b.op("vector.insert").operands(&[old, results[0], position]).attr("static_position", dynamic);
                vec![insert.value(results[0].ty())]
            };
            match mask {
                Some(mask) => b.when(pick(b, mask), results, run),
                None => run(b),
            }
        })
    }
}
