//! Where the components of each field are: the one reader of `qd.tree`.
//!
//! ```mlir
//! qd.tree slot 3 bytes 4096 {
//!   qd.pointer ... {                     @x[0]: the path pointer, dense, and then byte 0 of a cell
//!     qd.dense ... {                     @y[0]: the same path, and then byte 4
//!       qd.place @x[0] offset 0
//!       qd.place @y[0] offset 4
//! ```
//!
//! Several `qd.tree` ops may describe parts of one allocation, such as one op for each field. So a tree is known by its
//! slot, and a node by its offsets from the top, never by its op.

use qd_abi::layout::{Node, Placement};
use qd_abi::sparse::{Kind, Pool};
use qd_dialect::{Op, PassResult, TypedOp, Value, qd};
use rustc_hash::{FxHashMap, FxHashSet};

/// One allocation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Tree {
    /// The slot of the argument block that has its address.
    pub slot: usize,
    pub bytes: i64,
}

/// The way from the top of a tree to one component of a field.
#[derive(Clone, Debug)]
pub struct Path {
    pub tree: Tree,
    /// Outermost first. Of its children, a node lists only those that lead to a pool, which deactivating it must empty.
    pub nodes: Vec<Node>,
    /// Of the scalar, in a cell of the last node.
    pub offset: i64,
}

impl Path {
    /// The depth of the node that decides whether a cell is active. It alone does, as an inactive cell holds only zeros.
    pub fn last_sparse(&self) -> Option<usize> {
        self.nodes.iter().rposition(|node| node.kind != Kind::Dense)
    }

    /// Whether the first `count` nodes of both are the same.
    pub fn shares(&self, other: &Self, count: usize) -> bool {
        let [own, others] = [self, other].map(|path| path.nodes.iter().take(count).map(|node| node.offset));
        self.tree == other.tree && own.eq(others)
    }

    /// Whether both scalars are in the cells of one node.
    pub fn is_sibling_of(&self, other: &Self) -> bool {
        self.nodes.len() == other.nodes.len() && self.shares(other, self.nodes.len())
    }

    /// The same path as far as the node at a depth.
    pub fn until(&self, depth: usize) -> Self {
        Self { tree: self.tree, nodes: self.nodes[..=depth].to_vec(), offset: 0 }
    }

    /// Its sizes and strides, if all of its nodes are dense.
    pub fn placement(&self) -> Option<Placement> {
        let mut placement = Placement { offset: self.offset, dimensions: Vec::new() };
        for node in &self.nodes {
            placement.enter(&node.grid, node.offset, node.cell);
        }
        self.last_sparse().is_none().then_some(placement)
    }

    /// Whether every sparse node of this path is on the other too, and takes the same indices there.
    fn has_only_sparse_nodes_of(&self, other: &Self) -> bool {
        let count = self.last_sparse().map_or(0, |depth| depth + 1);
        let mut pairs = self.nodes.iter().zip(&other.nodes).take(count);
        self.shares(other, count) && pairs.all(|(own, other)| own.grid == other.grid)
    }
}

pub struct Field<'c> {
    pub declaration: qd::FieldOp<'c>,
    /// The first index of each axis.
    pub origin: Vec<i64>,
    /// The sizes of the axes, and then those of an element.
    pub shape: Vec<i64>,
    /// In row-major order. There is at least one, and all are in one tree.
    pub components: Vec<Path>,
}

impl Field<'_> {
    /// The number of axes, without the dimensions of an element.
    pub fn rank(&self) -> usize {
        self.origin.len()
    }

    pub fn element_shape(&self) -> &[i64] {
        &self.shape[self.rank()..]
    }

    pub fn tree(&self) -> Tree {
        self.components[0].tree
    }

    pub fn is_sparse(&self) -> bool {
        self.components.iter().any(|path| path.last_sparse().is_some())
    }

    /// Whether all of an element is active whenever the first component of an element of another field is.
    pub fn is_active_with<'c>(&self, indices: &[Value<'c>], other: &Self, other_indices: &[Value<'c>]) -> bool {
        let rank = self.rank();
        self.origin == other.origin
            && self.shape[..rank] == other.shape[..rank]
            && indices[..rank] == other_indices[..rank]
            && self.components.iter().all(|path| path.has_only_sparse_nodes_of(&other.components[0]))
    }
}

/// The fields of a module, by symbol.
pub struct Fields<'c>(FxHashMap<&'c str, Field<'c>>);

