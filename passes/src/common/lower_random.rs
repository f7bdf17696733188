//! Gives the kernel and each iteration of a parallel loop a SplitMix64 generator of its own.
//!
//! Its state is a hash of the launch's seed, the loop and the indices, so no worker shares anything. A parallel loop
//! that is itself repeated takes a draw from the kernel's generator in place of the seed.

use qd_abi::arguments;
use qd_dialect::{Builder, MemoryKind, Op, Pass, PassResult, Value};
use rustc_hash::FxHashMap;

use super::calls;

pub const PASS: Pass = Pass { name: "qd-lower-random", summary: "Generate random bits from a counter", run };

const GOLDEN_RATIO: i64 = 0x9e37_79b9_7f4a_7c15_u64 as i64;

fn run<'c>(module: Op<'c>) -> PassResult<'c> {
    let mut seeds = FxHashMap::default();
    let may_draw = |op: Op| !op.find("qd.random").is_empty() || !op.find("func.call").is_empty();
    let is_repeated = |op: Op| op.parent().is_some_and(|parent| parent.is("scf.while"));
    let mut draws = module.find("qd.random");
    for parallel in if draws.is_empty() { Vec::new() } else { module.find("qd.parallel") } {
        if is_repeated(parallel) && may_draw(parallel) {
            let draw = Builder::before(parallel).op("qd.random").results(&[module.context().int(64)]).build();
            seeds.insert(parallel, draw.result(0));
            // Last, so that it is replaced after the states that use it are made.
            draws.push(draw);
        }
    }
    let mut states = FxHashMap::default();
    let mut state = |user: Op<'c>| {
        let owner = user.ancestors().find(|op| matches!(op.name(), "qd.parallel" | "qd.kernel" | "func.func"))?;
        let stream = states.len() as i64;
        Some(*states.entry(owner).or_insert_with(|| new_state(owner, seeds.get(&owner).copied(), stream)))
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

fn new_state<'c>(owner: Op<'c>, seed: Option<Value<'c>>, stream: i64) -> Value<'c> {
    if owner.is("func.func") {
        return owner.body(0).argument(0);
    }
    let b = calls::at_start(owner);
    let word = b.context().int(64);
    let seed = seed.unwrap_or_else(|| b.slot(arguments::SEED, word));
    let mut hash = mix(b, b.apply_int("arith.addi", seed, stream.wrapping_mul(GOLDEN_RATIO)));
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
