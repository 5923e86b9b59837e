//! Runs jobs: fits, forecasts, and converts every result, error or panic into a record.

use std::collections::VecDeque;
use std::time::Instant;

use super::fitting::catch_model_panic;
use super::keys::ForecastCase;
use super::memory_budget::MemoryReservation;
use super::plan::MAX_DETAIL_BYTES;
use super::schedule::FitJob;
use crate::data::Lead;
use crate::models::parallel::read_cpu_seconds;
use crate::models::{Family, Fit, FitError, Fitted, Forecast, Model, Workspace};
use crate::store::{CheckpointRecord, FitOutcome, ForecastStatus, encode_spreads};
use crate::study::FitScope;

pub(super) const THREAD_NAME: &str = "graveyard-fit";
/// Fits with a lower estimated cost are timed and sent once per job, because reading the thread's
/// clock would cost as much as a fit.
pub(super) const MIN_TIMED_SECONDS: f64 = 1e-5;
/// Limits on the size of one message, which bound the memory of the writer's backlog.
const MAX_MESSAGE_RECORDS: usize = 256;
const MAX_MESSAGE_FORECASTS: usize = 8192;

/// A record, with the indices of its model and series in the study.
pub(super) struct CompletedRecord<'a> {
    pub(super) model_index: usize,
    pub(super) series_index: usize,
    /// [`ForecastCase::work`].
    pub(super) work: f32,
    pub(super) record: CheckpointRecord<'a>,
}

/// The state that one thread keeps between consecutive jobs of a model.
#[derive(Default)]
pub(super) struct Worker {
    model_index: usize,
    workspace: Workspace,
    /// Covers the buffer in `workspace`, so both are released together.
    reservation: MemoryReservation,
}

impl Worker {
    /// Runs the fits of `job`, and passes their records to `send_records` as they complete. Stops
    /// early if that returns `false`.
    pub(super) fn run_job<'a>(
        &mut self,
        job: &FitJob<'a>,
        model: &dyn Model,
        send_records: &dyn Fn(Vec<CompletedRecord<'a>>) -> bool,
    ) {
        let FitJob { inputs, task, cases } = job;
        if self.model_index != task.model_index {
            *self = Self { model_index: task.model_index, ..Self::default() };
        }
        let message_size =
            (MAX_MESSAGE_FORECASTS / task.horizons.len()).clamp(1, MAX_MESSAGE_RECORDS);
        let is_timed_per_fit = task.forecaster.capabilities.seconds >= MIN_TIMED_SECONDS;
        let mut stopwatch = Stopwatch::start(task.spec.family);
        let mut untimed_records = Vec::new();
        for run in cases.chunk_by(|a, b| a.fit.shortfall == b.fit.shortfall) {
            let leads = inputs.list_leads(task, &run[0].fit);
            let (mut waiting, mut started) = (run.chunk_by(|a, b| a.fit == b.fit), VecDeque::new());
            loop {
                if started.is_empty() {
                    started.extend(waiting.by_ref().take(task.get_batch_size()).map(|cases| {
                        (cases, catch_model_panic(|| self.fit_model(job, model, &cases[0], &leads)))
                    }));
                }
                let Some((fit_cases, fit)) = started.pop_front() else { break };
                if !is_timed_per_fit {
                    untimed_records.extend(iter_records(job, fit_cases, &fit, &leads));
                    continue;
                }
                // A pooled fit serves every member, so its records are sent in several messages,
                // which share the time of the fit.
                let is_split = fit_cases.len() > message_size;
                let fit_seconds = if is_split { stopwatch.take_seconds() } else { 0.0 };
                for chunk in fit_cases.chunks(message_size) {
                    let mut records: Vec<_> = iter_records(job, chunk, &fit, &leads).collect();
                    let fit_share = fit_seconds * chunk.len() as f64 / fit_cases.len() as f64;
                    distribute_seconds(fit_share + stopwatch.take_seconds(), &mut records);
                    if !send_records(records) {
                        return;
                    }
                }
            }
        }
        distribute_seconds(stopwatch.take_seconds(), &mut untimed_records);
        let mut records = untimed_records.into_iter();
        while records.len() > 0 && send_records(records.by_ref().take(message_size).collect()) {}
    }

