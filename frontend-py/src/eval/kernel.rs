//! The entry point: one kernel and its arguments, to a module and a plan.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use pyo3::prelude::*;
use qd_dialect::{Builder, Module, keys, qd};
use rustc_hash::FxHashMap;

use super::Evaluator;
use super::contents::{Contents, Part};
use super::derivatives::Derived;
use super::frame::{Callee, Frame};
use super::names::{Names, Reader};
use super::reentry::Lent;
use crate::annotation::Kind;
use crate::binding::plan::{NodeId, Plan};
use crate::bridge::Bridge;
use crate::session::Session;

pub struct Evaluation<'py> {
    pub plan: Plan,
    /// What each node of the plan was.
    pub objects: Vec<Bound<'py, PyAny>>,
    /// The objects whose addresses the plan holds.
    pub fixed_objects: Vec<Bound<'py, PyAny>>,
    /// For a launch that is recorded, the node of each array by its symbol.
    pub array_nodes: FxHashMap<String, NodeId>,
}

pub fn evaluate_kernel<'py>(
    module: &Module,
    session: &Session,
    kernel: &Bound<'py, PyAny>,
    arguments: &[Bound<'py, PyAny>],
    derived: Option<&Derived>,
    trace: &Bound<'py, PyAny>,
    reader: Reader,
) -> PyResult<Evaluation<'py>> {
    let (py, top) = (kernel.py(), module.top());
    let derivation = derived.map(|derived| derived.derivation);
    let callee = Rc::new(Callee::of(kernel)?);
    let b = Builder::at_end(top.body(0), top.location());
    let op = qd::KernelOp::create(b, &callee.name);
    let evaluator = Evaluator {
        py,
        bridge: Bridge::get(py)?,
        session,
        options: &session.options,
        derivation,
        trace: trace.clone(),
        plain: Default::default(),
        writes: 0.into(),
        context: top.context(),
        kernel: op,
        builder: Cell::new(b.append_to(op.body()).fast(session.options.fast_math)),
        frames: RefCell::default(),
        static_mode: false.into(),
        next_loop: Cell::default(),
        functions: RefCell::default(),
        closures: RefCell::default(),
        inputs: RefCell::default(),
        names: Names::new(reader, &callee.name),
        sections: RefCell::default(),
        size: super::limits::Size::new(),
        lent: Lent::new(),
    };
    top.set_flag(keys::DEBUG, session.options.debug);
    top.set_flag(keys::DETERMINISTIC, session.options.deterministic || derived.is_some_and(|own| own.is_deterministic));
    top.set_flag(keys::CHECK_BOUNDS, evaluator.checks_bounds());
    top.set_flag(keys::GRAPH, kernel.getattr("graph")?.is_truthy()?);
    top.set_flag(keys::WIDE_ACCESSES, session.options.gpu_wide_accesses);
    top.set_flag(keys::TEAMS, session.options.gpu_teams);
    top.set(keys::SHARED_LIMIT, &session.limits().shared_bytes.into());
    if session.options.rounds_per_wait > 1 {
        top.set(keys::ROUNDS_PER_WAIT, &session.options.rounds_per_wait.into());
    }
    if session.options.kernel_profiler {
        let suffix = if derivation == Some(qd_passes::Derivation::Reverse) { "_grad" } else { "" };
        top.set(keys::PROFILE, &format!("{}{suffix}", callee.name));
    }
    let frame = Rc::new(Frame::new(Rc::clone(&callee), true, 0));
    evaluator.locate(&frame);
    op.set_location(evaluator.b().location());
    // A wrong argument is the caller's mistake, so its error is not pinned on a line of the kernel.
    for (position, &name) in callee.syntax().parameters.iter().enumerate() {
        let value = evaluator.argument(&callee, position, arguments[position].clone())?;
        frame.declare(name, value, true);
    }
    evaluator.frames.borrow_mut().push(Rc::clone(&frame));
    let run = || {
        let mut result = evaluator.run_body(&frame)?;
        if matches!(callee.result.kind, Kind::Any) && !result.is_none() {
            result = evaluator.tensors(result)?;
            let text = evaluator.helper("result_type_text", (evaluator.export(result.clone())?,))?.extract()?;
            evaluator.inputs.borrow_mut().plan.inferred_result = Some(text);
        }
        let Contents { scalars, parts, .. } = evaluator.contents([result])?;
        op.set_unsigned_results(Some(&unsigned_positions(&parts)[..]).filter(|positions| !positions.is_empty()));
        qd::YieldOp::create(evaluator.b(), &scalars);
        Ok(())
    };
    evaluator.activate(run).map_err(|error| evaluator.explain(error))?;
    evaluator.functions.borrow_mut().finish();
    evaluator.join_sections();
    evaluator.declare_shadows(derived.map_or(&[], |derived| &derived.shadows))?;
    let array_nodes = evaluator.name_nodes()?;
    evaluator.declare_trees();
    let plan = evaluator.finish_plan(arguments)?;
    let inputs = &mut *evaluator.inputs.borrow_mut();
    let take =
        |objects: &mut Vec<Bound<PyAny>>| objects.drain(..).map(|object| object.unbind().into_bound(py)).collect();
    Ok(Evaluation {
        plan,
        objects: take(&mut inputs.objects),
        fixed_objects: take(&mut inputs.fixed_objects),
        array_nodes,
    })
}

/// Where the unsigned ones are among the scalars of a result.
fn unsigned_positions(parts: &[Part]) -> Vec<i64> {
    let numbers = parts.iter().filter_map(|part| match part {
        Part::Numbers(dtype, shape) => Some(std::iter::repeat_n(*dtype, shape.iter().product())),
        _ => None,
    });
    numbers.flatten().zip(0..).filter(|(dtype, _)| dtype.is_unsigned()).map(|(_, position)| position).collect()
}

impl Evaluator<'_> {
    /// The error that the user sees: with the call chain and the source lines.
    fn explain(&self, error: PyErr) -> PyErr {
        let trace = self.trace_of(&error);
        self.helper("explain", (error.into_value(self.py), trace)).map_or_else(|failure| failure, PyErr::from_value)
    }
}
