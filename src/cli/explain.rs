//! `graveyard explain`.

use indicatif::{ProgressBar, ProgressFinish};
use itertools::Itertools;

use super::run_directory::RunArgs;
use super::terminal::{format_command, format_quantity, print_stderr, print_stdout, sanitise_line};
use crate::explain::{self, ExplanationLabel, ExplanationSelection};
use crate::models::Catalogue;
use crate::study::Horizons;
use crate::{Error, Result};

#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  graveyard explain graveyard --models random_forest --series UNRATE"
)]
pub(super) struct ExplainArgs {
    #[command(flatten)]
    run: RunArgs,
    /// Explain these models [default: the first seed of every model that supports it]
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    models: Option<Vec<String>>,
    /// Explain these series, or these variables of a panel [default: the first 10]
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    series: Option<Vec<String>>,
    /// Explain these horizons, as in 1,3,6 or 1..7 [default: the first 6]
    #[arg(long, value_name = "1,3,6")]
    horizons: Option<Horizons>,
    /// Do nothing unless the study asks for an explanation and has none that is up to date
    #[arg(long)]
    missing: bool,
}

pub(super) fn run_explain(args: &ExplainArgs, catalogue: &Catalogue) -> Result<()> {
    let run = args.run.open_run()?;
    if args.missing && !explain::is_explanation_missing(&run)? {
        return Ok(());
    }
    let selection = ExplanationSelection {
        models: args.models.clone(),
        series: args.series.clone(),
        horizons: args.horizons.clone(),
    };
    let bar = ProgressBar::no_length().with_finish(ProgressFinish::AndClear);
    let advance_progress = |job_count: usize| {
        bar.set_length(job_count as u64);
        bar.inc(1);
    };
    let (rows, omitted) = explain::explain_run(&run, catalogue, &selection, advance_progress)?;
    drop(bar);
    for row in &rows {
        if let Some(problem) = &row.problem {
            let ExplanationLabel { model, series, horizon } = &row.label;
            print_stderr!(
                "{}",
                sanitise_line(&format!("{model} on {series} at horizon {horizon}: {problem}"))
            );
        }
    }
    let differenced = rows.iter().filter(|row| row.differenced && row.problem.is_none());
    for (model, series) in differenced.map(|row| (&row.label.model, &row.label.series)).dedup() {
        print_stderr!(
            "{}",
            sanitise_line(&format!("{model} on {series} was fitted to changes, not values."))
        );
    }
    for (count, noun, flag) in [
        (omitted.target_count, "target", "--series"),
        (omitted.horizon_count, "horizon", "--horizons"),
    ] {
        if count > 0 {
            print_stderr!(
                "Left out {}; `{flag}` chooses which to explain.",
                format_quantity(count, noun)
            );
        }
    }
    let explained_count = rows.iter().filter(|row| row.problem.is_none()).count();
    if explained_count == 0 {
        return Err(Error::failed("nothing could be explained"));
    }
    let command = format_command("analyse", run.path());
    print_stdout!(
        "Explained {}. For the report: {command}",
        format_quantity(explained_count, "fit")
    );
    Ok(())
}
