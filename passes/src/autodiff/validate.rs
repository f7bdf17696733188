//! Checks, while a kernel runs, the rule that reverse mode rests on: an element that has been read is not written again.
//!
//! The partner of an array holds a mark for each element. Whoever records the launches clears the marks first.

use qd_abi::control::check_message;
use qd_dialect::{Access, Builder, Compare, Op, Pass, PassResult};

use super::{Partners, prepare};

pub const PASS: Pass = Pass { name: "qd-validate-accesses", summary: "Fail when what was read is overwritten", run };

fn run(module: Op) -> PassResult {
    for kernel in module.children("qd.kernel").into_iter().filter(|_| prepare::has_partners(module)) {
        prepare::refuse_opaque(kernel)?;
        prepare::prepare(kernel);
        let partners = Partners::of(module, kernel)?;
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
            let bits = indices.iter().map(|index| index.ty().bits());
            b.op("qd.assert")
                .string("message", &check_message("Breaks the global data access rule", &detail, bits))
                .operands(&[b.compare_int(Compare::Eq, b.load(marks, &indices), 0)])
                .operands(&indices)
                .build();
        }
    }
    prepare::reattach(module);
    Ok(())
}
