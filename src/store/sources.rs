//! `sources.json`: the locations of the files that a run was made from.
//!
//! They are kept out of `study.json`, so they affect no hash and cannot reach a report. A run
//! works without this file.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use itertools::{Itertools, chain};
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_128;

use super::durable::{format_hash, write_file};
use super::location::{RelocatablePath, is_same_file};
use super::run::Run;
use crate::data::{self, Dataset, ReadOptions};
use crate::study::list_builtin_studies;
use crate::{Error, Result};

pub(super) const SOURCES_FILE: &str = "sources.json";

/// The `STUDY` argument of a backtest: a built-in study, a study file or bare data.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum StudyLocation {
    Builtin(String),
    Path(RelocatablePath),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct RecordedDataSource {
    location: RelocatablePath,
    options: ReadOptions,
    /// While this is unchanged, the data need not be read to know that it is unchanged.
    metadata_hash: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct RunSources {
    /// Every study that has run in the directory, the latest last.
    studies: Vec<StudyLocation>,
    /// The latest backtest's data; `None` if it is bundled.
    data: Option<RecordedDataSource>,
    /// Every data path, registry and model file that a study has referred to.
    inputs: Vec<RelocatablePath>,
    #[serde(skip)]
    run_directory: PathBuf,
}

impl RunSources {
    /// Reads the record in `run_directory`, which is empty if the file is absent or damaged.
    pub(crate) fn read(run_directory: &Path) -> Self {
        let bytes = fs::read(run_directory.join(SOURCES_FILE)).unwrap_or_default();
        let stored = serde_json::from_slice(&bytes).unwrap_or_default();
        Self { run_directory: run_directory.into(), ..stored }
    }

    /// Adds a backtest of `study` on `data`. `study_inputs` are the files that the study refers to.
    pub(crate) fn add_backtest(&mut self, study: &str, data: &Dataset, study_inputs: &[PathBuf]) {
        let directory = &self.run_directory;
        self.studies.retain(|location| {
            location
                .find_argument(directory)
                .is_some_and(|recorded| !is_same_study(&recorded, study))
        });
        self.studies.push(match is_builtin(study) {
            true => StudyLocation::Builtin(study.into()),
            false => StudyLocation::Path(RelocatablePath::new(study.as_ref(), directory)),
        });
        self.data = data.source.as_ref().map(|(path, options)| RecordedDataSource {
            location: RelocatablePath::new(path, directory),
            options: options.clone(),
            metadata_hash: hash_metadata(path),
        });
        let earlier = self.inputs.iter().filter_map(|input| input.find_path(directory));
        let latest = chain(data.source.as_ref().map(|(path, _)| path), study_inputs);
        let inputs =
            chain(earlier, latest.map(|path| super::location::resolve_parent(path))).unique();
        self.inputs = inputs.map(|path| RelocatablePath::new(&path, directory)).collect();
    }

    /// Stores the record if it has changed.
    pub(crate) fn write(&self) -> Result<()> {
        if *self == Self::read(&self.run_directory) {
            return Ok(());
        }
        let bytes = serde_json::to_vec_pretty(self).map_err(Error::failed)?;
        write_file(&self.run_directory.join(SOURCES_FILE), &bytes)
    }

    /// The recorded studies that still exist, as `STUDY` arguments.
    pub(crate) fn list_studies(&self) -> Vec<String> {
        self.studies.iter().filter_map(|study| study.find_argument(&self.run_directory)).collect()
    }

    /// Whether the `STUDY` argument `study` has run in the directory.
    pub(crate) fn contains_study(&self, study: &str) -> bool {
        self.list_studies().iter().any(|recorded| is_same_study(recorded, study))
    }

    /// The latest backtest's data file or directory, if it still exists.
    pub(crate) fn find_data_path(&self) -> Option<PathBuf> {
        self.data.as_ref()?.location.find_path(&self.run_directory)
    }

    /// The study files, data and registries that still exist.
    pub(crate) fn list_input_paths(&self) -> Vec<PathBuf> {
        let study_files = self.list_studies().into_iter().filter(|study| !is_builtin(study));
        let inputs = self.inputs.iter().filter_map(|input| input.find_path(&self.run_directory));
        chain(study_files.map(PathBuf::from), inputs).collect()
    }

    /// Returns the path of the source data, if its contents differ from the data that `run` stores.
    pub(crate) fn find_changed_data(&self, run: &Run) -> Option<PathBuf> {
        let (source, path) = (self.data.as_ref()?, self.find_data_path()?);
        let is_unchanged = hash_metadata(&path) == source.metadata_hash
            || data::read_dataset(&path, &source.options)
                .is_ok_and(|data| data.compute_hash() == run.study.data.hash);
        (!is_unchanged).then_some(path)
    }
}

impl StudyLocation {
    fn find_argument(&self, run_directory: &Path) -> Option<String> {
        match self {
            Self::Builtin(name) => Some(name.clone()),
            Self::Path(location) => location.find_path(run_directory)?.to_str().map(str::to_owned),
        }
    }
}

/// Whether the `STUDY` argument names a built-in study, which has priority over a file.
pub(crate) fn is_builtin(study: &str) -> bool {
    list_builtin_studies().any(|name| name == study)
}

fn is_same_study(first: &str, second: &str) -> bool {
    match is_builtin(first) || is_builtin(second) {
        true => first == second,
        false => is_same_file(first.as_ref(), second.as_ref()),
    }
}

/// Hashes the inode, size and change time of a file, or of a directory and its entries.
fn hash_metadata(path: &Path) -> String {
    let entries = data::walk_data_directory(path).flatten();
    let files = chain([path.to_owned()], entries).filter_map(|file| file.metadata().ok());
    let fields = files.flat_map(|metadata| {
        [metadata.ino(), metadata.len(), metadata.ctime() as u64, metadata.ctime_nsec() as u64]
    });
    format_hash(xxh3_128(bytemuck::cast_slice(&fields.collect_vec())))
}
