//! The pooled scores of a run's models, and the calibrations of its series that use them.

use itertools::Itertools;
use rayon::prelude::*;

use super::latest::{CalibratedForecast, LatestForecast};
use super::model::{ForecastState, ModelCalibration};
use super::series::{OriginState, PublishedScore, SeriesRecord, TrackedErrors};
use crate::Result;
use crate::analysis::series_pass::{Projection, map_each_series};
use crate::backtest::TargetSeries;
use crate::data::{ColumnIndex, Period};
use crate::numerics::statistics::conformal::{
    ErrorSizes, GridPosition, HorizonGrid, PooledScore, ScaleTracker, ScoreCounts, ScorePool,
    compute_error_size,
};
use crate::store::{ForecastReader, SeriesForecasts};
use crate::study::{DistributionMode, Study};

/// A larger study pools the scores of this many series, evenly spaced in its list.
const MAX_POOLED_SERIES: usize = 2_000;
/// The mean of the series' ratios needs fewer series than the quantiles of their scores.
const MAX_AVERAGED_SERIES: usize = 200;

/// The calibration of some of a run's models.
pub(crate) struct Calibration<'a> {
    study: &'a Study,
    /// Whether the series are undated, so that only their ends correspond.
    aligns_ends: bool,
    grid: HorizonGrid,
    /// By horizon index.
    positions: Vec<GridPosition>,
    /// By index in `Study::models`.
    empty_trackers: Vec<ScaleTracker>,
    /// By index in `Study::models`; `None` for a model that is not calibrated.
    pools: Vec<Option<ScorePool>>,
}

impl<'a> Calibration<'a> {
    /// Pools the scores of the study's models at `model_indices`.
    /// In a study of points only, no forecast gets a distribution.
    ///
    /// # Errors
    /// If `forecasts` cannot be read, or a series' transform is undefined.
    pub(crate) fn new(
        forecasts: &ForecastReader<'a>,
        columns: &ColumnIndex<'_>,
        model_indices: &[usize],
    ) -> Result<Self> {
        let study = &forecasts.run().study;
        let grid = HorizonGrid::new(&study.horizons, study.origins.step);
        let mut calibration = Self {
            study,
            aligns_ends: study.aligns_ends(columns, &study.series),
            positions: study.horizons.iter().map(|&it| grid.locate_horizon(it)).collect(),
            empty_trackers: vec![
                ScaleTracker::new(&grid, ErrorSizes::default());
                study.models.len()
            ],
            grid,
            pools: study.models.iter().map(|_| None).collect(),
        };
        if study.distribution != DistributionMode::None {
            calibration.estimate_shared_ratios(forecasts, columns, model_indices)?;
            calibration.build_pools(forecasts, columns, model_indices)?;
        }
        Ok(calibration)
    }

    /// Like [`new`](Self::new), for every model.
    pub(crate) fn from_all_models(
        forecasts: &ForecastReader<'a>,
        columns: &ColumnIndex<'_>,
    ) -> Result<Self> {
        Self::new(forecasts, columns, &(0..forecasts.run().study.models.len()).collect_vec())
    }

    /// Makes the series' ratios relative to their mean, which the scores then depend on.
    fn estimate_shared_ratios(
        &mut self,
        forecasts: &ForecastReader<'_>,
        columns: &ColumnIndex<'_>,
        model_indices: &[usize],
    ) -> Result<()> {
        let convert_score = |it: PublishedScore| {
            ((it.time, it.horizon_index), compute_error_size(it.score, it.ratio))
        };
        let sizes = self.accumulate_scores(
            (forecasts, columns),
            model_indices,
            MAX_AVERAGED_SERIES,
            convert_score,
            |sizes: &mut ErrorSizes, added| sizes.add_sizes(added),
        )?;
        for (sizes, &index) in sizes.into_iter().zip(model_indices) {
            self.empty_trackers[index] = ScaleTracker::new(&self.grid, sizes);
        }
        Ok(())
    }

    fn build_pools(
        &mut self,
        forecasts: &ForecastReader<'_>,
        columns: &ColumnIndex<'_>,
        model_indices: &[usize],
    ) -> Result<()> {
        let counts = self.accumulate_scores(
            (forecasts, columns),
            model_indices,
            MAX_POOLED_SERIES,
            |it| PooledScore::new(it.time, it.horizon_index, it.score),
            |counts: &mut ScoreCounts, scores| counts.add_scores(scores),
        )?;
        let pools = counts.into_par_iter().map(|it| ScorePool::new(&self.grid, it));
        for (pool, &index) in pools.collect::<Vec<_>>().into_iter().zip(model_indices) {
            self.pools[index] = Some(pool);
        }
        Ok(())
    }

