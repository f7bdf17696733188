//! Automatic differentiation. Each pass turns a kernel into another in the front end's own IR, which any target takes.
//!
//! An array takes part if its declaration names a second array of the same type in [`PARTNER`]. The passes require
//! functions inlined, views and exits lowered, variables promoted, and rounding decided.

mod flow;
mod forward;
mod hazards;
mod prepare;
mod replay;
mod reverse;
mod rules;
mod tape;
mod validate;

use qd_dialect::{Attr, Builder, MemoryKind, Op, Pass, PassResult, Value};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::common::enclosing_parallel;

pub const PASSES: [Pass; 4] = [forward::PASS, prepare::REATTACH, reverse::PASS, validate::PASS];

/// An attribute of a `qd.param` or a `qd.field`: the array that has its gradient, its dual, or its marks.
pub const PARTNER: &str = "qd.partner";

/// An attribute of the module: the slot for the address of the tape. The next has its capacity in 4-byte words.
///
/// A gradient kernel that uses the tape yields the words that it needs, and does nothing else unless they fit.
pub const TAPE_SLOT: &str = "qd.tape_slot";

/// The [`TAPE_SLOT`] of a gradient kernel, if it uses the tape.
pub fn tape_slot(module: Op) -> Option<usize> {
    let yields = module.children("qd.kernel").iter().any(|kernel| kernel.body(0).terminator().operand_count() > 0);
    (yields && module.has(TAPE_SLOT)).then(|| module.int(TAPE_SLOT) as usize)
}

/// What to make of a kernel.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Derivation {
    /// A kernel that moves gradients from what the kernel writes to what it reads.
    Reverse,
    /// The kernel, with a tangent beside each value.
    Forward,
    /// The kernel, with a check that it overwrites nothing that has been read.
    Validated,
}

impl Derivation {
    pub(crate) fn pass(self) -> &'static str {
        match self {
            Self::Reverse => reverse::PASS.name,
            Self::Forward => forward::PASS.name,
            Self::Validated => validate::PASS.name,
        }
    }
}

/// The arrays that take part, each as the one value that [`prepare`] leaves for it.
struct Partners<'c>(FxHashMap<Value<'c>, Attr<'c>>);

impl<'c> Partners<'c> {
    fn of(module: Op<'c>, kernel: Op<'c>) -> PassResult<'c, Self> {
        let declarations = [module.children("qd.param"), module.children("qd.field")].concat();
        let by_name: FxHashMap<_, _> = declarations.iter().map(|&op| (op.str("sym_name"), op)).collect();
        let mut taken = FxHashSet::default();
        for &array in declarations.iter().filter(|array| array.has(PARTNER)) {
            let is_alike = |other: &&Op| ["type", "origin"].iter().all(|name| other.attr(name) == array.attr(name));
            let partner = by_name.get(array.str(PARTNER)).filter(is_alike);
            partner.ok_or_else(|| array.failure("an array and its derivative must have one type, shape and offset"))?;
            taken.insert(array.str(PARTNER));
        }
        let mut partners = FxHashMap::default();
        for get in kernel.children("qd.get") {
            if let Some((user, _)) = get.result(0).uses().pop().filter(|_| taken.contains(get.str("symbol"))) {
                return Err(user.failure(
                    "Cannot automatically differentiate through a grad tensor: this uses the derivative of an array \
                     that the kernel also uses",
                ));
            }
            partners.extend(by_name[get.str("symbol")].attr(PARTNER).map(|symbol| (get.result(0), symbol)));
        }
        Ok(Self(partners))
    }

    fn get(&self, b: Builder<'c>, array: Value<'c>) -> Option<Value<'c>> {
        self.0.get(&array).map(|&symbol| b.get(symbol, array.ty()))
    }
}

/// Whether a value is a table, or a variable that the iterations of a parallel loop share.
fn is_local(value: Value) -> bool {
    value.ty().memory_kind() == Some(MemoryKind::Local)
}
