//! Divides a study into tasks, and its series into blocks.

use std::ops::Range;

use itertools::Itertools;

use super::cost::{count_regressions, has_task_per_horizon};
use super::memory_budget::measure_budget_bytes;
use super::pool::SeriesPool;
use super::salts::TaskSalts;
use crate::data::{ColumnIndex, Dataset, Series};
use crate::study::{FitScope, ForecasterSpec, ModelSpec, PredictorSpec, SeriesSpec, Study};
use crate::{Error, Result};

/// The forecasts in a block. Memory depends on this, and not on the size of the study.
const BLOCK_FORECASTS: usize = 1 << 16;
/// The values of series and predictors in a block.
const BLOCK_VALUES: usize = 1 << 22;
/// The bytes of `detail` text in a block's rows.
const BLOCK_DETAIL_BYTES: usize = 1 << 24;
/// The peak bytes of a row of `forecasts.parquet` while it is built, excluding its `detail`.
const ROW_BYTES: usize = 250;
/// The most that each regression of a fit adds to the `detail` of each of its rows.
const DETAIL_BYTES_PER_REGRESSION: usize = 36;
/// The limit on the length of a `detail`.
pub(super) const MAX_DETAIL_BYTES: usize = 4000;

/// A study with its data and tasks.
pub(crate) struct BacktestPlan<'a> {
    pub(crate) study: &'a Study,
    pub(super) columns: ColumnIndex<'a>,
    /// Ordered by model, then by horizon.
    pub(crate) tasks: Vec<ModelTask<'a>>,
    /// The distinct predictor lists of the models.
    pub(super) predictor_sets: Vec<PredictorList<'a>>,
    /// A partition of the series; empty if no model has global scope.
    pub(super) pools: Vec<SeriesPool>,
}

/// The predictors of one or more models.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct PredictorList<'a> {
    pub(super) specs: &'a [PredictorSpec],
    /// Whether a predictor that does not apply to a series is given to it without values. The
    /// members of a pool need the same predictors, and outside a panel they are different targets.
    pub(super) is_padded: bool,
}

/// A model, with the horizons that one of its fits serves.
#[derive(Debug)]
pub(crate) struct ModelTask<'a> {
    /// The index of `spec` in [`Study::iter_all_models`].
    pub(crate) model_index: usize,
    pub(crate) spec: &'a ModelSpec,
    pub(crate) forecaster: &'a ForecasterSpec,
    pub(crate) horizons: &'a [usize],
    /// Its index in [`BacktestPlan::tasks`].
    pub(super) index: usize,
    /// An index into [`BacktestPlan::predictor_sets`].
    pub(super) predictor_set_index: usize,
    pub(super) salts: TaskSalts,
}

impl ModelTask<'_> {
    /// Returns the number of fits that a worker starts before it forecasts from them.
    pub(super) fn get_batch_size(&self) -> usize {
        let batch_size = self.forecaster.capabilities.batch_size;
        batch_size.filter(|_| self.forecaster.scope == FitScope::Local).unwrap_or(1).max(1)
    }

    /// Whether its fits receive the value of `predictor` for the target period.
    pub(crate) fn is_predictor_known(&self, predictor: &PredictorSpec) -> bool {
        predictor.known.contains(&self.horizons[0])
    }
}

impl<'a> BacktestPlan<'a> {
    pub(crate) fn new(study: &'a Study, dataset: &'a Dataset) -> Self {
        let (mut tasks, mut predictor_sets) = (Vec::new(), Vec::new());
        for (model_index, spec, forecaster) in study.iter_all_forecasters() {
            let specs = forecaster.predictors.as_slice();
            let is_padded = forecaster.scope == FitScope::Global
                && study.series.iter().all(|series| series.member.is_none())
                && specs.iter().any(|it| it.from_panel || !it.targets.is_empty());
            let predictors = PredictorList { specs, is_padded };
            let predictor_set_index = predictor_sets.iter().position(|set| *set == predictors);
            let predictor_set_index = predictor_set_index.unwrap_or_else(|| {
                predictor_sets.push(predictors);
                predictor_sets.len() - 1
            });
            let horizon_count =
                if has_task_per_horizon(study, forecaster) { 1 } else { study.horizons.len() };
            // A nowcast is a task of its own, because it is skipped where its value is published.
            let (nowcast, forecasts) = study.horizons.split_at(usize::from(study.horizons[0] == 0));
            for horizons in nowcast.chunks(1).chain(forecasts.chunks(horizon_count)) {
                let (index, salts) =
                    (tasks.len(), TaskSalts::new(study, spec, forecaster, horizons));
                tasks.push(ModelTask {
                    model_index,
                    spec,
                    forecaster,
                    horizons,
                    index,
                    predictor_set_index,
                    salts,
                });
            }
        }
        let mut pools = Vec::<SeriesPool>::new();
        if study.get_widest_scope() == FitScope::Global {
            for members in study.series.chunk_by(SeriesSpec::shares_pool) {
                let start = pools.last().map_or(0, |pool| pool.series_range.end);
                pools.push(SeriesPool::new(start..start + members.len()));
            }
        }
        Self { study, columns: ColumnIndex::new(dataset), tasks, predictor_sets, pools }
    }

