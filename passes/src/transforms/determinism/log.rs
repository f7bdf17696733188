//! Splits a loop's body in two. The parallel part writes to a log what the ordered part needs of it.
//!
//! The log has a table for each value, with a column for each iteration of the batch and a row for each iteration of the
//! inner loops around the value. It also has the terms of the loop's reductions.

use qd_dialect::OpKind::*;
use qd_dialect::{Block, Builder, Mapping, Op, Value, scf};
use rustc_hash::{FxHashMap, FxHashSet};

use super::batches::Batch;
use super::ordered_part::{OrderedPart, trips_around};
use super::workspace::{Table, Workspace};

/// An index such as `base + 1` is computed again, through at most this many ops. It is an estimate.
const DEEPEST_RECOMPUTATION: usize = 4;

/// How the ordered part gets the values of the parallel part.
pub struct Needs<'p, 'c> {
    part: &'p OrderedPart<'c>,
    logged: Vec<Value<'c>>,
    recomputed: FxHashSet<Op<'c>>,
    provided: FxHashSet<Value<'c>>,
}

fn rows(value: Value) -> i64 {
    trips_around(value.block().parent().expect("the loop at least")).expect("only frames are around it") as i64
}

impl<'p, 'c> Needs<'p, 'c> {
    pub fn of(part: &'p OrderedPart<'c>) -> Self {
        let mut needs = Self { part, logged: Vec::new(), recomputed: Default::default(), provided: Default::default() };
        for op in part.parallel.descendants() {
            let mut operands = if part.holds(op) { op.operands() } else { Vec::new() };
            if let Some(branch) = op.dyn_cast::<scf::IfOp>().filter(|_| part.is_frame(op)) {
                operands.push(branch.condition());
                operands.extend(op.blocks().flat_map(|block| ordered_yields(part, block)));
            }
            operands.into_iter().for_each(|value| needs.provide(value, DEEPEST_RECOMPUTATION));
        }
        needs
    }

    pub fn bytes_per_iteration(&self) -> i64 {
        let terms = self.part.parallel.result_types().into_iter().map(|ty| ty.bytes());
        self.logged.iter().map(|&value| rows(value) * value.ty().bytes()).chain(terms).sum()
    }

    fn is_at_hand(&self, value: Value<'c>) -> bool {
        let is_index = qd_dialect::Dimension::of_index(value).is_some();
        is_index || self.provided.contains(&value) || !value.is_inside(*self.part.parallel) || self.part.computes(value)
    }

    fn provide(&mut self, value: Value<'c>, depth: usize) {
        if self.is_at_hand(value) {
            return;
        }
        let is_worth_it = |op: &Op<'c>| {
            let is_cheap = matches!(op.kind(), ArithAddI | ArithSubI | ArithMulI | ArithShLI | ArithExtSI | ArithExtUI);
            let missing = op.operands().into_iter().filter(|&operand| !self.is_at_hand(operand));
            op.is(ArithConstant) || (is_cheap && depth > 0 && missing.count() <= 1)
        };
        match value.definition().filter(is_worth_it) {
            Some(op) => {
                op.operands().into_iter().for_each(|operand| self.provide(operand, depth - 1));
                self.recomputed.insert(op);
            }
            None => self.logged.push(value),
        }
        self.provided.insert(value);
    }

    pub fn lay_out(self, capacity: i64, workspace: &mut Workspace) -> Log<'p, 'c> {
        let table_for = |&value: &Value<'c>| (value, workspace.table(value.ty(), &[rows(value).max(1), capacity]));
        let tables = self.logged.iter().map(table_for).collect();
        let terms = self.part.parallel.result_types().into_iter().map(|ty| workspace.table(ty, &[capacity])).collect();
        Log { part: self.part, logged: self.logged, recomputed: self.recomputed, tables, terms }
    }
}

/// What a block of an `scf.if` yields for the results that only the ordered part has.
fn ordered_yields<'c>(part: &OrderedPart<'c>, block: Block<'c>) -> Vec<Value<'c>> {
    let results = block.parent().expect("an scf.if").results();
    let pairs = results.into_iter().zip(block.terminator().operands());
    pairs.filter(|&(result, _)| part.computes(result)).map(|(_, value)| value).collect()
}

pub struct Log<'p, 'c> {
    part: &'p OrderedPart<'c>,
    logged: Vec<Value<'c>>,
    recomputed: FxHashSet<Op<'c>>,
    tables: FxHashMap<Value<'c>, Table<'c>>,
    /// For each result of the loop.
    pub terms: Vec<Table<'c>>,
}

