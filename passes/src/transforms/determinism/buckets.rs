//! Applies the updates of a batch on many threads, and still each place gets its own in the order of the indices.
//!
//! The batch is cut into `n` segments, and places are hashed into `n` buckets. A thread for each segment replays its
//! iterations, and appends each update to a linked list of its own for that bucket. Then a thread for each bucket walks
//! its `n` lists in the order of the segments. No two threads touch the same list or the same place.

use qd_dialect::OpKind::*;
use qd_dialect::{Access, Builder, Compare, Mapping, Type, Update, Value};

use super::effects::may_alias;
use super::ordered_part::{OrderedPart, is_blind_update, trips_around};
use super::workspace::{Table, Workspace};
use crate::analysis::alias::{StridedArrays, origin};
use crate::support::parallel_loops::in_parallel;

/// `n` is about the square root of the number of updates, so that there are no more lists than updates, up to 2 to this.
const MOST_SIDE_BITS: i64 = 10;
/// Few threads have long jobs, so small blocks spread them over more of a GPU.
const THREADS_PER_BLOCK: i64 = 32;
/// 2³² over the golden ratio, for Knuth's multiplicative hash.
const HASH_MULTIPLIER: i64 = 0x9e37_79b9_u32 as i32 as i64;

/// What an ordered part updates, if it does nothing else.
pub struct Updates<'c> {
    /// An entry names its target by the position here.
    targets: Vec<(Value<'c>, Update)>,
    per_iteration: i64,
    /// The type of an entry's indices and of its value's bits: wide enough for all.
    index: Type<'c>,
    word: Type<'c>,
    rank: usize,
}

impl<'c> Updates<'c> {
    pub fn of(part: &OrderedPart<'c>) -> Option<Self> {
        let accesses =
            part.ops().map(|op| Access::of(op).filter(|_| is_blind_update(op))).collect::<Option<Vec<_>>>()?;
        let mut targets = Vec::new();
        for access in &accesses {
            let target = (access.memory(), access.update()?);
            targets.extend((!targets.contains(&target)).then_some(target));
        }
        // A place must have only one name, or its updates could be in two buckets.
        let (parallel, strided) = (*part.parallel, StridedArrays::of(part.parallel.module()));
        for &(memory, _) in &targets {
            let is_alias =
                |&(other, _): &(Value<'c>, _)| other != memory && may_alias(origin(memory), origin(other), parallel);
            if strided.contains(memory) || targets.iter().any(is_alias) {
                return None;
            }
        }
        let widest =
            |values: Vec<Value>| parallel.context().int(values.iter().fold(32, |bits, v| v.ty().bits().max(bits)));
        Some(Self {
            rank: accesses.iter().map(|access| access.indices().len()).max()?,
            per_iteration: accesses.iter().map(|access| trips_around(access.op).expect("frames") as i64).sum(),
            index: widest(accesses.iter().flat_map(|access| access.indices()).collect()),
            word: widest(accesses.iter().flat_map(|access| access.values()).collect()),
            targets,
        })
    }

    pub fn bytes_per_iteration(&self) -> i64 {
        // An entry also has its target and a link, and may have a list's two words.
        self.per_iteration * (self.rank as i64 * self.index.bytes() + self.word.bytes() + 16)
    }

    pub fn lay_out(self, capacity: i64, workspace: &mut Workspace) -> Buckets<'c> {
        let (entries, link) = ((capacity * self.per_iteration).max(1), self.word.context().int(32));
        let lists = entries.min(1 << (2 * MOST_SIDE_BITS));
        Buckets {
            lists,
            last: workspace.table(link, &[lists]),
            next: workspace.table(link, &[lists + entries]),
            target: workspace.table(link, &[entries]),
            indices: (0..self.rank).map(|_| workspace.table(self.index, &[entries])).collect(),
            value: workspace.table(self.word, &[entries]),
            updates: self,
        }
    }
}

/// The nodes of the lists are numbered. The first `lists` are their heads, and the entries follow. A link of 0 ends a list.
pub struct Buckets<'c> {
    updates: Updates<'c>,
    lists: i64,
    last: Table<'c>,
    next: Table<'c>,
    target: Table<'c>,
    indices: Vec<Table<'c>>,
    value: Table<'c>,
}

/// In each method, `count` is the number of iterations in the batch.
impl<'c> Buckets<'c> {
    /// The logarithm of `n`, and `n`.
    fn side(&self, b: Builder<'c>, count: Value<'c>) -> (Value<'c>, Value<'c>) {
        let entries = b.apply_int(ArithOrI, b.apply_int(ArithMulI, count, self.updates.per_iteration), 1);
        let logarithm = b.sub(b.i32(31), b.apply(MathCountLeadingZeros, &[entries]));
        let bits = b.apply_int(ArithMinUI, b.apply_int(ArithShRUI, logarithm, 1), MOST_SIDE_BITS);
        (bits, b.apply(ArithShLI, &[b.i32(1), bits]))
    }

