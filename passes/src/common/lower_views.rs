//! Turns each access to a view into one to its array.

use qd_dialect::{Access, Builder, MemoryKind, Op, Pass, PassResult};

pub const PASS: Pass = Pass { name: "qd-lower-views", summary: "Add the offsets of views to their indices", run };

fn run(module: Op) -> PassResult {
    for access in Access::all_in(module) {
        if access.memory().ty().memory_kind() == Some(MemoryKind::View) {
            let view = access.memory().defined_by("qd.view");
            let view = view.ok_or_else(|| access.op.failure("a view must come straight from a qd.view"))?;
            let (b, mut indices) = (Builder::before(access.op), access.indices());
            indices[0] = b.exactly("arith.addi", indices[0], b.resize(view.operand(1), indices[0].ty().bits(), true));
            access.redirect(view.operand(0), &indices);
        }
    }
    for view in module.find("qd.view") {
        if view.result(0).is_used() {
            return Err(view.failure("a view can only be loaded from and stored to"));
        }
        view.erase();
    }
    Ok(())
}
