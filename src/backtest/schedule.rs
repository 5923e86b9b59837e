//! The queue of missing fits, planned one block or pool at a time, by descending CPU time.
//!
//! Blocks are planned as workers run out of jobs. Memory therefore does not grow with the study, an
//! unfinished run holds complete series, and only cheap jobs remain when the last block ends.

use std::borrow::Cow;
use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, RwLock};

use itertools::Itertools;

use super::block::SeriesBlock;
use super::inputs::BlockInputs;
use super::keys::ForecastCase;
use super::plan::{BacktestPlan, ModelTask};
use super::shard::Shard;
use crate::Result;
use crate::store::Checkpoints;
use crate::study::FitScope;

/// The target CPU time of a block, for each worker.
const BLOCK_SECONDS: f64 = 3.0;
/// The target CPU time of a job, unless its model requests more fits for each job.
const JOB_SECONDS: f64 = 0.05;

/// Fits of one task, for one worker.
pub(super) struct FitJob<'a> {
    pub(super) inputs: Arc<BlockInputs<'a>>,
    pub(super) task: &'a ModelTask<'a>,
    /// The cases of one fit are adjacent.
    pub(super) cases: Vec<ForecastCase>,
}

pub(super) struct JobQueue<'a> {
    pub(super) plan: &'a BacktestPlan<'a>,
    pub(super) checkpoints: &'a Checkpoints,
    shard: Option<Shard>,
    worker_count: usize,
    /// The series whose jobs are planned together: a pool for the global tasks, or a block for the
    /// local ones.
    units: Vec<(FitScope, Range<usize>)>,
    next_unit_index: AtomicUsize,
    ready_jobs: Mutex<VecDeque<FitJob<'a>>>,
    /// Held for reading while a unit is planned.
    planning_lock: RwLock<()>,
}

impl<'a> JobQueue<'a> {
    pub(super) fn new(
        plan: &'a BacktestPlan<'a>,
        checkpoints: &'a Checkpoints,
        shard: Option<Shard>,
        worker_count: usize,
    ) -> Self {
        let pools = plan.pools.iter().map(|pool| (FitScope::Global, pool.series_range.clone()));
        let blocks =
            plan.split_into_blocks(0..plan.study.series.len(), BLOCK_SECONDS * worker_count as f64);
        let units = pools.chain(blocks.into_iter().map(|block| (FitScope::Local, block)));
        let units = units.sorted_by_key(|(_, series_range)| series_range.start).collect();
        let (next_unit_index, ready_jobs, planning_lock) = Default::default();
        Self {
            plan,
            checkpoints,
            shard,
            worker_count,
            units,
            next_unit_index,
            ready_jobs,
            planning_lock,
        }
    }

