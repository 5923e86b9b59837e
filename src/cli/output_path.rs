//! Checks that `--out` overwrites neither an input nor a file of a run.

use std::path::{Path, PathBuf};

use itertools::chain;

use crate::backtest::build_model;
use crate::data::{is_data_file_name, walk_data_directory};
use crate::models::Catalogue;
use crate::store::{Run, RunSources, find_owning_run, is_same_file, resolve_parent, resolve_path};
use crate::study::{Source, Study};
use crate::{Error, Result};

const BINARY_EXTENSIONS: [&str; 4] = ["xlsx", "xls", "ods", "parquet"];

/// Checks the text file that a command about `run` is to write.
pub(super) fn check_output_file(run: &Run, path: &Path, catalogue: &Catalogue) -> Result<()> {
    // `absent/../data.csv` names the data once the writer has created `absent`.
    let path = &resolve_parent(path);
    check_outside_runs(path)?;
    if path.exists() && !path.is_file() {
        return Err(create_output_error(path, "is not a regular file"));
    }
    let sources = RunSources::read(run.path());
    let mut inputs = sources.list_input_paths();
    // A study may have been edited since its last backtest.
    let studies = sources.list_studies().into_iter().filter_map(|study| Source::find(&study).ok());
    inputs.extend(studies.flat_map(|source| source.list_input_paths(catalogue)));
    if sources.find_data_path().is_none() {
        inputs.extend(list_inputs_by_name(run, path));
    }
    // Building a model may read its files, and a new file cannot be one of them.
    if path.exists() {
        inputs.extend(list_model_files(&run.study, catalogue));
    }
    if let Some(input) = inputs.iter().find(|input| is_part_of_input(path, input)) {
        let reason = match input.is_dir() {
            true => format!("is in the study's data directory {}", input.display()),
            false => format!("is the study's input {}", input.display()),
        };
        return Err(create_output_error(path, &reason));
    }
    let extension = path.extension().unwrap_or_default();
    if BINARY_EXTENSIONS.iter().any(|binary| extension.eq_ignore_ascii_case(binary)) {
        return Err(Error::input("this command writes text")
            .with_help("end the name in .csv, which spreadsheets open"));
    }
    Ok(())
}

/// Checks the run directory of a backtest of `study`, which has read `sources`.
pub(super) fn check_output_directory(
    path: &Path,
    study: &Study,
    sources: &RunSources,
    catalogue: &Catalogue,
) -> Result<()> {
    let path = &resolve_path(path);
    check_outside_runs(path)?;
    // A directory that holds files and is not a run is rejected by the backtest.
    if path.read_dir().is_ok_and(|mut entries| entries.next().is_some()) {
        let inputs = chain(sources.list_input_paths(), list_model_files(study, catalogue));
        for input in inputs.filter(|input| resolve_path(input).starts_with(resolve_path(path))) {
            if is_same_file(&input, path) || find_owning_run(&input)?.is_some() {
                let reason = format!("would overwrite the input {}", input.display());
                return Err(create_output_error(path, &reason));
            }
        }
    }
    Ok(())
}

/// Rejects a path that any run reserves for its own files.
pub(super) fn check_outside_runs(path: &Path) -> Result<()> {
    match find_owning_run(path)? {
        Some(run) => {
            Err(create_output_error(path, &format!("belongs to the run {}", run.display())))
        }
        None => Ok(()),
    }
}

fn create_output_error(path: &Path, reason: &str) -> Error {
    Error::input(format!("{} {reason}", path.display())).with_help("give `--out` another path")
}

/// Whether writing `path` would change `input`. A new data file in a data directory would be read
/// as part of the data.
fn is_part_of_input(path: &Path, input: &Path) -> bool {
    let entries: Vec<_> = walk_data_directory(input).flatten().collect();
    let is_input_directory = |directory: &Path| {
        let mut partitions = entries.iter().filter(|entry| entry.is_dir());
        is_same_file(directory, input) || partitions.any(|entry| is_same_file(directory, entry))
    };
    let is_inside = || {
        [resolve_parent(path), resolve_path(path)]
            .iter()
            .any(|path| path.parent().is_some_and(is_input_directory))
    };
    is_same_file(path, input)
        || ((path.exists() || is_data_file_name(path)) && is_inside())
        || (path.exists() && entries.iter().any(|entry| is_same_file(path, entry)))
}

/// The paths near `path` with the names of the run's data and study file, for a run that does not
/// know their locations.
fn list_inputs_by_name(run: &Run, path: &Path) -> Vec<PathBuf> {
    let names = [run.study.data.file.clone(), format!("{}.toml", run.study.name)];
    let target = resolve_path(path);
    let directories = chain(target.ancestors().skip(1).take(2), [Path::new(".")]);
    directories.flat_map(|directory| names.each_ref().map(|name| directory.join(name))).collect()
}

/// The programs, imported forecasts and other files of the models that can be built.
fn list_model_files(study: &Study, catalogue: &Catalogue) -> Vec<PathBuf> {
    let specs = study.iter_forecasters().map(|(spec, _)| spec).filter(|spec| spec.replicate == 1);
    let models = specs.filter_map(|spec| build_model(catalogue, study, spec).ok());
    models.flat_map(|model| model.list_files()).collect()
}
