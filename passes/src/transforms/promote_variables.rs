//! Turns scalar variables into SSA values, carried through `scf.if`, `scf.for` and `scf.while`.
//!
//! ```mlir
//! %sum = qd.local                            %total = scf.for %i = ... iter_args(%sum = %zero) {
//! scf.for %i = ... {                   =>      scf.yield %sum + %x
//!   qd.store %sum[] + %x, %sum[]             }
//! }
//! ```
//!
//! A variable stays in memory if it is passed to a call, read as volatile, or written inside any other op with a
//! region. That last rule keeps the variables that a parallel loop shares.

use qd_dialect::OpKind::{QdLocal, QdVolatileLoad, ScfFor, ScfIf, ScfWhile};
use qd_dialect::{Access, Block, Builder, Op, Pass, PassResult, Value, qd, scf};
use rustc_hash::{FxHashMap, FxHashSet};

pub const PASS: Pass = Pass::new("qd-promote-variables", "Turn scalar variables into SSA values", run);

#[derive(Default)]
struct Promotion<'c> {
    promoted: FxHashSet<Value<'c>>,
    /// For each op with regions, the outer variables that are written inside it.
    written: FxHashMap<Op<'c>, Vec<Value<'c>>>,
    /// What each variable holds at the point that the rewrite has reached.
    current: FxHashMap<Value<'c>, Value<'c>>,
}

fn run(module: Op) -> PassResult {
    let mut promotion = Promotion::default();
    let variables: Vec<_> =
        module.find_all::<qd::LocalOp>().into_iter().filter(|op| promotion.admit(op.result())).collect();
    if !variables.is_empty() {
        promotion.rewrite(module.body(0));
        variables.into_iter().for_each(|variable| variable.erase());
    }
    Ok(())
}

impl<'c> Promotion<'c> {
    /// Returns whether a variable can be promoted, and if so notes which ops must carry it.
    fn admit(&mut self, variable: Value<'c>) -> bool {
        if !variable.ty().shape().is_empty() || variable.block().region().blocks().nth(1).is_some() {
            return false;
        }
        let home = variable.block().parent();
        let mut holders = FxHashSet::default();
        for (user, _) in variable.uses() {
            let Some(access) = Access::of(user).filter(|_| !user.is(QdVolatileLoad)) else { return false };
            if access.writes() {
                for holder in user.ancestors() {
                    // If it is known already, so are those around it.
                    if Some(holder) == home || !holders.insert(holder) {
                        break;
                    }
                }
            }
        }
        if !holders.iter().all(|op| matches!(op.kind(), ScfIf | ScfFor | ScfWhile)) {
            return false;
        }
        for op in holders {
            self.written.entry(op).or_default().push(variable);
        }
        self.promoted.insert(variable)
    }

    fn rewrite(&mut self, block: Block<'c>) {
        for op in block.ops() {
            if let Some(access) = Access::of(op).filter(|access| self.promoted.contains(&access.memory())) {
                let old = self.current[&access.memory()];
                self.current.insert(access.memory(), access.outcome(old));
                op.replace_with(&[old][..op.result_count()]);
            } else if op.is(QdLocal) && self.promoted.contains(&op.result(0)) {
                self.current.insert(op.result(0), Builder::before(op).int(op.result(0).ty().element(), 0));
            } else if let Some(variables) = self.written.remove(&op) {
                self.carry(op, &variables);
            } else {
                op.blocks().for_each(|inner| self.rewrite(inner));
            }
        }
    }

    /// Threads variables through the regions of an `scf` op, as further arguments, yields and results.
    fn carry(&mut self, op: Op<'c>, variables: &[Value<'c>]) {
        let on_entry = self.values(variables);
        let types: Vec<_> = on_entry.iter().map(|value| value.ty()).collect();
        let is_branch = op.is(ScfIf);
        if is_branch && op.region(1).entry().is_none() {
            scf::YieldOp::create(Builder::before(op).append_to(op.region(1).add_block(&[])), &[]);
        }
        for block in op.blocks() {
            let start =
                if is_branch { on_entry.clone() } else { types.iter().map(|&ty| block.add_argument(ty)).collect() };
            self.assign(variables, &start);
            self.rewrite(block);
            block.terminator().add_operands(&self.values(variables));
        }
        let results = op.extend(if is_branch { &[] } else { &on_entry }, &types).results();
        self.assign(variables, &results[results.len() - variables.len()..]);
    }

    fn values(&self, variables: &[Value<'c>]) -> Vec<Value<'c>> {
        variables.iter().map(|variable| self.current[variable]).collect()
    }

    fn assign(&mut self, variables: &[Value<'c>], values: &[Value<'c>]) {
        self.current.extend(variables.iter().copied().zip(values.iter().copied()));
    }
}