    /// Removes and returns the next job; `None` when no job remains.
    pub(super) fn pop_job(&self) -> Result<Option<FitJob<'a>>> {
        loop {
            if let Some(job) = self.lock_ready_jobs().pop_front() {
                return Ok(Some(job));
            }
            let planning_guard = self.planning_lock.read();
            let unit_index = self.next_unit_index.fetch_add(1, Ordering::Relaxed);
            let Some((scope, series_range)) = self.units.get(unit_index) else {
                // Waits for the workers that are planning the last units, and shares their jobs.
                drop(planning_guard);
                drop(self.planning_lock.write());
                return Ok(self.lock_ready_jobs().pop_front());
            };
            let jobs = match scope {
                FitScope::Local => self.plan_local_jobs(series_range.clone())?,
                FitScope::Global => self.plan_global_jobs(series_range.clone())?,
            };
            self.lock_ready_jobs().extend(jobs);
        }
    }

    fn lock_ready_jobs(&self) -> MutexGuard<'_, VecDeque<FitJob<'a>>> {
        self.ready_jobs.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn plan_local_jobs(&self, series_range: Range<usize>) -> Result<Vec<FitJob<'a>>> {
        let block = SeriesBlock::open(self.plan, self.checkpoints, series_range)?;
        let tasks = self.plan.iter_tasks(FitScope::Local);
        let missing_cases =
            tasks.map(|task| (task, block.list_missing_cases(task, self.shard))).collect_vec();
        let fits = missing_cases.iter().map(|(task, cases)| {
            let mut fits = cases.chunk_by(|a, b| a.fit == b.fit).map(Cow::Borrowed).collect_vec();
            if task.get_batch_size() > 1 {
                sort_by_origin(&mut fits, self.plan.study.is_undated);
            }
            (*task, fits)
        });
        Ok(self.make_jobs(block.into_inputs(), 1, fits))
    }

    /// The pool's stored outcomes are read one block at a time.
    fn plan_global_jobs(&self, pool_range: Range<usize>) -> Result<Vec<FitJob<'a>>> {
        let tasks = self.plan.iter_tasks(FitScope::Global);
        let mut missing_fits = tasks.map(|task| (task, BTreeMap::<_, Vec<_>>::new())).collect_vec();
        for series_range in self.plan.split_into_blocks(pool_range.clone(), f64::INFINITY) {
            let offset = series_range.start - pool_range.start;
            let block = SeriesBlock::open(self.plan, self.checkpoints, series_range)?;
            for (task, fits) in &mut missing_fits {
                for case in block.list_missing_cases(task, self.shard) {
                    let fit_cases = fits.entry((case.fit.origin, case.fit.shortfall)).or_default();
                    fit_cases
                        .push(ForecastCase { member_index: offset + case.member_index, ..case });
                }
            }
        }
        if missing_fits.iter().all(|(_, fits)| fits.is_empty()) {
            return Ok(Vec::new());
        }
        let fits = missing_fits.into_iter();
        let fits = fits.map(|(task, fits)| (task, fits.into_values().map(Cow::Owned).collect()));
        Ok(self.make_jobs(
            BlockInputs::load(self.plan, pool_range.clone())?,
            pool_range.len(),
            fits,
        ))
    }

    /// Groups the cases of each task's fits into jobs, by descending estimated CPU time.
    fn make_jobs<'c>(
        &self,
        inputs: BlockInputs<'a>,
        series_per_fit: usize,
        task_fits: impl Iterator<Item = (&'a ModelTask<'a>, Vec<Cow<'c, [ForecastCase]>>)>,
    ) -> Vec<FitJob<'a>> {
        let inputs = Arc::new(inputs);
        let get_seconds =
            |task: &ModelTask<'_>| task.forecaster.capabilities.seconds * series_per_fit as f64;
        let (mut jobs, mut calibration_jobs) = (Vec::new(), Vec::new());
        for (task, fits) in
            task_fits.sorted_by(|a, b| get_seconds(b.0).total_cmp(&get_seconds(a.0)))
        {
            let min_fit_count =
                task.forecaster.capabilities.min_fits_per_job.max(task.get_batch_size());
            let target_fit_count = min_fit_count.max((JOB_SECONDS / get_seconds(task)) as usize);
            // Jobs have equal sizes, and every worker gets one even if the study is small.
            let job_count = fits.len().div_ceil(target_fit_count).max(self.worker_count);
            let fits_per_job = fits.len().div_ceil(job_count).max(1);
            let first_job_index = jobs.len();
            for job_fits in &fits.into_iter().chunks(fits_per_job) {
                let cases = job_fits.fold(Vec::new(), |mut cases, fit_cases| {
                    match fit_cases {
                        Cow::Owned(fit_cases) if cases.is_empty() => return fit_cases,
                        fit_cases => cases.extend_from_slice(&fit_cases),
                    }
                    cases
                });
                jobs.push(FitJob { inputs: inputs.clone(), task, cases });
            }
            // One job of each long task runs first, to measure its cost for the time estimate.
            if jobs.len() - first_job_index > self.worker_count {
                calibration_jobs.push(jobs.remove(first_job_index.midpoint(jobs.len())));
            }
        }
        calibration_jobs.extend(jobs);
        calibration_jobs
    }
}

/// Makes the fits that can share a batch adjacent. Undated series are aligned at their ends.
fn sort_by_origin(fits: &mut [Cow<'_, [ForecastCase]>], is_undated: bool) {
    let origins = fits.iter().map(|cases| (cases[0].member_index, cases[0].origin));
    let last_origins = origins.into_grouping_map().max();
    fits.sort_by_cached_key(|cases| {
        let ForecastCase { origin, member_index, fit, .. } = &cases[0];
        (fit.shortfall, origin - if is_undated { last_origins[member_index] } else { 0 })
    });
}
