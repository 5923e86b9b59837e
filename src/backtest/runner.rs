//! The stages of a backtest, from locking the run directory to writing `forecasts.parquet`.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use itertools::Itertools;
use rayon::{ThreadPool, ThreadPoolBuilder};

use super::block::read_checkpoints;
use super::dispatch::execute_jobs;
use super::event::BacktestEvent;
use super::fitting::build_model;
use super::forecast_file::write_forecast_file;
use super::model_version::{ModelChange, detect_model_change};
use super::plan::BacktestPlan;
use super::probe::save_probes;
use super::progress::count_stored_forecasts;
use super::replay::{ReplayResult, replay_program};
use super::revisions::{restore_revisions, save_revisions};
use super::schedule::JobQueue;
use super::shard::Shard;
use super::trust::check_trusted;
use super::worker::THREAD_NAME;
use crate::data::Dataset;
use crate::models::Catalogue;
use crate::store::{CheckpointAccess, Checkpoints, Run, RunSummary};
use crate::study::{ForecasterSpec, ModelSpec, Study};
use crate::{Error, Result};

/// The options of a backtest.
///
/// # Examples
/// A second run in the same directory reuses every stored forecast.
///
/// ```
/// use graveyard::backtest::Backtest;
/// use graveyard::study::{Overrides, Source};
///
/// let text = "models = ['naive']\nseries = ['UNRATE']\ndata.path = 'bundled:fred-md'";
/// let backtest = Backtest { worker_count: Some(1), ..Backtest::default() };
/// let (study, dataset) =
///     Source::from_toml("example", text).load(&Overrides::default(), &backtest.catalogue)?;
/// let run_directory = tempfile::tempdir()?;
/// backtest.run(study.clone(), &dataset, run_directory.path(), |_event| {})?;
/// let (_run, summary) = backtest.run(study, &dataset, run_directory.path(), |_event| {})?;
/// assert_eq!(summary.total().computed, 0);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct Backtest {
    /// The model kinds that the study was loaded with.
    pub catalogue: Catalogue,
    /// The number of worker threads; by default, one for each core.
    pub worker_count: Option<usize>,
    /// If set, only this shard of the fits is computed, and `forecasts.parquet` is not written.
    pub shard: Option<Shard>,
    /// Set this to stop early. Completed fits are saved at once, and the run returns
    /// [`Error::Interrupted`] when the fits in progress have ended.
    pub stop_flag: Arc<AtomicBool>,
}

