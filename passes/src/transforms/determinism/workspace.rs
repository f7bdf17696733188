//! The memory in which the tasks that stand for one loop pass values to each other.

use qd_dialect::{Builder, MemoryKind, Type, Value};

pub const CACHE_LINE: i64 = 64;

/// An array in scratch memory.
#[derive(Clone, Copy)]
pub struct Table<'c> {
    pub offset: i64,
    pub ty: Type<'c>,
}

impl<'c> Table<'c> {
    pub fn load(self, b: Builder<'c>, indices: &[Value<'c>]) -> Value<'c> {
        b.load(b.scratch(self.offset, self.ty), indices)
    }

    pub fn store(self, b: Builder<'c>, value: Value<'c>, indices: &[Value<'c>]) {
        b.store(value, b.scratch(self.offset, self.ty), indices);
    }
}

/// Hands out tables, one after another.
pub struct Workspace {
    pub end: i64,
}

impl Workspace {
    /// Each row gets an odd number of cache lines, so that the same column of many rows falls into many sets of a cache.
    pub fn table<'c>(&mut self, scalar: Type<'c>, shape: &[i64]) -> Table<'c> {
        let (mut shape, per_line) = (shape.to_vec(), CACHE_LINE / scalar.bytes());
        if let Some(row) = shape.last_mut() {
            *row = (((*row + per_line - 1) / per_line) | 1) * per_line;
        }
        let table = Table { offset: self.end, ty: scalar.memory(MemoryKind::Local, &shape) };
        self.end += (table.ty.element_count() * scalar.bytes()).max(CACHE_LINE);
        table
    }
}
