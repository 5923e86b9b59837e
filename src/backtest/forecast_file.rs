//! Writes `forecasts.parquet`: the stored forecasts and the combinations, joined to their actuals.

use std::ops::Range;
use std::path::Path;
use std::sync::Mutex;

use itertools::Itertools;

use super::auto::AutoCombiner;
use super::block::{SeriesBlock, read_checkpoints};
use super::combination::{CombinedForecast, combine_forecasts, combine_quantile_offsets};
use super::plan::BacktestPlan;
use super::target::TargetSeries;
use crate::data::Period;
use crate::models::Quantiles;
use crate::store::{
    Checkpoints, FitOutcome, ForecastBatchBuilder, ForecastReader, ForecastStatus, Run, RunSummary,
    StoredForecastRow, TemporaryPath, decode_spread, write_forecasts,
};
use crate::study::{Combination, CombinationWeights, ForecastSource};
use crate::{Error, Result};

/// Opens the forecasts of `run`: its `forecasts.parquet` or, if it is unfinished, a snapshot of its
/// checkpoints. The [crate documentation](crate) has an example.
///
/// # Errors
/// If the run's files cannot be read, or the snapshot cannot be written.
pub fn stored_forecasts(run: &Run) -> Result<ForecastReader<'_>> {
    if run.read_finished_summary()?.is_some() {
        return ForecastReader::open(&run.forecasts_path(), run, None);
    }
    let dataset = run.load_data()?;
    let plan = BacktestPlan::new(&run.study, &dataset);
    let snapshot_directory = TemporaryPath::create_directory()?;
    let path = snapshot_directory.path().join("forecasts.parquet");
    read_checkpoints(run.path(), |checkpoints| write_forecast_file(&plan, checkpoints, &path))?;
    ForecastReader::open(&path, run, Some(snapshot_directory))
}

/// Writes a row for every series, model, origin and horizon of `plan`. Returns the counts of the
/// combinations, which are computed here.
pub(super) fn write_forecast_file(
    plan: &BacktestPlan<'_>,
    checkpoints: &Checkpoints,
    path: &Path,
) -> Result<RunSummary> {
    let shared_summary = Mutex::new(RunSummary::new(plan.study.count_all_models()));
    write_forecasts(
        path,
        plan.study.frequency.get_time_type(),
        &plan.list_blocks(),
        plan.study.has_own_distributions(),
        |series_range| {
            let (rows, block_summary) = build_block_rows(plan, checkpoints, series_range.clone())?;
            let mut summary = shared_summary.lock().map_err(Error::failed)?;
            *summary = std::mem::take(&mut *summary).merge(block_summary);
            Ok(rows)
        },
    )?;
    shared_summary.into_inner().map_err(Error::failed)
}

fn build_block_rows(
    plan: &BacktestPlan<'_>,
    checkpoints: &Checkpoints,
    series_range: Range<usize>,
) -> Result<(ForecastBatchBuilder, RunSummary)> {
    let (study, block) = (plan.study, SeriesBlock::open(plan, checkpoints, series_range.clone())?);
    let list_cases_in_row_order = |task| {
        let mut cases = block.list_cases(task, None);
        cases.sort_by_key(|case| (case.member_index, case.origin));
        (task, cases)
    };
    let task_cases = plan.tasks.iter().map(list_cases_in_row_order).collect_vec();
    let (mut rows, mut summary) = (
        ForecastBatchBuilder::new(study.has_own_distributions()),
        RunSummary::new(study.count_all_models()),
    );
    let mut first_case_index = 0;
    for (series_index, target) in series_range.zip(block.inputs().iter_targets()) {
        let mut builder = ForecastRowBuilder::new(target, &mut rows);
        let case_indices = first_case_index..first_case_index + target.origins.len();
        first_case_index = case_indices.end;
        let tasks_by_model = task_cases.chunk_by(|a, b| a.0.model_index == b.0.model_index);
        for model_tasks in tasks_by_model.filter(|it| it[0].0.model_index < study.models.len()) {
            for (case_index, (task, cases)) in case_indices.clone().cartesian_product(model_tasks) {
                let case = &cases[case_index];
                let outcome = block.stored.get(case.key).unwrap_or_else(create_missing_outcome);
                builder.push_rows(&task.spec.name, task.horizons.len(), &outcome, case.fit.seed);
            }
        }
        let list_outcomes = |model_index: usize, origin_index: usize| {
            let tasks = task_cases.iter().filter(|(task, _)| task.model_index == model_index);
            let outcomes = tasks.map(|(task, cases)| {
                let outcome = block.stored.get(cases[case_indices.start + origin_index].key);
                (task.horizons.len(), outcome.unwrap_or_else(create_missing_outcome))
            });
            outcomes.collect_vec()
        };
        for (model_index, spec) in study.models.iter().enumerate() {
            let outcomes = match &spec.source {
                ForecastSource::Auto(ensemble) => {
                    AutoCombiner::new(ensemble, target, series_index).combine_members(list_outcomes)
                }
                ForecastSource::Combination(combination) => {
                    builder.compute_combination(combination)
                }
                ForecastSource::Fitted(_) | ForecastSource::Imported(_) => continue,
            };
            for mut outcome in outcomes {
                builder.push_rows(&spec.name, 1, &outcome, 0);
                // The summary counts the CPU time under the members.
                outcome.seconds = 0.0;
                summary.models[model_index].computed += 1;
                summary.add_outcome(model_index, series_index, 1, &outcome);
            }
        }
    }
    Ok((rows, summary))
}

