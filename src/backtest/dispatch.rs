//! Starts the workers, and writes their records to the checkpoints on one thread.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};

use itertools::Itertools;

use super::event::BacktestEvent;
use super::schedule::JobQueue;
use super::worker::{CompletedRecord, Worker};
use crate::models::Model;
use crate::store::{Checkpoints, ForecastStatus, RunSummary};
use crate::study::Study;
use crate::{Error, Result};

/// The maximum delay before a completed fit is saved.
const SAVE_INTERVAL: Duration = Duration::from_secs(1);
/// Pending records are saved early when they reach either limit.
const MAX_PENDING_RECORDS: usize = 1 << 16;
const MAX_PENDING_FORECASTS: usize = 1 << 20;
/// The interval at which progress is reported and the stop flag is checked.
const POLL_INTERVAL: Duration = Duration::from_millis(50);
/// The capacity of the channel to the writer, for each worker.
const MESSAGES_PER_WORKER: usize = 64;

type WorkerMessage<'a> = Result<Vec<CompletedRecord<'a>>>;

/// Computes and stores all jobs of `queue`, and counts them in `summary`.
pub(super) fn execute_jobs(
    queue: &JobQueue<'_>,
    models: &BTreeMap<usize, Box<dyn Model>>,
    thread_pool: &rayon::ThreadPool,
    stop_flag: &AtomicBool,
    summary: &mut RunSummary,
    observe: &mut dyn FnMut(BacktestEvent<'_>),
) -> Result<()> {
    let (sender, receiver) =
        mpsc::sync_channel(MESSAGES_PER_WORKER * thread_pool.current_num_threads());
    thread_pool.in_place_scope(|scope| {
        // A broadcast cannot be stolen by a thread that waits for the tasks of its own fit. A
        // thread that finds no job returns to the pool, and runs the tasks of other fits.
        scope.spawn_broadcast(move |_, _| {
            // Sending fails once the writer drops the receiver, which ends the worker.
            let send_records = |records| sender.send(Ok(records)).is_ok();
            let mut worker = Worker::default();
            while let Some(job) = queue.pop_job().transpose().filter(|_| send_records(Vec::new())) {
                match job {
                    Ok(job) => {
                        worker.run_job(&job, models[&job.task.model_index].as_ref(), &send_records)
                    }
                    Err(error) => _ = sender.send(Err(error)),
                }
            }
        });
        let (study, checkpoints) = (queue.plan.study, queue.checkpoints);
        CheckpointWriter {
            study,
            checkpoints,
            summary,
            pending_records: Vec::new(),
            pending_forecast_count: 0,
        }
        .receive_until_finished(receiver, stop_flag, observe)
    })
}

struct CheckpointWriter<'a, 'r> {
    study: &'a Study,
    checkpoints: &'a Checkpoints,
    summary: &'a mut RunSummary,
    pending_records: Vec<CompletedRecord<'r>>,
    pending_forecast_count: usize,
}

impl<'r> CheckpointWriter<'_, 'r> {
    fn receive_until_finished(
        &mut self,
        receiver: Receiver<WorkerMessage<'r>>,
        stop_flag: &AtomicBool,
        observe: &mut dyn FnMut(BacktestEvent<'_>),
    ) -> Result<()> {
        let (mut last_save, mut last_report) = (Instant::now(), Instant::now());
        loop {
            match receiver.recv_timeout(POLL_INTERVAL) {
                Ok(Ok(records)) => self.add_records(records),
                Ok(Err(error)) => return self.save_pending().and(Err(error)),
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => break,
            }
            if stop_flag.load(Ordering::Relaxed) {
                receiver
                    .try_iter()
                    .take(MESSAGES_PER_WORKER)
                    .flatten()
                    .for_each(|records| self.add_records(records));
                drop(receiver);
                self.save_pending()?;
                observe(BacktestEvent::Stopped(self.summary));
                return Err(Error::Interrupted);
            }
            let is_full = self.pending_records.len() >= MAX_PENDING_RECORDS
                || self.pending_forecast_count >= MAX_PENDING_FORECASTS;
            if is_full || last_save.elapsed() >= SAVE_INTERVAL {
                last_save = Instant::now();
                self.save_pending()?;
            }
            if last_report.elapsed() >= POLL_INTERVAL {
                last_report = Instant::now();
                observe(BacktestEvent::Progress(self.study, self.summary));
            }
        }
        self.save_pending()
    }

    fn add_records(&mut self, records: Vec<CompletedRecord<'r>>) {
        for CompletedRecord { model_index, series_index, work, record } in &records {
            let (forecast_count, outcome) = (record.horizons.len(), &record.outcome);
            self.summary.models[*model_index].computed += forecast_count;
            self.summary.models[*model_index].work.add_stored(*work, outcome.status);
            self.pending_forecast_count += forecast_count;
            self.summary.add_outcome(*model_index, *series_index, forecast_count, outcome);
            if outcome.status == ForecastStatus::Failed {
                tracing::warn!(record.series, record.model, reason = %outcome.detail, "a fit failed");
            }
        }
        self.pending_records.extend(records);
    }

    fn save_pending(&mut self) -> Result<()> {
        let by_series = self.pending_records.iter().sorted_by_key(|it| it.series_index);
        self.checkpoints.append_records(&by_series.map(|it| &it.record).collect_vec())?;
        self.pending_records.clear();
        self.pending_forecast_count = 0;
        Ok(())
    }
}
