//! Turns the accesses to sparse fields, and the ops on cells, into walks through tables and masks in flat buffers.
//!
//! ```mlir
//! // @x is in blocks of 8, under a qd.pointer
//! %v = qd.load %x[%i]         =>    %block = max(qd.load %table[%i / 8], 0)
//!                                   %v = qd.load %pool[%block * 8 + %i % 8]
//!
//! qd.store %v, %x[%i]         =>    %block = qd.volatile_load %table[%i / 8]
//!                                   scf.if %block <= 0 { take a block from the pool, and enter it in the table }
//!                                   qd.store %v, %pool[%block * 8 + %i % 8]
//! ```
//!
//! A read needs no branch: an empty entry leads to block 0, which holds zeros and is never written.
//! [`modes`] decides which walks activate, and which must use volatile loads.

use qd_abi::sparse::Kind;
use qd_dialect::OpKind::{QdActivate, QdActiveRun, QdAddress, QdAppend, QdDeactivate, QdIsActive, QdLength};
use qd_dialect::{Access, Block, Builder, Compare, Invariant, Op, Pass, PassResult, Type, Update, Value, qd};

use super::allocator::require;
use super::flags::store_flags_as_bytes;
use super::memory::Position;
use super::modes::{self, Use};
use super::offsets::{Offsets, even_spacing};
use super::quantised::QUANTISED_LOWERED;
use super::reference::{Reference, is_cell_op};
use super::runs;
use super::walk::{Cursor, Mode};
use crate::analysis::tree::{Field, Fields, Path, sparse_fields};
use crate::support::invariants::{CELL_LOOPS_LOWERED, first_illegal};

pub const PASS: Pass = Pass::new("qd-lower-sparse", "Lower sparse fields and the ops on cells to flat buffers", run)
    .requiring(&[CELL_LOOPS_LOWERED, QUANTISED_LOWERED]);

pub const SPARSE_LOWERED: Invariant = Invariant {
    statement: "sparse fields and the ops on cells are lowered (qd-lower-sparse)",
    violation: |module| {
        let sparse = sparse_fields(module);
        let is_sparse = |access: Access| access.memory().symbol().is_some_and(|symbol| sparse.contains(symbol));
        first_illegal(module, |op| is_cell_op(op) || Access::of(op).is_some_and(is_sparse))
    },
};

fn run(module: Op) -> PassResult {
    let ops = module.descendants();
    if sparse_fields(module).is_empty() && !ops.iter().copied().any(is_cell_op) {
        return Ok(());
    }
    let fields = Fields::read(module)?;
    let mut uses = Vec::new();
    for reference in ops.into_iter().filter_map(Reference::of) {
        let field = match reference {
            Reference::Access(access) => fields.of_value(access.memory()).filter(|field| field.is_sparse()),
            Reference::Cell(_) => Some(reference.field(&fields)?),
        };
        uses.extend(field.map(|field| Use { reference, field }));
    }
    let mut last = None;
    for (&Use { reference, field }, mode) in uses.iter().zip(modes::choose(&uses)) {
        let target = Target::new(reference, field, mode);
        last = match reference {
            Reference::Access(access) => target.lower_access(access, last),
            Reference::Cell(op) => {
                op.replace_with(&target.lower_cell_op(op)?);
                None
            }
        };
    }
    Ok(())
}

/// The scalar that one op names.
struct Target<'f, 'c> {
    b: Builder<'c>,
    field: &'f Field<'c>,
    mode: Mode,
    /// The indices of the element, from zero.
    element: Vec<Value<'c>>,
    component: Value<'c>,
}

/// The walk of the last access. The next can reuse it, so that the components of an element share one.
///
/// That is sound as the two are in one block, with no op between them that this pass lowers. A call between them, like
/// another iteration, could deactivate the cell, but its block is not handed out again until the task ends.
struct Walk<'f, 'c> {
    key: (Block<'c>, Mode, Vec<Value<'c>>),
    field: &'f Field<'c>,
    path: &'f Path,
    cell: Position<'c>,
}

