//! Turns the accesses to sparse fields, and the ops on cells, into walks through tables and masks in flat buffers.

use qd_abi::sparse::Kind;
use qd_dialect::{Access, Block, Builder, Compare, Op, Pass, PassResult, Update, Value};
use rustc_hash::{FxHashMap, FxHashSet};

use super::allocator::require;
use super::memory::{Position, only_if};
use super::paths::{self, Field, Mode, Path};
use super::snapshot::WAS_ACTIVE;
use crate::common::{Offset, store_flags_as_bytes};

pub const PASS: Pass = Pass::new("qd-lower-sparse", "Lower sparse nodes to loads and atomics", run);

const CELL_OPS: [&str; 6] = ["qd.is_active", "qd.activate", "qd.deactivate", "qd.length", "qd.append", "qd.address"];

/// An access or an op on a cell.
struct Use<'f, 'c> {
    op: Op<'c>,
    field: &'f Field,
    indices: Vec<Value<'c>>,
    mode: Mode,
}

fn run(module: Op) -> PassResult {
    let (sparse, ops) = (paths::sparse_fields(module), module.descendants());
    if sparse.is_empty() && !ops.iter().any(|op| CELL_OPS.contains(&op.name())) {
        return Ok(());
    }
    let (fields, mut uses) = (paths::fields(module), Vec::new());
    for op in ops {
        let (memory, indices) = match Access::of(op) {
            Some(access) => (access.memory(), access.indices()),
            None if CELL_OPS.contains(&op.name()) => (op.operand(0), op.operands().split_off(1)),
            None => continue,
        };
        match memory.symbol().and_then(|symbol| fields.get_key_value(symbol)) {
            Some((name, field)) if sparse.contains(name) || Access::of(op).is_none() => {
                uses.push(Use { op, field, indices, mode: Mode::Read });
            }
            None if Access::of(op).is_none() => return Err(op.failure("a field must come straight from a qd.get")),
            _ => {}
        }
    }
    choose_modes(&mut uses);
    let mut last = None;
    uses.iter().try_for_each(|each| each.lower(&mut last))
}

fn choose_modes<'c>(uses: &mut [Use<'_, 'c>]) {
    let scope = |each: &Use<'_, 'c>| {
        let task = each.op.ancestors().find(|outer| outer.is("qd.task"));
        (task.filter(|task| task.find("func.call").is_empty()), each.field.components[0].tree.slot)
    };
    let mut known_scopes = FxHashMap::default();
    let mut scope_of = |each: &Use<'_, 'c>| {
        *known_scopes.entry((each.op.block(), each.field.components[0].tree.slot)).or_insert_with(|| scope(each))
    };
    let scopes: Vec<_> = uses.iter().map(&mut scope_of).collect();
    let scopes_where = |uses: &[Use<'_, 'c>], test: &dyn Fn(&Use) -> bool| -> FxHashSet<_> {
        uses.iter().zip(&scopes).filter(|(each, _)| test(each)).map(|(_, scope)| *scope).collect()
    };
    let shrinking = scopes_where(uses, &|each| each.op.is("qd.deactivate"));
    let tests: FxHashMap<_, _> = uses
        .iter()
        .filter(|each| each.op.is("qd.is_active"))
        .map(|each| (each.op, (each.field, each.indices.clone())))
        .collect();
    for (each, scope) in uses.iter_mut().zip(&scopes) {
        let is_guarded = || {
            let blocks = std::iter::once(each.op)
                .chain(each.op.ancestors().take_while(|outer| outer.parent().is_some()))
                .map(Op::block);
            let conditions =
                blocks.filter_map(|block| block.parent().filter(|outer| outer.is("scf.if") && outer.body(0) == block));
            let mut guards = conditions.filter_map(|branch| tests.get(&branch.operand(0).definition()?));
            !shrinking.contains(scope)
                && guards.any(|(field, indices)| each.field.is_active_with(&each.indices, field, indices))
        };
        let writes =
            Access::of(each.op).is_some_and(Access::writes) || matches!(each.op.name(), "qd.activate" | "qd.append");
        if writes && (each.op.is("qd.append") || !is_guarded()) {
            each.mode = Mode::Activate;
        }
    }
    let growing = scopes_where(uses, &|each| each.mode == Mode::Activate);
    for (each, scope) in uses.iter_mut().zip(&scopes) {
        if each.mode == Mode::Read && (growing.contains(scope) || shrinking.contains(scope)) {
            each.mode = Mode::Watch;
        }
    }
}

/// The cell that the last access found. The components of an element share one walk.
struct Found<'f, 'c> {
    key: (Block<'c>, Mode, Vec<Value<'c>>),
    field: &'f Field,
    path: &'f Path,
    cell: Position<'c>,
}

fn are_siblings(first: &Path, second: &Path) -> bool {
    first.nodes.len() == second.nodes.len() && first.shares(second, first.nodes.len())
}

impl<'f, 'c> Use<'f, 'c> {
    fn rank(&self) -> usize {
        self.field.origin.len()
    }

    /// The indices of the element, from zero, and the number of the component.
    fn coordinates(&self, b: Builder<'c>) -> (Vec<Value<'c>>, Value<'c>) {
        // An earlier op may have been replaced, with its result among these.
        let operands = self.op.operands();
        let offset = Offset::new(b, false);
        let indices: Vec<_> =
            operands[operands.len() - self.indices.len()..].iter().map(|&index| offset.convert(index)).collect();
        let element =
            indices.iter().zip(&self.field.origin).map(|(&index, &first)| offset.add(index, offset.constant(-first)));
        (
            element.collect(),
            offset.row_major(offset.constant(0), &indices[self.rank()..], &self.field.shape[self.rank()..]),
        )
    }

