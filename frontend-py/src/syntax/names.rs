//! The names of a function, and what it does with each, as they are met in the order of evaluation.

use pyo3::prelude::*;
use pyo3::types::PyString;

use super::tree::{Name, Usage};

struct Entry<'py> {
    text: Bound<'py, PyString>,
    usage: Usage,
    /// The function binds it, so to Python it is not that of a function around.
    is_local: bool,
    is_nonlocal: bool,
    /// It was the variable of a comprehension that has ended.
    is_retired: bool,
}

#[derive(Default)]
pub struct Names<'py> {
    entries: Vec<Entry<'py>>,
    /// What the blocks around this point have declared.
    declared: Vec<Name>,
}

impl<'py> Names<'py> {
    /// `text` is interned.
    pub fn find(&mut self, text: Bound<'py, PyString>) -> Name {
        let known = self.entries.iter().rposition(|entry| !entry.is_retired && entry.text.is(&text));
        known.unwrap_or_else(|| self.add(text))
    }

    /// A name that hides any other of this text, until it is retired.
    pub fn add(&mut self, text: Bound<'py, PyString>) -> Name {
        self.entries.push(Entry {
            text,
            usage: Usage::default(),
            is_local: false,
            is_nonlocal: false,
            is_retired: false,
        });
        self.entries.len() - 1
    }

    pub fn retire(&mut self, name: Name) {
        self.entries[name].is_retired = true;
    }

    pub fn read(&mut self, name: Name) {
        self.entries[name].usage.outlives_block |= !self.declared.contains(&name);
    }

    /// As a parameter or the variable of a loop.
    pub fn declare(&mut self, name: Name) {
        self.entries[name].is_local = true;
        if !self.declared.contains(&name) {
            self.declared.push(name);
        }
    }

    pub fn assign(&mut self, name: Name) {
        self.declare(name);
        self.assign_part(name);
        self.entries[name].usage.is_rebound = true;
    }

    pub fn assign_part(&mut self, name: Name) {
        self.entries[name].usage.is_assigned = true;
    }

    pub fn mark_nonlocal(&mut self, name: Name) {
        self.entries[name].is_nonlocal = true;
    }

    /// Starts a block. The result goes to [`Self::leave`].
    pub fn enter(&self) -> usize {
        self.declared.len()
    }

    pub fn leave(&mut self, block: usize) {
        self.declared.truncate(block);
    }

    /// Ties each free name of a nested function to this function's.
    pub fn enclose(&mut self, inner: &mut Self) {
        for entry in inner.entries.iter_mut().filter(|entry| entry.is_nonlocal || !entry.is_local) {
            let name = self.find(entry.text.clone());
            self.read(name);
            self.entries[name].usage.is_assigned |= entry.usage.is_assigned;
            self.entries[name].usage.is_rebound |= entry.usage.is_rebound;
            entry.usage.outer = Some(name);
        }
    }

    pub fn finish(self) -> (Vec<Py<PyString>>, Vec<Usage>) {
        self.entries.into_iter().map(|entry| (entry.text.unbind(), entry.usage)).unzip()
    }
}
