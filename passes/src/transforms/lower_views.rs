//! Turns each access to a view into one to its array.
//!
//! ```mlir
//! %v = qd.view %a from %offset size %n        %j = arith.addi %i, %offset
//! %x = qd.load %v[%i]                   =>    %x = qd.load %a[%j]
//! ```

use qd_dialect::OpKind::ArithAddI;
use qd_dialect::{Access, Builder, MemoryKind, Op, Pass, PassResult, qd};

pub const PASS: Pass = Pass::new("qd-lower-views", "Add the offsets of views to their indices", run);

fn run(module: Op) -> PassResult {
    for access in Access::all_in(module) {
        if access.memory().ty().memory_kind() != Some(MemoryKind::View) {
            continue;
        }
        let Some(view) = access.memory().defining_op::<qd::ViewOp>() else {
            return Err(access.op.failure("a view must come straight from a qd.view"));
        };
        let (b, mut indices) = (Builder::before(access.op), access.indices());
        // An index inside the view gives one inside the array, so the sum cannot overflow.
        indices[0] = b.apply_nsw(ArithAddI, indices[0], b.resize(view.offset(), indices[0].ty().bits(), true));
        access.redirect(view.array(), &indices);
    }
    for view in module.find_all::<qd::ViewOp>() {
        if view.result().is_used() {
            return Err(view.failure("a view can only be loaded from and stored to"));
        }
        view.erase();
    }
    Ok(())
}
