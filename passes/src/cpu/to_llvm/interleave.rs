//! Between a vector for each component, and the order of memory, in which the components of one lane lie together.
//!
//! A span of memory is cut into *pieces*, each with as many elements as there are lanes. With an odd stride, the lanes of
//! one component fall on different elements of their pieces. So one permutation takes them there, and the rest is blends,
//! which move no element and are the cheapest shuffles.

use qd_dialect::Value;

use super::lanes::Lanes;

/// LLVM has sequences of its own for a stride of 3.
const FEWEST_TO_BLEND: usize = 5;

impl<'c> Lanes<'c> {
    /// The components at these positions of each lane's `stride` elements.
    pub fn deinterleave(
        &self,
        span: Value<'c>,
        stride: usize,
        positions: impl Iterator<Item = usize>,
    ) -> Vec<Value<'c>> {
        let lanes = self.pattern.lanes;
        let places = |position: usize| (0..lanes).map(move |lane| lane * stride + position);
        if stride == 1 {
            return positions.map(|_| span).collect();
        } else if stride.is_multiple_of(2) || stride < FEWEST_TO_BLEND {
            return positions.map(|position| self.shuffle([span; 2], places(position))).collect();
        }
        let piece = |number: usize| self.shuffle([span; 2], number * lanes..(number + 1) * lanes);
        let pieces: Vec<_> = (0..stride).map(piece).collect();
        let component = |position: usize| {
            let mut sources = vec![None; lanes];
            places(position).for_each(|place| sources[place % lanes] = Some(pieces[place / lanes]));
            self.shuffle([self.blend(&sources); 2], places(position).map(|place| place % lanes))
        };
        positions.map(component).collect()
    }

    /// The pieces that hold these components, each at its position. Where none is, they hold anything.
    pub fn interleave(&self, components: &[(usize, Value<'c>)], stride: usize) -> Vec<Value<'c>> {
        let lanes = self.pattern.lanes;
        if stride == 1 {
            return vec![components[0].1];
        }
        let starts = (0..lanes * stride).step_by(lanes);
        if stride.is_multiple_of(2) || stride < FEWEST_TO_BLEND {
            return starts.map(|start| self.merge(components, stride, start)).collect();
        }
        let mut permuted = vec![None; stride];
        for &(position, component) in components {
            let mut picks = vec![0; lanes];
            (0..lanes).for_each(|lane| picks[(lane * stride + position) % lanes] = lane);
            permuted[position] = Some(self.shuffle([component; 2], picks.into_iter()));
        }
        let piece = |start: usize| {
            let sources: Vec<_> = (start..start + lanes).map(|place| permuted[place % stride]).collect();
            if sources.iter().any(Option::is_some) { self.blend(&sources) } else { components[0].1 }
        };
        starts.map(piece).collect()
    }

    /// One piece, by shuffles of two vectors at a time, as LLVM takes a wider shuffle apart into scalars.
    fn merge(&self, components: &[(usize, Value<'c>)], stride: usize, start: usize) -> Value<'c> {
        let lanes = self.pattern.lanes;
        components.iter().fold(components[0].1, |merged, &(position, component)| {
            let pick = |at: usize| if (start + at) % stride == position { lanes + (start + at) / stride } else { at };
            self.shuffle([merged, component], (0..lanes).map(pick))
        })
    }

    /// Takes each element from the same element of its source. At least one has a source.
    fn blend(&self, sources: &[Option<Value<'c>>]) -> Value<'c> {
        let mut distinct = Vec::new();
        for &source in sources.iter().flatten() {
            if !distinct.contains(&source) {
                distinct.push(source);
            }
        }
        let add = |blended, next| {
            let pick = |at: usize| if sources[at] == Some(next) { sources.len() + at } else { at };
            self.shuffle([blended, next], (0..sources.len()).map(pick))
        };
        distinct.into_iter().reduce(add).expect("a source")
    }
}
