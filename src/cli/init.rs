//! `graveyard init`.

use std::fs::File;
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

use super::study_summary::describe_dataset;
use super::terminal::{format_command, print_stderr, print_stdout, quote_for_shell, sanitise_line};
use crate::data::{self, Dataset, Frequency, ReadOptions};
use crate::error::OnFile;
use crate::study::{format_horizons, get_default_horizons, get_horizons_of_frequency};
use crate::{Error, Result};

#[derive(clap::Args)]
#[command(after_help = "Example:\n  graveyard init prices.xlsx\n  graveyard backtest prices.toml")]
pub(super) struct InitArgs {
    /// The data file, or a directory of them
    file: PathBuf,
    /// The study file to write [default: the data's name, with .toml]
    #[arg(long, value_name = "STUDY")]
    out: Option<PathBuf>,
}

pub(super) fn run_init(args: &InitArgs) -> Result<()> {
    let name = args.file.display();
    let data_path = args.file.canonicalize();
    let data_path =
        data_path.map_err(|error| Error::input(format!("cannot open {name}: {error}")))?;
    let stem = Path::new(args.file.file_stem().or(data_path.file_stem()).unwrap_or_default());
    let study_path = args.out.clone().unwrap_or_else(|| stem.to_owned());
    let is_toml = study_path.extension().is_some_and(|extension| extension == "toml");
    let study_path = if is_toml { study_path } else { study_path.with_added_extension("toml") };
    // The study file is written even if the data is ambiguous, since its keys resolve that.
    let data = data::read_dataset(&args.file, &ReadOptions::default());
    let study =
        render_study_template(&get_relative_data_path(&data_path, &study_path), data.as_ref().ok());
    let mut file = match File::create_new(&study_path) {
        Err(error) if error.kind() == ErrorKind::AlreadyExists => {
            let error = Error::input(format!("{} exists already", study_path.display()));
            return Err(error.with_help("edit it, or name another file with `--out`"));
        }
        file => file.on_file("create", &study_path)?,
    };
    file.write_all(study.as_bytes()).on_file("write", &study_path)?;
    match data {
        Ok(data) => print_stderr!("Read {name}: {}.", describe_dataset(&data)),
        Err(error) => {
            let help = miette::Diagnostic::help(&error).map(|help| format!("\n  {help}"));
            print_stderr!("Warning: {error}{}", help.unwrap_or_default());
        }
    }
    let quoted_path = quote_for_shell(&study_path.to_string_lossy());
    print_stdout!(
        "Wrote {quoted_path}. Edit it, then run: {}",
        format_command("backtest", &study_path)
    );
    Ok(())
}

/// The path of `data` relative to the directory of `study`, if it is inside that directory.
fn get_relative_data_path(data: &Path, study: &Path) -> PathBuf {
    let directory =
        std::path::absolute(study).and_then(|study| study.with_file_name("").canonicalize());
    let relative_path = directory.ok().and_then(|directory| data.strip_prefix(directory).ok());
    relative_path
        .map_or(data, |path| if path.is_empty() { Path::new(".") } else { path })
        .to_owned()
}

fn render_study_template(path: &Path, data: Option<&Dataset>) -> String {
    // A JSON string is a valid single-line TOML string.
    let quote = |text: &str| serde_json::Value::from(text).to_string();
    let horizons = data.map_or(get_horizons_of_frequency(Frequency::Monthly), get_default_horizons);
    let first_column = data.and_then(|data| data.columns.first());
    format!(
        include_str!("init.toml.txt"),
        summary = data.map_or("not yet readable; see the settings below".into(), describe_dataset),
        horizons = match format_horizons(&horizons) {
            range if range.contains("..") => quote(&range),
            list => format!("[{list}]"),
        },
        path = quote(&path.to_string_lossy()),
        series = quote(&sanitise_line(first_column.map_or("sales", |column| &column.name))),
    )
}
