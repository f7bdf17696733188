//! The call graph.

use qd_dialect::{Builder, Op, Type, Value};
use rustc_hash::{FxHashMap, FxHashSet};

use super::routines;

/// The functions that have a body, by name.
pub fn functions<'c>(module: Op<'c>) -> FxHashMap<&'c str, Op<'c>> {
    routines(module).into_iter().filter(|op| op.is("func.func")).map(|op| (op.str("sym_name"), op)).collect()
}

/// The names of the functions that can reach themselves.
pub fn recursive<'c>(functions: &FxHashMap<&'c str, Op<'c>>) -> FxHashSet<&'c str> {
    let mut graph = petgraph::graphmap::DiGraphMap::<&str, ()>::new();
    for (name, function) in functions {
        for call in function.find("func.call") {
            graph.add_edge(name, call.str("callee"), ());
        }
    }
    let is_cycle = |component: &Vec<&str>| component.len() > 1 || graph.contains_edge(component[0], component[0]);
    petgraph::algo::kosaraju_scc(&graph).into_iter().filter(is_cycle).flatten().collect()
}

/// Gives every function that has a body a new first parameter, which each call fills with `argument(call)`.
pub fn add_parameter<'c>(module: Op<'c>, ty: Type<'c>, mut argument: impl FnMut(Op<'c>) -> Value<'c>) {
    let functions = functions(module);
    for function in functions.values() {
        function.body(0).insert_argument(0, ty);
        function.set_signature(&function.type_attr("function_type").results());
    }
    for call in module.find("func.call") {
        if functions.contains_key(call.str("callee")) {
            call.set_operands(&[&[argument(call)], &call.operands()[..]].concat());
        }
    }
}

/// The function that holds an op.
pub fn enclosing_function(op: Op) -> Option<Op> {
    op.ancestors().find(|outer| outer.is("func.func"))
}

/// Inserts at the start of an op's first region.
pub fn at_start(op: Op) -> Builder {
    Builder::before(op).prepend_to(op.body(0))
}
