//! `graveyard compare`.

use std::path::PathBuf;

use super::run_directory::{load_available_forecasts, open_run};
use super::terminal::{format_command, format_quantity, format_table, print_stdout, sanitise_line};
use crate::analysis::{self, ComparisonRow};
use crate::report::format::format_number;
use crate::store::derived::{Product, StagingDirectory};
use crate::{Result, store};

#[derive(clap::Args)]
#[command(after_help = "Example:\n  graveyard compare graveyard-realtime graveyard-long")]
pub(super) struct CompareArgs {
    /// The run whose report shows the comparison
    run: PathBuf,
    /// The run to compare it with
    other: PathBuf,
}

pub(super) fn run_compare(args: &CompareArgs) -> Result<()> {
    let (run, other) = (open_run(&args.run)?, open_run(&args.other)?);
    let mut staging = StagingDirectory::create(&run, Product::Comparison)?;
    staging.add_input_run(&other)?;
    let rows = analysis::compare_runs(
        (&run, &load_available_forecasts(&run)?),
        (&other, &load_available_forecasts(&other)?),
    )?;
    store::table::write_table(&staging.path().join("tables/comparison.csv"), &rows)?;
    staging.commit()?;
    let [first, second] =
        [&args.run, &args.other].map(|path| sanitise_line(&path.to_string_lossy()));
    let format_row = |row: &ComparisonRow| {
        let format_run_cells = |relative, rank: usize| [format_number(relative), rank.to_string()];
        let run_cells = [
            format_run_cells(row.relative, row.rank),
            format_run_cells(row.other_relative, row.other_rank),
        ];
        [vec![row.model.clone()], run_cells.concat()].concat()
    };
    print_stdout!(
        "{}\n",
        format_table(&["model", &first, "rank", &second, "rank"], 1, rows.iter().map(format_row))
    );
    print_stdout!(
        "Errors relative to {}'s, as a geometric mean over series, on the {} that both runs scored.",
        sanitise_line(&run.study.benchmark),
        format_quantity(rows[0].forecasts as usize, "cell"),
    );
    print_stdout!("For the report: {}", format_command("analyse", run.path()));
    Ok(())
}
