//! Whether edited IR reads the argument block as a launch fills it, and leaves the results that the launch reads.
//!
//! The front end's own module for the same call says what each slot holds. Names need not agree, and the IR may leave
//! out what it does not use. Until layouts are lowered it has declarations to compare, and after that `qd.slot` ops.

use qd_abi::arguments;
use qd_dialect::OpKind::*;
use qd_dialect::{Attr, Op, Type, TypedOp, Value, keys, qd};
use rustc_hash::FxHashSet;

use crate::binding::plan::{Plan, Role};

/// An error is the reason, as part of a sentence.
type Fit = Result<(), String>;

const SLOT_BYTES: i64 = 8;

pub fn check(edited: Op, own: Op, plan: &Plan) -> Fit {
    let [kernel] = edited.children_of_type::<qd::KernelOp>()[..] else {
        return Err("it must have one qd.kernel, which the last stage of a pipeline removes".into());
    };
    edited.children_of_type().into_iter().try_for_each(|param| check_param(param, own))?;
    edited.children_of_type().into_iter().try_for_each(|tree| check_tree(tree, plan))?;
    // A GPU's host computes further slots, from those before them.
    let first_computed = kernel.first_computed_slot().unwrap_or(i64::MAX);
    if let Some(first) = kernel.first_computed_slot().filter(|&first| first > plan.slots as i64) {
        return Err(format!("it reads {first} slots, and the launch fills {}", plan.slots));
    }
    let reads = edited.find_all::<qd::SlotOp>().into_iter().filter(|read| read.slot() < first_computed);
    reads.into_iter().try_for_each(|read| check_slot(read, own, plan))?;
    check_results(kernel, own.children_of_type()[0])
}

/// Takes `qd.disjoint` off a module whose arguments overlap, unless a pass has made use of it.
pub fn withdraw_disjoint(module: Op) -> Fit {
    if module.children_of_type::<qd::KernelOp>().into_iter().any(|kernel| kernel.depends_on_overlap()) {
        return Err("it relies on qd.disjoint, and an array that it writes overlaps another".into());
    }
    module.set_flag(keys::DISJOINT, false);
    Ok(())
}

/// Whether its kernel holds tasks, in any form.
pub fn is_split(module: Op) -> bool {
    module.descendants().into_iter().any(|op| matches!(op.kind(), QdTask | QdDispatch | QdLaunch))
}

