//! Finds the values that depend on the arguments alone, and has the host compute them into further slots.

use qd_abi::arguments::FIRST_FREE;
use qd_abi::gpu::{Kernel, Operation, Step};
use qd_dialect::{Op, Value};
use rustc_hash::FxHashMap;

/// A longer chain of arithmetic is left to the device.
const DEEPEST: usize = 64;

pub struct Steps<'c> {
    slots: usize,
    steps: Vec<Step>,
    known: FxHashMap<Step, usize>,
    values: FxHashMap<Value<'c>, Option<usize>>,
}

impl<'c> Steps<'c> {
    pub fn new(module: Op<'c>) -> Self {
        let ends = module.find("qd.slot").into_iter().map(|op| op.int("slot") as usize + 1);
        let slots = ends.fold(FIRST_FREE, usize::max);
        Self { slots, steps: Vec::new(), known: FxHashMap::default(), values: FxHashMap::default() }
    }

    /// The slot that has the result.
    pub fn add(&mut self, operation: Operation, bits: u32, operands: &[usize]) -> usize {
        *self.known.entry(Step { operation, bits, operands: operands.to_vec() }).or_insert_with_key(|step| {
            self.steps.push(step.clone());
            self.slots + self.steps.len() - 1
        })
    }

    /// The slot that has an integer, if the host can compute it.
    pub fn of(&mut self, value: Value<'c>) -> Option<usize> {
        self.within(value, DEEPEST)
    }

    fn within(&mut self, value: Value<'c>, depth: usize) -> Option<usize> {
        if !self.values.contains_key(&value) {
            let slot = self.translate(value, depth.checked_sub(1)?);
            self.values.insert(value, slot);
        }
        self.values[&value]
    }

    fn translate(&mut self, value: Value<'c>, depth: usize) -> Option<usize> {
        use Operation::*;
        let op = value.definition().filter(|_| value.ty().is_int())?;
        let operation = match op.name() {
            "qd.slot" => return Some(op.int("slot") as usize),
            "arith.constant" => Constant(value.as_int()?),
            "arith.extsi" => Signed,
            "arith.extui" | "arith.trunci" => Unsigned,
            "arith.addi" => Add,
            "arith.subi" => Sub,
            "arith.muli" => Mul,
            "arith.divsi" => Div,
            "arith.minsi" => Min,
            "arith.maxsi" => Max,
            "arith.minui" => UnsignedMin,
            "arith.maxui" => UnsignedMax,
            "arith.shrsi" => ShiftRight,
            "arith.andi" => And,
            "arith.ori" => Or,
            "arith.xori" => Xor,
            "arith.cmpi" if op.int("predicate") == 1 => Differs,
            "arith.cmpi" if op.int("predicate") == 2 => Less,
            "arith.select" => Select,
            _ => return None,
        };
        let operands = op.operands();
        let slots = operands.iter().map(|&operand| self.within(operand, depth)).collect::<Option<Vec<_>>>()?;
        Some(self.add(operation, operands.last().map_or(64, |last| last.ty().bits()), &slots))
    }

    pub fn finish(self, kernel: &mut Kernel) {
        (kernel.slots, kernel.steps) = (self.slots, self.steps);
    }
}
