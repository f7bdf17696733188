//! Rebuilds straight-line code for several lanes at once.
//!
//! A varying value becomes a vector. A uniform or linear one stays a scalar, that of lane 0, and gets a vector only
//! where one is needed. Code runs only when at least one lane is active, so a uniform op needs no mask.

use qd_dialect::{Access, Block, Builder, Compare, FastMath, Mapping, Op, Type, TypedOp, Update, Value};
use rustc_hash::FxHashMap;

use crate::analysis::rows::adds_to_copy;
use crate::analysis::shapes::{Shape, Shapes};
use crate::cpu::cost;

/// The active lanes. `None` means all of them.
pub type Mask<'c> = Option<Value<'c>>;

pub struct Widener<'s, 'c> {
    pub shapes: &'s Shapes<'c>,
    pub lanes: usize,
    pub prefetch: Option<i64>,
    pub scalars: Mapping<'c>,
    vectors: FxHashMap<Value<'c>, Value<'c>>,
    /// The start of the vector loop's body, where values from outside it are broadcast.
    entry: Builder<'c>,
}

impl<'s, 'c> Widener<'s, 'c> {
    pub fn new(shapes: &'s Shapes<'c>, lanes: usize, prefetch: Option<i64>, entry: Builder<'c>) -> Self {
        Self { shapes, lanes, prefetch, scalars: Mapping::default(), vectors: FxHashMap::default(), entry }
    }

    pub fn is_varying(&self, value: Value<'c>) -> bool {
        self.shapes.get(value) == Shape::Varying
    }

    pub fn bind_scalar(&mut self, old: Value<'c>, new: Value<'c>) {
        self.scalars.insert(old, new);
    }

    /// Records what stands for each value: a vector if it is varying, and otherwise a scalar.
    pub fn bind(&mut self, old: &[Value<'c>], new: &[Value<'c>]) {
        for (&old, &new) in old.iter().zip(new) {
            if self.is_varying(old) {
                self.vectors.insert(old, new);
            } else {
                self.bind_scalar(old, new);
            }
        }
    }

    /// The types of what stands for these values.
    pub fn types(&self, values: &[Value<'c>]) -> Vec<Type<'c>> {
        values
            .iter()
            .map(|&value| if self.is_varying(value) { value.ty().vector(self.lanes) } else { value.ty() })
            .collect()
    }

    /// Each source, in the form that its target takes.
    pub fn conform(&mut self, sources: &[Value<'c>], targets: &[Value<'c>]) -> Vec<Value<'c>> {
        let form =
            |(&source, &target)| if self.is_varying(target) { self.vector(source) } else { self.scalars.get(source) };
        sources.iter().zip(targets).map(form).collect()
    }

    pub fn vectors(&mut self, values: &[Value<'c>]) -> Vec<Value<'c>> {
        values.iter().map(|&value| self.vector(value)).collect()
    }

    pub fn vector(&mut self, value: Value<'c>) -> Value<'c> {
        if let Some(&vector) = self.vectors.get(&value) {
            return vector;
        }
        let b = match self.scalars.lookup(value) {
            Some(scalar) => scalar.definition().map_or_else(|| self.entry.prepend_to(scalar.block()), Builder::after),
            None => self.entry.prepend_to(self.entry.block()),
        };
        let stride = self.shapes.get(value).stride().expect("a varying value is bound before it is used");
        let vector = self.ramp(b, self.scalars.get(value), stride);
        self.vectors.insert(value, vector);
        vector
    }

    pub fn broadcast(&self, b: Builder<'c>, scalar: Value<'c>) -> Value<'c> {
        if scalar.ty().lanes().is_some() {
            return scalar;
        }
        let ty = scalar.ty().vector(self.lanes);
        match scalar.as_int() {
            Some(constant) => b.int(ty, constant),
            None => b.op("vector.broadcast").operands(&[scalar]).value(ty),
        }
    }

    /// `first + lane * stride` in each lane.
    pub fn ramp(&self, b: Builder<'c>, first: Value<'c>, stride: i64) -> Value<'c> {
        let firsts = self.broadcast(b, first);
        if stride == 0 {
            firsts
        } else {
            b.add(firsts, b.constant(firsts.ty(), firsts.ty().lanes_attr(|lane| lane * stride)))
        }
    }

    /// A mask of the first `count` lanes.
    pub fn first_lanes(&self, b: Builder<'c>, count: Value<'c>) -> Value<'c> {
        let count = self.broadcast(b, b.resize(count, 32, false));
        b.compare(Compare::Lt, b.constant(count.ty(), count.ty().lanes_attr(|lane| lane)), count)
    }

    pub fn explicit(&self, b: Builder<'c>, mask: Mask<'c>) -> Value<'c> {
        mask.unwrap_or_else(|| b.int(b.context().int(1).vector(self.lanes), 1))
    }

