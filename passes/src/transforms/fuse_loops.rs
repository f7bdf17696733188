//! Fuses consecutive parallel loops that stream through the same array, so that it comes from memory once.
//!
//! ```mlir
//! qd.parallel (%i) = (%zero) to (%n) { A }         qd.parallel (%i) = (%zero) to (%n) {
//! qd.parallel (%i) = (%one) to (%n) { B }    =>      A
//!                                                    scf.if %i >= %one { B }
//!                                                  }
//! ```
//!
//! It is sound if each element that either loop writes belongs to one iteration, which is the same in both. The ranges may
//! differ by a margin. `qd-split-ranges` later takes those tests out of the inner loop.
//!
//! Only light loops that walk their arrays in order are fused. Others are not bound by memory, and one that is hard to
//! vectorise would take the lanes from its neighbour.

use qd_dialect::OpKind::{ArithConstant, QdAtomic, QdLoad, QdStore};
use qd_dialect::{Access, Builder, Compare, Dimension, Op, Pass, PassResult, Value, keys, qd};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::analysis::affine::split_constant;
use crate::analysis::alias::{Alias, Origin, origin, worst_alias};
use crate::analysis::dependence::Memories;
use crate::support::invariants::{EXITS_LOWERED, VIEWS_LOWERED};
use crate::support::overlap::assume_disjoint;
use crate::support::target;

pub const PASS: Pass = Pass::new("qd-fuse-loops", "Fuse consecutive loops that stream through the same array", run)
    .requiring(&[VIEWS_LOWERED, EXITS_LOWERED]);

/// The most ops in a fused body. It keeps below the size at which the vectoriser masks every step.
const LARGEST_BODY: usize = 128;
/// The most arrays in a fused loop. Arrays of one size tend to meet in one set of the first cache, which has eight ways.
const MOST_ARRAYS: usize = 8;
/// By how much the bounds may differ. It is the halo of a wide stencil.
const WIDEST_MARGIN: u64 = 4;

fn run(module: Op) -> PassResult {
    // The profiler times each loop, and a deterministic sum has a tree that follows the range of its loop.
    if !target::vectorises(module) || module.has(keys::PROFILE) || module.has(keys::DETERMINISTIC) {
        return Ok(());
    }
    let memories = Memories::of(module);
    for second in module.find_all::<qd::ParallelOp>() {
        let streams = |parallel| Streams::of(parallel, &memories);
        if let Some(first) = loop_before(second)
            && ranges_are_close(first, second)
            && let (Some(earlier), Some(later)) = (streams(first), streams(second))
            && pays(&earlier, &later)
            && is_sound(&earlier, &later)
        {
            second.remark("fused with the loop before it");
            fuse(first, second);
        }
    }
    Ok(())
}

/// The parallel loop that only pure ops separate from this one.
fn loop_before(parallel: qd::ParallelOp) -> Option<qd::ParallelOp> {
    let mut earlier = parallel.block().ops().into_iter().rev().skip_while(|&op| op != *parallel).skip(1);
    earlier.find(|op| op.region_count() > 0 || !op.is_pure())?.dyn_cast()
}

fn ranges_are_close(first: qd::ParallelOp, second: qd::ParallelOp) -> bool {
    let (first, second) = (first.dimensions(), second.dimensions());
    let is_close = |one: Value, other: Value| match (one.as_int(), other.as_int()) {
        (Some(number), Some(another)) => one.ty() == other.ty() && number.abs_diff(another) <= WIDEST_MARGIN,
        _ => one == other,
    };
    first.len() == second.len()
        && first
            .iter()
            .zip(&second)
            .all(|(one, other)| is_close(one.lower, other.lower) && is_close(one.upper, other.upper))
}

/// Whether it is an array whose elements are separate, or a variable that holds one scalar.
fn is_plain<'c>(memory: Value<'c>, memories: &Memories<'c>) -> bool {
    match origin(memory) {
        Origin::Argument(_) | Origin::Field(_) => memories.has_separate_elements(memory),
        Origin::Allocation(_) => memory.ty().shape().is_empty(),
        _ => false,
    }
}

/// Where an access is, relative to its iteration: for each of the loop's indices that it has, the axis and the shift.
type Offsets = Vec<(usize, i64)>;

/// What a loop does with one array.
#[derive(Default)]
struct Stream {
    offsets: FxHashSet<Offsets>,
    is_written: bool,
}

/// All that a streaming loop does with memory.
struct Streams<'c> {
    parallel: qd::ParallelOp<'c>,
    arrays: FxHashMap<Origin<'c>, Stream>,
    /// The memories in which all iterations update the same place.
    totals: FxHashSet<Origin<'c>>,
}

impl<'c> Streams<'c> {
    fn of(parallel: qd::ParallelOp<'c>, memories: &Memories<'c>) -> Option<Self> {
        let has_own_schedule = parallel.cells().is_some() || parallel.by_block() || parallel.block_dim().is_some();
        let is_simple = |op: &Op| match op.kind() {
            QdLoad | QdStore => true,
            QdAtomic => op.result(0).uses().is_empty(),
            _ => !op.is_loop() && (op.region_count() > 0 || op.is_pure()),
        };
        if has_own_schedule || parallel.result_count() > 0 || !parallel.descendants().iter().all(is_simple) {
            return None;
        }
        let mut streams = Self { parallel, arrays: FxHashMap::default(), totals: FxHashSet::default() };
        for access in Access::all_in(parallel) {
            let offsets = offsets_of(access, parallel).filter(|_| is_plain(access.memory(), memories))?;
            if access.is_atomic() && offsets.is_empty() {
                streams.totals.insert(origin(access.memory()));
            } else {
                let stream = streams.arrays.entry(origin(access.memory())).or_default();
                stream.offsets.insert(offsets);
                stream.is_written |= access.writes();
            }
        }
        Some(streams)
    }

