//! The [`Metric`] trait and the registry of accuracy metrics.
//!
//! To add a metric, implement the trait and add its name to `register_metrics!`. It is then summed
//! in the scoring pass, and its column appears in `leaderboard.csv`, `horizons.csv` and
//! `graveyard.csv`.

use std::ops::{Add, Mul};

use serde::{Serialize, Serializer};

use crate::store::ForecastCell;

register_metrics! {
    /// The mean absolute scaled error.
    Mase,
    /// The mean absolute error, in the units of the series.
    Mae,
    /// The root mean squared error, in the units of the series.
    Rmse,
    /// The root mean square of the scaled errors, for series in different units.
    ScaledRmse,
    /// The root mean squared scaled error: each error is divided by the series' RMSSE scale.
    Rmsse,
    /// The mean of the prediction minus the actual, in the units of the series.
    Bias,
    /// The sum of absolute errors, in percent of the sum of absolute actuals.
    Wape,
    /// The symmetric mean absolute percentage error, from 0 to 200.
    Smape,
    /// The mean absolute percentage error. It is undefined if any actual is zero.
    Mape,
    /// The mean continuous ranked probability score, divided by the MASE scale. It is computed here
    /// only if models are ranked by it.
    Crps,
}

/// An accuracy metric of the form `convert_to_score(Σ loss / Σ weight)`.
trait Metric {
    /// The name in headings and in `overview.csv`.
    const NAME: &'static str;
    /// The column in the accuracy tables; `None` if the metric appears only as `score`.
    const COLUMN: Option<&'static str>;
    /// The weight of a forecast in the denominator; `None` gives every forecast weight 1.
    const COMPUTE_WEIGHT: Option<fn(ScoredForecast) -> f64> = None;
    /// Whether two forecasts of one actual have the same loss if their errors have the same size.
    const DEPENDS_ONLY_ON_ERROR_SIZE: bool = true;

    /// Computes the contribution of one forecast to the numerator.
    fn compute_loss(forecast: ScoredForecast) -> f64;

    /// Converts a mean loss to a score, or a ratio of losses to a ratio of scores.
    fn convert_to_score(mean_loss: f64) -> f64 {
        mean_loss
    }
}

struct Mase;

impl Metric for Mase {
    const NAME: &'static str = "MASE";
    const COLUMN: Option<&'static str> = Some("mase");

    fn compute_loss(forecast: ScoredForecast) -> f64 {
        forecast.scaled_error
    }
}

struct Mae;

impl Metric for Mae {
    const NAME: &'static str = "MAE";
    const COLUMN: Option<&'static str> = Some("mae");

    fn compute_loss(forecast: ScoredForecast) -> f64 {
        forecast.compute_error().abs()
    }
}

struct Rmse;

impl Metric for Rmse {
    const NAME: &'static str = "RMSE";
    const COLUMN: Option<&'static str> = Some("rmse");

    fn compute_loss(forecast: ScoredForecast) -> f64 {
        forecast.compute_error().powi(2)
    }

    fn convert_to_score(mean_loss: f64) -> f64 {
        mean_loss.sqrt()
    }
}

struct ScaledRmse;

impl Metric for ScaledRmse {
    const NAME: &'static str = "scaled RMSE";
    const COLUMN: Option<&'static str> = None;

    fn compute_loss(forecast: ScoredForecast) -> f64 {
        forecast.scaled_error.powi(2)
    }

    fn convert_to_score(mean_loss: f64) -> f64 {
        mean_loss.sqrt()
    }
}

struct Rmsse;

impl Metric for Rmsse {
    const NAME: &'static str = "RMSSE";
    const COLUMN: Option<&'static str> = Some("rmsse");

    fn compute_loss(forecast: ScoredForecast) -> f64 {
        mark_undefined((forecast.compute_error() / forecast.rms_scale).powi(2))
    }

    fn convert_to_score(mean_loss: f64) -> f64 {
        discard_undefined(mean_loss).sqrt()
    }
}

struct Bias;

impl Metric for Bias {
    const NAME: &'static str = "bias";
    const COLUMN: Option<&'static str> = Some("bias");
    const DEPENDS_ONLY_ON_ERROR_SIZE: bool = false;

    fn compute_loss(forecast: ScoredForecast) -> f64 {
        forecast.prediction - forecast.actual
    }
}

struct Wape;

impl Metric for Wape {
    const NAME: &'static str = "WAPE";
    const COLUMN: Option<&'static str> = Some("wape");
    const COMPUTE_WEIGHT: Option<fn(ScoredForecast) -> f64> = Some(|it| it.actual.abs());

    fn compute_loss(forecast: ScoredForecast) -> f64 {
        100.0 * forecast.compute_error().abs()
    }

    fn convert_to_score(mean_loss: f64) -> f64 {
        discard_undefined(mean_loss)
    }
}

