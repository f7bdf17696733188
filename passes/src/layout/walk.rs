//! The walk down the nodes of a path to one cell, as IR.

use qd_abi::layout::Node;
use qd_abi::sparse::{Kind, WORD};
use qd_dialect::OpKind::{ArithAddI, ArithAndI, ArithDivUI, ArithMaxSI, ArithMinSI, ArithShLI, ArithShRUI};
use qd_dialect::{Builder, Compare, Update, Value};

use super::memory::{Position, Word, for_range};
use super::offsets::Offsets;
use crate::analysis::tree::{Path, Tree};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    /// With plain loads, as nothing is changing the tables and masks.
    Read,
    /// With volatile loads, as other iterations may be changing them.
    Volatile,
    /// It activates each cell on the way.
    Activate,
}

/// How many indices of an axis these nodes span together.
fn extent(nodes: &[Node], axis: usize) -> i64 {
    nodes.iter().flat_map(|node| &node.grid).filter(|(other, _)| *other == axis).map(|(_, size)| size).product()
}

impl Path {
    /// Goes down to the node at `depth`. `indices` count from zero.
    pub fn reach<'c>(&self, b: Builder<'c>, indices: &[Value<'c>], depth: usize, mode: Mode) -> Cursor<'_, 'c> {
        let (above, node, below) = (&self.nodes[..depth], &self.nodes[depth], &self.nodes[depth + 1..]);
        let parent_cell = depth.checked_sub(1).map(|parent| self.reach(b, indices, parent, mode).cell());
        let index_in_node = |&(axis, size): &(usize, i64)| {
            let is_outermost = extent(above, axis) <= 1;
            Offsets::narrow(b).delinearise(indices[axis], extent(below, axis), (!is_outermost).then_some(size))
        };
        let start = parent_cell.unwrap_or_default().plus(node.offset);
        Cursor { b, tree: self.tree, node, start, indices: node.grid.iter().map(index_in_node).collect(), mode }
    }

    /// The start of a cell of the last node.
    pub fn cell<'c>(&self, b: Builder<'c>, indices: &[Value<'c>], mode: Mode) -> Position<'c> {
        self.nodes.len().checked_sub(1).map(|last| self.reach(b, indices, last, mode).cell()).unwrap_or_default()
    }

    /// How many indices of an axis a cell of the node at `depth` spans. It is never 0, so that it can divide.
    pub fn cell_extent(&self, depth: usize, axis: usize) -> i64 {
        extent(&self.nodes[depth + 1..], axis).max(1)
    }

    /// The point that lies this many `cells` of the node at `depth` further along an axis.
    pub fn moved<'c>(
        &self,
        b: Builder<'c>,
        point: &[Value<'c>],
        depth: usize,
        axis: usize,
        cells: Value<'c>,
    ) -> Vec<Value<'c>> {
        let (offsets, mut point) = (Offsets::narrow(b), point.to_vec());
        point[axis] = offsets.add(point[axis], offsets.mul(cells, b.i32(self.cell_extent(depth, axis))));
        point
    }

    /// Whether a cell is in the snapshot of the last sparse node.
    pub fn was_active<'c>(&self, b: Builder<'c>, indices: &[Value<'c>], mode: Mode) -> Value<'c> {
        self.last_sparse().map_or_else(|| b.bool(true), |depth| self.reach(b, indices, depth, mode).was_active())
    }

    pub fn is_active<'c>(&self, b: Builder<'c>, indices: &[Value<'c>], mode: Mode) -> Value<'c> {
        self.last_sparse().map_or_else(|| b.bool(true), |depth| self.reach(b, indices, depth, mode).is_active())
    }
}

/// One cell of one copy of a node.
pub struct Cursor<'p, 'c> {
    b: Builder<'c>,
    pub tree: Tree,
    pub node: &'p Node,
    /// Where this copy of the node starts.
    pub start: Position<'c>,
    /// The cell's index on each axis of the node.
    indices: Vec<Value<'c>>,
    mode: Mode,
}

/// Where a block of a node's pool starts.
pub fn block_start<'c>(node: &Node, number: Value<'c>) -> Position<'c> {
    Position::at(node.pool.blocks()).step(number, node.block_bytes())
}

