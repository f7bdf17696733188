//! Rewrites the IR that the front end of an earlier release printed, and expands the name of a GPU.
//!
//! ```mlir
//! attributes {qd.vector_bits = 256, qd.has_fma}  =>  attributes {qd.target = #qd.cpu<vector_bits = 256, fma = true>}
//! attributes {qd.gpu = "sm_90"}                  =>  attributes {qd.target = #qd.gpu<isa = ptx, chip = "sm_90", ...>}
//! qd.param @x ... {qd.partner = @dx}             =>  qd.param @x ... shadow @dx
//! qd.while { parallel loops; yield %c } do { }   =>  qd.repeat { parallel loops; yield %c }
//! qd.print "[\"x = \", [\"f32\", \".3\"]]"       =>  qd.print "x = {f32:.3}"
//! ```
//!
//! `qd-opt` runs it before any other pass, so none of those knows the former spellings.

use qd_abi::gpu::Gpu;
use qd_abi::message::{ASSERTION, literal, with_title};
use qd_dialect::OpKind::{FuncCall, FuncFunc, QdKernel, QdParallel};
use qd_dialect::{Builder, Op, Pass, PassResult, TypedOp, Value, keys, qd, scf};
use serde_json::Value as Json;

use crate::support::target;

pub const PASS: Pass = Pass::new("qd-upgrade", "Rewrite the IR of earlier releases, and expand the name of a GPU", run);

fn run(module: Op) -> PassResult {
    upgrade_target(module)?;
    for op in module.descendants() {
        match op.typed() {
            TypedOp::QdParam(param) if let Some(shadow) = op.remove(keys::FORMER_PARAM_PARTNER) => {
                param.set_shadow(Some(&shadow));
            }
            TypedOp::QdField(field) if let Some(shadow) = op.remove(keys::FORMER_FIELD_PARTNER) => {
                field.set_shadow(Some(&shadow));
            }
            TypedOp::QdParallel(parallel) if let Some(field) = op.remove(keys::FORMER_CELLS) => {
                parallel.set_cells(Some(&field));
            }
            TypedOp::QdIsActive(test) if op.remove(keys::FORMER_VISITS).is_some() => _ = test.set_visits(true),
            TypedOp::QdWhile(conditional) if is_do_while(conditional) => make_repeat(conditional),
            TypedOp::ScfWhile(lowered)
                if is_top_level(op) && lowered.before().ops().into_iter().any(holds_parallel_loop) =>
            {
                make_repeat_with_variables(lowered);
            }
            TypedOp::QdPrint(print) if let Some(message) = upgrade_print(print.message()) => {
                _ = print.set_message(&message)
            }
            TypedOp::QdAssert(check) if let Some(message) = upgrade_check(check.message()) => {
                _ = check.set_message(&message)
            }
            _ => {}
        }
    }
    Ok(())
}

/// A message was JSON: a list of strings, and of a type, a format spec and perhaps a name for each value.
fn upgrade_parts(parts: &Json) -> Option<String> {
    let upgrade = |part: &Json| {
        if let Some(text) = part.as_str() {
            return Some(literal(text));
        }
        let items: Vec<_> = part.as_array()?.iter().map(Json::as_str).collect::<Option<_>>()?;
        let [ty, spec, name @ ..] = &items[..] else { return None };
        let name: String = name.iter().filter(|name| !name.is_empty()).map(|name| format!("{name}=")).collect();
        Some(format!("{{{name}{ty}{}{spec}}}", if spec.is_empty() { "" } else { ":" }))
    };
    parts.as_array()?.iter().map(upgrade).collect()
}

fn read_json_print(message: &str) -> Option<String> {
    let is_list = message.starts_with('[') && message.ends_with(']');
    upgrade_parts(&serde_json::from_str(message).ok().filter(|_| is_list)?)
}

/// Text that itself looks like such a list gets an escape, as it does from the front end, so it is upgraded only once.
fn upgrade_print(message: &str) -> Option<String> {
    let text = read_json_print(message)?;
    Some(if read_json_print(&text).is_some() { text.replacen('[', "{U+5B}", 1) } else { text })
}