struct Smape;

impl Metric for Smape {
    const NAME: &'static str = "sMAPE";
    const COLUMN: Option<&'static str> = Some("smape");
    const DEPENDS_ONLY_ON_ERROR_SIZE: bool = false;

    /// An exact forecast of zero has no error.
    fn compute_loss(forecast: ScoredForecast) -> f64 {
        let magnitude = forecast.actual.abs() + forecast.prediction.abs();
        if magnitude > 0.0 { 200.0 * forecast.compute_error().abs() / magnitude } else { 0.0 }
    }
}

struct Mape;

impl Metric for Mape {
    const NAME: &'static str = "MAPE";
    const COLUMN: Option<&'static str> = Some("mape");

    fn compute_loss(forecast: ScoredForecast) -> f64 {
        mark_undefined(100.0 * (forecast.compute_error() / forecast.actual).abs())
    }

    fn convert_to_score(mean_loss: f64) -> f64 {
        discard_undefined(mean_loss)
    }
}

struct Crps;

impl Metric for Crps {
    const NAME: &'static str = "scaled CRPS";
    const COLUMN: Option<&'static str> = None;
    const DEPENDS_ONLY_ON_ERROR_SIZE: bool = false;

    fn compute_loss(forecast: ScoredForecast) -> f64 {
        mark_undefined(forecast.scaled_crps)
    }

    fn convert_to_score(mean_loss: f64) -> f64 {
        discard_undefined(mean_loss)
    }
}

/// Represents an undefined loss by infinity, which persists in sums and, unlike NaN, equals itself.
fn mark_undefined(loss: f64) -> f64 {
    if loss.is_nan() { f64::INFINITY } else { loss }
}

/// Converts the mean of losses of which one was undefined to NaN.
fn discard_undefined(mean_loss: f64) -> f64 {
    if mean_loss.is_finite() { mean_loss } else { f64::NAN }
}

/// Defines `MetricId`, whose methods dispatch statically so that the scoring loop inlines them.
macro_rules! register_metrics {
    ($($(#[$doc:meta])* $metric:ident,)+) => {
        /// A registered accuracy metric.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        #[non_exhaustive]
        pub enum MetricId {
            $($(#[$doc])* $metric,)+
        }

        const WEIGHT_FUNCTIONS: [Option<fn(ScoredForecast) -> f64>; METRIC_COUNT] =
            [$($metric::COMPUTE_WEIGHT,)+];
        const DEPENDS_ONLY_ON_ERROR_SIZE: [bool; METRIC_COUNT] =
            [$($metric::DEPENDS_ONLY_ON_ERROR_SIZE,)+];
        pub(crate) const METRIC_COUNT: usize = [$(MetricId::$metric,)+].len();

        impl MetricId {
            /// Every metric, in column order.
            pub(crate) const ALL: [Self; METRIC_COUNT] = [$(Self::$metric,)+];

            fn get_name(self) -> &'static str {
                match self { $(Self::$metric => $metric::NAME,)+ }
            }

            pub(crate) fn get_column(self) -> Option<&'static str> {
                match self { $(Self::$metric => $metric::COLUMN,)+ }
            }

            pub(crate) fn compute_loss(self, forecast: ScoredForecast) -> f64 {
                match self { $(Self::$metric => $metric::compute_loss(forecast),)+ }
            }

            /// Converts a mean loss to a score, or a ratio of losses to a ratio of scores.
            pub(crate) fn convert_to_score(self, mean_loss: f64) -> f64 {
                match self { $(Self::$metric => $metric::convert_to_score(mean_loss),)+ }
            }
        }
    };
}
use register_metrics;

impl std::fmt::Display for MetricId {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str(self.get_name())
    }
}

impl Serialize for MetricId {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.get_name())
    }
}

/// The input of a metric: a forecast that has an actual and a MASE scale.
#[derive(Clone, Copy, Debug)]
pub(crate) struct ScoredForecast {
    pub(crate) prediction: f64,
    pub(crate) actual: f64,
    /// The absolute error divided by the MASE scale.
    pub(crate) scaled_error: f64,
    pub(crate) rms_scale: f64,
    /// The CRPS divided by the MASE scale; NaN if it is not computed.
    pub(crate) scaled_crps: f64,
}

impl ScoredForecast {
    /// A forecast without a distribution, of a series with these MASE and RMSSE scales.
    pub(crate) fn new(prediction: f64, actual: f64, [scale, rms_scale]: [f64; 2]) -> Self {
        let scaled_error = (actual - prediction).abs() / scale;
        Self { prediction, actual, scaled_error, rms_scale, scaled_crps: f64::NAN }
    }

    fn compute_error(self) -> f64 {
        self.actual - self.prediction
    }
}

