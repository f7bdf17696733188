//! Masked loads and stores: contiguous, interleaved, or a gather or scatter.

use std::ops::Range;

use qd_dialect::{Builder, Op, OpBuilder, Type, Value};

use super::groups::{Group, MaskedAccess, Pattern, groups, split_constant};
use crate::cpu::cost::table::CACHE_LINE_BYTES;
use crate::cpu::cost::vector::{can_interleave, is_interleaved};
use crate::llvm::{address, branch};

/// Lowers the masked accesses of a function. Without `cheap_masks`, it avoids masks where it can.
pub fn lower(function: Op, cheap_masks: bool) {
    for group in function.blocks().collect::<Vec<_>>().into_iter().flat_map(|block| groups(block).into_iter().rev()) {
        let (op, _) = group.members[if group.is_store() { group.members.len() - 1 } else { 0 }];
        let (first, pattern) = (group.constants().min().expect("a member"), group.pattern);
        let lanes = Lanes { b: Builder::before(op), op, pattern, first, cheap_masks };
        let span_stride = pattern.stride.filter(|&stride| can_interleave(stride) && !lanes.skips_most(&group, stride));
        if let Some(stride) = span_stride
            && let Some(steps) = lanes.current().prefetch
        {
            lanes.prefetch(stride, steps);
        }
        match (group.is_store(), span_stride) {
            (true, Some(stride)) => lanes.store_span(&group, stride as usize),
            (true, None) => lanes.scatter(&group),
            (false, Some(stride)) => lanes.load_span(&group, stride as usize),
            (false, None) => lanes.gather(&group),
        }
    }
}

pub struct Lanes<'c> {
    pub b: Builder<'c>,
    /// Where the access happens.
    pub op: Op<'c>,
    pub pattern: Pattern<'c>,
    /// The least constant that the group adds to its base.
    pub first: i64,
    pub cheap_masks: bool,
}