    fn lower(&self, last: &mut Option<Found<'f, 'c>>) -> PassResult<'c> {
        let (op, b) = (self.op, Builder::before(self.op));
        let (element, component) = self.coordinates(b);
        let fixed = component.as_int().and_then(|number| self.field.components.get(number as usize));
        let Some(access) = Access::of(op) else {
            *last = None;
            if fixed.is_none() && op.is("qd.is_active") {
                let choose = |otherwise, (path, number): (&Path, i64)| {
                    b.select(
                        b.compare_int(Compare::Eq, component, number),
                        path.is_active(b, &element, self.mode),
                        otherwise,
                    )
                };
                op.replace_with(&[self.field.components.iter().zip(0..).fold(b.bool(false), choose)]);
                return Ok(());
            }
            let path = fixed.ok_or_else(|| op.failure("the component must be a constant in range"))?;
            op.replace_with(&self.on_cell(b, path, &element)?);
            return Ok(());
        };
        let (ty, tree) = (access.memory().ty().element(), self.field.components[0].tree);
        let (buffer, offset) = if let Some(path) = fixed {
            let key = (op.block(), self.mode, access.indices()[..self.rank()].to_vec());
            let known = last.take().filter(|found| {
                found.key == key && found.field.origin == self.field.origin && are_siblings(found.path, path)
            });
            let cell = known.map_or_else(|| path.cell(b, &element, self.mode), |found| found.cell);
            let place = tree.locate(b, &cell.plus(path.offset), ty);
            *last = Some(Found { key, field: self.field, path, cell });
            place
        } else {
            *last = None;
            let (buffer, nowhere) = tree.locate(b, &Position::default(), ty);
            let choose = |otherwise, (path, number): (&Path, i64)| {
                // A number that is out of range must still lead to a cell of this field.
                let how = if number == 0 {
                    Compare::Le
                } else if number + 1 == self.field.components.len() as i64 {
                    Compare::Ge
                } else {
                    Compare::Eq
                };
                let find = |b| vec![tree.locate(b, &path.cell(b, &element, self.mode).plus(path.offset), ty).1];
                b.when(b.compare_int(how, component, number), &[otherwise], find)[0]
            };
            let (paths, first) = (&self.field.components, &self.field.components[0]);
            let step = paths.get(1).map_or(0, |second| second.offset - first.offset);
            if paths
                .iter()
                .zip(0..)
                .all(|(path, number)| are_siblings(path, first) && path.offset == first.offset + number * step)
            {
                tree.locate(b, &first.cell(b, &element, self.mode).plus(first.offset).step(component, step), ty)
            } else {
                (buffer, paths.iter().zip(0..).fold(nowhere, choose))
            }
        };
        store_flags_as_bytes(access);
        access.redirect(buffer, &[offset]);
        Ok(())
    }

    fn on_cell(&self, b: Builder<'c>, path: &Path, element: &[Value<'c>]) -> PassResult<'c, Vec<Value<'c>>> {
        let (op, tree) = (self.op, path.tree);
        match op.name() {
            "qd.is_active" if op.has(WAS_ACTIVE) => {
                return Ok(vec![b.and(path.is_active(b, element, self.mode), path.was_active(b, element, self.mode))]);
            }
            "qd.is_active" => return Ok(vec![path.is_active(b, element, self.mode)]),
            "qd.activate" => {
                path.cell(b, element, self.mode);
                return Ok(vec![]);
            }
            "qd.address" => {
                let (_, offset) =
                    tree.locate(b, &path.cell(b, element, self.mode).plus(path.offset), b.context().int(8));
                let address = b.add(b.slot(tree.slot, b.context().int(64)), b.resize(offset, 64, true));
                return Ok(vec![b.select(path.is_active(b, element, self.mode), address, b.i64(0))]);
            }
            _ => {}
        }
        let depth = path.last_sparse().filter(|last| last + 1 == path.nodes.len());
        let site = path.reach(b, element, depth.ok_or_else(|| op.failure("this needs a sparse node"))?, self.mode);
        let (node, size) = (site.node, site.node.cells());
        match (op.name(), node.kind) {
            ("qd.length", Kind::Dynamic { .. }) => {
                return Ok(vec![b.apply_int("arith.minsi", site.read(site.length()), size)]);
            }
            ("qd.append", Kind::Dynamic { .. }) => {
                let length = site.length();
                let old = length.update(b, Update::Add, b.i32(1));
                let fits = b.compare_unsigned(Compare::Lt, old, b.i32(size));
                only_if(b, b.invert(fits), |b| _ = length.update(b, Update::UnsignedMin, b.i32(size)));
                require(b, fits, "Append past the end", &format!("the list already has all its {size} elements"));
                return Ok(vec![old]);
            }
            ("qd.deactivate", Kind::Dynamic { .. }) => {
                let old = site.length().update(b, Update::Exchange, b.i32(0));
                tree.retire_table(b, node, &site.start, site.blocks_of(b, old));
            }
            ("qd.deactivate", Kind::Pointer) => tree.retire(b, node, site.entry()),
            ("qd.deactivate", _) => {
                let ((word, bit), cell) = (site.bit(), site.cell());
                let was_set = b.compare_int(Compare::Ne, b.and(word.update(b, Update::And, b.invert(bit)), bit), 0);
                only_if(b, was_set, |b| {
                    tree.retire_inside(b, node, &cell, 1);
                    tree.clear(b, &cell, node.cell);
                });
            }
            _ => return Err(op.failure("this needs a dynamic node")),
        }
        Ok(vec![])
    }
}
