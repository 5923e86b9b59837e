//! Resolves a command's `RUN` argument to a run directory.

use std::path::{Path, PathBuf};

use super::default_run::{RUNS_DIRECTORY, find_default_run};
use super::terminal::print_stderr;
use crate::backtest::stored_forecasts;
use crate::store::{ForecastReader, Run, RunSources};
use crate::study::{DEFAULT_STUDY, Source};
use crate::{Error, Result};

/// The run directory that a command reads.
#[derive(clap::Args)]
pub(super) struct RunArgs {
    /// The run directory, or the name or file of its study [default: the one last run here]
    run: Option<PathBuf>,
}

impl RunArgs {
    pub(super) fn get_argument(&self) -> Option<&Path> {
        self.run.as_deref()
    }

    pub(super) fn open_run(&self) -> Result<Run> {
        if let Some(argument) = &self.run {
            return open_run(argument);
        }
        let runs_directory = Path::new(RUNS_DIRECTORY);
        let directories =
            runs_directory.read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
        let latest = directories.max_by_key(|directory| Run::get_last_start_time(directory));
        Run::open(&latest.unwrap_or(runs_directory.join(DEFAULT_STUDY)))
    }
}

/// Opens a run by its directory, or by the name or file of its study.
pub(super) fn open_run(argument: &Path) -> Result<Run> {
    if let Some(run) =
        argument.is_dir().then(|| Run::open_if_exists(argument)).transpose()?.flatten()
    {
        return Ok(run);
    }
    let study = argument.to_string_lossy();
    let source = Source::find(&study).ok();
    if let Some(directory) = source.as_ref().and_then(|it| find_default_run(&study, it.name())) {
        return Run::open(&directory);
    } else if source.is_some() && argument.is_file() {
        return Err(Error::input(format!("{study} has no run in {RUNS_DIRECTORY}"))
            .with_help("backtest it first, or name the run directory that `--out` was given"));
    }
    let is_name = !argument.exists() && argument.components().count() == 1;
    let names = [argument.as_os_str(), argument.file_stem().unwrap_or_default()];
    let candidates = names.map(|name| Path::new(RUNS_DIRECTORY).join(name));
    Run::open(
        candidates.iter().find(|directory| is_name && directory.is_dir()).map_or(argument, |it| it),
    )
}

/// Warns if the data on disk is no longer the data that the run stores.
pub(super) fn warn_about_changed_data(run: &Run) {
    if let Some(path) = RunSources::read(run.path()).find_changed_data(run) {
        print_stderr!(
            "Warning: {} has changed since the backtest, and these forecasts use the old data. \
             Run the backtest again to use the new data.",
            path.display()
        );
    }
}

/// The run's forecasts, with a warning if it is unfinished.
pub(super) fn load_available_forecasts(run: &Run) -> Result<ForecastReader<'_>> {
    let forecasts = stored_forecasts(run)?;
    if forecasts.is_snapshot() {
        print_stderr!(
            "Warning: {} is unfinished, so only the forecasts stored so far are used.",
            run.path().display()
        );
    }
    Ok(forecasts)
}
