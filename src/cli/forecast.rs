//! `graveyard forecast`.

use std::path::PathBuf;

use itertools::Itertools;

use super::analyse::write_analysis;
use super::forecast_table::ForecastTables;
use super::interrupt::create_backtest;
use super::output_path::check_output_file;
use super::run_directory::{RunArgs, load_available_forecasts, warn_about_changed_data};
use super::terminal::{format_count, format_quantity, print_stderr, print_stdout, sanitise_line};
use crate::analysis::{CoverageLevels, Options};
use crate::forecast::{self, ForecastRequest, ForecastSet, ModelSelection};
use crate::models::Catalogue;
use crate::store::Run;
use crate::store::derived::{Product, REPORT_FILE, StagingDirectory};
use crate::study::{Horizons, Study};
use crate::{Error, Result};

#[derive(clap::Args)]
#[command(after_help = "Examples:\n  graveyard forecast\n  \
                        graveyard forecast graveyard-long --series UNRATE --models arima,naive")]
pub(super) struct ForecastArgs {
    #[command(flatten)]
    run: RunArgs,
    /// Forecast with these models [default: the highest-ranked one that can forecast]
    #[arg(long, visible_alias = "model", value_name = "A,B", value_delimiter = ',')]
    models: Vec<String>,
    /// Forecast only these series
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    series: Vec<String>,
    /// Forecast these horizons, such as 1..24 [default: every step up to the study's longest]
    #[arg(long, value_name = "1..24")]
    horizons: Option<Horizons>,
    /// Give intervals with this coverage, in percent
    #[arg(long, value_name = "80,95", default_value_t)]
    levels: CoverageLevels,
    /// Start the external programs of a run that you did not backtest in this directory
    #[arg(long)]
    allow_programs: bool,
    /// Write the forecasts to this CSV file, instead of printing them
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
    /// Do not draw the fan charts or refresh the report
    #[arg(long)]
    no_report: bool,
}

pub(super) fn run_forecast(args: &ForecastArgs, catalogue: &Catalogue) -> Result<()> {
    let run = args.run.open_run()?;
    args.out.iter().try_for_each(|path| check_output_file(&run, path, catalogue))?;
    warn_about_changed_data(&run);
    let request = ForecastRequest {
        models: args.models.clone(),
        series: args.series.clone(),
        horizons: args.horizons.clone(),
        levels: args.levels.clone(),
        allow_programs: args.allow_programs,
    };
    let staging = create_staging_directory(&run)?;
    let (study, stored) = (&run.study, load_available_forecasts(&run)?);
    let selection = forecast::select_models(&run, &stored, &request)?;
    let set =
        forecast::make_forecasts(&run, &stored, &request, &selection, &create_backtest(catalogue))?;
    for name in &set.revised_models {
        print_stderr!(
            "Warning: the intervals and track record of `{name}` are from an earlier version of its \
             algorithm. Run the backtest again to update them."
        );
    }
    let selection_notes = describe_selection(study, &request, &selection);
    if let Some(path) = &args.out {
        set.write_csv(study, path)?;
        let quantity = format_quantity(set.count_steps(), "forecast");
        print_stdout!("Wrote {quantity} to {}.", path.display());
        selection_notes.iter().for_each(|line| print_stderr!("{line}"));
    } else {
        let benchmark = selection.options.benchmark.as_ref().unwrap_or(&study.benchmark);
        let loss = selection.options.loss.unwrap_or(study.loss);
        let tables = ForecastTables { study, request: &request, set: &set, benchmark, loss };
        print_stdout!("{}", tables.format_all());
        selection_notes.iter().for_each(|line| print_stdout!("{line}"));
    }
    warn_about_missing_predictions(study, &set);
    if !set.has_prediction() {
        return Err(Error::failed("no forecast could be made"));
    }
    if let Some(staging) = staging {
        set.write_parquet(study, staging.path())?;
        staging.commit()?;
        if !args.no_report {
            drop((set, stored));
            refresh_report(&run, &selection.options);
        }
    }
    Ok(())
}

/// The forecasts are already delivered, so a failure is only a warning.
fn refresh_report(run: &Run, options: &Options) {
    let format_path = |name| sanitise_line(&run.path().join(name).to_string_lossy());
    match write_analysis(run, options) {
        Ok(_) => print_stderr!(
            "\nFan chart: {}\nReport: {}",
            format_path("figures/forecast.svg"),
            format_path(REPORT_FILE)
        ),
        Err(error) => print_stderr!("Warning: the report is not refreshed: {error}."),
    }
}

/// Counts the steps without a prediction, and gives the reason for the first.
fn warn_about_missing_predictions(study: &Study, set: &ForecastSet) {
    let mut missing = set.iter_missing_steps();
    if let Some((future, detail)) = missing.next() {
        let series = &study.series[future.series_index].id;
        let model = &study.models[future.model_index].name;
        print_stderr!(
            "Warning: no prediction for {} of {}; the first is of {}",
            format_count(1 + missing.count()),
            format_quantity(set.count_steps(), "step"),
            sanitise_line(&format!("{series} by {model}: {detail}"))
        );
    }
}

/// Starts the stored result; `None`, with a warning, if the run directory cannot be written.
fn create_staging_directory(run: &Run) -> Result<Option<StagingDirectory<'_>>> {
    match StagingDirectory::create(run, Product::Forecast) {
        Err(error @ Error::File { .. }) => {
            print_stderr!("Warning: the forecasts are not stored in the run: {error}.");
            Ok(None)
        }
        result => result.map(Some),
    }
}

fn describe_selection(
    study: &Study,
    request: &ForecastRequest,
    selection: &ModelSelection,
) -> Vec<String> {
    let options = &selection.options;
    let flags = [
        ("--benchmark", options.benchmark.clone().filter(|name| *name != study.benchmark)),
        ("--loss", options.loss.filter(|&loss| loss != study.loss).map(|loss| loss.to_string())),
        ("--from", options.from.clone()),
        ("--to", options.to.clone()),
        ("--leave-out", options.leave_out.clone()),
    ];
    let flags = flags.into_iter().filter_map(|(flag, value)| Some(format!("{flag} {}", value?)));
    let flags = flags.collect_vec();
    let mut lines = Vec::new();
    if !flags.is_empty() {
        lines.push(format!(
            "The ranking and the record follow the last analysis: {}.",
            flags.join(" ")
        ));
    }
    for (model, reason) in &selection.skipped_models {
        lines.push(format!("{model} ranks higher but cannot forecast, since it {reason}."));
    }
    for model in &selection.unranked_winners {
        lines.push(format!("{model} beats the benchmark on its own cells, but was passed over since it is not ranked."));
    }
    if request.models.is_empty() {
        let rank =
            match selection.skipped_models.is_empty() && selection.unranked_winners.is_empty() {
                true => "the leaderboard's best",
                false => "the best of the others",
            };
        lines.push(format!(
            "The model is {rank}, so its backtest accuracy is optimistic; `--models` selects others."
        ));
    }
    lines
}
