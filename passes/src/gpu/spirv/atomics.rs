//! Turns each atomic that the device lacks into a loop around a compare-and-swap of the word that holds its place.
//!
//! ```mlir
//!                                          %old = scf.while (%word = qd.load %words[%i]) {
//! %old = qd.atomic min %x, %a[%i]    =>      %seen = qd.compare_swap %word, bits(min(float(%word), %x)), %words[%i]
//!                                            scf.condition(%seen != %word) %seen, float(%word)
//!                                          }
//! ```
//!
//! The swap succeeds only if the word still holds what the update was computed from, so the update is atomic. The other
//! bytes of the word are written back as they were seen. A shared array cannot be viewed as another type, so one that
//! needs such a loop gets a word for each element.

use qd_abi::gpu::Features;
use qd_dialect::OpKind::{ArithAndI, ArithMulI, ArithShLI, ArithShRUI, QdLocal, QdShared};
use qd_dialect::{Access, Builder, Compare, Invariant, MemoryKind, Op, Pass, PassResult, Type, Update, Value, qd};

use crate::gpu::build::at_address;
use crate::gpu::invariants::{ARGUMENTS_PASSED, TARGET_TAKES_SPIRV};
use crate::support::invariants::{LAYOUTS_LOWERED, STRUCTURED, TASKS_OUTLINED};
use crate::support::target;

pub const PASS: Pass =
    Pass::new("qd-expand-atomics", "Build the atomics that the device lacks from compare-and-swap", run).requiring(&[
        TARGET_TAKES_SPIRV,
        STRUCTURED,
        LAYOUTS_LOWERED,
        TASKS_OUTLINED,
        ARGUMENTS_PASSED,
    ]);

pub const ATOMICS_EXPANDED: Invariant = Invariant {
    statement: "the device has an instruction for each atomic (qd-expand-atomics)",
    violation: |module| {
        let features = super::features(module);
        let needs_expansion = |access: &Access| access.memory().comes_from(QdLocal) || !is_native(*access, &features);
        atomics_in(module).find(needs_expansion).map(|access| access.op)
    },
};

fn run(module: Op) -> PassResult {
    let features = super::features(module);
    for access in atomics_in(module) {
        let memory = access.memory();
        if memory.comes_from(QdLocal) {
            // No other thread can reach a variable.
            access.make_plain();
        } else if !is_native(access, &features) {
            let bits = word_for(memory.ty()).bits();
            if !features.int_atomics[space_of(memory)].contains(&bits) {
                return Err(access.op.failure(format!("this device has no atomics of {bits} bits")));
            }
            if !memory.comes_from(QdShared) {
                expand_global(access)?;
            }
        }
    }
    let limit = i64::from(target::gpu(module).limits.shared_bytes);
    for function in module.find_foreign("gpu.func") {
        let arrays = function.find_all::<qd::SharedOp>();
        arrays.iter().for_each(|array| expand_shared(array.result(), &features));
        if arrays.into_iter().map(qd::SharedOp::bytes).sum::<i64>() > limit {
            return Err(function.failure(format!(
                "with a word for each element that has atomics, this loop needs over {limit} bytes of shared memory"
            )));
        }
    }
    Ok(())
}

fn atomics_in(module: Op) -> impl Iterator<Item = Access> {
    Access::all_in(module).into_iter().filter(|access| access.is_atomic())
}

/// The position of device memory or of shared memory in the lists of [`Features`].
fn space_of(memory: Value) -> usize {
    memory.comes_from(QdShared).into()
}

fn is_native(access: Access, features: &Features) -> bool {
    let (ty, space) = (access.memory().ty(), space_of(access.memory()));
    match (ty.is_float(), access.update()) {
        (true, Some(Update::Add)) => features.float_additions[space].contains(&ty.bits()),
        (true, _) | (_, Some(Update::Mul)) => false,
        (false, _) => features.int_atomics[space].contains(&ty.bits()),
    }
}

fn word_for(memory: Type) -> Type {
    memory.context().int(memory.bits().max(32))
}

fn expand_global(access: Access) -> PassResult {
    let (b, ty) = (Builder::before(access.op), access.memory().ty());
    let Some(start) = access.memory().defining_op().map(qd::AtAddressOp::address) else {
        return Err(access
            .op
            .failure("this atomic becomes a loop, so its buffer must come straight from qd.at_address"));
    };
    let offset = b.apply_int(ArithMulI, b.resize(access.indices()[0], 64, true), ty.bytes());
    let (mut address, mut shift) = (b.add(start, offset), None);
    if ty.bits() < 32 {
        // The aligned word that holds the element, on a little-endian device.
        shift = Some(b.apply_int(ArithMulI, b.apply_int(ArithAndI, b.resize(address, 32, false), 3), 8));
        address = b.apply_int(ArithAndI, address, !3);
    }
    retry(access, ty.element(), at_address(b, address, word_for(ty)), b.i32(0), shift);
    Ok(())
}

fn expand_shared(array: Value, features: &Features) {
    let accesses: Vec<_> = array.uses().into_iter().filter_map(|(user, _)| Access::of(user)).collect();
    if accesses.iter().all(|&access| !access.is_atomic() || is_native(access, features)) {
        return;
    }
    let (ty, word) = (array.ty().element(), word_for(array.ty()));
    array.set_type(word.memory(MemoryKind::Buffer, &array.ty().shape()));
    for access in accesses {
        let (op, b) = (access.op, Builder::before(access.op));
        if access.is_atomic() {
            retry(access, ty, array, access.indices()[0], None);
        } else if let Some(store) = op.dyn_cast::<qd::StoreOp>() {
            store.set_value(b.to_bits(store.value(), word.bits()));
        } else {
            op.replace_with(&[b.of_bits(b.copy(op, &op.operands(), &[word]).result(0), ty)]);
        }
    }
}

/// Replaces an atomic on a value of type `ty`, which is `shift` bits into a word.
fn retry<'c>(access: Access<'c>, ty: Type<'c>, words: Value<'c>, index: Value<'c>, shift: Option<Value<'c>>) {
    let (b, word) = (Builder::after(access.op), words.ty().element());
    let shifted = |b: Builder<'c>, kind, value| shift.map_or(value, |shift| b.apply(kind, &[value, shift]));
    let attempt = |b: Builder<'c>, state: &[Value<'c>]| {
        let old = b.of_bits(shifted(b, ArithShRUI, state[0]), ty);
        // `outcome` builds where the op is.
        b.take(access.op);
        let mut new = shifted(b, ArithShLI, b.to_bits(access.outcome(old), word.bits()));
        if shift.is_some() {
            let own = shifted(b, ArithShLI, b.int(word, (1 << ty.bits()) - 1));
            new = b.or(new, b.and(state[0], b.invert(own)));
        }
        let seen = qd::CompareSwapOp::create(b, word, state[0], new, words, &[index]).result();
        (b.compare(Compare::Ne, seen, state[0]), vec![seen, old])
    };
    let old = b.while_loop(&[b.load(words, &[index])], &[word, ty], attempt, |_, state| vec![state[0]])[1];
    access.op.replace_with(&[old]);
}
