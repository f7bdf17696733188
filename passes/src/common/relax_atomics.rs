//! Replaces an atomic by a load and a store where no other worker can be writing the same place.
//!
//! That is so in a serial task, for a variable of the iteration, and for an array that each iteration of a parallel
//! loop writes only at its own indices.

use qd_dialect::{Access, MemoryKind, Op, Pass, PassResult, Value};
use rustc_hash::{FxHashMap, FxHashSet};

pub const PASS: Pass = Pass { name: "qd-relax-atomics", summary: "Make uncontended atomics plain updates", run };

fn run(module: Op) -> PassResult {
    let strided: Vec<_> = module.children("qd.param").into_iter().filter(|param| param.has("strided")).collect();
    // Two indices into a strided array may lead to one place.
    let is_strided = |memory: Value| {
        let symbol = memory.symbol();
        strided.iter().any(|param| Some(param.str("sym_name")) == symbol)
    };
    for task in module.find("qd.task") {
        let Some(parallel) = task.children("qd.parallel").pop() else {
            Access::all_in(task).into_iter().filter(|access| access.is_atomic()).for_each(Access::make_plain);
            continue;
        };
        let calls = !parallel.find("func.call").is_empty();
        let writes: Vec<_> = Access::all_in(task).into_iter().filter(|access| access.writes()).collect();
        let mut by_memory: FxHashMap<Value, Vec<Access>> = FxHashMap::default();
        for &access in &writes {
            by_memory.entry(access.memory()).or_default().push(access);
        }
        let has_ndarray = by_memory.keys().any(|memory| memory.ty().memory_kind() == Some(MemoryKind::Ndarray));
        let (may_overlap, needs_many_threads) = (has_ndarray && by_memory.len() > 1, parallel.holds_simt());
        // An iteration that waits on a place relies on the order that its atomics give to other writes.
        let awaited: FxHashSet<_> = parallel.find("qd.volatile_load").into_iter().map(|load| load.operand(0)).collect();
        let is_own = |memory: Value| {
            let named_once = !memory.is_inside(parallel) && !calls;
            let is_plain = named_once && !is_strided(memory) && !awaited.contains(&memory);
            is_plain && is_written_at_own_indices(&by_memory[&memory], parallel)
        };
        let own: FxHashMap<_, _> = by_memory.keys().map(|&memory| (memory, is_own(memory))).collect();
        for access in writes.into_iter().filter(|access| access.is_atomic()) {
            let memory = access.memory();
            if memory.defined_by("qd.local").is_some() && memory.is_inside(parallel) {
                access.make_plain();
            } else if own[&memory] && !(may_overlap && needs_many_threads) {
                if may_overlap {
                    task.set_attr("disjoint", task.context().unit());
                }
                access.make_plain();
            }
        }
    }
    Ok(())
}

/// Whether each index of the loop is, in all of the writes, the index of one and the same dimension.
pub fn is_written_at_own_indices<'c>(writes: &[Access<'c>], parallel: Op<'c>) -> bool {
    let indices: Vec<_> = writes.iter().map(|write| write.indices()).collect();
    let selects_dimension =
        |own| (0..indices[0].len()).any(|dimension| indices.iter().all(|all| all[dimension] == own));
    crate::sparse::own_cell(parallel).unwrap_or_else(|| parallel.body(0).arguments()).into_iter().all(selects_dimension)
}
