//! `graveyard backtest`.

use std::path::{Path, PathBuf};
use std::time::Instant;

use itertools::Itertools;

use super::arguments::OverrideArgs;
use super::backtest_events::{EventPrinter, format_counts_as_json, print_study_changes};
use super::default_run::choose_default_run;
use super::events::{Event, are_events_enabled, emit_event};
use super::interrupt::{self, create_backtest};
use super::output_path::check_output_directory;
use super::study_summary::print_study_summary;
use super::terminal::{
    format_command, format_count, format_duration, format_quantity, print_stderr, print_stdout,
};
use super::{leaderboard, status};
use crate::backtest::{self, Backtest, Shard};
use crate::data::Dataset;
use crate::models::Catalogue;
use crate::store::{ForecastCounts, Run, RunSources, RunSummary};
use crate::study::{DEFAULT_STUDY, Source, Study, list_builtin_studies};
use crate::{Error, Result};

#[derive(clap::Args)]
// Scripts append flags to a user's, so the last occurrence of a flag takes precedence.
#[command(args_override_self = true, after_help = format!(
    "Built-in studies: {}\n\nExamples:\n  graveyard backtest prices.csv --transform mom_pct\n  \
     graveyard backtest --models arima,ets --series UNRATE --origins 60",
    list_builtin_studies().join(", ")
))]
pub(super) struct BacktestArgs {
    /// A built-in study, a .toml study file, a data file, or - for a JSON study on standard input
    #[arg(default_value = DEFAULT_STUDY)]
    study: String,
    /// The run directory [default: artifacts/runs/STUDY]
    #[arg(long, value_name = "RUN")]
    out: Option<PathBuf>,
    #[command(flatten)]
    overrides: OverrideArgs,
    /// Compute only the Kth of N shares of the fits; shards may run at once
    #[arg(long, value_name = "K/N")]
    shard: Option<Shard>,
    /// Print what would be computed and reused, and write nothing
    #[arg(long)]
    dry_run: bool,
    /// Print only the counts of forecasts, as one JSON object
    #[arg(long)]
    json: bool,
}

pub(super) fn run_backtest(args: &BacktestArgs, catalogue: &Catalogue) -> Result<()> {
    let start_time = Instant::now();
    let backtest = Backtest { shard: args.shard, ..create_backtest(catalogue) };
    let source = match &*args.study {
        "-" => read_json_study(args.out.as_deref())?,
        study => Source::find(study)?,
    };
    let (study, data) = source.load(&args.overrides.to_overrides(), catalogue)?;
    let directory =
        args.out.clone().unwrap_or_else(|| choose_default_run(&args.study, source.name(), &data));
    let mut sources = RunSources::read(&directory);
    sources.add_backtest(&args.study, &data, &source.list_input_paths(catalogue));
    check_output_directory(&directory, &study, &sources, catalogue)?;
    print_study_summary(&study, &data)?;
    if args.dry_run {
        return print_dry_run(args, &study, &data, &directory, catalogue);
    }
    interrupt::mark_resumable();
    let mut printer = EventPrinter::new(&directory, sources, args.json);
    let (run, summary) =
        match backtest.run(study, &data, &directory, |event| printer.handle_event(event)) {
            Err(Error::Interrupted) => interrupt::exit_interrupted(),
            result => result.inspect_err(|error| tracing::error!(?error))?,
        };
    drop((printer, data));
    print_run_summary(args, &run, &summary, start_time)
}

/// Reads a study from standard input, and names it after its run directory.
fn read_json_study(run_directory: Option<&Path>) -> Result<Source> {
    let run_directory = run_directory.ok_or_else(|| {
        Error::input("a study on standard input needs `--out` for its run directory")
    })?;
    let name = run_directory.file_name().map_or("study".into(), |name| name.to_string_lossy());
    Source::read_json(&name, std::io::stdin().lock())
}

fn print_dry_run(
    args: &BacktestArgs,
    study: &Study,
    data: &Dataset,
    directory: &Path,
    catalogue: &Catalogue,
) -> Result<()> {
    let backtest::BacktestPreview { changes, damaged_checkpoints, summary } =
        backtest::preview_backtest(study, data, directory, args.shard)?;
    print_study_changes(&changes);
    for path in damaged_checkpoints {
        print_stderr!("Warning: {} is damaged, so its fits would run again.", path.display());
    }
    let total = summary.total();
    if args.json {
        print_stdout!(
            "{}",
            format_counts_as_json(&ForecastCounts { computed: total.count_missing(), ..total })
        );
        return Ok(());
    }
    // The backtest repeats the loading and planning that this process has just done.
    let seconds = cpu_time::ProcessTime::now().as_duration().as_secs_f64()
        + backtest::estimate_seconds_by_sampling(study, data, catalogue, &summary)?;
    let format_cells = |counts: &ForecastCounts| {
        [counts.planned, counts.reused, counts.count_missing()].map(format_count).into()
    };
    print_stdout!(
        "\n{}",
        status::format_model_counts(
            study,
            &summary,
            &["model", "planned", "reuse", "compute"],
            format_cells
        )
    );
    print_stdout!(
        "\nWould compute {} (roughly {} of CPU time) and reuse {}, in {}.",
        format_quantity(total.count_missing(), "forecast"),
        format_duration(seconds),
        format_count(total.reused),
        directory.display(),
    );
    Ok(())
}

fn print_run_summary(
    args: &BacktestArgs,
    run: &Run,
    summary: &RunSummary,
    start_time: Instant,
) -> Result<()> {
    let total = summary.total();
    tracing::info!(total.computed, total.failed, total.skipped, "finished");
    let causes = status::format_failure_causes(&run.study, summary);
    emit_event(&Event::Finished {
        counts: (&total).into(),
        directory: &run.path().to_string_lossy(),
    });
    if args.json {
        print_stdout!("{}", format_counts_as_json(&total));
        causes.inspect(|causes| print_stderr!("{causes}"));
    } else {
        if args.shard.is_none() {
            print_stdout!("\n{}", leaderboard::format_cached_leaderboard(run)?);
        }
        causes.inspect(|causes| print_stdout!("\n{causes}"));
        print_stdout!(
            "\n{} stored: {} computed and {} reused; {} failed and {} skipped. It took {}.",
            format_quantity(total.stored(), "forecast"),
            format_count(total.computed),
            format_count(total.reused),
            format_count(total.failed),
            format_count(total.skipped),
            format_duration(start_time.elapsed().as_secs_f64()),
        );
        match args.shard {
            Some(_) => {
                print_stdout!("When all shards are done, run the backtest again without `--shard`.")
            }
            None if are_events_enabled() => {}
            None => {
                print_stdout!("For the report: {}", format_command("analyse", run.path()))
            }
        }
    }
    let has_no_successful_fit = |counts: &ForecastCounts| {
        counts.failed > 0 && counts.failed + counts.skipped == counts.planned
    };
    let models = run
        .study
        .models
        .iter()
        .zip(&summary.models)
        .filter(|(_, counts)| has_no_successful_fit(counts));
    match models.map(|(model, _)| format!("`{}`", model.name)).join(", ") {
        names if names.is_empty() => Ok(()),
        names => Err(Error::failed(format!("every fit of {names} failed"))),
    }
}
