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

use std::collections::BTreeSet;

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
    /// Outermost first, with the field's numbers for the axes.
    ///
    /// Of its children, a node lists only those that lead to a pool, which deactivating a cell must empty.
    pub nodes: Vec<Node>,
    /// Of the scalar, in a cell of the last node.
    pub offset: i64,
}

impl Path {
    /// The depth of the node that decides whether a cell is active. An inactive cell above it holds only zeros.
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
    /// The `qd.place` of each component, or the `qd.packed` of a field of whole words.
    pub leaves: Vec<Op<'c>>,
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

/// For each field's symbol, the number, the path and the leaf of each component that is placed.
type Places<'c> = FxHashMap<&'c str, Vec<(i64, Path, Op<'c>)>>;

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
    let symbol =
        |op: Op<'c>| op.dyn_cast().map(qd::PlaceOp::field).or_else(|| op.dyn_cast().and_then(qd::PackedOp::words));
    sparse_nodes.flat_map(Op::descendants).filter_map(symbol).collect()
}

/// The symbols of the fields that are stored in a part of a word.
pub fn quantised_fields<'c>(module: Op<'c>) -> FxHashSet<&'c str> {
    let places = module.children_of_type::<qd::TreeOp>().into_iter().flat_map(|tree| tree.find_all::<qd::PlaceOp>());
    places.filter(|place| place.digits().is_some()).map(qd::PlaceOp::field).collect()
}

