//! The nodes that lead to a field, and the walk down them to one cell.

use qd_abi::layout::Node;
use qd_abi::sparse::{Kind, Pool, WORD};
use qd_dialect::{Builder, Compare, Op, Update, Value};
use rustc_hash::{FxHashMap, FxHashSet};

use super::memory::{Position, Tree, Word, only_if, repeat};
use crate::common::Offset;

const SPARSE_NODES: [&str; 3] = ["qd.bitmasked", "qd.pointer", "qd.dynamic"];

/// The symbols of the fields that lie under a sparse node.
pub fn sparse_fields<'c>(module: Op<'c>) -> FxHashSet<&'c str> {
    let places = module.children("qd.tree").into_iter().flat_map(|tree| tree.find("qd.place"));
    let is_sparse = |place: &Op| place.ancestors().any(|node| SPARSE_NODES.contains(&node.name()));
    places.filter(is_sparse).map(|place| place.str("field")).collect()
}

/// One component of a field.
#[derive(Clone)]
pub struct Path {
    pub tree: Tree,
    /// From the top of the tree down.
    pub nodes: Vec<Node>,
    /// Of the scalar, in a cell of the last node.
    pub offset: i64,
}

pub struct Field {
    pub origin: Vec<i64>,
    /// The sizes of the axes, and then of an element.
    pub shape: Vec<i64>,
    pub components: Vec<Path>,
}

impl Field {
    /// Whether an element is active whenever one of another field is.
    pub fn is_active_with<'c>(&self, indices: &[Value<'c>], other: &Self, other_indices: &[Value<'c>]) -> bool {
        let (rank, first) = (self.origin.len(), &other.components[0]);
        let is_above = |path: &Path| {
            let count = path.last_sparse().map_or(0, |last| last + 1);
            // The nodes must also give each of their digits to the same axis.
            let mut pairs = path.nodes.iter().zip(&first.nodes).take(count);
            path.shares(first, count) && pairs.all(|(own, other)| own.grid == other.grid)
        };
        self.origin == other.origin
            && self.shape[..rank] == other.shape[..rank]
            && indices[..rank] == other_indices[..rank]
            && self.components.iter().all(is_above)
    }
}

fn read_node(op: Op) -> Node {
    let kind = match op.name() {
        "qd.bitmasked" => Kind::Bitmasked,
        "qd.pointer" => Kind::Pointer,
        "qd.dynamic" => Kind::Dynamic { chunk: op.int("chunk") },
        _ => Kind::Dense,
    };
    let pool = op.has("pool").then(|| op.ints("pool"));
    Node {
        kind,
        grid: op.ints("axes").into_iter().map(|axis| axis as usize).zip(op.ints("sizes")).collect(),
        children: op.body(0).ops().into_iter().filter(|child| !child.is("qd.place")).map(read_node).collect(),
        place: None,
        offset: op.int("offset"),
        cell: op.int("cell"),
        pool: pool.map(|pool| Pool { offset: pool[0], capacity: pool[1], rank: pool[2] }).unwrap_or_default(),
    }
}

/// The fields that are placed, by their symbols.
pub fn fields<'c>(module: Op<'c>) -> FxHashMap<&'c str, Field> {
    let declare = |op: Op<'c>| {
        let (origin, shape) = (op.ints("origin"), op.type_attr("type").shape());
        (op.str("sym_name"), Field { origin, shape, components: Vec::new() })
    };
    let mut fields: FxHashMap<_, _> = module.children("qd.field").into_iter().map(declare).collect();
    for op in module.children("qd.tree") {
        let (tree, mut places) = (Tree { slot: op.int("slot") as usize, bytes: op.int("bytes") }, op.find("qd.place"));
        places.sort_by_key(|place| place.int("component"));
        for place in places {
            let mut nodes: Vec<_> = place.ancestors().take_while(|&node| node != op).map(read_node).collect();
            nodes.reverse();
            let path = Path { tree, nodes, offset: place.int("offset") };
            fields.entry(place.str("field")).and_modify(|field| field.components.push(path));
        }
    }
    fields.retain(|_, field| !field.components.is_empty());
    fields
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    /// Nothing is changing the tables.
    Read,
    /// Other iterations may be.
    Watch,
    Activate,
}

impl Path {
    /// The same path as far as a node.
    pub fn until(&self, last: usize) -> Self {
        Self { tree: self.tree, nodes: self.nodes[..=last].to_vec(), offset: 0 }
    }

    /// The node that decides whether a cell is active: one that is inactive holds only zeros.
    pub fn last_sparse(&self) -> Option<usize> {
        self.nodes.iter().rposition(|node| node.kind != Kind::Dense)
    }

    /// Whether the first `count` nodes of both are the same.
    pub fn shares(&self, other: &Self, count: usize) -> bool {
        let offsets = |path: &Self| path.nodes.iter().take(count).map(|node| node.offset).collect::<Vec<_>>();
        self.tree == other.tree && offsets(self) == offsets(other)
    }

