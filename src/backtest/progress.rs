//! Counts the stored and missing forecasts of a study, without fitting.

use std::path::{Path, PathBuf};

use itertools::Itertools;
use rayon::prelude::*;

use super::block::{SeriesBlock, read_checkpoints};
use super::plan::BacktestPlan;
use super::revisions::restore_revisions;
use super::shard::Shard;
use crate::Result;
use crate::data::Dataset;
use crate::store::{Checkpoints, Run, RunSummary};
use crate::study::Study;

pub(super) fn count_stored_forecasts(
    plan: &BacktestPlan<'_>,
    checkpoints: &Checkpoints,
    shard: Option<Shard>,
) -> Result<RunSummary> {
    let create_summary = || RunSummary::new(plan.study.count_all_models());
    let count_in_block = |series_range| {
        let block = SeriesBlock::open(plan, checkpoints, series_range)?;
        let mut summary = create_summary();
        for task in &plan.tasks {
            let forecast_count = task.horizons.len();
            for case in block.list_cases(task, shard) {
                let counts = &mut summary.models[task.model_index];
                counts.work.planned += f64::from(case.work);
                counts.planned += forecast_count;
                if let Some(outcome) = block.stored.get_final_outcome(case.key) {
                    counts.reused += forecast_count;
                    counts.work.add_stored(case.work, outcome.status);
                    let series_index = block.inputs().first_series_index + case.member_index;
                    summary.add_outcome(task.model_index, series_index, forecast_count, &outcome);
                }
            }
        }
        // Combinations and `auto` are computed with `forecasts.parquet`, which no shard writes.
        let origin_count: usize = block.inputs().iter_targets().map(|it| it.origins.len()).sum();
        let combined_indices =
            plan.study.models.iter().positions(|it| it.get_forecaster().is_none());
        for model_index in combined_indices.filter(|_| shard.is_none()) {
            summary.models[model_index].planned += origin_count * plan.study.horizons.len();
        }
        Ok(summary)
    };
    let summaries = plan.list_blocks().into_par_iter().map(count_in_block);
    summaries.try_reduce(create_summary, |a, b| Ok(a.merge(b)))
}

/// Counts the stored and missing forecasts of `run`, even while its backtest is running.
///
/// # Errors
/// If the run's data or checkpoints cannot be read.
pub fn get_run_status(run: &Run) -> Result<RunSummary> {
    if let Some(summary) = run.read_finished_summary()? {
        return Ok(summary);
    }
    let dataset = run.load_data()?;
    let plan = BacktestPlan::new(&run.study, &dataset);
    read_checkpoints(run.path(), |checkpoints| count_stored_forecasts(&plan, checkpoints, None))
}

/// The state that a backtest would start from.
#[derive(Debug)]
pub struct BacktestPreview {
    /// How the study differs from the run directory's previous one.
    pub changes: Vec<String>,
    /// The checkpoint files that it would quarantine.
    pub damaged_checkpoints: Vec<PathBuf>,
    /// The planned forecasts, and those that it would reuse.
    pub summary: RunSummary,
}

/// Plans `study` against `run_directory`, and writes nothing.
///
/// # Errors
/// If `run_directory` holds other files than a run's, or cannot be read.
pub fn preview_backtest(
    study: &Study,
    dataset: &Dataset,
    run_directory: &Path,
    shard: Option<Shard>,
) -> Result<BacktestPreview> {
    let previous_study = Run::open_if_exists(run_directory)?.map(|run| run.study);
    let mut study = study.clone();
    study.inherit_distribution(previous_study.as_ref());
    restore_revisions(&mut study, run_directory, previous_study.as_ref());
    let changes = previous_study.map(|it| study.describe_changes_since(&it)).unwrap_or_default();
    Run::check_claimable(run_directory)?;
    let plan = BacktestPlan::new(&study, dataset);
    read_checkpoints(run_directory, |checkpoints| {
        Ok(BacktestPreview {
            changes: changes.clone(),
            damaged_checkpoints: checkpoints.damaged_paths.clone(),
            summary: count_stored_forecasts(&plan, checkpoints, shard)?,
        })
    })
}
