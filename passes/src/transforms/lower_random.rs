//! Gives the kernel and each iteration of a parallel loop a SplitMix64 generator of its own.
//!
//! ```mlir
//! qd.parallel (%i) ... {          qd.parallel (%i) ... {
//!   %bits = qd.random      =>       %state = qd.local, set to hash(seed, number of the loop, %i)
//!                                   %state += golden ratio
//!                                   %bits = mix(%state)
//! ```
//!
//! No worker shares a state, so threads and vector widths do not change the numbers. A parallel loop that is itself
//! repeated takes a draw from the kernel's generator in place of the seed. A function gets its caller's state.

use qd_abi::arguments;
use qd_dialect::OpKind::*;
use qd_dialect::{Builder, MemoryKind, Op, Pass, PassResult, Value, qd};
use rustc_hash::FxHashMap;

use crate::support::calls;

pub const PASS: Pass = Pass::new("qd-lower-random", "Generate random bits from a counter in each iteration", run);

/// SplitMix64's increment, and the two multipliers of its output function (Steele, Lea and Flood, 2014; Vigna).
const GOLDEN_RATIO: i64 = 0x9e37_79b9_7f4a_7c15_u64 as i64;
const MULTIPLIERS: [i64; 2] = [0xbf58_476d_1ce4_e5b9_u64 as i64, 0x94d0_49bb_1331_11eb_u64 as i64];

fn run<'c>(module: Op<'c>) -> PassResult<'c> {
    let mut draws = module.find_all::<qd::RandomOp>();
    if draws.is_empty() {
        return Ok(());
    }
    let mut generators = Generators::default();
    for parallel in module.find_all::<qd::ParallelOp>().into_iter().filter(|&parallel| needs_fresh_seed(*parallel)) {
        let draw = qd::RandomOp::create(Builder::before(parallel));
        generators.seeds.insert(*parallel, draw.result());
        // Last, so that it is replaced after the states that use it are made.
        draws.push(draw);
    }
    let users = draws.iter().map(|&draw| *draw).chain(module.descendants().into_iter().filter(|op| op.is(FuncCall)));
    if let Some(stray) = users.into_iter().find(|&user| owner_of(user).is_none()) {
        return Err(stray.failure("random numbers need a kernel or a function"));
    }
    if draws.iter().any(|&draw| calls::is_in_function(*draw)) {
        let ty = module.context().int(64).memory(MemoryKind::Local, &[]);
        calls::add_parameter(module, ty, |call| generators.state_for(call));
    }
    for draw in draws {
        let (state, b) = (generators.state_for(*draw), Builder::before(draw));
        let next = b.apply_int(ArithAddI, b.load(state, &[]), GOLDEN_RATIO);
        b.store(next, state, &[]);
        draw.replace_with(&[mix(b, next)]);
    }
    Ok(())
}

/// With the launch's seed, a loop that runs again would draw the same numbers again.
fn needs_fresh_seed(parallel: Op) -> bool {
    parallel.enclosing_loops().next().is_some() && (parallel.contains(QdRandom) || parallel.contains(FuncCall))
}

/// The op whose generator an op uses.
fn owner_of(user: Op) -> Option<Op> {
    user.ancestors().find(|op| matches!(op.kind(), QdParallel | QdKernel | FuncFunc))
}

#[derive(Default)]
struct Generators<'c> {
    /// For each repeated loop, the draw that seeds it.
    seeds: FxHashMap<Op<'c>, Value<'c>>,
    states: FxHashMap<Op<'c>, Value<'c>>,
}

impl<'c> Generators<'c> {
    fn state_for(&mut self, user: Op<'c>) -> Value<'c> {
        let (owner, stream) = (owner_of(user).expect("checked"), self.states.len() as i64);
        *self.states.entry(owner).or_insert_with(|| new_state(owner, self.seeds.get(&owner).copied(), stream))
    }
}

fn new_state<'c>(owner: Op<'c>, seed: Option<Value<'c>>, stream: i64) -> Value<'c> {
    if owner.is(FuncFunc) {
        return owner.body(0).argument(0);
    }
    let b = Builder::at_start_of(owner);
    let word = b.context().int(64);
    let seed = seed.unwrap_or_else(|| b.slot(arguments::SEED, word));
    let mut hash = mix(b, b.apply_int(ArithAddI, seed, stream.wrapping_mul(GOLDEN_RATIO)));
    for index in owner.body(0).arguments() {
        hash = mix(b, b.xor(hash, b.resize(index, 64, true)));
    }
    let state = b.variable(word);
    b.store(hash, state, &[]);
    state
}

fn mix<'c>(b: Builder<'c>, word: Value<'c>) -> Value<'c> {
    let fold = |word, shift| b.xor(word, b.apply_int(ArithShRUI, word, shift));
    let word = b.apply_int(ArithMulI, fold(word, 30), MULTIPLIERS[0]);
    let word = b.apply_int(ArithMulI, fold(word, 27), MULTIPLIERS[1]);
    fold(word, 31)
}
