//! The ranks of a feature's values, computed once for all trees.

use nalgebra::DMatrix;

use super::lanes::AlignedBuffer;

/// Values closer than this share of a feature's range are tied. Otherwise rounding errors, which
/// vary with the data's units, would determine which rows a split can separate.
const RESOLUTION: f64 = 1e-10;

/// The ranks of one feature. A row's *level* is the rank of its value among the distinct values,
/// and its *position* is its index in the stably sorted rows.
pub(super) struct FeatureRanks {
    /// The distinct values, ascending.
    pub(super) values: Vec<f64>,
    /// Each row's level.
    pub(super) levels: Vec<u32>,
    /// Each row's position.
    pub(super) positions: Vec<u32>,
    /// The level at each position, padded to whole vectors.
    pub(super) sorted_levels: AlignedBuffer,
    /// The largest difference between tied values.
    pub(super) tolerance: f64,
}

impl FeatureRanks {
    /// The ranks of each column.
    pub(super) fn from_columns(features: &DMatrix<f64>) -> impl Iterator<Item = Self> {
        features.as_slice().chunks(features.nrows()).map(Self::new)
    }

    fn new(column: &[f64]) -> Self {
        let row_count = column.len();
        let mut sorted: Vec<(f64, usize)> = column.iter().copied().zip(0..).collect();
        sorted.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
        let tolerance = RESOLUTION * (sorted[row_count - 1].0 - sorted[0].0);
        let mut ranks = Self {
            values: Vec::new(),
            levels: vec![0; row_count],
            positions: vec![0; row_count],
            sorted_levels: AlignedBuffer::zeros(row_count),
            tolerance,
        };
        let mut position = 0;
        for tied in sorted.chunk_by_mut(|a, b| b.0 - a.0 <= tolerance) {
            let level = ranks.values.len() as u32;
            ranks.values.push(tied[0].0);
            tied.sort_unstable_by_key(|&(_, row)| row);
            for &(_, row) in &*tied {
                ranks.levels[row] = level;
                ranks.positions[row] = position as u32;
                ranks.sorted_levels[position] = level;
                position += 1;
            }
        }
        ranks
    }

    /// Returns the threshold midway between two levels. It is slightly raised, so that a value at
    /// the midpoint goes left regardless of rounding.
    pub(super) fn compute_threshold(&self, lower_level: usize, upper_level: usize) -> f64 {
        self.values[lower_level].midpoint(self.values[upper_level]) + self.tolerance / 4.0
    }
}