fn param_in(module: Op<'_>, slot: i64) -> Option<qd::ParamOp<'_>> {
    module.children_of_type::<qd::ParamOp>().into_iter().find(|param| param.slot() == slot)
}

/// The type and the layout of a parameter. It is text, as the two modules have a context each.
fn describe(param: qd::ParamOp) -> String {
    let order = param.order().filter(|order| !order.is_sorted()).map(|order| format!("order {order:?}"));
    let flags = [(param.strided(), "strided"), (param.wide(), "wide"), (param.thin(), "thin")];
    let flags = flags.into_iter().filter(|flag| flag.0).map(|flag| flag.1.to_owned());
    order.into_iter().chain(flags).chain([param.ty().to_string()]).collect::<Vec<_>>().join(" ")
}

fn check_param(param: qd::ParamOp, own: Op) -> Fit {
    let (name, slot, declared) = (param.sym_name(), param.slot(), describe(param));
    match param_in(own, slot) {
        None => Err(format!("@{name} is in slot {slot}, where no parameter starts")),
        Some(passed) if describe(passed) == declared => Ok(()),
        Some(passed) => Err(format!(
            "@{name} is {declared}, but slot {slot} has {}, which is {}",
            passed.sym_name(),
            describe(passed)
        )),
    }
}

fn check_tree(tree: qd::TreeOp, plan: &Plan) -> Fit {
    let (slot, bytes) = (tree.slot(), tree.bytes());
    match plan.trees.iter().find(|passed| passed.slot as i64 == slot).map(|passed| passed.storage.bytes as i64) {
        None => Err(format!("it has a tree in slot {slot}, and the launch has none there")),
        Some(passed) if passed == bytes => Ok(()),
        Some(passed) => Err(format!("the tree in slot {slot} has {bytes} bytes, and that of the launch has {passed}")),
    }
}

/// Whether both have the same elements in memory, where a flag is a byte.
fn is_stored_as(first: Type, second: Type) -> bool {
    first.is_float() == second.is_float() && first.bytes() == second.bytes()
}

fn check_slot(read: qd::SlotOp, own: Op, plan: &Plan) -> Fit {
    let (slot, ty) = (read.slot(), read.result().ty());
    if !(0..plan.slots as i64).contains(&slot) {
        return Err(format!("it reads slot {slot}, and the launch fills {}", plan.slots));
    }
    let is_buffer = ty.memory_kind().is_some();
    let (fits, contents) = match param_in(own, slot) {
        Some(param) if param.ty().memory_kind().is_some() => {
            let fits = if is_buffer { is_stored_as(ty, param.ty()) } else { ty.is_int() && ty.bytes() == SLOT_BYTES };
            (fits, format!("the address of {}, which is {}", param.sym_name(), param.ty()))
        }
        Some(param) => {
            (!is_buffer && is_stored_as(ty, param.ty()), format!("{}, which is {}", param.sym_name(), param.ty()))
        }
        None if holds_untyped_memory(slot, own, plan) => (is_buffer || ty.is_int(), "an address".into()),
        None => (!is_buffer && ty.is_int(), "an integer".into()),
    };
    if fits { Ok(()) } else { Err(format!("it reads slot {slot} as {ty}, but that has {contents}")) }
}

fn holds_untyped_memory(slot: i64, own: Op, plan: &Plan) -> bool {
    [arguments::SCRATCH, arguments::CONTROL].contains(&(slot as usize))
        || plan.trees.iter().any(|tree| tree.slot as i64 == slot)
        || own.get(keys::TAPE_SLOT) == Some(slot)
}

fn check_results(kernel: qd::KernelOp, own: qd::KernelOp) -> Fit {
    let types = |kernel: qd::KernelOp| {
        let types: Vec<_> = kernel.body().terminator().operands().iter().map(|value| value.ty().to_string()).collect();
        types.join(", ")
    };
    if !is_split(*kernel) {
        let (yielded, expected) = (types(kernel), types(own));
        return if yielded == expected { Ok(()) } else { Err(format!("it yields ({yielded}), and not ({expected})")) };
    }
    // Result k is now in word k of the scratch memory.
    let expected = own.body().terminator().operands();
    if kernel.scratch_bytes() < SLOT_BYTES * expected.len() as i64 {
        return Err(format!("its scratch memory has no room for the results ({})", types(own)));
    }
    for word in kernel.module().find_all::<qd::ScratchOp>().into_iter().filter(|word| word.offset() % SLOT_BYTES == 0) {
        let (position, ty) = (word.offset() / SLOT_BYTES, word.result().ty().element());
        if let Some(result) = expected.get(position as usize).filter(|result| !is_stored_as(ty, result.ty())) {
            return Err(format!("it leaves result {position} as {ty}, and not as {}", result.ty()));
        }
    }
    Ok(())
}

/// Tells the plan of each array that the IR may write, and of its random numbers. The kernel itself may do neither.
pub fn note_effects(module: Op, plan: &mut Plan) {
    let (mut written, params) = (FxHashSet::default(), module.children_of_type::<qd::ParamOp>());
    for op in module.descendants() {
        match op.typed() {
            TypedOp::QdGet(get) if may_write(get.result()) => {
                written
                    .extend(params.iter().filter(|param| param.sym_name() == get.symbol()).map(|param| param.slot()));
            }
            TypedOp::QdSlot(read) if read.slot() == arguments::SEED as i64 => plan.draws_random = true,
            TypedOp::QdSlot(read) if may_write(read.result()) => _ = written.insert(read.slot()),
            TypedOp::QdLaunch(launch) => {
                plan.draws_random |= launch.slots().contains(&(arguments::SEED as i64));
                written.extend(slots_written_by(launch));
            }
            TypedOp::QdRandom(_) => plan.draws_random = true,
            _ => {}
        }
    }
    for node in &mut plan.nodes {
        if let Role::Array { slot, written: is_written, .. } = &mut node.role {
            *is_written |= written.contains(&(*slot as i64));
        }
    }
    // A tree is never read-only or copied, so this costs nothing unless an array shares its memory.
    plan.trees.iter_mut().for_each(|tree| tree.written = true);
}

/// A GPU's function gets its slots as arguments. If it gets a table of them instead, it may write through any.
fn slots_written_by(launch: qd::LaunchOp) -> Vec<i64> {
    let is_launched = |op: &Op| op.attr("sym_name").and_then(Attr::as_str) == Some(launch.function());
    let function =
        launch.module().find_foreign("gpu.func").into_iter().find(is_launched).filter(|_| !launch.indirect());
    let arguments = function.map_or_else(Vec::new, |function| function.body(0).arguments());
    let is_written = |position: usize| arguments.get(position).is_none_or(|&argument| may_write(argument));
    launch.slots().into_iter().enumerate().filter(|&(position, _)| is_written(position)).map(|(_, slot)| slot).collect()
}

fn may_write(memory: Value) -> bool {
    memory.uses().into_iter().any(|(user, _)| match user.kind() {
        QdLoad | QdVolatileLoad | QdMaskedLoad | QdExtent | QdStopGrad => false,
        // A wide access clears the low bits of an address.
        QdView | QdAtAddress | ArithAndI => may_write(user.result(0)),
        _ => true,
    })
}
