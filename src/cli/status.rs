//! `graveyard status`, and the counts that it shares with `backtest`.

use std::cmp::Reverse;

use itertools::Itertools;

use super::run_directory::RunArgs;
use super::terminal::{
    format_count, format_duration, format_quantity, format_table, print_stdout, sanitise_line,
};
use crate::Result;
use crate::backtest;
use crate::store::{FailureCause, ForecastCounts, RunSummary};
use crate::study::Study;

const MAX_CAUSE_COUNT: usize = 20;

#[derive(clap::Args)]
#[command(after_help = "Example:\n  graveyard status artifacts/runs/graveyard")]
pub(super) struct StatusArgs {
    #[command(flatten)]
    run: RunArgs,
    /// Print the counts as one JSON object
    #[arg(long)]
    json: bool,
    /// Print only the path of the run directory
    #[arg(long, conflicts_with = "json")]
    directory: bool,
}

pub(super) fn run_status(args: &StatusArgs) -> Result<()> {
    let run = args.run.open_run()?;
    if args.directory {
        print_stdout!("{}", run.path().display());
        return Ok(());
    }
    let (lock_holder, summary) = (run.find_lock_holder(), backtest::get_run_status(&run)?);
    let total = summary.total();
    let state = match (&lock_holder, total.count_missing()) {
        (Some(_), _) => "running",
        (None, 0) => "finished",
        (None, _) => "unfinished",
    };
    if args.json {
        let counts = serde_json::json!({
            "state": state,
            "planned": total.planned,
            "stored": total.stored(),
            "missing": total.count_missing(),
            "failed": total.failed,
            "skipped": total.skipped,
        });
        print_stdout!("{counts}");
        return Ok(());
    }
    let lock_holder = lock_holder
        .map(|lock_holder| format!(" ({})", sanitise_line(&lock_holder)))
        .unwrap_or_default();
    print_stdout!("{}: {state}{lock_holder}", run.path().display());
    print_stdout!(
        "{} of {} stored.\n",
        format_count(total.stored()),
        format_quantity(total.planned, "forecast")
    );
    let header = ["model", "planned", "stored", "failed", "skipped", "CPU time"];
    let format_cells = |counts: &ForecastCounts| {
        let numbers = [counts.planned, counts.stored(), counts.failed, counts.skipped];
        numbers.map(format_count).into_iter().chain([format_duration(counts.seconds)]).collect()
    };
    print_stdout!("{}", format_model_counts(&run.study, &summary, &header, format_cells));
    if total.count_missing() > 0 {
        print_stdout!(
            "\nAbout {} of CPU time is left.",
            format_duration(backtest::estimate_remaining_seconds(&run.study, &summary))
        );
    }
    format_failure_causes(&run.study, &summary).inspect(|causes| print_stdout!("\n{causes}"));
    Ok(())
}

/// Formats a table with one row for each model.
pub(super) fn format_model_counts(
    study: &Study,
    summary: &RunSummary,
    header: &[&str],
    format_cells: impl Fn(&ForecastCounts) -> Vec<String>,
) -> String {
    let rows = study.iter_all_models().zip(&summary.models);
    format_table(
        header,
        1,
        rows.map(|(model, counts)| [vec![model.name.clone()], format_cells(counts)].concat()),
    )
}

/// Formats the failed and skipped forecasts by cause; none if there are none.
pub(super) fn format_failure_causes(study: &Study, summary: &RunSummary) -> Option<String> {
    let grouped = summary.causes.iter().into_group_map_by(|cause| (cause.status, &cause.reason));
    let count_forecasts =
        |causes: &[&FailureCause]| causes.iter().map(|cause| cause.forecasts).sum::<usize>();
    let ranked = grouped
        .iter()
        .sorted_by_key(|(key, causes)| (key.0, Reverse(count_forecasts(causes)), key.1));
    let lines = ranked.map(|((status, reason), causes)| {
        let models = causes
            .iter()
            .map(|cause| cause.model)
            .sorted()
            .map(|index| &study.get_model(index).name)
            .join(", ");
        let series = causes
            .iter()
            .map(|cause| cause.series)
            .min()
            .map_or("", |index| &study.series[index].id);
        let forecasts = format_quantity(count_forecasts(causes), "forecast");
        sanitise_line(&format!("{forecasts} {status}: {reason} ({models}; first in {series})"))
    });
    let omitted_count = grouped.len().saturating_sub(MAX_CAUSE_COUNT);
    let omitted_note = (omitted_count > 0).then(|| {
        format!("{omitted_count} more causes are in the `detail` column of the forecasts.")
    });
    (!grouped.is_empty()).then(|| lines.take(MAX_CAUSE_COUNT).chain(omitted_note).join("\n"))
}
