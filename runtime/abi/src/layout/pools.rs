//! The masks, tables and pools of the sparse nodes of a tree.

use super::tree::Node;
use crate::sparse::{Kind, Pool, WORD, whole_lines};

/// Blocks that are deactivated come back only when their task ends, so even a tiny tree gets room to spare.
const LEAST_POOL_BYTES: i64 = 4 << 20;
const MOST_BLOCKS: i64 = 1 << 30;

impl Node {
    pub fn has_pool(&self) -> bool {
        matches!(self.kind, Kind::Pointer | Kind::Dynamic { .. })
    }

    /// Whether it, or a node under it, passes a test.
    pub fn any(&self, test: &impl Fn(&Self) -> bool) -> bool {
        test(self) || self.children.iter().any(|child| child.any(test))
    }

    pub fn cells(&self) -> i64 {
        self.grid.iter().fold(1, |cells, axis| cells.saturating_mul(axis.1))
    }

    /// The cells in a block.
    pub fn chunk(&self) -> i64 {
        if let Kind::Dynamic { chunk } = self.kind { chunk } else { 1 }
    }

    pub fn block_bytes(&self) -> i64 {
        self.cell.saturating_mul(self.chunk()).saturating_add(WORD - 1) / WORD * WORD
    }

    /// Where the mask or the table starts, from the start of the node, and how many words it has.
    pub fn table(&self) -> (i64, i64) {
        let share = |each: i64| (self.cells() - 1) / each + 1;
        match self.kind {
            Kind::Dense => (0, 0),
            Kind::Bitmasked => {
                (self.cells().saturating_mul(self.cell).saturating_add(WORD - 1) / WORD * WORD, share(32))
            }
            Kind::Pointer => (0, self.cells()),
            Kind::Dynamic { chunk } => (WORD, share(chunk)),
        }
    }

    /// The same for the snapshot, which says what was active when a loop began: a mask, or the length of a list.
    pub fn snapshot(&self) -> (i64, i64) {
        let (start, words) = self.table();
        let count = match self.kind {
            Kind::Dense => 0,
            Kind::Bitmasked | Kind::Pointer => (self.cells() - 1) / 32 + 1,
            Kind::Dynamic { .. } => 1,
        };
        (start.saturating_add(words.saturating_mul(WORD)), count)
    }

    /// The same for both together, which end the node.
    pub fn words(&self) -> (i64, i64) {
        let (start, words) = self.table();
        (start, words.saturating_add(self.snapshot().1))
    }

    /// Calls `visit` with each node that has a pool, parents first, its rank, and the blocks that it has when full.
    fn each_pool(&mut self, outer: (u64, i64), visit: &mut impl FnMut(&mut Self, i64, i64)) {
        let (axes, copies) = (self.grid.iter().fold(outer.0, |axes, axis| axes | 1 << axis.0), outer.1);
        if self.has_pool() {
            visit(self, axes.count_ones().into(), copies.saturating_mul(self.table().1));
        }
        let inner = (axes, copies.saturating_mul(self.cells()));
        self.children.iter_mut().for_each(|child| child.each_pool(inner, visit));
    }

    /// Puts the pools of an arranged tree after its first `bytes`, and returns the size of the whole.
    ///
    /// They share the `budget` evenly, except that none takes much more than it could fill.
    pub fn arrange_pools(&mut self, mut bytes: i64, budget: i64) -> Option<i64> {
        let cost = |node: &Self, rank: i64| node.block_bytes().saturating_add(WORD * (2 + rank));
        let wish = |node: &Self, rank, full: i64| {
            full.saturating_mul(2).saturating_mul(cost(node, rank)).max(LEAST_POOL_BYTES)
        };
        let mut wishes = Vec::new();
        self.each_pool((0, 1), &mut |node, rank, full| wishes.push(wish(node, rank, full)));
        wishes.sort_unstable();
        let (mut left, mut ceiling) = (budget, 0);
        for (position, wish) in wishes.iter().enumerate() {
            ceiling = left / (wishes.len() - position) as i64;
            left -= ceiling.min(*wish);
        }
        self.each_pool((0, 1), &mut |node, rank, full| {
            let capacity = (wish(node, rank, full).min(ceiling) / cost(node, rank)).clamp(1, MOST_BLOCKS);
            node.pool = Pool { offset: whole_lines(bytes.min(i64::MAX / 2)), capacity, rank };
            bytes = node.pool.blocks().saturating_add(node.block_bytes().saturating_mul(capacity + 1));
        });
        (bytes < i64::MAX / 2).then_some(bytes)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pointer(cells: i64, child: Node) -> Node {
        Node { kind: Kind::Pointer, grid: vec![(0, cells)], children: vec![child], ..Node::default() }
    }

    #[test]
    fn pools_follow_one_another_and_keep_to_the_budget() {
        let leaf = Node { place: Some((0, 0)), cell: 1000, ..Node::default() };
        let (mut root, budget) = (pointer(8, pointer(1 << 20, leaf)), 1 << 30);
        let (bytes, _) = root.arrange().unwrap();
        let total = root.arrange_pools(bytes, budget).unwrap();
        let (outer, inner) = (root.pool, root.children[0].pool);
        assert_eq!((bytes, outer.capacity), (9 * WORD, 16));
        assert!(inner.offset >= outer.blocks() + 17 * root.block_bytes());
        assert!((budget..budget + 2 * root.block_bytes()).contains(&total));
    }
}
