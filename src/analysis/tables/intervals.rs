//! `intervals.csv`, `distributions.csv` and `pit.csv`: the scores of the predictive distributions.

use std::ops::AddAssign;

use itertools::{Itertools, iproduct};
use serde::Serialize;

use super::leaderboard::Leaderboard;
use super::writer::Applicable;
use crate::Result;
use crate::analysis::calibration::Calibration;
use crate::analysis::design::AnalysisDesign;
use crate::analysis::scoring::coverage::{
    DistributionScores, DistributionSums, IntervalSums, PIT_BIN_COUNT,
};
use crate::analysis::scoring::totals::add_elementwise;
use crate::analysis::series_pass::{Projection, map_each_series};
use crate::analysis::status::is_scored;
use crate::backtest::TargetSeries;
use crate::data::ColumnIndex;
use crate::models::Family;
use crate::numerics::statistics::conformal::get_min_error_count;
use crate::store::{ForecastReader, SeriesForecasts};
use crate::study::DistributionMode;

#[derive(Serialize)]
pub(crate) struct IntervalsRow<'a> {
    pub(crate) level: u8,
    pub(crate) horizon: Option<usize>,
    pub(crate) model: &'a str,
    family: Family,
    errors_needed: usize,
    pub(crate) intervals: u64,
    pub(crate) too_few_errors: u64,
    pub(crate) coverage: f64,
    width: f64,
    pinball: f64,
    msis: f64,
}

#[derive(Serialize)]
pub(crate) struct DistributionsRow<'a> {
    horizon: Option<usize>,
    model: &'a str,
    family: Family,
    forecasts: u64,
    #[serde(flatten)]
    scores: DistributionScores,
}

#[derive(Clone, Serialize)]
pub(crate) struct PitRow<'a> {
    horizon: Option<usize>,
    model: &'a str,
    from: f64,
    to: f64,
    share: f64,
}

/// The sums of every model's distributions on the common sample.
pub(crate) struct DistributionTotals<'a, 'b> {
    design: &'b AnalysisDesign<'a>,
    levels: &'b [u8],
    /// By model index, then horizon index.
    distributions: Vec<DistributionSums>,
    /// By model index, then horizon index, then level.
    intervals: Vec<IntervalSums>,
}

impl<'a, 'b> DistributionTotals<'a, 'b> {
    pub(crate) fn compute(
        design: &'b AnalysisDesign<'a>,
        forecasts: &ForecastReader,
        columns: &ColumnIndex<'_>,
        levels: &'b [u8],
    ) -> Result<Applicable<Self>> {
        if design.study.distribution == DistributionMode::None {
            return Ok(Err("the study asks for points only".into()));
        }
        let (study, calibration) =
            (design.study, Calibration::from_all_models(forecasts, columns)?);
        let sum_series = |series: &SeriesForecasts| {
            let target = TargetSeries::new(study, &study.series[series.series_index], columns)?;
            let mut totals = Self::new(design, levels);
            totals.add_series(&calibration, &target, series);
            Ok(totals)
        };
        let mut totals = Self::new(design, levels);
        map_each_series(forecasts, Projection::Distributions, sum_series, |series_totals| {
            add_elementwise(&mut totals.distributions, &series_totals.distributions);
            add_elementwise(&mut totals.intervals, &series_totals.intervals);
        })?;
        Ok(Ok(totals))
    }

    fn new(design: &'b AnalysisDesign<'a>, levels: &'b [u8]) -> Self {
        let row_count = design.models.len() * design.study.horizons.len();
        let distributions = vec![DistributionSums::default(); row_count];
        let intervals = vec![IntervalSums::default(); row_count * levels.len()];
        Self { design, levels, distributions, intervals }
    }