impl Backtest {
    /// Runs or resumes `study` in `run_directory`, and passes progress events to `observe`.
    ///
    /// # Errors
    /// If `run_directory` is locked, holds other files or cannot be written, or if the stop flag is
    /// set. A failed fit is not an error: it is stored, and counted in the summary.
    pub fn run(
        &self,
        mut study: Study,
        dataset: &Dataset,
        run_directory: impl Into<PathBuf>,
        mut observe: impl FnMut(BacktestEvent<'_>),
    ) -> Result<(Run, RunSummary)> {
        let run_directory = run_directory.into();
        let thread_pool = ThreadPoolBuilder::new()
            .num_threads(self.worker_count.unwrap_or(0))
            .thread_name(|_| THREAD_NAME.into())
            .build()
            .map_err(Error::failed)?;
        thread_pool.install(|| study.schedule_pools(dataset))?;
        let (_lock, previous_run) = Run::claim_directory(&run_directory, self.shard.is_some())?;
        previous_run.as_ref().map(save_probes).transpose()?;
        let previous_study = previous_run.as_ref().map(|run| &run.study);
        study.inherit_distribution(previous_study);
        restore_revisions(&mut study, &run_directory, previous_study);
        save_revisions(&study, &run_directory)?;
        let changes = previous_study.map(|previous| study.describe_changes_since(previous));
        let run = Run::record_study(&run_directory, study, dataset, previous_run)?;
        observe(BacktestEvent::Opened(&run.study, &changes.unwrap_or_default()));

        let access = match self.shard {
            Some(_) => CheckpointAccess::Append,
            None => CheckpointAccess::Exclusive,
        };
        let checkpoints = thread_pool.install(|| Checkpoints::open(&run_directory, access))?;
        checkpoints.damaged_paths.iter().for_each(|path| observe(BacktestEvent::Damaged(path)));
        let run = self.revise_programs(run, dataset, &checkpoints, &mut observe)?;
        let stored_summary = run.read_summary_if_current(&checkpoints)?;
        let summary = match stored_summary.filter(|it| !it.retries && self.shard.is_none()) {
            Some(summary) => summary,
            None => self.complete_run(&run, dataset, &checkpoints, &thread_pool, &mut observe)?,
        };
        checkpoints.close()?;
        Ok((run, summary))
    }

    /// Checks that `models` of the stored `run` may be fitted again, and are unchanged since the
    /// backtest. `allow_programs` permits programs that the user has not run in that directory.
    /// Returns the names of those that were backtested with an earlier version of their algorithm.
    ///
    /// # Errors
    /// An input error if a program is not trusted, or if a model has changed.
    pub(crate) fn check_refit(
        &self,
        run: &Run,
        dataset: &Dataset,
        models: &[&ModelSpec],
        allow_programs: bool,
    ) -> Result<Vec<String>> {
        let programs = models.iter().copied().filter(|model| model.runs_program()).collect_vec();
        if !allow_programs {
            check_trusted(run, &programs)?;
        }
        let reject_model = |model: &ModelSpec| {
            Err(Error::input(format!("`{}` has changed since its backtest", model.name))
                .with_help("run the backtest again to update its intervals and track record"))
        };
        let mut revised_names = Vec::new();
        for model in models.iter().unique_by(|model| model.get_base_name()) {
            match detect_model_change(model, &run.study, &self.catalogue)? {
                ModelChange::None => {}
                // A release that revises an algorithm must still forecast from stored runs.
                ModelChange::AlgorithmVersion => revised_names.push(model.get_base_name().into()),
                ModelChange::Other => return reject_model(model),
            }
        }
        for (spec, program) in iter_distinct_programs(programs) {
            let result = read_checkpoints(run.path(), |checkpoints| {
                replay_program(run, dataset, checkpoints, &self.catalogue, (spec, program))
            });
            if let ReplayResult::Changed { .. } = result? {
                return reject_model(spec);
            }
        }
        Ok(revised_names)
    }

    /// Replays each external program of `run`, and starts a new revision of those that changed.
    fn revise_programs(
        &self,
        run: Run,
        dataset: &Dataset,
        checkpoints: &Checkpoints,
        observe: &mut dyn FnMut(BacktestEvent<'_>),
    ) -> Result<Run> {
        let mut revised_study: Option<Study> = None;
        for (spec, program) in iter_distinct_programs(&run.study.models) {
            let result =
                replay_program(&run, dataset, checkpoints, &self.catalogue, (spec, program))?;
            observe(BacktestEvent::Replayed(spec, &result));
            if let ReplayResult::Changed { revision } = result {
                let models = &mut revised_study.get_or_insert_with(|| run.study.clone()).models;
                let forecasters = models.iter_mut().filter_map(ModelSpec::get_forecaster_mut);
                for forecaster in forecasters.filter(|it| it.fingerprint == program.fingerprint) {
                    forecaster.revision = Some(revision.clone());
                }
            }
        }
        let Some(study) = revised_study else { return Ok(run) };
        let run_directory = run.path().to_owned();
        save_revisions(&study, &run_directory)?;
        Run::record_study(&run_directory, study, dataset, Some(run))
    }

    /// Computes the missing fits and, unless this is a shard, writes `forecasts.parquet`.
    fn complete_run(
        &self,
        run: &Run,
        dataset: &Dataset,
        checkpoints: &Checkpoints,
        thread_pool: &ThreadPool,
        observe: &mut dyn FnMut(BacktestEvent<'_>),
    ) -> Result<RunSummary> {
        let (plan, worker_count) =
            (BacktestPlan::new(&run.study, dataset), thread_pool.current_num_threads());
        plan.check_series_memory(worker_count)?;
        let mut summary =
            thread_pool.install(|| count_stored_forecasts(&plan, checkpoints, self.shard))?;
        observe(BacktestEvent::Planned(&run.study, &summary));
        if plan.tasks.iter().any(|task| summary.models[task.model_index].count_missing() > 0) {
            let specs = run.study.iter_all_forecasters();
            let models = specs
                .map(|(index, spec, _)| {
                    build_model(&self.catalogue, &run.study, spec).map(|model| (index, model))
                })
                .try_collect()?;
            let queue = JobQueue::new(&plan, checkpoints, self.shard, worker_count);
            execute_jobs(&queue, &models, thread_pool, &self.stop_flag, &mut summary, observe)?;
        }
        if self.stop_flag.load(Ordering::Relaxed) {
            return Err(Error::Interrupted);
        }
        if self.shard.is_none() {
            observe(BacktestEvent::WritingForecasts);
            checkpoints.merge_small_parts()?;
            let path = run.forecasts_path();
            let combination_summary =
                thread_pool.install(|| write_forecast_file(&plan, checkpoints, &path))?;
            summary = summary.merge(combination_summary);
            run.mark_finished(checkpoints, &summary)?;
        }
        Ok(summary)
    }
}

/// Iterates over the first model and its forecaster for each distinct external program.
fn iter_distinct_programs<'a>(
    models: impl IntoIterator<Item = &'a ModelSpec>,
) -> impl Iterator<Item = (&'a ModelSpec, &'a ForecasterSpec)> {
    let programs = models.into_iter().filter_map(|it| Some((it, it.get_program()?)));
    programs.unique_by(|&(_, program)| &program.fingerprint)
}

/// Whether the current thread runs fits, whose panics are caught and stored.
pub(crate) fn is_worker_thread() -> bool {
    std::thread::current().name() == Some(THREAD_NAME)
}
