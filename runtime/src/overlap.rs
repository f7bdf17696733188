//! Whether the arrays of a launch are disjoint: nothing that the kernel writes overlaps anything else that it uses.

use std::sync::Mutex;

use crate::launch::Span;
use crate::lock::lock;

/// Up to this many spans are compared in pairs, which needs no lock and no memory. The number is an estimate.
const MOST_PAIRED: usize = 8;

pub fn are_disjoint(spans: &[Span]) -> bool {
    if spans.len() <= MOST_PAIRED { no_pair_conflicts(spans) } else { no_conflict_in_order(spans) }
}

fn no_pair_conflicts(spans: &[Span]) -> bool {
    let overlap = |a: &Span, b: &Span| a.bytes.start.max(b.bytes.start) < a.bytes.end.min(b.bytes.end);
    let conflict = |a: &Span, b: &Span| (a.written || b.written) && overlap(a, b);
    !spans.iter().enumerate().any(|(position, a)| spans[..position].iter().any(|b| conflict(a, b)))
}

/// Sweeps the spans by address.
fn no_conflict_in_order(spans: &[Span]) -> bool {
    let mut sorted: Vec<_> = spans.iter().filter(|span| !span.bytes.is_empty()).collect();
    sorted.sort_unstable_by_key(|span| span.bytes.start);
    let (mut end_of_any, mut end_of_written) = (0, 0);
    for Span { bytes, written, .. } in sorted {
        if bytes.start < if *written { end_of_any } else { end_of_written } {
            return false;
        }
        end_of_any = end_of_any.max(bytes.end);
        if *written {
            end_of_written = bytes.end;
        }
    }
    true
}

/// Keeps a version to the launches whose arrays are disjoint, or else to those whose arrays are not.
pub struct OverlapGuard {
    pub wants_disjoint: bool,
    /// The spans of the last launch that had many, and whether they were disjoint.
    last: Mutex<(Vec<Span>, bool)>,
}

impl OverlapGuard {
    pub fn new(wants_disjoint: bool) -> Self {
        Self { wants_disjoint, last: Mutex::default() }
    }

    /// `spans` must have every array and tree of the launch.
    pub fn admits(&self, spans: &[Span]) -> bool {
        if spans.len() <= MOST_PAIRED {
            return are_disjoint(spans) == self.wants_disjoint;
        }
        let (last_spans, were_disjoint) = &mut *lock(&self.last);
        if last_spans != spans {
            spans.clone_into(last_spans);
            *were_disjoint = are_disjoint(spans);
        }
        *were_disjoint == self.wants_disjoint
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::launch::Home;

    fn span(start: u64, end: u64, written: bool) -> Span {
        Span { bytes: start..end, written, home: Home::Own }
    }

    #[test]
    fn both_methods_agree_with_a_count_of_the_users_of_each_byte() {
        let ranges = (0..4).flat_map(|start| (start..4).map(move |end| (start, end)));
        let all: Vec<_> = ranges.flat_map(|(start, end)| [span(start, end, false), span(start, end, true)]).collect();
        for number in 0..all.len().pow(3) {
            let spans = [0, 1, 2].map(|digit| all[number / all.len().pow(digit) % all.len()].clone());
            let is_safe = |byte: u64| {
                let users: Vec<_> = spans.iter().filter(|span| span.bytes.contains(&byte)).collect();
                users.len() < 2 || users.iter().all(|span| !span.written)
            };
            let expected = (0..4).all(is_safe);
            assert_eq!([no_pair_conflicts(&spans), no_conflict_in_order(&spans)], [expected; 2]);
        }
    }

    #[test]
    fn a_guard_notices_a_change_in_one_of_many_spans() {
        let apart: Vec<_> = (0..100).map(|at| span(8 * at, 8 * at + 8, at == 50)).collect();
        let mut touching = apart.clone();
        touching[49].bytes.end += 1;
        for wants_disjoint in [false, true] {
            let guard = OverlapGuard::new(wants_disjoint);
            let admitted = [&apart, &apart, &touching, &touching, &apart].map(|spans| guard.admits(spans));
            assert_eq!(admitted, [true, true, false, false, true].map(|is_disjoint| is_disjoint == wants_disjoint));
        }
    }
}
