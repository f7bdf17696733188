//! Interchanges and tiles the dimensions of parallel loops, so that the lanes will walk along memory and reuse it.
//!
//! The vectoriser puts the last dimension in lanes. So the dimension along which most accesses are contiguous goes last.
//! Then the one before it is unrolled and jammed, if neighbouring rows read the same data or the same cache lines:
//!
//! ```mlir
//! qd.parallel (%i, %j) {                  qd.parallel (%tile, %j) {
//!   scf.for %k {                            scf.for %k {
//!     %sum += %a[%i, %k] * %b[%k, %j]  =>     %shared = %b[%k, %j]
//!   }                                         %sum0 += %a[2 * %tile, %k] * %shared
//! }                                           %sum1 += %a[2 * %tile + 1, %k] * %shared
//! ```
//!
//! Both are sound as the iterations of a `qd.parallel` have no order: each still runs its own ops in order.

use qd_dialect::OpKind::{ArithDivUI, ArithRemUI};
use qd_dialect::{Access, Block, Builder, Compare, Dimension, Mapping, Op, Pass, PassResult, Value, keys, qd, scf};

use super::cost;
use super::cost::table::CACHE_LINE_BYTES;
use super::cost::vector::is_interleaved;
use super::vectorise::legality;
use crate::analysis::shapes::{Shape, Shapes};
use crate::support::invariants::EXITS_LOWERED;
use crate::support::parallel_loops::{accumulate, identities};
use crate::support::target;

pub const PASS: Pass =
    Pass::new("qd-tile-loops", "Interchange the dimensions of parallel loops, and unroll and jam rows", run)
        .requiring(&[EXITS_LOWERED]);

/// A dimension that is known to be shorter fills no vector.
const SHORTEST_DIMENSION: u64 = 8;
/// The most ops in a body once it is unrolled, which bounds the time to compile it.
const LARGEST_TILE: usize = 400;

fn run(module: Op) -> PassResult {
    if !target::vectorises(module) {
        return Ok(());
    }
    for parallel in module.find_all::<qd::ParallelOp>() {
        // The order of the iterations decides which share a block of threads, or a block of a sparse tree.
        let has_blocks = parallel.by_block() || parallel.holds_simt();
        if parallel.indices().len() > 1 && !has_blocks && legality::check(*parallel).is_ok() {
            let parallel = interchange(parallel);
            if let Some(rows) = rows_to_jam(parallel, &target::cpu(module)) {
                parallel.remark(&format!("tiled by {rows} rows"));
                unroll_and_jam(parallel, rows);
            }
        }
    }
    Ok(())
}

fn is_long(dimension: &Dimension) -> bool {
    dimension.constant_extent().is_none_or(|extent| extent >= SHORTEST_DIMENSION)
}

