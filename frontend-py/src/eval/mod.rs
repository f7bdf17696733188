//! Evaluates a kernel's syntax tree into `qd` IR.
//!
//! A value is static, and then has Python's semantics, or is known only at run time, and then operations on it emit
//! ops. Plain Python code that the kernel calls sees run-time values as [`Expr`] objects, and so comes back in here.
//! That is why all state is in cells, and no borrow of one lasts across a call into Python.

mod arrays;
mod assignment;
mod attributes;
mod branches;
mod calls;
mod cautions;
mod cells;
mod closures;
mod comprehensions;
mod contents;
mod declared;
mod derivatives;
mod exits;
mod expr;
mod expressions;
mod frame;
mod functions;
mod graphs;
mod guards;
mod intrinsics;
mod joins;
mod kernel;
mod ladders;
mod limits;
mod loops;
mod members;
mod names;
mod numeric;
mod parameters;
mod places;
mod plain;
mod python;
mod reentry;
mod statements;
mod subscripts;
#[allow(unsafe_code)]
mod sys;
mod text;
mod threads;
mod trees;
mod value;

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use pyo3::prelude::*;
use qd_abi::Scalar;
use qd_dialect::{Block, Builder, Context, Type, qd};

use crate::bridge::Bridge;
use crate::session::{Options, Session};
use crate::syntax::{Binary, Unary};
pub use closures::Closure;
pub use derivatives::{DERIVATIONS, Derived};
pub use expr::Expr;
use frame::Frame;
pub use intrinsics::intrinsic;
pub use kernel::{Evaluation, evaluate_kernel};
pub use names::Reader;
pub use reentry::{call_function, compiling, note_shape_read, subscript_in_kernel};

struct Evaluator<'a> {
    py: Python<'a>,
    bridge: &'static Bridge,
    session: &'a Session,
    options: &'a Options,
    /// What the kernel will be turned into, unless it is to run as it is.
    derivation: Option<qd_passes::Derivation>,
    /// A `Trace`, which is told of all that is read from Python.
    trace: Bound<'a, PyAny>,
    plain: python::PlainPython<'a>,
    context: Context<'a>,
    /// Declarations and functions go before it.
    kernel: qd::KernelOp<'a>,
    builder: Cell<Builder<'a>>,
    /// The calls in progress. An error leaves them, and their positions, as they were when it arose.
    frames: RefCell<Vec<Rc<Frame<'a>>>>,
    /// Whether this is inside the arguments of `qd.static`.
    static_mode: Cell<bool>,
    /// Counts the statements and calls that have written to a variable or an array.
    writes: Cell<u64>,
    next_loop: Cell<loops::LoopConfig>,
    functions: RefCell<functions::Functions<'a>>,
    closures: RefCell<Vec<Rc<closures::Defined<'a>>>>,
    inputs: RefCell<parameters::Inputs<'a>>,
    names: names::Names<'a>,
    /// The `with` blocks that may run at the same time, in groups. Each is a `qd.concurrent` of one branch so far.
    sections: RefCell<Vec<Vec<qd::ConcurrentOp<'a>>>>,
    size: limits::Size,
    lent: reentry::Lent<'a>,
}

impl<'a> Evaluator<'a> {
    /// Where ops go now.
    fn b(&self) -> Builder<'a> {
        self.builder.get()
    }

    /// Where declarations and functions go.
    fn outside(&self) -> Builder<'a> {
        Builder::before(self.kernel).located(self.b().location())
    }

    /// Runs `work` with ops going to the end of another block.
    fn inside<T>(&self, block: Block<'a>, work: impl FnOnce() -> PyResult<T>) -> PyResult<T> {
        self.with_builder(self.b().append_to(block), work)
    }

    fn with_builder<T>(&self, builder: Builder<'a>, work: impl FnOnce() -> PyResult<T>) -> PyResult<T> {
        let outer = self.builder.replace(builder);
        let outcome = work();
        self.builder.set(outer);
        outcome
    }

    fn ty(&self, dtype: Scalar) -> Type<'a> {
        numeric::type_of(self.context, dtype)
    }

    /// Calls a function of the bridge module.
    fn helper(&self, name: &str, arguments: impl pyo3::call::PyCallArgs<'a>) -> PyResult<Bound<'a, PyAny>> {
        self.bridge.call(self.py, name, arguments)
    }
}
