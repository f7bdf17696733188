//! Settles which loops have threads that work together, once inlining has shown where each such op ends up.
//!
//! Outside a parallel loop there is one thread, which needs no others. A loop must fit the target's shared memory.

use qd_dialect::{Builder, Op, Pass, PassResult};

use super::{SHARED_LIMIT, calls, enclosing_parallel};

pub const PASS: Pass = Pass { name: "qd-place-threads", summary: "Resolve SIMT ops outside parallel loops", run };

fn run(module: Op) -> PassResult {
    for op in module.descendants().into_iter().filter(|op| op.is_simt()) {
        if calls::enclosing_function(op).is_some() {
            return Err(op.failure("a recursive function cannot use blocks or subgroups"));
        } else if enclosing_parallel(op).is_none() {
            let in_loop = |user: Op| enclosing_parallel(user).is_some();
            if op.is("qd.shared") && op.result(0).uses().into_iter().any(|(user, _)| in_loop(user)) {
                return Err(op.failure("a shared array must be made inside the parallel loop that uses it"));
            }
            run_alone(op);
        }
    }
    let limit = module.int_or(SHARED_LIMIT, i64::MAX);
    for parallel in module.find("qd.parallel") {
        let bytes: i64 = parallel.find("qd.shared").into_iter().map(shared_bytes).sum();
        if bytes > limit {
            return Err(
                parallel.failure(format!("this loop needs {bytes} bytes of shared memory, and the device has {limit}"))
            );
        }
    }
    Ok(())
}

/// The room that a `qd.shared` takes, in whole words.
pub fn shared_bytes(op: Op) -> i64 {
    let ty = op.result(0).ty();
    (ty.shape().iter().product::<i64>() * ty.bytes() + 7) / 8 * 8
}

fn run_alone(op: Op) {
    let b = Builder::before(op);
    op.replace_with(&match op.name() {
        "qd.thread_index" => vec![b.i32(0)],
        "qd.shared" => vec![b.local(op.result(0).ty())],
        "qd.shuffle" => vec![op.operand(0)],
        "qd.ballot" => vec![b.resize(op.operand(0), 64, false)],
        _ => vec![],
    });
}
