//! The fields of whole words, and which word holds each element of a quantised field.

use qd_dialect::{Access, Builder, MemoryKind, Op, PassResult, Value, qd};
use rustc_hash::{FxHashMap, FxHashSet};

use super::bits::ones;
use super::formats::Format;
use crate::analysis::tree::{Field, Fields, Path};
use crate::layout::offsets::Offsets;

/// One component of a quantised field.
pub struct Member<'c> {
    pub format: Format,
    pub words: qd::FieldOp<'c>,
    pub mask_of_cell: u64,
    bits_of_cell: i64,
    /// The first index of each axis.
    origin: Vec<i64>,
    /// The axes on which one word has several cells, outermost first, each with their number.
    grid: Vec<(usize, i64)>,
}

/// Where the cell of one element is.
pub struct Place<'c> {
    pub words: Value<'c>,
    pub indices: Vec<Value<'c>>,
    /// How many bits the cell is into the word, unless it is the only one.
    pub shift: Option<Value<'c>>,
}

impl<'c> Member<'c> {
    pub fn rank(&self) -> usize {
        self.origin.len()
    }

    /// An index along which a word has one cell stays as it is, so that analyses still know it for a loop's own.
    pub fn locate(&self, b: Builder<'c>, access: Access<'c>) -> Place<'c> {
        let (offsets, mut indices) = (Offsets::narrow(b), access.indices()[..self.rank()].to_vec());
        let mut cell = offsets.constant(0);
        for &(axis, size) in &self.grid {
            let index = offsets.add(offsets.convert(indices[axis]), offsets.constant(-self.origin[axis]));
            cell = offsets.linearise(cell, &[offsets.delinearise(index, 1, Some(size))], &[size]);
            indices[axis] = offsets.delinearise(index, size, None);
        }
        let shift = (!self.grid.is_empty()).then(|| offsets.mul(cell, offsets.constant(self.bits_of_cell)));
        Place { words: qd::GetOp::create(b, self.words.ty(), self.words.sym_name()).result(), indices, shift }
    }
}

/// The components of each quantised field, by its symbol.
pub struct Members<'c>(FxHashMap<&'c str, Vec<Member<'c>>>);

impl<'c> Members<'c> {
    /// Gives each `qd.packed` of these fields a field of its words, unless it has one.
    pub fn declare_words(module: Op<'c>, fields: &Fields<'c>, symbols: &FxHashSet<&str>) -> PassResult<'c, Self> {
        let (mut members, mut declared) = (FxHashMap::default(), Vec::<(&Path, qd::FieldOp)>::new());
        let declarations = module.children_of_type::<qd::FieldOp>().into_iter().map(qd::FieldOp::sym_name);
        for field in declarations.filter(|name| symbols.contains(name)).filter_map(|name| fields.get(name)) {
            let mut components = Vec::new();
            for (path, leaf) in field.components.iter().zip(&field.leaves) {
                let format = leaf.dyn_cast().and_then(Format::of);
                let format =
                    format.ok_or_else(|| leaf.failure("a field is quantised in all components, or in none"))?;
                let packed = leaf.parent_of_type::<qd::PackedOp>().expect("digits are in a word");
                let mut grid = path.nodes[path.nodes.len() - 1].grid.clone();
                grid.retain(|&(_, size)| size > 1);
                // Several trees may describe one node, so it is known by its path.
                let known = declared.iter().find(|(other, _)| other.is_sibling_of(path)).map(|&(_, words)| words);
                let named = || fields.get(packed.words()?).map(|words| words.declaration);
                let words = known.or_else(named).unwrap_or_else(|| declare(module, field, packed, &grid));
                declared.extend(known.is_none().then_some((path, words)));
                let (bits_of_cell, origin) = (packed.cell(), field.origin.clone());
                components.push(Member { format, words, mask_of_cell: ones(bits_of_cell), bits_of_cell, origin, grid });
            }
            members.insert(field.declaration.sym_name(), components);
        }
        Ok(Self(members))
    }

    /// The components of the field that an access is to, if that is quantised.
    pub fn components_of(&self, access: Access) -> Option<&[Member<'c>]> {
        self.0.get(access.memory().symbol()?).map(Vec::as_slice)
    }

    /// The component that an access is to, which must be a constant.
    pub fn of(&self, access: Access) -> Option<&Member<'c>> {
        let components = self.components_of(access)?;
        let inner = access.indices().into_iter().zip(access.memory().ty().shape()).skip(components[0].rank());
        let number = inner.fold(0, |outer, (index, size)| outer * size + index.as_int().expect("a constant"));
        Some(&components[number as usize])
    }
}

/// Declares the field of a node's words, after one of its members.
fn declare<'c>(module: Op<'c>, member: &Field<'c>, packed: qd::PackedOp<'c>, grid: &[(usize, i64)]) -> qd::FieldOp<'c> {
    let (mut origin, mut shape) = (member.origin.clone(), member.shape[..member.rank()].to_vec());
    for &(axis, size) in grid {
        (origin[axis], shape[axis]) = (0, shape[axis] / size);
    }
    let taken: FxHashSet<_> = module.body(0).ops().into_iter().filter_map(|op| op.attr("sym_name")?.as_str()).collect();
    let mut names = (0..).map(|number| format!("{}.words{number}", member.declaration.sym_name()));
    let name = names.find(|name| !taken.contains(name.as_str())).expect("a free name");
    packed.set_words(Some(&name));
    let ty = module.context().int(packed.word() as u32).memory(MemoryKind::Field, &shape);
    qd::FieldOp::create(Builder::after(member.declaration), &name, ty, &origin)
}
