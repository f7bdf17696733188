//! Tables, and accesses to them and to device addresses.

use qd_dialect::OpKind::{QdLocal, QdShared, QdVolatileLoad};
use qd_dialect::{Access, Builder, Op, Type, Update, Value, qd};

use super::arithmetic::{apply, constant, convert};
use super::translate::{Translator, keyword, pointer_to};

const DEVICE: &str = "PhysicalStorageBuffer";

/// SPIR-V's storage class for some memory.
fn class_of(memory: Value) -> &'static str {
    match memory.definition().map(Op::kind) {
        Some(QdLocal) => "Function",
        Some(QdShared) => "Workgroup",
        _ => DEVICE,
    }
}

/// SPIR-V has no empty arrays.
fn array_of(table: Type) -> String {
    format!("!spirv.array<{} x {}>", table.element_count().max(1), table.element())
}

impl<'c> Translator<'c> {
    pub fn local_table(&self, b: Builder<'c>, local: qd::LocalOp<'c>) -> Value<'c> {
        self.variable(b, array_of(local.result().ty()))
    }

    /// Each shared array is a global variable of its own, so its offset only gives it a name.
    pub fn shared_table(&mut self, b: Builder<'c>, shared: qd::SharedOp<'c>) -> Value<'c> {
        let name = format!("shared{}", shared.offset().expect("a precondition"));
        self.global(b, &name, pointer_to(b, array_of(shared.result().ty()), "Workgroup"), false)
    }

    fn place(&mut self, b: Builder<'c>, access: Access<'c>, class: &str) -> Value<'c> {
        let (start, mut index) = (self.values.get(access.memory()), self.values.get(access.indices()[0]));
        let ty = access.memory().ty().element();
        let pointer = pointer_to(b, ty, class);
        if let Some(zero) = self.disguise.filter(|_| access.indices()[0].as_int().is_none() || class == DEVICE) {
            let zero = convert(b, "spirv.SConvert", zero, index.ty());
            index = apply(b, "spirv.IAdd", &[index, zero]);
        }
        if class != DEVICE {
            return b.op("spirv.AccessChain").operands(&[start, index]).value(pointer);
        }
        if ty.bits() < 32 {
            self.capabilities.insert(format!("StorageBuffer{}BitAccess", ty.bits()));
        }
        let index = convert(b, "spirv.SConvert", index, start.ty());
        let offset = apply(b, "spirv.IMul", &[index, constant(b, ty.bytes(), 64)]);
        let address = apply(b, "spirv.IAdd", &[start, offset]);
        let typed = |pointer| b.op("spirv.ConvertUToPtr").operands(&[address]).value(pointer);
        if access.is_atomic() || !self.is_volatile(access, class) {
            return typed(pointer);
        }
        // A volatile access may still stay in a private cache. Only a member of a block can be declared coherent.
        let block = typed(pointer_to(b, format!("!spirv.struct<({ty} [0, Coherent]), Block>"), class));
        b.op("spirv.AccessChain").operands(&[block, constant(b, 0, 32)]).value(pointer)
    }

    fn is_volatile(&self, access: Access, class: &str) -> bool {
        access.op.is(QdVolatileLoad) || self.is_coherent && class == DEVICE
    }

    pub fn access(&mut self, b: Builder<'c>, access: Access<'c>) -> Option<Value<'c>> {
        let (class, ty) = (class_of(access.memory()), access.memory().ty().element());
        let (place, values) = (self.place(b, access, class), self.values.get_all(&access.values()));
        if access.is_atomic() {
            return Some(self.atomic(b, access.update(), place, &values, class));
        }
        let flags = match (self.is_volatile(access, class), class == DEVICE) {
            (true, true) => Some("Volatile|Aligned"),
            (true, false) => Some("Volatile"),
            (false, true) => Some("Aligned"),
            (false, false) => None,
        };
        let op = b
            .op(if access.writes() { "spirv.Store" } else { "spirv.Load" })
            .operands(&[place])
            .operands(&values)
            .attr("memory_access", flags.map(|flags| keyword(b, "memory_access", flags)))
            .attr("alignment", (class == DEVICE).then(|| b.context().int(32).int_attr(ty.bytes())));
        op.results(&access.op.result_types()).build().results().pop()
    }

    /// `update` is `None` for a compare-and-swap.
    fn atomic(
        &mut self,
        b: Builder<'c>,
        update: Option<Update>,
        place: Value<'c>,
        values: &[Value<'c>],
        class: &str,
    ) -> Value<'c> {
        let ty = values[0].ty();
        if ty.is_float() {
            self.capabilities.insert(format!("AtomicFloat{}AddEXT", ty.bits()));
        } else if ty.bits() == 64 {
            self.capabilities.insert("Int64Atomics".into());
        }
        let name = match update {
            None => "spirv.AtomicCompareExchange",
            Some(Update::Add) if ty.is_float() => "spirv.EXT.AtomicFAdd",
            Some(Update::Add) => "spirv.AtomicIAdd",
            Some(Update::Min) => "spirv.AtomicSMin",
            Some(Update::Max) => "spirv.AtomicSMax",
            Some(Update::UnsignedMin) => "spirv.AtomicUMin",
            Some(Update::UnsignedMax) => "spirv.AtomicUMax",
            Some(Update::And) => "spirv.AtomicAnd",
            Some(Update::Or) => "spirv.AtomicOr",
            Some(Update::Xor) => "spirv.AtomicXor",
            Some(Update::Exchange) => "spirv.AtomicExchange",
            Some(Update::Mul) => unreachable!("the pass requires that atomics are expanded"),
        };
        let scope = keyword(b, "scope", if class == DEVICE { "Device" } else { "Workgroup" });
        let op = b.op(name).operands(&[place]).attr("memory_scope", scope);
        let relaxed = keyword(b, "memory_semantics", "None");
        match *values {
            [expected, new] => {
                op.operands(&[new, expected]).attr("equal_semantics", relaxed).attr("unequal_semantics", relaxed)
            }
            _ => op.operands(values).attr("semantics", relaxed),
        }
        .value(ty)
    }
}
