//! A tree of nodes, laid out in one allocation.

use super::placement::Placement;
use crate::sparse::{Kind, Pool, WORD};

/// A node of a tree. Its `offset` and `cell` are filled in by [`Node::arrange`].
#[derive(Clone, Debug, Default)]
pub struct Node {
    pub kind: Kind,
    /// `(axis, size)`, outermost first.
    pub grid: Vec<(usize, i64)>,
    pub children: Vec<Node>,
    /// For a leaf: the field and the component that it holds.
    pub place: Option<(usize, usize)>,
    /// Bytes from the start of the parent's cell.
    pub offset: i64,
    /// Bytes from one cell to the next. A leaf starts with the size of its scalar.
    pub cell: i64,
    /// Filled in by [`Node::arrange_pools`], if the node has one.
    pub pool: Pool,
    /// For a node of quantised scalars. Its cells and its leaves all lie at the address of this one word.
    pub word: Option<Word>,
}

/// The word that a node of quantised scalars packs its cells into.
#[derive(Clone, Copy, Debug)]
pub struct Word {
    pub bits: i64,
    pub bits_of_cell: i64,
}

impl Node {
    /// Lays out the children as a C struct would. Returns the size and alignment, or `None` if the size overflows.
    pub fn arrange(&mut self) -> Option<(i64, i64)> {
        if let Some(Word { bits, .. }) = self.word {
            return Some((bits / 8, bits / 8));
        }
        let round_up = |bytes: i64, alignment: i64| Some(bytes.checked_add(alignment - 1)? / alignment * alignment);
        let mut alignment = self.cell.max(1);
        for child in &mut self.children {
            let (bytes, child_alignment) = child.arrange()?;
            child.offset = round_up(self.cell, child_alignment)?;
            self.cell = child.offset.checked_add(bytes)?;
            alignment = alignment.max(child_alignment);
        }
        self.cell = round_up(self.cell, alignment)?;
        let (start, words) = self.words();
        match self.kind {
            Kind::Dense => {
                Some((self.grid.iter().try_fold(self.cell, |bytes, axis| bytes.checked_mul(axis.1))?, alignment))
            }
            _ => Some((
                start.checked_add(words.checked_mul(WORD)?)?,
                if self.has_pool() { WORD } else { alignment.max(WORD) },
            )),
        }
    }

    /// Calls `visit` with the field, the component and the placement of each leaf.
    pub fn visit_places(&self, outer: &Placement, visit: &mut impl FnMut(usize, usize, Placement)) {
        let mut placement = outer.clone();
        placement.enter(&self.grid, self.offset, self.cell);
        for child in &self.children {
            child.visit_places(&placement, visit);
        }
        if let Some((field, component)) = self.place {
            visit(field, component, placement);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::layout::Dimension;

    fn leaf(field: usize, bytes: i64) -> Node {
        Node { place: Some((field, 0)), cell: bytes, ..Node::default() }
    }

    fn dense(grid: &[(usize, i64)], children: Vec<Node>) -> Node {
        Node { grid: grid.to_vec(), children, ..Node::default() }
    }

    fn placements(mut root: Node) -> Vec<Placement> {
        root.arrange().unwrap();
        let mut found = Vec::new();
        root.visit_places(&Placement::default(), &mut |_, _, placement| found.push(placement));
        found
    }

    #[test]
    fn members_of_a_cell_are_aligned() {
        let found = placements(dense(&[(0, 5)], vec![leaf(0, 1), leaf(1, 8), leaf(2, 2)]));
        assert_eq!(found.iter().map(|placement| placement.locate(&[2])).collect::<Vec<_>>(), [48, 56, 64]);
    }

    #[test]
    fn blocks_keep_neighbours_together() {
        let found = placements(dense(&[(0, 2), (1, 2)], vec![dense(&[(0, 3), (1, 3)], vec![leaf(0, 4)])]));
        assert_eq!(found[0].locate(&[4, 2]), 4 * (2 * 9 + 3 + 2));
    }

    #[test]
    fn nested_nodes_on_one_axis_make_one_dimension() {
        let found = placements(dense(&[(0, 2)], vec![dense(&[(0, 3)], vec![leaf(0, 4)])]));
        assert_eq!(found[0].dimensions, [Dimension { axis: 0, size: 6, stride: 4 }]);
    }

    #[test]
    fn the_cells_of_a_packed_node_share_one_aligned_word() {
        let packed = Node { word: Some(Word { bits: 16, bits_of_cell: 4 }), ..dense(&[(0, 4)], vec![leaf(1, 8)]) };
        let found = placements(dense(&[(0, 5)], vec![leaf(0, 1), packed]));
        assert_eq!([3, 4, 7, 8].map(|index| found[1].locate(&[index])), [2, 6, 6, 10]);
    }

    #[test]
    fn a_size_that_overflows_is_refused() {
        assert!(dense(&[(0, 1 << 31), (1, 1 << 31)], vec![leaf(0, 8)]).arrange().is_none());
    }
}
