//! The primitives that the Python package builds the language's functions from. The stub file lists them.

use pyo3::prelude::*;
use pyo3::types::PyTuple;
use qd_abi::Scalar;
use qd_dialect::{Builder, Update, qd};

use super::arrays::{ArrayRef, Owner};
use super::loops::LoopConfig;
use super::reentry::reenter_for_value;
use super::value::Val;
use super::{Binary, Evaluator, Unary};
use crate::bridge::raise;

#[pyfunction]
#[pyo3(signature = (name, /, *arguments))]
pub fn intrinsic(name: &str, arguments: Py<PyTuple>) -> PyResult<Py<PyAny>> {
    reenter_for_value(|evaluator| {
        let arguments = arguments.bind(evaluator.py).iter().map(|argument| evaluator.import(argument));
        evaluator.intrinsic(name, &arguments.collect::<PyResult<Vec<_>>>()?)
    })
}

fn update(name: &str) -> Option<Update> {
    Some(match name.strip_prefix("atomic_")? {
        "add" => Update::Add,
        "mul" => Update::Mul,
        "min" => Update::Min,
        "max" => Update::Max,
        "and" => Update::And,
        "or" => Update::Or,
        "xor" => Update::Xor,
        "exchange" => Update::Exchange,
        _ => return None,
    })
}

