//! `for` and `while`.

use pyo3::prelude::*;
use pyo3::types::PyTuple;
use qd_abi::Scalar;
use qd_dialect::{Value, qd};

use super::Evaluator;
use super::arrays::{Arrangement, ArrayRef};
use super::frame::Construct;
use super::statements::Flow;
use super::value::{Tensor, Val};
use crate::bridge::{Class, raise};
use crate::syntax::{Expr, Expression, Statement};

/// What `loop_config` has asked of the next loop.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct LoopConfig {
    pub serial: bool,
    pub block_dim: Option<i64>,
}

/// The points that a run-time loop visits.
struct Space<'a> {
    bounds: Vec<(Value<'a>, Value<'a>)>,
    /// The axes, outermost first.
    order: Vec<usize>,
    /// What the loop and its source are called, should the number of loop variables be wrong.
    names: [&'static str; 2],
    /// A field whose tree decides which points are visited, and in what order.
    tree: Option<ArrayRef<'a>>,
}

impl<'a> Evaluator<'a> {
    pub fn for_loop(&self, target: &Expression, iterable: &Expression, body: &[Statement]) -> PyResult<Flow<'a>> {
        let config = self.next_loop.take();
        let (source, is_static) = self.eval_marked(iterable)?;
        if is_static {
            self.next_loop.set(config);
            return self.unroll(target, self.static_items(source, target)?, body);
        }
        let grouped = source.as_static().filter(|object| self.bridge.is(object, Class::Grouped));
        let space = self
            .space(&grouped.map_or_else(|| Ok(source.clone()), |grouped| self.import(grouped.getattr("source")?))?)?;
        super::limits::check_axes(space.order.len())?;
        // A loop with no axes still runs once, and is still a loop that `continue` can end.
        let bounds: Vec<_> = space.order.iter().map(|&axis| space.bounds[axis]).collect();
        let bounds = if bounds.is_empty() { vec![(self.b().i32(0), self.b().i32(1))] } else { bounds };
        let (lower, upper): (Vec<_>, Vec<_>) = bounds.into_iter().unzip();

