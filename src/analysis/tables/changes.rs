//! `level_change.csv` and `level_change_forecasts.csv`: the errors of a change and of its level.
//!
//! The two have the same errors. Only their percentage errors differ, and the level's is small for
//! any model, so neither is reported alone.

use itertools::{Itertools, iproduct};
use serde::Serialize;

use crate::Result;
use crate::analysis::design::{AnalysisDesign, ModelGroup};
use crate::analysis::scoring::aggregates::ScoreAggregates;
use crate::backtest::TargetSeries;
use crate::data::{ColumnIndex, Period, Target};
use crate::models::Family;
use crate::numerics::statistics::moments::compute_mean;
use crate::store::{ForecastCell, ForecastReader, SeriesForecasts};

/// The number of pairs of series and horizon whose forecasts are listed for plots.
const MAX_PLOT_COUNT: usize = 4;
/// The number of latest forecasts in each plot.
const MAX_PLOTTED_FORECAST_COUNT: usize = 600;

#[derive(Serialize)]
pub(crate) struct LevelChangeRow<'a> {
    pub(crate) series: &'a str,
    pub(crate) horizon: usize,
    pub(crate) model: &'a str,
    family: Family,
    /// The `detail` of the fits, if it is the same for all.
    specification: Option<String>,
    forecasts: usize,
    pub(crate) change_rmse: f64,
    level_rmse: f64,
    change_mape: f64,
    level_mape: f64,
    /// The number of actual changes of zero, which have no percentage error.
    zero_changes: usize,
    seeds: usize,
    best_seed_rmse: f64,
    worst_seed_rmse: f64,
    /// The number of seeds with a lower RMSE than the benchmark's.
    seeds_ahead: usize,
}

/// One forecast of the plotted model's first seed.
#[derive(Serialize)]
pub(crate) struct LevelChangeForecastRow<'a> {
    pub(crate) series: &'a str,
    pub(crate) horizon: usize,
    pub(crate) model: &'a str,
    target: String,
    level: f64,
    level_forecast: f64,
    change: f64,
    change_forecast: f64,
    residual: f64,
}

/// Builds both tables for the sampled series. They are empty unless the target is a change.
pub(crate) fn build_rows<'a>(
    aggregates: &ScoreAggregates<'a>,
    forecasts: &ForecastReader,
    columns: &ColumnIndex<'_>,
) -> Result<(Vec<LevelChangeRow<'a>>, Vec<LevelChangeForecastRow<'a>>)> {
    let (design, study) = (&aggregates.design, aggregates.design.study);
    if study.target != Target::Change {
        return Ok(Default::default());
    }
    let sampled_indices = aggregates.iter_sampled().map(|series| series.index).collect_vec();
    let (mut error_rows, mut plots) = (Vec::new(), Vec::new());
    for block_index in 0..forecasts.count_blocks() {
        let block = forecasts.read_block(block_index)?;
        for series in block.iter().filter(|it| sampled_indices.contains(&it.series_index)) {
            let target = TargetSeries::new(study, &study.series[series.series_index], columns)?;
            let samples = (0..study.horizons.len())
                .map(|horizon_index| ChangeSample::new(design, series, &target, horizon_index));
            for sample in samples.filter(|sample| !sample.origin_indices.is_empty()) {
                error_rows.extend(design.iter_ranked().map(|(_, it)| sample.build_error_row(it)));
                if plots.len() < MAX_PLOT_COUNT {
                    plots.push(sample.build_forecast_rows());
                }
            }
        }
    }
    Ok((error_rows, plots.into_iter().flatten().collect()))
}

/// The common sample of one series at one horizon.
struct ChangeSample<'a, 'b> {
    design: &'b AnalysisDesign<'a>,
    forecasts: &'b SeriesForecasts,
    series_id: &'a str,
    horizon_index: usize,
    origin_indices: Vec<usize>,
    /// The level at each origin.
    origin_levels: Vec<f64>,
    /// The actual change from each origin to its target.
    changes: Vec<f64>,
}

impl<'a, 'b> ChangeSample<'a, 'b> {
    fn new(
        design: &'b AnalysisDesign<'a>,
        forecasts: &'b SeriesForecasts,
        target: &TargetSeries<'_>,
        horizon_index: usize,
    ) -> Self {
        let origin_indices = design.iter_common_origins(forecasts, horizon_index).collect_vec();
        let get_level =
            |&index: &usize| target.get_transformed().get_value(forecasts.origins[index]);
        let get_change = |&index: &usize| forecasts.get_cell(0, index, horizon_index).actual;
        Self {
            design,
            forecasts,
            series_id: &design.study.series[forecasts.series_index].id,
            horizon_index,
            origin_levels: origin_indices.iter().map(get_level).collect(),
            changes: origin_indices.iter().map(get_change).collect(),
            origin_indices,
        }
    }