    /// Goes down to the node at `depth`. `indices` count from zero.
    pub fn reach<'c>(&self, b: Builder<'c>, indices: &[Value<'c>], depth: usize, mode: Mode) -> Site<'_, 'c> {
        let node = &self.nodes[depth];
        let cell = depth.checked_sub(1).map(|above| self.reach(b, indices, above, mode).cell());
        let spanned = |nodes: &[Node], axis| -> i64 {
            nodes.iter().flat_map(|node| &node.grid).filter(|span| span.0 == axis).map(|span| span.1).product()
        };
        let digit = |&(axis, size): &(usize, i64)| {
            let radix = (spanned(&self.nodes[..depth], axis) > 1).then_some(size);
            Offset::new(b, false).digit(indices[axis], spanned(&self.nodes[depth + 1..], axis), radix)
        };
        let (start, digits) = (cell.unwrap_or_default().plus(node.offset), node.grid.iter().map(digit).collect());
        Site { b, tree: self.tree, node, start, digits, mode }
    }

    /// The start of a cell of the last node.
    pub fn cell<'c>(&self, b: Builder<'c>, indices: &[Value<'c>], mode: Mode) -> Position<'c> {
        self.nodes.len().checked_sub(1).map(|last| self.reach(b, indices, last, mode).cell()).unwrap_or_default()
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
pub struct Site<'p, 'c> {
    b: Builder<'c>,
    pub tree: Tree,
    pub node: &'p Node,
    pub start: Position<'c>,
    /// The cell's index on each axis of the node.
    digits: Vec<Value<'c>>,
    mode: Mode,
}

pub fn block<'c>(node: &Node, number: Value<'c>) -> Position<'c> {
    Position::at(node.pool.blocks()).step(number, node.block_bytes())
}

impl<'c> Site<'_, 'c> {
    pub fn read(&self, word: Word<'c>) -> Value<'c> {
        if self.mode == Mode::Read { word.load(self.b) } else { word.watch(self.b) }
    }

    fn number(&self) -> Value<'c> {
        let (offset, sizes) =
            (Offset::new(self.b, false), self.node.grid.iter().map(|span| span.1).collect::<Vec<_>>());
        offset.row_major(offset.constant(0), &self.digits, &sizes)
    }

    fn table(&self, b: Builder<'c>, position: Value<'c>) -> Word<'c> {
        self.tree.word(b, &self.start.plus(self.node.table().0).step(position, WORD))
    }

    /// The word of the mask, and the cell's bit in it.
    pub fn bit(&self) -> (Word<'c>, Value<'c>) {
        let (b, number) = (self.b, self.number());
        let bit = b.apply("arith.shli", &[b.i32(1), b.apply_int("arith.andi", number, 31)]);
        (self.table(b, b.apply_int("arith.shrui", number, 5)), bit)
    }

    fn block_index(&self) -> Value<'c> {
        Offset::new(self.b, false).digit(self.number(), self.node.chunk(), None)
    }

    pub fn entry(&self) -> Word<'c> {
        self.table(self.b, self.block_index())
    }

    pub fn length(&self) -> Word<'c> {
        self.tree.word(self.b, &self.start)
    }

    /// How many blocks a list of this length has.
    pub fn blocks_of(&self, b: Builder<'c>, length: Value<'c>) -> Value<'c> {
        let length = b.apply_int("arith.minsi", length, self.node.cells());
        b.apply_int("arith.divui", b.apply_int("arith.addi", length, self.node.chunk() - 1), self.node.chunk())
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
        let word = self.snapshot(b.apply_int("arith.shrui", number, 5)).load(b);
        b.compare_int(Compare::Ne, b.and(word, self.bit().1), 0)
    }

    /// Fills in one word of the snapshot of this copy of the node.
    pub fn take_snapshot(&self, position: Value<'c>) {
        let b = self.b;
        let word = match self.node.kind {
            Kind::Dynamic { .. } => self.length().load(b),
            Kind::Dense | Kind::Bitmasked => self.table(b, position).load(b),
            Kind::Pointer => {
                let first = b.apply_int("arith.shli", position, 5);
                let count = b.apply_int("arith.minsi", b.sub(b.i32(self.node.cells()), first), 32);
                b.for_loop([b.i32(0), count, b.i32(1)], &[b.i32(0)], |b, bit, mask| {
                    let has_block = b.compare_int(Compare::Gt, self.table(b, b.add(first, bit)).load(b), 0);
                    vec![b.or(mask[0], b.apply("arith.shli", &[b.resize(has_block, 32, false), bit]))]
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
            return self.digits.iter().zip(&node.grid).fold(self.start.clone(), |position, (&digit, span)| {
                stride /= span.1;
                position.step(digit, stride)
            });
        }
        let number = match self.mode {
            Mode::Activate => self.tree.ensure(b, node, self.entry()),
            _ => b.apply_int("arith.maxsi", self.read(self.entry()), 0),
        };
        match node.chunk() {
            1 => block(node, number),
            chunk => block(node, number).step(Offset::new(b, false).digit(self.number(), 1, Some(chunk)), node.cell),
        }
    }

    /// Sets the cell's bit, or makes its list long enough, with a block for each cell that this passes over.
    fn mark(&self) {
        let b = self.b;
        if self.node.kind == Kind::Bitmasked {
            let (word, bit) = self.bit();
            return only_if(b, b.invert(self.is_active()), |b| _ = word.update(b, Update::Or, bit));
        }
        let (length, number, own) = (self.length(), self.number(), self.block_index());
        only_if(b, b.invert(self.is_active()), |b| {
            let old = length.update(b, Update::Max, b.apply_int("arith.addi", number, 1));
            repeat(b, self.blocks_of(b, old), own, |b, gap| _ = self.tree.ensure(b, self.node, self.table(b, gap)));
        });
    }
}
