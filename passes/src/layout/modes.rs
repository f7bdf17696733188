//! How each reference to a field has to walk its tree.
//!
//! A write must activate its cell, unless a branch around it has just found the cell active. A read may follow the
//! tables with plain loads, which can be merged and hoisted, only if nothing changes the tables meanwhile.

use qd_dialect::OpKind::{FuncCall, QdAppend, QdDeactivate, QdIsActive};
use qd_dialect::{Op, Value, qd, scf};
use rustc_hash::{FxHashMap, FxHashSet};

use super::reference::Reference;
use super::walk::Mode;
use crate::analysis::tree::Field;

#[derive(Clone, Copy)]
pub struct Use<'f, 'c> {
    pub reference: Reference<'c>,
    pub field: &'f Field<'c>,
}

/// The uses that can see each other's changes: those of one tree in one task. Functions, and the tasks that call any,
/// count as one task, which is `None`.
///
/// Tasks in other branches of a `qd.concurrent` do not count. They write other fields, and a block that they add holds
/// zeros for ours, just as its absence did. `qd-simplify-schedule` puts branches in order if one deactivates.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Scope<'c> {
    task: Option<qd::TaskOp<'c>>,
    tree_slot: usize,
}

/// The mode of each use.
pub fn choose(uses: &[Use]) -> Vec<Mode> {
    let scopes = scopes(uses);
    let scoped = || uses.iter().zip(&scopes);
    let deactivating = scoped().filter(|(each, _)| each.reference.op().is(QdDeactivate));
    let shrinking: FxHashSet<&Scope> = deactivating.map(|(_, scope)| scope).collect();

    let tests = Tests::among(uses);
    let must_activate = |(each, scope): (&Use, &Scope)| {
        // A cell that was found active stays so, unless something in the scope deactivates.
        let is_known_active = || !shrinking.contains(scope) && tests.prove_active(each);
        each.reference.op().is(QdAppend) || (each.reference.activates() && !is_known_active())
    };
    let activates: Vec<bool> = scoped().map(must_activate).collect();
    let growing: FxHashSet<&Scope> = scopes.iter().zip(&activates).filter(|pair| *pair.1).map(|pair| pair.0).collect();

    let mode = |(scope, activates)| match activates {
        true => Mode::Activate,
        false if growing.contains(scope) || shrinking.contains(scope) => Mode::Volatile,
        false => Mode::Read,
    };
    scopes.iter().zip(activates).map(mode).collect()
}

fn scopes<'c>(uses: &[Use<'_, 'c>]) -> Vec<Scope<'c>> {
    let mut has_calls = FxHashMap::default();
    let scope_of = |each: &Use<'_, 'c>| {
        let task = each.reference.op().parent_of_type::<qd::TaskOp>();
        let task = task.filter(|&task| !*has_calls.entry(task).or_insert_with(|| task.contains(FuncCall)));
        Scope { task, tree_slot: each.field.tree().slot }
    };
    uses.iter().map(scope_of).collect()
}

/// The `qd.is_active` ops, by their results.
struct Tests<'f, 'c>(FxHashMap<Value<'c>, Use<'f, 'c>>);

impl<'f, 'c> Tests<'f, 'c> {
    fn among(uses: &[Use<'f, 'c>]) -> Self {
        let tests = uses.iter().filter(|each| each.reference.op().is(QdIsActive));
        Self(tests.map(|&test| (test.reference.op().result(0), test)).collect())
    }

    /// Whether a use runs only after a test has found its cell active.
    fn prove_active(&self, each: &Use<'f, 'c>) -> bool {
        let indices = each.reference.indices();
        let mut passed = true_conditions(each.reference.op()).filter_map(|condition| self.0.get(&condition));
        passed.any(|test| each.field.is_active_with(&indices, test.field, &test.reference.indices()))
    }
}

/// The condition of each `scf.if` in whose first branch an op is.
fn true_conditions<'c>(op: Op<'c>) -> impl Iterator<Item = Value<'c>> {
    op.self_and_ancestors().filter_map(|inner| {
        let branch = inner.parent()?.dyn_cast::<scf::IfOp>()?;
        (branch.then_block() == inner.block()).then(|| branch.condition())
    })
}
