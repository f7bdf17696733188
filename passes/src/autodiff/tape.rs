//! The tape: one array of 4-byte words, of which each iteration of a parallel loop gets a stack.

use qd_dialect::OpKind::{ArithAddI, ArithMulI, ArithShLI, ArithShRUI, QdLocal};
use qd_dialect::{Builder, Compare, MemoryKind, Op, Type, Value, keys, qd};

/// The slot for the address of a gradient kernel's tape, if it uses one. The next slot has its capacity in words.
///
/// Such a kernel yields the words that it needs, and does nothing else unless they fit.
pub fn tape_slot(module: Op) -> Option<usize> {
    let yields = |kernel: qd::KernelOp| kernel.body().terminator().operand_count() > 0;
    let slot = module.get(keys::TAPE_SLOT)?;
    module.children_of_type().into_iter().any(yields).then_some(slot as usize)
}

/// A count of words that no device has. Counts stop here, so that their sums do not wrap.
pub const TOO_MANY: i64 = 1 << 40;

/// What one iteration of a loop starts from: the values that the loop carries, and the tables that it writes.
pub struct Record<'c> {
    pub slot: usize,
    pub values: Vec<Value<'c>>,
    pub tables: Vec<Value<'c>>,
}

pub fn words(scalar: Type) -> i64 {
    scalar.bits().div_ceil(32).into()
}

fn size(value: Value) -> i64 {
    words(value.ty()) * value.ty().element_count()
}

/// Runs `visit` with the indices of each entry of a table, and its row-major position as an `i64`.
pub fn for_each_entry<'c>(b: Builder<'c>, table: Value<'c>, visit: impl FnOnce(Builder<'c>, &[Value<'c>], Value<'c>)) {
    nest_entries(b, &table.ty().shape(), &[], b.i64(0), visit);
}

/// Builds a loop for each dimension that has no index yet.
fn nest_entries<'c>(
    b: Builder<'c>,
    shape: &[i64],
    indices: &[Value<'c>],
    position: Value<'c>,
    visit: impl FnOnce(Builder<'c>, &[Value<'c>], Value<'c>),
) {
    let Some(&extent) = shape.get(indices.len()) else { return visit(b, indices, position) };
    b.for_loop([0, extent, 1].map(|bound| b.i32(bound)), &[], |b, index, _| {
        let position = b.add(b.apply_int(ArithMulI, position, extent), b.resize(index, 64, true));
        nest_entries(b, shape, &[indices, &[index]].concat(), position, visit);
        vec![]
    });
}

impl<'c> Record<'c> {
    pub fn words(&self) -> i64 {
        self.values.iter().chain(&self.tables).copied().map(size).sum()
    }

    /// Each value and table, with where it starts in a record that starts at `start`.
    fn layout(&self, b: Builder<'c>, start: Value<'c>) -> Vec<(Value<'c>, Value<'c>)> {
        let place = |offset: &mut i64, &value: &Value<'c>| {
            let first = std::mem::replace(offset, *offset + size(value));
            Some((value, b.apply_int(ArithAddI, start, first)))
        };
        self.values.iter().chain(&self.tables).scan(0, place).collect()
    }

    /// Writes the record. `current` gives what stands for each of its values.
    pub fn write(&self, b: Builder<'c>, start: Value<'c>, current: impl Fn(Value<'c>) -> Value<'c>) {
        let layout = self.layout(b, start);
        let (values, tables) = layout.split_at(self.values.len());
        values.iter().for_each(|&(value, at)| self.store(b, current(value), at));
        for &(table, at) in tables {
            for_each_entry(b, table, |b, indices, position| {
                let at = b.add(at, b.apply_int(ArithMulI, position, words(table.ty())));
                self.store(b, b.load(table, indices), at);
            });
        }
    }

    /// Restores the tables, and returns the values.
    pub fn read(&self, b: Builder<'c>, start: Value<'c>) -> Vec<Value<'c>> {
        let layout = self.layout(b, start);
        let (values, tables) = layout.split_at(self.values.len());
        for &(table, at) in tables {
            for_each_entry(b, table, |b, indices, position| {
                let at = b.add(at, b.apply_int(ArithMulI, position, words(table.ty())));
                b.store(self.load(b, table.ty().element(), at), table, indices);
            });
        }
        values.iter().map(|&(value, at)| self.load(b, value.ty(), at)).collect()
    }

    fn store(&self, b: Builder<'c>, value: Value<'c>, at: Value<'c>) {
        Words { slot: self.slot }.store(b, value, at, b.i64(1));
    }

    fn load(&self, b: Builder<'c>, ty: Type<'c>, at: Value<'c>) -> Value<'c> {
        Words { slot: self.slot }.load(b, ty, at, b.i64(1))
    }
}

/// An array of 4-byte words, whose address is in a slot. The second word of a 64-bit scalar is `stride` after the first.
pub struct Words {
    pub slot: usize,
}

impl Words {
    fn memory<'c>(&self, b: Builder<'c>) -> Value<'c> {
        b.slot(self.slot, b.context().int(32).memory(MemoryKind::Buffer, &[Type::DYNAMIC]))
    }

    pub fn store<'c>(&self, b: Builder<'c>, value: Value<'c>, at: Value<'c>, stride: Value<'c>) {
        let ty = value.ty();
        let bits = b.to_bits(value, ty.bits());
        b.store(b.resize(bits, 32, false), self.memory(b), &[at]);
        if words(ty) > 1 {
            let high = b.resize(b.apply_int(ArithShRUI, bits, 32), 32, false);
            b.store(high, self.memory(b), &[b.add(at, stride)]);
        }
    }

    pub fn load<'c>(&self, b: Builder<'c>, ty: Type<'c>, at: Value<'c>, stride: Value<'c>) -> Value<'c> {
        let word = |at| b.resize(b.load(self.memory(b), &[at]), ty.bits(), false);
        let mut bits = word(at);
        if words(ty) > 1 {
            bits = b.or(bits, b.apply_int(ArithShLI, word(b.add(at, stride)), 32));
        }
        b.of_bits(bits, ty)
    }
}

/// Makes the effects of a kernel's statements so far depend on the tape having room for `needed` words.
pub fn only_if_it_fits<'c>(b: Builder<'c>, slot: usize, needed: Value<'c>) {
    let (ops, start) = (b.block().ops(), b.prepend_to(b.block()));
    let fits = start.compare(Compare::Le, needed, start.slot(slot + 1, needed.ty()));
    let guard = |b: Builder<'c>, inner: Vec<Op<'c>>, results: Vec<Value<'c>>| {
        let zeros: Vec<_> = results.iter().map(|result| b.int(result.ty(), 0)).collect();
        b.when(fits, &zeros, |b| {
            inner.into_iter().for_each(|op| b.take(op));
            results
        })
    };
    for op in ops {
        if let Some(parallel) = op.dyn_cast::<qd::ParallelOp>() {
            // The loop has to stay at the top level, so the test goes inside.
            guard(Builder::before(parallel.body().terminator()), parallel.body().statements(), Vec::new());
        } else if !op.is_pure() && !op.is(QdLocal) {
            let users: Vec<_> = op.results().into_iter().map(Value::uses).collect();
            for (result, users) in guard(Builder::after(op), vec![op], op.results()).into_iter().zip(users) {
                users.into_iter().for_each(|(user, position)| user.set_operand(position, result));
            }
        }
    }
}
