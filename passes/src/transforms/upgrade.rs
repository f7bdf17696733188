//! Rewrites the IR that the front end of an earlier release printed, and expands the name of a GPU.
//!
//! ```mlir
//! attributes {qd.vector_bits = 256, qd.has_fma}  =>  attributes {qd.target = #qd.cpu<vector_bits = 256, fma = true>}
//! attributes {qd.gpu = "sm_90"}                  =>  attributes {qd.target = #qd.gpu<isa = ptx, chip = "sm_90", ...>}
//! qd.param @x ... {qd.partner = @dx}             =>  qd.param @x ... shadow @dx
//! qd.while { parallel loops; yield %c } do { }   =>  qd.repeat { parallel loops; yield %c }
//! ```
//!
//! `qd-opt` runs it before any other pass, so none of those knows the former spellings.

use qd_abi::gpu::Gpu;
use qd_dialect::OpKind::{FuncCall, FuncFunc, QdKernel, QdParallel};
use qd_dialect::{Builder, Op, Pass, PassResult, TypedOp, keys, qd};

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
            _ => {}
        }
    }
    Ok(())
}

fn upgrade_target(module: Op) -> PassResult {
    let (defaults, vector_bits) = (qd::CpuAttr::default(), module.remove(keys::FORMER_VECTOR_BITS));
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
    let is_top_level = op.parent().is_some_and(|owner| matches!(owner.kind(), QdKernel | FuncFunc) || owner.orders_tasks());
    is_top_level && op.body().statements().is_empty() && (op.contains(QdParallel) || op.contains(FuncCall))
}

fn make_repeat(op: qd::WhileOp) {
    let b = Builder::before(op);
    let body = b.append_to(qd::RepeatOp::create(b).body());
    qd::YieldOp::create(body, &body.splice(op.condition()));
    op.erase();
}
