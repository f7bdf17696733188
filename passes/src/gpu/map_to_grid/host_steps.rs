//! Finds the integers that depend on the arguments alone, and has the host compute them into further slots.

use qd_abi::arguments::FIRST_FREE;
use qd_dialect::OpKind::*;
use qd_dialect::arith::CmpIPredicate;
use qd_dialect::qd::HostOperation;
use qd_dialect::{Op, TypedOp, Value, arith, qd};
use rustc_hash::FxHashMap;

/// A longer chain of arithmetic is left to the device. This only bounds the recursion, and is not tuned.
const MAX_DEPTH: usize = 64;

/// The operation, the width, the operands and the constant of a step.
type Key = (HostOperation, u32, Vec<usize>, i64);

/// The steps of one kernel. Equal steps are computed once, even for different tasks.
pub struct HostSteps<'c> {
    first_slot: usize,
    steps: Vec<qd::HostStepAttr>,
    slot_of_step: FxHashMap<Key, usize>,
    /// `None` for a value that only the device can compute.
    slot_of_value: FxHashMap<Value<'c>, Option<usize>>,
}

impl<'c> HostSteps<'c> {
    pub fn new(kernel: qd::KernelOp<'c>) -> Self {
        let ends = kernel.find_all::<qd::SlotOp>().into_iter().map(|read| read.slot() as usize + 1);
        Self {
            first_slot: ends.fold(FIRST_FREE, usize::max),
            steps: Vec::new(),
            slot_of_step: FxHashMap::default(),
            slot_of_value: FxHashMap::default(),
        }
    }

    /// Returns the slot that has the result.
    pub fn add(&mut self, operation: HostOperation, bits: u32, operands: &[usize]) -> usize {
        self.intern((operation, bits, operands.to_vec(), 0))
    }

    /// The slot that has an integer, if the host can compute it.
    pub fn slot_of(&mut self, value: Value<'c>) -> Option<usize> {
        self.look_up(value, MAX_DEPTH)
    }

    pub fn attach_to(self, kernel: qd::KernelOp) {
        kernel.set_first_computed_slot(Some(self.first_slot as i64));
        kernel.set_host_steps((!self.steps.is_empty()).then_some(&self.steps));
    }

    fn intern(&mut self, key: Key) -> usize {
        *self.slot_of_step.entry(key).or_insert_with_key(|&(operation, bits, ref operands, value)| {
            let operands = operands.iter().map(|&slot| slot as i64).collect();
            self.steps.push(qd::HostStepAttr { operation, bits: bits.into(), operands, value });
            self.first_slot + self.steps.len() - 1
        })
    }

    fn look_up(&mut self, value: Value<'c>, depth: usize) -> Option<usize> {
        if !self.slot_of_value.contains_key(&value) {
            let slot = self.translate(value, depth.checked_sub(1)?);
            self.slot_of_value.insert(value, slot);
        }
        self.slot_of_value[&value]
    }

    fn translate(&mut self, value: Value<'c>, depth: usize) -> Option<usize> {
        let op = value.definition().filter(|_| value.ty().is_int())?;
        match op.typed() {
            TypedOp::QdSlot(read) => Some(read.slot() as usize),
            TypedOp::ArithConstant(_) => Some(self.intern((HostOperation::Constant, 64, Vec::new(), value.as_int()?))),
            _ => {
                let (operation, operands) = (host_operation(op)?, op.operands());
                let slots: Option<Vec<_>> = operands.iter().map(|&operand| self.look_up(operand, depth)).collect();
                // The last operand has the width that counts, as the first of a `select` is a flag.
                Some(self.add(operation, operands.last()?.ty().bits(), &slots?))
            }
        }
    }
}

/// A step reads only the low bits of its operands, so a truncation need not clear the others.
fn host_operation(op: Op) -> Option<HostOperation> {
    use HostOperation::*;
    Some(match op.kind() {
        ArithExtSI => Signed,
        ArithExtUI | ArithTruncI => Unsigned,
        ArithAddI => Add,
        ArithSubI => Sub,
        ArithMulI => Mul,
        ArithDivSI => Div,
        ArithMinSI => Min,
        ArithMaxSI => Max,
        ArithMinUI => UnsignedMin,
        ArithMaxUI => UnsignedMax,
        ArithShRSI => ShiftRight,
        ArithAndI => And,
        ArithOrI => Or,
        ArithXOrI => Xor,
        ArithSelect => Select,
        _ => match op.dyn_cast::<arith::CmpIOp>()?.predicate() {
            CmpIPredicate::Ne => Differs,
            CmpIPredicate::Slt => Less,
            _ => return None,
        },
    })
}
