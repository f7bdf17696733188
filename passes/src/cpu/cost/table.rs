//! Every number of the cost model.
//!
//! A cost is in *simple instructions*: the time that one addition, load or store takes when several run at once. The
//! model only has to rank alternatives that differ by half or more, so the numbers are round.
//!
//! A number is a count of instructions, a guess, or an estimate of a time. Beside each estimate is what
//! `python/benchmarks/op_costs.c` measures on an AMD Zen 5. That core runs more simple instructions at once than older
//! ones do, so it finds every other op dearer.

pub const CACHE_LINE_BYTES: i64 = 64;

// Scalar ops.

/// A load, an operation and a store, by count.
pub const PLAIN_UPDATE: u64 = 3;
/// An atomic update of a line that no other core wants. It drains the pipeline. Measured: 83.
pub const ATOMIC: u64 = 60;
/// A quotient or a square root of floats. Measured: 8.
pub const FLOAT_DIVISION: u64 = 4;
/// A quotient or a remainder of integers, by a value that is not constant. Measured: 20.
pub const INTEGER_DIVISION: u64 = 10;
/// A call of a function such as `sinf` in the C library. Measured: 58.
pub const LIBRARY_CALL: u64 = 30;
/// The test and the jump of a branch or of one iteration of a loop, by count.
pub const CONTROL: f64 = 2.0;

/// A load from main memory: about 100 ns, at 12 simple instructions in a nanosecond. It was not measured.
pub const MEMORY_LATENCY: u64 = 1200;

// Vector ops, for each lane.

/// A load from an address of the lane's own. Measured: 6.
pub const GATHER: f64 = 4.0;
/// A store to an address of the lane's own. Measured: 5.
pub const SCATTER: f64 = 5.0;
/// On top of an op that runs lane by lane: extracting its operand and inserting its result, by count.
pub const EXTRACT_AND_INSERT: f64 = 2.0;
/// On top of an atomic: a loop's control, and its mask bit, value and offset, each of which goes through the stack, by count.
pub const ATOMIC_LANE: f64 = 10.0;

// Vector ops, for each register.

/// An interleaved access costs its stride in loads and shuffles. Neighbouring components share those, hence a cap.
pub const DEAREST_INTERLEAVED_ACCESS: i64 = 8;
/// A gather of one more component of what another gathers: its share of the shuffles that transpose four, by count.
pub const FURTHER_COMPONENT: f64 = 3.0;
/// A branch or an iteration on which lanes disagree: making its mask, testing that, jumping and blending, by count.
pub const DIVERGENT_CONTROL: f64 = 5.0;

// Vector ops, once for a loop.

/// Counting the steps, broadcasting values, and making the mask of the last step. Fitted with `cost_model.py`.
pub const START_LANES: f64 = 30.0;
/// Combining the lanes of a total: a shuffle and an operation for each halving of 16, each of which waits for the last.
pub const COMBINE_LANES: f64 = 24.0;

// Assumptions about what is not known until run time. These are guesses, which no measurement could settle.

/// The share of a branch's two sides that one scalar iteration runs: a little over half.
pub const SHARE_OF_BRANCH: f64 = 0.6;
/// The iterations of an outermost loop whose count is unknown.
pub const TOP_LEVEL_TRIPS: u64 = 1024;
/// The iterations of an inner loop whose count is unknown.
pub const USUAL_TRIPS: u64 = 16;
/// What a scalar iteration loses to each branch on its data: a misprediction of about 60, one time in five.
pub const MISPREDICTION: f64 = 12.0;
/// The factor by which a loop takes more iterations when its lanes wait for the slowest.
pub const DIVERGENCE: f64 = 1.5;