    fn get_cell(&self, seed_index: usize, origin_index: usize) -> ForecastCell<'b> {
        self.forecasts.get_cell(seed_index, origin_index, self.horizon_index)
    }

    fn list_predictions(&self, seed_index: usize) -> Vec<f64> {
        self.origin_indices.iter().map(|&it| self.get_cell(seed_index, it).prediction).collect()
    }

    fn convert_to_levels(&self, changes: &[f64]) -> Vec<f64> {
        self.origin_levels.iter().zip(changes).map(|(level, change)| level + change).collect()
    }

    /// Applies `compute_error` to each seed's predicted changes, and averages the results.
    fn average_over_seeds(
        &self,
        model: &ModelGroup<'_>,
        compute_error: impl Fn(&[f64]) -> f64,
    ) -> f64 {
        let errors = model.seed_indices.iter().map(|&it| compute_error(&self.list_predictions(it)));
        compute_mean(&errors.collect_vec())
    }

    fn compute_rmse(&self, model: &ModelGroup<'_>) -> f64 {
        self.average_over_seeds(model, |changes| compute_mse(&self.changes, changes)).sqrt()
    }

    fn build_error_row(&self, model: &ModelGroup<'a>) -> LevelChangeRow<'a> {
        let levels = self.convert_to_levels(&self.changes);
        let compute_seed_rmse = |&it| compute_mse(&self.changes, &self.list_predictions(it)).sqrt();
        let seed_rmses = model.seed_indices.iter().map(compute_seed_rmse).collect_vec();
        let benchmark_rmse = self.compute_rmse(self.design.get_benchmark());
        let mut details = iproduct!(&model.seed_indices, &self.origin_indices)
            .map(|(&seed_index, &origin_index)| self.get_cell(seed_index, origin_index).detail);
        let [level_mse, level_mape] = [compute_mse, compute_mape].map(|compute_error| {
            self.average_over_seeds(model, |it| compute_error(&levels, &self.convert_to_levels(it)))
        });
        LevelChangeRow {
            series: self.series_id,
            horizon: self.design.study.horizons[self.horizon_index],
            model: model.name,
            family: model.family,
            specification: details.all_equal_value().ok().map(String::from),
            forecasts: self.origin_indices.len(),
            change_rmse: self.compute_rmse(model),
            level_rmse: level_mse.sqrt(),
            change_mape: self.average_over_seeds(model, |it| compute_mape(&self.changes, it)),
            level_mape,
            zero_changes: self.changes.iter().filter(|&&change| change == 0.0).count(),
            seeds: seed_rmses.len(),
            best_seed_rmse: seed_rmses.iter().copied().fold(f64::NAN, f64::min),
            worst_seed_rmse: seed_rmses.iter().copied().fold(f64::NAN, f64::max),
            seeds_ahead: seed_rmses.iter().filter(|&&rmse| rmse < benchmark_rmse).count(),
        }
    }

    /// Lists the forecasts of the best challenger, preferring any model to a naive rule.
    fn build_forecast_rows(&self) -> Vec<LevelChangeForecastRow<'a>> {
        let (design, study) = (self.design, self.design.study);
        let horizon = study.horizons[self.horizon_index];
        let challengers = design.iter_challengers().map(|(_, it)| it).filter(|it| it.is_ranked);
        let is_naive = |model: &ModelGroup<'_>| model.family == Family::Naive;
        let best = challengers.min_by(|a, b| {
            let by_rmse = self.compute_rmse(a).total_cmp(&self.compute_rmse(b));
            is_naive(a).cmp(&is_naive(b)).then(by_rmse)
        });
        let model = best.unwrap_or(design.get_benchmark());
        let predictions = self.list_predictions(model.seed_indices[0]);
        let build_row = |(index, &origin_index): (usize, &usize)| {
            let target = self.forecasts.origins[origin_index] + horizon as Period;
            LevelChangeForecastRow {
                series: self.series_id,
                horizon,
                model: model.name,
                target: study.frequency.format_start(target),
                level: self.origin_levels[index] + self.changes[index],
                level_forecast: self.origin_levels[index] + predictions[index],
                change: self.changes[index],
                change_forecast: predictions[index],
                residual: self.changes[index] - predictions[index],
            }
        };
        let origin_indices = self.origin_indices.iter().enumerate();
        origin_indices.tail(MAX_PLOTTED_FORECAST_COUNT).map(build_row).collect()
    }
}

fn compute_mse(actuals: &[f64], predictions: &[f64]) -> f64 {
    compute_mean(&actuals.iter().zip(predictions).map(|(a, p)| (a - p).powi(2)).collect_vec())
}

/// Computes the mean absolute error relative to the actual, over the non-zero actuals.
fn compute_mape(actuals: &[f64], predictions: &[f64]) -> f64 {
    let pairs = actuals.iter().zip(predictions).filter(|&(&actual, _)| actual != 0.0);
    compute_mean(&pairs.map(|(a, p)| ((a - p) / a).abs()).collect_vec())
}
