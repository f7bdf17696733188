//! Resolves the SIMT ops that inlining has left outside any parallel loop, and checks those inside.
//!
//! ```mlir
//! %lane = qd.thread_index subgroup           %lane = arith.constant 0
//! qd.barrier block                     =>
//! %y = qd.shuffle %x from %other             %y = %x
//! ```
//!
//! Outside a parallel loop there is one thread, which needs no others. A loop must fit the target's shared memory.

use qd_dialect::{Builder, Op, OpKind, Pass, PassResult, TypedOp, keys, qd};

use crate::support::calls;

pub const PASS: Pass =
    Pass::new("qd-place-threads", "Resolve SIMT ops outside parallel loops, and check shared memory", run);

fn run(module: Op) -> PassResult {
    for op in module.descendants().into_iter().filter(|op| op.is_simt()) {
        if calls::is_in_function(op) {
            return Err(op.failure("a recursive function cannot use blocks or subgroups"));
        }
        if is_in_parallel_loop(op) {
            continue;
        }
        if op.is(OpKind::QdShared) && op.result(0).uses().into_iter().any(|(user, _)| is_in_parallel_loop(user)) {
            return Err(op.failure("a shared array must be made inside the parallel loop that uses it"));
        }
        run_alone(op);
    }
    let limit = module.get(keys::SHARED_LIMIT).unwrap_or(i64::MAX);
    for parallel in module.find_all::<qd::ParallelOp>() {
        let bytes: i64 = parallel.find_all().into_iter().map(qd::SharedOp::bytes).sum();
        if bytes > limit {
            let message = format!("this loop needs {bytes} bytes of shared memory, and the device has {limit}");
            return Err(parallel.failure(message));
        }
    }
    Ok(())
}

fn is_in_parallel_loop(op: Op) -> bool {
    op.parent_of_type::<qd::ParallelOp>().is_some()
}

fn run_alone(op: Op) {
    let b = Builder::before(op);
    op.replace_with(&match op.typed() {
        TypedOp::QdThreadIndex(_) => vec![b.i32(0)],
        TypedOp::QdShared(shared) => vec![b.local(shared.result().ty())],
        TypedOp::QdShuffle(shuffle) => vec![shuffle.value()],
        TypedOp::QdBallot(ballot) => vec![b.resize(ballot.flag(), 64, false)],
        _ => vec![],
    });
}