/// Adds the places under a tree or a node, to which `above` leads.
fn collect_places<'c>(parent: Op<'c>, above: &mut Path, places: &mut Places<'c>) {
    for child in parent.body(0).ops() {
        if let Some(place) = child.dyn_cast::<qd::PlaceOp>() {
            let path = Path { offset: place.offset(), ..above.clone() };
            places.entry(place.field()).or_default().push((place.component(), path, child));
        } else if let Some(node) = read_node(child) {
            if let Some(words) = child.dyn_cast().and_then(qd::PackedOp::words) {
                let mut path = above.clone();
                path.nodes.push(Node { grid: node.grid.iter().map(|&(axis, _)| (axis, 1)).collect(), ..node.clone() });
                places.entry(words).or_default().push((0, path, child));
            }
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
        // All of its cells have the address of the word.
        TypedOp::QdPacked(op) => node(Kind::Dense, op.axes(), op.sizes(), op.offset(), 0),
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

fn assemble_field<'c>(declaration: qd::FieldOp<'c>, mut places: Vec<(i64, Path, Op<'c>)>) -> PassResult<'c, Field<'c>> {
    places.sort_by_key(|(number, ..)| *number);
    let (numbers, components, leaves): (Vec<_>, Vec<_>, Vec<_>) = places.into_iter().collect();
    let (origin, shape) = (declaration.origin(), declaration.ty().shape());
    let mut field = Field { declaration, origin, shape, components, leaves };
    let is_complete = !numbers.is_empty() && numbers.into_iter().eq(0..field.element_shape().iter().product());
    if !is_complete || field.components.iter().any(|path| path.tree != field.tree()) {
        return Err(declaration.failure("each component of a field must be placed once, and all in one tree"));
    }
    renumber_axes(&mut field);
    Ok(field)
}

/// Makes the nodes of a field's paths count axes as the field does: those that they span, in increasing order.
///
/// A tree numbers axes alike for all of its fields, so a field of one axis may lie under a node over axis 1.
fn renumber_axes(field: &mut Field) {
    let rank = field.rank();
    let nodes = field.components.iter_mut().flat_map(|path| &mut path.nodes);
    let axes: Vec<&mut usize> = nodes.flat_map(|node| &mut node.grid).map(|(axis, _)| axis).collect();
    let spanned: BTreeSet<usize> = axes.iter().map(|axis| **axis).collect();
    if spanned.last().is_some_and(|&last| last >= rank) {
        axes.into_iter().for_each(|axis| *axis = spanned.range(..*axis).count());
    }
}

#[cfg(test)]
mod tests {
    use qd_abi::layout::Dimension;
    use qd_dialect::{Module, func};

    use super::*;

    const FIELDS: &str = "
        qd.field @x origin [0] : !qd.field<32xf32>
        qd.field @y origin [0] : !qd.field<32xf32>
        qd.field @dense origin [0] : !qd.field<32x2xi16>
        func.func @indices(%i: i32, %j: i32) { return }";
    const POINTER: &str = "qd.pointer axes [0] sizes [4] offset 0 cell 128 pool [256, 8, 1]";
    const X: &str = "qd.dense axes [0] sizes [8] offset 0 cell 4 { qd.place @x[0] offset 0 }";
    const Y: &str = "qd.bitmasked axes [0] sizes [8] offset 32 cell 4 { qd.place @y[0] offset 0 }";
    const LIST: &str = "qd.dynamic axes [1] sizes [16] offset 72 cell 4 chunk 4 pool [2048, 8, 2] {}";
    const DENSE: &str =
        "qd.dense axes [2] sizes [32] offset 20 cell 4 { qd.place @dense[1] offset 0 qd.place @dense[0] offset 2 }";

    /// One allocation, described by a `qd.tree` for each of these bodies.
    fn parse(bodies: &[&str]) -> Module {
        let trees: Vec<_> = bodies.iter().map(|body| format!("qd.tree slot 3 bytes 4096 {{ {body} }}")).collect();
        Module::parse(&format!("{FIELDS} {}", trees.join(" "))).unwrap()
    }

    /// With one tree for all fields, and with one for each.
    fn both_forms() -> [Module; 2] {
        [
            parse(&[&format!("{POINTER} {{ {X} {Y} {LIST} }} {DENSE}")]),
            parse(&[&format!("{POINTER} {{ {X} {LIST} }}"), &format!("{POINTER} {{ {Y} }}"), DENSE]),
        ]
    }

    fn read(module: &Module) -> Fields<'_> {
        Fields::read(module.top()).ok().expect("every field is placed")
    }

    #[test]
    fn paths_meet_at_the_nodes_that_they_share() {
        for module in both_forms() {
            let fields = read(&module);
            let [x, y, dense] = ["x", "y", "dense"].map(|name| &fields.get(name).unwrap().components[0]);
            assert_eq!([x, y, dense].map(Path::last_sparse), [Some(0), Some(1), None]);
            assert_eq!([x.shares(y, 1), x.shares(y, 2), x.shares(dense, 1)], [true, false, false]);
            assert_eq!([x.is_sibling_of(x), x.is_sibling_of(y), x.is_sibling_of(&x.until(0))], [true, false, false]);
            assert_eq!(sparse_fields(module.top()), FxHashSet::from_iter(["x", "y"]));
        }
    }

    #[test]
    fn a_node_lists_only_the_children_that_lead_to_a_pool() {
        for module in both_forms() {
            let fields = read(&module);
            let pointer = &fields.get("x").unwrap().components[0].nodes[0];
            let children: Vec<_> = pointer.children.iter().map(|child| (child.kind, child.pool)).collect();
            assert_eq!(children, [(Kind::Dynamic { chunk: 4 }, Pool { offset: 2048, capacity: 8, rank: 2 })]);
        }
    }

    #[test]
    fn a_dense_field_has_strides_over_its_own_axes() {
        for module in both_forms() {
            let fields = read(&module);
            let placements =
                |name| fields.get(name).unwrap().components.iter().map(Path::placement).collect::<Vec<_>>();
            let at = |offset| Some(Placement { offset, dimensions: vec![Dimension { axis: 0, size: 32, stride: 4 }] });
            assert_eq!(placements("dense"), [at(22), at(20)]);
            assert_eq!(placements("x"), [None]);
        }
    }

    #[test]
    fn a_cell_is_active_with_one_that_is_under_all_of_its_sparse_nodes() {
        for module in both_forms() {
            let (fields, entry) = (read(&module), module.top().find_all::<func::FuncOp>()[0].entry());
            let ([x, y], [i, j]) =
                (["x", "y"].map(|name| fields.get(name).unwrap()), [0, 1].map(|at| [entry.argument(at)]));
            assert!(x.is_active_with(&i, y, &i));
            assert!(!x.is_active_with(&i, y, &j));
            assert!(!y.is_active_with(&i, x, &i));
        }
    }

    #[test]
    fn a_field_that_is_placed_twice_or_never_is_refused() {
        let sparse = format!("{POINTER} {{ {X} {Y} }}");
        for module in [parse(&[&sparse]), parse(&[&sparse, DENSE, DENSE])] {
            assert!(Fields::read(module.top()).is_err());
        }
    }
}
