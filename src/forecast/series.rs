//! Builds the forecasts of one series from its latest fits and its backtest.

use std::cell::LazyCell;
use std::sync::Arc;

use itertools::Itertools;

use super::known::{MissingPredictor, find_missing_predictors};
use super::latest_study::find_horizon_index;
use super::levels::{StepDistribution, convert_to_levels, rebase_to_origin};
use crate::Result;
use crate::analysis::{Calibration, LatestForecast, SeriesCalibration, TrackRecord, TrackRecorder};
use crate::backtest::{
    CombinedForecast, TargetSeries, combine_forecasts, combine_quantile_offsets,
};
use crate::data::{ColumnIndex, HistoryWindow, Period, Target};
use crate::store::{ForecastPath, ForecastStatus, FutureForecast, SeriesForecasts};
use crate::study::{Loss, Study};

/// The stored history is three times as long as the forecast, within these limits.
const MIN_HISTORY_LENGTH: usize = 36;
const MAX_HISTORY_LENGTH: usize = 240;

/// One model's forecast of one series, with its backtest results.
#[derive(Clone, Debug)]
pub struct AssessedForecast {
    /// The values that are stored in the run.
    pub future: FutureForecast,
    /// For each step, the selected specification or the reason that there is no prediction.
    pub details: Vec<Arc<str>>,
    /// One for each of the study's horizons; empty if the series was not backtested.
    pub track_records: Vec<TrackRecord>,
}

impl AssessedForecast {
    /// Returns the track record of the step at `step_index`, if `study` backtested its horizon.
    pub fn get_track_record(&self, study: &Study, step_index: usize) -> Option<&TrackRecord> {
        let horizon = usize::try_from(self.future.horizons[step_index]).ok()?;
        self.track_records.get(study.horizons.binary_search(&horizon).ok()?)
    }
}

/// The inputs that all series of one forecast share.
pub(super) struct ForecastContext<'a> {
    pub(super) study: &'a Study,
    pub(super) latest_study: &'a Study,
    pub(super) columns: &'a ColumnIndex<'a>,
    pub(super) calibration: &'a Calibration<'a>,
    pub(super) recorder: TrackRecorder<'a>,
    pub(super) model_indices: &'a [usize],
    /// The requested horizons; `None` for every unpublished period up to `longest_horizon`.
    pub(super) horizons: Option<&'a [usize]>,
    pub(super) longest_horizon: usize,
    pub(super) coverage_levels: &'a [u8],
    pub(super) loss: Loss,
}

impl ForecastContext<'_> {
    /// Builds each model's forecast of the study's series at `series_index`.
    pub(super) fn assess_series(
        &self,
        series_index: usize,
        past: Option<&SeriesForecasts>,
        latest: &SeriesForecasts,
    ) -> Result<Vec<AssessedForecast>> {
        let (spec, origin) = (&self.study.series[series_index], latest.origins[0]);
        let latest_target = TargetSeries::new(self.latest_study, spec, self.columns)?;
        let Some(window) = latest_target.get_latest_window() else { return Ok(Vec::new()) };
        let mut target = TargetSeries::new(self.study, spec, self.columns)?;
        let calibration = self.calibration.prepare_series(&target, past);
        target.origins.retain(|&other| other < origin);
        target.origins.push(origin);
        let step_count = window.get_shortfall() + self.longest_horizon;
        let find_missing = |model| {
            find_missing_predictors(
                self.latest_study,
                model,
                spec,
                self.columns,
                window.end(),
                step_count,
            )
        };
        let missing_predictors = self.latest_study.models.iter().map(find_missing).try_collect()?;
        let forecaster = SeriesForecaster {
            context: self,
            calibration,
            target,
            latest_target: &latest_target,
            window,
            step_count,
            missing_predictors,
            past,
            latest,
        };
        Ok(self
            .model_indices
            .iter()
            .map(|&it| forecaster.build_forecast(series_index, it))
            .collect())
    }
}

/// One series' past and latest forecasts.
struct SeriesForecaster<'a> {
    context: &'a ForecastContext<'a>,
    calibration: SeriesCalibration<'a>,
    /// The series in the backtest, with the latest origin as its last.
    target: TargetSeries<'a>,
    /// The series in the study of `latest`.
    latest_target: &'a TargetSeries<'a>,
    window: HistoryWindow<'a>,
    /// The number of periods from the last observation to the longest horizon.
    step_count: usize,
    /// For each model of the latest study.
    missing_predictors: Vec<Vec<MissingPredictor<'a>>>,
    past: Option<&'a SeriesForecasts>,
    latest: &'a SeriesForecasts,
}

