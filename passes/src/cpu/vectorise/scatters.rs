//! Additions to a thread's private copy. Lanes may collide, so one loop over the lanes makes all those of a block.
//!
//! The loop only adds to such a copy, so its additions may wait until the end of their block, and go in any order. Those
//! to neighbouring scalars, such as the components of a grid's node, become one addition of a short row.

use qd_dialect::OpKind::{ArithAddI, ArithIndexCast, ArithMulI};
use qd_dialect::{Access, Builder, MemoryKind, Type, Update, Value, qd};

use super::widen::{Mask, Widener};
use crate::analysis::rows::{self, Row};

/// The terms and the offsets of a row for every lane, on the stack.
struct Spilled<'c> {
    memory: Value<'c>,
    offsets: Value<'c>,
    /// From the offsets to the start of this row.
    constant: i64,
    terms: Value<'c>,
    length: usize,
}

impl<'c> Widener<'_, 'c> {
    pub fn add_to_copies(&mut self, b: Builder<'c>, additions: &[Access<'c>], mask: Mask<'c>) {
        if additions.is_empty() {
            return;
        }
        let mut spilled = Vec::new();
        for neighbourhood in rows::neighbourhoods(additions) {
            let offsets = self.spill(b, &[neighbourhood.first.indices()[0]].map(|index| vec![index]));
            for Row { constant, scalars } in neighbourhood.rows {
                let terms = |additions: &Vec<Access<'c>>| additions.iter().map(|one| one.values()[0]).collect();
                let terms: Vec<_> = scalars.iter().map(terms).collect();
                let memory = self.scalars.get(neighbourhood.first.memory());
                spilled.push(Spilled { memory, offsets, constant, terms: self.spill(b, &terms), length: terms.len() });
            }
        }
        b.for_loop([0, self.lanes, 1].map(|bound| b.i32(bound as i64)), &[], |b, lane, _| {
            let add_rows = |b| spilled.iter().for_each(|row| add_row(b, row, lane));
            match mask {
                Some(mask) => b.if_then(of_lane(b, mask, lane), add_rows),
                None => add_rows(b),
            }
            Vec::new()
        });
    }

    /// Puts the sum of each list on the stack, with those of one lane side by side.
    fn spill(&mut self, b: Builder<'c>, lists: &[Vec<Value<'c>>]) -> Value<'c> {
        let sum = |list: &Vec<Value<'c>>| self.vectors(list).into_iter().reduce(|x, y| b.update(Update::Add, x, y));
        let sums: Vec<_> = lists.iter().filter_map(sum).collect();
        let room = b.local(lists[0][0].ty().memory(MemoryKind::Buffer, &[(self.lanes * lists.len()) as i64]));
        let all = self.explicit(b, None);
        for (sum, position) in sums.into_iter().zip(0..) {
            qd::MaskedStoreOp::create(b, sum, room, b.i32(position), all).set_stride(Some(lists.len() as i64));
        }
        room
    }
}

/// One lane of a vector.
pub fn of_lane<'c>(b: Builder<'c>, vector: Value<'c>, lane: Value<'c>) -> Value<'c> {
    let position = b.convert(ArithIndexCast, lane, b.context().index());
    let extract = b.op("vector.extract").operands(&[vector, position]);
    extract.attr("static_position", b.context().i64s(&[Type::DYNAMIC])).value(vector.ty().element())
}

fn add_row<'c>(b: Builder<'c>, row: &Spilled<'c>, lane: Value<'c>) {
    let offset = b.load(row.offsets, &[lane]);
    let place = b.apply_nsw(ArithAddI, offset, b.int(offset.ty(), row.constant));
    let own = b.apply_nsw(ArithMulI, lane, b.i32(row.length as i64));
    if row.length == 1 {
        let sum = b.update(Update::Add, b.load(row.memory, &[place]), b.load(row.terms, &[own]));
        return b.store(sum, row.memory, &[place]);
    }
    let (ty, all) = (row.memory.ty().element().vector(row.length), b.int(b.context().int(1).vector(row.length), 1));
    let load = |memory, offset| qd::MaskedLoadOp::create(b, ty, memory, offset, all).set_stride(Some(1)).result();
    let sum = b.update(Update::Add, load(row.memory, place), load(row.terms, own));
    qd::MaskedStoreOp::create(b, sum, row.memory, place, all).set_stride(Some(1));
}
