//! Gives the kernel and each iteration of a parallel loop a SplitMix64 generator of its own.
//!
//! Its state is a hash of the launch's seed, the loop and the indices, so no worker shares anything.

use qd_abi::arguments;
use qd_dialect::{Builder, MemoryKind, Op, Pass, PassResult, Value};
use rustc_hash::FxHashMap;

use super::calls;

pub const PASS: Pass = Pass { name: "qd-lower-random", summary: "Generate random bits from a counter", run };

const GOLDEN_RATIO: i64 = 0x9e37_79b9_7f4a_7c15_u64 as i64;

fn run<'c>(module: Op<'c>) -> PassResult<'c> {
    let draws = module.find("qd.random");
    let mut states = FxHashMap::default();
    let mut state = |user: Op<'c>| {
        let owner = user.ancestors().find(|op| matches!(op.name(), "qd.parallel" | "qd.kernel" | "func.func"))?;
        let stream = states.len() as i64;
        Some(*states.entry(owner).or_insert_with(|| new_state(owner, stream)))
    };
    if draws.iter().any(|&draw| calls::enclosing_function(draw).is_some()) {
        let ty = module.context().int(64).memory(MemoryKind::Local, &[]);
        calls::add_parameter(module, ty, |call| state(call).expect("a call outside any function"));
    }
    for draw in draws {
        let state = state(draw).ok_or_else(|| draw.failure("random numbers need a kernel or a function"))?;
        let b = Builder::before(draw);
        let next = b.apply_int("arith.addi", b.load(state, &[]), GOLDEN_RATIO);
        b.store(next, state, &[]);
        draw.replace_with(&[mix(b, next)]);
    }
    Ok(())
}

fn new_state(owner: Op, stream: i64) -> Value {
    if owner.is("func.func") {
        return owner.body(0).argument(0);
    }
    let b = calls::at_start(owner);
    let word = b.context().int(64);
    let mut hash = mix(b, b.apply_int("arith.addi", b.slot(arguments::SEED, word), stream.wrapping_mul(GOLDEN_RATIO)));
    for index in owner.body(0).arguments() {
        hash = mix(b, b.xor(hash, b.resize(index, 64, true)));
    }
    let state = b.variable(word);
    b.store(hash, state, &[]);
    state
}

fn mix<'c>(b: Builder<'c>, word: Value<'c>) -> Value<'c> {
    let fold = |word, shift| b.xor(word, b.apply_int("arith.shrui", word, shift));
    let word = b.apply_int("arith.muli", fold(word, 30), 0xbf58_476d_1ce4_e5b9_u64 as i64);
    let word = b.apply_int("arith.muli", fold(word, 27), 0x94d0_49bb_1331_11eb_u64 as i64);
    fold(word, 31)
}
