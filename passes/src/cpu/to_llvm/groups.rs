//! Finds the masked accesses that can be made as one: the components of neighbouring vectors or matrices.

use qd_dialect::{Block, Op, OpKind, TypedOp, Value};

use crate::analysis::affine;
use crate::cpu::cost::vector::can_interleave;

/// How many of the latest groups a load may join, which keeps the search linear in the length of a block.
const LOOK_BACK: usize = 8;

/// A value as another, if any, plus a constant, which is too small for the sum to have wrapped around to a valid offset.
pub fn split_constant(value: Value) -> (Option<Value>, i64) {
    match value.as_int().filter(|_| value.ty().lanes().is_none()) {
        Some(constant) => (None, constant),
        None => {
            let (base, constant) = affine::split_constant(value, -1 << 24..1 << 24);
            (Some(base), constant)
        }
    }
}

/// A `qd.masked_load` or a `qd.masked_store`, with its operands as they are now.
#[derive(Clone, Copy)]
pub struct MaskedAccess<'c> {
    pub memory: Value<'c>,
    pub offset: Value<'c>,
    pub mask: Value<'c>,
    stride: Option<i64>,
    pub prefetch: Option<i64>,
}

impl<'c> MaskedAccess<'c> {
    pub fn of(op: Op<'c>) -> Option<Self> {
        let (memory, offset, mask, stride, prefetch) = match op.typed() {
            TypedOp::QdMaskedLoad(load) => (load.memory(), load.offset(), load.mask(), load.stride(), load.prefetch()),
            TypedOp::QdMaskedStore(store) => {
                (store.memory(), store.offset(), store.mask(), store.stride(), store.prefetch())
            }
            _ => return None,
        };
        Some(Self { memory, offset, mask, stride, prefetch })
    }

    /// What it may have in common with others, and the constant that it adds to their base.
    fn pattern(self) -> (Pattern<'c>, i64) {
        let (base, constant) = split_constant(self.offset);
        let mask = self.mask.as_int().is_none_or(|all| all == 0).then_some(self.mask);
        let lanes = self.mask.ty().lanes().expect("a mask");
        (Pattern { memory: self.memory, base, mask, stride: self.stride, lanes }, constant)
    }
}

/// What the accesses of a group have in common.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Pattern<'c> {
    pub memory: Value<'c>,
    pub base: Option<Value<'c>>,
    /// `None` if every lane is active.
    pub mask: Option<Value<'c>>,
    pub stride: Option<i64>,
    pub lanes: usize,
}

/// Loads happen at the first of their group, and stores at the last.
pub struct Group<'c> {
    pub pattern: Pattern<'c>,
    /// Each op, and the constant that it adds to the base. They lie within one stride, or within one row of a gather.
    pub members: Vec<(Op<'c>, i64)>,
    /// For loads, the constants of the stores that happen after the first.
    overwritten: Vec<i64>,
}

impl<'c> Group<'c> {
    pub fn is_store(&self) -> bool {
        self.members[0].0.is(OpKind::QdMaskedStore)
    }

    pub fn constants(&self) -> impl Iterator<Item = i64> + Clone {
        self.members.iter().map(|member| member.1)
    }

    /// Whether an access with a group's pattern may touch what one with any of these constants does.
    fn collides(&self, constant: i64, mut others: impl Iterator<Item = i64>) -> bool {
        let stride = self.pattern.stride.filter(|&stride| can_interleave(stride));
        others.any(|other| stride.is_none_or(|stride| (other - constant) % stride == 0))
    }

    fn has_room_for(&self, pattern: Pattern<'c>, constant: i64) -> bool {
        let span = match pattern.stride.filter(|&stride| can_interleave(stride)) {
            Some(stride) => stride,
            None if self.is_store() => 0,
            // Each lane reads a row, and the rows are transposed.
            None => pattern.lanes as i64,
        };
        self.pattern == pattern && self.constants().all(|other| other != constant && (other - constant).abs() < span)
    }
}

/// Every masked access of a block is in one group. Stores come in program order.
pub fn groups(block: Block) -> Vec<Group> {
    let mut grouping = Grouping::default();
    for op in block.ops() {
        match MaskedAccess::of(op).map(MaskedAccess::pattern) {
            Some((pattern, constant)) if op.is(OpKind::QdMaskedLoad) => grouping.add_load(op, pattern, constant),
            Some((pattern, constant)) => grouping.add_store(op, pattern, constant),
            None if op.is_pure() => {}
            // No store may sink past an op that reads, and no load may rise past one that writes.
            None => {
                grouping.open_store = None;
                grouping.open_loads.retain(|_| op.is(OpKind::QdLoad));
            }
        }
    }
    grouping.groups
}

/// A load that joins a group moves up to its first member, and a store that joins one moves the others down to itself.
/// So a group stays open only while nothing in between could tell.
#[derive(Default)]
struct Grouping<'c> {
    groups: Vec<Group<'c>>,
    /// Positions in `groups`.
    open_loads: Vec<usize>,
    open_store: Option<usize>,
}

impl<'c> Grouping<'c> {
    fn add_load(&mut self, op: Op<'c>, pattern: Pattern<'c>, constant: i64) {
        let may_read_from =
            |stores: &Group<'c>| stores.pattern != pattern || stores.collides(constant, stores.constants());
        self.open_store.take_if(|&mut at| may_read_from(&self.groups[at]));
        let can_join = |loads: &Group<'c>| {
            loads.has_room_for(pattern, constant) && !loads.collides(constant, loads.overwritten.iter().copied())
        };
        match self.open_loads.iter().rev().take(LOOK_BACK).find(|&&at| can_join(&self.groups[at])) {
            Some(&at) => self.groups[at].members.push((op, constant)),
            None => {
                self.open_loads.push(self.groups.len());
                self.start_group(op, pattern, constant);
            }
        }
    }

    fn add_store(&mut self, op: Op<'c>, pattern: Pattern<'c>, constant: i64) {
        // A store with another pattern could be to any place that the loads read.
        self.open_loads.retain(|&at| self.groups[at].pattern == pattern);
        self.open_loads.iter().for_each(|&at| self.groups[at].overwritten.push(constant));
        match self.open_store.filter(|&at| self.groups[at].has_room_for(pattern, constant)) {
            Some(at) => self.groups[at].members.push((op, constant)),
            None => {
                self.start_group(op, pattern, constant);
                self.open_store = Some(self.groups.len() - 1);
            }
        }
    }

    fn start_group(&mut self, op: Op<'c>, pattern: Pattern<'c>, constant: i64) {
        // The stores of an open group may yet sink below this op.
        let overwritten = self.open_store.map(|at| self.groups[at].constants().collect()).unwrap_or_default();
        self.groups.push(Group { pattern, members: vec![(op, constant)], overwritten });
    }
}
