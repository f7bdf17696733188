//! How each value in a loop differs between neighbouring iterations.

use qd_dialect::{Access, Block, Op, Value};
use rustc_hash::FxHashMap;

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
    /// Values carried by inner loops start as uniform, and sweeps demote them until nothing changes.
    pub fn of(parallel: Op<'c>) -> Self {
        let index = parallel.body(0).argument(0);
        let mut shapes = Self { shapes: FxHashMap::from_iter([(index, Linear(1))]), index, changed: true };
        while std::mem::take(&mut shapes.changed) {
            shapes.visit(parallel.body(0));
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
        let deciding = match op.name() {
            "scf.if" => op.operands(),
            "scf.for" => op.operands()[..3].to_vec(),
            _ => vec![op.body(0).terminator().operand(0)],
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
            match op.name() {
                "scf.if" => self.visit_if(op),
                "scf.for" => self.visit_for(op),
                "scf.while" => self.visit_while(op),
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

    fn visit_for(&mut self, op: Op<'c>) {
        let (body, operands) = (op.body(0), op.operands());
        let arguments = body.arguments();
        self.flow(&[operands[0], operands[2]], &[arguments[0]; 2], false);
        self.flow(&operands[3..], &arguments[1..], false);
        self.visit(body);
        self.flow(&body.terminator().operands(), &arguments[1..], false);
        self.flow(&arguments[1..], &op.results(), self.diverges(op));
    }

    fn visit_while(&mut self, op: Op<'c>) {
        let (before, after) = (op.body(0), op.body(1));
        let passed = before.terminator().operands().split_off(1);
        self.flow(&op.operands(), &before.arguments(), false);
        self.visit(before);
        self.flow(&passed, &after.arguments(), false);
        self.visit(after);
        self.flow(&after.terminator().operands(), &before.arguments(), false);
        self.flow(&passed, &op.results(), self.diverges(op));
    }

    fn infer(&self, op: Op<'c>) -> Shape {
        if matches!(op.name(), "qd.local" | "qd.atomic" | "qd.compare_swap") {
            return Varying;
        }
        if op.operands().into_iter().all(|operand| self.is_uniform(operand)) {
            return Uniform;
        }
        let is_offset = |value: Value| value.ty().is_int() && value.ty().bits() >= 32;
        if op.result_count() != 1 || !is_offset(op.result(0)) {
            return Varying;
        }
        let stride = |position| self.get(op.operand(position)).stride();
        let scaled = |position, factor: Option<i64>| stride(position)?.checked_mul(factor?);
        Shape::with_stride(match op.name() {
            "arith.addi" => stride(0).zip(stride(1)).map(|(left, right)| left + right),
            "arith.subi" => stride(0).zip(stride(1)).map(|(left, right)| left - right),
            "arith.muli" => scaled(0, op.operand(1).as_int()).or_else(|| scaled(1, op.operand(0).as_int())),
            "arith.shli" => {
                scaled(0, op.operand(1).as_int().filter(|bits| (0..16).contains(bits)).map(|bits| 1 << bits))
            }
            "arith.trunci" => stride(0),
            // Anything but the index itself might wrap around between two lanes.
            "arith.extsi" if op.operand(0) == self.index => stride(0),
            _ => None,
        })
    }
}
