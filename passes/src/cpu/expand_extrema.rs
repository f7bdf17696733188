//! Tests a tree of scalar minima and maxima for NaN once, and not at each step.
//!
//! ```mlir
//! %ab = arith.minnumf %a, %b           %any = ... // whether %a, %b, %c or %d is NaN
//! %cd = arith.minnumf %c, %d     =>    %m = scf.if %any { ... // as before
//! %m = arith.maxnumf %ab, %cd          } else { ... // the same by comparisons and selects
//!                                      } {qd.unlikely}
//! ```
//!
//! x86 has an instruction for `b < a ? b : a`, and takes three for a minimum that ignores a NaN. In a test of a ray
//! against a box, those are most of the wait for the branch that follows.

use qd_dialect::OpKind::{ArithMaxNumF, ArithMinNumF};
use qd_dialect::arith::CmpFPredicate::Uno;
use qd_dialect::{Builder, Compare, Mapping, Op, Pass, PassResult, Value, arith, keys, scf};

use crate::support::target;

pub const PASS: Pass = Pass::new("qd-expand-extrema", "Test a tree of minima and maxima for NaN once", run);

/// A smaller tree saves no more instructions than its test takes. An op with a constant needs no test as it is.
const FEWEST_OPS: usize = 3;
/// A larger one is a long reduction, whose leaves would all have to stay in registers.
const MOST_OPS: usize = 16;

fn run(module: Op) -> PassResult {
    // NEON, with its 128 bits, has such a minimum. Deterministic code must keep the choice between zeros of every target.
    if target::cpu(module).vector_bits < 256 || module.has(keys::DETERMINISTIC) {
        return Ok(());
    }
    let roots = module.descendants().into_iter().filter(|&op| is_extremum(op) && !is_branch_of_tree(op));
    for root in roots.collect::<Vec<_>>() {
        let tree = tree_of(root);
        let needs_test = |op: &&Op| op.operands().into_iter().all(|operand| operand.as_float().is_none());
        if tree.len() <= MOST_OPS && tree.iter().filter(needs_test).count() >= FEWEST_OPS {
            expand(&tree);
        }
    }
    Ok(())
}

fn is_extremum(op: Op) -> bool {
    (op.is(ArithMinNumF) || op.is(ArithMaxNumF))
        && op.result(0).ty().lanes().is_none()
        && op.result(0).ty().bits() >= 32
}

/// Whether its only use is another extremum of its block.
fn is_branch_of_tree(op: Op) -> bool {
    is_extremum(op) && matches!(op.result(0).uses()[..], [(user, _)] if is_extremum(user) && user.block() == op.block())
}

/// Each op comes after its operands, so the root is last.
fn tree_of(root: Op) -> Vec<Op> {
    let (mut tree, mut pending) = (Vec::new(), vec![root]);
    while let Some(op) = pending.pop() {
        tree.push(op);
        pending.extend(op.operands().into_iter().filter_map(Value::definition).filter(|&op| is_branch_of_tree(op)));
    }
    tree.reverse();
    tree
}

fn expand(tree: &[Op]) {
    let root = tree[tree.len() - 1];
    let b = Builder::before(root);
    let may_be_nan = |leaf: &Value| {
        leaf.as_float().is_none_or(f64::is_nan) && leaf.definition().is_none_or(|source| !tree.contains(&source))
    };
    let leaves: Vec<_> = tree.iter().flat_map(|op| op.operands()).filter(may_be_nan).collect();
    let tests = leaves
        .chunks(2)
        .map(|pair| arith::CmpFOp::create(b, b.context().int(1), Uno, pair[0], pair[pair.len() - 1]).result());
    let branch = b.open_if(tests.reduce(|any, test| b.or(any, test)).expect("a leaf"), &root.result_types());
    branch.set_flag(keys::UNLIKELY, true);

    let (exact, mut clones) = (b.append_to(branch.body(0)), Mapping::default());
    tree.iter().for_each(|&op| _ = clones.clone_op(exact, op));
    scf::YieldOp::create(exact, &[clones.get(root.result(0))]);

    let (quick, mut selects) = (b.append_to(branch.body(1)), Mapping::default());
    for op in tree {
        let [first, second] = [0, 1].map(|position| selects.get(op.operand(position)));
        let order = if op.is(ArithMinNumF) { Compare::Lt } else { Compare::Gt };
        selects.insert(op.result(0), quick.select(quick.compare(order, second, first), second, first));
    }
    scf::YieldOp::create(quick, &[selects.get(root.result(0))]);

    root.replace_with(&branch.results());
    tree.iter().rev().skip(1).for_each(|op| op.erase());
}
