//! The command line: arguments, progress and tables. This is the only code that prints.

mod analyse;
mod arguments;
mod backtest;
mod backtest_events;
mod compare;
mod default_run;
mod events;
mod explain;
mod export;
mod fetch;
mod forecast;
mod forecast_table;
mod init;
mod interrupt;
mod leaderboard;
mod memory;
mod output_path;
mod progress;
mod prune;
mod run_directory;
mod show;
mod status;
mod study_summary;
mod terminal;
mod verify;

use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};

use crate::models::Catalogue;
use crate::{Error, Result};

use terminal::{get_program_name, print_error, print_stderr, print_stdout};

const EXIT_FAILURE: u8 = 1;
const EXIT_BAD_INPUT: u8 = 2;

/// Does any model really beat the naive forecast?
#[derive(Parser)]
#[command(
    name = "graveyard",
    version,
    after_help = "Example:\n  graveyard backtest prices.csv\n  graveyard analyse\n\n\
                  Exit codes: 0 done, 1 failure, 2 bad usage or input, 130 interrupted"
)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    /// Use this many threads [default: one for each core]
    #[arg(long, global = true, value_name = "N", overrides_with = "jobs", display_order = 900)]
    #[arg(value_parser = clap::value_parser!(u16).range(1..=4096))]
    jobs: Option<u16>,
    /// Write all output as JSON lines, for another program to read
    #[arg(long, global = true, display_order = 901)]
    events: bool,
}

#[derive(Subcommand)]
enum Command {
    /// Run or resume a study, and store every forecast
    Backtest(Box<backtest::BacktestArgs>),
    /// Write the tables, figures and report from a run's stored forecasts
    #[command(visible_alias = "analyze")]
    Analyse(analyse::AnalyseArgs),
    /// Forecast future values from the latest data, with intervals and backtest accuracy
    Forecast(forecast::ForecastArgs),
    /// Show a run's progress, also while it is running
    Status(status::StatusArgs),
    /// List one model's forecasts of one series
    Show(show::ShowArgs),
    /// Rank the models of two runs on the cells that both scored
    Compare(compare::CompareArgs),
    /// Compute importances and effects of a run's forests and networks, for its report
    Explain(explain::ExplainArgs),
    /// Measure the peak memory of one fit of each model, for the report
    Memory(memory::MemoryArgs),
    /// Write a run's forecasts as CSV, or its leaderboard as Markdown or LaTeX
    Export(export::ExportArgs),
    /// Check a run's hashes, and compute its tables again from its forecasts
    Verify(verify::VerifyArgs),
    /// Remove the stored fits that a study does not use
    Prune(prune::PruneArgs),
    /// Write a commented study file for a data file
    Init(init::InitArgs),
    /// Download series from FRED
    Fetch(fetch::FetchArgs),
    /// Print a completion script for a shell
    #[command(after_help = "Example:\n  source <(graveyard completions bash)")]
    Completions { shell: clap_complete::Shell },
}

/// Runs the command in the process's arguments with the models of `catalogue`, and returns the
/// exit code: 0 on success, 1 on failure and 2 for invalid input.
///
/// Call it once, as the whole of `main`. It installs signal handlers, sizes rayon's global thread
/// pool, and exits the process with code 130 on an interrupt. The `memory` command starts the
/// current executable again. `examples/custom_command_line.rs` adds a model to the catalogue.
///
/// ```no_run
/// use graveyard::models::Catalogue;
///
/// fn main() -> std::process::ExitCode {
///     graveyard::cli::run_command_line(Catalogue::default())
/// }
/// ```
pub fn run_command_line(catalogue: Catalogue) -> ExitCode {
    let cli = match Cli::try_parse() {
        Ok(cli) => cli,
        // A usage error quotes the arguments, so it must be sanitised.
        Err(error) if error.use_stderr() => {
            print_stderr!("{}", error.render().to_string().trim_end());
            return ExitCode::from(EXIT_BAD_INPUT);
        }
        Err(help) => help.exit(),
    };
    let Err(error) = run_command(cli, &catalogue) else { return ExitCode::SUCCESS };
    interrupt::exit_if_interrupted();
    print_error(&error);
    ExitCode::from(if matches!(error, Error::Input(_)) { EXIT_BAD_INPUT } else { EXIT_FAILURE })
}

fn run_command(cli: Cli, catalogue: &Catalogue) -> Result<()> {
    if cli.events {
        events::enable_events();
    }
    interrupt::install_handler()?;
    if let Some(jobs) = cli.jobs {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(jobs.into());
        pool.build_global().map_err(Error::failed)?;
    }
    match cli.command {
        Command::Backtest(args) => backtest::run_backtest(&args, catalogue),
        Command::Status(args) => status::run_status(&args),
        Command::Memory(args) => memory::run_memory(&args, catalogue),
        Command::Prune(args) => prune::run_prune(&args, catalogue),
        Command::Explain(args) => explain::run_explain(&args, catalogue),
        Command::Analyse(args) => analyse::run_analyse(&args),
        Command::Forecast(args) => forecast::run_forecast(&args, catalogue),
        Command::Compare(args) => compare::run_compare(&args),
        Command::Show(args) => show::run_show(&args),
        Command::Verify(args) => verify::run_verify(&args),
        Command::Init(args) => init::run_init(&args),
        Command::Fetch(args) => fetch::run_fetch(&args),
        Command::Export(args) => export::run_export(&args, catalogue),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), get_program_name(), &mut script);
            print_stdout!("{}", String::from_utf8_lossy(&script));
            Ok(())
        }
    }
}
