//! Variables, accesses and shuffles.

use crate::builder::Builder;
use crate::ods::OpKind::{ArithShLI, ArithShRUI};
use crate::ods::qd::{self, Update};
use crate::sys::{Attr, MemoryKind, Type, Value};

impl<'c> Builder<'c> {
    /// A new variable that holds one zero.
    pub fn variable(self, ty: Type<'c>) -> Value<'c> {
        self.local(ty.memory(MemoryKind::Local, &[]))
    }

    /// New memory of this type, which holds zeros.
    pub fn local(self, memory: Type<'c>) -> Value<'c> {
        qd::LocalOp::create(self, memory).result()
    }

    /// A parameter or a field.
    pub fn get(self, symbol: Attr<'c>, ty: Type<'c>) -> Value<'c> {
        qd::GetOp::create(self, ty, symbol.as_str().expect("a symbol")).result()
    }

    pub fn extent(self, array: Value<'c>, axis: usize) -> Value<'c> {
        qd::ExtentOp::create(self, array, axis as i64).result()
    }

    pub fn slot(self, slot: usize, ty: Type<'c>) -> Value<'c> {
        qd::SlotOp::create(self, ty, slot as i64).result()
    }

    pub fn scratch(self, offset: i64, ty: Type<'c>) -> Value<'c> {
        qd::ScratchOp::create(self, ty, offset).result()
    }

    pub fn load(self, memory: Value<'c>, indices: &[Value<'c>]) -> Value<'c> {
        qd::LoadOp::create(self, memory.ty().element(), memory, indices).result()
    }

    pub fn volatile_load(self, memory: Value<'c>, indices: &[Value<'c>]) -> Value<'c> {
        qd::VolatileLoadOp::create(self, memory.ty().element(), memory, indices).result()
    }

    pub fn store(self, value: Value<'c>, memory: Value<'c>, indices: &[Value<'c>]) {
        qd::StoreOp::create(self, value, memory, indices);
    }

    pub fn atomic(self, update: Update, value: Value<'c>, memory: Value<'c>, indices: &[Value<'c>]) -> Value<'c> {
        let atomic = qd::AtomicOp::create(self, value.ty(), update, value, memory, indices);
        atomic.set_fast(self.is_fast() && value.ty().is_float()).result()
    }

    /// Takes this many units of room from a counter, in any order, and returns the first.
    pub fn claim(self, units: Value<'c>, counter: Value<'c>) -> Value<'c> {
        qd::AtomicOp::create(self, units.ty(), Update::Add, units, counter, &[]).set_any_order(true).result()
    }

    /// Shuffles a scalar of any type, as one or two words.
    pub fn shuffle(self, value: Value<'c>, lane: Value<'c>) -> Value<'c> {
        let bits = value.ty().bits();
        let send = |word| {
            let received = qd::ShuffleOp::create(self, self.resize(word, 32, false), lane).result();
            self.resize(received, bits, false)
        };
        let integer = self.bitcast(value, self.context().int(bits));
        let mut received = send(integer);
        if bits > 32 {
            let high = send(self.apply_int(ArithShRUI, integer, 32));
            received = self.or(received, self.apply_int(ArithShLI, high, 32));
        }
        self.bitcast(received, value.ty())
    }
}
