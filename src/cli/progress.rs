//! Progress bars for a terminal, or periodic plain lines if standard error is redirected.

use std::time::{Duration, Instant};

use indicatif::{MultiProgress, ProgressBar, ProgressDrawTarget, ProgressStyle};

use super::events::{Event, are_events_enabled, emit_event};
use super::terminal::{format_count, format_duration, print_stderr, sanitise_line};
use crate::backtest::{estimate_overhead_seconds, estimate_remaining_seconds};
use crate::store::{ForecastCounts, RunSummary};
use crate::study::Study;

const LOG_INTERVAL: Duration = Duration::from_secs(10);

pub(super) struct ProgressDisplay {
    display: MultiProgress,
    overall_bar: ProgressBar,
    /// A bar for each model and all its seeds, with their indices in the study.
    model_bars: Vec<(ProgressBar, Vec<usize>)>,
    worker_count: usize,
    start_time: Instant,
    initial_cpu_seconds: f64,
    last_log_time: Instant,
}

impl ProgressDisplay {
    pub(super) fn new(study: &Study, summary: &RunSummary, worker_count: usize) -> Self {
        let display = MultiProgress::new();
        if are_events_enabled() {
            display.set_draw_target(ProgressDrawTarget::hidden());
        }
        let width = study
            .iter_all_models()
            .map(|model| model.get_base_name().len())
            .max()
            .unwrap_or(0)
            .max(5);
        let add_bar = |name: &str, colour: &str| {
            let template = format!("{{prefix:<{width}}} {{bar:20.{colour}/dim}} {{wide_msg}}");
            let style =
                ProgressStyle::with_template(&template).unwrap_or(ProgressStyle::default_bar());
            let bar = ProgressBar::new(0).with_style(style.progress_chars("━╸─"));
            display.add(bar).with_prefix(sanitise_line(name))
        };
        // The overall bar is first, so that it is seen when the terminal is too short for all.
        let overall_bar = add_bar("all", "green");
        let mut model_bars: Vec<(ProgressBar, Vec<usize>)> = Vec::new();
        for (index, model, _) in study.iter_all_forecasters() {
            match model_bars.last_mut() {
                Some((_, model_indices)) if model.replicate > 1 => model_indices.push(index),
                _ => model_bars.push((add_bar(&model.name, "cyan"), vec![index])),
            }
        }
        let (start_time, initial_cpu_seconds) = (Instant::now(), summary.total().seconds);
        Self {
            display,
            overall_bar,
            model_bars,
            worker_count,
            start_time,
            initial_cpu_seconds,
            last_log_time: start_time,
        }
    }

    pub(super) fn update(&mut self, study: &Study, summary: &RunSummary) {
        let total = summary.total();
        let seconds_left = self.estimate_wall_seconds(study, summary);
        emit_event(&Event::Progress { counts: (&total).into(), seconds_left });
        let message =
            format!("{}, {} left", format_progress(&total), format_duration(seconds_left));
        for (bar, model_indices) in &self.model_bars {
            let counts = model_indices.iter().map(|&index| summary.models[index]).sum();
            update_bar(bar, &counts, format_progress(&counts));
        }
        update_bar(&self.overall_bar, &total, message.clone());
        if self.last_log_time.elapsed() >= LOG_INTERVAL {
            self.last_log_time = Instant::now();
            tracing::info!("{message}");
            if self.display.is_hidden() && !are_events_enabled() {
                print_stderr!(
                    "[{}] {message}",
                    format_duration(self.start_time.elapsed().as_secs_f64())
                );
            }
        }
    }

    /// Divides the remaining CPU time by the observed CPU seconds per second of wall time.
    fn estimate_wall_seconds(&self, study: &Study, summary: &RunSummary) -> f64 {
        // Seconds at the ideal rate, which dominate the estimate until fits have finished.
        const PRIOR_SECONDS: f64 = 0.5;
        let total = summary.total();
        let overhead = estimate_overhead_seconds(study, total.computed);
        let cpu_seconds = total.seconds - self.initial_cpu_seconds + overhead;
        let rate = (cpu_seconds + PRIOR_SECONDS * self.worker_count as f64)
            / (self.start_time.elapsed().as_secs_f64() + PRIOR_SECONDS);
        estimate_remaining_seconds(study, summary) / rate
    }
}

impl Drop for ProgressDisplay {
    fn drop(&mut self) {
        self.model_bars.iter().for_each(|(bar, _)| bar.finish_and_clear());
        self.overall_bar.finish_and_clear();
    }
}

fn format_progress(counts: &ForecastCounts) -> String {
    let failed = if counts.failed > 0 {
        format!(", {} failed", format_count(counts.failed))
    } else {
        String::new()
    };
    let percent = 100 * counts.stored() / counts.planned.max(1);
    format!(
        "{percent:>3}% {} of {}{failed}",
        format_count(counts.stored()),
        format_count(counts.planned)
    )
}

fn update_bar(bar: &ProgressBar, counts: &ForecastCounts, message: String) {
    bar.update(|state| {
        state.set_len(counts.planned as u64);
        state.set_pos(counts.stored() as u64);
    });
    bar.set_message(message);
}