/// For each field's symbol, the number and the path of each component that has a `qd.place`.
type Places<'c> = FxHashMap<&'c str, Vec<(i64, Path)>>;

impl<'c> Fields<'c> {
    pub fn read(module: Op<'c>) -> PassResult<'c, Self> {
        let mut places = Places::default();
        for op in module.children_of_type::<qd::TreeOp>() {
            let tree = Tree { slot: op.slot() as usize, bytes: op.bytes() };
            collect_places(*op, &mut Path { tree, nodes: Vec::new(), offset: 0 }, &mut places);
        }
        let mut fields = FxHashMap::default();
        for declaration in module.children_of_type::<qd::FieldOp>() {
            let name = declaration.sym_name();
            fields.insert(name, assemble_field(declaration, places.remove(name).unwrap_or_default())?);
        }
        Ok(Self(fields))
    }

    pub fn get(&self, symbol: &str) -> Option<&Field<'c>> {
        self.0.get(symbol)
    }

    /// The field that a value is, if it comes straight from a `qd.get`.
    pub fn of_value(&self, memory: Value) -> Option<&Field<'c>> {
        self.get(memory.symbol()?)
    }

    pub fn iter(&self) -> impl Iterator<Item = &Field<'c>> {
        self.0.values()
    }
}

/// The symbols of the fields that lie under a sparse node.
pub fn sparse_fields<'c>(module: Op<'c>) -> FxHashSet<&'c str> {
    let trees = module.children_of_type::<qd::TreeOp>().into_iter();
    let is_sparse = |op: &Op| childless_node(*op).is_some_and(|node| node.kind != Kind::Dense);
    let sparse_nodes = trees.flat_map(|tree| tree.descendants()).filter(is_sparse);
    sparse_nodes.flat_map(Op::find_all).map(qd::PlaceOp::field).collect()
}

/// Adds the places under a tree or a node, to which `above` leads.
fn collect_places<'c>(parent: Op<'c>, above: &mut Path, places: &mut Places<'c>) {
    for child in parent.body(0).ops() {
        if let Some(place) = child.dyn_cast::<qd::PlaceOp>() {
            let path = Path { offset: place.offset(), ..above.clone() };
            places.entry(place.field()).or_default().push((place.component(), path));
        } else if let Some(node) = read_node(child) {
            above.nodes.push(node);
            collect_places(child, above, places);
            above.nodes.pop();
        }
    }
}

fn read_node(op: Op) -> Option<Node> {
    let node = childless_node(op)?;
    let children = op.body(0).ops().into_iter().filter_map(read_node);
    Some(Node { children: children.filter(|child| child.any(&Node::has_pool)).collect(), ..node })
}

fn childless_node(op: Op) -> Option<Node> {
    let node = |kind, axes: Vec<i64>, sizes, offset, cell| {
        let grid = axes.into_iter().map(|axis| axis as usize).zip::<Vec<i64>>(sizes).collect();
        Node { kind, grid, offset, cell, ..Node::default() }
    };
    let pool = |numbers: Vec<i64>| Pool { offset: numbers[0], capacity: numbers[1], rank: numbers[2] };
    Some(match op.typed() {
        TypedOp::QdDense(op) => node(Kind::Dense, op.axes(), op.sizes(), op.offset(), op.cell()),
        TypedOp::QdBitmasked(op) => node(Kind::Bitmasked, op.axes(), op.sizes(), op.offset(), op.cell()),
        TypedOp::QdPointer(op) => {
            Node { pool: pool(op.pool()), ..node(Kind::Pointer, op.axes(), op.sizes(), op.offset(), op.cell()) }
        }
        TypedOp::QdDynamic(op) => {
            let kind = Kind::Dynamic { chunk: op.chunk() };
            Node { pool: pool(op.pool()), ..node(kind, op.axes(), op.sizes(), op.offset(), op.cell()) }
        }
        _ => return None,
    })
}

fn assemble_field(declaration: qd::FieldOp, mut places: Vec<(i64, Path)>) -> PassResult<Field> {
    places.sort_by_key(|(number, _)| *number);
    let (numbers, components): (Vec<i64>, Vec<Path>) = places.into_iter().unzip();
    let field = Field { declaration, origin: declaration.origin(), shape: declaration.r#type().shape(), components };
    let is_complete = !numbers.is_empty() && numbers.into_iter().eq(0..field.element_shape().iter().product());
    if !is_complete || field.components.iter().any(|path| path.tree != field.tree()) {
        return Err(declaration.failure("each component of a field must be placed once, and all in one tree"));
    }
    Ok(field)
}