/// A new loop over these dimensions, with the reductions of `like` and an empty body.
fn open_like<'c>(like: qd::ParallelOp<'c>, dimensions: &[Dimension<'c>]) -> qd::ParallelOp<'c> {
    let (lower, upper): (Vec<_>, Vec<_>) =
        dimensions.iter().map(|dimension| (dimension.lower, dimension.upper)).unzip();
    let new = Builder::before(like).open_parallel(&lower, &upper, &like.reductions());
    new.indices()
        .into_iter()
        .zip(dimensions)
        .for_each(|(index, old)| index.set_argument_location(old.index.location()));
    new
}

fn interchange(parallel: qd::ParallelOp) -> qd::ParallelOp {
    // What the accesses would cost with lanes along a dimension. Only a load can be transposed, so a store counts double.
    let accesses = Access::all_in(parallel);
    let scattered = |dimension: &Dimension| -> usize {
        let shapes = Shapes::along(dimension.index);
        let is_near =
            |access| shapes.address(access).stride().is_some_and(|stride| stride == 0 || is_interleaved(stride));
        accesses.iter().filter(|&&access| !is_near(access)).map(|access| 1 + usize::from(access.writes())).sum()
    };
    let mut dimensions = parallel.dimensions();
    let long = dimensions.iter().enumerate().filter(|(_, dimension)| is_long(dimension));
    let scores: Vec<_> = long.map(|(position, dimension)| (position, scattered(dimension))).collect();
    // Of equals, the later one stays.
    let best = scores.iter().rev().min_by_key(|(_, score)| *score);
    let Some(&(best, _)) = best.filter(|best| Some(*best) != scores.last()) else { return parallel };

    parallel.remark(&format!("interchanged, so that dimension {best} is innermost"));
    let moved = dimensions.remove(best);
    dimensions.push(moved);
    let new = open_like(parallel, &dimensions);
    dimensions.iter().zip(new.indices()).for_each(|(old, index)| old.index.replace_uses(index));
    let b = Builder::before(parallel).append_to(new.body());
    qd::YieldOp::create(b, &b.splice(parallel.body()));
    parallel.replace_with(&new.results());
    new
}

/// How many rows to run as one, if that pays.
fn rows_to_jam(parallel: qd::ParallelOp, cpu: &qd::CpuAttr) -> Option<usize> {
    let [.., rows, columns] = parallel.dimensions()[..] else { return None };
    let (down, across) = (Shapes::along(rows.index), Shapes::along(columns.index));
    let accesses = Access::all_in(parallel);
    if !is_long(&columns) || accesses.iter().any(|access| access.is_atomic()) {
        return None;
    }
    let mut loads = accesses.into_iter().filter(|access| !access.writes());
    let is_jammed = |op: Op| {
        op.ancestors().take_while(|&outer| outer != *parallel).all(|outer| jammed_loop(outer, &down).is_some())
    };

    // As in a transpose: each lane reads another cache line, and the next rows read the rest of that line.
    let is_transposed = |load: &Access| {
        down.address(*load) == Shape::Linear(1)
            && across.address(*load).stride().is_none_or(|stride| stride != 0 && !is_interleaved(stride))
            && is_jammed(load.op)
    };
    // As in a matrix product: an inner loop reads the same vectors for every row.
    let is_reused = |load: &Access| {
        down.address(*load) == Shape::Uniform
            && across.address(*load) != Shape::Uniform
            && load.op.parent() != Some(*parallel)
            && is_jammed(load.op)
    };
    let wanted = match loads.clone().find(is_transposed) {
        Some(load) => (CACHE_LINE_BYTES / load.memory().ty().bytes()).min(16) as usize,
        None => {
            // Each total of each row fills two registers, and half of all registers are left for the terms.
            let totals = loads.find(is_reused)?.op.parent()?.result_count().max(1);
            cost::vector_registers(cpu) / (4 * totals)
        }
    };
    let most = (LARGEST_TILE / parallel.descendants().len()).min(rows.constant_extent().unwrap_or(u64::MAX) as usize);
    Some(1 << wanted.min(most).checked_ilog2()?).filter(|&count| count > 1)
}

/// An inner loop that has the same iterations in every row, so that one loop can serve all.
fn jammed_loop<'c>(op: Op<'c>, down: &Shapes<'c>) -> Option<scf::ForOp<'c>> {
    op.dyn_cast().filter(|_| !down.diverges(op))
}

fn unroll_and_jam<'c>(parallel: qd::ParallelOp<'c>, count: usize) {
    let (b, mut dimensions) = (Builder::before(parallel), parallel.dimensions());
    let position = dimensions.len() - 2;
    let rows = dimensions[position];
    let (size, extent) = (count as i64, b.sub(b.max(rows.lower, rows.upper), rows.lower));
    let tiles = match rows.constant_extent() {
        Some(extent) => b.int(rows.index.ty(), extent.div_ceil(count as u64) as i64),
        None => {
            let has_rest = b.compare_int(Compare::Ne, b.apply_int(ArithRemUI, extent, size), 0);
            b.add(b.apply_int(ArithDivUI, extent, size), b.resize(has_rest, extent.ty().bits(), false))
        }
    };
    dimensions[position] = Dimension { lower: b.int(tiles.ty(), 0), upper: tiles, ..rows };
    let tiled = open_like(parallel, &dimensions);

    let b = b.append_to(tiled.body());
    let mut indices = tiled.indices();
    let first = b.add(rows.lower, b.mul(indices[position], b.int(tiles.ty(), size)));
    let mut mapping_for = |row: Value<'c>| {
        let mut mapping = Mapping::default();
        indices[position] = row;
        mapping.insert_all(&parallel.indices(), &indices);
        mapping
    };
    let whole_tile = |b: Builder<'c>, mappings| {
        let mut jam = Jam { down: Shapes::along(rows.index), rows: mappings };
        let terms = jam.block(b, parallel.body());
        terms.into_iter().reduce(|totals, more| accumulate(b, parallel, &totals, &more)).expect("a row")
    };
    let mappings = (0..size).map(|row| mapping_for(b.add(first, b.int(first.ty(), row)))).collect();
    let results = if rows.constant_extent().is_some_and(|extent| extent % count as u64 == 0) {
        whole_tile(b, mappings)
    } else {
        let is_short = b.compare_unsigned(Compare::Lt, b.sub(rows.upper, first), b.int(first.ty(), size));
        let branch = b.open_if(is_short, &parallel.result_types());
        branch.set_flag(keys::UNLIKELY, true);
        let (short, whole) = (b.append_to(branch.body(0)), b.append_to(branch.body(1)));
        let one_by_one = short.for_loop(
            [first, rows.upper, short.int(first.ty(), 1)],
            &identities(short, parallel),
            |b, row, totals| {
                let mut mapping = mapping_for(row);
                parallel.body().statements().into_iter().for_each(|op| _ = mapping.clone_op(b, op));
                accumulate(b, parallel, totals, &mapping.get_all(&parallel.body().terminator().operands()))
            },
        );
        scf::YieldOp::create(short, &one_by_one);
        scf::YieldOp::create(whole, &whole_tile(whole, mappings));
        branch.results()
    };
    qd::YieldOp::create(b, &results);
    parallel.replace_with(&tiled.results());
}

