//! The distribution of one model's scores over all series, as it was known at each time.
//!
//! Scores are counted in histogram bins, so memory does not grow with the number of series, and the
//! result does not depend on their order.

use std::sync::LazyLock;

use foldhash::HashMap;
use itertools::Itertools;

use super::horizon_grid::{GridPosition, HorizonGrid};
use super::prior::{compute_cumulative_probability, estimate_scale};
use crate::numerics::statistics::predictive::{KNOT_COUNT, Knots, list_knot_probabilities};

/// The arguments of [`HorizonGrid::compute_weights`]. The shape of the errors differs between
/// horizons, so distant ones have little weight.
const BANDWIDTH: f64 = 0.35;
const OVERLAP_EXPONENT: f64 = 0.7;
/// The weight of the prior, in independent errors.
const PRIOR_WEIGHT: f64 = 18.0;
/// A score counts as at most this size in the estimate of the prior's scale.
const MAX_SCORE_SIZE: f64 = 8.0;
/// Scores are discounted only down to this total weight, so that a small pool retains them longer.
const MIN_RETAINED_WEIGHT: f64 = 400.0;
/// Weights decay by a factor of e over this many horizons plus this many steps between origins.
const MEMORY_HORIZONS: f64 = 1.0;
const MEMORY_STEPS: f64 = 6.0;

const BIN_COUNT: usize = 256;
/// Bins are even in `asinh(2 * score)` from minus this value to it, which spans scores of ±100.
const MAX_TRANSFORMED_SCORE: f64 = 6.0;

type Histogram = [f64; BIN_COUNT];

static BIN_EDGES: LazyLock<[f64; BIN_COUNT + 1]> = LazyLock::new(|| {
    let get_position = |index: usize| 2.0 * index as f64 / BIN_COUNT as f64 - 1.0;
    std::array::from_fn(|index| (MAX_TRANSFORMED_SCORE * get_position(index)).sinh() / 2.0)
});

/// Returns the number of errors from which a distribution-free interval has a coverage of `percent`.
pub(crate) fn get_min_error_count(percent: u8) -> usize {
    usize::from(percent.div_ceil(100 - percent))
}

/// A score, reduced to what a pool retains.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct PooledScore {
    publication_time: i32,
    horizon_index: u16,
    bin_index: u8,
    is_zero: bool,
}

impl PooledScore {
    pub(crate) fn new(publication_time: i32, horizon_index: usize, score: f64) -> Self {
        let bin_index = BIN_EDGES[1..BIN_COUNT].partition_point(|&edge| edge <= score) as u8;
        Self {
            publication_time,
            horizon_index: horizon_index as u16,
            bin_index,
            is_zero: score == 0.0,
        }
    }
}

/// The number of occurrences of each score.
#[derive(Clone, Debug, Default)]
pub(crate) struct ScoreCounts(HashMap<PooledScore, u32>);

impl ScoreCounts {
    pub(crate) fn add_scores(&mut self, scores: impl IntoIterator<Item = PooledScore>) {
        scores.into_iter().for_each(|score| *self.0.entry(score).or_default() += 1);
    }
}

/// The distribution at one node and time.
#[derive(Clone, Copy, Debug)]
struct NodeEstimate {
    quantiles: [f32; KNOT_COUNT],
    /// The total weight of the scores, without the prior.
    weight: f32,
}

/// The quantiles of the scores after each time at which some were published.
#[derive(Debug)]
pub(crate) struct ScorePool {
    publication_times: Vec<i32>,
    node_count: usize,
    /// By the number of publication times that have passed, then node index.
    estimates: Vec<NodeEstimate>,
}

impl ScorePool {
    pub(crate) fn new(grid: &HorizonGrid, counts: ScoreCounts) -> Self {
        let node_count = grid.count_nodes();
        let weights = grid.compute_weights(BANDWIDTH, OVERLAP_EXPONENT);
        let mut histograms = vec![[0.0; BIN_COUNT]; node_count];
        let mut zero_weights = vec![0.0; node_count];
        let mut estimates = vec![estimate_node(&histograms[0], 0.0); node_count];
        let mut publication_times = Vec::<i32>::new();
        let counts = counts.0.into_iter().sorted_unstable().collect_vec();
        for published in counts.chunk_by(|a, b| a.0.publication_time == b.0.publication_time) {
            let time = published[0].0.publication_time;
            let elapsed = publication_times.last().map_or(0.0, |&it| f64::from(time.abs_diff(it)));
            for (node_index, histogram) in histograms.iter_mut().enumerate() {
                let memory = MEMORY_HORIZONS * grid.get_node_horizon(node_index)
                    + MEMORY_STEPS * grid.origin_step;
                let total_weight = f64::from(estimates[estimates.len() - node_count].weight);
                let decay = (-elapsed / memory).exp().max(MIN_RETAINED_WEIGHT / total_weight);
                histogram.iter_mut().for_each(|weight| *weight *= decay.min(1.0));
                zero_weights[node_index] *= decay.min(1.0);
                for &(score, count) in published {
                    let weight =
                        weights.get_row(score.horizon_index.into())[node_index] * f64::from(count);
                    histogram[usize::from(score.bin_index)] += weight;
                    zero_weights[node_index] += weight * f64::from(score.is_zero);
                }
                estimates.push(estimate_node(histogram, zero_weights[node_index]));
            }
            publication_times.push(time);
        }
        Self { publication_times, node_count, estimates }
    }

