//! The backtest accuracy of one model on one series, which accompanies its forecast.

use itertools::Itertools;

use super::calibration::SeriesCalibration;
use super::design::AnalysisDesign;
use super::metric::{Losses, MetricId, ScoredForecast};
use super::options::Options;
use super::scoring::accuracy::{Accuracy, LossSums};
use super::scoring::coverage::IntervalSums;
use super::scoring::crps::list_scaled_crps;
use super::status::is_scored;
use crate::Result;
use crate::backtest::TargetSeries;
use crate::store::SeriesForecasts;
use crate::study::{Loss, Study};

/// The backtest results of a model on one series at one horizon.
#[derive(Clone, Debug)]
pub struct TrackRecord {
    /// The accuracy on the cells that the benchmark also forecast.
    pub accuracy: Accuracy,
    /// The relative reduction of the benchmark's MAE, RMSE or CRPS, according to the loss.
    pub improvement: f64,
    /// The share of intervals that contained the actual, by level; NaN if there were none.
    pub coverage: Vec<f64>,
}

/// Measures track records with the benchmark, loss and dates of an analysis.
pub(crate) struct TrackRecorder<'a>(AnalysisDesign<'a>);

impl<'a> TrackRecorder<'a> {
    pub(crate) fn new(study: &'a Study, options: &Options) -> Result<Self> {
        AnalysisDesign::new(study, options).map(Self)
    }

    /// Measures the record of the study's model at `seed_index` at each horizon, with intervals at
    /// `levels`. Under the loss `crps`, `calibration` must include the benchmark.
    pub(crate) fn measure_records(
        &self,
        calibration: &SeriesCalibration<'_>,
        target: &TargetSeries<'_>,
        forecasts: &SeriesForecasts,
        seed_index: usize,
        levels: &[u8],
    ) -> Vec<TrackRecord> {
        let (design, horizon_count) = (&self.0, self.0.study.horizons.len());
        let seed_indices = [seed_index, self.get_benchmark_index()];
        let scaled_crps = (design.loss == Loss::Crps).then(|| {
            seed_indices.map(|index| list_scaled_crps(calibration, target, forecasts, index))
        });
        let model = calibration.calibrate_model(seed_index);
        let measure_record = |horizon_index: usize| {
            let mut loss_sums = LossSums::default();
            let mut interval_sums = vec![IntervalSums::default(); levels.len()];
            for origin_index in 0..forecasts.origins.len() {
                let cells = seed_indices
                    .map(|index| forecasts.get_cell(index, origin_index, horizon_index));
                if !design.includes_cell(forecasts, origin_index, horizon_index)
                    || !cells.into_iter().all(is_scored)
                {
                    continue;
                }
                let (actual, cell_index) =
                    (cells[0].actual, origin_index * horizon_count + horizon_index);
                let [own, benchmark] = [0, 1].map(|index| {
                    let scaled_crps =
                        scaled_crps.as_ref().map_or(f64::NAN, |it| it[index][cell_index]);
                    Losses::from_forecast(ScoredForecast { scaled_crps, ..cells[index].into() })
                });
                loss_sums += LossSums::from_cell(own, benchmark, actual, design.loss);
                if let Some(distribution) =
                    model.as_ref().and_then(|it| it.get_distribution(origin_index, horizon_index))
                {
                    for (sums, &level) in interval_sums.iter_mut().zip(levels) {
                        sums.add_interval(distribution.get_interval(level), actual, 1.0);
                    }
                }
            }
            TrackRecord {
                accuracy: Accuracy::from_series_sums(MetricId::Mase, &[loss_sums]),
                improvement: loss_sums.compute_improvement(design.loss),
                coverage: interval_sums.into_iter().map(IntervalSums::compute_coverage).collect(),
            }
        };
        (0..horizon_count).map(measure_record).collect()
    }

    /// Lists the study's models that must be calibrated for the records of `seed_indices`.
    pub(crate) fn list_calibrated_models(&self, seed_indices: &[usize]) -> Vec<usize> {
        let benchmark = (self.0.loss == Loss::Crps).then(|| self.get_benchmark_index());
        seed_indices.iter().copied().chain(benchmark).unique().collect()
    }

    fn get_benchmark_index(&self) -> usize {
        self.0.get_benchmark().seed_indices[0]
    }
}
