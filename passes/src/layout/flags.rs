//! An `i1` in memory is a byte that holds 0 or 1.

use qd_dialect::{Access, Builder, Compare, MemoryKind, Type, Update, qd};

/// The type of a flat buffer of `size` of these scalars.
pub fn buffer_of(scalar: Type, size: i64) -> Type {
    let stored = if scalar.bits() == 1 { scalar.context().int(8) } else { scalar };
    stored.memory(MemoryKind::Buffer, &[size])
}

/// Makes an access to flags work on bytes, and leaves any other alone. Its memory must still have its old type.
pub fn store_flags_as_bytes(access: Access) {
    let (op, b) = (access.op, Builder::before(access.op));
    if access.memory().ty().bits() != 1 {
        return;
    }
    if let Some(atomic) = op.dyn_cast::<qd::AtomicOp>() {
        atomic.set_update(on_bytes(atomic.update()));
    }
    for (position, flag) in access.values().into_iter().enumerate() {
        op.set_operand(position, b.resize(flag, 8, false));
    }
    if let Some(&byte) = op.results().first() {
        let users = byte.uses();
        byte.set_type(b.context().int(8));
        let flag = Builder::after(op).compare_int(Compare::Ne, byte, 0);
        users.into_iter().for_each(|(user, position)| user.set_operand(position, flag));
    }
}

/// The update that does to the bytes 0 and 1 what this one does to bits. There a sum wraps, and a set bit is -1.
fn on_bytes(update: Update) -> Update {
    match update {
        Update::Add => Update::Xor,
        Update::Min => Update::Or,
        Update::Max => Update::And,
        other => other,
    }
}
