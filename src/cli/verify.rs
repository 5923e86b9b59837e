//! `graveyard verify`.

use itertools::Itertools;

use super::run_directory::RunArgs;
use super::terminal::{format_quantity, print_stdout, sanitise_line};
use crate::backtest::{count_lost_forecasts, stored_forecasts};
use crate::store::derived::{DerivedFiles, Product, ProductState};
use crate::store::{ForecastReader, Run, audit_checkpoints};
use crate::{Error, Result, analysis};

#[derive(clap::Args)]
#[command(after_help = "Example:\n  graveyard verify artifacts/runs/graveyard")]
pub(super) struct VerifyArgs {
    #[command(flatten)]
    run: RunArgs,
}

pub(super) fn run_verify(args: &VerifyArgs) -> Result<()> {
    let run = args.run.open_run()?;
    let (forecasts, files) = (stored_forecasts(&run)?, DerivedFiles::read(&run)?);
    let mut repair_commands = Vec::new();
    if !verify_record(&run, &forecasts)? {
        repair_commands.push(Product::Leaderboard.get_command());
    }
    for product in [Product::Leaderboard].into_iter().chain(Product::SUPPLEMENTS) {
        if !verify_product(&files, product)? {
            repair_commands.push(product.get_command());
        }
    }
    if !(verify_product(&files, Product::Analysis)? && verify_tables(&run, &forecasts, &files)?) {
        repair_commands.push(Product::Analysis.get_command());
    }
    if repair_commands.is_empty() {
        return Ok(());
    }
    let commands = repair_commands.iter().unique().map(|name| format!("`graveyard {name}`"));
    Err(Error::failed(format!("the run does not verify: run {} again", commands.format(", then "))))
}

/// Checks the checkpoints and `forecasts.parquet`, and returns whether they are intact.
fn verify_record(run: &Run, forecasts: &ForecastReader<'_>) -> Result<bool> {
    let audit = audit_checkpoints(run.path())?;
    for path in &audit.damaged_paths {
        print_stdout!("FAILED  {} does not match its hash", sanitise_line(&path.to_string_lossy()));
    }
    print_stdout!(
        "ok      {} with a matching hash",
        format_quantity(audit.intact_count, "checkpoint")
    );
    let lost_count = count_lost_forecasts(run)?;
    if lost_count > 0 {
        print_stdout!(
            "FAILED  no checkpoint holds {} of the run",
            format_quantity(lost_count, "forecast")
        );
    }
    let is_data_intact = run.is_data_intact()?;
    if !is_data_intact {
        print_stdout!("FAILED  data.parquet is missing or does not match its hash");
    }
    let is_altered = forecasts.is_snapshot() && run.forecasts_path().exists();
    if is_altered {
        print_stdout!("FAILED  forecasts.parquet is not the file that the backtest wrote");
    } else if forecasts.is_snapshot() {
        print_stdout!("note    the run has no forecasts.parquet, so its checkpoints were read");
    } else {
        print_stdout!("ok      forecasts.parquet matches its hash");
    }
    Ok(audit.damaged_paths.is_empty() && lost_count == 0 && is_data_intact && !is_altered)
}

/// Returns false if the run directory holds stale or damaged files of `product`.
fn verify_product(files: &DerivedFiles<'_>, product: Product) -> Result<bool> {
    let description = format!("the output of `{}`", product.get_command());
    let state = files.check_product(product)?;
    match (&state, product) {
        (ProductState::Stale(names), _) => {
            print_stdout!(
                "FAILED  {description} is stale, since its inputs changed: {}",
                names.join(", ")
            );
        }
        (ProductState::Damaged(names), _) => {
            for name in names {
                print_stdout!("FAILED  {name} differs from {description}, or is missing");
            }
        }
        (_, Product::Leaderboard) => {}
        (ProductState::Absent, Product::Analysis) => {
            print_stdout!("note    there are no tables to check; `graveyard analyse` makes them");
        }
        (ProductState::Absent, _) => {}
        (ProductState::Withdrawn, _) => {
            print_stdout!(
                "note    {description} was stale or damaged, and has been moved to derived/"
            );
        }
        (ProductState::Outdated, _) => print_stdout!(
            "note    {description} is out of date: it predates this release or the latest `explain`, \
             `compare`, `memory` or `forecast`; `graveyard analyse` replaces it"
        ),
        (ProductState::Current, _) => {
            print_stdout!("ok      {description} matches its inputs and hashes")
        }
    }
    Ok(!matches!(state, ProductState::Stale(_) | ProductState::Damaged(_)))
}

/// Returns whether the tables of a current analysis equal a fresh analysis.
fn verify_tables(
    run: &Run,
    forecasts: &ForecastReader<'_>,
    files: &DerivedFiles<'_>,
) -> Result<bool> {
    let checks =
        analysis::verify_tables(run, forecasts, &files.get_current_files(Product::Analysis)?)?;
    let differences =
        checks.iter().filter_map(|it| Some((&it.table, it.difference.as_ref()?))).collect_vec();
    differences
        .iter()
        .for_each(|(table, difference)| print_stdout!("FAILED  {table} {difference}"));
    if !checks.is_empty() {
        print_stdout!(
            "ok      {} equal to a fresh analysis",
            format_quantity(checks.len() - differences.len(), "table")
        );
    }
    Ok(differences.is_empty())
}