impl<'a> Evaluator<'a> {
    fn intrinsic(&self, name: &str, arguments: &[Val<'a>]) -> PyResult<Val<'a>> {
        let object = |value: &Val<'a>| self.export(value.clone());
        let dtype = |value: &Val<'a>| self.bridge.scalar(&object(value)?);
        match (name, arguments) {
            ("select", [condition, then, otherwise]) => self.select(condition, then, otherwise),
            ("cast", [value, to]) => Ok(Val::Tensor(self.cast(&self.operand(value)?, dtype(to)?))),
            ("bit_cast", [value, to]) => self.bit_cast(value, dtype(to)?),
            ("random", [of]) => {
                self.inputs.borrow_mut().plan.draws_random = true;
                let (dtype, bits) = (dtype(of)?, qd::RandomOp::create(self.b()).result());
                Ok(Val::scalar(dtype, self.emitter(dtype).random(bits)))
            }
            ("clock", []) => Ok(Val::scalar(Scalar::I64, qd::ClockOp::create(self.b()).result())),
            ("entries", [value]) => {
                let tensor = self.tensor(value)?;
                self.list(tensor.entries.iter().map(|&entry| Val::scalar(tensor.dtype, entry)))
            }
            ("tensor", [entries, shape, of]) => {
                let operand = self.operand(entries)?.reshaped(object(shape)?.extract::<Vec<usize>>()?.into())?;
                let tensor = if object(of)?.is_none() {
                    self.coerce(&operand, operand.dtype)?
                } else {
                    self.cast(&operand, dtype(of)?)
                };
                Ok(Val::Tensor(tensor))
            }
            ("struct", [members, methods]) => {
                self.struct_from(&object(members)?, object(methods)?, |member| self.tensors(member)).map(Val::Struct)
            }
            ("members", [Val::Struct(whole)]) => self.constant(whole.names()),
            ("members", [_]) => Ok(self.none()),
            ("assign", [target, value]) => self.store(target, value.clone()).map(|()| self.none()),
            ("subscript", [whole, key]) => self.subscript(whole.clone(), vec![key.clone()]),
            ("value", [value]) => self.run_time(value),
            ("volatile_load", [target]) => self.volatile_load(target),
            ("thread_index" | "barrier" | "fence", [scope]) => self.scoped_op(name, &object(scope)?.str()?.to_cow()?),
            ("shuffle", [value, lane]) => self.shuffle(value, lane),
            ("ballot", [flag]) => self.ballot(flag),
            ("shared_array", [of, shape, element]) => {
                Ok(self.shared_array(dtype(of)?, object(shape)?.extract()?, object(element)?.extract()?))
            }
            (_, [target, ..]) if name.starts_with("atomic_") && !matches!(target, Val::Place(_)) => raise!(
                QuadrantsSyntaxError,
                "cannot use a non-writable target as the first operand of '{name}': it needs a variable or an element"
            ),
            ("atomic_sub", [target, value]) => self.subtract(target, value),
            ("atomic_cas", [target, expected, desired]) => self.compare_swap(target, expected, desired),
            ("view", [Val::Array(array), offset, size, is_const])
                if matches!(array.info.owner, Owner::Argument { .. }) && array.leading.is_empty() =>
            {
                let (b, first) = (self.b(), array.window.map(|window| window[0]));
                let integer =
                    |value| PyResult::Ok(b.resize(self.index(value, "The offset and the size of a view")?, 32, true));
                let window =
                    Some([first.into_iter().fold(integer(offset)?, |sum, first| b.add(sum, first)), integer(size)?]);
                Ok(Val::Array(ArrayRef {
                    window,
                    is_const: array.is_const || self.static_truth(is_const)?,
                    ..array.clone()
                }))
            }
            ("array", [value]) => Ok(self.as_array(value)?.map_or_else(|| self.none(), Val::Array)),
            ("window", [Val::Array(array)]) => {
                let offset = array
                    .window
                    .map_or_else(|| self.constant(0), |[offset, _]| Ok(Val::scalar(Scalar::I32, offset)))?;
                self.tuple([offset, self.constant(array.is_const)?])
            }
            ("check", [holds, title, detail, integers]) => {
                let integers = self
                    .unpack(integers.clone())?
                    .iter()
                    .map(|value| self.index(value, "The values of a check"))
                    .collect::<PyResult<Vec<_>>>()?;
                qd_passes::check(
                    self.b(),
                    self.truth(holds)?,
                    &object(title)?.extract::<String>()?,
                    &object(detail)?.extract::<String>()?,
                    &integers,
                );
                Ok(self.none())
            }
            ("cell", [operation, field, indices]) => self.cell(&object(operation)?.str()?.to_cow()?, field, indices),
            ("stop_grad", [value]) => self.stop_grad(value),
            ("derivative_order", []) => self.constant(self.derivative_order()),
            ("print", [text]) => self.print(text.clone()).map(|()| self.none()),
            ("loop_config", [serial, block_dim, name]) => {
                if self.static_truth(name)? && !self.frame().is_at_top() {
                    self.helper("warn_nested_name", (object(name)?,))?;
                }
                let earlier = self.next_loop.get();
                self.next_loop.set(LoopConfig {
                    serial: earlier.serial | self.static_truth(serial)?,
                    block_dim: object(block_dim)?.extract::<Option<i64>>()?.or(earlier.block_dim),
                });
                Ok(self.none())
            }
            (_, [value]) if let Some(op) = Unary::named(name) => self.unary(op, self.run_time(value)?),
            (_, [target, value]) if let Some(update) = update(name) => self.update(update, target, value),
            // Python's operators mean something else on two lists, and a host matrix would come back here.
            (_, [left @ Val::Static(_), right @ Val::Static(_)]) if let Some(op) = Binary::named(name) => {
                self.binary(op, self.run_time(left)?, right.clone())
            }
            (_, [left, right]) if let Some(op) = Binary::named(name) => self.binary(op, left.clone(), right.clone()),
            _ => raise!(
                QuadrantsTypeError,
                "{name} does not apply to ({})",
                arguments.iter().map(Val::describe).collect::<Vec<_>>().join(", ")
            ),
        }
    }

    fn volatile_load(&self, target: &Val<'a>) -> PyResult<Val<'a>> {
        match target {
            Val::Place(place) if place.array().is_some() => {
                Ok(Val::Tensor(self.read_with(place, Builder::volatile_load)))
            }
            Val::Place(_) => {
                raise!(
                    QuadrantsTypeError,
                    "volatile_load does not apply to a local array or variable, which no other thread sees"
                )
            }
            _ if self.as_array(target)?.is_some() => {
                raise!(QuadrantsSyntaxError, "volatile_load takes an element, not an array or a Field directly")
            }
            _ => raise!(QuadrantsSyntaxError, "volatile_load takes an lvalue: an element of an array"),
        }
    }

    fn run_time(&self, value: &Val<'a>) -> PyResult<Val<'a>> {
        self.tensor(value).map(Val::Tensor)
    }

    fn bit_cast(&self, value: &Val<'a>, dtype: Scalar) -> PyResult<Val<'a>> {
        let tensor = self.tensor(value)?;
        if tensor.dtype.bits() != dtype.bits() {
            raise!(QuadrantsTypeError, "bit_cast needs two types of one width, got {} and {dtype}", tensor.dtype);
        }
        Ok(Val::Tensor(tensor.map(dtype, |entry| self.b().bitcast(entry, self.ty(dtype)))))
    }
}
