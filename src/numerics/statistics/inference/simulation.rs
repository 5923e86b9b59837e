//! Simulated forecast errors, for measuring the size of a test.

use itertools::Itertools;
use rand::RngExt;
use rand_distr::StandardNormal;

use crate::numerics::random::Rng;

/// Draws errors that are each the sum of the independent shocks in the periods that they span.
#[derive(Clone, Debug)]
pub(crate) struct ErrorSimulator {
    /// The standard deviation of the shocks between consecutive starts or ends of forecasts.
    segment_deviations: Vec<f64>,
    /// The first segment of each forecast, and the one after its last.
    segment_ranges: Vec<[usize; 2]>,
}

impl ErrorSimulator {
    /// The simulator for forecasts from increasing `origins` that reach `span` periods ahead.
    pub(crate) fn new(origins: &[i32], span: usize) -> Self {
        let starts = origins.iter().map(|&origin| i64::from(origin));
        let ends = starts.clone().map(|start| start + span as i64);
        let boundaries = starts.clone().merge(ends).dedup().collect_vec();
        let find_segment = |period| boundaries.partition_point(|&boundary| boundary < period);
        let lengths = boundaries.array_windows().map(|[start, end]| (end - start) as f64);
        Self {
            segment_deviations: lengths.map(|length| (length / span as f64).sqrt()).collect(),
            segment_ranges: starts.map(|t| [t, t + span as i64].map(find_segment)).collect(),
        }
    }

    /// One forecaster's standard normal errors.
    pub(crate) fn draw_errors(&self, rng: &mut Rng) -> Vec<f64> {
        self.sum_shocks(|| rng.sample(StandardNormal))
    }

    /// One forecaster's errors, with shocks from `draw_shock`.
    pub(crate) fn sum_shocks(&self, mut draw_shock: impl FnMut() -> f64) -> Vec<f64> {
        let mut cumulative_sums = vec![0.0; self.segment_deviations.len() + 1];
        for (index, deviation) in self.segment_deviations.iter().enumerate() {
            cumulative_sums[index + 1] = cumulative_sums[index] + deviation * draw_shock();
        }
        let ranges = self.segment_ranges.iter();
        ranges.map(|&[start, end]| cumulative_sums[end] - cumulative_sums[start]).collect()
    }
}
