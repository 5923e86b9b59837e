//! `graveyard export`.

use std::io::{self, ErrorKind, IsTerminal, Write};
use std::path::PathBuf;

use super::arguments::ScoringArgs;
use super::interrupt;
use super::output_path::check_output_file;
use super::run_directory::{RunArgs, load_available_forecasts};
use super::terminal::print_stdout;
use crate::analysis::Options;
use crate::export::Markup;
use crate::models::Catalogue;
use crate::store::write_atomically;
use crate::study::{Horizons, Loss};
use crate::{Error, Result, analysis, export};

#[derive(clap::Args)]
#[command(after_help = "Examples:\n  graveyard export --format nixtla --out cv.csv\n  \
                        graveyard export prices --table journal --format latex")]
pub(super) struct ExportArgs {
    #[command(flatten)]
    run: RunArgs,
    /// The output format [default: csv, or markdown with --table]
    #[arg(long, value_enum)]
    format: Option<ExportFormat>,
    /// The table to write as Markdown or LaTeX [default: leaderboard]
    #[arg(long, value_enum)]
    table: Option<ExportTable>,
    /// The columns of the journal's table [default: every horizon]
    #[arg(long, value_name = "1,3,6")]
    horizons: Option<Horizons>,
    /// The file to write [default: standard output]
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
    #[command(flatten)]
    scoring: ScoringArgs,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum ExportFormat {
    /// Every forecast, one in each row
    Csv,
    /// Nixtla's cross-validation frame as CSV, with a column for each model
    Nixtla,
    /// A table in Markdown
    Markdown,
    /// A table in LaTeX
    Latex,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum ExportTable {
    /// The models in order of accuracy
    Leaderboard,
    /// Relative RMSE by model and horizon, with significance stars and confidence-set marks
    Journal,
}

impl ExportArgs {
    fn get_format(&self) -> ExportFormat {
        let default = if self.table.is_some() { ExportFormat::Markdown } else { ExportFormat::Csv };
        self.format.unwrap_or(default)
    }

    fn check_flags(&self, options: &Options) -> Result<()> {
        let format = self.get_format();
        let is_table = matches!(format, ExportFormat::Markdown | ExportFormat::Latex);
        let has_scoring_flags = Options { levels: None, ..options.clone() } != Options::default();
        if has_scoring_flags && !is_table {
            Err(Error::input("the benchmark, loss and dates apply only to a leaderboard")
                .with_help("add `--format markdown` or `--format latex`"))
        } else if self.table.is_some() && !is_table {
            Err(Error::input("`--table` needs `--format markdown` or `--format latex`"))
        } else if self.horizons.is_some() && self.table != Some(ExportTable::Journal) {
            Err(Error::input("`--horizons` applies only to `--table journal`"))
        } else if options.levels.is_some() && !matches!(format, ExportFormat::Csv) {
            Err(Error::input("`--levels` applies only to `--format csv`"))
        } else {
            Ok(())
        }
    }
}

pub(super) fn run_export(args: &ExportArgs, catalogue: &Catalogue) -> Result<()> {
    let options = args.scoring.to_options();
    args.check_flags(&options)?;
    let run = args.run.open_run()?;
    args.out.iter().try_for_each(|path| check_output_file(&run, path, catalogue))?;
    let (study, forecasts) = (&run.study, load_available_forecasts(&run)?);
    let write_output = |writer: &mut dyn Write| {
        let markup = match args.get_format() {
            ExportFormat::Csv => {
                return export::write_csv(&run, &forecasts, options.levels.as_ref(), writer);
            }
            ExportFormat::Nixtla => return export::write_nixtla(study, &forecasts, writer),
            ExportFormat::Markdown => Markup::Markdown,
            ExportFormat::Latex => Markup::Latex,
        };
        let table = if args.table == Some(ExportTable::Journal) {
            let options = Options { loss: options.loss.or(Some(Loss::Squared)), ..options.clone() };
            let horizons = args.horizons.as_ref().map_or(&*study.horizons, Horizons::as_slice);
            let journal = analysis::compare_by_horizon(study, &forecasts, &options, horizons)?;
            export::build_journal_table(&journal)
        } else {
            export::build_leaderboard_table(&analysis::leaderboard(study, &forecasts, &options)?)
        };
        writer.write_all(markup.render_table(&table).as_bytes()).map_err(Error::failed)
    };
    match &args.out {
        Some(path) => write_atomically(path, |file| Ok(write_output(file)?)),
        None if io::stdout().is_terminal() => write_output(&mut SanitisingWriter::default()),
        None => write_output(&mut PipeWriter(io::stdout().lock())),
    }
}

/// Prints complete lines without control characters. CSV in a file or a pipe is data, and keeps
/// its text unchanged.
#[derive(Default)]
struct SanitisingWriter {
    incomplete_line: Vec<u8>,
}

impl Write for SanitisingWriter {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        for chunk in bytes.split_inclusive(|&byte| byte == b'\n') {
            self.incomplete_line.extend(chunk);
            if let Some(line) = self.incomplete_line.strip_suffix(b"\n") {
                print_stdout!("{}", String::from_utf8_lossy(line));
                self.incomplete_line.clear();
            }
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Exits with code 0 when the reader closes the pipe, as `head` does.
struct PipeWriter<W>(W);

impl<W: Write> Write for PipeWriter<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        match self.0.write(bytes) {
            Err(error) if error.kind() == ErrorKind::BrokenPipe => interrupt::exit_immediately(0),
            written => written,
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}
