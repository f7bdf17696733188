//! Turns the accesses to quantised fields into accesses to the words that hold them.
//!
//! ```mlir
//! // @flag has one bit for each element, in words of 32
//! %v = qd.load %flag[%i]       =>    %v = qd.load %words[%i / 32] >> %i % 32 & 1
//!
//! qd.store %v, %flag[%i]       =>    scf.while (%word = qd.load %words[%i / 32]) {
//!                                      %seen = qd.compare_swap %word, with_bit(%word, %v), %words[%i / 32]
//!                                      scf.condition(%seen != %word) %seen
//!                                    }
//! ```
//!
//! The words become a plain field, so later passes see which quantised fields share memory, and need know nothing else
//! of them. A write swaps its word in a loop, unless no other iteration can write that word, or all of it is replaced.
//!
//! Writes to one cell that follow each other become one. That saves swaps, and it rounds the components of a vector to
//! their shared exponent together: one by one, a new small component would lose its digits to an old large one.

mod bits;
mod floats;
mod formats;
mod words;

use qd_dialect::OpKind::{FuncCall, QdAssert, QdLoad, QdStore};
use qd_dialect::{Access, Builder, Compare, Invariant, Op, Pass, PassResult, Value, qd};
use rustc_hash::FxHashMap;

use self::formats::Cell;
use self::words::{Member, Members};
use super::offsets::Offsets;
use crate::analysis::alias::iterations_use_distinct_indices;
use crate::analysis::tree::{Fields, quantised_fields};
use crate::support::invariants::{EXITS_LOWERED, first_illegal};

pub const PASS: Pass = Pass::new("qd-lower-quantised", "Lower quantised fields to the words that hold them", run)
    .requiring(&[EXITS_LOWERED]);

pub const QUANTISED_LOWERED: Invariant = Invariant {
    statement: "quantised fields are lowered (qd-lower-quantised)",
    violation: |module| {
        let quantised = quantised_fields(module);
        let is_quantised = |access: Access| access.memory().symbol().is_some_and(|symbol| quantised.contains(symbol));
        first_illegal(module, |op| Access::of(op).is_some_and(is_quantised))
    },
};

fn run(module: Op) -> PassResult {
    let symbols = quantised_fields(module);
    if symbols.is_empty() {
        return Ok(());
    }
    let fields = Fields::read(module)?;
    let members = Members::declare_words(module, &fields, &symbols)?;
    for access in Access::all_in(module) {
        if let Some(components) = members.components_of(access) {
            branch_on_component(access, components);
        }
    }

    let accesses = Access::all_in(module).into_iter();
    let (writes, reads): (Vec<_>, Vec<_>) =
        accesses.filter_map(|access| Some((access, members.of(access)?))).partition(|(access, _)| access.writes());
    let groups = group_writes(writes, &members);
    let is_exclusive = exclusive_groups(&groups);
    groups.iter().zip(is_exclusive).for_each(|(group, is_exclusive)| group.lower(is_exclusive));
    reads.into_iter().for_each(|(access, member)| lower_read(access, member));
    Ok(())
}

/// Each component has a format of its own. So an access to one that is chosen at run time becomes a branch for each.
fn branch_on_component<'c>(access: Access<'c>, components: &[Member<'c>]) {
    let (b, indices, rank) = (Builder::before(access.op), access.indices(), components[0].rank());
    let (offsets, sizes) = (Offsets::narrow(b), &access.memory().ty().shape()[rank..]);
    let is_constant = |(index, &size): (&Value, &i64)| index.as_int().is_some_and(|index| (0..size).contains(&index));
    if indices[rank..].iter().zip(sizes).all(is_constant) {
        return;
    }
    let inner: Vec<_> = indices[rank..].iter().map(|&index| offsets.convert(index)).collect();
    let chosen = offsets.linearise(b.i32(0), &inner, sizes);
    let mut results: Vec<_> = access.op.result_types().into_iter().map(|ty| b.int(ty, 0)).collect();
    for number in 0..components.len() as i64 {
        let index_on = |at: usize| b.i32(number / sizes[at + 1..].iter().product::<i64>() % sizes[at]);
        let constants: Vec<_> = (0..sizes.len()).map(index_on).collect();
        let operands = [&access.values()[..], &[access.memory()], &indices[..rank], &constants].concat();
        let copy = |b: Builder<'c>| b.copy(access.op, &operands, &access.op.result_types()).results();
        results = b.when(b.compare_int(Compare::Eq, chosen, number), &results, copy);
    }
    access.op.replace_with(&results);
}

fn lower_read<'c>(access: Access<'c>, member: &Member<'c>) {
    let b = Builder::before(access.op);
    let place = member.locate(b, access);
    let operands = [&[place.words][..], &place.indices].concat();
    let word = b.copy(access.op, &operands, &[place.words.ty().element()]).result(0);
    access.op.replace_with(&[Cell::new(word, place.shift).read(b, &member.format, access.memory().ty().element())]);
}

