//! The distributions of one model's backtest forecasts of one series.

use super::distribution::{CalibratedDistribution, PredictionInterval, Support};
use super::nominal::NominalScale;
use super::series::SeriesRecord;
use crate::data::Period;
use crate::models::Quantiles;
use crate::numerics::statistics::conformal::{GridPosition, ScorePool};
use crate::numerics::statistics::predictive::PredictiveDistribution;
use crate::study::DistributionMode;

/// The inputs of one forecast's distribution.
pub(super) struct ForecastState {
    pub(super) prediction: f64,
    /// The model's own quantiles, minus `prediction`.
    pub(super) quantile_offsets: Option<Quantiles>,
    pub(super) scale: NominalScale,
    /// The series' factor on `scale`.
    pub(super) ratio: f64,
    pub(super) support: Support,
    /// The origin, on the time axis that all series share.
    pub(super) time: Period,
    pub(super) position: GridPosition,
}

impl ForecastState {
    /// Returns `None` if the distribution overflows.
    pub(super) fn build_distribution(
        &self,
        mode: DistributionMode,
        pool: &ScorePool,
    ) -> Option<CalibratedDistribution> {
        let (marginal, error_count) = match (mode, &self.quantile_offsets) {
            (DistributionMode::Model, Some(offsets)) => {
                (PredictiveDistribution::from_offsets(self.prediction, offsets), f64::NAN)
            }
            _ => {
                let (scores, error_count) = pool.get_quantiles(self.time, self.position);
                let knots = scores.map(|score| self.scale.restore(score * self.ratio));
                (PredictiveDistribution(knots), error_count)
            }
        };
        let [first, .., last] = marginal.0;
        (last - first).is_finite().then(|| {
            CalibratedDistribution::new(marginal, self.prediction, self.support, error_count)
        })
    }
}

/// The calibration of one model on one series.
pub(crate) struct ModelCalibration<'a> {
    pub(super) mode: DistributionMode,
    pub(super) model_index: usize,
    pub(super) record: &'a SeriesRecord<'a>,
    pub(super) pool: &'a ScorePool,
    /// By horizon index.
    pub(super) positions: &'a [GridPosition],
    /// [`TrackedErrors::scales`](super::series::TrackedErrors::scales).
    pub(super) scales: Vec<Option<(NominalScale, f64)>>,
}

impl ModelCalibration<'_> {
    /// Returns the distribution of a forecast; `None` if there is no prediction.
    pub(crate) fn get_distribution(
        &self,
        origin_index: usize,
        horizon_index: usize,
    ) -> Option<CalibratedDistribution> {
        let &Self { mode, model_index, record, .. } = self;
        let (scale, ratio) = self.scales[origin_index * self.positions.len() + horizon_index]?;
        let forecasts = record.forecasts;
        let get_offsets =
            || forecasts.get_quantile_offsets(model_index, origin_index, horizon_index);
        let state = ForecastState {
            prediction: forecasts.get_prediction(model_index, origin_index, horizon_index),
            quantile_offsets: (mode == DistributionMode::Model).then(get_offsets).flatten(),
            scale,
            ratio,
            support: record.states[origin_index].as_ref()?.support,
            time: forecasts.origins[origin_index] + record.time_offset,
            position: self.positions[horizon_index],
        };
        state.build_distribution(mode, self.pool)
    }

    /// Yields the lower and upper bound at each of `levels` in turn. They are NaN if `calibration`
    /// is `None`, or if there is no prediction.
    pub(crate) fn iter_bounds(
        calibration: Option<&Self>,
        (origin_index, horizon_index): (usize, usize),
        levels: &[u8],
    ) -> impl Iterator<Item = f64> {
        let distribution =
            calibration.and_then(|it| it.get_distribution(origin_index, horizon_index));
        levels.iter().flat_map(move |&level| {
            PredictionInterval::new(distribution.as_ref(), level).get_bounds()
        })
    }
}
