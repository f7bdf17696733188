//! Checks, while a kernel runs, the rule that reverse mode rests on: no element is written after it has been read.
//!
//! ```mlir
//! qd.param @x ... shadow @marks
//! %a = qd.load %x[%i]                  qd.store 1, %marks[%i]
//!                                =>    %a = qd.load %x[%i]
//! qd.store %b, %x[%j]                  qd.assert %marks[%j] == 0
//!                                      qd.store %b, %x[%j]
//! ```
//!
//! The shadow of an array holds a mark for each element. Whoever records the launches clears the marks first.

use qd_dialect::{Access, Builder, Compare, Op, Options, Pass, PassResult, Value};

use super::prepare::{self, NESTED, PRECONDITIONS};
use crate::support::checks::check;

pub const PASS: Pass = Pass::with_options(
    "qd-validate-accesses",
    "Add checks that no element is written after it is read",
    &[NESTED],
    run,
)
.requiring(PRECONDITIONS);

fn run<'c>(module: Op<'c>, options: &Options<'_, 'c>) -> PassResult<'c> {
    prepare::each_kernel(module, options, |kernel, shadows| {
        for access in Access::all_in(kernel) {
            let b = Builder::before(access.op);
            match shadows.get(b, access.memory()) {
                Some(marks) if access.writes() => require_unread(b, marks, &access.indices()),
                Some(marks) => b.store(b.int(marks.ty().element(), 1), marks, &access.indices()),
                None => {}
            }
        }
        Ok(())
    })
}

fn require_unread<'c>(b: Builder<'c>, marks: Value<'c>, indices: &[Value<'c>]) {
    let detail = format!(
        "this writes to [{}], which has been read since the tape began, so the gradient would use the wrong value",
        vec!["{index}"; indices.len()].join(", ")
    );
    let is_unread = b.compare_int(Compare::Eq, b.load(marks, indices), 0);
    check(b, is_unread, "Breaks the global data access rule", &detail, indices);
}