/// The user's `assert` had such a list. The compiler's checks had an object with a title and the list.
fn upgrade_check(message: &str) -> Option<String> {
    match serde_json::from_str(message).ok()? {
        Json::Object(check) => Some(with_title(check.get("title")?.as_str()?, &upgrade_parts(check.get("parts")?)?)),
        parts => Some(with_title(ASSERTION, &upgrade_parts(&parts)?)),
    }
}

fn upgrade_target(module: Op) -> PassResult {
    let (defaults, vector_bits) = (qd::CpuAttr::default(), module.remove(keys::FORMER_VECTOR_BITS));
    // The front end gave it the value of `qd.vector_bits`.
    module.remove(keys::FORMER_VECTOR_MATH_BITS);
    let cpu = qd::CpuAttr {
        // Any width was accepted. One below 128 meant scalar code.
        vector_bits: [512, 256, 128].into_iter().find(|&bits| vector_bits >= Some(bits)).unwrap_or(0),
        fma: module.remove(keys::FORMER_HAS_FMA).is_some(),
        cheap_masks: module.remove(keys::FORMER_CHEAP_MASKS).is_some(),
        vector_math: module.remove(keys::FORMER_VECTOR_MATH).filter(|_| vector_bits >= Some(128)).unwrap_or_default(),
        workers: module.remove(keys::FORMER_WORKERS).unwrap_or(defaults.workers),
        subgroup: module.remove(keys::FORMER_SUBGROUP).unwrap_or(defaults.subgroup),
        ..qd::CpuAttr::default()
    };
    if let Some(text) = module.remove(keys::FORMER_GPU) {
        // The front end wrote the whole description, as JSON.
        let Some(gpu) = Gpu::named(&text).or_else(|| serde_json::from_str(&text).ok()) else {
            let names = "vulkan, metal, or a chip such as sm_90 or gfx1100";
            return Err(module.failure(format!("qd.gpu names no known device: {text:?} is not {names}")));
        };
        module.try_set(keys::GPU, &target::gpu_attr(&gpu))?;
    } else if cpu != defaults {
        module.try_set(keys::CPU, &cpu)?;
    }
    Ok(())
}

/// A `do_while` was a top-level `qd.while` with all of its statements in the condition.
fn is_do_while(op: qd::WhileOp) -> bool {
    is_top_level(*op) && op.body().statements().is_empty() && (op.contains(QdParallel) || op.contains(FuncCall))
}

fn is_top_level(op: Op) -> bool {
    op.parent().is_some_and(|owner| matches!(owner.kind(), QdKernel | FuncFunc) || owner.orders_tasks())
}

fn holds_parallel_loop(op: Op) -> bool {
    op.is(QdParallel) || op.contains(QdParallel)
}

fn make_repeat(op: qd::WhileOp) {
    let b = Builder::before(op);
    let body = b.append_to(qd::RepeatOp::create(b).body());
    qd::YieldOp::create(body, &body.splice(op.condition()));
    op.erase();
}

/// Once its exits were lowered, as in a kernel for forward mode, a `do_while` was an `scf.while` that carried values.
fn make_repeat_with_variables<'c>(op: scf::WhileOp<'c>) {
    let outside = Builder::before(op);
    let variables_for =
        |values: Vec<Value<'c>>| -> Vec<_> { values.iter().map(|value| outside.variable(value.ty())).collect() };
    let (carried, results) = (variables_for(op.inits()), variables_for(op.results()));
    let store = |b: Builder<'c>, values: &[Value<'c>], variables: &[Value<'c>]| {
        values.iter().zip(variables).for_each(|(&value, &variable)| b.store(value, variable, &[]));
    };
    let replace_by_loads = |b: Builder<'c>, values: Vec<Value<'c>>, variables: &[Value<'c>]| {
        values.iter().zip(variables).for_each(|(value, &variable)| value.replace_uses(b.load(variable, &[])));
    };
    store(outside, &op.inits(), &carried);

    let body = outside.append_to(qd::RepeatOp::create(outside).body());
    replace_by_loads(body, op.before().arguments(), &carried);
    body.splice(op.before());
    store(body, &op.condition_op().args(), &results);
    body.if_then(op.condition_op().condition(), |b| {
        replace_by_loads(b, op.after().arguments(), &results);
        store(b, &b.splice(op.after()), &carried);
    });
    qd::YieldOp::create(body, &[op.condition_op().condition()]);

    replace_by_loads(outside, op.results(), &results);
    op.erase();
}