    /// Reserves memory for the fit of `case`, and runs it.
    fn fit_model<'m>(
        &mut self,
        job: &FitJob<'_>,
        model: &'m dyn Model,
        case: &ForecastCase,
        leads: &[Lead],
    ) -> Fit<'m> {
        let training = job.inputs.build_training(job.task, &case.fit, leads)?;
        self.reservation.grow_to(model.estimate_memory(&training))?;
        model.fit_with_workspace(&training, &mut self.workspace)
    }
}

/// Forecasts `cases` from `fit`, and yields the record of each result or error.
fn iter_records<'a>(
    job: &FitJob<'a>,
    cases: &[ForecastCase],
    fit: &Fit<'_>,
    leads: &[Lead],
) -> impl Iterator<Item = CompletedRecord<'a>> {
    let FitJob { inputs, task, .. } = job;
    // A program's `detail` belongs to its latest forecast, so it forecasts one case at a time.
    let is_batched = task.forecaster.scope == FitScope::Global && !task.spec.runs_program();
    let batch = fit.as_deref().ok().filter(|_| is_batched).and_then(|fitted| {
        let members = cases.iter().map(|case| (case.member_index, case.origin));
        inputs.make_pooled_forecasts(task, &cases[0].fit, fitted, leads, members)
    });
    let mut batch = batch.unwrap_or_default().into_iter();
    cases.iter().map(move |case| {
        let outcome = catch_model_panic(|| {
            let fitted = fit.as_deref().map_err(FitError::clone)?;
            let member = (case.member_index, case.origin);
            let forecast_alone = || inputs.make_forecast(task, &case.fit, fitted, leads, member);
            Ok(build_outcome(batch.next().unwrap_or_else(forecast_alone)?, fitted))
        });
        build_record(job, case, outcome)
    })
}

fn build_record<'a>(
    job: &FitJob<'a>,
    case: &ForecastCase,
    outcome: Result<FitOutcome<'static>, FitError>,
) -> CompletedRecord<'a> {
    let FitJob { inputs, task, .. } = job;
    let target = inputs.get_target(case.member_index);
    let record = CheckpointRecord {
        key: case.key,
        series: &target.spec.id,
        model: &task.spec.name,
        frequency: target.study.frequency,
        origin: case.origin,
        horizons: task.horizons,
        seed: case.fit.seed,
        outcome: outcome.unwrap_or_else(build_error_outcome),
    };
    let series_index = inputs.first_series_index + case.member_index;
    CompletedRecord { model_index: task.model_index, series_index, work: case.work, record }
}

fn build_outcome(forecast: Forecast, fitted: &dyn Fitted) -> FitOutcome<'static> {
    FitOutcome {
        spreads: encode_spreads(&forecast).into(),
        predictions: forecast.points.into(),
        parameter_count: fitted.count_parameters(),
        ..FitOutcome::without_predictions(ForecastStatus::Ok, truncate_detail(fitted.get_detail()))
    }
}

fn build_error_outcome(error: FitError) -> FitOutcome<'static> {
    let is_transient = matches!(error, FitError::Transient(_));
    let status = match error {
        FitError::Skipped(_) => ForecastStatus::Skipped,
        FitError::Failed(_) | FitError::Transient(_) => ForecastStatus::Failed,
    };
    let detail = truncate_detail(error.to_string());
    FitOutcome { is_transient, ..FitOutcome::without_predictions(status, detail) }
}

fn truncate_detail(mut detail: String) -> String {
    detail.truncate(detail.floor_char_boundary(MAX_DETAIL_BYTES));
    detail
}

/// Measures the thread's CPU time or, for external models, wall time: the CPU time of another
/// process is not visible to this thread.
struct Stopwatch {
    wall_start: Option<Instant>,
    last_reading: f64,
}

impl Stopwatch {
    fn start(family: Family) -> Self {
        let wall_start = (family == Family::External).then(Instant::now);
        let mut stopwatch = Self { wall_start, last_reading: 0.0 };
        stopwatch.take_seconds();
        stopwatch
    }

    /// Returns the seconds since the previous call.
    fn take_seconds(&mut self) -> f64 {
        let reading =
            self.wall_start.map_or_else(read_cpu_seconds, |it| it.elapsed().as_secs_f64());
        (reading - std::mem::replace(&mut self.last_reading, reading)).max(0.0)
    }
}

/// Divides `seconds` equally among `records`.
fn distribute_seconds(seconds: f64, records: &mut [CompletedRecord<'_>]) {
    let seconds_per_record = seconds / records.len() as f64;
    records.iter_mut().for_each(|completed| completed.record.outcome.seconds = seconds_per_record);
}