/// The row of a value: the number of the iteration that the inner loops around it are in.
fn row<'c>(b: Builder<'c>, value: Value<'c>, mapping: &Mapping<'c>) -> Value<'c> {
    let around = value.block().parent().into_iter().flat_map(Op::self_and_ancestors);
    let dimensions: Vec<_> = around.take_while(|op| !op.is(QdParallel)).flat_map(Op::dimensions).collect();
    dimensions.iter().rev().fold(b.i32(0), |outer, dimension| {
        let (lower, extent) = dimension.lower.as_int().zip(dimension.constant_extent()).expect("constant bounds");
        let offset = b.resize(b.apply_int(ArithSubI, mapping.get(dimension.index), lower), 32, true);
        b.add(b.apply_int(ArithMulI, outer, extent as i64), offset)
    })
}

impl<'c> Log<'_, 'c> {
    /// Builds the ordered part of the iteration at `position`. The mapping has the values from outside the loop.
    pub fn replay(&self, b: Builder<'c>, batch: &Batch<'c>, position: Value<'c>, mapping: &mut Mapping<'c>) {
        let body = self.part.parallel.body();
        mapping.insert_all(&body.arguments(), &batch.indices_at(b, position));
        self.replay_block(b, body, position, mapping);
        for (term, table) in body.terminator().operands().into_iter().zip(&self.terms) {
            if self.part.computes(term) {
                table.store(b, mapping.get(term), &[position]);
            }
        }
    }

    fn replay_block(&self, b: Builder<'c>, block: Block<'c>, position: Value<'c>, mapping: &mut Mapping<'c>) {
        let read = |values: Vec<Value<'c>>, mapping: &mut Mapping<'c>| {
            for (value, table) in values.into_iter().filter_map(|value| Some((value, self.tables.get(&value)?))) {
                mapping.insert(value, table.load(b, &[row(b, value, mapping), position]));
            }
        };
        read(block.arguments(), mapping);
        for op in block.statements() {
            if self.part.holds(op) || self.recomputed.contains(&op) {
                mapping.clone_op(b, op);
            } else if self.part.is_frame(op) {
                self.replay_frame(b.located(op.location()), op, position, mapping);
            }
            read(op.results(), mapping);
        }
    }

    fn replay_frame(&self, b: Builder<'c>, frame: Op<'c>, position: Value<'c>, mapping: &mut Mapping<'c>) {
        if let Some(counted) = frame.dyn_cast::<scf::ForOp>() {
            let constant = |at| b.int(counted.index().ty(), frame.operand(at).as_int().expect("constant bounds"));
            b.for_loop([0, 1, 2].map(constant), &[], |b, index, _| {
                mapping.insert(counted.index(), index);
                self.replay_block(b, counted.body(), position, mapping);
                Vec::new()
            });
            return;
        }
        let results: Vec<_> = frame.results().into_iter().filter(|&result| self.part.computes(result)).collect();
        let types: Vec<_> = results.iter().map(|result| result.ty()).collect();
        let copy = b.copy(frame, &mapping.get_all(&frame.operands()), &types);
        for (region, block) in frame.blocks().enumerate() {
            let inside = b.append_to(copy.region(region).add_block(&[]));
            self.replay_block(inside, block, position, mapping);
            scf::YieldOp::create(inside, &mapping.get_all(&ordered_yields(self.part, block)));
        }
        mapping.insert_all(&results, &copy.results());
    }

    /// Leaves only the parallel part in the loop, which yields nothing afterwards. The ordered part must be built by now.
    pub fn write(&self, position: Value<'c>) {
        let (parallel, same) = (self.part.parallel, Mapping::default());
        for &value in &self.logged {
            let b = value.definition().map_or(Builder::before(parallel).prepend_to(value.block()), Builder::after);
            self.tables[&value].store(b, value, &[row(b, value, &same), position]);
        }
        let end = parallel.body().terminator();
        for (term, table) in end.operands().into_iter().zip(&self.terms) {
            if !self.part.computes(term) {
                table.store(Builder::before(end), term, &[position]);
            }
        }
        end.set_operands(&[]);

        let is_outermost = |op: &Op<'c>| !op.parent().is_some_and(|outer| self.part.holds(outer));
        let moved: Vec<_> = self.part.ops().filter(is_outermost).collect();
        for op in moved.into_iter().rev() {
            // A frame may still yield one, for a result that nothing uses any more.
            for result in op.results().into_iter().filter(|result| result.is_used()) {
                result.replace_uses(Builder::before(op).int(result.ty(), 0));
            }
            op.erase();
        }
    }
}