    fn add_series(
        &mut self,
        calibration: &Calibration<'_>,
        target: &TargetSeries<'_>,
        forecasts: &SeriesForecasts,
    ) {
        let (design, horizon_count) = (self.design, self.design.study.horizons.len());
        let calibration = calibration.prepare_series(target, Some(forecasts));
        let scale = target.compute_scale().unwrap_or(f64::NAN);
        let cells = iproduct!(0..forecasts.origins.len(), 0..horizon_count);
        let cells = cells.filter(|cell| design.is_common(forecasts, cell.0, cell.1)).collect_vec();
        for (model_index, model) in design.models.iter().enumerate() {
            for &seed_index in &model.seed_indices {
                let Some(calibration) = calibration.calibrate_model(seed_index) else { continue };
                for &(origin_index, horizon_index) in &cells {
                    let cell = forecasts.get_cell(seed_index, origin_index, horizon_index);
                    let distribution = calibration.get_distribution(origin_index, horizon_index);
                    let Some(distribution) = distribution.as_ref().filter(|_| is_scored(cell))
                    else {
                        continue;
                    };
                    let row_index = model_index * horizon_count + horizon_index;
                    self.distributions[row_index].add_distribution(
                        distribution,
                        cell.actual,
                        scale,
                    );
                    let intervals = &mut self.intervals[row_index * self.levels.len()..];
                    for (sums, &level) in intervals.iter_mut().zip(self.levels) {
                        sums.add_interval(distribution.get_interval(level), cell.actual, scale);
                    }
                }
            }
        }
    }

    /// Yields each horizon scope and model index, with the horizon and the sum over that scope of
    /// `get_sums`, which takes an index in `distributions`.
    fn sum_by_scope<T: Default + AddAssign>(
        &self,
        get_sums: impl Fn(usize) -> T,
    ) -> impl Iterator<Item = (Option<usize>, usize, T)> {
        let (design, horizons) = (self.design, &self.design.study.horizons);
        let cases = iproduct!(design.list_horizon_scopes(), 0..design.models.len());
        cases.map(move |(scope, model_index)| {
            let mut sums = T::default();
            for horizon_index in scope.map_or(0..horizons.len(), |index| index..index + 1) {
                sums += get_sums(model_index * horizons.len() + horizon_index);
            }
            (scope.map(|index| horizons[index]), model_index, sums)
        })
    }

    pub(crate) fn build_interval_rows(&self) -> Vec<IntervalsRow<'a>> {
        let rows = self.levels.iter().enumerate().flat_map(|(level_index, &level)| {
            let get_sums =
                move |index: usize| self.intervals[index * self.levels.len() + level_index];
            self.sum_by_scope(get_sums).map(move |(horizon, model_index, sums)| {
                let (model, count) = (&self.design.models[model_index], sums.interval_count as f64);
                IntervalsRow {
                    level,
                    horizon,
                    model: model.name,
                    family: model.family,
                    errors_needed: get_min_error_count(level),
                    intervals: sums.interval_count,
                    too_few_errors: sums.too_few_errors_count,
                    coverage: sums.compute_coverage(),
                    width: sums.width / count,
                    pinball: sums.pinball_loss / count,
                    msis: sums.interval_score / count,
                }
            })
        });
        rows.collect()
    }

    pub(crate) fn build_distribution_rows(&self) -> Vec<DistributionsRow<'a>> {
        let scopes = self.sum_by_scope(|index| self.distributions[index]);
        let rows = scopes.map(|(horizon, model_index, sums)| DistributionsRow {
            horizon,
            model: self.design.models[model_index].name,
            family: self.design.models[model_index].family,
            forecasts: sums.forecast_count,
            scores: sums.compute_scores(),
        });
        rows.collect()
    }

    /// Gives each row of `leaderboard` its model's scores over all horizons.
    pub(crate) fn assign_scores(&self, leaderboard: &mut Leaderboard) {
        let rows = self.build_distribution_rows();
        for standing in &mut leaderboard.standings {
            let row = rows.iter().find(|row| row.horizon.is_none() && row.model == standing.model);
            standing.distribution = row.map(|row| row.scores).unwrap_or_default();
        }
    }

    pub(crate) fn iter_pit_rows(&self) -> impl Iterator<Item = PitRow<'a>> {
        let get_edge = |index: usize| index as f64 / PIT_BIN_COUNT as f64;
        let scopes = self.sum_by_scope(|index| self.distributions[index]);
        scopes.flat_map(move |(horizon, model_index, sums)| {
            sums.pit_counts.into_iter().enumerate().map(move |(index, count)| PitRow {
                horizon,
                model: self.design.models[model_index].name,
                from: get_edge(index),
                to: get_edge(index + 1),
                share: count / sums.forecast_count as f64,
            })
        })
    }
}

impl PitRow<'_> {
    /// Whether the row is over all horizons.
    pub(crate) fn is_overall(&self) -> bool {
        self.horizon.is_none()
    }
}
