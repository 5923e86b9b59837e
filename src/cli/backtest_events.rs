//! The terminal output and the log of a running backtest.

use std::fs::File;
use std::path::Path;

use itertools::Itertools;

use super::events::EventCounts;
use super::interrupt;
use super::progress::ProgressDisplay;
use super::terminal::{format_count, format_quantity, print_stderr, print_stdout, sanitise_line};
use crate::backtest::{self, BacktestEvent, ReplayResult};
use crate::store::{ForecastCounts, RunSources};
use crate::study::ModelSpec;

const LOG_FILE: &str = "backtest.log";

/// Prints and logs a backtest's events.
pub(super) struct EventPrinter<'a> {
    prints_json: bool,
    directory: &'a Path,
    sources: RunSources,
    progress: Option<ProgressDisplay>,
}

impl<'a> EventPrinter<'a> {
    /// `sources` is written once the backtest has locked `directory`.
    pub(super) fn new(directory: &'a Path, sources: RunSources, prints_json: bool) -> Self {
        Self { prints_json, directory, sources, progress: None }
    }

    pub(super) fn handle_event(&mut self, event: BacktestEvent<'_>) {
        match event {
            BacktestEvent::Replayed(model, replay) => print_replay_result(model, replay),
            BacktestEvent::Opened(study, changes) => {
                start_logging(self.directory);
                if let Err(error) = self.sources.write() {
                    print_stderr!("Warning: {error}");
                }
                print_study_changes(changes);
                if let Err(error) = backtest::trust_programs(study, self.directory) {
                    print_stderr!("Warning: {error}, so `forecast` will need `--allow-programs`.");
                }
            }
            BacktestEvent::Damaged(path) => {
                let path = path.display();
                tracing::warn!(%path, "a damaged checkpoint was set aside");
                print_stderr!(
                    "Warning: {path} is damaged. It is set aside, and its fits run again."
                );
            }
            BacktestEvent::Planned(study, summary) => {
                let total = summary.total();
                tracing::info!(total.planned, total.reused, "planned");
                let missing = format_quantity(total.count_missing(), "forecast");
                print_stderr!("{missing} to compute, {} to reuse.", format_count(total.reused));
                self.progress =
                    Some(ProgressDisplay::new(study, summary, rayon::current_num_threads()));
            }
            BacktestEvent::Progress(study, summary) => {
                self.progress.iter_mut().for_each(|progress| progress.update(study, summary))
            }
            BacktestEvent::WritingForecasts => {
                tracing::info!("writing forecasts.parquet");
                self.progress = None;
            }
            BacktestEvent::Stopped(summary) => {
                self.progress = None;
                let total = summary.total();
                print_stderr!(
                    "\n{} of {} stored.",
                    format_count(total.stored()),
                    format_quantity(total.planned, "forecast")
                );
                if self.prints_json {
                    print_stdout!("{}", format_counts_as_json(&total));
                }
                interrupt::exit_interrupted();
            }
        }
    }
}

/// Sends `tracing` events, and the panics that become failed rows, to the run's log.
fn start_logging(directory: &Path) {
    let subscriber = tracing_subscriber::fmt().with_target(false).log_internal_errors(false);
    match File::options().append(true).create(true).open(directory.join(LOG_FILE)) {
        // A program with a custom catalogue may have set its own subscriber.
        Ok(file) => _ = subscriber.with_writer(file).try_init(),
        Err(error) => print_stderr!("Warning: cannot write {LOG_FILE}: {error}"),
    }
    let arguments = std::env::args_os().collect_vec();
    tracing::info!(version = env!("CARGO_PKG_VERSION"), ?arguments, "started");
    let default_hook = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| match backtest::is_worker_thread() {
        true => tracing::error!("{panic}"),
        false => default_hook(panic),
    }));
}

fn print_replay_result(model: &ModelSpec, replay: &ReplayResult) {
    let result = match replay {
        ReplayResult::Unchanged => return,
        ReplayResult::Changed { .. } => {
            "has changed: it no longer repeats a stored forecast, so its fits are recomputed".into()
        }
        ReplayResult::Nondeterministic => {
            "is not deterministic, so a change to it cannot be detected. \
            Its stored fits are reused; derive every random draw from the request's `seed`"
                .into()
        }
        ReplayResult::NoReply(reason) => {
            format!("could not be checked for changes, so its stored fits are reused: {reason}")
        }
    };
    let message = sanitise_line(&format!("The program of `{}` {result}.", model.get_base_name()));
    tracing::warn!("{message}");
    print_stderr!("{message}");
}

pub(super) fn print_study_changes(changes: &[String]) {
    if !changes.is_empty() {
        print_stderr!("The study differs from the directory's last one. Every stored fit is kept.");
    }
    for change in changes {
        tracing::info!("the study changed; {change}");
        print_stderr!("  {}", sanitise_line(change));
    }
}

pub(super) fn format_counts_as_json(counts: &ForecastCounts) -> serde_json::Value {
    serde_json::json!(EventCounts::from(counts))
}