    /// The active lanes in which a condition holds. It may be poison in the others, which an `and` would let through.
    pub fn narrow(&self, b: Builder<'c>, mask: Mask<'c>, condition: Value<'c>) -> Value<'c> {
        mask.map_or(condition, |mask| b.select(mask, condition, b.int(mask.ty(), 0)))
    }

    pub fn any(&self, b: Builder<'c>, mask: Value<'c>) -> Value<'c> {
        across_lanes(b, Update::Or, mask)
    }

    /// Rebuilds the statements of a block.
    pub fn block(&mut self, b: Builder<'c>, block: Block<'c>, mask: Mask<'c>) {
        let mut additions = Vec::new();
        for op in block.statements() {
            let b = b.located(op.location());
            match op.typed() {
                TypedOp::ScfIf(branch) => self.branch(b, branch, mask),
                TypedOp::ScfFor(counted) => self.for_loop(b, counted, mask),
                TypedOp::ScfWhile(conditional) => self.while_loop(b, conditional, mask),
                TypedOp::QdLocal(local) => self.variable(b, local),
                _ => match Access::of(op) {
                    Some(access) if adds_to_copy(access) => additions.push(access),
                    Some(access) => self.access(b, access, mask),
                    None => self.arithmetic(b, op, mask),
                },
            }
        }
        self.add_to_copies(b, &additions, mask);
    }

    fn arithmetic(&mut self, b: Builder<'c>, op: Op<'c>, mask: Mask<'c>) {
        if !self.is_varying(op.result(0)) {
            self.scalars.clone_op(b, op);
            return;
        }
        let mut operands = self.vectors(&op.operands());
        // An inactive lane may hold a divisor that traps.
        if let Some(mask) = mask.filter(|_| cost::divides_integers(op)) {
            operands[1] = b.select(mask, operands[1], b.int(operands[1].ty(), 1));
        }
        let results = b.copy(op, &operands, &self.types(&op.results())).results();
        self.bind(&op.results(), &results);
    }
}

/// Combines the lanes of a vector.
pub fn across_lanes<'c>(b: Builder<'c>, update: Update, vector: Value<'c>) -> Value<'c> {
    let is_float = vector.ty().is_float();
    let kind = match update {
        Update::Add => "add",
        Update::Mul => "mul",
        Update::Min if is_float => "minnumf",
        Update::Max if is_float => "maxnumf",
        Update::Min => "minsi",
        Update::Max => "maxsi",
        Update::UnsignedMin => "minui",
        Update::UnsignedMax => "maxui",
        Update::And => "and",
        Update::Or => "or",
        Update::Xor => "xor",
        Update::Exchange => unreachable!("the verifier refuses it"),
    };
    let context = b.context();
    b.op("vector.reduction")
        .operands(&[vector])
        .attr("kind", context.parse_attr(&format!("#vector.kind<{kind}>")))
        .attr("fastmath", is_float.then(|| context.fast_math_attr(FastMath::REASSOC)))
        .value(vector.ty().element())
}
