//! Means and η² from weightable sums, so that the jackknife's cost is independent of the series count.

use std::ops::AddAssign;

use itertools::Itertools;

use super::clusters::{MIN_CLUSTER_COUNT, SeriesClusters};
use crate::numerics::statistics::inference::StandardError;

#[derive(Clone, Copy, Debug, Default)]
struct LevelMoments {
    count: f64,
    sum: f64,
    squares: f64,
}

impl LevelMoments {
    fn scale_by(self, weight: f64) -> Self {
        Self { count: self.count * weight, sum: self.sum * weight, squares: self.squares * weight }
    }

    /// Computes the part of the sum of squares that the mean accounts for.
    fn compute_explained_squares(self) -> f64 {
        if self.count == 0.0 { 0.0 } else { self.sum * self.sum / self.count }
    }
}

impl AddAssign for LevelMoments {
    fn add_assign(&mut self, other: Self) {
        self.count += other.count;
        self.sum += other.sum;
        self.squares += other.squares;
    }
}

/// Values grouped by the levels of a categorical factor, and by cluster of series.
#[derive(Debug)]
pub(crate) struct Factor<'a> {
    clusters: &'a SeriesClusters,
    /// By level, then cluster.
    levels: Vec<Vec<LevelMoments>>,
}

impl<'a> Factor<'a> {
    /// `values` yields `(series index, level, value)`. Non-finite values are ignored.
    pub(crate) fn new(
        clusters: &'a SeriesClusters,
        values: impl IntoIterator<Item = (usize, usize, f64)>,
    ) -> Self {
        let mut levels = Vec::new();
        for (series_index, level, value) in values.into_iter().filter(|it| it.2.is_finite()) {
            if level >= levels.len() {
                levels.resize(level + 1, vec![LevelMoments::default(); clusters.count]);
            }
            levels[level][clusters.cluster_indices[series_index]] +=
                LevelMoments { count: 1.0, sum: value, squares: value * value };
        }
        Self { clusters, levels }
    }

    /// Creates the weights of the full sample: 1 for every cluster.
    pub(crate) fn create_unit_weights(&self) -> Vec<f64> {
        vec![1.0; self.clusters.count]
    }

    /// Estimates the jackknife standard error of a statistic of the cluster weights. Returns
    /// `None` if too few clusters have values.
    pub(crate) fn estimate_error(
        &self,
        compute_statistic: impl Fn(&[f64]) -> f64,
    ) -> Option<StandardError> {
        let has_values = |&index: &usize| self.levels.iter().any(|level| level[index].count > 0.0);
        let estimates = (0..self.clusters.count).filter(has_values).map(|cluster_index| {
            let mut weights = self.create_unit_weights();
            weights[cluster_index] = 0.0;
            compute_statistic(&weights)
        });
        let estimates = estimates.collect_vec();
        (estimates.len() >= MIN_CLUSTER_COUNT).then(|| StandardError::from_jackknife(&estimates))
    }

    /// Computes the mean of one level under the cluster `weights`.
    pub(crate) fn compute_mean(&self, level: usize, weights: &[f64]) -> f64 {
        let moments = self.sum_level(level, weights);
        moments.sum / moments.count
    }

    /// Computes the between-level share of the variance; NaN with fewer than two non-empty levels.
    pub(crate) fn compute_eta_squared(&self, weights: &[f64]) -> f64 {
        let (mut total, mut explained, mut level_count) = (LevelMoments::default(), 0.0, 0);
        for moments in (0..self.levels.len()).map(|level| self.sum_level(level, weights)) {
            total += moments;
            explained += moments.compute_explained_squares();
            level_count += usize::from(moments.count > 0.0);
        }
        let explained_by_mean = total.compute_explained_squares();
        let share = (explained - explained_by_mean) / (total.squares - explained_by_mean);
        if level_count < 2 { f64::NAN } else { share.clamp(0.0, 1.0) }
    }

    fn sum_level(&self, level: usize, weights: &[f64]) -> LevelMoments {
        let mut total = LevelMoments::default();
        let by_cluster = self.levels.get(level).into_iter().flatten();
        by_cluster.zip(weights).for_each(|(moments, &weight)| total += moments.scale_by(weight));
        total
    }
}
