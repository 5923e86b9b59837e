//! The ratio of one series' recent errors to their nominal scale, relative to all series.

use std::sync::Arc;

use foldhash::HashMap;
use itertools::Itertools;

use super::horizon_grid::{GridPosition, HorizonGrid, NodeWeights};

/// The arguments of [`HorizonGrid::compute_weights`]. A series has few errors, so it borrows widely.
const BANDWIDTH: f64 = 2.0;
const OVERLAP_EXPONENT: f64 = 0.3;
/// The weight of the prior ratio, 1, in independent errors.
const PRIOR_WEIGHT: f64 = 10.0;
/// An error's weight decays by a factor of e over this many later, independent errors.
const MEMORY: f64 = 25.0;
/// An error counts as at most this many of its forecast's calibrated scale.
const MAX_SCORE: f64 = 8.0;
/// The mean absolute value of a standard normal variable.
const NORMAL_MEAN_SIZE: f64 = 0.7978845608028654;
/// The weight of the prior ratio, 1, in the mean over all series. A few series therefore keep their
/// own ratios, because their pool retains old scores and adapts slowly.
const SHARED_PRIOR_WEIGHT: f64 = 100.0;

/// Computes the ratio that one `score` suggests, if its forecast had been given `ratio`.
pub(crate) fn compute_error_size(score: f64, ratio: f64) -> f64 {
    score.abs().min(MAX_SCORE) * ratio * NORMAL_MEAN_SIZE.recip()
}

/// The sum and number of one model's [error sizes](compute_error_size) over all series, by
/// publication time and horizon index.
#[derive(Clone, Debug, Default)]
pub(crate) struct ErrorSizes(HashMap<(i32, usize), (f64, f64)>);

impl ErrorSizes {
    /// Adds `sizes`, each with its publication time and horizon index.
    pub(crate) fn add_sizes(&mut self, sizes: impl IntoIterator<Item = ((i32, usize), f64)>) {
        for (key, size) in sizes {
            let (size_sum, count) = self.0.entry(key).or_default();
            *size_sum += size;
            *count += 1.0;
        }
    }
}

/// The mean error size of all series, after each time at which errors were published.
#[derive(Debug)]
struct SharedRatios {
    publication_times: Vec<i32>,
    /// By the number of publication times that have passed, then node index.
    ratios: Vec<f64>,
}

/// An exponentially weighted mean of one model's standardised absolute errors on one series,
/// relative to that of all series.
///
/// The pooled scores already correct an error of scale that the series share. An absolute ratio
/// would correct it again, because it is further from its prior than when those were scored.
#[derive(Clone, Debug)]
pub(crate) struct ScaleTracker {
    weights: Arc<NodeWeights>,
    shared: Arc<SharedRatios>,
    /// The number of `shared.publication_times` that have passed.
    time_count: usize,
    /// The weighted sum of the errors' sizes and the sum of their weights, by node.
    sums: Vec<(f64, f64)>,
}

impl ScaleTracker {
    /// A tracker without errors, for one of the series that `shared_sizes` sums over. Cloning it is
    /// cheaper than creating another.
    pub(crate) fn new(grid: &HorizonGrid, shared_sizes: ErrorSizes) -> Self {
        let weights = Arc::new(grid.compute_weights(BANDWIDTH, OVERLAP_EXPONENT));
        let sums = vec![(0.0, 0.0); grid.count_nodes()];
        let mut shared = SharedRatios { publication_times: vec![], ratios: vec![1.0; sums.len()] };
        let mut shared_sums = sums.clone();
        let sizes = shared_sizes.0.into_iter().sorted_unstable_by_key(|it| it.0).collect_vec();
        for published in sizes.chunk_by(|a, b| a.0.0 == b.0.0) {
            for &((_, horizon_index), totals) in published {
                update_sums(&mut shared_sums, weights.get_row(horizon_index), totals);
            }
            shared.publication_times.push(published[0].0.0);
            shared.ratios.extend(shared_sums.iter().map(|(size_sum, weight_sum)| {
                (size_sum + SHARED_PRIOR_WEIGHT) / (weight_sum + SHARED_PRIOR_WEIGHT)
            }));
        }
        Self { weights, shared: Arc::new(shared), time_count: 0, sums }
    }

    /// Makes later ratios relative to the errors of all series that are published by `time`.
    pub(crate) fn set_time(&mut self, time: i32) {
        self.time_count = self.shared.publication_times.partition_point(|&it| it <= time);
    }

    /// Adds the `score` of a forecast to which [`get_ratio`](Self::get_ratio) had given `ratio`.
    pub(crate) fn add_score(&mut self, horizon_index: usize, score: f64, ratio: f64) {
        let size = compute_error_size(score, ratio);
        update_sums(&mut self.sums, self.weights.get_row(horizon_index), (size, 1.0));
    }

    /// Returns the positive factor by which to multiply a nominal scale.
    pub(crate) fn get_ratio(&self, position: GridPosition) -> f64 {
        position.interpolate(position.node_indices.map(|index| {
            let (size_sum, weight_sum) = self.sums[index];
            let shared_ratio = self.shared.ratios[self.time_count * self.sums.len() + index];
            (size_sum + PRIOR_WEIGHT * shared_ratio) / ((weight_sum + PRIOR_WEIGHT) * shared_ratio)
        }))
    }
}

/// Discounts each node's `sums`, and adds `count` simultaneous errors whose sizes total `size_sum`.
fn update_sums(sums: &mut [(f64, f64)], weights: &[f64], (size_sum, count): (f64, f64)) {
    for (sums, weight) in sums.iter_mut().zip(weights) {
        let decay = 1.0 - weight * MEMORY.recip();
        *sums = (sums.0 * decay + weight * size_sum, sums.1 * decay + weight * count);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_ratio_excludes_the_published_error_size_that_all_series_share() {
        let (grid, mut sizes) = (HorizonGrid::new(&[1], 1), ErrorSizes::default());
        let size = compute_error_size(3.0, 1.0);
        sizes.add_sizes((0..10_000).map(|index| ((index % 10, 0), size)));
        let mut tracker = ScaleTracker::new(&grid, sizes);
        (0..10).for_each(|_| tracker.add_score(0, 3.0, 1.0));
        tracker.set_time(-1);
        assert!(tracker.get_ratio(grid.locate_horizon(1)) > 2.0);
        tracker.set_time(9);
        assert!((tracker.get_ratio(grid.locate_horizon(1)) - 1.0).abs() < 0.01);
    }
}
