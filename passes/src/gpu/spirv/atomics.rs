//! Turns each atomic that the device lacks into a loop around a compare-and-swap of the word that holds its place.
//!
//! A shared array cannot be viewed as another type, so one that needs such a loop gets a word for each element.

use qd_abi::gpu::Features;
use qd_dialect::{Access, Builder, Compare, MemoryKind, Op, Pass, PassResult, Type, Update, Value};

use crate::common::shared_bytes;
use crate::gpu::{at_address, from_bits, target, to_bits};

pub const PASS: Pass = Pass::new("qd-expand-atomics", "Build missing atomics from compare-and-swap", run);

/// Positions in the lists of [`Features`].
const GLOBAL: usize = 0;
const SHARED: usize = 1;

fn run(module: Op) -> PassResult {
    let features = super::features(module)?;
    for access in Access::all_in(module).into_iter().filter(|access| access.is_atomic()) {
        let memory = access.memory();
        let space = if memory.defined_by("qd.shared").is_some() { SHARED } else { GLOBAL };
        if memory.defined_by("qd.local").is_some() {
            access.make_plain();
        } else if is_native(access, space, &features) {
        } else if !features.int_atomics[space].contains(&word_for(memory.ty()).bits()) {
            return Err(access.op.failure("this device has no atomics of 64 bits"));
        } else if space == GLOBAL {
            expand_global(access);
        }
    }
    let limit = i64::from(target(module).limits.shared_bytes);
    for function in module.find("gpu.func") {
        let arrays = function.find("qd.shared");
        arrays.iter().for_each(|array| expand_shared(array.result(0), &features));
        if arrays.into_iter().map(shared_bytes).sum::<i64>() > limit {
            return Err(function.failure(format!(
                "with a word for each element that has atomics, this loop needs over {limit} bytes of shared memory"
            )));
        }
    }
    Ok(())
}

fn is_native(access: Access, space: usize, features: &Features) -> bool {
    let ty = access.memory().ty();
    match (ty.is_float(), access.update()) {
        (true, Some(Update::Add)) => features.float_additions[space].contains(&ty.bits()),
        (true, _) | (_, Some(Update::Mul)) => false,
        (false, _) => features.int_atomics[space].contains(&ty.bits()),
    }
}

fn word_for(memory: Type) -> Type {
    memory.context().int(memory.bits().max(32))
}

fn expand_global(access: Access) {
    let (b, ty) = (Builder::before(access.op), access.memory().ty());
    let start = access.memory().defined_by("qd.at_address").expect("a buffer from its address").operand(0);
    let offset = b.apply_int("arith.muli", b.resize(access.indices()[0], 64, true), ty.bytes());
    let (mut address, mut shift) = (b.add(start, offset), None);
    if ty.bits() < 32 {
        shift = Some(b.apply_int("arith.muli", b.apply_int("arith.andi", b.resize(address, 32, false), 3), 8));
        address = b.apply_int("arith.andi", address, !3);
    }
    retry(access, ty.element(), at_address(b, address, word_for(ty)), b.i32(0), shift);
}

fn expand_shared(array: Value, features: &Features) {
    let accesses: Vec<_> = array.uses().into_iter().filter_map(|(user, _)| Access::of(user)).collect();
    if accesses.iter().all(|&access| !access.is_atomic() || is_native(access, SHARED, features)) {
        return;
    }
    let (ty, word) = (array.ty().element(), word_for(array.ty()));
    array.set_type(word.memory(MemoryKind::Buffer, &array.ty().shape()));
    for access in accesses {
        let (op, b) = (access.op, Builder::before(access.op));
        if access.is_atomic() {
            retry(access, ty, array, access.indices()[0], None);
        } else if access.writes() {
            op.set_operand(0, to_bits(b, op.operand(0), word.bits()));
        } else {
            op.replace_with(&[from_bits(b, b.copy(op, &op.operands(), &[word]).result(0), ty)]);
        }
    }
}

/// Replaces an atomic on a value of type `ty`, which is `shift` bits into a word.
fn retry<'c>(access: Access<'c>, ty: Type<'c>, words: Value<'c>, index: Value<'c>, shift: Option<Value<'c>>) {
    let (b, word) = (Builder::after(access.op), words.ty().element());
    let shifted = |b: Builder<'c>, name, value| shift.map_or(value, |shift| b.apply(name, &[value, shift]));
    let attempt = |b: Builder<'c>, state: &[Value<'c>]| {
        let old = from_bits(b, shifted(b, "arith.shrui", state[0]), ty);
        b.take(access.op);
        let mut new = shifted(b, "arith.shli", to_bits(b, access.outcome(old), word.bits()));
        if shift.is_some() {
            let own = shifted(b, "arith.shli", b.int(word, (1 << ty.bits()) - 1));
            new = b.or(new, b.and(state[0], b.invert(own)));
        }
        let seen = b.op("qd.compare_swap").operands(&[state[0], new, words, index]).value(word);
        (b.compare(Compare::Ne, seen, state[0]), vec![seen, old])
    };
    let old = b.while_loop(&[b.load(words, &[index])], &[word, ty], attempt, |_, state| vec![state[0]])[1];
    access.op.replace_with(&[old]);
}
