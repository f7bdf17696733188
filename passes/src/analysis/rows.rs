//! Which additions to a flat buffer go to neighbouring scalars.

use std::collections::BTreeMap;

use qd_dialect::OpKind::QdPrivateCopy;
use qd_dialect::{Access, Update};

use super::affine::Affine;

/// A row has at most this many scalars: 128 bits of `f32`, which every target adds in one instruction.
const LONGEST_ROW: usize = 4;
/// How many ops an offset is followed through.
const DEEPEST_OFFSET: usize = 8;

/// Additions to one buffer, whose offsets differ by constants.
pub struct Neighbourhood<'c> {
    pub first: Access<'c>,
    pub rows: Vec<Row<'c>>,
}

/// Consecutive scalars, as many as a power of two.
pub struct Row<'c> {
    /// From the offset of the neighbourhood's first addition to the start of the row.
    pub constant: i64,
    /// The additions to each.
    pub scalars: Vec<Vec<Access<'c>>>,
}

/// Whether it adds to a thread's private copy, which `qd-privatise-scatters` gives only to what nothing else touches.
pub fn adds_to_copy(access: Access) -> bool {
    access.memory().comes_from(QdPrivateCopy) && access.update() == Some(Update::Add) && !access.op.result(0).is_used()
}

/// Each addition is in one row. Offsets that are in range do not wrap, so their differences are exact.
pub fn neighbourhoods<'c>(additions: &[Access<'c>]) -> Vec<Neighbourhood<'c>> {
    let mut found: Vec<(Access, Affine, BTreeMap<i64, Vec<Access>>)> = Vec::new();
    for &addition in additions {
        let offset = Affine::expand(addition.indices()[0], DEEPEST_OFFSET);
        let distance = |first: Access<'c>, from: &Affine<'c>| {
            offset
                .distance_from(from)
                .filter(|distance| first.memory() == addition.memory() && distance.abs() < 1 << 30)
        };
        match found.iter_mut().find_map(|(first, from, places)| Some((distance(*first, from)?, places))) {
            Some((distance, places)) => places.entry(distance).or_default().push(addition),
            None => found.push((addition, offset, BTreeMap::from([(0, vec![addition])]))),
        }
    }
    found.into_iter().map(|(first, _, places)| Neighbourhood { first, rows: rows(places) }).collect()
}

fn rows(mut places: BTreeMap<i64, Vec<Access>>) -> Vec<Row> {
    let mut rows = Vec::new();
    while let Some(&constant) = places.keys().next() {
        let run = (constant..).take(LONGEST_ROW).take_while(|place| places.contains_key(place)).count();
        let scalars = (constant..).take(1 << run.ilog2()).filter_map(|place| places.remove(&place)).collect();
        rows.push(Row { constant, scalars });
    }
    rows
}
