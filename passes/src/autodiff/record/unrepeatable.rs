//! Which values of a launch are gone when it has ended.

use qd_dialect::OpKind::*;
use qd_dialect::{Access, Op, PassResult, Value, keys, qd, scf};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::analysis::affine::split_constant;
use crate::analysis::alias::{Alias, alias};
use crate::analysis::tree::{Field, Fields};
use crate::autodiff::activity::Activity;
use crate::autodiff::variables::{enclosing_parallel, is_local};

/// An access, with what decides whether another can come after it and touch its element.
struct Touch<'c> {
    order: usize,
    parallel: Option<qd::ParallelOp<'c>>,
    /// The outermost serial loop around it.
    serial: Option<Op<'c>>,
    /// Each as a value, unless it is a constant, plus a constant.
    indices: Vec<(Option<Value<'c>>, i64)>,
    is_atomic: bool,
}

impl<'c> Touch<'c> {
    fn of(access: Access<'c>, order: usize) -> Self {
        let split = |index: Value<'c>| match index.as_int() {
            Some(constant) => (None, constant),
            None => {
                let (base, offset) = split_constant(index, i32::MIN.into()..i32::MAX.into());
                (Some(base), offset)
            }
        };
        Self {
            order,
            parallel: enclosing_parallel(access.op),
            serial: access.op.enclosing_loops().filter(|outer| !outer.is(QdParallel)).last(),
            indices: access.indices().into_iter().map(split).collect(),
            is_atomic: access.is_atomic(),
        }
    }

    fn shares_parallel_loop(&self, other: &Self) -> bool {
        self.parallel.is_some() && self.parallel.map(|op| *op) == other.parallel.map(|op| *op)
    }

    /// A plain store by another iteration of a parallel loop would be a race, unless a barrier lies between.
    fn may_follow(&self, read: &Self) -> bool {
        self.order > read.order
            || (self.serial.is_some() && self.serial == read.serial)
            || (self.is_atomic && self.shares_parallel_loop(read))
    }

    /// Whether it never writes the element of a read that it follows, in the same memory.
    fn spares(&self, read: &Self, threads_cooperate: bool) -> bool {
        let common = self.serial.filter(|_| self.serial == read.serial);
        let involves_others = self.shares_parallel_loop(read) && (threads_cooperate || self.is_atomic);
        self.indices.iter().zip(&read.indices).any(|(&(base, written), &(other, loaded))| {
            let Some(value) = base.filter(|_| base == other) else { return base == other && written != loaded };
            if involves_others && self.parallel.is_some_and(|parallel| value.is_inside(*parallel)) {
                return false;
            }
            match common.filter(|&outer| value.is_inside(outer)) {
                None => written != loaded,
                // The writes of `x[t + 1] = f(x[t])` stay ahead of the reads.
                Some(outer) => outer.dyn_cast().map(scf::ForOp::index) == base && written > loaded,
            }
        })
    }
}

/// What a prepared kernel changes.
pub struct Changes<'c> {
    kernel: qd::KernelOp<'c>,
    fields: Fields<'c>,
    writes: FxHashMap<Value<'c>, Vec<Touch<'c>>>,
    /// The slots of the trees in which cells may become active or inactive.
    altered: FxHashSet<usize>,
}

impl<'c> Changes<'c> {
    pub fn of(kernel: qd::KernelOp<'c>) -> PassResult<'c, Self> {
        let fields = Fields::read(kernel.module())?;
        let mut writes: FxHashMap<_, Vec<_>> = FxHashMap::default();
        for (order, write) in Access::all_in(kernel).into_iter().enumerate().filter(|(_, access)| access.writes()) {
            writes.entry(write.memory()).or_default().push(Touch::of(write, order));
        }
        let altered = kernel.descendants().into_iter().filter_map(|op| altered_field(op, &fields));
        let altered = altered.map(|field| field.tree().slot).collect();
        Ok(Self { kernel, fields, writes, altered })
    }

    pub fn alters_cells_of(&self, visit: qd::ParallelOp<'c>) -> bool {
        self.is_altered(visit.cells().and_then(|symbol| self.fields.get(symbol)))
    }

    fn is_altered(&self, field: Option<&Field>) -> bool {
        field.is_some_and(|field| self.altered.contains(&field.tree().slot))
    }

    /// The results that running their op after the launch might not give, in program order.
    pub fn unrepeatable(&self) -> Vec<Value<'c>> {
        let cooperative: FxHashSet<_> = self
            .kernel
            .find_all::<qd::BarrierOp>()
            .into_iter()
            .filter_map(|op| Some(*enclosing_parallel(*op)?))
            .collect();
        let (mut found, mut order) = (Vec::new(), 0);
        for op in self.kernel.descendants() {
            let is_lost = match (op.kind(), Access::of(op)) {
                (QdLoad, Some(load)) => {
                    let read = Touch::of(load, order);
                    let cooperates = read.parallel.is_some_and(|parallel| cooperative.contains(&*parallel));
                    self.is_overwritten(load.memory(), &read, cooperates)
                }
                (QdIsActive | QdActiveRun | QdLength, _) => self.is_altered(self.fields.of_value(op.operand(0))),
                (QdLocal | QdShared, _) => false,
                _ => op.region_count() == 0 && !op.is_pure(),
            };
            order += usize::from(Access::of(op).is_some());
            found.extend(op.results().into_iter().filter(|_| is_lost));
        }
        found
    }

