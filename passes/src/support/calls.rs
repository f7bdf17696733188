//! Functions and the call graph.

use petgraph::graphmap::DiGraphMap;
use qd_dialect::{Attr, Op, OpKind, Type, Value, func};
use rustc_hash::{FxHashMap, FxHashSet};

pub type Functions<'c> = FxHashMap<&'c str, func::FuncOp<'c>>;

/// The functions that have a body, in the order of the module.
pub fn definitions(module: Op) -> Vec<func::FuncOp> {
    module.children_of_type().into_iter().filter(|function: &func::FuncOp| function.body().is_some()).collect()
}

/// The same by name.
pub fn functions(module: Op) -> Functions {
    definitions(module).into_iter().map(|function| (function.sym_name(), function)).collect()
}

/// The kernels and the functions that have a body.
pub fn routines(module: Op) -> Vec<Op> {
    let is_routine = |op: &Op| matches!(op.kind(), OpKind::QdKernel | OpKind::FuncFunc) && op.blocks().next().is_some();
    module.body(0).ops().into_iter().filter(is_routine).collect()
}

/// The names of the functions that can reach themselves.
pub fn recursive<'c>(functions: &Functions<'c>) -> FxHashSet<&'c str> {
    let mut graph = DiGraphMap::<&str, ()>::new();
    for (name, function) in functions {
        for call in function.find_all::<func::CallOp>() {
            graph.add_edge(name, call.callee(), ());
        }
    }
    let is_cycle = |component: &Vec<&str>| component.len() > 1 || graph.contains_edge(component[0], component[0]);
    petgraph::algo::kosaraju_scc(&graph).into_iter().filter(is_cycle).flatten().collect()
}

/// Gives every function that has a body a new first parameter, which each call fills with `argument(call)`.
pub fn add_parameter<'c>(module: Op<'c>, ty: Type<'c>, mut argument: impl FnMut(Op<'c>) -> Value<'c>) {
    let functions = functions(module);
    for function in functions.values() {
        function.entry().insert_argument(0, ty);
        function.set_signature(&function.return_types());
        if let Some(others) = function.attr("arg_attrs").and_then(Attr::as_array) {
            let all = [&[module.context().parse_attr("{}")], &others[..]].concat();
            function.set_attr("arg_attrs", module.context().array(&all));
        }
    }
    for call in module.find_all::<func::CallOp>() {
        if functions.contains_key(call.callee()) {
            call.set_operands(&[&[argument(*call)], &call.operands()[..]].concat());
        }
    }
}

/// The name of a function that `qd-outline-parts` cuts from a task. No name in Python ends like it.
pub fn name_of_part(task: &str, number: usize) -> String {
    format!("{task}.part.{number}")
}

pub fn is_part(name: &str) -> bool {
    name.rsplit_once(".part.").is_some_and(|(_, number)| number.parse::<usize>().is_ok())
}

pub fn is_in_function(op: Op) -> bool {
    op.parent_of_type::<func::FuncOp>().is_some()
}
