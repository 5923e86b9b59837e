//! The distribution of one forecast, and its intervals.

use crate::numerics::statistics::conformal::get_min_error_count;
use crate::numerics::statistics::predictive::{PredictiveDistribution, compute_pinball_loss};

/// The values that an outcome can take, judging by the history at its origin.
#[derive(Clone, Copy, Debug)]
pub(super) struct Support {
    /// Negative infinity if there is none.
    pub(super) lower_bound: f64,
    /// Whether outcomes are counts that are small enough for rounding to matter.
    pub(super) is_count: bool,
}

/// The predictive distribution of one forecast.
#[derive(Clone, Copy, Debug)]
pub(crate) struct CalibratedDistribution {
    pub(crate) marginal: PredictiveDistribution,
    prediction: f64,
    is_count: bool,
    /// The number of independent past errors that it is calibrated on; NaN if it is not calibrated.
    error_count: f64,
}

impl CalibratedDistribution {
    pub(super) fn new(
        marginal: PredictiveDistribution,
        prediction: f64,
        support: Support,
        error_count: f64,
    ) -> Self {
        let marginal = marginal.censor_below(support.lower_bound);
        Self { marginal, prediction, is_count: support.is_count, error_count }
    }

    /// Returns the central interval with a coverage of `level` percent. The bounds of a count are
    /// rounded. A calibrated interval is then widened, if necessary, to contain the prediction.
    pub(crate) fn get_interval(&self, level: u8) -> PredictionInterval {
        let [low, high] = list_bound_probabilities(level).map(|it| self.marginal.get_quantile(it));
        let [low, high] = if self.is_count { [low.round(), high.round()] } else { [low, high] };
        let bounds = match self.error_count.is_nan() {
            true => [low, high],
            false => [low.min(self.prediction), high.max(self.prediction)],
        };
        let has_too_few_errors = self.error_count < get_min_error_count(level) as f64;
        PredictionInterval { level, bounds, has_too_few_errors }
    }
}

fn list_bound_probabilities(level: u8) -> [f64; 2] {
    [100 - level, 100 + level].map(|percent| f64::from(percent) / 200.0)
}

/// The prediction interval of one forecast at one coverage level.
#[derive(Clone, Copy, Debug)]
pub struct PredictionInterval {
    level: u8,
    bounds: [f64; 2],
    has_too_few_errors: bool,
}

impl PredictionInterval {
    /// The interval of `distribution` at `level`, which has NaN bounds if that is `None`.
    pub(crate) fn new(distribution: Option<&CalibratedDistribution>, level: u8) -> Self {
        let absent = Self { level, bounds: [f64::NAN; 2], has_too_few_errors: false };
        distribution.map_or(absent, |distribution| distribution.get_interval(level))
    }

    /// The nominal coverage, in percent.
    pub fn level(self) -> u8 {
        self.level
    }

    /// The lower and upper bound. They are NaN without a prediction, and in a study of points only.
    pub fn get_bounds(self) -> [f64; 2] {
        self.bounds
    }

    /// Whether too few errors were published by the origin to establish this coverage, so that the
    /// bounds rest mostly on the model's own distribution or on the history.
    pub fn has_too_few_errors(self) -> bool {
        self.has_too_few_errors
    }

    pub(crate) fn contains(self, actual: f64) -> bool {
        (self.bounds[0]..=self.bounds[1]).contains(&actual)
    }

    /// Computes the mean pinball loss of the two bounds.
    pub(crate) fn compute_pinball_loss(self, actual: f64) -> f64 {
        let bounds = self.bounds.into_iter().zip(list_bound_probabilities(self.level));
        bounds.map(|(bound, it)| compute_pinball_loss(bound, it, actual)).sum::<f64>() / 2.0
    }

    /// Computes the interval score: the width, plus 2 / α times the distance of `actual` outside.
    pub(crate) fn compute_interval_score(self, actual: f64) -> f64 {
        self.compute_pinball_loss(actual) * 400.0 / f64::from(100 - self.level)
    }
}