fn create_missing_outcome<'a>() -> FitOutcome<'a> {
    FitOutcome::without_predictions(ForecastStatus::Missing, String::new())
}

/// The columns that all models share at one origin and horizon.
struct SharedColumns {
    origin_time: i64,
    horizon: usize,
    target_time: i64,
    actual: f64,
    scale: f64,
    /// Applied here and not in the fits, so that changing it refits nothing.
    lower_bound: f64,
}

/// Appends the rows of one series, ordered by model, then origin, then horizon.
struct ForecastRowBuilder<'a> {
    target: &'a TargetSeries<'a>,
    rows: &'a mut ForecastBatchBuilder,
    /// One cell for each origin and horizon.
    cells: Vec<SharedColumns>,
    /// The status and prediction of each row so far.
    predictions: Vec<(ForecastStatus, f64)>,
    /// The quantile offsets of each row so far, if the study has a combination that needs them.
    quantile_offsets: Option<Vec<Option<Quantiles>>>,
    rms_scale: f64,
}

impl<'a> ForecastRowBuilder<'a> {
    fn new(target: &'a TargetSeries<'a>, rows: &'a mut ForecastBatchBuilder) -> Self {
        let study = target.study;
        let get_scale = target.build_scale_lookup();
        let build_cell = |(&origin, &horizon): (&Period, &usize)| SharedColumns {
            origin_time: study.frequency.encode_period(origin),
            horizon,
            target_time: study.frequency.encode_period(origin + horizon as Period),
            actual: target.get_actual(origin, horizon),
            scale: get_scale(origin, horizon),
            lower_bound: target.get_lower_bound(origin),
        };
        let cells =
            target.origins.iter().cartesian_product(&study.horizons).map(build_cell).collect_vec();
        let predictions = Vec::with_capacity(cells.len() * study.models.len());
        let needs_offsets = study.has_own_distributions() && study.iter_combinations().count() > 0;
        let quantile_offsets = needs_offsets.then(Vec::new);
        let rms_scale = target.compute_rms_scale().unwrap_or(f64::NAN);
        Self { quantile_offsets, rms_scale, target, rows, cells, predictions }
    }

    /// Appends the next `row_count` rows, which share `outcome`.
    fn push_rows(&mut self, model: &str, row_count: usize, outcome: &FitOutcome<'_>, seed: u32) {
        let cells = &self.cells[self.predictions.len() % self.cells.len()..][..row_count];
        for (index, cell) in cells.iter().enumerate() {
            let prediction = outcome.predictions.get(index).copied().unwrap_or(f64::NAN);
            let prediction = prediction.clamp(cell.lower_bound, f64::INFINITY);
            self.predictions.push((outcome.status, prediction));
            let spread = outcome.get_spread(index);
            if let Some(offsets) = &mut self.quantile_offsets {
                offsets.push(decode_spread(spread));
            }
            self.rows.push(&StoredForecastRow {
                series: &self.target.spec.id,
                model,
                origin: cell.origin_time,
                horizon: cell.horizon,
                target: cell.target_time,
                prediction,
                actual: cell.actual,
                scale: cell.scale,
                rms_scale: self.rms_scale,
                spread,
                status: outcome.status,
                detail: &outcome.detail,
                seconds: outcome.seconds / row_count as f64,
                parameters: outcome.parameter_count,
                seed,
            });
        }
    }

    /// Computes the outcome of `combination` in each cell. Its members' rows must be appended.
    fn compute_combination(&self, combination: &Combination) -> Vec<FitOutcome<'static>> {
        let (study, cell_count) = (self.target.study, self.cells.len());
        let horizon_count = study.horizons.len();
        let get_row = |model_index: usize, cell_index: usize| {
            self.predictions[model_index * cell_count + cell_index]
        };
        let combine_at_horizon = |(horizon_index, &horizon): (usize, &usize)| {
            combine_forecasts(combination, self.target, horizon, |model_index, origin_index| {
                get_row(model_index, origin_index * horizon_count + horizon_index).1
            })
        };
        let by_horizon = study.horizons.iter().enumerate().map(combine_at_horizon).collect_vec();
        let member_indices = combination.list_member_indices(study).concat();
        let has_missing_member = |&cell_index: &usize| {
            member_indices.iter().any(|&it| get_row(it, cell_index).0 == ForecastStatus::Missing)
        };
        // Inverse-error weights depend on all earlier errors, which an unfinished run may lack.
        let uses_errors = combination.weights == CombinationWeights::InverseError;
        let first_missing_index = (0..cell_count).find(has_missing_member).filter(|_| uses_errors);
        let combine_spreads = |cell_index: usize| {
            let offsets = self.quantile_offsets.as_ref()?;
            let members = member_indices.iter().map(|&it| offsets[it * cell_count + cell_index]);
            Some(combine_quantile_offsets(members)?.map(|offset| offset as f32).to_vec())
        };
        let build_outcome = |cell_index: usize| {
            if has_missing_member(&cell_index)
                || first_missing_index.is_some_and(|it| it < cell_index)
            {
                return create_missing_outcome();
            }
            let CombinedForecast { prediction, detail } =
                by_horizon[cell_index % horizon_count][cell_index / horizon_count].clone();
            match prediction.is_finite() {
                true => FitOutcome {
                    predictions: vec![prediction].into(),
                    spreads: combine_spreads(cell_index).unwrap_or_default().into(),
                    ..FitOutcome::without_predictions(ForecastStatus::Ok, detail)
                },
                false => FitOutcome::without_predictions(ForecastStatus::Skipped, detail),
            }
        };
        (0..cell_count).map(build_outcome).collect()
    }
}
