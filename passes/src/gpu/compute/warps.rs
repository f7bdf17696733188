//! Lowers shuffles, ballots and barriers of subgroups to NVVM, each with the exact mask of the lanes that reach it.
//!
//! ```mlir
//!                                          %taken = nvvm.vote.sync ballot %all, %c
//! scf.if %c {                              scf.if %c {
//!   %y = qd.shuffle %x from %lane    =>      %y = nvvm.shfl.sync idx %taken, %x, %lane, 31
//! }                                        }
//! ```
//!
//! The lanes of a warp need not run together, and `activemask` tells only which of them happen to. So each op names all
//! the lanes that the program sends its way, and waits for them. All lanes enter the function. A vote at each branch
//! around the op, among the lanes that reach that branch, tells which go each way. A loop carries its mask, and votes
//! in each round.

use qd_dialect::OpKind::{QdBallot, QdBarrier, QdShuffle};
use qd_dialect::{Block, Builder, Compare, Op, Pass, PassResult, TypedOp, Value, scf};
use rustc_hash::FxHashSet;

use crate::gpu::invariants::{TARGET_TAKES_PTX, THREADS_RESOLVED};
use crate::support::invariants::{STRUCTURED, TASKS_OUTLINED, TASKS_SPLIT};

pub const PASS: Pass = Pass::new("qd-warps-to-nvvm", "Lower subgroup ops to NVVM, with exact masks", run)
    .requiring(&[TARGET_TAKES_PTX, TASKS_SPLIT, TASKS_OUTLINED, THREADS_RESOLVED, STRUCTURED])
    .creating("nvvm");

const LAST_LANE: i64 = 31;

fn run(module: Op) -> PassResult {
    for function in module.find_foreign("gpu.func") {
        let warp_ops =
            function.descendants().into_iter().filter(|op| matches!(op.kind(), QdShuffle | QdBallot | QdBarrier));
        let masks = Masks { needed_by: warp_ops.flat_map(Op::self_and_ancestors).collect() };
        if masks.needed_by.contains(&function) {
            masks.lower_block(function.body(0), Builder::at_start_of(function).i32(-1))?;
        }
    }
    Ok(())
}

/// The lanes among `mask` whose flag is set.
fn vote<'c>(b: Builder<'c>, mask: Value<'c>, flag: Value<'c>) -> Value<'c> {
    let kind = b.context().parse_attr("#nvvm<vote_sync_kind ballot>");
    b.op("nvvm.vote.sync").operands(&[mask, flag]).attr("kind", kind).value(mask.ty())
}

struct Masks<'c> {
    /// The subgroup ops, and the ops that hold one.
    needed_by: FxHashSet<Op<'c>>,
}

impl<'c> Masks<'c> {
    /// Lowers the ops in a block that the lanes in `mask` run.
    fn lower_block(&self, block: Block<'c>, mask: Value<'c>) -> PassResult<'c> {
        block.ops().into_iter().filter(|op| self.needed_by.contains(op)).try_for_each(|op| self.lower(op, mask))
    }

    fn lower(&self, op: Op<'c>, mask: Value<'c>) -> PassResult<'c> {
        let b = Builder::before(op);
        let results = match op.typed() {
            TypedOp::QdShuffle(shuffle) => {
                let operands = [mask, shuffle.value(), shuffle.lane(), b.i32(LAST_LANE)];
                let kind = b.context().parse_attr("#nvvm<shfl_kind idx>");
                vec![b.op("nvvm.shfl.sync").operands(&operands).attr("kind", kind).value(mask.ty())]
            }
            TypedOp::QdBallot(ballot) => vec![b.resize(vote(b, mask, ballot.flag()), 64, false)],
            TypedOp::QdBarrier(_) => b.emit("nvvm.bar.warp.sync", &[mask]).results(),
            TypedOp::ScfIf(branch) => return self.lower_if(branch, mask),
            TypedOp::ScfFor(counted) => return self.lower_for(counted, mask),
            TypedOp::ScfWhile(conditional) => return self.lower_while(conditional, mask),
            _ => return Err(op.failure(format!("a subgroup op cannot be inside {}", op.name()))),
        };
        op.replace_with(&results);
        Ok(())
    }

    fn lower_if(&self, op: scf::IfOp<'c>, mask: Value<'c>) -> PassResult<'c> {
        let b = Builder::before(op);
        let taken = vote(b, mask, op.condition());
        op.blocks().zip([taken, b.xor(mask, taken)]).try_for_each(|(block, mask)| self.lower_block(block, mask))
    }

    fn lower_for(&self, op: scf::ForOp<'c>, mask: Value<'c>) -> PassResult<'c> {
        let (lower, upper, step) = (op.lower_bound(), op.upper_bound(), op.step());
        if [lower, upper, step].iter().all(|bound| bound.as_int().is_some()) {
            // Every lane runs every round.
            return self.lower_block(op.body(), mask);
        }
        let (b, index) = (Builder::before(op), op.index());
        let entering = vote(b, mask, b.compare(Compare::Lt, lower, upper));
        let body = op.extend(&[entering], &[mask.ty()]).body(0);
        let running = body.add_argument(mask.ty());
        self.lower_block(body, running)?;
        // `index + step < upper`, without a sum that could overflow.
        let b = Builder::before(body.terminator());
        let goes_on = b.compare_unsigned(Compare::Lt, step, b.sub(upper, index));
        body.terminator().add_operands(&[vote(b, running, goes_on)]);
        Ok(())
    }

    fn lower_while(&self, op: scf::WhileOp<'c>, mask: Value<'c>) -> PassResult<'c> {
        let op: scf::WhileOp = op.extend(&[mask], &[mask.ty()]).dyn_cast().expect("an op of the same kind");
        let [testing, running] = [op.before(), op.after()].map(|block| block.add_argument(mask.ty()));
        self.lower_block(op.before(), testing)?;
        self.lower_block(op.after(), running)?;
        let test = op.condition_op();
        test.add_operands(&[vote(Builder::before(test), testing, test.condition())]);
        op.after().terminator().add_operands(&[running]);
        Ok(())
    }
}