impl<'c> Cursor<'_, 'c> {
    pub fn read(&self, word: Word<'c>) -> Value<'c> {
        if self.mode == Mode::Read { word.load(self.b) } else { word.volatile_load(self.b) }
    }

    /// The cell's row-major position in the node.
    fn number(&self) -> Value<'c> {
        let sizes: Vec<_> = self.node.grid.iter().map(|&(_, size)| size).collect();
        Offsets::narrow(self.b).linearise(self.b.i32(0), &self.indices, &sizes)
    }

    /// A word of the node's table or mask.
    fn table(&self, b: Builder<'c>, position: Value<'c>) -> Word<'c> {
        self.tree.word(b, &self.start.plus(self.node.table().0).step(position, WORD))
    }

    /// The word of the mask, and the cell's bit in it.
    pub fn bit(&self) -> (Word<'c>, Value<'c>) {
        let (b, number) = (self.b, self.number());
        let bit = b.apply(ArithShLI, &[b.i32(1), b.apply_int(ArithAndI, number, 31)]);
        (self.table(b, b.apply_int(ArithShRUI, number, 5)), bit)
    }

    fn block_index(&self) -> Value<'c> {
        Offsets::narrow(self.b).delinearise(self.number(), self.node.chunk(), None)
    }

    /// The table's entry for the cell's block.
    pub fn entry(&self) -> Word<'c> {
        self.table(self.b, self.block_index())
    }

    /// The word with the length of a list.
    pub fn length(&self) -> Word<'c> {
        self.tree.word(self.b, &self.start)
    }

    /// How far the node may have active cells along an axis of this size: to its end, unless it is a list.
    pub fn extent_in_use(&self, size: i64) -> Value<'c> {
        match self.node.kind {
            // An append that does not fit leaves the stored length too large for a moment.
            Kind::Dynamic { .. } => self.b.apply_int(ArithMinSI, self.read(self.length()), size),
            _ => self.b.i32(size),
        }
    }

    /// How many blocks a list of this length has.
    pub fn blocks_of(&self, b: Builder<'c>, length: Value<'c>) -> Value<'c> {
        let length = b.apply_int(ArithMinSI, length, self.node.cells());
        b.apply_int(ArithDivUI, b.apply_int(ArithAddI, length, self.node.chunk() - 1), self.node.chunk())
    }

    pub fn is_active(&self) -> Value<'c> {
        let b = self.b;
        match self.node.kind {
            Kind::Dense => b.bool(true),
            Kind::Bitmasked => {
                let (word, bit) = self.bit();
                b.compare_int(Compare::Ne, b.and(self.read(word), bit), 0)
            }
            Kind::Pointer => b.compare_int(Compare::Gt, self.read(self.entry()), 0),
            Kind::Dynamic { .. } => b.compare(Compare::Lt, self.number(), self.read(self.length())),
        }
    }

    fn snapshot(&self, position: Value<'c>) -> Word<'c> {
        self.tree.word(self.b, &self.start.plus(self.node.snapshot().0).step(position, WORD))
    }

    fn was_active(&self) -> Value<'c> {
        let (b, number) = (self.b, self.number());
        if let Kind::Dynamic { .. } = self.node.kind {
            return b.compare(Compare::Lt, number, self.snapshot(b.i32(0)).load(b));
        }
        let word = self.snapshot(b.apply_int(ArithShRUI, number, 5)).load(b);
        b.compare_int(Compare::Ne, b.and(word, self.bit().1), 0)
    }

    /// Fills in one word of the snapshot of this copy of the node.
    pub fn take_snapshot(&self, position: Value<'c>) {
        let b = self.b;
        let word = match self.node.kind {
            Kind::Dynamic { .. } => self.length().load(b),
            Kind::Dense | Kind::Bitmasked => self.table(b, position).load(b),
            // One bit for each of 32 entries.
            Kind::Pointer => {
                let first = b.apply_int(ArithShLI, position, 5);
                let count = b.apply_int(ArithMinSI, b.sub(b.i32(self.node.cells()), first), 32);
                b.for_loop([b.i32(0), count, b.i32(1)], &[b.i32(0)], |b, bit, mask| {
                    let has_block = b.compare_int(Compare::Gt, self.table(b, b.add(first, bit)).load(b), 0);
                    vec![b.or(mask[0], b.apply(ArithShLI, &[b.resize(has_block, 32, false), bit]))]
                })[0]
            }
        };
        self.snapshot(position).store(b, word);
    }

    /// Where the cell is, once it has been activated if the mode says so.
    pub fn cell(&self) -> Position<'c> {
        let (b, node) = (self.b, self.node);
        if self.mode == Mode::Activate && matches!(node.kind, Kind::Bitmasked | Kind::Dynamic { .. }) {
            self.mark();
        }
        if !node.has_pool() {
            let mut stride = node.cells() * node.cell;
            return self.indices.iter().zip(&node.grid).fold(self.start.clone(), |position, (&index, (_, size))| {
                stride /= size;
                position.step(index, stride)
            });
        }
        let number = match self.mode {
            Mode::Activate => self.tree.ensure(b, node, self.entry()),
            // An entry that is only claimed is negative. Like an empty one, it leads to the zeros of block 0.
            _ => b.apply_int(ArithMaxSI, self.read(self.entry()), 0),
        };
        match node.chunk() {
            1 => block_start(node, number),
            chunk => {
                block_start(node, number).step(Offsets::narrow(b).delinearise(self.number(), 1, Some(chunk)), node.cell)
            }
        }
    }

    /// Sets the cell's bit, or makes its list long enough, with a block for each cell that this passes over.
    fn mark(&self) {
        let b = self.b;
        if self.node.kind == Kind::Bitmasked {
            let (word, bit) = self.bit();
            return b.if_then(b.invert(self.is_active()), |b| _ = word.update(b, Update::Or, bit));
        }
        let (length, number, own) = (self.length(), self.number(), self.block_index());
        b.if_then(b.invert(self.is_active()), |b| {
            let old = length.update(b, Update::Max, b.apply_int(ArithAddI, number, 1));
            for_range(b, self.blocks_of(b, old), own, |b, gap| _ = self.tree.ensure(b, self.node, self.table(b, gap)));
        });
    }
}
