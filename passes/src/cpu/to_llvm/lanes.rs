//! Masked loads and stores: contiguous, interleaved, or a gather or scatter.

use qd_dialect::{Builder, Op, Value};

use super::address;

/// Whether lanes this far apart are best reached by contiguous accesses and a shuffle.
pub fn is_interleaved(stride: i64) -> bool {
    (1..=9).contains(&stride)
}

struct Lanes<'c> {
    b: Builder<'c>,
    memory: Value<'c>,
    offset: Value<'c>,
    mask: Value<'c>,
    stride: Option<i64>,
    count: i32,
}

impl<'c> Lanes<'c> {
    /// `first` is the position of the memory among the operands.
    fn of(b: Builder<'c>, op: Op<'c>, first: usize) -> Self {
        let [memory, offset, mask] = [0, 1, 2].map(|position| op.operand(first + position));
        let count = mask.ty().lanes().expect("a mask") as i32;
        Self { b, memory, offset, mask, stride: op.has("stride").then(|| op.int("stride")), count }
    }

    fn interleaved(&self) -> Option<i32> {
        self.stride.filter(|&stride| is_interleaved(stride)).map(|stride| stride as i32)
    }

    fn is_full(&self) -> bool {
        self.stride == Some(1) && self.mask.as_int().is_some_and(|all| all != 0)
    }

    fn start(&self) -> Value<'c> {
        address(self.b, self.memory, self.offset, self.memory.ty().element())
    }

    fn pointers(&self) -> Value<'c> {
        let Some(stride) = self.stride else { return self.start() };
        let steps = self.b.context().int(32).vector(self.count as usize);
        let steps = self.b.constant(steps, steps.lanes_attr(|lane| lane * stride));
        address(self.b, self.start(), steps, self.memory.ty().element())
    }

    /// Picks lanes of a vector. The number `count` or more picks a zero.
    fn shuffle(&self, vector: Value<'c>, picks: &[i32]) -> Value<'c> {
        let b = self.b;
        let op =
            b.op("llvm.shufflevector").operands(&[vector, b.int(vector.ty(), 0)]).attr("mask", b.context().i32s(picks));
        op.value(vector.ty().element().vector(picks.len()))
    }

    /// Puts the lanes `stride` apart, with zeros between.
    fn spread(&self, vector: Value<'c>, stride: i32) -> Value<'c> {
        let pick = |at: i32| if at % stride == 0 { at / stride } else { self.count };
        if stride == 1 { vector } else { self.shuffle(vector, &(0..self.count * stride).map(pick).collect::<Vec<_>>()) }
    }

    fn access<'n>(&self, name: &'n str, operands: &[Value<'c>]) -> qd_dialect::OpBuilder<'c, 'n> {
        let width = if name.contains("masked") { 32 } else { 64 };
        let alignment = self.b.context().int(width).int_attr(self.memory.ty().bytes());
        self.b.op(name).operands(operands).attr("alignment", alignment)
    }
}

pub fn load<'c>(b: Builder<'c>, op: Op<'c>) -> Value<'c> {
    let (lanes, ty) = (Lanes::of(b, op, 0), op.result(0).ty());
    if lanes.is_full() {
        return lanes.access("llvm.load", &[lanes.start()]).value(ty);
    }
    let Some(stride) = lanes.interleaved() else {
        return lanes.access("llvm.intr.masked.gather", &[lanes.pointers(), lanes.mask, b.int(ty, 0)]).value(ty);
    };
    let span = ty.element().vector((lanes.count * stride) as usize);
    let operands = [lanes.start(), lanes.spread(lanes.mask, stride), b.int(span, 0)];
    let all = lanes.access("llvm.intr.masked.load", &operands).value(span);
    if stride == 1 { all } else { lanes.shuffle(all, &(0..lanes.count).map(|lane| lane * stride).collect::<Vec<_>>()) }
}

pub fn store<'c>(b: Builder<'c>, op: Op<'c>) {
    let (lanes, value) = (Lanes::of(b, op, 1), op.operand(0));
    match lanes.interleaved() {
        _ if lanes.is_full() => lanes.access("llvm.store", &[value, lanes.start()]),
        Some(stride) => {
            let operands = [lanes.spread(value, stride), lanes.start(), lanes.spread(lanes.mask, stride)];
            lanes.access("llvm.intr.masked.store", &operands)
        }
        None => lanes.access("llvm.intr.masked.scatter", &[value, lanes.pointers(), lanes.mask]),
    }
    .build();
}
