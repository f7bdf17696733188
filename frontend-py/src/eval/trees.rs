//! Declares the fields that a kernel uses, and one `qd.tree` for each allocation that holds any of them.

use std::collections::BTreeMap;
use std::sync::Arc;

use pyo3::prelude::*;
use qd_abi::layout::Node;
use qd_abi::sparse::{Kind, Pool};
use qd_dialect::{Attr, Block, Builder, Type, qd};

use super::{Evaluator, Reader};
use crate::binding::plan::Tree;
use crate::storage::{Array, FieldLayout};

pub struct UsedTree<'a> {
    root: Arc<Node>,
    id: i64,
    /// The symbol and the layout of each field that is declared, by its number in the tree.
    fields: BTreeMap<usize, (Attr<'a>, Arc<FieldLayout>)>,
    /// The tree is declared right after its fields.
    last_field: Option<qd::FieldOp<'a>>,
}

impl<'a> Evaluator<'a> {
    /// The position of a field's allocation among the trees of the plan, which gets it on first use.
    pub fn tree_of(&self, array: &Array, layout: &FieldLayout) -> usize {
        let inputs = &mut *self.inputs.borrow_mut();
        inputs.plan.trees.iter().position(|tree| Arc::ptr_eq(&tree.storage, &array.storage)).unwrap_or_else(|| {
            let (slot, root) = (inputs.reserve(1), Arc::clone(&layout.tree));
            inputs.plan.trees.push(Tree { slot, storage: Arc::clone(&array.storage), written: false });
            inputs.used_trees.push(UsedTree { root, id: layout.tree_id, fields: BTreeMap::new(), last_field: None });
            inputs.plan.trees.len() - 1
        })
    }

    /// The symbol of a field. Its components share it, so that passes see that they are the same memory.
    pub fn declare_field(
        &self,
        object: &Bound<'a, PyAny>,
        array: &Array,
        layout: &Arc<FieldLayout>,
        ty: Type<'a>,
        tree: usize,
    ) -> PyResult<Attr<'a>> {
        if let Some(&(symbol, _)) = self.inputs.borrow().used_trees[tree].fields.get(&layout.number) {
            return Ok(symbol);
        }
        let name = self.unique_symbol(&self.field_name(object)?);
        let (used, symbol) = (&mut self.inputs.borrow_mut().used_trees[tree], self.context.symbol(&name));
        let field = qd::FieldOp::create(self.outside(), &name, ty, &array.origin);
        used.last_field = Some(field.set_is_unsigned(array.dtype.is_unsigned()));
        used.fields.insert(layout.number, (symbol, Arc::clone(layout)));
        Ok(symbol)
    }

    /// Called once every field is known.
    pub fn declare_trees(&self) {
        let inputs = self.inputs.borrow();
        for (tree, used) in inputs.plan.trees.iter().zip(&inputs.used_trees) {
            let b = used.last_field.map_or_else(|| self.outside(), Builder::after);
            let op = qd::TreeOp::create(b, tree.slot as i64, tree.storage.bytes as i64);
            op.set_id((self.names.reader == Reader::Person).then_some(used.id));
            used.declare_children(b.append_to(op.body()), &used.root, false);
        }
    }
}

impl<'a> UsedTree<'a> {
    fn symbol_of(&self, leaf: &Node) -> Option<&'a str> {
        self.fields.get(&leaf.place?.0)?.0.as_str()
    }

    /// Declares the children that lead to a field in use and, with `keeps_pools`, those that lead to a pool.
    fn declare_children(&self, b: Builder<'a>, node: &Node, keeps_pools: bool) {
        // A field that takes no room names its node. Deactivating a cell of that has to empty the pools below.
        let names_node = |child: &Node| child.cell == 0 && self.symbol_of(child).is_some();
        let keeps_pools = keeps_pools || node.children.iter().any(names_node);
        let is_needed = |inner: &Node| self.symbol_of(inner).is_some() || (keeps_pools && inner.has_pool());
        for child in node.children.iter().filter(|child| child.any(&is_needed)) {
            match self.symbol_of(child).zip(child.place) {
                Some((symbol, (field, component))) => {
                    let place = qd::PlaceOp::create(b, symbol, component as i64, child.offset);
                    if let Some(format) = self.fields[&field].1.formats.get(component) {
                        format.describe(place);
                    }
                }
                None => self.declare_children(b.append_to(declare_node(b, child)), child, keeps_pools),
            }
        }
    }
}

/// Returns the block for its children.
fn declare_node<'a>(b: Builder<'a>, node: &Node) -> Block<'a> {
    let (axes, sizes): (Vec<_>, Vec<_>) = node.grid.iter().map(|&(axis, size)| (axis as i64, size)).unzip();
    let (Pool { offset, capacity, rank }, cell) = (node.pool, node.cell);
    let (pool, offset) = ([offset, capacity, rank], node.offset);
    match node.kind {
        Kind::Dense if let Some(word) = node.word => {
            qd::PackedOp::create(b, &axes, &sizes, offset, word.bits_of_cell, word.bits).body()
        }
        Kind::Dense => qd::DenseOp::create(b, &axes, &sizes, offset, cell).body(),
        Kind::Bitmasked => qd::BitmaskedOp::create(b, &axes, &sizes, offset, cell).body(),
        Kind::Pointer => qd::PointerOp::create(b, &axes, &sizes, offset, cell, &pool).body(),
        Kind::Dynamic { chunk } => qd::DynamicOp::create(b, &axes, &sizes, offset, cell, chunk, &pool).body(),
    }
}
