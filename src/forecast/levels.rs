//! Converts the distribution of a forecast to other units. A quantity that depends on several steps
//! takes its bounds from joint sample paths.

use itertools::Itertools;
use statrs::statistics::{Data, OrderStatistics};

use crate::data::{CentralStatistic, LevelConverter, Target};
use crate::numerics::statistics::moments::compute_mean;
use crate::store::ForecastPath;
use crate::study::Loss;

/// The calibrated forecast of the study's target at every step after the last observation.
pub(super) struct StepDistribution<'a> {
    pub(super) points: Vec<f64>,
    /// The lower and upper bounds at each of `coverage_levels`.
    pub(super) bounds: Vec<[Vec<f64>; 2]>,
    pub(super) coverage_levels: &'a [u8],
    /// Returns joint draws of the steps, one path after another.
    pub(super) draw_paths: &'a dyn Fn() -> Vec<f64>,
}

impl StepDistribution<'_> {
    /// Converts the points and bounds with `convert_path`, whose first `marginal_count` results are
    /// each a monotone function of their own step alone.
    fn convert(&self, convert_path: impl Fn(&mut [f64]), marginal_count: usize) -> ForecastPath {
        let convert_copy = |values: &Vec<f64>| {
            let mut values = values.clone();
            convert_path(&mut values);
            values
        };
        let step_count = self.points.len();
        let mut bounds = self.bounds.iter().map(|it| it.each_ref().map(convert_copy)).collect_vec();
        for (low, high) in bounds.iter_mut().flat_map(|[low, high]| low.iter_mut().zip(high)) {
            // A growth rate on a negative base is decreasing.
            if low > high {
                std::mem::swap(low, high);
            }
        }
        let points = convert_copy(&self.points);
        if marginal_count < step_count {
            let mut paths = (self.draw_paths)();
            paths.chunks_exact_mut(step_count).for_each(&convert_path);
            for (step_index, &point) in points.iter().enumerate().skip(marginal_count) {
                let mut sample = Data::new(list_step_values(&paths, step_index, step_count));
                let is_defined = !sample.iter().any(|value| value.is_nan());
                for ([low, high], &level) in bounds.iter_mut().zip(self.coverage_levels) {
                    let tail = (1.0 - f64::from(level) / 100.0) / 2.0;
                    // Skewed errors accumulate, which could move an interval past its point.
                    [low[step_index], high[step_index]] = match is_defined {
                        true => [
                            sample.quantile(tail).min(point),
                            sample.quantile(1.0 - tail).max(point),
                        ],
                        false => [f64::NAN; 2],
                    };
                }
            }
        }
        ForecastPath { history: Vec::new(), points, bounds }
    }

    /// Estimates the mean of each converted step, from paths whose means are the points. It is NaN
    /// without a distribution.
    fn compute_converted_means(&self, convert_path: impl Fn(&mut [f64])) -> Vec<f64> {
        let (mut paths, step_count) = ((self.draw_paths)(), self.points.len());
        let compute_means = |paths: &[f64]| {
            let step_values = (0..step_count).map(|it| list_step_values(paths, it, step_count));
            step_values.map(|values| compute_mean(&values)).collect_vec()
        };
        let means = compute_means(&paths);
        for path in paths.chunks_exact_mut(step_count) {
            for ((value, mean), point) in path.iter_mut().zip(&means).zip(&self.points) {
                *value += point - mean;
            }
            convert_path(path);
        }
        compute_means(&paths)
    }
}

fn list_step_values(paths: &[f64], step_index: usize, step_count: usize) -> Vec<f64> {
    paths.iter().skip(step_index).step_by(step_count).copied().collect()
}

/// Converts `distribution` to the data's own units; `None` if it is in them already. The points are
/// the statistic that `loss` rewards, except that a mean after a nonlinear inverse needs a
/// distribution.
pub(super) fn convert_to_levels(
    distribution: &StepDistribution<'_>,
    converter: &LevelConverter,
    loss: Loss,
) -> (Option<ForecastPath>, CentralStatistic) {
    let statistic = loss.get_central_statistic();
    if converter.is_identity() || distribution.points.is_empty() {
        return (None, statistic);
    }
    let convert_path = |path: &mut [f64]| converter.convert_path(path);
    let mut level = distribution.convert(convert_path, converter.count_marginal_steps());
    if statistic == CentralStatistic::Mean && !converter.is_affine() {
        let means = distribution.compute_converted_means(convert_path);
        if means.iter().zip(&level.points).any(|(mean, it)| it.is_finite() && !mean.is_finite()) {
            return (Some(level), CentralStatistic::Median);
        }
        level.points = means;
    }
    (Some(level), statistic)
}

/// Expresses `distribution` relative to an origin that is `shortfall` periods after the last
/// observation. A change or an average is then undefined up to that origin.
pub(super) fn rebase_to_origin(
    distribution: StepDistribution<'_>,
    target: Target,
    shortfall: usize,
) -> ForecastPath {
    if target == Target::Value || shortfall == 0 {
        let StepDistribution { points, bounds, .. } = distribution;
        return ForecastPath { history: Vec::new(), points, bounds };
    }
    let rebase_path = |path: &mut [f64]| {
        let (unpublished, future) = path.split_at_mut(shortfall);
        let at_origin = unpublished[shortfall - 1];
        for (value, horizon) in future.iter_mut().zip(1_u32..) {
            *value = match target {
                Target::Average => {
                    *value + (*value - at_origin) * shortfall as f64 / f64::from(horizon)
                }
                Target::Change | Target::Value => *value - at_origin,
            };
        }
        unpublished.fill(f64::NAN);
    };
    distribution.convert(rebase_path, shortfall)
}