        let (mut block, mut indices) = (self.b().block(), Vec::new());
        let is_parallel = self.frame().is_at_top() && !config.serial;
        let sparse = space.tree.as_ref().filter(|field| !is_parallel && field.arrangement() == Arrangement::Sparse);
        if is_parallel {
            let parallel = self.b().open_parallel(&lower, &upper, &[]);
            parallel.set_block_dim(config.block_dim).set_cells(space.tree.as_ref().map(|field| field.info.name()));
            block = parallel.body();
            indices = block.arguments();
        } else {
            for (&first, &end) in lower.iter().zip(&upper) {
                let b = self.b().append_to(block);
                block = match sparse {
                    Some(field) if !space.order.is_empty() => self.open_loop_over_runs(b, field, &indices),
                    _ => qd::ForOp::create(b, first, end).body(),
                };
                if !indices.is_empty() {
                    qd::YieldOp::create(b, &[]);
                }
                indices.push(block.add_argument(first.ty()));
            }
        }
        let depth = lower.len() + sparse.map_or(0, |_| space.order.len());
        let construct = if is_parallel { Construct::Parallel } else { Construct::Loop(depth) };
        let point: Vec<_> = (0..space.order.len())
            .map(|axis| indices[space.order.iter().position(|&at| at == axis).expect("a permutation")])
            .collect();
        let start = || {
            if let Some(field) = sparse {
                self.skip_if_inactive(field, &point);
            }
            self.bind_indices(target, &point, grouped.is_some(), space.names)
        };
        self.fill(block, construct, start, body)?;
        Ok(Flow::Next)
    }

    fn space(&self, source: &Val<'a>) -> PyResult<Space<'a>> {
        if let Some(array) = self.as_array(source)? {
            let bounds = (0..array.info.order.len()).map(|axis| array.bounds(self.b(), axis)).collect();
            let tree = Some(array.clone()).filter(|array| array.arrangement() != Arrangement::Strided);
            let order = if tree.is_some() { (0..array.info.order.len()).collect() } else { array.info.order.clone() };
            return Ok(Space { bounds, order, names: ["Struct for loop over an array", "array"], tree });
        }
        let object = source.as_static().map(|object| self.bridge.unwrapped(object.clone())).transpose()?;
        let is = |class| object.as_ref().filter(|object| self.bridge.is(object, class));
        if let Some(field) = is(Class::StructField) {
            return self.space(&Val::Static(self.helper("first_leaf", (field,))?));
        } else if let Some(node) = is(Class::SNode)
            && let cells = node.call_method0("_cells")?
            && !cells.is_none()
        {
            return self.space(&Val::Static(cells));
        }
        let Some(object) = is(Class::Range).or(is(Class::NdRange)).or(is(Class::SNode)) else {
            raise!(
                QuadrantsTypeError,
                "A loop runs over a range, an ndrange, a field or an ndarray, not over '{}'; qd.static(...) unrolls others",
                source.describe()
            );
        };
        let (pairs, order): (Vec<[Bound<'a, PyAny>; 2]>, Vec<usize>) =
            self.helper("loop_space", (object,))?.extract()?;
        let convert = |pair: [Bound<'a, PyAny>; 2]| {
            let [first, end] = pair.map(|bound| self.index(&self.import(bound)?, "The bounds of a range"));
            let (first, end) = (first?, end?);
            let bits = first.ty().bits().max(end.ty().bits());
            Ok((self.b().resize(first, bits, true), self.b().resize(end, bits, true)))
        };
        Ok(Space {
            bounds: pairs.into_iter().map(convert).collect::<PyResult<_>>()?,
            order,
            names: ["Ndrange for loop", "ndrange"],
            tree: None,
        })
    }

    fn bind_indices(
        &self,
        target: &Expression,
        point: &[Value<'a>],
        is_grouped: bool,
        [kind, source]: [&str; 2],
    ) -> PyResult<()> {
        let dtype = |index: &Value| if index.ty().bits() == 64 { Scalar::I64 } else { Scalar::I32 };
        if is_grouped {
            self.name_indices(target, point);
            let widest = point.iter().map(dtype).max_by_key(|dtype| dtype.bits()).unwrap_or(Scalar::I32);
            let entries = point.iter().map(|&index| self.b().resize(index, widest.bits(), true)).collect();
            return self.bind_index(target, Tensor { dtype: widest, shape: [point.len()][..].into(), entries });
        }
        let targets = match &target.kind {
            Expr::Tuple(parts) | Expr::List(parts) => &parts[..],
            _ => std::slice::from_ref(target),
        };
        if targets.len() != point.len() {
            raise!(
                QuadrantsSyntaxError,
                "{kind} with number of the loop variables not equal to the dimension of the {source} is not supported: {} against {}. qd.grouped gives one vector.",
                targets.len(),
                point.len()
            );
        }
        targets.iter().zip(point).try_for_each(|(target, index)| {
            self.name_indices(target, &[*index]);
            self.bind_index(target, Tensor::scalar(dtype(index), *index))
        })
    }

    fn bind_index(&self, target: &Expression, index: Tensor<'a>) -> PyResult<()> {
        let (Expr::Name(name), frame) = (&target.kind, self.frame()) else {
            raise!(QuadrantsSyntaxError, "The index of a loop must be a plain name");
        };
        if frame.binding(*name).is_some() && frame.text(*name) != "_" {
            raise!(
                QuadrantsSyntaxError,
                "'{}' is a variable already, so it cannot be the index of this loop; choose another name",
                frame.text(*name)
            );
        }
        if frame.callee.syntax().assigned[*name] {
            return self.declare_variable(*name, Val::Tensor(index));
        }
        frame.bind(*name, Val::Tensor(index));
        Ok(())
    }

    /// The items of a static loop or a comprehension. A single name takes the points of a 1-D ndrange as numbers.
    pub fn static_items(&self, source: Val<'a>, target: &Expression) -> PyResult<Vec<Val<'a>>> {
        let takes_numbers = matches!(target.kind, Expr::Name(_))
            && source.as_static().is_some_and(|object| self.bridge.is(object, Class::NdRange));
        let number = |item: Val<'a>| match item.as_static().and_then(|point| point.cast::<PyTuple>().ok()) {
            Some(point) if takes_numbers && point.len() == 1 => point.get_item(0).map(Val::Static),
            _ => Ok(item),
        };
        let items = self.unpack(source)?;
        self.size.add(items.len() as u64)?;
        items.into_iter().map(number).collect()
    }

    fn unroll(&self, target: &Expression, items: Vec<Val<'a>>, body: &[Statement]) -> PyResult<Flow<'a>> {
        let (frame, limit) = (self.frame(), self.options.unrolling_limit);
        if limit > 0 && items.len() > limit {
            self.caution("unrolling", &format!("{} iterations, more than unrolling_limit={limit}", items.len()))?;
        }
        for item in items {
            self.py.check_signals()?;
            match frame.scoped(Some(Construct::StaticLoop), || {
                self.bind_target(target, item).and_then(|()| self.execute(body))
            })? {
                Flow::Next | Flow::Continue => {}
                Flow::Break => break,
                flow => return Ok(flow),
            }
        }
        Ok(Flow::Next)
    }

    pub fn while_loop(&self, test: &Expression, body: &[Statement]) -> PyResult<()> {
        self.conditional_loop(|| self.truth(&self.eval(test)?), body, false)
    }

    /// A `qd.while`. With `once`, the body ends in a `break`.
    pub fn conditional_loop(
        &self,
        test: impl FnOnce() -> PyResult<Value<'a>>,
        body: &[Statement],
        once: bool,
    ) -> PyResult<()> {
        let (op, frame) = (qd::WhileOp::create(self.b()), self.frame());
        frame.scoped(Some(Construct::Loop(1)), || {
            self.inside(op.condition(), || test().map(|condition| _ = qd::YieldOp::create(self.b(), &[condition])))?;
            self.inside(op.body(), || {
                if !matches!(self.execute(body)?, Flow::Left) && once {
                    qd::BreakOp::create(self.b());
                }
                qd::YieldOp::create(self.b(), &[]);
                Ok(())
            })
        })
    }
}
