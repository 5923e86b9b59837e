//! The scores of predictive distributions and of their intervals.

use std::ops::AddAssign;

use serde::Serialize;

use crate::analysis::calibration::{CalibratedDistribution, PredictionInterval};
use crate::models::QUANTILE_PROBABILITIES;
use crate::numerics::statistics::predictive::compute_pinball_loss;

/// The number of equal bins of the PIT histogram.
pub(crate) const PIT_BIN_COUNT: usize = 10;

/// Sums over prediction intervals. Widths and losses are divided by the MASE scale.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct IntervalSums {
    pub(crate) interval_count: u64,
    /// The intervals that [had too few errors](PredictionInterval::has_too_few_errors).
    pub(crate) too_few_errors_count: u64,
    covered_count: u64,
    pub(crate) width: f64,
    pub(crate) pinball_loss: f64,
    pub(crate) interval_score: f64,
}

impl IntervalSums {
    pub(crate) fn add_interval(&mut self, interval: PredictionInterval, actual: f64, scale: f64) {
        let [low, high] = interval.get_bounds();
        self.interval_count += 1;
        self.too_few_errors_count += u64::from(interval.has_too_few_errors());
        self.covered_count += u64::from(interval.contains(actual));
        self.width += (high - low) / scale;
        self.pinball_loss += interval.compute_pinball_loss(actual) / scale;
        self.interval_score += interval.compute_interval_score(actual) / scale;
    }

    pub(crate) fn compute_coverage(self) -> f64 {
        self.covered_count as f64 / self.interval_count as f64
    }
}

impl AddAssign for IntervalSums {
    fn add_assign(&mut self, other: Self) {
        self.interval_count += other.interval_count;
        self.too_few_errors_count += other.too_few_errors_count;
        self.covered_count += other.covered_count;
        self.width += other.width;
        self.pinball_loss += other.pinball_loss;
        self.interval_score += other.interval_score;
    }
}

/// Sums over predictive distributions. Losses are divided by the MASE scale.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct DistributionSums {
    pub(crate) forecast_count: u64,
    crps: f64,
    pinball_loss: f64,
    /// The intervals at 80% and 95%.
    intervals: [IntervalSums; 2],
    /// The number of actuals in each bin of the probability integral transform.
    pub(crate) pit_counts: [f64; PIT_BIN_COUNT],
}

impl DistributionSums {
    pub(crate) fn add_distribution(
        &mut self,
        distribution: &CalibratedDistribution,
        actual: f64,
        scale: f64,
    ) {
        let marginal = &distribution.marginal;
        let losses = marginal.list_quantiles().into_iter().zip(QUANTILE_PROBABILITIES);
        let losses = losses.map(|(quantile, it)| compute_pinball_loss(quantile, it, actual));
        self.forecast_count += 1;
        self.crps += marginal.compute_crps(actual) / scale;
        self.pinball_loss += losses.sum::<f64>() / (QUANTILE_PROBABILITIES.len() as f64 * scale);
        for (sums, level) in self.intervals.iter_mut().zip([80, 95]) {
            sums.add_interval(distribution.get_interval(level), actual, scale);
        }
        self.add_pit_range(marginal.compute_pit_range(actual));
    }

    /// An actual at a point mass is divided evenly over its range (Czado, Gneiting and Held, 2009).
    fn add_pit_range(&mut self, range: [f64; 2]) {
        let [start, end] = range.map(|probability| probability * PIT_BIN_COUNT as f64);
        if end <= start {
            self.pit_counts[(start as usize).min(PIT_BIN_COUNT - 1)] += 1.0;
            return;
        }
        for (index, count) in self.pit_counts.iter_mut().enumerate() {
            let overlap = end.min(index as f64 + 1.0) - start.max(index as f64);
            *count += overlap.max(0.0) / (end - start);
        }
    }

    pub(crate) fn compute_scores(&self) -> DistributionScores {
        let count = self.forecast_count as f64;
        let [coverage_80, coverage_95] = self.intervals.map(IntervalSums::compute_coverage);
        DistributionScores {
            crps: self.crps / count,
            pinball: self.pinball_loss / count,
            msis: self.intervals[1].interval_score / count,
            coverage_80,
            coverage_95,
        }
    }
}

impl AddAssign for DistributionSums {
    fn add_assign(&mut self, other: Self) {
        self.forecast_count += other.forecast_count;
        self.crps += other.crps;
        self.pinball_loss += other.pinball_loss;
        self.intervals.iter_mut().zip(other.intervals).for_each(|(sums, term)| *sums += term);
        self.pit_counts.iter_mut().zip(other.pit_counts).for_each(|(sum, term)| *sum += term);
    }
}

/// The scores of a model's predictive distributions; NaN if it has none. Losses are means, divided
/// by each series' MASE scale.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct DistributionScores {
    /// The continuous ranked probability score.
    pub crps: f64,
    /// The pinball loss, averaged over [`QUANTILE_PROBABILITIES`].
    pub pinball: f64,
    /// The interval score of the 95% intervals.
    pub msis: f64,
    /// The share of actuals within the 80% intervals.
    pub coverage_80: f64,
    /// The share of actuals within the 95% intervals.
    pub coverage_95: f64,
}

impl Default for DistributionScores {
    fn default() -> Self {
        DistributionSums::default().compute_scores()
    }
}
