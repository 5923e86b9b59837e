//! `graveyard analyse`.

use super::arguments::ScoringArgs;
use super::leaderboard;
use super::run_directory::RunArgs;
use super::terminal::{format_count, format_quantity, print_stderr, print_stdout, sanitise_line};
use crate::analysis::{self, Leaderboard, Options};
use crate::backtest::stored_forecasts;
use crate::store::Run;
use crate::store::derived::{
    self, DerivedFiles, Product, ProductState, REPORT_FILE, StagingDirectory,
};
use crate::{Result, report};

#[derive(clap::Args)]
#[command(after_help = "Examples:\n  graveyard analyse\n  \
                        graveyard analyse graveyard --benchmark autoreg --loss squared --from 2025")]
pub(super) struct AnalyseArgs {
    #[command(flatten)]
    run: RunArgs,
    #[command(flatten)]
    scoring: ScoringArgs,
    /// Do nothing if the analysis is current, and otherwise repeat it with its last flags
    #[arg(long, conflicts_with = "ScoringArgs")]
    missing: bool,
}

pub(super) fn run_analyse(args: &AnalyseArgs) -> Result<()> {
    let run = args.run.open_run()?;
    let options = if !args.missing {
        args.scoring.to_options()
    } else if DerivedFiles::read(&run)?.check_product(Product::Analysis)? == ProductState::Current {
        return Ok(());
    } else {
        Options::read_last_used(&run)?
    };
    let board = &write_analysis(&run, &options)?;
    if board.missing_count > 0 {
        print_stderr!(
            "Warning: the run is unfinished, with {} of {} missing. Models are ranked on what \
             all of them have forecast, and one that is far behind is listed apart.",
            format_count(board.missing_count),
            format_quantity(board.planned_count, "forecast"),
        );
    }
    warn_about_withdrawn_supplements(&run)?;
    let report_path = run.path().join(REPORT_FILE);
    print_stdout!("{}", leaderboard::format_leaderboard(&run.study, board));
    print_stdout!("\nReport: {}", sanitise_line(&report_path.to_string_lossy()));
    print_stdout!("Its tables and figures are in the directories beside it.");
    Ok(())
}

/// Replaces the tables, figures and report of `run`.
pub(super) fn write_analysis(run: &Run, options: &Options) -> Result<Leaderboard> {
    derived::withdraw_invalid_supplements(run)?;
    let staging = StagingDirectory::create(run, Product::Analysis)?;
    let forecasts = stored_forecasts(run)?;
    let tables = analysis::analyse_run(run, &forecasts, options, &staging.path().join("tables"))?;
    report::write_report(run, &forecasts, &tables, staging.path())?;
    staging.commit()?;
    Ok(tables.leaderboard)
}

fn warn_about_withdrawn_supplements(run: &Run) -> Result<()> {
    let files = DerivedFiles::read(run)?;
    for product in Product::SUPPLEMENTS {
        if files.check_product(product)? == ProductState::Withdrawn {
            let command = product.get_command();
            print_stderr!(
                "The report leaves out the output of `graveyard {command}`, which is stale or \
                 damaged. Run that command again to include it."
            );
        }
    }
    Ok(())
}
