//! Whether two memories, or two accesses to one, can be the same place. It works before layouts are lowered.

use qd_dialect::{Access, MemoryKind, Op, OpKind, TypedOp, Value, keys, qd};
use rustc_hash::FxHashSet;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Alias {
    Never,
    /// Only if the caller passes one array twice, or an array that is a view of a field. A launch can test that.
    IfArgumentsOverlap,
    Possibly,
}

/// The slots for the address and the capacity of a recorded launch's log come this far after those of the tape.
pub const LOG_AFTER_TAPE: usize = 2;

/// What a memory is known to be.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Origin<'c> {
    Argument(&'c str),
    Field(&'c str),
    Scratch(i64),
    /// The tape of a gradient kernel, which the runtime allocates for itself.
    Tape,
    /// The log of a recorded launch. Its kernel writes each word once and reads none, and its gradient only reads.
    Log,
    /// The result of a `qd.local` or a `qd.shared`.
    Allocation(Op<'c>),
    /// Such as the parameter of a function, or a flat buffer.
    Unknown,
}

pub fn origin(memory: Value) -> Origin {
    match (memory.definition().map(Op::typed), memory.ty().memory_kind()) {
        (Some(TypedOp::QdGet(get)), Some(MemoryKind::Field)) => Origin::Field(get.symbol()),
        (Some(TypedOp::QdGet(get)), _) => Origin::Argument(get.symbol()),
        (Some(TypedOp::QdScratch(scratch)), _) => Origin::Scratch(scratch.offset()),
        (Some(TypedOp::QdSlot(slot)), _) => match slot.module().get(keys::TAPE_SLOT).map(|tape| slot.slot() - tape) {
            Some(0) => Origin::Tape,
            Some(distance) if distance == LOG_AFTER_TAPE as i64 => Origin::Log,
            _ => Origin::Unknown,
        },
        (Some(TypedOp::QdLocal(local)), _) => Origin::Allocation(*local),
        (Some(TypedOp::QdShared(shared)), _) => Origin::Allocation(*shared),
        _ => Origin::Unknown,
    }
}

/// Whether any use of a memory can change it.
pub fn may_write(memory: Value) -> bool {
    use OpKind::*;
    memory.uses().into_iter().any(|(user, _)| match user.kind() {
        QdLoad | QdVolatileLoad | QdMaskedLoad | QdExtent | QdStopGrad => false,
        // A wide access clears the low bits of an address.
        QdView | QdAtAddress | ArithAndI => may_write(user.result(0)),
        _ => true,
    })
}

pub fn alias<'c>(first: Value<'c>, second: Value<'c>) -> Alias {
    alias_of_origins(origin(first), origin(second))
}

pub fn alias_of_origins<'c>(first: Origin<'c>, second: Origin<'c>) -> Alias {
    use Origin::*;
    match (first, second) {
        (Unknown, _) | (_, Unknown) => Alias::Possibly,
        (first, second) if first == second => Alias::Possibly,
        (Argument(_), Argument(_) | Field(_)) | (Field(_), Argument(_)) => Alias::IfArgumentsOverlap,
        // The verifier of `qd.tree` keeps fields apart, and `qd-split-tasks` gives each variable its own scratch memory.
        _ => Alias::Never,
    }
}

/// The closest that a memory comes to any of some others.
pub fn worst_alias<'c>(memory: Origin<'c>, others: impl IntoIterator<Item = Origin<'c>>) -> Alias {
    others.into_iter().map(|other| alias_of_origins(memory, other)).fold(Alias::Never, Alias::max)
}

/// The parameters in which two indices may lead to one place, as the caller chooses their strides.
pub struct StridedArrays<'c>(FxHashSet<&'c str>);

impl<'c> StridedArrays<'c> {
    pub fn of(module: Op<'c>) -> Self {
        let params = module.children_of_type::<qd::ParamOp>().into_iter();
        Self(params.filter(|param| param.strided()).map(qd::ParamOp::sym_name).collect())
    }

    pub fn contains(&self, memory: Value) -> bool {
        memory.symbol().is_some_and(|symbol| self.0.contains(symbol))
    }
}

/// Whether each iteration of a loop has a memory of its own, as it is allocated inside.
pub fn is_private_to<'c>(memory: Value<'c>, op: Op<'c>) -> bool {
    memory.comes_from(OpKind::QdLocal) && memory.is_inside(op)
}

