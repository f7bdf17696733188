//! From an index to a byte offset, in dense memory.

/// One dimension of a strided layout, as a size and a stride. An axis that is split into tiles has several, over which
/// its index is delinearised.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Dimension {
    pub axis: usize,
    pub size: i64,
    /// In bytes.
    pub stride: i64,
}

/// Where one component of a field or an array is in its allocation.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Placement {
    pub offset: i64,
    /// Outermost first.
    pub dimensions: Vec<Dimension>,
}

impl Placement {
    /// Goes down into a row-major grid of `(axis, size)` pairs, whose cells are `cell` bytes apart.
    pub fn enter(&mut self, grid: &[(usize, i64)], offset: i64, cell: i64) {
        self.offset += offset;
        for (position, &(axis, size)) in grid.iter().enumerate() {
            let stride = grid[position + 1..].iter().fold(cell, |stride, inner| stride.wrapping_mul(inner.1));
            match self.dimensions.iter_mut().rfind(|outer| outer.axis == axis) {
                Some(outer) if outer.size == 1 || outer.stride == stride.wrapping_mul(size) => {
                    *outer = Dimension { axis, size: outer.size * size, stride };
                }
                Some(_) if size == 1 => {}
                _ => self.dimensions.push(Dimension { axis, size, stride }),
            }
        }
    }

    /// Each dimension, with what its axis's index is divided by to reach it, and whether it is the axis's outermost.
    pub fn with_divisors(&self) -> impl Iterator<Item = (Dimension, i64, bool)> {
        self.dimensions.iter().enumerate().map(|(position, &dimension)| {
            let same_axis = |other: &&Dimension| other.axis == dimension.axis;
            let divisor = self.dimensions[position + 1..].iter().filter(same_axis).map(|inner| inner.size).product();
            (dimension, divisor, !self.dimensions[..position].iter().any(|other| same_axis(&other)))
        })
    }

    /// The byte offset of the element at an index, which is in range and counts from zero.
    pub fn locate(&self, index: &[i64]) -> i64 {
        let part = |(dimension, divisor, _): (Dimension, i64, bool)| {
            index[dimension.axis] / divisor % dimension.size * dimension.stride
        };
        self.offset + self.with_divisors().map(part).sum::<i64>()
    }
}
