//! The ops by which the threads of a block work together.

use crate::{Builder, Op, OpBuilder, Value};

/// A set of threads. The numbers are those in ODS.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    Subgroup,
    Block,
    Device,
}

/// The threads in a block of a loop that does not say.
const DEFAULT_BLOCK_DIM: i64 = 128;

impl<'c> Op<'c> {
    /// Whether the op only has a meaning for a thread of a block.
    pub fn is_simt(self) -> bool {
        matches!(self.name(), "qd.thread_index" | "qd.shared" | "qd.barrier" | "qd.shuffle" | "qd.ballot")
    }

    /// Whether any op inside this one [is SIMT](Self::is_simt).
    pub fn holds_simt(self) -> bool {
        self.descendants().into_iter().any(Self::is_simt)
    }

    pub fn scope(self) -> Scope {
        [Scope::Subgroup, Scope::Block, Scope::Device][self.int("scope") as usize]
    }

    /// The threads in a block of a `qd.parallel`.
    pub fn block_dim(self) -> i64 {
        self.int_or("block_dim", DEFAULT_BLOCK_DIM)
    }
}

impl<'c> Builder<'c> {
    /// Starts a `qd.thread_index`, `qd.barrier` or `qd.fence`.
    pub fn scoped(self, name: &str, scope: Scope) -> OpBuilder<'c, '_> {
        self.op(name).attr("scope", self.context().int(32).int_attr(scope as i64))
    }

    /// Shuffles a scalar of any type, as one or two words.
    pub fn shuffle(self, value: Value<'c>, lane: Value<'c>) -> Value<'c> {
        let (context, bits) = (self.context(), value.ty().bits());
        let send = |word| {
            let received = self.op("qd.shuffle").operands(&[self.resize(word, 32, false), lane]).value(context.int(32));
            self.resize(received, bits, false)
        };
        let integer = self.convert("arith.bitcast", value, context.int(bits));
        let mut received = send(integer);
        if bits > 32 {
            let high = send(self.apply_int("arith.shrui", integer, 32));
            received = self.or(received, self.apply_int("arith.shli", high, 32));
        }
        self.convert("arith.bitcast", received, value.ty())
    }
}
