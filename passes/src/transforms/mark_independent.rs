//! Marks the serial loops whose iterations touch no memory in common, so that they may be put in lanes.
//!
//! ```mlir
//! scf.for %env = ... {                      scf.for %env = ... {
//!   %x = qd.load %a[%k, %env]         =>      %x = qd.load %a[%k, %env]
//!   qd.store %x, %a[%i, %env]                 qd.store %x, %a[%i, %env]
//! }                                         } {qd.independent}
//! ```
//!
//! It runs while accesses still have an index for each axis.

use qd_dialect::{Access, Op, OpKind, Pass, PassResult, Type, Value, keys, qd, scf};
use rustc_hash::FxHashMap;

use crate::analysis::dependence::{Dependence, Memories};
use crate::support::invariants::{EXITS_LOWERED, VIEWS_LOWERED};
use crate::support::overlap::assume_disjoint;
use crate::support::parallel_loops::has_fixed_range;
use crate::support::target;

pub const PASS: Pass = Pass::new("qd-mark-independent", "Find the serial loops whose iterations are independent", run)
    .requiring(&[VIEWS_LOWERED, EXITS_LOWERED]);

fn run(module: Op) -> PassResult {
    if module.has(keys::GPU) && module.has(keys::TEAMS) {
        mark_for_teams(module);
    } else if target::vectorises(module) {
        mark_for_vectoriser(module);
    }
    Ok(())
}

/// Only the loops right inside a parallel one can be shared among lanes. The GPU's host must know their range.
fn mark_for_teams(module: Op) {
    let memories = Memories::of(module);
    for parallel in module.find_all::<qd::ParallelOp>() {
        for counted in parallel.children_of_type::<scf::ForOp>() {
            if has_fixed_range(counted, parallel) && obstacle(memories.dependence_in(counted), *counted).is_none() {
                counted.set_flag(keys::INDEPENDENT, true);
            }
        }
    }
}

fn mark_for_vectoriser(module: Op) {
    let (memories, thin_axes) = (Memories::of(module), thin_axes(module));
    for kernel in module.children_of_type::<qd::KernelOp>() {
        for counted in kernel.find_all::<scf::ForOp>() {
            let dependence = match counted.step().as_int() {
                Some(1) if !runs_along_thin_axis(counted, &thin_axes) => memories.dependence_in(counted),
                _ => continue,
            };
            match obstacle(dependence, *counted) {
                None => counted.set_flag(keys::INDEPENDENT, true),
                Some(reason) if is_top_level_for_statement(counted) => {
                    counted.remark(&format!("not vectorised: {reason}"))
                }
                Some(_) => {}
            }
        }
    }
}

/// In words for the user.
fn obstacle(dependence: Dependence, counted: Op) -> Option<String> {
    Some(match dependence {
        Dependence::None => return None,
        Dependence::IfArgumentsOverlap if assume_disjoint(counted) => return None,
        Dependence::IfArgumentsOverlap => "its arguments may overlap".into(),
        Dependence::Through(memory) => {
            let name = memory.symbol().or_else(|| memory.defining_op().and_then(qd::LocalOp::variable));
            format!("its iterations may depend on each other through {}", name.unwrap_or("a variable"))
        }
        Dependence::Effect(op) => format!("it holds a {}, which must stay in order", op.name()),
    })
}

/// Whether it is the last dimension of a `for` statement that is in no other. The dimensions share their location.
fn is_top_level_for_statement(counted: scf::ForOp) -> bool {
    let is_same_statement = |other: Op| other.is_loop() && other.location() == counted.location();
    let mut around = counted.ancestors().take_while(|outer| !outer.is(OpKind::QdTask)).filter(|outer| outer.is_loop());
    around.all(is_same_statement) && !counted.body().ops().into_iter().any(is_same_statement)
}

/// For each thin array, the axis that has the extent 1.
fn thin_axes<'c>(module: Op<'c>) -> FxHashMap<&'c str, usize> {
    let params = module.children_of_type::<qd::ParamOp>().into_iter().filter(|param| param.thin());
    let axes = |param: qd::ParamOp| param.ty().shape().into_iter().filter(|&size| size == Type::DYNAMIC).count();
    params.map(|param| (param.sym_name(), axes(param) - 1)).collect()
}

/// Such a loop is over a batch of one, wherever its bounds come from, so lanes would only slow it down.
fn runs_along_thin_axis<'c>(counted: scf::ForOp<'c>, thin_axes: &FxHashMap<&str, usize>) -> bool {
    let thin_index = |access: Access<'c>| -> Option<Value<'c>> {
        Some(access.indices()[*thin_axes.get(access.memory().symbol()?)?])
    };
    let mut accesses = counted.index().uses().into_iter().filter_map(|(user, _)| Access::of(user));
    accesses.any(|access| thin_index(access) == Some(counted.index()))
}