/// Whether different iterations of a loop always give different indices to these accesses, which are to one memory.
///
/// They do if each value that identifies an iteration is, in all of the accesses, the index of one and the same dimension.
pub fn iterations_use_distinct_indices<'c>(accesses: &[Access<'c>], parallel: qd::ParallelOp<'c>) -> bool {
    let indices: Vec<_> = accesses.iter().map(|access| access.indices()).collect();
    let is_index_of = |value, dimension: usize| indices.iter().all(|of_access| of_access[dimension] == value);
    identity_of_iteration(parallel).into_iter().all(|value| (0..indices[0].len()).any(|at| is_index_of(value, at)))
}

/// Values of which no two iterations share all: the loop's indices, or those of the cell that it is visiting.
fn identity_of_iteration(parallel: qd::ParallelOp) -> Vec<Value> {
    let mut guards = parallel.children_of_type::<qd::IsActiveOp>().into_iter();
    let cell = guards.find_map(|guard| Some(guard.indices().get(..guard.guard_rank()? as usize)?.to_vec()));
    cell.unwrap_or_else(|| parallel.indices())
}

#[cfg(test)]
mod tests {
    use qd_dialect::{Module, func};

    use super::*;

    const MEMORIES: &str = "
        qd.param @a slot 3 : !qd.ndarray<?x?xf32>
        qd.param @b slot 6 strided : !qd.ndarray<?x?xf32>
        qd.field @f origin [0] : !qd.field<4xf32>
        qd.field @g origin [0] : !qd.field<4xf32>
        func.func @memories(%passed: !qd.local<f32>, %n: i32, %x: f32) {
          %a = qd.get @a : !qd.ndarray<?x?xf32>
          %again = qd.get @a : !qd.ndarray<?x?xf32>
          %b = qd.get @b : !qd.ndarray<?x?xf32>
          %f = qd.get @f : !qd.field<4xf32>
          %g = qd.get @g : !qd.field<4xf32>
          %local = qd.local : !qd.local<f32>
          %scratch = qd.scratch 0 : !qd.local<f32>
          qd.parallel (%i: i32) = (%n) to (%n) {
            qd.store %x, %a[%i, %n : i32, i32] : !qd.ndarray<?x?xf32>
            qd.store %x, %a[%i, %i : i32, i32] : !qd.ndarray<?x?xf32>
            qd.store %x, %a[%n, %i : i32, i32] : !qd.ndarray<?x?xf32>
          }
          return
        }";

    #[test]
    fn memories_alias_by_where_they_come_from() {
        use Alias::*;
        let module = Module::parse(MEMORIES).unwrap();
        let entry = module.top().find_all::<func::FuncOp>()[0].entry();
        let [a, again, b, f, g, local, scratch] = std::array::from_fn(|at| entry.ops()[at].result(0));
        let with = |first, others: [_; 4]| others.map(|second| alias(first, second));
        assert_eq!(with(a, [again, b, f, local]), [Possibly, IfArgumentsOverlap, IfArgumentsOverlap, Never]);
        assert_eq!(with(f, [f, g, b, scratch]), [Possibly, Never, IfArgumentsOverlap, Never]);
        assert_eq!(with(local, [local, scratch, g, entry.argument(0)]), [Possibly, Never, Never, Possibly]);
        assert_eq!([a, b, f].map(|memory| StridedArrays::of(module.top()).contains(memory)), [false, true, false]);
    }

    #[test]
    fn the_tape_is_no_argument_but_another_slot_may_be() {
        let text = "module attributes {qd.tape_slot = 5} {
            qd.param @a slot 3 : !qd.ndarray<?xi32>
            qd.kernel @k {
              %a = qd.get @a : !qd.ndarray<?xi32>
              %tape = qd.slot 5 : !qd.buffer<?xi32>
              %other = qd.slot 3 : !qd.buffer<?xi32>
            } }";
        let module = Module::parse(text).unwrap();
        let ops = module.top().find_all::<qd::KernelOp>()[0].body().ops();
        let [a, tape, other] = std::array::from_fn(|at| ops[at].result(0));
        assert_eq!(
            [a, tape, other].map(|memory| alias(tape, memory)),
            [Alias::Never, Alias::Possibly, Alias::Possibly]
        );
    }

    #[test]
    fn iterations_are_apart_only_if_all_accesses_agree_on_the_dimension() {
        let module = Module::parse(MEMORIES).unwrap();
        let parallel = module.top().find_all::<qd::ParallelOp>()[0];
        let stores = Access::all_in(parallel);
        assert!(iterations_use_distinct_indices(&stores[..2], parallel));
        assert!(iterations_use_distinct_indices(&stores[1..], parallel));
        assert!(!iterations_use_distinct_indices(&stores, parallel));
    }
}
