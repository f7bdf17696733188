//! Loads whose lanes are far apart. Neighbouring components are read as a short row for each lane, and then transposed.

use qd_dialect::{Compare, Value};

use super::frame::prologue;
use super::groups::Group;
use super::lanes::Lanes;
use crate::llvm::{address, allocate};

impl<'c> Lanes<'c> {
    pub fn gather(&self, group: &Group<'c>) {
        let (b, ty) = (self.b, self.op.result(0).ty());
        if group.members.len() == 1 && self.cheap_masks {
            let pointers = self.at(self.current().memory, self.offsets(), self.first);
            let gather = self.access(b, "llvm.intr.masked.gather", &[pointers, self.mask(), b.int(ty, 0)]);
            return self.op.replace_with(&[gather.value(ty)]);
        }
        // What lies between two components that a lane reads is in the same array, so reading that too is harmless.
        let length = (group.constants().max().expect("a member") - self.first) as usize + 1;
        let start_of_row = self.row_starts(length);
        let rows = (0..self.pattern.lanes as i64).map(|lane| self.load_row(start_of_row(lane), length));
        let packed = self.pack(rows.collect());
        let columns: Vec<_> =
            group.constants().map(|constant| self.column(packed.clone(), (constant - self.first) as usize)).collect();
        group.members.iter().zip(columns).for_each(|((op, _), column)| op.replace_with(&[column]));
    }

    /// Gives the address of a lane's row. An inactive lane gets the start of the array, which some active lane shows to be
    /// long enough, or else room on the stack.
    fn row_starts(&self, length: usize) -> Box<dyn Fn(i64) -> Value<'c> + '_> {
        let (b, memory) = (self.b, self.current().memory);
        let (start, offsets) = match (self.pattern.mask, self.pattern.stride) {
            (None, Some(stride)) => {
                return Box::new(move |lane| self.at(memory, self.base(), self.first + lane * stride));
            }
            (None, None) => (memory, self.offsets()),
            (Some(_), _) => {
                let spare = allocate(prologue(self.op), self.element(), length as i64, 0);
                let start =
                    b.op("llvm.select").operands(&[self.across_mask("or"), memory, spare]).value(b.context().pointer());
                let offsets = self.offsets();
                (start, b.select(self.mask(), offsets, b.int(offsets.ty(), -self.first)))
            }
        };
        // Through the stack, as a load is quicker than an extraction. Were it not volatile, LLVM would make it one again.
        let (offset_type, room) = (offsets.ty().element(), allocate(prologue(self.op), offsets.ty(), 1, 0));
        b.emit("llvm.store", &[offsets, room]);
        Box::new(move |lane| {
            let load = b.op("llvm.load").operands(&[address(b, room, b.i32(lane), offset_type)]);
            self.at(start, load.flag("volatile_", true).value(offset_type), self.first)
        })
    }

    /// A row, padded to a power of two.
    fn load_row(&self, start: Value<'c>, length: usize) -> Value<'c> {
        let (b, padded) = (self.b, length.next_power_of_two());
        if padded > length && self.cheap_masks {
            let flags = b.context().int(32).vector(padded);
            let mask = b.compare_int(Compare::Lt, b.constant(flags, flags.lanes_attr(|at| at)), length as i64);
            return self.access(b, "llvm.intr.masked.load", &[start, mask]).value(self.element().vector(padded));
        }
        let row = self.access(b, "llvm.load", &[start]).value(self.element().vector(length));
        if padded == length {
            row
        } else {
            self.shuffle([row; 2], (0..padded).map(|at| if at < length { at } else { ANY_LANE }))
        }
    }

    /// Joins the rows, in order, into vectors with as many elements as there are lanes.
    fn pack(&self, mut parts: Vec<Value<'c>>) -> Vec<Value<'c>> {
        while let Some(length) = parts[0].ty().lanes().filter(|&length| length < self.pattern.lanes) {
            parts = parts.chunks(2).map(|pair| self.shuffle([pair[0], pair[1]], 0..2 * length)).collect();
        }
        parts
    }

    /// One element of each row. Each round keeps the even or the odd elements, as the next bit of the position says.
    ///
    /// Columns whose positions end in the same bits build the same first rounds, which LLVM merges.
    fn column(&self, mut parts: Vec<Value<'c>>, mut position: usize) -> Value<'c> {
        while parts.len() > 1 {
            let picks = (0..self.pattern.lanes).map(|lane| 2 * lane + position % 2);
            parts = parts.chunks(2).map(|pair| self.shuffle([pair[0], pair[1]], picks.clone())).collect();
            position /= 2;
        }
        parts[0]
    }
}

/// In a shuffle, an element whose value does not matter. It is LLVM's -1.
const ANY_LANE: usize = usize::MAX;
