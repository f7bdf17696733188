//! Which ops of a loop must keep their order against each other.

use qd_dialect::{Access, Op, TypedOp, Value};

use crate::analysis::alias::{Alias, Origin, alias_of_origins, origin};
use crate::analysis::tree::Fields;
use crate::support::overlap::assume_disjoint;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Effect<'c> {
    Reads(Origin<'c>),
    Writes(Origin<'c>),
    /// On which cells are active, in the sparse tree that has this slot.
    OnCells(usize, CellEffect),
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum CellEffect {
    /// A load, or the guard of a loop over cells. It cannot tell that other cells have been activated.
    Visits,
    Tests,
    Activates,
    /// It deactivates, or lengthens a list.
    Changes,
}

pub fn effects_of<'c>(op: Op<'c>, fields: &Fields<'c>) -> Vec<Effect<'c>> {
    use CellEffect::*;
    let on_cells = |memory: Value<'c>, effect| {
        let field = fields.of_value(memory).filter(|field| field.is_sparse())?;
        Some(Effect::OnCells(field.tree().slot, effect))
    };
    if let Some(access) = Access::of(op) {
        let (memory, origin) = (access.memory(), origin(access.memory()));
        let (own, cells) =
            if access.writes() { (Effect::Writes(origin), Activates) } else { (Effect::Reads(origin), Visits) };
        // Each word of a recorded launch's log is written once.
        return (origin != Origin::Log).then_some(own).into_iter().chain(on_cells(memory, cells)).collect();
    }
    let effect = match op.typed() {
        TypedOp::FuncCall(_) => return vec![Effect::Writes(Origin::Unknown)],
        TypedOp::QdIsActive(test) if test.guard_rank().is_some() => Visits,
        TypedOp::QdIsActive(_) | TypedOp::QdActiveRun(_) | TypedOp::QdLength(_) | TypedOp::QdAddress(_) => Tests,
        TypedOp::QdActivate(_) => Activates,
        TypedOp::QdDeactivate(_) | TypedOp::QdAppend(_) => Changes,
        _ => return Vec::new(),
    };
    on_cells(op.operand(0), effect).into_iter().collect()
}

/// Whether the order of two effects inside `parallel` can show.
pub fn conflict<'c>(first: Effect<'c>, second: Effect<'c>, parallel: Op<'c>) -> bool {
    use CellEffect::*;
    use Effect::*;
    match (first, second) {
        (Writes(one), Writes(other) | Reads(other)) | (Reads(other), Writes(one)) => may_alias(one, other, parallel),
        (Writes(Origin::Unknown), OnCells(..)) | (OnCells(..), Writes(Origin::Unknown)) => true,
        (OnCells(tree, one), OnCells(other_tree, other)) if tree == other_tree => {
            matches!((one, other), (Changes, _) | (_, Changes) | (Tests, Activates) | (Activates, Tests))
        }
        _ => false,
    }
}

pub fn may_alias<'c>(first: Origin<'c>, second: Origin<'c>, parallel: Op<'c>) -> bool {
    match alias_of_origins(first, second) {
        Alias::Never => false,
        Alias::IfArgumentsOverlap => !assume_disjoint(parallel),
        Alias::Possibly => true,
    }
}
