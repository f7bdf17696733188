//! Checks, while a kernel runs, the rule that reverse mode rests on: an element that has been read is not written again.
//!
//! The partner of an array holds a mark for each element. Whoever records the launches clears the marks first.

use qd_dialect::{Access, Builder, Compare, Op, Pass, PassResult};

use super::prepare;
use crate::common::check;

pub const PASS: Pass = Pass::new("qd-validate-accesses", "Fail when what was read is overwritten", run);

fn run(module: Op) -> PassResult {
    prepare::each_kernel(module, |kernel, partners| {
        for access in Access::all_in(kernel) {
            let (b, indices) = (Builder::before(access.op), access.indices());
            let Some(marks) = partners.get(b, access.memory()) else { continue };
            if !access.writes() {
                b.store(b.int(marks.ty().element(), 1), marks, &indices);
                continue;
            }
            let detail = format!(
                "this writes to [{}], which has been read since the tape began, so the gradient would use the wrong value",
                vec!["{index}"; indices.len()].join(", ")
            );
            let is_unread = b.compare_int(Compare::Eq, b.load(marks, &indices), 0);
            check(b, is_unread, "Breaks the global data access rule", &detail, &indices);
        }
        Ok(())
    })
}
