//! How each value in a loop differs between neighbouring iterations.

use qd_dialect::OpKind::{ArithExtSI, ArithTruncI, QdAtomic, QdCompareSwap, QdLocal};
use qd_dialect::{Access, Block, Op, TypedOp, Value, scf};
use rustc_hash::FxHashMap;

use super::affine::Affine;

/// A shape describes the active lanes only.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    Uniform,
    /// An integer that grows by this much from lane to lane, wrapping around.
    Linear(i64),
    Varying,
}

use Shape::*;

/// Larger strides gain nothing over a gather, and this keeps their products from overflowing.
const LARGEST_STRIDE: i64 = 1 << 12;

impl Shape {
    pub fn stride(self) -> Option<i64> {
        match self {
            Uniform => Some(0),
            Linear(stride) => Some(stride),
            Varying => None,
        }
    }

    fn with_stride(stride: Option<i64>) -> Self {
        match stride {
            Some(0) => Uniform,
            Some(stride) if stride.abs() <= LARGEST_STRIDE => Linear(stride),
            _ => Varying,
        }
    }
}

/// The shapes of the values in one loop. Whatever it does not list is uniform.
pub struct Shapes<'c> {
    shapes: FxHashMap<Value<'c>, Shape>,
    index: Value<'c>,
    changed: bool,
}

impl<'c> Shapes<'c> {
    /// Along one index of a loop, which is an argument of its body. What the loop itself carries is varying.
    ///
    /// Values carried by inner loops start as uniform, and sweeps demote them until nothing changes.
    pub fn along(index: Value<'c>) -> Self {
        let body = index.block();
        let carried = body.parent().and_then(Op::dyn_cast).map(scf::ForOp::iter_args).unwrap_or_default();
        let known = carried.into_iter().map(|value| (value, Varying)).chain([(index, Linear(1))]);
        let mut shapes = Self { shapes: known.collect(), index, changed: true };
        while std::mem::take(&mut shapes.changed) {
            shapes.visit(body);
        }
        shapes
    }

    pub fn get(&self, value: Value<'c>) -> Shape {
        self.shapes.get(&value).copied().unwrap_or(Uniform)
    }

    pub fn is_uniform(&self, value: Value<'c>) -> bool {
        self.get(value) == Uniform
    }

    /// Whether lanes may take different paths through an `scf.if`, `scf.for` or `scf.while`.
    pub fn diverges(&self, op: Op<'c>) -> bool {
        let deciding = match op.typed() {
            TypedOp::ScfIf(branch) => vec![branch.condition()],
            TypedOp::ScfFor(counted) => vec![counted.lower_bound(), counted.upper_bound(), counted.step()],
            TypedOp::ScfWhile(conditional) => vec![conditional.condition_op().condition()],
            _ => Vec::new(),
        };
        !deciding.into_iter().all(|value| self.is_uniform(value))
    }

    /// The shape of the addresses of an access. A variable of the iteration has its lanes side by side.
    pub fn address(&self, access: Access<'c>) -> Shape {
        match (self.get(access.memory()), self.get(access.indices()[0])) {
            (Uniform, offset) => offset,
            (_, Uniform) => Linear(1),
            _ => Varying,
        }
    }

    fn set(&mut self, value: Value<'c>, shape: Shape) {
        if shape != Uniform {
            self.shapes.insert(value, shape);
        }
    }

    /// Makes each target varying unless its source is uniform.
    fn flow(&mut self, sources: &[Value<'c>], targets: &[Value<'c>], divergent: bool) {
        for (&source, &target) in sources.iter().zip(targets) {
            if (divergent || !self.is_uniform(source)) && self.shapes.insert(target, Varying).is_none() {
                self.changed |= target.definition().is_none();
            }
        }
    }

    fn visit(&mut self, block: Block<'c>) {
        for op in block.statements() {
            match op.typed() {
                TypedOp::ScfIf(_) => self.visit_if(op),
                TypedOp::ScfFor(counted) => self.visit_for(counted),
                TypedOp::ScfWhile(conditional) => self.visit_while(conditional),
                _ => {
                    let shape = self.infer(op);
                    op.results().into_iter().for_each(|result| self.set(result, shape));
                }
            }
        }
    }

    fn visit_if(&mut self, op: Op<'c>) {
        for block in op.blocks() {
            self.visit(block);
            self.flow(&block.terminator().operands(), &op.results(), self.diverges(op));
        }
    }

    fn visit_for(&mut self, op: scf::ForOp<'c>) {
        let carried = op.iter_args();
        self.flow(&[op.lower_bound(), op.step()], &[op.index(); 2], false);
        self.flow(&op.init_args(), &carried, false);
        self.visit(op.body());
        self.flow(&op.body().terminator().operands(), &carried, false);
        // Lanes that leave at different times see different values, even of what is uniform among those still inside.
        self.flow(&carried, &op.results(), self.diverges(*op));
    }

    fn visit_while(&mut self, op: scf::WhileOp<'c>) {
        let (before, after, passed) = (op.before(), op.after(), op.condition_op().args());
        self.flow(&op.inits(), &before.arguments(), false);
        self.visit(before);
        self.flow(&passed, &after.arguments(), false);
        self.visit(after);
        self.flow(&after.terminator().operands(), &before.arguments(), false);
        self.flow(&passed, &op.results(), self.diverges(*op));
    }

    fn infer(&self, op: Op<'c>) -> Shape {
        if matches!(op.kind(), QdLocal | QdAtomic | QdCompareSwap) {
            return Varying;
        }
        if op.operands().into_iter().all(|operand| self.is_uniform(operand)) {
            return Uniform;
        }
        let is_offset = |value: Value| value.ty().is_int() && value.ty().bits() >= 32;
        if op.result_count() != 1 || !is_offset(op.result(0)) {
            return Varying;
        }
        let stride_of = |value| self.get(value).stride();
        Shape::with_stride(match op.kind() {
            ArithTruncI => stride_of(op.operand(0)),
            // Anything but the index itself might wrap around between two lanes.
            ArithExtSI if op.operand(0) == self.index => stride_of(self.index),
            // A stride holds modulo the width of its integer, as an affine function does.
            _ => Affine::of_op(op).and_then(|affine| affine.step(stride_of)),
        })
    }
}
