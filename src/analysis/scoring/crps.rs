//! The CRPS of each forecast, as the loss by which models are ranked.

use itertools::iproduct;

use crate::analysis::calibration::SeriesCalibration;
use crate::backtest::TargetSeries;
use crate::store::SeriesForecasts;

/// Lists the CRPS of the study's model at `seed_index` divided by the MASE scale, by origin index
/// and then horizon index. A forecast without a distribution has that of its point.
pub(crate) fn list_scaled_crps(
    calibration: &SeriesCalibration<'_>,
    target: &TargetSeries<'_>,
    forecasts: &SeriesForecasts,
    seed_index: usize,
) -> Vec<f64> {
    let (model, scale) = (calibration.calibrate_model(seed_index), target.compute_scale());
    let cells = iproduct!(0..forecasts.origins.len(), 0..target.study.horizons.len());
    let losses = cells.map(|(origin_index, horizon_index)| {
        let cell = forecasts.get_cell(seed_index, origin_index, horizon_index);
        let distribution =
            model.as_ref().and_then(|it| it.get_distribution(origin_index, horizon_index));
        let losses = distribution.zip(scale);
        losses
            .map_or(cell.scaled_error, |(it, scale)| it.marginal.compute_crps(cell.actual) / scale)
    });
    losses.collect()
}