    fn is_overwritten(&self, memory: Value<'c>, read: &Touch<'c>, threads_cooperate: bool) -> bool {
        if is_local(memory) {
            // A table of one thread is computed again with the rest.
            let is_foreign = |write: &Touch<'c>| write.parallel.is_some_and(|parallel| !memory.is_inside(*parallel));
            return memory.comes_from(QdShared) || self.writes.get(&memory).into_iter().flatten().any(is_foreign);
        }
        let are_disjoint = self.kernel.module().has(keys::DISJOINT);
        let is_sparse = self.fields.of_value(memory).is_some_and(Field::is_sparse);
        (is_sparse && self.deactivation_in(self.fields.of_value(memory)).is_some())
            || self.writes.iter().any(|(&written, writes)| {
                let mut later = writes.iter().filter(|write| write.may_follow(read));
                match written == memory {
                    true => later.any(|write| !write.spares(read, threads_cooperate)),
                    false => !are_disjoint && alias(written, memory) != Alias::Never && later.next().is_some(),
                }
            })
    }

    /// An op that deactivates cells in the tree of a field.
    fn deactivation_in(&self, field: Option<&Field>) -> Option<Op<'c>> {
        let slot = field.filter(|field| self.is_altered(Some(field)))?.tree().slot;
        let is_in_tree = |op: &Op<'c>| self.fields.of_value(op.operand(0)).is_some_and(|own| own.tree().slot == slot);
        self.kernel.find_all::<qd::DeactivateOp>().into_iter().map(|op| *op).find(is_in_tree)
    }

    /// The adjoints of a cell go with it, and only the tape can bring cells back, between launches.
    pub fn refuse_deactivation(&self, kernel: qd::KernelOp<'c>, activity: &Activity<'c>) -> PassResult<'c> {
        if !kernel.contains(QdDeactivate) {
            return Ok(());
        }
        let is_active = |access: &Access<'c>| activity.active.contains(&access.memory());
        let conflict = Access::all_in(kernel).into_iter().filter(is_active).find_map(|access| {
            let own = self.fields.of_value(access.memory()).filter(|field| field.is_sparse());
            let in_own_loop = || {
                let visit = enclosing_parallel(access.op).filter(|visit| visit.contains(QdDeactivate))?;
                self.deactivation_in(self.fields.get(visit.cells()?))
            };
            self.deactivation_in(own).or_else(in_own_loop)
        });
        conflict.map_or(Ok(()), |op| {
            Err(op
                .failure("this deactivates cells that the same kernel differentiates; do that in a kernel of its own"))
        })
    }
}

/// The sparse field in whose tree an op may change which cells are active.
pub fn altered_field<'f, 'c>(op: Op<'c>, fields: &'f Fields<'c>) -> Option<&'f Field<'c>> {
    if matches!(op.kind(), QdActivate | QdDeactivate | QdAppend) {
        return fields.of_value(op.operand(0));
    }
    let write = Access::of(op).filter(|access| access.writes())?;
    let field = fields.of_value(write.memory()).filter(|field| field.is_sparse())?;
    let is_visited = |visit: qd::ParallelOp<'c>| {
        let visited = visit.cells().and_then(|symbol| fields.get(symbol));
        visited.is_some_and(|visited| field.is_active_with(&write.indices(), visited, &visit.indices()))
    };
    (!enclosing_parallel(op).is_some_and(is_visited)).then_some(field)
}