impl<'c> Lanes<'c> {
    pub fn element(&self) -> Type<'c> {
        self.pattern.memory.ty().element()
    }

    /// The operands as they are now. A load that they came from may have been replaced since the group was found.
    pub fn current(&self) -> MaskedAccess<'c> {
        MaskedAccess::of(self.op).expect("a member of a group")
    }

    pub fn mask(&self) -> Value<'c> {
        self.current().mask
    }

    pub fn base(&self) -> Value<'c> {
        let offset = self.current().offset;
        split_constant(offset).0.unwrap_or_else(|| self.b.int(offset.ty(), 0))
    }

    /// The address at an offset from the base. The constant goes last, so that the components share the rest.
    pub fn at(&self, start: Value<'c>, offset: Value<'c>, constant: i64) -> Value<'c> {
        let place = address(self.b, start, offset, self.element());
        if constant == 0 { place } else { address(self.b, place, self.b.int(offset.ty(), constant), self.element()) }
    }

    fn start(&self) -> Value<'c> {
        self.at(self.current().memory, self.base(), self.first)
    }

    /// The offset of each lane, without the constant.
    pub fn offsets(&self) -> Value<'c> {
        let (b, base) = (self.b, self.base());
        let Some(stride) = self.pattern.stride else { return base };
        let ty = base.ty().vector(self.pattern.lanes);
        b.add(b.op("vector.broadcast").operands(&[base]).value(ty), b.constant(ty, ty.lanes_attr(|lane| lane * stride)))
    }

    /// Picks lanes of two vectors of one type.
    pub fn shuffle(&self, vectors: [Value<'c>; 2], picks: impl Iterator<Item = usize>) -> Value<'c> {
        let picks: Vec<_> = picks.map(|pick| pick as i32).collect();
        let op = self.b.op("llvm.shufflevector").operands(&vectors).attr("mask", self.b.context().i32s(&picks));
        op.value(vectors[0].ty().element().vector(picks.len()))
    }

    /// The mask of a part of a span: the wanted positions of each active lane.
    fn spread_mask(
        &self,
        b: Builder<'c>,
        stride: usize,
        part: Range<usize>,
        is_wanted: impl Fn(i64) -> bool,
    ) -> Value<'c> {
        let (mask, lanes) = (self.mask(), self.pattern.lanes);
        let pick = |at: usize| if is_wanted(self.first + (at % stride) as i64) { at / stride } else { lanes };
        Self { b, ..*self }.shuffle([mask, b.int(mask.ty(), 0)], part.map(pick))
    }

    pub fn access<'n>(&self, b: Builder<'c>, name: &'n str, operands: &[Value<'c>]) -> OpBuilder<'c, 'n> {
        let width = if name.contains("masked") { 32 } else { 64 };
        b.op(name).operands(operands).attr("alignment", b.context().int(width).int_attr(self.element().bytes()))
    }

    pub fn across_mask(&self, how: &str) -> Value<'c> {
        let kind = self.b.context().parse_attr(&format!("#vector.kind<{how}>"));
        self.b.op("vector.reduction").operands(&[self.mask()]).attr("kind", kind).value(self.b.context().int(1))
    }

    /// Into the second-level cache, as the rows of a batch compete for few sets of the first. A prefetch never faults.
    fn prefetch(&self, stride: i64, steps: i64) {
        let (span, number) = (stride * self.pattern.lanes as i64, |value| self.b.context().int(32).int_attr(value));
        for at in (steps * span..(steps + 1) * span).step_by((CACHE_LINE_BYTES / self.element().bytes()) as usize) {
            let prefetch = self.b.op("llvm.intr.prefetch").operands(&[self.at(
                self.current().memory,
                self.base(),
                self.first + at,
            )]);
            prefetch.attr("rw", number(0)).attr("hint", number(2)).attr("cache", number(1)).build();
        }
    }

    /// Whether an access for each lane is quicker than one of the whole span, much of which would be masked off.
    fn skips_most(&self, group: &Group<'c>, stride: i64) -> bool {
        let (members, lanes) = (group.members.len() as i64, self.pattern.lanes as i64);
        if group.is_store() {
            // A masked store in microcode takes longer than a store for each lane.
            let has_dear_gaps = members < stride && !self.cheap_masks && self.pattern.mask.is_none();
            return has_dear_gaps || (!is_interleaved(stride) && 2 * members <= stride);
        }
        let row = group.constants().max().expect("a member") - self.first + 1;
        let least_stride = if self.cheap_masks { lanes } else { lanes / 2 };
        stride > least_stride && 2 * row <= stride && row <= lanes
    }

    fn load_span(&self, group: &Group<'c>, stride: usize) {
        let (b, lanes, last) = (self.b, self.pattern.lanes, group.constants().max().expect("a member"));
        let span = self.element().vector(lanes * stride);
        let all = if self.pattern.mask.is_none() && (last - self.first) as usize + 1 == stride {
            self.access(b, "llvm.load", &[self.start()]).value(span)
        } else {
            // The other lanes get no value. LLVM would turn zeros into a mix that it cannot always select for AVX2.
            let operands = [self.start(), self.spread_mask(b, stride, 0..lanes * stride, |constant| constant <= last)];
            let loaded = self.access(b, "llvm.intr.masked.load", &operands).value(span);
            b.op("llvm.freeze").operands(&[loaded]).value(span)
        };
        let positions = group.constants().map(|constant| (constant - self.first) as usize);
        let parts = self.deinterleave(all, stride, positions);
        group.members.iter().zip(parts).for_each(|((op, _), part)| op.replace_with(&[part]));
    }

    fn store_span(&self, group: &Group<'c>, stride: usize) {
        let lanes = self.pattern.lanes;
        let place = |start: usize| self.at(self.current().memory, self.base(), self.first + start as i64);
        let component = |&(store, constant): &(Op<'c>, i64)| ((constant - self.first) as usize, store.operand(0));
        let components: Vec<_> = group.members.iter().map(component).collect();
        let pieces: Vec<_> = (0..)
            .step_by(lanes)
            .zip(self.interleave(&components, stride))
            .map(|(start, values)| (start, values, place(start)))
            .collect();
        let plain = |b| {
            pieces.iter().for_each(|&(_, values, place)| _ = self.access(b, "llvm.store", &[values, place]).build())
        };
        let masked = |b| {
            for &(start, values, place) in &pieces {
                let mask = self.spread_mask(b, stride, start..start + lanes, |wanted| {
                    group.constants().any(|constant| constant == wanted)
                });
                self.access(b, "llvm.intr.masked.store", &[values, place, mask]).build();
            }
        };
        match self.pattern.mask {
            _ if group.members.len() < stride => masked(self.b),
            None => plain(self.b),
            // Spreading a mask over several registers is dear on any processor.
            Some(_) if self.cheap_masks && stride == 1 => masked(self.b),
            Some(_) => self.by_whether_full(plain, masked),
        }
        group.members.iter().for_each(|member| member.0.erase());
    }

    /// Branches on whether every lane is active.
    fn by_whether_full(&self, full: impl FnOnce(Builder<'c>), partial: impl FnOnce(Builder<'c>)) {
        let (is_full, start) = (self.across_mask("and"), self.op.block());
        let (b, done) = (Builder::at_end(start, self.op.location()), self.op.split_block());
        let sides = [(); 2].map(|()| start.region().add_block(&[]));
        let weights = b.context().i32s(&[15, 1]);
        branch(b, is_full, sides.map(|side| (side, &[][..]))).set_attr("branch_weights", weights);
        full(b.append_to(sides[0]));
        partial(b.append_to(sides[1]));
        sides.into_iter().for_each(|side| _ = b.append_to(side).op("cf.br").successors(&[done]).build());
    }

    fn scatter(&self, group: &Group<'c>) {
        let (memory, offsets, mask) = (self.current().memory, self.offsets(), self.mask());
        for &(store, constant) in &group.members {
            let operands = [store.operand(0), self.at(memory, offsets, constant), mask];
            self.access(self.b, "llvm.intr.masked.scatter", &operands).build();
        }
        group.members.iter().for_each(|member| member.0.erase());
    }
}
