//! `level_errors.csv`: the size of the leading model's errors in the data's own units.

use std::collections::{BTreeMap, BTreeSet};

use itertools::{Itertools, izip};
use serde::Serialize;

use super::leaderboard::Leaderboard;
use crate::Result;
use crate::analysis::design::AnalysisDesign;
use crate::analysis::scoring::aggregates::ScoreAggregates;
use crate::analysis::series_pass::{Projection, map_each_series};
use crate::backtest::TargetSeries;
use crate::data::ColumnIndex;
use crate::store::{ForecastReader, FutureForecast, SeriesForecasts};

#[derive(Clone, Serialize)]
pub(crate) struct LevelErrorRow<'a> {
    pub(crate) series: &'a str,
    pub(crate) model: &'a str,
    /// `None` for all horizons together.
    pub(crate) horizon: Option<usize>,
    forecasts: usize,
    /// In the scored units.
    pub(crate) mae: f64,
    pub(crate) level_mae: f64,
    pub(crate) level_wape: f64,
}

#[derive(Clone, Copy, Default)]
struct ErrorSums {
    count: usize,
    scored_error: f64,
    level_count: usize,
    level_error: f64,
    /// The sums of the positive actuals, and of the magnitudes of the negative ones.
    level_magnitudes: [f64; 2],
}

impl ErrorSums {
    fn add_forecast(&mut self, scored_error: f64, level: f64, level_actual: f64) {
        self.count += 1;
        self.scored_error += scored_error.abs();
        if (level - level_actual).is_finite() {
            self.level_count += 1;
            self.level_error += (level - level_actual).abs();
            self.level_magnitudes[usize::from(level_actual < 0.0)] += level_actual.abs();
        }
    }

    /// A percentage of values of both signs would depend on an arbitrary zero, so it is NaN.
    fn compute_wape(&self) -> f64 {
        match self.level_magnitudes {
            [0.0, total] | [total, 0.0] if total > 0.0 => 100.0 * self.level_error / total,
            _ => f64::NAN,
        }
    }
}

/// Builds the rows of the leader and the benchmark on the sampled series, and those of the series
/// and models of `future_forecasts`.
pub(crate) fn build_rows<'a>(
    aggregates: &ScoreAggregates<'a>,
    leaderboard: &Leaderboard,
    future_forecasts: &[FutureForecast],
    forecasts: &ForecastReader,
    columns: &ColumnIndex<'_>,
) -> Result<Vec<LevelErrorRow<'a>>> {
    let (design, study) = (&aggregates.design, aggregates.design.study);
    let names = leaderboard.iter_ranked().take(1).map(|row| &row.model);
    let names = names.chain([&leaderboard.benchmark]);
    let main_seeds: BTreeSet<_> = names.map(|name| study.find_model_index(name)).try_collect()?;
    let mut seeds_by_series: BTreeMap<_, _> =
        aggregates.iter_sampled().map(|series| (series.index, main_seeds.clone())).collect();
    for forecast in future_forecasts {
        let seeds = seeds_by_series.entry(forecast.series_index).or_insert(main_seeds.clone());
        seeds.insert(forecast.model_index);
    }
    let build_series_rows = |series: &SeriesForecasts| {
        let Some(seeds) = seeds_by_series.get(&series.series_index) else { return Ok(Vec::new()) };
        let target = TargetSeries::new(study, &study.series[series.series_index], columns)?;
        Ok(seeds.iter().flat_map(|&it| build_model_rows(design, &target, series, it)).collect())
    };
    let mut rows = Vec::new();
    map_each_series(forecasts, Projection::Points, build_series_rows, |series_rows| {
        rows.extend(series_rows)
    })?;
    Ok(rows)
}

fn build_model_rows<'a>(
    design: &AnalysisDesign<'a>,
    target: &TargetSeries<'_>,
    series: &SeriesForecasts,
    seed_index: usize,
) -> Vec<LevelErrorRow<'a>> {
    let (study, horizons) = (design.study, &design.study.horizons);
    let (mut total, mut by_horizon) =
        (ErrorSums::default(), vec![ErrorSums::default(); horizons.len()]);
    for (origin_index, &origin) in series.origins.iter().enumerate() {
        let cells = (0..horizons.len()).map(|it| series.get_cell(seed_index, origin_index, it));
        let predictions = cells.clone().map(|cell| cell.prediction).collect_vec();
        let levels = target.convert_to_levels(origin, &predictions);
        for (horizon_index, cell, level) in izip!(0.., cells, levels) {
            let error = cell.prediction - cell.actual;
            if error.is_finite() && design.is_common(series, origin_index, horizon_index) {
                let level_actual = target.get_level_actual(origin, horizons[horizon_index]);
                total.add_forecast(error, level, level_actual);
                by_horizon[horizon_index].add_forecast(error, level, level_actual);
            }
        }
    }
    // A mean over only some horizons would understate the error.
    if by_horizon.iter().any(|sums| sums.count > 0 && sums.level_count == 0) {
        total.level_error = f64::NAN;
    }
    let scopes = horizons.iter().copied().map(Some).zip(by_horizon);
    let scopes = [(None, total)].into_iter().chain(scopes).filter(|(_, sums)| sums.count > 0);
    let rows = scopes.map(|(horizon, sums)| LevelErrorRow {
        series: &study.series[series.series_index].id,
        model: &study.models[seed_index].name,
        horizon,
        forecasts: sums.count,
        mae: sums.scored_error / sums.count as f64,
        level_mae: sums.level_error / sums.level_count as f64,
        level_wape: sums.compute_wape(),
    });
    rows.collect()
}
