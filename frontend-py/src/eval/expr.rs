//! The class that stands for a run-time value in plain Python code.
#![allow(unsafe_op_in_unsafe_fn, reason = "what `pymethods` generates inside a macro")]

use pyo3::exceptions::PyAttributeError;
use pyo3::prelude::*;
use pyo3::pyclass::CompareOp;
use pyo3::types::PyString;
use qd_dialect::Compare;

use super::reentry::{reenter, reenter_for_value};
use super::value::Val;
use super::{Binary, Unary};
use crate::bridge::{errors, raise};

type Object = Py<PyAny>;

/// An error on which the function that was running is compiled from its source, if it has any.
fn needs_contents(action: &str) -> PyErr {
    errors::NeedsContentsError::new_err(format!(
        "Python code cannot {action} that is only known when the kernel runs; write these steps in a @qd.func"
    ))
}

/// A handle to a value that the evaluator keeps.
#[pyclass(frozen, module = "quadrants._core")]
pub struct Expr {
    pub evaluation: u64,
    pub number: usize,
}

impl Expr {
    fn unary(&self, op: Unary) -> PyResult<Object> {
        reenter_for_value(|evaluator| evaluator.unary(op, evaluator.resolve(self)?))
    }

    fn binary(&self, op: Binary, other: Object, reflected: bool) -> PyResult<Object> {
        reenter_for_value(|evaluator| {
            let (own, other) = (evaluator.resolve(self)?, evaluator.import(other.into_bound(evaluator.py))?);
            if !evaluator.is_numeric(&other)? {
                return Ok(Val::Static(evaluator.py.NotImplemented().into_bound(evaluator.py)));
            }
            if reflected { evaluator.binary(op, other, own) } else { evaluator.binary(op, own, other) }
        })
    }
}

/// Defines the methods of `Expr`: each pair of operators that is listed, and then the rest as written.
macro_rules! methods {
    ($($forward:ident $reflected:ident $op:ident),*; $($rest:tt)*) => {
        #[pymethods]
        impl Expr {
            $(
                fn $forward(&self, other: Object) -> PyResult<Object> {
                    self.binary(Binary::$op, other, false)
                }

                fn $reflected(&self, other: Object) -> PyResult<Object> {
                    self.binary(Binary::$op, other, true)
                }
            )*
            $($rest)*
        }
    };
}

methods! {
    __add__ __radd__ Add, __sub__ __rsub__ Sub, __mul__ __rmul__ Mul, __matmul__ __rmatmul__ MatMul,
    __truediv__ __rtruediv__ TrueDiv, __floordiv__ __rfloordiv__ FloorDiv, __mod__ __rmod__ Mod,
    __and__ __rand__ And, __or__ __ror__ Or, __xor__ __rxor__ Xor,
    __lshift__ __rlshift__ ShiftLeft, __rshift__ __rrshift__ ShiftRight;

    /// NumPy's operators then leave the work to ours.
    #[classattr]
    fn __array_ufunc__(py: Python) -> Object {
        py.None()
    }

    fn __pow__(&self, other: Object, modulus: Option<Object>) -> PyResult<Object> {
        if modulus.is_some() {
            raise!(QuadrantsTypeError, "pow() of a run-time value takes no modulus; multiply and reduce in a loop");
        }
        self.binary(Binary::Pow, other, false)
    }

    fn __rpow__(&self, other: Object, _modulus: Option<Object>) -> PyResult<Object> {
        self.binary(Binary::Pow, other, true)
    }

    fn __richcmp__(&self, other: Object, op: CompareOp) -> PyResult<Object> {
        let how = match op {
            CompareOp::Eq => Compare::Eq,
            CompareOp::Ne => Compare::Ne,
            CompareOp::Lt => Compare::Lt,
            CompareOp::Le => Compare::Le,
            CompareOp::Gt => Compare::Gt,
            CompareOp::Ge => Compare::Ge,
        };
        self.binary(Binary::Compare(how), other, false)
    }

    fn __neg__(&self) -> PyResult<Object> {
        self.unary(Unary::Negate)
    }

    fn __pos__(&self) -> PyResult<Object> {
        self.unary(Unary::Plus)
    }

    fn __abs__(&self) -> PyResult<Object> {
        self.unary(Unary::Abs)
    }

    fn __invert__(&self) -> PyResult<Object> {
        self.unary(Unary::Invert)
    }

    fn __hash__(&self) -> usize {
        self.number
    }

    fn __bool__(&self) -> PyResult<bool> {
        Err(needs_contents("branch on a value"))
    }

    fn __repr__(&self) -> String {
        let kind = reenter(|evaluator| Ok(evaluator.resolve(self)?.describe()));
        format!("<run-time {}>", kind.as_deref().unwrap_or("value"))
    }

    fn get_shape(&self) -> PyResult<Object> {
        reenter_for_value(|evaluator| {
            let value = evaluator.resolve(self)?;
            let Some((_, shape)) = value.numeric_type() else {
                raise!(QuadrantsTypeError, "Expected a number, a vector or a matrix, got {}", value.describe());
            };
            evaluator.constant(pyo3::types::PyTuple::new(evaluator.py, shape)?)
        })
    }

    fn __getattr__(&self, name: &Bound<PyString>) -> PyResult<Object> {
        if name.to_str()?.starts_with("__") {
            return Err(PyAttributeError::new_err(name.to_string()));
        }
        let name = name.clone().unbind();
        reenter_for_value(|evaluator| evaluator.attribute(evaluator.resolve(self)?, name.bind(evaluator.py)))
    }

    fn __setattr__(&self, name: Py<PyString>, value: Object) -> PyResult<()> {
        reenter(|evaluator| {
            let target = evaluator.attribute(evaluator.resolve(self)?, name.bind(evaluator.py))?;
            evaluator.store(&target, evaluator.import(value.into_bound(evaluator.py))?)
        })
    }

    fn __getitem__(&self, key: Object) -> PyResult<Object> {
        reenter_for_value(|evaluator| evaluator.subscript(evaluator.resolve(self)?, vec![evaluator.import(key.into_bound(evaluator.py))?]))
    }

    fn __setitem__(&self, key: Object, value: Object) -> PyResult<()> {
        reenter(|evaluator| {
            let target = evaluator.subscript(evaluator.resolve(self)?, vec![evaluator.import(key.into_bound(evaluator.py))?])?;
            evaluator.store(&target, evaluator.import(value.into_bound(evaluator.py))?)
        })
    }

    fn __len__(&self) -> PyResult<usize> {
        reenter(|evaluator| {
            let value = evaluator.resolve(self)?;
            match (&value, value.numeric_type().and_then(|(_, shape)| shape.first())) {
                (Val::Struct(whole), _) => Ok(whole.members.len()),
                (_, Some(&rows)) => Ok(rows),
                (Val::Array(_), _) => Err(needs_contents("take the length of an array")),
                _ => raise!(QuadrantsTypeError, "'{}' is a single value, which has no len()", value.describe()),
            }
        })
    }

    fn __iter__(&self) -> PyResult<Object> {
        reenter(|evaluator| {
            let items = evaluator.list(evaluator.unpack(evaluator.resolve(self)?)?)?;
            Ok(evaluator.export(items)?.try_iter()?.into_any().unbind())
        })
    }
}
