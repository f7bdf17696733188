//! What a recorded launch does to its arrays, for the tape to know before it runs.
//!
//! For each array that is the box of the indices that it may read, that it may write, and that its gradient reads again.
//! The boxes come from [`Ranges`], so `x[t + 1, i] = f(x[t, i])` is known to overwrite nothing that it has read.

use qd_dialect::OpKind::*;
use qd_dialect::{Access, Op, Type, Value, keys, qd};
use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};

use super::activity::Activity;
use super::prepare;
use super::ranges::{Finder, Interval, Ranges, StepId};
use super::record::altered_field;
use super::shadows::{Shadows, links};
use crate::analysis::tree::Fields;

/// The first index on each axis, and the one past the last.
pub type IndexBox = (Vec<i64>, Vec<i64>);

/// For each axis, the steps that give its indices. `None` if there is no access.
type Footprint = Option<Vec<Vec<StepId>>>;

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct ArrayEffects {
    pub symbol: String,
    /// For each axis, the step that ranges over it.
    axes: Vec<StepId>,
    reads: Footprint,
    writes: Footprint,
    needs: Footprint,
    pub activates: bool,
    pub deactivates: bool,
    /// Whether the gradient asks which cells are active.
    pub needs_cells: bool,
    /// Whether a derivative ends in it, although the kernel reads it too.
    pub drops_derivative: bool,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Effects {
    ranges: Ranges,
    pub arrays: Vec<ArrayEffects>,
    /// The step with the words of the log, if there is one.
    log_words: Option<StepId>,
    pub returns_derivative: bool,
}

/// The effects of one launch.
pub struct Bounds {
    /// For each array, what is read, written and needed.
    pub boxes: Vec<[Option<IndexBox>; 3]>,
    /// `None` if only running the kernel tells.
    pub log_words: Option<u64>,
}

impl Effects {
    /// `read` gives the integer at some indices of one of the [`Self::arrays`], if it can.
    pub fn bounds(&self, block: &[u64], read: &dyn Fn(usize, &[i64]) -> Option<i64>) -> Bounds {
        let intervals = self.ranges.evaluate(block, read);
        let index_box = |array: &ArrayEffects, footprint: &Footprint| {
            let axis = |(steps, &whole): (&Vec<StepId>, &StepId)| {
                let Interval(low, high) = steps.iter().map(|&step| intervals[step]).reduce(Interval::hull)?;
                let (first, last) = (low.max(intervals[whole].0), high.min(intervals[whole].1));
                (first <= last).then_some((first, last + 1))
            };
            footprint.as_ref()?.iter().zip(&array.axes).map(axis).collect::<Option<IndexBox>>()
        };
        let of_array =
            |array: &ArrayEffects| [&array.reads, &array.writes, &array.needs].map(|kind| index_box(array, kind));
        Bounds {
            boxes: self.arrays.iter().map(of_array).collect(),
            log_words: self.log_words.map_or(Some(0), |step| intervals[step].point().map(|words| words as u64)),
        }
    }
}

/// Collects the effects while the modules of a recording are made.
pub struct Survey {
    effects: Effects,
    positions: FxHashMap<String, usize>,
    results: usize,
    /// The arrays that may change during the launch.
    written: FxHashSet<String>,
}

impl Survey {
    /// `module` is in the stage `recordable`.
    pub fn new(module: Op) -> Self {
        let kernel = module.children_of_type::<qd::KernelOp>()[0];
        let results = kernel.body().terminator().operand_count();
        let mut this = Self {
            effects: Effects::default(),
            positions: FxHashMap::default(),
            results,
            written: FxHashSet::default(),
        };
        let ranges = &mut this.effects.ranges;
        let params = module.children_of_type::<qd::ParamOp>().into_iter().filter(|op| op.ty().memory_kind().is_some());
        let mut declared: Vec<_> = params
            .map(|param| {
                let rank = param.ty().shape().into_iter().filter(|&size| size == Type::DYNAMIC).count();
                (param.sym_name(), (0..rank).map(|axis| ranges.axis_of(param, axis)).collect())
            })
            .collect();
        for field in module.children_of_type::<qd::FieldOp>() {
            let axes = field.origin().into_iter().zip(field.ty().shape());
            declared
                .push((field.sym_name(), axes.map(|(first, size)| ranges.known(first, first + size - 1)).collect()));
        }
        for (symbol, axes) in declared {
            this.positions.insert(symbol.to_owned(), this.effects.arrays.len());
            this.effects.arrays.push(ArrayEffects { symbol: symbol.to_owned(), axes, ..ArrayEffects::default() });
        }
        this.find_dead_ends(kernel);
        this
    }

    /// What is refused is left to the passes to report.
    fn find_dead_ends(&mut self, kernel: qd::KernelOp) {
        if links(kernel.module()).is_empty() {
            return;
        }
        let Ok(shadows) = prepare::prepare(kernel).and_then(|()| Shadows::of(kernel)) else { return };
        let (varied, accesses) = (Activity::of(kernel, &shadows).varied, Access::all_in(kernel));
        self.effects.returns_derivative = kernel.body().terminator().operands().iter().any(|v| varied.contains(v));
        let loaded: FxHashSet<_> =
            accesses.iter().filter(|access| !access.writes()).map(|load| load.memory()).collect();
        for write in accesses.iter().filter(|write| write.values().iter().any(|value| varied.contains(value))) {
            if let Some(symbol) = write.memory().symbol().filter(|_| !shadows.takes_part(write.memory())) {
                self.effects.arrays[self.positions[symbol]].drops_derivative |= loaded.contains(&write.memory());
            }
        }
        super::shuffles::lower(kernel);
    }

    /// Each op that uses an array, the position of that, and the op's indices if they say what it touches.
    fn uses<'c>(&self, module: Op<'c>) -> Vec<(Op<'c>, usize, Option<Vec<Value<'c>>>)> {
        let mut found = Vec::new();
        for op in module.descendants().into_iter().filter(|op| !matches!(op.kind(), QdExtent | QdStopGrad)) {
            let cells = op.dyn_cast().and_then(qd::ParallelOp::cells);
            let symbols = op.operands().into_iter().filter_map(Value::symbol).chain(cells);
            let positions = symbols.filter_map(|symbol| self.positions.get(symbol));
            found.extend(positions.map(|&position| (op, position, Access::of(op).map(Access::indices))));
        }
        found
    }

    pub fn add_forward(&mut self, module: Op) {
        let (uses, fields) = (self.uses(module), Fields::read(module).ok());
        let is_query = |op: Op| matches!(op.kind(), QdLoad | QdVolatileLoad | QdParallel | QdAddress) || asks_cells(op);
        for &(_, position, _) in uses.iter().filter(|&&(op, ..)| !is_query(op)) {
            self.written.insert(self.effects.arrays[position].symbol.clone());
        }
        let constant = self.constant_arrays(module);
        let (mut finder, arrays) = (Finder::new(module, &mut self.effects.ranges, constant), &mut self.effects.arrays);
        for (op, position, indices) in uses {
            let array = &mut arrays[position];
            // A function that is handed an array may do anything with it.
            array.deactivates |= matches!(op.kind(), QdDeactivate | FuncCall);
            array.activates |= op.is(FuncCall) || fields.as_ref().is_some_and(|all| altered_field(op, all).is_some());
            if !op.is(QdStore) {
                extend(&mut array.reads, &array.axes, indices.as_deref(), &mut finder);
            }
            if !is_query(op) {
                extend(&mut array.writes, &array.axes, indices.as_deref(), &mut finder);
            }
        }
        let yielded = module.children_of_type::<qd::KernelOp>()[0].body().terminator().operands();
        self.effects.log_words = yielded.get(self.results).map(|&words| finder.step(words));
    }

    pub fn add_gradient(&mut self, module: Op) {
        let shadows: FxHashSet<_> = links(module).into_values().collect();
        let (uses, constant) = (self.uses(module), self.constant_arrays(module));
        let mut finder = Finder::new(module, &mut self.effects.ranges, constant);
        for (op, position, indices) in uses {
            let array = &mut self.effects.arrays[position];
            // The gradient's own tests only keep it from activating cells, and the kernel then has none.
            let is_own_test = op.is(QdIsActive) && guards_only_adjoints(op, &shadows);
            array.needs_cells |= op.is(QdParallel) || (asks_cells(op) && !is_own_test);
            if op.is(QdLoad) && !shadows.contains(&*array.symbol) {
                extend(&mut array.needs, &array.axes, indices.as_deref(), &mut finder);
            }
        }
    }

    /// The position of each array that the launch cannot change.
    fn constant_arrays<'c>(&self, module: Op<'c>) -> FxHashMap<String, usize> {
        let mut constant = self.positions.clone();
        constant.retain(|symbol, _| module.has(keys::DISJOINT) && !self.written.contains(symbol));
        constant
    }

    pub fn finish(self) -> Effects {
        self.effects
    }
}

fn asks_cells(op: Op) -> bool {
    matches!(op.kind(), QdIsActive | QdActiveRun | QdLength)
}

/// Whether a test does nothing but guard one update of an adjoint.
fn guards_only_adjoints(test: Op, shadows: &FxHashSet<&str>) -> bool {
    let is_adjoint = |op: &Op| {
        Access::of(*op).and_then(|access| access.memory().symbol()).is_some_and(|name| shadows.contains(name))
    };
    let is_guard = |user: Op| user.is(ScfIf) && matches!(&user.body(0).statements()[..], [only] if is_adjoint(only));
    test.result(0).uses().into_iter().all(|(user, _)| is_guard(user))
}

/// Adds an access to a footprint. One without indices may touch anything.
fn extend<'c>(footprint: &mut Footprint, axes: &[StepId], indices: Option<&[Value<'c>]>, finder: &mut Finder<'_, 'c>) {
    for (axis, steps) in footprint.get_or_insert_with(|| vec![Vec::new(); axes.len()]).iter_mut().enumerate() {
        let step = indices.map_or(axes[axis], |indices| finder.step(indices[axis]));
        if !steps.contains(&step) {
            steps.push(step);
        }
    }
}