/// Writes to one cell, in order. They all happen where the last one is.
struct Group<'m, 'c> {
    writes: Vec<(Access<'c>, &'m Member<'c>)>,
    /// The load of the word, before the last write.
    load: Access<'c>,
    /// How many bits the cell is into the word, unless it is the only one.
    shift: Option<Value<'c>>,
}

fn group_writes<'m, 'c>(writes: Vec<(Access<'c>, &'m Member<'c>)>, members: &Members<'c>) -> Vec<Group<'m, 'c>> {
    let can_join = |&(earlier, own): &(Access<'c>, &Member<'c>), &(later, other): &(Access<'c>, &Member<'c>)| {
        let is_same_cell =
            own.words == other.words && earlier.indices()[..own.rank()] == later.indices()[..other.rank()];
        let is_awaited = earlier.op.results().into_iter().any(Value::is_used);
        let mut between = std::iter::successors(earlier.op.next(), |op| op.next()).take_while(|&op| op != later.op);
        let is_adjacent = earlier.op.block() == later.op.block() && between.all(|op| can_pass(own, op, members));
        is_same_cell && !is_awaited && is_adjacent
    };
    let runs: Vec<_> = writes.chunk_by(can_join).collect();
    let group = |writes: &[(Access<'c>, &'m Member<'c>)]| {
        let (last, member) = writes[writes.len() - 1];
        let b = Builder::before(last.op);
        let place = member.locate(b, last);
        let load = b.load(place.words, &place.indices).definition().and_then(Access::of).expect("a load");
        Group { writes: writes.to_vec(), load, shift: place.shift }
    };
    runs.into_iter().map(group).collect()
}

/// Whether a write to a member can be put off until after an op. Only a failed check could tell.
fn can_pass<'c>(member: &Member<'c>, op: Op<'c>, members: &Members<'c>) -> bool {
    match Access::of(op) {
        Some(access) => {
            (op.is(QdLoad) || op.is(QdStore)) && members.of(access).is_none_or(|other| other.words != member.words)
        }
        None if op.region_count() > 0 => {
            op.descendants().into_iter().all(|inner| inner == op || can_pass(member, inner, members))
        }
        None => op.is_pure() || op.is(QdAssert),
    }
}

/// For each group, whether no other worker can be writing its word.
fn exclusive_groups(groups: &[Group]) -> Vec<bool> {
    let scope = |group: &Group<'_, '_>| group.writes[0].1.words.sym_name().to_owned();
    let scopes: Vec<_> =
        groups.iter().map(|group| (group.load.op.parent_of_type::<qd::TaskOp>(), scope(group))).collect();
    let mut loads: FxHashMap<_, Vec<Access>> = FxHashMap::default();
    for (scope, group) in scopes.iter().zip(groups) {
        loads.entry(scope).or_default().push(group.load);
    }
    let is_exclusive = |task: qd::TaskOp, loads: &[Access]| match task.children_of_type::<qd::ParallelOp>().pop() {
        // A callee's writes are out of sight.
        Some(parallel) => !parallel.contains(FuncCall) && iterations_use_distinct_indices(loads, parallel),
        None => true,
    };
    let verdicts: FxHashMap<_, _> =
        loads.iter().map(|(&scope, loads)| (scope, scope.0.is_some_and(|task| is_exclusive(task, loads)))).collect();
    scopes.iter().map(|scope| verdicts[&scope]).collect()
}

impl<'c> Group<'_, 'c> {
    fn lower(&self, is_exclusive: bool) {
        let (last, loaded) = (self.writes[self.writes.len() - 1].0, self.load.op.result(0));
        let (b, words, indices) = (Builder::after(last.op), self.load.memory(), self.load.indices());
        let old_value = if self.replaces_word() {
            b.store(self.apply(b, b.int(loaded.ty(), 0)).0, words, &indices);
            self.load.op.erase();
            None
        } else if is_exclusive {
            let (word, old_value) = self.apply(b, loaded);
            b.store(word, words, &indices);
            old_value
        } else {
            let attempt = |b: Builder<'c>, expected: &[Value<'c>]| {
                let (word, old_value) = self.apply(b, expected[0]);
                let seen = qd::CompareSwapOp::create(b, word.ty(), expected[0], word, words, &indices).result();
                (b.compare(Compare::Ne, seen, expected[0]), [seen].into_iter().chain(old_value).collect())
            };
            let types = [vec![loaded.ty()], last.op.result_types()].concat();
            b.while_loop(&[loaded], &types, attempt, |_, passed| vec![passed[0]]).get(1).copied()
        };
        last.op.replace_with(old_value.as_slice());
        self.writes[..self.writes.len() - 1].iter().for_each(|(earlier, _)| earlier.op.erase());
    }

    /// Whether nothing of the old word is kept or looked at.
    fn replaces_word(&self) -> bool {
        let written = self.writes.iter().fold(0, |mask, (_, member)| mask | member.format.mask());
        let only_stores = self.writes.iter().all(|(access, _)| access.op.is(QdStore));
        only_stores && self.shift.is_none() && written == self.writes[0].1.mask_of_cell
    }

    /// The word after the writes, and the result of the last one if it has any.
    fn apply(&self, b: Builder<'c>, word: Value<'c>) -> (Value<'c>, Option<Value<'c>>) {
        let (mut cell, mut old_value) = (Cell::new(word, self.shift), None);
        for &(access, member) in &self.writes {
            old_value = cell.write(b, &member.format, access);
        }
        (cell.finish(b), old_value)
    }
}