impl<'f, 'c> Target<'f, 'c> {
    fn new(reference: Reference<'c>, field: &'f Field<'c>, mode: Mode) -> Self {
        let b = Builder::before(reference.op());
        let offsets = Offsets::narrow(b);
        let indices: Vec<_> = reference.indices().into_iter().map(|index| offsets.convert(index)).collect();
        let (element, component) = offsets.split_indices(field, &indices);
        Self { b, field, mode, element, component }
    }

    /// The path to the component, if that is a constant in range.
    fn constant_path(&self) -> Option<&'f Path> {
        self.field.components.get(self.component.as_int()? as usize)
    }

    fn scalar_position(&self, b: Builder<'c>, path: &Path) -> Position<'c> {
        path.cell(b, &self.element, self.mode).plus(path.offset)
    }

    /// Returns its walk, if another access can reuse that.
    fn lower_access(&self, access: Access<'c>, last: Option<Walk<'f, 'c>>) -> Option<Walk<'f, 'c>> {
        let ty = access.memory().ty().element();
        let walk = self.constant_path().map(|path| self.walk_to_cell(access, path, last));
        let (buffer, offset) = match &walk {
            Some(walk) => self.field.tree().locate(self.b, &walk.cell.plus(walk.path.offset), ty),
            None => self.locate_any_component(ty),
        };
        store_flags_as_bytes(access);
        access.redirect(buffer, &[offset]);
        walk
    }

    fn walk_to_cell(&self, access: Access<'c>, path: &'f Path, last: Option<Walk<'f, 'c>>) -> Walk<'f, 'c> {
        let key = (access.op.block(), self.mode, access.indices()[..self.field.rank()].to_vec());
        let cell = match last {
            Some(last)
                if last.key == key && last.field.origin == self.field.origin && last.path.is_sibling_of(path) =>
            {
                last.cell
            }
            _ => path.cell(self.b, &self.element, self.mode),
        };
        Walk { key, field: self.field, path, cell }
    }

    /// The buffer and the offset of a component whose number is not known until run time.
    fn locate_any_component(&self, ty: Type<'c>) -> (Value<'c>, Value<'c>) {
        let (b, tree, paths) = (self.b, self.field.tree(), &self.field.components);
        let (buffer, mut offset) = tree.locate(b, &Position::default(), ty);
        if paths.iter().all(|path| path.is_sibling_of(&paths[0]))
            && let Some(spacing) = even_spacing(paths.iter().map(|path| path.offset))
        {
            return tree.locate(b, &self.scalar_position(b, &paths[0]).step(self.component, spacing), ty);
        }
        // Each walk is under a branch, as it may activate.
        for (number, path) in paths.iter().enumerate() {
            // A number that is out of range must still lead to a cell of this field, and not to the top of the tree.
            let how = match number {
                0 => Compare::Le,
                _ if number + 1 == paths.len() => Compare::Ge,
                _ => Compare::Eq,
            };
            let walk = |b| vec![tree.locate(b, &self.scalar_position(b, path), ty).1];
            offset = b.when(b.compare_int(how, self.component, number as i64), &[offset], walk)[0];
        }
        (buffer, offset)
    }

    /// Returns the op's results.
    fn lower_cell_op(&self, op: Op<'c>) -> PassResult<'c, Vec<Value<'c>>> {
        let Some(path) = self.constant_path() else {
            return match op.kind() {
                QdIsActive => Ok(vec![self.is_any_component_active()]),
                _ => Err(op.failure("the component must be a constant in range")),
            };
        };
        Ok(match op.kind() {
            QdIsActive => vec![self.is_active(path, op.dyn_cast().is_some_and(qd::IsActiveOp::was_active))],
            QdActiveRun => self.active_run(op.dyn_cast().expect("a qd.active_run"), path)?,
            QdAddress => vec![self.address(path)],
            QdLength => {
                let list = self.in_list(op, path)?;
                vec![list.extent_in_use(list.node.cells())]
            }
            QdAppend => vec![append(self.b, &self.in_list(op, path)?)],
            QdActivate => {
                path.cell(self.b, &self.element, self.mode);
                vec![]
            }
            QdDeactivate => {
                deactivate(self.b, &self.in_sparse_node(op, path)?);
                vec![]
            }
            _ => unreachable!("{} is no op on a cell", op.name()),
        })
    }

    fn active_run(&self, op: qd::ActiveRunOp<'c>, path: &Path) -> PassResult<'c, Vec<Value<'c>>> {
        let (b, axis) = (self.b, op.axis() as usize);
        let &origin = self.field.origin.get(axis).ok_or_else(|| op.failure("the field has no such axis"))?;
        let run = runs::find(b, path, &self.element, axis, self.field.shape[axis], self.mode);
        Ok(run.map(|index| Offsets::narrow(b).add(index, b.i32(origin))).to_vec())
    }

    fn is_active(&self, path: &Path, also_in_snapshot: bool) -> Value<'c> {
        let now = path.is_active(self.b, &self.element, self.mode);
        if also_in_snapshot { self.b.and(now, path.was_active(self.b, &self.element, self.mode)) } else { now }
    }

    /// Whether a component whose number is not known until run time is active.
    fn is_any_component_active(&self) -> Value<'c> {
        let b = self.b;
        self.field.components.iter().zip(0..).fold(b.bool(false), |otherwise, (path, number)| {
            b.select(b.compare_int(Compare::Eq, self.component, number), self.is_active(path, false), otherwise)
        })
    }

    fn address(&self, path: &Path) -> Value<'c> {
        let b = self.b;
        let (_, bytes) = path.tree.locate(b, &self.scalar_position(b, path), b.context().int(8));
        let address = b.add(b.slot(path.tree.slot, b.context().int(64)), b.resize(bytes, 64, true));
        b.select(self.is_active(path, false), address, b.i64(0))
    }

    /// The cell of the node that the field is placed in.
    fn in_sparse_node(&self, op: Op<'c>, path: &'f Path) -> PassResult<'c, Cursor<'f, 'c>> {
        let depth = path.last_sparse().filter(|depth| depth + 1 == path.nodes.len());
        let depth = depth.ok_or_else(|| op.failure("this needs a sparse node"))?;
        Ok(path.reach(self.b, &self.element, depth, self.mode))
    }

    fn in_list(&self, op: Op<'c>, path: &'f Path) -> PassResult<'c, Cursor<'f, 'c>> {
        let cursor = self.in_sparse_node(op, path)?;
        match cursor.node.kind {
            Kind::Dynamic { .. } => Ok(cursor),
            _ => Err(op.failure("this needs a dynamic node")),
        }
    }
}