impl From<ForecastCell<'_>> for ScoredForecast {
    fn from(cell: ForecastCell<'_>) -> Self {
        let ForecastCell { prediction, actual, scaled_error, rms_scale, .. } = cell;
        Self { prediction, actual, scaled_error, rms_scale, scaled_crps: f64::NAN }
    }
}

/// The index in [`Losses`] of the weight of the metric at `metric_index`. Only weighted metrics
/// store one, since the analysis holds losses for every series, model and horizon.
const fn get_weight_index(metric_index: usize) -> usize {
    match metric_index.checked_sub(1) {
        None => METRIC_COUNT,
        Some(previous) => {
            get_weight_index(previous) + WEIGHT_FUNCTIONS[previous].is_some() as usize
        }
    }
}

const TERM_COUNT: usize = get_weight_index(METRIC_COUNT);

/// The loss of each metric followed by the weights, for one forecast or summed over several.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Losses([f64; TERM_COUNT]);

impl Losses {
    pub(crate) fn from_forecast(forecast: impl Into<ScoredForecast>) -> Self {
        let forecast = forecast.into();
        let losses = MetricId::ALL.map(|metric| metric.compute_loss(forecast));
        let mut terms = [0.0; TERM_COUNT];
        terms[..METRIC_COUNT].copy_from_slice(&losses);
        let weight_functions = WEIGHT_FUNCTIONS.into_iter().flatten();
        for (weight, compute_weight) in terms[METRIC_COUNT..].iter_mut().zip(weight_functions) {
            *weight = compute_weight(forecast);
        }
        Self(terms)
    }

    /// Takes from `other` the losses that depend only on the size of the error.
    pub(crate) fn adopt_error_size(mut self, other: Self) -> Self {
        for index in (0..METRIC_COUNT).filter(|&index| DEPENDS_ONLY_ON_ERROR_SIZE[index]) {
            self.0[index] = other.0[index];
        }
        self
    }

    pub(crate) fn get_loss(self, metric: MetricId) -> f64 {
        self.0[metric as usize]
    }

    /// Computes `metric` from the losses summed over `forecast_count` forecasts.
    pub(crate) fn compute_score(self, metric: MetricId, forecast_count: f64) -> f64 {
        let weight = match WEIGHT_FUNCTIONS[metric as usize] {
            Some(_) => self.0[get_weight_index(metric as usize)],
            None => forecast_count,
        };
        metric.convert_to_score(self.get_loss(metric) / weight)
    }
}

impl Add for Losses {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self(std::array::from_fn(|index| self.0[index] + other.0[index]))
    }
}

impl Mul<f64> for Losses {
    type Output = Self;

    fn mul(self, factor: f64) -> Self {
        Self(self.0.map(|term| term * factor))
    }
}

#[cfg(test)]
mod tests {
    use itertools::Itertools;

    use super::*;

    #[test]
    fn scores_of_two_forecasts_equal_their_definitions() {
        let [first, second] = [(9.0, 10.0), (27.0, 20.0)].map(|(prediction, actual)| {
            Losses::from_forecast(ScoredForecast::new(prediction, actual, [2.0, 4.0]))
        });
        let compute_score = |metric| (first + second).compute_score(metric, 2.0);
        assert_eq!(compute_score(MetricId::Mase), 2.0);
        assert_eq!(compute_score(MetricId::Mae), 4.0);
        assert_eq!(compute_score(MetricId::Rmse), 5.0);
        assert_eq!(compute_score(MetricId::ScaledRmse), 2.5);
        assert_eq!(compute_score(MetricId::Rmsse), 1.25);
        assert_eq!(compute_score(MetricId::Bias), 3.0);
        assert_eq!(compute_score(MetricId::Wape), 800.0 / 30.0);
        assert_eq!(compute_score(MetricId::Mape), 22.5);
        assert_eq!(compute_score(MetricId::Smape), (200.0 / 19.0 + 1400.0 / 47.0) / 2.0);
    }

    #[test]
    fn percentage_errors_with_a_zero_denominator_are_undefined_except_an_exact_smape() {
        let [exact, inexact, other] =
            [(0.0, 0.0), (1.0, 0.0), (4.0, 4.0)].map(|(prediction, actual)| {
                Losses::from_forecast(ScoredForecast::new(prediction, actual, [1.0; 2]))
            });
        assert_eq!((exact + inexact).compute_score(MetricId::Smape, 2.0), 100.0);
        assert!((exact + inexact).compute_score(MetricId::Wape, 2.0).is_nan());
        assert!((exact + other).compute_score(MetricId::Mape, 2.0).is_nan());
        assert_eq!((inexact + other).compute_score(MetricId::Wape, 2.0), 25.0);
    }

    #[test]
    fn registered_names_and_columns_are_unique() {
        assert!(MetricId::ALL.into_iter().map(MetricId::get_name).all_unique());
        assert!(MetricId::ALL.into_iter().filter_map(MetricId::get_column).all_unique());
    }
}
