//! How real arithmetic is rounded.
//!
//! The front end marks ops with every fast-math flag. [`decide`] uses that freedom once, early, and takes the flags away,
//! so that every copy that later passes make of an op gives the same bits: a gradient's replay, a vector, a scalar tail.
//! Only `afn` stays, as a note to the target's own lowering, which removes it: see [`may_approximate`].

mod decide;
mod fuse;
mod narrow;

use qd_dialect::{Attr, Context, Op, Pass};

pub const PASSES: [Pass; 2] = [decide::PASS, narrow::PASS];

/// An attribute of the module: the target has a fused multiply-add.
pub const HAS_FMA: &str = "qd.has_fma";

/// An attribute of the module: its ops had the flags of fast math before their rounding was decided.
pub const FAST_MATH: &str = "qd.fast_math";

/// The value for an op's `fastmath` attribute that has these flags, such as `none` or `reassoc,contract`.
pub fn flags<'c>(context: Context<'c>, names: &str) -> Attr<'c> {
    context.parse_attr(&format!("#arith.fastmath<{names}>"))
}

/// Whether the target may use its quicker form of a function, a quotient or a root. It must always use the same one.
pub fn may_approximate(op: Op) -> bool {
    let flags = op.attr("fastmath").map(|flags| flags.to_string());
    flags.is_some_and(|flags| flags.contains("afn") || flags.contains("<fast>"))
}

/// Whether an op is as the front end emits it under fast math.
fn is_fast(op: Op) -> bool {
    op.attr("fastmath") == Some(op.context().fast_math())
}

/// Whether targets have more than one form of an op.
pub fn has_quicker_form(op: Op) -> bool {
    const FUNCTIONS: [&str; 11] = ["sqrt", "sin", "cos", "tan", "asin", "acos", "atan2", "tanh", "exp", "log", "powf"];
    op.is("arith.divf") || op.name().strip_prefix("math.").is_some_and(|name| FUNCTIONS.contains(&name))
}

/// Removes the notes that [`decide`] left, so that LLVM does not read them as leave to rewrite.
pub fn make_strict(holder: Op) {
    let none = flags(holder.context(), "none");
    holder.descendants().into_iter().filter(|&op| has_quicker_form(op)).for_each(|op| op.set_attr("fastmath", none));
}
