//! Finds the masked accesses that can be made as one: the components of neighbouring vectors or matrices.

use qd_dialect::{Block, Op, Value};

/// Whether lanes this far apart are best reached by contiguous accesses and shuffles.
pub fn is_interleaved(stride: i64) -> bool {
    (1..=16).contains(&stride)
}

/// A value as another plus a constant, which is too small for the sum to have wrapped around to a valid offset.
pub fn split_constant(mut value: Value) -> (Value, i64) {
    let mut total = 0;
    while let Some(sum) = value.defined_by("arith.addi")
        && let Some(constant) = sum.operand(1).as_int().filter(|constant| (-1 << 24..1 << 24).contains(constant))
    {
        (value, total) = (sum.operand(0), total + constant);
    }
    (value, total)
}

/// What the accesses of a group have in common.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Pattern<'c> {
    pub memory: Value<'c>,
    pub base: Value<'c>,
    /// `None` if every lane is active.
    pub mask: Option<Value<'c>>,
    pub stride: Option<i64>,
    pub lanes: usize,
}

/// Loads happen at the first of their group, and stores at the last.
pub struct Group<'c> {
    pub pattern: Pattern<'c>,
    /// Each op, and the constant that it adds to the base. They lie within one stride.
    pub members: Vec<(Op<'c>, i64)>,
    /// For loads, the constants of the stores that happen after the first.
    overwritten: Vec<i64>,
}

impl<'c> Group<'c> {
    pub fn is_store(&self) -> bool {
        self.members[0].0.is("qd.masked_store")
    }

    pub fn constants(&self) -> impl Iterator<Item = i64> + Clone {
        self.members.iter().map(|member| member.1)
    }

    /// Whether an access with a group's pattern may touch what one with any of these constants does.
    fn collides(&self, constant: i64, mut others: impl Iterator<Item = i64>) -> bool {
        let stride = self.pattern.stride.filter(|&stride| is_interleaved(stride));
        others.any(|other| stride.is_none_or(|stride| (other - constant) % stride == 0))
    }

    fn has_room_for(&self, pattern: Pattern<'c>, constant: i64) -> bool {
        let stride = pattern.stride.filter(|&stride| is_interleaved(stride)).unwrap_or(0);
        self.pattern == pattern && self.constants().all(|other| other != constant && (other - constant).abs() < stride)
    }
}

/// Every masked access of a block is in one group. Stores come in program order.
pub fn groups(block: Block) -> Vec<Group> {
    let (mut groups, mut loads, mut store): (Vec<Group>, Vec<usize>, Option<usize>) = Default::default();
    for op in block.ops() {
        let first = match op.name() {
            "qd.masked_load" => 0,
            "qd.masked_store" => 1,
            _ if op.is_pure() => continue,
            name => {
                store = None;
                loads.retain(|_| name == "qd.load");
                continue;
            }
        };
        let ((base, constant), mask) = (split_constant(op.operand(first + 1)), op.operand(first + 2));
        let pattern = Pattern {
            memory: op.operand(first),
            base,
            mask: mask.as_int().is_none_or(|all| all == 0).then_some(mask),
            stride: op.has("stride").then(|| op.int("stride")),
            lanes: mask.ty().lanes().expect("a mask"),
        };
        let joined = if first == 0 {
            store.take_if(|&mut at| {
                groups[at].pattern != pattern || groups[at].collides(constant, groups[at].constants())
            });
            let suits = |group: &Group<'_>| !group.collides(constant, group.overwritten.iter().copied());
            loads
                .iter()
                .rev()
                .take(8)
                .copied()
                .find(|&at| groups[at].has_room_for(pattern, constant) && suits(&groups[at]))
        } else {
            loads.retain(|&at| groups[at].pattern == pattern);
            loads.iter().for_each(|&at| groups[at].overwritten.push(constant));
            store.filter(|&at| groups[at].has_room_for(pattern, constant))
        };
        match joined {
            Some(at) => groups[at].members.push((op, constant)),
            None => {
                let overwritten = store.map(|at| groups[at].constants().collect()).unwrap_or_default();
                if first == 0 {
                    loads.push(groups.len())
                } else {
                    store = Some(groups.len())
                }
                groups.push(Group { pattern, members: vec![(op, constant)], overwritten });
            }
        }
    }
    groups
}