    pub fn clear(&self, b: Builder<'c>, count: Value<'c>) {
        let (_, side) = self.side(b, count);
        in_parallel(b, &[b.mul(side, side)], |b, at| {
            let list = at[0];
            self.last.store(b, list, &[list]);
            self.next.store(b, b.i32(0), &[list]);
        });
    }

    /// `replay` builds the ordered part of the iteration at a position. `mapping` says what it uses for each memory.
    pub fn fill(
        &self,
        b: Builder<'c>,
        count: Value<'c>,
        mapping: &mut Mapping<'c>,
        replay: impl FnOnce(Builder<'c>, Value<'c>, &mut Mapping<'c>),
    ) {
        let (bits, side) = self.side(b, count);
        let length = b.apply(ArithShRUI, &[b.add(count, b.apply_int(ArithSubI, side, 1)), bits]);
        let parallel = in_parallel(b, &[side], |b, at| {
            let segment = at[0];
            let (first, free) = (b.min(b.mul(segment, length), count), b.variable(count.ty()));
            b.store(b.apply_int(ArithMulI, first, self.updates.per_iteration), free, &[]);
            b.for_loop([first, b.min(b.add(first, length), count), b.i32(1)], &[], |b, position, _| {
                replay(b, position, mapping);
                Vec::new()
            });
            let inside = b.block().parent().expect("the parallel loop");
            for access in Access::all_in(inside).into_iter().filter(|access| access.is_atomic()) {
                let is_target =
                    |&(memory, update): &_| (mapping.get(memory), Some(update)) == (access.memory(), access.update());
                let target = self.updates.targets.iter().position(is_target).expect("a target");
                let b = Builder::before(access.op);
                let entry = b.load(free, &[]);
                b.store(b.apply_int(ArithAddI, entry, 1), free, &[]);
                self.write_entry(b, entry, target, access);
                self.append(b, b.add(b.mul(segment, side), bucket_of(b, access, bits)), entry);
                access.op.erase();
            }
        });
        parallel.set_block_dim(Some(THREADS_PER_BLOCK));
    }

    fn write_entry(&self, b: Builder<'c>, entry: Value<'c>, target: usize, access: Access<'c>) {
        self.target.store(b, b.i32(target as i64), &[entry]);
        for (table, index) in self.indices.iter().zip(access.indices()) {
            table.store(b, b.resize(index, self.updates.index.bits(), true), &[entry]);
        }
        self.value.store(b, b.to_bits(access.values()[0], self.updates.word.bits()), &[entry]);
    }

    fn append(&self, b: Builder<'c>, list: Value<'c>, entry: Value<'c>) {
        let node = b.apply_int(ArithAddI, entry, self.lists);
        self.next.store(b, b.i32(0), &[node]);
        self.next.store(b, node, &[self.last.load(b, &[list])]);
        self.last.store(b, node, &[list]);
    }

    pub fn apply(&self, b: Builder<'c>, count: Value<'c>, mapping: &Mapping<'c>) {
        let (_, side) = self.side(b, count);
        let parallel = in_parallel(b, &[side], |b, at| {
            let bucket = at[0];
            b.for_loop([b.i32(0), side, b.i32(1)], &[], |b, segment, _| {
                let first = self.next.load(b, &[b.add(b.mul(segment, side), bucket)]);
                let is_entry =
                    |b: Builder<'c>, node: &[Value<'c>]| (b.compare_int(Compare::Ne, node[0], 0), node.to_vec());
                b.while_loop(&[first], &[first.ty()], is_entry, |b, node| {
                    self.apply_entry(b, b.apply_int(ArithSubI, node[0], self.lists), mapping);
                    vec![self.next.load(b, node)]
                });
                Vec::new()
            });
        });
        parallel.set_block_dim(Some(THREADS_PER_BLOCK));
    }

    fn apply_entry(&self, b: Builder<'c>, entry: Value<'c>, mapping: &Mapping<'c>) {
        let (target, bits) = (self.target.load(b, &[entry]), self.value.load(b, &[entry]));
        for (&(memory, update), number) in self.updates.targets.iter().zip(0..) {
            b.if_then(b.compare_int(Compare::Eq, target, number), |b| {
                let (memory, tables) = (mapping.get(memory), &self.indices[..memory.ty().shape().len()]);
                let indices: Vec<_> = tables.iter().map(|table| table.load(b, &[entry])).collect();
                let value = b.of_bits(bits, memory.ty().element());
                b.store(b.update(update, b.load(memory, &indices), value), memory, &indices);
            });
        }
    }
}

/// The top `bits` of a hash of the indices.
fn bucket_of<'c>(b: Builder<'c>, access: Access<'c>, bits: Value<'c>) -> Value<'c> {
    let mix = |hash, index| b.apply_int(ArithMulI, b.add(hash, b.resize(index, 32, true)), HASH_MULTIPLIER);
    let hash = access.indices().into_iter().fold(b.i32(0), mix);
    // In two steps, as a shift by 32 is undefined.
    b.apply(ArithShRUI, &[b.apply_int(ArithShRUI, hash, 1), b.sub(b.i32(31), bits)])
}