    /// Iterates over the tasks whose fits have `scope`.
    pub(super) fn iter_tasks(&self, scope: FitScope) -> impl Iterator<Item = &ModelTask<'a>> {
        self.tasks.iter().filter(move |task| task.forecaster.scope == scope)
    }

    /// Partitions the series' indices into the ranges that fits of `scope` span. `scope` must be
    /// that of one of the study's models.
    pub(crate) fn list_fit_ranges(&self, scope: FitScope) -> Vec<Range<usize>> {
        let ranges = (0..self.study.series.len()).map(|index| self.get_fit_range(scope, index));
        ranges.dedup().collect()
    }

    /// Returns the indices of the series that a fit of `scope` spans together with `series_index`.
    pub(super) fn get_fit_range(&self, scope: FitScope, series_index: usize) -> Range<usize> {
        match scope {
            FitScope::Local => series_index..series_index + 1,
            FitScope::Global => self.pools[self.find_pool(series_index)].series_range.clone(),
        }
    }

    /// Returns the index of the pool that contains `series_index`; 0 if there are no pools.
    pub(super) fn find_pool(&self, series_index: usize) -> usize {
        self.pools.partition_point(|pool| pool.series_range.end <= series_index)
    }

    /// Returns the length of the untransformed series.
    pub(super) fn count_periods(&self, spec: &SeriesSpec) -> usize {
        self.get_raw_series(spec).map_or(0, |series| series.values().len())
    }

    fn get_raw_series(&self, spec: &SeriesSpec) -> Option<&'a Series> {
        Some(&self.columns.get_column(&spec.column, spec.member.as_deref())?.series)
    }

    /// Estimates the number of origins without transforming the series.
    fn estimate_origin_count(&self, spec: &SeriesSpec) -> usize {
        self.get_raw_series(spec).map_or(0, |series| self.study.list_origins(spec, series).len())
    }

    /// Estimates the bytes of `detail` text in the rows of one series and origin.
    fn estimate_detail_bytes(&self) -> usize {
        let byte_counts = self.study.models.iter().map(|spec| {
            (count_regressions(self.study, spec) * DETAIL_BYTES_PER_REGRESSION)
                .min(MAX_DETAIL_BYTES)
        });
        byte_counts.sum::<usize>() * self.study.horizons.len()
    }

    /// Checks that each of `worker_count` workers can hold all rows of one series at once, as
    /// writing `forecasts.parquet` requires.
    pub(super) fn check_series_memory(&self, worker_count: usize) -> Result<()> {
        let study = self.study;
        let rows_per_origin = study.horizons.len() * study.models.len();
        // A string buffer doubles as it grows.
        let bytes_per_origin = rows_per_origin * ROW_BYTES + 2 * self.estimate_detail_bytes();
        let origin_counts = study.series.iter().map(|spec| self.estimate_origin_count(spec));
        let origin_count: usize = origin_counts.k_largest(worker_count).sum();
        let required_bytes = origin_count * bytes_per_origin;
        if required_bytes <= BLOCK_FORECASTS * ROW_BYTES * worker_count {
            return Ok(());
        }
        let budget_bytes = measure_budget_bytes();
        if required_bytes <= budget_bytes {
            return Ok(());
        }
        Err(Error::input(format!(
            "gathering {} forecasts at once needs about {} MB of memory, and {} MB is available",
            origin_count * rows_per_origin,
            required_bytes >> 20,
            budget_bytes >> 20
        ))
        .with_help(
            "use fewer origins, horizons or models, or with several series a lower `--jobs`",
        ))
    }

    /// Partitions all series into blocks that fit in memory. A pool may span several blocks.
    pub(super) fn list_blocks(&self) -> Vec<Range<usize>> {
        self.split_into_blocks(0..self.study.series.len(), f64::INFINITY)
    }

    /// Partitions `series_range` into blocks that fit in memory, and whose local fits take about
    /// `max_seconds` of CPU time at most.
    pub(super) fn split_into_blocks(
        &self,
        series_range: Range<usize>,
        max_seconds: f64,
    ) -> Vec<Range<usize>> {
        let study = self.study;
        let predictor_count: usize = self.predictor_sets.iter().map(|set| set.specs.len()).sum();
        let local_tasks = self.iter_tasks(FitScope::Local);
        let origin_seconds: f64 =
            local_tasks.map(|task| task.forecaster.capabilities.seconds).sum();
        // A batch takes its fits from different series of one block.
        let batch_sizes = self.iter_tasks(FitScope::Local).map(ModelTask::get_batch_size);
        let batch_size = batch_sizes.max().unwrap_or(1);
        let detail_bytes = self.estimate_detail_bytes();
        let get_block_fraction = |spec: &SeriesSpec| {
            let Some(series) = self.get_raw_series(spec) else { return 0.0 };
            let origin_count = self.estimate_origin_count(spec);
            let forecast_count = origin_count * study.horizons.len() * study.count_all_models();
            let value_count = self.columns.estimate_loaded_values(series) * (1 + predictor_count);
            (forecast_count as f64 / BLOCK_FORECASTS as f64)
                .max(value_count as f64 / BLOCK_VALUES as f64)
                .max((origin_count * detail_bytes) as f64 / BLOCK_DETAIL_BYTES as f64)
                .max(
                    (origin_count as f64 * origin_seconds / max_seconds)
                        .min(1.0 / batch_size as f64),
                )
        };
        let (mut blocks, mut start, mut filled_fraction) = (Vec::new(), series_range.start, 0.0);
        for index in series_range.clone() {
            filled_fraction += get_block_fraction(&study.series[index]);
            if filled_fraction >= 1.0 || index + 1 == series_range.end {
                blocks.push(start..index + 1);
                (start, filled_fraction) = (index + 1, 0.0);
            }
        }
        blocks
    }
}