    /// Returns the quantiles of a score at `position`, from the scores published up to `time`, and
    /// the number of independent errors that those are equivalent to.
    pub(crate) fn get_quantiles(&self, time: i32, position: GridPosition) -> (Knots, f64) {
        let time_count = self.publication_times.partition_point(|&it| it <= time);
        let nodes = position
            .node_indices
            .map(|index| &self.estimates[time_count * self.node_count + index]);
        let quantiles = std::array::from_fn(|index| {
            position.interpolate(nodes.map(|node| node.quantiles[index].into()))
        });
        (quantiles, position.interpolate(nodes.map(|node| node.weight.into())))
    }
}

/// Builds the prior at the scale of the scores in `histogram`. Scores of exactly zero, which total
/// `zero_weight`, are excluded: an unchanged value says nothing about the size of the next change.
fn build_prior(histogram: &Histogram, zero_weight: f64) -> Histogram {
    let get_size =
        |index: usize| BIN_EDGES[index].midpoint(BIN_EDGES[index + 1]).abs().min(MAX_SCORE_SIZE);
    let size_sum: f64 = (0..BIN_COUNT).map(|index| histogram[index] * get_size(index)).sum();
    let scale = estimate_scale(
        size_sum - zero_weight * get_size(BIN_COUNT / 2),
        histogram.iter().sum::<f64>() - zero_weight,
    );
    let probabilities = BIN_EDGES.map(|edge| compute_cumulative_probability(edge / scale));
    let factor = PRIOR_WEIGHT / (probabilities[BIN_COUNT] - probabilities[0]);
    std::array::from_fn(|index| factor * (probabilities[index + 1] - probabilities[index]))
}

/// Computes the quantiles of the sum of `histogram` and its prior, which is uniform within a bin.
fn estimate_node(histogram: &Histogram, zero_weight: f64) -> NodeEstimate {
    let prior = build_prior(histogram, zero_weight);
    let weight: f64 = histogram.iter().sum();
    let (mut bin_index, mut mass_below) = (0, 0.0);
    let get_mass = |index: usize| histogram[index] + prior[index];
    let quantiles = list_knot_probabilities().map(|probability| {
        let rank = probability * (weight + PRIOR_WEIGHT);
        while bin_index + 1 < BIN_COUNT && mass_below + get_mass(bin_index) < rank {
            mass_below += get_mass(bin_index);
            bin_index += 1;
        }
        let (start, end) = (BIN_EDGES[bin_index], BIN_EDGES[bin_index + 1]);
        (start + (end - start) * (rank - mass_below) / get_mass(bin_index)) as f32
    });
    NodeEstimate { quantiles, weight: weight as f32 }
}

#[cfg(test)]
mod tests {
    use statrs::distribution::{ContinuousCDF, StudentsT};

    use super::super::prior::DEFAULT_SCALE;
    use super::*;

    fn build_pool(scores: impl Iterator<Item = (i32, f64)>) -> (ScorePool, GridPosition) {
        let (grid, mut counts) = (HorizonGrid::new(&[1], 1), ScoreCounts::default());
        counts.add_scores(scores.map(|(time, score)| PooledScore::new(time, 0, score)));
        (ScorePool::new(&grid, counts), grid.locate_horizon(1))
    }

    #[test]
    fn quantiles_before_the_first_publication_are_those_of_the_prior() {
        let (pool, position) = build_pool([(5, 30.0); 100].into_iter());
        let prior = StudentsT::new(0.0, DEFAULT_SCALE, 4.0).unwrap();
        let (quantiles, weight) = pool.get_quantiles(4, position);
        for (quantile, probability) in quantiles.into_iter().zip(list_knot_probabilities()) {
            assert!((quantile - prior.inverse_cdf(probability)).abs() < 0.01, "{probability}");
        }
        assert_eq!((weight, pool.get_quantiles(5, position).1), (0.0, 100.0));
    }

    #[test]
    fn quantiles_follow_the_latest_of_many_skewed_scores() {
        let get_quantile = |probability: f64| -(1.0 - probability).ln();
        let scores = (0..100_000).map(|index| get_quantile(f64::from(index) / 1e5));
        let (pool, position) = build_pool(scores.flat_map(|score| [(0, -score), (99, score)]));
        let quantiles = pool.get_quantiles(99, position).0;
        for (quantile, probability) in quantiles.into_iter().zip(list_knot_probabilities()).skip(3)
        {
            let error = (quantile - get_quantile(probability)).abs();
            assert!(error < 0.02 * (1.0 + quantile), "{probability}: {quantile}");
        }
    }
}