    /// Returns one total for each of `model_indices`, to which `add_scores` has added the converted
    /// scores of at most `max_series_count` evenly spaced series, in their order.
    fn accumulate_scores<Score: Send, Total: Clone + Default>(
        &self,
        (forecasts, columns): (&ForecastReader<'_>, &ColumnIndex<'_>),
        model_indices: &[usize],
        max_series_count: usize,
        convert_score: impl Fn(PublishedScore) -> Score + Sync,
        add_scores: impl Fn(&mut Total, Vec<Score>),
    ) -> Result<Vec<Total>> {
        let study = self.study;
        let list_scores = |series: &SeriesForecasts| {
            let count_selected = |count: usize| count * max_series_count / study.series.len();
            if count_selected(series.series_index) == count_selected(series.series_index + 1) {
                return Ok(Vec::new());
            }
            let target = TargetSeries::new(study, &study.series[series.series_index], columns)?;
            let record = SeriesRecord::new(study, &target, series, self.get_time_offset(&target));
            let list_model_scores = |&model_index: &usize| {
                let (tracker, mut scores) = (self.empty_trackers[model_index].clone(), Vec::new());
                record.track_errors(model_index, &self.positions, tracker, Period::MAX, |score| {
                    scores.push(convert_score(score));
                });
                scores
            };
            Ok(model_indices.iter().map(list_model_scores).collect_vec())
        };
        let mut totals = vec![Total::default(); model_indices.len()];
        map_each_series(forecasts, Projection::Distributions, list_scores, |scores| {
            totals.iter_mut().zip(scores).for_each(|(total, scores)| add_scores(total, scores));
        })?;
        Ok(totals)
    }

    fn get_time_offset(&self, target: &TargetSeries<'_>) -> Period {
        if self.aligns_ends { -target.get_modelled().end() } else { 0 }
    }

    /// Prepares the calibration of `target`, a series of the run's study, whose backtest is
    /// `forecasts`. That must come from [`ForecastReader::read_block`], which reads the quantiles.
    pub(crate) fn prepare_series<'b>(
        &'b self,
        target: &TargetSeries<'_>,
        forecasts: Option<&'b SeriesForecasts>,
    ) -> SeriesCalibration<'b> {
        let time_offset = self.get_time_offset(target);
        let forecasts = forecasts.filter(|_| self.study.distribution != DistributionMode::None);
        let record = forecasts.map(|it| SeriesRecord::new(self.study, target, it, time_offset));
        SeriesCalibration { calibration: self, time_offset, record }
    }
}

/// The calibration of one series.
pub(crate) struct SeriesCalibration<'a> {
    calibration: &'a Calibration<'a>,
    time_offset: Period,
    /// `None` if the series was not backtested.
    record: Option<SeriesRecord<'a>>,
}

impl SeriesCalibration<'_> {
    /// Calibrates the backtest of the study's model at `model_index`; `None` if it has no
    /// distributions.
    pub(crate) fn calibrate_model(&self, model_index: usize) -> Option<ModelCalibration<'_>> {
        let Calibration { study, positions, pools, .. } = self.calibration;
        let (pool, record) = (pools[model_index].as_ref()?, self.record.as_ref()?);
        let scales = self.track_errors(record, model_index, Period::MAX).scales;
        let mode = study.distribution;
        Some(ModelCalibration { mode, model_index, record, pool, positions, scales })
    }

    /// Calibrates the `forecasts` that the study's model at `model_index` made from `origin`, where
    /// `target` gives the history. Their leads need not be those of the backtest.
    pub(crate) fn calibrate_latest<'b>(
        &self,
        model_index: usize,
        target: &'b TargetSeries<'b>,
        origin: Period,
        forecasts: &'b [LatestForecast],
    ) -> CalibratedForecast<'b> {
        let Calibration { study, grid, pools, empty_trackers, .. } = self.calibration;
        let tracked = self.record.as_ref().map(|it| self.track_errors(it, model_index, origin));
        let tracker = tracked.as_ref().map_or(&empty_trackers[model_index], |it| &it.tracker);
        let mut shortfall = 0;
        let state = OriginState::new(target, origin, |history_shortfall| {
            shortfall = history_shortfall;
            forecasts.iter().map(|forecast| forecast.lead).collect()
        });
        let calibrate_lead = |(lead_index, forecast): (usize, &LatestForecast)| {
            let &LatestForecast { lead, prediction, quantile_offsets } = forecast;
            let (origin_state, pool) = (state.as_ref()?, pools[model_index].as_ref()?);
            let position = grid.locate_horizon(lead.last_step.saturating_sub(shortfall));
            let state = ForecastState {
                prediction,
                quantile_offsets,
                scale: origin_state.build_scale(lead_index, prediction, quantile_offsets),
                ratio: tracker.get_ratio(position),
                support: origin_state.support,
                time: origin + self.time_offset,
                position,
            };
            state.build_distribution(study.distribution, pool)
        };
        let distributions = forecasts.iter().enumerate().map(calibrate_lead).collect();
        CalibratedForecast { target, origin, forecasts, distributions }
    }

    fn track_errors(
        &self,
        record: &SeriesRecord<'_>,
        model_index: usize,
        end: Period,
    ) -> TrackedErrors {
        let Calibration { positions, empty_trackers, .. } = self.calibration;
        record.track_errors(
            model_index,
            positions,
            empty_trackers[model_index].clone(),
            end,
            |_| {},
        )
    }
}