/// This takes no block. The write to the new cell does.
fn append<'c>(b: Builder<'c>, list: &Cursor<'_, 'c>) -> Value<'c> {
    let (length, size) = (list.length(), list.node.cells());
    let old = length.update(b, Update::Add, b.i32(1));
    let fits = b.compare_unsigned(Compare::Lt, old, b.i32(size));
    b.if_then(b.invert(fits), |b| _ = length.update(b, Update::UnsignedMin, b.i32(size)));
    require(b, fits, "Append past the end", &format!("the list already has all its {size} elements"));
    old
}

/// An atomic decides which of the iterations that deactivate one cell does the work, so each block is retired once.
fn deactivate<'c>(b: Builder<'c>, cursor: &Cursor<'_, 'c>) {
    let (tree, node) = (cursor.tree, cursor.node);
    match node.kind {
        Kind::Dynamic { .. } => {
            let old_length = cursor.length().update(b, Update::Exchange, b.i32(0));
            tree.retire_table(b, node, &cursor.start, cursor.blocks_of(b, old_length));
        }
        Kind::Pointer => tree.retire(b, node, cursor.entry()),
        Kind::Bitmasked => {
            let ((word, bit), cell) = (cursor.bit(), cursor.cell());
            let old_word = word.update(b, Update::And, b.invert(bit));
            b.if_then(b.compare_int(Compare::Ne, b.and(old_word, bit), 0), |b| {
                tree.retire_inside(b, node, &cell, 1);
                tree.clear(b, &cell, node.cell);
            });
        }
        Kind::Dense => unreachable!("the cells of a dense node cannot be deactivated"),
    }
}