/// Copies code once for each row of a tile, op by op, and shares what the rows have in common.
struct Jam<'c> {
    down: Shapes<'c>,
    rows: Vec<Mapping<'c>>,
}

impl<'c> Jam<'c> {
    /// Returns what each row yields.
    fn block(&mut self, b: Builder<'c>, block: Block<'c>) -> Vec<Vec<Value<'c>>> {
        for op in block.statements() {
            let b = b.located(op.location());
            let stride =
                (op.region_count() == 0 && op.result_count() == 1).then(|| self.down.get(op.result(0)).stride());
            match (jammed_loop(op, &self.down), stride.flatten()) {
                (Some(counted), _) => self.inner_loop(b, counted),
                // The constant is added last, which lets the lowering to LLVM see that the rows' accesses are neighbours.
                (None, Some(stride)) => {
                    let first = self.rows[0].clone_op(b, op).result(0);
                    for (row, mapping) in (0..).zip(&mut self.rows).skip(1) {
                        mapping.insert(
                            op.result(0),
                            if stride == 0 { first } else { b.add(first, b.int(first.ty(), row * stride)) },
                        );
                    }
                }
                (None, None) => self.rows.iter_mut().for_each(|mapping| _ = mapping.clone_op(b, op)),
            }
        }
        self.rows.iter().map(|mapping| mapping.get_all(&block.terminator().operands())).collect()
    }

    /// One loop that carries the values of all rows. It is not marked independent, as it holds more than one iteration did.
    fn inner_loop(&mut self, b: Builder<'c>, counted: scf::ForOp<'c>) {
        let range = [counted.lower_bound(), counted.upper_bound(), counted.step()].map(|bound| self.rows[0].get(bound));
        let initial: Vec<_> = self.rows.iter().flat_map(|mapping| mapping.get_all(&counted.init_args())).collect();
        let results = b.for_loop(range, &initial, |b, index, carried| {
            self.rows.iter_mut().for_each(|mapping| mapping.insert(counted.index(), index));
            self.deal(&counted.iter_args(), carried);
            self.block(b, counted.body()).concat()
        });
        self.deal(&counted.results(), &results);
    }

    /// `new` has a value for each of `old`, for one row after another.
    fn deal(&mut self, old: &[Value<'c>], new: &[Value<'c>]) {
        for (row, mapping) in self.rows.iter_mut().enumerate() {
            mapping.insert_all(old, &new[row * old.len()..][..old.len()]);
        }
    }
}