    fn size(&self) -> usize {
        self.parallel.descendants().into_iter().filter(|op| !op.is(ArithConstant)).count()
    }

    /// The arrays that it walks along with all of its indices.
    fn walked(&self) -> FxHashSet<Origin<'c>> {
        let rank = self.parallel.dimensions().len();
        let is_walked = |stream: &Stream| stream.offsets.iter().any(|offsets| offsets.len() == rank);
        self.arrays.iter().filter(|(_, stream)| is_walked(stream)).map(|(&array, _)| array).collect()
    }

    fn touched(&self) -> impl Iterator<Item = Origin<'c>> {
        self.arrays.keys().chain(&self.totals).copied()
    }

    fn written(&self) -> impl Iterator<Item = Origin<'c>> {
        let arrays = self.arrays.iter().filter(|(_, stream)| stream.is_written).map(|(array, _)| array);
        arrays.chain(&self.totals).copied()
    }
}

/// `None` unless each index is fixed or is one of the loop's plus a constant, and the loop's come in their order. An access
/// that lacks some of them gets an empty list, as several iterations then share its element.
fn offsets_of<'c>(access: Access<'c>, parallel: qd::ParallelOp<'c>) -> Option<Offsets> {
    let (indices, mut offsets, mut dimensions) = (parallel.indices(), Offsets::new(), Vec::new());
    for (axis, index) in access.indices().into_iter().enumerate() {
        let (base, shift) = split_constant(index, i64::MIN..i64::MAX);
        if let Some(dimension) = indices.iter().position(|&own| own == base) {
            dimensions.push(dimension);
            offsets.push((axis, shift));
        } else if base.is_inside(*parallel) && base.as_int().is_none() {
            return None;
        }
    }
    let has_all = dimensions.len() == indices.len();
    let is_shared_update = access.writes() && !has_all && !dimensions.is_empty();
    let is_in_order = dimensions.is_sorted_by(|earlier, later| earlier < later);
    (is_in_order && !is_shared_update).then(|| if has_all { offsets } else { Offsets::new() })
}

fn pays<'c>(earlier: &Streams<'c>, later: &Streams<'c>) -> bool {
    let (first, second) = (earlier.walked(), later.walked());
    // An update that other accesses follow might be seen by them, so `qd-privatise-reductions` would leave it an atomic.
    earlier.totals.is_empty()
        && !first.is_disjoint(&second)
        && first.union(&second).count() <= MOST_ARRAYS
        && earlier.size() + later.size() <= LARGEST_BODY
}

fn is_sound<'c>(earlier: &Streams<'c>, later: &Streams<'c>) -> bool {
    let both = [earlier, later];
    let mut worst = Alias::Never;
    for written in both.into_iter().flat_map(Streams::written) {
        let streams = both.into_iter().filter_map(|streams| streams.arrays.get(&written));
        let offsets: FxHashSet<_> = streams.flat_map(|stream| &stream.offsets).collect();
        let has_one_owner = match both.map(|streams| streams.totals.contains(&written)) {
            [false, false] => offsets.len() == 1 && offsets.iter().all(|offsets| !offsets.is_empty()),
            [in_earlier, in_later] => in_earlier != in_later && offsets.is_empty(),
        };
        if !has_one_owner {
            return false;
        }
        let others = both.into_iter().flat_map(Streams::touched).filter(|&other| other != written);
        worst = worst.max(worst_alias(written, others));
    }
    match worst {
        Alias::Never => true,
        Alias::IfArgumentsOverlap => assume_disjoint(*later.parallel),
        Alias::Possibly => false,
    }
}

/// The fused loop takes the place of the second, where the operands of both are defined, and the location of the first.
fn fuse<'c>(first: qd::ParallelOp<'c>, second: qd::ParallelOp<'c>) {
    let b = Builder::before(second).located(first.location());
    let pairs = || first.dimensions().into_iter().zip(second.dimensions());
    // Bounds that differ are constants.
    let lowers: Vec<_> =
        pairs().map(|(one, other)| std::cmp::min_by_key(one.lower, other.lower, |bound| bound.as_int())).collect();
    let uppers: Vec<_> =
        pairs().map(|(one, other)| std::cmp::max_by_key(one.upper, other.upper, |bound| bound.as_int())).collect();
    let fused = b.open_parallel(&lowers, &uppers, &[]);
    let inner = b.append_to(fused.body());
    for part in [first, second] {
        let tests = part.dimensions().into_iter().zip(fused.dimensions()).flat_map(|(own, hull)| {
            own.index.replace_uses(hull.index);
            range_tests(inner, own, hull)
        });
        match tests.reduce(|all, test| inner.and(all, test)) {
            Some(is_in_range) => inner.if_then(is_in_range, |b| _ = b.splice(part.body())),
            None => _ = inner.splice(part.body()),
        }
        part.erase();
    }
    qd::YieldOp::create(inner, &[]);
}

/// The tests that keep the index of the wider range within the narrower.
fn range_tests<'c>(b: Builder<'c>, own: Dimension<'c>, hull: Dimension<'c>) -> Vec<Value<'c>> {
    let sides = [(Compare::Ge, own.lower, hull.lower), (Compare::Lt, own.upper, hull.upper)].into_iter();
    let narrower = sides.filter(|(_, bound, widest)| bound.as_int() != widest.as_int());
    narrower.map(|(how, bound, _)| b.compare(how, hull.index, bound)).collect()
}
