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
use crate::syntax::{Expr, Expression, LoopBody};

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
    /// What it comes from, should the number of loop variables be wrong.
    source: &'static str,
    /// A field whose tree decides which points are visited, and in what order.
    tree: Option<ArrayRef<'a>>,
    /// If the loop only counts its iterations, as for a range with a step: the function that gives the item of each.
    item_at: Option<Bound<'a, PyAny>>,
}

fn index_type(index: &Value) -> Scalar {
    if index.ty().bits() == 64 { Scalar::I64 } else { Scalar::I32 }
}

impl<'a> Evaluator<'a> {
    pub fn for_loop(&self, target: &Expression, iterable: &Expression, body: &LoopBody) -> PyResult<Flow<'a>> {
        let mut config = self.next_loop.take();
        let (source, is_static) = self.eval_marked(iterable)?;
        if is_static {
            self.next_loop.set(config);
            return self.unroll(target, self.static_items(source, target)?, body);
        } else if !self.is_space(&source)? {
            let items = self.at(iterable.span, || self.items_to_visit(source))?;
            return self.looping(body, true, || self.visit_items(target, items, body).map(|()| true));
        }
        // A func that searches returns its first find, wherever it is called.
        config.serial |= body.jumps.returns && !self.frame().callee.is_kernel();
        let emit = || self.run_time_loop(target, &source, config, || self.execute(&body.statements));
        self.looping(body, false, || emit().map(|()| true))
    }

    /// Whether a loop over a value counts through indices, as opposed to taking its items.
    fn is_space(&self, source: &Val<'a>) -> PyResult<bool> {
        let is = |class| source.as_static().is_some_and(|object| self.bridge.is(object, class));
        let is_array =
            matches!(source, Val::Array(_)) || self.is_whole_array(source) || self.as_array(source)?.is_some();
        // An array gives its indices, which is not what Python's rules would lead anyone to expect of these two.
        let is_in_helper = self.frame().callee.is_plain() && self.frame().parent.is_none();
        if is_array && (is_in_helper || matches!(source, Val::Array(array) if !array.leading.is_empty())) {
            self.helper("refuse_items_of_array", ())?;
        }
        Ok(is_array || [Class::Range, Class::NdRange, Class::Grouped, Class::SNode].into_iter().any(is))
    }

    /// A loop over a space of indices, whose body `work` emits.
    pub fn run_time_loop(
        &self,
        target: &Expression,
        source: &Val<'a>,
        config: LoopConfig,
        work: impl FnOnce() -> PyResult<Flow<'a>>,
    ) -> PyResult<()> {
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
        let iteration = || {
            if let Some(field) = sparse {
                self.skip_if_inactive(field, &point);
            }
            match &space.item_at {
                Some(item_at) if grouped.is_none() => {
                    let count = self.export(Val::scalar(index_type(&point[0]), point[0]))?;
                    self.bind_loop_variable(target, self.import(item_at.call1((count,))?)?)?
                }
                Some(_) => {
                    raise!(QuadrantsSyntaxError, "qd.grouped takes no range with a step; loop over the range itself")
                }
                None => self.bind_indices(target, &point, grouped.is_some(), space.source)?,
            }
            work()
        };
        self.fill(block, construct, iteration).map(drop)
    }

    fn space(&self, source: &Val<'a>) -> PyResult<Space<'a>> {
        if let Some(array) = self.as_array(source)? {
            let bounds = (0..array.rank()).map(|axis| array.bounds(self.b(), axis)).collect();
            let is_whole = array.leading.is_empty();
            let tree = Some(array.clone()).filter(|array| is_whole && array.arrangement() != Arrangement::Strided);
            let order =
                if tree.is_some() || !is_whole { (0..array.rank()).collect() } else { array.info.order.clone() };
            return Ok(Space { bounds, order, source: "array", tree, item_at: None });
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
                "qd.grouped takes an ndrange, a field or an ndarray, not a '{}'",
                source.describe()
            );
        };
        let (pairs, order, item_at): (Vec<[Bound<'a, PyAny>; 2]>, Vec<usize>, _) =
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
            source: if is(Class::Range).is_some() { "range" } else { "ndrange" },
            tree: None,
            item_at,
        })
    }

    fn bind_indices(&self, target: &Expression, point: &[Value<'a>], is_grouped: bool, source: &str) -> PyResult<()> {
        if is_grouped {
            self.name_indices(target, point);
            let widest = point.iter().map(index_type).max_by_key(|dtype| dtype.bits()).unwrap_or(Scalar::I32);
            let entries = point.iter().map(|&index| self.b().resize(index, widest.bits(), true)).collect();
            let vector = Tensor { dtype: widest, shape: [point.len()][..].into(), entries };
            return self.bind_loop_variable(target, Val::Tensor(vector));
        }
        let targets = match &target.kind {
            Expr::Tuple(parts) | Expr::List(parts) => &parts[..],
            _ => std::slice::from_ref(target),
        };
        if targets.len() != point.len() {
            // Programs match on these words.
            let known_as = match source {
                "ndrange" => {
                    "Ndrange for loop with number of the loop variables not equal to the dimension of the ndrange is not supported. "
                }
                _ => "",
            };
            raise!(
                QuadrantsSyntaxError,
                "{known_as}A loop over this {source} needs one name for each of its axes, so {} and not {}. qd.grouped(...) gives all in one vector.",
                point.len(),
                targets.len()
            );
        }
        targets.iter().zip(point).try_for_each(|(target, index)| {
            self.name_indices(target, &[*index]);
            self.bind_loop_variable(target, Val::scalar(index_type(index), *index))
        })
    }

    fn bind_loop_variable(&self, target: &Expression, value: Val<'a>) -> PyResult<()> {
        if self.destructure(target, &value, Self::bind_loop_variable)? {
            return Ok(());
        }
        let (Expr::Name(name), frame) = (&target.kind, self.frame()) else {
            raise!(
                QuadrantsSyntaxError,
                "The variable of a loop must be a plain name; assign it to the element in the body"
            );
        };
        if frame.binding(*name).is_some() && frame.text(*name) != "_" {
            raise!(
                QuadrantsSyntaxError,
                "'{}' is a variable already, so it cannot be the index of this loop; choose another name",
                frame.text(*name)
            );
        }
        if frame.callee.syntax().usage[*name].is_assigned {
            return self.declare_variable(*name, value);
        }
        frame.bind(*name, self.load(value)?);
        Ok(())
    }

    fn items_to_visit(&self, source: Val<'a>) -> PyResult<Vec<Val<'a>>> {
        if source.numeric_type().is_some_and(|(_, shape)| shape.is_empty()) {
            raise!(
                QuadrantsTypeError,
                "A loop cannot run over one number; to count up to it, write range(...) around it"
            );
        }
        self.helper("check_iterable", (source.as_static(),))?;
        let items = self.unpack(source)?;
        self.size.add(items.len() as u64)?;
        self.caution_if_long(&items).map(|()| items)
    }

    /// Unrolls a loop over a vector or a sequence. Unlike a static loop, it can be left at run time.
    fn visit_items(&self, target: &Expression, items: Vec<Val<'a>>, body: &LoopBody) -> PyResult<()> {
        let (frame, jumps) = (self.frame(), body.jumps);
        for item in items {
            let iteration = || self.bind_loop_variable(target, item).and_then(|()| self.execute(&body.statements));
            frame.scoped(Some(Construct::Unrolled), || match jumps.breaks || jumps.continues || jumps.returns {
                true => self.iteration_with_exits(iteration),
                false => iteration().map(drop),
            })?;
        }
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

    fn caution_if_long(&self, items: &[Val<'a>]) -> PyResult<()> {
        let limit = self.options.unrolling_limit;
        if limit > 0 && items.len() > limit {
            self.caution("unrolling", &format!("{} iterations, more than unrolling_limit={limit}", items.len()))?;
        }
        Ok(())
    }

    fn unroll(&self, target: &Expression, items: Vec<Val<'a>>, body: &LoopBody) -> PyResult<Flow<'a>> {
        self.caution_if_long(&items)?;
        for item in items {
            self.py.check_signals()?;
            match self.frame().scoped(Some(Construct::StaticLoop), || {
                self.bind_target(target, item).and_then(|()| self.execute(&body.statements))
            })? {
                Flow::Next | Flow::Continue => {}
                Flow::Break => return Ok(Flow::Next),
                flow => return Ok(flow),
            }
        }
        self.execute(&body.otherwise)
    }

    pub fn while_loop(&self, test: &Expression, body: &LoopBody) -> PyResult<Flow<'a>> {
        self.looping(body, false, || {
            let (op, frame) = (qd::WhileOp::create(self.b()), self.frame());
            // A name from `:=` in the condition ends with the loop.
            frame.scoped(None, || {
                let condition = self.inside(op.condition(), || {
                    let holds = frame.within(Construct::Loop(1), || self.truth(&self.eval(test)?))?;
                    qd::YieldOp::create(self.b(), &[holds]);
                    Ok(holds)
                })?;
                self.fill(op.body(), Construct::Loop(1), || self.execute(&body.statements))?;
                Ok(condition.as_int().is_none_or(|holds| holds == 0))
            })
        })
    }
}