impl SeriesForecaster<'_> {
    fn build_forecast(&self, series_index: usize, model_index: usize) -> AssessedForecast {
        let ForecastContext { study, coverage_levels, loss, .. } = *self.context;
        let (origin, shortfall) = (self.latest.origins[0], self.window.get_shortfall());
        let (mut points, mut details) = (Vec::new(), Vec::<Arc<str>>::new());
        for step in 1..=self.step_count {
            let CombinedForecast { prediction, detail } = self.get_prediction(model_index, step);
            points.push(prediction);
            let previous = details.last().filter(|previous| ***previous == detail);
            details.push(previous.cloned().unwrap_or_else(|| detail.into()));
        }
        let forecasts = self.list_latest_forecasts(model_index, &points);
        let calibrated =
            self.calibration.calibrate_latest(model_index, self.latest_target, origin, &forecasts);
        let bounds = coverage_levels.iter().map(|&level| calibrated.list_bounds(level)).collect();
        let paths = LazyCell::new(|| calibrated.draw_paths());
        let draw_paths = &|| paths.to_vec();
        let track_records = self.past.map_or_else(Vec::new, |past| {
            let (recorder, calibration) = (&self.context.recorder, &self.calibration);
            recorder.measure_records(calibration, &self.target, past, model_index, coverage_levels)
        });
        let distribution = StepDistribution { points, bounds, coverage_levels, draw_paths };
        let (mut level, level_statistic) = convert_to_levels(
            &distribution,
            &self.window.build_level_converter(study.non_negative),
            loss,
        );
        let mut scored = rebase_to_origin(distribution, study.target, shortfall);

        let step_indices = match self.context.horizons {
            Some(horizons) => {
                horizons.iter().filter_map(|it| (shortfall + it).checked_sub(1)).collect_vec()
            }
            None => {
                // The steps that the history lacks are unpublished, unless they are excluded.
                let is_excluded = |&index: &usize| {
                    let period = self.window.end() + 1 + index as Period;
                    index + study.series[series_index].publication_lag < shortfall
                        && study.gaps.excluded.iter().any(|span| span.contains(period))
                };
                (0..self.step_count).skip_while(is_excluded).collect()
            }
        };
        let history_length = (3 * self.step_count).clamp(MIN_HISTORY_LENGTH, MAX_HISTORY_LENGTH);
        scored = select_steps(&scored, &step_indices, self.list_scored_history(history_length));
        level = level.map(|level| {
            let values = self.window.get_levels().values;
            let history = values[values.len().saturating_sub(history_length)..].to_vec();
            select_steps(&level, &step_indices, history)
        });
        let details = step_indices.iter().map(|&index| details[index].clone()).collect_vec();
        let history_end = self.window.end();
        let future = FutureForecast {
            series_index,
            model_index,
            origin,
            history_end,
            horizons: step_indices
                .iter()
                .map(|&it| history_end + 1 + it as Period - origin)
                .collect(),
            detail: details.iter().filter(|detail| !detail.is_empty()).unique().join("; "),
            scored,
            level,
            level_statistic,
        };
        AssessedForecast { future, details, track_records }
    }

    /// Joins the `points` of every step to their leads and the model's own quantiles.
    fn list_latest_forecasts(&self, model_index: usize, points: &[f64]) -> Vec<LatestForecast> {
        let study = self.context.study;
        let members = study.list_fitted_members(model_index);
        let member_indices = members.map(|it| self.find_latest_model_index(&it.name)).collect_vec();
        let leads = study.target.list_leads(&(1..=points.len()).collect_vec(), 0);
        let forecasts =
            leads.into_iter().zip(points).enumerate().map(|(step_index, (lead, &prediction))| {
                let get_offsets =
                    |&index: &usize| self.latest.get_quantile_offsets(index, 0, step_index);
                let quantile_offsets =
                    combine_quantile_offsets(member_indices.iter().map(get_offsets));
                LatestForecast { lead, prediction, quantile_offsets }
            });
        forecasts.collect()
    }

    /// Lists up to `length` of the last transformed values. Under [`Target::Change`] they are
    /// relative to the last one, as the forecasts are.
    fn list_scored_history(&self, length: usize) -> Vec<f64> {
        let (series, end) = (self.latest_target.get_transformed(), self.window.end());
        let base = match self.context.study.target {
            Target::Change => series.get_value(end),
            Target::Value | Target::Average => 0.0,
        };
        let start = series.start().max(end + 1 - length as Period);
        (start..=end).map(|period| series.get_value(period) - base).collect()
    }

    /// Returns the point forecast at `step` periods after the last observation.
    fn get_prediction(&self, model_index: usize, step: usize) -> CombinedForecast {
        let study = self.context.study;
        let spec = &study.models[model_index];
        if let Some(combination) = spec.get_combination() {
            let horizon_index =
                find_horizon_index(study, step.saturating_sub(self.window.get_shortfall()));
            let latest_origin_index = self.target.origins.len() - 1;
            let get_member_prediction = |member_index, origin_index| match self.past {
                _ if origin_index == latest_origin_index => {
                    self.get_prediction(member_index, step).prediction
                }
                Some(past) => past.get_cell(member_index, origin_index, horizon_index).prediction,
                None => f64::NAN,
            };
            let horizon = study.horizons[horizon_index];
            return combine_forecasts(combination, &self.target, horizon, get_member_prediction)
                .swap_remove(latest_origin_index);
        }
        let latest_index = self.find_latest_model_index(&spec.name);
        let missing =
            self.missing_predictors[latest_index].iter().filter(|it| it.affects_step(step));
        let detail = missing.map(|it| it.describe(study.frequency)).join("; ");
        if !detail.is_empty() {
            return CombinedForecast { prediction: f64::NAN, detail };
        }
        let cell = self.latest.get_cell(latest_index, 0, step - 1);
        let detail = match cell.status {
            ForecastStatus::Ok => cell.detail.to_owned(),
            status => format!("{status}: {}", cell.detail),
        };
        CombinedForecast { prediction: cell.prediction, detail }
    }

    fn find_latest_model_index(&self, name: &str) -> usize {
        self.context.latest_study.models.iter().take_while(|model| model.name != name).count()
    }
}

/// Copies the steps of `path` at `step_indices`, and gives them `history`.
fn select_steps(path: &ForecastPath, step_indices: &[usize], history: Vec<f64>) -> ForecastPath {
    let select_values = |values: &Vec<f64>| step_indices.iter().map(|&it| values[it]).collect();
    let bounds = path.bounds.iter().map(|bounds| bounds.each_ref().map(select_values)).collect();
    ForecastPath { history, points: select_values(&path.points), bounds }
}
