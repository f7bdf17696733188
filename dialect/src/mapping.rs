//! Cloning ops while substituting values.

use rustc_hash::FxHashMap;

use crate::builder::Builder;
use crate::sys::{Location, Op, Value};

/// Says which value stands for which. A value that is not mapped stands for itself.
#[derive(Default)]
pub struct Mapping<'c> {
    values: FxHashMap<Value<'c>, Value<'c>>,
    caller: Option<Location<'c>>,
}

impl<'c> Mapping<'c> {
    /// A mapping whose clones record that they were reached through a call at `caller`.
    pub fn inlining_at(caller: Location<'c>) -> Self {
        Self { caller: Some(caller), ..Self::default() }
    }

    pub fn get(&self, value: Value<'c>) -> Value<'c> {
        self.lookup(value).unwrap_or(value)
    }

    pub fn get_all(&self, values: &[Value<'c>]) -> Vec<Value<'c>> {
        values.iter().map(|&value| self.get(value)).collect()
    }

    pub fn lookup(&self, value: Value<'c>) -> Option<Value<'c>> {
        self.values.get(&value).copied()
    }

    pub fn insert(&mut self, old: Value<'c>, new: Value<'c>) {
        self.values.insert(old, new);
    }

    pub fn insert_all(&mut self, old: &[Value<'c>], new: &[Value<'c>]) {
        assert_eq!(old.len(), new.len());
        self.values.extend(old.iter().copied().zip(new.iter().copied()));
    }

    /// Clones an op of structured control flow with all that it holds, and maps its results.
    pub fn clone_op(&mut self, b: Builder<'c>, op: Op<'c>) -> Op<'c> {
        let location = self.caller.map_or(op.location(), |caller| op.location().called_from(caller));
        let copy = b.located(location).copy(op, &self.get_all(&op.operands()), &op.result_types());
        for position in 0..op.region_count() {
            let Some(block) = op.region(position).entry() else { continue };
            let new_block = copy.region(position).add_block(&[]);
            for argument in block.arguments() {
                let new = new_block.add_argument(argument.ty());
                new.set_argument_location(argument.location());
                self.insert(argument, new);
            }
            for inner in block.ops() {
                self.clone_op(b.append_to(new_block), inner);
            }
        }
        for position in 0..op.result_count() {
            self.insert(op.result(position), copy.result(position));
        }
        copy
    }
}
